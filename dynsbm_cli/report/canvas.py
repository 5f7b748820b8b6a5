"""What all charts share: the look, the axis of time, and the way into the page."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib
import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dynsbm_cli.report.markup import Html, exactly, tag

WIDTH = 11.0  # inches
BLUE, ORANGE, RED, GREY, INK = "#2563a8", "#d9822b", "#c0392b", "#8a939e", "#232a33"
MOST_BLOCKS = 40  # a chart shows the largest

_MOST_VECTOR_POINTS = 12_000
_STYLE = {
    "svg.fonttype": "none",  # the browser sets the text, so every script shows and can be searched
    "svg.hashsalt": "dynsbm",
    "text.parse_math": False,
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.color": INK,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 8),
    "legend.frameon": False,
    "lines.linewidth": 1.6,
}


@contextmanager
def drawing() -> Iterator[None]:
    """Charts are made within this block, whatever the user's own matplotlibrc says."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # fonts here only measure the text
        yield


def panels(count: int, columns: int = 3, height: float = 2.1) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure((WIDTH, rows * height + 0.3), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def legend(figure: Figure) -> None:
    """One legend above all panels."""
    marks = {
        mark.get_label(): mark for ax in figure.axes for mark in ax.get_legend_handles_labels()[0]
    }
    figure.legend(handles=list(marks.values()), loc="outside upper left", ncols=len(marks))


def embed(figure: Figure, caption: str) -> Html:
    """The figure as inline SVG; crowded marks become an image, to keep the page small."""
    lines = [line for ax in figure.axes for line in ax.lines]
    shapes = [shape for ax in figure.axes for shape in ax.collections]
    paths = [line.get_path() for line in lines] + [p for shape in shapes for p in shape.get_paths()]
    crowded = sum(map(len, paths)) > _MOST_VECTOR_POINTS
    for mark in (*lines, *shapes) if crowded else ():
        mark.set_rasterized(True)
    text = io.StringIO()
    bare = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(text, format="svg", dpi=130, metadata=bare)
    svg = text.getvalue()
    return tag("figure", Html(svg[svg.index("<svg") :]), tag("figcaption", caption))


def colour(block: int) -> tuple[float, ...]:
    """Ten strong colours, their light twins, and twenty more."""
    block %= MOST_BLOCKS
    if block < 20:
        return matplotlib.colormaps["tab20"](block % 10 * 2 + block // 10)
    return matplotlib.colormaps["tab20b"](block % 5 * 4 + block // 5 % 4)


def short(name: object, longest: int = 22) -> str:
    return exactly(name, longest)


def pair_name(first: object, second: object, directed: bool) -> str:
    first_name, second_name = (
        f"block {name}" if isinstance(name, int) else short(name, 18) for name in (first, second)
    )
    if first == second:
        return f"within {first_name}"
    return f"{first_name} {'to' if directed else 'with'} {second_name}"


def numbers(table: pa.Table, column: str) -> np.ndarray:
    """A column as floats, with NaN for null."""
    return table[column].cast(pa.float64(), safe=False).to_numpy()


@dataclass(frozen=True)
class TimeAxis:
    """Snapshots stand side by side, so empty windows take no room."""

    times: pa.Array
    events: Sequence[int] = ()  # the first snapshot that each affects

    def place(self, times: pa.Array | pa.ChunkedArray) -> np.ndarray:
        return np.searchsorted(self._plain(self.times), self._plain(times.cast(self.times.type)))

    def name(self, snapshot: int) -> str:
        return exactly(self.times[int(snapshot)].as_py())

    def draw(self, ax: Axes, ticks: int = 3) -> None:
        T = len(self.times)
        wide = max(len(self.name(t)) for t in (0, T // 2, T - 1)) > 10
        marks = MaxNLocator(ticks, integer=True).tick_values(0, max(T - 1, 1))
        marks = [int(mark) for mark in marks if 0 <= mark < T]
        names = [self.name(mark).replace(" ", "\n" if wide else " ") for mark in marks]
        ax.set_xticks(marks, names)
        ax.set_xlim(-0.5, T - 0.5)
        if self.events:
            edges = np.array(self.events) - 0.5
            style = {"colors": RED, "linestyles": ":", "label": "event"}
            ax.vlines(edges, 0, 1, transform=ax.get_xaxis_transform(), **style)  # type: ignore[arg-type]

    @staticmethod
    def _plain(times: pa.Array | pa.ChunkedArray) -> np.ndarray:
        return times.to_numpy(zero_copy_only=False)
