"""Any input gives a network whose rows add up, or an `InputError`."""

import gzip
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import ReadOptions
from dynsbm_cli.tables.reading.edges import read_network

MANY = settings(max_examples=250)


def joined(pieces, most):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


TIME_PIECES = [
    *"0129-/.: TZ+,e[",
    "2024",
    "03",
    "31",
    "9999",
    "Mar",
    "pm",
    "EST",
    "W",
    "Q1",
    "1e30",
]
GOOD_TIMES = [
    "1",
    "7",
    "2024-03-04",
    "1/2/24",
    "1700000000",
    "45355.5",
    "20240304",
    "",
    "0001-01-01",
]
TIMES = st.sampled_from(GOOD_TIMES) | joined(TIME_PIECES, 9)
IDS = st.sampled_from(["a", "b", "7", "7.0", "007", r"\N", "NA", "a;b", ";", "#c", '"d"', "1e+05"])
LENGTHS = joined([*"0159. ", "e9", "e-9", "d", "w", "mo", "y", "ms", "9999"], 4)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "window": LENGTHS,
        "start": TIMES,
        "end": TIMES,
        "empty": st.just("zero"),
        "separator": st.just(";"),
        "time_unit": st.sampled_from(["s", "ns", "serial", "number"]),
        "timezone": st.sampled_from(["Europe/Paris", "-03:30"]),
    },
)
SAMPLES = [
    b'source,target,time,body\na,b,2024-03-04,"x\ny"\nb,c,2024-03-05,z\n',
    b'{"u": "a", "v": ["b", 2], "t": 1}\n{"u": 2, "v": "c", "t": 2}\n',
    b'[{"u": {"id": 1}, "v": 2, "t": 1}]',
    b"% title\n1 2 1\n2\t3 2\n",
    gzip.compress(b"1,2,3\n" * 9, mtime=0),
]


def check(folder, content, **options):
    (path := folder.getbasetemp() / "fuzzed").write_bytes(content)
    with suppress(InputError):
        network, account = read_network([path], ReadOptions(**options))
        assert account["rows"].pop("read") == sum(account["rows"].values())
        assert min(account["rows"].values()) >= 0
        assert account["rows"]["used"] == len(network.ties().source) > 0


@MANY
@given(
    rows=st.lists(st.tuples(IDS, IDS, TIMES, TIMES), min_size=1, max_size=3),
    last=st.sampled_from(["end", "note"]),
    options=OPTIONS,
)
def test_any_ids_times_and_windows(tmp_path_factory, rows, last, options):
    lines = ["\t".join(row) for row in [("from", "to", "time", last), *rows]]
    check(tmp_path_factory, "\n".join(lines).encode(), **options)


@MANY
@given(time=TIMES, pattern=st.none() | joined(["%Y", "%d", "%m", "%z", "%", "-", "%Q"], 4))
def test_any_one_time(tmp_path_factory, time, pattern):
    check(tmp_path_factory, f"u\tv\tt\na\tb\t{time}\n".encode(), time_format=pattern)


@MANY
@given(
    sample=st.sampled_from(SAMPLES),
    edits=st.lists(
        st.tuples(
            st.integers(0, 70),
            st.integers(0, 9),
            st.binary(max_size=2) | joined([*'"\\,\r\n\t #{}[]:', "null"], 3).map(str.encode),
        ),
        max_size=3,
    ),
)
def test_any_damage(tmp_path_factory, sample, edits):
    for at, removed, added in edits:
        sample = sample[:at] + added + sample[at + removed :]
    check(tmp_path_factory, sample)
