"""Which file an export is, and writing it."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.csv_output import csv_blocks
from dynsbm_cli.tables.export.graphs import group_graph, group_rows, node_graph, node_rows
from dynsbm_cli.tables.export.xml_formats import XML_START, gexf, graphml
from dynsbm_cli.tables.files import write_parquet
from dynsbm_cli.tables.single_file import begins_with, check_file, replacing_file

_XML = {".gexf": gexf, ".graphml": graphml}
_HEADERS = [
    f"source,target,time,{middle}source_group,target_group\n"
    for middle in ("weight,", "source_label,target_label,", "weight,source_label,target_label,")
]


def check_export(path: Path, inputs: Iterable[Path]) -> None:
    if path.suffix.lower() not in (*_XML, ".csv", ".parquet"):
        raise InputError(
            f"The ending of {path} names no format; use .gexf, .graphml, .csv or .parquet."
        )
    check_file(path, "an export", _is_export, inputs)


def write_export(
    path: Path, network: Network, grouping: Grouping, names: pa.Array, of_groups: bool
) -> None:
    graph, rows = (group_graph, group_rows) if of_groups else (node_graph, node_rows)
    kind, given = path.suffix.lower(), (network, grouping, names)
    with replacing_file(path) as aside:
        if kind == ".parquet":
            write_parquet(rows(*given), aside)
            return
        with aside.open("wb") as file:
            file.writelines(_XML[kind](graph(*given)) if kind in _XML else csv_blocks(rows(*given)))


def _is_export(path: Path) -> bool:
    if not begins_with(path, "PAR1"):
        return any(begins_with(path, start) for start in (XML_START, *_HEADERS))
    try:
        return f"{','.join(pq.read_schema(path).names)}\n" in _HEADERS
    except pa.ArrowInvalid:
        return False
