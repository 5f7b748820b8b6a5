import re
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1] / "dynsbm_cli"
LAYERS = [
    *("commands", "api", "report", "tables"),
    *("predict", "impact", "changes", "thergm", "updates"),
    *("groups", "blocks", "evaluate", "network", "runtime"),
]


def test_a_folder_imports_only_from_those_below_it():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)
    for depth, layer in enumerate(LAYERS):
        for path in (PACKAGE / layer).rglob("*.py"):
            imported = re.findall(r"(?:from|import) dynsbm_cli\.(\w+)", path.read_text())
            assert set(imported) <= set(LAYERS[depth:]), path
