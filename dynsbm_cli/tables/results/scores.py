"""The tables of `score`."""

import numpy as np
import pyarrow as pa

from dynsbm_cli.evaluate.scores import Scores
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.tables.schema import AS_GIVEN, REAL, TEXT, Schema

SCORES = Schema(measure=TEXT, value=REAL)
SNAPSHOT_SCORES = Schema(time=AS_GIVEN, nmi=REAL, modularity=REAL)


def score_tables(scores: Scores, timeline: Timeline) -> dict[str, pa.Table]:
    values = [value and round(value, 6) for value in scores.overall.values()]
    unknown = dict.fromkeys(("nmi", "modularity"), np.full(len(timeline), np.nan))
    return {
        "scores": SCORES(measure=list(scores.overall), value=values),
        "snapshot_scores": SNAPSHOT_SCORES(time=timeline.times, **unknown | scores.by_snapshot),
    }
