"""The entropy and intervals of each label's occurrence times, observed and reshuffled."""

import numpy as np

from ..events import Column, group_rows
from ..support.jit import compile_cached

# A running record per label avoids sorting the draws by label. `bin_count` is the number of its
# occurrences in the current bin, and `n_log_n` is the sum of n ln n over the bins.
_INTEGER_FIELDS = "k", "first", "last", "bin", "bin_count"
_N_LOG_N_INCREMENTS = np.diff([n * np.log(max(n, 1)) for n in range(257)])


class LabelSequence:
    """The occurrences of labels in one sequence.

    A slot is the unit that a reshuffle moves: one draw, or with `groups`, one user's draws at one
    timestamp. Each `measure_*` method adds the intervals to `histogram`, and returns for each `k`
    the sum of the normalized entropies of the labels that occur k times.

    Args:
        label: The label of each draw.
        users: The user of each draw, if there are several. Slots move only within a user.
        groups: The result of `group_simultaneous_events`.

    Attributes:
        duration: The number of time steps.
        k: The occurrence counts of at least 2, in ascending order.
        label_counts: The number of labels with each `k`.
    """

    def __init__(
        self,
        label: Column,
        users: Column | None,
        groups: tuple[np.ndarray, np.ndarray, np.ndarray] | None,
    ) -> None:
        label_count = len(label.names)
        self._codes, self.duration = label.codes, len(label.codes)
        self._slots = self._slot_times = self._times = None  # None if each draw is a slot
        slot_users = None if users is None else users.codes
        if groups:
            group_indices, self._slot_times, slot_users = groups
            keys = np.unique(group_indices * label_count + label.codes)
            self._slots, codes = np.divmod(keys, label_count)
            self._codes, self._times = codes.astype(np.int32), self._slot_times[self._slots]
            self.duration = int(self._slot_times[-1]) + 1
        integer = np.int32 if len(self._codes) < 2**31 else np.int64  # small records fit the cache
        fields = [("n_log_n", np.float64), *((name, integer) for name in _INTEGER_FIELDS)]
        self._records = np.zeros(label_count, np.dtype(fields, align=True))
        _count_labels(self._codes, self._records)
        self._repeated = np.flatnonzero(self._records["k"] > 1)
        self._first_rows = self._records["first"].copy()
        self.k, self._k_indices, self.label_counts = np.unique(
            self._records["k"][self._repeated], return_inverse=True, return_counts=True
        )
        self._slots_by_user = None
        if slot_users is not None:
            self._slots_by_user = group_rows(slot_users, int(slot_users.max(initial=0)) + 1)
            self._placements = self._build_placements(slot_users.astype(np.int64))

    def measure_observed(self, histogram: np.ndarray) -> np.ndarray:
        """Measure the observed order."""
        _scan_sequence(self._codes, self._times, self.duration, self._records, histogram)
        return self._sum_entropies()

    def measure_global(self, histogram: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Measure one random permutation of each user's slots."""
        if self._slots_by_user is None:
            codes = _permute_segments(self._codes, np.array([self.duration]), rng)
        elif self._slots is None:
            (slots, ends), codes = self._slots_by_user, np.empty_like(self._codes)
            codes[slots] = _permute_segments(self._codes[slots], ends, rng)
        else:
            slots, ends = self._slots_by_user
            new_slots = np.empty_like(slots)
            new_slots[slots] = _permute_segments(slots, ends, rng)
            return self._measure_slots(self._codes, new_slots[self._slots], histogram)
        _scan_sequence(codes, None, self.duration, self._records, histogram)
        return self._sum_entropies()

    def measure_local(self, histogram: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Measure each label after moving its occurrences to random slots after its first."""
        if self._slots_by_user is None:
            _scan_relocated_labels(
                self._repeated, self._first_rows, self.duration, self._records, histogram, rng
            )
            return self._sum_entropies()
        slots = self._slots_by_user[0]
        codes, new_slots = _sample_placements(self._placements, slots, len(self._codes), rng)
        return self._measure_slots(codes, new_slots, histogram)

    def _measure_slots(
        self, codes: np.ndarray, slots: np.ndarray, histogram: np.ndarray
    ) -> np.ndarray:
        times = slots if self._slot_times is None else self._slot_times[slots]
        order, _ = group_rows(times, self.duration)
        _scan_sequence(codes[order], times[order], self.duration, self._records, histogram)
        return self._sum_entropies()

    def _build_placements(self, slot_users: np.ndarray) -> np.ndarray:
        """Return rows of (label, count, low, high) for the local reshuffle.

        `count` occurrences of `label` go strictly between `low` and `high` in the slots sorted by
        user. An occurrence at the label's first time has a row that allows only its own slot.
        """
        assert self._slots_by_user
        (sorted_slots, ends), label_count = self._slots_by_user, len(self._records)
        slots = np.arange(self.duration) if self._slots is None else self._slots
        slot_times = slots if self._slot_times is None else self._slot_times
        first_times = slot_times[slots[self._first_rows]]
        is_first = slot_times[slots] == first_times[self._codes]
        indices = np.empty_like(sorted_slots)
        indices[sorted_slots] = np.arange(len(sorted_slots))
        fixed = indices[slots[is_first]]
        fixed_rows = [self._codes[is_first], np.ones_like(fixed), fixed - 1, fixed + 1]

        pairs = (slot_users[slots] * label_count + self._codes)[~is_first]
        pairs, counts = np.unique(pairs, return_counts=True)
        users, labels = np.divmod(pairs, label_count)
        sort_keys = (slot_users * self.duration + slot_times)[sorted_slots]
        lows = sort_keys.searchsorted(users * self.duration + first_times[labels], "right") - 1
        return np.hstack([fixed_rows, [labels, counts, lows, ends[users]]]).T.copy()

    def _sum_entropies(self) -> np.ndarray:
        sums = np.bincount(self._k_indices, self._records["n_log_n"][self._repeated], len(self.k))
        means = 1 - sums / (self.label_counts * self.k * np.log(self.k))
        return np.abs(means).round(12) * self.label_counts  # rounding keeps an entropy of 0 exact


@compile_cached
def _count_labels(codes: np.ndarray, records: np.ndarray) -> None:
    for row in range(len(codes) - 1, -1, -1):
        record = records[codes[row]]
        record["k"] += 1
        record["first"] = row


@compile_cached
def _reset_record(record: np.void, time: int) -> None:
    record["first"] = record["last"] = time
    record["bin"], record["bin_count"], record["n_log_n"] = 0, 1, 0.0


@compile_cached
def _add_occurrence(record: np.void, time: int, duration: int) -> int:
    """Add `time` to one of k equal bins from the label's first time on. Return the interval."""
    first, interval = record["first"], time - record["last"]
    bin_index = (time - first) * record["k"] // (duration - first)
    count = record["bin_count"] * (bin_index == record["bin"])
    if count < len(_N_LOG_N_INCREMENTS):
        record["n_log_n"] += _N_LOG_N_INCREMENTS[count]
    else:
        record["n_log_n"] += np.log(count + 1) + count * np.log1p(1 / count)
    record["last"], record["bin"], record["bin_count"] = time, bin_index, count + 1
    return interval


@compile_cached
def _scan_sequence(
    codes: np.ndarray,
    times: np.ndarray | None,
    duration: int,
    records: np.ndarray,
    histogram: np.ndarray,
) -> None:
    """Fill `records` from occurrences at the ascending `times`, by default 0, 1, 2, ..."""
    for record in records:
        record["bin_count"] = 0
    for row, code in enumerate(codes):
        time = row if times is None else times[row]
        if records[code]["bin_count"]:
            histogram[_add_occurrence(records[code], time, duration)] += 1
        else:
            _reset_record(records[code], time)


@compile_cached
def _permute_segments(values: np.ndarray, ends: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a copy with a Fisher-Yates shuffle of each segment. It is faster than NumPy's."""
    result, start = values.copy(), 0
    for end in ends:
        for row in range(start + 1, end):
            other = start + int(rng.random() * (row - start + 1))
            result[row], result[other] = result[other], result[row]
        start = end
    return result


@compile_cached
def _scan_relocated_labels(
    labels: np.ndarray,
    first_times: np.ndarray,
    duration: int,
    records: np.ndarray,
    histogram: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Fill `records`, keeping each label's first time and sampling its others from later times."""
    buffer = np.empty(duration, np.int64)
    for label in labels:
        record, first = records[label], first_times[label]
        length = _sample_sorted_indices(record["k"] - 1, first, duration, buffer, rng)
        _reset_record(record, first)
        for time in buffer[:length]:
            if time >= 0:
                histogram[_add_occurrence(record, time, duration)] += 1


@compile_cached
def _sample_placements(
    placements: np.ndarray, sorted_slots: np.ndarray, total: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the label and the slot of each of the `total` occurrences, unsorted."""
    codes, slots = np.empty(total, np.int32), np.empty(total, np.int64)
    buffer, row = np.empty(len(sorted_slots) + 1, np.int64), 0
    for label, count, low, high in placements:
        for index in buffer[: _sample_sorted_indices(count, low, high, buffer, rng)]:
            if index >= 0:
                codes[row], slots[row] = label, sorted_slots[index]
                row += 1
    return codes, slots


@compile_cached
def _sample_sorted_indices(
    count: int, low: int, high: int, buffer: np.ndarray, rng: np.random.Generator
) -> int:
    """Write `count` distinct indices in (low, high) to `buffer`; return the length that is used.

    Geometric skips give a slightly larger sample in ascending order, without sorting. A random
    excess is then overwritten with -1.
    """
    probability, length = (count + 2 * np.sqrt(count)) / (high - low - 1), 0
    scale = -1 / np.log1p(-probability) if probability < 1 else 0.0
    while length < count:
        index, length = low, 0
        while index < high:
            index += 1 + int(rng.standard_exponential() * scale)
            buffer[length] = index
            length += index < high
    excess = length - count
    while excess:
        dropped = int(rng.random() * length)
        excess -= buffer[dropped] >= 0
        buffer[dropped] = -1
    return length
