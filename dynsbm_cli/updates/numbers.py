"""A group keeps its number from one fit to the next, and no other group ever gets it."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from dynsbm_cli.evaluate.matching import match_cells, overlap_of
from dynsbm_cli.network.grouping import Grouping


def inherited_numbers(
    labels: np.ndarray, earlier: np.ndarray, K: int, unused: int, fixed: bool
) -> np.ndarray:
    """The number of each of K groups, from the `labels` and `earlier` numbers of node-times.

    A group inherits from the one that it is matched with, if they share half of the smaller. The
    rest are numbered from `unused`, or if the numbers are `fixed` take those left below it.
    """
    both, numbers = (labels >= 0) & (earlier >= 0), np.full(K, -1)
    both &= earlier < unused
    if both.any():
        labels, earlier = labels[both], earlier[both]
        group, number, shared = match_cells(overlap_of(labels, earlier))
        smaller = np.minimum(np.bincount(labels)[group], np.bincount(earlier)[number])
        heirs = fixed | (2 * shared >= smaller)
        numbers[group[heirs]] = number[heirs]
    spare = np.setdiff1d(np.arange(0 if fixed else unused, unused + K), numbers)
    numbers[numbers < 0] = spare[: np.count_nonzero(numbers < 0)]
    return numbers


def numbers_at(grouping: Grouping, nodes: np.ndarray, snapshots: np.ndarray | int) -> np.ndarray:
    """The labels of node-times as tables show them, or -1."""
    return np.append(grouping.names, -1)[grouping.at(nodes, snapshots)]


def named(numbered: Grouping, K: int | None = None) -> Grouping:
    """Labels that are groups' numbers, as positions among those in use, or among K."""
    names = np.arange(K) if K else np.unique(numbered.label[numbered.label >= 0])
    label = np.where(numbered.label < 0, -1, np.searchsorted(names, numbered.label))
    return replace(numbered, label=label.astype(np.int32), names=pa.array(names, pa.int64()))
