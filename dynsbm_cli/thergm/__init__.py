"""Temporal hierarchical ERGMs: evolving clusters, and how ties form inside each."""
