"""Random streams for picks and turns: SplitMix64 (Steele, Lea and Flood 2014).

A stream's state is one counter, so each user's urn can have its own, and reading ahead is cheap.
"""

import numpy as np

from ..native.functions import inline
from ..native.tables import GOLDEN_GAMMA as STREAM_STEP
from .layout import State

BRANCH_STEP = np.uint64(0xD1B54A32D192ED03)  # the increment of a stream that branches off another


@inline
def hash_to_uniform(counter: np.uint64) -> float:
    bits = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@inline
def next_auxiliary_uniform(state: State) -> float:
    """A random number for any choice in a pick except a rejection sampler's proposal."""
    state.auxiliary_stream += STREAM_STEP
    return hash_to_uniform(state.auxiliary_stream)


@inline
def next_order_uniform(state: State) -> float:
    """A random number for the order and length of turns."""
    state.order_stream += STREAM_STEP
    return hash_to_uniform(state.order_stream)
