//! The summary of a run, which serialises to `summary.json` and displays as the closing report.

use std::{collections::BTreeMap, fmt};

use comfy_table::{CellAlignment, Table};
use crossview_coordinator::{disagreement::format_disagreement_warning, text_table::create_text_table};
use crossview_proto::{
    coordinator::{LineCount, ZoneCount},
    supervision::{NodeSummary, PlaybackSchedule},
};
use serde::Serialize;

/// The serialised field names are the keys of `summary.json`, and must not change.
#[derive(Debug, Serialize)]
pub struct RunSummary {
    pub site: String,
    pub seed: u64,
    /// False if the run was cancelled, a node failed, or a recording was truncated.
    #[serde(rename = "complete")]
    pub is_complete: bool,
    /// `None` for a lockstep replay.
    pub playback: Option<PlaybackSchedule>,
    #[serde(rename = "wall_s")]
    pub wall_time_s: f64,
    /// The duration of the input that was tracked.
    #[serde(rename = "footage_s")]
    pub input_duration_s: f64,
    #[serde(rename = "ids")]
    pub id_count: usize,
    /// The fraction of comparisons in which a neighbour's id for a person equalled the node's own.
    pub id_agreement: Option<f64>,
    /// How many waits for a neighbour's report timed out, over all nodes.
    #[serde(rename = "waits_run_out")]
    pub neighbour_timeout_count: u64,
    /// The position residual of each camera that is an outlier.
    #[serde(rename = "disagrees_by_m")]
    pub disagreement_by_camera_m: BTreeMap<String, f64>,
    pub zones: Vec<ZoneCount>,
    pub lines: Vec<LineCount>,
    pub nodes: BTreeMap<String, NodeSummary>,
}

impl RunSummary {
    fn create_node_table(&self) -> Table {
        let mut table = create_text_table(["camera", "frames", "dropped", "CPU s", "memory MB", "busiest link kbit/s"]);
        for (camera, node) in &self.nodes {
            let max_link_bytes = node.bytes_sent_to.values().map(|bytes| bytes.compute_total()).max().unwrap_or(0);
            let max_link_kbit_per_s = max_link_bytes as f64 * 8e-3 / self.input_duration_s.max(1.0);
            table.add_row([
                camera.clone(),
                node.frames.to_string(),
                node.dropped_frames.to_string(),
                format!("{:.1}", node.cpu_s),
                node.peak_memory_bytes.map_or("-".to_owned(), |bytes| (bytes / 1_000_000).to_string()),
                format!("{max_link_kbit_per_s:.1}"),
            ]);
        }
        for numeric_column in table.column_iter_mut().skip(1) {
            numeric_column.set_cell_alignment(CellAlignment::Right);
        }
        table
    }
}

impl fmt::Display for RunSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "{}", self.create_node_table().trim_fmt())?;
        for (camera, &distance_m) in &self.disagreement_by_camera_m {
            writeln!(formatter, "{}", format_disagreement_warning(camera, distance_m))?;
        }
        for ZoneCount { name, occupancy, entered } in &self.zones {
            writeln!(formatter, "Zone {name}: {entered} entered, {occupancy} inside at the end.")?;
        }
        for LineCount { name, crossed_in, crossed_out } in &self.lines {
            writeln!(formatter, "Line {name}: {crossed_in} in, {crossed_out} out.")?;
        }
        let Self { id_count, input_duration_s, wall_time_s, neighbour_timeout_count, .. } = self;
        write!(formatter, "{id_count} ids in {input_duration_s:.1} s of input, tracked in {wall_time_s:.1} s.")?;
        if let Some(fraction) = self.id_agreement {
            write!(formatter, " Nodes agreed on an id {:.1}% of the time.", 100.0 * fraction)?;
        }
        if self.playback.is_none() && *neighbour_timeout_count > 0 {
            write!(formatter, "\nNeighbour timeouts: {neighbour_timeout_count}. This run may not be reproducible.")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_summary() -> RunSummary {
        let node = NodeSummary { frames: 300, cpu_s: 1.5, ..NodeSummary::default() };
        RunSummary {
            site: "plaza".into(),
            seed: 1,
            is_complete: true,
            playback: None,
            wall_time_s: 2.0,
            input_duration_s: 30.0,
            id_count: 7,
            id_agreement: None,
            neighbour_timeout_count: 0,
            disagreement_by_camera_m: BTreeMap::new(),
            zones: Vec::new(),
            lines: Vec::new(),
            nodes: BTreeMap::from([("entrance".into(), node)]),
        }
    }

    #[test]
    fn json_keys_match_the_released_format() {
        let summary = RunSummary { nodes: BTreeMap::new(), ..create_summary() };
        let expected = concat!(
            r#"{"site":"plaza","seed":1,"complete":true,"playback":null,"wall_s":2.0,"footage_s":30.0,"ids":7,"#,
            r#""id_agreement":null,"waits_run_out":0,"disagrees_by_m":{},"zones":[],"lines":[],"nodes":{}}"#
        );
        assert_eq!(serde_json::to_string(&summary).unwrap(), expected);
    }

    #[test]
    fn numeric_columns_are_right_aligned() {
        let expected = "\
camera    frames  dropped  CPU s  memory MB  busiest link kbit/s
entrance     300        0    1.5          -                  0.0
7 ids in 30.0 s of input, tracked in 2.0 s.";
        assert_eq!(create_summary().to_string(), expected);
    }
}
