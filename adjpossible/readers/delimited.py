"""Parse CSV, TSV and other delimited text into string columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ..errors import DataError
from .columns import ColumnKey, ColumnSource, resolve_columns
from .diagnostics import Diagnostics
from .layout import (
    MAX_ROW_BYTES,
    Dialect,
    detect_layout,
    get_delimiter,
    make_csv_reader,
    normalize_separator,
)

_EXTRA_CELLS_HINT = "Quote each cell that contains the separator, or export the table again."
# A comment, or the horizontal rule and row count that a database client prints.
_COMMENT_LINE = re.compile(r"# .*|[-+= ]{3,}|\(\d+ rows?( affected)?\)")


def open_delimited(
    blocks: Iterator[bytes],
    keys: Sequence[ColumnKey],
    dialect: Dialect,
    filename: str,
    diagnostics: Diagnostics,
) -> ColumnSource:
    """Select the columns `keys` of a table that is given as UTF-8 blocks of whole lines."""
    first_block = next(blocks)
    separator, headers, has_header, first_data_line = detect_layout(
        first_block, keys, dialect, diagnostics
    )
    indexes, delimiter, width = (
        resolve_columns(keys, headers),
        get_delimiter(separator),
        len(headers),
    )
    *preamble, first_block = first_block.split(b"\n", first_data_line)
    blocks = (normalize_separator(block, separator) for block in chain([first_block], blocks))
    if has_quotes := dialect.quotes is not False:
        is_csv = delimiter in ",;" or (width == 1 and ".csv" in filename.lower())
        prefer_rfc4180 = dialect.quotes or is_csv
        blocks = _repair_quotes(
            blocks, delimiter.encode(), width, prefer_rfc4180, filename, diagnostics
        )
    header_line = None
    if has_header and width > 1:
        header_line = normalize_separator(preamble[-1] + b"\n", separator)
    empty_row_pattern = rb'\n(?:""|[ %b])++\r?\n' % re.escape(delimiter.encode())

    column_names = list(map(str, range(width)))
    column_types = dict.fromkeys(map(str, indexes), "string")
    convert_options = csv.ConvertOptions(
        column_types=column_types, include_columns=list(column_types)
    )
    parse_options = csv.ParseOptions(
        delimiter=delimiter, quote_char=has_quotes and '"', newlines_in_values=True
    )

    def parse_block(block: bytes) -> list[pa.Array]:
        # Arrow is much faster than the csv module, but requires rows of equal width.
        if not (header_line and header_line in block):
            read_options = csv.ReadOptions(
                use_threads=False, block_size=len(block), column_names=column_names
            )
            with suppress(pa.ArrowInvalid):
                buffer = pa.BufferReader(block)
                table = csv.read_csv(buffer, read_options, parse_options, convert_options)
                may_have_empty_row = all(pc.any(pc.equal(column, "")).as_py() for column in table)
                if not (may_have_empty_row and re.search(empty_row_pattern, b"\n" + block)):
                    return [table[str(index)] for index in indexes]
        reader = make_csv_reader(block.decode(), delimiter, has_quotes)
        rows = [row for row in reader if row and accept_row(row)]
        return [
            pa.array([row[index] if index < len(row) else "" for row in rows], pa.string())
            for index in indexes
        ]

    def accept_row(row: list[str]) -> bool:
        """Return whether `row` is data, and otherwise record why it is skipped."""
        line = delimiter.join(row)
        if header_line and [row[0].lstrip("\ufeff"), *row[1:]] == headers:  # concatenated files
            diagnostics.skip_rows(1, "repeating the header")
        elif len(row) != width and _COMMENT_LINE.fullmatch(line.strip()):
            diagnostics.skip_rows(1, "with a comment", line.strip())
        elif "".join(row[width:]).strip():  # the cells may be misaligned
            diagnostics.skip_rows(1, f"with more than {width} cells", line, _EXTRA_CELLS_HINT)
        elif "".join(row).strip():
            return True
        else:
            diagnostics.add_note("Empty rows were skipped.")
        return False

    tasks = (partial(parse_block, block) for block in blocks if block)
    if keys and not has_header:
        return ColumnSource([f"column {index}" for index in indexes], tasks, has_header)
    return ColumnSource([headers[index].strip() for index in indexes], tasks, has_header)


def _repair_quotes(
    blocks: Iterable[bytes],
    delimiter: bytes,
    width: int,
    prefer_rfc4180: bool,
    filename: str,
    diagnostics: Diagnostics,
) -> Iterator[bytes]:
    """Escape literal quotes, which would make a parser merge rows. Yield blocks of whole rows.

    With `prefer_rfc4180`, a well-formed quoted cell is accepted until a literal quote is seen.
    """
    ambiguous_bytes = b"\n" if prefer_rfc4180 else b"\n" + delimiter  # inside a quoted cell
    terminators = re.escape(delimiter) + rb"\r\n"
    unambiguous_cells = rb'(?:(?:[^"]*[%b])?(?:"[^"%b]*")+[%b])*' % (
        terminators,
        re.escape(ambiguous_bytes),
        terminators,
    )
    unambiguous_prefix: Any = re.compile(unambiguous_cells + b'+[^"]*')
    unquoted_cell: Any = re.compile(b"[^%b]*" % terminators)
    # Group 1 is the cell. Group 2 is set if its quotes are escaped with backslashes.
    quoted_cell: Any = re.compile(
        rb' *((?:"[^"]*+")++|("(?:[^"\\\n]|\\.)*+")) *?(?=[%b])' % terminators
    )

    def are_quotes_literal(lines: bytes, cell: bytes) -> bool:
        """Return whether the quotes around `cell` would merge otherwise regular rows or cells."""
        rows = [row for row in lines.split(b"\n") if row.strip() and not row.startswith(b"# ")]
        regular_count = sum(row.count(delimiter) + 1 == width for row in rows)
        if regular_count < 0.8 * len(rows) or not set(cell) & set(ambiguous_bytes):
            return False
        is_token = cell[1] in delimiter + b"\r\n" or b"\n" not in cell
        if has_literal_quotes or prefer_rfc4180 or is_token:
            return has_literal_quotes or not prefer_rfc4180
        raise DataError(
            f"The quotes in {cell.decode(errors='replace')!r:.60} are ambiguous. Pass quotes=False "
            f"if they are literal text, or quotes=True if they join {len(rows):,} lines.",
            "quotes",
        )

    remainder, has_literal_quotes, quoted_newline_count = b"", False, 0
    for block in chain(blocks, [b""]):
        data, parts, offset = remainder + block, [], 0
        # Arrow's regex engine validates a whole block much faster than `re` does.
        block_pattern = b'^%b[^"]*$' % unambiguous_cells
        if b'"' not in data or pc.match_substring_regex(data, block_pattern).as_py():
            offset = len(data)
        # A cell can span lines, so the last lines are deferred to the next block.
        deferred_bytes = MAX_ROW_BYTES if block else 0
        end = max(offset, data.rfind(b"\n", 0, max(len(data) - deferred_bytes, 0)) + 1)
        while (quote_offset := unambiguous_prefix.match(data, offset, end).end()) < end:
            line_start = data.rfind(b"\n", 0, quote_offset) + 1
            cell_start = max(line_start, data.rfind(delimiter, line_start, quote_offset) + 1)
            parts.append(data[offset:cell_start])
            cell = quoted_cell.match(data, cell_start)
            lines = data[line_start : data.index(b"\n", cell.end())] if cell else b""
            if cell and not are_quotes_literal(lines, cell[1]):
                quoted_newline_count += cell[1].count(b"\n")
                parts.append(cell[2].replace(b'\\"', b'""') if cell[2] else cell[1])
            else:
                diagnostics.add_note("Quotes that do not enclose a cell were read as literal text.")
                has_literal_quotes, cell = True, unquoted_cell.match(data, cell_start)
                parts.append(b'"%b"' % cell[0].replace(b'"', b'""'))
            offset = cell.end()
            end = max(end, data.index(b"\n", offset) + 1)
        yield b"".join([*parts, data[offset if parts else 0 : end]])
        remainder = data[end:]
    if quoted_newline_count:
        diagnostics.add_note(
            f"Line breaks inside quotes ({quoted_newline_count:,} in {filename}) were read as part "
            "of a cell; quotes=False ends a row at every line break."
        )
