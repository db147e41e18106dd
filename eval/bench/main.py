"""Benchmarks the binary's commands. Each ratio compares two measurements from the same invocation."""

import argparse
import tempfile
from pathlib import Path

import node_cost
import site_scaling
from harness import Harness

BENCHMARKS = {
    "pets": node_cost.measure_pets,
    "wildtrack": node_cost.measure_wildtrack,
    "full_hd": node_cost.measure_full_hd,
    "empty": node_cost.measure_empty_scene,
    "crowds": node_cost.measure_crowds,
    "live": node_cost.measure_real_time,
    "growth": site_scaling.measure_node_scaling,
    "tools": site_scaling.measure_command_scaling,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("shared", type=Path, help="the directory that contains scenes/ and tools/; it need not exist")
    parser.add_argument("--only", nargs="*", choices=list(BENCHMARKS), help="the benchmarks to run (default: all)")
    arguments = parser.parse_args()
    for name, run_benchmark in BENCHMARKS.items():
        if name in (arguments.only or BENCHMARKS):
            with tempfile.TemporaryDirectory() as work_directory:
                print(f"{name}:", flush=True)
                for line in run_benchmark(Harness(arguments.binary, arguments.shared, Path(work_directory))):
                    print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
