"""Interacting processes, after Aletti, Crimaldi and Ghiglietti, Scientific Reports (2023).

Each user is a process with an urn of its own. With a ball for each draw, after t rounds process h
yields

    a new element     with probability  (θ[h] + Σⱼ Γ[j, h] Dⱼ) / (θ[h] + t),
    the old one, c,   with probability  (Σⱼ W[j, h] K(j, c) − Γ[o(c), h]) / (θ[h] + t),

where j has yielded c K(j, c) times, and was the first to yield Dⱼ elements, and o(c) discovered c.
That is: h copies a past draw of a process j, with the weight W[j, h]. But if that draw was a
discovery, a part Γ[j, h] of the weight goes to a new element instead.

`values["discoverer"]` has each element's user, and `values["planned"]` each user's next draw.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ParameterError, ParameterTypeError
from .context import Turn, UrnView
from .urn import Urn

NEW = -1
PLAN_OFFSET = 2  # added to a planned element, so that 0.0 means none


class InteractingUrn(Urn):
    """Processes that copy each other's elements and stimulate each other's discoveries.

    Process h is the user whose `unique_id` is h + 1. The model needs `sharing="individual"`.

    Args:
        gamma: `gamma[j][h]` is the effect of a discovery by process j on the discovery rate of h,
            from 0 to `w[j][h]`.
        w: `w[j][h]` is the weight with which h copies from j. Each column sums to 1.
        theta: The initial discovery rate, above 0: one number, or one per process.

    Raises:
        TypeError: An argument is not numeric.
        ValueError: An argument has the wrong shape or is out of range.
    """

    gamma: Any  # assigned as array-likes, read as float arrays
    w: Any
    theta: Any

    def __init__(self, gamma: ArrayLike, w: ArrayLike, theta: ArrayLike = 1) -> None:
        super().__init__(0)
        self.w = w
        self.gamma = gamma
        self.theta = theta

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("gamma", "w", "theta"):
            value = _validate_parameter(name, value, vars(self))
        super().__setattr__(name, value)

    def pick(self, turn: Turn) -> tuple[UrnView, int]:
        """Return the user's planned element. A round's first draw plans for all processes."""
        planned, processes = turn.world.values["planned"], len(self.theta)
        if turn.user > processes:
            raise ValueError("there are more users than gamma and w have rows")
        if not planned[turn.user]:
            if 1 < processes <= turn.world.draws == turn.urn.draws:
                raise ValueError('each process needs its own urn. Pass sharing="individual"')
            for process in range(processes):
                planned[process + 1] = self.plan(turn, process) + PLAN_OFFSET
        element = int(planned[turn.user]) - PLAN_OFFSET
        planned[turn.user] = 0
        if element == NEW:
            element = turn.world.new()
            turn.world.values["discoverer"][element] = turn.user
        return turn.urn, element

    def plan(self, turn: Turn, process: int) -> int:
        """Sample the next element of `process`: an old element's id, or -1 for a new one."""
        world, theta = turn.world, self.theta[process]
        if turn.rng.random() * (theta + world.urn_of(process + 1).total) < theta:
            return NEW
        copied, point = 0, turn.rng.random() - self.w[0, process]
        while point >= 0 and copied + 1 < len(self.theta):
            copied += 1
            point -= self.w[copied, process]
        urn = world.urn_of(copied + 1)
        if urn.total == 0:  # it has not drawn yet, or is not reinforced
            return NEW
        element = urn.pick()
        if world.values["discoverer"][element] == copied + 1:
            weight = self.w[copied, process] * urn.balls(element)
            if turn.rng.random() * weight < self.gamma[copied, process]:
                return NEW
        return element


def _validate_parameter(name: str, value: Any, others: dict[str, Any]) -> np.ndarray:
    """Validate a parameter against the `others`, and return it as a read-only array."""
    try:
        array = np.array(value, float)
    except TypeError, ValueError:
        raise ParameterTypeError(
            f"{name} must be numbers, in rows of one length, not {value!r}.", name
        ) from None
    size = len(others["w"]) if "w" in others else max(len(np.atleast_1d(array)), 1)
    if name == "theta":
        if array.shape not in ((), (size,)) or not ((array > 0) & (array < np.inf)).all():
            raise ParameterError(
                f"theta must be a finite number above 0, or one for each of the {size} processes, "
                f"not {value!r}.",
                name,
            )
        array = np.full(size, array)
    elif array.shape != (size, size):
        raise ParameterError(
            f"{name} must be a square matrix with a row and a column for each process "
            f"({size} by {size}), but its shape is {array.shape}.",
            name,
        )
    elif not (array >= 0).all():
        raise ParameterError(f"{name} must hold numbers of at least 0, not {array.min():g}.", name)
    else:
        matrices = others | {name: array}
        _validate_matrices(matrices.get("gamma", 0 * array), matrices["w"])
    array.flags.writeable = False
    return array


def _validate_matrices(gamma: np.ndarray, w: np.ndarray) -> None:
    for column, total in enumerate(w.sum(axis=0)):
        if abs(total - 1) > 1e-9:
            raise ParameterError(
                f"Each column of w must sum to 1, but column {column} sums to {total:.10g}. "
                "w[j][h] is the weight with which process h copies from j.",
                "w",
            )
    for row, column in np.argwhere(gamma > w + 1e-12):
        raise ParameterError(
            f"gamma must not be above w, but gamma[{row}][{column}] is {gamma[row, column]:g} and "
            f"w[{row}][{column}] is {w[row, column]:g}. Lower gamma there, or raise w.",
            "gamma",
        )
