"""Character decoding for every reader."""

import codecs
from collections.abc import Callable

import chardet

from ..errors import ParameterError, UnsupportedFileError

type EncodingCallback = Callable[[str], None]


def resolve_encoding(
    data: bytes, encoding: str | None, on_code_page: EncodingCallback | None = None
) -> str:
    """Return the codec name of `encoding`, or detect the codec of `data` if it is None.

    `on_code_page` is called with the name of a detected codec that is neither ASCII nor Unicode.
    """
    if encoding is not None:
        try:
            b" ".decode(encoding, "ignore")  # unlike codecs.lookup, rejects codecs such as "hex"
        except LookupError:
            raise ParameterError(
                f"encoding={encoding!r} is not a text encoding, such as 'utf-8' or 'cp1252'.",
                "encoding",
            ) from None
        return codecs.lookup(encoding).name
    # Every restriction of the candidates that was measured decoded fewer tables (docs/data.md).
    detection = chardet.detect(data, max_bytes=len(data) or 1, prefer_superset=True)
    if (name := detection["encoding"]) is None:
        raise UnsupportedFileError(
            f"Unsupported binary format ({detection['mime_type']}). Convert it to text or CSV."
        )
    if on_code_page and not (name.lower().startswith("utf") or data.isascii()):
        on_code_page(name)
    return codecs.lookup(name).name


def decode_text(
    data: bytes, encoding: str | None = None, on_code_page: EncodingCallback | None = None
) -> str:
    """Decode the content of a text file.

    Args:
        data: The bytes to decode.
        encoding: A codec name. If None, it is detected, and invalid bytes become U+FFFD.
        on_code_page: Called with the detected encoding, unless that is ASCII or Unicode.

    Returns:
        The decoded text.

    Raises:
        UnsupportedFileError: `data` is binary.
        ParameterError: `encoding` is not a text encoding.
        UnicodeDecodeError: `data` is not valid in the given `encoding`.
    """
    codec = resolve_encoding(data, encoding, on_code_page)
    return data.decode(codec, "strict" if encoding else "replace")
