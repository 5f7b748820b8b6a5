"""Who is in which block: the river of membership, and the nodes that move most."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from dynsbm_cli.evaluate.matching import overlap_of
from dynsbm_cli.evaluate.membership import Membership
from dynsbm_cli.report.canvas import (
    INK,
    MOST_BLOCKS,
    TimeAxis,
    colour,
    embed,
    panels,
    short,
)
from dynsbm_cli.report.markup import Html
from dynsbm_cli.report.terminal import counted
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.tables.reading.label_grid import LabelGrid

_MOST_FLOWS, _MOST_MOVERS = 40, 15


class Lanes:
    """The largest blocks in their own order, and one last lane for all others."""

    def __init__(self, labels: LabelGrid, membership: Membership) -> None:
        totals = np.bincount(membership.sizes.column, membership.sizes.mass, len(labels.names))
        shown = len(totals) if len(totals) <= MOST_BLOCKS else 30
        largest = np.sort(np.argsort(-totals, kind="stable")[:shown])
        self.others = len(totals) - shown
        self.of_block = np.full(len(totals), shown)
        self.of_block[largest] = np.arange(shown)
        self.names = [short(name) for name in labels.names.take(largest).to_pylist()]
        self.colours = [colour(lane) for lane in range(shown)] + [(0.85, 0.86, 0.88, 1.0)]


def river(labels: LabelGrid, membership: Membership, lanes: Lanes, axis: TimeAxis) -> Html:
    count = len(lanes.names)
    sizes = np.zeros((len(axis.times), count + 1))
    np.add.at(
        sizes,
        (membership.sizes.row, lanes.of_block[membership.sizes.column]),
        membership.sizes.mass,
    )
    sizes = sizes[:, :count]
    peaks = sizes.max(0)
    room = np.maximum(peaks, peaks.sum() / 65) + peaks.sum() * 0.3 / count
    middles = room.cumsum() - room / 2
    figure, [ax] = panels(1, height=min(1.6 + 0.25 * count, 10))
    x = np.concatenate([[-0.5], np.arange(len(sizes)), [len(sizes) - 0.5]])
    for lane, middle in enumerate(middles):
        half = np.pad(sizes[:, lane], 1, "edge") / 2
        ax.fill_between(x, middle - half, middle + half, color=lanes.colours[lane], linewidth=0)
    _draw_flows(ax, membership, lanes, middles, sizes)
    _label_rows(ax, middles, lanes.names, [f"{size:,.0f}" for size in sizes.mean(0)])
    ax.set(ylim=(room.sum(), 0), ylabel="block")
    axis.draw(ax, 8)
    caption = "A stream's width is its labelled nodes; their mean number stands on the right."
    if len(membership.moves.node):
        caption += " Ribbons are the largest flows between blocks, to the same scale."
    if lanes.others:
        caption += f" The {lanes.others:,} smaller blocks are not drawn."
    return embed(figure, caption)


def _draw_flows(
    ax: Axes, membership: Membership, lanes: Lanes, middles: np.ndarray, sizes: np.ndarray
) -> None:
    count, (snapshot, _, left, joined) = len(middles), membership.moves
    left, joined = lanes.of_block[left], lanes.of_block[joined]
    drawn = (left < count) & (joined < count)
    flows = overlap_of(snapshot[drawn], left[drawn] * count + joined[drawn])
    lots = generator(0, "flows").random(len(flows.mass))  # equal flows must not favour early times
    largest = np.argsort(-flows.mass - lots)[:_MOST_FLOWS]
    along = np.linspace(0, 1, 12)
    span, ease = max(1, len(sizes) / 80), along**2 * (3 - 2 * along)
    ribbons, tints = [], []
    for t, pair, nodes in zip(*(part[largest] for part in flows), strict=True):
        first, second = divmod(pair, count)
        x, y = t - span * (1 - along), middles[first] + (middles[second] - middles[first]) * ease
        ribbons.append(np.vstack([np.c_[x, y - nodes / 2], np.c_[x, y + nodes / 2][::-1]]))
        tints.append((*lanes.colours[first][:3], 0.5))
    ax.add_collection(
        PolyCollection(ribbons, facecolors=tints, edgecolors=tints, linewidths=0.4, zorder=0.5)
    )


def movers(labels: LabelGrid, membership: Membership, lanes: Lanes, axis: TimeAxis) -> Html:
    snapshot, node, *_ = membership.moves
    moves = np.bincount(node)
    top = np.argsort(-moves, kind="stable")[: min(_MOST_MOVERS, np.count_nonzero(moves))]
    paths, rows = labels.labels[:, top].T, range(len(top))
    tints = np.array([*lanes.colours, (1, 1, 1, 1)])[np.append(lanes.of_block, -1)[paths]]
    figure, [ax] = panels(1, height=0.3 + 0.22 * len(top))
    ax.imshow(tints, aspect="auto", interpolation="nearest")
    ax.hlines(np.arange(len(top)) + 0.5, -0.5, len(axis.times), colors="white", linewidth=2.5)
    for row in rows:
        _name_spells(ax, row, paths[row], tints[row], labels.names)
    ids = [short(name, 28) for name in labels.frame.ids.take(top).to_pylist()]
    latest = [axis.name(snapshot[node == mover][-1]) for mover in top]
    notes = [f"{counted(n, 'move')}, last at {t}" for n, t in zip(moves[top], latest, strict=True)]
    _label_rows(ax, rows, ids, notes)
    axis.draw(ax, 8)
    return embed(figure, "The block of each node that moved most; white where it has no label.")


def _name_spells(ax: Axes, row: int, path: np.ndarray, tints: np.ndarray, names: pa.Array) -> None:
    """Colours alone cannot tell thirty blocks apart, so write the name wherever it fits."""
    edges = np.flatnonzero(np.diff(path, prepend=-2, append=-2))
    for first, end in pairwise(edges):
        name = short(names[int(path[first])].as_py()) if path[first] >= 0 else ""
        if name and (end - first) / len(path) > (len(name) + 0.5) / 115:
            ax.vlines([first - 0.5, end - 0.5], row - 0.5, row + 0.5, colors="white", linewidth=1)
            ink = "white" if tints[first, :3] @ (0.3, 0.6, 0.1) < 0.6 else INK
            ax.text((first + end - 1) / 2, row, name, color=ink, size=7.5, ha="center", va="center")


def _label_rows(ax: Axes, places: Iterable[float], left: list[str], right: list[str]) -> None:
    for side, names in ((ax, left), (ax.secondary_yaxis("right"), right)):
        side.set_yticks(list(places), names)
        side.tick_params(axis="y", length=0)
        side.spines[["left", "right"]].set_visible(False)


def describe_membership(labels: LabelGrid, membership: Membership, axis: TimeAxis) -> list[str]:
    (snapshot, block, size), moves = membership.sizes, membership.moves
    last = np.flatnonzero(snapshot == snapshot.max())
    largest = last[size[last].argmax()]
    name = short(labels.names[int(block[largest])].as_py())
    sentences = [
        f"The last snapshot has {counted(int(size[last].sum()), 'labelled node')} in "
        f"{counted(len(last), 'block')}; the largest, {name}, holds "
        f"{size[largest] / size[last].sum():.0%} of them."
    ]
    if not len(moves.node):
        return [*sentences, "No node changed block."]
    by_time, moved = np.bincount(moves.snapshot), np.count_nonzero(np.bincount(moves.node))
    return [
        *sentences,
        f"{moved:,} of {counted(labels.frame.N, 'node')} changed block, in "
        f"{counted(len(moves.node), 'move')}; the most, {by_time.max():,}, came at "
        f"{axis.name(int(by_time.argmax()))}.",
    ]
