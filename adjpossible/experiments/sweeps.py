"""Runs over a grid of parameters, measured into one table."""

import itertools
import json
import math
import warnings
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from ..errors import ParameterError, ParameterTypeError
from ..model import UrnModel
from ..support.files import PathLike
from ..support.hashing import DigestHasher, compute_digest
from ..support.validation import Seed, resolve_seed, validate_boolean, validate_integer
from .checkpoint import Outcome, SweepCheckpoint, format_error, format_run
from .sweep_store import Point, Rows, RunKey, SweepStore, build_table
from .workers import Build, Job, check_run_count, submit_runs

_RESERVED_COLUMNS = "replicate", "error"


class FailedRunWarning(UserWarning):
    """Some runs of a sweep failed. Their rows have the reason in the column `error`."""


def sweep(
    build: Build,
    grid: Mapping[str, Any] | Iterable[Mapping[str, Any]],
    runs: int,
    draws: int,
    measure: Callable[[UrnModel], Any],
    rng: Seed = None,
    executor: Executor | None = None,
    out: PathLike | None = None,
    *,
    same_code: bool = False,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Run a model at every point of a grid, and measure each run on the worker that executed it.

    A run's seed depends only on `rng`, its point and its replicate, so extending the grid or
    increasing `runs` does not change earlier results.

    Args:
        build: Returns a model when called as `build(rng, **point)`.
        grid: Each parameter's values, of which all combinations are run, or a list of points.
        runs: The number of replicates per point.
        draws: The length of each run.
        measure: Takes a finished model. Returns a number, which becomes the column `value`, a
            dict or Series of columns, or a DataFrame of several rows.
        rng: The seed of the whole sweep. When resuming, None means the stored seed.
        executor: Any `concurrent.futures.Executor`, such as Dask's `client.get_executor()`.
            By default, one thread per core. The result does not depend on it.
        out: A directory that stores each run as it finishes. A later call executes only the
            missing and failed runs. If `build` or `measure` has changed, it also repeats the
            stored runs, which must give the same rows.
        same_code: If True, reuse the runs in `out` without checking the code fingerprint, and
            record them as results of the current code.
        progress: Whether to show a progress bar. By default it shows in a terminal or notebook.

    Returns:
        The parameters, `replicate` (from 0) and the measurements, in grid order, with the seed in
        `attrs["seed"]`. If runs failed, there is a `FailedRunWarning` and a column `error`.

    Raises:
        ParameterError: If an argument is invalid, every run fails, or `out` belongs to another
            study.
        FileExistsError: If `out` is neither empty nor the directory of a sweep.

    Example:
        >>> build = lambda rng, nu: presets.triggering(nu=nu, rng=rng)
        >>> table = sweep(build, {"nu": [2, 4]}, 10, 1000, lambda model: model.distinct, rng=1)
        >>> list(table)
        ['nu', 'replicate', 'value']
    """
    runs, draws = validate_integer("runs", runs, 1), validate_integer("draws", draws)
    points, same_code = _expand_grid(grid, runs), validate_boolean("same_code", same_code)
    if not callable(measure):
        raise ParameterTypeError(
            "measure must be a function of a model, such as lambda model: model.distinct, "
            f"not {measure!r}.",
            "measure",
        )
    job = Job(build, draws, partial(_measure_rows, measure))
    names = sorted({name for point in points.values() for name in point})
    store = SweepStore(out)
    store.bind_study(
        {"rng": str(resolve_seed(rng)), "draws": draws, "parameters": names}, rng is None
    )

    def execute_runs(points_by_run: dict[RunKey, Point]) -> Generator[tuple[RunKey, Outcome]]:
        tasks = {
            (point_id, replicate): ([store.seed, int(point_id, 16), replicate], point)
            for (point_id, replicate), point in points_by_run.items()
        }
        with submit_runs(job, tasks, executor, progress) as futures:
            for key, future in futures:
                error = future.exception()
                if error is not None and not isinstance(error, Exception):
                    raise error  # a worker received Ctrl-C
                yield key, future.result() if error is None else error

    checkpoint = SweepCheckpoint(store, build, measure, points, same_code)
    points = checkpoint.resolve_legacy_ids(execute_runs)
    keys = list(itertools.product(points, range(runs)))
    failures: dict[RunKey, BaseException] = {}
    stages = checkpoint.get_pending_runs(keys)
    try:
        for stage in stages:
            with closing(execute_runs({key: points[key[0]] for key in stage})) as outcomes:
                for key, outcome in outcomes:
                    checkpoint.verify_run(key, outcome)
                    if isinstance(outcome, BaseException):
                        failures[key] = outcome
                    else:
                        _check_columns(points[key[0]], outcome)
                        checkpoint.add_run(key, outcome)
    finally:
        checkpoint.update_fingerprints()
    _report_failures(failures, points, len(keys))
    checkpoint.warn_if_migrated(keys)

    def get_rows(key: RunKey) -> Rows:
        if key in failures:
            return [{"error": format_error(failures[key])}]
        return store.runs[key[0]][key[1]].rows

    return build_table(((points[key[0]], key[1], get_rows(key)) for key in keys), store.seed)


def _expand_grid(grid: Any, runs: int) -> dict[str, Point]:
    """Return the grid's points by id."""
    if isinstance(grid, Mapping):
        axes = list(map(_get_axis_values, grid.values()))
        check_run_count(runs * math.prod(map(len, axes)))
        grid = [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes)]
    elif isinstance(grid, pd.DataFrame):
        grid = grid.to_dict("records")
    grid = list(grid) if isinstance(grid, Iterable) else [grid]
    check_run_count(runs * len(grid))
    if not grid:
        raise ParameterError("grid has no points; each parameter needs at least one value.", "grid")
    points: dict[str, Point] = {}
    sourceless_code: dict[str, int] = {}
    for point in grid:
        if not (isinstance(point, Mapping) and all(isinstance(name, str) for name in point)):
            raise ParameterTypeError(
                "grid must be a dict of parameter names and their values, such as "
                f"{{'nu': [2, 4]}}, or a list of points; it contains {point!r}.",
                "grid",
            )
        if reserved := point.keys() & _RESERVED_COLUMNS:
            message = f"{min(reserved)!r} is a reserved column name. Rename that parameter."
            raise ParameterError(message, "grid")
        if (point_id := DigestHasher(sourceless_code).hash(point)) in points:
            message = f"grid contains {point} twice. For more replicates, increase runs."
            raise ParameterError(message, "grid")
        points[point_id] = dict(point)
    return points


def _get_axis_values(axis: Any) -> Sequence[Any]:
    if isinstance(axis, str | bytes | Mapping | nx.Graph) or not isinstance(axis, Iterable):
        return [axis]
    if isinstance(axis, range):  # not materialized before its length is checked
        return axis
    return axis.tolist() if isinstance(axis, np.ndarray) and axis.ndim == 1 else list(axis)


def _measure_rows(measure: Callable[[UrnModel], Any], model: UrnModel) -> Rows:
    """Return the measurements after a JSON round trip, so that they equal the stored ones."""
    result = measure(model)
    if result is None:
        message = "measure returned None; expected a number, a dict, a Series or a DataFrame."
        raise ParameterTypeError(message, "measure")
    if isinstance(result, pd.DataFrame):
        rows = result.reset_index(drop=not any(result.index.names)).to_dict("records")
    elif isinstance(result, Mapping | pd.Series):
        rows = [dict(result)]
    else:
        rows = [result._asdict() if hasattr(result, "_asdict") else {"value": result}]
    rows = [{str(name): value for name, value in row.items()} for row in rows]
    return json.loads(json.dumps(rows, default=_encode_measurement))


def _encode_measurement(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, frozendict):
        return dict(value)
    if value is pd.NA:
        return None
    raise ParameterTypeError(
        f"measure must return numbers, strings or lists of them, not a {type(value).__name__}. "
        "Return one of its attributes, such as heaps(model).exponent.",
        "measure",
    )


def _check_columns(point: Point, rows: Rows) -> None:
    for name, value in rows[0].items() if rows else ():
        is_conflict = name in point and compute_digest(value) != compute_digest(point[name])
        if is_conflict or name in _RESERVED_COLUMNS:
            message = f"measure returns {name!r}, which is already a column. Rename it."
            raise ParameterError(message, "measure")


def _report_failures(
    failures: dict[RunKey, BaseException], points: dict[str, Point], run_count: int
) -> None:
    if not failures:
        return
    key = min(failures)
    example = f"For example, {format_run(points[key[0]], key)}: {format_error(failures[key])}"
    if len(failures) == run_count:
        raise ParameterError(f"Every run failed. {example}") from failures[key]
    message = f"{len(failures):,} of {run_count:,} runs failed; see the column 'error'. {example}"
    warnings.warn(message, FailedRunWarning, stacklevel=3)
