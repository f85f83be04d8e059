"""Find the source of a function, and verify it against the code that Python runs."""

import __future__

import ast
import linecache
import marshal
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType
from typing import Any

type Definition = ast.FunctionDef | ast.Lambda

_received_sources: defaultdict[str, set[str]] = defaultdict(set)  # by file name


def reduce_code(code: CodeType) -> tuple[Any, ...]:
    """Return a pickle reduction that sends a code object together with its file or cell."""
    return _load_code, (marshal.dumps(code), sys.intern(find_source(code) or ""))


def _load_code(data: bytes, source: str) -> CodeType:
    code = marshal.loads(data)
    _received_sources[code.co_filename].add(source)
    return code


def find_source(code: CodeType) -> str | None:
    """Return the text of the file or cell that `code` was compiled from, if it is available."""
    return next((it for it in _list_candidates(code) if _find_tree(code, it)), None)


def find_definition(code: CodeType) -> Definition | None:
    """Return the syntax tree of the function with this code, if its source is available."""
    source = find_source(code)
    tree = _find_tree(code, source) if source else None
    if tree is None:
        return None
    definitions = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.Lambda)
        and getattr(node, "name", "<lambda>") == code.co_name
        and [*getattr(node, "decorator_list", ()), node][0].lineno == code.co_firstlineno
    ]
    if len(definitions) > 1:  # lambdas on one line; `walk` yields an outer one before its inner
        definitions = [node for node in definitions if _contains_code(node, code)][-1:]
    return definitions[0] if definitions else None


def _list_candidates(code: CodeType) -> Iterator[str]:
    yield from tuple(_received_sources.get(code.co_filename, ()))
    # `python -c` and the REPL register their input by code object, as `inspect` also assumes.
    yield "".join(linecache._getlines_from_code(code))  # type: ignore[attr-defined]
    yield "".join(linecache.getlines(code.co_filename))
    linecache.checkcache(code.co_filename)  # a module may have been edited and reloaded
    yield "".join(linecache.getlines(code.co_filename))


def _find_tree(code: CodeType, source: str) -> ast.AST | None:
    flags = code.co_flags & __future__.annotations.compiler_flag
    # Notebooks compile each statement by itself, which gives other code than a whole module.
    for is_split in False, True:
        if tree := _index_code(source, flags, is_split).get(code):
            return tree
    return None


@lru_cache(maxsize=64)
def _index_code(source: str, flags: int, is_split: bool) -> dict[CodeType, ast.AST]:
    """Compile `source`, and map each code object in it to the module that holds it."""
    index: dict[CodeType, ast.AST] = {}
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        tree = ast.parse(source)
        for module in [ast.Module([it], []) for it in tree.body] if is_split else [tree]:
            pending = [compile(module, "<source>", "exec", flags, dont_inherit=True)]
            while pending:
                index[code := pending.pop()] = module
                pending += (it for it in code.co_consts if isinstance(it, CodeType))
    return index


def _contains_code(node: Definition, code: CodeType) -> bool:
    body = node.body if isinstance(node, ast.Lambda) else node
    spans = [span for span in code.co_positions() if span[3]]
    return bool(spans) and all(
        (body.lineno, body.col_offset) <= (line, column)  # type: ignore[operator]
        and (end_line, end_column) <= (body.end_lineno, body.end_col_offset)  # type: ignore[operator]
        for line, end_line, column, end_column in spans
    )
