"""The adjacent possible: an urn's undrawn elements, stored without a row per element.

The elements that an urn has opened are numbered by *position* and stored as ranges of ids. Each has
one ball until that is *consumed*, that is, moved into the element's entry. A bitset records which.
"""

import numpy as np

from ..native.functions import inline, routine
from ..native.tables import (
    NONE,
    append_row,
    find_row,
    find_row_by_weight,
    grow_eagerly,
    interpolate_row,
    search_sorted,
    update_sum_tree,
)
from .elements import find_batch
from .layout import State, Urn, UrnExtension
from .streams import BRANCH_STEP, hash_to_uniform


@inline
def open_range(extension: UrnExtension, first: int, size: int) -> None:
    """Assign positions to a batch's elements. Only the first range can span several batches."""
    ranges = extension.ranges
    if size and not (
        ranges.length == 1 and ranges[0].first_element + extension.position_count == first
    ):
        if ranges.length:
            grow_eagerly(ranges)
        element_range = append_row(ranges)
        element_range.first_element, element_range.start = first, extension.position_count
    extension.position_count += size
    extension.first_range_size = (
        extension.position_count if ranges.length == 1 else extension.first_range_size
    )
    extension.undrawn_count += size


@inline
def interpolate_range(extension: UrnExtension, position: int) -> int:
    return interpolate_row(
        extension.ranges, position, extension.first_range_size, extension.position_count
    )


@inline
def get_element_at(extension: UrnExtension, position: int) -> int:
    element_range = extension.ranges[
        search_sorted(extension.ranges, position, interpolate_range(extension, position))
    ]
    return element_range.first_element + position - element_range.start


@routine
def find_position(state: State, extension: UrnExtension, element: int) -> int:
    """The position at which the urn opened `element`, or NONE."""
    ranges = extension.ranges
    if ranges.length == 0:
        return NONE
    if 0 <= element - ranges[0].first_element < extension.first_range_size:
        return element - ranges[0].first_element
    row = find_row(ranges, state.batches[find_batch(state, element)].start)
    return NONE if row == NONE else ranges[row].start + element - ranges[row].first_element


@routine
def get_sparse_word(extension: UrnExtension, word: int) -> int:
    row = find_row(extension.sparse_bitset, word)
    return 0 if row == NONE else extension.sparse_bitset[row].value


@inline
def is_consumed(extension: UrnExtension, position: int) -> bool:
    word = position >> 6
    if word < extension.consumed_bitset.length:
        return extension.consumed_bitset[word].value >> (position & 63) & 1 == 1
    return (
        extension.sparse_bitset.length > 0
        and get_sparse_word(extension, word) >> (position & 63) & 1 == 1
    )


@routine
def mark_sparse(extension: UrnExtension, position: int) -> None:
    row = find_row(extension.sparse_bitset, position >> 6)
    word = append_row(extension.sparse_bitset) if row == NONE else extension.sparse_bitset[row]
    word.index = position >> 6
    word.value |= 1 << (position & 63)


@inline
def mark_consumed(extension: UrnExtension, position: int) -> None:
    """Set a position's bit. The dense bitset grows with the set bits; higher words are hashed."""
    word, bitset = position >> 6, extension.consumed_bitset
    while bitset.length <= word < 64 + 4 * extension.consumed_count:
        bits = get_sparse_word(extension, bitset.length) if extension.sparse_bitset.length else 0
        append_row(bitset).value = bits
    if word < bitset.length:
        bitset[word].value |= 1 << (position & 63)
    else:
        mark_sparse(extension, position)
    extension.consumed_count += 1


@inline
def find_next_undrawn(extension: UrnExtension, position: int) -> int:
    while is_consumed(extension, position):
        position += 1
    return position


@inline
def hash_to_position(counter: np.uint64, start: int, stop: int) -> int:
    """A random position from `start`, which may be `stop` or higher.

    A long range is rounded up, so that a prefetch computes the same position as the later pick.
    """
    length = stop - start
    return start + int(
        hash_to_uniform(counter) * (length if length < 2**19 else (length | 8191) + 1)
    )


@inline
def sample_undrawn_position(
    extension: UrnExtension, counter: np.uint64, start: int, stop: int
) -> int:
    """A uniformly random undrawn position in [start, stop), which must contain one."""
    while True:
        counter += BRANCH_STEP
        position = hash_to_position(counter, start, stop)
        if position < stop and not is_consumed(extension, position):
            return position


@inline
def consume_ball(urn: Urn, position: int) -> float:
    """Remove an undrawn element's ball; return its weight divided by the urn's scale."""
    extension = urn.extension
    mark_consumed(extension, position)
    if position < extension.first_unscaled:
        return consume_cohort_ball(extension, position)
    # A fractional total of B balls is shared by ⌈B⌉ elements. Each counts as a full ball once it
    # is drawn, so `undrawn_balls` may be negative until more elements are opened.
    extension.undrawn_count -= 1
    extension.undrawn_balls = (
        extension.undrawn_balls - 1
        if extension.undrawn_count
        else min(extension.undrawn_balls - 1, 0.0)
    )
    if position == extension.first_undrawn:
        extension.first_undrawn = find_next_undrawn(extension, position)
    return 1 / urn.scale


@routine
def get_undrawn_balls(urn: Urn, position: int) -> float:
    """The balls at a position that is not consumed."""
    extension = urn.extension
    if position >= extension.first_unscaled:
        return max(extension.undrawn_balls, 0.0) / extension.undrawn_count
    cohort = extension.cohorts[find_cohort(extension, position)]
    return urn.scale * (cohort.balls / cohort.undrawn_count)


# Scaling an urn gives the elements opened so far a different weight from later ones: a cohort.


@inline
def find_cohort(extension: UrnExtension, position: int) -> int:
    return search_sorted(extension.cohorts, position, extension.cohorts.length - 1)


@inline
def close_cohort(urn: Urn) -> None:
    extension = urn.extension
    if extension.undrawn_count:
        cohort = append_row(extension.cohorts)
        cohort.start = extension.first_unscaled
        cohort.first_undrawn = extension.first_undrawn
        cohort.undrawn_count = extension.undrawn_count
        cohort.balls = max(extension.undrawn_balls, 0.0) / urn.scale
        update_sum_tree(extension.cohorts, extension.cohorts.length - 1)
        extension.first_unscaled = extension.first_undrawn = extension.position_count
    extension.undrawn_balls, extension.undrawn_count = 0.0, 0


@routine
def consume_cohort_ball(extension: UrnExtension, position: int) -> float:
    row = find_cohort(extension, position)
    cohort = extension.cohorts[row]
    balls = cohort.balls / cohort.undrawn_count
    cohort.balls, cohort.undrawn_count = cohort.balls - balls, cohort.undrawn_count - 1
    if position == cohort.first_undrawn and cohort.undrawn_count:
        cohort.first_undrawn = find_next_undrawn(extension, position)
    update_sum_tree(extension.cohorts, row)
    return balls


@routine
def sample_cohort_position(extension: UrnExtension, point: float, counter: np.uint64) -> int:
    """An undrawn position of the cohort at cumulative weight `point`. Rounding may give NONE."""
    cohorts = extension.cohorts
    row = find_row_by_weight(cohorts, point)
    if row == NONE:
        return NONE
    stop = cohorts[row + 1].start if row + 1 < cohorts.length else extension.first_unscaled
    return sample_undrawn_position(extension, counter, cohorts[row].first_undrawn, stop)
