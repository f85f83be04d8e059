"""The output directory of a sweep: `study.json` and the append-only log `runs.jsonl`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, ParameterError, UnsupportedFileError
from ..support.files import PathLike, check_output_path, write_atomically

FORMAT = 2
MIGRATED_VERSION = "0.1.0, format 1"  # the `version` of a run that was migrated from format 1

type Rows = list[dict[str, Any]]
type Point = dict[str, Any]
type RunKey = tuple[str, int]  # the point's id and the replicate


@dataclass
class RunRecord:
    """A finished run.

    Attributes:
        point: The parameter values. Those that JSON cannot hold are strings.
        rows: The measurements.
        version: The adjpossible version that last executed the run. None in format 1.
        fingerprints: Those of the code that is known to produce `rows`.
        has_legacy_id: Whether the point's id hashes any lambda or closure by its bytecode.
    """

    point: Point
    rows: Rows
    version: str | None
    fingerprints: set[str]
    has_legacy_id: bool

    @property
    def is_reproducible(self) -> bool:
        """Whether this release derives the same history from the run's seed."""
        return self.version not in (None, MIGRATED_VERSION)


class SweepStore:
    """The finished runs of a sweep, in memory and in `directory` unless that is None.

    Attributes:
        header: The contents of `study.json`: `format`, `rng`, `draws` and `parameters`.
        runs: The records by point id, then by replicate.
        aliases: For a point's current id, the legacy id under which its runs are stored.
    """

    def __init__(self, directory: PathLike | None) -> None:
        self.directory = None if directory is None else Path(directory).expanduser()
        self.header: dict[str, Any] = {}
        self.runs: defaultdict[str, dict[int, RunRecord]] = defaultdict(dict)
        self.aliases: dict[str, str] = {}
        self._is_header_written = self._has_partial_line = False
        if self.directory is not None and (self.directory / "study.json").is_file():
            self._load(self.directory)

    @property
    def seed(self) -> int:
        """The root seed."""
        return int(self.header["rng"])

    def bind_study(self, header: dict[str, Any], use_stored_seed: bool) -> None:
        """Set the header of a new store, or verify that it matches the stored one."""
        directory = self.directory
        if self.header:
            for name, value in header.items():
                stored = self.header.get(name)
                if stored != value and not (name == "rng" and use_stored_seed):
                    raise ParameterError(
                        f"out='{directory}' belongs to another study: it has {name}={stored}, "
                        f"not {value}. Use another output directory.",
                        "out",
                    )
        elif directory is not None and not directory.exists():
            check_output_path(directory)
        elif directory is not None and (not directory.is_dir() or any(directory.glob("[!.]*"))):
            raise FileExistsError(
                f"out='{directory}' exists but has no study.json; expected a new or empty "
                "directory."
            )
        self.header = {"format": FORMAT} | header | self.header | {"format": FORMAT}

    def get_run(self, key: RunKey) -> RunRecord | None:
        return self.runs[key[0]].get(key[1])

    def add_run(
        self, key: RunKey, point: Point, rows: Rows, version: str | None, fingerprint: str
    ) -> None:
        run = {"point": point, "replicate": key[1], "rows": rows, "id": key[0]}
        self._append(run | {"version": version, "code": fingerprint, "id_version": 2})

    def add_fingerprint(self, point_id: str, old: str, new: str) -> None:
        """Make fingerprint `new` valid for each run of the point for which `old` is valid."""
        runs = self.runs[point_id].values()
        if any(old in run.fingerprints and new not in run.fingerprints for run in runs):
            self._append({"id": point_id, "code": new, "same_as": old})

    def add_alias(self, point_id: str, legacy_id: str) -> None:
        self._append({"id": legacy_id, "alias": point_id})

    def _append(self, record: dict[str, Any]) -> None:
        self._apply(record)
        if self.directory is None:
            return
        if not self._is_header_written:  # deferred, so that a sweep without results writes nothing
            self.directory.mkdir(exist_ok=True)
            with write_atomically(self.directory / "study.json", overwrite=True) as temporary_path:
                temporary_path.write_text(json.dumps(self.header, indent=2) + "\n", "utf-8")
            self._is_header_written = True
        line = json.dumps(record, default=_encode_parameter, skipkeys=True)
        with (self.directory / "runs.jsonl").open("a", encoding="utf-8") as file:
            file.write("\n" * self._has_partial_line + line + "\n")
        self._has_partial_line = False

    def _apply(self, record: dict[str, Any]) -> None:
        runs = self.runs[record["id"]]
        if "rows" in record:
            version, has_legacy_id = record.get("version"), "id_version" not in record
            run = RunRecord(
                record["point"], record["rows"], version, {record["code"]}, has_legacy_id
            )
            previous = runs.get(record["replicate"])
            if previous and previous.version == version:
                run.fingerprints |= previous.fingerprints
            runs[record["replicate"]] = run
        elif "same_as" in record:
            for run in runs.values():
                if record["same_as"] in run.fingerprints:
                    run.fingerprints.add(record["code"])
        elif "alias" in record:
            self.aliases[record["alias"]] = record["id"]

    def _load(self, directory: Path) -> None:
        try:
            self.header = json.loads((directory / "study.json").read_bytes())
            int(self.header["rng"])
        except ValueError, KeyError, TypeError:
            raise DataError(
                f"{directory / 'study.json'} is corrupt or is not a sweep header: expected a JSON "
                "object with an integer 'rng'."
            ) from None
        if (stored_format := self.header.get("format")) not in (1, FORMAT):
            raise UnsupportedFileError(
                f"{directory} has sweep format {stored_format}; this release reads formats up to "
                f"{FORMAT}. Upgrade adjpossible."
            )
        self._is_header_written = stored_format == FORMAT
        with suppress(FileNotFoundError), (directory / "runs.jsonl").open("rb") as file:
            for line in file:
                self._has_partial_line = not line.endswith(b"\n")
                with suppress(ValueError, KeyError, TypeError):  # truncated; the run is repeated
                    self._apply(json.loads(line))


def _encode_parameter(value: Any) -> Any:
    if isinstance(value, frozendict):
        return dict(value)
    return value.item() if isinstance(value, np.integer | np.floating | np.bool_) else str(value)


def build_table(runs: Iterable[tuple[Point, int, Rows]], seed: int) -> pd.DataFrame:
    """Return the result table for `(point, replicate, rows)` triples."""
    runs = list(runs)
    parameters = dict.fromkeys(name for point, _, _ in runs for name in point)
    table = pd.DataFrame(
        {**parameters, **row, **point, "replicate": replicate}
        for point, replicate, rows in runs
        for row in rows
    )
    leading = [*parameters, "replicate"]
    measured = sorted((name for name in table if name not in leading), key="error".__eq__)
    table = table.reindex(columns=leading + measured)
    table.attrs["seed"] = seed
    return table


def read_sweep(out: PathLike) -> pd.DataFrame:
    """Read the stored rows of a sweep of any release, without running or needing its code.

    The directory is not modified, so a sweep that is still running can be read.

    Args:
        out: The directory that was passed to `sweep` as `out`.

    Returns:
        The table that `sweep` returns, with every stored run, sorted by parameter values and
        replicate. Parameter values that JSON cannot hold, such as strategies and graphs, are
        strings. Failed runs are not stored. The root seed is in `attrs["seed"]`.

    Raises:
        FileNotFoundError: If `out` has no `study.json`.
        DataError: If `study.json` is corrupt or has a newer format.

    Example:
        >>> def build(rng, nu):
        ...     return presets.triggering(nu=nu, rng=rng)
        >>> _ = sweep(build, {"nu": [2, 4]}, 3, 100, lambda model: model.distinct, out="study")
        >>> len(read_sweep("study"))
        6
    """
    store = SweepStore(Path(out))
    if not store.header:
        raise FileNotFoundError(f"out='{out}' has no study.json; expected a sweep's directory.")
    records = [
        (point_id, replicate, run)
        for point_id, runs in store.runs.items()
        for replicate, run in runs.items()
    ]
    # Migration from format 1 appends a copy of each run, under another id if it holds a graph.
    migrated = {_describe_run(*item[1:]) for item in records if item[2].version == MIGRATED_VERSION}
    records = [
        item for item in records if item[2].version or _describe_run(*item[1:]) not in migrated
    ]
    names = list(dict.fromkeys(name for *_, run in records for name in run.point))

    def get_sort_key(record: tuple[str, int, RunRecord]) -> tuple[Any, ...]:
        point_id, replicate, run = record
        values = map(run.point.get, names)
        return [(0, v) if isinstance(v, Real) else (1, str(v)) for v in values], point_id, replicate

    records.sort(key=get_sort_key)
    return build_table(((run.point, index, run.rows) for _, index, run in records), store.seed)


def describe_point(point: Point) -> str:
    """Return the text that 0.2.0 stored for `point`, with sorted keys and no memory addresses."""
    text = json.dumps(dict(sorted(point.items())), default=str, skipkeys=True)
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)


def _describe_run(replicate: int, run: RunRecord) -> tuple[str, int, str]:
    return describe_point(run.point), replicate, json.dumps(run.rows)
