"""Scores harder conditions: fewer cameras, a crowded start, a slow detector, and held-out simulated scenes."""

import argparse
import statistics
import subprocess
import tempfile
import tomllib
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from check import Metrics, evaluate_site

SEEDS = range(101, 107)
CROWDED_FRAME_NUMBERS = [150, 700]
# 10 s of PETS, at 7 fps.
CLIP_FRAME_COUNT = 70


def print_summary(condition: str, runs: Iterable[Metrics]) -> None:
    runs = list(runs)
    columns = {name: [run[name] for run in runs] for name in ("mota", "idf1", "person_idf1")}
    summaries = [
        f"{name} {statistics.fmean(values):.1f} ({min(values)} to {max(values)})" for name, values in columns.items()
    ]
    print(f"{condition}:", ", ".join(summaries), flush=True)


def extract_clip(scene_directory: Path, first_frame: int, output_directory: Path) -> Path:
    """Writes CLIP_FRAME_COUNT frames from `first_frame` as a new scene, and returns its site file."""
    (output_directory / "truth").mkdir(parents=True)
    for name in ("site.toml", "truth/scoring.toml"):
        (output_directory / name).write_text((scene_directory / name).read_text())
    trim = f"trim=start_frame={first_frame - 1}:end_frame={first_frame - 1 + CLIP_FRAME_COUNT},setpts=PTS-STARTPTS"
    for video in scene_directory.glob("*.mp4"):
        output_video = output_directory / video.name
        subprocess.run(["ffmpeg", "-v", "error", "-i", video, "-vf", trim, "-qp", "0", output_video], check=True)
    header, *rows = (scene_directory / "truth/ground.csv").read_text().splitlines()
    renumbered_rows = [(int(frame) - first_frame + 1, rest) for frame, rest in (row.split(",", 1) for row in rows)]
    clip_rows = [f"{frame},{rest}" for frame, rest in renumbered_rows if 1 <= frame <= CLIP_FRAME_COUNT]
    (output_directory / "truth/ground.csv").write_text("\n".join([header, *clip_rows]) + "\n")
    return output_directory / "site.toml"


def create_slow_detector_scene(pets_directory: Path, output_directory: Path) -> Path:
    """Writes a scene that uses DETR's detections on one frame in seven, and returns its site file."""
    output_directory.mkdir()
    for entry in pets_directory.iterdir():
        (output_directory / entry.name).symlink_to(entry.resolve())
    site_text = (pets_directory / "detr.toml").read_text()
    site_file = output_directory / "slow.toml"
    site_file.write_text(site_text.replace("[[camera]]", "[[camera]]\ndetect_every = 7"))
    return site_file


def evaluate_conditions(binary: Path, shared_directory: Path, work_directory: Path) -> None:
    evaluate_run = partial(evaluate_site, binary, shared_directory)

    def evaluate_simulation(*arguments: str) -> Metrics:
        scene_directory = work_directory / "simulated"
        subprocess.run([binary, "simulate", *arguments, "--out", scene_directory], check=True, capture_output=True)
        return evaluate_run(scene_directory / "site.toml")

    for scene in ("cmc2", "terrace"):
        site_file = shared_directory / "scenes" / scene / "site.toml"
        names = [camera["name"] for camera in tomllib.loads(site_file.read_text())["camera"]]
        subsets = [",".join(name for name in names if name != removed) for removed in names]
        runs = (evaluate_run(site_file, f"--cameras={subset}") for subset in subsets)
        print_summary(f"{scene}, one camera removed", runs)
    pets_directory = shared_directory / "scenes/pets-video"
    clips = (extract_clip(pets_directory, frame, work_directory / str(frame)) for frame in CROWDED_FRAME_NUMBERS)
    print_summary("crowded start", map(evaluate_run, clips))
    site_file = create_slow_detector_scene(pets_directory, work_directory / "slow")
    print_summary("DETR on one frame in seven", (evaluate_run(site_file, f"--seed={seed}") for seed in (1, 2, 3)))
    print_summary("no re-identification", [evaluate_run(pets_directory / "site.toml", "--set=remember_s=0")])
    for preset in ("plaza", "corridor"):
        print_summary(preset, (evaluate_simulation(preset, f"--seed={seed}") for seed in SEEDS))
    crowd_metrics = evaluate_simulation("plaza", f"--seed={SEEDS[0]}", "--people=45", "--seconds=20")
    print_summary("30 people per view", [crowd_metrics])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("shared", type=Path, help="the directory that contains scenes/ and tools/")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work_directory:
        evaluate_conditions(arguments.binary, arguments.shared, Path(work_directory))


if __name__ == "__main__":
    main()
