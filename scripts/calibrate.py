"""Runs verify on right theories over many seeds, and counts the runs that fail."""

import argparse
import sys
from contextlib import suppress

import numpy as np

import eftsym

ACTIVATIONS = ("relu", "tanh", "gelu", "sigmoid", "x**3", "exp(x)", "sign(x)", "x*tanh(x)+sin(x)/3")
HIGHEST_RATE = 0.01


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/calibrate", description=__doc__)
    parser.add_argument("activations", nargs="*", default=ACTIVATIONS, metavar="ACT")
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--depth", type=int)
    for flag in ("--network", "--cw", "--cb"):
        parser.add_argument(flag)
    options = parser.parse_args()
    names = "width", "samples", "depth", "network", "cw", "cb"
    settings = {name: value for name in names if (value := getattr(options, name)) is not None}
    print("| Activation | False alarms | Checks a run | Spread of z | Largest z |\n|---|---|---|---|---|")
    alarms = total = 0
    for activation in options.activations:
        runs = []
        for seed in range(options.seeds):
            with suppress(eftsym.UndecidedError):  # A network may be too noisy at this width, which is no alarm.
                runs.append(eftsym.verify(activation, seed=seed, **settings))
        if not runs:
            print(f"| {activation} | undecided | | | |", flush=True)
            continue
        scores = np.array([check.z for run in runs for check in run.checks])
        failed = sum(not run.passed for run in runs)
        alarms, total = alarms + failed, total + len(runs)
        spread, largest = np.sqrt(np.mean(scores**2)), np.abs(scores).max()
        print(
            f"| {activation} | {failed} of {len(runs)} | {len(scores) // len(runs)} | {spread:.2f} | {largest:.2f} |",
            flush=True,
        )
    print(f"\n{alarms} false alarms in {total} runs: {alarms / max(total, 1):.2%}, sampled.")
    return int(alarms >= HIGHEST_RATE * total)


if __name__ == "__main__":
    sys.exit(main())
