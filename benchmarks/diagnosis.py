"""How many planted faults ``diagnose`` finds, and how often it reports one in a healthy run.

Target: 9 in 10 faults found, and a finding in at most 1 in 20 healthy runs, on the held-out set.

Method: ``benchmarks.planted_faults`` lists the trainings. The rules were set on two tuning sets,
whose envs and seeds are not among the held-out ones. A fault is found if a finding is of a kind
that fits it. A run is healthy if nothing was planted in it, however little it learned. Each run is
diagnosed from its folder, with its env passed in, which is what a run in memory has.

Run with ``python -m benchmarks.diagnosis FOLDER [SET [ROUND ...]]``. Each round has its own seeds,
and takes about 20 minutes of one core. Trainings that are in the folder already are not repeated.
"""

import argparse
import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path

import mujoco

import nbviz
from benchmarks.planted_faults import FAULTS, SETUPS, cases, make_env, train


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("group", nargs="?", choices=SETUPS, default="held-out")
    parser.add_argument("rounds", nargs="*", type=int, default=[0, 1])
    given = parser.parse_args()
    mujoco.set_mju_user_warning(lambda _: None)  # It would print and file each NaN action.
    results = defaultdict(list)
    for case in cases(given.group, given.rounds):
        folder = given.folder / given.group / case.name
        if not (folder / "done").exists():
            train(case, folder)
            (folder / "done").touch()
        with warnings.catch_warnings(action="ignore"):
            diagnosis = nbviz.diagnose(folder, env=partial(make_env, case, evaluation=True))
        kinds = list(diagnosis.findings["kind"])
        hit = bool(FAULTS[case.fault].intersection(kinds) if case.fault else kinds)
        results[case.fault].append(hit)
        wrong = "" if hit == bool(case.fault) else "MISSED" if case.fault else "FALSE ALARM"
        print(f"{case.name:60}{wrong:12}{', '.join(kinds)}", flush=True)
    healthy = results.pop(None)
    results["all faults"] = [hit for hits in results.values() for hit in hits]
    for fault, hits in results.items():
        print(f"{fault:24}{sum(hits):4} of {len(hits)} found")
    print(f"{'healthy':24}{sum(healthy):4} of {len(healthy)} with a finding")


if __name__ == "__main__":
    main()
