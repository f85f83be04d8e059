"""Progress bars that are shown only in interactive use."""

import sys
import threading
from functools import cache
from typing import Any

lazy from tqdm import std


def create_progress_bar(total: int, unit: str, show: bool | None = None, done: int = 0) -> Any:
    """Return a tqdm bar. By default it shows only on the main thread of a terminal or notebook."""
    if show is None:
        kernel = sys.modules.get("ipykernel.kernelapp")  # a script may import it too
        in_notebook = kernel is not None and kernel.IPKernelApp.initialized()
        is_interactive = in_notebook or (sys.stderr is not None and sys.stderr.isatty())
        show = is_interactive and threading.current_thread() is threading.main_thread()
    return _get_bar_class()(
        total=total, initial=done, unit=f" {unit}", unit_scale=total > 9999, leave=False,
        disable=not show,
    )  # fmt: skip


@cache
def _get_bar_class() -> Any:
    class ProgressBar(std.tqdm):
        """Uses a thread lock. tqdm's default has a semaphore, which is reported as leaked."""

    ProgressBar.set_lock(std.TqdmDefaultWriteLock.th_lock)
    return ProgressBar
