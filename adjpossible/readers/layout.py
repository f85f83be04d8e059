"""Detect the separator, title rows and header of delimited text."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec, module_from_spec
from statistics import median_high, multimode
from typing import Any, NamedTuple

from ..errors import ParameterError, ParameterTypeError, UnsupportedFileError
from .columns import ColumnKey, find_matching_columns, normalize_header, resolve_columns
from .diagnostics import Diagnostics, format_count
from .format_detection import COUNT_HEADER

# A private instance of the CSV module, because its field size limit is global state.
_csv_spec: Any = find_spec("_csv")
_csv_spec.loader.exec_module(_csv := module_from_spec(_csv_spec))
_csv.field_size_limit(2**31 - 1)

type Rows = list[list[str]]

MAX_ROW_BYTES = 2**20  # of a header, or of a row that spans several lines
# Pseudo-separators, which `normalize_separator` rewrites to one byte.
_SPACE_RUN = "  "
_COUNT_PADDING = "\n\n"  # the spaces after a leading count or before a trailing one (`uniq -c`)
_UNIT_SEPARATOR = "\x1f"  # replaces a multi-byte separator; as a candidate, means one column
_SEPARATORS = "\t", ";", ",", "|", "::", " ", _SPACE_RUN  # in order of preference
_SAMPLE_LINE_COUNT = 200
_NUMBER_OR_TIME = re.compile(
    r"^[-+\d\s.,/]*\d([eE][-+]\d+)?$|\d:\d\d|\d,? \d{4}$|^\d\d?\W\w+\W\d{2,4}$|\d{8}T"
)
_COMMON_HEADER = re.compile(
    r"(user|author|time(stamp)?|date(time)?|element|item|event|track|song|artist|album|tag|word"
    r"|label|name|title|file|page|url|product|category|genre|species|id)([ _]?(id|name))?"
)


@dataclass(frozen=True)
class Dialect:
    """The caller's options for delimited text. An option that is None is detected.

    Attributes:
        detect_header: Decides from the sampled rows whether the first is a header, or returns
            None to leave that to the default rule.
    """

    header: bool | None = None
    separator: str | None = None
    quotes: bool | None = None
    encoding: str | None = None
    detect_header: Callable[[Rows], bool | None] | None = None

    def __post_init__(self) -> None:
        validate_optional_flag("header", self.header)
        validate_optional_flag("quotes", self.quotes)
        validate_separator("separator", self.separator)


class Layout(NamedTuple):
    """The structure of a delimited file. `first_row` has one cell per column."""

    separator: str
    first_row: list[str]
    has_header: bool
    first_data_line: int


def validate_optional_flag(parameter: str, value: Any) -> None:
    """Raise unless `value` is True, False or None."""
    if not isinstance(value, bool | None):
        message = f"{parameter} must be True, False or None, not {value!r}."
        raise ParameterTypeError(message, parameter)


def validate_separator(parameter: str, value: Any) -> None:
    """Raise unless `value` is None or a string that can separate cells."""
    if not isinstance(value, str | None) or set(value or "") & set('"\r\n'):
        message = f"{parameter} must be a string without quotes or line breaks, not {value!r}."
        raise ParameterError(message, parameter)


def get_delimiter(separator: str) -> str:
    """Return the single-byte delimiter that `normalize_separator` writes for `separator`."""
    if separator == _SPACE_RUN:
        return " "
    return separator if len(separator.encode()) == 1 else _UNIT_SEPARATOR


def normalize_separator(lines: bytes, separator: str) -> bytes:
    """Replace `separator` in `lines` with a single-byte delimiter."""
    if separator == _SPACE_RUN:
        return re.sub(rb"(?m)^ +| +(?= |\r?$)", b"", lines)
    if separator == _COUNT_PADDING:
        return re.sub(rb"(?m)^(?: *(\d+) +(.*)|(.*\S) +(\d+\r?))$", b"\\1\\3\x1f\\2\\4", lines)
    return lines if len(separator.encode()) == 1 else lines.replace(separator.encode(), b"\x1f")


def make_csv_reader(text: str, delimiter: str, quotes: bool) -> Any:
    """Return a `csv.reader` over `text` that has no field size limit."""
    lines = io.StringIO(text.replace("\r\n", "\n").replace("\r", " "))
    return _csv.reader(lines, delimiter=delimiter, quoting=0 if quotes else _csv.QUOTE_NONE)


def detect_layout(
    first_block: bytes, keys: Sequence[ColumnKey], dialect: Dialect, diagnostics: Diagnostics
) -> Layout:
    """Detect the layout of a table from its first lines, and check that it has the `keys`."""
    has_named_keys = any(isinstance(key, str) for key in keys)
    if has_named_keys and dialect.header is False:
        raise ParameterError("With header=False, select columns by index, from 0.", "header")
    lines, separator = first_block[:MAX_ROW_BYTES].split(b"\n")[:_SAMPLE_LINE_COUNT], None
    if declaration := re.fullmatch(rb'"?sep=([^"\r])"?\W*', lines[0], re.IGNORECASE):
        separator, lines[0] = declaration[1].decode(errors="replace"), b""
    sample = b"\n".join([*lines, b""])
    separator, rows_by_end_line = _select_separator(
        sample, keys, dialect.separator or separator, dialect.quotes
    )
    if not (rows := list(rows_by_end_line.values())):
        raise UnsupportedFileError("The table is empty: it has only blank lines.")

    if separator == " " and rows[0][0] == "#" and len(rows[0]) == _get_modal_width(rows) + 1:
        del rows[0][0]  # the header of numpy.savetxt

    start = _find_named_header(rows, keys)
    has_header = start is not None or dialect.header
    if start is None:
        start = _count_title_rows(rows)
        if start and _has_row_names(rows[start - 1 :], separator, dialect.header):
            start -= 1
        elif not keys and _is_group_header(rows[start:]):
            start += 1
    if _has_row_names(rows[start:], separator, dialect.header):
        has_header, rows[start] = True, ["", *rows[start]]
    if has_header is None and dialect.detect_header:
        has_header = dialect.detect_header(rows[start:])
    if has_header is None:
        has_header = _starts_with_header(rows[start:])

    first_row, hint = rows[start], ""
    if not has_header:
        first_row = first_row + [""] * (_get_modal_width(rows) - len(first_row))
        hint = " The first row appears to be data: select columns by index, from 0."
    resolve_columns(keys, first_row, hint)
    if start:
        diagnostics.add_note(
            f"Skipped {format_count(start, 'title row')} above the table, "
            f"starting with {' '.join(rows[0]).strip()!r:.80}."
        )
    if dialect.header is None and not has_named_keys:
        role = "a header" if has_header else "data"
        diagnostics.add_note(
            f"The first row was read as {role}; header={not has_header} overrides this."
        )
    first_data_line = [int(bool(declaration)), *rows_by_end_line][start + has_header]
    return Layout(separator, first_row, has_header, first_data_line)


def _select_separator(
    sample: bytes, keys: Sequence[ColumnKey], separator: str | None, quotes: bool | None
) -> tuple[str, dict[int, list[str]]]:
    """Return the best separator, and the non-empty rows of `sample` by their last line number."""
    separators = [candidate for candidate in _SEPARATORS if candidate.encode() in sample]
    separators += [_UNIT_SEPARATOR] if keys else [_UNIT_SEPARATOR, _COUNT_PADDING]
    quote_modes = (True, False) if quotes is None and b'"' in sample else (quotes is not False,)
    candidates = []
    for candidate in [separator] if separator else separators:
        text = normalize_separator(sample, candidate).decode(errors="replace")
        for quote_mode in quote_modes:
            reader = make_csv_reader(text, get_delimiter(candidate), quote_mode)
            rows = {reader.line_num: row for row in reader if "".join(row).strip()}  # noqa: B035
            candidates.append((candidate, rows))
    return max(candidates, key=lambda pair: _score_separator(pair[0], [*pair[1].values()], keys))


def _score_separator(
    separator: str, rows: Rows, keys: Sequence[ColumnKey]
) -> tuple[bool, float, bool, int]:
    """Rank a parse by whether a row has the named keys, then by the fraction of regular rows."""
    header_index = _find_named_header(rows, keys)
    has_keys = header_index is not None
    table = [row for row in rows[header_index:] if not _is_comment(row)] or rows
    width = _get_modal_width(table)
    score = sum(len(row) == width > 1 for row in table) / max(len(table), 1)
    if separator in (" ", _SPACE_RUN, _COUNT_PADDING):  # names contain spaces too
        has_tag_column = 2 * len({row[-1] for row in table}) <= len({row[0] for row in table})
        is_regular = score > 0.95 and (width > 2 or has_tag_column)
        score *= 0.5 * (has_keys or list(keys) != [0] or is_regular)
    if header_index is not None:
        score = max(score, 0.4) * (len(rows[header_index]) > 1)
    # A single column ranks above a separator that only some rows contain.
    score = 0.3 if separator == _UNIT_SEPARATOR else round(score, 1)
    return has_keys, score, separator == "\t", width


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("# ")


def _get_modal_width(rows: Rows) -> int:
    return max(multimode(len(row) for row in rows if not _is_comment(row)), default=1)


def _find_named_header(rows: Rows, keys: Sequence[ColumnKey]) -> int | None:
    """Return the index of the header row that contains every named key, if there is one."""
    names = [key for key in keys if isinstance(key, str)]
    matches = [
        index
        for index, row in enumerate(rows[:50] if names else [])
        if all(find_matching_columns(name, row) for name in names)
        and not (index and any(map(_is_number_or_time, row)))
    ]
    # A title can contain the name too, but fills only its first cell.
    return max(matches[:2], key=lambda index: bool("".join(rows[index][1:]).strip()), default=None)


def _count_title_rows(rows: Rows) -> int:
    """Count the leading rows that fill a single cell, or are short and precede a header."""
    filled_counts = [sum(bool(cell.strip()) for cell in row) for row in rows]
    width = _get_modal_width(rows)
    full_row_counts = [n for n, row in zip(filled_counts, rows, strict=True) if len(row) >= width]
    min_filled = min(2, median_high(full_row_counts))
    # pandas and R write a header whose first cell is empty.
    is_indexed = [len(row) == 2 == width and not row[0].strip() for row in rows]
    indexes = [i for i, n in enumerate(filled_counts) if n >= min_filled or is_indexed[i]]
    first_full = next((index for index in indexes if len(rows[index]) >= width), indexes[0])
    return first_full if _starts_with_header(rows[first_full:]) else indexes[0]


def _has_row_names(rows: Rows, separator: str, has_header: bool | None) -> bool:
    """Return whether the header omits a first column of unique names, as R's write.table does."""
    header, *data = rows
    if has_header is False or separator == _UNIT_SEPARATOR:
        return False
    if len(header) == 1 and not (has_header or header == ["x"]):
        return False  # a title, unless it is the name that R gives to a vector
    if len(data) > 2:
        data.pop()  # may be truncated
    data = [row for row in data if not _is_comment(row)]
    return (
        len(data) > 1
        and all(map(str.strip, header))
        and all(len(row) == len(header) + 1 for row in data)
        and len({row[0] for row in data}) == len(data)
        and sum(bool(row[-1].strip()) for row in data) > len(data) / 2
        and not _is_comment(header)
        and not _starts_with_header(data)
    )


def _is_group_header(rows: Rows) -> bool:
    """Return whether the first row groups the columns of a count header in the second row."""
    if len(rows) < 3 or any(map(_is_number_or_time, rows[0] + rows[1])):
        return False
    cells = zip(rows[1], rows[2], strict=False)
    return any(COUNT_HEADER.fullmatch(above) and _is_number_or_time(cell) for above, cell in cells)


def _starts_with_header(rows: Rows) -> bool:
    """Return whether the first row has text above numbers or times, or has common headers."""
    first_row, *data = rows
    if any(map(_is_number_or_time, first_row)):
        return False
    common_count = sum(bool(_COMMON_HEADER.fullmatch(normalize_header(c))) for c in first_row)
    # With one common header, digits in the cells are sufficient, as in "user_001".
    has_digit = re.compile(r"\d").search
    for index, header in enumerate(first_row):
        cells = [row[index] for row in data if index < len(row) and row[index].strip()]
        is_value: Any = has_digit if common_count and not has_digit(header) else _is_number_or_time
        value_count = sum(bool(is_value(cell)) for cell in cells)
        if header.strip() and value_count > 0.9 * len(cells):
            return True
    return 2 * common_count >= len(first_row) and first_row not in data


def _is_number_or_time(cell: str) -> bool:
    return bool(_NUMBER_OR_TIME.search(cell.strip()))
