"""Validation of the `urn`, `reinforcement` and `trigger` attributes of models and users."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

from ..engine import overrides_hook
from ..errors import ParameterTypeError
from ..strategies import ConstantReinforcement, ConstantTrigger, Reinforcement, Trigger, Urn

ROLE_BY_PARAMETER = {
    "rho": "reinforcement", "first": "reinforcement", "nu": "trigger", "n0": "urn", "eta": "urn",
}  # fmt: skip
_BASE_CLASSES = {"urn": Urn, "reinforcement": Reinforcement, "trigger": Trigger}
_REQUIRED_HOOKS = {"reinforcement": ("copies", "reinforce"), "trigger": ("opens", "expand")}
_DEFAULT_FACTORIES: dict[str, Callable[[], Any]] = {
    "urn": partial(Urn, 10),
    "reinforcement": partial(ConstantReinforcement, 8),
    "trigger": partial(ConstantTrigger, 4),
}


def resolve_strategy(role: str, strategy: Any) -> Any:
    """Return the validated strategy, or a new default strategy if it is None."""
    return _DEFAULT_FACTORIES[role]() if strategy is None else validate_strategy(role, strategy)


def validate_strategy(role: str, strategy: Any) -> Any:
    """Return `strategy`, without any proxy, if it is None or valid for `role`."""
    base = _BASE_CLASSES[role]
    if type(strategy) is CopyOnWriteProxy:
        strategy = strategy.__wrapped__
    if strategy is None:
        return None
    name, hooks = type(strategy).__name__, _REQUIRED_HOOKS.get(role)
    if isinstance(strategy, type) and issubclass(strategy, base):
        name = strategy.__name__
        message = f"{role} must be an instance, not the class {name}. Write {name}(...)."
    elif not isinstance(strategy, base):
        message = (
            f"{role} must be an instance of {base.__name__} or of a subclass, such as "
            f"{_DEFAULT_FACTORIES[role]()}, not {strategy!r}."
        )
    elif base is Urn and not hasattr(strategy, "n0"):
        message = f"{name} has no n0. Call super().__init__(n0) in its __init__."
    elif hooks and not any(overrides_hook(strategy, hook) for hook in hooks):
        message = f"{name} must define {hooks[0]}(self, draw) or {hooks[1]}(self, draw)."
    else:
        return strategy
    raise ParameterTypeError(message, role)


def install_parameter_guards(cls: type) -> None:
    """Make assignments without effect, such as `model.rho = 1`, raise. Subclasses are exempt."""

    def create_guard(name: str, role: str) -> property:
        message = f"{name} is a parameter of the {role}. Write .{role}.{name}."

        def get_value(instance: Any) -> Any:
            if name not in vars(instance):
                raise AttributeError(message)
            return vars(instance)[name]

        def set_value(instance: Any, value: Any) -> None:
            if type(instance) is cls and value != getattr(getattr(instance, role), name, None):
                raise AttributeError(message)
            vars(instance)[name] = value

        return property(get_value, set_value)

    for name, role in ROLE_BY_PARAMETER.items():
        setattr(cls, name, create_guard(name, role))


class CopyOnWriteProxy:
    """A user's view of a shared strategy. Assigning an attribute gives the user its own copy."""

    __slots__ = "__wrapped__", "_role", "_user"

    def __init__(self, strategy: Any, user: Any, role: str) -> None:
        for name, value in {"__wrapped__": strategy, "_role": role, "_user": user}.items():
            object.__setattr__(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._role == "urn" and name in ("n0", "group_size"):
            raise AttributeError(f"{name} is the same for all users. Set model.urn.{name}.")
        strategy = copy.copy(getattr(self._user, self._role))
        setattr(strategy, name, value)
        setattr(self._user, self._role, strategy)
        object.__setattr__(self, "__wrapped__", strategy)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # for `isinstance`
        return type(self.__wrapped__)

    def __eq__(self, other: Any) -> bool:
        return self.__wrapped__ == (other.__wrapped__ if type(other) is CopyOnWriteProxy else other)

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce_ex__(self, protocol: Any) -> Any:  # copying the proxy copies the strategy
        return copy.copy, (self.__wrapped__,)
