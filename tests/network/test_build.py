import pickle
from collections import Counter

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from dynsbm_cli.network import build, scratch
from dynsbm_cli.network.build import build_network, network_of
from dynsbm_cli.network.network import Ties
from dynsbm_cli.network.parts import lasting
from dynsbm_cli.network.shards import FLAG_BITS, INCOMING, KEPT, LASTS
from dynsbm_cli.network.timeline import Timeline

N, T = 7, 4
ROW = st.tuples(st.integers(0, N - 1), st.integers(0, N - 1), st.integers(0, T - 1))
ROWS = st.lists(ROW, min_size=1, max_size=80)


def network_from(rows, directed=False, weight=None):
    return network_of(Ties(*np.array(rows).T, weight), N, T, directed)


def plain(rows, directed):
    return Counter((i, j, t) if directed or i < j else (j, i, t) for i, j, t in rows if i != j)


def listed(network):
    return list(zip(*(column.tolist() for column in network.ties()[:3]), strict=True))


def random_ties(rows, nodes, seed=0):
    rng = np.random.default_rng(seed)
    return Ties(*rng.integers(0, nodes, (2, rows)), rng.integers(0, T, rows))


@given(ROWS, st.booleans())
def test_repeats_merge_and_add_their_weights(rows, directed):
    network, expected = network_from(rows, directed, np.ones(len(rows))), plain(rows, directed)
    assert sorted(listed(network)) == sorted(expected)
    assert network.tie_counts.sum() == len(expected)
    if expected:
        assert dict(zip(listed(network), network.ties().weight, strict=True)) == expected


@given(ROWS, st.booleans())
def test_flags_tell_each_ties_history(rows, directed):
    ties, [handle] = plain(rows, directed), network_from(rows, directed).shards
    shard = handle.load()
    for node_time, (node, t) in enumerate(zip(shard.node_of(), shard.snapshot_of, strict=True)):
        for word in shard.ties[shard.tie_start[node_time] : shard.tie_start[node_time + 1]]:
            pair = (node, word >> FLAG_BITS)
            pair = (pair[::-1] if word & INCOMING else pair) if directed else sorted(pair)
            assert (*pair, t) in ties
            assert bool(word & KEPT) == ((*pair, t - 1) in ties)
            assert bool(word & LASTS) == ((*pair, t + 1) in ties)


@given(ROWS)
def test_parts_hold_the_ties_they_name(rows):
    network, ties = network_from(rows), plain(rows, False)
    durable = {(i, j, t) for i, j, t in ties if (i, j, t - 1) in ties or (i, j, t + 1) in ties}
    assert set(listed(lasting(network))) == durable


def test_batches_shards_and_scratch_files_change_nothing(monkeypatch):
    ties = random_ties(30_000, 500)
    expected = listed(network_of(ties, 500, T))
    monkeypatch.setattr(scratch, "MEMORY_BUDGET", 1000)
    monkeypatch.setattr(build, "_SMALL_SHARD", 4000)
    order = np.random.default_rng(1).permutation(30_000)
    batches = [Ties(*(column[part] for column in ties[:3])) for part in np.array_split(order, 7)]
    network = build_network(batches, 30_000, pa.array(range(500)), Timeline.steps(T))
    assert len(network.shards) > 2
    assert isinstance(network.shards[-1].arrays[3], scratch.Spilled)
    assert listed(network) == expected
    sent = pickle.loads(pickle.dumps(network.shards[-1])).load()
    assert np.array_equal(sent.ties, network.shards[-1].load().ties)
