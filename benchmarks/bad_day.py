"""The day on which one commit breaks everything, at a tenth of its size and at its full size, on simulated data.

    python benchmarks/bad_day.py [--baseline CHECKOUT] [--only WORD...]

Each case runs in a new process on an empty SQLite database, so its CPU seconds include the database's. The baseline is
another version, which then runs the same cases as the peer.
"""

import argparse
import multiprocessing
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

from scratch import machine, start_django

MODULES = ("bad_day_triage", "bad_day_volume", "first_sync")
"""Each has `CASES`: by label, a function that takes the scale and returns a line of results."""
SCALES = (1, 10)


def all_cases() -> dict[str, Callable[[int], str]]:
    """Return the cases of every module, by label."""
    return {label: case for name in MODULES for label, case in import_module(name).CASES.items()}


def measure(label: str, scale: int, checkout: Path) -> str:
    """Run one case with a checkout's code. Call it in a process that has not imported `hud` yet."""
    sys.path.insert(0, str(checkout))
    with tempfile.TemporaryDirectory() as folder:
        start_django(Path(folder))
        return all_cases()[label](scale)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--baseline", type=Path, metavar="CHECKOUT", help="another version, as the peer")
    parser.add_argument("--only", nargs="+", metavar="WORD", default=[""], help="the cases whose labels have one")
    parser.add_argument("--scales", type=int, nargs="+", choices=SCALES, default=SCALES, help="default: 1 10")
    options = parser.parse_args()
    checkouts = {"this version": Path(__file__).resolve().parents[1]}
    if options.baseline:
        checkouts["baseline"] = options.baseline.resolve()
    sys.stdout.reconfigure(line_buffering=True)
    print(f"Simulated data; {machine()}; times are CPU seconds")
    for label in all_cases():
        if any(word.lower() in label.lower() for word in options.only):
            print(f"\n{label}")
            for name, checkout in checkouts.items():
                for scale in options.scales:
                    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                        print(f"  {name:12} x{scale:<2} {pool.submit(measure, label, scale, checkout).result()}")


if __name__ == "__main__":
    main()
