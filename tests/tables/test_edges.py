"""Edge lists as people have them."""

import csv
import gzip
import io
import unicodedata
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.tasks import workers
from dynsbm_cli.tables.options import ReadOptions
from dynsbm_cli.tables.reading.edges import read_network
from tests.tables.helpers import ties_of

ROWS = [("ann", "Zoë B", 1), ("bob", "ann", 1), ("bob", "Zoë B", 2), ("dee", "ann", 3)]
TIES = {(*sorted((one, other)), time) for one, other, time in ROWS}


def text(template="{0},{1},{2}\n", head="source,target,time\n", rows=ROWS):
    return head + "".join(template.format(*row) for row in rows)


FORMS = {
    "plain": text(),
    "no header": text(head=""),
    "other names and order": text("{2},x,{1},{0}\n", "Timestamp,note,DST,Src\n"),
    "single letters": text("{2},{0},{1}\n", "t,i,j\n"),
    "long names": text(head="Sender ID,recipient_id,sent_at\n"),
    "unknown names": text(head="who,whom,round\n"),
    "row numbers of pandas": text("9,{0},{1},{2}\n", ",from,to,t\n"),
    "row numbers of R": text(
        '"{3}" "{0}" "{1}" {2}\n', '"u" "v" "t"\n', [(*row, n + 1) for n, row in enumerate(ROWS)]
    ),
    "tabs": text().replace(",", "\t"),
    "semicolons": text().replace(",", ";"),
    "runs of spaces": text('  "{0}"   "{1}" \t {2} \n', "source   target time\n"),
    "spaces around values": text(' {0} , "{1}", {2} \n'),
    "comments": "% made by\n# a tool, at noon\n" + text("{0},{1},{2}\n# a,b,9\n"),
    "names in a comment": text("{2}\t{0}\t{1}\n", "# log\n# time\tfrom\tto\n"),
    "title": "Mail, 2024\n\nOur firm,,\n" + text(),
    "empty rows": text("{0},{1},{2}\n\n,,\n  \n"),
    "closing delimiter": text("{0},{1},{2},\n"),
    "line breaks in quotes": text('{0},{1},{2},"a, b\n#c"\n', "from,to,t,subject\n"),
    "crlf": text().replace("\n", "\r\n"),
    "cr": text().replace("\n", "\r"),
    "no last line end": text().strip(),
    "byte order mark": text().encode("utf-8-sig"),
    "utf-16": text().encode("utf-16"),
    "windows-1252": text().encode("cp1252"),
    "decomposed": unicodedata.normalize("NFD", text(rows=ROWS[:2])) + text(head="", rows=ROWS[2:]),
    "no-break space": text().replace(" ", "\N{NO-BREAK SPACE}", 1),
    "gzip": gzip.compress(text().encode(), mtime=0),
    "zstd": pa.compress(text().encode(), "zstd", asbytes=True),
    "parquet dictionaries": {
        name: pa.array(column).dictionary_encode()
        for name, column in zip(("From", "To", "Time"), zip(*ROWS, strict=True), strict=True)
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_network(read, form):
    network, account = read(FORMS[form])
    assert ties_of(network) == TIES
    assert account["rows"]["read"] == len(ROWS)


def test_utf_16_without_a_mark_needs_its_name(read):
    content = text().replace("ë", "e").encode("utf-16-le")
    with pytest.raises(InputError, match="--encoding"):
        read(content)
    assert read(content, encoding="utf-16-le")[1]["rows"]["read"] == len(ROWS)


def test_overrides(read):
    content = (
        text("{0}:{1}:{2}\n", "1:2:3\n").replace("dee", "ди").replace("ë", "e").encode("cp1251")
    )
    network, _ = read(content, delimiter=":", encoding="cp1251", header=True)
    assert network.ids.to_pylist() == ["Zoe B", "ann", "bob", "ди"]


def test_ids_stay_as_typed(read):
    ids = ["007", "7", "NA", "1e3", "1000", "12345678901234567890", "12345678901234567891", "-0"]
    network, _ = read(text(rows=[(one, "7", 1) for one in ids]))
    assert network.ids.to_pylist() == sorted(ids)


def test_plain_integers_come_back_as_integers(read):
    ids = [-(2**62), -3, 0, 9, 10, 2**40, 2**63 - 1]
    rows = [(one, 9, 1) for one in ids]
    for content in (text(rows=rows), {"u": list(map(str, ids)), "v": [9.0] * 7, "t": [1] * 7}):
        assert read(content)[0].ids.to_pylist() == ids


def test_hashtags_are_not_comments(read):
    network, account = read("# tags\n#rust,#go,1\n#go,ann,2\n")
    assert network.ids.to_pylist() == ["#go", "#rust", "ann"]
    assert account["skipped_lines"] == {"comment": 1}


def test_a_late_hashtag_is_an_id_and_a_row_commented_out_is_not(read):
    assert read("a,b,1\n" * 2000 + "#x,a,2\na,#x,3\n")[1]["rows"]["used"] == 3
    assert read("a,b,1\n" + "#a,b,2\n" * 5)[1]["skipped_lines"] == {"comment": 5}


def test_commas_in_names_and_tabs_among_spaces(read):
    network, _ = read("from\tto\ttime\n" + "Smith, Jo\tDoe, Al, Dr\t1\n" * 50)
    assert network.ids.to_pylist() == ["Doe, Al, Dr", "Smith, Jo"]
    assert read("1 2 1\t1247658439\n2 3 1\t1247658459\n")[0].N == 3


def test_parquet_times_keep_their_zone_and_may_be_nanoseconds(read):
    times = pa.array([10**18 + 1], pa.timestamp("ns", "America/New_York"))
    _, account = read({"u": [1], "v": [2], "t": times})
    assert (account["first"], account["timezone"]) == ("2001-09-08", "America/New_York")


def test_every_row_is_accounted_for(read):
    rows = "a,b,1,2\nb,a,1,3\nc,c,1,1\na,d,2,0\na,e,9,1\nb,c,2,1\n"
    network, account = read("u,v,t,w\n" + rows, weight="w", end="9")
    counts = dict(read=6, used=2, repeated=1, self_loops=1, zero_weight=1, outside_range=1)
    assert account["rows"] == counts
    assert network.ids.to_pylist() == ["a", "b", "c"]
    assert network.ties().weight.tolist() == [5, 1]


def test_bipartite_sides_are_separate_nodes(read):
    network, _ = read("u,v,t\n2,2,1\n1,2,1\n2,7,1\n", bipartite=True)
    assert (network.ids.to_pylist(), network.first_target) == ([1, 2, 2, 7], 2)
    assert np.column_stack(network.ties()[:2]).tolist() == [[0, 2], [1, 2], [1, 3]]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("a,b", "'a,b', with 2 of 4 columns"),
        ("a,b,2024-01-01,1,x", "with 5 of 4 columns"),
        ("Total,7,2024-01-01,400", "'Total', which looks like a totals row"),
        ("a, ,2024-01-01,1", "where an id should be"),
        ("a,b,2024-02-30,1", "'2024-02-30', which is not a date"),
        ("a,b,,1", "an empty value"),
        ("a,b,2024-01-01,-1", "'-1', a negative weight"),
        ("a,b,2024-01-01,many", "'many', which is not a numeric weight"),
        ("a,b,2024-01-01,nan", "'nan', which is not a numeric weight"),
        ('a,b,2024-01-01,"1,234"', "decimals or thousands"),
        ('a,b,2024-01-01,"1\nc,d,2024-01-01,1', "a quote that is never closed"),
    ],
)
@pytest.mark.parametrize("before", [3, 200])
def test_a_bad_row_is_named(read, tiny_batches, row, words, before):
    content = "# log\nfrom,to,date,w\n\n" + "a,b,2024-01-01,1\n" * before + row + "\n"
    with workers(2), pytest.raises(InputError) as refusal:
        read(content, weight="w")
    assert f"edges, line {before + 4} has " in str(refusal.value)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "has no rows"),
        ("source,target,time\n", "has no rows"),
        ("a,b\nc,d\n", "needs a source, a target and a time"),
        ("a,a,1\n", "self-loop"),
        ("a,b\nc,d,1\ne,f,2\n", "line 1 has 'a,b'"),
        ("1,2,oops\n2,3,2024-01-01\n1,3,2024-01-02\n", "line 1 has 'oops'"),
        ("source,target,weight\na,b,1\n", "give --time"),
        ("1,2,3,4\n2,3,4,5\n", "give --time"),
        ("".join(f"{t} {i} {(i * 7 + t) % 40}\n" for t in (1, 2) for i in range(40)), "--time"),
        ("order,buyer,shop,date\n1,a,x,2024-01-01\n2,b,x,2024-01-01\n", "--source and --target"),
        (gzip.compress(text().encode(), mtime=0)[:-12], "Cannot read"),
        (b"PAR1 and no more", "Cannot read"),
        (b"PK\x03\x04", "Cannot read"),
        ({"u": [1, None], "v": [2, 3], "t": [1, 2]}, "row 2 has an empty value"),
        ({"u": [1e19], "v": [2], "t": [1]}, "cannot hold an id exactly"),
        ({"u": [{"a": 1}], "v": [2], "t": [1]}, "use a column of text or numbers"),
    ],
)
def test_refusals(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content)


MOMENT = datetime(2024, 3, 25, 14, 5, 9)
UNIX = int(MOMENT.replace(tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    "written",
    [
        *("2024-03-25 14:05:09", "2024-03-25T14:05:09.250Z", "2024-03-25T16:05:09+02:00"),
        *("2024-03-25 09:05:09 -0500", "2024/3/25 14:05:09.123456789", "25.03.2024 14:05:09"),
        *("3/25/24 2:05:09 PM", "Mon, 25 Mar 2024 14:05:09 +0000 (UTC)", "20240325T140509Z"),
        *("March 25th, 2024 14:05:09", "25-MAR-24 14:05:09", "20240325140509"),
        *(UNIX, UNIX + 0.5, UNIX * 1000, UNIX * 10**6, UNIX * 10**9),
    ],
)
def test_times_in_any_spelling(read, written):
    network, _ = read(f"u;v;t\na;b;{written}\n", window="1s")
    assert network.timeline.times.to_pylist() == [MOMENT]


def test_date_and_time_of_day_in_two_columns(read):
    for head in ("from to date time\n", ""):
        network, _ = read(head + "a b 2024-03-25 14:05:09\nb c 2024-03-25 14:05:09\n", window="1s")
        assert network.timeline.times.to_pylist() == [MOMENT]


def test_one_late_row_settles_the_order_of_dates(read, tiny_batches):
    doubtful = "u,v,t\n" + "a,b,01/02/2024\n" * 200
    with pytest.raises(InputError, match=r"line 2 has '01/02/2024'.*--date-order"):
        read(doubtful)
    assert read(doubtful, date_order="mdy")[1]["first"] == "2024-01-02"
    assert read(doubtful + "a,b,13/02/2024\n")[1]["first"] == "2024-02-01"
    with pytest.raises(InputError, match="one order"):
        read("u,v,t\na,b,02/13/2024\n" + doubtful[6:] + "a,b,13/02/2024\n")


def test_days_begin_in_the_time_zone(read):
    content = "u,v,t\na,b,2024-03-30T22:30Z\na,b,2024-03-30T23:30Z\na,b,2024-03-31T22:10Z\n"
    assert read(content, window="1d")[0].T == 2
    timeline = read(content, window="1d", timezone="Europe/Paris")[0].timeline
    starts = [time.isoformat() for time in timeline.times.to_pylist()]
    assert starts[1:] == ["2024-03-31T00:00:00+01:00", "2024-04-01T00:00:00+02:00"]


def test_the_hour_that_repeats_is_two_windows(read):
    content = "u,v,t\na,b,2024-10-27T02:30+02:00\na,b,2024-10-27T02:40+01:00\n"
    assert read(content, window="1h", timezone="Europe/Paris")[0].T == 2


def at_times(times):
    return {"u": [1] * len(times), "v": [2] * len(times), "t": list(times)}


def every(step, count, first=datetime(2024, 1, 3, 9, 30)):
    return [first + step * number for number in range(count)]


@pytest.mark.parametrize(
    ("times", "options", "window", "first", "T"),
    [
        (range(1, 2001), {}, "1", "1", 2000),
        (range(1, 61), {"window": "10"}, "10", "1", 6),
        ([1990, 1995, 2005], {}, "5", "1990", 3),
        ([0.1, 0.2, 0.3, 0.7], {}, "0.1", "0.1", 4),
        (range(0, 20_000, 20), {}, "200", "0", 100),
        (every(timedelta(7), 9, date(2024, 1, 7)), {"window": "1w"}, "1w", "2024-01-07", 9),
        (every(timedelta(1), 900, date(2024, 1, 7)), {}, "1d", "2024-01-07", 900),
        ([date(2024, month, 15) for month in (1, 2, 4)], {}, "1mo", "2024-01-15", 3),
        ([date(2024, 1, 31), date(2024, 2, 29), date(2024, 3, 31)], {}, "1mo", "2024-01-01", 3),
        ([202411, 202412, 202501], {}, "1mo", "2024-11-01", 3),
        (every(timedelta(minutes=61), 3000), {}, "1w", "2024-01-01", 19),
        (
            every(timedelta(minutes=61), 3000),
            {"window": "1mo", "start": "2024-01-31"},
            "1mo",
            "2024-01-31",
            4,
        ),
        (
            every(timedelta(minutes=61), 99),
            {"window": "1d", "end": "2024-01-05"},
            "1d",
            "2024-01-03",
            2,
        ),
        ([MOMENT + timedelta(days, days**2) for days in range(30)], {}, "1d", "2024-03-25", 30),
    ],
)
def test_windows(read, times, options, window, first, T):
    _, account = read(at_times(times), **options)
    assert (account["window"], account["first"], account["snapshots"]) == (window, first, T)


def test_empty_windows_keep_their_place(read):
    missing, account = read(at_times([1, 2, 5]))
    assert missing.timeline.windows.tolist() == [0, 1, 4]
    assert account["empty_windows"] == {"count": 2, "first": ["3", "4"]}
    zero, _ = read(at_times([1, 2, 5]), empty="zero", end="7")
    assert zero.tie_counts.tolist() == [1, 1, 0, 0, 1, 0]


def test_stray_and_partial_snapshots(read):
    times = [datetime(1970, 1, 1), *every(timedelta(minutes=7), 1000), datetime(9999, 12, 31)]
    for empty in ("missing", "zero"):
        network, _ = read(at_times(times), window="1d", empty=empty)
        inner = ["partial", *["observed"] * 4, "partial"]
        assert network.timeline.status.tolist() == ["stray", *inner, "stray"]
    assert len(read(at_times(times), window="1min")[0].timeline.starts) < 30_000


@pytest.mark.parametrize(
    ("times", "options", "words"),
    [
        ([2001, 2002], {"window": "1y"}, "bare number"),
        ([MOMENT], {"window": "7"}, "needs a unit"),
        ([MOMENT], {"window": "1m"}, "not a usable length"),
        ([1], {"window": "0"}, "not a usable length"),
        ([1], {"start": "2024-01-01"}, "give a number"),
        ([MOMENT], {"start": "01/02/2024"}, "not a clear time"),
        ([1, 2], {"start": "5"}, "widen the range"),
        ([MOMENT], {"timezone": "Mars/Olympus"}, "unknown"),
        ([UNIX] * 20 + [UNIX * 1000], {}, "row 21 .* out of range"),
        ([*range(20240101, 20240120), 20241301], {}, "row 20 .* no date"),
        (every(timedelta(1, 1), 3650), {"window": "1s"}, "the limit is 5,000,000"),
        (range(70_000), {"window": "1"}, "the limit is 65,536"),
    ],
)
def test_refused_windows(read, times, options, words):
    with pytest.raises(InputError, match=words):
        read(at_times(times), **options)


def test_several_files_and_partitioned_folders(tmp_path):
    for time in (1, 2, 3):
        folder = tmp_path / "log" / f"time={time}"
        folder.mkdir(parents=True)
        rows = [{"to": row[1], "from": row[0]} for row in ROWS if row[2] == time]
        pq.write_table(pa.Table.from_pylist(rows), folder / "part.parquet")
    (tmp_path / "log" / "_SUCCESS").write_text("done")
    parts = [text("{2},{0},{1}\n", "t,u,v\n", ROWS[:2]), "", text("{2},{0},{1}\n", "", ROWS[2:])]
    for number, part in enumerate(parts):
        (tmp_path / f"{number}.csv").write_text(part, "utf-8")
    for paths in ([tmp_path / "log"], sorted(tmp_path.glob("*.csv"))):
        assert ties_of(read_network(paths, ReadOptions())[0]) == TIES


def test_batches_with_different_kinds_of_id_agree(read, tiny_batches):
    rng = np.random.default_rng(0)
    pools = [list(range(9)), [3, 5, 2**40, -1], [3, 2**40, "x", "é"]]
    rows = [
        (pool[i], pool[j], int(rng.integers(1, 5)))
        for pool in pools
        for i, j in rng.integers(len(pool), size=(150, 2))
    ]
    expected = {(*sorted((str(i), str(j))), t) for i, j, t in rows if i != j}
    for order in (rows, rows[::-1]):
        with workers(2):
            assert ties_of(read(text(rows=order).encode("cp1252"))[0]) == expected


def test_large_unsorted_columns(read):
    rng = np.random.default_rng(1)
    source, target = rng.integers(150_000, size=(2, 100_000))
    days = rng.integers(20, size=100_000)
    words = [np.char.add("someone-", ids.astype(str)) for ids in (source, target)]
    network, _ = read({"u": words[0], "v": words[1], "t": days}, directed=True)
    assert ties_of(network) == {row for row in zip(*words, days, strict=True) if row[0] != row[1]}


IDS = st.one_of(
    st.integers(-(2**64), 2**64).map(str),
    st.text("019-+.eNA", min_size=1, max_size=3),
    st.text("ab ,;\"'é東\u0301=#", max_size=9).map(lambda inner: f"x{inner}y"),
)


@given(
    ids=st.lists(
        IDS, min_size=2, max_size=6, unique_by=lambda id: unicodedata.normalize("NFC", id)
    ),
    picks=st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(1, 4)), max_size=30),
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_a_csv_writer_wrote_is_read_back(
    tmp_path_factory, ids, picks, delimiter, ending, quoting, encoding
):
    rows = [(ids[i % len(ids)], ids[j % len(ids)], t) for i, j, t in [(0, 1, 1), *picks]]
    buffer, path = io.StringIO(), tmp_path_factory.getbasetemp() / "written.csv"
    writer = csv.writer(buffer, delimiter=delimiter, lineterminator=ending, quoting=quoting)
    writer.writerows([("source", "target", "time"), *rows])
    path.write_bytes(buffer.getvalue().encode(encoding))
    network, account = read_network([path], ReadOptions(directed=True, window="1"))
    composed = [(*(unicodedata.normalize("NFC", id) for id in row[:2]), row[2]) for row in rows]
    found = {(str(one), str(other), time) for one, other, time in ties_of(network)}
    assert found == {row for row in composed if row[0] != row[1]}
    assert account["rows"].pop("read") == sum(account["rows"].values()) == len(rows)


REAL = {
    "bitcoin-otc/soc-sign-bitcoinotc.csv.gz": (35_592, 5881, [1, 2, 4]),
    "college-football-fbs/edges.parquet": (19_569, 136, [1, 2, 3]),
    "enron/edges.parquet": (125_409, 182, [1, 2, 3]),
    "highschool-2013/High-School_data_2013.csv.gz": (188_508, 327, [2, 3, 1]),
    "infectious-konect/out.sociopatterns-infectious": (17_298, 410, [1, 2, 4]),
    "knecht/edges.parquet": (461, 26, [1, 2, 3]),
    "mathoverflow/sx-mathoverflow.txt.gz": (506_550, 24_759, [1, 2, 3]),
    "mit-reality/edges.parquet": (22_700, 93, [1, 2, 3]),
    "primary-school/primaryschool.csv.gz": (125_773, 242, [2, 3, 1]),
}


@pytest.mark.parametrize("name", REAL)
def test_real_files_read_as_they_are(shared, name):
    network, account = read_network([shared / "data" / name], ReadOptions())
    positions = [column["position"] for column in account["files"][0]["columns"].values()]
    assert (account["rows"]["read"], network.N, positions) == REAL[name]


def test_both_collegemsg_files_agree_by_day(shared):
    paths = sorted((shared / "data" / "collegemsg").glob("*.gz"))
    one, other = (read_network([path], ReadOptions(window="1d"))[0] for path in paths)
    assert ties_of(one) == ties_of(other)
