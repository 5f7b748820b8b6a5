"""The only code that knows file formats: edge lists in, run folders out and back."""
