import gzip
import unicodedata

import numpy as np
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from adjpossible import read_text
from adjpossible.errors import UnsupportedFileError
from adjpossible.readers import read_source, text

START = "*** START OF THIS PROJECT GUTENBERG EBOOK TIDES ***\n"
END = "*** END OF THIS PROJECT GUTENBERG EBOOK TIDES ***\n"
FRENCH = "L’été dernier, nous sommes allés à la fête près de la forêt. Quel cœur léger !\n"
RUSSIAN = "Вечером мы долго сидели у реки и говорили о том, что будет завтра.\n"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("Don’t—DON'T! 'tis well-known, 42_a", "don't don't tis well known a"),
        ("Café cafe\u0301 STRASSE Straße", "café café strasse strasse"),
        ("हिन्दी भाषा। हिन्दी", "हिन्दी भाषा हिन्दी"),
        ("红楼梦，楼abc梦", "红 楼 梦 楼 abc 梦"),
        ("コーヒーが", "コ ー ヒ ー が"),
        ("ที่นี่", "ที่ นี่"),
        ("한국어 단어", "한국어 단어"),
        (
            "\x1b[1;31mthe\x1b[0m s\x1b[01m\x1b[Ke\x1b(B\x1b[ma \x1b]8;;file:a\x07is" + " " * 400,
            "the sea is",
        ),
        ("hy\u00ad\nphen hy\u00ad \r\n\f  phen a \u00ad b", "hyphen hyphen a b"),
        ("hy\u00adphen a\u00a0b ❤\ufe0f", "hyphen a b"),
    ],
)
def test_tokenization(write_file, content, words):
    assert list(read_text(write_file(content))) == words.split()


@given(st.text("abÉé'’ \n.-1\u0301ß", max_size=60))
def test_tokenizer_matches_reference_regex(content):
    normalized = unicodedata.normalize("NFC", content.replace("’", "'")).casefold()
    expected = regex.findall(r"\p{L}[\p{L}\p{M}]*(?:'\p{L}[\p{L}\p{M}]*)*", normalized)
    words = text._tokenize_text(content)
    assert words.to_pylist() == expected
    assert words.dictionary.to_pylist() == list(dict.fromkeys(expected))


def test_chunking_does_not_split_words(write_file):
    history = read_text(write_file("abcdefghijklmnopqrstuv " * 400_000))
    assert (len(history), len(history.element.names)) == (400_000, 1)


@pytest.mark.parametrize(
    ("content", "encoding"),
    [(FRENCH, name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")]
    + [(RUSSIAN, "cp1251"), (RUSSIAN * 40, "koi8-r")]
    + [("plain words\n" * 30_000 + FRENCH, "cp1252")],
    ids=lambda value: value[:9],
)
def test_encodings(write_file, content, encoding):
    compressed = write_file(gzip.compress(content.encode(encoding)), "compressed.txt")
    assert list(read_text(compressed)) == list(read_text(write_file(content)))


def test_detected_encoding_is_noted_and_overridable(write_file):
    path = write_file(RUSSIAN, encoding="cp1251")
    assert "1251" in read_text(path).notes[0]
    assert read_text(path, encoding="cp1251").notes == ()
    with pytest.raises(ValueError, match="not valid utf-8"):
        read_text(path, encoding="utf-8")
    with pytest.raises(ValueError, match="'hex' is not a text encoding"):
        read_text(path, encoding="hex")


@pytest.mark.parametrize(
    "content",
    [
        f"Header\n{START}one two\n{END}Licence",
        f"Header\n{START}one two\n",
        f"one two\n{END}Licence",
        "Header\n***START OF THE PROJECT\r\nGUTENBERG EBOOK A\r\nLONG TITLE***\r\none two\r\n"
        "End of the Project\r\nGutenberg EBook of A\r\nB\r\n*** END OF THE\r\nPROJECT GUTENBERG",
        f"{START}one two\nEnd of Project Gutenberg’s Tides\n\n{END}",
        f"{START[:-4]}\n\none\n* * *\n***\ntwo\n{END}",
        f"{START[:-4]}\none two\n{END}Licence",
        f"Header\n{START}one\n{END}Licence\nHeader\n{START}two\n{END}Licence",
        f"Header\n*END*THE SMALL PRINT!*END*\none{'.' * 2000}two\nEnd of Project Gutenberg Etext",
        f"Header\n{START}one two\n{END}Licence *END*THE SMALL PRINT!*END*\nMore licence",
        f"Header *END*THE SMALL PRINT!*END*\nMore header\n{START}one two\n{END}",
    ],
    ids=range(11),
)
def test_gutenberg_boilerplate_is_removed(write_file, content):
    history = read_text(write_file(content))
    assert list(history) == ["one", "two"]
    assert "Gutenberg" in history.notes[0]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (f"{START}End of Project Gutenberg\n{'word ' * 500}\n{END}", 504),
        (f"{START}End of Project Gutenberg\n\n{'word ' * 50}\n{END}", 54),
        ("It was the end of Project Gutenberg as we knew it", 11),
        (f"{'word ' * 500}\n*END*THE SMALL PRINT!*END*\n", 505),
        (f"{'word ' * 20_000}\n{START}one two\n", 20_000 + 7 + 2),
        (f"{START}one two\n{END}{'word ' * 20_000}", 2 + 7 + 20_000),
        (f"{END}one two", 7 + 2),
    ],
    ids=range(7),
)
def test_gutenberg_removal_preserves_the_body(write_file, content, words):
    assert len(read_text(write_file(content))) == words


def test_each_file_of_a_directory_is_a_user(write_file, tmp_path):
    write_file("b c", "books/two.txt")
    write_file(gzip.compress(b"a b a"), "books/one.txt.gz")
    write_file("d", "books/x/two.txt")
    write_file("hidden", "books/.git/notes.txt")
    write_file(b"\x89PNG\r\n\x1a\n" + bytes(99), "books/cover.png")
    with pytest.warns(UserWarning, match="cover.png"):
        history = read_text(tmp_path / "books")
    books = {name: list(book) for name, book in history.by_user().items()}
    assert books == {"one.txt.gz": ["a", "b", "a"], "two.txt": ["b", "c"], "x/two.txt": ["d"]}
    assert history.element.codes.tolist() == [0, 1, 0, 1, 2, 3]
    assert history.name == "books"


def test_path_list_keeps_order_and_distinguishes_equal_names(write_file):
    history = read_text([write_file("b", "z/book.txt"), str(write_file("a", "y/book.txt"))])
    assert list(history.by_user()) == ["z/book.txt", "y/book.txt"]


def test_invalid_text_raises(write_file, tmp_path):
    with pytest.raises(ValueError, match="No files"):
        read_text(tmp_path)
    with pytest.raises(ValueError, match="no words"):
        read_text(write_file("?! 2 ..."))
    with pytest.raises(ValueError, match="binary"):
        read_text(write_file("%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\n"))


@pytest.mark.parametrize(
    ("name", "words", "distinct"),
    [
        ("david-copperfield.txt", 359_056, 14_277),
        ("other-languages/fr-*", 223_900, 15_349),
        ("other-languages/el-*", 86_509, 15_540),
        ("other-languages/ru-*", 21_379, 2_538),
    ],
)
def test_real_books(data, name, words, distinct):
    history = read_text(next(data.glob(name)))
    assert (len(history), len(history.element.names)) == (words, distinct)


def test_fifty_books(data):
    history = read_text(data / "books")
    distinct = [book.tally.distinct(200_000) for book in history.by_user().values()]
    assert len(history) == 14_344_706
    assert [np.mean(distinct), np.std(distinct)] == pytest.approx([11_225.04, 2_306.36], abs=0.005)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("content", "format_name"),
    [
        ("WEBVTT\n\n00:00.000 --> 00:00.900 align:start\n<c>one two</c>\n", "WebVTT"),
        ("1\r\n00:00:01,000 --> 00:00:02,000\r\n<i>one</i> two\r\n", "SRT"),
        ("0:00:01.000,0:00:02.000\none two\n", "SBV"),
        ("[Script Info]\n" + "Dialogue: 0,0:00:01.00,0:00:02.00,Default,,one\n" * 9, "SubStation"),
        ("{\\rtf1\\ansi one two\\par}", "RTF"),
        ("% draft\n\\documentclass[a4paper]{book}\none two", "LaTeX"),
        ("@article{key,\ntitle={one two}}", "BibTeX"),
        ("%!PS-Adobe-3.0\n(one two) show", "PostScript"),
        ("BEGIN:VCALENDAR\nSUMMARY:one two\n", "iCalendar"),
        ("From: Ada <a@example.org>\nTo: b@example.org\nSubject: one\n\ntwo", "email"),
        ('<?xml version="1.0"?>\n<TEI><p>one two</p></TEI>', "XML"),
        ('<TEI xmlns="x">\n<p>one two</p>\n', "XML"),
        ("3/14/21, 9:00 PM - Ada Reed: one two\nthree\nfour\n" * 3, "chat"),
        ("\u200e[14.03.21, 21:00:05] Ada Reed: one two\n" * 3, "chat"),
        ("Ada Reed, [14.03.2021 21:00]\none two\n\n" * 3, "chat"),
        ("Ada Reed  9:00 PM\none two\n" * 3, "chat"),
        ("21:00 <ada> one two\n" * 3, "chat"),
        ("[00:00:05] Ada: one two\n" * 3, "timestamped"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_non_prose_format_is_rejected_by_name(write_file, content, format_name, encoding):
    path = write_file(content, "export.txt", encoding)
    for read in read_text, read_source:
        with pytest.raises(UnsupportedFileError, match=f"{format_name}.*force=True"):
            read(path)
    assert "one" in read_text(path, force=True)


@pytest.mark.parametrize(
    ("content", "format_name"),
    [('{"cells": [{"source": "one two"}]}', "JSON"), ("1.0e+00\n3.0e+00\n2.5e+00\n", "numeric")],
)
def test_table_is_not_read_as_text(write_file, content, format_name):
    with pytest.raises(UnsupportedFileError, match=f"{format_name}.*read_events"):
        read_text(write_file(content, "export.txt"))


@pytest.mark.parametrize(
    "content",
    [
        "10:15 And he said, one two.\n10:16 And they went.\n10:17 So it was.\n",
        "On 3/14/21 we left.\nAt 9:00 it rained.\nWe waited until 10:30.\nOne day.\n",
        "Title: Tides\nAuthor: Ada\nLanguage: English\n\nOne two.\n",
        "<<One>> said she.\nTwo < three > four.\n",
    ],
)
def test_prose_with_numbers_or_brackets_is_accepted(write_file, content):
    expected = regex.findall(r"\p{L}+", content.lower())
    assert list(read_source(write_file(content, "book.txt"))) == expected


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("# One\n\n[two](https://example.org/x) ![no](no.png) *th*ree<!-- no -->", "notes.md"),
        ('<div class="post"><p>One two</p>three</div>', "post.txt"),
    ],
)
def test_markdown_and_html_fragments_are_rendered(write_file, content, name):
    assert list(read_text(write_file(content, name))) == ["one", "two", "three"]
