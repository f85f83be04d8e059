import csv
import gzip
import io
import json
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from adjpossible import read_events
from adjpossible.readers import decode_text, files, log_columns

LOGS = Path(__file__).parent / "logs"
MOON, TIDE, ROAD, SUMMER = "Paper Moon", "Slow Tide", "North Road", "Été indien à Besançon"
HEADER = "user,time,track\n"
ROWS = "u1,2,b\nu2,1,a\nu1,3,c\n"


def read_plays(source, **options):
    return read_events(source, "track", "user", "time", **options)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("stray-quote.tsv", ['"Harbour Lights', TIDE, 'North Road (12" mix)', TIDE, MOON]),
        ("words-like-missing.csv", ["null", "NA", "n/a", "None", "nan", "007", "7", "7.0", "null"]),
        ("newest-first.csv", [TIDE, ROAD, TIDE, MOON]),
        ("mixed-zones.csv", [TIDE, ROAD, MOON]),
        ("numbers-as-time.csv", [TIDE, ROAD, MOON]),
        ("spreadsheet.csv", ["Déjà l’hiver", SUMMER, "Cœur léger", SUMMER]),
        ("unicode-text.txt", ["Café", "Café", "夜の海"]),
        ("markup.csv", ["<b>Loud</b> & clear", "=1+1", "$5 or $x^", "two\nlines"]),
    ],
)
def test_irregular_logs(name, expected):
    history = read_plays(LOGS / name)
    assert list(history) == expected
    assert history.element.names.tolist() == list(dict.fromkeys(expected))


def test_skipped_rows_produce_one_warning():
    with pytest.warns(UserWarning, match="2 rows.*1 with no time; 1 with no track") as caught:
        history = read_plays(LOGS / "empty-cells.csv")
    assert list(history) == [MOON, TIDE]
    assert len(caught) == 1
    assert history.notes[0] in str(caught[0].message)


@pytest.mark.parametrize(
    ("name", "columns", "expected"),
    [
        ("lastfm-excerpt.tsv", ([3, 5], 0, 1), (5_000, 1_192, 2, 1_193, 0.8277)),
        ("lastfm-excerpt.tsv", (3, 0, 1), (5_000, 235, 2, 236, 0.5600)),
        ("flask-commits.tsv", ("file", "author", "time"), (9_418, 643, 869, 3_434, 0.5927)),
        ("movielens/tags.csv", ("tag", "userId", "timestamp"), (3_683, 1_589, 58, 2_165, 0.9707)),
        ("movielens/ratings.csv", (1, 0, 3), (100_836, 9_724, 610, 100_836, 0.8572)),
    ],
)
def test_real_logs(data, name, columns, expected):
    log = read_events(data / "events" / name, *columns)
    times = np.unique(np.geomspace(len(log) / 100, len(log), 101).round())
    heaps = np.polyfit(np.log(times), np.log(log.tally.distinct(times)), 1)[0]
    counts = len(log), len(log.element.names), len(log.user.names), log.novelty.sum()
    assert (*counts, round(heaps, 4)) == expected


LAYOUT_VARIANTS = [
    *((HEADER + ROWS).replace(",", separator) for separator in ("\t", ";", "|", "::", " ", ", ")),
    *((HEADER + ROWS).replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",\n", "\n,,\n")),
    (HEADER + ROWS).strip(),
    "\ufeff" + HEADER + ROWS,
    "\ufeffsep=;\r\n" + (HEADER + ROWS).replace(",", ";"),
    "My plays,,\n,,\n" + HEADER + ROWS,
    "My plays; all of them\n\n" + HEADER + ROWS,
    "Exported,2021-01-01\nSource,radio\n\n" + HEADER + ROWS,
    "# user,time,track\n" + ROWS,
    "track\n\n" + HEADER + ROWS,
    "user   time  track\n  u1      2  b \n  u2      1  a\n  u1      3  c\n",
    '"USER"," Time ","Track"\n"u1","2","b"\n"u2","1","a"\n"u1","3","c"\n',
    HEADER + ROWS.replace("\n", ",,\n"),
    "user,time,track,remark\nu1,2,b\nu2,1,a,loud\nu1,3,c\n",
    'user,time,track,"long\nremark"\nu1,2,b,"x\ny"\nu2,1,a,"' + "z, " * 50_000 + '"\nu1,3,c,\n',
]


@pytest.mark.parametrize("content", LAYOUT_VARIANTS, ids=lambda content: repr(content[:30]))
@pytest.mark.parametrize("columns", [("track", "user", "time"), (2, 0, 1)])
def test_layout_variants_give_equal_events(write_file, content, columns):
    history = read_events(write_file(content), *columns)
    assert list(history) == ["a", "b", "c"]
    assert history.user.values().tolist() == ["u2", "u1", "u1"]


@pytest.mark.parametrize(
    ("content", "column", "expected"),
    [
        (ROWS, 2, "b a c"),
        ("ann,b\nbob,a\n", 1, "b a"),
        ("sep=;\nann;b\nbob;a\n", 0, "ann bob"),
        ("file,origin,revision\na,x,r1\nb,y,r2\n", 0, "a b"),
        ("user,item\nann,b\n", 1, "b"),
        ("who,at,what\nann,5 Jan 2021,b\n", 2, "b"),
        ("ann,Intro\nbob,1999\nann,Outro\n", 1, "Intro 1999 Outro"),
        ("u1,,b\nu2,1,a\nu1,3,c\n", 2, "b a c"),
        ("u1,,,,b\nu2,1,x,y,a\nu1,3,x,y,c\n", 4, "b a c"),
        ("u1;1,5;b\nu2;2,5;a\n", 2, "b a"),
        ("u1\t1\ta,b,c,d\nu2\t2\te,f,g,h\n", 2, "a,b,c,d e,f,g,h"),
        ("a\nb,c\nd\ne\n", 0, "a b,c d e"),
        ("track\nb,c\nd,e\n", "track", "b,c d,e"),
        ('track\n"b,c"\nd\n', "track", "b,c d"),
    ],
)
def test_header_and_separator_are_detected(write_file, content, column, expected):
    assert list(read_events(write_file(content), column)) == expected.split()


def test_arguments_override_detection(write_file):
    path = write_file("who,what\nann,a;b\n")
    assert "header=True" in read_events(path, 1).notes[0]
    assert list(read_events(path, 1, header=True)) == ["a;b"]
    assert list(read_events(write_file(HEADER + "u,1,a\n"), 2, header=False)) == ["track", "a"]
    assert list(read_events(write_file("a~b,c\nd~e,f\n"), 1, separator="~")) == ["b,c", "e,f"]


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (['"a', "b", 'c 12" mix', "d"], None),
        (['"a', '"b', '"', '"Weird Al" sings'], None),
        (["a", '"b'], None),
        (['"a\nb, c, d"', '"e,f\ng,h,i"'], ["a\nb, c, d", "e,f\ng,h,i"]),
        (['"a', '"b, ""c"""', '"d\ne"'], ['"a', 'b, "c"', "d\ne"]),
        ([r'"a \"b\", c"', r'"C:\"', ' "d, e" '], ['a "b", c', "C:\\", "d, e"]),
        (['"a\r\nb"', '"a\nb"'], ["a\nb", "a\nb"]),
    ],
)
def test_quotes(write_file, separator, cells, expected):
    rows = [("user", "time", "track"), *(("u", str(t), cell) for t, cell in enumerate(cells))]
    assert list(read_plays(write_file("\n".join(map(separator.join, rows))))) == (expected or cells)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=st.lists(
        st.tuples(st.integers(-3, 3), st.text('ab é"\n\\', max_size=6).map("x{}y".format)),
        min_size=1,
        max_size=30,
    ),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-16"]),
    block=st.integers(70, 200),
)
def test_csv_round_trip_is_independent_of_block_size(
    write_file, monkeypatch, rows, separator, quoting, encoding, block
):
    monkeypatch.setattr(files, "BLOCK_BYTES", block)
    rows = [(time, track.replace("a", separator)) for time, track in rows]
    content = io.StringIO()
    writer = csv.writer(content, delimiter=separator, quoting=quoting)
    writer.writerows([("user", "time", "track"), *(("u", *row) for row in rows)])
    history = read_plays(write_file(content.getvalue(), encoding=encoding))
    times = [time for time, _ in rows]
    if times[0] > times[-1] and times == sorted(times, reverse=True):
        rows.reverse()
    assert list(zip(history.clock, history, strict=True)) == sorted(rows, key=lambda row: row[0])


def test_encoding_is_detected_after_ascii_blocks(write_file, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 1000)
    content = HEADER + "u,1,a\n" * 500 + f"René,2,{SUMMER}\n"
    assert read_plays(write_file(content, encoding="cp1252"))[-1] == SUMMER
    with pytest.raises(ValueError, match="not valid utf-8"):
        read_plays(
            write_file(f"{HEADER}u,0,{SUMMER}\n".encode() + content[len(HEADER) :].encode("cp1252"))
        )


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("u1,4,10,000 Days", "more than 3 cells.*10,000 Days"),
        ("u1,4,a, b,c", "more than 3 cells"),
        ("# the end", "a comment"),
        ("(3 rows)", "a comment"),
        ("u1,4", "no track"),
        ("u1,4, ", "no track"),
        ("u1,soon,d", "unparseable time, such as 'soon'"),
        ("u1,NaN,d", "no time"),
        (HEADER.strip(), "repeating the header"),
    ],
)
def test_skipped_row_warns_with_reason(write_file, row, reason):
    with pytest.warns(UserWarning, match=f"1 row was left out: 1 .*{reason}"):
        assert list(read_plays(write_file(f"{HEADER}{ROWS}{row}\n"))) == ["a", "b", "c"]


def test_several_element_columns_give_tuples(write_file):
    path = write_file("artist,track\na,bc\nab,c\n,c\n,\x20\na,bc\n".replace("\n", ",x\n"))
    with pytest.warns(UserWarning, match="1 with no artist or track"):
        history = read_events(path, ["artist", "track"])
    assert list(history) == [("a", "bc"), ("ab", "c"), ("", "c"), ("a", "bc")]
    assert history.element.codes.tolist() == [0, 1, 2, 0]


def test_case_is_kept_unless_folded(write_file):
    path = write_file(HEADER + "U,1,Straße\nu,2,STRASSE\nu,3,a\u00a0b\nu,4,A b\n")
    assert len(read_plays(path).element.names) == 4
    folded = read_plays(path, fold_case=True)
    assert folded.element.names.tolist() == ["strasse", "a b"]
    assert folded.user.names.tolist() == ["U", "u"]


def test_missing_label_defaults_to_element(write_file):
    history = read_events(write_file("track,genre\na,pop\nb,\nc,\nd,pop\n"), "track", label="genre")
    assert history.events.label.tolist() == ["pop", "b", "c", "pop"]
    assert "2 rows with no genre" in history.notes[-1]


@pytest.mark.parametrize(
    ("content", "column", "message"),
    [
        (HEADER + ROWS, "song", "no column 'song'.*0: 'user', 1: 'time', 2: 'track'"),
        ("Title;;\nuser;time;track\nu;1;a\n", "song", "0: 'user', 1: 'time', 2: 'track'"),
        (HEADER + ROWS, 3, "no column 3.*2: 'track'"),
        (ROWS, "track", "by index"),
        ("u,1,a\nu,2,track\nu,3,b\n", "track", "by index"),
        ('["u", 2, "b"]\n["u", 1, "a"]\n', 2, "an object for each event"),
        (
            HEADER + "u,1,a\n" * 200 + "u,1,10,000 Days\n" * 10,
            "track",
            "Too many malformed.*10,000",
        ),
        ('{"a": 1}\n' * 200 + "{'a': 2}\n" * 10, "a", "Too many malformed.*invalid JSON"),
        ("a,a\n1,2\n", "a", "all named 'a'"),
        (HEADER, "track", "no events"),
        (HEADER + "u,1,\n", "track", "no events.*1 with no track"),
        ('{"a": {"b": 1}, "c": 2}\n', "d", "0: 'a.b', 1: 'c'"),
        ('[{"a": 1}, {"a"', "a", "not valid JSON"),
        (b"PAR1\x15" + bytes(50), "a", "log.csv.*corrupted"),
    ],
)
def test_invalid_log_raises(write_file, content, column, message):
    with pytest.raises(ValueError, match=message):
        read_events(write_file(content), column)


@pytest.mark.parametrize(
    "options",
    [
        {"element": []},
        {"element": None},
        {"user": ["user"]},
        {"time": 1.0},
        {"day_first": "no"},
        {"header": 0},
        {"decimal": ";"},
        {"separator": '"'},
    ],
)
def test_invalid_argument_is_named(write_file, options):
    with pytest.raises((TypeError, ValueError), match=f"{next(iter(options))} must be"):
        read_events(write_file(HEADER + ROWS), **{"element": "track", **options})


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("variant", ["csv", "lines", "array", "parquet"])
def test_file_formats_match_dataframe(write_file, variant, compressed):
    times = pd.to_datetime(["2021-03-02", "2021-03-01", "2021-03-02"], utc=True)
    frame = pd.DataFrame({"user": list("uvu"), "time": times, "track": ["é", " null", "e\u0301"]})
    content = {
        "csv": frame.to_csv().encode(),
        "lines": frame.to_json(orient="records", lines=True, date_format="iso").encode(),
        "array": frame.to_json(orient="records", indent=2, date_format="iso").encode(),
        "parquet": frame.to_parquet(),
    }[variant]
    events = read_plays(
        write_file(gzip.compress(content) if compressed else content, "export")
    ).events
    assert events.values.tolist() == read_plays(frame).events.values.tolist()
    assert events.element.tolist() == ["null", "é", "é"]
    assert events.timestamp.tolist() == sorted(times)


def test_json_numbers_keep_their_notation(write_file):
    values = ["7", '"007"', "7.0", str(2**70), str(2**70 + 1), '"2021-01-01"', '"\\ud83d"']
    path = write_file("".join(f'{{"track": {value}}}\n' for value in values))
    assert list(read_events(path, "track")) == [value.strip('"') for value in values]


@pytest.mark.parametrize("last", ["", '{"track": {"name": "c"'])
def test_missing_fields_and_invalid_json_lines_are_skipped(write_file, last):
    records = [{"track": {"name": "a", "id": 1}}, {"track": None}, {}, {"track": {"name": "b"}}]
    with pytest.warns(UserWarning, match=f"{3 if last else 2} rows.*2 with no track.name"):
        history = read_events(
            write_file("\n".join([*map(json.dumps, records), last])), "track.name"
        )
    assert list(history) == ["a", "b"]


def test_json_lines_in_a_code_fence(write_file):
    assert list(read_events(write_file('```jsonl\n{"a": "x"}\n```\n'), "a")) == ["x"]


def test_json_comments_and_trailing_commas(write_file):
    with pytest.warns(UserWarning, match="1 row.*# plays"):
        assert list(read_events(write_file('# plays\n{"a": "x",}\n{"a": "y"},\n'), "a")) == [
            "x",
            "y",
        ]


@pytest.mark.parametrize(
    ("track", "expected"),
    [
        (["a", None, "b"], ["a", "b"]),
        (pd.Categorical(["b", None, "a"], ["z", "a", "b"]), ["b", "a"]),
        ([1.5, np.nan, 2.0], [1.5, 2.0]),
        (pd.array([2**62, None, 2**62 + 1]), [2**62, 2**62 + 1]),
        ([True, None, False], [True, False]),
    ],
)
def test_typed_columns_with_nulls(write_file, track, expected):
    frame = pd.DataFrame({"track": track})
    for source in frame, write_file(frame.to_parquet()):
        with pytest.warns(UserWarning, match="1 with no track"):
            history = read_events(source, "track")
        assert history.element.names.tolist() == list(history) == expected


def test_dataframe_labels_indexes_and_mixed_types():
    frame = pd.DataFrame({5: ["b", 7, ("x", 1)], 0: [2, 1, 3]}, index=[9, 9, 3])
    before = frame.copy()
    assert list(read_events(frame, 5, time=0)) == ["7", "b", "('x', 1)"]
    assert frame.equals(before)
    dated = pd.DataFrame({"x": [*"ab"]}, pd.to_datetime(["2021", "2020"]).rename("at"))
    assert list(read_events(dated, "x", time="at")) == ["b", "a"]
    mixed = pd.DataFrame({"x": [*"ab"], "at": [date(2021, 1, 2), datetime(2021, 1, 2, 5)]})
    assert read_events(mixed, "x", time="at").clock.dt.hour.tolist() == [0, 5]
    with pytest.raises(ValueError, match="no events"):
        read_events(frame[:0], 5)


def test_ascii_is_not_detected_as_utf7(write_file):
    assert list(read_plays(write_file(HEADER + "u,1,+AGEAYgBj-\n"))) == ["+AGEAYgBj-"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from(["", ",x", ',"x\ny",z', ",x,y", ",x,y,,", ",x,y\n", "\n ", "\n,,"]))
)
def test_ragged_rows_keep_their_order(write_file, endings):
    rows = [f"t{index}{ending}" for index, ending in enumerate(["", *endings])]
    history = read_events(write_file("\n".join(["track,a,b", *rows])), "track")
    assert list(history) == [f"t{index}" for index in range(len(rows))]


@pytest.mark.parametrize("repeat_count", [1, 40])
@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("Déjà l’hiver,Cœur léger,Été indien,Besançon,Noël,forêt", "cp1252"),
        ("München,Köln,Düsseldorf,Gießen,Nürnberg,Würzburg", "cp1252"),
        ("Łódź,Gdańsk,Poznań,Białystok,Wrocław,Częstochowa", "cp1250"),
        ("Plzeň,České Budějovice,Ústí,Havířov,Třebíč,Děčín", "cp1250"),
        ("Катюша,Москва,Казань,Самара,Кино,Земфира", "cp1251"),
        ("Катюша,Москва,Казань,Самара,Кино,Земфира", "koi8-r"),
        ("Αθήνα,Θεσσαλονίκη,Πάτρα,Ηράκλειο,Λάρισα,Βόλος", "cp1253"),
        ("İstanbul,Eskişehir,Muğla,Diyarbakır,Şanlıurfa,Çanakkale", "cp1254"),
        ("東京事変,宇多田ヒカル,椎名林檎,くるり,夜の海,米津玄師", "cp932"),
        ("北京,上海,周杰伦,王菲,广州,深圳", "gbk"),
        ("서울,부산,아이유,방탄소년단,대구,인천", "cp949"),
    ],
)
def test_code_page_is_detected_and_noted(write_file, names, encoding, repeat_count):
    expected = names.split(",") * repeat_count
    content = HEADER + "".join(f"u1,{time},{name}\n" for time, name in enumerate(expected))
    history = read_plays(write_file(content, encoding=encoding))
    assert list(history) == expected
    assert "encoding= overrides" in history.notes[0]
    assert decode_text(content.encode(encoding)) == content


def test_encoding_argument_overrides_detection(write_file):
    path = write_file(f"{HEADER}u1,1,夜の海\n", encoding="shift_jis")
    assert list(read_plays(path, encoding="shift_jis")) == ["夜の海"]


@pytest.mark.parametrize("users", [["ann", "", "ann", " "], [7, None, 7, None]])
def test_missing_user_is_substituted(users):
    history = read_plays(pd.DataFrame({"user": users, "time": range(4), "track": [*"abca"]}))
    assert {name: "".join(user_history) for name, user_history in history.by_user().items()} == {
        users[0]: "ac",
        "(no user)": "ba",
    }
    assert "2 rows with no user" in history.notes[0]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('artist\ttrack\n"Heroes\t12"\na\tb\nc\td\n', ['12"', "b", "d"]),
        (HEADER + 'u,0,"x" y\nu,1,"a\nu,2,b\nu,3,c"\n', ['"x" y', '"a', "b", 'c"']),
        (HEADER + 'u,1,"tags\nred,green,blue"\nu,2,b\n', ["tags\nred,green,blue", "b"]),
    ],
)
def test_literal_quotes_are_distinguished_from_quoted_cells(write_file, content, expected):
    assert list(read_events(write_file(content), "track")) == expected


def test_long_cells_ignore_global_csv_field_limit(write_file):
    long = "x" * 200_000
    limit = csv.field_size_limit(1000)
    try:
        assert list(read_plays(write_file(f'{HEADER}u,1,"{long}"\nu,2,"{long}",\n'))) == [
            long,
            long,
        ]
    finally:
        assert csv.field_size_limit(limit) == 1000


def test_log_columns(write_file):
    assert log_columns(write_file("Plays\n User ;track\nu;a\n")) == ["User", "track"]
    assert log_columns(write_file(ROWS)) == ["u1", "2", "b"]
    assert log_columns(write_file('{"a": {"b": 1}, "c": 2}')) == ["a.b", "c"]
    assert log_columns(write_file(pd.DataFrame({"x": [1], "y": [2]}).to_parquet())) == ["x", "y"]


@pytest.mark.parametrize("is_descending", [False, True])
@pytest.mark.parametrize("file_count", [1, 3])
@pytest.mark.parametrize("time_format", ["%m/%d/%y", "%Y-%m-%d %H:%M", "%Y-%m"])
def test_sorted_files_keep_the_order_of_ties(write_file, is_descending, file_count, time_format):
    rng = np.random.default_rng(1)
    hours = np.sort(rng.integers(0, 90, 300)) * 24 + 7
    times = (pd.Timestamp("2021-03-13") + pd.to_timedelta(hours, "h")).strftime(time_format)
    rows = [f"u,{time},t{index}\n" for index, time in enumerate(times)]
    parts = np.array_split(rows[:: -1 if is_descending else 1], file_count)
    paths = [write_file(HEADER + "".join(part), f"{i}.csv") for i, part in enumerate(parts)]
    assert list(read_plays(paths)) == [f"t{index}" for index in range(300)]


def test_consecutive_repeats_within_a_day_are_not_shuffled():
    shows = np.random.default_rng(1).permuted(np.tile([*"abcde"], (30, 1)), axis=1)[:, :3]
    expected = np.repeat(shows.ravel(), 2).tolist()
    days = np.repeat(pd.date_range("2021", periods=30), 6)
    frame = pd.DataFrame({"show": expected, "day": days})
    assert list(read_events(frame[::-1], "show", time="day")) == expected


def test_header_may_omit_the_row_names(write_file):
    path = write_file('"user" "time" "track"\n"1" "u" 2 "b"\n"2" "v" 1 "a"\n"3" "u" 3 "c"\n')
    assert list(read_plays(path)) == list(read_events(path, 3, time=2)) == ["a", "b", "c"]


@pytest.mark.parametrize("data_type", [pa.string_view(), pa.large_string()])
def test_parquet_string_types(tmp_path, data_type):
    columns = {"user": [*"uv"], "time": ["25.03.2021", "24.03.2021"], "track": [" b", "a"]}
    table = pa.table({name: pa.array(cells, data_type) for name, cells in columns.items()})
    pyarrow.parquet.write_table(table, tmp_path / "plays.parquet")
    assert list(read_plays(tmp_path / "plays.parquet")) == ["a", "b"]
