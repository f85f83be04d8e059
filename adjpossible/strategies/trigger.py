"""Trigger strategies: the elements that a novelty opens."""

from ..support.validation import validate_number
from .base import Strategy, hook
from .context import Draw


class Trigger(Strategy):
    """The growth rule of the adjacent possible. Override `opens`, or `expand` for any update.

    Example:
        ```python
        class Random(ap.Trigger):
            def opens(self, draw):
                return draw.rng.poisson(5)

        model = ap.UrnModel(trigger=Random())
        ```
    """

    @hook
    def expand(self, draw: Draw) -> None:
        """Update the world after each reinforcement.

        The default opens `opens(draw)` children of an element that is new to `draw.urn`. In a
        common space it reuses the children that the element has opened in another urn, if any.
        """
        if draw.count == 0 and not draw.world._reopen_children():
            draw.world._open_children(self.opens(draw))

    @hook
    def opens(self, draw: Draw) -> float:
        """Return the number of elements to open, with one ball each, at a novelty.

        It must be finite and non-negative. It must be an integer if undrawn elements need distinct
        identities: with weights, on a graph, or with individual urns in a common space.
        """
        raise NotImplementedError


class ConstantTrigger(Trigger):
    """Every novelty opens `nu + 1` elements (Tria et al. 2014).

    Args:
        nu: The net growth of the adjacent possible at each novelty.

    Raises:
        ValueError: `nu` is negative.
    """

    def __init__(self, nu: float) -> None:
        validate_number("nu", nu)
        self.nu = nu

    def opens(self, draw: Draw) -> float:
        """Return `nu + 1`: one element replaces the drawn one."""
        return self.nu + 1


class DwindlingTrigger(ConstantTrigger):
    """A `ConstantTrigger` with a shrinking adjacent possible, as `fit` may estimate.

    Args:
        nu: The net growth at each novelty, from -1 to 0.

    Raises:
        ValueError: `nu` is out of range.
    """

    def __init__(self, nu: float) -> None:
        validate_number("nu", nu, -1, 0)
        self.nu = nu


class NoTrigger(Trigger):
    """No element is ever opened: Pólya's urn."""

    def opens(self, draw: Draw) -> float:
        """Return 0."""
        return 0
