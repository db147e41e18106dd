//! Compares the scorer with `$SHARED/tools/score.py`, which computes its metrics with TrackEval.

use std::{env, fmt::Write, path::Path, process::Command};

use crossview_eval::score::TrackingMetrics;
use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_pcg::Pcg64Mcg;
use serde::Deserialize;

const SEED_COUNT: u64 = 12;
const FPS: u64 = 4;
const FRAME_COUNT: u64 = 300;
/// The evaluation area is the square from 0 to this on both axes.
const AREA_SIZE_M: f64 = 8.0;
/// People move up to this far outside the evaluation area.
const MARGIN_M: f64 = 1.5;

/// The JSON output of `score.py ground`.
#[derive(Debug, Deserialize)]
struct ReferenceMetrics {
    mota: f64,
    idf1: f64,
    person_idf1: f64,
    #[serde(rename = "error_m")]
    mean_error_m: f64,
    #[serde(rename = "misses")]
    false_negative_count: usize,
    #[serde(rename = "ghosts")]
    false_positive_count: usize,
    #[serde(rename = "switches")]
    id_switch_count: usize,
    #[serde(rename = "truth_points")]
    ground_truth_count: usize,
    /// Track rows outside the area that match nobody.
    #[serde(rename = "unscored")]
    unscored_count: usize,
}

struct Person {
    id: u64,
    track_id: u64,
    position: [f64; 2],
    velocity_m_per_frame: [f64; 2],
    /// The person is absent before this frame.
    entry_frame_number: u64,
}

/// Generates random trajectories, and the output of a tracker that makes every kind of error.
struct SceneGenerator {
    rng: Pcg64Mcg,
    people: Vec<Person>,
    last_track_id: u64,
    truth_csv: String,
    tracks_csv: String,
}

impl SceneGenerator {
    fn new(seed: u64) -> Self {
        let mut rng = Pcg64Mcg::seed_from_u64(seed);
        // The count ranges from sparse, with empty frames, to crowded, with ambiguous matches.
        let person_count = 1 + 2 * seed;
        let create_person = |id| Person {
            id,
            track_id: id,
            position: [(); 2].map(|()| rng.random_range(0.0..AREA_SIZE_M)),
            velocity_m_per_frame: [(); 2].map(|()| rng.random_range(-0.3..0.3)),
            entry_frame_number: rng.random_range(1..20),
        };
        let people = (1..=person_count).map(create_person).collect();
        let header = "frame,id,x,y\n";
        Self { rng, people, last_track_id: person_count, truth_csv: header.into(), tracks_csv: header.into() }
    }

    fn write_scene(mut self, directory: &Path) {
        (1..=FRAME_COUNT).for_each(|frame_number| self.generate_frame(frame_number));
        let size = AREA_SIZE_M;
        let config = format!("fps = {FPS}\narea = [[0, 0], [{size}, 0], [{size}, {size}], [0, {size}]]\n");
        fs_err::create_dir(directory.join("truth")).unwrap();
        fs_err::write(directory.join("truth/scoring.toml"), config).unwrap();
        fs_err::write(directory.join("truth/ground.csv"), self.truth_csv).unwrap();
        fs_err::write(directory.join("ground.csv"), self.tracks_csv).unwrap();
    }

    fn generate_frame(&mut self, frame_number: u64) {
        let rng = &mut self.rng;
        let mut allocate_track_id = || {
            self.last_track_id += 1;
            self.last_track_id
        };
        self.people.shuffle(rng);
        // An id switch between two people.
        if let [first, second, ..] = &mut self.people[..]
            && rng.random_bool(0.03)
        {
            (first.track_id, second.track_id) = (second.track_id, first.track_id);
        }
        for person in self.people.iter_mut().filter(|person| person.entry_frame_number <= frame_number) {
            person.advance_position(rng);
            append_row(&mut self.truth_csv, frame_number, person.id, person.position);
            // A miss, or a track that is occasionally outside the match radius.
            if rng.random_bool(0.92) {
                let max_error_m = if rng.random_bool(0.1) { 1.2 } else { 0.3 };
                let position = person.position.map(|value| value + rng.random_range(-max_error_m..max_error_m));
                append_row(&mut self.tracks_csv, frame_number, person.track_id, position);
            }
            // An absence, shorter or longer than the second that ends a visit. The track usually keeps its id.
            if rng.random_bool(0.03) {
                person.entry_frame_number = frame_number + rng.random_range(2..=3 * FPS);
                if rng.random_bool(0.3) {
                    person.track_id = allocate_track_id();
                }
            }
        }
        // A false positive.
        if rng.random_bool(0.3) {
            let position = [(); 2].map(|()| rng.random_range(-MARGIN_M..AREA_SIZE_M + MARGIN_M));
            append_row(&mut self.tracks_csv, frame_number, allocate_track_id(), position);
        }
    }
}

impl Person {
    fn advance_position(&mut self, rng: &mut Pcg64Mcg) {
        for (position, velocity) in self.position.iter_mut().zip(&mut self.velocity_m_per_frame) {
            *velocity = (*velocity + rng.random_range(-0.05..0.05)).clamp(-0.3, 0.3);
            if !(-MARGIN_M..AREA_SIZE_M + MARGIN_M).contains(&(*position + *velocity)) {
                *velocity = -*velocity;
            }
            *position += *velocity;
            // Annotations on a grid fall exactly on the boundary of the area.
            if let Some(edge) = [0.0, AREA_SIZE_M].into_iter().find(|edge| (*position - edge).abs() < 0.05) {
                *position = edge;
            }
        }
    }
}

fn append_row(csv: &mut String, frame_number: u64, id: u64, [x, y]: [f64; 2]) {
    writeln!(csv, "{frame_number},{id},{x:.3},{y:.3}").unwrap();
}

/// `directory` is both the scene and the run.
fn run_reference_scorer(directory: &Path) -> ReferenceMetrics {
    let shared = env::var_os("SHARED").expect("`make accuracy` sets SHARED");
    // A relative SHARED starts at the repository root, whereas this test runs in its crate's directory.
    let tools_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(shared).join("tools");
    let mut command = Command::new(tools_directory.join("py"));
    command.arg(tools_directory.join("score.py")).arg("ground").args([directory, directory]);
    let output = command.output().unwrap_or_else(|error| panic!("failed to start {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
#[ignore = "needs SHARED; run by `make accuracy`"]
fn public_scorer_matches_trackeval() {
    for seed in 1..=SEED_COUNT {
        let directory = tempfile::tempdir().unwrap();
        SceneGenerator::new(seed).write_scene(directory.path());
        let expected = run_reference_scorer(directory.path());
        let actual = TrackingMetrics::evaluate_run(directory.path(), directory.path()).unwrap();
        println!("seed {seed}: {expected:?}");

        let error_counts = [expected.false_negative_count, expected.false_positive_count, expected.id_switch_count];
        assert!(
            !error_counts.contains(&0) && expected.unscored_count > 0 && expected.person_idf1 != expected.idf1,
            "seed {seed}: the scene must contain every kind of error"
        );
        assert_eq!(
            format!("{:.1?}", [actual.mota, actual.idf1, actual.person_idf1]),
            format!("{:.1?}", [expected.mota, expected.idf1, expected.person_idf1]),
            "seed {seed}: MOTA, IDF1 and person IDF1"
        );
        assert_eq!(
            (
                [actual.false_negative_count, actual.false_positive_count, actual.id_switch_count],
                actual.ground_truth_count
            ),
            (error_counts, expected.ground_truth_count),
            "seed {seed}: FN, FP, IDSW and GT"
        );
        assert_eq!(format!("{:.3}", actual.mean_error_m), format!("{:.3}", expected.mean_error_m), "seed {seed}: MOTP");
    }
}
