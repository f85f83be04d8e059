"""Read count tables, count matrices and frequency spectra."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import DataError, ParameterError
from ..events import Counts, counts
from ..support.validation import validate_choice
from .columns import (
    MISSING_CODE,
    ColumnKey,
    ColumnSource,
    encode_cells,
    format_columns,
    merge_blocks,
    parse_column_keys,
    resolve_columns,
    zip_columns,
)
from .count_layout import (
    INVALID_COUNT,
    MISSING_COUNT,
    SAMPLE_ROW_COUNT,
    CountTable,
    detect_count_header,
    find_total_rows,
)
from .diagnostics import Diagnostics, format_count
from .files import Paths
from .layout import Dialect, validate_optional_flag
from .tables import Table, read_tables


def read_counts(
    path: Paths | pd.DataFrame,
    count: ColumnKey | Sequence[ColumnKey] | None = None,
    element: ColumnKey | Sequence[ColumnKey] | None = None,
    *,
    spectrum: bool | None = None,
    element_axis: str | None = None,
    fold_case: bool = False,
    decimal: str | None = None,
    header: bool | None = None,
    separator: str | None = None,
    quotes: bool | None = None,
    encoding: str | None = None,
) -> Counts:
    """Read how often each element was observed, from a list, a matrix or a spectrum.

    Counts with the same name are added. Totals, comments and missing counts are skipped, with one
    warning for all of them.

    Args:
        path: One or more tables, as for `read_events`.
        count: The column of counts, or several columns to add. By default the column with a
            header such as "count", the only integer column, or all columns of a matrix.
        element: The column or columns of the element names. By default detected.
        spectrum: Whether each row is a count and the number of elements with that count. By
            default inferred from the header.
        element_axis: For a count matrix, "rows" if each row is an element (species by site) or
            "columns" if each column is (site by species). The other axis is pooled. By default
            inferred from the row and column names.
        fold_case: Whether to merge names that differ only in case.
        decimal: The decimal mark, "." or ",". By default inferred.
        header: Whether the first row names the columns. By default detected.
        separator: The cell separator. By default detected.
        quotes: Whether quotes enclose cells (True) or are literal (False). By default detected.
        encoding: The encoding of the files. By default detected.

    Returns:
        The counts, for `zipf`, `fit` and `forecast`. `.notes` lists the skipped rows and the
        reader's assumptions.

    Raises:
        FileNotFoundError: `path` does not exist.
        UnsupportedFileError: No file is a table with the selected columns.
        DataError: A count is not a non-negative integer, or the table is ambiguous, in which
            case `.parameter` names the argument that resolves it.
        ParameterError: An argument is invalid, or `count` or `element` is required.

    Example:
        >>> read_counts(pd.DataFrame({"species": ["oak", "ash"], "count": [12, 7]})).draws
        19
        >>> read_counts(pd.DataFrame([[1, 40], [2, 9]]), spectrum=True).distinct
        49
    """
    count_keys = [] if count is None else parse_column_keys("count", count, allow_list=True)
    element_keys = [] if element is None else parse_column_keys("element", element, allow_list=True)
    validate_optional_flag("spectrum", spectrum)
    validate_choice("element_axis", element_axis, ("rows", "columns", None))
    validate_choice("decimal", decimal, (".", ",", None))
    if spectrum and (element_keys or element_axis or len(count_keys) > 1):
        raise ParameterError(
            "spectrum=True cannot be combined with element=, element_axis= or several count= "
            "columns.",
            "spectrum",
        )
    if element_axis == "columns" and element_keys:
        raise ParameterError(
            "element= cannot be combined with element_axis='columns', where the header names the "
            "elements.",
            "element",
        )
    if header is None and any(isinstance(key, str) for key in (*count_keys, *element_keys)):
        header = True
    dialect = Dialect(header, separator, quotes, encoding, detect_count_header)
    diagnostics = Diagnostics()
    extract_counts = partial(
        _extract_counts,
        count_keys=count_keys,
        element_keys=element_keys,
        spectrum=spectrum,
        element_axis=element_axis,
        fold_case=fold_case,
        decimal=decimal,
        diagnostics=diagnostics,
    )
    name, parts = read_tables(path, [], dialect, _encode_block, extract_counts, diagnostics)
    if not any(part.any() for part in parts):
        raise DataError(f"Found no count above 0 in {name}.")
    are_unnamed = all(isinstance(part.index, pd.RangeIndex) for part in parts)
    if len(parts) > 1 and not are_unnamed and any(p.index.dtype.kind == "i" for p in parts):
        raise DataError(f"Only some tables of {name} name their elements. Read them separately.")
    series = pd.concat(parts, ignore_index=are_unnamed)
    if duplicate_count := series[series > 0].index.duplicated().sum():
        diagnostics.add_note(
            f"The count in {format_count(duplicate_count, 'row')} was added to an earlier row "
            "with the same name."
        )
    return replace(counts(series), name=name, notes=diagnostics.finalize(name, len(series)))


def is_count_table(source: ColumnSource) -> bool:
    """Return whether the header and first rows of `source` identify counts. Consumes a task."""
    if not source.has_header or (task := next(source.tasks, None)) is None:
        return False
    sample = pa.table(task(), source.headers).slice(0, SAMPLE_ROW_COUNT).combine_chunks()
    if not len(sample):
        return False
    try:
        columns = [merge_blocks([block]) for block in _encode_block(sample.to_batches()[0].columns)]
        return CountTable(source.headers, True, columns, None).has_count_layout()
    except DataError, pa.ArrowException:  # an ambiguous number, or a binary column
        return False


def _encode_block(columns: list[pa.Array]) -> list[pa.DictionaryArray]:
    return [encode_cells(column.cast(pa.string())) for column in columns]


def _extract_counts(
    source: Table,
    *,
    count_keys: list[ColumnKey],
    element_keys: list[ColumnKey],
    spectrum: bool | None,
    element_axis: str | None,
    fold_case: bool,
    decimal: str | None,
    diagnostics: Diagnostics,
) -> pd.Series:
    """Return the counts of one table by element name, or with a `RangeIndex` if it has none."""
    columns = [merge_blocks(blocks, fold_case) for blocks in source.columns]
    table = CountTable(source.headers, source.has_header, columns, decimal)
    hint = "" if table.has_header else " The table has no header: select columns by index, from 0."
    count_indexes = resolve_columns(count_keys, table.headers, hint) if count_keys else []
    name_indexes = resolve_columns(element_keys, table.headers, hint) if element_keys else []

    if spectrum is not False and not (name_indexes or element_axis or len(count_indexes) > 1):
        count_index = count_indexes[0] if count_indexes else None
        may_be_spectrum = spectrum or count_indexes or not table.detect_element_axis()
        if may_be_spectrum and (pair := table.find_spectrum_columns(count_index, bool(spectrum))):
            return _extract_spectrum(table, *pair, diagnostics)

    if element_axis is None and not count_indexes:
        element_axis = table.detect_element_axis()
        if name_indexes and element_axis == "columns":
            element_axis = None
    if element_axis and not count_indexes:
        count_indexes = [index for index in table.matrix_indexes if index not in name_indexes]
        if not count_indexes:
            raise DataError(f"No column is numeric: {format_columns(table.headers)}.")
        _add_matrix_notes(table, count_indexes, element_axis, diagnostics)
    count_indexes = count_indexes or [table.find_count_column(name_indexes)]
    matrix = _parse_rows(table, count_indexes, diagnostics)

    if element_axis == "columns":
        headers = pa.array([table.headers[index] for index in count_indexes])
        codes, names = merge_blocks([encode_cells(headers)], fold_case)
        if not table.has_header or (codes == MISSING_CODE).any():
            return pd.Series(matrix.sum(axis=1))
        return pd.Series(matrix.sum(axis=1), names[codes])
    row_counts = matrix.sum(axis=0)
    if not name_indexes and (name_index := table.find_name_column(count_indexes)) is not None:
        name_indexes = [name_index]
    if not name_indexes:
        return pd.Series(row_counts)
    codes, names = zip_columns([columns[index] for index in name_indexes])
    is_named = codes != MISSING_CODE
    if not is_named.any():
        diagnostics.add_note("The element column is empty, so each row was read as one element.")
        return pd.Series(row_counts)
    diagnostics.skip_rows((row_counts[~is_named] > 0).sum(), "with no name")
    index = pd.Index(names[codes[is_named]], dtype=object, tupleize_cols=False)
    return pd.Series(row_counts[is_named], index)


def _parse_rows(table: CountTable, indexes: list[int], diagnostics: Diagnostics) -> np.ndarray:
    """Return the counts by column and row, with 0 for totals, comments and missing values."""
    matrix = np.array([table.parse_column(index) for index in indexes])
    is_comment = table.find_comment_rows((matrix == INVALID_COUNT).any(axis=0))
    matrix[:, is_comment] = 0
    if np.maximum(matrix, 0).sum(dtype=float) >= 2**62:
        raise DataError("The counts add up to more than 2^62. Check that count= is not an ID.")
    is_total = find_total_rows(np.maximum(matrix, 0).sum(axis=0), table.labels)
    matrix[:, is_total] = 0
    _check_cells(table, indexes, matrix)
    diagnostics.skip_rows(is_comment.sum(), "with a comment")
    diagnostics.skip_rows((is_total & ~is_comment).sum(), "with a total or a footer")
    diagnostics.skip_rows((matrix == MISSING_COUNT).all(axis=0).sum(), "with no count")
    return np.maximum(matrix, 0)


def _check_cells(table: CountTable, indexes: Sequence[int], matrix: np.ndarray) -> None:
    if len(invalid_cells := np.argwhere(matrix == INVALID_COUNT)):
        position, row = invalid_cells[0]
        index = indexes[position]
        column = table.columns[index]
        raise DataError(
            f"Counts must be non-negative integers, but data row {row + 1} of column "
            f"{table.headers[index] if table.has_header else index!r} has "
            f"{column.names[column.codes[row]]!r:.80}. Correct it, or select another column "
            "with count=.",
            "count",
        )


def _extract_spectrum(
    table: CountTable, key_index: int, frequency_index: int, diagnostics: Diagnostics
) -> pd.Series:
    [frequencies] = _parse_rows(table, [frequency_index], diagnostics)
    keys = np.where(frequencies > 0, table.parse_column(key_index), 0)
    _check_cells(table, [key_index], keys[np.newaxis])
    diagnostics.skip_rows((keys == MISSING_COUNT).sum(), "with no count")
    diagnostics.add_note(
        f"Read as a frequency spectrum: column {key_index} is a count, and column "
        f"{frequency_index} the number of elements with that count; spectrum=False overrides this."
    )
    return pd.Series(counts(spectrum=pd.Series(frequencies, np.maximum(keys, 0))).counts)


def _add_matrix_notes(
    table: CountTable, count_indexes: list[int], element_axis: str, diagnostics: Diagnostics
) -> None:
    pooled = format_count(len(count_indexes), "column") if element_axis == "rows" else "all rows"
    diagnostics.add_note(
        f"Read as a count matrix with the elements in its {element_axis}, pooled over {pooled}; "
        "count= or element_axis= overrides this."
    )
    if skipped := sorted(set(table.numeric_indexes) - set(count_indexes)):
        headers = ", ".join(repr(table.headers[index]) for index in skipped)
        diagnostics.add_note(f"These numeric columns were not read as counts: {headers}.")
