//! Which cameras have measured a track, and when.

use crossview_geometry::PixelBox;
use crossview_types::UpdateSource;

use crate::{
    report_queue::MAX_REPORT_AGE_S,
    sensor::{observation::Observation, scan::PreparedScan},
};

/// A neighbour's detection expires if no scan follows it for this many of its frame intervals, and `MAX_REPORT_AGE_S`.
const DETECTION_LIFETIME_INTERVALS: f64 = 2.0;

#[derive(Clone, Debug)]
pub(super) struct MeasurementHistory {
    /// This camera's box in the current frame.
    measured_box: Option<PixelBox>,
    /// The capture time of the newest box from any camera.
    last_measured_s: f64,
    /// For each neighbour whose latest scan had a box for the track: its camera number, and the expiry time.
    detecting_neighbours: Vec<(u16, f64)>,
}

impl MeasurementHistory {
    pub fn new(now_s: f64) -> Self {
        Self { measured_box: None, last_measured_s: now_s, detecting_neighbours: Vec::new() }
    }

    pub fn get_measured_box(&self) -> Option<PixelBox> {
        self.measured_box
    }

    pub fn get_last_measured_s(&self) -> f64 {
        self.last_measured_s
    }

    pub fn is_detected_by_neighbour(&self) -> bool {
        !self.detecting_neighbours.is_empty()
    }

    pub fn get_update_source(&self) -> UpdateSource {
        match self.measured_box {
            Some(_) => UpdateSource::Seen,
            None if self.is_detected_by_neighbour() => UpdateSource::SeenByNeighbour,
            None => UpdateSource::Predicted,
        }
    }

    pub fn clear_measured_box(&mut self) {
        self.measured_box = None;
    }

    /// Records the track's box in `scan`, or a miss if `observation` is `None`.
    pub fn record_scan(
        &mut self,
        scan: &PreparedScan,
        observation: Option<&Observation>,
        own_camera_number: u16,
        now_s: f64,
    ) {
        let camera_number = scan.sensor.camera_number;
        self.detecting_neighbours.retain(|&(neighbour, expiry_s)| neighbour != camera_number && now_s <= expiry_s);
        let Some(observation) = observation else { return };
        self.last_measured_s = self.last_measured_s.max(now_s - scan.age_s);
        if camera_number == own_camera_number {
            self.measured_box = Some(observation.measurement.bounds);
        } else {
            let lifetime_s = MAX_REPORT_AGE_S.max(DETECTION_LIFETIME_INTERVALS * scan.interval_s);
            self.detecting_neighbours.push((camera_number, now_s + lifetime_s));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        arena::Arena,
        fixtures::{build_camera, measure_person},
        sensor::{model::SensorModel, scan::Scan},
    };

    /// Camera 2 detects the person at time 0 and then falls silent. This node's camera 1 misses them at `now_s`.
    fn get_source_after_silence(neighbour_interval_s: f64, now_s: f64) -> UpdateSource {
        let (arena, mut history) = (Arena::new(), MeasurementHistory::new(0.0));
        let prepare_scan = |camera_number, measurements, interval_s| {
            let scan = Scan { camera_number, measurements, age_s: 0.0, interval_s };
            PreparedScan::new(&SensorModel::new(&build_camera(camera_number)), &scan, &arena)
        };
        let measurements = [measure_person(0.0, 10.0)];
        let neighbour_scan = prepare_scan(2, &measurements[..], neighbour_interval_s);
        history.record_scan(&neighbour_scan, Some(&neighbour_scan.observations[0]), 1, 0.0);
        history.record_scan(&prepare_scan(1, &[], 0.1), None, 1, now_s);
        history.get_update_source()
    }

    #[test]
    fn detection_by_a_silent_neighbour_expires() {
        assert_eq!(get_source_after_silence(0.1, 0.9), UpdateSource::SeenByNeighbour);
        assert_eq!(get_source_after_silence(0.1, 1.1), UpdateSource::Predicted);
        assert_eq!(get_source_after_silence(2.0, 3.9), UpdateSource::SeenByNeighbour);
        assert_eq!(get_source_after_silence(2.0, 4.1), UpdateSource::Predicted);
    }
}
