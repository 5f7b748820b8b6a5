"""The rates of ties between blocks: heat maps, and paths with their bands."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import LogLocator

from dynsbm_cli.report.canvas import (
    BLUE,
    GREY,
    INK,
    MOST_BLOCKS,
    ORANGE,
    TimeAxis,
    embed,
    legend,
    numbers,
    pair_name,
    panels,
    short,
)
from dynsbm_cli.report.markup import Html
from dynsbm_cli.tables.reading.label_grid import distinct

_MOST_PANELS = 12
_MODELS = {"fitted": BLUE, "impact": BLUE, "counterfactual": ORANGE}
_BANDS = {
    "counterfactual": "Bands are pointwise; an effect is judged by its mean over time.",
    "fitted": "Bands are pointwise intervals for P.",
    "counts": "A band holds 95% of observed rates if counts vary by chance alone; "
    "dynsbm resample gives intervals for P itself.",
}

Pair = tuple[int, int]


class Rates:
    """A table by time and block pair, as T × K × K arrays."""

    def __init__(self, table: pa.Table, axis: TimeAxis, names: pa.Array | None = None) -> None:
        self.table, self.T = table, len(axis.times)
        ends = [table[end] for end in ("block_from", "block_to")]
        self.names = (
            distinct(pa.chunked_array(ends[0].chunks + ends[1].chunks)) if names is None else names
        )
        self._cells = (
            axis.place(table["time"]),
            *(pc.index_in(end, self.names).to_numpy() for end in ends),
        )

    def __getitem__(self, column: str) -> np.ndarray:
        cube = np.full((self.T, len(self.names), len(self.names)), np.nan, np.float32)
        cube[self._cells] = numbers(self.table, column)
        return cube

    def pairs_in(self, table: pa.Table) -> list[Pair]:
        """The block pairs that the first rows of another table name."""
        ends = (table[end][:1000].cast(self.names.type) for end in ("block_from", "block_to"))
        pairs = zip(*(pc.index_in(end, self.names).to_pylist() for end in ends), strict=True)
        return [pair for pair in pairs if None not in pair]


def heat_maps(rates: Rates, axis: TimeAxis) -> Html | None:
    p, K = rates["p"], len(rates.names)
    totals = np.nansum(p, (1, 2))
    filled = np.flatnonzero(totals > 0.4 * np.median(totals))  # not a stray or a dying snapshot
    if not filled.size or K == 1:
        return None
    moments = np.unique(filled[np.linspace(0, len(filled) - 1, 4 if K <= 12 else 2).astype(int)])
    figure, axes = panels(len(moments), 4, 2.6 if K <= 12 else 5)
    high = np.nanmax(p[moments])
    low = np.clip(p[moments][p[moments] > 0].min(), high / 1e3, high / 2)
    scale = LogNorm(low, high)
    ticks = np.arange(0, K, 1 if K <= MOST_BLOCKS else K // 15)
    names = [short(name, 14) for name in rates.names.take(ticks).to_pylist()]
    for ax, t in zip(axes, moments, strict=True):
        shown = np.maximum(p[t], low)
        image = ax.imshow(shown, norm=scale, cmap="Blues", interpolation="nearest")
        ax.set_title(f"at {axis.name(t)}")
        turned = 90 * (max(map(len, names)) > 2 or len(ticks) > 20)
        ax.set_xticks(ticks, names, rotation=turned)
        ax.set_yticks(ticks, names if ax is axes[0] else [])
        ax.tick_params(length=0, labelsize=7.5 if len(ticks) > 20 else 9)
        ax.spines[:].set_visible(False)
    subs = (1, 2, 5) if high / low < 200 else (1,)
    bar = figure.colorbar(image, ax=axes, shrink=0.8, ticks=LogLocator(subs=subs), format="%g")
    bar.minorticks_off()
    return embed(
        figure, "P, the ties per pair from the row's block to the column's, on a log scale."
    )


def rate_paths(
    blocks: Rates | None, bands: dict[str, Rates], first: list[Pair], axis: TimeAxis, directed: bool
) -> Html:
    """A panel for each of the `first` block pairs, and then for those with the most ties."""
    lead = blocks or next(iter(bands.values()))
    pairs = _busiest(lead["ties" if blocks else "p"], first, directed)
    rows, columns = np.transpose(pairs)
    figure, axes = panels(len(pairs))
    names, x = lead.names.to_pylist(), np.arange(lead.T)
    if blocks:
        ties, exposure, p = (blocks[name][:, rows, columns].T for name in ("ties", "pairs", "p"))
        exposure = np.where(exposure > 0, exposure, np.nan)
        tint, size, layer = (INK, 4, 3) if lead.T < 80 else (GREY, 2, 1.5)
        for ax, raw in zip(axes, ties / exposure, strict=True):
            ax.plot(x, raw, ".", color=tint, markersize=size, zorder=layer, label="observed")
    paths = {
        model: [rates[name][:, rows, columns].T for name in ("p", "p_lower", "p_upper")]
        for model, rates in bands.items()
    } or {"fitted": [p, *_counting_noise(p, exposure)]}
    for model, (middle, lower, upper) in paths.items():
        tint, style = _MODELS.get(model, GREY), "--" if model == "counterfactual" else "-"
        for panel, ax in enumerate(axes):
            ax.fill_between(x, lower[panel], upper[panel], color=tint, alpha=0.2, linewidth=0)
            ax.plot(x, middle[panel], style, color=tint, label=model)
    for ax, (row, column) in zip(axes, pairs, strict=True):
        ax.set_title(pair_name(names[row], names[column], directed))
        _fit_to_lines(ax)
        axis.draw(ax)
    legend(figure)
    kind = "counterfactual" if "counterfactual" in bands else "fitted" if bands else "counts"
    return embed(figure, f"Ties per pair over time. {_BANDS[kind]}")


def _fit_to_lines(ax: Axes) -> None:
    """A forecast's band may grow without bound, and must not flatten the data."""
    highest = max(np.nanmax(line.get_ydata(), initial=0) for line in ax.lines)
    low, high = ax.get_ylim()
    if 0 < 1.6 * highest < high:
        ax.set_ylim(max(low, -0.03 * highest), 1.6 * highest)


def _busiest(ties: np.ndarray, first: list[Pair], directed: bool) -> list[Pair]:
    totals = np.nansum(ties, 0)
    totals = totals if directed else np.triu(np.maximum(totals, totals.T))
    order = np.argsort(-totals, axis=None, kind="stable")[
        : min(_MOST_PANELS, np.count_nonzero(totals)) or 1
    ]
    busiest = sorted(
        (divmod(int(cell), len(totals)) for cell in order),
        key=lambda pair: (pair[0] != pair[1], pair),
    )
    return list(dict.fromkeys([*first, *busiest]))[:_MOST_PANELS]


def _counting_noise(p: np.ndarray, pairs: np.ndarray) -> list[np.ndarray]:
    """A count's square root has a deviation of about one half."""
    root = np.sqrt(p * pairs)
    return [np.maximum(root + side, 0) ** 2 / pairs for side in (-0.98, 0.98)]
