"""The graphs of a run: which element triggered which, and which urn yielded which."""

import networkx as nx
import numpy as np

from ..engine import Engine, results
from ..errors import InsufficientDataError, ParameterError
from ..support.memory import check_memory

_BYTES_PER_NODE = 900  # in networkx, including one edge


def build_trigger_graph(engine: Engine, possible: bool, first: int | None = None) -> nx.DiGraph:
    """Implement `UrnModel.trigger_graph`. Nodes are in order of discovery, then undrawn."""
    if possible and first is not None:
        raise ParameterError("first and possible=True cannot be combined. Omit one.", "first")
    world = engine.world
    node_count = world.elements if possible else world.distinct
    node_count = node_count if first is None else min(node_count, first)
    hint = "Omit possible=True." if possible else "Use a shorter run, or pass first=1000."
    check_memory(
        node_count * _BYTES_PER_NODE, f"A graph of {node_count:,} elements needs about", hint
    )

    columns = ["element", "parent", "label", "count", "first_time", "discoverer"]
    table = results.get_element_table(engine, first)[columns].to_numpy().T
    if possible:
        undrawn = np.delete(np.arange(node_count), table[0])
        labels, parents = results.get_labels_and_parents(engine, undrawn)
        placeholders = np.tile([[0], [-1], [-1]], len(undrawn))
        table = np.hstack([table, np.vstack([undrawn, parents, labels, placeholders])])
    graph = nx.DiGraph()
    graph.add_nodes_from(
        (element, {"label": label, "count": count, "first_time": time, "discoverer": user})
        for element, _, label, count, time, user in table.T.tolist()
    )
    graph.add_edges_from(table[1::-1, np.isin(table[1], table[0])].T.tolist())
    if first is not None:
        _add_undrawn_counts(graph, engine, table[0])
    return graph


def _add_undrawn_counts(graph: nx.DiGraph, engine: Engine, nodes: np.ndarray) -> None:
    starts, sizes, parents = results.get_batch_table(engine, nodes).to_numpy().T
    drawn = results.get_tally(engine).elements
    sorted_ids = np.sort(drawn[drawn < starts[-1] + sizes[-1]])
    counts = sizes - (sorted_ids.searchsorted(starts + sizes) - sorted_ids.searchsorted(starts))
    undrawn = dict.fromkeys(graph, 0)
    for parent, count in zip(parents[1:].tolist(), counts[1:].tolist(), strict=True):
        undrawn[parent] += count
    nx.set_node_attributes(graph, undrawn, "undrawn")
    graph.graph["undrawn"] = engine.state.element_count - len(drawn)
    graph.graph["undrawn_at_start"] = int(counts[0])


def build_link_graph(engine: Engine) -> nx.DiGraph:
    """Implement `UrnModel.link_graph`."""
    if engine.state.draws and not engine.state.has_sources:
        raise InsufficientDataError(
            "link_graph requires draws from named urns (world.urns), and this run has none. Use "
            "links(model) for users and their elements, or trigger_graph() for parents."
        )
    links = results.get_link_table(engine)
    check_memory(len(links) * _BYTES_PER_NODE, f"{len(links):,} links need about", "Reduce draws.")
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(links.to_numpy().tolist())
    return graph
