"""Which columns of an edge list hold the two ids, the time, its end and the weight."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

from dynsbm_cli.network.moments import unix_unit
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import ReadOptions
from dynsbm_cli.tables.reading import names
from dynsbm_cli.tables.reading.batch import Source

ROLES = ("source", "target", "time", "weight")
TIME_PARTS = {"month": "-", "day": "-", "hour": " ", "time_of_day": " "}  # and what joins each on


def position_of(source: Source, wanted: str, option: str) -> int:
    """A column by its name, or else by its position from 1."""
    for spelling in (str, str.casefold, names.key):
        if (titles := list(map(spelling, source.titles))).count(spelling(wanted)) == 1:
            return titles.index(spelling(wanted))
    if wanted.isdecimal() and 1 <= int(wanted[:9]) <= source.width:
        return int(wanted) - 1
    raise InputError(
        f"{source.name} has no single column '{wanted}' for {option}; it has {source.listing()}."
    )


def edge_columns(source: Source, options: ReadOptions) -> dict[str, int]:
    """The position of each role, and of any `TIME_PARTS` that stand apart from the time."""
    roles = ROLES if options.until == "none" else (*ROLES, "until")
    given = {role: getattr(options, role) for role in roles if getattr(options, role)}
    chosen = {role: position_of(source, text, f"--{role}") for role, text in given.items()}
    if source.width < 3:
        raise InputError(
            f"{source.name} has {source.listing()}, but an edge list needs a source, a target and "
            "a time; add what is missing, or give --delimiter if the columns were not told apart."
        )
    if len(set(chosen.values())) < len(chosen):
        raise InputError(f"--{', --'.join(chosen)} must name different columns.")
    guess = _Guess(source, chosen)
    guess.ids_by_name()
    guess.time()
    guess.ids_by_place()
    if not options.until and (not options.time or guess.keys[chosen["time"]] in names.ONSETS):
        chosen.update(zip(["until"], guess.ends(chosen["time"]), strict=False))
    return {role: chosen[role] for role in (*roles, *TIME_PARTS) if role in chosen}


@dataclass
class _Guess:
    """Fills in `chosen`."""

    source: Source
    chosen: dict[str, int]

    def __post_init__(self) -> None:
        self.keys, self.words = self.source.keys, self.source.words

    def free(self, wanted: set[str] | None = None) -> list[int]:
        free = [at for at in range(self.source.width) if at not in self.chosen.values()]
        return [at for at in free if wanted is None or self.keys[at] in wanted]

    def stored(self) -> list[int]:
        return [at for at in self.free() if at not in self.source.supplied]

    def mostly(self, test: Callable[[str], object], at: int) -> bool:
        return names.mostly(test, self.words(at)[:200])

    def doubt(self, cause: str, options: str) -> InputError:
        return InputError(
            f"{self.source.name} has {self.source.listing()}, and {cause}; give {options}."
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
        parts: list[list[int]] = []
        if "time" not in self.chosen:
            if len(found := self.times()) != 1:
                cause = "several could be" if found else "none is clearly"
                raise self.doubt(f"{cause} the time", "--time")
            self.chosen["time"] = found[0]
            if self.keys[found[0]] == "year":
                parts = list(takewhile(bool, (self.free({part}) for part in TIME_PARTS)))
        self.chosen |= {role: at[0] for role, at in zip(TIME_PARTS, parts, strict=False)}
        if "day" in self.chosen or self.is_day(self.chosen["time"]):
            clocks = self.free(names.TIMES[0] | {"?", "timeofday"})
            clocks = [at for at in clocks if self.mostly(names.is_time_of_day, at)]
            if len(clocks) == 1:
                self.chosen.pop("hour", None)
                self.chosen["time_of_day"] = clocks[0]
            elif hours := set(self.free({"hour"})).intersection(self.source.supplied):
                self.chosen["hour"] = min(hours)

    def is_day(self, at: int) -> bool:
        return self.mostly(lambda value: names.is_date(value) and ":" not in value, at)

    def times(self) -> list[int]:
        """What a row says comes before what its folders say, and that before its file's name."""
        dated = self.free({names.FILE_DATE})
        named = self.times_by_name(self.stored())
        own = named or self.times_by_value(self.stored())
        folders = [at for at in self.free() if at in self.source.supplied and at not in dated]
        if folders := self.times_by_name(folders) or self.times_by_value(folders):
            own = self.times_by_value(own) or self.times_by_value(self.stored())
            # A bare day under an unknown name may be anything, such as a day of birth.
            return own + folders if own and not named and self.is_day(own[0]) else own or folders
        if own and not self.mostly(names.is_time_of_day, own[0]):
            return own
        third = self.third_column()
        if third and dated and self.source.dated_apart and not names.rise(self.words(third[0])):
            return dated if self.source.names else dated + third
        return (dated or own) if own else third or dated

    def times_by_name(self, free: list[int]) -> list[int]:
        keys = {self.keys[at] for at in free}
        onsets = {key for key in keys & names.ONSETS if self.ends(self.keys.index(key))}
        spare = len(self.free()) - sum(role not in self.chosen for role in ROLES[:2])
        years = {"year"} if {"year", "month"} <= keys else set()
        exact, usual, vague = names.TIMES
        groups = exact, onsets if spare > 1 else set(), usual, years, vague
        found = [at for at in free if self.keys[at] in next(filter(keys.intersection, groups), ())]
        if len(found) > 1:  # a date beside a time of day, or beside a full timestamp
            found = [at for at in found if self.times_by_value([at])] or found
            return [at for at in found if self.keys[at] != "date"] or found
        if found and self.keys[found[0]] not in exact | onsets:
            return self.times_by_value(free) or found  # a date says more than its year
        return found

    def times_by_value(self, free: list[int]) -> list[int]:
        found = [at for at in free if self.mostly(names.is_date, at)]
        found = found or [at for at in free if self.mostly(_is_unix_time, at)]
        three = self.source.width - len(self.source.supplied) == 3
        return [] if len(found) > 1 and three and 2 in found else found

    def ends(self, onset: int) -> list[int]:
        """The columns that are named as an end, and written as the `onset` is."""
        like = names.is_number if self.mostly(names.is_number, onset) else names.is_date
        known = {at: filter(names.has_digit, self.words(at)) for at in self.free(names.ENDS)}
        return [at for at, words in known.items() if names.mostly(like, list(words))]

    def third_column(self) -> list[int]:
        """The last of three, unless its name or the values speak against it."""
        free = [at for at in self.stored() if any(self.words(at))]
        if len(free) != 1 + sum(role not in self.chosen for role in ROLES[:2]):
            return []
        timelike = self.mostly(names.is_timelike, free[-1])
        if not timelike or self.keys[free[-1]] in names.WEIGHTS | names.ROW_NUMBERS:
            return []
        return [] if len(free) == 3 and _time_comes_first(*map(self.words, free)) else free[-1:]

    def ids_by_place(self) -> None:
        roles = [role for role in ROLES[:2] if role not in self.chosen]
        free = self.stored()
        for unlikely in (names.WEIGHTS | names.ROW_NUMBERS, names.ENDS):
            if len(free) > len(roles):
                free = [at for at in free if self.keys[at] not in unlikely]
        self.chosen |= dict(zip(roles, free, strict=False))
        if len(free) < len(roles) or (
            roles and self.source.names and len(free) > len(roles) and not self.ids_overlap()
        ):
            raise self.doubt("it is not clear which are the ids", "--source and --target")

    def ids_overlap(self) -> bool:
        source, target = (self.words(self.chosen[role]) for role in ROLES[:2])
        return _overlap(source, target) > 0.2 and len(set(source)) < len(source)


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
