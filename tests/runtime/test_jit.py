"""The cache of compiled code, seen from fresh processes."""

import os
import resource
import subprocess
import sys

import pytest

KERNELS = """
lazy from callee import shifted
from dynsbm_cli.runtime.jit import kernel

@kernel
def outer(number):
    return shifted(number) + 1
"""
CALLEE = """
lazy from constants import BITS
from dynsbm_cli.runtime.jit import kernel

@kernel
def shifted(number):
    return number << BITS
"""
USE = """
import numba
from kernels import outer
print(outer(1), "loaded" if outer.stats.cache_hits else "compiled", numba.config.CACHE_DIR)
"""


@pytest.fixture
def start(tmp_path):
    for name, text in {"kernels": KERNELS, "callee": CALLEE, "constants": "BITS = 3"}.items():
        (tmp_path / f"{name}.py").write_text(text)
    env = os.environ | {"NUMBA_CACHE_DIR": "cache", "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-B", "-c", USE]
    return lambda **more: subprocess.Popen(
        command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True, **more
    )


def said(process):
    result, how, numbas_own_cache = process.communicate()[0].split()
    assert numbas_own_cache == "cache"
    return int(result), how


def test_code_expires_with_a_constant_of_its_callee(start, tmp_path):
    assert [said(start()), said(start())] == [(9, "compiled"), (9, "loaded")]
    (tmp_path / "constants.py").write_text("BITS = 4")
    assert said(start()) == (17, "compiled")


def test_first_runs_at_once_and_damaged_files_do_no_harm(start, tmp_path):
    assert {said(process)[0] for process in [start(), start()]} == {9}
    for damage in (lambda _: b"", lambda code: code[:-99], lambda code: code[:-99] + bytes(99)):
        for path in tmp_path.rglob("*.nbc"):
            path.write_bytes(damage(path.read_bytes()))
        assert said(start()) == (9, "compiled")
    assert said(start()) == (9, "loaded")


def test_a_full_cache_only_costs_time(start, tmp_path):
    full = start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert said(full) == (9, "compiled")
    assert not list((tmp_path / "cache/dynsbm").iterdir())


def test_code_that_others_can_write_is_not_run(start, tmp_path):
    said(start())
    (tmp_path / "cache/dynsbm").chmod(0o777)
    assert said(start()) == (9, "compiled")
