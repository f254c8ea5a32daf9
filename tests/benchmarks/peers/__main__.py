"""Runs the engines in turn, and prints the median of each figure and of Outlast's ratio to each peer.

`make peers ONLY="postgres restate tasks 5"` chooses engines, workloads and the number of rounds.
"""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

from tests.benchmarks import workloads
from tests.benchmarks.rig import BACKENDS, installed
from tests.support.programs import Postgres

HOME = Path(sys.prefix, "peers")  # which `make peers` fills
PATH = os.pathsep.join([*map(str, HOME.glob("node_modules/@restatedev/restate-server-*/bin")), os.environ["PATH"]])
FIGURES = {
    **dict.fromkeys(("tasks", "inside", "cases", "herd"), "per_s"),
    **{"wake": "p50_ms", "deadlines": "p99_ms", "parked": "bytes_each"},  # noqa: PIE800
}
RUNS = {
    **dict.fromkeys(BACKENDS, FIGURES.keys()),
    "restate": ("tasks", "inside", "cases", "herd"),
    **dict.fromkeys(("dbos", "temporal"), FIGURES.keys() - {"herd"}),
}
AIMS_OVER_RESTATE = {"tasks": 1.0, "inside": 1.5, "cases": 0.7, "herd": 1.0}  # scaled out


def measured(engine, workload):
    if engine in BACKENDS:
        with installed(engine) as rig:
            return asyncio.run(getattr(workloads, workload)(rig))
    if engine != "dbos":
        return of_a_peer(engine, workload)
    postgres = Postgres(durable=True)
    postgres.start()
    try:
        return of_a_peer(engine, workload, DATABASE_URL=postgres.url(postgres.new_database()))
    finally:
        postgres.remove()


def of_a_peer(engine, workload, **env):
    command = [HOME / "bin" / "python", Path(__file__).with_name(f"{engine}_peer.py"), workload]
    return json.loads(subprocess.check_output(command, env=os.environ | env | {"PATH": PATH}).splitlines()[-1])


def compare(chosen):
    engines = [engine for engine in RUNS if engine in chosen] or list(RUNS)
    if "temporal" in engines and not shutil.which("temporal"):
        return "Temporal's command line, `temporal`, is not on the PATH. Install it, or name the other engines."
    rounds, missed = next((int(word) for word in chosen if word.isdigit()), 3), []
    for workload in [workload for workload in FIGURES if workload in chosen] or FIGURES:
        figures = defaultdict(list)
        for engine in [engine for engine in engines if workload in RUNS[engine]] * rounds:
            found = measured(engine, workload)
            print(json.dumps({"engine": engine, "workload": workload, **found}), flush=True)
            figures[engine].append(found[FIGURES[workload]])
        ratios = {
            peer: round(median(ours / theirs for ours, theirs in zip(figures["postgres"], own, strict=True)), 2)
            for peer, own in figures.items()
            if peer not in BACKENDS and "postgres" in figures
        }
        medians = {engine: median(own) for engine, own in figures.items()}
        print(f"## {workload}, {FIGURES[workload]}: {medians}. Scaled out divided by each: {ratios}", flush=True)
        if "restate" in ratios and ratios["restate"] < AIMS_OVER_RESTATE[workload]:
            missed.append(f"{workload} is {ratios['restate']} of Restate, short of {AIMS_OVER_RESTATE[workload]}.")
    return "\n".join(missed) or None


if __name__ == "__main__":
    sys.exit(compare(sys.argv[1:]))
