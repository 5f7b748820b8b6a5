"""Whether a fitted model draws networks like the observed ones, and where it puts the nodes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynsbm_cli.report.charts.plot import TINTS, Axis, Plot, panels
from dynsbm_cli.report.grouped_run import numbers
from dynsbm_cli.report.markup import Html, exactly

_MOST_POINTS = 3000


def fit_chart(gof: pa.Table) -> Html:
    statistics, models = (pc.unique(gof[name]).to_pylist() for name in ("statistic", "model"))
    key, drawn = {model: f"c{n}" for n, model in enumerate(models)}, []
    for statistic in statistics:
        own = gof.filter(pc.field("statistic") == statistic)
        shares = np.maximum(numbers(own, "observed"), numbers(own, "simulated"))
        last = np.nanmax(numbers(own, "value")[shares > 1e-3], initial=4)
        x, unjoined = Axis.around(last), own["value"].null_count > 0
        beyond = 1.2 * x.high  # the geodesic of pairs that no path joins
        x = Axis(0, beyond, [*x.ticks, (beyond, "∞")]) if unjoined else x
        plot = Plot(x, Axis.around(np.append(shares, numbers(own, "upper")), percent=True))
        for model in models:
            rows = own.filter(pc.field("model") == model)
            value, lower, upper = (numbers(rows, name) for name in ("value", "lower", "upper"))
            joined = np.where(value > last, np.nan, value)
            plot.band(joined, lower, upper, key[model])
            plot.line(joined, numbers(rows, "simulated"), key[model])
            far = np.isnan(value)
            plot.segments((beyond, lower[far]), (beyond, upper[far]), key[model])
        plot.dots(np.where(far, beyond, joined), numbers(rows, "observed"), "ink")
        drawn.append(plot.panel(statistic.replace("_", " ")))
    caption = "Observed shares against simulated ones: their mean, and the middle 95%."
    return panels(drawn, caption, key | {"observed": "ink"})


def position_chart(positions: pa.Table) -> Html:
    times, drawn = pc.unique(positions["time"]).sort(), []
    labels, counts = np.unique(positions["label"], return_counts=True)
    tinted = labels[np.argsort(-counts, kind="stable")][:TINTS]
    for time in times.take(np.unique(np.linspace(0, len(times) - 1, 3).astype(int))):
        rows = positions.filter(pc.field("time") == time)
        rows = rows.take(np.arange(0, len(rows), len(rows) // _MOST_POINTS + 1))
        x, y, label = numbers(rows, "x1"), numbers(rows, "x2"), np.asarray(rows["label"])
        half = 0.55 * max(np.ptp(x), np.ptp(y), 1e-9)
        middles = ((values.min() + values.max()) / 2 for values in (x, y))
        across, down = (Axis(middle - half, middle + half) for middle in middles)
        plot, others = Plot(across, down, _MOST_POINTS), ~np.isin(label, tinted)
        plot.dots(x[others], y[others], "pale")
        for n, own in enumerate(tinted):
            plot.dots(x[label == own], y[label == own], f"c{n}")
        drawn.append(plot.panel(exactly(time.as_py()), "square"))
    caption = (
        "Members who are often tied lie close together. Colours are the working model's groups"
    )
    return panels(
        drawn, caption + ", and all but the largest are pale" * (len(labels) > TINTS) + "."
    )
