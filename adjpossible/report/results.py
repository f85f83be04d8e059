"""The content of a report, independent of its output format."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

type Interval = tuple[float, float]

WITHHELD = "withheld"


class Total(NamedTuple):
    """A count that describes the source, such as 14,277 "distinct words". `key` is for JSON."""

    key: str
    value: int
    unit: str


class Row(NamedTuple):
    """A row of the overview table. Cells that do not apply are empty."""

    name: str
    measured: str
    interval: str = ""
    exact: str = ""
    limit: str = ""


class Panel(NamedTuple):
    """A plot. `draw` takes matplotlib axes."""

    title: str
    draw: Callable[[Any], Any]


@dataclass
class SectionResult:
    """The result of one analysis.

    Attributes:
        rows: Its rows in the overview table, the headline first.
        notes: Its explanatory sentences.
        values: Its entry in the JSON output.
        panels: Its plots, the main one first.
        tables: Its tables, by name.
        preview: The name and the caption of the table whose first rows the HTML page shows.
    """

    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)
    panels: list[Panel] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    preview: tuple[str, str] | None = None


class Section(NamedTuple):
    """An analysis with its result, or with the `error` message that replaces it.

    `key` names its JSON entry and its CSV files.
    """

    key: str
    title: str
    description: str
    result: SectionResult
    error: str = ""

    def get_filename(self, table_name: str) -> str:
        """Return the name of the CSV file for one of the result's tables."""
        return f"{self.key}.csv" if table_name == "table" else f"{self.key}-{table_name}.csv"


@dataclass
class Report:
    """All analyses of one source.

    Attributes:
        name: The source's name, for titles.
        totals: The source's size.
        notes: What was read, assumed and omitted, one sentence each.
        metadata: Files, parameters and seeds, for the JSON output.
        sections: The analyses, in reading order.
        first_draws: The start of the source, so that a user can check how it was read.
    """

    name: str
    totals: list[Total]
    notes: list[str]
    metadata: dict[str, Any]
    sections: list[Section]
    first_draws: pd.DataFrame | None = None

    @property
    def size_summary(self) -> str:
        """The totals in one line."""
        return ", ".join(f"{total.value:,} {total.unit}" for total in self.totals)

    @property
    def overview(self) -> list[tuple[str, ...]]:
        """The table of all sections' rows, with a header and without empty columns."""
        rows = [Row("", "measured", "95% interval", "exact at this t", "theory's limit")]
        for section in self.sections:
            rows += [Row(section.title, "no result")] if section.error else section.result.rows
        is_used = [any(column[1:]) for column in zip(*rows, strict=True)]
        return [
            tuple(cell for cell, used in zip(row, is_used, strict=True) if used) for row in rows
        ]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """All tables, by CSV file name."""
        return {
            section.get_filename(name): table
            for section in self.sections
            for name, table in section.result.tables.items()
        }


def format_number(value: float | None, spec: str = ".4f") -> str:
    """Format a number; None gives an empty string and NaN gives "withheld"."""
    if value is None:
        return ""
    if math.isnan(value):
        return WITHHELD
    return "∞" if math.isinf(value) else format(value, spec)


def format_interval(interval: Interval | None, spec: str = ".4f") -> str:
    """Format an interval; equal ends give one number, and None or NaN gives an empty string."""
    ends = (format_number(end, spec) for end in interval or () if not math.isnan(end))
    return " to ".join(dict.fromkeys(ends))


def format_error(error: BaseException, parameter_names: Mapping[str, str]) -> str:
    """Return the message of `error`, with a front end's name for its `parameter` attribute.

    Args:
        error: Any exception.
        parameter_names: The option or label for each Python parameter name.
    """
    message = " ".join([str(error), *getattr(error, "__notes__", [])])
    parameter = getattr(error, "parameter", None) or ""
    if not (name := parameter_names.get(parameter)):
        return message
    if message.startswith(f"{parameter} "):
        return name + message.removeprefix(parameter)
    return message if f"{parameter}=" in message or name in message else f"{name}: {message}"
