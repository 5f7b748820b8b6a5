"""Stage 2: one cluster's temporal ERGM, with its terms, sampler and estimators."""
