"""Convert the errors of compiled code into public errors that name the hook and the line."""

import linecache
import traceback
from pathlib import Path
from typing import Any

from ..errors import EmptyUrnError, HookError
from ..support.libraries import get_library_release
from .world.layout import InvalidOperationError, NoWeightError, OutOfRangeError

_INTERNAL_DIRECTORIES = str(Path(__file__).parent), str(Path(__file__).parents[1] / "strategies")


def to_public_error(error: Exception, return_value: float) -> Exception:
    """Return the public error for one that a world operation has raised."""
    if isinstance(error, NoWeightError):
        return EmptyUrnError("the urn has no weight left: every ball is used up or has weight 0")
    if isinstance(error, InvalidOperationError):
        is_integer = return_value.is_integer() and abs(return_value) < 1e16
        return HookError(error.args[0].format(int(return_value) if is_integer else return_value))
    return error


def add_error_context(
    error: Exception,
    return_value: float,
    hook: str,
    owners: dict[str, Any],
    context: str,
    location: Any,
) -> Exception:
    """Return the error that ended a draw, extended by the hook, its line and the draw.

    Args:
        hook: The hook that was running, or "".
        owners: The strategy that has each hook.
        location: The file and the line, if compiled code knows them.
    """
    if isinstance(error, OutOfRangeError):
        hook, rule = error.args
        owner = owners.get(hook, owners["pick"])
        name = f"{type(owner).__name__}.{hook}"
        line, code = _format_location(_get_hook_location(owner, hook))
        return HookError(f"{name} returned {return_value!r} {context}{line}, but {rule}.{code}")
    location, error = location or _find_error_location(error), to_public_error(error, return_value)
    line, code = _format_location(
        location or _get_hook_location(owners[hook], hook) if hook else None
    )
    if hook:
        context = f"{type(owners[hook]).__name__}.{hook} failed {context}{line}"
    if isinstance(error, EmptyUrnError):
        start = f"{context}: {error}" if hook else f"The urn has no weight left {context}"
        return EmptyUrnError(
            f"{start}. Add copies, open more elements, or keep some weight above 0.{code}"
        )
    if not hook or isinstance(error, MemoryError):
        return error
    cause = error if isinstance(error, HookError) else f"{type(error).__name__}: {error}"
    return HookError(f"{context}: {cause}{code}")


def _get_hook_location(strategy: Any, hook: str) -> tuple[str, int] | None:
    code = getattr(getattr(strategy, hook, None), "__code__", None)
    is_user_code = code and not code.co_filename.startswith(_INTERNAL_DIRECTORIES)
    return (code.co_filename, code.co_firstlineno) if code and is_user_code else None


def _format_location(location: tuple[str, int] | None) -> tuple[str, str]:
    """Return a line's position, for the middle of a message, and its code, for the end."""
    if location is None:
        return "", ""
    text = linecache.getline(*location).strip()
    return f", at line {location[1]} of {location[0]}", f"\n    `{text}`" * bool(text)


def _find_error_location(error: Exception) -> tuple[str, int] | None:
    """Return the innermost line of user code in the traceback, or else the hook's line."""
    frames = [
        (frame.f_globals.get("__name__"), (frame.f_code.co_filename, line))
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(_INTERNAL_DIRECTORIES)
    ]
    user_frames = [location for module, location in frames if get_library_release(module) is None]
    return user_frames[-1] if user_frames else frames[0][1] if frames else None
