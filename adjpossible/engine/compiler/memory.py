"""The memory that a compiled hook is given, and the runtime functions that use it.

It is an array of 64-bit words: a header, then a word for each captured value.
"""

import struct
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.runtime import _nrt_python
from numba.cpython import listobj
from numba.np import arrayobj

from ..native.functions import emit_c_call
from .backend import Callee, Implementation
from .scalars import is_number, make_type_error
from .unions import BOOL, FLOAT, INT, NONE, TAGS, UnionType

# The header. `backend` records the generated line at which a hook raised in word 0.
FAILED_LINE, ITERATION_COUNT, NEXT_POLL_TIME, RAISE_CALLBACK, HEADER_LENGTH = range(5)
OBJECT = types.voidptr  # the `id` of a captured object
_ITERATIONS_PER_CLOCK_READ = 1024
_POLL_INTERVAL_NANOSECONDS = 50_000_000  # taking the GIL can mean a wait of 5 ms
_WORD = cgutils.intp_t


def encode_value(value: Any, value_type: Any, owners: list[Any]) -> int:
    """Return the word for a number, an array or a list. `owners` keeps its memory alive."""
    if isinstance(value_type, types.Array):
        return id(value)
    if not isinstance(value_type, types.List):
        data = value.tobytes() if isinstance(value, np.generic) else b""
        data = data or struct.pack("d" if value_type == FLOAT else "q", value)
        return struct.unpack("q", data.ljust(8, b"\0"))[0]
    words = [len(value), len(value), 0]  # numba's list payload: size, allocated, dirty, elements
    for element in value:
        element_type = value_type.dtype
        if isinstance(element_type, UnionType):
            is_bool = isinstance(element, bool | np.bool_)
            element_type = BOOL if is_bool else FLOAT if isinstance(element, float) else INT
            words.append(TAGS.index(element_type))
        words.append(encode_value(element, element_type, owners))
        words += [0] * isinstance(element_type, types.List)  # the list's `parent`
    payload = np.array(words, np.int64)
    address = _nrt_python.meminfo_new(payload.ctypes.data, payload)
    owners.append(_nrt_python._MemInfo(address))
    return address


def _get_word(builder: Any, memory: Any, index: int, word_type: Any = _WORD) -> Any:
    address = builder.gep(builder.inttoptr(memory, _WORD.as_pointer()), [_WORD(index)])
    return builder.bitcast(address, word_type.as_pointer())


def select_load(key: tuple[int, Any], memory_type: Any) -> Implementation:
    """Load a captured value, given its index and its type."""
    index, value_type = key[0] + HEADER_LENGTH, key[1]

    def emit(context: Any, builder: Any, values: list[Any]) -> Any:
        if isinstance(value_type, types.Array):
            address = builder.load(_get_word(builder, values[0], index))
            return _emit_array_view(context, builder, value_type, address)
        if isinstance(value_type, types.List):
            meminfo = builder.load(_get_word(builder, values[0], index, cgutils.voidptr_t))
            return listobj.ListInstance.from_meminfo(context, builder, value_type, meminfo).value
        word = _get_word(builder, values[0], index, context.get_data_type(value_type))
        return context.unpack_value(builder, value_type, word)

    return Implementation(value_type, emit)


def _emit_array_view(context: Any, builder: Any, array_type: Any, address: Any) -> Any:
    """Read the `PyArrayObject` at each use, since `resize` moves an array's data in place."""
    fields = builder.add(address, _WORD(object.__basicsize__))  # data, nd, dimensions, strides
    array = context.make_array(array_type)(context, builder)
    shape, strides = (
        [builder.load(_get_word(builder, vector, axis)) for axis in range(array_type.ndim)]
        for vector in [builder.load(_get_word(builder, fields, index)) for index in (2, 3)]
    )
    data = builder.load(_get_word(builder, fields, 0, array.data.type))
    item_size = context.get_abi_sizeof(context.get_data_type(array_type.dtype))
    return arrayobj.populate_array(array, data, shape, strides, item_size, None)._getvalue()


def _emit_poll(context: Any, builder: Any, values: list[Any]) -> Any:
    counter, deadline = (
        _get_word(builder, values[0], it) for it in (ITERATION_COUNT, NEXT_POLL_TIME)
    )
    count = builder.add(builder.load(counter), _WORD(1))
    builder.store(count, counter)
    remainder = builder.and_(count, _WORD(_ITERATIONS_PER_CLOCK_READ - 1))
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, remainder)):
        clock = cgutils.alloca_once(builder, _WORD)
        emit_c_call(builder, "PyTime_MonotonicRaw", cgutils.int32_t, clock)
        now = builder.load(clock)
        with builder.if_then(builder.icmp_signed(">", now, builder.load(deadline))):
            builder.store(builder.add(now, _WORD(_POLL_INTERVAL_NANOSECONDS)), deadline)
            python = context.get_python_api(builder)
            lock = python.gil_ensure()
            status = emit_c_call(builder, "PyErr_CheckSignals", cgutils.int32_t)
            python.gil_release(lock)
            with builder.if_then(cgutils.is_not_null(builder, status)):
                context.call_conv.return_exc(builder)
    return context.get_dummy_value()


poll_signals = Callee(lambda _: Implementation(NONE, _emit_poll))


def select_raise(_: Any, memory_type: Any, *given: Any) -> Implementation:
    """Pass numbers to the memory's callback, which builds an exception from them and raises it."""
    given = tuple(map(types.unliteral, given))
    if not all(is_number(it) or it == NONE for it in given):
        raise make_type_error("an error message", given[1:])

    def emit(context: Any, builder: Any, values: list[Any]) -> Any:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        objects = [python.from_native_value(*it) for it in zip(given, values[1:], strict=True)]
        callback = builder.load(_get_word(builder, values[0], RAISE_CALLBACK, python.pyobj))
        result = python.call_function_objargs(callback, objects)
        for value in objects:
            python.decref(value)
        python.gil_release(lock)
        with builder.if_then(cgutils.is_null(builder, result)):
            context.call_conv.return_exc(builder)
        return context.get_dummy_value()

    return Implementation(NONE, emit)
