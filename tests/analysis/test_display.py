import pickle
import subprocess
import sys

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from matplotlib.figure import Figure

import adjpossible as ap
from adjpossible.events import Column

NAMES = ["<script>x</script>", r"$\nosuch{$", "_hidden", "two\nlines"]


@pytest.fixture(scope="module")
def results():
    rng = np.random.default_rng(1)
    items = [NAMES[n - 1] if n <= len(NAMES) else f"w{n}" for n in rng.zipf(1.5, 3000)]
    history = ap.History(Column.from_items(items), Column.from_items(rng.choice(NAMES, 3000)))
    return {
        "heaps": ap.heaps(history),
        "zipf": ap.zipf(history),
        "taylor": ap.taylor(history, chunks=10),
        "clustering": ap.clustering(history, shuffles=39, rng=1),
        "individuals": ap.individuals(history),
        "novelty_correlation": ap.novelty_correlation(history, rng=1),
        "links": ap.links(history),
        "bipartite": ap.links(history, bipartite=True),
        "few links": ap.links(history[:20]),
        "cascades": ap.cascades(nx.path_graph(NAMES, nx.DiGraph)),
    }


def get_legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(
    "name",
    [
        "heaps", "zipf", "taylor", "clustering", "individuals", "cascades", "novelty_correlation",
        "links", "bipartite", "few links",
    ],
)  # fmt: skip
def test_result_plots_prints_and_pickles(results, name):
    result = results[name]
    for method in (method for method in dir(result) if method.startswith("plot")):
        ax = Figure().subplots()
        assert getattr(result, method)(ax) is ax
        ax.figure.draw_without_rendering()  # a name read as mathtext would fail here
        assert ax.get_xlabel()
        if method == "plot" and name not in ("cascades", "novelty_correlation"):
            assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert not plt.get_fignums()
    plt.close(result.plot().figure)
    assert "<table" in result._repr_html_()
    assert "<script" not in result._repr_html_()
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_names_are_escaped_in_legend(results):
    texts = get_legend_texts(results["individuals"].plot_adoption(Figure().subplots(), elements=40))
    assert set(texts) > {"<script>x</script>", r"\$\nosuch{\$", " _hidden", "two lines"}


def test_band_label_states_coverage(results):
    ax = results["clustering"].plot(Figure().subplots())
    assert len(ax.collections) == 2
    assert "local reshuffle, 95% band" in get_legend_texts(ax)


@pytest.mark.parametrize(("preset_name", "has_theory"), [("triggering", True), ("semantic", False)])
def test_theory_is_plotted_only_for_plain_urn(preset_name, has_theory):
    runs = [getattr(ap.presets, preset_name)(8, 4, 50, rng=seed).run(3000) for seed in range(5)]
    for result in ap.heaps(runs[0]), ap.zipf(runs[0]), ap.taylor(runs):
        assert len(get_legend_texts(result.plot(Figure().subplots()))) == 1 + has_theory
    mixed = [*runs, ap.presets.triggering(3, 2).run(3000)]
    for result in ap.heaps(runs[0], 2), ap.taylor(runs, shuffle="within"), ap.taylor(mixed):
        assert len(get_legend_texts(result.plot(Figure().subplots()))) == 1


def test_analyzers_import_neither_matplotlib_nor_mesa():
    code = (
        "import sys, adjpossible as ap; print(ap.heaps([n % 70 for n in range(200)]));"
        "assert not {'matplotlib', 'mesa', 'adjpossible.engine'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
