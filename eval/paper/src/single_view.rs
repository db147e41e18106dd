//! Tables I and II: tracking from first boxes, against the single-camera baselines in `single_view.py`.

use std::process::Command;

use crossview_eval::score::BoxScore;

use crate::{
    markdown::{print_header, print_row},
    runner::{Clip, ExperimentRunner, SEEDS, run_command},
};

const METHODS: [&str; 6] = ["OAB", "OAB-PF", "MS", "MIL", "MIL-PF", "CSRT"];
/// 40 s. The baselines take minutes for these frames, and a longer clip would only let them drift further.
const PETS_FRAME_COUNT: u64 = 280;
/// Debian's interpreter, which can import the python3-opencv package.
const PYTHON_PATH: &str = "/usr/bin/python3";

pub fn print_tables(runner: &ExperimentRunner) -> anyhow::Result<()> {
    let clips = [
        Some(runner.simulate_clip("plaza", SEEDS[0])?),
        runner.find_pets_clip(PETS_FRAME_COUNT),
        Some(runner.simulate_clip("corridor", SEEDS[0])?),
    ];
    let mut rows = Vec::new();
    for clip in clips.iter().flatten() {
        let baseline_scores = METHODS.iter().map(|method| evaluate_baseline(runner, clip, method));
        let scores = baseline_scores.chain([runner.evaluate_first_box_tracking(clip, &[])]);
        rows.push((clip.name, scores.collect::<Result<Vec<_>, _>>()?));
    }
    let print_table = |title: &str, format_cell: fn(&BoxScore) -> String| {
        print_header(title, METHODS.iter().chain(&["Crossview"]));
        rows.iter().for_each(|(name, scores)| print_row(name, scores.iter().map(format_cell)));
    };
    print_table("Table I: RMS centre error, in pixels", |score| format!("{:.0}", score.compute_centre_rmse_px()));
    print_table("Table II: mean VOC overlap", |score| format!("{:.2}", score.compute_mean_iou()));
    Ok(())
}

fn evaluate_baseline(runner: &ExperimentRunner, clip: &Clip, method: &str) -> anyhow::Result<BoxScore> {
    clip.score_boxes(|camera| {
        let mut command = Command::new(PYTHON_PATH);
        command.args([concat!(env!("CARGO_MANIFEST_DIR"), "/single_view.py"), method]);
        command.args([clip.directory.join(format!("{camera}.mp4")), clip.get_truth_path(camera)]);
        command.arg(clip.frame_count.to_string()).arg(runner.get_cache_directory());
        Ok(run_command(&mut command)?.trim().into())
    })
}
