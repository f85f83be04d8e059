"""Checks of available memory."""

import gc
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

CGROUP_MEMBERSHIP_FILE, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For cgroups v2 and v1: the file with the limit, and the key of unreclaimable usage.
_CGROUP_FIELDS = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def check_memory(required_bytes: float, description: str, hint: str) -> None:
    """Raise MemoryError if `required_bytes` are not available, before the OS kills the process."""
    if required_bytes > 2**26 and required_bytes > get_available_bytes():
        gc.collect()
        if required_bytes > (free := get_available_bytes()):
            raise MemoryError(
                f"{description} {required_bytes / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB are "
                f"free. {hint}"
            )


def get_available_bytes() -> int:
    """Return the free memory, within the limit of a container or batch job if there is one."""
    return max(0, min([psutil.virtual_memory().available, *_read_cgroup_allowances()]))


def _read_cgroup_allowances() -> Iterator[int]:
    """Yield the unused bytes under each limit on this process's cgroup and its ancestors."""
    for line in (
        CGROUP_MEMBERSHIP_FILE.read_text().splitlines() if CGROUP_MEMBERSHIP_FILE.exists() else ()
    ):
        _, controller, group = line.split(":", 2)
        if controller in _CGROUP_FIELDS:
            limit_file, usage_key = _CGROUP_FIELDS[controller]
            leaf = Path(group.lstrip("/"))
            for directory in (CGROUP_ROOT / controller / level for level in (leaf, *leaf.parents)):
                with suppress(OSError, ValueError, KeyError):  # no limit: no file, or "max"
                    usage = dict(
                        map(str.split, (directory / "memory.stat").read_text().splitlines())
                    )
                    yield int((directory / limit_file).read_text()) - int(usage[usage_key])
