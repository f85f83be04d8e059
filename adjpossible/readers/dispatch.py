"""Select the reader for a file: text, event log or counts."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..errors import DataError
from ..events import Counts, History
from . import files, format_detection
from .columns import format_columns
from .count_layout import detect_count_header
from .counts import is_count_table, read_counts
from .event_logs import read_events
from .files import InputFile
from .layout import Dialect
from .tables import open_largest_table
from .text import read_text


class ColumnSelectionError(DataError):
    """A table was given without `element` or `count`.

    Attributes:
        columns: The column names, or the cells of the first row if `has_header` is false.
        has_header: Whether the table has a header row.
    """

    def __init__(self, name: str, columns: list[str], has_header: bool) -> None:
        super().__init__(
            f"{name} is a table. Select the column of the events with element= or of the counts "
            "with count=, or pass spectrum=True for a frequency spectrum or text=True to count "
            f"its words. The columns are {format_columns(columns)}.",
            "element",
        )
        self.columns, self.has_header = columns, has_header


def read_source(
    path: files.Paths, element: Any = None, *, count: Any = None, text: bool = False, **options: Any
) -> History | Counts:
    """Read a file with the reader that the arguments select, or else that its content requires.

    Args:
        path: A file, directory or archive, or a list of them.
        element: Selects `read_events`, unless an argument selects `read_counts`.
        count: Selects `read_counts`, as do the options `spectrum` and `element_axis`.
        text: Whether to read the files as text regardless of their format.
        **options: Further arguments of the selected reader.

    Returns:
        A `History` for a text or an event log, and `Counts` otherwise.

    Raises:
        ColumnSelectionError: The input is a table that requires `element` or `count`.
        DataError: The selected reader rejects the input.
    """
    if count is not None or any(options.get(n) is not None for n in ("spectrum", "element_axis")):
        return read_counts(path, count, element, **options)
    options = {name: value for name, value in options.items() if value is not None}
    if element is not None:
        return read_events(path, element, **options)
    if not text:
        with files.open_files(path, files.MAX_TABLE_BYTES) as (name, input_files):
            has_counts = _detect_counts(name, input_files, options)
        if has_counts:
            return read_counts(path, **options)
    return read_text(path, force=text, **options)


def _detect_counts(name: str, input_files: list[InputFile], options: dict[str, Any]) -> bool:
    """Return True for counts and False for text. Other tables raise `ColumnSelectionError`."""
    if all(map(format_detection.is_count_list, input_files)):
        return True
    tables = [
        file
        for file in input_files
        if format_detection.is_table(file) and not format_detection.detect_markup_format(file)
    ]
    # An export can have a README beside its tables, and a corpus an index beside its texts.
    are_mostly_tables = 2 * sum(f.size for f in tables) > sum(f.size for f in input_files)
    if not (are_mostly_tables or any(file.is_explicit for file in tables)):
        return False
    dialect = Dialect(*map(options.get, ("header", "separator", "quotes", "encoding")))
    with suppress(DataError):  # an ambiguous header
        source = open_largest_table(tables, replace(dialect, detect_header=detect_count_header))
        if is_count_table(source):
            return True
    source = open_largest_table(tables, dialect)
    raise ColumnSelectionError(name, source.headers, source.has_header)
