"""Unattended use: what a night costs, how right 100 of them are, and what alerts a year brings."""

import runpy
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
from common import command_line, dynsbm, print_table

from dynsbm_cli import changes, fit_dpl, score, simulate


def shape(shared, name, seed, **settings):
    """The edges and the truth of one of the shared shapes."""
    shapes = runpy.run_path(str(shared / "tools/planted_shapes.py"))
    with tempfile.TemporaryDirectory() as folder:
        shapes["write"](shapes[name](np.random.default_rng(seed), **settings), Path(folder))
        return [pd.read_parquet(f"{folder}/{table}.parquet") for table in ("edges", "truth")]


def long_lifecycle(seed, snapshots=110, nodes=1500):
    """About 30 groups. Every 10 snapshots one is born, one ends, one splits and two merge."""
    rng, edges, truth = np.random.default_rng(seed), [], []
    labels, unused = rng.integers(30, size=nodes), 30
    for time in range(snapshots):
        if time and time % 10 == 0:
            large = np.flatnonzero(np.bincount(labels) >= 40)
            splitting = rng.choice(large)
            chosen = rng.choice(np.setdiff1d(labels, splitting), 3, replace=False)
            others = np.flatnonzero(~np.isin(labels, [splitting, *chosen]))
            leaving, parting = labels == chosen[0], np.flatnonzero(labels == splitting)
            labels[leaving] = rng.choice(labels[others], leaving.sum())
            labels[rng.choice(others, 50, replace=False)] = unused
            labels[rng.permutation(parting)[: len(parting) // 2]] = unused + 1
            labels[labels == chosen[1]] = chosen[2]
            unused += 2
        moving = rng.random(nodes) < 0.01
        labels[moving] = rng.choice(labels, moving.sum())
        source, members = rng.integers(nodes, size=9 * nodes // 2), np.argsort(labels)
        sizes = np.bincount(labels)
        mate = members[
            (sizes.cumsum() - sizes)[labels[source]] + rng.integers(sizes[labels[source]])
        ]
        target = np.where(
            rng.random(len(source)) < 0.3, rng.integers(nodes, size=len(source)), mate
        )
        edges.append(pd.DataFrame({"source": source, "target": target, "time": time}))
        truth.append(pd.DataFrame({"node": range(nodes), "time": time, "label": labels.copy()}))
    return pd.concat(edges), pd.concat(truth)


def soccer():
    folder = options.shared / "data/soccer"
    return [pd.read_parquet(folder / f"{name}.parquet") for name in ("edges", "truth")]


def accuracy():
    """The last 100 snapshots, or all but the first, arrive one a night."""
    logs = {
        "lifecycle": lambda: long_lifecycle(options.seed),
        "passing": lambda: shape(options.shared, "passing", options.seed, nodes=36_000, steps=110),
        "soccer": soccer,
    }
    for name in options.logs.split(","):
        edges, truth = logs[name]()
        window, snapshot = ("1y", edges.time.dt.year) if name == "soccer" else (1, edges.time)
        nights = np.unique(snapshot)[1:][-100:]
        run, whole = fit_dpl(edges[snapshot < nights[0]], window=window), 0
        for night in nights:
            run = fit_dpl(edges[snapshot == night], resume=run)
            whole += run.info["resumed"]["refitted_from"] == run.info["input"]["first"]
        fits = run, fit_dpl(edges, window=window)
        nmis = [score(it, truth=truth).info["global_nmi"] for it in fits]
        yield name, len(nights), whole, *map("{:.3f} ({.info[K]})".format, nmis, fits, strict=True)


def prepare_night(name, shared, folder):
    """Runs of 100 and of 1,000 snapshots, and the rows of the next."""
    if name == "passing-long":
        settings = {"nodes": 300_000, "groups": 5, "steps": 1001, "degree": 3, "mixing": 0.1}
        edges = shape(shared, "passing", 0, **settings)[0]
    else:
        edges = simulate(nodes=2000, K=8, snapshots=1001).edges.to_pandas()
    last = edges.time.max()
    edges[edges.time == last].to_parquet(folder / "tonight.parquet")
    for past in (100, 1000):
        fit_dpl(edges[edges.time.between(last - past, last - 1)], window=1, out=folder / str(past))


def cost():
    for name in ("2,000 nodes", "passing-long"):
        with ProcessPoolExecutor(1) as apart:  # a child's peak memory counts its parent's
            apart.submit(prepare_night, name, options.shared, scratch).result()
        costs, tonight = [], scratch / "tonight.parquet"
        for past in ("100", "1000"):
            tries = []
            for _ in range(4):
                shutil.rmtree(scratch / "run", ignore_errors=True)
                shutil.copytree(scratch / past, scratch / "run")
                tries.append(dynsbm("fit-dpl", tonight, "--resume", scratch / "run")[:3])
            costs.append(np.min(tries, axis=0))
        yield name, *(f"{a:.3g} → {b:.3g} ({b / a:.2f}×)" for a, b in zip(*costs, strict=True))


def messages(seed, days, event):
    """Timestamped rows among 200 people in 4 groups, with quiet weekends and wandering rates.
    On day 100, the ties within group 0 halve, or it splits."""
    split = {"event": "split", "at": 101} if event == "split" else {}
    planted = simulate(
        nodes=200,
        K=4,
        snapshots=days,
        degree=10,
        switch_rate=0.003,
        wander=0.01,
        seed=seed,
        **split,
    )
    rng, edges = np.random.default_rng(seed), planted.edges.to_pandas()
    labels = planted.truth["label"].to_numpy().reshape(days, -1)
    day = edges.time.to_numpy() - 1
    kept = np.where(day % 7 >= 5, 0.3, 1.0)
    if event == "fall":
        inside = (labels[day, edges.source] == 0) & (labels[day, edges.target] == 0)
        kept[inside & (day >= 100)] /= 2
    edges["time"] = datetime(2024, 1, 1) + pd.to_timedelta(day + rng.random(len(day)), "D")
    return edges[rng.random(len(day)) < kept]


def watch(edges, first, days):
    """Each night at 02:15: the day, and the kinds of change that its alert tells."""
    shutil.rmtree(folder := scratch / "watched", ignore_errors=True)
    night = np.floor((edges.time - datetime(2024, 1, 1, 2, 15)) / pd.Timedelta(days=1)) + 1
    fit_dpl(edges[night <= first], window="1d", resume=folder)
    for day in range(first + 1, days):
        fit_dpl(edges[night == day], resume=folder)
        if kinds := changes(folder, since="1w", alert=True).changes["kind"].to_pylist():
            yield day, kinds


def alerts():
    seeds = range(options.seed, options.seed + options.years)
    nights = [list(watch(messages(seed, 396, None), 30, 396)) for seed in seeds]
    yield "none, for 365 nights", len(nights), f"nights with an alert: {list(map(len, nights))}"
    for event, kinds in (("fall", {"rate", "mix"}), ("split", {"split"})):
        delays, others = [], 0
        for seed in range(options.seed, options.seed + options.events):
            told = [
                (day, k) for day, some in watch(messages(seed, 116, event), 97, 116) for k in some
            ]
            days = [day - 100 for day, kind in told if kind in kinds and day > 100]
            delays.append(days[0] if days else None)
            others += len(told) - bool(days)
        yield event, len(delays), f"nights until told: {delays}; other sentences: {others}"


PARTS = {
    "cost": (cost, ["100 → 1,000 past snapshots", "wall s", "CPU s", "MB"]),
    "accuracy": (accuracy, ["log", "nights", "whole refits", "NMI (K), nightly", "full fit"]),
    "alerts": (alerts, ["event", "runs", "result"]),
}

if __name__ == "__main__":
    options = command_line(
        __doc__, parts=",".join(PARTS), logs="lifecycle,passing,soccer", seed=1, years=5, events=10
    )
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for rows, header in map(PARTS.get, options.parts.split(",")):
            print_table(header, rows())
