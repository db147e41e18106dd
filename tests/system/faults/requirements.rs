//! The requirements in docs/reference/faults.md, on the virtual clock. Each check prints its rows of that table.

use std::ops::Range;

use crossview_sim::{Preset, Scenario};

use super::{
    cluster_output::MAX_LATENCY_S,
    dataset::Dataset,
    fault_schedule::{ClockStep, FaultSchedule, Outage, Partition},
    virtual_cluster::simulate_cluster,
};
use crate::support::find_public_scene;

const SEEDS: [u64; 3] = [1, 2, 3];
const PRESETS: [Preset; 2] = [Preset::Plaza, Preset::Warehouse];
const PARTITION_INTERVAL_S: Range<f64> = 20.0..40.0;
const OUTAGE_INTERVAL_S: Range<f64> = 25.0..30.0;
const CLOCK_STEP_TIME_S: f64 = 25.0;
/// Scoring starts this long after a clock step.
const CLOCK_SETTLING_TIME_S: f64 = 5.0;
const MAX_MOTA_DROP: f64 = 2.0;
const MAX_IDF1_DROP: f64 = 5.0;
const MAX_CONSENSUS_TIME_AFTER_PARTITION_S: f64 = 2.0;
const MAX_CONSENSUS_TIME_AFTER_OUTAGE_S: f64 = 3.0;

#[test]
fn killed_or_paused_node_delays_no_neighbour_and_reaches_id_consensus_within_3_s() {
    let mut report = RequirementReport::new();
    check_outages(&mut report, &Dataset::from_scenario(create_scenario(Preset::Plaza)));
    report.assert_all_met();
}

#[test]
#[ignore = "run by `make faults`"]
fn every_site_meets_every_requirement() {
    let mut report = RequirementReport::new();
    let public_dataset = find_public_scene("pets-boxes").map(|directory| Dataset::read_scene(&directory));
    for dataset in public_dataset.into_iter().chain(PRESETS.map(create_scenario).map(Dataset::from_scenario)) {
        check_loss_and_delay(&mut report, &dataset);
        check_partitions(&mut report, &dataset);
        check_outages(&mut report, &dataset);
        check_clock_errors(&mut report, &dataset);
    }
    for preset in PRESETS {
        check_mixed_frame_rates(&mut report, create_scenario(preset));
    }
    report.assert_all_met();
}

/// Prints a Markdown table, and defers failure until all of its rows have been printed.
struct RequirementReport {
    failed_rows: Vec<String>,
}

impl RequirementReport {
    fn new() -> Self {
        println!("\n| Site | Fault | Measured | Requirement met |\n|---|---|---|---|");
        Self { failed_rows: Vec::new() }
    }

    fn add_row(&mut self, site_name: &str, fault: &str, measured: &str, is_met: bool) {
        let row = format!("| {site_name} | {fault} | {measured} | {} |", if is_met { "yes" } else { "NO" });
        println!("{row}");
        if !is_met {
            self.failed_rows.push(row);
        }
    }

    #[track_caller]
    fn assert_all_met(self) {
        assert!(self.failed_rows.is_empty(), "requirements not met:\n{}", self.failed_rows.join("\n"));
    }
}

fn create_scenario(preset: Preset) -> Scenario {
    Scenario { duration_s: 60.0, fps: 7.0, ..Scenario::from_preset(preset) }
}

/// Returns MOTA and IDF1 from `start_s` on, each as the mean over `SEEDS`.
fn compute_mean_scores(dataset: &Dataset, faults: &FaultSchedule, start_s: f64) -> [f64; 2] {
    let metrics = SEEDS
        .map(|seed| simulate_cluster(dataset, &FaultSchedule { seed, ..faults.clone() }).score_all_cameras(start_s..));
    [metrics.map(|metrics| metrics.mota), metrics.map(|metrics| metrics.idf1)]
        .map(|scores| scores.iter().sum::<f64>() / scores.len() as f64)
}

fn check_loss_and_delay(report: &mut RequirementReport, dataset: &Dataset) {
    let [baseline_mota, baseline_idf1] = compute_mean_scores(dataset, &FaultSchedule::default(), 0.0);
    report.add_row(&dataset.site.name, "None", &format!("MOTA {baseline_mota:.1}, IDF1 {baseline_idf1:.1}"), true);
    let loss = FaultSchedule { loss_probability: 0.2, ..FaultSchedule::default() };
    let delay = FaultSchedule { delay_s: 0.15, jitter_s: 0.1, duplication_probability: 0.1, ..Default::default() };
    for (name, faults) in [("20% loss", loss), ("150 ± 100 ms delay, 10% duplication", delay)] {
        let [mota, idf1] = compute_mean_scores(dataset, &faults, 0.0);
        let is_met = mota > baseline_mota - MAX_MOTA_DROP && idf1 > baseline_idf1 - MAX_IDF1_DROP;
        report.add_row(&dataset.site.name, name, &format!("MOTA {mota:.1}, IDF1 {idf1:.1}"), is_met);
    }
}

/// Separates the cameras with even indices from those with odd ones.
fn check_partitions(report: &mut RequirementReport, dataset: &Dataset) {
    let (even, odd): (Vec<_>, Vec<_>) = (0..dataset.frames.len()).partition(|camera| camera % 2 == 0);
    // The baseline of a side is its score when the other side never starts.
    let [even_baseline, odd_baseline] = [(&even, &odd), (&odd, &even)].map(|(side, other_side)| {
        let kills = other_side.iter().map(|&camera| Outage { camera, interval_s: 0.0..1e6 }).collect();
        let faults = FaultSchedule { kills, ..FaultSchedule::default() };
        simulate_cluster(dataset, &faults).score_cameras(side, PARTITION_INTERVAL_S).mota
    });
    let partition = Partition { senders: even.clone(), receivers: odd.clone(), interval_s: PARTITION_INTERVAL_S };
    for (name, partitions) in [
        ("Partition, 20 s", vec![partition.clone(), partition.to_reversed()]),
        ("One-way partition, 20 s", vec![partition]),
    ] {
        let faults = FaultSchedule { partitions, ..FaultSchedule::default() };
        let output = simulate_cluster(dataset, &faults);
        let [even_mota, odd_mota] = [&even, &odd].map(|side| output.score_cameras(side, PARTITION_INTERVAL_S).mota);
        let consensus_time_s = output.compute_consensus_time_s(&even, PARTITION_INTERVAL_S.end).unwrap();
        let measured = format!(
            "MOTA by side {even_mota:.1}, {odd_mota:.1} (as separate sites {even_baseline:.1}, {odd_baseline:.1}); \
             id consensus after {consensus_time_s:.1} s"
        );
        let is_met = even_mota > even_baseline - MAX_MOTA_DROP
            && odd_mota > odd_baseline - MAX_MOTA_DROP
            && consensus_time_s <= MAX_CONSENSUS_TIME_AFTER_PARTITION_S;
        report.add_row(&dataset.site.name, name, &measured, is_met);
    }
}

/// Kills, and then pauses, each node in a separate run.
fn check_outages(report: &mut RequirementReport, dataset: &Dataset) {
    let kill: fn(_) -> _ = |outage| FaultSchedule { kills: vec![outage], ..FaultSchedule::default() };
    let pause: fn(_) -> _ = |outage| FaultSchedule { pauses: vec![outage], ..FaultSchedule::default() };
    for (name, create_faults) in [("Each node killed for 5 s", kill), ("Each node paused for 5 s", pause)] {
        let (mut dropped_frame_count, mut max_latency_s, mut consensus_times_s) = (0, 0.0_f64, Vec::new());
        for camera in 0..dataset.frames.len() {
            let faults = create_faults(Outage { camera, interval_s: OUTAGE_INTERVAL_S });
            let output = simulate_cluster(dataset, &faults);
            for other in (0..dataset.frames.len()).filter(|&other| other != camera) {
                dropped_frame_count += output.count_dropped_frames(other);
                max_latency_s = max_latency_s.max(output.compute_max_latency_s(other));
            }
            consensus_times_s.extend(output.compute_consensus_time_s(&[camera], OUTAGE_INTERVAL_S.end));
        }
        let consensus_time_s = consensus_times_s.into_iter().reduce(f64::max).expect("a resumed node sees a person");
        let measured = format!(
            "the others drop {dropped_frame_count} frames and wait at most {:.0} ms; \
             id consensus after {consensus_time_s:.1} s",
            max_latency_s * 1e3
        );
        let is_met = dropped_frame_count == 0
            && max_latency_s < MAX_LATENCY_S
            && consensus_time_s <= MAX_CONSENSUS_TIME_AFTER_OUTAGE_S;
        report.add_row(&dataset.site.name, name, &measured, is_met);
    }
}

fn check_clock_errors(report: &mut RequirementReport, dataset: &Dataset) {
    for (name, time_s) in [("Clock offset", 0.0), ("Clock step", CLOCK_STEP_TIME_S)] {
        let compute_mota = |clock_steps| {
            let faults = FaultSchedule { clock_steps, ..FaultSchedule::default() };
            compute_mean_scores(dataset, &faults, time_s + CLOCK_SETTLING_TIME_S)[0]
        };
        let baseline_mota = compute_mota(Vec::new());
        let motas = [0.2, 5.0, 3600.0].map(|offset_s| compute_mota(vec![ClockStep { camera: 0, time_s, offset_s }]));
        let measured = format!("MOTA {motas:.1?} (no fault {baseline_mota:.1})");
        let is_met = motas.iter().all(|&mota| mota > baseline_mota - MAX_MOTA_DROP);
        report.add_row(&dataset.site.name, &format!("{name} of 0.2 s, 5 s, 1 h"), &measured, is_met);
    }
}

/// Simulates 175 fps, so that a stride of 25 frames gives 7 fps and one of 7 gives 25 fps.
fn check_mixed_frame_rates(report: &mut RequirementReport, scenario: Scenario) {
    let [[mota, idf1], [baseline_mota, baseline_idf1]] = [[25, 7], [25, 25]].map(|strides: [usize; 2]| {
        let is_captured = |camera: usize, frame_index: usize| frame_index.is_multiple_of(strides[camera % 2]);
        let dataset = Dataset::from_subsampled_scenario(Scenario { fps: 175.0, ..scenario }, 25, is_captured);
        compute_mean_scores(&dataset, &FaultSchedule::default(), 0.0)
    });
    let measured = format!("MOTA {mota:.1}, IDF1 {idf1:.1} (all at 7 fps {baseline_mota:.1}, {baseline_idf1:.1})");
    let is_met = mota >= baseline_mota && idf1 >= baseline_idf1;
    report.add_row(scenario.preset.as_str(), "A mix of 7 and 25 fps", &measured, is_met);
}
