"""Classify a file from its name and its first lines."""

import re
from collections import Counter

from ..errors import UnsupportedFileError
from .files import ZIP_SIGNATURE, InputFile

PARQUET_SIGNATURE = re.compile(rb"PAR1[\0-\x08\x15]")
# An object or an array of objects, optionally after comment lines; or an array of scalars.
JSON_SIGNATURE = re.compile(
    rb'(?:\s*(?:#|//|```).*\n){0,20}[\s[]*\{\s*"[^"\n]*"\s*:|[\s[]*\[[\d\s,.]*"[^"\n]*"[],]'
)
COUNT_HEADER = re.compile(
    r"(?i)(\w*[ _]?counts?|freq(uency)?|abundance|occurrences|individuals|total|n|f)"
)
SPECTRUM_HEADER = re.compile(r"(?i)\W*([a-z])\W+[nfv]\W?_?\1\W*")  # such as "j n_j" or "m Vm"
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_WORKBOOK_NAME = re.compile(r"(?i)\.(xls[xmb]?|ods)$")
_TABLE_NAME = re.compile(r"(?i)\.(csv|tsv|tab|jsonl?|ndjson|parquet|pq|conllu?)(\.\w{2,3})?$")
_SEPARATOR_PATTERNS = (
    r"\t", r",(?=\S)", r";(?=\S)", r"\|(?=\S)", "::", r'(?<=[\d"]) +(?=\d)'
)  # fmt: skip
_INTEGER = r"\d{1,9}(?:\.0+)?|\d(?:\.\d+)?[eE]\+0\d"
_COUNT_LINE = re.compile(rf"(?:([^\t,;]+?)[\t,; ]+)?({_INTEGER})|({_INTEGER})[\t,; ]+([^\t,;]+)")
_NUMERIC_LINE = re.compile(r"[-+.,;\s]*\d(?:[-+.,;\s\d]|(?<=\d)[eE](?=[-+]?\d))*")
_GIT_LOG = re.compile(r"[* ]*commit [0-9a-f]{7,}\b.*\n(.*Merge: .*\n)?.*Author: ")
_GIT_ONE_LINE_LOG = re.compile(r"([0-9a-f]{7,40} .*\n){3}")
_HTML_SIGNATURE = re.compile(
    r"(?is)\W*(\?xml[^>]*>\s*<)?(!--.*?-->\s*<)?(?<=<)"
    r"(!doctype html|(html|head|body|meta|div|p|h[1-6]|article|section|table|ul|span)[\s>])"
)
_HTML_NAME = re.compile(r"(?i)\.x?html?\b")
_MARKDOWN_NAME = re.compile(r"(?i)\.(md|markdown)(\.\w{2,4})?$")

_PANDOC_HINT = "Convert it to plain text, for example with `pandoc --to plain`"
_EXTRACT_HINT = "Extract its prose to a plain text file"
# Formats whose syntax would be counted as words: the pattern of their first lines, and a hint.
_NON_PROSE_FORMATS = {
    "a WebVTT subtitle file": (r"\AWEBVTT\b", _EXTRACT_HINT),
    "an SRT subtitle file": (r"\A\d+\n\d+:\d\d:\d\d[,.]\d+ *--> ", _EXTRACT_HINT),
    "an SBV subtitle file": (r"\A\d+:\d\d:\d\d\.\d{3},\d+:\d\d:\d\d\.\d{3}\n", _EXTRACT_HINT),
    "a SubStation Alpha subtitle file": (r"\A\[Script Info\]", _EXTRACT_HINT),
    "an RTF document": (r"\A\{\\rtf", _PANDOC_HINT),
    "a LaTeX document": (
        r"\A(%.*\n|\\.*\n)*\\(documentclass|usepackage|begin|chapter|(sub)?section)\*?[\[{]",
        _PANDOC_HINT,
    ),
    "a BibTeX database": (r"\A(%.*\n)*(?i:@(article|book|inproceedings|misc)\{)", _EXTRACT_HINT),
    "a PostScript document": (r"\A%!PS", "Convert it to plain text, for example with `ps2ascii`"),
    "a PDF document": (r"\A%PDF-", "Convert it to plain text, for example with `pdftotext`"),
    "an iCalendar or vCard file": (r"\ABEGIN:V(CALENDAR|CARD)\n", _EXTRACT_HINT),
    "an email message or mailbox": (
        r"\A(From \S+ .*\d:\d\d.*\n)?([\w-]+: .*\n){2}(?s:.*?)"
        r"^(?i:Message-ID: <|MIME-Version: |Content-Type: |Subject: )",
        _EXTRACT_HINT,
    ),
    "an XML document": (
        r"\A(<\?xml\s|<!DOCTYPE |(<!--(?s:.*?)-->\s*)?<[\w:.-]+(\s[^<>]*)?>(?s:.*)</[\w:.-]+>)",
        "Extract its prose, for example with `xmllint --xpath 'string(/)'`",
    ),
}
_TIMESTAMPED_LINE = re.compile(
    r".{0,40}?\b\d{1,4}[-./] ?\d\d?[-./] ?\d{1,4}.{1,8}?\d\d?[:.h]\d\d(?!\d)"  # date and time
    r"|\W*(\w{3,9} +\d\d?,? (\d{4},? )?)?\d\d?:\d\d:\d\d"  # syslog, transcripts
    r"|[\[(]\d\d?:\d\d[^])]{0,20}[])]|\d\d?:\d\d\s+<"  # lyrics, IRC
    r"|\d\d:\d\d\t|.{1,40}\s\d\d?:\d\d\s[AP]M$"  # LINE, Slack
)


def is_workbook(file: InputFile) -> bool:
    """Return whether `file` is an Excel or OpenDocument workbook. Many ".xls" files are text."""
    is_container = file.head.startswith((ZIP_SIGNATURE, _OLE_SIGNATURE))
    return is_container and bool(_WORKBOOK_NAME.search(file.path.name))


def is_html(filename: str, text: str) -> bool:
    """Return whether `filename` or the start of `text` identifies HTML."""
    return bool(_HTML_NAME.search(filename) or _HTML_SIGNATURE.match(text, 0, 2000))


def is_markdown(filename: str) -> bool:
    """Return whether `filename` identifies Markdown."""
    return bool(_MARKDOWN_NAME.search(filename))


def is_table(file: InputFile) -> bool:
    """Return whether the name or the content of `file` identifies a table."""
    if _TABLE_NAME.search(file.path.name) or is_workbook(file):
        return True
    if PARQUET_SIGNATURE.match(file.head) or JSON_SIGNATURE.match(file.head):
        return True
    # In prose a space follows each comma, and the number of commas varies between lines.
    lines = file.head_lines
    line_counts = Counter(
        (pattern, len(re.findall(pattern, line)))
        for line in lines
        for pattern in _SEPARATOR_PATTERNS
    )
    min_lines = max(2, 0.7 * len(lines))
    return is_numeric(file) or any(
        separator_count and line_count >= min_lines
        for (_, separator_count), line_count in line_counts.items()
    )


def is_numeric(file: InputFile) -> bool:
    """Return whether nearly all lines of `file` contain only numbers."""
    lines = [line for line in file.head_lines if not line.startswith("#")]
    return sum(bool(_NUMERIC_LINE.fullmatch(line)) for line in lines) > 0.9 * len(lines)


def is_count_list(file: InputFile) -> bool:
    """Return whether each line of `file` is a count, alone or with a unique name."""
    first_line, *lines = [line for line in file.head_lines if not line.startswith("# ")] or [""]
    rows = [row for line in lines if (row := _COUNT_LINE.fullmatch(line))]
    if len(rows) < max(2, 0.9 * len(lines)):
        return False
    if not _COUNT_LINE.fullmatch(first_line):
        headers = re.split(r"[\t,; ]+", first_line.replace('"', ""))
        return bool(SPECTRUM_HEADER.fullmatch(first_line)) or any(
            map(COUNT_HEADER.fullmatch, headers)
        )
    counts = [float(row[2] or row[3]) for row in rows]
    names = [name for row in rows if (name := row[1] or row[4])]
    if not all(map(float.is_integer, counts)):
        return False
    # Identifiers would be unsorted, and timestamps or verse numbers would not repeat.
    is_descending = counts == sorted(counts, reverse=True)
    has_ties = len(set(counts)) < 0.7 * len(counts)
    if not names:
        return is_descending or (has_ties and counts == sorted(counts))
    if all(map(_NUMERIC_LINE.fullmatch, names)):  # an edge list, a log or a spectrum
        return False
    has_short_names = sum(len(name.split()) for name in names) <= 3 * len(names)
    return has_short_names and len(set(names)) == len(names) and (is_descending or has_ties)


def reject_git_log(file: InputFile, *, include_one_line: bool = False) -> None:
    """Raise if `file` is the default output of `git log`, or optionally that of `--oneline`."""
    head = "\n".join([*file.head_lines[:3], ""])
    if _GIT_LOG.match(head) or (include_one_line and _GIT_ONE_LINE_LOG.match(head)):
        raise UnsupportedFileError(
            "The file is `git log` output, which is neither prose nor a table. Export a table "
            "with `git log --format=%aI,%aE > commits.csv`, and read it with element=1, time=0."
        )


def detect_markup_format(file: InputFile) -> str | None:
    """Return a description of the markup format of `file`, if no reader parses it."""
    head = "\n".join([*file.head_lines, ""])
    if is_html(file.path.name, head) or is_markdown(file.path.name):
        return None
    for description, (pattern, _) in _NON_PROSE_FORMATS.items():
        if re.search(pattern, head, re.MULTILINE):
            return description
    return None


def reject_non_prose(file: InputFile) -> None:
    """Raise if the words of `file` would include syntax or metadata."""
    reject_git_log(file, include_one_line=True)
    if description := detect_markup_format(file):
        raise _make_non_prose_error(description, _NON_PROSE_FORMATS[description][1])
    if is_count_list(file):
        raise _make_non_prose_error("a list of counts", "Read it with read_counts(path)")
    table_hint = "Read it with read_events(path, element=...)"
    if is_numeric(file):
        raise _make_non_prose_error("numeric data", f"{table_hint} or read_counts(path)")
    if JSON_SIGNATURE.match(file.head):
        raise _make_non_prose_error("JSON", table_hint)
    if not file.is_explicit and is_table(file):
        raise _make_non_prose_error("a table", table_hint)
    lines = file.head_lines
    timestamped_count = sum(
        bool(_TIMESTAMPED_LINE.match(line) and re.search(r"[^\W\d]", line)) for line in lines
    )
    # A message can span many lines, so a minority of timestamped lines is sufficient.
    if timestamped_count >= max(3, 0.15 * len(lines)):
        raise _make_non_prose_error(
            "a chat export, transcript or log with timestamped lines",
            "Extract the messages without timestamps and senders to a plain text file",
        )


def _make_non_prose_error(description: str, hint: str) -> UnsupportedFileError:
    return UnsupportedFileError(
        f"The file is {description}, not prose. {hint}, or pass force=True to count all its words."
    )
