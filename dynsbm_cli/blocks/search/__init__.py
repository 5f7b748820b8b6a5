"""Finding good labels: starts, their spread through time, splits, merges and the choice of K."""
