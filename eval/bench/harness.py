"""Runs the binary and measures its resource use."""

import csv
import json
import resource
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2

# A typical IP camera's stream: H.264 at 4 Mbit/s, with no B-frames and a key frame every two seconds at 25 fps.
IP_CAMERA_ENCODER_OPTIONS = "-c:v libx264 -preset veryfast -bf 0 -g 50 -b:v 4M -pix_fmt yuv420p".split()


def get_children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_command_cpu_s(*command: str | Path) -> float:
    """Returns the CPU time of `command` and all its child processes."""
    start_s = get_children_cpu_s()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return get_children_cpu_s() - start_s


def measure_decoding_cpu_s(scene_directory: Path) -> float:
    """Returns the CPU time to decode a scene's videos with the OpenCV build that the node uses."""
    start_s = time.process_time()
    for video in scene_directory.glob("*.mp4"):
        capture, image, has_frame = cv2.VideoCapture(str(video)), None, True
        while has_frame:
            has_frame, image = capture.read(image)
    return time.process_time() - start_s


def read_csv_rows(path: Path) -> list[dict[str, str]]:
    with path.open() as file:
        return list(csv.DictReader(file))


@dataclass
class RunResult:
    """The output of one `crossview run`. `nodes` maps each camera name to its entry in summary.json."""

    directory: Path
    cpu_s: float
    footage_s: float
    nodes: dict[str, Any]

    def sum_cpu_by_stage_s(self) -> dict[str, float]:
        stages = next(iter(self.nodes.values()))["cpu_by_stage_s"]
        return {stage: sum(node["cpu_by_stage_s"][stage] for node in self.nodes.values()) for stage in stages}

    def sum_cpu_after_decoding_s(self) -> float:
        return sum(cpu_s for stage, cpu_s in self.sum_cpu_by_stage_s().items() if stage not in ("start", "capture"))

    def get_peak_memory_mb(self) -> float:
        return float(max(node["peak_memory_bytes"] for node in self.nodes.values()) / 1e6)

    def count_track_rows(self) -> int:
        return sum(len(read_csv_rows(self.directory / f"{camera}.csv")) for camera in self.nodes)

    def compute_people_per_view(self) -> float:
        return self.count_track_rows() / int(sum(node["frames"] for node in self.nodes.values()))

    def format_stages(self) -> str:
        return ", ".join(f"{stage} {cpu_s:.2f}" for stage, cpu_s in self.sum_cpu_by_stage_s().items())


@dataclass
class Harness:
    binary: Path
    shared_directory: Path
    work_directory: Path
    directory_count: int = 0

    def allocate_directory(self) -> Path:
        """Returns an unused path in `work_directory`, without creating it."""
        self.directory_count += 1
        return self.work_directory / str(self.directory_count)

    def simulate_scene(self, arguments: str) -> tuple[Path, float]:
        """Returns the scene's directory, and the CPU time of `crossview simulate`."""
        directory = self.allocate_directory()
        return directory, measure_command_cpu_s(self.binary, "simulate", *arguments.split(), "--out", directory)

    def simulate_h264_scene(self, arguments: str) -> Path:
        """Simulates a scene, and re-encodes its videos with IP_CAMERA_ENCODER_OPTIONS."""
        directory, _ = self.simulate_scene(arguments)
        encoded_video = directory / "h264.mp4"
        for video in list(directory.glob("*.mp4")):
            subprocess.run(
                ["ffmpeg", "-v", "error", "-i", video, *IP_CAMERA_ENCODER_OPTIONS, encoded_video], check=True
            )
            encoded_video.replace(video)
        return directory

    def run_site(self, site_file: Path, *options: str) -> RunResult:
        directory = self.allocate_directory()
        cpu_s = measure_command_cpu_s(self.binary, "run", site_file, "--out", directory, *options)
        summary = json.loads((directory / "summary.json").read_text())
        return RunResult(directory, cpu_s, summary["footage_s"], summary["nodes"])

    def has_shared_tools(self) -> bool:
        return (self.shared_directory / "tools").is_dir()

    def run_shared_tool(self, script: str, *arguments: str | Path) -> Any:
        """Runs `script` from tools/ in `shared_directory`, and returns its parsed JSON output."""
        tools_directory = self.shared_directory / "tools"
        return json.loads(subprocess.check_output([tools_directory / "py", tools_directory / script, *arguments]))
