"""However the rows arrive, an updated run holds what one reading of them all would."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dynsbm_cli import InputError, fit_dpl, load, score, simulate
from dynsbm_cli.tables.files import whole
from dynsbm_cli.tables.options import ReadOptions
from dynsbm_cli.tables.reading.edges import read_network
from dynsbm_cli.tables.reading.labels import read_labels
from dynsbm_cli.tables.results.blocks import grouping_tables
from dynsbm_cli.updates import refit


@pytest.fixture(autouse=True)
def no_history_is_short(monkeypatch):
    monkeypatch.setattr(refit, "_FEW_TIES", 0)


def planted_log(**options):
    """Timestamps within 70 days. Some nodes join late, some leave, and one takes a long break."""
    planted = simulate(nodes=90, K=3, snapshots=70, degree=10, contrast=20, **options)
    log = planted.edges.to_pandas()
    for end in (log.source, log.target):
        away = ((end < 4) & (log.time < 62)) | ((end > 86) & (log.time > 30))
        log = log[~(away | ((end == 9) & log.time.between(20, 64)))[log.index]]
    seconds = np.random.default_rng(0).integers(86_400, size=len(log)) + 86_400 * (log.time - 1)
    log["time"] = pd.Timestamp(2024, 1, 1) + pd.to_timedelta(seconds, "s")
    return log.sort_values("time", ignore_index=True)


def days(log, first, end):
    day = (log.time - pd.Timestamp(2024, 1, 1)) / pd.Timedelta(days=1)
    return log[(first <= day) & (day < end)]


def in_order(table):
    frame = table.to_pandas().drop(columns=["probability", "name", "core"], errors="ignore")
    keys = [
        key for key in ("side", "node", "time", "label", "block_from", "block_to") if key in frame
    ]
    return frame.sort_values(keys, ignore_index=True)


def assert_holds(run, log, **reading):
    """The tables are those of the whole log under the run's labels."""
    network, account = read_network([log], ReadOptions(**reading))
    assert run.snapshots["ties"].to_pylist() == network.tie_counts.tolist()
    assert run.snapshots["status"].to_pylist() == network.timeline.status.tolist()
    assert run.labels.num_rows == network.active_counts.sum()
    assert all(run.info["input"][key] == account[key] for key in ("nodes", "first", "last"))
    for name, expected in grouping_tables(network, read_labels(run, network).grouping).items():
        found, expected = in_order(run.tables[name]), in_order(whole(expected))
        found = found[expected.columns].drop(columns="parent", errors="ignore")
        pd.testing.assert_frame_equal(found, expected[found.columns], rtol=1e-4, obj=name)


KINDS = {
    "plain": {},
    "directed": {"directed": True},
    "bipartite": {"bipartite": True},
    "weighted": {"weight": "weight"},
}


@pytest.mark.parametrize("kind", KINDS)
def test_rotated_overlapping_and_late_files(tmp_path, kind):
    reading = KINDS[kind] | {"window": "1d"}
    log = planted_log(**KINDS[kind] | ({"weight": 2} if kind == "weighted" else {}))
    if kind == "weighted":  # a second row for each tie, and no weight near the cap
        log = pd.concat([log, log.assign(time=log.time + pd.Timedelta(seconds=1))])
        log["weight"] = 1 + log.index % 2
    late = days(log, 40, 41)[::3]
    timely = log.drop(late.index)
    late = log.loc[late.index.unique()]
    fit_dpl(days(timely, 0, 60.3), resume=tmp_path, **reading)
    nights = [days(timely, 60.3, 62.6), days(timely, 61.5, 65), late, days(timely, 0, 67.2)]
    for rows in [*nights, days(timely, 67.2, 99)]:
        run = fit_dpl(rows, resume=tmp_path)
        assert run.info["resumed"]["refitted_from"] > "2024-01-20"
        assert run.info["resumed"]["late_ties"] > 0 or rows is not late
    assert_holds(run, log, **reading)

    before = {path: path.read_bytes() for path in tmp_path.rglob("*.parquet")}
    for rows in [*nights, log, log[:0]]:
        assert fit_dpl(rows, resume=tmp_path).info["resumed"]["new_ties"] == 0
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.parquet")}


def test_ids_become_text_and_times_get_fractions():
    log = simulate(nodes=60, K=2, snapshots=50, contrast=20).edges.to_pandas()
    tonight = log[log.time > 47].astype({"source": str, "target": str}).replace("7", "seven")
    tonight["time"] += 0.75
    run = fit_dpl(tonight, resume=fit_dpl(log[log.time <= 47]))
    assert run.labels["node"].type == pa.string()
    everything = pd.concat([log[log.time <= 47].astype({"source": str, "target": str}), tonight])
    assert_holds(run, everything, window="1", start="1")


def test_rows_before_the_first_and_in_empty_windows():
    log = simulate(nodes=60, K=2, snapshots=50, contrast=20).edges.to_pandas()
    log = log[log.time != 48]
    run = fit_dpl(log[log.time.between(3, 47) & (log.time != 44)], empty="zero")
    for time in (50, 44, 49, 1, 2):
        run = fit_dpl(log[log.time == time], resume=run)
    assert_holds(run, log, empty="zero")


def total_weight(run):
    blocks = run.blocks.to_pandas()
    return blocks.ties[blocks.block_from <= blocks.block_to].sum()


def test_a_total_that_grew_is_not_added_twice():
    def rows(*listed):
        return pd.DataFrame(listed, columns=["source", "target", "time", "weight"])

    run = fit_dpl(rows((1, 2, 1, 3), (2, 3, 1, 3), (1, 3, 1, 3)), weight="weight", window=1)
    run = fit_dpl(rows((2, 1, 1, 5), (2, 3, 1, 3), (1, 3, 1, 3)), resume=run)
    assert total_weight(run) == pytest.approx(11)
    run = fit_dpl(rows((2, 3, 1, 1), (2, 3, 1, 1)), resume=run)  # late, and only a part
    assert total_weight(run) == pytest.approx(13)
    run = fit_dpl(rows((2, 3, 1, 1), (2, 3, 1, 1), (2, 3, 1, 1)), resume=run)
    assert total_weight(run) == pytest.approx(14)


def test_posteriors_follow_the_labels():
    log = planted_log()
    run = fit_dpl(days(log, 60, 99), resume=fit_dpl(days(log, 0, 60), window="1d", posteriors=True))
    posteriors = run.posteriors.to_pandas().sort_values("probability")
    likeliest = posteriors.drop_duplicates(["node", "time"], keep="last")
    assert len(likeliest) == run.labels.num_rows
    agreeing = likeliest.merge(run.labels.to_pandas(), on=["node", "time", "label"])
    assert len(agreeing) > 0.99 * len(likeliest)


def test_the_files_of_ties_stay_few(tmp_path):
    planted = simulate(nodes=40, K=2, snapshots=70, contrast=20)
    log = planted.edges.to_pandas()
    fit_dpl(log[log.time <= 40], K=2, resume=tmp_path)
    for time in range(41, 71):
        run = fit_dpl(log[log.time == time], resume=tmp_path)
    assert len(list(tmp_path.glob("state/ties*"))) <= 6
    assert_holds(run, log)
    assert score(run, truth=planted).info["global_nmi"] > 0.95


def test_any_damaged_file_is_refused_and_left_as_it_is(tmp_path):
    log = planted_log()
    fit_dpl(days(log, 0, 60), window="1d", resume=tmp_path)
    for path in [tmp_path / name for name in ("run.json", *load(tmp_path).info["files"])]:
        good = path.read_bytes()
        middle = len(good) // 2
        for bad in (good[:middle] + b"\xff\x01\x02" + good[middle + 3 :], good[:middle], None):
            path.write_bytes(bad) if bad else path.unlink()
            with pytest.raises(InputError, match="damaged"):
                fit_dpl(days(log, 60, 61), resume=tmp_path)
            assert not bad or path.read_bytes() == bad
        path.write_bytes(good)
    manifest = tmp_path / "run.json"
    manifest.write_text((good := manifest.read_text()).replace('"1d"', '"2d"'))
    with pytest.raises(InputError, match="damaged"):
        fit_dpl(days(log, 60, 61), resume=tmp_path)
    manifest.write_text(good)
    assert fit_dpl(days(log, 60, 61), resume=tmp_path).snapshots.num_rows == 61


def test_updates_at_once_lose_no_rows(dynsbm, tmp_path):
    log = simulate(nodes=60, K=2, snapshots=9).edges.to_pandas()
    for part in range(3):
        log[log.time % 3 == part].to_parquet(tmp_path / f"{part}.parquet")
    arguments = "--window", 1, "--resume", "run"
    for process in [dynsbm.start("fit-dpl", f"{part}.parquet", *arguments) for part in range(3)]:
        assert process.wait() == 0, process.stderr.read()
    assert_holds(load(tmp_path / "run"), log)


def test_times_of_another_kind_are_refused():
    log = planted_log()
    run = fit_dpl(days(log, 0, 9), window="1d")
    tonight = days(log, 9, 10)
    with pytest.raises(InputError, match="Asia/Tokyo"):
        fit_dpl(tonight.assign(time=tonight.time.dt.tz_localize("Asia/Tokyo")), resume=run)
