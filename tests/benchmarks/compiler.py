"""How long hooks take to compile, to load from the cache, and to run once."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.compiler import cases
from tests.compiler.harness import Runner, compile_hook, make_strategy

HELPERS = "".join(
    f"""
def helper{index}(x, k, w):
    items = [x * {index + 1}, k, 0.5]
    total = 0
    for j in range(k % 4 + 1):
        items.append(math.log1p(j + x) / (1 + w[j]))
        if items[-1] > 2:
            total += items[-1] ** 0.5
        else:
            total -= min(j, x) * 0.1
    return max(total, 0) + sum(items) / len(items)
"""
    for index in range(8)
)
HOOKS = {
    "a formula": "self.rho / (1 + n) ** 0.3",
    "rng.poisson": "1 + rng.poisson(self.rho)",
    "a dict and scipy.special": "self.options['rho'] * special.expit(self.by_count.get(n, 0))",
    "np.exp and sum of 20 numbers": "np.exp(-self.w / t).sum()",
    "np.linalg.norm of two rows": "np.linalg.norm(self.grid[n % 3] - self.grid[1])",
    "80 lines of helpers, loops and lists": " + ".join(
        f"helper{index}(t, n, self.w)" for index in range(8)
    ),
}


def time_hook(name, call_count):
    """Return the CPU seconds to compile or load a hook after a first run, and those of a call."""
    runner, strategy = Runner(), make_strategy(HOOKS[name], HELPERS, **cases.make_attributes())
    start = time.process_time()
    hook = compile_hook(strategy)
    compile_seconds = time.process_time() - start
    runner.run_compiled(hook, 1, 3)
    start = time.process_time()
    runner.run_compiled(hook, 1, 3, call_count)
    return compile_seconds, (time.process_time() - start) / call_count


def measure(quick: bool, data: Path | None):
    with tempfile.TemporaryDirectory() as cache_directory:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory}
        for name in list(HOOKS)[: 1 if quick else None]:
            command = sys.executable, "-m", __name__, name, str(10**4 if quick else 10**6)
            (first, _), (cached, call) = (
                json.loads(subprocess.check_output(command, env=environment)) for _ in range(2)
            )
            yield f"compiling {name}", first, "s", "under 2"
            yield f"loading {name} from the cache", cached, "s", "under 0.2"
            yield f"one call of {name}", call * 1e9, "ns", ""


if __name__ == "__main__":
    print(json.dumps(time_hook(sys.argv[1], int(sys.argv[2]))))
