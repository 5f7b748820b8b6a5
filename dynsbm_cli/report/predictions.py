"""Predicted ties, in sentences."""

import numpy as np
import pyarrow as pa

from dynsbm_cli.report.markup import exactly
from dynsbm_cli.report.terminal import counted


def describe_predictions(table: pa.Table, given: bool) -> list[str]:
    if not len(table):
        return ["There is no pair to list."]
    chances, unknown = table["probability"].to_numpy(), table["probability"].null_count
    what = (
        f"Scored {counted(len(table), 'pair')}"
        if given
        else f"Listed {counted(len(table), 'likely tie')}"
    )
    sentences = [
        f"{what} for the snapshot at {exactly(table['time'][0].as_py())}; about "
        f"{np.nansum(chances):,.0f} should come true, and "
        f"{np.count_nonzero(~table['tied_before'].to_numpy()):,} have not been tied before."
    ]
    if unknown < len(table):
        [best] = table.slice(int(np.nanargmax(chances)), 1).to_pylist()
        ends = " and ".join(exactly(best[end]) for end in ("source", "target"))
        sentences.append(f"The likeliest is between {ends}, at {best['probability']:.1%}.")
    if unknown:
        sentences.append(f"No score for {counted(unknown, 'pair')} with an id that EDGES lacks.")
    return sentences
