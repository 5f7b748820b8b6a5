"""Compiling, running tasks, seeds, progress and errors."""
