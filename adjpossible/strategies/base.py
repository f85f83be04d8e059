"""The base class of strategies, the hook registry, and validated attributes."""

from collections.abc import Callable
from typing import Any, ClassVar

# Each hook's default method. Its parameter names and return annotation define the call.
HOOKS: dict[str, Callable[..., Any]] = {}


def hook[Function: Callable[..., Any]](method: Function) -> Function:
    """Register a method of a base strategy as a hook that the engine calls."""
    HOOKS[method.__name__] = method
    return method


class Strategy:
    """A rule with parameters. It holds no state of a run, so models can share an instance."""

    assignment_count: ClassVar[list[int]] = [0]  # to the attributes of any strategy

    def __setattr__(self, name: str, value: Any) -> None:
        if type(self).__module__.startswith("adjpossible.") and not name.startswith("_"):
            _check_attribute_name(self, name)
        super().__setattr__(name, value)
        Strategy.assignment_count[0] += 1

    def __repr__(self) -> str:
        arguments = (
            f"{name}={value!r}"
            for name, value in vars(self).items()
            if name[0] != "_" and value is not None
        )
        return f"{type(self).__name__}({', '.join(arguments)})"


def _check_attribute_name(strategy: Strategy, name: str) -> None:
    """Reject an attribute that no constructor of a built-in strategy sets: it has no effect."""
    cls = type(strategy)
    codes = [getattr(base.__init__, "__code__", None) for base in cls.__mro__]  # type: ignore[misc]
    if not hasattr(cls, name) and not any(code and name in code.co_names for code in codes):
        known = ", ".join(name for name in vars(strategy) if name[0] != "_") or "none"
        raise AttributeError(
            f"{cls.__name__} has no parameter {name!r}; its parameters are: {known}. "
            "Set it on the strategy that has it, or assign another strategy."
        )


class Unavailable(Strategy):
    """A placeholder for a strategy of a loaded run that could not be rebuilt.

    The run can continue once a real strategy is assigned.
    """

    def __init__(self, description: dict[str, Any], reason: str) -> None:
        self.description, self.reason = description, reason
        self.attributes: dict[str, Any] = {}

    def __repr__(self) -> str:
        arguments = (f"{name}={value!r}" for name, value in self.attributes.items())
        return f"{self.description['class']}({', '.join(arguments)})"


class _Parameter:
    # It has no `__get__`, so reads go straight to the instance dict and hooks compile.

    def __init__(self, check: Callable[..., Any], bounds: dict[str, Any], fixed: bool) -> None:
        self.check, self.bounds, self.fixed = check, bounds, fixed

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, strategy: Any, value: Any) -> None:
        value, class_name = self.check(self.name, value, **self.bounds), type(strategy).__name__
        if self.fixed and vars(strategy).get(self.name, value) != value:
            raise AttributeError(
                f"{class_name}.{self.name} sets the initial state and is read-only. Create "
                "another model, or change the trigger, which controls later growth."
            )
        vars(strategy)[self.name] = value


def parameter(check: Callable[..., Any], *, fixed: bool = False, **bounds: Any) -> Any:
    """An attribute validated by `check(name, value, **bounds)`; write-once if `fixed`."""
    return _Parameter(check, bounds, fixed)
