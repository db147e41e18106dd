//! Formats a `SiteStatus` for the terminal.

use std::fmt::Write;

use crossview_proto::coordinator::{EnumName, NodeStatus, SiteStatus, node_status::State};

use crate::{disagreement::format_disagreement_warning, text_table::create_text_table};

const HEADER: [&str; 7] = ["CAMERA", "STATE", "FPS", "PEOPLE", "CLOCK", "ADDRESS", "NEIGHBOURS"];

/// Formats a summary line, one row per node, and then any disagreement warnings and subsystem errors.
pub fn format_status_table(status: &SiteStatus) -> String {
    let SiteStatus { name, people, nodes, problems, .. } = status;
    let tracking_count = nodes.iter().filter(|node| node.state() == State::Tracking).count();
    let table = create_text_table(HEADER).add_rows(nodes.iter().map(format_node_row)).trim_fmt();
    let mut text = format!("{name}: {people} people, {tracking_count} of {} nodes tracking\n\n{table}\n", nodes.len());
    let warnings =
        nodes.iter().filter_map(|node| Some(format_disagreement_warning(&node.camera, node.disagrees_by_m?)));
    for message in warnings.chain(problems.iter().cloned()) {
        _ = writeln!(text, "\n{message}");
    }
    text
}

fn format_node_row(node: &NodeStatus) -> [String; HEADER.len()] {
    let links = node.neighbours.iter().map(|link| format!("{}{}", link.camera, if link.up { "" } else { " (down)" }));
    [
        node.camera.clone(),
        node.state().to_lowercase_name().unwrap_or_default().replace('_', " "),
        format!("{:.1}", node.fps),
        node.people.to_string(),
        node.clock_offset_s.map_or_default(|offset_s| format!("{offset_s:+.3} s")),
        node.address.clone(),
        links.collect::<Vec<_>>().join(", "),
    ]
    .map(|cell| if cell.is_empty() { "-".to_owned() } else { cell })
}

#[cfg(test)]
mod tests {
    use crossview_proto::coordinator::Link;

    use super::*;

    #[test]
    fn table_has_aligned_columns_and_is_followed_by_warnings_and_errors() {
        let tracking_node = NodeStatus {
            camera: "entrance".into(),
            state: State::Tracking.into(),
            fps: 12.5,
            people: 3,
            clock_offset_s: Some(0.002),
            address: "127.0.0.1:7401".into(),
            neighbours: vec![Link { camera: "b".into(), up: false }],
            disagrees_by_m: Some(1.3),
            ..NodeStatus::default()
        };
        let idle_node = NodeStatus { camera: "b".into(), state: State::NoFrames.into(), ..NodeStatus::default() };
        let status = SiteStatus {
            name: "shop".into(),
            people: 3,
            nodes: vec![tracking_node, idle_node],
            problems: vec!["disk full".into()],
            ..SiteStatus::default()
        };
        let expected = "\
shop: 3 people, 1 of 2 nodes tracking

CAMERA    STATE      FPS   PEOPLE  CLOCK     ADDRESS         NEIGHBOURS
entrance  tracking   12.5  3       +0.002 s  127.0.0.1:7401  b (down)
b         no frames  0.0   0       -         -               -

entrance disagrees with the other cameras by 1.3 m: check its calibration and timing.

disk full
";
        assert_eq!(format_status_table(&status), expected);
    }
}
