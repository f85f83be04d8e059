"""The cache of machine code, on a small package that each test writes."""

import errno
import importlib
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

import numba
import pytest

from adjpossible.support import jit

FILES = {
    "__init__.py": "",
    "constants.py": "STEP = 1",
    "unrelated.py": "OTHER = 1",
    "inner/__init__.py": "from .steps import step",
    "inner/steps.py": """
import numba
from .. import constants
@numba.njit
def step(x):
    return x + constants.STEP
""",
    "entry.py": """
from typing import TYPE_CHECKING
from adjpossible.support.jit import compile_cached
from .inner import step
if TYPE_CHECKING:
    from . import unrelated
@compile_cached
def double(x):
    return 2 * step(x)
""",
}


class Package:
    def __init__(self, directory):
        self.directory = directory
        (directory / "inner").mkdir(parents=True)
        for name, source in FILES.items():
            (directory / name).write_text(source)

    def edit(self, name, old, new):
        (self.directory / name).write_text(FILES[name].replace(old, new))

    def import_fresh(self, module="entry"):
        """Import it as a new process would."""
        for name in [name for name in sys.modules if name.startswith(self.directory.name)]:
            del sys.modules[name]
        jit._hash_sources.cache_clear()
        jit._scan_file.cache_clear()
        jit._START_TIME = time.time()
        return importlib.import_module(f"{self.directory.name}.{module}")

    def call(self, argument=1):
        """The result in a new process, and whether it came from the cache."""
        double = self.import_fresh().double
        return double(argument), bool(double.stats.cache_hits)


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(jit, "_START_TIME", jit._START_TIME)
    return Package(tmp_path / f"package_{uuid.uuid4().hex}")


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("entry.py", "2 *", "3 *"), (6, False)),
        (("inner/steps.py", "x +", "x -"), (0, False)),
        (("constants.py", "1", "5"), (12, False)),
        (("unrelated.py", "1", "5"), (4, True)),
    ],
)
def test_an_edit_invalidates_only_dependent_functions(package, edit, expected):
    assert package.call() == (4, False)
    package.edit(*edit)
    assert package.call() == expected
    assert package.call() == (expected[0], True)
    assert len(list(package.directory.rglob("*.nbc"))) == 1


def test_an_edit_under_a_running_process_is_not_cached(package):
    package.import_fresh("constants")
    time.sleep(0.02)  # files have coarse modification times
    package.edit("constants.py", "1", "5")
    assert importlib.import_module(f"{package.directory.name}.entry").double(1) == 4
    assert package.call() == (12, False)


@pytest.mark.parametrize(
    "corrupt",
    [lambda code: b"", lambda code: code[:-99], lambda code: code[:999] + b"?" * 9 + code[1008:]],
)
def test_a_corrupt_file_is_recompiled(package, corrupt):
    package.call()
    [file] = package.directory.rglob("*.nbc")
    file.write_bytes(corrupt(file.read_bytes()))
    assert [package.call(), package.call()] == [(4, False), (4, True)]


def test_a_full_disk_is_tolerated_and_leaves_no_file(package, monkeypatch):
    def fail_to_write(file, content):
        file.touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fail_to_write)
        assert package.call() == (4, False)
    assert not list(package.directory.glob("__pycache__/*"))
    assert [package.call(), package.call()] == [(4, False), (4, True)]


def test_concurrent_writers_keep_both_signatures(package, monkeypatch):
    first, second, replace = (
        package.import_fresh().double,
        package.import_fresh().double,
        Path.replace,
    )

    def replace_after_other_writer(source, target):
        monkeypatch.setattr(Path, "replace", replace)
        assert (second(0.25), second(1)) == (2.5, 4)
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_after_other_writer)
    assert first(1) == 4
    assert [package.call(1), package.call(0.25)] == [(4, True), (2.5, True)]


def test_code_with_bounds_checks_is_cached_separately(package, monkeypatch):
    package.call()
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", not numba.config.BOUNDSCHECK)
    assert package.call() == (4, False)


def test_compiled_function_resolves_lazy_globals(package):
    package.edit("entry.py", "from .inner", "lazy from .inner")
    assert package.call() == (4, False)


def test_model_runs_when_all_imports_are_lazy():
    script = """
import adjpossible as ap
model = ap.UrnModel(rng=1).run(200)
print(list(model.history), ap.heaps(model).table)
"""
    outputs = [
        subprocess.check_output([sys.executable, *options, "-c", script], text=True)
        for options in ([], ["-X", "lazy_imports=all"])
    ]
    assert outputs[0] == outputs[1]


def test_a_bounded_cache_evicts_its_oldest_entries(package, monkeypatch):
    monkeypatch.setattr(jit, "MAX_ENTRY_COUNT", 4)
    cache = jit.FileCache(package.import_fresh().double.py_func, "entries")
    for key in range(5):
        cache.save(key, b"code")
        time.sleep(0.02)  # files have coarse modification times
    assert [cache.load(key) for key in range(5)] == [None, None, None, b"code", b"code"]
