"""One tab's run, as Mesa's controls play it: one step is one frame."""

import gc
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..model import UrnModel
from .settings import Settings
from .view import get_model_lock

INITIAL_DRAWS = 10_000  # enough for the default run to have an exponent in every view
MAX_DRAWS, MAX_NOVELTIES = 20_000_000, 3_000_000  # these bound a tab's memory
MAX_DRAWS_WITH_LINKS = 2_000_000  # if elements have urns, each draw may add a link
GC_THRESHOLD_DRAWS = 500_000
MIN_FRAME_SECONDS, MAX_FRAME_SECONDS = 1 / 30, 1.0

_global_random_lock = threading.RLock()


class GlobalRandomState:
    """One run's state of `np.random` and `random`, which a user's hooks may call.

    Without it all tabs would share these generators, and no run could be reproduced.
    """

    def __init__(self, seed: int) -> None:
        self.seed = seed % 2**32
        self._states = (
            np.random.RandomState(self.seed).get_state(),
            random.Random(self.seed).getstate(),
        )

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Install this state in the global generators for the duration of the block."""
        with _global_random_lock:
            outer_states = self._swap_states(self._states)
            try:
                yield
            finally:
                self._states = self._swap_states(outer_states)

    @staticmethod
    def _swap_states(states: Any) -> Any:
        previous = np.random.get_state(), random.getstate()
        np.random.set_state(states[0])
        random.setstate(states[1])
        return previous


@dataclass
class FrameClock:
    """The timing of a tab's frames. It outlives the tab's runs.

    Attributes:
        draws_per_frame: The number of draws in one frame.
        painted: Set when the browser has shown the latest frame.
        is_connected: Returns whether the browser is connected.
        is_closed: Whether the tab is closed.
    """

    draws_per_frame: int = 100
    painted: threading.Event = field(default_factory=threading.Event)
    is_connected: Callable[[], bool] = lambda: True
    is_closed: bool = False
    _last_frame_time: float = 0

    def close(self) -> None:
        """Stop playback, or Mesa's thread would outlive the tab and block the server's exit."""
        self.is_closed = True

    def wait_for_frame(self) -> None:
        """Block until the next frame is due, so that frames do not queue in a slow browser."""
        if not self.is_connected():
            while not (self.is_connected() or self.is_closed):
                time.sleep(0.2)
            time.sleep(1)  # let the server answer Solara's status probe before it times out
        self.painted.wait(self._last_frame_time + 0.5 - time.monotonic())
        time.sleep(max(self._last_frame_time + MIN_FRAME_SECONDS - time.monotonic(), 0))
        self.painted.clear()
        self._last_frame_time = time.monotonic()


class Session:
    """A model and its settings. Mesa's Reset button creates a new one.

    Attributes:
        stop_reason: Why the run cannot continue, or an empty string.
    """

    def __init__(self, settings: Settings, draws: int = 0, clock: FrameClock | None = None) -> None:
        self.settings, self.clock = settings, clock or FrameClock()
        self._random_state = GlobalRandomState(settings.seed)
        with self._random_state.activate():
            self.model = settings.build().run(draws, progress=False)
        self.is_compiled = self.model.compiled
        self.stop_reason = ""

    @property
    def running(self) -> bool:
        """Whether Mesa's controls continue to play."""
        return not (self.stop_reason or self.clock.is_closed)

    def step(self) -> None:
        """Play one frame."""
        self.clock.wait_for_frame()
        self.run_draws(self.clock.draws_per_frame)

    def run_draws(self, draws: int) -> None:
        """Make `draws` draws, or as many as fit in `MAX_FRAME_SECONDS`."""
        model = self.model
        with get_model_lock(model), self._random_state.activate():
            max_draws = MAX_DRAWS_WITH_LINKS if model.draws and self._has_links else MAX_DRAWS
            target = min(model.draws + draws, max_draws)
            if model.draws < GC_THRESHOLD_DRAWS <= target:
                gc.collect()  # discarded runs are cycles, and the collector ignores array sizes
            deadline = time.monotonic() + MAX_FRAME_SECONDS
            try:
                while model.draws < target and time.monotonic() < deadline:
                    model.run(min(target - model.draws, 20_000), progress=False)
            except Exception as error:  # a user's hook may raise anything
                self.stop_reason = f"The run has stopped. {error}"
            if model.draws >= max_draws or self._count_novelties() >= MAX_NOVELTIES:
                self.stop_reason = (
                    "The run has reached the page's memory limit. "
                    "To continue it, use the Python code below."
                )

    def export_file(self, serialize: Callable[[UrnModel], bytes]) -> bytes:
        """Call `serialize` on the model between two frames."""
        # Solara traces every line of its download threads, which makes them several times slower.
        with get_model_lock(self.model), ThreadPoolExecutor(1) as untraced:
            return untraced.submit(serialize, self.model).result()

    @cached_property
    def _has_links(self) -> bool:
        return self.model.history.source is not None

    def _count_novelties(self) -> int:
        if self.model.sharing == "shared" or self.model.draws < MAX_NOVELTIES:
            return self.model.distinct
        return sum(user.distinct for user in self.model.agents)
