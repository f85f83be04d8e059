"""Why a hook cannot be compiled."""

import linecache
from typing import NamedTuple

type Location = tuple[str, int]  # a file name and a line number


class UnsupportedError(Exception):
    """A construct that the compiler declines.

    Args:
        construct: A noun phrase that names it.
        hint: What to write instead.
    """

    def __init__(self, construct: str, hint: str = "") -> None:
        super().__init__(construct)
        self.construct, self.hint = construct, hint
        self.location: Location | None = None


class MissingNameError(UnsupportedError):
    """A name that does not exist, so that Python cannot run the line either."""


class InvalidTypeError(UnsupportedError):
    """Operand types for which Python raises TypeError."""


class CompilationFailure(NamedTuple):
    """The reason why a hook is interpreted.

    Attributes:
        hook: The class and the method, such as `Cooling.copies`.
        is_missing_name: Whether the line fails in Python too, which makes a warning needless.
    """

    hook: str
    file: str
    line: int
    construct: str
    hint: str
    is_missing_name: bool

    def __str__(self) -> str:
        code = linecache.getline(self.file, self.line).strip()
        hint = self.hint or 'Use the constructs under "What is compiled" in the manual'
        return (
            f"{self.hook} cannot be compiled: line {self.line} of {self.file} uses {self.construct}"
            f"{f' (`{code}`)' if code else ''}. {hint}"
        )
