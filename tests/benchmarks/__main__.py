"""Run the benchmarks: python -m tests.benchmarks [--quick] [--data DIR] [TOPIC ...]"""

import argparse
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

TOPICS = sorted(file.stem for file in Path(__file__).parent.glob("[a-z]*.py"))


def main():
    parser = argparse.ArgumentParser(description="Time every feature, beside its goal.")
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(TOPICS)}")
    parser.add_argument("--quick", action="store_true", help="small inputs only")
    parser.add_argument("--data", type=Path, default=os.environ.get("ADJPOSSIBLE_DATA"))
    options = parser.parse_args()
    if unknown := set(options.topics) - set(TOPICS):
        parser.error(f"no topic {', '.join(unknown)}; there are {', '.join(TOPICS)}")
    if len(options.topics) != 1:  # a process each, so that none warms or crowds another
        flags = ["--quick"] * options.quick + [f"--data={options.data}"] * bool(options.data)
        command = [sys.executable, "-m", "tests.benchmarks", *flags]
        return max(subprocess.call([*command, topic]) for topic in options.topics or TOPICS)
    [topic] = options.topics
    print(f"\n## {topic}\n\n| What | Measured | Goal |\n|---|---|---|")
    measure = import_module(f"tests.benchmarks.{topic}").measure
    for what, measured, unit, goal in measure(
        options.quick, options.data and options.data.resolve()
    ):
        print(f"| {what} | {float(f'{measured:.3g}'):g} {unit} | {goal} |", flush=True)
    return 0


sys.exit(main())
