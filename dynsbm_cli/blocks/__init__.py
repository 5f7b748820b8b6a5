"""The dynamic block model: starts, sweeps, rate paths, relabelling and the choice of K."""
