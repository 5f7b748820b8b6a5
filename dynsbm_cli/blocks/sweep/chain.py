"""Forward-backward on one node's labels, which at each step either stay or are drawn afresh."""

import numpy as np

from dynsbm_cli.runtime.jit import bare_kernel, summing_kernel


@bare_kernel
def forward_backward(
    staying: np.ndarray,
    moving: np.ndarray,
    posterior: np.ndarray,
    work: np.ndarray,
    steps: int,
    lanes: int,
) -> tuple[float, float]:
    """Smooth `steps` rows of `lanes` labels, in O(lanes) each: the log-likelihood, and the moves.

    `staying[s, k]` is the chance of keeping label k at step s, times the likelihood of that step's
    ties if so; `moving[s, k]` is the same for drawing k afresh, as step 0 does. Fills `posterior`,
    and turns `moving[s, k]` into the posterior chance of a move to k. `work` is scratch with a row
    more. All are float32.
    """
    log_likelihood, product, moves = 0.0, 1.0, 0.0
    for s in range(steps):
        for k in range(lanes):
            work[0, k] = moving[s, k]
        if s:
            for k in range(lanes):
                work[0, k] += staying[s, k] * posterior[s - 1, k]
        total = row_sum(work, 0, lanes) + np.float32(1e-35)
        scale = work[s + 1, 0] = np.float32(1) / total
        for k in range(lanes):
            posterior[s, k] = work[0, k] * scale
        product *= float(total)
        if not 1e-200 < product < 1e200:
            log_likelihood, product = log_likelihood + np.log(product), 1.0

    for k in range(lanes):
        work[0, k] = 1  # the likelihood of the later steps, given label k
    for s in range(steps - 1, -1, -1):
        scale = work[s + 1, 0]
        for k in range(lanes):
            posterior[s, k] *= work[0, k]
            work[0, k] *= scale
            moving[s, k] *= work[0, k]
        if s:
            redrawn = row_sum(moving, s, lanes)
            for k in range(lanes):
                work[0, k] = staying[s, k] * work[0, k] + redrawn
                moving[s, k] *= np.float32(1) - posterior[s - 1, k]  # a draw may change nothing
            moves += float(row_sum(moving, s, lanes))
    return log_likelihood + np.log(product), moves


@summing_kernel
def row_sum(rows: np.ndarray, row: int, lanes: int) -> np.float32:
    total = np.float32(0)
    for k in range(lanes):
        total += rows[np.uint64(row), k]
    return total
