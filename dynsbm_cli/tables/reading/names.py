"""The usual names of columns, and the look of values, by which columns are recognised."""

import re
from collections.abc import Callable

_PAIRS = """source:target from:to src:dst src:dest src:tgt source:destination source:dest
    sender:recipient sender:receiver caller:callee caller:receiver origin:destination ego:alter
    tail:head id1:id2 node1:node2 nodea:nodeb user1:user2 person1:person2 actor1:actor2 v1:v2
    user:item i:j u:v"""
PAIRS = [tuple(pair.split(":")) for pair in _PAIRS.split()]
SOURCES, TARGETS = (set(names) for names in zip(*PAIRS, strict=True))
# A name in an earlier group wins over one in a later group.
TIMES = [
    {"time", "timestamp", "datetime", "date", "t", "ts", "unixtime", "epoch"},
    {"when", "createdat", "sentat", "snapshot", "step", "timestep", "period", "wave"},
    {"day", "week", "month", "year", "season"},
]
WEIGHTS = {"weight", "w", "count", "amount", "value", "rating", "duration"}
ROW_NUMBERS = {"", "id", "index", "row", "unnamed0", "indexlevel0"}
NODES = {"node", "nodeid", "id", "vertex"}
LABELS = {"label", "block", "group", "cluster", "community", "class", "membership"}
_OTHERS = {"name", "person", "employee", "member", "department", "dept", "team", "role", "side"}
KNOWN = SOURCES.union(TARGETS, *TIMES, WEIGHTS, NODES, LABELS, _OTHERS)

NUMBER = r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = rf"""\d{{4}}[-/]\d\d?$ | \d\d?/\d{{4}}$ | \d{{8}}T\d
    | \d{{1,4}}([-/.])\ ?\d\d?\1\ ?\d{{1,4}}(?:$|[\sT,_:])
    | (?:[a-z]+,?\ )?(?:\d+(?:st|nd|rd|th|\.)?[-\ /])?{_MONTH}[-\ /,]+\d\d?"""
is_number = re.compile(NUMBER).fullmatch
is_date = re.compile(_DATE, re.VERBOSE | re.IGNORECASE).match
is_time_of_day = re.compile(
    r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)?(Z|[-+][\d:]+)?", re.I
).fullmatch


def key(name: str) -> str:
    """`Source ID`, `source_node` and `source` are one name."""
    plain = re.sub(r"[\W_]", "", name.casefold())
    stem = re.sub(r"(nodeid|node|id|name|user|address|utc)$", "", plain)
    return stem if stem in KNOWN and len(stem) > 1 else plain


def mostly(test: Callable[[str], object], values: list[str]) -> bool:
    """Whether `test` holds for over half of `values`."""
    return 2 * sum(map(bool, map(test, values))) > len(values)
