"""Memory blocks for tables, from the C heap or from a run's arena.

A run with many urns has many small tables that it accesses at random. On the C heap they would lie
on 4 KiB pages, so most accesses would miss the TLB. An *arena* is a buddy allocator on huge pages.
It belongs to one run, so it needs no lock.

An address identifies its allocator. Heap blocks start at 32 modulo 64, after a word with their
offset from `malloc`'s pointer. Arena blocks start at 0 modulo 64, in *chunks* of one aligned huge
page. Either way, a 32-byte row lies within one cache line.

A chunk starts with one byte per 64 bytes: the order of the free block that starts there, or 0. The
bytes that would describe this map itself hold the header fields below. An arena's address is that
of its first chunk.
"""

import mmap
import sys

from .functions import inline, routine
from .intrinsics import (
    advise_huge_pages,
    free,
    load_byte,
    load_integer,
    move_memory,
    reallocate,
    record_growth,
    store_byte,
    store_integer,
    zero_memory,
)

HUGE_PAGE_SIZE, PAGE_SIZE, IS_LINUX = 2**21, mmap.PAGESIZE, sys.platform == "linux"
MMAP_THRESHOLD = 2**25  # glibc always uses mmap from this size; untouched pages are free
HEAP_PADDING = 80  # the offset word and the alignment
MIN_ORDER, MAX_ORDER = 6, 18  # a block of order k has 2**k bytes
MAP_ORDER = 21 - MIN_ORDER
# Byte offsets in a chunk's header. Only the first chunk has the fields after ARENA.
ARENA, NEXT_CHUNK, REGION_END, LAST_REGION, FREE_LISTS = 0, 8, 16, 24, 32
# Byte offsets in a free block: the next block of its list, and the word that points to this one.
NEXT, REFERRER = 0, 8


@inline
def is_arena_address(address: int) -> bool:
    return address != 0 and address & 63 == 0


@inline
def resize_block(address: int, old_size: int, used: int, size: int) -> tuple[int, int]:
    """Replace a block by a larger one, from the same arena if it fits there.

    Args:
        address: The block. If `old_size` is 0, it is an arena, or 0 for the heap.
        old_size: More than half of the block's size, and at most all of it.
        used: The number of leading bytes to keep.
        size: The minimum new size.

    Returns:
        The new address and size. SystemError is raised if there is no memory.
    """
    if not is_arena_address(address):
        return resize_heap_block(address, old_size, size)
    arena = load_integer((address & -HUGE_PAGE_SIZE) + ARENA)
    if size > 1 << MAX_ORDER:
        block, size = resize_heap_block(0, 0, size)
    else:
        block, size = allocate_arena_block(arena, get_order(size)), 1 << get_order(size)
    if old_size:
        move_memory(block, address, used)
        free_arena_block(arena, address, get_order(old_size))
    return block, size


@inline
def resize_heap_block(address: int, old_size: int, size: int) -> tuple[int, int]:
    """`realloc` extends a large block without copying it."""
    is_large = IS_LINUX and size > HUGE_PAGE_SIZE // 2
    if is_large:  # a multiple of huge pages including malloc's header, so mremap keeps them
        overhead = HEAP_PADDING + 64
        size = ((max(size, MMAP_THRESHOLD) + overhead - 1) | (HUGE_PAGE_SIZE - 1)) + 1 - overhead
    old_offset = load_integer(address - 8) if address else 0
    base = reallocate(address - old_offset, size + HEAP_PADDING)
    if base == 0:
        raise SystemError
    if is_large:
        advise_huge_pages(base - base % PAGE_SIZE, size + HEAP_PADDING + base % PAGE_SIZE)
    block = ((base + 8 + 31) & -64) + 32
    if block != base + old_offset:
        move_memory(block, base + old_offset, old_size)
    store_integer(block - 8, block - base)
    return block, size


@inline
def get_order(size: int) -> int:
    order = MIN_ORDER
    while 1 << order < size:
        order += 1
    return order


@inline
def get_map_address(block: int) -> int:
    return (block & -HUGE_PAGE_SIZE) + ((block & (HUGE_PAGE_SIZE - 1)) >> MIN_ORDER)


@inline
def push_free_block(arena: int, block: int, order: int) -> None:
    head = arena + FREE_LISTS + 8 * order
    successor = load_integer(head)
    store_integer(block + NEXT, successor)
    store_integer(block + REFERRER, head)
    if successor:
        store_integer(successor + REFERRER, block + NEXT)
    store_integer(head, block)
    store_byte(get_map_address(block), order)


@inline
def unlink_free_block(block: int) -> None:
    successor, referrer = load_integer(block + NEXT), load_integer(block + REFERRER)
    store_integer(referrer, successor)
    if successor:
        store_integer(successor + REFERRER, referrer)
    store_byte(get_map_address(block), 0)


@routine
def allocate_arena_block(arena: int, order: int) -> int:
    found = order
    while load_integer(arena + FREE_LISTS + 8 * found) == 0:
        if found == MAX_ORDER:
            add_chunk(arena)
        else:
            found += 1
    block = load_integer(arena + FREE_LISTS + 8 * found)
    unlink_free_block(block)
    while found > order:
        found -= 1
        push_free_block(arena, block + (1 << found), found)
    return block


@routine
def free_arena_block(arena: int, block: int, order: int) -> None:
    # The buddy at the start of a chunk is the map, which is never free.
    while order < MAX_ORDER and (block ^ (1 << order)) & (HUGE_PAGE_SIZE - 1):
        buddy = block ^ (1 << order)
        if load_byte(get_map_address(buddy)) != order:
            break
        unlink_free_block(buddy)
        block, order = min(block, buddy), order + 1
    push_free_block(arena, block, order)


@routine
def add_chunk(arena: int) -> int:
    """Add a chunk to `arena`, or create an arena if that is 0; return the arena."""
    chunk = region_end = region = 0
    if arena:
        chunk, region_end = load_integer(arena + NEXT_CHUNK), load_integer(arena + REGION_END)
        region = load_integer(arena + LAST_REGION)
    if chunk == region_end:  # regions are heap allocations, linked through their first word
        previous_region, region = region, reallocate(0, MMAP_THRESHOLD + HUGE_PAGE_SIZE)
        if region == 0:
            raise SystemError
        chunk = (region + HUGE_PAGE_SIZE) & -HUGE_PAGE_SIZE
        region_end = chunk + MMAP_THRESHOLD
        advise_huge_pages(chunk, MMAP_THRESHOLD)
        store_integer(region, previous_region)
    record_growth(HUGE_PAGE_SIZE)
    zero_memory(chunk, 1 << MAP_ORDER)
    arena = arena or chunk
    store_integer(chunk + ARENA, arena)
    store_integer(arena + NEXT_CHUNK, chunk + HUGE_PAGE_SIZE)
    store_integer(arena + REGION_END, region_end)
    store_integer(arena + LAST_REGION, region)
    for order in range(MAP_ORDER, MAX_ORDER):
        push_free_block(arena, chunk + (1 << order), order)
    for offset in range(1 << MAX_ORDER, HUGE_PAGE_SIZE, 1 << MAX_ORDER):
        push_free_block(arena, chunk + offset, MAX_ORDER)
    return arena


@inline
def free_block(address: int) -> None:
    """Free a heap block. An arena's blocks are freed together, by `free_arena`."""
    if address & 63:
        free(address - load_integer(address - 8))


@inline
def free_arena(arena: int) -> None:
    region = load_integer(arena + LAST_REGION) if arena else 0
    while region:
        previous_region = load_integer(region)
        free(region)
        region = previous_region
