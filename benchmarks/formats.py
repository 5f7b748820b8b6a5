"""CPU seconds and peak memory of reading a million rows in each format, as whole processes."""

import json
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import deltalake
import numpy as np
import pandas as pd
from common import command_line, print_table, python

READ = """
import json, pathlib, sys
from dynsbm_cli.tables.options import ReadOptions
from dynsbm_cli.tables.reading.edges import read_network
read_network([pathlib.Path(sys.argv[1])], ReadOptions(**json.loads(sys.argv[2])))
"""


def log_of(rows):
    rng = np.random.default_rng(0)
    names = np.char.add("user", np.arange(20_000).astype(str))
    seconds = pd.to_timedelta(np.sort(rng.integers(60 * 86_400, size=rows)), "s")
    log = dict(zip(("source", "target"), rng.choice(names, (2, rows)), strict=True))
    return pd.DataFrame(log | {"time": pd.Timestamp("2024-01-01") + seconds})


def formats(log):
    """Each one's name, file name, writer and options."""

    def csv(make=lambda: log, **settings):
        return lambda path: make().to_csv(path, index=False, **settings)

    ctime = "%a %b %d %H:%M:%S %Y"
    yield "Parquet", "a.parquet", log.to_parquet, {}
    yield "Delta", "delta", lambda path: deltalake.write_deltalake(path, log), {}
    yield "CSV", "a.csv", csv(), {}
    yield "CSV in zip", "a.csv.zip", csv(), {}
    yield "CSV in xz", "a.csv.xz", csv(compression={"method": "xz", "preset": 1}), {}
    yield "CSV, bodies of 3 lines", "a.csv", csv(lambda: log.assign(body="Hi,\n\nat 10?")), {}
    yield "CSV, dates as C prints them", "a.csv", csv(date_format=ctime), {}
    yield "the same, `--time-format`", "a.csv", csv(date_format=ctime), {"time_format": ctime}
    lists = csv(lambda: log.assign(target=log.target + "; " + log.target[::-1].to_numpy()))
    yield "CSV, 2 recipients in each cell", "a.csv", lists, {"separator": ";"}
    spells = csv(lambda: log.assign(end=log.time + pd.Timedelta(days=2)))
    yield "CSV, ties that last 3 windows", "a.csv", spells, {"window": "1d"}
    lines = {"orient": "records", "lines": True, "date_format": "iso"}
    yield "JSON lines", "a.jsonl", lambda path: log.to_json(path, **lines), {}
    yield "Excel workbook", "a.xlsx", lambda path: log.to_excel(path, index=False), {}


def write_all(folder, rows):
    cases = []
    for number, (name, file, write, options) in enumerate(formats(log_of(rows))):
        write(path := folder / f"{number}{file}")
        cases.append((name, path, options))
    return cases


def measure(name, path, options):
    cost = min(python("-c", READ, path, json.dumps(options)) for _ in range(2))
    return name, f"{cost.cpu:.1f}", f"{cost.megabytes:,.0f}"


if __name__ == "__main__":
    rows = command_line(__doc__, rows=1_000_000).rows
    # Another process writes, since a child's peak memory starts at its parent's.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as writer:
        cases = writer.submit(write_all, Path(folder), rows).result()
        print_table(["format", "CPU seconds", "MB"], (measure(*case) for case in cases))
