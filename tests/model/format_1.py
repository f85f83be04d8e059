"""Generates the format-1 fixtures and their expected contents. The fixtures name its classes.

With 0.1.0 installed: `python -m tests.model.format_1 DIRECTORY [NAME ...]`.
"""

import json
import sys
from functools import partial
from pathlib import Path

import networkx as nx

import adjpossible as ap
from tests.model.cases import CASES, Fatigue, Uneven, build_model, make_case


class Diary(ap.UrnModel):
    def __init__(self, **keywords):
        super().__init__(**keywords)
        self.days = []

    def step(self):
        super().step()
        self.days.append(self.distinct)


class Twice(ap.Explorer):
    def step(self):
        self.draw()
        self.draw()


def run_with_removed_user(case):
    """The last user joins late, the first leaves, and a round is left open."""
    model = build_model(case, 1, users=0)
    first, *_ = (ap.Explorer(model, activity=activity) for activity in (1, 2.5, 0.003))
    model.run(100)
    ap.Explorer(model)
    model.run(100)
    first.remove()
    return model.run(2)


def run_with_subclasses():
    reporters = {"model_reporters": {"days": "steps"}, "agent_reporters": {"mine": "distinct"}}
    model = Diary(**CASES["own hooks"], users=0, rng=1, **reporters)
    Twice(model)
    ap.Explorer(model, reinforcement=Fatigue(2), trigger=Uneven())
    return model.run(150)


def run_with_changed_n0():
    """0.1.0 ignored the change, and saved it."""
    model = build_model(CASES["private"], 1).run(100)
    model.urn = ap.Urn(50, group_size=7)
    model.run(100)
    ap.Explorer(model)
    return model


def run_with_low_activity():
    model = ap.UrnModel(users=0, rng=1)
    ap.Explorer(model, activity=0.004)
    return model.run(40)


def run_case(case, draws, **options):
    return build_model(case, 1, **options).run(draws)


FOUR_USERS = {"users": 4}
MIXED = [{}, {"urn": ap.SimonUrn(0.3)}, {"urn": ap.SemanticUrn(4, 0.2), "activity": 2}]
# Each with the rules by which the reference replays it.
RUNS = {name: (partial(run_case, case, 200), case) for name, case in CASES.items()} | {
    "retired": (partial(run_with_removed_user, CASES["shared"]), CASES["shared"] | FOUR_USERS),
    "retired individual": (
        partial(run_with_removed_user, CASES["individual"]),
        CASES["individual"] | FOUR_USERS,
    ),
    "retired graph": (partial(run_with_removed_user, CASES["graph"]), CASES["graph"]),
    "no draws": (partial(run_case, CASES["graph"], 0), CASES["graph"]),
    "no users": (partial(run_case, CASES["individual"], 0, users=0), None),
    "unrecorded": (partial(run_case, CASES["simon individual"], 200, record=False), None),
    "own classes": (run_with_subclasses, None),
    "changed n0": (run_with_changed_n0, CASES["private"] | FOUR_USERS),
    "seldom": (run_with_low_activity, make_case(ap.Urn(10), 8, 4)),
}
for sharing in "shared", "individual":
    mixed = make_case(ap.Urn(4), crowd=MIXED, sharing=sharing)
    RUNS[f"mixed {sharing}"] = partial(run_case, mixed, 200), mixed


def summarize_run(model):
    """Return a run's results other than its events, after a JSON round trip."""
    graph, collector = model.trigger_graph(possible=bool(model.agents)), model.datacollector
    agents = collector.get_agent_vars_dataframe() if collector.agent_reporters else None
    summary = {
        "nodes": [[node, *attributes.values()] for node, attributes in sorted(graph.nodes.data())],
        "edges": sorted(graph.edges),
        "start": nx.get_node_attributes(model.trigger_graph(first=9), "undrawn"),
        "reports": collector.get_model_vars_dataframe().to_csv(),
        "agent reports": None if agents is None else agents.to_csv(),
        "users": [
            [
                type(user).__name__,
                user.unique_id,
                user.node,
                user.activity,
                user.draws,
                user.distinct,
            ]
            for user in model.agents
        ],
        "model": [type(model).__name__, model.steps, model.seed, getattr(model, "days", None)],
    }
    return json.loads(json.dumps(summary))


if __name__ == "__main__":
    for name in sys.argv[2:] or RUNS:
        model, directory = RUNS[name][0](), Path(sys.argv[1]) / name.replace(" ", "-")
        model.save(directory)
        directory.with_suffix(".json").write_text(
            json.dumps(summarize_run(model), separators=",:") + "\n"
        )
