"""`changes --alert`, and the crontab of docs/unattended.md over a month of nights."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dynsbm_cli import InputError, changes, fit_dpl, load, score, simulate

ROOT = Path(__file__).resolve().parents[2]
START = pd.Timestamp(2024, 1, 1)


def messages(days, fall_on):
    """The log and its truth. From the day `fall_on`, half of group 0's own ties are gone."""
    planted = simulate(nodes=150, K=3, snapshots=days, switch_rate=0)
    log, truth = planted.edges.to_pandas(), planted.truth.to_pandas().drop_duplicates("node")
    rng, label = np.random.default_rng(0), truth.set_index("node").label
    inside = (log.source.map(label) == 0) & (log.target.map(label) == 0)
    log["day"] = log.time - 1
    log["time"] = START + pd.to_timedelta(
        log.day * 86_400 + rng.integers(86_400, size=len(log)), "s"
    )
    gone = inside & (log.day >= fall_on) & (rng.random(len(log)) < 0.5)
    return log[~gone].sort_values("time"), truth[["node", "label"]]


def test_since_takes_a_time_or_a_length():
    run = fit_dpl(messages(40, fall_on=30)[0], window="1d")
    for since, found in {
        "2024-01-31": 1,
        "2024-02-01": 0,
        "10d": 1,
        "9d": 0,
        "2w": 1,
        9: 0,
    }.items():
        assert changes(run, since=since).changes["kind"].to_pylist().count("rate") == found, since
    for wrong in ({"since": "soon"}, {"since": "2024-13-01"}, {"window": "1w"}, {"K": 3}):
        with pytest.raises(InputError, match=next(iter(wrong))):
            changes(run, **wrong)


@pytest.mark.parametrize("times", ["time", "day"])
def test_a_last_window_that_is_nearly_full_is_no_fall(times):
    log = messages(40, fall_on=99)[0]
    log = log[log.time < START + pd.Timedelta(days=39.75)]
    run = fit_dpl(log, time=times, window="1d" if times == "time" else 1)
    assert run.snapshots["status"][-1].as_py() == "observed"
    assert changes(run).changes.num_rows
    assert not changes(run, alert=True).changes.num_rows


def test_an_edge_list_is_watched_from_its_output(dynsbm, tmp_path):
    messages(40, fall_on=35)[0].to_csv(tmp_path / "log.csv", index=False)
    alert = "changes", "log.csv", "--window", "1d", "--since", "1w", "--alert"
    assert re.fullmatch(r"(At 2024-02-05: .* fell \d+%.*\.\n)+", dynsbm(*alert, status=3).stdout)
    assert (dynsbm(*alert).stdout, dynsbm(*alert).stderr) == ("", "")


def test_the_crontab_over_thirty_nights(tmp_path):
    (line,) = re.findall(r"^15 2 \* \* \* (.*)", (ROOT / "docs/unattended.md").read_text(), re.M)
    line = line.replace("/data", str(tmp_path))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    cron = {"env": os.environ | {"PATH": path}, "cwd": tmp_path, "shell": True, "text": True}
    log, truth = messages(30, fall_on=20)
    log = log[log.day != 7]  # a night with no rows
    night = (log.time - START - pd.Timedelta("2h15min")).dt.days.clip(0) + 1
    late = (log.day == 11) & (log.index % 10 == 0)
    (logs := tmp_path / "log").mkdir()
    mails, rotated = {}, 0
    for day in range(1, 31):
        if day in (8, 16):
            rotated = day - 1
        tonight = log[(rotated < night) & (night <= day) & ~late][: 0 if day == 8 else None]
        tonight.drop(columns="day").to_csv(logs / "messages.csv", index=False)
        if day == 13:
            log[late].drop(columns="day").to_csv(logs / "late.csv", index=False)
        if day == 18:
            killed = subprocess.Popen(line, start_new_session=True, **cron)
            while not (tmp_path / "groups/.dynsbm-new").exists():
                time.sleep(0.0005)
            os.killpg(killed.pid, signal.SIGKILL)
            assert killed.wait() == -signal.SIGKILL
            continue
        done = subprocess.run(line, capture_output=True, **cron)
        assert (done.returncode, done.stderr) == (3 if done.stdout else 0, ""), day
        mails |= {day: done.stdout} if done.stdout else {}

    ((day, mail),) = mails.items()
    assert 21 <= day <= 23
    assert re.match(r"At 2024-01-21: .* fell [45]\d%", mail)
    run, whole = load(tmp_path / "groups"), fit_dpl(log.drop(columns="day"), window="1d")
    assert run.snapshots.equals(whole.snapshots)
    assert score(run, truth=truth).info["global_nmi"] > 0.99
    assert "2024-01-30" in (tmp_path / "groups.html").read_text()


def test_a_fall_on_weekdays_is_not_set_against_whole_weeks():
    log = messages(45, fall_on=42)[0]
    log = log[(log.day % 7 < 5) | (log.index % 5 == 0)]
    said = changes(fit_dpl(log, window="1d"), since="1w", alert=True).summary
    assert any(re.search(r"within .* fell (4[5-9]|5[0-5])%", line) for line in said)
    assert not any("volume of ties rose" in line for line in said)
