"""Execution of a user's Python script."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from typing import Any

from ..errors import AdjpossibleError


class ScriptError(AdjpossibleError, ValueError):
    """A user's script raised an exception, or does not define what it must."""


def run_script(path: Path) -> dict[str, Any]:
    """Execute a script with its directory on `sys.path`, and return its globals.

    Raises:
        FileNotFoundError: If `path` is not a file.
        ScriptError: If the script raises an exception or exits.
    """
    if not path.is_file():
        raise FileNotFoundError(f"The script {str(path)!r} does not exist.")
    path = path.resolve()
    # `runpy` would leave `__spec__` None, which makes `linecache` warn on every traceback.
    name = f"<script {path.stem.replace('.', '_')}>"
    spec = spec_from_loader(name, SourceFileLoader(name, str(path)))  # type: ignore[arg-type]
    assert spec is not None
    sys.path.insert(0, str(path.parent))
    # Dataclasses look the module up while it runs. Once it is removed, cloudpickle copies its
    # classes by value.
    module = sys.modules[name] = module_from_spec(spec)
    try:
        with locate_script_errors(path):
            exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    finally:
        del sys.modules[name]
    return vars(module)


@contextmanager
def locate_script_errors(path: Path) -> Iterator[None]:
    """Re-raise an exception that passed through the script as a `ScriptError` with its line."""
    filename = str(path.resolve())
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == filename]
        message = str(error)
        if isinstance(error, SyntaxError) and error.filename == filename:
            lines, message = [error.lineno or 1], error.msg
        if not lines:
            raise
        cause = " ".join([f"{type(error).__name__}:", message, *getattr(error, "__notes__", [])])
        raise ScriptError(f"{path.name}, line {lines[-1]}: {' '.join(cause.split())}") from error
