"""Export formats: archives, nested JSON, workbooks and markup."""

import bz2
import gzip
import io
import json
import lzma
import re
import shutil
import subprocess
import tarfile
import warnings
import zipfile
from datetime import date, datetime, time
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from adjpossible import read_events, read_text
from adjpossible.errors import DataError
from adjpossible.readers import ColumnSelectionError, files, read_source

EXPORTS = Path(__file__).parent / "exports"
SPOTIFY = {"element": ["artistName", "trackName"], "time": "endTime"}


def make_zip(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def make_tar(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data.encode()))
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "options", "size", "note"),
    [
        ("token-per-line.txt", {"element": 0}, (300, 95), ""),
        ("valid-quotes.csv", {"element": "track"}, (3, 3), "1 in valid-quotes.csv"),
        ("epoch-1970.tsv", {"element": "Title", "time": "Date"}, (150, 64), "150 with a placeh"),
        ("epoch-1970.tsv", {"element": "Title", "time": "Timestamp"}, (150, 64), "150 with a pl"),
        ("tag-lists.csv", {"element": "tags", "time": "time", "split": ","}, (360, 50), ""),
        ("spotify-overlap", SPOTIFY, (300, 100), "100 duplicated in another file"),
        ("spotify-export", SPOTIFY, (300, 100), "2 files: Follow.json, StreamingHistory_pod"),
        ("listens.zip", {"element": "track_metadata.track_name", "time": 0}, (300, 100), "user.j"),
        ("lastfm-pages.json", {"element": "track.name", "time": "track.date.uts"}, (300, 100), ""),
        ("date-in-three-columns.tsv", {"element": "tag", "time": [4, 3, 2]}, (300, 100), ""),
        ("edges.txt.bz2", {"element": 1, "time": 2}, (300, 100), ""),
        ("plays.xlsx", {"element": "track", "time": "time"}, (300, 100), ""),
        ("story.html", {}, (300, 100), ""),
        ("story.epub", {}, (300, 100), ""),
    ],
)
def test_export_formats(name, options, size, note):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        history = read_source(EXPORTS / name, **options)
    assert (len(history), len(history.element.names)) == size
    assert len(history.user.names) == 1
    assert note in " ".join(history.notes)


def test_table_without_element_raises_with_its_columns():
    with pytest.raises(ColumnSelectionError) as error:
        read_source(EXPORTS / "spotify-export")
    assert error.value.columns == ["endTime", "artistName", "trackName", "msPlayed"]


@pytest.mark.parametrize(
    "compress",
    [
        gzip.compress,
        bz2.compress,
        lzma.compress,
        lambda data: pa.compress(data, "zstd", asbytes=True),
        lambda data: make_zip({"a/b.csv.gz": gzip.compress(data), "__MACOSX/a/._b.csv": "\0"}),
        lambda data: make_tar({"./b.csv": data.decode()}),
        lambda data: pa.compress(gzip.decompress(make_tar({"b.csv": data.decode()})), "lz4", True),
        lambda data: pa.compress(gzip.decompress(make_tar({"b.csv": data.decode()})), "zstd", True),
    ],
    ids=["gz", "bz2", "xz", "zst", "zip", "tar", "tar.lz4", "tar.zst"],
)
def test_compressed_files_are_read_and_truncation_raises(write_file, compress):
    compressed = compress(b"track,time\nb,2\na,1\n")
    assert list(read_events(write_file(compressed), "track", time="time")) == ["a", "b"]
    assert list(read_text(write_file(compress(b"One two"), "book"), force=True)) == ["one", "two"]
    with pytest.raises(ValueError, match="truncated"):
        read_events(write_file(compressed[: len(compressed) // 2]), "track")


@pytest.mark.parametrize("compress", [make_zip, make_tar])
def test_size_limit_applies_to_the_whole_archive(write_file, monkeypatch, compress):
    path = write_file(compress({f"{n}.txt": "word " * 8000 for n in range(3)}), "books")
    assert len(read_text(path).user.names) == 3
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 100_000)
    with pytest.raises(ValueError, match="too large"):
        read_text(path)


def test_directory_is_read_in_natural_order_without_readme(write_file, tmp_path):
    for name, content in {"p10.csv": "c,1\n", "p2.csv": "b,1\n", "README": "Plays"}.items():
        write_file(content, name)
    with pytest.warns(UserWarning, match="1 file: README"):
        assert list(read_events(tmp_path, 0)) == ["b", "c"]


def test_rows_are_deduplicated_across_files_only(write_file):
    csv_path = write_file("u,t,e\nann,1,x\nann,1,x\nann,2,y\nann,1,z\n", "one.csv")
    rows = [("ann", 1, "x"), ("bob", 2, "y"), ("ann", 2, "y"), ("ann", 2, "y")]
    parquet_path = write_file(pd.DataFrame(rows, columns=[*"ute"]).to_parquet(), "other")
    with pytest.warns(UserWarning, match="2 duplicated in another file"):
        assert "".join(read_events([csv_path, parquet_path], "e", "u", "t")) == "xxzyyy"


def test_error_message_names_the_file(write_file, tmp_path):
    write_file("e\nx\n", "a.csv")
    write_file('[{"e": "y"}, {"e', "b.json")
    with pytest.raises(ValueError, match=r"b\.json.*not valid JSON"):
        read_events(tmp_path, "e")


RECORDS = [{"name": "b", "at": {"uts": 2}}, {"name": "a", "at": {"uts": 1}}]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("prefix", ["track.", ""])
@pytest.mark.parametrize(
    "documents",
    [
        [{"track": RECORDS}],
        [{"recenttracks": {"page": 1, "track": RECORDS}}],
        [[{"track": RECORDS[:1]}, {"track": RECORDS[1]}]],
        [{"track": RECORDS[:1]}, {"track": RECORDS[1:]}],
        [{"pages": [{"track": [record]} for record in RECORDS]}],
    ],
)
def test_nested_records(write_file, documents, prefix, indent):
    path = write_file("\n".join(json.dumps(document, indent=indent) for document in documents))
    assert list(read_events(path, f"{prefix}name", time=f"{prefix}at.uts")) == ["a", "b"]


def test_nested_record_inherits_parent_fields(write_file):
    users = [{"user": name, "plays": RECORDS, "likes": RECORDS} for name in "uv"]
    history = read_events(write_file(json.dumps(users)), "plays.name", "user", "plays.at.uts")
    assert history.user.values().tolist() == [*"uvuv"]
    with pytest.raises(ValueError, match="separate lists"):
        read_events(write_file(json.dumps(users)), ["plays.name", "likes.name"])


def test_list_cells_expand_to_events_in_order(write_file):
    frame = pd.DataFrame({"tags": [["c, d"], [], ["a", "b"]], "time": [3, 2, 1]})
    variants = frame.to_json(orient="records", lines=True), frame.to_parquet(), frame.to_csv()
    for source in (
        frame,
        *(write_file(variant, str(index)) for index, variant in enumerate(variants)),
    ):
        with pytest.warns(UserWarning, match="1 with no tags"):
            assert list(read_events(source, "tags", time="time")) == ["a", "b", "c, d"]
    assert list(read_events(write_file("tags,n\na|b ||c|,1\n"), "tags", split="|")) == [*"abc"]


def test_workbook_sheets_are_combined(write_file):
    book = openpyxl.Workbook()
    book.active.append(["About these plays"])
    for rows in (
        [["Plays"], [], ["Track", "Day", "Clock"], [1999, date(2021, 3, 2), time(9, 5)]],
        [["track", "clock", "day"], ['a, "b"\nc', time(21), datetime(2021, 3, 1)]],
    ):
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path := write_file(b"", "plays.xlsx"))
    with pytest.warns(UserWarning, match="1 file: Sheet"):
        history = read_events(path, "track", time=["day", "clock"])
    assert list(history) == ['a, "b"\nc', "1999"]
    assert history.clock.tolist() == [datetime(2021, 3, 1, 21), datetime(2021, 3, 2, 9, 5)]


def test_html_and_epub_markup_is_removed(write_file):
    page = (
        "<!-- saved --><html><head><title>No</title><style>p {no: no}</style><script/></head>"
        "<p><b>O</b>ne</p><p>two<br>caf&eacute;<script>if (a<b) no</script><!-- no --></html>"
    )
    assert list(read_text(write_file(page, "page"))) == ["one", "two", "café"]
    book = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<c><rootfile full-path="x/book.opf"/></c>',
        "x/book.opf": '<p><item id="a" href="a.html"/><item id="b" href="../b%20c.html"/>'
        '<itemref idref="b"/><itemref idref="a"/></p>',
        "x/a.html": "<title/><p>last",
        "x/contents.html": "no",
        "b c.html": page,
    }
    assert list(read_text(write_file(make_zip(book), "book.epub"))) == [
        "one",
        "two",
        "café",
        "last",
    ]
    with pytest.raises(ValueError, match="binary"):
        read_text(write_file(make_zip({"[Content_Types].xml": "<a/>"}), "letter.docx"))


@pytest.mark.parametrize(
    ("row", "column"),
    [("{}", 0), ("{}\tPOS", 0), ("{} POS", 0), ("{0} {0} O O", 0), ("1\t{0}\t{0}\tX", 1)],
)
def test_lone_quote_is_a_token(write_file, row, column):
    tokens = ["He", "said", '"', "yes", ",", "no", '"', "and", '"', '"', "so"] * 3
    lines = [row.format(token) + "\n" * (token == "so") for token in tokens]
    assert list(read_events(write_file("\n".join(lines), "corpus.txt"), column)) == tokens


def test_conllu_comments_are_skipped(write_file):
    rows = '# id = 1\n# text = "a"\n1\t"\t_\n2\ta\t_\n3\t"\t_\n\n' * 5
    with pytest.warns(UserWarning, match="comment"):
        assert "".join(read_events(write_file(rows, "corpus.conllu"), 1)) == '"a"' * 5


def test_gzip_zero_padding_is_accepted(write_file):
    assert list(read_events(write_file(gzip.compress(b"track\na\n") + bytes(99)), "track")) == ["a"]


def test_ambiguous_quotes_require_the_quotes_argument(write_file):
    path = write_file('user\ttrack\nann\t"Heroes\nbob\tBlue 12"\ncy\tx\n')
    with pytest.raises(ValueError, match=r"quotes=False.*quotes=True"):
        read_events(path, "track")
    assert list(read_events(path, "track", quotes=False)) == ['"Heroes', 'Blue 12"', "x"]
    assert list(read_events(path, "track", quotes=True)) == ["Heroes\nbob\tBlue 12", "x"]


@pytest.mark.skipif(not (shutil.which("git") and shutil.which("awk")), reason="needs git and awk")
def test_documented_git_log_commands_produce_readable_tables(tmp_path):
    with pytest.raises(ValueError, match="git log --format") as error:
        read_text(EXPORTS / "git-log.txt")
    manual = (Path(__file__).parents[2] / "docs" / "data.md").read_text("utf-8")
    commit = "git add . && git -c user.name=A -c user.email=a@b.c commit -qm m"
    lines = re.findall(r"git log [^`\n]*> \w+\.[ct]sv", f"{error.value}\n{manual}")
    script = ["git init -q", "touch 'a b' c", commit, "echo 1 >c", commit, *lines]
    subprocess.run(" && ".join(script), shell=True, check=True, cwd=tmp_path)
    assert list(read_events(tmp_path / "commits.csv", element=1, time=0)) == ["a@b.c"] * 2
    assert list(read_events(tmp_path / "changes.tsv", 2, 1, 0)) == ["a b", "c", "c"]


@pytest.mark.parametrize(
    "parts",
    [
        [2021, 3, 5, 9, 7],
        [2021.0, "Mar", "05", "9:07"],
        ["2021-03-05", "09:07"],
        ["5 Mar 2021", 9, 7],
    ],
)
def test_time_columns_are_joined(parts):
    history = read_events(pd.DataFrame([["x", *parts]]), 0, time=range(1, len(parts) + 1))
    assert history.clock[0] == datetime(2021, 3, 5, 9, 7)
    with pytest.raises(ValueError, match="year, month, day"):
        read_events(pd.DataFrame([["x", 5, 3, 2021]]), 0, time=[1, 2, 3])


@pytest.mark.parametrize(
    "placeholder", ["1970-01-01", "0001-01-01", "1899-12-30", "9999-12-31", "0"]
)
def test_placeholder_times_are_skipped(placeholder):
    real = ["1600000000", "1600009000"] if placeholder == "0" else ["2020-01-01", "2020-02-01"]
    with pytest.warns(UserWarning, match="1 with a placeholder"):
        assert list(read_events(pd.DataFrame(enumerate([placeholder, *real])), 0, time=1)) == [1, 2]


def test_1970_near_other_dates_is_not_a_placeholder():
    frame = pd.DataFrame(enumerate(f"{year}-01-01" for year in range(1900, 1971, 10)))
    assert len(read_events(frame, 0, time=1)) == 8


def test_coarse_ties_are_shuffled_unless_the_file_is_chronological():
    def read_order(frame, **options):
        history = read_events(frame, "row", time="day", **options)
        assert history.clock.is_monotonic_increasing
        return list(history), " ".join(history.notes)

    frame = pd.DataFrame({"day": np.repeat(pd.date_range("2021", periods=3), 20), "row": range(60)})
    assert read_order(frame)[0] == list(range(60))
    by_user = frame.iloc[np.argsort(frame.row % 2, kind="stable")]
    rows, note = read_order(by_user)
    assert "random" in note and rows == read_order(by_user)[0] != read_order(by_user, rng=1)[0]
    assert [row // 20 for row in rows] == [row // 20 for row in range(60)]
    assert "random" in read_order(frame.assign(row=frame.row // 4))[1]  # sorted inside each day


def test_int96_timestamps_do_not_overflow(tmp_path):
    times = [datetime(2300, 1, 1), datetime(1600, 6, 1), datetime(2000, 1, 1)]
    table, path = pa.table({"at": times, "e": [*"cab"]}), tmp_path / "spark"
    pyarrow.parquet.write_table(
        table, path, use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert read_events(path, "e", time="at").clock.tolist() == sorted(times)


def test_space_separated_numbers_are_detected_as_a_table(tmp_path):
    rows = (f"{row % 7} {row % 5} {10**9 + row}" for row in range(50))
    (tmp_path / "messages.txt").write_text("\n".join(["src dst time", *rows]))
    with pytest.raises(ColumnSelectionError, match="dst"):
        read_source(tmp_path / "messages.txt")


def test_corrupt_zstandard_zip_raises_data_error(write_file):
    path = write_file(b"", "logs.zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("log.csv", "track\n" + "a\n" * 100)
    assert len(read_events(path, "track")) == 100
    path.write_bytes(path.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"abcd"))
    with pytest.raises(DataError, match=r"log\.csv: Corrupt"):
        read_events(path, "track")


@pytest.mark.parametrize(
    ("content", "has_header"),
    [
        ("user,time,track\nann,1,a\nbob,2,b\n", True),
        ("ann\t2021-03-01\t\ta\nbob\t2021-03-02\tx\tb\n", False),
        ("".join(f"{row} {row % 5} {row % 2}\n" for row in range(50)), False),
        ("".join(f"{row * 7 % 50:.18e}\n" for row in range(50)), False),
    ],
    ids=["header", "empty cell", "three numbers", "unsorted numbers"],
)
def test_missing_element_error_reports_the_header(write_file, content, has_header):
    with pytest.raises(ColumnSelectionError) as error:
        read_source(write_file(content, "log.txt"))
    assert (error.value.has_header, error.value.parameter) == (has_header, "element")
