"""Whether a fitted model draws networks like the observed ones, and where it puts the nodes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dynsbm_cli.report.canvas import BLUE, GREY, INK, ORANGE, colour, embed, legend, numbers, panels
from dynsbm_cli.report.markup import Html, exactly

_MOST_POINTS = 3000


def fit_chart(gof: pa.Table) -> Html:
    statistics, models = (pc.unique(gof[name]).to_pylist() for name in ("statistic", "model"))
    figure, axes = panels(len(statistics), 2 if len(statistics) == 4 else 3, 2.6)
    for ax, statistic in zip(axes, statistics, strict=True):
        own = gof.filter(pc.field("statistic") == statistic)
        shares = np.maximum(numbers(own, "observed"), numbers(own, "simulated"))
        last = np.nanmax(numbers(own, "value")[shares > 1e-3], initial=1)
        for model, tint in zip(models, (BLUE, ORANGE, GREY), strict=False):
            rows = own.filter(pc.field("model") == model)
            value, lower, upper = (numbers(rows, name) for name in ("value", "lower", "upper"))
            unjoined = np.isnan(value)  # the geodesic of pairs that no path joins
            value = np.where(unjoined, last + 1, np.where(value > last, np.nan, value))
            ax.vlines(value, lower, upper, colors=tint, alpha=0.35, linewidth=min(150 / last, 7))
            simulated = numbers(rows, "simulated")
            ax.plot(value[~unjoined], simulated[~unjoined], color=tint, label=model)
        ax.plot(value, numbers(rows, "observed"), ".", color=INK, label="observed")
        ticks = MaxNLocator(6, integer=True).tick_values(0, last)
        ticks = ticks[(ticks >= unjoined.any()) & (ticks <= last)]
        names = [f"{tick:.0f}" for tick in ticks] + ["∞"] * int(unjoined.any())
        ax.set_xticks(np.append(ticks, value[unjoined]), names)
        ax.set_title(statistic.replace("_", " "))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend(figure)
    return embed(figure, "Observed shares against simulated ones: their mean, and the middle 95%.")


def position_chart(positions: pa.Table) -> Html:
    times = pc.unique(positions["time"]).sort()
    moments = times.take(np.unique(np.linspace(0, len(times) - 1, 3).astype(int)))
    figure, axes = panels(len(moments), height=3.2)
    for ax, time in zip(axes, moments, strict=True):
        rows = positions.filter(pc.field("time") == time)
        rows = rows.take(np.arange(0, len(rows), len(rows) // _MOST_POINTS + 1))
        tints = [colour(label) for label in rows["label"].to_pylist()]
        ax.scatter(
            numbers(rows, "x1"), numbers(rows, "x2"), c=tints, s=9, linewidth=0, rasterized=True
        )
        ax.set(title=f"at {exactly(time.as_py())}", xticks=[], yticks=[])
        ax.set_aspect("equal", "datalim")
    return embed(figure, "The first two latent axes, coloured by the working model's clusters.")
