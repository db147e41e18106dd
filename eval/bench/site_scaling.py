"""Benchmarks of how a node, and the commands that read a whole site, scale with the size of the site."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness import Harness, RunResult, measure_command_cpu_s, read_csv_rows

# 12 is the smallest grid near 10 in which a node has neighbours on every side.
CAMERA_COUNTS = [10, 12, 100]
REAL_TIME_DURATION_S = 30
MATCH_RADIUS_M = 1.0
MIN_TRAJECTORY_SPAN_M = 50.0
# A trajectory keeps its id if one track id matches more than this fraction of its frames.
MIN_DOMINANT_ID_FRACTION = 0.95
# A person who walks alone has another within MATCH_RADIUS_M for less than this fraction of their trajectory.
MAX_SOLO_ACCOMPANIED_FRACTION = 0.25

Position = tuple[float, ...]


class TrajectoryPoint(NamedTuple):
    position: Position
    track_id: str | None
    is_accompanied: bool


class TrajectoryStatistics(NamedTuple):
    dominant_id_fraction: float
    accompanied_fraction: float


def measure_node_scaling(harness: Harness) -> Iterator[str]:
    for camera_count in CAMERA_COUNTS:
        warehouse = f"warehouse --seed 77 --boxes --cameras {camera_count}"
        # In real time each node wakes once per frame, as on a real site, however many nodes run on this host.
        scene, _ = harness.simulate_scene(f"{warehouse} --seconds {REAL_TIME_DURATION_S} --fps 4")
        yield from report_interior_nodes(harness.run_site(scene / "site.toml", "--real-time"))
        scene, _ = harness.simulate_scene(f"{warehouse} --seconds 120 --fps 5")
        run = harness.run_site(scene / "site.toml")
        if harness.has_shared_tools():
            metrics = harness.run_shared_tool("score.py", "ground", scene, run.directory)
            yield f"  MOTA {metrics['mota']}, IDF1 {metrics['idf1']}"
        yield from report_id_consistency(evaluate_long_trajectories(scene, run))


def report_interior_nodes(run: RunResult) -> Iterator[str]:
    """Reports the mean cost of the nodes that have the most neighbours."""
    max_degree = max(len(node["bytes_sent_to"]) for node in run.nodes.values())
    nodes = [node for node in run.nodes.values() if len(node["bytes_sent_to"]) == max_degree]
    cpu_s = statistics.fmean(node["cpu_s"] for node in nodes)
    startup_s = statistics.fmean(node["cpu_by_stage_s"]["start"] for node in nodes)
    memory_mb = statistics.fmean(node["peak_memory_bytes"] for node in nodes) / 1e6
    kbit_s = statistics.fmean(sum(node["bytes_sent"].values()) for node in nodes) * 8 / REAL_TIME_DURATION_S / 1000
    yield f"{len(run.nodes)} nodes, of which {len(nodes)} have {max_degree} neighbours. Each of those uses:"
    yield f"  {cpu_s:.3f} CPU-s ({startup_s:.3f} to start), {memory_mb:.0f} MB and {kbit_s:.1f} kbit/s"


def report_id_consistency(trajectories: list[TrajectoryStatistics]) -> Iterator[str]:
    def format_consistent_count(subset: list[TrajectoryStatistics]) -> str:
        count = sum(trajectory.dominant_id_fraction > MIN_DOMINANT_ID_FRACTION for trajectory in subset)
        return f"{count} of {len(subset)}"

    if not trajectories:
        return
    yield (
        f"  {format_consistent_count(trajectories)} trajectories that span {MIN_TRAJECTORY_SPAN_M:.0f} m"
        f" keep one id for over {MIN_DOMINANT_ID_FRACTION:.0%} of their frames"
    )
    solo = [entry for entry in trajectories if entry.accompanied_fraction < MAX_SOLO_ACCOMPANIED_FRACTION]
    yield (
        f"  {format_consistent_count(solo)} do so among those with another person within {MATCH_RADIUS_M:.0f} m"
        f" for under {MAX_SOLO_ACCOMPANIED_FRACTION:.0%} of their frames"
    )


def read_positions(path: Path) -> dict[int, dict[str, Position]]:
    """Reads a ground.csv, keyed by frame number and then by id."""
    frames: dict[int, dict[str, Position]] = defaultdict(dict)
    for row in read_csv_rows(path):
        frames[int(row["frame"])][row["id"]] = (float(row["x"]), float(row["y"]))
    return frames


def evaluate_long_trajectories(scene_directory: Path, run: RunResult) -> list[TrajectoryStatistics]:
    """Evaluates each contiguous ground-truth trajectory that gets more than MIN_TRAJECTORY_SPAN_M from its start."""
    tracks = read_positions(run.directory / "ground.csv")
    trajectories: dict[tuple[str, int], list[TrajectoryPoint]] = defaultdict(list)
    frame_counts: Counter[str] = Counter()
    for frame, people in read_positions(scene_directory / "truth/ground.csv").items():
        for person_id, position in people.items():
            candidates = ((math.dist(position, other), track_id) for track_id, other in tracks[frame].items())
            distance_m, nearest_id = min(candidates, default=(math.inf, None))
            is_accompanied = sum(math.dist(position, other) < MATCH_RADIUS_M for other in people.values()) > 1
            frame_counts[person_id] += 1
            point = TrajectoryPoint(position, nearest_id if distance_m < MATCH_RADIUS_M else None, is_accompanied)
            # The number of frames in which the person was absent is constant along one contiguous trajectory.
            trajectories[person_id, frame - frame_counts[person_id]].append(point)
    long_trajectories = [points for points in trajectories.values() if compute_span_m(points) > MIN_TRAJECTORY_SPAN_M]
    return [compute_statistics(points) for points in long_trajectories]


def compute_statistics(points: list[TrajectoryPoint]) -> TrajectoryStatistics:
    dominant_id_count = max(Counter(point.track_id for point in points if point.track_id).values(), default=0)
    accompanied_fraction = statistics.fmean(point.is_accompanied for point in points)
    return TrajectoryStatistics(dominant_id_count / len(points), accompanied_fraction)


def compute_span_m(points: list[TrajectoryPoint]) -> float:
    return max(math.dist(points[0].position, point.position) for point in points)


def measure_command_scaling(harness: Harness) -> Iterator[str]:
    def format_scaling(label: str, small_s: float, large_s: float) -> str:
        return f"{label}: {small_s:.2f} CPU-s, and {large_s / small_s:.1f} times that for ten times the input"

    def measure_site_command_s(command: str, scene_directory: Path, *options: str) -> float:
        return measure_command_cpu_s(harness.binary, command, scene_directory / "site.toml", *options)

    plaza = "plaza --seed 77 --cameras 2 --people 4"
    scenes = [harness.simulate_scene(f"{plaza} --seconds {duration_s}") for duration_s in (20, 200)]
    yield format_scaling("simulate, 20 s of two videos", *(cpu_s for _, cpu_s in scenes))
    options = ["--camera=cam2", "--from=cam1", "--overwrite"]
    calibrate_s = [measure_site_command_s("calibrate", scene, *options) for scene, _ in scenes]
    yield format_scaling("calibrate --from, on those", *calibrate_s)
    warehouse = "warehouse --seed 77 --boxes --seconds 10"
    scenes = [harness.simulate_scene(f"{warehouse} --cameras {camera_count}") for camera_count in (100, 1000)]
    yield format_scaling("simulate, boxes of 100 cameras", *(cpu_s for _, cpu_s in scenes))
    yield format_scaling("check, on those", *(measure_site_command_s("check", scene) for scene, _ in scenes))
