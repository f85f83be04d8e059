"""The base class of the results of `fit` and `calibrate`."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import pandas as pd

from ..analysis.result import Result
from ..errors import InsufficientDataError


class ParameterFit(Result):
    """Parameter estimates with 95% intervals."""

    withheld: str | None

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """The 95% interval of each free parameter, computed on first access."""
        if self.withheld:
            return dict.fromkeys(self._get_free_names(), (math.nan, math.nan))
        estimates, intervals = self._get_estimates(), {}
        for name in self._get_free_names():
            low, high = self._compute_interval(name)
            intervals[name] = min(low, estimates[name]), max(high, estimates[name])
        return intervals

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per `parameter`, with its `estimate` and its interval from `low` to `high`."""
        rows = [
            (name, value, *self.intervals.get(name, (value, value)))
            for name, value in self._get_estimates().items()
        ]
        table = pd.DataFrame(rows, columns=["parameter", "estimate", "low", "high"])
        return table.assign(**self._get_extra_columns())

    @abstractmethod
    def _get_estimates(self) -> dict[str, float]: ...

    @abstractmethod
    def _get_free_names(self) -> Iterable[str]: ...

    @abstractmethod
    def _compute_interval(self, name: str) -> tuple[float, float]: ...

    @abstractmethod
    def _get_extra_columns(self) -> dict[str, list[Any]]: ...

    def _describe_estimates(self) -> list[str]:
        details = {
            name: f"95% interval {low:.4g} to {high:.4g}"
            for name, (low, high) in self.intervals.items()
        }
        return [
            f"{name} = {value:.5g} ({details.get(name, 'not free')})"
            for name, value in self._get_estimates().items()
        ]

    def _require_estimates(self) -> None:
        if self.withheld:
            raise InsufficientDataError(f"No model was fitted. {self.withheld}")
