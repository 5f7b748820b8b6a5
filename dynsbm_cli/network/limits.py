"""The stated limits. Each check names the size, the limit and a remedy."""

from dynsbm_cli.network.build import MAX_SNAPSHOTS
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.errors import InputError

MAX_NODES = 500_000_000  # what a shard's words can name, rounded down
MAX_WINDOWS = 5_000_000  # empty ones included

_FREE_TIES, _TIES_PER_ROW = 20_000_000, 100  # that lists and durations may expand to
_FREE_BYTES, _BYTES_PER_BYTE = 250_000_000, 100  # that a file may unpack to
_WORKBOOK_BYTES, _SHEET_CELLS = 1_000_000_000, 30_000_000
_READ_AHEAD = 1 << 18  # bytes, at most, that a codec takes in before it needs them
_WIDER = "use a wider --window, or narrow the range with --start and --end"


def check_windows(window: str, snapshots: int, windows: int) -> None:
    """`snapshots` may be a count so far."""
    if windows > MAX_WINDOWS:
        raise InputError(
            f"A window of {window} cuts the times into {windows:,} windows, and the limit is "
            f"{MAX_WINDOWS:,}; {_WIDER}."
        )
    if snapshots > MAX_SNAPSHOTS:
        raise InputError(
            f"A window of {window} gives at least {snapshots:,} snapshots, and the limit is "
            f"{MAX_SNAPSHOTS:,}; {_WIDER}."
        )


def check_nodes(N: int) -> None:
    if N > MAX_NODES:
        raise InputError(f"There are {N:,} nodes, and the limit is {MAX_NODES:,}; read fewer.")


def check_lists(ties: int, rows: int) -> None:
    _check_expansion(ties, rows, "Lists of ids", "remove the rows with the longest lists")


def check_durations(ties: int, rows: int, window: str) -> None:
    _check_expansion(ties, rows, f"Ties that last, in windows of {window},", _WIDER)


def _check_expansion(ties: int, rows: int, cause: str, remedy: str) -> None:
    if ties > (limit := _FREE_TIES + _TIES_PER_ROW * rows):
        raise InputError(
            f"{cause} turn {rows:,} rows into {ties:,}, and the limit is {limit:,}; {remedy}."
        )


def expands_fast(unpacked: int, taken: int) -> bool:
    return unpacked > _BYTES_PER_BYTE * (taken - _READ_AHEAD)


def check_sheet(name: str, rows: int, columns: int) -> None:
    if rows * columns > _SHEET_CELLS:
        raise InputError(
            f"{name} has a sheet of {rows:,} rows and {columns:,} columns, and the limit is "
            f"{_SHEET_CELLS:,} cells; clear any stray cells, or save it as CSV."
        )


def check_unpacked(name: str, unpacked: int, packed: int, is_workbook: bool = False) -> None:
    """Sizes are in bytes. A workbook is held in memory whole, so it has a fixed limit too."""
    limit = _FREE_BYTES + _BYTES_PER_BYTE * packed
    if unpacked > (limit := min(limit, _WORKBOOK_BYTES) if is_workbook else limit):
        raise InputError(
            f"{name} expands past the limit of {limit / 1e6:,.0f} MB for a file of its size and "
            "kind; if it is sound, unpack it or save it as CSV."
        )


def check_blocks(network: Network, K: int | None) -> None:
    if K and K > network.N:
        raise InputError(
            f"K is {K:,}, but the network has only {network.N:,} nodes; use a smaller --K."
        )
