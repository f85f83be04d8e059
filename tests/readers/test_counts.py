"""Count lists, count matrices and frequency spectra."""

import io
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from adjpossible import read_counts, read_text
from adjpossible.errors import DataError, ParameterError
from adjpossible.readers import ColumnSelectionError, read_source

EXPORTS = Path(__file__).parent / "exports"
TREES = {"oak": 1200, "ash": 7, "elm": 1}
TREE_ROWS = "oak,1200\nash,7\nelm,1\n"
SPECTRUM = {1: 9, 2: 4, 3: 1, 7: 1}
SPECTRUM_COUNTS = [7, 3, *[2] * 4, *[1] * 9]
SPECIES = "oak ash elm fir yew box bay fig lime pine palm teak".split()  # noqa: SIM905


def get_count_dict(counts):
    return dict(zip(counts.elements.tolist(), counts.counts.tolist(), strict=True))


def make_matrix(site_names, index_name=None):
    """Return a site-by-species DataFrame."""
    values = np.random.default_rng(1).poisson(3, (len(site_names), len(SPECIES)))
    return pd.DataFrame(values, pd.Index(site_names, name=index_name), SPECIES)


@pytest.mark.parametrize(("name", "column"), [("word-counts.txt", 1), ("counts-only.txt", 0)])
def test_count_list_is_not_read_as_text(name, column):
    for counts in read_source(EXPORTS / name), read_source(EXPORTS / name, count=column):
        assert (counts.draws, counts.distinct, counts.name) == (3000, 470, name)
    with pytest.raises(ValueError, match="read_counts"):
        read_text(EXPORTS / name)


@pytest.mark.parametrize(
    "content",
    [
        "oak 1200\nash 7\nelm 1\n",
        "   1200 oak\n      7 ash\n      1 elm\n",
        'Species,Count\nash,7\noak,"1,200"\nelm,1.0\n',
        "tree\tn\noak\t1200\nash\t7\nelm\t1\n",
        "tree;Anzahl\noak;1.200\nash;7\nelm;1\n",
        "tree;n\noak;1\u00a0200,00\nash;7,00\nelm;1,00\n",
        "tree;n\noak;1.200,0\nash;7,0\nelm;1,0\n",
        "oak,1200.000\nash,7.000\nelm,1.000\n",
        "oak,1.2e+03\nash,7\nelm,1E0\n",
        ",0\n" + TREE_ROWS,
        "species,2019\n" + TREE_ROWS,
        '"x"\n"oak" 1200\n"ash" 7\n"elm" 1\n',
        '"","Var1","Freq"\n"1","oak",1200\n"2","ash",7\n"3","elm",1\n',
        '"Var1" "Freq"\n"1" "oak" 1200\n"2" "ash" 7\n"3" "elm" 1\n',
        "rank,word,seen,share\n1,oak,1200,0.99\n2,ash,7,0.006\n3,elm,1,0.001\n",
        "species,count,remarks\noak,1200,old\nash,7,\nelm,1,young\nyew,0,\n",
        "site,species,count\nA,oak,1000\nA,ash,7\nB,oak,200\nB,elm,1\n",
        "Taxonomy,Values\nspecies,count\n" + TREE_ROWS,
        "oak,ash,elm\n1200,7,1\n",
        '{"oak": 1200, "ash": 7, "elm": 1}',
        '"oak" "ash" "elm"\n"site1" 1000 7 0\n"site2" 200 0 1\n',
        "Survey of 2020\n\nspecies,count\n" + TREE_ROWS,
    ],
)
def test_notations_give_equal_counts(write_file, content):
    assert get_count_dict(read_counts(write_file(content))) == TREES


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    values=st.lists(st.integers(1, 10**6), min_size=3, max_size=9),
    number_format=st.sampled_from(["%.18e", "%d", "%.3f", "%.7g", "%10.1f"]),
    header=st.sampled_from(["", "count", "made with numpy\ncount"]),
)
def test_savetxt_round_trip(write_file, values, number_format, header):
    np.savetxt(buffer := io.StringIO(), values, number_format, header=header)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        assert read_counts(write_file(buffer.getvalue(), "n.txt")).counts.tolist() == values


def test_ranked_floats_and_a_row_vector_are_counts(write_file):
    path = write_file("".join(f"{count:.18e}\n" for count in SPECTRUM_COUNTS), "n.txt")
    assert read_source(path).counts.tolist() == SPECTRUM_COUNTS
    assert read_counts(write_file("9,4,4,1\n")).counts.tolist() == [9, 4, 4, 1]


@pytest.mark.parametrize("line", ["{1:7} {0}\n", "{0} {1}\n"])
def test_names_may_contain_spaces(write_file, line):
    cities = {"New York": 12, "Oslo": 7, "Rio de Janeiro": 1}
    path = write_file("".join(line.format(*city) for city in cities.items()), "cities.txt")
    assert get_count_dict(read_source(path)) == cities


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        (TREE_ROWS + "Total,1208\n", "total"),
        (TREE_ROWS + "Grand Total:,1208\nMean,402.7\nSpecies,3\n", "3 with a total or a footer"),
        (TREE_ROWS + "Gesamt,1208\n", "total"),
        (TREE_ROWS + "All species,1208\n", "total"),
        (TREE_ROWS + "Total,5000\n", "total"),
        ("TOTAL,1208\n" + TREE_ROWS, "total"),
        ("oak,1200\nash,7\nSubtotal,1207\nelm,1\nSubtotal,1\nTotal,1208\n", "3 with a total"),
        (TREE_ROWS + ",1208\n", "no name"),
        (TREE_ROWS + "Source: survey,2020\n", "comment"),
        (TREE_ROWS + "Note,counted twice\n", "comment"),
        (TREE_ROWS + "Counted by Ada\n", "no count"),
        *((f"yew,{cell}\n" + TREE_ROWS, "no count") for cell in ("NA", "NaN", "-", "#N/A", "")),
    ],
)
@pytest.mark.parametrize("suffix", ["", ",remarks"])
def test_totals_comments_and_missing_counts_are_skipped(write_file, rows, reason, suffix):
    with pytest.warns(UserWarning, match=reason):
        counts = read_source(write_file(f"species,count{suffix}\n{rows}"), count="count")
    assert get_count_dict(counts) == TREES


def test_unlabeled_total_of_a_long_list_is_skipped(write_file):
    with pytest.warns(UserWarning, match="1 with a total"):
        counts = read_counts(write_file("\n".join(map(str, [*SPECTRUM_COUNTS, 27]))))
    assert counts.counts.tolist() == SPECTRUM_COUNTS


@pytest.mark.parametrize(
    "expected",
    [
        {"the": 9, "of": 4, "sum": 2, "total": 1},
        {"a": 5, "about": 1, "all": 6, "total": 2, "zoo": 1},
        {"oak": 3, "ash": 2, "elm": 5},
        {"oak": 5, "ash": 3, "elm": 2},
    ],
)
def test_element_that_resembles_a_total_is_kept(write_file, expected):
    rows = "".join(f"{word},{count}\n" for word, count in expected.items())
    assert get_count_dict(read_counts(write_file("word,count\n" + rows))) == expected


def test_rows_and_files_are_added_by_name(write_file):
    path = write_file("plot,tree,seen\n1,oak,2\n2,oak,3\n2,ash,\n3,elm,1\n3,,4\n")
    with pytest.warns(UserWarning, match="2 rows were left out"):
        assert get_count_dict(read_counts(path, "seen", "tree")) == {"oak": 5, "elm": 1}
    paths = [write_file("species,n\noak,2\nash,1\n"), write_file("n,species\n3,oak\n", "b.csv")]
    assert get_count_dict(read_counts(paths)) == {"oak": 5, "ash": 1}
    frame = pd.DataFrame({"id": [7, 9], "count": [3, 4]})
    assert get_count_dict(read_counts(frame)) == {"7": 3, "9": 4}


@pytest.mark.parametrize("element", [None, "name"])
def test_empty_name_column_gives_one_element_per_row(write_file, element):
    path = write_file("name,count\n,5\n,2\n,2\n")
    assert read_counts(path, element=element).counts.tolist() == [5, 2, 2]


@pytest.mark.parametrize("cell", ["-1", "0.5", "1e-3", "many", "inf", "12 (approx)"])
def test_non_integer_count_raises(write_file, cell):
    with pytest.raises(DataError, match="non-negative integers, but data row 2") as error:
        read_counts(write_file(f"a;n\nx;1\ny;{cell}\n"), "n")
    assert cell in str(error.value)


@pytest.mark.parametrize(
    ("content", "parameter", "value", "expected"),
    [
        ("a;n\nx;7\ny;1.000\n", "decimal", ",", [7, 1000]),
        ("a;n\nx;7\ny;1.000\n", "decimal", ".", [7, 1]),
        ("1\t9\n2\t4\n3\t1\n7\t1\n", "spectrum", True, SPECTRUM_COUNTS),
        ("      9 1\n      4 2\n      1 3\n      1 7\n", "spectrum", True, SPECTRUM_COUNTS),
        ('"","Var1","Freq"\n"1","1",2\n"2","5",1\n', "spectrum", True, [5, 1, 1]),
        ("size,count\n1,9\n2,4\n", "spectrum", False, [9, 4]),
        ("x,freq\n1,2\n5,1\n", "spectrum", True, [5, 1, 1]),
        ("index,count\n1,2\n5,1\n", "spectrum", True, [5, 1, 1]),
        ("name,5\nash,2\n", "header", False, [5, 2]),
        ("tree,skin,gut\noak,5,1\nash,2,2\n", "count", "gut", [1, 2]),
        ("genus,species,n\nA,alba,5\nB,alba,2\nB,nigra,1\n", "element", [0, 1], [5, 2, 1]),
    ],
)
def test_ambiguous_table_raises_with_parameter(write_file, content, parameter, value, expected):
    path = write_file(content)
    with pytest.raises((DataError, ParameterError), match=f"{parameter}=") as error:
        read_counts(path)
    assert error.value.parameter == parameter
    assert read_counts(path, **{parameter: value}).counts.tolist() == expected


@pytest.mark.parametrize(
    "header",
    ["j,n_j", "m,Vm", "degree,frequency", "abundance,species", "Count,Number of words", "k,count"],
)
@pytest.mark.parametrize("has_extras", [False, True])
def test_titled_spectrum_is_detected(write_file, header, has_extras):
    rows = [header, *(f"{count},{frequency}" for count, frequency in SPECTRUM.items())]
    if has_extras:
        rows = [f"{header},share", *(f"{row},25%" for row in rows[1:]), "Total,15,100%"]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        assert read_source(write_file("\n".join(rows))).counts.tolist() == SPECTRUM_COUNTS


def test_headerless_spectrum_requires_spectrum_argument(write_file):
    path = write_file("0\t50\n1\t9\n2\t4\n3\t1\n7\t1\n")
    with pytest.raises(DataError, match=r"spectrum=True.*spectrum=False"):
        read_counts(path, count=1)
    assert read_source(path, count=1, spectrum=True).counts.tolist() == SPECTRUM_COUNTS
    assert read_counts(path, count=1, spectrum=False).counts.tolist() == [50, 9, 4, 1, 1]


@pytest.mark.parametrize("header", ["id", "rank", "movieId", "species", "year"])
def test_numbered_elements_are_not_a_spectrum(write_file, header):
    counts = read_counts(write_file(f"{header},count\n1,9\n2,4\n3,1\n"))
    assert get_count_dict(counts) == {"1": 9, "2": 4, "3": 1}


def test_open_ended_spectrum_row_raises(write_file):
    with pytest.raises(DataError, match=r"'10\+'"):
        read_counts(write_file("j,n_j\n1,9\n2,4\n3,1\n10+,2\n"))
    with pytest.raises(DataError, match="'2-3'"):
        read_counts(write_file("abundance,species\n1,9\n2-3,4\n4-7,1\n"))


@pytest.mark.parametrize(
    ("site_names", "index_name"),
    [
        (["north", "south", "east"], "Site"),
        ([1, 2, 3], "plot"),
        (["s0", "s1", "s2"], None),
        (range(1, 4), None),
        ([f"Plot {number}" for number in range(40)], None),
    ],
)
@pytest.mark.parametrize("has_margins", [False, True])
def test_site_by_species_matrix_is_pooled(write_file, site_names, index_name, has_margins):
    matrix = make_matrix(site_names, index_name)
    expected = matrix.sum().to_dict()
    if has_margins:
        matrix["Total"] = matrix.sum(axis=1)
        matrix.loc["Total"] = matrix.sum()
        matrix.insert(0, "year", 2020)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        assert get_count_dict(read_source(write_file(matrix.to_csv()))) == expected


@pytest.mark.parametrize(
    "site_names",
    [[1, 2, 3], [2019, 2020, 2021], ["site A", "site B", "site C"], ["s1", "s2", "s3"]],
)
def test_species_by_site_matrix_is_pooled_or_selected(write_file, site_names):
    matrix = make_matrix(site_names).T.rename_axis("species") + 1
    path = write_file(matrix.to_csv())
    assert get_count_dict(read_source(path)) == matrix.sum(axis=1).to_dict()
    for key in 2, str(site_names[1]), site_names[1]:
        assert get_count_dict(read_counts(path, key)) == matrix.iloc[:, 1].to_dict()
    assert read_counts(path, [1, 3]).draws == matrix.iloc[:, [0, 2]].sum(axis=None)


def test_increasing_first_row_requires_header_argument(write_file):
    path = write_file("Baum,101,205,307\noak,6,1,1\nash,3,2,1\n")
    with pytest.raises(DataError, match="header=True or header=False"):
        read_counts(path, 2)
    assert get_count_dict(read_counts(path, 2, header=True)) == {"oak": 1, "ash": 2}


def test_vectors_written_by_r(write_file):
    path = write_file('"seen"\n"oak" 1200\n"ash" 7\n"elm" 1\n')
    assert get_count_dict(read_counts(path, "seen")) == TREES
    rows = "".join(f'"{row}",2\n' for row in range(1, 61))
    assert read_source(write_file('"","x"\n' + rows)).counts.tolist() == [2] * 60


def test_very_wide_matrix_has_elements_in_columns(write_file):
    names = [f"{genus} {epithet}" for genus in SPECIES for epithet in SPECIES]
    matrix = pd.DataFrame(2, ["forest", "meadow"], names)
    assert get_count_dict(read_source(write_file(matrix.to_csv()))) == dict.fromkeys(names, 4)


def test_matrix_of_unknown_orientation_requires_element_axis(write_file):
    matrix = make_matrix(["skin", "gut", "nose"]) + 1
    for frame, axis in (matrix, "columns"), (matrix.T, "rows"):
        path = write_file(frame.to_csv(sep="\t", index_label=False))  # as R writes it
        with pytest.raises(ParameterError, match="element_axis='rows'"):
            read_counts(path)
        assert get_count_dict(read_source(path, element_axis=axis)) == matrix.sum().to_dict()
    assert get_count_dict(read_counts(path, "gut")) == matrix.loc["gut"].to_dict()


@pytest.mark.parametrize(
    "content",
    [
        "track\n4\n152\n44\n4\n",
        "a,1\nb,2\nc,3\n",
        "a,2\nb,1\na,1\nb,1\n",
        "user,track,count\nann,a,2\nbob,b,1\n",
        "userId,movieId,rating,timestamp\n1,1,4,964982703\n1,3,4,964981247\n",
    ],
)
def test_log_is_not_detected_as_counts(write_file, content):
    with pytest.raises(ColumnSelectionError):
        read_source(write_file(content))


@pytest.mark.parametrize(
    "options",
    [{"spectrum": "yes"}, {"element_axis": 0}, {"spectrum": True, "element": 0}, {"count": 1.5}],
)
def test_invalid_argument_is_named(write_file, options):
    with pytest.raises((TypeError, ValueError), match=f"^{next(iter(options))}"):
        read_counts(write_file(TREE_ROWS), **options)


def test_dataframe_from_value_counts():
    words = pd.Series(list("abracadabra"), name="word")
    assert get_count_dict(read_counts(words.value_counts().to_frame())) == Counter(words)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("moby-dick.txt", (209_994, 18_855)),
        ("shakespeare-spectrum.tsv", (884_647, 31_534)),
        ("spiders-girdled.txt", (168, 26)),
        ("spiders-logged.txt", (252, 37)),
    ],
)
def test_real_counts(data, name, expected):
    counts = read_source(data / "counts" / name)
    assert (counts.draws, counts.distinct) == expected
