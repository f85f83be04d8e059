"""Fingerprints of user code."""

import importlib
import os
import subprocess
import sys

import pytest

from adjpossible.support import libraries
from adjpossible.support.hashing import compute_fingerprint

IMPORTS = "import enum, functools, math, networkx as nx, numpy as np, pandas as pd\n"
EDITS = [  # each defines f, and then has its first text replaced by its second
    ("def f(rho, nu): return rho / nu", "rho, nu): return rho / nu", "nu, rho): return nu / rho"),
    ("def f(): return 1", "1", "1.0"),
    ("def f(): return 0.1", "0.1", "0.10000000000000002"),
    ("g = np.sin\ndef f(): return g(1)", "np.sin", "math.sin"),
    ("g = {'a': 1, 'b': 2}\ndef f(): return list(g)", "'a': 1, 'b': 2", "'b': 2, 'a': 1"),
    ("g = {'a': 1}.get\ndef f(): return g('a')", "1", "2"),
    ("g = {'x', 'y', 'z'}\ndef f(): return 'x' in g or 'x' in {'v', 'w'}", "'z'", "'q'"),
    ("g = [*range(500), lambda: 7]\ndef f(): return g", "7", "8"),
    ("g = [*range(500), 7]; g.append(g)\ndef f(): return g", "7", "8"),
    ("g = nx.path_graph(200); g[0][1]['w'] = 7\ndef f(): return g", "7", "8"),
    ("g = nx.path_graph(3); g.nodes[0]['w'] = 7\ndef f(): return g", "7", "8"),
    ("g = pd.DataFrame({'u': [1], 'v': ['t']})\ndef f(): return g", "'u'", "'w'"),
    ("g = np.float32(7)\ndef f(): return g", "7", "8"),
    ("class G(enum.Enum): A = 7\ng = G.A\ndef f(): return g.value", "7", "8"),
    ("def f(): return f.bar\nf.bar = 7", "7", "8"),
    ("g = 7\ndef f(): return [g for _ in 'a']", "7", "8"),
    ("def g(): return 7\ndef f(): return globals()['g']()", "7", "8"),
    ("@functools.cache\ndef g(): return 7\ndef f(): return g()", "7", "8"),
    ("f = np.vectorize(lambda x: 7)", "7", "8"),
    ("class f:\n @staticmethod\n def g(): return 7", "7", "8"),
    ("class f:\n @functools.cached_property\n def g(self): return 7", "7", "8"),
    ("def d(g): return functools.wraps(g)(lambda: 7 * g())\nclass f:\n @d\n def g(): 1", "7", "8"),
]


def fingerprint_source(source):
    exec(IMPORTS + source, namespace := {"__name__": "script"})
    return compute_fingerprint(namespace["f"])


@pytest.mark.parametrize(("source", "old", "new"), EDITS)
def test_fingerprint_detects_edit_and_ignores_comment(source, old, new):
    assert (
        fingerprint_source(source)
        == fingerprint_source(f"# note\n\n{source}")
        != fingerprint_source(source.replace(old, new))
    )


def test_global_named_like_attribute_is_ignored():
    source = "distinct = 7\ndef f(model): return model.distinct"
    assert fingerprint_source(source) == fingerprint_source(source.replace("7", "8"))


def test_fingerprint_includes_argv_and_environment_when_read(monkeypatch):
    source = "import os, sys\ndef f(): return sys.argv[1], os.environ.get('RHO')"
    fingerprints = [fingerprint_source(source)]
    for name in "UNREAD", "RHO":
        monkeypatch.setenv(name, "8")
        fingerprints.append(fingerprint_source(source))
    monkeypatch.setattr(sys, "argv", ["script", "8"])
    assert fingerprints[0] == fingerprints[1] != fingerprints[2] != fingerprint_source(source)


def test_fingerprint_is_equal_across_processes():
    script = (
        "from tests.support.test_hashing import *\n"
        "for edit in EDITS: print(fingerprint_source(edit[0]))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.split() == [fingerprint_source(source) for source, *_ in EDITS]


@pytest.fixture
def package(tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/__init__.py").touch()
    (tmp_path / "mine/settings.py").write_text("rho, unread = 8, 1")
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("mine.settings")
    del sys.modules["mine"], sys.modules["mine.settings"]


@pytest.mark.parametrize(
    "source",
    [
        "import mine.settings\ndef f(): return mine.settings.rho",
        "import mine.settings as s\ndef f(name): return getattr(s, name)",
        "def f():\n from mine import settings\n return settings.rho",
    ],
)
def test_fingerprint_follows_user_modules(source, package):
    before = fingerprint_source(source)
    package.rho = 3
    assert fingerprint_source(source) != before


def test_unread_module_attributes_are_ignored(package):
    before = fingerprint_source(source := "import mine.settings\ndef f(): return mine.settings.rho")
    package.unread = 2
    assert fingerprint_source(source) == before


def test_library_is_identified_by_release(package, tmp_path):
    def install_record(record):
        (tmp_path / "mine-1.dist-info/RECORD").write_text(record)
        libraries._find_release.cache_clear()
        libraries._read_install_records.cache_clear()
        return libraries.get_library_release("mine.settings")

    (tmp_path / "mine-1.dist-info").mkdir()
    assert install_record("__editable__.mine-1.pth,sha256=a,1\n") is None
    source, fingerprints = "import mine.settings\ndef f(): return mine.settings.rho", []
    for package.rho, file_hash in (1, "a"), (2, "a"), (2, "b"):
        assert install_record(f"mine/settings.py,sha256={file_hash},1\n")
        fingerprints.append(fingerprint_source(source))
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


@pytest.mark.parametrize(
    "source",
    [
        "class f:\n rho: float = 8\n def copies(self, draw: Undefined) -> float: return 7",
        "import dataclasses\n@dataclasses.dataclass\nclass f:\n rho: float = 7",
        "g = frozendict(rho=7)\ndef f(): return g",
    ],
)
def test_fingerprint_ignores_line_numbers_of_annotated_classes(source):
    assert (
        fingerprint_source(source)
        == fingerprint_source(f"\n\n{source}")
        != fingerprint_source(source.replace("7", "9"))
    )


@pytest.mark.parametrize(
    "source",
    [
        "lazy from mine.settings import rho\ndef f(): return rho",
        "lazy import mine.settings\ndef f(): return mine.settings.rho",
        "lazy import absent, mine.settings as s\ndef f(): return s.rho or absent",
    ],
)
def test_fingerprint_follows_lazy_imports(source, package):
    before = fingerprint_source(source)
    assert before == fingerprint_source(source.replace("lazy ", "lazy " * ("absent" in source)))
    package.rho = 3
    assert fingerprint_source(source) != before
