"""alerts.json, in which `changes --alert` remembers its looks. It outlives updates of its run."""

import json
from dataclasses import asdict
from pathlib import Path

from dynsbm_cli.changes.watch import Told, Watch
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.single_file import replacing_file

_NAME = "alerts.json"


def read_watch(folder: Path | None) -> Watch:
    if not folder or not (folder / _NAME).exists():
        return Watch()
    try:
        kept = json.loads((folder / _NAME).read_bytes())
        return Watch(
            int(kept["first"]), int(kept["last"]), tuple(Told(**it) for it in kept["told"])
        )
    except ValueError, KeyError, TypeError:
        raise InputError(
            f"{folder / _NAME} is damaged; delete it, and recent changes will be told again."
        ) from None


def write_watch(watch: Watch, folder: Path) -> None:
    with replacing_file(folder / _NAME) as aside:
        kept = asdict(watch) | {"told": [told._asdict() for told in watch.told]}
        aside.write_text(json.dumps(kept, indent=2) + "\n")
