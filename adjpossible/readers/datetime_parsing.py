"""Parse dates and numbers in free-form notation. Ambiguous dates get both interpretations."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

import dateutil.parser
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError, ParameterError
from .columns import strip_strings

_TIME_OF_DAY = (
    r"(?s)^(?P<before>.*?[^\d+-]|.*?\d{4}-\d\d-\d\d-|)"
    r"(?P<hour>[01]?\d|2[0-4])[:h](?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d|60)(?:[.,](?P<fraction>\d{1,9})\d*)?)?(?P<after>(?:[^\d:].*)?)$"
)
_YEAR_LAST_DATE = re.compile(
    r"(?<![\d:./+-])(\d\d?)[ ,./_-]+(\d\d?)[ ,./_-]+(\d{4}|\d\d)(?![\d:])[,._-]?"
)
_YEAR_FIRST_DATE = re.compile(r"(?<![\d./+-])\d{4}[ ./-]+\d\d?[ ./-]+\d\d?(?![\d:])|\d{8}")
_YEAR_OR_MONTH_NAME = re.compile(r"(?i)\d{4}|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
_DOTTED_TIME_OF_DAY = re.compile(
    r"(?i)(?<=[\sT])(\d\d?)([.-])(\d\d)(?:\2(\d\d))?(?=\s*([ap]\.?m\.?)?$)"
)
_REDUNDANT_SUFFIX = r"\.0$|[ T]00:00:00[.0]*Z?$"  # of an integer, or of a date
# Parsing with two defaults reveals a missing year or month.
_DEFAULT_DATES = datetime(2000, 1, 1), datetime(2004, 3, 1)
_UTC_OFFSET_HOURS = {
    "UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2,
    "EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "EST": -5, "EDT": -4,
    "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}  # fmt: skip


class ParsedDates(NamedTuple):
    """Timestamps under both date orders, converted to UTC if zoned and null if unparseable.

    Attributes:
        zones: Contains "UTC" if any value has a zone, and "" if any value has none.
    """

    day_first: pa.Array
    month_first: pa.Array
    zones: set[str]
    has_two_digit_years: bool


class _ParsedDay(NamedTuple):
    day_first: datetime | None
    month_first: datetime | None
    has_zone: bool
    has_two_digit_year: bool


class _ParserInfo(dateutil.parser.parserinfo):
    """Uses the fixed pivot of `strptime`; that of dateutil moves with the current year."""

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        if year < 100 and not century_specified:
            return year + (1900 if year >= 69 else 2000)
        return year


_PARSER = dateutil.parser.parser(_ParserInfo())


def match_all(values: pa.Array, pattern: str) -> bool:
    """Return whether `values` has a non-null value, and every such value matches `pattern`."""
    samples = (sample.cast(pa.string()) for sample in (values[:50], values))  # to fail fast
    return all(pc.all(pc.match_substring_regex(sample, pattern)).as_py() for sample in samples)


def may_have_thousands_points(strings: pa.Array) -> bool:
    """Return whether `strings` mixes values such as "900" and "1.500"."""
    matches = match_all(strings, r"^([1-9]\d{0,2}\.\d{3}|\d{1,3})$")
    return matches and pc.count_distinct(pc.match_substring(strings, ".")).as_py() > 1


def parse_numbers(strings: pa.Array, decimal: str | None) -> pa.Array:
    """Parse each string as a number, or null. If `decimal` is None, it is inferred per string."""
    strings = pc.replace_substring_regex(strings, r"^\+|[ '’](\d{3})", r"\1")
    is_ambiguous = pc.any(pc.match_substring_regex(strings, r"^-?[1-9]\d{0,2},\d{3}$")).as_py()
    if decimal is None and (is_ambiguous or may_have_thousands_points(strings)):
        raise DataError(
            "Times such as 1,500 or 1.500 are ambiguous. Pass decimal='.' or decimal=','.",
            "decimal",
        )
    candidates = []
    for decimal_mark in decimal or ".,":
        thousands_mark = ".,".replace(decimal_mark, "")
        integer = rf"(\d+|[1-9]\d{{0,2}}([{thousands_mark}]\d{{3}})+)"
        number = rf"^-?({integer}([{decimal_mark}]\d*)?|[{decimal_mark}]\d+)([eE][-+]?\d+)?$"
        matching = pc.if_else(pc.match_substring_regex(strings, number), strings, None)
        ungrouped = pc.replace_substring(matching, thousands_mark, "")
        candidates.append(pc.replace_substring(ungrouped, decimal_mark, "."))
    try:
        return pc.coalesce(*candidates).cast(pa.int64())
    except pa.ArrowInvalid:
        return pc.coalesce(*candidates).cast(pa.float64())


def join_time_columns(columns: list[pa.Array]) -> pa.Array:
    """Join string columns that hold a year or a date, followed by successively smaller units."""
    if len(columns) == 1:
        return columns[0]
    joined, *components = (
        pc.replace_substring_regex(strip_strings(column), _REDUNDANT_SUFFIX, "").cast(pa.string())
        for column in columns
    )
    separators = "-- ::" if match_all(joined, r"^\d{4}$") else " ::"
    if match_all(joined, r"^\d\d?$") or len(components) > len(separators):
        raise ParameterError(
            "time must list its columns from the largest unit down: year, month, day.", "time"
        )
    for separator, component in zip(separators, components, strict=False):
        joined = pc.binary_join_element_wise(joined, pc.utf8_lpad(component, 2, "0"), separator)
    return pc.replace_substring_regex(joined, r" (\d\d)$", r" \1:00")


def parse_dates(strings: pa.Array) -> ParsedDates:
    """Parse free-form timestamps.

    A log has many timestamps but few days. The time of day is therefore parsed in vectorized
    form, and dateutil parses only the distinct remainders.
    """
    before, *units, fraction, after = pc.extract_regex(strings, _TIME_OF_DAY).flatten()
    hours, minutes, seconds, nanoseconds = (
        np.array(pc.utf8_lpad(digits, 1, "0").cast(pa.int64()).fill_null(0))
        for digits in (*units, pc.utf8_rpad(fraction, 9, "0"))
    )
    days = pc.binary_join_element_wise(before, after, " 00:00 ")
    days = pc.coalesce(days, strings, "").dictionary_encode()
    day_codes = days.indices.to_numpy()
    parsed_days = [_parse_day(day) for day in days.dictionary.to_pylist()]

    is_12_hour = pc.match_substring_regex(days.dictionary, r"(?i)00:00 \s*[ap]\.?\s?m\b")
    hours = np.where(is_12_hour.to_numpy(False)[day_codes], hours % 12, hours)
    offsets = (((hours * 60 + minutes) * 60 + seconds) * 10**9 + nanoseconds).astype("m8[ns]")
    if not (nanoseconds % 1000).any():
        offsets = offsets.astype("m8[us]")
    day_first = np.array([day.day_first for day in parsed_days], "M8[us]")
    month_first = np.array([day.month_first for day in parsed_days], "M8[us]")
    return ParsedDates(
        pa.array(day_first[day_codes] + offsets),
        pa.array(month_first[day_codes] + offsets),
        {"UTC" * day.has_zone for day in parsed_days if day.day_first or day.month_first},
        any(day.has_two_digit_year for day in parsed_days),
    )


def check_year_position(strings: pa.Array) -> bool:
    """Return whether `strings` has dates such as 21/03/25.

    Raises:
        DataError: They are also plausible with the year first, and then have a different order.
    """
    matches = pc.extract_regex(strings, r"^(?P<date>\d\d[./-]\d\d[./-]\d\d)(?:\D|$)").drop_null()
    dates = [re.sub(r"\D", "", date) for date in matches.flatten()[0].unique().to_pylist()]
    if not dates:
        return False
    year_first = pd.to_datetime(dates, format="%y%m%d", errors="coerce")
    year_last = pd.to_datetime(dates, format="%d%m%y", errors="coerce")
    if year_first.hasnans or year_last.hasnans:
        return True
    # Days that are misread as years would spread a log over decades.
    is_plausible = np.ptp(year_first.year) < np.ptp(year_last.year) + 10
    if is_plausible and (year_first.argsort() != year_last.argsort()).any():
        raise DataError(
            "The event order depends on whether the two-digit year comes first or last. If last, "
            "pass day_first=True or day_first=False; if first, pass time_format='%y-%m-%d' or "
            "the equivalent.",
            "time_format",
        )
    return True


@lru_cache(maxsize=2**16)
def _parse_day(text: str) -> _ParsedDay:
    # Given both a zone name and an offset, dateutil would drop or negate the offset.
    text = re.sub(r"\(?\b(?!OCT)(?:UTC|MSK|[A-Z]{1,4}T|Z)\s*([-+]\d[\d:]*)\)?", r" \1", text)
    if re.search(r" 00:00 .*(?<!\d)(?<![A-Za-z]{3})[-+]\d", text):
        text = re.sub(r"\(.*\)|\[[A-Z]\w+/.*\]|\b(?!OCT)[A-Z]{2,4}T$", " ", text)
    text = re.sub(r"[][()]|[-:T_](?= 00:00 )", " ", text)
    text = re.sub(r"[年月]", "-", text).replace("日", " ")
    candidates = [text]
    date = _YEAR_LAST_DATE.search(text)
    # After a year or a month name, three numbers are the rest of the date and a time of day.
    if date and not _YEAR_OR_MONTH_NAME.search(text, 0, date.start()):
        first, second, year = date.groups()
        year = f"{_PARSER.info.convertyear(int(year), len(year) == 4):04}"
        remainder = f"{text[: date.start()]} {text[date.end() :]}"
        candidates = [
            f"{year}-{second}-{first} {remainder}",
            f"{year}-{first}-{second} {remainder}",
        ]
    times = [
        _parse_datetime(_DOTTED_TIME_OF_DAY.sub(r"\1:\3:0\4", " ".join(candidate.split())))
        for candidate in candidates
    ]
    naive_times = [
        time.astimezone(UTC).replace(tzinfo=None) if time and time.tzinfo else time
        for time in times
    ]
    return _ParsedDay(
        naive_times[0],
        naive_times[-1],
        has_zone=any(time.tzinfo for time in times if time),
        has_two_digit_year=any(str(time.year) not in text for time in times if time),
    )


def _parse_datetime(text: str) -> datetime | None:
    """Parse `text`, or return None if dateutil would infer the year or month, or swap fields."""
    has_invalid_month = re.match(r"\d{4}-(1[3-9]|[2-9]\d)-", text)
    if has_invalid_month or not re.search(r"\d\D+\d|[A-Za-z]{3}.*\d|\d{8}", text):
        return None
    day_first_modes = False, not _YEAR_FIRST_DATE.search(text)
    try:
        first, second = (
            _PARSER.parse(text, default=default, dayfirst=day_first, tzinfos=_get_utc_offset)
            for default, day_first in zip(_DEFAULT_DATES, day_first_modes, strict=True)
        )
        first.astimezone(UTC)
    except ValueError, OverflowError, KeyError:
        return None
    return first if first == second else None


def _get_utc_offset(zone_name: str | None, offset: int | None) -> int | None:
    return _UTC_OFFSET_HOURS[zone_name] * 3600 if zone_name and offset is None else offset
