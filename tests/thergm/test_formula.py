import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.thergm.ergm.formula import MAX_LENGTH, Call, Effect, parse_formula
from dynsbm_cli.thergm.ergm.population import Population
from dynsbm_cli.thergm.ergm.specification import choose_formulas, specify
from dynsbm_cli.thergm.ergm.terms import MEMORIES, TERMS

ATTRIBUTE = st.from_regex(r"[a-z][a-z_.]{0,6}", fullmatch=True)
ARGUMENTS = {None: st.none(), "decay": st.integers(0, 80).map(lambda n: n / 8)}
ARGUMENTS |= {"count": st.integers(1, 30), "memory": st.sampled_from(list(MEMORIES))}
CALLS = st.sampled_from(list(TERMS)).flatmap(
    lambda name: st.builds(
        Call, st.just(name), ARGUMENTS.get(TERMS[name].argument, ATTRIBUTE), st.just(())
    )
)
OFFSETS = st.sampled_from([None, -np.inf, -2.5, 1.0])
EFFECTS = st.builds(Effect, st.lists(CALLS, min_size=1, max_size=3).map(tuple), OFFSETS)
PIECES = [
    *TERMS,
    "offset",
    "levels",
    "Inf",
    *"()*+~,='\"` :-\n",
    "0.5",
    "2",
    "1e9",
    "fixed",
    "TRUE",
    "c(",
    "٣",
    "\x00",
]


@given(
    st.lists(EFFECTS, min_size=1, max_size=8, unique=True), st.sampled_from(["+", " + ", "\n+ "])
)
def test_printed_terms_parse_back(calls, plus):
    assert parse_formula(plus.join(map(str, calls)), "form") == calls


@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gives_terms_or_one_sentence(text):
    try:
        assert all(call.name in TERMS for one in parse_formula(text, "form") for call in one.calls)
    except InputError as error:
        assert str(error).startswith("In --form, ") and "\n" not in str(error)


@pytest.mark.parametrize(
    ("statnet", "ours"),
    [
        ("~edges + gwesp(0.5, fixed=TRUE)", "edges + gwesp(0.5)"),
        ("Form(~gwesp(decay = .25, fixed = T, type = 'OTP'))", "gwesp(0.25)"),
        ("gwdegree(1, TRUE) + triangles", "gwdegree(1) + triangle"),
        ('nodematch("group") + nodecov(~x)', "nodematch(group) + nodecov(x)"),
        ("absdiff(attr='a+b, (c)')", "absdiff(`a+b, (c)`)"),
        ("(nodecov(x) + absdiff(x)):timecov", "nodecov(x):timecov + absdiff(x):timecov"),
        ("nodecov(x) * edgecov(w)", "nodecov(x) + edgecov(w) + nodecov(x):edgecov(w)"),
        (
            "nodefactor(g, base=2) + nodematch(g, TRUE)",
            "nodefactor(g, levels=-2) + nodematch(g, diff=T)",
        ),
        ("offset(edges) + offset(mutual, coef=-inf)", "offset(edges, 1) + offset(mutual, -Inf)"),
        ("memory(type='loss', lag=1) + timecov(transform=function(t) t)", "memory(loss) + timecov"),
        ("kstar(2:3) + degree(c(0, 4))", "kstar(2) + kstar(3) + degree(0) + degree(4)"),
    ],
)
def test_statnet_spelling(statnet, ours):
    assert parse_formula(statnet, "form") == parse_formula(ours, "form")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("edges + gwsep(0.5)", "nearest is gwesp"),
        ("Edge", "nearest is edges"),
        ("edges +", "there is nothing"),
        ("edges mutual", "join terms with"),
        ("gwesp", "as in gwesp"),
        ("gwesp(0.5, fixed=FALSE)", "only fixed=TRUE"),
        ("gwesp(nan)", "from 0 to 10"),
        ("memory(lag=2)", "only lag=1"),
        ("nodeicvo(x)", "nearest is nodeicov, then"),
        ("timecov(transform=function(t) system('ls'))", "must be function"),
        ("offset(edges, Inf)", "number or -Inf"),
        ("*".join(["edges"] * 200), "over 60"),
        ("edges(2)", "no argument"),
        ("kstar(0)", "whole numbers"),
        ("edges + edges", "twice"),
        ("__import__('os').getcwd()", "no term"),
        ("edges+" * 400, "2,000 characters"),
    ],
)
def test_mistakes_say_what_to_do(text, advice):
    with pytest.raises(InputError, match=advice):
        parse_formula(text, "form")


@pytest.mark.parametrize("piece", ["(", "'", " ", "a", "()", "'',"])
def test_the_longest_nonsense_is_refused_quickly(piece):
    began = time.process_time()
    with pytest.raises(InputError):
        parse_formula(("gwesp(" + piece * MAX_LENGTH)[: MAX_LENGTH - 1] + ")", "form")
    assert time.process_time() - began < 0.5


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("mutual", "add --directed"),
        ("b1star(2)", "add --bipartite or use kstar"),
        ("edgecov(border)", "with --dyads"),
        ("nodefactor(team, levels='c')", "has the levels a, b"),
        ("gwesp(0.5):nodematch(team)", "only with timecov"),
        ("offset(triangle, -Inf)", "do not depend on other ties"),
        ("nodematch(age)", "--nodes has 'team'"),
        ("nodecov(team)", "needs numbers"),
        ("absdiff(gap)", "missing for 1 of 2"),
        ("degree(0:30) + kstar(1:30)", "over 60"),
    ],
)
def test_terms_must_suit_the_network(text, advice):
    attributes = {"team": np.array(["a", "b"]), "gap": np.array([1, np.nan])}
    with pytest.raises(InputError, match=advice):
        specify({"form": text}, Population(attributes=attributes))


def test_defaults_fill_the_parts_of_one_kind_of_model():
    assert choose_formulas() == {"form": "edges + gwesp(0.5)", "persist": "edges"}
    assert choose_formulas(cross="edges") == {"cross": "edges", "change": "edges"}
    assert choose_formulas(cross="edges", change="none") == {"cross": "edges"}
    assert choose_formulas(cross="edges + memory") == {"cross": "edges + memory"}
    with pytest.raises(InputError, match="one kind"):
        choose_formulas(form="edges", change="edges")
