"""Serial correlation of novelties: whether one makes the next likelier (Tria et al. 2014)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from ..errors import InsufficientDataError
from ..events import History, as_history, group_rows
from ..support import validation
from ..support.jit import compile_cached
from . import plotting
from .result import SIMULTANEOUS_DRAWS_NOTE, Result, format_significance, is_significant
from .sources import as_single_source, group_simultaneous_events
from .validation import get_degeneracy_reason
from .window import MIN_DRAWS

OCTAVE_COUNT = 63  # octave i holds a user's steps from 2^i to 2^(i + 1)


@dataclass(frozen=True, eq=False, repr=False)
class NoveltyCorrelation(Result):
    """The probability of a novelty directly after a novelty, and directly after a repeat.

    Attributes:
        table: For each user's steps from `t` to 2t, the probability of a novelty `after_novelty`
            and `after_repeat`, and the same two with the prefix `shuffled_`.
        after_novelty: The probability of a novelty after a novelty, over all steps.
        after_repeat: The probability of a novelty after a repeat, over all steps.
        ratio: The ratio of the two probabilities within one user and one row of `table`, divided
            by the same ratio in the reshuffles.
        p_value: The probability that a reshuffle has a ratio as high as the data's.
        shuffles: The number of reshuffles.
        withheld: Why `ratio` and `p_value` are NaN, or None.
    """

    table: pd.DataFrame
    after_novelty: float
    after_repeat: float
    ratio: float
    p_value: float
    shuffles: int
    withheld: str | None
    _has_ties: bool

    @property
    def significant(self) -> bool | None:
        """Whether `p_value` is at most 0.05. None if it is withheld or `shuffles` is below 19."""
        return is_significant(self.p_value, self.shuffles)

    def summary(self) -> list[str]:
        """Return the findings as plain-text sentences, the headline first."""
        if self.withheld:
            return ["No correlation of novelties can be measured", self.withheld]
        sentences = [
            f"A novelty is {self.ratio:.2f} times as likely after a novelty as after a repeat",
            f"Over all draws, the probabilities are {self.after_novelty:.3g} and "
            f"{self.after_repeat:.3g}. The ratio controls for differences between users, and for "
            "the decline of novelties with time.",
        ]
        if self._has_ties:
            sentences.append(SIMULTANEOUS_DRAWS_NOTE)
        return [*sentences, format_significance("correlation", self.p_value, self.shuffles)]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot both probabilities against a user's own time, in the data and in the reshuffles.

        Args:
            ax: The axes to draw on. By default, those of a new figure.

        Returns:
            The axes.
        """
        unit = "timestamps" if self._has_ties else "draws"
        ax = plotting.prepare_axes(
            ax, f"a user's own {unit} $t$", "probability of a novelty", log="x"
        )
        times = self.table["t"] * 2**0.5
        for previous, color in ("novelty", plotting.RED), ("repeat", plotting.BLUE):
            observed = self.table[f"after_{previous}"]
            shuffled = self.table[f"shuffled_after_{previous}"]
            ax.plot(times, observed, "o-", color=color, ms=4, lw=1, label=f"after a {previous}")
            ax.plot(times, shuffled, "--", color=color, lw=1, alpha=0.6, label="reshuffled")
        ax.set_ylim(0, 1.05)
        plotting.annotate_withheld(ax, self.withheld)
        return plotting.add_legend(ax, "upper right")


def novelty_correlation(
    source: Any, shuffles: int = 99, rng: validation.Seed = None
) -> NoveltyCorrelation:
    """Test whether a user's novelty makes their next draw likelier to be a novelty.

    A step is one draw, or all of a user's draws at one timestamp, which count by their fraction of
    novelties. Each reshuffle permutes every user's steps and recomputes the novelties.

    Args:
        source: A model, its data collector, a reader's result, or a list of items.
        shuffles: The number of reshuffles. A significance test needs at least 19.
        rng: The seed of the reshuffles.

    Returns:
        The probabilities, their ratio and the p-value of a one-sided permutation test.

    Raises:
        InsufficientDataError: If there are fewer than 100 draws.
    """
    shuffles = validation.validate_integer("shuffles", shuffles, 1)
    generator = np.random.default_rng(validation.resolve_seed(rng))
    history = as_history(as_single_source(source))
    if len(history) < MIN_DRAWS:
        raise InsufficientDataError(
            f"Too little data: the test needs at least {MIN_DRAWS} draws, got {len(history)}."
        )
    steps, ends, offsets, codes = _build_steps(history)
    arguments = steps, ends, offsets, codes, len(history.element.names), generator
    observed_counts, shuffled_counts = np.zeros((2, OCTAVE_COUNT, 2, 2))
    observed = _count_transitions(*arguments, observed_counts, False)
    null = np.array(
        [_count_transitions(*arguments, shuffled_counts, True) for _ in range(shuffles)]
    )
    withheld, ratio, p_value = get_degeneracy_reason(history), math.nan, math.nan
    if not (withheld or (any(observed) and null.sum(axis=0).all())):
        withheld = "No user has enough novelties and repeats at different times to compare them."
    with np.errstate(divide="ignore", invalid="ignore"):
        if not withheld:
            ratio = float(np.divide(*observed) / np.divide(*null.sum(axis=0)))
            is_extreme = null[:, 0] * observed[1] >= observed[0] * null[:, 1] * (1 - 1e-12)
            p_value = float((is_extreme.sum() + 1) / (shuffles + 1))
        totals = observed_counts.sum(axis=0)
        after_repeat, after_novelty = (totals[:, 1] / totals.sum(axis=1)).tolist()
        columns: dict[str, np.ndarray] = {"t": 2 ** np.arange(OCTAVE_COUNT)}
        for prefix, counts in ("", observed_counts), ("shuffled_", shuffled_counts):
            probabilities = counts[..., 1] / counts.sum(axis=2)
            columns[f"{prefix}after_novelty"] = probabilities[:, 1]
            columns[f"{prefix}after_repeat"] = probabilities[:, 0]
    table = pd.DataFrame(columns)[observed_counts.any(axis=(1, 2))]
    return NoveltyCorrelation(
        table, after_novelty, after_repeat, ratio, p_value, shuffles, withheld, offsets is not None
    )


def _build_steps(history: History) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, np.ndarray]:
    """Return `steps` sorted by user, the end of each user's steps, `offsets` and `codes`.

    Without ties, `offsets` is None and a step is an element's code. Otherwise step s has the
    elements `codes[offsets[s] : offsets[s + 1]]`.
    """
    codes, user_count = history.element.codes, len(history.user.names)
    if not (groups := group_simultaneous_events(history)):
        rows, ends = group_rows(history.user.codes, user_count)
        return codes[rows], ends, None, codes
    group_indices, _, group_users = groups
    rows, group_ends = group_rows(group_indices, len(group_users))
    return *group_rows(group_users, user_count), np.append(0, group_ends), codes[rows]


@compile_cached
def _count_transitions(
    steps: np.ndarray,
    ends: np.ndarray,
    offsets: np.ndarray | None,
    codes: np.ndarray,
    element_count: int,
    rng: np.random.Generator,
    counts: np.ndarray,
    shuffle: bool,
) -> tuple[float, float]:
    """Add to `counts[octave, previous is novelty, current is novelty]`.

    With `shuffle`, `steps` is permuted in place within each user. Returns the numerator and the
    denominator of the Mantel-Haenszel risk ratio, stratified by user and octave.
    """
    last_user = np.full(element_count, -1, np.int32)
    numerator = denominator = 0.0
    start = 0
    for user, end in enumerate(ends):
        low, octave, previous = start, -1, 0.0
        while low < end:
            high = min(start + 2 ** (octave + 1), end)
            repeat_repeat = repeat_novelty = novelty_repeat = novelty_novelty = 0.0
            for row in range(low, high):
                other = row + int(rng.random() * (end - row)) if shuffle else row
                step = steps[other]
                steps[other], steps[row] = steps[row], step
                if offsets is None:
                    current = 1.0 * (last_user[step] != user)
                    last_user[step] = user
                else:
                    novelty_count = 0
                    for index in range(offsets[step], offsets[step + 1]):
                        novelty_count += last_user[codes[index]] != user
                        last_user[codes[index]] = user
                    current = novelty_count / (offsets[step + 1] - offsets[step])
                repeat_repeat += (1 - previous) * (1 - current)
                repeat_novelty += (1 - previous) * current
                novelty_repeat += previous * (1 - current)
                novelty_novelty += previous * current
                previous = current
            if octave >= 0:  # a user's first step has no predecessor
                counts[octave, 0, 0] += repeat_repeat
                counts[octave, 0, 1] += repeat_novelty
                counts[octave, 1, 0] += novelty_repeat
                counts[octave, 1, 1] += novelty_novelty
                numerator += novelty_novelty * (repeat_repeat + repeat_novelty) / (high - low)
                denominator += repeat_novelty * (novelty_repeat + novelty_novelty) / (high - low)
            low, octave = high, octave + 1
        start = end
    return numerator, denominator
