//! The line-crossing counts of `crossview run`, compared with those of the ground-truth tracks.

use std::{collections::HashMap, path::Path};

use crossview_geometry::GroundPoint;
use crossview_site::{CountingLine, file::SiteFile};

use super::harness::write_site_file;
use crate::support::{
    build_crossview_command, find_public_scene, get_plaza_detections_directory, read_csv_rows, run_expecting_success,
};

/// The `from` and `to` points of a counting line, in metres.
type LineEndpoints = [[f64; 2]; 2];

const PLAZA_LINES: [LineEndpoints; 3] =
    [[[6.0, 0.0], [6.0, 15.0]], [[13.0, 0.0], [13.0, 15.0]], [[0.0, 7.0], [20.0, 7.0]]];
/// Three lines across the main walkway, then two across the side walkway.
const PETS_LINES: [LineEndpoints; 5] = [
    [[-13.0, -10.0], [4.0, -10.0]],
    [[-13.0, -7.0], [4.0, -7.0]],
    [[-13.0, -4.0], [4.0, -4.0]],
    [[-4.0, -13.0], [-4.0, 1.0]],
    [[-1.0, -13.0], [-1.0, 1.0]],
];

#[derive(Clone, Copy)]
struct Segment {
    from: GroundPoint,
    to: GroundPoint,
}

impl Segment {
    fn has_on_left(self, point: GroundPoint) -> bool {
        point.compute_orientation(self.from, self.to) > 0.0
    }

    fn intersects(self, other: Self) -> bool {
        self.has_on_left(other.from) != self.has_on_left(other.to)
            && other.has_on_left(self.from) != other.has_on_left(self.to)
    }
}

/// Totals over every pair of a line and a direction.
#[derive(Debug, Default)]
struct CrossingTotals {
    actual_count: usize,
    expected_count: usize,
    /// Σ |actual − expected| over the pairs, so that an excess in one cannot cancel a deficit in another.
    absolute_error: usize,
}

/// Returns the displacement of each ground-truth track between each two consecutive frames, without smoothing.
fn read_ground_truth_steps(scene_directory: &Path) -> Vec<Segment> {
    let mut previous_by_id = HashMap::new();
    let steps = read_csv_rows(&scene_directory.join("truth/ground.csv")).into_iter().filter_map(|row| {
        let [frame, x, y] = ["frame", "x", "y"].map(|column| row[column].parse::<f64>().unwrap());
        let to = GroundPoint { x, y };
        let (previous_frame, from) = previous_by_id.insert(row["id"].clone(), (frame, to))?;
        (frame - previous_frame == 1.0).then_some(Segment { from, to })
    });
    steps.collect()
}

/// Tracks the scene with `lines` into `work_directory`/run, and compares events.csv with the ground truth.
fn evaluate_crossings(scene_directory: &Path, lines: &[LineEndpoints], work_directory: &Path) -> CrossingTotals {
    let lines = lines.iter().map(|&[from, to]| CountingLine {
        name: format!("{from:?} to {to:?}"),
        from: from.into(),
        to: to.into(),
    });
    let site = SiteFile { lines: lines.collect(), ..SiteFile::read(&scene_directory.join("site.toml")).unwrap() };
    write_site_file(&site, work_directory);
    run_expecting_success(build_crossview_command(&["run", "site.toml", "--out=run"]).current_dir(work_directory));

    let events = read_csv_rows(&work_directory.join("run/events.csv"));
    let steps = read_ground_truth_steps(scene_directory);
    let mut totals = CrossingTotals::default();
    for CountingLine { name, from, to } in site.lines {
        let line = Segment { from, to };
        for (direction, ends_on_left) in [("in", true), ("out", false)] {
            let actual_count =
                events.iter().filter(|event| event["name"] == name && event["direction"] == direction).count();
            let expected_count = steps
                .iter()
                .filter(|&&step| line.intersects(step) && line.has_on_left(step.to) == ends_on_left)
                .count();
            println!("{name}, {direction}: counted {actual_count}, expected {expected_count}");
            totals.actual_count += actual_count;
            totals.expected_count += expected_count;
            totals.absolute_error += actual_count.abs_diff(expected_count);
        }
    }
    assert_eq!(totals.actual_count, events.len(), "events.csv has a row with an unknown line or direction");
    totals
}

fn evaluate_pets_crossings() -> CrossingTotals {
    let scene_directory = find_public_scene("pets-video").expect("SCENES must name a directory with pets-video");
    evaluate_crossings(&scene_directory, &PETS_LINES, tempfile::tempdir().unwrap().path())
}

#[test]
fn plaza_counts_per_line_and_direction_are_within_ten_percent_and_plots_are_drawn() {
    let directory = tempfile::tempdir().unwrap();
    let totals = evaluate_crossings(get_plaza_detections_directory(), &PLAZA_LINES, directory.path());
    assert!(totals.expected_count > 20 && totals.absolute_error * 10 <= totals.expected_count, "{totals:?}");
    for plot_path in ["run/trajectories.png", "run/heatmap.png"] {
        let plot = image::open(directory.path().join(plot_path)).unwrap().into_rgb8();
        let is_saturated = |pixel: &&image::Rgb<u8>| pixel.0.iter().max().unwrap() - pixel.0.iter().min().unwrap() > 70;
        assert!(plot.pixels().filter(is_saturated).count() > 1_000, "{plot_path}");
    }
}

#[test]
#[ignore = "run by `make accuracy`"]
fn public_pets_counts_per_line_and_direction_are_within_three_percent() {
    let totals = evaluate_pets_crossings();
    assert!(totals.absolute_error * 100 <= totals.expected_count * 3, "{totals:?}");
}
