"""Conversion of a run saved by 0.1.0 (format 1) to the metadata and tables of format 2.

Its `state/` tables are a dump of that engine's memory. A row of `holdings` is an element drawn
from an urn. Each opened one batch: its own in a private space, otherwise that of the element's
first row.
"""

from typing import Any

import numpy as np

type Tables = dict[str, dict[str, np.ndarray]]

_PROGRESS_KEYS = (
    "draws", "round", "turn", "turns", "user", "left", "stamped_round", "fractional", "departures",
    "order_stream", "side_stream",
)  # fmt: skip


def convert_format1(run: dict[str, Any], old_tables: Tables) -> tuple[dict[str, Any], Tables]:
    engine, state = run["engine"], run["engine"]["state"]
    users, urns = old_tables["state/users"], old_tables["state/urns"]
    order_indexes = np.full(len(users["id"]), -1)
    order_indexes[old_tables["state/order"]["value"]] = np.arange(state["members"])
    turns = {"user": users["id"], "place": order_indexes, "retired": users["retired"] != 0}
    turns |= {"activity": users["activity"], "draws": users["draws"]}
    turns["previous"] = np.append(old_tables["state/holdings"]["element"], -1)[users["last"]]
    tables: Tables = {
        name: old_tables[name] for name in ("users", "nodes", "links") if name in old_tables
    }
    tables |= {"turns": turns, "reports": old_tables["state/reports"]}
    engine_metadata: dict[str, Any] = {"stream_seed": run["seed"], "start": None}
    if state["round"] and len(urns["time"]):
        progress = {name: state[name] for name in _PROGRESS_KEYS}
        progress |= {"has_sources": False, "has_strays": False}
        engine_metadata |= {"start": engine["start"], "progress": progress, "samplers": None}
        engine_metadata |= {"hook_generator": engine["hook_generator"], "unfinished": None}
        engine_metadata |= {"intervened": False, "altered_at": None if engine["parameters"] else 0}
        tables |= _convert_world(state, old_tables)
        tables["history"] = {
            name: old_tables[f"state/{name}"]["value"] for name in ("codes", "stamps")
        }
        tables["silences"] = old_tables["state/silences"]
    updates = {
        "engine": engine_metadata,
        "parameters": engine["parameters"],
        "weight": None,
        "objects": [],
    }
    return run | updates, tables


def _convert_world(state: dict[str, Any], old_tables: Tables) -> Tables:
    urns, holdings, n0 = old_tables["state/urns"], old_tables["state/holdings"], state["n0"]
    # Each urn had a row of `ends` for each holding, with the position after its last child.
    holding_counts, count = urns["distinct"], len(urns["distinct"])
    urn = np.repeat(np.arange(count), holding_counts)
    rank = np.arange(holding_counts.sum()) - np.repeat(
        np.cumsum(holding_counts) - holding_counts, holding_counts
    )
    rows, ends = urns["start"][urn] + rank, old_tables["state/ends"]["value"]
    starts = np.where(rank, ends[rows - 1], n0)
    holding = old_tables["state/openings"]["holding"][rows] if state["several"] else rank
    first = starts + (old_tables["state/openings"]["shift"][rows] if state["several"] else 0)
    size, element = ends[rows] - starts, holdings["element"][holding]

    chronological = np.argsort(holding)
    discovery_rows = np.sort(np.unique(holdings["element"], return_index=True)[1])
    opening_rows = chronological if state["private"] else chronological[discovery_rows]
    is_invented = (first == element) & (size == 1)  # Simon's elements opened themselves
    batches = {
        "size": np.append(n0, size[opening_rows]),
        "parent": np.append(-1, np.where(is_invented, -1, element)[opening_rows]),
    }
    batches["first"] = np.cumsum(batches["size"]) - batches["size"]
    children = 1 + (discovery_rows if state["private"] else np.arange(len(discovery_rows)))

    ranges = {
        "urn": np.append(np.arange(count), urn),
        "first": np.append(np.zeros(count, np.int64), first),
        "size": np.append(np.full(count, n0), size),
    }
    order = np.argsort(ranges["urn"], kind="stable")
    order = order[ranges["size"][order] > 0]
    ranges = {name: column[order] for name, column in ranges.items()}
    if not state["several"] and len(order):
        ranges = {"urn": np.array([0]), "first": np.array([0]), "size": urns["opened"]}
    balls = {"urn": urn, "element": element, "balls": holdings["weight"][holding]}
    balls |= {name: holdings[name][holding] for name in ("count", "latest")}
    balls["taken"] = np.full(len(urn), not state["networked"])
    empty, zeros = np.zeros(0, np.int64), np.zeros(count, np.int64)
    children *= batches["parent"][children] >= 0
    return {
        "elements": old_tables["elements"] | {"children": children},
        "batches": batches,
        "urns": {
            "name": np.full(count, "", object), "key": np.arange(count), "draws": urns["time"],
            "scale": np.ones(count), "undrawn_balls": urns["frontier"], "scaled_up_to": zeros,
            "stream": urns["stream"],
        },
        "balls": balls,
        "ranges": ranges,
        "cohorts": {"urn": empty, "start": empty, "balls": empty},
        "values": {"name": empty.astype(object), "key": empty, "value": empty},
    }  # fmt: skip
