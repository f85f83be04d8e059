"""Optimizations change no result, and misspelled hooks are rejected."""

import copy

import networkx as nx
import numpy as np
import pytest

import adjpossible as ap
from adjpossible.engine.native import allocator
from adjpossible.engine.world.named_urns import QUEUE_THRESHOLD
from tests.model.cases import is_same_run


@pytest.mark.parametrize(
    ("preset", "name"), [(ap.presets.triggering_walk, "links"), (ap.presets.social, "contacts")]
)
def test_queued_additions_match_immediate_additions(preset, name):
    queued = preset(5, 15, rng=1).run(20_000)
    direct = copy.deepcopy(queued)  # a copy counts its additions from 0
    assert is_same_run(queued.run(1500), direct.run(1500))
    assert queued._runner.engine.state.named_entry_count > QUEUE_THRESHOLD
    assert direct._runner.engine.state.named_entry_count < QUEUE_THRESHOLD
    for model in queued, direct:
        model.world.urns[name][-7].add(0, 2)
    assert list(queued.world.urns[name]) == list(direct.world.urns[name])
    for key in list(queued.world.urns[name])[:50]:
        assert (
            queued.world.urns[name][key].contents().equals(direct.world.urns[name][key].contents())
        )


def test_misspelled_hook_raises():
    class Slip(ap.Urn):
        def weights(self, candidate, last):
            return 0.5

    with pytest.raises(TypeError, match="Did you mean weight"):
        ap.UrnModel(urn=Slip(5)).run(1)


def test_forks_reseed_named_urns():
    model = ap.presets.reinforced_walk(nx.complete_graph(5), rho=0, rng=1).run(5000)
    one, other = (list(model.fork(seed).run(50).history[5000:]) for seed in (1, 2))
    assert one != other


@pytest.mark.parametrize("sharing", ["shared", "individual"])
@pytest.mark.parametrize("first", [-1, -1 + 1e-9])
def test_entries_without_balls_do_not_rebuild_the_slots_at_every_draw(first, sharing):
    model = ap.presets.triggering(1, 0, 1, first=first, sharing=sharing, rng=1).run(5000)
    assert model.distinct == 5000
    assert not model._runner.engine.state.namespaces[0].urns[0].uses_rejection


class SubclassedReinforcement(ap.ConstantReinforcement):
    """The same rule, through the `copies` hook."""


class GeneralReinforcement(ap.ConstantReinforcement):
    """The same rule, through the `reinforce` hook, which disables the fast paths."""

    def reinforce(self, draw):
        super().reinforce(draw)


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize("fast_class", [ap.ConstantReinforcement, SubclassedReinforcement])
@pytest.mark.parametrize(
    ("eta", "rho", "nu", "first"), [(1, 6, 4, 6), (0.6, 6, 4, 2), (0.01, 3, 3, -1), (0, 0.5, 1, 0)]
)
def test_fast_paths_match_the_general_loop(eta, rho, nu, first, fast_class, record):
    def run(cls):
        urn = ap.Urn(50) if eta == 1 else ap.SemanticUrn(50, eta)
        trigger = ap.ConstantTrigger(nu)
        model = ap.UrnModel(
            urn=urn, reinforcement=cls(rho, first), trigger=trigger, record=record, rng=1
        )
        return model.run(1).run(2).run(40_000)

    fast, general = run(fast_class), run(GeneralReinforcement)
    assert fast.world.urn_of(1).contents().equals(general.world.urn_of(1).contents())
    assert np.array_equal(fast.tally.first_times, general.tally.first_times)
    assert fast.steps == general.steps
    assert not record or is_same_run(fast, general)


class FailsOnce(ap.Reinforcement):
    def __init__(self, failing_time):
        self.failing_time = failing_time

    def copies(self, draw):
        if draw.time == self.failing_time:
            return -5
        return 5 + (draw.count + draw.distinct + draw.element + draw.previous + draw.round) % 3


@pytest.mark.parametrize("time", [2000, 2001, 2002])
def test_draw_resumes_after_a_hook_fails_in_the_fast_path(time):
    model = ap.UrnModel(reinforcement=FailsOnce(time), rng=1)
    with pytest.raises(ap.HookError, match=f"at draw {time} "):
        model.run(3000)
    model = copy.deepcopy(model)
    model.reinforcement.failing_time = 0
    stepped = ap.UrnModel(reinforcement=FailsOnce(0), rng=1)
    for _ in range(3000):
        stepped.step()
    assert is_same_run(model.run(3001 - time), stepped)


def test_arena_blocks_do_not_overlap_and_coalesce_when_freed():
    model = ap.UrnModel(users=256, sharing="individual", rng=0).run(1)
    arena, rng = model._runner.engine.state.arena, np.random.default_rng(0)
    blocks = []
    for _ in range(6000):
        if blocks and rng.random() < 0.4:
            allocator.free_arena_block(arena, *blocks.pop(rng.integers(len(blocks))))
        else:
            order = int(rng.integers(allocator.MIN_ORDER, allocator.MAX_ORDER + 1))
            blocks.append((allocator.allocate_arena_block(arena, order), order))
    starts, orders = np.array(sorted(blocks)).T
    assert (np.diff(starts) >= 2 ** orders[:-1]).all() and not (starts % 2**orders).any()
    assert (2**orders).sum() > allocator.MMAP_THRESHOLD  # more than one region

    chunks = set((starts // allocator.HUGE_PAGE_SIZE).tolist())
    for block in blocks:
        allocator.free_arena_block(arena, *block)
    # A chunk has seven blocks of the highest order; the first chunk also holds the model's urns.
    reused = [
        allocator.allocate_arena_block(arena, allocator.MAX_ORDER) for _ in range(6 * len(chunks))
    ]
    assert len({block // allocator.HUGE_PAGE_SIZE for block in reused} - chunks) <= 2
    assert is_same_run(
        model.run(5000), ap.UrnModel(users=256, sharing="individual", rng=0).run(5001)
    )


def test_table_keeps_its_rows_when_it_moves_from_the_arena_to_the_heap():
    world = ap.UrnModel(urn=ap.Urn(50_000), users=256, sharing="individual", rng=0).world
    urn = world.urns["large"][0]
    for element in range(50_000):
        urn.add(element, element + 1)
    assert np.array_equal(urn.contents(), np.arange(1, 50_001))
    assert (urn.balls(7), urn.total) == (8, 50_000 * 50_001 / 2)
