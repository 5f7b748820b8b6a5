"""A name for each group: the attribute values that set it apart, or its most central member."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dynsbm_cli.groups.profiles import GroupProfiles
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.ids import take
from dynsbm_cli.network.network import Network

_MOST_TRAITS = 2
_LEAST_SHARE = 0.25  # of the members, for a value to stand in a name
_FALSE_NAMES = 0.1  # a bound on how many names an unrelated attribute gives by chance
_VAGUE = {"other", "others", "unknown", "none", "misc"}
_FLAGS = {"yes", "no", "true", "false"}


class _Trait(NamedTuple):
    evidence: float
    column: int
    text: str


def name_groups(
    network: Network, grouping: Grouping, groups: GroupProfiles, kept: Mapping[int | str, str]
) -> list[str]:
    """Distinct names. A label that is text is its own name, and `kept` holds earlier names."""
    labels = take(grouping.names, groups.label).to_pylist()
    if not pa.types.is_integer(grouping.names.type):
        return list(map(str, labels))
    traits = _traits(network, groups)
    namesakes = _namesakes(network, groups.ranking[groups.ranking_start[:-1]])
    taken, names = set(kept.values()), []
    uses = Counter(traits)
    for label, trait, namesake in zip(labels, traits, namesakes, strict=True):
        mark = namesake if grouping.fitted else f"group {label}"
        if label in kept:
            name = kept[label]
        elif not trait:
            name = f"{mark}'s group" if grouping.fitted else mark
        else:
            name = f"{trait} ({mark})" if uses[trait] > 1 or trait in taken else trait
        if label not in kept and name in taken:
            name = next(new for n in count(2) if (new := f"{name} {n}") not in taken)
        taken.add(name)
        names.append(name)
    return names


def personal_names(network: Network) -> np.ndarray | None:
    """N: the attribute `name`, if there is one."""
    named = (v for key, v in network.attributes.items() if key.lower() == "name")
    return next((values for values in named if values.dtype.kind != "f"), None)


def _namesakes(network: Network, nodes: np.ndarray) -> list[str]:
    ids, names = take(network.ids, nodes).to_pylist(), personal_names(network)
    spoken = [node if isinstance(node, str) else f"node {node}" for node in ids]
    return spoken if names is None else [a or b for a, b in zip(names[nodes], spoken, strict=True)]


def _traits(network: Network, groups: GroupProfiles) -> list[str]:
    """For each group, the values of its most telling attributes, in the file's order."""
    found: list[list[_Trait]] = [[] for _ in groups.label]
    for column, (attribute, values) in enumerate(network.attributes.items()):
        for group, evidence, text in _telling_values(attribute, values, groups):
            found[group].append(_Trait(evidence, column, text))
    return [_joined(traits) if traits else "" for traits in found]


def _joined(traits: list[_Trait]) -> str:
    strongest = sorted(traits, key=lambda trait: -trait.evidence)[:_MOST_TRAITS]
    return ", ".join(dict.fromkeys(t.text for t in sorted(strongest, key=lambda t: t.column)))


def _telling_values(
    attribute: str, values: np.ndarray, groups: GroupProfiles
) -> Iterator[tuple[int, float, str]]:
    """The groups in which one or two values hold for most members, and for more of them than of
    the other nodes, beyond chance."""
    K, values = len(groups.label), values[groups.ranking]
    group = np.repeat(np.arange(K), np.diff(groups.ranking_start))
    known = np.isfinite(values) if values.dtype.kind == "f" else values != ""
    if values.dtype.kind == "f" and (values[known] % 1).any():  # a measure, not a kind
        return
    encoded = pa.array(values[known]).dictionary_encode()
    group, code, V = group[known], encoded.indices.to_numpy(), len(encoded.dictionary)
    if V < 2:
        return
    cells, both = np.unique(group * V + code, return_counts=True)
    size, holders = np.bincount(group)[cells // V], np.bincount(code)[cells % V]
    evidence = _log_likelihood_ratio(both, size, holders, len(code))
    telling = (both >= _LEAST_SHARE * size) & (both * len(code) > size * holders)
    telling &= evidence > np.log(K * V / _FALSE_NAMES)
    vague = [n for n, v in enumerate(encoded.dictionary.to_pylist()) if str(v).lower() in _VAGUE]
    rows = np.flatnonzero(telling & ~np.isin(cells % V, vague))
    rows = rows[np.lexsort((-both[rows], cells[rows] // V))]
    for own in np.split(rows, np.flatnonzero(np.diff(cells[rows] // V)) + 1) if rows.size else ():
        own = own[:2]
        if 2 * both[own].sum() > size[own[0]]:
            shown = [encoded.dictionary[int(cell % V)].as_py() for cell in cells[own]]
            yield int(cells[own[0]] // V), evidence[own].sum(), _spoken(attribute, shown)


def _log_likelihood_ratio(
    both: np.ndarray, size: np.ndarray, holders: np.ndarray, total: int
) -> np.ndarray:
    """Of the 2 × 2 table of being in the group and holding the value: half the G statistic."""

    def n_log_n(*counts: np.ndarray) -> np.ndarray:
        return np.sum([n * np.log(np.maximum(n, 1)) for n in counts], axis=0)

    cells = n_log_n(both, size - both, holders - both, total - size - holders + both)
    return cells + total * np.log(total) - n_log_n(size, total - size, holders, total - holders)


def _spoken(attribute: str, values: list[str | float]) -> str:
    """A word speaks for itself; 3, F and yes need their attribute's name."""
    texts = [f"{value:.15g}" if isinstance(value, float) else value for value in values]
    bare = isinstance(values[0], float) or all(
        (len(text) < 2 and text.isascii()) or text.lower() in _FLAGS for text in texts
    )
    return f"{attribute} " * bare + "/".join(texts)
