"""Atomic writes of files and directories."""

import os
import platform
import re
import secrets
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

PathLike = str | os.PathLike[str]

_HOST_ID = f"{zlib.crc32(platform.node().encode()):08x}"
_STAGING_NAME = re.compile(r"\.draft-(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-[0-9a-f]{8}")
_STALE_AFTER_SECONDS = 24 * 3600


def check_output_path(
    path: PathLike, overwrite: bool = False, option: str = "overwrite=True"
) -> Path:
    """Return `path`, expanded, if it can be created or if `overwrite` allows replacing it.

    `option` is the caller's name for `overwrite`, for the error message.
    """
    target = Path(path).expanduser()
    if os.path.lexists(target) and not overwrite:
        raise FileExistsError(f"{target} exists already. Choose another path, or pass {option}.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The directory {target.parent} does not exist. Create it first.")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"The directory {target.parent} is read-only. Choose another path.")
    return target


@contextmanager
def write_atomically(path: PathLike, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path with the same name, which becomes `path` if the block succeeds."""
    recover_interrupted_writes(Path(path).expanduser().parent)
    target = check_output_path(path, overwrite)
    # Not a TemporaryDirectory: on Windows, files created in one keep its private ACL.
    staging = target.parent / f".draft-{_HOST_ID}-{os.getpid()}-{secrets.token_hex(4)}"
    temporary_path, backup_path = staging / "new" / target.name, staging / "old" / target.name
    try:
        temporary_path.parent.mkdir(parents=True)
        yield temporary_path
        check_output_path(target, overwrite)
        if temporary_path.is_dir() and target.is_dir():  # rename cannot replace a full directory
            backup_path.parent.mkdir()
            target.rename(backup_path)
        temporary_path.replace(target)
    finally:
        _remove_staging_directory(staging)


def _remove_staging_directory(staging: Path) -> None:
    """Restore a backup whose target was never replaced, then delete `staging`."""
    for backup_path in staging.glob("old/*"):
        if not os.path.lexists(target := staging.parent / backup_path.name):
            backup_path.rename(target)
    shutil.rmtree(staging, ignore_errors=True)


def recover_interrupted_writes(directory: Path) -> None:
    """Roll back the atomic writes in `directory` whose process was killed.

    A process on another host cannot be queried, so its write is rolled back by age: after a minute
    if it was between its two renames, and otherwise after a day.
    """
    with suppress(OSError):
        for match in filter(None, map(_STAGING_NAME.fullmatch, os.listdir(directory))):
            staging = directory / match.string
            if match["host"] == _HOST_ID:
                is_stale = not psutil.pid_exists(int(match["pid"]))
            else:
                timeout = 60 if (staging / "old").exists() else _STALE_AFTER_SECONDS
                is_stale = time.time() - staging.stat().st_mtime > timeout
            if is_stale and not (staging.is_symlink() or (staging / "old").is_symlink()):
                _remove_staging_directory(staging)
