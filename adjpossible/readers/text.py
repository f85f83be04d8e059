"""Read plain text, HTML, Markdown and EPUB as a sequence of words."""

import os
import posixpath
import re
import unicodedata
from functools import partial
from itertools import pairwise
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
lazy from markdown_it import MarkdownIt
lazy from selectolax.lexbor import LexborHTMLParser

from ..errors import UnsupportedFileError
from ..events import Column, History
from . import files, format_detection
from .decoding import decode_text
from .diagnostics import Diagnostics, format_count
from .files import InputFile, Paths

_UNSPACED_SCRIPT = r"[\p{Han}\p{Hiragana}\p{Katakana}ーｰ\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTERS = rf"[\p{{L}}--{_UNSPACED_SCRIPT}][\p{{L}}\p{{M}}--{_UNSPACED_SCRIPT}]*"
_WORD_OR_NEWLINE = regex.compile(rf"\n|{_LETTERS}(?:'{_LETTERS})*|\p{{L}}\p{{M}}*", regex.VERSION1)
_TEXT_CHUNK = re.compile(r".{1,8000000}\S*", re.DOTALL)  # bounds the tokenizer's memory
_ANSI_ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\(B|\][^\a\x1b\n]*(\a|\x1b\\))")  # ECMA-48
_INVISIBLE = re.compile("[\u00ad\u200c-\u200f\u2060]")  # soft hyphen, joiners, direction marks
_SOFT_LINE_BREAK = re.compile(r"\u00ad(?<=\S\u00ad)\s+")
_REPORT_SIGNATURE = b'<meta name="generator" content="adjpossible">'
# Inline tags can occur within a word, and an HTML parser never closes XHTML's empty elements.
_IGNORED_TAG = re.compile(
    r"(?i)</?([abiu]|em|strong|span|font|small|big|wbr|mark)(\s[^<>]*)?/?>"
    r"|<(title|script|style|textarea|iframe)\b[^<>]*/>"
)

_SAME_PARAGRAPH = r"(?!\n\s*\n)"
_OF_GUTENBERG = r"\s+OF\s+(?:TH(?:E|IS)\s+)?(?:COPYRIGHTED\s+)?PROJECT\s+GUTENBERG"
# The title ends with asterisks on the same line or a later one, or has none.
_BOOK_TITLE = rf"[^\r\n]*?\*\*\*+|(?:{_SAME_PARAGRAPH}[^*]){{0,400}}\*+ *(?![^\r\n])|[^\r\n]*"
_GUTENBERG_MARKER = re.compile(
    rf"(?is)\*\*\*[ \t]*(?:(START){_OF_GUTENBERG}(?:{_BOOK_TITLE})|END{_OF_GUTENBERG})"
)
# Only the author's name can follow the closing sentence. An earlier match is part of the book.
_GUTENBERG_CLOSING = re.compile(
    r"(?is)(?<![^\r\n])[ \t*]*End\s+of\s+(?:th(?:e|is)\s+)?Project\s+Gutenberg"
    rf"(?:{_SAME_PARAGRAPH}.){{0,400}}+\s*+.{{0,80}}\s*\Z"
)
_LEGACY_HEADER_END = re.compile(r"(?is)(\*END)\*?\s*THE\s+SMALL\s+PRINT[^\r\n]*(?=.{2000})")
_MAX_HEADER_LENGTH = 20_000
_MAX_BOILERPLATE_LENGTH = 50_000  # a license and the next book's header


def read_text(path: Paths, *, encoding: str | None = None, force: bool = False) -> History:
    """Read the words of a text, in order.

    A word is a run of letters and combining marks with optional internal apostrophes, normalized
    to NFC and casefolded. In scripts without spaces, such as Chinese, each character is an
    element. Markup and Project Gutenberg's header and license are removed.

    Args:
        path: A plain text, HTML, Markdown or EPUB file of up to 2 GB, a directory or archive of
            such files, or a list of paths. Each of several files is a `user`, so `by_user()`
            returns the books.
        encoding: The encoding of the files. By default detected.
        force: Whether to tokenize also files that are not prose, such as subtitles or counts.

    Returns:
        The words. `.notes` lists the skipped files and the reader's assumptions.

    Raises:
        FileNotFoundError: `path` does not exist.
        UnsupportedFileError: No file contains prose. The message names the format.
        DataError: A file is corrupt, too large, or invalid in the given `encoding`.

    Example:
        >>> _ = Path("tide.txt").write_text("It's the tide, the slow tide.")
        >>> list(read_text("tide.txt"))
        ["it's", 'the', 'tide', 'the', 'slow', 'tide']
    """
    diagnostics = Diagnostics()
    read_words = partial(_read_words, encoding=encoding, force=force, diagnostics=diagnostics)
    with files.open_files(path, files.MAX_TEXT_BYTES) as (name, input_files):
        words_by_file = diagnostics.read_files(input_files, read_words)
    words = pa.chunked_array(words_by_file.values()).combine_chunks()
    element = Column(words.indices.to_numpy().copy(), words.dictionary.to_numpy(False))
    user = None
    if len(input_files) > 1 or not input_files[0].is_explicit or isinstance(path, list | tuple):
        root = os.path.commonpath([os.path.abspath(file.path.parent) for file in words_by_file])
        codes, names = Column.from_items(
            [os.path.relpath(file.path, root) for file in words_by_file]
        )
        user = Column(np.repeat(codes, list(map(len, words_by_file.values()))), names)
    return History(element, user, name=name, notes=diagnostics.finalize(name, len(words)))


def _read_words(
    file: InputFile, encoding: str | None, force: bool, diagnostics: Diagnostics
) -> pa.DictionaryArray:
    if not force:
        if not file.is_explicit and _REPORT_SIGNATURE in file.head[:300]:
            raise UnsupportedFileError("The file is a report written by adjpossible.")
        format_detection.reject_non_prose(file)
    name, text = file.path.name, _extract_text(file, encoding, diagnostics)
    if invalid_count := text.count("\ufffd"):
        characters = format_count(invalid_count, "undecodable character")
        diagnostics.add_note(f"{name} has {characters}, read as word boundaries.")
    if len(body := _strip_gutenberg_boilerplate(text)) < len(text):
        diagnostics.add_note("Project Gutenberg's header and license were removed.")
    body = _SOFT_LINE_BREAK.sub("", body)
    words = pa.chunked_array(map(_tokenize_text, _TEXT_CHUNK.findall(body) or [""]))
    words = words.combine_chunks()
    if not len(words):
        raise UnsupportedFileError(
            "The file has no words. Read a table with read_events(path, element=...) or "
            "read_counts(path)."
        )
    if regex.search(_UNSPACED_SCRIPT, "".join(words.dictionary.to_pylist())):
        diagnostics.add_note(f"In {name}, each character of a script without spaces is an element.")
    return words


def _extract_text(file: InputFile, encoding: str | None, diagnostics: Diagnostics) -> str:
    """Decode `file` and remove its markup."""
    on_code_page = partial(diagnostics.add_encoding_note, file)
    if file.head.startswith(files.ZIP_SIGNATURE):
        chapters = (decode_text(data, encoding, on_code_page) for data in _read_epub_chapters(file))
        return "\n".join(map(_strip_html, chapters))
    name, text = file.path.name, decode_text(file.read_bytes(), encoding, on_code_page)
    if format_detection.is_markdown(name):
        return _strip_html(MarkdownIt().render(text))
    if format_detection.is_html(name, text):
        return _strip_html(text)
    return _ANSI_ESCAPE.sub("", text)


def _strip_html(html: str) -> str:
    tree = LexborHTMLParser(_IGNORED_TAG.sub("", html))
    tree.strip_tags(["title", "script", "style", "rt", "rp"])
    return tree.text(separator="\n")


def _read_epub_chapters(file: InputFile) -> list[bytes]:
    """Return the content documents of an EPUB in spine order."""
    with file.open_zip() as archive:
        if {"[Content_Types].xml", "content.xml"}.intersection(archive.namelist()):
            raise UnsupportedFileError(
                "The file is a binary office document, such as DOCX, ODT or XLSX. Save it as "
                "plain text, or read a workbook with read_events(path, element=...)."
            )
        try:
            container = ElementTree.fromstring(archive.read("META-INF/container.xml"))
            package_path = container.findall(".//{*}rootfile")[0].attrib["full-path"]
            package = ElementTree.fromstring(archive.read(package_path))
            hrefs = {item.get("id"): item.attrib["href"] for item in package.findall(".//{*}item")}
            spine = [unquote(hrefs[ref.get("idref")]) for ref in package.findall(".//{*}itemref")]
            paths = (posixpath.normpath(posixpath.join(package_path, "..", href)) for href in spine)
            return [archive.read(path) for path in dict.fromkeys(paths)]
        except (LookupError, ElementTree.ParseError) as error:
            raise UnsupportedFileError(
                f"The file is a ZIP archive but not a valid EPUB: {error}. Convert it to text."
            ) from None


def _strip_gutenberg_boilerplate(text: str) -> str:
    """Return the text between each pair of Project Gutenberg START and END markers."""
    markers = list(_GUTENBERG_MARKER.finditer(text))
    markers = markers or list(_LEGACY_HEADER_END.finditer(text, 0, _MAX_HEADER_LENGTH))[:1]
    # Each boundary is an offset and whether a book starts there.
    boundaries = [(match.end(), True) if match[1] else (match.start(), False) for match in markers]
    has_header = bool(boundaries and boundaries[0][1])
    boundaries = [(0, not has_header), *boundaries, (len(text), False)]
    sections = [
        text[start:stop]
        for (start, is_book), (stop, _) in pairwise(boundaries)
        if is_book or stop - start > _MAX_BOILERPLATE_LENGTH
    ]
    body = "\n".join(part[:-1000] + _GUTENBERG_CLOSING.sub("", part[-1000:]) for part in sections)
    return body if any(map(str.isalpha, body)) else text


def _tokenize_text(text: str) -> pa.DictionaryArray:
    """Return the words of `text`, encoded in order of first occurrence."""
    # Most whitespace-delimited tokens repeat, so the slow pattern runs only on the distinct ones.
    tokens = pc.ascii_split_whitespace(pa.array([text], pa.large_string())).values
    tokens = tokens.dictionary_encode()
    lines = _INVISIBLE.sub("", "\n".join([*tokens.dictionary.to_pylist(), ""])).replace("’", "'")
    normalized = unicodedata.normalize("NFC", lines).casefold()
    matches = pa.array(_WORD_OR_NEWLINE.findall(normalized), pa.large_string())
    is_newline = pc.equal(matches, "\n").to_numpy(False)
    words = matches.filter(~is_newline).dictionary_encode()
    offsets = np.append(0, np.cumsum(~is_newline)[is_newline])
    codes_by_token = pa.LargeListArray.from_arrays(offsets, words.indices)
    codes = codes_by_token.take(tokens.indices).flatten()
    return pa.DictionaryArray.from_arrays(codes, words.dictionary)
