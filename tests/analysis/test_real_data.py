"""Reference values that were computed independently of this package."""

import numpy as np
import pytest

import adjpossible as ap


def test_david_copperfield(data):
    book = ap.read_text(data / "david-copperfield.txt")
    assert round(ap.heaps(book).exponent, 4) == 0.5614
    pairs = ap.heaps(book, order=2)
    assert (round(pairs.exponent, 4), *pairs.table.iloc[-1]) == (0.8337, 359_055, 132_235)
    zipf = ap.zipf(book)
    assert zipf.table.head(2).to_numpy().tolist() == [[1, "the", 13_704], [2, "i", 13_204]]
    assert (round(zipf.count_exponent, 2), zipf.xmin) == (1.85, 22)
    entropy = ap.clustering(book, shuffles=5, rng=1).entropy.set_index("k")
    entropy = entropy.loc[[2, 3, 5, 10, 20, 50]]
    assert entropy["data"].round(4).tolist() == [0.4391, 0.5401, 0.6316, 0.7027, 0.7665, 0.8059]
    assert entropy["global"].tolist() == pytest.approx(
        [0.5, 0.61, 0.69, 0.78, 0.81, 0.85], abs=0.02
    )


def test_fifty_books(data):
    books = [ap.read_text(path)[:200_000] for path in sorted((data / "books").iterdir())]
    result = ap.taylor(books)
    assert result.table.iloc[-1].round(2).tolist() == [200_000, 11_225.04, 2_306.36]
    assert round(result.exponent, 3) == 1.273
    for shuffle, exponent in ("within", 1.31), ("global", 0.5):
        # One global reshuffle of 50 books has a standard deviation of 0.06, so average ten.
        exponents = [ap.taylor(books, shuffle=shuffle, rng=seed).exponent for seed in range(10)]
        assert sum(exponents) / 10 == pytest.approx(exponent, abs=0.06)


def test_flask_commits(data):
    path = data / "events" / "flask-commits.tsv"
    log = ap.read_events(path, element="file", user="author", time="time")
    assert round(ap.heaps(log).exponent, 4) == 0.5927
    assert ap.zipf(log).withheld is None
    table = ap.individuals(log).table
    assert (len(table), table["novelties"].sum(), table["innovations"].sum()) == (869, 3_434, 643)


def test_counts_of_moby_dick(data):
    result = ap.zipf(ap.counts(np.loadtxt(data / "counts" / "moby-dick.txt")))
    assert (len(result.table), round(result.count_exponent, 2), result.xmin) == (18_855, 1.95, 7)


def test_ratings_have_local_slope_and_are_bipartite(data):
    log = ap.read_events(data / "events" / "movielens" / "ratings.csv", "movieId", "userId")
    assert 0.7 < ap.zipf(log).exponent < 0.9
    assert ap.links(log).bipartite


def test_college_messages(data):
    result = ap.links(ap.read_events(data / "college-messages.txt.gz", 1, 0, 2))
    assert (result.links, len(result.degrees), round(result.clustering, 3)) == (
        13_838,
        1_899,
        0.109,
    )
