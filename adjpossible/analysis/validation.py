"""Checks for data that cannot support an estimate. Each returns the reason, or None."""

from typing import Any

import numpy as np

from ..events import Counts, as_source, as_tally
from .window import MIN_DRAWS

MIN_ELEMENTS = 5


def why_withheld(source: Any) -> str | None:
    """Explain why `source` cannot support an estimate that depends on the order of its draws.

    Args:
        source: A model, its data collector, a reader's result, a list of items, or counts.

    Returns:
        The reason as a sentence, or None if the source is usable.
    """
    source = as_source(source)
    if not isinstance(source, Counts) and (draw_count := as_tally(source).draws) < MIN_DRAWS:
        return f"At least {MIN_DRAWS} draws are required, and there are {draw_count}."
    return get_degeneracy_reason(source)


def get_degeneracy_reason(source: Any) -> str | None:
    """Check for data that is unordered, has too few elements or has no repeats.

    Unlike `why_withheld`, this ignores the length. A model is never degenerate.
    """
    source = as_source(source)
    if reason := get_unordered_reason(source):
        return reason
    tally = as_tally(source)
    if tally.rerun or tally.parameters:
        return None
    if (distinct := len(tally.counts)) < MIN_ELEMENTS:
        return f"At least {MIN_ELEMENTS} distinct elements are required, and there are {distinct}."
    return get_no_repeats_reason(tally.draws, distinct)


def get_unordered_reason(source: Any) -> str | None:
    """Check for counts, and for rows that are sorted or grouped by element."""
    source = as_source(source)
    if isinstance(source, Counts):
        return "Counts have no order."
    tally = as_tally(source)
    # In grouped rows, all draws of an element precede the first draw of the next element.
    first_time_gaps = np.diff(tally.first_times, append=tally.draws + 1)
    is_contiguous = (first_time_gaps == tally.counts)[tally.counts > 1]
    if not tally.rerun and is_contiguous.sum() >= max(MIN_ELEMENTS, 0.9 * len(is_contiguous)):
        return "The rows are sorted or grouped by element, so they have no order in time."
    return None


def get_no_repeats_reason(draw_count: int, distinct_count: int) -> str | None:
    """Check whether at most 0.1% of the draws are repeats."""
    if distinct_count < 0.999 * draw_count:
        return None
    quantifier = "nearly all" if distinct_count < draw_count else "all"
    return (
        f"The rows {quantifier} differ, as ids, timestamps or the lines of a table of counts do. "
        "The estimate requires repeated elements."
    )
