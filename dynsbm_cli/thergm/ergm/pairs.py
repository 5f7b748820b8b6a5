"""Pairs of n nodes, numbered from 0 without gaps, so that a set of ties is one sorted vector.

Pair `offset · n + i` joins node i to the node `offset + 1` places further round a circle. Going
half way round meets every unordered pair once, and going all the way every ordered pair. With two
modes, pair `offset · sources + i` joins source i to target number `offset`.
"""

from dataclasses import dataclass

import numpy as np

NO_PAIRS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Pairs:
    n: int
    directed: bool
    sources: int | None = None  # in a two-mode network, the first so many nodes

    def __len__(self) -> int:
        if self.sources is not None:
            return self.sources * (self.n - self.sources)
        return self.n * (self.n - 1) // (1 if self.directed else 2)

    def number(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        i, j = i.astype(np.int64), j.astype(np.int64)
        if self.sources is not None:
            return (np.maximum(i, j) - self.sources) * self.sources + np.minimum(i, j)
        forward = (j - i - 1) % self.n * self.n + i
        if self.directed:
            return forward
        return np.minimum(forward, (i - j - 1) % self.n * self.n + j)

    def ends(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.sources is not None:
            offset, i = np.divmod(numbers, max(self.sources, 1))
            return i, self.sources + offset
        offset, i = np.divmod(numbers, max(self.n, 1))
        return i, (i + offset + 1) % max(self.n, 1)

    def degrees(self, ties: np.ndarray) -> np.ndarray:
        """Each node's ties, in and out."""
        return np.bincount(np.concatenate(self.ends(ties)), minlength=self.n)

    def near(self, ties: np.ndarray, most: int) -> np.ndarray:
        """Untied pairs that a new tie would reciprocate or close, from at most `most` paths.

        Paths through hubs say least, so they are the first to be left out.
        """
        if self.sources is not None:
            return NO_PAIRS
        i, j = self.ends(ties)
        middle, end = np.divmod(distinct(np.append(i * self.n + j, j * self.n + i)), max(self.n, 1))
        degrees = np.bincount(middle, minlength=self.n)
        order = np.argsort(degrees, kind="stable")
        used = np.zeros(self.n, bool)
        used[order] = np.cumsum(degrees[order] * (degrees[order] - 1) // 2) <= most
        later = (np.cumsum(degrees)[middle] - np.arange(len(middle)) - 1) * used[middle]
        first = np.repeat(np.arange(len(middle)), later)
        second = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(later) - later, later)
        found = [self.number(end[first], end[second])]
        if self.directed:
            found += [self.number(end[second], end[first]), self.number(j, i)]
        return without(distinct(np.concatenate(found)), ties)


def sample_below(size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` rising numbers below `size`, or all of them."""
    if count >= size:
        return np.arange(size)
    return np.sort(rng.choice(size, count, replace=False, shuffle=False))


def distinct(numbers: np.ndarray) -> np.ndarray:
    """Like np.unique, whose hashing is many times slower than a sort."""
    numbers = np.sort(numbers)
    return numbers[np.diff(numbers, prepend=-1) > 0]


def among(numbers: np.ndarray, rising: np.ndarray) -> np.ndarray:
    """Whether each number is in the sorted vector."""
    return np.append(rising, -1)[np.searchsorted(rising, numbers)] == numbers


def without(numbers: np.ndarray, rising: np.ndarray) -> np.ndarray:
    return numbers[~among(numbers, rising)]
