"""Resumption of a sweep: which stored runs are valid for the current code."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Generator
from numbers import Real

from .. import __version__
from ..errors import ParameterError
from ..support.hashing import DigestHasher, FingerprintHasher, compute_digest, compute_fingerprint
from .sweep_store import (
    MIGRATED_VERSION,
    Point,
    Rows,
    RunKey,
    RunRecord,
    SweepStore,
    describe_point,
)
from .workers import RunCancelledError

type Outcome = Rows | BaseException
type RunExecutor = Callable[[dict[RunKey, Point]], Generator[tuple[RunKey, Outcome]]]

# The results of these functions were defined differently in 0.1.0.
_REDEFINED_NAMES = {"zipf", "interval", "individuals", "clustering", "forecast"}


class EarlierVersionWarning(UserWarning):
    """A sweep's table contains runs that an earlier version of adjpossible executed."""


class SweepCheckpoint:
    """Compares a store with the code and the grid of one call of `sweep`.

    Args:
        store: The stored runs.
        build: As for `sweep`.
        measure: As for `sweep`.
        points: The grid's points by id.
        same_code: If True, stored runs are reused without checking the code fingerprint.
    """

    def __init__(
        self,
        store: SweepStore,
        build: Callable,
        measure: Callable,
        points: dict[str, Point],
        same_code: bool,
    ) -> None:
        self._store, self._build, self._measure, self._same_code = store, build, measure, same_code
        self._points = {store.aliases.get(key, key): point for key, point in points.items()}
        self._fingerprints = self._compute_fingerprints()

    def resolve_legacy_ids(self, execute_runs: RunExecutor) -> dict[str, Point]:
        """Match points that hold a lambda or closure to runs stored by 0.2.0 or earlier.

        Those releases hashed the function's bytecode, so the id cannot be computed again. A stored
        point matches if it has the same description and its runs are reproduced.

        Returns:
            The points, by the id under which their runs are stored.
        """
        store = self._store
        legacy_ids, new_ids = defaultdict(list), defaultdict(list)
        for point_id, runs in store.runs.items():
            run = next(iter(runs.values()), None)
            is_matched = point_id in self._points or point_id in store.aliases.values()
            if run and run.has_legacy_id and not is_matched:
                legacy_ids[describe_point(run.point)].append(point_id)
        for point_id, point in self._points.items():
            if legacy_ids and not store.runs[point_id] and _contains_code(point):
                new_ids[describe_point(point)].append(point_id)
        for description, point_ids in new_ids.items():
            candidates = legacy_ids[description]
            is_unambiguous = len(point_ids) == len(candidates) == 1
            for point_id in point_ids:
                for legacy_id in candidates:
                    if self._match_point(point_id, legacy_id, is_unambiguous, execute_runs):
                        store.add_alias(point_id, legacy_id)
                        candidates.remove(legacy_id)
                        break
        aliases = store.aliases
        self._points = {aliases.get(key, key): point for key, point in self._points.items()}
        self._fingerprints = {aliases.get(key, key): f for key, f in self._fingerprints.items()}
        return self._points

    def _match_point(
        self, point_id: str, legacy_id: str, is_unambiguous: bool, execute_runs: RunExecutor
    ) -> bool:
        point, runs = self._points[point_id], self._store.runs[legacy_id]
        if not all(run.is_reproducible for run in runs.values()):
            if not is_unambiguous:
                raise ParameterError(
                    f"out='{self._store.directory}' has runs of adjpossible 0.1.0 whose points "
                    "differ only in a lambda or closure, so they cannot be matched to the grid. "
                    "Read them with read_sweep(out), or use another output directory.",
                    "out",
                )
            self._require_same_code()
            return True
        keys = [(legacy_id, replicate) for replicate in runs]
        for stage in keys[:1], keys[1:]:  # one run rejects most candidates
            outcomes = list(execute_runs(dict.fromkeys(stage, point)))
            if not all(_is_reproduced(runs[key[1]], outcome) for key, outcome in outcomes):
                return False
        for key in keys:
            rows = runs[key[1]].rows
            self._store.add_run(key, point, rows, __version__, self._fingerprints[point_id])
        return True

    def get_pending_runs(self, keys: list[RunKey]) -> tuple[list[RunKey], list[RunKey]]:
        """Return the stored runs to verify by executing them again, and the missing runs."""
        self._migrate_format1()
        stored = {key: run for key in keys if (run := self._store.get_run(key))}
        missing = [key for key in keys if key not in stored]
        if self._same_code:
            for point_id in self._points:
                for replicate, run in list(self._store.runs[point_id].items()):
                    if not self._is_current(point_id, run):
                        version = __version__ if run.is_reproducible else MIGRATED_VERSION
                        self.add_run((point_id, replicate), run.rows, version)
            return [], missing
        if missing and not all(run.is_reproducible for run in stored.values()):
            self._check_measure_compatible()
        unverified = [key for key, run in stored.items() if not self._is_current(key[0], run)]
        if not all(stored[key].is_reproducible for key in unverified):
            self._require_same_code()
        # Sorted by replicate, so that a difference at any point is found early.
        return sorted(unverified, key=lambda key: key[1]), missing

    def verify_run(self, key: RunKey, outcome: Outcome) -> None:
        """Raise ParameterError if the run is stored and `outcome` differs from its rows."""
        run = self._store.get_run(key)
        if run and not _is_reproduced(run, outcome):
            is_error = isinstance(outcome, BaseException)
            result = f"raises {format_error(outcome)}" if is_error else "returns different rows"
            raise ParameterError(
                f"out='{self._store.directory}' belongs to another study: with this build and "
                f"measure, the stored run ({format_run(self._points[key[0]], key)}) {result}. Use "
                "another output directory, or read the stored rows with read_sweep(out).",
                "out",
            )

    def add_run(self, key: RunKey, rows: Rows, version: str | None = None) -> None:
        """Store a run as a result of the current code."""
        point, fingerprint = self._points[key[0]], self._fingerprints[key[0]]
        self._store.add_run(key, point, rows, version or __version__, fingerprint)

    def update_fingerprints(self) -> None:
        """Accept state that the runs themselves modified, such as a cache, as the same code."""
        for point_id, fingerprint in self._compute_fingerprints().items():
            self._store.add_fingerprint(point_id, self._fingerprints[point_id], fingerprint)

    def warn_if_migrated(self, keys: list[RunKey]) -> None:
        count = sum(not run.is_reproducible for run in map(self._store.get_run, keys) if run)
        if count:
            message = (
                f"{count:,} of these {len(keys):,} runs were executed and measured by adjpossible "
                "0.1.0. They follow the same model, but their seeds now give different histories. "
                "To execute them again, use another output directory."
            )
            warnings.warn(message, EarlierVersionWarning, stacklevel=3)

    def _is_current(self, point_id: str, run: RunRecord) -> bool:
        is_same_code = self._fingerprints[point_id] in run.fingerprints
        return is_same_code and run.version in (__version__, MIGRATED_VERSION)

    def _compute_fingerprints(self) -> dict[str, str]:
        """Return each point's code fingerprint. Numbers are omitted, so that 2 equals 2.0."""
        if self._store.directory is None:
            return dict.fromkeys(self._points, "")
        shared = compute_fingerprint((self._build, self._measure))
        return {
            point_id: compute_fingerprint(
                [shared, *(v for _, v in sorted(point.items()) if not isinstance(v, Real))]
            )
            for point_id, point in self._points.items()
        }

    def _migrate_format1(self) -> None:
        """Copy runs of format 1 to their current ids. Format 1 ignored edge attributes."""
        runs = self._store.runs
        if all(run.version for records in runs.values() for run in records.values()):
            return
        for point_id, point in self._points.items():
            old_runs = runs[DigestHasher(include_edge_data=False).hash(point)] | runs[point_id]
            for replicate, run in old_runs.items():
                if run.version is None:
                    self._require_same_code()
                    self.add_run((point_id, replicate), run.rows, MIGRATED_VERSION)

    def _require_same_code(self) -> None:
        if not self._same_code:
            raise ParameterError(
                f"out='{self._store.directory}' has runs of adjpossible 0.1.0, which cannot be "
                "reproduced to verify build and measure. If these are unchanged, pass "
                "same_code=True once. Otherwise read the stored rows with read_sweep(out), or use "
                "another output directory.",
                "out",
            )

    def _check_measure_compatible(self) -> None:
        (hasher := FingerprintHasher()).hash(self._measure)
        if names := sorted(hasher.names & _REDEFINED_NAMES):
            raise ParameterError(
                f"out='{self._store.directory}' has runs of adjpossible 0.1.0, in which {names[0]} "
                "was defined differently, so new runs cannot be added. Request only the stored "
                "runs, or use another output directory. If the changelog shows that the measured "
                "values are unaffected, pass same_code=True.",
                "out",
            )


def _contains_code(point: Point) -> bool:
    (hasher := DigestHasher()).hash(point)
    return hasher.contains_code


def _is_reproduced(run: RunRecord, outcome: Outcome) -> bool:
    if isinstance(outcome, RunCancelledError):  # no evidence either way
        raise outcome
    is_error = isinstance(outcome, BaseException)
    return not is_error and compute_digest(outcome) == compute_digest(run.rows)


def format_run(point: Point, key: RunKey) -> str:
    return ", ".join([*(f"{name}={value}" for name, value in point.items()), f"replicate {key[1]}"])


def format_error(error: object) -> str:
    return f"{type(error).__name__}: {error}"
