"""What was found about the groups, in sentences."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dynsbm_cli.report.grouped_run import GroupedRun, numbers
from dynsbm_cli.report.terminal import counted
lazy from dynsbm_cli.blocks.paths.lifecycle import SPAN, GroupEvent

_MOST_GROUPS, _MOST_EVENTS, _MOST_WAVES = 5, 4, 2
_SURE = 0.9
_FEWEST_IN_WAVE = 4


class Wave(NamedTuple):
    """Many members who take the same way at once."""

    snapshot: int
    left: int
    joined: int
    members: int


def describe_groups(run: GroupedRun) -> list[str]:
    """The largest groups, the main changes, and the moves."""
    return [*_largest(run), *_changes(run), *_moves(run)]


def describe_certainty(probability: np.ndarray) -> str:
    sure = int(np.count_nonzero(probability >= _SURE)) / len(probability)
    verdict = "clear" if sure >= 0.9 else "fairly clear" if sure >= 0.7 else "often unclear"
    share = np.floor(1000 * sure) / 1000  # never rounded up to 100%
    cases = f"{'only ' if sure < 0.7 else ''}{share:.1%} of cases"
    return f"The groups are {verdict}: in {cases}, a member's group is at least {_SURE:.0%} sure."


def describe_size(run: GroupedRun, group: int) -> str:
    members, size = run.groups["members"][group].as_py(), int(run.size[group])
    if run.ended[group] >= 0:
        return f"up to {counted(size, 'member')}, until {run.times[run.ended[group]]}"
    return counted(members, "member") + f", down from {size:,}" * (size > members)


def describe_event(run: GroupedRun, event: GroupEvent) -> str:
    old, new = run.spoken(event.block_from), run.spoken(event.block_to)
    members = counted(event.nodes, "member")
    what = {
        "birth": f"{new} formed, with {members}",
        "end": f"{old} came to an end; it had {members}",
        "split": f"{new} split off from {old}, with {members}",
        "merge": f"{old} merged into {new}, bringing {members}",
    }
    if event.kind == "end" and run.sizes[event.snapshot + SPAN :, event.block_from].any():
        what["end"] = f"{old} lost nearly all of its {members}"
    return f"{_capital(run.times.at(event.snapshot))}, {what[event.kind]}."


def describe_wave(run: GroupedRun, wave: Wave) -> str:
    return (
        f"{_capital(run.times.at(wave.snapshot))}, {counted(wave.members, 'member')} went from "
        f"{run.spoken(wave.left)} to {run.spoken(wave.joined)}."
    )


def waves(run: GroupedRun) -> list[Wave]:
    """The largest first. A wave is a tenth of the group that it leaves or joins, is far above the
    usual flow between the two, and belongs to no birth, end, split or merge."""
    T, (snapshot, left, joined) = len(run.times), run.moves
    cells, members = np.unique((left * np.int64(run.K) + joined) * T + snapshot, return_counts=True)
    pairs, pair = np.unique(cells // T, return_inverse=True)
    usual = (np.bincount(pair, members)[pair] - members) / max(T - 2, 1)
    (left, joined), snapshot = np.divmod(pairs[pair], run.K), cells % T
    smaller = np.minimum(run.sizes[snapshot - 1, left], run.sizes[snapshot, joined])
    large = members >= np.maximum(usual + 4 * np.sqrt(usual), np.maximum(smaller / 10, 2 * usual))
    rows = np.flatnonzero(large & (members >= _FEWEST_IN_WAVE))
    rows = rows[np.argsort(-members[rows], kind="stable")]
    changed = {
        (event.block_to if event.kind in ("birth", "split") else event.block_from, when)
        for event in run.events
        for when in range(event.snapshot - SPAN + 1, event.snapshot + SPAN)
    }
    found = map(Wave._make, np.column_stack([snapshot, left, joined, members])[rows].tolist())
    return [w for w in found if not changed & {(w.left, w.snapshot), (w.joined, w.snapshot)}]


def listed(items: Sequence[str], most: int = 100) -> str:
    """As in "a, b and c", or "a, b and 5 more"."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _largest(run: GroupedRun) -> Iterator[str]:
    if run.K == 1:
        yield f"Everyone is in one group ({describe_size(run, 0)})."
        return
    gone = np.count_nonzero(run.ended >= 0)
    named = [f"{run.spoken(g)} ({describe_size(run, g)})" for g in run.largest[:_MOST_GROUPS]]
    count = f"{run.K:,} groups" + f", of which {run.K - gone:,} remain" * bool(gone)
    lead = ". The largest are" if run.K > _MOST_GROUPS else ":"
    yield f"There are {count}{lead} {listed(named)}."
    inside, weights = numbers(run.groups, "inside_share"), run.sizes.sum(0)
    if (known := np.isfinite(inside)).any():
        share = np.average(inside[known], weights=weights[known])
        roles = share < np.sum((weights / weights.sum()) ** 2)  # what chance would give
        note = "; these groups are roles, whose members deal with the same others" * bool(roles)
        yield f"On average, {share:.0%} of a group's ties stay inside it{note}."


def _changes(run: GroupedRun) -> Iterator[str]:
    main = run.events
    if len(main) > _MOST_EVENTS:  # the largest of each kind
        main = list({e.kind: e for e in sorted(main, key=lambda event: event.nodes)}.values())
    yield from (describe_event(run, event) for event in sorted(main))
    if len(run.events) > len(main):
        kinds = [event.kind for event in run.events]
        counts = {"birth": "formed", "split": "split off", "merge": "merged", "end": "died down"}
        parts = [f"{kinds.count(kind):,} {verb}" for kind, verb in counts.items() if kind in kinds]
        yield f"Of all groups, {listed(parts)} along the way."


def _moves(run: GroupedRun) -> Iterator[str]:
    moves = run.tables["moves"]
    if run.K == 1 or len(run.times) == 1:
        return
    if not len(moves):
        yield "No member changed group."
        return
    keys = [name for name in ("node", "side") if name in moves.column_names]
    if len(keys) == 1 and moves["node"].type == "int64":
        movers = int(np.count_nonzero(np.diff(np.sort(moves["node"])))) + 1
    else:
        movers = len(set(zip(*(moves[key].to_pylist() for key in keys), strict=True)))
    everyone = run.run.info.get("input", {}).get("nodes") or len(run.nodes)
    yield (
        f"{movers:,} of {counted(everyone, 'member')} changed group, "
        f"in {counted(len(moves), 'move')}."
    )
    found = waves(run)[:_MOST_WAVES]
    yield from (describe_wave(run, wave) for wave in sorted(found))
    by_time = np.bincount(run.moves.snapshot, minlength=len(run.times))[1:]
    peak, usual = int(by_time.argmax()) + 1, np.median(by_time)
    told = peak in [wave.snapshot for wave in found] + [event.snapshot for event in run.events]
    if not told and by_time.max() > 2 * usual + 5 * np.sqrt(usual + 1):
        yield f"Moves peaked {run.times.at(peak)}, at {by_time.max():,}; {usual:,.0f} is usual."


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
