"""One function for each command: the only place that joins reading, models and tables."""
