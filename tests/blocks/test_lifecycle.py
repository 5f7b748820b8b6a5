from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from dynsbm_cli.blocks.paths.lifecycle import group_events
from dynsbm_cli.blocks.paths.membership import count_members
from dynsbm_cli.network.build import network_of
from dynsbm_cli.network.covariates import Stays
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Ties

T, N = 12, 120
NODE = np.arange(N)
HOME = NODE // 30


def events_of(*regimes):
    """Each regime is everyone's label from snapshot 6, 7 and so on."""
    labels = np.tile(HOME, (T, 1))
    for step, regime in enumerate(regimes):
        labels[6 + step :] = regime
    labels[3:, 119] = labels[3:, 60]  # a lone move is no event
    network = network_of(Ties(*np.array([[0], [1], [0]])), N, T)
    network = replace(network, roster=Stays.of_grid(labels >= 0))
    members = count_members(network, Grouping.of_grid(labels, pa.array(range(6)), False))
    return [event[:4] for event in group_events(members)]


@pytest.mark.parametrize(
    ("regimes", "expected"),
    [
        ([], []),
        ([np.where(NODE < 15, 4, HOME)], [(6, "split", 0, 4)]),
        ([np.where(NODE < 4, 4, HOME), np.where(NODE < 15, 4, HOME)], [(7, "split", 0, 4)]),
        ([np.where(HOME == 0, 1, HOME)], [(6, "merge", 0, 1)]),
        ([np.where(NODE % 6 == 0, 4, HOME)], [(6, "birth", -1, 4)]),
        ([np.where(HOME == 0, 1 + NODE % 3, HOME)], [(6, "end", 0, -1)]),
        ([np.where(HOME == 0, -1, HOME)], [(6, "end", 0, -1)]),
        ([np.where(HOME == 0, 4, HOME)], []),
        ([np.where(HOME < 2, 1 - HOME, HOME)], []),
        ([np.where(HOME == 0, 4 + NODE % 2, HOME)], [(6, "split", 0, 5)]),
        ([np.where(HOME < 2, 4, HOME)], [(6, "merge", 1, 4)]),
    ],
)
def test_events_are_named_and_dated(regimes, expected):
    assert events_of(*regimes) == expected
