import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data and yardsticks."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs ../shared")
    return folder


class Program:
    """Runs `dynsbm` in a folder, as a user does."""

    def __init__(self, folder):
        self.folder = folder

    def start(self, *arguments, env=None, **settings):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-m", "dynsbm_cli", *map(str, arguments)]
        environment = os.environ | (env or {})
        return subprocess.Popen(command, cwd=self.folder, env=environment, **pipes | settings)

    def __call__(self, *arguments, status=0, stdin=b"", **settings):
        """Run to the end and check the exit status. The result has `stdout` and `stderr` text."""
        process = self.start(*arguments, **settings)
        out, err = (text.decode() for text in process.communicate(stdin, timeout=600))
        assert process.returncode == status, err
        assert "Traceback" not in err
        return subprocess.CompletedProcess(process.args, status, out, err)

    def json(self, *arguments, **settings):
        """Run with --json, and return run.json."""
        return json.loads(self(*arguments, "--json", **settings).stdout)


@pytest.fixture
def dynsbm(tmp_path):
    """`dynsbm("fit-dpl", edges, "--K", 3)` runs the program in `tmp_path`."""
    return Program(tmp_path)


@pytest.fixture(scope="module")
def module_dynsbm(tmp_path_factory):
    """The same, for runs that a module's tests share; they land in its `folder`."""
    return Program(tmp_path_factory.mktemp("runs"))
