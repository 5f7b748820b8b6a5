"""The counts that `changes` searches, from an edge list or from a run."""

from typing import Any, NamedTuple

from dynsbm_cli.api import questions as ask
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Table, Tables
from dynsbm_cli.blocks.paths.pairs import PairCounts, count_pairs
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.report.grouped_run import GroupedRun
from dynsbm_cli.report.rate_words import Subjects
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.files import unread
from dynsbm_cli.tables.results.paths import counts_of_run
from dynsbm_cli.tables.run import Run

_GROUP_TABLES = "snapshots", "labels", "nodes", "groups", "moves", "blocks", "sizes", "transitions"
_GROUP_STATE = "ids", "starts", "windows", "members", "nesting", "strongest_ties"


class Grouped(NamedTuple):
    """What is searched, and what its run holds beside the changes."""

    counts: PairCounts
    timeline: Timeline
    ties: int
    subjects: Subjects
    tables: dict[str, Any]
    state: dict[str, Any]


def of_edges(job: Job, edges: Tables, K: int | None, labels: Table | None) -> Grouped:
    network = job.read(edges)
    grouping = job.grouping(network, K, labels)
    counts = count_pairs(network, grouping)
    tables, subjects = ask.context(job, network, grouping, counts)
    return Grouped(counts, network.timeline, network.tie_counts.sum(), subjects, tables, {})


def of_run(job: Job, run: Run, alert: bool) -> Grouped:
    for name, value in {
        "K": job.given["K"],
        "labels": job.given["labels"],
        **vars(job.reading),
    }.items():
        if value is not None and value is not False:
            flag = name.replace("_", "-")
            raise InputError(
                f"A run has its groups and windows; leave out --{flag}, or give edges."
            )
    job.info |= {key: run.info[key] for key in ("K", "input", "network")}
    job.info["labels_fitted"] = run.info.get("labels_fitted", True)
    (counts, labels), read = counts_of_run(run), run.info["input"]
    subjects = Subjects(labels, GroupedRun(run).names, read["directed"], read["weighted"])
    tables, state = (
        {name: unread(kept)[name] for name in names if name in kept and (job.out or not alert)}
        for kept, names in ((run.tables, _GROUP_TABLES), (run.state, _GROUP_STATE))
    )
    ties = run.tables["snapshots"]["ties"].to_numpy().sum()
    return Grouped(counts, run.timeline, ties, subjects, tables, state)
