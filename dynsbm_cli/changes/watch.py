"""Looking night after night: each change is told once, and all looks share one error rate."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dynsbm_cli.changes.find import LIFECYCLE, MIX, RATE, SWITCH_RATE, VOLUME, Change
from dynsbm_cli.network.timeline import Timeline

_YEAR, _NIGHTS = 31_556_952, 365  # seconds; and the windows of a year where times are no dates
_LOOK_BACK = 14  # snapshots for which a date is searched again, as its evidence gathers
_LOOKS = 3  # so many independent tests do the overlapping looks at one date amount to
_SAME_DATE = 3  # snapshots by which a change's date may move from one look to the next
_BEYOND = 1.5  # times the volume's log change, past which a pair's is news of its own


class Told(NamedTuple):
    tick: int
    kind: str
    block_from: int | str | None  # labels
    block_to: int | str | None
    log_ratio: float


@dataclass(frozen=True)
class Watch:
    """What earlier looks did. Times are the starts of snapshots, in ticks."""

    first: int | None = None  # searched so far
    last: int | None = None
    told: tuple[Told, ...] = ()

    def search_from(self, timeline: Timeline, since: int | None) -> int:
        """The first look begins at the snapshot `since`. Later ones also go over the snapshots
        before it that have been watched, and any that a missed night left out."""
        if self.first is None or self.last is None:
            return since or 0
        first, last = timeline.first_from(np.array([self.first, self.last]))
        again = int(max(first, last - _LOOK_BACK))
        return again if since is None else min(again, since)

    def news(self, found: list[Change], timeline: Timeline, names: pa.Array) -> list[Change]:
        dates = timeline.first_from(np.array([told.tick for told in self.told], np.int64))
        known = list(zip(dates.tolist(), self.told, strict=True))
        news = []
        for change in sorted(found, key=lambda change: (change.kind != VOLUME, change.p_adjusted)):
            told = _told(change, timeline, names)
            if not any(_covers(old, told, abs(change.snapshot - date)) for date, old in known):
                news.append(change)
                known.append((change.snapshot, told))
        return sorted(news)

    def after(self, start: int, news: list[Change], timeline: Timeline, names: pa.Array) -> Watch:
        """With a look from the snapshot `start`, which brought `news`."""
        first, last = timeline.ticks[[min(start, len(timeline) - 1), last_whole(timeline)]].tolist()
        told = self.told + tuple(_told(change, timeline, names) for change in news)
        return Watch(first if self.first is None else min(first, self.first), last, told)


def without_open_window(timeline: Timeline) -> Timeline:
    """The last window may still be filling. It counts as partial unless its rows are spread over
    as much of it as those of whole windows are."""
    last = int(np.flatnonzero(timeline.status != "stray")[-1])
    if timeline.tally and len(timeline.tally.keys) > 1:
        spans = timeline.tally.last - timeline.tally.first
        own = timeline.tally.keys == timeline.grid.index(timeline.ticks)[last]
        if spans[own].sum() >= np.quantile(spans[~own], 0.25) > 0:
            return timeline
    status = timeline.status.astype("U8")
    status[last] = "partial"
    return replace(timeline, status=status)


def last_whole(timeline: Timeline) -> int:
    return int(np.flatnonzero(timeline.testable).max(initial=0))


def level_of_look(alpha: float, timeline: Timeline, start: int) -> float:
    """The part of a year's error rate `alpha` that a look from the snapshot `start` may spend."""
    dates = max(int(timeline.testable[start:].sum()), 1)
    a_year = _YEAR / timeline.seconds if timeline.seconds else _NIGHTS
    return alpha * min(dates / (_LOOKS * a_year), 1 / _LOOKS)


def _told(change: Change, timeline: Timeline, names: pa.Array) -> Told:
    ends = (names[end].as_py() if end >= 0 else None for end in change[2:4])
    ratio = np.nan_to_num(np.log((change.after + 1e-12) / (change.before + 1e-12)))
    return Told(int(timeline.ticks[change.snapshot]), change.kind, *ends, float(ratio))  # type: ignore[call-arg,arg-type]


def _covers(old: Told, new: Told, apart: int) -> bool:
    """Whether telling `old` has told `new`, which is dated so many snapshots `apart`."""
    if new.kind in LIFECYCLE:
        return old.kind in LIFECYCLE and apart <= _LOOK_BACK and _fate(old) == _fate(new)
    if apart > _SAME_DATE:
        return False
    if old.kind in LIFECYCLE:
        return new.kind == SWITCH_RATE or bool({*old[2:4]} & {*new[2:4]} - {None})
    if old.log_ratio * new.log_ratio < 0:
        return False
    if {old.kind, new.kind} == {VOLUME, RATE}:
        pair, volume = (old, new) if old.kind == RATE else (new, old)
        return (abs(pair.log_ratio) > _BEYOND * abs(volume.log_ratio)) == (pair is old)
    return old[2:4] == new[2:4] and (old.kind == new.kind or {old.kind, new.kind} == {RATE, MIX})


def _fate(event: Told) -> tuple[bool, int | str | None]:
    """Whether a group began or ceased, and which; a later look may see a birth as a split."""
    began = event.kind in ("birth", "split")
    return began, event.block_to if began else event.block_from
