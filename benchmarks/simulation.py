"""CPU time per tie of the simulator's inner loop, as the best of five draws."""

import time

import numpy as np
from common import print_table

from dynsbm_cli.blocks.simulate import draw_ties

CASES = [(8000, 2, 30, 0.0), (8000, 30, 30, 0.0), (8000, 2, 30, 0.8), (300_000, 30, 2, 0.0)]
DEGREE = 23


def rows():
    rng = np.random.default_rng(0)
    for N, K, T, survival in CASES:
        labels = np.tile(rng.integers(K, size=N, dtype=np.int16), (T, 1))
        theta = np.where(rng.random(N) < 0.1, 5, 1) / 1.4
        rates = np.tile((1 + 2 * np.eye(K)) / (1 + 2 / K) * DEGREE / N, (T, 1, 1))
        seconds = []
        for _ in range(5):
            began = time.process_time()
            ties = len(draw_ties(labels, theta, rates, survival, rng).source)
            seconds.append(time.process_time() - began)
        yield f"{N:,}", K, survival, f"{ties:,}", f"{min(seconds) / ties * 1e9:.0f}"


if __name__ == "__main__":
    print_table(["nodes", "K", "survival", "ties", "ns per tie"], rows())
