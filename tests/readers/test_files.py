import bz2
import gzip
import os
from functools import partial

import pytest

from adjpossible import read_events, read_text
from adjpossible.readers import check_uncompressed_size, files, format_detection

LOG = "user,time,track\nu1,1,a\nu2,2,b\n"
for_each_reader = pytest.mark.parametrize("read", [read_text, partial(read_events, element=0)])


@for_each_reader
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (gzip.compress(b""), "empty"),
        (b" \r\n\n", "empty|no words"),
        (bytes(range(256)) * 9, "binary"),
        (b"PK\x03\x04" + bytes(60), "binary"),
        (gzip.compress(LOG.encode() * 99)[:-12], "truncated"),
        (gzip.compress(LOG.encode())[:-8] + bytes(8), "Corrupt"),
    ],
    ids=range(7),
)
def test_invalid_file_raises_one_line_error(write_file, read, content, message):
    with pytest.raises(ValueError, match=message) as error:
        read(write_file(content))
    assert "\n" not in str(error.value)


@for_each_reader
def test_invalid_path_raises(tmp_path, read):
    with pytest.raises(FileNotFoundError, match="No such file"):
        read(tmp_path / "missing")
    with pytest.raises(FileNotFoundError, match="No such file"):
        read("a text in index of its path " * 99)
    with pytest.raises(TypeError, match="path"):
        read(3)


@for_each_reader
def test_oversized_file_raises(write_file, read):
    path = write_file(LOG)
    os.truncate(path, files.MAX_TABLE_BYTES + 1)
    with pytest.raises(ValueError, match="too large"):
        read(path)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress])
def test_decompression_bomb_raises_early(write_file, compress):
    bomb, sizes = write_file(compress(b"a" * 2**24) * 1200), []
    raises = pytest.raises(ValueError, match=r"too large.*16 GB")
    with raises, files.open_files(bomb, files.MAX_TABLE_BYTES) as (_, [file]):
        sizes.extend(map(len, file.iter_blocks()))
    assert sum(sizes) < 10**8


def test_high_compression_ratio_within_limit_is_accepted(write_file):
    path = write_file(gzip.compress(b"a,1\n" * 2**22) * 5)
    with files.open_files(path, files.MAX_TEXT_BYTES) as (_, [file]):
        assert len(file.read_bytes()) == 5 * 2**24


@pytest.mark.parametrize("name", ["*.csv", "[a].csv", 'it\'s "x".csv', "a?.gz", "é%s.parquet"])
def test_filename_is_not_a_glob_pattern(write_file, name):
    write_file("user,time,track\nu1,1,other\n", "a.csv")
    assert list(read_events(write_file(LOG, name), "track")) == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        ("one\ntwo\n", "a.CSV", True),
        (gzip.compress(b"one"), "a.jsonl.gz", True),
        (LOG, "a.txt", True),
        (LOG.replace(",", "\t").encode("utf-16"), "a.txt", True),
        ('{"track": "a"}', "a", True),
        ("Well, she said, no.\nYes, he said, now.\n", "a.txt", False),
        ("\tOne paragraph.\n\tAnother one.\n", "a.txt", False),
        ("The tide is slow,\nThe moon is low,\n", "a.txt", False),
        ("It cost 1,000 pounds.", "a.txt", False),
    ],
)
def test_is_table(write_file, content, name, expected):
    with files.open_files(write_file(content, name), files.MAX_TABLE_BYTES) as (_, [file]):
        assert format_detection.is_table(file) is expected


def test_check_uncompressed_size_sums_all_files(write_file, tmp_path):
    for name in "a.gz", "b.gz":
        write_file(gzip.compress(b"a" * 1000), name)
    check_uncompressed_size(tmp_path, 2000)
    with pytest.raises(ValueError, match="too large"):
        check_uncompressed_size(tmp_path, 1999)
