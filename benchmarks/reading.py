"""Wall (and CPU) seconds of the reader, beside a bare Arrow read of the same columns as text.

"Read" is everything up to checked, coded rows: finding the dialect and the columns, parsing,
checking ids and times, and numbering text ids. "Network" adds the windows and the index.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from common import command_line, print_table
from pyarrow import csv

from dynsbm_cli.runtime.tasks import workers
from dynsbm_cli.tables.options import ReadOptions
from dynsbm_cli.tables.reading.edge_batches import scan_edges
from dynsbm_cli.tables.reading.edges import read_network

COLUMNS = ["source", "target", "time"]


def tables(rows, nodes):
    """The same unsorted ties, written in several ways."""
    rng = np.random.default_rng(0)
    source, target = rng.integers(nodes, size=(2, rows))
    seconds = 1_700_000_000 + rng.integers(60 * 86_400, size=rows)
    steps = np.sort(seconds) // 86_400 - 19_674
    names = pc.binary_join_element_wise("user", pa.array(np.arange(nodes)).cast(pa.string()), "_")
    iso = pa.array(seconds, pa.timestamp("s"))
    yield "integer ids, steps", pa.table([source, target, steps], COLUMNS)
    yield "integer ids, unix seconds", pa.table([source, target, seconds], COLUMNS)
    yield "integer ids, ISO times", pa.table([source, target, iso], COLUMNS)
    for name in ("text ids, steps", "quoted text ids, steps"):
        yield name, pa.table([names.take(source), names.take(target), steps], COLUMNS)


def bare_read(path):
    types = dict.fromkeys(COLUMNS, pa.string())
    csv.read_csv(path, convert_options=csv.ConvertOptions(column_types=types))


def best_times(repeats, *jobs):
    """The least wall and CPU seconds of each job, taking turns after a warm-up."""
    times = np.empty((repeats + 1, len(jobs), 2))
    for turn in range(repeats + 1):
        for number, job in enumerate(jobs):
            began = np.array([time.perf_counter(), time.process_time()])
            job()
            times[turn, number] = [time.perf_counter(), time.process_time()] - began
    return times[1:].min(axis=0)


def measure(name, table, folder, repeats):
    text, parquet = folder / "edges.csv", folder / "edges.parquet"
    csv.write_csv(
        table, text, csv.WriteOptions(quoting_style="needed" if "quoted" in name else "none")
    )
    pq.write_table(table, parquet)
    bare, read, from_text, from_parquet = best_times(
        repeats,
        lambda: bare_read(text),
        lambda: scan_edges([text], ReadOptions()),
        lambda: read_network([text], ReadOptions()),
        lambda: read_network([parquet], ReadOptions()),
    )
    cells = [bare, read, read / bare, from_text, from_parquet]
    return name, *(f"{wall:.2f} ({cpu:.2f})" for wall, cpu in cells)


if __name__ == "__main__":
    given = command_line(__doc__, rows=10_000_000, nodes=20_000, threads=2, repeats=5)
    pa.set_cpu_count(given.threads)
    header = ["input", "bare Arrow", "read", "ratio", "network from CSV", "network from Parquet"]
    with tempfile.TemporaryDirectory() as folder, workers(given.threads):
        inputs = tables(given.rows, given.nodes)
        print_table(header, (measure(*each, Path(folder), given.repeats) for each in inputs))
