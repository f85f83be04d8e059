"""Select table columns by name or index, and dictionary-encode their cells."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import ParameterError, ParameterTypeError, UnsupportedFileError
from ..events import Column

type ColumnKey = str | int
type BlockTask = Callable[[], Sequence[pa.Array | pa.ChunkedArray]]

MISSING_CODE = -1
_ITEM_SEPARATOR = "\x1f"  # counts as whitespace, so trimming removes it from both ends
_LIST_LITERAL = r"""^\[\s*(["'].*["']\s*)?\]$"""
_LIST_PUNCTUATION = r"""^\[\s*["']?|["'], ?["']|["']?\s*\]$"""
_WHITESPACE = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\ufeff"
_MAX_LISTED_COLUMNS = 100


class ColumnSource(NamedTuple):
    """The selected columns of one table.

    Attributes:
        headers: The column names. Without a header row, the cells of the first data row.
        tasks: Callables that each parse one block of rows, in order.
        has_header: Whether the table names its columns.
    """

    headers: list[str]
    tasks: Iterator[BlockTask]
    has_header: bool = True


def parse_column_keys(parameter: str, value: Any, *, allow_list: bool = False) -> list[ColumnKey]:
    """Validate an argument that selects a column, or several if `allow_list` is true."""
    keys = (allow_list and pd.api.types.is_list_like(value) and list(value)) or [value]
    if any(isinstance(key, bool) or not isinstance(key, str | Integral) for key in keys):
        raise ParameterTypeError(
            f"{parameter} must be a column name or index, not {value!r:.80}.", parameter
        )
    return [key if isinstance(key, str) else int(key) for key in keys]


def find_matching_columns(key: ColumnKey, headers: Sequence[Any]) -> list[int]:
    """Return the indexes of the headers equal to `key`, or else equal after normalization."""
    exact = [index for index, header in enumerate(headers) if header == key]
    if exact or not isinstance(key, str):
        return exact
    normalized = normalize_header(key)
    return [index for index, name in enumerate(headers) if normalize_header(name) == normalized]


def resolve_columns(keys: Sequence[ColumnKey], headers: Sequence[Any], hint: str = "") -> list[int]:
    """Return the index of each key's column, or all indexes if `keys` is empty.

    An integer key selects a column whose name is that integer (in a DataFrame), else the column
    at that index, else a column whose header spells that integer.
    """
    if not keys:
        return list(range(len(headers)))
    indexes = []
    for key in keys:
        matches = find_matching_columns(key, headers)
        if not matches and isinstance(key, int):
            is_index = 0 <= key < len(headers)
            matches = (
                [key] if is_index else [] if hint else find_matching_columns(str(key), headers)
            )
        if len(matches) > 1:
            raise ParameterError(f"Columns {matches} are all named {key!r}. Pass a column index.")
        if not matches:
            raise UnsupportedFileError(
                f"There is no column {key!r}. The columns are {format_columns(headers)}.{hint}"
            )
        indexes += matches
    return indexes


def format_columns(headers: Sequence[Any]) -> str:
    """Return text such as "0: 'user', 1: 'track'"."""
    listed = enumerate(headers[:_MAX_LISTED_COLUMNS])
    return ", ".join(f"{index}: {header!r:.60}" for index, header in listed)


def normalize_header(header: Any) -> str:
    """Casefold a header, collapse its whitespace and remove a leading comment marker."""
    text = unicodedata.normalize("NFKC", str(header))
    return " ".join(text.casefold().lstrip("#\ufeff").split())


def is_string_array(cells: pa.Array | pa.ChunkedArray) -> bool:
    """Return whether `cells` has a string type."""
    return cells.type in (pa.string(), pa.large_string())


def strip_strings(strings: pa.Array) -> pa.Array:
    """Strip whitespace, and replace empty strings with null."""
    strings = pc.utf8_trim(strings, _WHITESPACE)
    return pc.if_else(pc.equal(strings, ""), None, strings)


def stringify_values(values: Iterable[Any]) -> pa.Array:
    """Convert Python values to strings, in which `split_list_cells` can split lists again."""

    def stringify(value: Any) -> str:
        if isinstance(value, list | np.ndarray):
            return "".join(_ITEM_SEPARATOR + stringify(item) for item in value)
        return "" if value is None else str(value)

    # An export that truncates strings can leave a lone surrogate.
    encoded = (stringify(value).encode(errors="backslashreplace") for value in values)
    return pa.array(encoded, pa.binary()).cast(pa.string())


def split_list_cells(cells: pa.Array, separator: str | None) -> pa.Array | None:
    """Split cells at `separator` and list literals into items. Return None if there is no list."""
    has_list = (pc.any(pc.starts_with(cells, prefix)).as_py() for prefix in ("[", _ITEM_SEPARATOR))
    if not (is_string_array(cells) and (separator or any(has_list))):
        return None
    literals = pc.replace_substring_regex(cells, _LIST_PUNCTUATION, _ITEM_SEPARATOR)
    others = pc.replace_substring(cells, separator, _ITEM_SEPARATOR) if separator else cells
    cells = pc.if_else(pc.match_substring_regex(cells, _LIST_LITERAL), literals, others)
    stripped = pc.utf8_trim(cells.fill_null(""), _WHITESPACE)
    return pc.split_pattern_regex(stripped, rf"{_ITEM_SEPARATOR}[\s{_ITEM_SEPARATOR}]*")


def encode_cells(cells: pa.Array) -> pa.DictionaryArray:
    """Dictionary-encode one block of a column, for `merge_blocks`."""
    return pc.dictionary_encode(cells, null_encoding="encode")


def merge_blocks(blocks: list[pa.DictionaryArray], fold_case: bool = False) -> Column:
    """Concatenate encoded blocks, with one code per normalized name and `MISSING_CODE` for none.

    `blocks` is emptied to release memory.
    """
    dictionaries = [block.dictionary for block in blocks]
    has_mixed_types = len({dictionary.type for dictionary in dictionaries}) > 1
    if has_mixed_types or is_string_array(dictionaries[0]):
        dictionaries = [dictionary.cast(pa.large_string()) for dictionary in dictionaries]
    raw_names = pa.chunked_array(dictionaries).dictionary_encode().combine_chunks()
    names, code_map = raw_names.dictionary, raw_names.indices
    if is_string_array(names):
        names = _normalize_names(names, fold_case)
    elif pa.types.is_floating(names.type):
        names = pc.if_else(pc.is_nan(names), None, names)
    if not names.equals(raw_names.dictionary) or names.null_count:
        merged = names.dictionary_encode()
        names, code_map = merged.dictionary, merged.indices.take(code_map)
    pa.default_memory_pool().release_unused()  # the hash tables
    offsets = np.cumsum(list(map(len, dictionaries)))[:-1]
    block_maps = np.split(code_map.fill_null(MISSING_CODE).to_numpy(), offsets)
    codes = [block_map.take(blocks.pop(0).indices.to_numpy()) for block_map in block_maps]
    return Column(np.concatenate(codes), names.to_numpy(zero_copy_only=False))


def zip_columns(columns: list[Column]) -> Column:
    """Combine columns into one of tuples. A missing component is "", unless all are missing."""
    if len(columns) == 1:
        return columns[0]
    codes = columns[0].codes
    for column in columns[1:]:
        codes = pd.factorize(codes * np.int64(len(column.names) + 1) + column.codes)[0]
    row_by_code = np.empty(codes.max() + 1, np.int32)
    row_by_code[codes] = np.arange(len(codes), dtype=np.int32)
    components = [
        np.append(column.names.astype(object), "")[column.codes[row_by_code]] for column in columns
    ]
    is_missing = np.logical_and.reduce([column.codes == MISSING_CODE for column in columns])
    codes[is_missing] = MISSING_CODE
    return Column(codes.astype(np.int32), np.fromiter(zip(*components, strict=True), object))


def _normalize_names(names: pa.Array, fold_case: bool) -> pa.Array:
    names = pc.replace_substring(strip_strings(names), "\r\n", "\n")
    if fold_case:
        names = pc.ascii_lower(names)
    # Arrow has no casefold, so non-ASCII names follow Python's rules, as the words of a text do.
    is_non_ascii = pc.invert(pc.string_is_ascii(names)).fill_null(False)
    normalized = [
        unicodedata.normalize("NFC", name.casefold() if fold_case else name).replace("\xa0", " ")
        for name in names.filter(is_non_ascii).to_pylist()
    ]
    return pc.replace_with_mask(names, is_non_ascii, pa.array(normalized, names.type))
