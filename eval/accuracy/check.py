"""Runs and scores the public scenes, and fails if a metric is outside its bounds in baseline.toml."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

BASELINE_PATH = Path(__file__).with_name("baseline.toml")

Metrics = dict[str, float]


def evaluate_site(binary: Path, shared_directory: Path, site_file: Path, *options: str) -> Metrics:
    """Runs `crossview run` with `options`, and scores its output with tools/score.py in `shared_directory`."""
    protocol = "boxes" if "first_boxes" in site_file.read_text() else "ground"
    with tempfile.TemporaryDirectory() as temporary_directory:
        run_directory = Path(temporary_directory) / "run"
        run_command: list[str | Path] = [binary, "run", site_file, "--out", run_directory, *options]
        subprocess.run(run_command, check=True, stdout=subprocess.DEVNULL)
        scorer = [shared_directory / "tools/py", shared_directory / "tools/score.py"]
        metrics: Metrics = json.loads(subprocess.check_output([*scorer, protocol, site_file.parent, run_directory]))
    return metrics


def find_violations(metrics: Metrics, bounds: dict[str, Metrics]) -> list[str]:
    too_low = [(name, "below the minimum", limit) for name, limit in bounds["min"].items() if metrics[name] < limit]
    max_bounds = bounds.get("max", {})
    too_high = [(name, "above the maximum", limit) for name, limit in max_bounds.items() if metrics[name] > limit]
    return [f"{name} is {metrics[name]:g}, {relation} of {limit}" for name, relation, limit in too_low + too_high]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("shared", type=Path, help="the directory that contains scenes/ and tools/")
    parser.add_argument("--seeds", type=int, default=3, help="average over the seeds from 1 to this")
    arguments = parser.parse_args()

    failures = []
    for site, bounds in tomllib.loads(BASELINE_PATH.read_text()).items():
        site_file, seeds = arguments.shared / "scenes" / site, range(1, arguments.seeds + 1)
        runs = [evaluate_site(arguments.binary, arguments.shared, site_file, f"--seed={seed}") for seed in seeds]
        means = {name: statistics.fmean(run[name] for run in runs) for name in runs[0]}
        print(f"{site}:", ", ".join(f"{name} {round(value, 3):g}" for name, value in means.items()), flush=True)
        failures += [f"{site}: {violation}" for violation in find_violations(means, bounds)]
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
