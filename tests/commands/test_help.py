import re

import pytest

from dynsbm_cli import __version__
from dynsbm_cli.commands.app import COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_an_example_with_options_that_it_lists(dynsbm, command):
    _, _, example, *sections = dynsbm(command, "--help").stdout.split("\n\n")
    assert example.strip().startswith(f"Example: dynsbm {command} ")
    listed = re.findall(r"--[\w-]+", "".join(sections))
    assert set(re.findall(r"--[\w-]+", example)) <= set(listed)


def test_the_version_and_completion(dynsbm):
    assert dynsbm("--version").stdout == f"dynsbm {__version__}\n"
    typed = {"COMP_WORDS": "dynsbm fit-dpl --res", "COMP_CWORD": "2"}
    assert dynsbm(env={"_DYNSBM_COMPLETE": "complete_bash", **typed}).stdout == "--resume\n"
