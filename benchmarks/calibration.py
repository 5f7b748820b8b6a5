"""How often `impact`, `resample` and `changes` are right: calibration.py SECTION... [--runs N].

Everything goes through the library, under its defaults. The sections `events`, `totals`, `paper`,
`real` and `lifecycle` need the generators and data of the --shared folder.
"""

import argparse
import importlib.util
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_table
from impact_cases import NO_EVENT, Case
from scipy import stats

from dynsbm_cli import changes, fit_dpl, impact, resample

FALL = -0.35
EVENT_CASES = "plain", "swings", "holiday", "weekend", "yearly", "movers", "growth"
COUNTS = "volume", "active", "rows"  # which really rise when a team hires


def tool(shared, name):
    spec = importlib.util.spec_from_file_location(name, shared / f"tools/{name}.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def share(values):
    return f"{np.mean(values):.1%}"


def covers(rows, truth):
    return list((rows.relative_lower <= truth) & (truth <= rows.relative_upper))


def planted_event(given, case, seed, effect):
    """The effects, with true labels even if they were fitted; and what the generator knows."""
    edges, truth, event, expected = tool(given.shared, "planted_events").simulate(
        case, seed, effect
    )
    run = impact(
        edges, labels=None if given.fitted else truth, window=event["window"], at=event["date"]
    )
    effects, truth = run.effects.to_pandas(), truth.to_pandas()
    both = run.labels.to_pandas().merge(truth.astype({"time": "M8[us]"}), on=["node", "time"])
    usual = both.groupby("label_x").label_y.agg(lambda labels: labels.mode()[0])
    ends = np.sort([effects[end].map(usual) for end in ("block_from", "block_to")], axis=0)
    effects["planted"] = (ends[0] == 0) & (ends[1] == 1)
    return effects, rivals(edges.to_pandas(), truth, event, expected)


def rivals(edges, truth, event, expected):
    """For each pair of groups: the oracle's log ratio, and difference-in-differences' p-value."""
    starts, K = np.unique(truth.time), event["K"]
    labels = np.zeros((len(starts), truth.node.max() + 1), int)
    labels[np.searchsorted(starts, truth.time), truth.node] = truth.label
    ends = np.sort(edges[["source", "target"]].to_numpy(), axis=1).T
    cells = pd.DataFrame(
        {"t": np.searchsorted(starts, edges.time, "right") - 1, "i": ends[0], "j": ends[1]}
    )
    t, i, j = cells.drop_duplicates().to_numpy().T
    ties = np.zeros(expected.shape)
    np.add.at(ties, (t, *np.sort([labels[t, i], labels[t, j]], axis=0)), 1)
    ties, expected = (array[:, *np.triu_indices(K)] for array in (ties, expected))
    after = starts >= np.datetime64(event["date"])
    gap = np.log((ties + 0.5) / (ties.sum(1, keepdims=True) - ties + 0.5))
    ratios = [np.log(ties[on].sum(0) / expected[on].sum(0)) for on in (after, ~after)]
    return ratios[0] - ratios[1], stats.ttest_ind(gap[after], gap[~after]).pvalue


def events(given):
    """A 35% fall in one pair, and no event."""
    rows = []
    for case in given.cases or EVENT_CASES:
        nulls, falls = (
            [planted_event(given, case, seed, effect) for seed in given.seeds]
            for effect in (0, FALL)
        )
        quiet = [effects[effects.status == "ok"] for effects, _ in nulls]
        quiet = [
            effects[~effects.measure.isin(COUNTS)] if case == "growth" else effects
            for effects in quiet
        ]
        fallen = [effects[effects.planted] for effects, _ in falls]
        (still, did_null), (moved, did_fall) = (
            np.stack([known for _, known in runs], axis=1) for runs in (nulls, falls)
        )
        # The oracle knows the expected counts and, from the runs with no event, their spread.
        level, spread = 0.05 / still.shape[1], np.sqrt((still**2).mean(0))
        rows.append([
            case,
            share([(effects.significant & (effects.effect < 0)).any() for effects in fallen]),
            share(moved[:, 1] < spread[1] * stats.norm.ppf(level / 2)),
            share(did_fall[:, 1] < level),
            share([effects.significant.any() for effects in quiet]),
            share(did_null.min(1) < level),
            *(share(covers(pd.concat(quiet).query(f"measure == '{m}'"), 0)) for m in ("p", "mix")),
            share(np.concatenate([covers(effects, FALL) for effects in fallen])),
        ])  # fmt: skip
    found, alarms = ["found", "by the oracle", "by DiD"], ["false alarms", "of DiD"]
    print_table(["case", *found, *alarms, "`p` covers 0", "`mix` does", "both cover −35%"], rows)


def totals(given):
    """`rows`, where messages are dropped."""
    rows = []
    for case, effect in (
        ("shutdown", -1),
        ("shutdown", -0.5),
        ("fewer-messages", -0.5),
        ("fewer-messages", -0.2),
    ):
        found = pd.concat(
            planted_event(given, case, seed, effect)[0].query("measure == 'rows'")
            for seed in given.seeds
        )
        weeks = (found.until - found.event).dt.days.median() / 7
        rows.append(
            [case, f"{effect:.0%}", share(found.significant), f"{found.relative.mean():.1%}", weeks]
        )
    print_table(["case", "truth", "found", "mean estimate", "median weeks judged"], rows)


def false_alarms(given):
    rows = []
    for name, case in NO_EVENT.items():
        season, alarms, covered, dated = "7" if case.weekend < 1 else None, [], [], []
        for sample in map(case, given.seeds):
            options = {"labels": None if given.fitted else sample.labels, "season": season}
            effects = impact(sample.edges, at=sample.at, **options).effects.to_pandas()
            alarms.append(effects.significant.any())
            covered += covers(effects.query("status == 'ok' and measure in ('p', 'mix')"), 0)
            dated.append(len(changes(sample.edges, **options).tables["changes"]) > 0)
        rows.append([name, share(alarms), share(covered), share(dated)])
    print_table(["no event", "`impact` finds something", "intervals cover", "`changes` does"], rows)


def shapes(given):
    """Gradual falls and waves of moves."""
    cases = {
        "ties in one group fall 30% at once": (
            Case(K=4, inside=0.7, survival=0.5),
            "p mix",
            "rate mix",
        ),
        "they fall gradually, to 50%": (
            Case(K=4, inside=0.5, survival=0.5, gradual=True),
            "p mix",
            "rate mix",
        ),
        "20% move at once, and 2% at other steps": (
            Case(200, 4, switch=0.02, moved=0.2),
            "switch_rate",
            "switch_rate",
        ),
        "the volume halves: moves are flagged": (
            Case(200, 4, switch=0.02, volume=0.5),
            "switch_rate",
            "switch_rate",
        ),
    }
    rows = []
    for name, (case, measures, kinds) in cases.items():
        found = []
        for sample in map(case, given.seeds):
            labels = None if given.fitted else sample.labels
            effects = impact(sample.edges, at=sample.at, labels=labels).effects.to_pandas()
            dated = changes(sample.edges, labels=labels).tables["changes"].to_pandas()
            found.append(
                [
                    effects.significant[effects.measure.isin(measures.split())].any(),
                    dated.kind.isin(kinds.split()).any(),
                ]
            )
        rows.append([name, *map(share, np.transpose(found))])
    print_table(["event", "`impact` finds it", "`changes` does"], rows)


def paper(given):
    """The paper's events, on 8,000 nodes with fitted labels."""
    planted, rows = tool(given.shared, "planted"), []
    for case in given.cases or ("jump", "drift", "volume", "null"):
        found = []
        for seed in given.seeds:
            with tempfile.TemporaryDirectory() as folder:
                planted.write(planted.CASES[case], Path(folder), seed)
                effects = impact(
                    f"{folder}/edges.parquet", K=2, at=planted.EVENT_STEP
                ).effects.to_pandas()
            rates = effects.query("measure == 'p'")
            inside = rates.block_from == rates.block_to
            found.append(
                [
                    rates.significant[inside].all(),
                    rates.significant[~inside].any(),
                    effects.significant.any(),
                ]
            )
        rows.append([case, *map(share, np.transpose(found))])
    print_table(
        ["case", "both inside rates flagged", "the rate between flagged", "anything flagged"], rows
    )


def real(given):
    """Every few windows is a false date, judged to the end of the data."""
    data, rows = given.shared / "data", []
    logs = {
        "Enron, by job title": (
            "enron/edges.parquet",
            "enron/truth.parquet",
            "1w",
            "2000-01-03",
            "2001-08-13",
        ),
        "Enron": ("enron/edges.parquet", None, "1w", "2000-01-03", "2001-08-13"),
        "CollegeMsg": ("collegemsg/CollegeMsg.txt.gz", None, "1w", None, None),
        "CollegeMsg, by day": ("collegemsg/CollegeMsg.txt.gz", None, "1d", None, None),
        "MathOverflow": ("mathoverflow/sx-mathoverflow.txt.gz", None, "1mo", None, None),
    }
    for name, (path, labels, window, start, end) in logs.items():
        reading = {"window": window, "start": start, "end": end}
        groups = fit_dpl(data / path, **reading)
        times = groups.tables["snapshots"]["time"].to_pylist()[10:-2]
        dates, row = times[:: -(-len(times) // given.runs)], [name]
        for horizon in (None, 4):
            runs = (
                impact(
                    data / path,
                    labels=data / labels if labels else groups,
                    at=at,
                    horizon=horizon,
                    **reading,
                )
                for at in dates
            )
            row.append(share([run.info["significant"] > 0 for run in runs]))
        rows.append([*row, len(dates)])
    print_table(["false dates", "report anything", "with `--horizon 4`", "dates"], rows)


def bands(given):
    """The share of true rates inside `resample`'s bands."""
    cases = {"a fall of 40%": Case(inside=0.6)} | {
        name: NO_EVENT[name]
        for name in ("two groups", "small counts", "ties that persist", "shared swings, lasting")
    }
    rows = []
    for name, case in cases.items():
        inside = {"impact": [], "counterfactual": [], "fitted": []}
        for sample in map(case, given.seeds):
            for at in (sample.at, None):
                table = (
                    resample(sample.edges, labels=sample.labels, at=at).tables["bands"].to_pandas()
                )
                for model, band in table.groupby("model"):
                    rates = sample.counterfactual if model == "counterfactual" else sample.p
                    truth = rates[band.time - 1, band.block_from, band.block_to]
                    inside[model].append(((band.p_lower <= truth) & (truth <= band.p_upper)).mean())
        rows.append([name, *map(share, inside.values())])
    print_table(["case", "impact model", "counterfactual", "without `--at`"], rows)


def lifecycle(given):
    """Two groups each are born, end, split and merge at the times 4, 8, 12 and 16."""
    shapes, rows = tool(given.shared, "planted_shapes"), []
    for seed in given.seeds:
        with tempfile.TemporaryDirectory() as folder:
            shapes.write(shapes.lifecycle(np.random.default_rng(seed)), Path(folder))
            labels = None if given.fitted else f"{folder}/truth.parquet"
            found = changes(f"{folder}/edges.parquet", labels=labels).tables["changes"].to_pandas()
        groups = found[found.kind.isin(["birth", "end", "split", "merge"])]
        nearest = (groups.time / 4).round().clip(1, 4) * 4
        right = (
            groups[(groups.time - nearest).abs() <= 1]
            .groupby(["kind", nearest])
            .size()
            .clip(upper=2)
            .sum()
        )
        rows.append([seed, right, len(groups) - right, len(found) - len(groups)])
    print_table(["seed", "of 32 dated", "false", "shifts in rates or moves"], rows)


SECTIONS = {
    section.__name__.replace("_", "-"): section
    for section in (events, totals, false_alarms, shapes, paper, real, bands, lifecycle)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="+", choices=SECTIONS)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--fitted", action="store_true", help="fit the labels, with K not given")
    parser.add_argument("--cases", nargs="+", help="only these, in `events` and `paper`")
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    given = parser.parse_args()
    given.seeds = range(given.first_seed, given.first_seed + given.runs)
    for section in given.sections:
        SECTIONS[section](given)


if __name__ == "__main__":
    main()
