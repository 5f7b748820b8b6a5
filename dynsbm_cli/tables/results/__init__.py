"""Each model's results as tables, and its stored state back."""
