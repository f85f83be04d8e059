"""C structs, declared as annotated classes, that Python and compiled code both read and write.

Compiled code refers to a struct by address. NumPy arrays are not used because passing one between
functions costs more than a draw, and compiled code cannot resize one.
"""

import ctypes
import operator
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeVar, get_args, get_origin

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, extending, imputils
from numba.core.typing import templates

Int32 = Annotated[int, ctypes.c_int32]
UInt32 = Annotated[int, ctypes.c_uint32]
UInt64 = Annotated[Any, ctypes.c_uint64]
type Pointer[Row] = Row  # an integer in Python; dereference it with `from_address`

Struct = ctypes.Structure
_STRUCT_CLASSES: dict[str, Any] = {}
_SCALAR_TYPES = {int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool}


def struct[Row](cls: type[Row]) -> type[Row]:
    """Give a subclass of `Struct` one field per annotation."""
    field_types = {
        name: annotation for name, annotation in cls.__annotations__.items() if name != "row"
    }
    cls._fields_ = [(name, _get_c_type(annotation)) for name, annotation in field_types.items()]  # type: ignore[attr-defined]
    cls.field_types = getattr(cls, "field_types", {}) | field_types  # type: ignore[attr-defined]
    _STRUCT_CLASSES[cls.__name__] = cls
    return cls


def _get_c_type(annotation: Any) -> Any:
    if get_origin(annotation) is Pointer:
        return ctypes.c_int64
    return (
        get_args(annotation)[1]
        if get_args(annotation)
        else _SCALAR_TYPES.get(annotation, annotation)
    )


@cache
def get_dtype(cls: Any) -> np.dtype:
    """The NumPy dtype with the memory layout of `cls`."""
    if not issubclass(cls, Struct):
        return np.dtype(cls)
    names = list(cls.field_types)  # type: ignore[attr-defined]
    return np.dtype({
        "names": names,
        "formats": [get_dtype(_get_c_type(cls.field_types[name])) for name in names],  # type: ignore[attr-defined]
        "offsets": [getattr(cls, name).offset for name in names],
        "itemsize": ctypes.sizeof(cls),
    })  # fmt: skip


@struct
class Table[Row](Struct):
    """A dynamic array of structs. A zeroed `Table` is empty."""

    row: ClassVar[Any]
    address: int
    length: UInt32
    capacity: UInt32

    if not TYPE_CHECKING:

        @classmethod
        @cache
        def __class_getitem__(cls, row):  # noqa: ANN001, ANN206
            if isinstance(row, TypeVar):
                return cls
            name = f"{cls.__name__}Of{row.__name__}"
            return struct(type(name, (cls,), {"row": row, "__annotations__": {}}))

    def __getitem__(self, index: int) -> Row:
        return self.row.from_address(self.address + index * ctypes.sizeof(self.row))

    def view(self, rows: int | None = None) -> np.ndarray:
        """A NumPy view of the rows, valid until the table grows or is freed."""
        dtype = get_dtype(self.row)
        size = dtype.itemsize * (self.length if rows is None else rows)
        memory = _create_memoryview(self.address or 1, size, _WRITABLE)
        return np.frombuffer(memory, dtype)


def wrap_array(row: Any, array: np.ndarray) -> Any:
    """A table that shares the memory of a contiguous array."""
    table = Table[row](array.ctypes.data, len(array), len(array))
    table.array = array  # type: ignore[attr-defined]  # keeps it alive
    return table


_WRITABLE = 0x200  # PyBUF_WRITE
_create_memoryview = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int
)(("PyMemoryView_FromMemory", ctypes.pythonapi))


def iter_table_offsets(cls: Any) -> Iterator[int]:
    """Yield the offset of the `address` field of every table nested in a struct."""
    for name, annotation in cls.field_types.items():
        offset = getattr(cls, name).offset
        if name == "address" and issubclass(cls, Table):
            yield offset
        elif isinstance(annotation, type) and issubclass(annotation, Struct):
            yield from (offset + inner for inner in iter_table_offsets(annotation))


class StructType(types.Type):
    """numba's type for a struct pointer. It is identified by name, so that it can be pickled."""

    @property
    def cls(self) -> Any:
        return _STRUCT_CLASSES[self.name]


extending.register_model(StructType)(extending.models.OpaqueModel)


def get_numba_type(annotation: Any) -> Any:
    """The numba type for an annotation."""
    if annotation is UInt64 or annotation is np.uint64:
        return types.uint64
    annotation = (get_args(annotation) or [annotation])[0]
    simple = {int: types.int64, float: types.float64, bool: types.boolean, None: types.none}
    return simple[annotation] if annotation in simple else StructType(annotation.__name__)


@extending.unbox(StructType)
def _unbox_struct(_: Any, address: Any, c: Any) -> Any:
    return extending.NativeValue(c.pyapi.long_as_voidptr(address))


@extending.infer_getattr
class _FieldTemplate(templates.AttributeTemplate):
    key = StructType

    def generic_resolve(self, owner: StructType, name: str) -> Any:
        return (
            get_numba_type(owner.cls.field_types[name]) if name in owner.cls.field_types else None
        )


def _get_field_address(builder: Any, owner: StructType, start: Any, name: str) -> tuple[Any, Any]:
    """Return a pointer to a field, and the field's C type."""
    annotation = owner.cls.field_types[name]
    c_type = _get_c_type(annotation)
    address = builder.gep(start, [cgutils.intp_t(getattr(owner.cls, name).offset)], inbounds=True)
    if issubclass(c_type, Struct):
        return address, c_type
    stored_type = ir.DoubleType() if annotation is float else ir.IntType(8 * ctypes.sizeof(c_type))
    stored_type = cgutils.voidptr_t if get_origin(annotation) is Pointer else stored_type
    return builder.bitcast(address, stored_type.as_pointer()), c_type


@extending.lower_getattr_generic(StructType)
def load_field(context: Any, builder: Any, owner: StructType, start: Any, name: str) -> Any:
    address, c_type = _get_field_address(builder, owner, start, name)
    if issubclass(c_type, Struct):
        return address
    value = _add_tbaa_tag(builder.load(address), owner, name)
    if c_type is ctypes.c_bool:
        return builder.trunc(value, cgutils.bool_t)
    if ctypes.sizeof(c_type) < 8:
        return (builder.sext if c_type is ctypes.c_int32 else builder.zext)(value, cgutils.intp_t)
    return value


@extending.lower_setattr_generic(StructType)
def store_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    owner, value_type = signature.args
    address, c_type = _get_field_address(builder, owner, arguments[0], name)
    value = context.cast(
        builder, arguments[1], value_type, get_numba_type(owner.cls.field_types[name])
    )
    if value.type != address.type.pointee:
        resize = builder.zext if c_type is ctypes.c_bool else builder.trunc
        value = resize(value, address.type.pointee)
    _add_tbaa_tag(builder.store(value, address), owner, name)


def _add_tbaa_tag(access: Any, owner: StructType, name: str) -> Any:
    """Tag a load or store for type-based alias analysis: different fields never alias."""
    module, zero = access.module, cgutils.intp_t(0)
    row_class = getattr(owner.cls, "row", None)
    field = f"{f'table of {row_class.__name__}' if row_class else owner.name}.{name}"
    type_node = module.add_metadata([field, module.add_metadata(["structs"]), zero])
    access.set_metadata("tbaa", module.add_metadata([type_node, type_node, zero]))
    return access


@templates.infer_global(operator.getitem)
class _GetRowTemplate(templates.AbstractTemplate):
    def generic(self, arguments: Any, _: Any) -> Any:
        table, index = arguments
        if isinstance(table, StructType) and isinstance(index, types.Integer):
            return get_numba_type(table.cls.row)(table, types.int64)
        return None


@imputils.lower_builtin(operator.getitem, StructType, types.Integer)
def _lower_get_row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    table, (start, index) = signature.args[0], arguments
    if numba.config.BOUNDSCHECK:
        cgutils.do_boundscheck(
            context, builder, index, load_field(context, builder, table, start, "capacity")
        )
    rows = builder.inttoptr(
        load_field(context, builder, table, start, "address"), cgutils.voidptr_t
    )
    return builder.gep(rows, [builder.mul(index, cgutils.intp_t(ctypes.sizeof(table.cls.row)))])
