"""How the groups changed, who moved most, and who connects them."""

import numpy as np

from dynsbm_cli.report.charts.groups import MOST_ROWS, DrawnGroups, listing_table
from dynsbm_cli.report.charts.plot import Axis, Plot, figure, panels, strips
from dynsbm_cli.report.findings import describe_event, describe_wave, waves
from dynsbm_cli.report.grouped_run import GroupedRun
from dynsbm_cli.report.listings import bridge_listing
from dynsbm_cli.report.markup import Html, bullets, exactly, grid, note, section

_MOST_STREAMS, _MOST_STEPS = 25, 4


def bridge_section(drawn: DrawnGroups) -> Html | None:
    if not len(drawn.run.bridges):
        return None
    lead = note("These members have far more ties outside their group than is usual in it.")
    return section("Bridges", lead, listing_table(bridge_listing(drawn.run, MOST_ROWS)))


def history_section(drawn: DrawnGroups) -> Html | None:
    """The largest groups, and those of the main events."""
    run = drawn.run
    if len(run.times) == 1:
        return None
    events = sorted(run.events, key=lambda event: -event.nodes)[:MOST_ROWS]
    changed = [g for event in events for g in (event.block_from, event.block_to) if g >= 0]
    wanted = list(dict.fromkeys([*run.largest[:10].tolist(), *changed]))[:_MOST_STREAMS]
    groups = run.largest[np.isin(run.largest, wanted) | (run.K <= _MOST_STREAMS)]
    half = 0.58 * run.sizes[:, groups].max()
    rows = (
        (
            exactly(run.name(group)),
            drawn.stream(group, Axis(-half, half), 150),
            "ended" if run.ended[group] >= 0 else f"{run.groups['members'][group].as_py():,}",
        )
        for group in groups
    )
    caption = "A band's height shows the group's members; their last number is on the right."
    if len(groups) < run.K:
        caption += f" {len(groups)} of the {run.K:,} groups are drawn."
    told = [(event.snapshot, describe_event(run, event)) for event in events]
    told += [(wave.snapshot, describe_wave(run, wave)) for wave in waves(run)[:MOST_ROWS]]
    story = bullets(sentence for _, sentence in sorted(told)) if told else None
    return section("Membership over time", figure(strips(rows, drawn.time), caption=caption), story)


def mover_section(drawn: DrawnGroups) -> Html | None:
    run, counts = drawn.run, np.asarray(drawn.run.nodes["moves"])
    top = np.argsort(-counts, kind="stable")[: min(MOST_ROWS, np.count_nonzero(counts))]
    if not top.size:
        return None
    rows = zip(
        run.member_names(top), counts[top], (_path(run, member) for member in top), strict=True
    )
    by_time = np.bincount(run.moves.snapshot, minlength=len(run.times))[1:]
    plot = Plot(drawn.time, Axis.around(np.append(by_time, 4)))
    plot.line(np.arange(1, len(run.times)), by_time, "c0")
    chart = panels([plot.panel("moves")], "Members who changed group, over time.")
    return section("Top movers", grid(["member", "moves", "path"], rows), chart)


def _path(run: GroupedRun, member: int) -> str:
    moves, (snapshot, left, joined) = run.moves_of(member), run.moves
    start = "…" if len(moves) > _MOST_STEPS else exactly(run.name(left[moves[0]]))
    steps = (
        f"{exactly(run.name(joined[m]))} ({run.times[snapshot[m]]})" for m in moves[-_MOST_STEPS:]
    )
    return " → ".join([start, *steps])
