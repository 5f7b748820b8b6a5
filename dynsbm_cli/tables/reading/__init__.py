"""Users' files in: edge lists, labels and node tables."""
