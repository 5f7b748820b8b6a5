"""One log, as databases, warehouses, spreadsheets and loggers write it."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import deltalake
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dynsbm_cli.network import limits
from dynsbm_cli.report.reading import describe_input
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import ReadOptions
from dynsbm_cli.tables.reading.edges import read_network
from dynsbm_cli.tables.reading.labels import read_labels
from tests.tables.helpers import ties_of

RNG = np.random.default_rng(0)
LOG = pd.DataFrame({"source": RNG.integers(101, 110, 120), "target": RNG.integers(110, 119, 120)})
LOG["time"] = datetime(2024, 3, 28) + pd.to_timedelta(
    np.sort(RNG.integers(6 * 86_400, size=120)), "s"
)
DAYS = LOG.time.dt.normalize()
TIES = set(zip(LOG.source, LOG.target, DAYS, strict=True))
NAMED = LOG.assign(source=LOG.source.map("zoë{}".format), target=LOG.target.map("zoë{}".format))
NAMED_TIES = set(zip(NAMED.source, NAMED.target, DAYS, strict=True))


def csv(log=LOG, **settings):
    return log.to_csv(index=False, **settings)


def written(write, *arguments, **settings):
    write(buffer := io.BytesIO(), *arguments, **settings)
    return buffer.getvalue()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    return written(book.save)


def from_folder(folder, **options):
    return ties_of(read_network([Path(folder)], ReadOptions(**{"window": "1d"} | options))[0])


ROWS = [LOG.columns, *LOG.itertuples(index=False)]
JSON = LOG.to_json(orient="records", lines=True, date_format="iso")
SERIALS = (LOG.time - datetime(1899, 12, 30)) / timedelta(1)
BODY = 'Hello,\n\n# the plan\nsay "yes", "no", or not\n'
CONTAINERS = {
    "xz": lzma.compress(csv().encode()),
    "bzip2": bz2.compress(csv().encode()),
    "zip": zipped(
        {"__MACOSX/a": "x", "README": "x", "a/1.csv": csv(LOG[:50]), "a/2.csv": csv(LOG[50:])}
    ),
    "parquet in gzip in zip": zipped({"a": gzip.compress(LOG.to_parquet())}),
    "feather": written(LOG.to_feather),
    "workbook": workbook(notes=[["made in May"]], log=[["Our mail"], [], *ROWS]),
    "workbook with edges": workbook(nodes=[["id", "age"], [1, 2]], Edges=ROWS),
    "json lines": JSON,
    "json lines in gzip, cut short": gzip.compress((JSON + '{"source":101,"tar').encode()),
    "json array": LOG.to_json(orient="records", indent=2, date_format="iso"),
    "json of mixed types, nested": "\n".join(
        json.dumps(
            {"from": {"id": i if i % 2 else str(i)}, "to": [j] if j % 2 else j, "ts": f"{t}Z"}
        )
        for i, j, t in ROWS[1:]
    ),
    "floats": csv(LOG.astype({"target": float})),
    "decimals": csv(LOG.assign(target=LOG.target.map("{:.10f}".format))),
    "decimal commas": csv(LOG.astype({"target": float}), sep=";", decimal=","),
    "formulas that keep zeros": csv(LOG.assign(target=LOG.target.map('="{}"'.format))),
    "fields in a comment": "#fields\tuid\tid.orig_h\tid.resp_h\tts\n"
    + LOG.to_csv(sep="\t", header=False),
    "exponents": csv(LOG.assign(target=LOG.target.map("{:.2e}".format))),
    "null markers": csv()
    + "".join(f"101,{null},2024-03-01\n" for null in (r"\N", "NULL", "NA", "-", ".")),
    "bodies": csv(LOG.assign(body=BODY)),
    "backslashes": csv(LOG.assign(body='a "red, round" 27"'))
    .replace('"""', r'\""')
    .replace('""r', r"\"r")
    .replace('d""', r"d\""),
    "stray quotes between tabs": csv(LOG.assign(subject="hi"), sep="\t")
    .replace("hi", '"So', 2)
    .replace("hi\n", '27"\n', 1),
    "stray quote, closed later": csv(
        LOG.assign(s=["x", "Q1", *"xxxxxx", "Q2", *"x" * 111]), sep="\t"
    )
    .replace("Q1", '"So')
    .replace("Q2", '27"'),
    "cut in the date": csv() + "101,118,2024-03",
    "cut in the hour": csv() + "101,118,2024-04-09 1",
    "cut in an id": csv() + "101,11",
    "serial dates": csv(LOG.assign(time=SERIALS)),
    "year, month and day": csv(
        LOG.assign(year=2024, month=DAYS.dt.month, day=DAYS.dt.day).drop(columns="time")
    ),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_gives_the_same_network(read, name):
    network, account = read(CONTAINERS[name], window="1d")
    assert ties_of(network) == TIES
    assert account["rows"].pop("read") == sum(account["rows"].values())


@pytest.mark.parametrize("name", ["bodies", "backslashes", "json lines", "null markers"])
def test_rows_may_cross_blocks(read, tiny_batches, name):
    assert ties_of(read(CONTAINERS[name], window="1d")[0]) == TIES


@pytest.mark.parametrize(
    "pattern",
    [
        "%a %b %e %T %Y",
        "%a %b %d %T +0000 %Y",
        "%a %b %d %T UTC %Y",
        "%a %b %d %Y %T GMT+0000 (Coordinated Universal Time)",
        "[%d/%b/%Y:%T +0000]",
        "%d%b%Y:%T",
        "%d-%b-%y %I.%M.%S.000000 %p",
        "%F %T.0 +0000 UTC m=+0.01",
        "%FT%T+00:00[UTC]",
        "%b %d, %Y, %I:%M:%S\N{NARROW NO-BREAK SPACE}%p",
        "%F %T,000",
    ],
)
def test_dates_as_programs_print_them(read, pattern):
    network, _ = read(csv(LOG.assign(time=LOG.time.dt.strftime(pattern))), window="1s")
    assert network.timeline.times.to_pylist() == sorted(set(LOG.time))


@pytest.mark.parametrize(
    ("time", "options", "meant"),
    [
        ("Mon Mar 04 14:05:09 EST 2024", {}, "2024-03-04 19:05:09"),
        ("2024-03-04 14:05:09 IST", {"timezone": "Asia/Kolkata"}, "2024-03-04 14:05:09"),
        ("Jan  4 14:05:09", {"start": "2023-12-01"}, "2024-01-04 14:05:09"),
        ("2024-W10", {}, "2024-03-04"),
        ("2024Q2", {}, "2024-04-01"),
        ("25/12/69", {}, "1969-12-25"),
        ("064/2024", {"time_format": "%j/%Y"}, "2024-03-04"),
        ("45355", {"time_unit": "serial"}, "2024-03-04"),
        ("3600", {"time_unit": "s"}, "1970-01-01 01:00"),
        ("20240304", {"time_unit": "number", "window": "1"}, "20240304"),
    ],
)
def test_what_a_time_means(read, time, options, meant):
    assert read(f"u,v,t\na,b,{time}\n", **{"window": "1s"} | options)[1]["first"] == meant


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("u,v,t\na,b,Mar 04 14:00:00\n", "has no year; give --start"),
        ("u,v,t\na,b,03-14 14:00:00\n", "has no year"),
        ("u,v,t\na,b,2024-03-04 14:00 IST\n", "give --timezone"),
        ("u,v,t\na,b,2024-13\n", "give --time-format"),
        ("u,v,t\n1.23457E+15,2,1\n", "lost digits"),
        ("u,v,t\na,b,1\nb,c,1\nc,a;b,2\n", "--separator ';'"),
        ("u,v,t\np,a;b,1\nq,b;c,1\nr,a;c,2\n", "--separator ';'"),
        ("u,v,t\na@x.org,b@x.org c@x.org,2\n", "--separator 'space'"),
        ('u,v,t\na@x.org,"b@x.org, c@x.org",2\n', "--separator ','"),
        ("u,v,t\na,\"['b', 'c']\",2\n", "--separator ','"),
        ('u,v,t,s\na,b,1,"So\nb,c,2,x\nc,d,3,27"\n', "line 2 .* quote"),
        ("u,v,t\nzoë,b,1\nzoë,c,1\n".encode() + b"caf\xc3,b,1\n", "line 4 .* not UTF-8"),
        ("u,v,onset,terminus\na,b,5,3\n", "ends before"),
        ('{"u":1,"v":2,"t":1}\n{"u":1,\n{"u":1,"v":2,"t":1}\n', "line . is no JSON"),
        (workbook(march=ROWS, april=ROWS), "march, april; give --sheet"),
        (zipped({"a": zipped({"b": zipped({"c": zipped({"d": csv()})})})}), "nested archive"),
        (lzma.compress(csv().encode())[:-40], "Cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_doubts_name_their_cause(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content)


def test_a_row_after_bodies_is_cited_by_its_line(read):
    content = csv(LOG.assign(body=BODY)) + "101,102,soon,x\n"
    with pytest.raises(InputError, match=f"line {content.count('\n')} has 'soon'"):
        read(content)


def test_a_sheet_by_name_or_number(read):
    content = workbook(march=ROWS[:9], april=ROWS)
    for sheet in ("April", "3"):
        assert ties_of(read(content, sheet=sheet, window="1d")[0]) == TIES


def test_one_bad_byte_leaves_the_encoding_alone(read):
    content = csv(NAMED.assign(subject="hello")).encode().replace(b"hello", b"caf\xc3", 1)
    assert ties_of(read(content, window="1d")[0]) == NAMED_TIES


def test_na_is_missing_only_where_it_is_no_text(read):
    quoted = '"u","v","t"\n"ann","NA",1\n"ann",NA,2\n'
    assert read(quoted)[1]["rows"]["missing_id"] == 1
    network, account = read(quoted.replace('"', ""))
    assert network.T == 2
    assert "NA is read as a node" in " ".join(describe_input(account))


def test_side_tables_spell_ids_as_edges_do(read, tmp_path):
    (table := tmp_path / "nodes.csv").write_text(
        "node,label\n1.0,5.0\n\\N,5.0\n2.0,NULL\n9.0,6.0\n"
    )
    network, _ = read("1,2,1\n", nodes=table)
    grouping = read_labels(table, network).grouping
    assert network.ids.to_pylist() == [1, 2, 9]
    assert (grouping.names.to_pylist(), grouping.in_snapshot(0).tolist()) == ([5, 6], [0, -1, 1])


def test_an_unused_weight_is_mentioned(read):
    content = csv(LOG.assign(weight=2))
    assert "weight is not used" in " ".join(describe_input(read(content)[1]))
    assert "not used" not in " ".join(describe_input(read(content, weight="weight")[1]))


def test_ids_that_look_alike_are_mentioned(read):
    summary = " ".join(describe_input(read("ann@x.org,bob,1\nAnn@x.org,bob,1\n")[1]))
    assert "'Ann@x.org' and 'ann@x.org' are two nodes" in summary


@pytest.mark.parametrize("weights", [("1,234.5", "2"), ("1.234,5", "2,0"), ("1 234,5", "2")])
def test_weights_with_marked_thousands(read, weights):
    network, _ = read("u;v;t;w\na;b;1;{}\na;c;1;{}\n".format(*weights), weight="w")
    assert network.ties().weight.tolist() == [1234.5, 2]


def test_lists_of_recipients(read):
    mails = NAMED.assign(time=DAYS).groupby(["source", "time"], as_index=False).target.agg(list)
    forms = [
        (csv(mails.assign(target=mails.target.str.join("; ") + ";")), ";"),
        (csv(mails), ","),
        (mails.to_parquet(), None),
    ]
    for content, separator in forms:
        network, account = read(content, separator=separator)
        assert ties_of(network) == NAMED_TIES
        assert (account["rows_as_written"], account["rows"]["read"]) == (len(mails), len(LOG))
    network, account = read({"u": [[1, 2], [1]], "v": [[2, 3], []], "t": [1, 1]})
    assert (
        len(ties_of(network)),
        account["rows"]["self_loops"],
        account["rows"]["missing_id"],
    ) == (3, 1, 1)
    assert read("u,v,t\na,b,1\nb,c,1\nc,a;b,2\n", separator="none")[0].N == 4
    assert read('u,v,t\n"Doe, Jo","Doe, Al",1\n')[0].N == 2


@pytest.mark.parametrize(
    ("options", "ab", "ac", "bc"),
    [
        ({}, [1, 2, 3], [2], [3, 4, 5]),
        ({"start": "2", "end": "4"}, [2, 3], [2], [3]),
        ({"window": "2"}, [1, 3], [1], [3, 5]),
        ({"until": "none"}, [1], [2], [3]),
    ],
)
def test_a_tie_lasts_up_to_its_end(read, options, ab, ac, bc):
    network, account = read(
        "tail,head,onset,terminus\na,b,1,4\na,c,2,2\nb,c,3,\nc,d,5,6\n", **options
    )
    spans = {("a", "b"): ab, ("a", "c"): ac, ("b", "c"): bc}
    expected = {(*pair, time) for pair, times in spans.items() for time in times}
    assert {tie for tie in ties_of(network) if "d" not in tie} == expected
    assert account["rows"].pop("read") == sum(account["rows"].values())


def test_a_warehouse_marks_ties_that_have_not_ended(read):
    rows = "a,b,2020-01-15,2020-03-01\nb,c,2020-02-03,9999-12-31\na,c,2023-01-09,2023-02-02\n"
    network, account = read("employee,manager,valid_from,valid_to\n" + rows)
    assert (account["window"], account["first"], account["last"]) == (
        "1mo",
        "2020-01-01",
        "2023-02-01",
    )
    assert network.tie_counts.tolist() == [1, 2, *[1] * 34, 2, 2]


def test_int96_times_are_instants(read):
    table = pa.table(LOG.assign(time=LOG.time.dt.tz_localize("UTC")))
    spark = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    content = written(lambda file: pq.write_table(table, file, **spark))
    network, _ = read(content, window="1s", timezone="Asia/Tokyo")
    assert network.timeline.times[0].as_py() == LOG.time[0].replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("path", "columns", "window"),
    [
        ("date=%F/part.csv", ["packets"], "1d"),
        ("dt=%Y%m%d/part.parquet", [], "1d"),
        ("year=%Y/month=%m/day=%d/part.parquet", ["packets"], "1d"),
        ("date=%F/hour=%H/part.parquet", [], "1h"),
        ("date=%F/part.parquet", ["event_time"], "1h"),
        ("date=%F/part.csv", ["time"], "1h"),
        ("mail-%F.csv", ["packets"], "1d"),
        ("mail_%Y%m%d.csv", [], "1d"),
        ("mail_%d_%m_%Y.csv", [], "1d"),
        ("%FT%H.csv", [], "1h"),
        ("%Y/%m/%d/mail.csv", ["time"], "1h"),
    ],
)
def test_times_in_folders_and_names(tmp_path, path, columns, window):
    log = LOG.assign(packets=LOG.source % 7, event_time=LOG.time, time=LOG.time.dt.strftime("%T"))
    for name, rows in log[["source", "target", *columns]].groupby(LOG.time.dt.strftime(path)):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(
            csv(rows).encode() if "csv" in name else rows.to_parquet(index=False)
        )
    starts = LOG.time.dt.floor(window.replace("d", "D"))
    assert from_folder(tmp_path, window=window) == set(
        zip(LOG.source, LOG.target, starts, strict=True)
    )


def test_a_delta_table_is_read_through_its_log(tmp_path):
    table = pa.table(LOG.rename(columns={"time": "happened"}).assign(date=DAYS.dt.date))
    deltalake.write_deltalake(
        tmp_path, table.set_column(0, "source", table["target"][::-1]), partition_by="date"
    )
    deltalake.write_deltalake(tmp_path, table, mode="overwrite", partition_by="date")
    assert from_folder(tmp_path) == TIES
    assert len(from_folder(tmp_path, window="1s")) == len(LOG)
    first = tmp_path / "_delta_log" / f"{0:020}.json"
    first.write_text(lean := first.read_text().replace(',"options":{}', ""))
    assert (from_folder(tmp_path), first.read_text()) == (TIES, lean)
    with pytest.raises(InputError, match="part of a Delta table"):
        from_folder(tmp_path / "date=2024-03-28")


def test_iceberg_is_refused_by_name(tmp_path):
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata" / "v1.metadata.json").write_text("{}")
    with pytest.raises(InputError, match="Iceberg"):
        from_folder(tmp_path)


def test_what_expands_too_far_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "_FREE_BYTES", 1000)
    rows = b"a,b,1\n" * 100_000
    for content in (gzip.compress(rows), zipped({"a.csv": rows})):
        with pytest.raises(InputError, match="expands past the limit"):
            read(content)
    monkeypatch.undo()
    monkeypatch.setattr(limits, "_SHEET_CELLS", 300)
    with pytest.raises(InputError, match="121 rows and 3 columns"):
        read(workbook(log=ROWS))
    everyone = list(range(5000))
    with pytest.raises(InputError, match="Lists of ids turn 1 rows into 25,000,000"):
        read({"u": [everyone], "v": [everyone], "t": [1]})
    with pytest.raises(InputError, match="Ties that last"):
        read("u,v,start,end\n" + "a,b,0,60000\n" * 1000, window="1")
