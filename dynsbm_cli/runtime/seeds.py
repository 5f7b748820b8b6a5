"""Random generators that depend on the seed and the purpose alone, never on scheduling."""

import zlib

import numpy as np


def generator(seed: int, purpose: str, *task: int) -> np.random.Generator:
    """An independent stream for one task of one purpose."""
    key = (zlib.crc32(purpose.encode()), *task)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
