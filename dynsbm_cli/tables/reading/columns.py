"""Which columns of an edge list hold the two ids, the time and the weight."""

from dataclasses import dataclass
from functools import cache, partial

import pyarrow as pa

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import ReadOptions
from dynsbm_cli.tables.reading import names
from dynsbm_cli.tables.reading.batch import Source
from dynsbm_cli.tables.reading.times import unix_unit

ROLES = ("source", "target", "time", "weight")


def position_of(source: Source, wanted: str, option: str) -> int:
    """A column by its name, or else by its position from 1."""
    titles = source.names or []
    for spelling in (str, str.casefold, names.key):
        found = [at for at, title in enumerate(titles) if spelling(title) == spelling(wanted)]
        if len(found) == 1:
            return found[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= source.width:
        return int(wanted) - 1
    raise InputError(
        f"{source.name} has no single column '{wanted}' for {option}; it has {listing(source)}."
    )


def listing(source: Source) -> str:
    if source.names is None:
        return (
            f"no header, and columns 1 to {source.width} (--delimiter {source.facts['delimiter']})"
        )
    return f"the columns {', '.join(source.names[:20])}{', ...' * (source.width > 20)}"


def edge_columns(source: Source, options: ReadOptions) -> dict[str, int]:
    """The position of each role. `time_of_day` is there if it stands apart from the date."""
    given = {role: getattr(options, role) for role in ROLES if getattr(options, role)}
    chosen = {role: position_of(source, text, f"--{role}") for role, text in given.items()}
    if source.width < 3:
        raise InputError(
            f"{source.name} has {listing(source)}, but an edge list needs a source, a target and "
            "a time; add what is missing, or give --delimiter if the columns were not told apart."
        )
    if len(set(chosen.values())) < len(chosen):
        raise InputError("--source, --target, --time and --weight must name different columns.")
    guess = _Guess(source, chosen)
    guess.ids_by_name()
    guess.time()
    guess.ids_by_place()
    return {role: chosen[role] for role in (*ROLES, "time_of_day") if role in chosen}


@dataclass
class _Guess:
    """Fills in `chosen`."""

    source: Source
    chosen: dict[str, int]

    def __post_init__(self) -> None:
        self.keys = list(map(names.key, self.source.names or [])) or ["?"] * self.source.width
        self.sample = cache(partial(sample_text, self.source))

    def free(self, wanted: set[str] | None = None) -> list[int]:
        free = [at for at in range(self.source.width) if at not in self.chosen.values()]
        return [at for at in free if wanted is None or self.keys[at] in wanted]

    def doubt(self, cause: str, options: str) -> InputError:
        return InputError(
            f"{self.source.name} has {listing(self.source)}, and {cause}; give {options}."
        )

    def ids_by_name(self) -> None:
        pairs = [({one}, {other}) for one, other in names.PAIRS]
        for pair in [*pairs, (names.SOURCES, names.TARGETS)]:
            wanted = zip(ROLES, pair, strict=False)
            found = {role: self.free(keys) for role, keys in wanted if role not in self.chosen}
            if all(found.values()):
                if any(len(positions) > 1 for positions in found.values()):
                    raise self.doubt("several could be the ids", "--source and --target")
                self.chosen |= {role: positions[0] for role, positions in found.items()}
                return

    def time(self) -> None:
        if "time" not in self.chosen:
            found = self.times_by_name() or self.times_by_value(*self.free()) or self.third_column()
            if len(found) != 1:
                cause = "several could be" if found else "none is clearly"
                raise self.doubt(f"{cause} the time", "--time")
            self.chosen["time"] = found[0]
        hours = self.free(names.TIMES[0] | {"?"})
        hours = [at for at in hours if names.mostly(names.is_time_of_day, self.sample(at))]
        dates = self.sample(self.chosen["time"]) if len(hours) == 1 else []
        if names.mostly(lambda value: names.is_date(value) and ":" not in value, dates):
            self.chosen["time_of_day"] = hours[0]

    def times_by_name(self) -> list[int]:
        found = next(filter(None, map(self.free, names.TIMES)), [])
        if len(found) > 1:  # a date beside a time of day, or beside a full timestamp
            found = [at for at in found if self.times_by_value(at)] or found
            return [at for at in found if self.keys[at] != "date"] or found
        if found and self.keys[found[0]] not in names.TIMES[0]:
            return self.times_by_value(*self.free()) or found  # a date says more than its year
        return found

    def times_by_value(self, *free: int) -> list[int]:
        found = [at for at in free if names.mostly(names.is_date, self.sample(at))]
        found = found or [at for at in free if names.mostly(_is_unix_time, self.sample(at))]
        return [] if len(found) > 1 and self.source.width == 3 and 2 in found else found

    def third_column(self) -> list[int]:
        """The last of three, unless its name or the values speak against it."""
        free = [at for at in self.free() if any(self.sample(at))]
        if len(free) != 1 + sum(role not in self.chosen for role in ROLES[:2]):
            return []
        last = self.sample(free[-1])
        timelike = names.mostly(names.is_number, last) or names.mostly(names.is_date, last)
        if not timelike or self.keys[free[-1]] in names.WEIGHTS | names.ROW_NUMBERS:
            return []
        if len(free) == 3 and _time_comes_first(*map(self.sample, free)):
            return []
        return free[-1:]

    def ids_by_place(self) -> None:
        roles = [role for role in ROLES[:2] if role not in self.chosen]
        free = self.free()
        if self.source.names and len(free) > len(roles):
            free = [at for at in free if self.keys[at] not in names.WEIGHTS | names.ROW_NUMBERS]
        self.chosen |= dict(zip(roles, free, strict=False))
        if len(free) < len(roles) or (
            roles and self.source.names and len(free) > len(roles) and not self.ids_overlap()
        ):
            raise self.doubt("it is not clear which are the ids", "--source and --target")

    def ids_overlap(self) -> bool:
        source, target = (self.sample(self.chosen[role]) for role in ROLES[:2])
        return _overlap(source, target) > 0.2 and len(set(source)) < len(source)


def sample_text(source: Source, position: int) -> list[str]:
    values = source.sample(position)
    try:
        return values.cast(pa.string()).drop_null().to_pylist()
    except pa.ArrowException:  # lists and the like
        return []


def _is_unix_time(value: str) -> bool:
    return bool(names.is_number(value) and unix_unit(float(value.replace(",", "."))))


def _overlap(one: list[str], other: list[str]) -> float:
    return len(set(one) & set(other)) / max(len(set(one) | set(other)), 1)


def _time_comes_first(first: list[str], second: list[str], third: list[str]) -> bool:
    """Whether the last two columns are more like each other than the first two are."""
    if not names.mostly(names.is_number, first) or len(set(third)) < 10:
        return False
    few_values = 2 * len(set(first)) < min(len(set(second)), len(set(third)))
    alike = _overlap(second, third)
    return alike > 2 * _overlap(first, second) and alike > (0.1 if few_values else 0.5)
