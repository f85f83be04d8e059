"""Runs that earlier releases saved open whole and go on in their exact law, for good.

Nothing here may depend on what a seed gives. `FORMAT_1_RUNS` may name a folder of further runs,
made as `format_1.py` says.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import adjpossible as ap
from tests.model import format_1, format_2
from tests.model.cases import same_run
from tests.model.replay import LEVEL, Judge, assert_same_world, follow
from tests.model.twin import Twin

HERE = Path(__file__).parent
FOLDERS = [HERE / "format-1", *map(Path, filter(None, [os.environ.get("FORMAT_1_RUNS")]))]
OLD_RUNS = [file.parent for folder in FOLDERS for file in sorted(folder.glob("*/run.json"))]


@pytest.mark.parametrize("run", OLD_RUNS, ids=lambda run: run.name)
def test_format_1_opens_whole_and_goes_on(run, tmp_path):
    model = ap.load(run)
    model.save(tmp_path / "again")
    again = ap.load(tmp_path / "again")
    for one in model, again:
        assert format_1.story(one) == json.loads(run.with_suffix(".json").read_text())
        if one.record:
            assert one.datacollector.events.equals(pd.read_parquet(run / "events.parquet"))
        if not one.agents:
            ap.Explorer(one)
    saved = model.draws
    assert model.run(400).tally.counts.sum() == model.draws >= saved + 400 - 3
    assert not model.record or same_run(again.run(400), model)
    _, case = format_1.RUNS.get(run.name.replace("-", " "), (None, None))
    if case:
        twin, judge, events = Twin(**case), Judge(), model.datacollector.events
        follow(twin, events[:saved])
        for user in set(twin.users_urns) - set(model.agents.get("unique_id")):
            twin.retire(user)
        follow(twin, events[saved:], judge)
        assert_same_world(model.world, twin)
        assert judge.p_value() > LEVEL


@pytest.mark.filterwarnings("ignore:.*has changed since")  # under another version of Python
def test_format_2_opens_whole_and_goes_on():
    run, twin, judge = HERE / "format-2" / "world", Twin(**format_2.case()), Judge()
    model = ap.load(run)
    events = pd.read_parquet(run / "events.parquet")
    assert len(events) == 61 and model.datacollector.events.equals(events)
    follow(twin, events)
    assert_same_world(model.world, twin)
    unfinished = json.loads((run / "run.json").read_text())["engine"]["unfinished"]
    later = model.run(1500).datacollector.events[61:]
    assert (later.user[61], later.element[61]) == (unfinished["user"], unfinished["element"])
    follow(twin, later, judge)
    assert_same_world(model.world, twin)
    assert judge.p_value() > LEVEL


def test_an_edited_run_gives_a_model_or_a_clear_error_and_never_a_crash():
    command = [sys.executable, "-m", "tests.model.edits", "0", "150"]
    done = subprocess.run(command, cwd=HERE.parents[1], capture_output=True, text=True)
    last = done.stdout.splitlines()[-1:]
    assert done.returncode == 0, f"{last}\n{done.stderr}"
    assert 30 < int(last[0].split()[0]) < 120  # some open, and some are refused
