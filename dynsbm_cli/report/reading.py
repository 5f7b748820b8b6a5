"""How the input was read, in a few lines."""

from typing import Any

from dynsbm_cli.report.terminal import counted

_FATES = {
    "used": "used",
    "repeated": "repeated",
    "self_loops": "self-loops",
    "missing_id": "with a missing id",
    "zero_weight": "of weight 0",
    "outside_range": "outside the range",
}
_UNITS = {"number": "plain numbers", "date": "dates", "date digits": "dates like 20240131"}
_UNITS["date serials"] = "a spreadsheet's serial dates"
_WINDOWS = {"given": "", "own": " (the times' own spacing)", "chosen": " (chosen; see --window)"}


def describe_input(account: dict[str, Any]) -> list[str]:
    """Lines for the account that `read_network` gives."""
    lines = [_rows(account), _columns(account), _network(account)]
    if weight := account.get("unused_weight"):
        lines.append(f"The column {weight} is not used; give --weight to weigh ties by it.")
    if alike := account.get("lookalike_ids"):
        lines.append(
            f"'{alike[0]}' and '{alike[1]}' are two nodes; if they are one, spell it alike."
        )
    if account.get("node_named_na"):
        lines.append("NA is read as a node; where it means that the id is missing, write \\N.")
    treated = "counted as zeros" if account["empty"] == "zero" else "left out of the snapshots"
    for key, noun, fate in (
        ("empty_windows", "empty window", treated),
        ("stray_snapshots", "stray snapshot", "far from the rest and left out of tests"),
        ("partial_snapshots", "partial snapshot", "left out of tests"),
    ):
        if count := account[key]["count"]:
            named = ", ".join(account[key]["first"][:3]) + (", ..." if count > 3 else "")
            lines.append(f"{counted(count, noun)}, {fate}: {named}{'.' * (count <= 3)}")
    return lines + ([_node_file(account["node_file"])] if "node_file" in account else [])


def _rows(account: dict[str, Any]) -> str:
    files, rows = account["files"], account["rows"]
    origin = files[0]["name"] if len(files) == 1 else counted(len(files), "file")
    if files[0].get("encoding", "utf-8") != "utf-8":
        origin += f" ({files[0]['encoding']})"
    fates = ", ".join(f"{rows[key]:,} {fate}" for key, fate in _FATES.items() if rows.get(key))
    skipped = [counted(count, f"{kind} line") for kind, count in account["skipped_lines"].items()]
    note = f" Skipped {', '.join(skipped)}." if skipped else ""
    written = account.get("rows_as_written", rows["read"])
    origin += f", which stand for {rows['read']:,}" * (written != rows["read"])
    return f"Read {counted(written, 'row')} from {origin}: {fates}.{note}"


def _columns(account: dict[str, Any]) -> str:
    chosen = [
        f"{role.replace('_', ' ')} = {column['name'] or 'column ' + str(column['position'])}"
        for role, column in account["files"][0]["columns"].items()
    ]
    unit = _UNITS.get(account["time_unit"], account["time_unit"])
    order = {"dmy": ", day first", "mdy": ", month first"}.get(account["date_order"], "")
    zone = f", in {account['timezone']}" if account["timezone"] else ""
    return f"Columns: {', '.join(chosen)}. Times are {unit}{order}{zone}."


def _network(account: dict[str, Any]) -> str:
    kinds = "".join(f", {kind}" for kind in ("directed", "weighted", "bipartite") if account[kind])
    return (
        f"Network: {counted(account['nodes'], 'node')}{kinds}, in "
        f"{counted(account['snapshots'], 'snapshot')} from {account['first']} to {account['last']}"
        f", window {account['window']}{_WINDOWS[account['window_from']]}."
    )


def _node_file(account: dict[str, Any]) -> str:
    facts = [f"{account['without_ties']:,} without ties", f"{account['not_listed']:,} not listed"]
    if account["attributes"]:
        facts.append(f"attributes {', '.join(account['attributes'])}")
    if account["roster"]:
        facts.append(f"a roster, with {account['tied_while_absent']:,} absences overruled by a tie")
    return f"Nodes from {account['name']}: {'; '.join(facts)}."
