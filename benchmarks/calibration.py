"""Error rates, coverage and power of `impact`, `resample` and `changes`, at alpha 0.05.

python benchmarks/calibration.py [SECTION ...] [--share 0.1] [--first-seed N] [--shared DIR]
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.impact_cases import NO_EVENT, Case, Planted, Sample
from dynsbm_cli.impact.changes import find_changes
from dynsbm_cli.impact.plan import Question, make_plan
from dynsbm_cli.impact.resample import resample_rates
from dynsbm_cli.impact.series import PAIR, SWITCH_RATE, survey
from dynsbm_cli.impact.verdicts import OK, judge
from dynsbm_cli.tables.options import ReadOptions
from dynsbm_cli.tables.reading.edges import read_network
from dynsbm_cli.tables.reading.labels import read_labels
from dynsbm_cli.tables.reading.times import locate


def verdicts_of(sample, **settings):
    plan = make_plan(sample.network, Question((sample.event,), **settings))
    return judge(survey(sample.network, sample.grouping), plan.trials[0], plan.question)


def changes_of(sample, **settings):
    plan = make_plan(sample.network, Question(**settings))
    return find_changes(sample.network, sample.grouping, plan).found


def true_effects(sample, verdicts):
    """The numbers of the block pairs that were tested, and their true mean effects."""
    series = verdicts.survey.series
    pairs = np.flatnonzero((series.measure == PAIR) & (verdicts.status == OK))
    effects = (sample.p - sample.counterfactual)[sample.event :].mean(0)
    return pairs, effects[series.block_from[pairs], series.block_to[pairs]]


def effects_covered(sample, verdicts):
    pairs, truth = true_effects(sample, verdicts)
    lower, upper = verdicts.effect_bounds[:, pairs]
    return ((lower <= truth) & (truth <= upper)).tolist()


def bands_covered(sample, events, draws):
    """For each model, the share of true rates inside the bands; the counterfactual's, after."""
    plan = make_plan(sample.network, Question(events, draws=draws))
    found, shares = resample_rates(sample.network, sample.grouping, plan), {}
    rows, columns = np.triu_indices(sample.grouping.K)
    for model, (_, lower, upper) in found.bands.items():
        truth = (sample.counterfactual if model == "counterfactual" else sample.p)[:, rows, columns]
        inside = (lower <= truth) & (truth <= upper)
        shares[model] = inside[sample.event * (model == "counterfactual") :].mean()
    return shares


def switch_found(verdicts):
    return verdicts.significant[verdicts.survey.series.measure == SWITCH_RATE].item()


def row(*cells):
    shown = (f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(shown)} |", flush=True)


def head(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def false_alarms(seeds, shared, fitted=False):
    head("no event", "runs", "`impact` finds something", "intervals cover", "`changes` does")
    for name, case in {"`null`, 500 nodes": Planted(shared, "null", 500), **NO_EVENT}.items():
        season, alarms, covered = 7 * (name == "weekend cycle"), [], []
        for seed in seeds(100 if fitted else 1000):
            sample = case(seed).fitted() if fitted else case(seed)
            verdicts = verdicts_of(sample, season=season)
            alarms.append([verdicts.significant.any(), bool(changes_of(sample, season=season))])
            covered += effects_covered(sample, verdicts)
        impact, changes = np.mean(alarms, axis=0)
        row(name, len(alarms), impact, np.mean(covered), changes)


def fitted_false_alarms(seeds, shared):
    false_alarms(seeds, shared, fitted=True)


def coverage(seeds, shared):
    head("event", "runs", "intervals cover")
    cases = {
        f"`{name}`, 500 nodes": Planted(shared, name, 500) for name in ("jump", "drift", "volume")
    }
    cases["one rate falls 90%"] = Case(inside=0.1)
    cases["small counts triple"] = replace(NO_EVENT["small counts"], volume=3)
    for name, case in cases.items():
        covered = [
            effects_covered(sample, verdicts_of(sample)) for sample in map(case, seeds(1000))
        ]
        row(name, len(covered), np.mean(np.concatenate(covered)))


def full_null(seeds, shared):
    head(
        "full-size `null`", "runs", "`impact` finds something", "intervals cover", "`changes` does"
    )
    alarms, covered = [], []
    for seed in seeds(100):
        sample = Planted(shared, "null")(seed).fitted()
        verdicts = verdicts_of(sample)
        alarms.append([verdicts.significant.any(), bool(changes_of(sample))])
        covered += effects_covered(sample, verdicts)
    impact, changes = np.mean(alarms, axis=0)
    row("fitted labels", len(alarms), impact, np.mean(covered), changes)


def power(seeds, shared):
    head("case", "pair", "runs", "flagged", "right sign", "mean estimate / truth", "dated exactly")
    for name in ("jump", "drift", "volume"):
        runs, dated = [], []
        for seed in seeds(50):
            sample = Planted(shared, name)(seed).fitted()
            found = verdicts_of(sample)
            pairs, truth = true_effects(sample, found)
            effect = (found.observed - found.counterfactual)[pairs]
            runs.append([found.significant[pairs], effect, truth])
            dated.append({change.snapshot for change in changes_of(sample)} == {sample.event})
        for pair, (flagged, effect, truth) in zip(
            ("0-0", "0-1", "1-1"), np.transpose(runs), strict=True
        ):
            right = np.mean(flagged * (effect * truth > 0)), effect.mean() / (truth.mean() or 1)
            row(
                name,
                pair,
                len(runs),
                flagged.mean(),
                *(right if truth.any() else "--"),
                np.mean(dated) if name != "drift" else "-",
            )


def moves(seeds, _):
    head("fitted labels, K = 4", "runs", "switch rate flagged by `impact`", "by `changes`")
    steady = Case(nodes=800, K=4, switch=0.02)
    cases = {
        "20% move at the event, 2% at other steps": replace(steady, moved=0.2),
        "20% move at the event, none at other steps": replace(steady, moved=0.2, switch=0),
        "no event": steady,
        "no event, 4 ties a node": replace(steady, nodes=3000, degree=4),
        "volume halves": replace(steady, volume=0.5),
        "volume falls 20%, 4 ties a node": replace(steady, nodes=3000, degree=4, volume=0.8),
        "volume halves, 4 ties a node": replace(steady, nodes=3000, degree=4, volume=0.5),
    }
    for name, case in cases.items():
        samples = (case(seed).fitted() for seed in seeds(50))
        found = [
            (switch_found(verdicts_of(sample)), SWITCH_RATE in [c.kind for c in changes_of(sample)])
            for sample in samples
        ]
        row(name, len(found), *np.mean(found, axis=0))


def lineage(seeds, _):
    head(
        "event among 4 blocks",
        "labels",
        "runs",
        "found within 1 snapshot",
        "any other such finding",
    )
    kinds = ("split", "merge", "birth", "end")
    for kind in (*kinds, ""):
        case = Case(
            nodes=600, K=4, before=15, after=15, switch=0.01 * (kind not in kinds[2:]), lineage=kind
        )
        for K in (None, 4, 6):
            outcomes = []
            for seed in seeds(100 if K == 4 else 40):
                sample = case(seed).fitted(K) if K else case(seed)
                found = [change for change in changes_of(sample) if change.kind in kinds]
                right = [c.kind == kind and abs(c.snapshot - sample.event) <= 1 for c in found]
                outcomes.append([any(right), not all(right)])
            hit, other = np.mean(outcomes, axis=0)
            row(
                kind or "none",
                f"fitted, K = {K}" if K else "given",
                len(outcomes),
                hit if kind else "-",
                other,
            )


def bands(seeds, shared):
    head("`resample`, J = 39", "runs", "model", "bands cover")
    cases = {"`jump`, 500 nodes": Planted(shared, "jump", 500)}
    names = "small counts", "ties that persist", "shared swings, lasting"
    for name, case in (cases | {name: NO_EVENT[name] for name in names}).items():
        samples = map(case, seeds(100))
        _band_rows(
            name, [bands_covered(s, (s.event,), 39) | bands_covered(s, (), 39) for s in samples]
        )


def full_bands(seeds, shared):
    head("`resample`, J = 39", "runs", "model", "bands cover")
    samples = map(Planted(shared, "null"), seeds(100))
    _band_rows("full-size `null`", [bands_covered(s, (s.event,), 39) for s in samples])


def _band_rows(name, shares):
    for model in shares[0]:
        row(name, len(shares), model, np.mean([share[model] for share in shares]))


def enron(_, shared):
    """Every week from the 12th to the 62nd as a false date, on the weeks before the resignation."""
    folder, reading = (
        shared / "data/enron",
        ReadOptions(window="1w", start="2000-04-21", end="2001-08-10"),
    )
    network, _ = read_network([folder / "edges.parquet"], reading)
    given = Sample(network, read_labels(folder / "truth.parquet", network).grouping, 0)
    head("Enron, false dates", "weeks judged", "tests", "p < 0.05", "significant", "dates with any")
    for name, sample in (("job titles", given), ("fitted, K = 7", given.fitted())):
        for horizon in (6, None):
            dates = range(locate(network.timeline, "2000-07-07"), network.T - 5)
            runs = [verdicts_of(sample._replace(event=t), horizon=horizon) for t in dates]
            pairs = [(v.survey.series.measure == PAIR) & (v.status == OK) for v in runs]
            p, adjusted = np.hstack(
                [[v.p_value[s], v.p_adjusted[s]] for v, s in zip(runs, pairs, strict=True)]
            )
            alarms = np.mean([verdicts.significant.any() for verdicts in runs])
            row(name, horizon or "all", len(p), np.mean(p < 0.05), np.mean(adjusted < 0.05), alarms)


SECTIONS = {
    section.__name__.replace("_", "-"): section
    for section in (
        false_alarms, fitted_false_alarms, coverage, full_null, power, moves, lineage, bands,
        full_bands, enron,
    )
}  # fmt: skip

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--share", type=float, default=1, help="of the usual number of runs")
    parser.add_argument("--first-seed", type=int, default=20_000)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    args = parser.parse_args()
    for section in args.sections or SECTIONS:
        SECTIONS[section](
            lambda runs: range(args.first_seed, args.first_seed + max(round(runs * args.share), 1)),
            args.shared,
        )
