"""Scores of labels and of predicted ties."""
