import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from dynsbm_cli.network.grid import Clock, Grid
from dynsbm_cli.network.ids import plain_integers, text_words
from dynsbm_cli.network.interner import Interner


def reference(word):
    try:
        return int(word) if str(int(word)) == word and abs(int(word)) < 2**63 else None
    except ValueError:
        return None


NEARLY_INTEGERS = st.one_of(
    st.integers(-(2**65), 2**65).map(str),
    st.integers(0, 19).flatmap(lambda size: st.integers(-(10**size), 10**size)).map(str),
    st.from_regex(r"-?[0-9]{0,10}[-+ :/.é]?[0-9]{0,10}", fullmatch=True),
)


@settings(max_examples=400)
@given(st.lists(NEARLY_INTEGERS, min_size=1, max_size=3))
def test_plain_integers_are_those_that_python_prints(words):
    expected = [5, *map(reference, words)]
    found = plain_integers(pa.array(["skipped", "5", *words])[1:])
    assert (None if found is None else found.tolist()) == (None if None in expected else expected)


@given(st.lists(st.lists(st.text("ab\0", max_size=18), min_size=1), min_size=1, max_size=4))
def test_interned_codes_are_equal_where_words_are(batches):
    interner, expected = Interner(), {}
    for words in batches:
        codes = interner.codes(*text_words(pa.array(words)))
        assert codes.tolist() == [expected.setdefault(word, len(expected)) for word in words]


@given(
    window=st.sampled_from(["7min", "1h", "6h", "1d", "1w", "1mo", "3mo", "1y"]),
    zone=st.sampled_from([None, "America/New_York", "Asia/Kolkata"]),
    origin=st.integers(0, 20_000),
)
def test_a_tick_lies_between_the_starts_of_its_window_and_the_next(window, zone, origin):
    clock = Clock("date", zone=zone)
    length = Grid.parse(clock, window)
    grid = Grid(
        clock,
        length.step,
        length.months,
        int(clock.instant(np.array([origin * 86_400 * 10**6]))[0]),
    )
    ticks = np.random.default_rng(origin).integers(0, 2 * 10**15, 500)
    windows = grid.index(ticks)
    assert (grid.start(windows) <= ticks).all()
    assert (ticks < grid.start(windows + 1)).all()
