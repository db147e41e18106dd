"""Benchmarks of a node's cost as a function of its input."""

from collections.abc import Iterator
from pathlib import Path

from harness import Harness, RunResult, measure_decoding_cpu_s

CSRT_FRAME_COUNT = "100"
REPETITION_COUNT = 3
FULL_HD_SCENE = "plaza --seed 77 --size 1920x1080 --fps 25"
# The stages whose cost is proportional to the number of people.
PER_PERSON_STAGES = ["appearance", "estimate", "learn"]


def compare_with_baseline(harness: Harness, site_file: Path) -> tuple[RunResult, float]:
    """Alternates Crossview with the centralised baseline. Returns Crossview's fastest run and the baseline's CPU time.

    Each result is the minimum over the repetitions, because contention on a shared host can only add time.
    """
    runs, baseline_cpu_s = [], []
    for _ in range(REPETITION_COUNT):
        runs.append(harness.run_site(site_file))
        baseline_result = harness.run_shared_tool("peer_central.py", site_file, harness.allocate_directory())
        baseline_cpu_s.append(baseline_result["cpu_s"])
    return min(runs, key=lambda run: run.cpu_s), min(baseline_cpu_s)


def measure_pets(harness: Harness) -> Iterator[str]:
    if not harness.has_shared_tools():
        return
    scene = harness.shared_directory / "scenes/pets-video"
    run, baseline_s = compare_with_baseline(harness, scene / "site.toml")
    decoding_s = min(measure_decoding_cpu_s(scene) for _ in range(REPETITION_COUNT))
    yield f"all processes: {run.cpu_s:.2f} CPU-s, {run.cpu_s / baseline_s:.2f} of the baseline's {baseline_s:.2f}"
    yield f"{run.cpu_s / decoding_s:.2f} times decoding alone, which takes {decoding_s:.2f}"
    yield f"by stage: {run.format_stages()}"
    person_ms = 1000 * sum(run.sum_cpu_by_stage_s()[stage] for stage in PER_PERSON_STAGES) / run.count_track_rows()
    csrt_directory = harness.allocate_directory()
    csrt_result = harness.run_shared_tool("peer_opencv.py", "csrt", scene, csrt_directory, CSRT_FRAME_COUNT)
    speedup = csrt_result["ms_per_person_frame"] / person_ms
    yield f"appearance and filters: {person_ms:.3f} ms per person per frame, 1/{speedup:.0f} of CSRT's"
    link_bytes = max(sum(link.values()) for node in run.nodes.values() for link in node["bytes_sent_to"].values())
    link_kbit_s = 8 * link_bytes / run.footage_s / 1000
    yield f"busiest link: {link_kbit_s:.0f} kbit/s; largest node: {run.get_peak_memory_mb():.0f} MB"


def measure_wildtrack(harness: Harness) -> Iterator[str]:
    if not harness.has_shared_tools():
        return
    run, baseline_s = compare_with_baseline(harness, harness.shared_directory / "scenes/wildtrack/site.toml")
    max_node_s = max(node["cpu_s"] for node in run.nodes.values())
    yield f"busiest node: {max_node_s:.2f} CPU-s, {max_node_s / baseline_s:.2f} of the baseline's {baseline_s:.2f}"
    yield f"by stage, over {len(run.nodes)} nodes: {run.format_stages()}"


def measure_full_hd(harness: Harness) -> Iterator[str]:
    for camera_count, duration_s in [(2, 6), (1, 60)]:
        options = f"--people 36 --cameras {camera_count} --seconds {duration_s}"
        scene = harness.simulate_h264_scene(f"{FULL_HD_SCENE} {options}")
        run, decoding_s = harness.run_site(scene / "site.toml"), measure_decoding_cpu_s(scene)
        people_per_view, memory_mb = run.compute_people_per_view(), run.get_peak_memory_mb()
        yield f"{camera_count} × {duration_s} s, {people_per_view:.0f} people per view: {memory_mb:.0f} MB per node"
        cpu_ratio = run.sum_cpu_after_decoding_s() / decoding_s
        yield f"  after decoding: {cpu_ratio:.2f} of decoding alone, which takes {decoding_s:.2f}"
        yield f"  by stage: {run.format_stages()}"


def measure_empty_scene(harness: Harness) -> Iterator[str]:
    for image_size, duration_s in [("1920x1080", 30), ("640x480", 120)]:
        options = f"--size {image_size} --fps 25 --people 0 --cameras 1 --seconds {duration_s}"
        scene = harness.simulate_h264_scene(f"plaza --seed 77 {options}")
        run, decoding_s = harness.run_site(scene / "site.toml"), measure_decoding_cpu_s(scene)
        cpu_ratio = run.cpu_s / decoding_s
        yield f"{image_size}: all processes take {cpu_ratio:.2f} times decoding alone, which takes {decoding_s:.2f}"
        yield f"  by stage: {run.format_stages()}"


def measure_crowds(harness: Harness) -> Iterator[str]:
    for options in ["--boxes --cameras 4 --seconds 20", "--size 1280x720 --cameras 2 --seconds 10"]:
        scenes = [harness.simulate_scene(f"plaza --seed 77 {options} --people {count}")[0] for count in (28, 280)]
        sparse, dense = [harness.run_site(scene / "site.toml") for scene in scenes]
        tracked = f"{dense.compute_people_per_view():.0f} against {sparse.compute_people_per_view():.0f}"
        yield f"{options}, 280 people against 28, with {tracked} tracked per view:"
        memory_ratio = dense.get_peak_memory_mb() / sparse.get_peak_memory_mb()
        yield f"  {dense.cpu_s / sparse.cpu_s:.1f} times the CPU time, {memory_ratio:.1f} times the memory"
        cpu_ratio = dense.sum_cpu_after_decoding_s() / sparse.sum_cpu_after_decoding_s()
        yield f"  {cpu_ratio:.1f} times the CPU time after decoding"
        yield f"  by stage, 28 people: {sparse.format_stages()}"
        yield f"  by stage, 280 people: {dense.format_stages()}"


def measure_real_time(harness: Harness) -> Iterator[str]:
    duration_s = 10
    for arguments in ["plaza --seed 77", f"{FULL_HD_SCENE} --people 36"]:
        scene = harness.simulate_h264_scene(f"{arguments} --cameras 2 --seconds {duration_s}")
        run = harness.run_site(scene / "site.toml", "--real-time")
        keys = ("cpu_s", "dropped_frames", "latency_p99_ms")
        cpu_s, dropped_count, latency_ms = (max(node[key] for node in run.nodes.values()) for key in keys)
        yield f"{arguments}: a node uses {cpu_s / duration_s:.2f} of a core, and drops {dropped_count} frames"
        yield f"  99th percentile latency from decoded frame to tracks: {latency_ms} ms"
