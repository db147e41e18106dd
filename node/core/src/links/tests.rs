use std::ops::Range;

use crossview_geometry::PixelBox;
use crossview_proto::peer::{self, Envelope};
use crossview_tracker::{Measurement, Report, Sample, Samples};
use crossview_types::PersonId;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use prost::Message;

use super::{
    PeerLinks, RejectReason, SendCursor, SyncMode,
    link::MAX_LIVE_WAIT_S,
    protocol::MAX_QUEUED_REPORTS,
    wire::{self, to_microseconds},
};

const NOW_S: f64 = 1.8e9;
const LOCKSTEP: SyncMode = SyncMode::Lockstep { timeout_s: 10.0 };

fn create_links(name: &str, incarnation: u32, sync_mode: SyncMode) -> PeerLinks {
    let mut links = PeerLinks::new(name, incarnation, sync_mode);
    links.set_neighbours(&[if name == "a" { "b" } else { "a" }.to_owned()]);
    links
}

fn create_report(time_s: f64) -> Report {
    let bounds = PixelBox { left: -3.5, top: 20.125, width: 30.0, height: 90.0 };
    let rows = vec![Sample { is_positive: true, band: 3, features: [7; Sample::FEATURE_COUNT] }];
    Report {
        time_s,
        measurements: vec![Measurement {
            id: PersonId(10001),
            allocated_s: time_s - 2.0,
            bounds,
            score: 0.75,
            is_reidentified: true,
        }],
        samples: vec![Samples { id: PersonId(10001), rows }],
    }
}

/// Returns the envelope from `a` to `b` for a frame that is captured and sent at `time_s` on the clock of `a`.
fn send_report(a: &mut PeerLinks, cursor: &mut SendCursor, time_s: f64) -> Envelope {
    a.enqueue_report(&create_report(time_s), 0.0);
    a.build_next_envelope("b", cursor, time_s, 0.0).unwrap()
}

fn take_due_reports(links: &mut PeerLinks, time_s: f64) -> Vec<Report> {
    let mut reports = Vec::new();
    links.deliver_reports(time_s, |_, report| reports.push(report));
    reports
}

#[test]
fn lockstep_report_is_delivered_unchanged_once_and_not_before_its_capture_time() {
    let (mut a, mut b, mut cursor) =
        (create_links("a", 1, LOCKSTEP), create_links("b", 1, LOCKSTEP), SendCursor::default());
    assert_eq!(b.poll_wait_deadline_s(4.0, NOW_S, NOW_S), Some(NOW_S + 10.0));
    for time_s in [4.0, 5.0] {
        b.receive_envelope(&send_report(&mut a, &mut cursor, time_s), NOW_S).unwrap();
    }
    assert_eq!(
        (b.poll_wait_deadline_s(4.0, NOW_S, NOW_S), take_due_reports(&mut b, 4.0)),
        (None, vec![create_report(4.0)])
    );
    // A new connection resends the whole outbox.
    let mut cursor = SendCursor::default();
    std::iter::from_fn(|| a.build_next_envelope("b", &mut cursor, NOW_S, 0.0))
        .for_each(|resent| b.receive_envelope(&resent, NOW_S).unwrap());
    assert_eq!(take_due_reports(&mut b, 5.0), [create_report(5.0)]);
}

#[test]
fn lockstep_wait_resumes_when_a_lagging_neighbour_catches_up() {
    let (mut a, mut b, mut cursor) =
        (create_links("a", 1, LOCKSTEP), create_links("b", 1, LOCKSTEP), SendCursor::default());
    assert_eq!(b.poll_wait_deadline_s(1.0, NOW_S, NOW_S + 10.0), None);
    for (report_time_s, expects_wait) in [(1.0, false), (3.0, true)] {
        b.receive_envelope(&send_report(&mut a, &mut cursor, report_time_s), NOW_S).unwrap();
        take_due_reports(&mut b, 3.0);
        assert_eq!(b.poll_wait_deadline_s(4.0, NOW_S, NOW_S).is_some(), expects_wait);
    }
    assert_eq!(b.get_link_statuses(NOW_S, 0.0)[0].timeout_count, 1);
}

#[test]
fn source_delay_extends_the_expiry_of_a_live_report() {
    let mut a = create_links("a", 1, SyncMode::Live);
    a.enqueue_report(&create_report(NOW_S - 3.0), 3.0);
    let envelopes =
        [0.1, 3.0].map(|delay_s| a.build_next_envelope("b", &mut SendCursor::default(), NOW_S + delay_s, 0.0).unwrap());
    assert_eq!(envelopes.map(|envelope| envelope.reports.len()), [1, 0]);
}

#[test]
fn next_envelope_repeats_the_measurements_of_a_lost_one() {
    let (mut a, mut b, mut cursor) =
        (create_links("a", 1, SyncMode::Live), create_links("b", 1, SyncMode::Live), SendCursor::default());
    send_report(&mut a, &mut cursor, NOW_S);
    b.receive_envelope(&send_report(&mut a, &mut cursor, NOW_S + 0.25), NOW_S + 0.25).unwrap();
    assert_eq!(
        take_due_reports(&mut b, NOW_S + 0.25),
        [Report { samples: vec![], ..create_report(NOW_S) }, create_report(NOW_S + 0.25)]
    );
}

#[test]
fn clock_offset_excludes_delay_and_ignores_one_corrupt_timestamp() {
    let (mut a, mut b) = (create_links("a", 1, SyncMode::Live), create_links("b", 2, SyncMode::Live));
    let (mut cursor_to_b, mut cursor_to_a) = (SendCursor::default(), SendCursor::default());
    for frame in 0..20 {
        let (now_s, delay_s) = (NOW_S + f64::from(frame) * 0.5, 0.15 + 0.1 * f64::from(frame % 3));
        b.receive_envelope(&send_report(&mut a, &mut cursor_to_b, now_s + 3600.0), now_s + delay_s).unwrap();
        a.receive_envelope(
            &b.build_next_envelope("a", &mut cursor_to_a, now_s, 0.0).unwrap(),
            now_s + 3600.0 + delay_s,
        )
        .unwrap();
    }
    assert_eq!(
        b.receive_envelope(&send_report(&mut a, &mut cursor_to_b, 2.0 * NOW_S), NOW_S + 10.0),
        Err(RejectReason::InvalidTimestamp)
    );
    let status = b.get_link_statuses(NOW_S + 10.0, 0.0).remove(0);
    assert!(
        (status.clock_offset_s.unwrap() - 3600.0).abs() < 1e-3 && (status.round_trip_s.unwrap() - 0.3).abs() < 1e-3
    );
    assert!((take_due_reports(&mut b, NOW_S + 10.0).pop().unwrap().time_s - (NOW_S + 9.5)).abs() < 1e-3);
}

#[test]
fn envelope_that_violates_a_limit_is_discarded_and_counted() {
    type Mutation = fn(&mut Envelope);
    let cases: [(Mutation, RejectReason); 9] = [
        (|envelope| envelope.sender = "c".to_owned(), RejectReason::UnauthorisedSender),
        (|envelope| envelope.clock = None, RejectReason::SyncModeMismatch),
        (|envelope| envelope.reports[0].samples[0].features.push(0), RejectReason::InvalidSize),
        (|envelope| envelope.reports[0].measurements.resize(1001, Default::default()), RejectReason::InvalidSize),
        (|envelope| envelope.reports.resize(3, Default::default()), RejectReason::InvalidSize),
        (|envelope| envelope.reports[0].measurements[0].height = 0, RejectReason::InvalidValue),
        (|envelope| envelope.reports[0].measurements[0].id = u64::MAX, RejectReason::InvalidValue),
        (|envelope| envelope.reports[0].samples[0].labels[0] = 8, RejectReason::InvalidValue),
        (|envelope| envelope.reports[0].captured_us += 100_000_000, RejectReason::InvalidTimestamp),
    ];
    for (mutate, reason) in cases {
        let mut envelope = send_report(&mut create_links("a", 1, SyncMode::Live), &mut SendCursor::default(), NOW_S);
        mutate(&mut envelope);
        let mut b = create_links("b", 1, SyncMode::Live);
        assert_eq!((b.receive_envelope(&envelope, NOW_S), b.get_rejection_counts()[&reason]), (Err(reason), 1));
        assert_eq!(take_due_reports(&mut b, f64::MAX), []);
    }
}

#[test]
fn reject_reasons_have_their_documented_metric_labels() {
    for (reason, expected) in [
        (RejectReason::UnauthorisedSender, "stranger"),
        (RejectReason::SyncModeMismatch, "timing"),
        (RejectReason::RateLimitExceeded, "flood"),
        (RejectReason::InvalidSize, "size"),
        (RejectReason::InvalidValue, "value"),
        (RejectReason::InvalidTimestamp, "time"),
    ] {
        assert_eq!(reason.get_metric_label(), expected);
    }
}

#[test]
fn message_burst_is_rate_limited_and_queues_stay_bounded() {
    let (mut a, mut b, mut cursor) =
        (create_links("a", 1, SyncMode::Live), create_links("b", 1, SyncMode::Live), SendCursor::default());
    let accepted_count =
        (0..5000).filter(|_| b.receive_envelope(&send_report(&mut a, &mut cursor, NOW_S), NOW_S).is_ok()).count();
    assert!(
        (499..=501).contains(&accepted_count)
            && b.get_rejection_counts()[&RejectReason::RateLimitExceeded] == 5000 - accepted_count as u64
    );
    assert_eq!((take_due_reports(&mut b, NOW_S).len(), a.outbox.len()), (MAX_QUEUED_REPORTS, MAX_QUEUED_REPORTS));
    assert_eq!(b.receive_envelope(&send_report(&mut a, &mut cursor, NOW_S + 1.0), NOW_S + 1.0), Ok(()));
}

#[test]
fn measurement_with_the_reserved_visibility_field_is_decoded_without_it() {
    /// Field 8 as a varint with the value 100, as older nodes send it.
    const VISIBILITY_FIELD: [u8; 2] = [8 << 3, 100];
    let expected = peer::Measurement { id: 1, width: 8, height: 16, score: 90, recognised: true, ..Default::default() };
    let bytes = [&expected.encode_to_vec()[..], &VISIBILITY_FIELD].concat();
    assert_eq!(peer::Measurement::decode(&bytes[..]).unwrap(), expected);
}

/// Values are mostly in `plausible_range`, so that many envelopes pass the first checks.
fn generate_integer(plausible_range: Range<i64>) -> impl Strategy<Value = i64> {
    prop_oneof![12 => plausible_range, 1 => any::<i64>(), 1 => prop::sample::select(vec![i64::MIN, -1, 0, i64::MAX])]
}

fn generate_envelope() -> impl Strategy<Value = Envelope> {
    let generate_time = || generate_integer(to_microseconds(NOW_S)..to_microseconds(NOW_S + 1.0));
    let measurement =
        prop::array::uniform7(generate_integer(1..100)).prop_map(|[id, age_us, left, top, width, height, score]| {
            peer::Measurement {
                id: id as u64,
                age_us,
                left: left as i32,
                top: top as i32,
                width: width as u32,
                height: height as u32,
                score: score as u32,
                recognised: false,
            }
        });
    let report = (generate_integer(0..9), generate_time(), prop::collection::vec(measurement, 0..3));
    let report = report.prop_map(|(sequence, captured_us, measurements)| peer::Report {
        sequence: sequence as u64,
        captured_us,
        measurements,
        samples: Vec::new(),
    });
    let clock = (generate_time(), generate_integer(0..1), generate_integer(0..1000)).prop_map(
        |(sent_us, wall_shift_us, lag_us)| {
            Some(peer::Clock { sent_us, wall_shift_us, least_lag_us: Some(lag_us), lag_life: 1 })
        },
    );
    (0..3_u32, clock, prop::collection::vec(report, 0..3), any::<bool>()).prop_map(
        |(incarnation, clock, reports, last)| Envelope {
            sender: "a".to_owned(),
            life: incarnation,
            clock,
            reports,
            last,
        },
    )
}

/// Asserts that the wait is bounded, and that each delivered value is finite and in range.
fn assert_valid_output(b: &mut PeerLinks) {
    assert!(
        b.poll_wait_deadline_s(NOW_S + 1.0, NOW_S, NOW_S)
            .is_none_or(|deadline_s| deadline_s <= NOW_S + MAX_LIVE_WAIT_S)
    );
    for report in take_due_reports(b, NOW_S + 1.0) {
        assert!(report.time_s.is_finite() && report.time_s <= NOW_S + 1.0);
        for Measurement { id, allocated_s, bounds, score, .. } in report.measurements {
            assert!(
                id <= PersonId::MAX
                    && allocated_s.is_finite()
                    && bounds.compute_area() > 0.0
                    && bounds.get_right().abs() < 2e5
            );
            assert!((0.0..=1.0).contains(&score));
        }
        assert!(report.samples.iter().flat_map(|samples| &samples.rows).all(|row| row.band < Sample::BAND_COUNT));
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn arbitrary_envelopes_yield_only_valid_reports(envelopes in prop::collection::vec(generate_envelope(), 1..12)) {
        let mut b = create_links("b", 1, SyncMode::Live);
        envelopes.iter().for_each(|envelope| _ = b.receive_envelope(envelope, NOW_S));
        assert_valid_output(&mut b);
    }

    #[test]
    fn corrupted_bytes_yield_only_valid_reports(
        mutations in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let mut a = create_links("a", 1, SyncMode::Live);
        let mut bytes = send_report(&mut a, &mut SendCursor::default(), NOW_S).encode_to_vec();
        mutations.iter().for_each(|(index, byte)| *index.get_mut(&mut bytes) = *byte);
        let mut b = create_links("b", 1, SyncMode::Live);
        Envelope::decode(&bytes[..]).iter().for_each(|envelope| _ = b.receive_envelope(envelope, NOW_S));
        assert_valid_output(&mut b);
    }

    #[test]
    fn encoded_report_always_passes_validation(values in prop::array::uniform6(prop::num::f64::ANY)) {
        let [allocated_s, left, top, width, height, score] = values;
        let bounds = PixelBox { left, top, width, height };
        let measurement = Measurement { id: PersonId(1), allocated_s, bounds, score, is_reidentified: false };
        let report = Report { time_s: NOW_S, measurements: vec![measurement], samples: Vec::new() };
        prop_assert!(wire::decode_report(&wire::encode_report(&report, 0)).is_ok());
    }
}
