"""Carrying a fit on to new rows, at a cost that follows those rows and not the history."""
