"""The run of a block fit, whether it is the first or an update."""

from collections.abc import Mapping
from typing import Any

from dynsbm_cli.api.job import Job
from dynsbm_cli.blocks.fit import BlockFit, FitOptions
from dynsbm_cli.blocks.paths.rates import smooth_counts
from dynsbm_cli.network.network import Network
from dynsbm_cli.report import blocks as words
from dynsbm_cli.tables.files import Rows, Stored
from dynsbm_cli.tables.history.state import history_state
from dynsbm_cli.tables.history.ties import first_file
from dynsbm_cli.tables.results.blocks import evidence_tables
from dynsbm_cli.tables.results.groups import group_tables
from dynsbm_cli.tables.results.paths import path_tables
from dynsbm_cli.tables.run import Run
from dynsbm_cli.updates.refit import Labelling
from dynsbm_cli.updates.totals import Totals, totals_of


def first_run(job: Job, network: Network, fit: BlockFit, options: FitOptions) -> Run:
    unused = tuple(level.K for level in fit.levels)
    labels = Labelling(tuple(fit.levels), fit.level, unused, fit.probability)
    ties = int(network.tie_counts.sum())
    run = FittedRun(job, options, fit, labels, totals_of(network, fit.grouping, fit.probability))
    run.tables |= evidence_tables(network, fit)
    return run.finish(
        {"ties": {"ties": ties}, "searched_ties": ties}, {"ties": first_file(network)}
    )


class FittedRun:
    """Its `tables` and `findings` may be added to before it is finished."""

    def __init__(
        self,
        job: Job,
        options: FitOptions,
        fit: BlockFit,
        labels: Labelling,
        totals: Totals,
        earlier: Run | None = None,
    ) -> None:
        self._job, self._labels, self._totals = job, labels, totals
        network, grouping = totals.network, labels.grouping
        paths = smooth_counts(totals.counts, network.timeline.elapsed, options.chi1, options.chi2)
        self.tables: dict[str, Rows] = group_tables(
            network, grouping, labels.probability, labels.levels, earlier, totals.ends
        )
        self.tables |= path_tables(network.timeline.times, grouping.names, paths)
        self.findings = words.describe_fit(network, labels, self.tables, options.K)
        (job.summary if fit.converged else self.findings).append(words.describe_ending(fit))
        job.network, job.levels = network, labels.levels
        job.info |= {"K": grouping.K, "fit": words.fitted_scalars(fit, paths)}

    def finish(self, history: dict[str, Any], state: Mapping[str, Stored]) -> Run:
        """`history` and `state` are what the run keeps of its ties."""
        network, _, ends = self._totals
        history |= {"level": self._labels.level, "unused": self._labels.unused}
        info = {"history": history | {"weight_cap": network.weight_cap}, "findings": self.findings}
        state = {**state, **history_state(network, self._labels, ends)}
        return self._job.finish(self.tables, info, state, self.findings)
