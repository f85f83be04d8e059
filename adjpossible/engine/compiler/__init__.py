"""Compile a plain Python hook with numba. `docs/architecture.md` describes the stages."""

from .errors import CompilationFailure
from .hook import CompiledHook

__all__ = ["CompilationFailure", "CompiledHook"]
