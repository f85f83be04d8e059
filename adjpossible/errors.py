"""The package's exceptions and warnings."""


class AdjpossibleError(Exception):
    """Base class of the package's exceptions.

    Args:
        message: The cause and the fix.
        parameter: The Python name of the argument that the user should set or change, if there is
            one. The command and the browser app show their own name for it.
    """

    def __init__(self, message: str, parameter: str | None = None) -> None:
        super().__init__(message)
        self.parameter = parameter


class ParameterError(AdjpossibleError, ValueError):
    """An argument has an invalid value."""


class ParameterTypeError(AdjpossibleError, TypeError):
    """An argument has an invalid type."""


class DataError(AdjpossibleError, ValueError):
    """Input data are malformed or ambiguous."""


class UnsupportedFileError(DataError):
    """A file has a format that the reader does not accept."""


class InsufficientDataError(DataError):
    """The data are too few, or of the wrong kind, to support the requested result."""


class HookError(AdjpossibleError, ValueError):
    """A hook raised, misused the world, or returned an invalid value. Earlier draws are kept."""


class EmptyUrnError(AdjpossibleError, ValueError):
    """A pick found no ball with positive weight. Earlier draws are kept."""


class InterpretedWarning(UserWarning):
    """A hook cannot be compiled, so the model's hooks run in Python, which is slower."""
