"""The manual's examples print what it shows, its links resolve, and it lists every public name."""

import ast
import doctest
import platform
import re
import textwrap
from pathlib import Path

import pandas as pd
import pytest
from matplotlib import pyplot

import adjpossible as ap
from tests.compiler.harness import execute_cell
from tests.doc_examples import EXAMPLE, ROOT, run_examples

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [it for it in PAGES if EXAMPLE.search(it.read_text("utf-8"))], ids=lambda it: it.name
)
def test_examples_print_the_documented_output(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text("utf-8")
    actual = run_examples(text)
    pyplot.close("all")
    # The tutorial analyzes Python's own help text, which changes with each release.
    version = re.search(r"these are from Python ([\d.]+\d)", text)
    if version and version[1] != platform.python_version():
        pytest.skip(f"the examples run, but the page shows the outputs of Python {version[1]}")
    assert actual.splitlines() == text.splitlines()


def test_a_wrong_documented_output_is_detected():
    template = "```python\nprint(1 + 1)\n```\n\n```text\n{}\n```"
    assert run_examples(template.format(3)) == template.format(2)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_lists_every_public_name():
    entries = re.findall(r"^::: (\S+)", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE)
    listed = {part for entry in entries for part in entry.split(".")}
    assert {*ap.__all__, *ap.theory.__all__} - listed == set()


def test_recipes_have_under_25_lines():
    recipes = EXAMPLE.finditer((ROOT / "docs/recipes.md").read_text("utf-8"))
    assert max(recipe["code"].count("\n") for recipe in recipes) < 25


def list_docstring_examples():
    for path in sorted((ROOT / "adjpossible").rglob("*.py")):
        if path.parent.name == "viz":  # its examples start a server
            continue
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            is_definition = isinstance(node, ast.FunctionDef | ast.ClassDef)
            docstring = ast.get_docstring(node) if is_definition else None
            if docstring and (">>>" in docstring or "```python" in docstring):
                yield pytest.param(docstring, id=node.name)


@pytest.mark.parametrize("docstring", list(list_docstring_examples()))
def test_docstring_examples_run(docstring, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {name: getattr(ap, name) for name in ap.__all__}
    namespace |= {"__name__": __name__, "ap": ap, "pd": pd, "Path": Path}
    for code in re.findall(r"```python\n(.*?) *```", docstring, re.DOTALL):
        execute_cell(textwrap.dedent(code), namespace)
    examples = doctest.DocTestParser().get_doctest(docstring, namespace, "example", None, None)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    pyplot.close("all")
    assert results.failed == 0
