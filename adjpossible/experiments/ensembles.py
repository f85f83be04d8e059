"""Many independent runs of one model."""

import io
import pickle
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import ParameterError
from ..events import History, Parameters, Tally
from ..model import UrnModel
from ..support.pickling import CodePickler
from ..support.validation import Seed, resolve_seed, validate_integer
from .workers import Build, Job, build_model, check_run_count, estimate_model_bytes, submit_runs

MAX_HISTORY_BYTES = 2**28  # for a whole ensemble


class CompressedTally:
    """A tally in about three bytes per element. Instances are equal if their draws are."""

    def __init__(self, tally: Tally) -> None:
        self.draws, self.distinct = tally.draws, len(tally.counts)
        self.parameters, self.has_rerun = tally.parameters, tally.rerun is not None
        gaps = np.diff(tally.first_times, prepend=0)
        self._columns = [_compress(column) for column in (tally.elements, tally.counts, gaps)]

    def decompress(self, rerun: Callable[[int], Any] | None = None) -> Tally:
        elements, counts, gaps = (_decompress(planes, self.distinct) for planes in self._columns)
        return Tally(self.draws, elements, counts, gaps.cumsum(), self.parameters, rerun)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CompressedTally) and self._columns == other._columns


def _compress(values: np.ndarray) -> list[bytes]:
    """Compress each byte plane separately, which is much smaller than interleaved bytes."""
    planes = np.ascontiguousarray(values, "<i8").view(np.uint8).reshape(-1, 8).T
    plane_count = (int(values.max(initial=0)).bit_length() + 7) // 8
    return [pa.compress(plane.copy(), "zstd", asbytes=True) for plane in planes[:plane_count]]


def _decompress(planes: list[bytes], length: int) -> np.ndarray:
    values = np.zeros((length, 8), np.uint8)
    for index, plane in enumerate(planes):
        values[:, index] = np.frombuffer(pa.decompress(plane, length, "zstd"), np.uint8)
    return values.view("<i8").ravel()


class Run:
    """One member of an ensemble. Every analyzer accepts it.

    It always stores its tally, which is all that `heaps`, `zipf` and `taylor` read. If the
    histories of an ensemble would exceed about 250 MB, a run is repeated from its seed each time
    that its history is requested.

    Attributes:
        draws: The number of draws.
        distinct: The number of distinct elements drawn.
        parameters: Those of the plain urn, if the run followed one.
    """

    def __init__(
        self,
        tally: CompressedTally,
        history: History | None,
        build: Callable[[], UrnModel],
        requested_draws: int,
    ) -> None:
        self.draws: int = tally.draws
        self.distinct: int = tally.distinct
        self.parameters: Parameters | None = tally.parameters
        self._tally, self._history = tally, history
        self._build, self._requested_draws = build, requested_draws
        self._rerun = partial(_build_with_seed, build) if tally.has_rerun else None
        if history is not None:  # pickling drops the model's own `rerun`
            history.tally = replace(history.tally, rerun=self._rerun)

    @property
    def tally(self) -> Tally:
        """Each element's count and first time."""
        return self._tally.decompress(self._rerun)

    @property
    def history(self) -> History:
        """The draws, with `len()`, slices, `by_user()` and `events`."""
        return self.model().history if self._history is None else self._history

    @property
    def events(self) -> pd.DataFrame:
        """A table with one row per draw."""
        return self.history.events

    def by_user(self) -> dict[int, History]:
        """Return each user's draws by `unique_id`."""
        return self.history.by_user()

    def model(self) -> UrnModel:
        """Repeat the run and return its model, for the trigger graph, reporters or more draws.

        Raises:
            ParameterError: If `build` does not reproduce the run.
        """
        model = self._build().run(self._requested_draws)
        if CompressedTally(model.tally) != self._tally:
            raise ParameterError(
                "build does not reproduce this run. Take all randomness in build from its rng (for "
                "networkx, seed=rng), and create any stateful strategy inside build.",
                "build",
            )
        return model

    def __repr__(self) -> str:
        return f"<Run: {self.draws:,} draws, {self.distinct:,} distinct>"


class Ensemble(Sequence[Run]):
    """A sequence of runs. `taylor` and `clustering` accept it, or a slice of it.

    Attributes:
        seed: The integer that reproduces the ensemble when passed as `rng`.
    """

    def __init__(self, runs: Iterable[Run], seed: int) -> None:
        self._runs, self.seed = list(runs), seed

    def __len__(self) -> int:
        return len(self._runs)

    def __getitem__(self, index: Any) -> Any:
        selection = self._runs[index]
        return Ensemble(selection, self.seed) if isinstance(selection, list) else selection

    def __repr__(self) -> str:
        draws = max((run.draws for run in self), default=0)
        return f"<Ensemble: {len(self):,} runs of {draws:,} draws, seed {self.seed}>"


def ensemble(
    build: Build,
    runs: int,
    draws: int,
    rng: Seed = None,
    executor: Executor | None = None,
    *,
    progress: bool | None = None,
) -> Ensemble:
    """Execute many independent runs in parallel.

    Args:
        build: Returns a model, given the run's own `Generator`. It may also sample the model's
            parameters from that generator.
        runs: The number of runs. Increasing it does not change the first ones.
        draws: The length of each run.
        rng: The seed of the whole ensemble.
        executor: Any `concurrent.futures.Executor`, such as Dask's `client.get_executor()`.
            By default, one thread per core. The result does not depend on it.
        progress: Whether to show a progress bar. By default it shows in a terminal or notebook.

    Returns:
        The runs, in the order of their seeds.

    Raises:
        Exception: Any error of a run, because the remaining runs would be a biased sample. Its
            `finished` attribute is an ensemble of the runs that had completed.

    Example:
        >>> runs = ensemble(lambda rng: UrnModel(rng=rng), runs=20, draws=1000, rng=1)
        >>> runs[0].draws
        1000
    """
    runs, draws, seed = (
        validate_integer("runs", runs, 1),
        validate_integer("draws", draws),
        resolve_seed(rng),
    )
    check_run_count(runs)
    job = Job(build, draws, partial(_summarize_run, max_bytes=MAX_HISTORY_BYTES // runs))
    specs: Any = {
        i: (child, {}) for i, child in enumerate(np.random.SeedSequence(seed).spawn(runs))
    }
    frozen_build = _snapshot_function(build)
    members: dict[int, Run] = {}
    try:
        with submit_runs(job, specs, executor, progress) as futures:
            for index, future in futures:
                if (error := future.exception()) is not None:
                    error.add_note(f"This was run {index} of the ensemble with rng={seed}.")
                tally, history = future.result()
                rebuild = partial(_build_member, frozen_build, seed, index)
                members[index] = Run(tally, history, rebuild, draws)
    except BaseException as error:
        error.finished = Ensemble((members[i] for i in sorted(members)), seed)  # type: ignore[attr-defined]
        raise
    return Ensemble((members[index] for index in range(runs)), seed)


def _summarize_run(model: UrnModel, max_bytes: int) -> tuple[CompressedTally, History | None]:
    keeps_history = model.record and estimate_model_bytes(model) <= max_bytes
    return CompressedTally(model.tally), model.history if keeps_history else None


def _build_member(build: Build, seed: int, index: int) -> UrnModel:
    return build_model(build, np.random.SeedSequence(seed, spawn_key=[index]), {})


def _build_with_seed(build_member: Callable[[], UrnModel], seed: int) -> UrnModel:
    """Return a model with another seed and a member's rules, which `build` may have sampled."""
    return build_member().tally.rerun(seed)  # type: ignore[misc]


def _snapshot_function(build: Build) -> Build:
    """Return a copy of `build` with the current values of its variables, such as a loop's."""
    classes: list[type] = []

    class SnapshotPickler(CodePickler):
        def persistent_id(self, value: Any) -> int | None:
            if not isinstance(value, type):
                return None
            classes.append(value)  # unpickling a script's class would replace its methods
            return len(classes) - 1

    class SnapshotUnpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> type:
            return classes[index]

    try:
        SnapshotPickler(buffer := io.BytesIO()).dump(build)
        return SnapshotUnpickler(io.BytesIO(buffer.getvalue())).load()
    except Exception:  # it holds a lock or the like; `Run.model` verifies each repetition anyway
        return build
