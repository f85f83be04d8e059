"""Printing to streams with a limited encoding."""

import io
from contextlib import redirect_stdout

import adjpossible as ap
from adjpossible.support.text import make_printable


def test_theory_results_print_in_cp1252():
    theory = ap.theory
    results = (
        theory.limits(8, 4, 5),
        theory.distinct(9, 8, 4, 5),
        theory.polya(3, 9),
        theory.simon(0.1),
    )
    print(
        *results, theory.random_nu(9, 8, [1, 2], 5), file=io.TextIOWrapper(io.BytesIO(), "cp1252")
    )
    assert "(nu < rho)" in str(results[0])


def test_only_unencodable_characters_are_escaped():
    for encoding, expected in ("utf-8", "rho of Zoë 李"), ("cp1252", "rho of Zoë \\u674e"):
        with redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding)):
            assert make_printable("ρ of Zoë 李") == expected
