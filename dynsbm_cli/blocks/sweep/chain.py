"""Forward-backward on one node's labels, which at each step either stay or are drawn afresh."""

import numpy as np

from dynsbm_cli.runtime.jit import bare_kernel, summing_kernel


@bare_kernel
def forward_backward(
    staying: np.ndarray, moving: np.ndarray, steps: int, posterior: np.ndarray, work: np.ndarray
) -> float:
    """Smooth the first `steps` rows in O(K) each, and return the log-likelihood.

    All arrays are float32 with K columns. `staying[s, k]` is the chance of keeping label k at step
    s times the likelihood of that step's ties if so; `moving[s, k]` is the same for drawing k
    afresh, as step 0 does. Fills `posterior`, and turns `moving[s, k]` into the posterior chance
    of a fresh draw of k. `work` is scratch with at least `steps + 1` rows.
    """
    K = staying.shape[1]
    log_likelihood, product = 0.0, 1.0
    for s in range(steps):
        for k in range(K):
            work[0, k] = moving[s, k]
        if s:
            for k in range(K):
                work[0, k] += staying[s, k] * posterior[s - 1, k]
        total = _row_sum(work, 0)
        scale = np.float32(1) / total
        work[s + 1, 0] = scale
        for k in range(K):
            posterior[s, k] = work[0, k] * scale
        product *= float(total)
        if not 1e-200 < product < 1e200:
            log_likelihood, product = log_likelihood + np.log(product), 1.0

    for k in range(K):
        work[0, k] = 1  # the likelihood of the later steps, given label k
    for s in range(steps - 1, -1, -1):
        scale = work[s + 1, 0]
        for k in range(K):
            posterior[s, k] *= work[0, k]
            work[0, k] *= scale
        for k in range(K):
            moving[s, k] *= work[0, k]
        redrawn = _row_sum(moving, s)
        for k in range(K):
            work[0, k] = staying[s, k] * work[0, k] + redrawn
    return log_likelihood + np.log(product)


@summing_kernel
def _row_sum(rows: np.ndarray, row: int) -> np.float32:
    total = np.float32(0)
    for k in range(rows.shape[1]):
        total += rows[np.uint64(row), k]
    return total
