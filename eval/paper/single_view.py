"""The single-camera baselines of the paper's tables I and II, initialised from each person's first box.

usage: single_view.py METHOD VIDEO TRUTH FRAME_COUNT CACHE_DIRECTORY

Prints the path of a CSV file of boxes in CACHE_DIRECTORY. The file is regenerated only if this script or its inputs
have changed. TRUTH provides the first boxes, and terminates a tracker when its person leaves the image.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
# A box is an array of left, top, width and height, in pixels.
FloatArray = NDArray[np.float64]

# OpenCV's Haar features need a box with at least this width and height.
MIN_BOX_SIZE_PX = 12


class Tracker(Protocol):
    def update_box(self, image: Image) -> FloatArray: ...


def compute_centre(box: FloatArray) -> FloatArray:
    return box[:2] + box[2:] / 2


def create_box(centre: FloatArray, size: FloatArray) -> FloatArray:
    return np.concatenate([centre - size / 2, size])


def translate_image(image: Image, shift_px: FloatArray) -> Image:
    transform = np.column_stack([np.eye(2), shift_px.round()])
    return np.asarray(cv2.warpAffine(image, transform, image.shape[1::-1], None, 0, cv2.BORDER_REPLICATE))


class OpenCvTracker:
    """One of OpenCV's trackers, with default parameters. When it reports failure, its previous box is reused."""

    def __init__(self, create_tracker: Callable[[], Any], image: Image, box: FloatArray) -> None:
        max_corner = np.array(image.shape[1::-1]) - 2
        size = np.clip(box[2:], MIN_BOX_SIZE_PX, max_corner - 1)
        self.box: FloatArray = np.concatenate([np.clip(box[:2], 1, max_corner - size), size]).round()
        self.tracker = create_tracker()
        self.tracker.init(image, tuple(self.box))

    def update_box(self, image: Image) -> FloatArray:
        succeeded, box = self.tracker.update(image)
        if succeeded:
            self.box = np.array(box, float)
        return self.box


class ParticleFilter:
    """A constant-velocity particle filter that positions an OpenCV tracker's search, and uses its box as measurement.

    The search window of an OpenCV tracker cannot be set, so the image is translated to put the predicted position at
    the centre of the tracker's box.
    """

    PARTICLE_COUNT = 500
    # Standard deviations per frame, as fractions of the first box's height.
    INITIAL_VELOCITY_SIGMA = 0.05
    ACCELERATION_SIGMA = 0.01
    POSITION_SIGMA = 0.02
    MEASUREMENT_SIGMA = 0.05

    def __init__(self, create_tracker: Callable[[], Any], image: Image, box: FloatArray) -> None:
        self.rng, self.size = np.random.default_rng(1), box[2:]
        self.positions = np.tile(compute_centre(box), (self.PARTICLE_COUNT, 1))
        self.velocities = self.sample_noise(self.INITIAL_VELOCITY_SIGMA)
        image_centre = np.array(image.shape[1::-1]) / 2
        centred_image = translate_image(image, image_centre - compute_centre(box))
        self.tracker = OpenCvTracker(create_tracker, centred_image, create_box(image_centre, self.size))

    def update_box(self, image: Image) -> FloatArray:
        self.velocities += self.sample_noise(self.ACCELERATION_SIGMA)
        predicted_positions = self.positions + self.velocities + self.sample_noise(self.POSITION_SIGMA)
        self.positions = np.clip(predicted_positions, 0, image.shape[1::-1])
        shift_px = compute_centre(self.tracker.box) - self.positions.mean(axis=0)
        measurement = compute_centre(self.tracker.update_box(translate_image(image, shift_px))) - shift_px
        # Student's t likelihood, for robustness to outliers: w ∝ (1 + |x − z|² / (ν σ²))^(−(ν + 2) / 2), with ν = 4.
        residuals = (self.positions - measurement) / (self.MEASUREMENT_SIGMA * self.size[1])
        weights = (1 + np.square(residuals).sum(axis=1) / 4) ** -3
        indices = self.rng.choice(self.PARTICLE_COUNT, self.PARTICLE_COUNT, p=weights / weights.sum())
        self.positions, self.velocities = self.positions[indices], self.velocities[indices]
        return create_box(self.positions.mean(axis=0), self.size)

    def sample_noise(self, relative_sigma: float) -> FloatArray:
        return self.rng.normal(0, relative_sigma * self.size[1], (self.PARTICLE_COUNT, 2))


class MeanShiftTracker:
    """Comaniciu, Ramesh and Meer's tracker, with 16 × 16 × 16 colour bins, the Epanechnikov kernel and three scales."""

    SCALES = (1.0, 0.9, 1.1)
    SCALE_LEARNING_RATE = 0.1
    MAX_ITERATIONS = 20
    # The kernel is sampled on a fixed grid, so that no scale is favoured for its number of pixels.
    GRID = np.stack(np.meshgrid(np.linspace(-0.5, 0.5, 20), np.linspace(-0.5, 0.5, 40)), axis=-1).reshape(-1, 2)
    KERNEL = np.maximum(1 - 4 * np.square(GRID).sum(axis=1), 0)

    def __init__(self, image: Image, box: FloatArray) -> None:
        self.box = box
        self.target_histogram = self.compute_histogram(self.sample_bins(image, compute_centre(box), box[2:]))

    def update_box(self, image: Image) -> FloatArray:
        modes = [(*self.find_mode(image, self.box[2:] * scale), scale) for scale in self.SCALES]
        _, centre, scale = max(modes, key=lambda mode: mode[0])
        self.box = create_box(centre, self.box[2:] * (1 + self.SCALE_LEARNING_RATE * (scale - 1)))
        return self.box

    def find_mode(self, image: Image, size: FloatArray) -> tuple[float, FloatArray]:
        """Returns the Bhattacharyya coefficient Σ √(p q) at the nearest mode, and the position of that mode.

        p is the candidate histogram and q the target's. Each iteration moves the centre to Σ w x / Σ w over the samples
        x in the kernel's support, where w = √(q / p) in the sample's bin.
        """
        centre = compute_centre(self.box)
        for _ in range(self.MAX_ITERATIONS):
            bins = self.sample_bins(image, centre, size)
            histogram = self.compute_histogram(bins)
            weights = (self.KERNEL > 0) * np.sqrt(self.target_histogram[bins] / np.maximum(histogram[bins], 1e-12))
            shift_px = size * (weights @ self.GRID) / max(weights.sum(), 1e-12)
            centre = centre + shift_px
            if np.hypot(*shift_px) < 0.5:
                break
        return float(np.sqrt(histogram * self.target_histogram).sum()), centre

    def sample_bins(self, image: Image, centre: FloatArray, size: FloatArray) -> NDArray[np.int64]:
        """Returns the colour bin index of the pixel at each point of GRID."""
        x, y = np.clip(centre + self.GRID * size, 0, np.array(image.shape[1::-1]) - 1).astype(int).T
        return np.asarray((image[y, x] // 16) @ np.array([256, 16, 1]))

    def compute_histogram(self, bins: NDArray[np.int64]) -> FloatArray:
        return np.asarray(np.bincount(bins, self.KERNEL, 4096) / self.KERNEL.sum())


METHODS: dict[str, Callable[[Image, FloatArray], Tracker]] = {
    "OAB": partial(OpenCvTracker, cv2.legacy.TrackerBoosting_create),
    "OAB-PF": partial(ParticleFilter, cv2.legacy.TrackerBoosting_create),
    "MS": MeanShiftTracker,
    "MIL": partial(OpenCvTracker, cv2.legacy.TrackerMIL_create),
    "MIL-PF": partial(ParticleFilter, cv2.legacy.TrackerMIL_create),
    "CSRT": partial(OpenCvTracker, cv2.legacy.TrackerCSRT_create),
}


def track_video(method: str, video_path: Path, truth: FloatArray, frame_count: int) -> Iterator[str]:
    """Yields the lines of the CSV file. `truth` holds MOTChallenge rows."""
    yield "frame,id,left,top,width,height"
    capture = cv2.VideoCapture(str(video_path))
    trackers: dict[int, Tracker] = {}
    for frame in range(1, frame_count + 1):
        image = capture.read()[1]
        true_boxes = {int(row[1]): row[2:6] for row in truth[truth[:, 0] == frame]}
        trackers = {person_id: tracker for person_id, tracker in trackers.items() if person_id in true_boxes}
        for person_id, tracker in trackers.items():
            yield f"{frame},{person_id}," + ",".join(f"{value:.1f}" for value in tracker.update_box(image))
        for person_id, box in true_boxes.items():
            if person_id not in trackers:
                trackers[person_id] = METHODS[method](image, box)


def main(method: str, video_path: str, truth_path: str, frame_count: str, cache_directory: str) -> None:
    cv2.setNumThreads(1)
    inputs = b"".join(Path(path).read_bytes() for path in (__file__, video_path, truth_path)) + cv2.__version__.encode()
    output_path = Path(cache_directory) / f"{method}-{frame_count}-{hashlib.sha256(inputs).hexdigest()[:16]}.csv"
    if not output_path.exists():
        truth = np.loadtxt(truth_path, delimiter=",", ndmin=2)
        lines = list(track_video(method, Path(video_path), truth, int(frame_count)))
        output_path.parent.mkdir(parents=True, exist_ok=True)
        output_path.write_text("\n".join(lines) + "\n")
    print(output_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
