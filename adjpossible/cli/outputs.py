"""The command's output files: their paths are validated before any work, and writes are atomic."""

import os
import tempfile
from argparse import Namespace
from collections.abc import Callable
from itertools import combinations, count
from pathlib import Path

from ..support.files import check_output_path, write_atomically
from .inputs import is_saved_run
from .options import UsageError, reject_options, reject_pairs
from .startup import preload_modules
from .terminal import exit_on_interrupt, strip_control_codes, write_stdout
lazy from ..model import UrnModel
lazy from ..report.figure import render_figure
lazy from ..report.formats import render_csv, render_html, render_json, render_text
lazy from ..report.results import Report

FIGURE_FORMATS = "png", "pdf", "svg"


class OutputWriter:
    """Writes the output of one command.

    Args:
        options: The command's options.
        **default_names: The file name for the `figure` and, if it is written by default, for the
            `report`.

    Raises:
        UsageError: If output paths conflict with each other or with an input.
        OSError: If a path exists or cannot be written.
    """

    def __init__(self, options: Namespace, **default_names: str) -> None:
        reject_pairs(options, ("--figure", "--no-figure"), ("--report", "--no-report"))
        self._options = options
        self._written: dict[str, str] = {}
        self._input_paths = [*options.files, *filter(None, [getattr(options, "script", None)])]
        self._explicit_paths: dict[str, Path] = {
            kind: path
            for kind in ("figure", "report", "tables", "save")
            if (path := getattr(options, kind))
        }
        self._default_names = {
            kind: name
            for kind, name in default_names.items()
            if kind not in self._explicit_paths and not getattr(options, f"no_{kind}")
        }
        self._figure_format = (options.figure.suffix[1:] if options.figure else "png").lower()
        if self._figure_format not in FIGURE_FORMATS:
            raise UsageError(f"--figure must end in .png, .pdf or .svg, unlike {options.figure}.")
        if not self._default_names:
            reason = "applies to files with default names, and there are none"
            reject_options(options, ["--out"], reason)
        for (kind, path), (other_kind, other_path) in combinations(self._explicit_paths.items(), 2):
            if _is_replaced_by(path, other_path, is_tree=other_kind == "save"):
                raise UsageError(f"--{kind} and --{other_kind} have the same path. Change one.")
        for kind, path in self._explicit_paths.items():
            self._validate_path(kind, path)
        if options.out and options.out.is_dir():
            check_output_path(options.out / "any", overwrite=True)
        elif options.out:
            check_output_path(options.out, option="a directory")

    def save_run(self, model: UrnModel) -> None:
        """Save `model` if --save was given."""
        if path := self._explicit_paths.get("save"):
            model.save(path, overwrite=self._options.overwrite)
            self._written["run"] = str(path)

    def write_report(self, report: Report) -> None:
        """Print `report` and write its files. The text comes first, since plots take longer."""
        with exit_on_interrupt():
            if not self._options.json:
                write_stdout(render_text(report))
            contents = {
                kind: self._render_file(report, kind)
                for kind in ("figure", "report")
                if kind in self._explicit_paths | self._default_names
            }
        for kind, path in (self._choose_default_paths() | self._explicit_paths).items():
            if kind == "tables":
                self._write_tables(report, path)
            elif kind in contents:
                self._write_file(path, contents[kind])
            self._written.setdefault("run" if kind == "save" else kind, str(path))
        if self._options.json:
            write_stdout(render_json(report, written=self._written))
        elif self._written:
            lines = [f"Wrote the {kind}: {path}" for kind, path in self._written.items()]
            write_stdout("\n".join(["", *map(strip_control_codes, lines)]))

    def _validate_path(self, kind: str, path: Path) -> None:
        if any(_is_replaced_by(source, path, kind == "save") for source in self._input_paths):
            raise UsageError(f"--{kind} {path} would replace an input file. Change the path.")
        if kind == "tables" and path.is_dir() and not any(path.iterdir()):
            path = path / "any"
        check_output_path(path, self._options.overwrite, "--overwrite")
        types: dict[str, tuple[str, Callable[[Path], bool]]] = {
            "save": ("a saved run", is_saved_run),
            "tables": ("a directory", Path.is_dir),
        }
        expected, is_expected = types.get(kind, ("a file", Path.is_file))
        if path.exists() and not is_expected(path):
            raise FileExistsError(f"--{kind} can replace only {expected}, and {path} is not one.")

    def _render_file(self, report: Report, kind: str) -> bytes:
        preload_modules("report.figure")
        return (
            render_figure(report, self._figure_format) if kind == "figure" else render_html(report)
        )

    def _choose_default_paths(self) -> dict[str, Path]:
        """Return the default paths, with the lowest numeric suffix at which all are available."""
        if not self._default_names:
            return {}
        directory = self._options.out or Path()
        directory.mkdir(exist_ok=True)
        if not os.access(directory, os.W_OK):  # a read-only --out was already rejected
            directory = Path(tempfile.mkdtemp(prefix="adjpossible-"))
        reserved = {path.resolve() for path in [*self._explicit_paths.values(), *self._input_paths]}

        def is_available(path: Path) -> bool:
            is_replaceable = self._options.overwrite and path.is_file()
            return path.resolve() not in reserved and (is_replaceable or not os.path.lexists(path))

        def add_suffix(number: int) -> dict[str, Path]:
            suffix = f"-{number}" if number > 1 else ""
            paths = {kind: directory / name for kind, name in self._default_names.items()}
            return {kind: path.with_stem(path.stem + suffix) for kind, path in paths.items()}

        candidates = map(add_suffix, count(1))
        return next(paths for paths in candidates if all(map(is_available, paths.values())))

    def _write_tables(self, report: Report, directory: Path) -> None:
        directory.mkdir(exist_ok=True)
        tables = report.tables
        for filename in tables:
            self._validate_path("overwrite", directory / filename)
        for filename, table in tables.items():
            self._write_file(directory / filename, render_csv(table))

    def _write_file(self, path: Path, content: bytes) -> None:
        with write_atomically(path, self._options.overwrite) as temporary_path:
            temporary_path.write_bytes(content)


def _is_replaced_by(path: Path, target: Path, is_tree: bool) -> bool:
    """Return whether writing `target`, with all below it if `is_tree`, would replace `path`."""
    path, target = path.resolve(), target.resolve()
    return path == target or (is_tree and path.is_relative_to(target))
