"""Bare containers and closed streams."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

OFFICE = Path(__file__).resolve().parents[2] / "sample_data/office.csv"
FIT = ("fit-dpl", OFFICE, "--K", 3)

# As a user number that the system does not know, with no home.
STRANGER = """
import os, pwd
from dynsbm_cli.__main__ import main

def unknown(number):
    raise KeyError(number)

pwd.getpwuid = unknown
for name in ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "NUMBA_CACHE_DIR", "MPLCONFIGDIR"):
    os.environ.pop(name, None)
main()
"""


def test_no_home_and_a_notebooks_back_end(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path), "MPLBACKEND": "module://absent.backend_inline"}
    for arguments in ("simulate --nodes 40 -o run", "report run -q"):
        command = [sys.executable, "-c", STRANGER, *arguments.split()]
        subprocess.run(command, cwd=tmp_path, env=env, check=True)
    assert "<svg" in (tmp_path / "run.html").read_text()
    assert list(tmp_path.glob("dynsbm-cache-*/*.nbc"))
    assert not (tmp_path / "~").exists()


def test_no_system_zone_files(dynsbm, tmp_path):
    hide = ["unshare", "-rm", "sh", "-ec", 'mount -t tmpfs none /usr/share/zoneinfo; "$@"', "-"]
    if subprocess.run(["env", *hide, "true"], capture_output=True).returncode:
        pytest.skip("needs a private mount namespace")

    def slim(*arguments):
        command = [*hide, sys.executable, "-m", "dynsbm_cli", *map(str, arguments)]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    zoned = (*FIT, "--timezone", "Europe/Paris", "-o")
    labels = slim(*zoned, "-")
    assert labels == dynsbm(*zoned, "-").stdout
    assert "2024-01-01 00:00:00+0100" in labels
    assert "2024-06-24 00:00:00+0200" in labels
    slim(*zoned, "run")
    slim("impact", OFFICE, "--labels", "run", "--at", "2024-05-06", "-o", "impact")
    assert "2024-05-06" in slim("report", "impact", "-o", "-")


@pytest.mark.parametrize("closed", [(1,), (2,), (0, 1, 2)])
def test_closed_streams(dynsbm, tmp_path, closed):
    close = {"preexec_fn": lambda: list(map(os.close, closed))}
    dynsbm(*FIT, "-o", "run", **close)
    assert (tmp_path / "run/labels.parquet").exists()
    dynsbm("fit-dpl", "--no-such-option", status=2, **close)
    printed = dynsbm(*FIT, "-o", "-", status=2 * (1 in closed), **close)
    assert printed.stdout.startswith("node,") or 1 in closed
    assert "output is closed" in printed.stderr or 2 in closed
