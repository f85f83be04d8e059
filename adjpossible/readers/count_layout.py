"""Determine what the rows and columns of a count table mean."""

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError, ParameterError
from ..events import Column
from .columns import MISSING_CODE, format_columns, normalize_header
from .format_detection import COUNT_HEADER, SPECTRUM_HEADER
from .layout import Rows

# Results of `parse_counts` that are not counts.
MISSING_COUNT = -1
INVALID_COUNT = -2
SAMPLE_ROW_COUNT = 200

_MISSING_CELL = re.compile(r"(?i)#?n/?a|<na>|nan|null|none|[-–—.]|")
_NUMBER_CELL = re.compile(r"[-+]?\.?\d[\d.,'’\s]*([eE][-+]?\d+)?[L%]?")
_DECIMAL_NUMBER = re.compile(r"\+?\d{1,30}(\.\d*)?([eE][-+]?\d\d?)?")
_GROUPED_INTEGER = re.compile(r"[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*")
_YEAR = re.compile(r"(1[89]|20)\d\d")

_ELEMENT_NOUN = (
    r"species|sp|taxon|taxa|genus|otu|asv|word|term|token|lemma|name|element|item|tag|gene"
    r"|feature|node|artist|track|song|movie|product|scientific name|common name"
)
_SAMPLE_NOUN = (
    r"site|plot|sample|station|quadrat|transect|trap|locality|location|habitat|community"
    r"|assemblage|group|survey|replicate|visit|document|doc|chapter"
)
_ID_SUFFIX = r"s?([ _.]?(id|name|code|no))?"
_ELEMENT_HEADER = re.compile(rf"({_ELEMENT_NOUN}){_ID_SUFFIX}")
_SAMPLE_HEADER = re.compile(rf"({_SAMPLE_NOUN}){_ID_SUFFIX}")
_ID_HEADER = re.compile(r"(.*[ _.])?id|(user|row|record)id|rank|row|code|no\.?")
_COMMENT_HEADER = re.compile(r"(remark|note|comment|source|observer)s?")
_EVENT_HEADER = re.compile(r"(date|time|datetime|timestamp|user|author)([ _]?(id|name))?")
_COVARIATE_HEADER = re.compile(
    r"(year|month|week|day|x|y|lat(itude)?|lon(g|gitude)?|easting|northing|elev(ation)?|altitude"
    r"|depth|area|ph|temp(erature)?|effort|richness|label|numotus|mean|percent(age)?)([ _.(].*)?"
)
# The two columns of a spectrum: a count, and the number of elements that have it.
_SPECTRUM_KEY_HEADER = re.compile(
    r"((in|out)[-_ ]?)?degree|[jkmnr]|times( \w+)?|multiplicity"
    r"|((number|no\.?) of |n_|num_)?(count|freq(uency)?|abundance|occurrences|individuals)"
)
_SPECTRUM_VALUE_HEADER = re.compile(
    rf"(number|num|no\.|n)([ _].*)?|({_ELEMENT_NOUN}|type)s|species|taxa|freq\w* of freq\w*"
)
_MAX_SMALLEST_SPECTRUM_KEY = 100
_MIN_MATRIX_COLUMNS = 3

_TOTAL_LABEL = (
    r"(?i)(^|\PL)((sub|grand)-?)?(totals?|totale|totaal|totalt|summe|gesamt\pL*|insgesamt|razem"
    r"|celkem|итого|всего|合計|合计|总计)(\PL|$)"
)
_POSSIBLE_TOTAL_LABEL = r"(?i)^\W*(sum|suma|somme|summa|overall|Σ|all( \pL+)?)\W*$"
_COMMENT_LABEL = r"(?i)^(#\s|#$|\*\s|(sources?|notes?|remarks?|comments?)\s*:)"
_FOOTER_LABEL = r"(?i)^(sources?|notes?|remarks?|comments?)$"
_MAX_FOOTER_ROWS = 5
_MIN_ROWS_FOR_UNLABELED_TOTAL = 10


def detect_count_header(rows: Rows) -> bool | None:
    """Return whether a count table starts with a header, which may consist of numbers."""
    first_row, *data = ([cell.strip() for cell in row] for row in rows)
    indexes = [
        index
        for index in range(len(first_row))
        if _is_mostly_numeric([row[index] for row in data if index < len(row)])
    ]
    if not indexes:
        return None
    label, cells = normalize_header(first_row[0]), [first_row[index] for index in indexes]
    if not all(_NUMBER_CELL.fullmatch(cell) or _MISSING_CELL.fullmatch(cell) for cell in cells):
        return True
    has_unnamed_index = not label and any(row[0] for row in data)  # as pandas writes it
    if not all(map(str.isdecimal, cells)):
        return has_unnamed_index
    numbers, has_label = list(map(int, cells)), indexes[0] > 0
    is_titled = has_label and bool(
        has_unnamed_index or _ELEMENT_HEADER.fullmatch(label) or _SAMPLE_HEADER.fullmatch(label)
    )
    is_increasing = all(a < b for a, b in pairwise(numbers))
    are_years = is_increasing and all(map(_YEAR.fullmatch, cells))
    if len(cells) == 1:
        if is_titled and (are_years or has_unnamed_index):
            return True
        is_ambiguous = is_titled
    else:
        is_range = all(b == a + 1 for a, b in pairwise(numbers))
        if is_titled or (has_label and are_years) or (is_range and len(cells) >= 5):
            return True
        is_ambiguous = has_label and is_increasing and (len(cells) > 2 or numbers == [1, 2])
    if is_ambiguous:
        raise DataError(
            f"The first row, {', '.join(first_row)!r:.80}, can be a header or data. "
            "Pass header=True or header=False.",
            "header",
        )
    return False


def parse_counts(cells: Sequence[str], decimal: str | None) -> np.ndarray:
    """Parse the distinct cells of a column as counts, `MISSING_COUNT` or `INVALID_COUNT`."""
    thousands_marks = {".": ",", ",": ".", None: ".,"}[decimal]
    if decimal is None:
        numbers = list(filter(_NUMBER_CELL.fullmatch, cells))
        thousands_marks = "".join(mark for mark in ".," if _is_thousands_mark(mark, numbers))

    def parse_cell(cell: str) -> int:
        if _MISSING_CELL.fullmatch(cell):
            return MISSING_COUNT
        grouped = _GROUPED_INTEGER.match(cell)
        is_grouped = grouped and not cell[grouped.end() :][:1].isdigit()
        if grouped and is_grouped and (grouped[1] in thousands_marks or grouped[1] not in ".,"):
            cell = cell.replace(grouped[1], "")
        if not set(cell) & set(thousands_marks):
            cell = cell.removesuffix("L").replace(",", ".")
            if _DECIMAL_NUMBER.fullmatch(cell) and (value := Decimal(cell)) < 2**62:
                return int(value) if value == int(value) else INVALID_COUNT
        return INVALID_COUNT

    return np.array(list(map(parse_cell, cells)), np.int64)


def _is_thousands_mark(mark: str, numbers: list[str]) -> bool:
    """Return whether `mark`, "." or ",", groups thousands in a column of counts."""
    marked = [number for number in numbers if mark in number]
    integers = [re.sub(rf"[^\d{mark}]0+$", "", number) for number in marked]
    if not marked or not all(map(_GROUPED_INTEGER.fullmatch, integers)):
        return False
    if any(number.count(mark) > 1 for number in marked):
        return True
    if len(marked) == len(numbers):  # fixed-point notation, such as "%.3f"
        return mark == "," and not all(number.endswith(",000") for number in marked)
    if mark == "." and all(number.endswith(".000") for number in marked):
        raise DataError(
            f"The count {marked[0]!r} is ambiguous. Pass decimal='.' or decimal=','.", "decimal"
        )
    return True


def _is_mostly_numeric(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if not _MISSING_CELL.fullmatch(cell)]
    return 2 * sum(bool(_NUMBER_CELL.fullmatch(cell)) for cell in present) > len(present)


def find_total_rows(counts: np.ndarray, labels: Sequence[Column]) -> np.ndarray:
    """Mark the totals and subtotals among `counts`, and the footer below a final total."""
    counts = np.maximum(counts, 0)
    is_total = np.zeros(len(counts), bool)
    has_total_label = match_rows(labels, _TOTAL_LABEL, len(counts))
    labeled_rows, offsets = np.flatnonzero(has_total_label), np.append(0, np.cumsum(counts))
    section_start, subtotal_sum = 0, 0
    for row in labeled_rows.tolist():
        if 0 < counts[row] in (offsets[row] - offsets[section_start], offsets[row] - subtotal_sum):
            is_final = row == labeled_rows[-1] and counts[row] == offsets[row] - subtotal_sum
            has_footer = is_final and row > 1 and len(counts) - row - 1 <= _MAX_FOOTER_ROWS
            is_total[row : None if has_footer else row + 1] = True
            section_start, subtotal_sum = row + 1, subtotal_sum + counts[row]
    rows = np.flatnonzero((counts > 0) & ~is_total)
    if len(rows) < 3:
        return is_total
    may_be_total = match_rows(labels, _POSSIBLE_TOTAL_LABEL, len(counts))
    for row, others in (rows[0], counts[rows[1:]]), (rows[-1], counts[rows[:-1]]):
        is_last, excess = row == rows[-1], counts[row] - others.sum()
        if has_total_label[row]:  # the table may list only the most frequent elements
            is_total[row] = excess >= 0 or (is_last and counts[row] > others.max())
        elif excess == 0:
            is_sorted = len(others) < _MIN_ROWS_FOR_UNLABELED_TOTAL or (np.diff(others) >= 0).all()
            is_total[row] = may_be_total[row] or (is_last and not is_sorted)
    return is_total


def match_rows(columns: Sequence[Column], pattern: str, row_count: int) -> np.ndarray:
    """Mark the rows in which a cell of any of the string `columns` matches `pattern`."""
    matches = np.zeros(row_count, bool)
    for codes, names in columns:
        name_matches = pc.match_substring_regex(pa.array(names, pa.large_string()), pattern)
        matches |= np.append(name_matches.to_numpy(False), False)[codes]
    return matches


class CountTable:
    """The string columns of a count table, with inference of their roles.

    Attributes:
        headers: The column names, or the first row if `has_header` is false.
    """

    def __init__(
        self, headers: list[str], has_header: bool, columns: list[Column], decimal: str | None
    ) -> None:
        self.headers, self.has_header, self.columns = headers, has_header, columns
        self.row_count = len(columns[0].codes)
        self._decimal = decimal
        self._names = [normalize_header(header) if has_header else "" for header in headers]
        samples = [
            [names[code] for code in codes[:SAMPLE_ROW_COUNT] if code != MISSING_CODE]
            for codes, names in columns
        ]
        self.numeric_indexes = [i for i, cells in enumerate(samples) if _is_mostly_numeric(cells)]
        numeric_indexes = set(self.numeric_indexes)
        self.text_indexes = [
            index
            for index, cells in enumerate(samples)
            if index not in numeric_indexes and not all(map(_MISSING_CELL.fullmatch, cells))
        ]
        self._samples = samples

    @property
    def labels(self) -> list[Column]:
        """The columns that can mark a row as a total: the first, and all text columns."""
        indexes = {0, *self.text_indexes}
        return [self.columns[i] for i in indexes if not self._matches(i, _COMMENT_HEADER)]

    def parse_column(self, index: int) -> np.ndarray:
        """Return the count in each row, `MISSING_COUNT` or `INVALID_COUNT`."""
        codes, names = self.columns[index]
        return np.append(parse_counts(names.tolist(), self._decimal), MISSING_COUNT)[codes]

    def find_comment_rows(self, is_invalid: np.ndarray) -> np.ndarray:
        """Mark the comments. `is_invalid` marks the rows with a cell that is not a count."""
        is_comment = match_rows(self.columns[:1], _COMMENT_LABEL, self.row_count)
        if is_invalid.any():
            is_comment |= is_invalid & match_rows(self.columns[:1], _FOOTER_LABEL, self.row_count)
        return is_comment

    def find_spectrum_columns(
        self, count_index: int | None, is_declared: bool
    ) -> tuple[int, int] | None:
        """Return the columns of the counts and of their frequencies, if this is a spectrum.

        Raises:
            DataError: The table is also valid as counts of numbered elements, or `is_declared`
                is true and the two columns cannot be identified.
        """
        indexes = [i for i in self._integer_indexes if not self._is_identifier(i)]
        # Bins such as "3-5" are not counts, but must not be read as element names.
        has_bins = self._matches(0, _SPECTRUM_KEY_HEADER) and all(
            re.match(r"\W*\d|total", cell.lower()) for cell in self._samples[0]
        )
        if len(self.columns) == 2 and (is_declared or (has_bins and 1 in indexes)):
            indexes = [0, 1]
        if count_index is None and len(indexes) > 2:
            count_index = next((i for i in indexes[1:] if self._matches(i, COUNT_HEADER)), None)
        if count_index is not None:
            indexes = sorted([count_index, *[i for i in indexes if i != count_index][:1]])
        if len(indexes) != 2:
            if not is_declared:
                return None
            raise DataError(
                "spectrum=True requires two integer columns: a count, and the number of elements "
                "with that count. Of more columns, select the latter with count=. "
                f"The columns are {format_columns(self.headers)}.",
                "spectrum",
            )
        first, second = indexes
        if SPECTRUM_HEADER.fullmatch(f"{self._names[first]} {self._names[second]}"):
            return first, second
        first_keys, second_keys = map(self._get_spectrum_keys, indexes)
        if is_declared:
            is_swapped = second_keys is not None and (
                first_keys is None
                or (_is_increasing(second_keys) and not _is_increasing(first_keys))
            )
            return (second, first) if is_swapped else (first, second)
        name_indexes = [index for index in self._name_indexes if index != first]
        if any(index < first or self._matches(index, _ELEMENT_HEADER) for index in name_indexes):
            return None
        is_frequency = self._matches(second, COUNT_HEADER, _SPECTRUM_VALUE_HEADER)
        if first_keys is not None and is_frequency and self._matches(first, _SPECTRUM_KEY_HEADER):
            return first, second
        if name_indexes or self._matches(first, _ELEMENT_HEADER):
            return None
        if self._is_covariate(first) and self._names[first] != "x":
            return None
        may_be_swapped = not self.has_header or self._matches(
            first, COUNT_HEADER, _SPECTRUM_VALUE_HEADER
        )
        if self._matches(second, _ELEMENT_HEADER) or not may_be_swapped:
            second_keys = None
        candidates = [keys for keys in (first_keys, second_keys) if keys is not None]
        if any(keys.min() <= _MAX_SMALLEST_SPECTRUM_KEY for keys in candidates):
            raise DataError(
                f"Columns {first} and {second} are ambiguous. Pass spectrum=True if they are a "
                "frequency spectrum (a count, and the number of elements with that count), or "
                "spectrum=False if they are element IDs and their counts.",
                "spectrum",
            )
        return None

    @cached_property
    def matrix_indexes(self) -> list[int]:
        """The numeric columns, except for identifiers, covariates and totals at the margins."""
        width = len(self.columns)
        return [
            index
            for index in self.numeric_indexes
            if 10 <= index < width - 5  # further inside, "year" is a word of a term matrix
            or not (
                self._is_identifier(index)
                or self._is_covariate(index)
                or (index == 0 and self._matches(index, _ELEMENT_HEADER))
                or self._is_total_column(index)
            )
        ]

    def detect_element_axis(self) -> str | None:
        """Return "rows" or "columns" for a count matrix whose orientation is evident."""
        indexes = self.matrix_indexes
        if self.row_count == 1 and len(self.numeric_indexes) == len(self.columns) > 2:
            return "columns"  # a row vector, or a JSON object from name to count
        if not self.has_header or len(indexes) < 2:
            return None
        has_count_column = any(self._matches(index, COUNT_HEADER) for index in indexes)
        if has_count_column and len(indexes) <= 10:
            return None
        row_prefix = _find_enumeration_prefix(self._samples[0]) if indexes[0] > 0 else None
        column_prefix = _find_enumeration_prefix([self._names[index] for index in indexes])
        label_indexes = {0, *self.text_indexes}
        has_element_rows = bool(_ELEMENT_HEADER.fullmatch(row_prefix or "")) or any(
            self._matches(index, _ELEMENT_HEADER) for index in label_indexes
        )
        has_sample_rows = any(self._matches(i, _SAMPLE_HEADER) for i in label_indexes) or bool(
            _SAMPLE_HEADER.fullmatch(row_prefix or "")
        )
        has_sample_columns = all(
            re.match(rf"({_SAMPLE_NOUN})([\W\d_]|.$)", self._names[index]) for index in indexes
        )
        if has_sample_columns or (has_element_rows and column_prefix is not None):
            return "rows"
        if has_element_rows:
            return None
        if _ELEMENT_HEADER.fullmatch(column_prefix or ""):
            return "columns"
        if len(indexes) < _MIN_MATRIX_COLUMNS:
            return None
        is_wide = len(indexes) > max(self.row_count, 10)
        if has_sample_rows or (is_wide and row_prefix is not None and column_prefix is None):
            return "columns"
        # Samples usually have numbered names, and are fewer than the elements.
        numbered_count = sum(bool(re.search(r"\d", self._names[index])) for index in indexes)
        is_very_wide = len(indexes) > max(3 * self.row_count, 30)
        return "columns" if is_very_wide and numbered_count < len(indexes) / 4 else None

    def find_count_column(self, excluded: Sequence[int]) -> int:
        """Return the column with a header such as "count", or else the only integer column."""
        others = [index for index in range(len(self.columns)) if index not in excluded]
        titled = [index for index in others if self._matches(index, COUNT_HEADER)]
        integers = [index for index in self._integer_indexes if index not in excluded]
        if len(self.matrix_indexes) > max(self.row_count, 10) and not excluded:
            titled = []  # the totals of a site-by-species matrix are not counts of elements
        for candidates in (
            titled,
            [index for index in titled if index in integers],
            integers,
            [index for index in integers if not self._is_identifier(index)],
            list(set(integers) & set(self.matrix_indexes)),
            others,
        ):
            if len(candidates) == 1:
                return candidates[0]
        matrix_hint = (
            " To pool a count matrix, pass element_axis='rows' or element_axis='columns', "
            "whichever holds the elements."
        )
        raise ParameterError(
            f"Select the column of counts with count=.{matrix_hint * (len(integers) > 1)} "
            f"The columns are {format_columns(self.headers)}.",
            "count",
        )

    def find_name_column(self, count_indexes: Sequence[int]) -> int | None:
        """Return the column that names the elements, or None if each row is an element."""
        others = sorted(set(range(len(self.columns))) - set(count_indexes))
        others = [index for index in others if len(self.columns[index].names)]
        if len(self.columns) == 2:
            return others[0] if others and not self._matches(others[0], _COMMENT_HEADER) else None
        candidates = [index for index in self._name_indexes if index in others]
        titled = [
            index
            for index in others
            if self._matches(index, _ELEMENT_HEADER) and (index in candidates or not candidates)
        ]
        ranked = sorted(titled or candidates, key=lambda index: not self._is_unique(index))
        if len(candidates) > 1 and not self._is_unique(ranked[0]):
            raise ParameterError(
                f"Column {self.headers[ranked[0]]!r} repeats names. Select the column or columns "
                f"that identify an element with element=. The columns are "
                f"{format_columns(self.headers)}.",
                "element",
            )
        return ranked[0] if ranked else None

    def has_count_layout(self) -> bool:
        """Return whether the headers identify counts rather than a log of events."""
        if not self.has_header:
            return False
        indexes = range(len(self.columns))
        has_event_column = any(self._matches(index, _EVENT_HEADER) for index in indexes)
        if self.detect_element_axis() and not (has_event_column and self.row_count == 1):
            return any(map(self._is_unique, {0, *self.text_indexes})) or len(indexes) > 10
        if has_event_column:
            return False
        try:
            if self.find_spectrum_columns(None, is_declared=False):
                return True
        except DataError:
            return False
        has_count_column = any(self._matches(i, COUNT_HEADER) for i in self._integer_indexes)
        if self._names == ["", "x"] and 1 in self._integer_indexes:  # a vector from R
            return True
        names = self._name_indexes
        if len(names) > 1:
            names = [index for index in names if self._matches(index, _ELEMENT_HEADER)]
        return has_count_column and (len(indexes) == 1 or any(map(self._is_unique, names)))

    @cached_property
    def _integer_indexes(self) -> list[int]:
        def is_integer(index: int) -> bool:
            numbers = list(filter(_NUMBER_CELL.fullmatch, self._samples[index]))
            is_invalid = parse_counts(numbers, self._decimal) == INVALID_COUNT
            return is_invalid.sum() <= _MAX_FOOTER_ROWS and is_invalid.mean() < 0.2

        return list(filter(is_integer, self.numeric_indexes))

    @cached_property
    def _name_indexes(self) -> list[int]:
        """The text columns that are mostly filled and can name elements."""
        return [
            index
            for index in self.text_indexes
            if 2 * len(self._samples[index]) >= min(self.row_count, SAMPLE_ROW_COUNT)
            and not self._matches(index, _COMMENT_HEADER, _SAMPLE_HEADER, _EVENT_HEADER)
        ]

    def _matches(self, index: int, *patterns: re.Pattern[str]) -> bool:
        return any(pattern.fullmatch(self._names[index]) for pattern in patterns)

    def _is_unique(self, index: int) -> bool:
        codes, names = self.columns[index]
        return np.count_nonzero(codes != MISSING_CODE) == len(names)

    def _is_identifier(self, index: int) -> bool:
        """Return whether a column holds IDs, or the row numbers that pandas and R write."""
        if self._matches(index, _ID_HEADER) or re.search(r"[a-z]I[dD]$", self.headers[index]):
            return True
        is_unnamed = (
            self.has_header and index == 0 and self._names[0] in ("", "index", "unnamed: 0")
        )
        if not is_unnamed:
            return False
        # The keys of a spectrum also start at 1, but soon have gaps.
        cells = self._samples[0]
        is_row_number = cells[:2] == ["0", "1"] or cells[:50] == list(map(str, range(1, 51)))
        return is_row_number or len(self.columns) > 2

    def _is_covariate(self, index: int) -> bool:
        is_sample_id = self._matches(index, _SAMPLE_HEADER)
        return is_sample_id or self._matches(index, _COVARIATE_HEADER, _EVENT_HEADER)

    def _is_total_column(self, index: int) -> bool:
        patterns = f"{_TOTAL_LABEL}|{_POSSIBLE_TOTAL_LABEL}"
        return pc.match_substring_regex(self._names[index], patterns).as_py()

    def _get_spectrum_keys(self, index: int) -> np.ndarray | None:
        """Return the counts in a column if they are distinct, as the keys of a spectrum are."""
        counts = self.parse_column(index)
        counts = counts[counts >= 0]
        return counts if 0 < len(counts) == len(np.unique(counts)) else None


def _is_increasing(values: np.ndarray) -> bool:
    return bool((np.diff(values) > 0).all())


def _find_enumeration_prefix(names: Sequence[str]) -> str | None:
    """Return "plot" for names such as "Plot 1" and "Plot 2", "" for numbers, or else None."""
    matches = [re.fullmatch(r"(\D*?)[ _.-]?\d[\d/.-]*", name.casefold()) for name in names]
    prefixes = [match[1] for match in matches if match]
    is_enumeration = len(set(prefixes)) == 1 and len(prefixes) >= max(2, len(names) - 1)
    return prefixes[0] if is_enumeration else None
