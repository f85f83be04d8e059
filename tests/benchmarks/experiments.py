"""Ensembles: how they scale over cores, and label 500 long runs cost."""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import psutil
lazy from distributed import Client, LocalCluster

import adjpossible as ap

STUDY_SCRIPT = """
import adjpossible as ap
from tests.benchmarks._peak import get_peak_memory
def runs(rho, nu, count):
    return ap.ensemble(lambda rng: ap.presets.triggering(rho, nu, nu + 1, rng=rng), count, 10**6, 1)
for ensemble in [runs(rho, nu, {runs} // len({urns})) for rho, nu in {urns}]:
    for shuffle in None, "within", "global":
        ap.taylor(ensemble, shuffle=shuffle, rng=1)
print(get_peak_memory())
"""


def measure_ensemble_seconds(rho, nu, runs, draws, threads):
    with ThreadPoolExecutor(threads) as executor:
        start = time.perf_counter()
        ap.ensemble(
            lambda rng: ap.presets.triggering(rho, nu, nu + 1, rng=rng), runs, draws, 1, executor
        )
        return time.perf_counter() - start


def measure_cpu_seconds(workload):
    start = time.process_time()
    workload()
    return time.process_time() - start


def measure_dask_ratios(build, run_counts):
    """Yield the CPU time of a sweep on Dask, in all its processes, over that on threads."""

    def get_total_cpu_seconds():
        children = psutil.Process().children(recursive=True)
        return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in children)

    def measure_sweep(runs, executor, get_cpu_seconds):
        start = get_cpu_seconds()
        ap.sweep(build, {}, runs, 1000, lambda model: model.distinct, None, executor)
        return get_cpu_seconds() - start

    baselines = [
        min(measure_sweep(runs, None, time.process_time) for _ in range(3)) for runs in run_counts
    ]
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        tempfile.TemporaryDirectory() as directory,
        LocalCluster(n_workers=2, local_directory=directory, **options) as cluster,
        Client(cluster) as client,
    ):
        executor = client.get_executor()
        measure_sweep(100, executor, get_total_cpu_seconds)  # the workers import the package
        for runs, baseline in zip(run_counts, baselines, strict=True):
            elapsed = min(measure_sweep(runs, executor, get_total_cpu_seconds) for _ in range(3))
            yield runs, elapsed / baseline


def measure(quick, data):
    def build(rng):
        return ap.presets.triggering(8, 4, rng=rng)

    workloads = (
        lambda: [build(seed).run(1000).distinct for seed in range(500)],
        lambda: ap.sweep(build, {}, 500, 1000, lambda model: model.distinct, 1),
    )
    loop, sweep = (min(measure_cpu_seconds(workload) for _ in range(4)) for workload in workloads)
    yield "sweep of runs of 1,000 draws: CPU over a plain loop's", sweep / loop, "×", ""

    if find_spec("distributed"):
        for runs, ratio in measure_dask_ratios(build, [200, 1000 if quick else 5000]):
            yield f"{runs:,} runs of 1,000 draws: CPU on Dask over threads", ratio, "×", "≤ 1.5"

    for rho, nu, runs, draws in [(8, 4, 100, 10**6), (3, 4, 30, 10**6), (8, 4, 12, 10**7)]:
        runs = runs // 3 if quick else runs
        pairs = [
            [measure_ensemble_seconds(rho, nu, runs, draws, threads) for threads in (1, 2)]
            for _ in range(3)
        ]
        one, two = map(min, zip(*pairs, strict=True))
        label = f"ensemble, two cores over one: {runs} runs of {draws:.0e}, ρ={rho}, ν={nu}"
        yield label, one / two, "×", "≥ 1.8"

    runs = 50 if quick else 500
    studies = {"five regimes": [(1, 5), (2, 4), (3, 4), (4, 4), (8, 4)], "ρ=1, ν=5": [(1, 5)]}
    for name, urns in studies.items():
        start = time.perf_counter()
        peak = subprocess.check_output(
            [sys.executable, "-c", STUDY_SCRIPT.format(runs=runs, urns=urns)]
        )
        label = f"{runs} runs of 1e6 and taylor with both reshuffles, {name}"
        yield label, time.perf_counter() - start, "s", "< 60" if len(urns) > 1 else ""
        yield f"{label}: peak", int(peak) / 1e9, "GB", "< 2"
