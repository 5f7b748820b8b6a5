"""The rates of ties between groups over time, with their bands."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynsbm_cli.report.charts.plot import Axis, Plot, panels
from dynsbm_cli.report.grouped_run import GroupedRun, numbers
from dynsbm_cli.report.markup import Html, exactly

_MOST_PANELS = 12
_MODELS = {"counterfactual": ("expected without the event", "c1 dashed")}
_BANDS = {
    "counterfactual": "Bands show the uncertainty at each time; an effect is judged by its mean.",
    "fitted": "Bands show the uncertainty at each time.",
    "counts": "A band holds 95% of observed rates if counts vary by chance alone.",
}

type Pair = tuple[int, int]  # of groups


def pairs_in(run: GroupedRun, table: pa.Table) -> list[Pair]:
    """The pairs that the first rows of a table name."""
    ends = (run.group_of(table[end][:1000]).tolist() for end in ("block_from", "block_to"))
    return [pair for pair in zip(*ends, strict=True) if min(pair) >= 0]


def busiest_pairs(run: GroupedRun, ties: dict[int, dict[int, float]]) -> list[Pair]:
    """The largest groups with themselves, then the pairs among `ties` that have the most."""
    between = sorted(
        (-ends, a, b)
        for a, others in ties.items()
        for b, ends in islice(others.items(), _MOST_PANELS)
        if a < b or (a > b and run.directed)
    )
    inside = [(a, a) for a in run.largest[:_MOST_PANELS].tolist() if a in ties[a]]
    return [*inside[:9], *((a, b) for _, a, b in between[:_MOST_PANELS])]


def rate_paths(run: GroupedRun, pairs: Iterable[Pair], events: list[int]) -> Html | None:
    """A panel for each of the first pairs."""
    pairs = list(dict.fromkeys(pairs))[:_MOST_PANELS]
    blocks = _rows_of(run, "blocks", ["ties", "pairs", "p"], pairs)
    bands = _rows_of(run, "bands", ["model", "p", "p_lower", "p_upper"], pairs)
    time, key, drawn = Axis.of_time(run.times), {"observed": "ink"}, []
    weighted, kind = run.run.info.get("input", {}).get("weighted"), "counts"
    for pair in pairs:
        if pair not in blocks:
            continue
        own = blocks[pair]
        x, possible = run.times.place(own["time"]), numbers(own, "pairs")
        possible, p = np.where(possible > 0, possible, np.nan), numbers(own, "p")
        observed = np.zeros(len(run.times))  # large runs list only the cells that have ties
        observed[(run.sizes[:, pair] == 0).any(1)] = np.nan
        observed[x] = numbers(own, "ties") / possible
        paths = {"fitted": (x, p, *_counting_noise(p, possible))}
        if pair in bands:
            paths = _paths_by_model(run, bands[pair])
            kind = "counterfactual" if "counterfactual" in paths else "fitted"
        # A forecast's band may grow without bound, and must not flatten the data.
        lines = np.concatenate([observed, *(path[1] for path in paths.values())])
        highest = min(
            1.6 * np.nanmax(lines, initial=0),
            np.nanmax(np.concatenate([lines, *(path[3] for path in paths.values())]), initial=0),
        )
        plot = Plot(time, Axis.around(highest, not weighted))
        for model, (x, middle, lower, upper) in paths.items():
            name, style = _MODELS.get(model, ("trend", "c0"))
            key[name] = style
            plot.band(x, lower, upper, style).line(x, middle, style)
        plot.dots(np.arange(len(observed)), observed, "ink").events(events)
        title = run.names.pair(run.labels[pair[0]], run.labels[pair[1]], run.directed)
        drawn.append(plot.panel(exactly(title, 120)))
    what = "Weight per possible tie" if weighted else "The share of possible ties that exist"
    key |= {"event": "event"} if events else {}
    return panels(drawn, f"{what}. {_BANDS[kind]}", key) if drawn else None


def _rows_of(
    run: GroupedRun, name: str, columns: list[str], pairs: list[Pair]
) -> dict[Pair, pa.Table]:
    if name not in run.tables or not pairs:
        return {}
    wanted, parts = [a * run.K + b for a, b in pairs], []
    senders = [run.labels[a] for a, _ in pairs]
    for batch in run.run.batches(name, ["time", "block_from", "block_to", *columns], senders):
        a, b = (run.group_of(batch[end]) for end in ("block_from", "block_to"))
        keys = np.where(b >= 0, a * np.int64(run.K) + b, -1)
        rows = np.flatnonzero(np.isin(keys, wanted))
        parts.append(batch.take(rows).append_column("pair", pa.array(keys[rows])))
    if not parts:
        return {}
    table = pa.concat_tables(parts).sort_by("time")
    found = {
        pair: table.filter(pc.field("pair") == k) for pair, k in zip(pairs, wanted, strict=True)
    }
    return {pair: rows for pair, rows in found.items() if len(rows)}


def _paths_by_model(run: GroupedRun, bands: pa.Table) -> dict[str, tuple]:
    models = sorted(pc.unique(bands["model"]).to_pylist())
    parts = {model: bands.filter(pc.field("model") == model) for model in models}
    return {
        model: (
            run.times.place(own["time"]),
            *(numbers(own, c) for c in ("p", "p_lower", "p_upper")),
        )
        for model, own in parts.items()
    }


def _counting_noise(p: np.ndarray, pairs: np.ndarray) -> list[np.ndarray]:
    """A count's square root has a deviation of about one half."""
    root = np.sqrt(p * pairs)
    return [np.maximum(root + side, 0) ** 2 / pairs for side in (-0.98, 0.98)]
