import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import adjpossible as ap


@given(st.lists(st.integers(0, 1000), min_size=1, max_size=40))
def test_table_matches_networkx(choices):
    graph = nx.DiGraph()
    graph.add_nodes_from(f"n{node}" for node in reversed(range(len(choices))))
    parents = [choice % (node + 1) - 1 for node, choice in enumerate(choices)]
    graph.add_edges_from(
        (f"n{parent}", f"n{node}") for node, parent in enumerate(parents) if parent >= 0
    )
    result = ap.cascades(graph)
    for row in result.table.itertuples():
        assert row.cascade == 1 + len(nx.descendants(graph, row.element))
        assert row.depth == len(nx.ancestors(graph, row.element))
        assert row.children == graph.out_degree(row.element)
        assert row.parent == next(graph.predecessors(row.element), -1)
    assert result.depth == nx.dag_longest_path_length(graph)
    assert result.table["cascade"].is_monotonic_decreasing
    assert result.sizes["elements"].sum() == result.generations["elements"].sum() == len(graph)
    offsets = result.plot(Figure().subplots()).collections[0].get_offsets()
    assert len(set(map(tuple, offsets))) == min(len(graph), 30)


def test_undrawn_elements_are_counted_separately():
    model = ap.presets.triggering(8, 4, 5, rng=1).run(3000)
    drawn, possible = ap.cascades(model), ap.cascades(model.trigger_graph(possible=True))
    assert len(drawn.table) == model.distinct
    assert drawn.table.drop(columns="undrawn").equals(possible.table.drop(columns="undrawn"))
    assert (possible.table["children"] + possible.table["undrawn"] == 5).all()


def test_deep_chain_does_not_overflow_stack():
    result = ap.cascades(nx.path_graph(20_000, nx.DiGraph))
    assert (result.depth, result.table["cascade"][0]) == (19_999, 20_000)
    assert "30 of 20,000" in result.plot(Figure().subplots()).get_xlabel()


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        (nx.DiGraph(), ValueError, "no drawn element"),
        (nx.cycle_graph(3, nx.DiGraph), ValueError, "cycle"),
        (nx.DiGraph([(0, 2), (1, 2)]), ValueError, "two parents"),
        (nx.path_graph(3), TypeError, "DiGraph"),
        ([1, 2, 3], TypeError, "a model"),
    ],
)
def test_invalid_input_raises(source, error, message):
    with pytest.raises(error, match=message):
        ap.cascades(source)
