//! The totals that a node reports when it ends.

use crossview_proto::supervision::{NodeSummary, SensorResidual};
use crossview_tracker::{IdAgreement, SensorDiagnostics};
use procfs::process::Process;

use super::{monitor::NodeMonitor, profiler::StageProfiler};

/// Leaves `unrecorded_frames` and `cut_short` at their defaults, for the owner of the output and the source to set.
pub fn build_summary(monitor: &NodeMonitor, profiler: &StageProfiler, id_agreement: IdAgreement) -> NodeSummary {
    let status = monitor.get_status();
    let cpu_by_stage_s = profiler.get_cpu_time_by_stage_s();
    NodeSummary {
        cameras: status.sensor_diagnostics.iter().map(to_named_residual).collect(),
        frames: status.frame_count,
        dropped_frames: status.dropped_frame_count,
        waits_run_out: status.links.iter().map(|link| link.timeout_count).sum(),
        refused_messages: status.rejection_counts.values().sum(),
        ids_agreed: id_agreement.agreed_count,
        ids_compared: id_agreement.compared_count,
        latency_p99_ms: monitor.compute_latency_p99_ms(),
        peak_memory_bytes: read_peak_memory_bytes(),
        cpu_s: cpu_by_stage_s.values().sum(),
        cpu_by_stage_s,
        bytes_sent: status.links.iter().map(|link| link.sent_bytes).sum(),
        bytes_sent_to: status.links.into_iter().map(|link| (link.neighbour, link.sent_bytes)).collect(),
        ..NodeSummary::default()
    }
}

fn to_named_residual(sensor: &SensorDiagnostics) -> (String, SensorResidual) {
    let disagrees_by_m = sensor.is_outlier.then_some(sensor.mean_residual_m);
    (sensor.camera_name.to_string(), SensorResidual { offset_m: sensor.offset_m, disagrees_by_m })
}

/// Returns the peak resident set size of this process, if the kernel reports it.
fn read_peak_memory_bytes() -> Option<u64> {
    let peak_kib = Process::myself().ok()?.status().ok()?.vmhwm?;
    Some(peak_kib * 1024)
}
