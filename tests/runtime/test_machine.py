"""Quotas, as control groups of either version state them."""

import pytest

from dynsbm_cli import InputError
from dynsbm_cli.runtime import machine
from dynsbm_cli.runtime.memory import require_memory

VERSION_2 = {
    "membership": "0::/pod/job",
    "pod/cpu.max": "150000 100000",
    "pod/job/cpu.max": "max 100000",
    "pod/memory.max": "9000",
    "pod/memory.current": "5000",
    "pod/memory.stat": "anon 4000\nactive_file 300\ninactive_file 700",
    "pod/job/memory.max": "max",
}
VERSION_1 = {
    "membership": "3:cpu,cpuacct:/docker/unseen\n2:memory:/docker/unseen",
    "cpu/cpu.cfs_quota_us": "200000",
    "cpu/cpu.cfs_period_us": "100000",
    "memory/memory.limit_in_bytes": "9000",
    "memory/memory.usage_in_bytes": "5000",
    "memory/memory.stat": "total_active_file 300\ntotal_inactive_file 700",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_quotas_below_the_hosts_hold(monkeypatch, tmp_path, files):
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine.os, "process_cpu_count", lambda: 64)
    assert machine.usable_cores() == 64
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    assert (machine.usable_cores(), machine.available_memory()) == (2, 5000)
    with pytest.raises(InputError, match="of memory"):
        require_memory(5001, "This", "do less")
