"""Counterfactuals, effects, resampling and change points."""
