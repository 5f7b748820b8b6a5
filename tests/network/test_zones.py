from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from dynsbm_cli.network.zones import from_wall, to_wall, zone_named

ZONES = ["Europe/Paris", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia", "-03:30"]


def ticks(first, end):
    return np.arange(first, end, np.timedelta64(30, "m"), "M8[us]").view(np.int64)


@pytest.mark.parametrize("zone", ZONES)
def test_walls_are_those_of_python_even_in_far_years(zone):
    sample = np.concatenate([ticks("2011-01", "2012-02"), ticks("2090-03", "2090-05")])[::7]
    local = (datetime.fromtimestamp(tick // 10**6, zone_named(zone)) for tick in sample.tolist())
    walls = np.array([time.replace(tzinfo=None) for time in local], "M8[us]")
    assert np.array_equal(to_wall(sample, zone), walls.view(np.int64))


@pytest.mark.parametrize("zone", ZONES)
def test_a_repeated_or_skipped_time_is_the_first_tick_to_reach_it(zone):
    walls = ticks("2011-01", "2012-02")
    naive = pa.array(walls, pa.timestamp("us"))
    expected = pc.assume_timezone(naive, zone, ambiguous="earliest", nonexistent="latest")
    assert np.array_equal(from_wall(walls, zone), expected.cast(pa.int64()))
