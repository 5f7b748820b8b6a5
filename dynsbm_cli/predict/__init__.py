"""The likely ties of the next snapshot, from a network and its blocks."""
