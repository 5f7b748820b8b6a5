"""The three things that `simulate` can draw. Each takes the options given, by name."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dynsbm_cli.api.options import RunKeywords
from dynsbm_cli.blocks.scenario import PRESETS, PlantedLabels, Scenario, planted_ties
from dynsbm_cli.report.simulation import describe_scenario
from dynsbm_cli.report.terminal import counted
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import input_name
from dynsbm_cli.tables.results.simulated import (
    made_up_names,
    simulated_tables,
    snapshot_times,
)
from dynsbm_cli.tables.run import require_run
lazy from dynsbm_cli.tables.results.thergm_model import load_model
lazy from dynsbm_cli.thergm.ergm.specification import choose_formulas
lazy from dynsbm_cli.thergm.panels import (
    USUAL_PANEL,
    continued_panel,
    given_panel,
    usual_coefficients,
)

_FORMULAS = ("form", "persist", "cross", "change")
_OF_PANELS = {"nodes", "K", "snapshots", "degree", "contrast", "switch_rate", "directed"}
_OF_TABLES = {"names", "start", "window"}

Options = Mapping[str, Any]
Drawn = tuple[dict[str, Any], dict[str, Any]]
"""The tables, and what goes into run.json."""


def draw(given: Options) -> Drawn:
    shared = RunKeywords.__optional_keys__
    options = {
        name: value
        for name, value in given.items()
        if value is not None and value is not False and name not in shared
    }
    if "fitted" in options:
        return _fitted_panel(options, given["seed"])
    if options.get("preset") == "thergm" or options.keys() & {*_FORMULAS, "coefficients"}:
        return _given_panel(options, given["seed"])
    return _blocks(options, given["seed"])


def _blocks(options: Options, seed: int) -> Drawn:
    scenario = _scenario(PRESETS.get(options.get("preset", ""), Scenario()), options)
    labels = PlantedLabels.of(scenario, seed)
    return _drawn(scenario, labels, planted_ties(scenario, labels, seed), options)


def _given_panel(options: Options, seed: int) -> Drawn:
    preset = ["preset"] * (options.get("preset") == "thergm")
    _refuse_others(
        options, {*preset, *_OF_PANELS, *_OF_TABLES, *_FORMULAS, "coefficients"}, "a THERGM"
    )
    scenario = _scenario(USUAL_PANEL, options)
    formulas = choose_formulas(*map(options.get, _FORMULAS))
    typed = options.get("coefficients")
    coefficients = _numbers(typed) if typed else usual_coefficients(scenario, formulas)
    tables, info = _drawn(scenario, *given_panel(scenario, formulas, coefficients, seed), options)
    terms = "; ".join(f"{part}: {text}" for part, text in formulas.items())
    values = ", ".join(f"{value:.3g}" for value in coefficients)
    info["findings"].append(
        f"After the first snapshot, ties follow a THERGM ({terms}) with {values}."
    )
    info["scenario"] = {name: getattr(scenario, name) for name in sorted(_OF_PANELS)}
    return tables, info | {"formulas": formulas, "coefficients": coefficients}


def _fitted_panel(options: Options, seed: int) -> Drawn:
    _refuse_others(options, {"fitted", "snapshots"}, "--fitted")
    run = require_run(options["fitted"])
    model, last = load_model(run)
    T = options.get("snapshots", len(run.timeline))
    labels, ties = continued_panel(model, last, T, seed)
    names = run.state["names"]["label"].combine_chunks()
    tables = simulated_tables(labels, ties, run.timeline.following(T), run.ids, names)
    fitted = input_name(options["fitted"])
    finding = f"Simulated {counted(T, 'snapshot')} that follow those of {fitted}."
    return tables, {"K": model.K, "findings": [finding]}


def _scenario(usual: Scenario, options: Options) -> Scenario:
    return replace(usual, **{name: options[name] for name in vars(usual).keys() & options.keys()})


def _drawn(scenario: Scenario, labels: Iterable, ties: Iterable, options: Options) -> Drawn:
    times = snapshot_times(scenario.snapshots, options.get("start"), options.get("window"))
    ids = made_up_names(scenario.nodes) if options.get("names") else None
    info = {
        "K": scenario.K,
        "scenario": scenario,
        "events": [] if scenario.event == "none" else [times[scenario.onset]],
        "findings": describe_scenario(scenario, times),
    }
    return simulated_tables(labels, ties, times, ids), info


def _refuse_others(options: Options, allowed: set[str], model: str) -> None:
    if others := sorted(options.keys() - allowed):
        raise InputError(f"--{others[0].replace('_', '-')} does not go with {model}; leave it out.")


def _numbers(text: str) -> list[float]:
    try:
        values = [float(word) for word in text.replace(",", " ").split()]
    except ValueError:
        values = [np.nan]
    if not np.all(np.abs(values) <= 100):
        raise InputError(f"--coefficients {text} is not a list of log-odds; write as -5,0.4,2.2.")
    return values
