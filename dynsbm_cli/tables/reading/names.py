"""The usual names of columns, and the look of values, by which columns are recognised."""

import re
from collections.abc import Callable

_PAIRS = """source:target from:to src:dst src:dest src:tgt source:destination source:dest
    sender:recipient sender:receiver caller:callee caller:receiver origin:destination ego:alter
    tail:head id1:id2 node1:node2 nodea:nodeb user1:user2 person1:person2 actor1:actor2 v1:v2
    user:item i:j u:v srcip:dstip srcip:destip sourceip:destinationip idorigh:idresph"""
PAIRS = [tuple(pair.split(":")) for pair in _PAIRS.split()]
SOURCES, TARGETS = (set(names) for names in zip(*PAIRS, strict=True))
# A name in an earlier group wins over one in a later group.
TIMES = [
    {"time", "timestamp", "datetime", "date", "t", "ts", "unixtime", "epoch"},
    {"when", "createdat", "sentat", "snapshot", "step", "timestep", "period", "wave", "dt", "ds"},
    {"day", "week", "month", "year", "season"},
]
_SPANS = """onset:terminus start:end start:stop begin:finish started:ended since:until from:to
    validfrom:validto firstseen:lastseen"""
_FORMS = "{} {}at {}date {}time {}ts {}year date{} time{} t{}"
ONSETS, ENDS = (
    {form.format(word) for word in words for form in _FORMS.split()}
    for words in zip(*(span.split(":") for span in _SPANS.split()), strict=True)
)
FILE_DATE = "pathdate"  # the column that a date in a file's path gives
WEIGHTS = {"weight", "weights", "w", "count", "amount", "value", "rating", "duration"}
ROW_NUMBERS = {"", "id", "index", "row", "unnamed0", "indexlevel0"}
NODES = {"node", "nodeid", "id", "vertex"}
LABELS = {"label", "block", "group", "cluster", "community", "class", "membership"}
_OTHERS = {"name", "person", "employee", "member", "department", "dept", "team", "role", "side"}
KNOWN = SOURCES.union(TARGETS, *TIMES, WEIGHTS, NODES, LABELS, _OTHERS, {"onset", "terminus"})

NUMBER = r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = rf"""\d{{4}}[-/]\d\d?$ | \d\d?/\d{{4}}$ | \d{{8}}T\d
    | \d{{1,4}}([-/.])\ ?\d\d?\1\ ?\d{{1,4}}(?:$|[\sT,_:])
    | \[?(?:[a-z]+,?\ )?(?:\d+(?:st|nd|rd|th|\.)?[-\ /])?{_MONTH}[-\ /,]+\d\d?
    | \d{{4}}-?[wq]\d\d?$ | \d\d{_MONTH}\d{{4}}"""
_YEAR = r"(?:19|20)\d\d"
_YEAR_FIRST = rf"(?<!\d)({_YEAR})([-_./]?)(0[1-9]|1[012])(?:\2([0-3]\d)(?:T([012]\d)\d*)?)?(?!\d)"
_YEAR_LAST = rf"(?<!\d)(?:\d\d[-_.]\d\d[-_.])?{_YEAR}(?=[^\d/]*$)"
has_digit = re.compile(r"\d").search
is_number = re.compile(NUMBER).fullmatch
is_date = re.compile(_DATE, re.VERBOSE | re.IGNORECASE).match
is_time_of_day = re.compile(
    r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)?(Z|[-+][\d:]+)?", re.I
).fullmatch


def is_timelike(value: str) -> bool:
    return bool(is_number(value) or is_date(value))


def rise(values: list[str]) -> bool:
    """Whether these are whole numbers that rise, as steps do and amounts do not."""
    numbers = [int(value[:18]) for value in values if value.isdecimal()]
    return len(set(numbers)) > 1 and numbers == sorted(numbers)


def date_in(path: str) -> str | None:
    """The last date in a path, or a year that ends a file's name."""
    if dates := re.findall(_YEAR_FIRST, re.sub(r"\w+=", "", path)):
        year, _, month, day, hour = dates[-1]
        return f"{year}-{month}" + f"-{day}" * bool(day) + f" {hour}:00" * bool(hour)
    return (found := re.search(_YEAR_LAST, path)) and found[0].replace("_", "-")


def key(name: str) -> str:
    """`Source ID`, `source_node` and `source` are one name."""
    plain = re.sub(r"[\W_]", "", name.casefold())
    stem = re.sub(r"(nodeid|node|id|name|user|address|utc)$", "", plain)
    return stem if stem in KNOWN and len(stem) > 1 else plain


def mostly(test: Callable[[str], object], values: list[str]) -> bool:
    """Whether `test` holds for over half of `values`."""
    return 2 * sum(map(bool, map(test, values))) > len(values)
