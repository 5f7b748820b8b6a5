"""The model: what it sees, its sufficient statistics, and the M step."""
