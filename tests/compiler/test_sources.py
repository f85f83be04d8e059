"""Hooks compile wherever their source can be verified, and are loaded from the disk cache."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import adjpossible as ap
from adjpossible.support.pickling import pickle_with_code
from tests.compiler.harness import compile_hook, execute_cell, run_hook

CLASS = """
import math
import adjpossible as ap
class Custom(ap.Reinforcement):
    def copies(self, draw):
        return math.sqrt(16) + draw.count

"""
REPORT = "print('compiled:', ap.UrnModel(reinforcement=Custom()).run(10).compiled)\n"


def run_python(*arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(Path(ap.__file__).parents[1])}
    command = [sys.executable, "-W", "error", *arguments]
    result = subprocess.run(command, capture_output=True, env=environment, **options)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode()


def test_a_hook_compiles_in_the_repl():
    assert "compiled: True" in run_python("-i", input=(CLASS + REPORT).encode())


def test_a_hook_compiles_with_lazy_imports_and_python_c():
    script = CLASS.replace("import math", "lazy import math") + REPORT
    assert "compiled: True" in run_python("-c", script)


def test_a_hook_compiles_in_ipython():
    pytest.importorskip("IPython")
    shell = "from IPython import InteractiveShell; InteractiveShell.instance().run_cell(%r)"
    assert "compiled: True" in run_python("-c", shell % (CLASS + REPORT))


def test_a_class_from_a_namespace_without_a_name_can_use_super():
    source = "class Custom(ap.ConstantReinforcement):\n copies = lambda s, d: super().copies(d) + 1"
    assert run_hook(compile_hook(execute_cell(source, {"ap": ap})["Custom"](2))) == 3


def test_a_job_carries_the_source_of_a_notebooks_hook():
    strategy = execute_cell(CLASS, {"__name__": "notebook"})["Custom"]()
    script = (
        "import pickle, sys, adjpossible as ap\n"
        "Custom = type(pickle.load(sys.stdin.buffer))\n" + REPORT
    )
    assert "compiled: True" in run_python("-c", script, input=pickle_with_code(strategy))


def test_an_edited_file_is_not_compiled_in_place_of_the_running_code(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text(CLASS)
    strategy = runpy.run_path(path)["Custom"]()
    path.write_text(CLASS.replace("16", "25"))
    assert "source is unavailable or has changed" in str(compile_hook(strategy).failure)
    assert run_hook(compile_hook(runpy.run_path(path)["Custom"]())) == 5


def test_a_hook_without_source_is_interpreted():
    exec(CLASS, namespace := {"__name__": "generated"})
    model = ap.UrnModel(reinforcement=namespace["Custom"]())
    with pytest.warns(ap.InterpretedWarning, match="source is unavailable"):
        model.run(10)
    assert (model.compiled, model.draws) == (False, 10)


def test_another_process_loads_the_cached_code_with_its_own_names_and_values():
    script = """
import adjpossible as ap, sys
from adjpossible.engine.compiler import linker
if sys.argv[1] == "3":
    linker._compile = None
    ap.UrnModel().world.values["another name"][0] = 1
class Custom(ap.Reinforcement):
    rho = int(sys.argv[1])
    def copies(self, draw):
        draw.world.values["sum"][0] += self.rho
        return draw.rng.poisson(self.rho)
print(ap.UrnModel(reinforcement=Custom()).run(10).world.values["sum"][0])
"""
    assert [run_python("-c", script, rho).strip() for rho in "23"] == ["20.0", "30.0"]
