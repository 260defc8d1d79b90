"""Runs verify on right theories over many seeds, and counts the runs that fail."""

import argparse
import sys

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
    options = parser.parse_args()
    print("| Activation | False alarms | Checks a run | Spread of z | Largest z |\n|---|---|---|---|---|")
    alarms = 0
    for activation in options.activations:
        runs = [
            eftsym.verify(activation, width=options.width, samples=options.samples, seed=seed)
            for seed in range(options.seeds)
        ]
        scores = np.array([[check.z for check in run.checks] for run in runs])
        failed = sum(not run.passed for run in runs)
        alarms += failed
        spread, largest = np.sqrt(np.mean(scores**2)), np.abs(scores).max()
        print(
            f"| {activation} | {failed} of {len(runs)} | {scores.shape[1]} | {spread:.2f} | {largest:.2f} |", flush=True
        )
    total = options.seeds * len(options.activations)
    print(f"\n{alarms} false alarms in {total} runs: {alarms / total:.2%}, sampled.")
    return int(alarms / total >= HIGHEST_RATE)


if __name__ == "__main__":
    sys.exit(main())
