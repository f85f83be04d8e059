"""Properties of elements that are independent of urns: batch, label, parent and discovery."""

from ..native.functions import inline, routine
from ..native.intrinsics import poll_memory_growth
from ..native.tables import NONE, append_row, find_row, interpolate_row, search_sorted
from .layout import USER_NAMESPACE, State, Urn


@inline
def get_user_urn(state: State, key: int) -> Urn:
    return state.namespaces[USER_NAMESPACE].urns[key]


@inline
def create_batch(state: State, parent: int, size: int) -> int:
    """Create `size` elements that are in no urn; return the index of their batch."""
    poll_memory_growth()
    append_row(state.batches).start = state.element_count
    if not state.has_implicit_discoveries:
        append_row(state.parents).value = parent
    state.element_count += size
    return state.batches.length - 1


@inline
def interpolate_batch(state: State, element: int) -> int:
    return interpolate_row(state.batches, element, state.initial_element_count, state.element_count)


@inline
def find_batch(state: State, element: int) -> int:
    return search_sorted(state.batches, element, interpolate_batch(state, element))


@inline
def get_batch_size(state: State, batch: int) -> int:
    is_last = batch + 1 == state.batches.length
    return (state.element_count if is_last else state.batches[batch + 1].start) - state.batches[
        batch
    ].start


@inline
def get_label(state: State, element: int, batch: int) -> int:
    return element // state.group_size if batch == 0 else state.initial_label_count + batch - 1


@inline
def get_parent(state: State, batch: int) -> int:
    if not state.has_implicit_discoveries:
        return state.parents[batch].value
    return get_user_urn(state, 0).entries[batch - 1].element if batch else NONE


@inline
def get_discovery(state: State, element: int, entry: int) -> int:
    """The discovery index of the element being drawn, or NONE if nobody has drawn it."""
    return entry if state.has_implicit_discoveries else find_discovery(state, element)


@routine
def find_discovery(state: State, element: int) -> int:
    return find_row(state.discoveries, element)


@inline
def count_discovery(state: State) -> int:
    """Add the current draw to the global counts; return its element's discovery index."""
    draw = state.draw
    discovery = draw.discovery
    if discovery == NONE:
        discovery = state.first_times.length
        append_row(state.first_times).value = state.draws + 1
        while state.user_index and state.discoverers.length <= discovery:
            append_row(state.discoverers).value = state.user_index * (
                state.discoverers.length == discovery
            )
        if not state.has_implicit_discoveries:
            append_row(state.discoveries).element = draw.element
    if not state.has_implicit_discoveries:
        state.discoveries[discovery].count += 1
        if draw.children:
            state.discoveries[discovery].children = draw.children
    return discovery


@routine
def materialize_discoveries(state: State) -> None:
    """Fill `discoveries` and `parents`, which were implicit in the shared urn's entries."""
    if state.has_implicit_discoveries:
        for batch in range(state.batches.length):
            append_row(state.parents).value = get_parent(state, batch)
        for rank in range(state.first_times.length):
            entry, discovery = get_user_urn(state, 0).entries[rank], append_row(state.discoveries)
            discovery.element, discovery.count = entry.element, entry.count
            discovery.children = rank + 1
        state.has_implicit_discoveries = False
