"""The E step: each node's labels, given its neighbours'."""
