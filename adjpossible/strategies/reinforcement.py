"""Reinforcement strategies: the balls that a drawn element gains."""

from ..support.validation import validate_number
from .base import Strategy, hook
from .context import Draw


class Reinforcement(Strategy):
    """The rich-get-richer rule. Override `copies`, or `reinforce` for arbitrary updates.

    Example:
        ```python
        class Fatigue(ap.Reinforcement):
            def copies(self, draw):
                return 8 / (1 + draw.count) ** 0.5

        model = ap.UrnModel(reinforcement=Fatigue())
        ```
    """

    @hook
    def reinforce(self, draw: Draw) -> None:
        """Update the world after a pick. The default adds `copies(draw)` balls to `draw.urn`."""
        draw.world._add_copies(self.copies(draw))

    @hook
    def copies(self, draw: Draw) -> float:
        """Return the number of balls of `draw.element` to add.

        It must be finite and non-negative, and may be fractional. At an element's first draw from
        an urn it may be as low as -1, except on a graph.
        """
        raise NotImplementedError


class ConstantReinforcement(Reinforcement):
    """The same number of copies at every draw (Tria et al. 2014).

    Args:
        rho: The number of copies added at each draw.
        first: The number added instead at an element's first draw from the urn: the ρ̃ of Tria et
            al. (2020). The default is `rho`.

    Raises:
        ValueError: `rho` is below 0, or `first` is below -1.
    """

    first: float | None = None

    def __init__(self, rho: float, first: float | None = None) -> None:
        validate_number("rho", rho)
        if first is not None:
            validate_number("first", first, -1)
        self.rho = rho
        self.first = first

    def copies(self, draw: Draw) -> float:
        """Return `first` for an element that is new to the urn, and `rho` otherwise."""
        if draw.count == 0 and self.first is not None:
            return self.first
        return self.rho
