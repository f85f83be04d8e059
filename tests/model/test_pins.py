"""Pinned hashes of seeded histories, so that no change alters a result unnoticed.

After an intended change, increment `SAMPLER_VERSION` in `engine/snapshot.py` if the old version
was released, update the changelog, and run `python -m tests.model.test_pins`.
"""

import hashlib
import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import adjpossible as ap
from adjpossible.engine.snapshot import SAMPLER_VERSION
from tests.model.cases import ALL_CASES, build_model, make_case

PINS = Path(__file__).with_name("pins.json")
MANY_USERS = {"users": 300, "sharing": "individual"}
RING = nx.circulant_graph(300, [1, 7])
# The long runs cross every size threshold of the samplers.
LONG = {
    "long plain": make_case(ap.Urn(5), 8, 5),
    "long linear": make_case(ap.Urn(5), 2, 9),
    "long shared": make_case(ap.Urn(5), 8, 5, users=300),
    "long semantic": make_case(ap.SemanticUrn(5, 0.5), 4, 4),
    "long simon": make_case(ap.SimonUrn(0.1), 1),
    "long individual": make_case(ap.Urn(5), 6, 4, **MANY_USERS),
    "long graph": make_case(ap.Urn(5), 8, 4, sharing=RING),
}
RUNS = {name: (case, 1_000_000) for name, case in LONG.items()} | {
    name: (case, 1000 if "scan" in name else 20_000) for name, case in ALL_CASES.items()
}


def hash_history(name):
    case, draws = RUNS[name]
    history = build_model(case, 1).run(draws).history
    columns = np.array([history.user.values(), history.element.values()], "<i8")
    return hashlib.sha256(columns.tobytes()).hexdigest()[:16]


@pytest.mark.parametrize("name", RUNS)
def test_history_matches_pinned_hash(name):
    pins = json.loads(PINS.read_text())
    assert (SAMPLER_VERSION, hash_history(name)) == (pins["samplers"], pins[name]), __doc__


if __name__ == "__main__":
    pins = {"samplers": SAMPLER_VERSION} | {name: hash_history(name) for name in RUNS}
    PINS.write_text(json.dumps(pins, indent=1) + "\n")
