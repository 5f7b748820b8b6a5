"""Agreement with statnet on every reference fit: the worst coefficient, over several seeds."""

import numpy as np
from common import command_line, print_table
from thergm_cases import fit_statnet_panel, statnet_fit


def gaps(folder, answer, method, seed):
    """The largest gaps: of estimates, the same in standard errors, and of errors as a share."""
    values, errors = fit_statnet_panel(folder, **answer["formulas"], estimate=method, seed=seed)
    gap, ratio = abs(values - answer["coef"]), errors / answer["se"]
    return gap.max(), (gap / answer["se"]).max(), abs(ratio - 1).max()


def row(path, seeds):
    folder, case = path.parent, path.name.removesuffix("_cmple.json")
    pseudo = gaps(folder, statnet_fit(path), "cmple", 0)
    precise = statnet_fit(max(path.parent.glob(f"{case}_cmle_*.json")))
    worst = np.max([gaps(folder, precise, "cmle", seed) for seed in seeds], axis=0)
    return path.parent.name, case, f"{pseudo[0]:.0e}", f"{worst[1]:.2f}", f"{worst[2]:.1%}"


if __name__ == "__main__":
    given = command_line(__doc__, seeds=10, first_seed=100)
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    cases = sorted((given.shared / "data" / "tergm").glob("*/*_cmple.json"))
    header = ["panel", "model", "CMPLE gap", "CMLE gap, in s.e.", "s.e. gap"]
    print_table(header, (row(path, seeds) for path in cases))
