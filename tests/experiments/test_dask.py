"""A real cluster of two worker processes, on loopback."""

import os
import pickle
import signal

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import adjpossible as ap

distributed = pytest.importorskip("distributed", reason="needs the extra [dask]")


def test_subclass_runs_on_cluster_that_loses_worker(tmp_path):
    class Fatigue(ap.Reinforcement):
        def __init__(self, rho):
            self.rho = rho

        def copies(self, draw):
            return self.rho / (1 + draw.count) ** 0.1

    def build(rng, rho=6):
        return ap.UrnModel(reinforcement=Fatigue(rho), users=2, rng=rng)

    client_pid, kill_marker = os.getpid(), tmp_path / "killed"

    def measure(model):
        if model.reinforcement.rho == 6 and os.getpid() != client_pid and not kill_marker.exists():
            kill_marker.touch()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return {"distinct": model.distinct, "compiled": model.compiled}

    arguments = build, {"rho": [3, 6, 9]}, 4, 2000, measure, 1
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=str(tmp_path),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        table = ap.sweep(*arguments, client.get_executor(), tmp_path / "out")
        runs = ap.ensemble(build, 3, 500, 1, client.get_executor())
        large_table, task_sizes = np.random.default_rng(1).random(50_000), []
        executor = client.get_executor()
        submit = executor.submit

        def record_size(function, job, batch, **options):
            task_sizes.append(len(pickle.dumps((job, batch))))
            return submit(function, job, batch, **options)

        executor.submit = record_size
        ap.sweep(build, {}, 40, 10, lambda model: large_table[model.distinct], 1, executor)
    assert 0 < max(task_sizes) < large_table.nbytes / 100  # no task carries the job
    assert kill_marker.exists()
    assert table["compiled"].all()
    assert_frame_equal(table, ap.sweep(*arguments))
    for remote, expected in zip(runs, ap.ensemble(build, 3, 500, 1), strict=True):
        assert_frame_equal(remote.events, expected.events)
