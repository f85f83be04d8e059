"""Data validation for `fit`, `forecast`, `calibrate` and `compare`."""

from typing import Any

from ..analysis import get_unordered_reason
from ..analysis.sources import as_single_source
from ..analysis.validation import get_no_repeats_reason
from ..analysis.window import MIN_DRAWS
from ..events import Counts, as_counts


def is_model(source: Any) -> bool:
    """Return whether `source` is a model, without importing Mesa."""
    return hasattr(type(source), "fork")


def parse_source(source: Any) -> tuple[Any, list[str]]:
    """Return `source`, or its counts if its rows are sorted by element, and notes on that."""
    source = as_single_source(source)
    if not (isinstance(source, Counts) or is_model(source)) and (
        reason := get_unordered_reason(source)
    ):
        return as_counts(source), [f"{reason} Only the counts were used."]
    return source, []


def find_withholding_reason(source: Any, min_distinct: int = 2) -> str | None:
    """Return why the data in `source` are insufficient for an estimate, or None."""
    data = as_counts(source)
    if data.draws < MIN_DRAWS:
        return f"Too little data: got {data.draws} draws; expected at least {MIN_DRAWS}."
    if data.distinct < min_distinct:
        return "All draws are the same element; expected at least two different elements."
    return get_no_repeats_reason(data.draws, data.distinct)
