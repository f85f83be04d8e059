"""Content hashes of Python values and code.

A digest identifies a value. Sweep ids and seeds derive from it, so it must be equal in every
process, Python version and release. A fingerprint detects changes to code and to the variables
that the code reads. It uses bytecode, so it differs between Python versions.
"""

import ast
import dis
import hashlib
import io
import os
import pickle
import sys
from collections.abc import Mapping, Set
from contextlib import suppress
from enum import Enum
from functools import lru_cache, partial
from itertools import takewhile
from numbers import Integral, Real
from types import BuiltinMethodType, CodeType, FunctionType, LazyImportType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np
lazy import networkx as nx
lazy import pandas as pd

from .libraries import get_library_release
from .sources import find_definition

_SCALAR_TYPES = {type(None), bool, int, float, complex, str, bytes, range}
_MIN_PICKLED_LENGTH = 100  # pickle traverses a longer list or dict faster than Python does
_VARIABLE_OPERATIONS = {
    "LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "STORE_GLOBAL", "STORE_DEREF",
    "LOAD_FROM_DICT_OR_DEREF", "LOAD_FROM_DICT_OR_GLOBALS",
}  # fmt: skip


def compute_digest(value: Any) -> str:
    """Return a hash that identifies `value`.

    Equal numbers (2 and 2.0) have one digest, as do instances of a class with equal attributes.
    Classes and functions are identified by name; lambdas and closures by their source.
    """
    return DigestHasher().hash(value)


def compute_fingerprint(value: Any) -> str:
    """Return a hash of `value`, of the user code in it and of the variables that the code reads.

    A library contributes its release. Comments, annotations, line numbers and files that the code
    opens are ignored. Fingerprints of equivalent code may differ.
    """
    return FingerprintHasher().hash(value)


def _hash_repr(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


class DigestHasher:
    """Computes one digest. Stored sweeps depend on its exact output.

    Args:
        sourceless_code: Numbers the functions that have no source, in order of appearance. Share
            it between the values that must be distinguished.
        include_edge_data: Whether the attributes of a graph's edges are hashed.

    Attributes:
        contains_code: Whether the value held a lambda or a closure.
    """

    def __init__(
        self, sourceless_code: dict[str, int] | None = None, include_edge_data: bool = True
    ) -> None:
        self.contains_code = False
        self._sourceless_code = {} if sourceless_code is None else sourceless_code
        self._include_edge_data = include_edge_data
        self._memo: dict[int, tuple[Any, str]] = {}  # keeps each value alive, so ids stay unique

    def hash(self, value: Any) -> str:
        """Return 32 hexadecimal digits."""
        return _hash_repr(self._encode(value))

    def _encode(self, value: Any) -> Any:
        """Return a scalar that represents `value`."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, Enum):
            return str(value)
        if value is None or isinstance(value, bool | str | bytes):
            return value
        if isinstance(value, Integral):
            return int(value)
        if isinstance(value, Real):
            rounded = float(f"{float(value):.14g}")  # so that 0.1 * 3 equals 0.3
            return int(rounded) if rounded.is_integer() else rounded
        return self._encode_composite(value)

    def _encode_composite(self, value: Any) -> Any:
        if type(value) is LazyImportType:
            return self._encode(_resolve_import(value))
        if id(value) not in self._memo:
            self._memo[id(value)] = value, "itself"  # the encoding of a reference cycle
            self._memo[id(value)] = value, _hash_repr(self._encode_items(value))
        return self._memo[id(value)][1]

    def _encode_items(self, value: Any) -> Any:
        if isinstance(value, list | tuple | range):
            return list(map(self._encode, value))
        if isinstance(value, Set | Mapping):
            items = value.items() if isinstance(value, Mapping) else value
            return sorted(map(self._encode, items), key=repr)
        return self._encode(self._decompose(value))

    def _decompose(self, value: Any) -> Any:
        """Return the components that determine `value`."""
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject:
                return value.tolist()
            return value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, pd.DataFrame | pd.Series):
            return pd.util.hash_pandas_object(value).to_numpy()
        if isinstance(value, nx.Graph):
            edges = value.edges(data=True) if self._include_edge_data else value.edges
            return value.is_directed(), list(value), list(edges)
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, partial):
            return value.func, value.args, value.keywords
        if isinstance(value, FunctionType):
            is_anonymous = value.__name__ == "<lambda>" or value.__closure__
            if is_anonymous and get_library_release(value.__module__) is None:
                return self._decompose_function(value)
        if isinstance(value, FunctionType | type | ModuleType):
            return value.__name__
        if isinstance(value, np.random.RandomState):  # a SciPy distribution holds the global one
            return None
        try:
            if callable(value) and hasattr(value, "__name__"):  # a ufunc, or a decorator's wrapper
                return getattr(value, "__wrapped__", value.__name__)
            reduced = value.__reduce_ex__(2)
            return type(value), reduced[1:3], [list(items or ()) for items in reduced[3:5]]
        except Exception:  # a lock, a connection or an open file: results do not depend on it
            return type(value)

    def _decompose_function(self, function: FunctionType) -> Any:
        self.contains_code = True
        code = function.__code__
        if definition := find_definition(code):
            source: str | int = ast.unparse(definition)  # without comments or layout
        else:
            known = self._sourceless_code
            source = known.setdefault(analyze_code(code).fingerprint, len(known))
        variables = {
            path: read_variable(function, path) for path in analyze_code(code).variable_paths
        }
        return source, function.__defaults__, function.__kwdefaults__, variables


class FingerprintHasher(DigestHasher):
    """Computes one fingerprint.

    Attributes:
        names: The global and attribute names in the user code that was hashed.
        variable_names: The non-local variables that this code uses.
    """

    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()
        self.variable_names: set[str] = set()

    def _encode(self, value: Any) -> Any:
        return value if type(value) in _SCALAR_TYPES else self._encode_composite(value)

    def _encode_items(self, value: Any) -> Any:
        if type(value) in (list, tuple, dict):
            if len(value) > _MIN_PICKLED_LENGTH:
                with suppress(ValueError, RecursionError):  # a reference cycle
                    return self._hash_pickled(value)
            items = [*value, *value.values()] if type(value) is dict else value
            return type(value), [self._encode(item) for item in items]
        if type(value) in (set, frozenset):
            return sorted(map(self._encode, value), key=repr)
        return self._encode(self._decompose(value))

    def _decompose(self, value: Any) -> Any:
        if isinstance(value, FunctionType):
            if release := get_library_release(value.__globals__.get("__name__")):
                return release, value.__module__, value.__qualname__, _get_closure(value)
            analysis = analyze_code(value.__code__)
            self.names |= analysis.names
            self.variable_names.update(path[0] for path in analysis.variable_paths)
            defaults = value.__defaults__, value.__kwdefaults__
            return analysis.fingerprint, defaults, vars(value), _collect_dependencies(value)
        if isinstance(value, ModuleType):
            return value.__name__, get_library_release(value.__name__) or _get_members(value)
        if isinstance(value, type):
            release = get_library_release(value.__module__)
            return value.__name__, release or (value.__bases__, _get_members(value))
        if isinstance(value, CodeType):
            signature = value.co_argcount, value.co_kwonlyargcount, value.co_flags
            names = value.co_names, value.co_varnames, value.co_freevars
            constants = tuple(filter(_affects_behavior, value.co_consts))
            return value.co_code, value.co_exceptiontable, constants, signature, names
        if isinstance(value, BuiltinMethodType):
            return value.__name__, value.__self__
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, staticmethod | classmethod):
            return type(value), value.__func__
        if isinstance(value, nx.Graph):
            return type(value), value.graph, dict(value.nodes.items()), dict(value.adjacency())
        if isinstance(value, pd.DataFrame | pd.Series):
            columns = [(name, column.to_numpy()) for name, column in pd.DataFrame(value).items()]
            return value.index.to_numpy(), columns
        if isinstance(value, np.ma.MaskedArray):
            return value.data, value.mask
        if isinstance(value, Mapping):
            return type(value), dict(value), getattr(value, "__dict__", None)
        if callable(value) and hasattr(value, "__name__") and not hasattr(value, "__wrapped__"):
            return type(value), value.__name__, getattr(value, "__dict__", None)
        return type(value), super()._decompose(value)

    def _hash_pickled(self, container: Any) -> str:
        encode = self._encode

        class EncodingPickler(pickle.Pickler):
            def reducer_override(self, item: Any) -> Any:  # not called for built-in scalars
                return NotImplemented if item is str else (str, (encode(item),))

        pickler = EncodingPickler(buffer := io.BytesIO(), protocol=4)
        pickler.fast = True  # no memo, so object identity does not affect the output
        pickler.dump(container)
        return hashlib.sha256(buffer.getbuffer()).hexdigest()


def _affects_behavior(constant: Any) -> bool:
    return not (isinstance(constant, CodeType) and constant.co_name == "__annotate__")


def _get_members(namespace: type | ModuleType) -> dict[str, Any]:
    # An annotation function reads the class dict, and through it `__firstlineno__`.
    return {
        name: member
        for name, member in sorted(vars(namespace).items())
        if not name.startswith(("__", "_abc"))
        or (isinstance(member, FunctionType) and not name.startswith("__annotate"))
    }


def _get_closure(function: FunctionType) -> dict[str, Any]:
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # an empty cell
            variables[name] = cell.cell_contents
    return variables


def _resolve_import(value: Any) -> Any:
    """Return the target of a lazy import, or None if it fails. Other values are returned as is."""
    try:
        return value.resolve() if type(value) is LazyImportType else value
    except ImportError:  # an optional dependency, in a branch that may never run
        return None


def read_variable(function: FunctionType, path: tuple[str, ...]) -> Any:
    """Return a non-local variable's value. Attributes are followed through user modules only."""
    name, *attributes = path
    closure = _get_closure(function)
    value = _resolve_import(closure[name] if name in closure else function.__globals__.get(name))
    while attributes and isinstance(value, ModuleType) and not get_library_release(value.__name__):
        try:
            value = getattr(value, attributes.pop(0), None)
        except ImportError:
            return None
    return value


def _collect_dependencies(function: FunctionType) -> list[Any]:
    """Return the values of the variables that `function` reads, and the modules it imports."""
    analysis, namespace = analyze_code(function.__code__), function.__globals__
    values: list[Any] = []
    for path in analysis.variable_paths:
        value = read_variable(function, path)
        values.append(sys.argv if value is sys and path[1:2] == ("argv",) else value)
        if value is os and path[1:2] in (("environ",), ("getenv",)):
            keys = (key for key in function.__code__.co_consts if isinstance(key, str))
            values.append([os.environ.get(key) for key in keys])
        if path[0] in ("globals", "eval"):
            items = sorted(namespace.items())
            values.append({key: item for key, item in items if type(item) is FunctionType})
    for level, members, name in analysis.imports:
        with suppress(ImportError):
            values.append(__import__(name, namespace, None, members, level))
    return values


class CodeAnalysis(NamedTuple):
    fingerprint: str
    variable_paths: list[tuple[str, ...]]
    imports: list[tuple[Any, ...]]  # (level, members, module name)
    names: set[str]
    assigned_names: set[str]  # the non-local variables that the code rebinds


@lru_cache(maxsize=1000)
def analyze_code(code: CodeType) -> CodeAnalysis:
    """Find what `code` and its nested functions use. A path is a variable and its attributes."""
    instructions = [item for item in dis.get_instructions(code) if item.opname != "EXTENDED_ARG"]
    paths, imports, names, assigned = set(), [], set(code.co_names), set()
    for index, instruction in enumerate(instructions):
        if instruction.opname in _VARIABLE_OPERATIONS:
            loads = takewhile(lambda item: item.opname == "LOAD_ATTR", instructions[index + 1 :])
            paths.add((instruction.argval, *(load.argval for load in loads)))
            if (
                instruction.opname.startswith("STORE")
                and instruction.argval not in code.co_cellvars
            ):
                assigned.add(instruction.argval)
        elif instruction.opname == "IMPORT_NAME":
            imports.append(tuple(item.argval for item in instructions[index - 2 : index + 1]))
        elif isinstance(instruction.argval, CodeType) and _affects_behavior(instruction.argval):
            nested = analyze_code(instruction.argval)
            paths.update(nested.variable_paths)
            imports += nested.imports
            names |= nested.names
            assigned |= nested.assigned_names - set(code.co_cellvars)
    return CodeAnalysis(compute_fingerprint(code), sorted(paths), imports, names, assigned)
