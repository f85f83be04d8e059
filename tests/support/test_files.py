"""Atomic writes."""

import os
import subprocess
import sys

import pytest

from adjpossible.support import files
from adjpossible.support.files import write_atomically

KILLED_WRITER_SCRIPT = """
import os, pathlib, sys
from adjpossible.support.files import write_atomically
pathlib.Path.replace = lambda *_: os._exit(9)  # no clean-up, as in a kill
with write_atomically(sys.argv[1], overwrite=True) as draft:
    draft.mkdir()
    (draft / "table").write_text("new")
"""


def write_file(path, overwrite=False):
    with write_atomically(path, overwrite) as temporary_path:
        temporary_path.write_text("text")


def test_next_write_restores_directory_after_kill(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/table").write_text("old")
    assert (
        subprocess.run([sys.executable, "-c", KILLED_WRITER_SCRIPT, tmp_path / "run"]).returncode
        == 9
    )
    assert [path.name[:7] for path in tmp_path.iterdir()] == [".draft-"]
    write_file(tmp_path / "other")
    assert sorted(os.listdir(tmp_path)) == ["other", "run"]
    assert (tmp_path / "run/table").read_text() == "old"


def test_active_writes_and_user_directories_are_preserved(tmp_path, monkeypatch):
    (tmp_path / ".draft-chapter").mkdir()
    os.utime(tmp_path / ".draft-chapter", (0, 0))
    with write_atomically(tmp_path / "slow") as temporary_path:
        temporary_path.write_text("text")
        write_file(tmp_path / "this host")
        monkeypatch.setattr(files, "_HOST_ID", "0" * 8)
        write_file(tmp_path / "other host")
    assert sorted(os.listdir(tmp_path)) == [".draft-chapter", "other host", "slow", "this host"]


def test_stale_write_of_other_host_is_removed(tmp_path):
    (staging := tmp_path / f".draft-00000000-{os.getpid()}-0123abcd").mkdir()
    os.utime(staging, (0, 0))
    write_file(tmp_path / "file")
    assert os.listdir(tmp_path) == ["file"]


def test_cleanup_does_not_follow_symlinks(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes").touch()
    (staging := tmp_path / ".draft-00000000-1-0123abcd").mkdir()
    (staging / "old").symlink_to(tmp_path / "mine")
    os.utime(staging, (0, 0))
    write_file(tmp_path / "file")
    assert (tmp_path / "mine/notes").exists()


def test_staging_directory_has_default_permissions(tmp_path):
    """On Windows, files inherit the private ACL of a directory with mode 0o700."""
    (tmp_path / "usual").mkdir()
    with write_atomically(tmp_path / "file") as temporary_path:
        temporary_path.touch()
        modes = {
            directory.stat().st_mode
            for directory in temporary_path.parents
            if tmp_path in directory.parents
        }
    assert modes == {(tmp_path / "usual").stat().st_mode}


def test_failed_write_preserves_old_file(tmp_path):
    write_file(tmp_path / "file")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write_file(tmp_path / "file")
    with (
        pytest.raises(KeyboardInterrupt),
        write_atomically(tmp_path / "file", True) as temporary_path,
    ):
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["text"]
