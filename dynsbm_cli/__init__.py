"""Groups, moves, causal impact and tie formation in networks that change over time."""

__version__ = "0.1.0"
