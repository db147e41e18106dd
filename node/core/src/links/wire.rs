//! Converts reports to and from their protobuf form. All received values are range-checked here, once.

use crossview_geometry::PixelBox;
use crossview_proto::{
    peer::{self, Envelope},
    supervision::ByteCounts,
};
use crossview_tracker::{Measurement, Report, Sample, Samples};
use crossview_types::PersonId;
use prost::Message;

use super::{protocol::SyncMode, reject_reason::RejectReason};

/// Box coordinates are fixed-point numbers with this resolution.
const SUBPIXELS_PER_PIXEL: f64 = 8.0;
/// The limit for each coordinate and side of a box: 65,536 pixels.
const MAX_SUBPIXELS: i32 = 65_536 * SUBPIXELS_PER_PIXEL as i32;
const MAX_PERCENT: u32 = 100;
/// Per report. A tracker takes over a minute to send this many samples.
const MAX_SAMPLE_ROWS: usize = 8_192;
/// About the year 2255, after which seconds in an `f64` no longer have microsecond precision.
const MAX_TIMESTAMP_US: i64 = 1 << 53;
/// Ten years.
const MAX_ID_AGE_US: i64 = 315_576_000_000_000;
/// The current frame and the previous one.
const MAX_REPORTS_PER_ENVELOPE: usize = 2;
/// The limit for the difference between the capture time and the send time of a live report.
const MAX_CAPTURE_TO_SEND_S: f64 = 60.0;

pub fn to_microseconds(seconds: f64) -> i64 {
    (seconds * 1e6).round() as i64
}

pub fn to_seconds(microseconds: i64) -> f64 {
    microseconds as f64 / 1e6
}

pub fn count_bytes_by_kind(envelope: &Envelope) -> ByteCounts {
    let (mut measurements, mut samples) = (0, 0);
    for report in &envelope.reports {
        measurements += report.measurements.iter().map(Message::encoded_len).sum::<usize>() as u64;
        samples += report.samples.iter().map(Message::encoded_len).sum::<usize>() as u64;
    }
    ByteCounts { measurements, samples, envelopes: envelope.encoded_len() as u64 - measurements - samples }
}

/// Clamps each value to its limits, so that one out-of-range box does not get the whole report rejected.
pub fn encode_report(report: &Report, sequence: u64) -> peer::Report {
    let captured_us = to_microseconds(report.time_s);
    peer::Report {
        sequence,
        captured_us,
        measurements: report
            .measurements
            .iter()
            .map(|measurement| encode_measurement(measurement, captured_us))
            .collect(),
        samples: report.samples.iter().map(encode_samples).collect(),
    }
}

fn encode_measurement(measurement: &Measurement, captured_us: i64) -> peer::Measurement {
    let &Measurement { id, allocated_s, bounds, score, is_reidentified } = measurement;
    let to_subpixels =
        |pixels: f64, min: i32| ((pixels * SUBPIXELS_PER_PIXEL).round() as i32).clamp(min, MAX_SUBPIXELS);
    peer::Measurement {
        id: id.0,
        age_us: captured_us.saturating_sub(to_microseconds(allocated_s)).clamp(-MAX_ID_AGE_US, MAX_ID_AGE_US),
        left: to_subpixels(bounds.left, -MAX_SUBPIXELS),
        top: to_subpixels(bounds.top, -MAX_SUBPIXELS),
        width: to_subpixels(bounds.width, 1) as u32,
        height: to_subpixels(bounds.height, 1) as u32,
        score: ((score * f64::from(MAX_PERCENT)).round() as u32).min(MAX_PERCENT),
        recognised: is_reidentified,
    }
}

fn encode_samples(Samples { id, rows }: &Samples) -> peer::Samples {
    peer::Samples {
        id: id.0,
        labels: rows.iter().map(|row| 2 * row.band + u8::from(row.is_positive)).collect(),
        features: rows.iter().flat_map(|row| row.features).collect(),
    }
}

/// Returns the envelope's reports with their sequence numbers. Times stay on the sender's clock.
pub fn decode_envelope(envelope: &Envelope, sync_mode: SyncMode) -> Result<Vec<(u64, Report)>, RejectReason> {
    (envelope.clock.is_some() == (sync_mode == SyncMode::Live)).ok_or(RejectReason::SyncModeMismatch)?;
    (envelope.reports.len() <= MAX_REPORTS_PER_ENVELOPE).ok_or(RejectReason::InvalidSize)?;
    if let Some(peer::Clock { sent_us, .. }) = envelope.clock {
        let is_recent = |report: &peer::Report| {
            (to_seconds(sent_us) - to_seconds(report.captured_us)).abs() < MAX_CAPTURE_TO_SEND_S
        };
        ((0..MAX_TIMESTAMP_US).contains(&sent_us) && envelope.reports.iter().all(is_recent))
            .ok_or(RejectReason::InvalidTimestamp)?;
    }
    envelope.reports.iter().map(|report| Ok((report.sequence, decode_report(report)?))).collect()
}

pub fn decode_report(report: &peer::Report) -> Result<Report, RejectReason> {
    (0..MAX_TIMESTAMP_US).contains(&report.captured_us).ok_or(RejectReason::InvalidTimestamp)?;
    let sample_row_count: usize = report.samples.iter().map(|samples| samples.labels.len()).sum();
    let person_count = report.measurements.len().max(report.samples.len());
    (person_count <= Report::MAX_MEASUREMENTS && sample_row_count <= MAX_SAMPLE_ROWS)
        .ok_or(RejectReason::InvalidSize)?;
    let measurements =
        report.measurements.iter().map(|measurement| decode_measurement(measurement, report.captured_us));
    Ok(Report {
        time_s: to_seconds(report.captured_us),
        measurements: measurements.collect::<Result<_, _>>()?,
        samples: report.samples.iter().map(decode_samples).collect::<Result<_, _>>()?,
    })
}

fn decode_measurement(measurement: &peer::Measurement, captured_us: i64) -> Result<Measurement, RejectReason> {
    let &peer::Measurement { id, age_us, left, top, width, height, score, recognised } = measurement;
    let is_corner_valid = [left, top].iter().all(|subpixels| (-MAX_SUBPIXELS..=MAX_SUBPIXELS).contains(subpixels));
    let is_size_valid = [width, height].iter().all(|subpixels| (1..=MAX_SUBPIXELS as u32).contains(subpixels));
    (is_corner_valid && is_size_valid && score <= MAX_PERCENT).ok_or(RejectReason::InvalidValue)?;
    (-MAX_ID_AGE_US..=MAX_ID_AGE_US).contains(&age_us).ok_or(RejectReason::InvalidTimestamp)?;
    let subpixel_box = PixelBox { left: left.into(), top: top.into(), width: width.into(), height: height.into() };
    Ok(Measurement {
        id: decode_id(id)?,
        allocated_s: to_seconds(captured_us - age_us),
        bounds: subpixel_box.to_scaled(1.0 / SUBPIXELS_PER_PIXEL),
        score: f64::from(score) / f64::from(MAX_PERCENT),
        is_reidentified: recognised,
    })
}

fn decode_samples(peer::Samples { id, labels, features }: &peer::Samples) -> Result<Samples, RejectReason> {
    (labels.len() <= Samples::MAX_ROWS && features.len() == labels.len() * Sample::FEATURE_COUNT)
        .ok_or(RejectReason::InvalidSize)?;
    labels.iter().all(|label| label / 2 < Sample::BAND_COUNT).ok_or(RejectReason::InvalidValue)?;
    let decode_row = |(label, &features): (&u8, _)| Sample { is_positive: label % 2 == 1, band: label / 2, features };
    Ok(Samples { id: decode_id(*id)?, rows: labels.iter().zip(features.as_chunks().0).map(decode_row).collect() })
}

fn decode_id(id: u64) -> Result<PersonId, RejectReason> {
    (PersonId(id) <= PersonId::MAX).ok_or(RejectReason::InvalidValue)?;
    Ok(PersonId(id))
}
