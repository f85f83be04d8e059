"""A forecast of a model simulates its current strategies and pending events."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import adjpossible as ap
from adjpossible.errors import ParameterError
from adjpossible.inference import forward_simulation


class LimitedTrigger(ap.Trigger):
    """Opens nothing after 400 distinct elements, which earlier draws cannot reveal."""

    def opens(self, draw):
        return 2 if draw.distinct < 400 else 0


class SwitchingModel(ap.UrnModel):
    def step(self):
        if self.draws == 300:
            self.reinforcement = ap.ConstantReinforcement(50)
        super().step()


def test_forecast_uses_changed_parameter_and_keeps_model():
    covered_count = wrong_covered_count = 0
    for seed in range(12):
        model = ap.presets.triggering(8, 4, 100, rng=seed).run(5000)
        unchanged = ap.forecast(model, 20_000)
        model.reinforcement.rho = 2
        low, high = ap.forecast(model, 20_000).interval
        assert model.draws == 5000
        covered_count += low <= model.run(15_000).distinct <= high
        wrong_covered_count += unchanged.interval[0] <= model.distinct <= unchanged.interval[1]
    assert covered_count >= 8  # the 0.1% quantile at 95% coverage
    assert wrong_covered_count == 0


def test_forecast_uses_custom_trigger():
    strategies = {
        "urn": ap.Urn(20),
        "reinforcement": ap.ConstantReinforcement(0),
        "trigger": LimitedTrigger(),
    }
    model = ap.UrnModel(**strategies, rng=0).run(200)
    result = ap.forecast(model, 50_000)
    assert result.method == "own rules"
    assert result.distinct == 20 + 2 * 400


def test_forecast_uses_overridden_step():
    strategies = {"reinforcement": ap.ConstantReinforcement(1), "trigger": ap.ConstantTrigger(2)}
    result = ap.forecast(SwitchingModel(**strategies, rng=0).run(200), 800)
    plain = ap.forecast(ap.UrnModel(**strategies, rng=0).run(200), 800)
    assert result.interval[1] < plain.interval[0]


def test_forks_match_exact_distribution_beyond_budget(monkeypatch):
    monkeypatch.setattr(forward_simulation, "COMPILED_DRAW_BUDGET", 10**6)
    model = ap.presets.poisson_dirichlet(0.5, 10, rng=0, record=False).run(10_000)
    times = np.array([20_000, 10**8])
    exact = forward_simulation.simulate_urn(model.tally.parameters, 10_000, model.distinct, times)
    (result, low, high), end = forward_simulation.simulate_forks(model, times)
    assert end == 110_000
    assert result[0] == pytest.approx(exact[0, 0], rel=0.03)
    assert np.all((low <= exact[0]) & (exact[0] <= high))
    assert high[1] < 10 * low[1]


def test_summary_reports_simulated_length(monkeypatch):
    monkeypatch.setattr(forward_simulation, "COMPILED_DRAW_BUDGET", 10**5)
    model = ap.presets.semantic(9, 6, 100, eta=0.6, rng=0)
    result = ap.forecast(model, 10**18)
    assert "Past 10,000 draws" in repr(result)
    assert np.isfinite(result.table.to_numpy()).all()
    assert result.table.equals(ap.forecast(model, 10**18).table)
    plt.close(result.plot().figure)


def test_missing_strategy_class_withholds_forecast(tmp_path):
    trigger_class = type("Elsewhere", (ap.ConstantTrigger,), {})
    ap.UrnModel(trigger=trigger_class(3), rng=0).run(500).save(tmp_path / "run")
    trigger_class.__name__ = trigger_class.__qualname__ = "Gone"
    loaded = ap.load(tmp_path / "run")
    assert "Elsewhere" in ap.forecast(loaded, 5000).withheld
    assert ap.forecast(loaded.history, 5000).distinct > loaded.distinct


@pytest.mark.parametrize("build", [ap.presets.triggering, ap.presets.semantic])
def test_forecast_applies_pending_event_and_keeps_model(build):
    model = build(rng=1).run(1000)

    def raise_nu():
        model.trigger.nu = 20

    without_event = ap.forecast(model, 10_000)
    model.schedule_event(raise_nu, at=2000)
    result = ap.forecast(model, 10_000)
    assert (model.trigger.nu, model.draws) == (4, 1000)
    assert result.interval[0] > without_event.interval[1]
    margin = np.ptp(result.interval)  # about 4 standard deviations
    assert model.run(9000).distinct == pytest.approx(result.distinct, abs=margin)


def test_event_beyond_simulated_length_raises(monkeypatch):
    monkeypatch.setattr(forward_simulation, "COMPILED_DRAW_BUDGET", 10**4)
    model = ap.UrnModel(rng=1).run(100)

    def lower_rho():
        model.reinforcement.rho = 1

    model.schedule_event(lower_rho, at=50_000)
    with pytest.raises(ParameterError, match="event pending at time 50000") as error:
        ap.forecast(model, 10**6)
    assert error.value.parameter == "at"
