"""Fast startup, also when the installation and the home directory are read-only."""

import atexit
import gc
import os
import stat
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path


def preload_modules(*modules: str) -> None:
    """Import `modules` of this package with garbage collection off, which is a quarter faster."""
    configure_cache_directories()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # all matrices are small
    # Imported objects are permanent, so the collector need not scan them, now or at exit.
    atexit.register(gc.freeze)
    gc.disable()
    try:
        for module in modules:
            import_module(f"..{module}", __package__)
    finally:
        gc.freeze()
        gc.enable()


def configure_cache_directories() -> None:
    """Point numba and matplotlib to a temporary directory if their defaults are not writable."""
    if not hasattr(os, "getuid"):  # on Windows the temporary directory is in the home directory
        return
    home = Path(os.path.expanduser("~"))
    can_cache = _is_writable(Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache"))
    can_configure = _is_writable(Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config"))
    has_default = {
        "NUMBA_CACHE_DIR": can_cache or _is_writable(Path(__file__).parent),
        "MPLCONFIGDIR": can_cache and can_configure,
    }
    for variable in has_default:
        if has_default[variable] or os.environ.get(variable):
            continue
        if directory := _create_private_directory():
            os.environ[variable] = str(directory / variable.lower())


def _is_writable(directory: Path) -> bool:
    """Return whether `directory` can be written, or created."""
    nearest = next(path for path in (directory, *directory.parents) if os.path.exists(path))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def _create_private_directory() -> Path | None:
    """Return a directory that no other user can write, since numba executes its cache files."""
    with suppress(OSError):
        directory = Path(tempfile.gettempdir(), f"adjpossible-{os.getuid()}")
        directory.mkdir(0o700, exist_ok=True)
        status = directory.lstat()
        is_owned = stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid()
        if is_owned and not status.st_mode & 0o77:
            return directory
    return None
