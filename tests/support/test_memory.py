"""Available memory under cgroup limits."""

import psutil
import pytest

from adjpossible.support import memory

V2 = "0::/slurm/job/step\n", "", "memory.max", "anon", "max"
V1 = (
    "5:cpu:/\n4:memory:/slurm/job/step\n0::/\n",
    "memory",
    "memory.limit_in_bytes",
    "total_rss",
    2**63,
)


@pytest.mark.parametrize("layout", [V2, V1])
@pytest.mark.parametrize("limited", ["", "slurm/job", "slurm/job/step"])
def test_cgroup_limit_applies_at_any_level(layout, limited, tmp_path, monkeypatch):
    membership, controller, limit, used, unlimited = layout
    (tmp_path / "cgroup").write_text(membership)
    for group in "", "slurm", "slurm/job", "slurm/job/step":
        (directory := tmp_path / controller / group).mkdir(exist_ok=True)
        (directory / limit).write_text(f"{5000 if group == limited else unlimited}\n")
        (directory / "memory.stat").write_text(f"file 3000\n{used} 1000\n")
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP_FILE", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    assert memory.get_available_bytes() == 4000
    with pytest.raises(MemoryError, match=r"It needs 1\.0 GB.*Ask for less"):
        memory.check_memory(1e9, "It needs", "Ask for less.")


def test_system_memory_is_used_without_cgroups(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP_FILE", tmp_path / "none")
    assert 10**6 < memory.get_available_bytes() <= psutil.virtual_memory().total
