"""The times at which curves are evaluated, and least-squares slopes on logarithmic axes."""

from typing import Any

import numpy as np

from ..errors import InsufficientDataError, ParameterError, ParameterTypeError
from ..support import validation

type Window = tuple[float, float]

MIN_DRAWS = 100


def get_window_times(draw_count: int, window: Window | None = None) -> np.ndarray:
    """Return up to 101 log-spaced times in `window`, by default the last two decades."""
    if window is None:
        if draw_count < MIN_DRAWS:
            raise InsufficientDataError(
                f"Too little data: an exponent needs at least {MIN_DRAWS} draws, got {draw_count}."
            )
        return get_log_spaced_integers(draw_count / 100, draw_count)
    if np.ndim(window) != 1 or len(window) != 2:
        raise ParameterTypeError(
            f"window must be a pair of times (low, high), not {window!r}.", "window"
        )
    low, high = (validation.validate_number("window", end, 1) for end in window)
    if high > draw_count:
        raise ParameterError(
            f"window ends at {high:,.0f}, but there are only {draw_count:,} draws.", "window"
        )
    times = get_log_spaced_integers(low, high)
    if low > high or len(times) < 3:
        raise ParameterError(
            f"window must go from low to high over at least 3 draws, not {window}.", "window"
        )
    return times


def get_table_times(draw_count: int, fit_times: np.ndarray) -> np.ndarray:
    """Return log-spaced times from 1 to `draw_count` that equal `fit_times` within their range."""
    times = get_log_spaced_integers(1, draw_count, round(50 * np.log10(draw_count)) + 1)
    return np.concatenate([times[times < fit_times[0]], fit_times, times[times > fit_times[-1]]])


def get_log_spaced_integers(low: float, high: float, max_count: int = 101) -> np.ndarray:
    """Return up to `max_count` distinct log-spaced integers from `low` to `high`."""
    return np.unique(np.rint(np.geomspace(low, high, max_count)).astype(np.int64))


def compute_slope_weights(x: np.ndarray) -> np.ndarray:
    """Return weights whose dot product with ln y is the least-squares slope against ln x."""
    centered = np.log(x) - np.log(x).mean()
    return centered / (centered @ centered)


def fit_log_slope(x: np.ndarray, y: np.ndarray) -> Any:
    """Return the least-squares slope of ln y against ln x, for `y` or for each of its rows."""
    return np.log(y / y[..., :1]) @ compute_slope_weights(x)
