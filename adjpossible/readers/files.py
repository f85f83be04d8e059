"""Expand paths, directories and archives into files, and decompress them within a size limit."""

import gzip
import io
import lzma
import os
import re
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression.zstd import ZstdError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from json import JSONDecodeError
from pathlib import Path, PurePath
from typing import Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from ..errors import DataError, ParameterError, ParameterTypeError, UnsupportedFileError
from .decoding import decode_text

type FilePath = str | os.PathLike[str]
type Paths = FilePath | Iterable[FilePath]

BLOCK_BYTES = 2**23
MAX_TEXT_BYTES = 2 * 10**9
MAX_TABLE_BYTES = 16 * 10**9
ZIP_SIGNATURE = b"PK\3\4"
_HEAD_BYTES = 2**14
_LZ4_SIGNATURE = b"\x04\x22\x4d\x18"
_COMPRESSION_SIGNATURE = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh[1-9](1AY&SY|\x17rE8P))|(?P<xz>\xfd7zXZ)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd)|(?P<lz4>\x04\x22\x4d\x18)"
)
# Arrow has no xz codec, and rejects zero padding after a gzip stream.
_STDLIB_DECOMPRESSORS: dict[str | None, Any] = {"gzip": gzip.open, "xz": lzma.open}
_CORRUPTION_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,  # from zipfile, for encryption or an unsupported compression method
    BadZipFile,
    ZstdError,
    lzma.LZMAError,
    tarfile.TarError,
    zlib.error,
)
_DOCUMENT_MEMBERS = {"mimetype", "[Content_Types].xml"}  # identify EPUB and office documents
_ANSI_COLOR = re.compile(r"\x1b\[[\d;]*m")


@dataclass(eq=False)
class InputFile:
    """A file on disk, a member of an archive, or a sheet of a workbook.

    Attributes:
        path: The path for messages. That of a member is below the path of its archive.
        size: The stored size in bytes.
        open: Returns a binary stream of the stored bytes.
        max_bytes: The limit on the decompressed size.
        is_explicit: Whether the caller named this file, rather than its directory or archive.
    """

    path: Path
    size: int
    open: Callable[[], Any]
    max_bytes: int
    is_explicit: bool = False

    def iter_blocks(self, block_bytes: int | None = None) -> Iterator[bytes]:
        """Yield the decompressed content."""
        total_bytes = 0
        with translate_errors(self.path), _ChunkLimitedReader(self.open()) as stream:
            read: Any = partial(io.BufferedReader.read, stream)
            if signature := _COMPRESSION_SIGNATURE.match(stream.peek(10)):
                open_arrow = partial(pa.CompressedInputStream, compression=signature.lastgroup)
                read = _STDLIB_DECOMPRESSORS.get(signature.lastgroup, open_arrow)(stream).read
            while block := read(block_bytes or BLOCK_BYTES):
                total_bytes += len(block)
                # Extrapolating the compression ratio rejects a decompression bomb early.
                can_extrapolate = self.size and total_bytes > 4 * BLOCK_BYTES
                progress = stream.tell() / self.size if can_extrapolate else 1
                _check_size(self.path, max(self.size, total_bytes / progress), self.max_bytes)
                yield block

    def read_bytes(self) -> bytes:
        """Return the whole decompressed content."""
        return b"".join(self.iter_blocks())

    @cached_property
    def head(self) -> bytes:
        """The first decompressed bytes, for format detection."""
        return next(self.iter_blocks(_HEAD_BYTES), b"")

    @cached_property
    def head_lines(self) -> list[str]:
        """The stripped, non-empty lines of `head`; an empty list for a binary file."""
        try:
            lines = _ANSI_COLOR.sub("", decode_text(self.head)).splitlines()
        except UnsupportedFileError:
            return []
        if len(self.head) == _HEAD_BYTES and len(lines) > 1:
            lines.pop()  # truncated
        return list(filter(None, map(str.strip, lines)))

    def open_zip(self) -> ZipFile:
        """Open the file as a ZIP archive. zipfile reads no more than a member's declared size."""
        with translate_errors(self.path):
            is_seekable = self.has_signature_on_disk(ZIP_SIGNATURE)
            archive = ZipFile(self.path if is_seekable else io.BytesIO(self.read_bytes()))
        _check_size(self.path, sum(info.file_size for info in archive.infolist()), self.max_bytes)
        return archive

    def has_signature_on_disk(self, signature: bytes) -> bool:
        """Return whether `path` is a file on disk whose stored bytes start with `signature`."""
        if not self.path.is_file():
            return False
        with self.open() as stream:
            return stream.read(len(signature)) == signature


class _ChunkLimitedReader(io.BufferedReader):
    """Limits each read, so that `tell()` approximates what a decompressor has consumed."""

    def read(self, size: Any = -1) -> bytes:
        return super().read(min(size, 64 + self.tell() // 16))


@contextmanager
def open_files(paths: Paths, max_bytes: int) -> Iterator[tuple[str, list[InputFile]]]:
    """Yield a display name for `paths` and the files in them. Streams close on exit."""
    is_collection = isinstance(paths, Iterable) and not isinstance(paths, str)
    path_list: Any = paths if is_collection else [paths]
    roots, files = list(map(_resolve_path, path_list)), []
    with ExitStack() as stack:
        for root in roots:
            for path in _list_directory(root) if root.is_dir() else [root]:
                size = path.stat().st_size
                open_stream = partial(_open_managed, stack, partial(io.FileIO, path))
                with translate_errors(path):
                    file = InputFile(path, size, open_stream, max_bytes, is_explicit=path == root)
                    files += _list_members(file, stack) or [file]
        if not files:
            raise DataError(f"No files found in {', '.join(map(str, roots)) or 'an empty list'}.")
        yield roots[0].resolve().name if len(roots) == 1 else f"{len(roots):,} files", files


def check_uncompressed_size(path: FilePath, max_bytes: int) -> None:
    """Check the total decompressed size of a file, directory or archive.

    Args:
        path: The input to check.
        max_bytes: The largest accepted size.

    Raises:
        DataError: The content is larger than `max_bytes`, or is corrupt.
    """
    total_bytes = 0
    with open_files(path, max_bytes) as (_, files):
        for file in files:
            total_bytes += sum(map(len, file.iter_blocks()))
            _check_size(Path(path), total_bytes, max_bytes)


@contextmanager
def translate_errors(path: Path, *error_types: type[Exception]) -> Iterator[None]:
    """Re-raise an error in the content of a file as a one-line `DataError` that names `path`."""
    try:
        yield
    except (ValueError, pa.ArrowException, *_CORRUPTION_ERRORS, *error_types) as error:
        if getattr(error, "errno", None) or str(path) in str(error):  # system error, or translated
            raise
        message, parameter = " ".join(str(error).split()), getattr(error, "parameter", None)
        if isinstance(error, UnicodeDecodeError):
            message = f"The content is not valid {error.encoding}. Set encoding= to its encoding."
            parameter = "encoding"
        elif isinstance(error, JSONDecodeError | RecursionError):
            message = f"The content is not valid JSON: {message}."
        elif isinstance(error, _CORRUPTION_ERRORS):
            message = f"Corrupt, truncated or encrypted binary file ({message}). Download it again."
        keeps_type = isinstance(error, UnsupportedFileError | ParameterError)
        error_type: Any = type(error) if keeps_type else DataError
        raise error_type(f"{path}: {message}", parameter) from None


def _open_managed(stack: ExitStack, open_stream: Callable[[], Any]) -> Any:
    """Open a stream that `stack` closes, even if a block iterator is left unfinished."""
    return stack.enter_context(open_stream())


def _resolve_path(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ParameterTypeError(f"path must be a file path, not {type(path).__name__}.", "path")
    if not os.path.exists(expanded := os.path.expanduser(path)):
        raise FileNotFoundError(f"No such file or directory: {expanded[:300]!r}.")
    return Path(expanded)


def _list_directory(directory: Path) -> list[Path]:
    paths = (path for path in directory.rglob("*") if not _is_hidden(path.relative_to(directory)))
    return sorted(filter(Path.is_file, paths), key=_make_natural_sort_key)


def _list_members(file: InputFile, stack: ExitStack) -> list[InputFile]:
    """Return the members of a tar or ZIP archive, or an empty list for any other file."""
    members = []

    def add_member(name: str, size: int, open_stream: Callable[[], Any]) -> None:
        if not _is_hidden(PurePath(name)):
            open_stream = partial(_open_managed, stack, open_stream)
            member = InputFile(file.path / name.lstrip("/"), size, open_stream, file.max_bytes)
            # Cache the head now: seeking backwards in a compressed tar restarts decompression.
            _ = member.head
            members.append(member)

    if file.head[257:262] == b"ustar":
        is_lz4 = file.has_signature_on_disk(_LZ4_SIGNATURE)  # tarfile has no LZ4 codec
        buffer = io.BytesIO(file.read_bytes()) if is_lz4 else None
        tar = stack.enter_context(tarfile.open(file.path, fileobj=buffer))  # noqa: SIM115
        for entry in tar:
            _check_size(file.path, entry.offset_data + entry.size, file.max_bytes)
            if entry.isfile():
                add_member(entry.name, entry.size, partial(tar.extractfile, entry))
    elif file.head.startswith(ZIP_SIGNATURE):
        archive = stack.enter_context(file.open_zip())
        if _DOCUMENT_MEMBERS.isdisjoint(archive.namelist()):
            for info in sorted(
                archive.infolist(), key=lambda i: _make_natural_sort_key(i.filename)
            ):
                if not info.is_dir():
                    add_member(info.filename, info.file_size, partial(archive.open, info))
    return members


def _is_hidden(path: PurePath) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)


def _make_natural_sort_key(path: FilePath) -> list[str]:
    """Return a key that sorts "part2" before "part10"."""
    return [re.sub(r"\d+", lambda match: match[0].zfill(20), part) for part in PurePath(path).parts]


def _check_size(path: Path, size: float, max_bytes: int) -> None:
    if size > max_bytes:
        limit = f"{max_bytes / 1e9:g} GB" if max_bytes >= 1e9 else f"{max_bytes / 1e6:g} MB"
        raise DataError(f"{path} is too large: the limit is {limit} uncompressed. Split the file.")
