"""What labels say about a network: each group, each node, each move, and the groups' names."""
