"""The commands that the README and the tutorial show do run, and the docs' links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def output_of(script, folder):
    (folder / "sample_data").symlink_to(ROOT / "sample_data")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    assert (folder / "groups.html").stat().st_size > 10_000
    return (done.stdout + done.stderr).decode()


def without_figures(text):
    return re.sub(r"[\d.]*\d%?", "#", " ".join(text.split()))


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_commands_shown_run_and_print_what_is_quoted(tmp_path, page):
    text = (ROOT / page).read_text()
    printed = output_of("".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)), tmp_path)
    for line in "".join(re.findall(r"```text\n(.*?)```", text, re.DOTALL)).splitlines():
        assert without_figures(line) in without_figures(printed)


def test_links_lead_to_pages_and_headings():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = [
                    re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
                ]
                assert anchor in slugs, (page, file, anchor)
