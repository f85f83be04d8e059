"""The current draw: selecting its urn and element, the default updates, and recording it."""

import numpy as np

from ..native.functions import inline, routine
from ..native.tables import NONE, append_row, find_row
from .elements import count_discovery, create_batch, get_batch_size, get_discovery, get_user_urn
from .layout import (
    INTEGER_COUNTS_REASON,
    MAX_BALLS,
    MAX_ELEMENTS,
    USER_NAMESPACE,
    OutOfRangeError,
    State,
    User,
)
from .named_urns import find_or_create_urn
from .undrawn import get_element_at
from .urns import (
    add_to_entry,
    count_elements_to_open,
    create_entry,
    find_entry,
    find_undrawn_position,
    has_external_entries,
    open_elements,
    remove_balls,
)

USER_BITS = 24
MAX_PACKED_ROUNDS = 127
COPIES_RULE = "it must be from 0 to 1e250, or from -1 on a first draw if there is no graph"
INTEGER_RULE = f"it must be an integer, because {INTEGER_COUNTS_REASON}"
ELEMENTS_RULE = f"a run can open at most {MAX_ELEMENTS:.2g} elements in all"


@inline
def begin_draw(state: State, user: User) -> None:
    """Start a draw by `user` from the user's urn. A `pick` hook may select another urn."""
    draw = state.draw
    draw.user, draw.previous, draw.round = user.id, user.previous, state.round
    draw.namespace, draw.key, draw.user_urn_key = USER_NAMESPACE, user.urn_key, user.urn_key
    draw.urn, draw.element = get_user_urn(state, user.urn_key), NONE


@inline
def select_ball(state: State, ball: int) -> None:
    """Select a ball of the draw's urn, encoded as by `pick_ball`."""
    draw = state.draw
    if ball >= 0:
        draw.element, draw.entry = draw.urn.entries[ball].element, ball
    else:
        draw.element, draw.position = get_element_at(draw.urn.extension, ~ball), ~ball
        draw.entry = find_entry(draw.urn, draw.element) if has_external_entries(draw.urn) else NONE


@inline
def is_selected(state: State, namespace: int, key: int, element: int) -> bool:
    draw = state.draw
    return (draw.namespace == namespace) & (draw.key == key) & (draw.element == element)


@routine
def select_element(state: State, namespace: int, key: int, element: int) -> None:
    """Select any element in any urn."""
    draw, urn = state.draw, find_or_create_urn(state, namespace, key)
    draw.urn, draw.namespace, draw.key, draw.element = urn, namespace, key, element
    draw.entry = find_row(urn.entries, element)
    if draw.entry == NONE:
        draw.position = find_undrawn_position(state, urn, element)


@inline
def load_draw_counts(state: State) -> None:
    """Look up the counts that hooks read from `Draw`."""
    draw = state.draw
    draw.time, draw.distinct, draw.children = draw.urn.time + 1, draw.urn.distinct, 0
    draw.count = 0 if draw.entry == NONE else draw.urn.entries[draw.entry].count
    draw.discovery = get_discovery(state, draw.element, draw.entry)


@routine
def resume_draw(state: State, namespace: int, key: int, element: int) -> None:
    """Restore the selection of a draw that was saved unfinished."""
    select_element(state, namespace, key, element)
    load_draw_counts(state)


@inline
def add_copies(state: State, copies: float) -> None:
    """Add `copies` balls of the drawn element to the draw's urn."""
    draw = state.draw
    if not -(draw.count == 0 and not state.has_network) <= copies <= MAX_BALLS:
        state.return_value = copies
        raise OutOfRangeError("copies", COPIES_RULE)
    if draw.entry == NONE:
        draw.entry = create_entry(state, draw.urn, draw.element, draw.position, copies)
    elif copies >= 0:
        add_to_entry(state, draw.urn, draw.entry, copies)
    else:
        remove_balls(state, draw.urn, draw.entry, -copies)


@inline
def reopen_children(state: State) -> bool:
    """Open the element's existing children in a common space; return whether it has any."""
    draw = state.draw
    if draw.children == 0 and draw.discovery != NONE and not state.has_private_space:
        batch = draw.children = state.discoveries[draw.discovery].children
        if batch:
            size = get_batch_size(state, batch)
            open_elements(state, draw.urn, state.batches[batch].start, size, float(size))
    return draw.children != 0


@inline
def open_children(state: State, opens: float) -> None:
    """Create `opens` children of the drawn element in the draw's urn."""
    draw, is_fraction = state.draw, opens != np.floor(opens)
    state.return_value = opens
    if not 0 <= opens < np.inf:
        raise OutOfRangeError("opens", "it must be finite and at least 0")
    if state.element_count + opens >= MAX_ELEMENTS:
        raise OutOfRangeError("opens", ELEMENTS_RULE)
    if is_fraction and state.requires_integer_counts:
        raise OutOfRangeError("opens", INTEGER_RULE)
    state.has_fractional_counts |= is_fraction
    first, size = state.element_count, count_elements_to_open(draw.urn, opens)
    draw.children = create_batch(state, draw.element, size)
    open_elements(state, draw.urn, first, size, opens)


@inline
def count_draw(state: State, user: User) -> None:
    """Update the counts of the urn, the user and the world, and append to the history."""
    draw, urn = state.draw, state.draw.urn
    if draw.entry == NONE:
        draw.entry = create_entry(state, urn, draw.element, draw.position, 0.0)
    urn.time, urn.distinct = draw.time, draw.distinct + (draw.count == 0)
    entry = urn.entries[draw.entry]
    entry.count, entry.last_draw_time = draw.count + 1, draw.time
    user.previous, user.last_entry = draw.element, draw.entry
    user.draws += 1
    discovery = count_discovery(state)
    if draw.namespace | (draw.key - user.urn_key):
        record_source(state)
    if state.record:
        state.codes[state.draws].value = discovery
        packed = pack_user_round(state)
        if packed:  # a single user's column stays untouched, so its pages are never mapped
            state.packed_user_rounds[state.draws].value = packed
    state.draws += 1
    state.last_draw_round = state.round


@inline
def record_source(state: State) -> None:
    state.has_cross_urn_draws = True
    if state.draw.namespace != USER_NAMESPACE:
        state.has_sources = True
        if state.record:
            state.sources[state.draws].value = ~state.draw.key  # a zero row decodes to -1


@inline
def pack_user_round(state: State) -> int:
    """Pack the user index, and the rounds since the previous draw minus 1, into 32 bits."""
    skipped_rounds = state.round - state.last_draw_round - 1
    if skipped_rounds > MAX_PACKED_ROUNDS:
        record_round_gap(state, skipped_rounds)
        skipped_rounds = 0
    return skipped_rounds << USER_BITS | state.user_index


@routine
def record_round_gap(state: State, rounds: int) -> None:
    gap = append_row(state.round_gaps)
    gap.draw, gap.rounds = state.draws, rounds
