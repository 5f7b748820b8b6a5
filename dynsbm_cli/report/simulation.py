"""What a simulated network holds, in sentences."""

import pyarrow as pa

from dynsbm_cli.blocks.scenario import Scenario
from dynsbm_cli.report.terminal import counted


def describe_scenario(scenario: Scenario, times: pa.Array) -> list[str]:
    size, K = scenario.size_of_effect, scenario.K
    events = {
        "jump": f"each member's neighbours in its own block change by {-size:+g} in block 0 "
        f"and by {size:+g} in block 1",
        "drift": f"each member's neighbours in its own block change by {-size:+g} a step in "
        f"block 0 and by {size:+g} a step in block 1",
        "volume": f"every rate changes by {size:+.0%}",
        "move": f"{size:.0%} of the nodes are in another block",
        "split": f"half of block 0 forms block {K}",
        "merge": f"block {K - 1} is part of block 0",
    }
    sentences = [
        f"Simulated {counted(scenario.nodes, 'node')} in {counted(K, 'block')} over "
        f"{counted(scenario.snapshots, 'snapshot')}, at a rate of {scenario.degree:g} ties each; "
        f"{100 * scenario.switch_rate * (K > 1):g}% change block at each step."
    ]
    if scenario.event in events:
        sentences.append(f"From time {times[scenario.onset]} on, {events[scenario.event]}.")
    return sentences
