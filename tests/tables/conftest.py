import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dynsbm_cli.network import scratch
from dynsbm_cli.tables.options import ReadOptions
from dynsbm_cli.tables.reading import decoding, typed
from dynsbm_cli.tables.reading.edges import read_network


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as they are, and a dictionary of columns as Parquet."""

    def read(content, **options):
        path = tmp_path / "edges"
        if isinstance(content, dict):
            pq.write_table(pa.table(content), path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_network([path], ReadOptions(**options))

    return read


@pytest.fixture
def tiny_batches(monkeypatch):
    """Many batches, kept in scratch files."""
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 512)
    monkeypatch.setattr(typed, "BATCH_ROWS", 64)
    monkeypatch.setattr(scratch, "MEMORY_BUDGET", 1000)
