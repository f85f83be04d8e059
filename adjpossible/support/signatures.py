"""Signatures of user-defined callables."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any


def get_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return the signature of `function`, with undefined names in annotations as `ForwardRef`s.

    By default `inspect.signature` raises NameError for a name imported under `TYPE_CHECKING`.
    """
    return inspect.signature(function, annotation_format=Format.FORWARDREF)
