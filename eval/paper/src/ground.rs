//! Table III: position error on the floor, against distributed filters that are tuned on each scene's ground truth.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
};

use crossview_eval::score::{GroundTrackTable, solve_max_weight_matching};

use crate::{
    filters::{Dataset, FilterParameters, Method},
    markdown::{print_header, print_row},
    runner::{ExperimentRunner, SEEDS},
    statistics::Statistics,
};

const METHODS: [(&str, Method); 4] =
    [("JPDA-KCF", Method::JpdaKcf), ("ICF-NN", Method::IcfNn), ("ICF-GT", Method::IcfGt), ("MTIC", Method::Mtic)];
/// The error of a person with no track, and the cap on any error, so that one lost track cannot dominate the mean.
const MAX_ERROR_M: f64 = 1.0;
const CELL_PRECISION: usize = 3;
const INITIAL_PARAMETERS: FilterParameters = FilterParameters {
    process_noise_density: 0.3,
    measurement_sigma_m: 0.15,
    range_sigma_m: 0.04,
    clutter_per_m2: 0.01,
    toe_offset_m: 0.15,
    min_score: 0.5,
    head_weight: 0.0,
};
/// Each function moves one parameter a step up (`sign` = 1) or down (`sign` = −1).
const SEARCH_STEPS: [fn(&mut FilterParameters, f64); 7] = [
    |parameters, sign| parameters.measurement_sigma_m *= 1.5_f64.powf(sign),
    |parameters, sign| parameters.process_noise_density *= 2.0_f64.powf(sign),
    |parameters, sign| parameters.toe_offset_m += 0.05 * sign,
    |parameters, sign| parameters.head_weight = (parameters.head_weight + 0.15 * sign).max(0.0),
    |parameters, sign| parameters.range_sigma_m *= 1.5_f64.powf(sign),
    |parameters, sign| parameters.min_score += 0.15 * sign,
    |parameters, sign| parameters.clutter_per_m2 *= 5.0_f64.powf(sign),
];
/// A step is accepted only if it reduces the mean error by at least this much.
const MIN_IMPROVEMENT_M: f64 = 2e-4;

pub fn print_table(runner: &ExperimentRunner) -> anyhow::Result<()> {
    let mut scenes: Vec<_> =
        ["cmc2", "wildtrack"].into_iter().filter_map(|name| Some((name, runner.find_public_scene(name)?))).collect();
    for preset in ["plaza", "corridor"] {
        scenes.push((preset, runner.simulate_scene(preset, SEEDS[0], &["--boxes"])?));
    }
    print_header(
        "Table III: mean ± standard deviation of the position error on the floor, in metres",
        METHODS.map(|(name, _)| name).iter().chain(&["Crossview"]),
    );
    for (name, scene_directory) in scenes {
        let dataset = Dataset::read_from_scene(&scene_directory)?;
        let mut cells = Vec::new();
        for (_, method) in METHODS {
            let compute_cell = || tune_baseline(&dataset, method).format_cell(CELL_PRECISION);
            cells.push(get_or_compute_cell(runner, &scene_directory, method, compute_cell)?);
        }
        let run_directory = runner.run_site(&scene_directory.join("site.toml"), &[])?;
        let tracks = GroundTrackTable::read_csv(&run_directory.join("ground.csv"))?;
        cells.push(compute_error_m(&dataset, &tracks).format_cell(CELL_PRECISION));
        print_row(name, cells);
    }
    Ok(())
}

/// Minimises the mean error by coordinate descent, until no step improves it. Returns the error at the minimum.
fn tune_baseline(dataset: &Dataset, method: Method) -> Statistics {
    let evaluate_parameters =
        |parameters: &FilterParameters| compute_error_m(dataset, &dataset.run_filter(method, parameters));
    let (mut best_parameters, mut best_error) = (INITIAL_PARAMETERS, evaluate_parameters(&INITIAL_PARAMETERS));
    let mut previous_parameters = None;
    while previous_parameters.replace(best_parameters) != Some(best_parameters) {
        for (apply_step, sign) in SEARCH_STEPS.iter().flat_map(|step| [(step, 1.0), (step, -1.0)]) {
            loop {
                let mut candidate = best_parameters;
                apply_step(&mut candidate, sign);
                let error = evaluate_parameters(&candidate);
                if error.mean > best_error.mean - MIN_IMPROVEMENT_M {
                    break;
                }
                (best_parameters, best_error) = (candidate, error);
            }
        }
    }
    eprintln!("{method:?}: {best_parameters:.3?}");
    best_error
}

/// The position error of everyone in the evaluation area. Each frame is matched independently, so ids are not scored.
fn compute_error_m(dataset: &Dataset, tracks: &GroundTrackTable) -> Statistics {
    let mut errors_m = Vec::new();
    for (&frame_number, people) in &dataset.truth.0 {
        let tracks = tracks.get_frame(frame_number);
        let compute_distance_m =
            |person_index: usize, track_index: usize| people[person_index].1.compute_distance(tracks[track_index].1);
        let compute_weight = |person_index, track_index| MAX_ERROR_M - compute_distance_m(person_index, track_index);
        let mut frame_errors_m = vec![MAX_ERROR_M; people.len()];
        for (person_index, track_index) in solve_max_weight_matching(people.len(), tracks.len(), compute_weight) {
            frame_errors_m[person_index] = compute_distance_m(person_index, track_index);
        }
        let scored = frame_errors_m.iter().zip(people).filter(|(_, person)| dataset.config.area.contains(person.1));
        errors_m.extend(scored.map(|(error_m, _)| error_m));
    }
    Statistics::from_values(&errors_m)
}

/// Caches the result of `compute_cell`, keyed by `method`, the baselines' source code and the scene's files.
fn get_or_compute_cell(
    runner: &ExperimentRunner,
    scene_directory: &Path,
    method: Method,
    compute_cell: impl Fn() -> String,
) -> anyhow::Result<String> {
    let mut hasher = DefaultHasher::new();
    let sources = [
        include_str!("association.rs"),
        include_str!("consensus.rs"),
        include_str!("filters.rs"),
        include_str!("ground.rs"),
        include_str!("statistics.rs"),
    ];
    sources.hash(&mut hasher);
    let entries = fs_err::read_dir(scene_directory)?.chain(fs_err::read_dir(scene_directory.join("truth"))?);
    let mut input_paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    input_paths.sort();
    input_paths.iter().for_each(|path| fs_err::read(path).ok().hash(&mut hasher));
    let cache_path = runner.get_cache_directory().join(format!("{method:?}-{:016x}.txt", hasher.finish()));
    if !cache_path.exists() {
        fs_err::create_dir_all(runner.get_cache_directory())?;
        fs_err::write(&cache_path, compute_cell())?;
    }
    Ok(fs_err::read_to_string(cache_path)?)
}
