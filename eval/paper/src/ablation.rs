//! Disables each component of the paper's method in turn, both with the detector and from first boxes alone.

use crossview_eval::score::TrackingMetrics;

use crate::{
    markdown::{print_header, print_row},
    runner::{Clip, ExperimentRunner, SEEDS},
    statistics::Statistics,
};

/// The boolean setting of each component.
const SETTINGS: [&str; 5] =
    ["global_appearance", "local_filter", "interaction", "scene_prior", "neighbour_measurements"];
/// The title and the number of decimal digits of each column.
const COLUMNS: [(&str, usize); 4] = [("MOTA", 1), ("IDF1", 1), ("Error, cm", 1), ("VOC from first boxes", 3)];

pub fn print_tables(runner: &ExperimentRunner) -> anyhow::Result<()> {
    if let Some(pets_clip) = runner.find_pets_clip(u64::MAX) {
        print_table(runner, &[&pets_clip; SEEDS.len()])?;
    }
    let plaza_clips = SEEDS.iter().map(|&seed| runner.simulate_clip("plaza", seed)).collect::<Result<Vec<_>, _>>()?;
    print_table(runner, &plaza_clips.iter().collect::<Vec<_>>())
}

/// Runs each of `clips` with a different tracker seed.
fn print_table(runner: &ExperimentRunner, clips: &[&Clip]) -> anyhow::Result<()> {
    let title = format!("Ablation on {}: mean ± standard deviation over {} seeds", clips[0].name, clips.len());
    print_header(&title, COLUMNS.map(|(title, _)| title));
    for disabled_setting in [None].into_iter().chain(SETTINGS.map(Some)) {
        let mut results = Vec::new();
        for (clip, seed) in clips.iter().zip(1..) {
            let disable_option = disabled_setting.map(|setting| format!("--set={setting}=false"));
            let options: Vec<String> = disable_option.into_iter().chain([format!("--seed={seed}")]).collect();
            let run_directory = runner.run_site(&clip.directory.join("site.toml"), &options)?;
            let metrics = TrackingMetrics::evaluate_run(&clip.directory, &run_directory)?;
            let mean_iou = runner.evaluate_first_box_tracking(clip, &options)?.compute_mean_iou();
            results.push([metrics.mota, metrics.idf1, 100.0 * metrics.mean_error_m, mean_iou]);
        }
        let cells = COLUMNS.into_iter().enumerate().map(|(column, (_, precision))| {
            let values: Vec<f64> = results.iter().map(|result| result[column]).collect();
            Statistics::from_values(&values).format_cell(precision)
        });
        print_row(&disabled_setting.map_or("All enabled".to_owned(), |setting| format!("No `{setting}`")), cells);
    }
    Ok(())
}
