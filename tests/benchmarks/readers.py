"""Time and memory of the readers, compared with pandas and `re.findall`."""

import csv
import multiprocessing
import re
import tempfile
import time
import timeit
import warnings
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from adjpossible import read_events, read_text
from tests.benchmarks._peak import get_peak_memory

CHUNK_ROWS = 500_000
LOGS = {  # separator, header, columns to read
    "plays.tsv": ("\t", False, {"element": [3, 5], "user": 0, "time": 1}),
    "ratings.csv": (",", True, {"element": "item", "user": "user", "time": "time"}),
    "quoted.csv": (",", False, {"element": 5, "user": 0, "time": 1}),
}


def concatenate_strings(*parts):
    parts = (part if isinstance(part, str) else pa.array(part).cast(pa.string()) for part in parts)
    return pc.binary_join_element_wise(*parts, "")


def write_log(path, rows):
    """Write Last.fm-like plays (130 bytes per row), optionally quoted, or ratings (22 bytes)."""
    rng = np.random.default_rng(1)
    separator, header, _ = LOGS[path.name]
    quoted = path.name == "quoted.csv"
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="all_valid" if quoted else "none"
    )
    with path.open("wb") as file:
        file.write(b"user,item,rating,time\n" if header else b"")
        for start in range(0, rows, CHUNK_ROWS):
            user = np.arange(start, start + CHUNK_ROWS) * 1000 // rows
            seconds = rng.integers(1_100_000_000, 1_250_000_000, CHUNK_ROWS)
            track = ((rows / 13) ** rng.random(CHUNK_ROWS)).astype(int)
            if header:
                columns = [user, track, rng.integers(1, 11, CHUNK_ROWS) / 2, seconds]
            else:
                columns = [
                    concatenate_strings("user_000", user),
                    concatenate_strings(np.datetime_as_string(seconds.astype("M8[s]")), "Z"),
                    concatenate_strings("f1b1cf71-bd35-4e99-8624-24a6e15f", track // 9),
                    concatenate_strings("Artiste né ", track // 9),
                    concatenate_strings("a7f7df4a-77d8-4f12-8acd-5c60c93", track),
                    concatenate_strings("Track ", track),
                ]
            pyarrow.csv.write_csv(pa.table(columns, list("abcdef")[: len(columns)]), file, options)
            if separator == "\t":
                file.write(b'user_0001\t2005-01-01T00:00:00Z\t\tBand\t\t"Stray quote\n')


def read_with_pandas(path):
    """The minimal pandas baseline: read only the selected columns, and sort unparsed times."""
    separator, header, columns = LOGS[path.name]
    elements = np.atleast_1d(columns["element"]).tolist()
    selected = [*elements, columns["user"], columns["time"]]
    quoting = csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL
    table = pd.read_csv(
        path, sep=separator, header=0 if header else None, usecols=selected, quoting=quoting
    ).sort_values(columns["time"], kind="stable")
    codes = 0
    for name in elements:
        part, names = pd.factorize(table[name])
        codes = codes * len(names) + part
    pd.factorize(table[columns["user"]])
    return len(table), len(pd.factorize(codes)[1] if len(elements) > 1 else names)


def read_with_reader(path):
    history = read_events(path, **LOGS[path.name][2])
    return len(history), len(history.element.names)


def measure_read(read, path):
    """Return the result, the wall time and the peak added memory of one call."""
    before, start = psutil.Process().memory_info().rss, time.perf_counter()
    result = read(path)
    seconds = time.perf_counter() - start
    return result, seconds, get_peak_memory() - before


def run_in_subprocess(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def read_with_findall(path):
    codes = {}
    words = re.findall(r"\w+(?:'\w+)*", path.read_text("utf-8").lower())
    return [codes.setdefault(word, len(codes)) for word in words]


def write_synthetic_text(path):
    ranks = (20_000 ** np.random.default_rng(1).random(360_000)).astype(int)
    text = " ".join(f"{rank}{',' * (index % 9 == 0)}" for index, rank in enumerate(ranks))
    path.write_text(text.translate(str.maketrans("0123456789", "etaoinshré")), "utf-8")
    return path


def write_export(path, rows):
    """Write plays as a workbook, or as an archive of overlapping JSON files."""
    tracks = (5000 ** np.random.default_rng(1).random(rows)).astype(int)
    plays = pd.DataFrame({"time": 1_600_000_000 + 200 * np.arange(rows), "track": tracks})
    if path.suffix == ".xlsx":
        return plays.to_excel(path, index=False)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for start in range(0, rows, 10_000):
            archive.writestr(
                f"{start}.json", plays[start : start + 11_000].to_json(orient="records")
            )


def measure_export(path):
    """Return the CPU time and the peak added memory of one call, after a warm-up call."""
    read_events(pd.DataFrame({"track": ["a"], "time": ["1600000000"]}), "track", time="time")
    before, start = psutil.Process().memory_info().rss, time.process_time()
    with warnings.catch_warnings(action="ignore"):
        read_events(path, "track", time="time")
    return np.array([time.process_time() - start, get_peak_memory() - before])


def measure_scaling(directory):
    for name, rows in ("export.zip", 100_000), ("plays.xlsx", 20_000):
        costs = []
        for size in rows, 10 * rows:
            run_in_subprocess(write_export, directory / name, size)
            costs.append(run_in_subprocess(measure_export, directory / name))
        yield f"read_events, {name}, {10 * rows:,} rows: time", costs[1][0], "s", ""
        for description, ratio in zip(("time", "memory"), costs[1] / costs[0], strict=True):
            yield (
                f"read_events, {name}: {description} at ten times {rows:,} rows",
                ratio,
                "×",
                "≤ 11",
            )


def measure(quick, data):
    rows = 2_000_000 if quick else 20_000_000
    with tempfile.TemporaryDirectory() as directory:
        book = (
            data / "david-copperfield.txt"
            if data
            else write_synthetic_text(Path(directory, "book.txt"))
        )
        reader_seconds, baseline_seconds = (
            min(timeit.repeat(lambda read=read: read(book), number=1, repeat=7))
            for read in (read_text, read_with_findall)
        )
        yield (
            f"read_text, {book.name}: speed over re.findall and a dict",
            baseline_seconds / reader_seconds,
            "×",
            "≥ 1",
        )
        yield from measure_scaling(Path(directory))
        for name in LOGS:
            path = Path(directory, name)
            run_in_subprocess(write_log, path, rows)
            size = path.stat().st_size
            result, reader_seconds, memory = run_in_subprocess(measure_read, read_with_reader, path)
            expected, baseline_seconds, _ = run_in_subprocess(measure_read, read_with_pandas, path)
            path.unlink()
            assert result == expected
            description = f"read_events, {name}, {rows:,} rows, {size / 1e9:.2f} GB"
            yield f"{description}: time", reader_seconds, "s", ""
            yield (
                f"{description}: speed over pandas",
                baseline_seconds / reader_seconds,
                "×",
                "" if quick else "≥ 2",
            )
            yield (
                f"{description}: memory over file size",
                memory / size,
                "×",
                "" if quick else "< 2",
            )
