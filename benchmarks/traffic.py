"""The bytes that one sweep sends to a cluster and gets back, and those that stay on its workers."""

import pickle

import numpy as np
import pyarrow as pa
from common import command_line, print_table

from dynsbm_cli.blocks import em
from dynsbm_cli.blocks.model import Habits
from dynsbm_cli.blocks.scenario import Scenario, plant
from dynsbm_cli.network.build import build_network
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.runtime import tasks


class Meter:
    """Stands in for a cluster."""

    def map(self, task, items):
        results = list(map(task, items))
        self.sent, self.returned = len(pickle.dumps(task)), len(pickle.dumps(results))
        return iter(results)


if __name__ == "__main__":
    N, T, K = command_line(__doc__, nodes=1_000_000).nodes, 10, 30
    labels, ties = plant(Scenario(nodes=N, K=K, snapshots=T, degree=10), 0)
    network = build_network(ties, 5 * N * T, pa.array(np.arange(N)), Timeline.steps(T))
    tasks._pools.cluster = meter = Meter()
    em.step(network, em.begin(network, labels.astype(np.int16), K, Habits()))
    kept = sum(len(pickle.dumps(shard)) for shard in network.shards)
    sizes = [f"{size / 1e6:,.0f} MB" for size in (kept, meter.sent, meter.returned)]
    print_table(["nodes", "shards, once", "to each worker", "back, in all"], [[f"{N:,}", *sizes]])
