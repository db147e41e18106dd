//! The gRPC transport between two nodes, on turmoil's simulated network and clock.

use std::{
    cell::RefCell,
    io,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll},
    time::Duration,
};

use crossview_node::{
    MonotonicClock,
    mesh::{PeerMesh, create_peer_service, stream_to_peer},
};
use crossview_node_core::links::{PeerLinks, RejectReason, SharedLinks, SyncMode};
use crossview_proto::{
    keys::Principal,
    peer::{self, Envelope, peer_client::PeerClient},
    tls::TransportSecurity,
    transport,
};
use crossview_tracker::Report;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tonic::{
    Code,
    transport::{Channel, server::Connected},
};
use turmoil::{
    Sim,
    net::{TcpListener, TcpStream},
};

const PORT: u16 = 7000;
const FRAME_INTERVAL: Duration = Duration::from_millis(100);
const SEEDS: std::ops::Range<u64> = 0..5;

/// For each frame: its end time, its wait, and the capture times of its delivered reports relative to its own.
type FrameLog = Rc<RefCell<Vec<(f64, Duration, Vec<f64>)>>>;

struct AcceptedStream(TcpStream);

impl Connected for AcceptedStream {
    type ConnectInfo = ();
    fn connect_info(&self) {}
}

impl AsyncRead for AcceptedStream {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncWrite for AcceptedStream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }
    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}

fn get_sim_time_s() -> f64 {
    turmoil::sim_elapsed().unwrap().as_secs_f64()
}

fn create_channel(host: &'static str) -> Channel {
    let endpoint =
        transport::build_endpoint(&TransportSecurity::LoopbackOnly, "localhost:1", &Principal::Camera(host.to_owned()));
    let connect = move |_| async move { TcpStream::connect((host, PORT)).await.map(TokioIo::new) };
    endpoint.unwrap().connect_with_connector_lazy(tower::service_fn(connect))
}

async fn start_server(name: &str, neighbour: &str, sync_mode: SyncMode, clock: MonotonicClock) -> PeerMesh {
    let mut links = PeerLinks::new(name, (get_sim_time_s() * 1e3) as u32, sync_mode);
    links.set_neighbours(&[neighbour.to_owned()]);
    let mesh = PeerMesh::new(SharedLinks::new(links), clock);
    let listener = TcpListener::bind(("0.0.0.0", PORT)).await.unwrap();
    let connections = futures::stream::unfold(listener, |listener| async {
        Some((listener.accept().await.map(|(stream, _)| AcceptedStream(stream)), listener))
    });
    let server = transport::build_server(&TransportSecurity::LoopbackOnly, ([127, 0, 0, 1], PORT).into());
    tokio::spawn(
        server
            .unwrap()
            .add_service(create_peer_service(mesh.clone(), TransportSecurity::LoopbackOnly))
            .serve_with_incoming(connections),
    );
    mesh
}

/// The nodes `a` and `b` exchange one report per frame. The clock of `b` is an hour ahead.
fn create_two_nodes(seed: u64, sync_mode: SyncMode) -> (Sim<'static>, [FrameLog; 2]) {
    let mut builder = turmoil::Builder::new();
    builder
        .rng_seed(seed)
        .simulation_duration(Duration::MAX)
        .tcp_capacity(4096)
        .tick_duration(Duration::from_millis(2));
    let mut sim = builder.max_message_latency(Duration::from_millis(10)).build();
    let logs = [("a", "b", 0.0), ("b", "a", 3600.0)].map(|(name, neighbour, clock_offset_s)| {
        let log = FrameLog::default();
        let host_log = log.clone();
        sim.host(name, move || run_node(name, neighbour, sync_mode, clock_offset_s, host_log.clone()));
        log
    });
    (sim, logs)
}

async fn run_node(
    name: &str,
    neighbour: &'static str,
    sync_mode: SyncMode,
    clock_offset_s: f64,
    log: FrameLog,
) -> turmoil::Result {
    let clock = MonotonicClock::from_start_time_s(get_sim_time_s() + clock_offset_s);
    let mesh = start_server(name, neighbour, sync_mode, clock).await;
    tokio::spawn(stream_to_peer(mesh.clone(), neighbour.to_owned(), create_channel(neighbour)));
    let mut ticks = tokio::time::interval(FRAME_INTERVAL);
    for frame_index in 0..u32::MAX {
        ticks.tick().await;
        let wait_start = tokio::time::Instant::now();
        let time_s = if sync_mode == SyncMode::Live { clock.get_time_s() } else { frame_index.into() };
        mesh.lock_links().enqueue_report(&Report { time_s, ..Report::default() }, 0.0);
        let mut first_poll_s = None;
        mesh.exchange_reports(|poll_s| {
            mesh.lock_links().poll_wait_deadline_s(time_s, *first_poll_s.get_or_insert(poll_s), poll_s)
        })
        .await;
        let mut time_offsets_s = Vec::new();
        mesh.lock_links().deliver_reports(time_s, |_, report| time_offsets_s.push(report.time_s - time_s));
        log.borrow_mut().push((get_sim_time_s(), wait_start.elapsed(), time_offsets_s));
    }
    Ok(())
}

fn run_until(sim: &mut Sim, end_s: f64) {
    while sim.elapsed().as_secs_f64() < end_s {
        sim.step().unwrap();
    }
}

/// Returns the time from `start_s` to the first frame that receives a recent report.
fn compute_recovery_time_s(log: &FrameLog, start_s: f64) -> f64 {
    let is_fresh = |offset_s: &f64| offset_s.abs() < 0.15;
    log.borrow()
        .iter()
        .find(|(end_s, _, time_offsets_s)| *end_s > start_s && time_offsets_s.iter().any(is_fresh))
        .unwrap()
        .0
        - start_s
}

#[test]
fn partition_stalls_no_frame_and_links_recover_after_repair() {
    for (seed, is_one_way) in SEEDS.flat_map(|seed| [(seed, false), (seed, true)]) {
        let (mut sim, logs) = create_two_nodes(seed, SyncMode::Live);
        run_until(&mut sim, 2.0);
        if is_one_way {
            sim.partition_oneway("a", "b")
        } else {
            sim.partition("a", "b")
        }
        let repair_time_s = 22.0 + 0.27 * seed as f64;
        run_until(&mut sim, repair_time_s);
        sim.repair("a", "b");
        run_until(&mut sim, 26.05);
        for log in &logs {
            assert!(
                (0.0..1.15).contains(&compute_recovery_time_s(log, repair_time_s)),
                "{seed}: {}",
                compute_recovery_time_s(log, repair_time_s)
            );
            assert_eq!(log.borrow().len(), 261);
            assert!(log.borrow().iter().all(|(_, wait_duration, _)| wait_duration.as_millis() < 25));
        }
    }
}

#[test]
fn links_recover_after_a_node_crashes_and_restarts() {
    for seed in SEEDS {
        let (mut sim, logs) = create_two_nodes(seed, SyncMode::Live);
        run_until(&mut sim, 2.0);
        sim.crash("b");
        run_until(&mut sim, 7.0);
        sim.bounce("b");
        run_until(&mut sim, 10.0);
        assert!(logs.iter().all(|log| compute_recovery_time_s(log, 7.0) < 1.4), "{seed}");
    }
}

#[test]
fn lockstep_loses_no_report_across_a_partition() {
    for seed in SEEDS {
        let (mut sim, logs) = create_two_nodes(seed, SyncMode::Lockstep { timeout_s: 10.0 });
        run_until(&mut sim, 1.0 + 0.03 * seed as f64);
        sim.partition("a", "b");
        run_until(&mut sim, 6.0);
        sim.repair("a", "b");
        run_until(&mut sim, 10.0);
        assert!(
            logs.iter().all(|log| log.borrow().len() > 30
                && log.borrow().iter().all(|(.., time_offsets_s)| time_offsets_s == &[0.0]))
        );
    }
}

#[test]
fn oversized_message_and_unknown_sender_are_rejected_and_counted() {
    let mut sim = turmoil::Builder::new().tcp_capacity(4096).rng_seed(1).build();
    sim.client("a", async {
        let mesh = start_server("a", "b", SyncMode::Live, MonotonicClock::from_start_time_s(get_sim_time_s())).await;
        let samples = vec![peer::Samples { features: vec![0; 2 * transport::MAX_MESSAGE_BYTES], ..Default::default() }];
        let oversized_reports = vec![peer::Report { samples, ..Default::default() }];
        for (sender, reports, expected_code) in
            [("b", oversized_reports, Code::OutOfRange), ("c", vec![], Code::PermissionDenied)]
        {
            let envelope = Envelope { sender: sender.to_owned(), reports, ..Envelope::default() };
            let response = PeerClient::new(create_channel("a")).share(futures::stream::iter([envelope])).await;
            assert_eq!(response.unwrap_err().code(), expected_code);
        }
        assert_eq!(
            *mesh.lock_links().get_rejection_counts(),
            [(RejectReason::InvalidSize, 1), (RejectReason::UnauthorisedSender, 1)].into()
        );
        Ok(())
    });
    sim.run().unwrap();
}
