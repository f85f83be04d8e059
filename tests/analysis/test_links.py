import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import adjpossible as ap
from adjpossible.events import Column

NODE_IDS = st.integers(0, 11)


def make_history(users, elements):
    return ap.History(Column.from_items(elements), Column.from_items(users))


@given(st.lists(st.tuples(NODE_IDS, NODE_IDS), max_size=150))
def test_network_matches_networkx(calls):
    calls = [(0, 1), (1, 2), *calls]
    result, graph = (
        ap.links(make_history(*zip(*calls, strict=True)), bipartite=False),
        nx.Graph(calls),
    )
    assert result.table["links"].tolist() == [
        len(set(map(frozenset, calls[:t]))) for t in result.table["t"]
    ]
    assert result.links == graph.number_of_edges()
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    nodes = result.degrees.set_index("node")
    assert nodes["degree"].to_dict() == dict(graph.degree)
    assert nodes["clustering"].to_dict() == pytest.approx(nx.clustering(graph))
    assert result.clustering == pytest.approx(nx.average_clustering(graph))


def test_bipartite_is_inferred_from_names():
    rng = np.random.default_rng(1)
    first, second = rng.integers(100, size=1000), rng.integers(300, size=1000)
    is_not_loop = first != second
    reciprocated = np.append(first, second[:400]), np.append(second, first[:400])
    for users, elements, bipartite in [
        (np.append(first, 5), np.append(second, 5), True),
        ([f"user {n}" for n in first], [f"song {n}" for n in second], True),
        ([f"{n}@post" for n in first], [f"{n}@post" for n in second], False),
        (first[is_not_loop], second[is_not_loop], False),
        (first[is_not_loop].astype(str), second[is_not_loop], False),
        (*reciprocated, False),
    ]:
        assert ap.links(make_history(users, elements)).bipartite is bipartite


def test_model_users_and_elements_are_bipartite():
    model = ap.UrnModel(users=5, rng=1).run(3000)
    result = ap.links(model)
    assert result.links == model.history.novelty.sum()
    assert result.degrees.groupby("kind")["degree"].agg(["size", "sum"]).to_numpy().tolist() == [
        [model.distinct, result.links],
        [5, result.links],
    ]
    assert math.isnan(result.clustering) and "no triangles" in result.withheld
    assert result.interval[0] < result.exponent < result.interval[1]


def test_source_column_overrides_user_and_skips_minus_one():
    history = ap.History(
        Column.from_items([0, 1, 2, 7, 0]), source=Column.from_items([-1, 0, 1, -1, 2])
    )
    result = ap.links(history)
    assert (result.table["links"].tolist(), result.clustering) == ([0, 1, 2, 2, 3], 1)
    assert math.isnan(result.exponent) and "100 draws" in result.withheld


def test_sequence_without_users_raises():
    with pytest.raises(ValueError, match="user="):
        ap.links([1, 2, 3] * 100)


class RingWalk(ap.Urn):
    """A walk on a ring of 60 nodes, each linked to the next two."""

    def fill(self, world):
        for node in range(60):
            for step in 1, 2:
                world.urns["links"][node].add((node + step) % 60, 1)

    def pick(self, turn):
        links = turn.world.urns["links"][max(turn.previous, 0)]
        return links, links.pick()


def test_walk_links_match_link_graph():
    model = ap.UrnModel(urn=RingWalk(60), trigger=ap.NoTrigger(), rng=1).run(3000)
    result, graph = ap.links(model), nx.Graph(model.link_graph())
    assert (result.links, result.bipartite) == (graph.number_of_edges(), False)
    assert result.clustering == pytest.approx(nx.average_clustering(graph))
    assert result.interval[0] < result.exponent < result.interval[1]
