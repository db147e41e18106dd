//! The birth model: the first step of track initiation. A birth hypothesis explains boxes as a person with no track.

use std::f64::consts::TAU;

use crossview_geometry::GroundPoint;

use super::hypothesis::Hypothesis;
use crate::{
    arena::List,
    filter::{kalman::GaussianState, scene_prior::ScenePrior},
    first_box,
    sensor::scan::{PreparedScan, ScanAssociation},
};

/// ln β, where β is the density of untracked people per square metre. It is also a new track's existence log-odds.
pub(crate) const BIRTH_LOG_ODDS: f64 = -5.5;
/// σ of a birth hypothesis's position prior, which is wide enough to be flat around the first observation.
const BIRTH_SIGMA_M: f64 = 3.0;

/// A new target near `position` that produced the boxes in `associations`.
///
/// Its prior log-odds are ln β + ln(2πσ²). The second term cancels the peak density of the position prior.
pub(super) fn build_birth_hypothesis<'a>(
    position: GroundPoint,
    associations: List<'a, ScanAssociation>,
    scans: &[PreparedScan],
    scene_prior: &ScenePrior,
) -> Hypothesis<'a> {
    let (velocity, velocity_covariance) = scene_prior.compute_velocity_moments(position);
    let prior = GaussianState::from_position(position, BIRTH_SIGMA_M).with_velocity(velocity, velocity_covariance);
    let prior_log_odds = BIRTH_LOG_ODDS + (TAU * BIRTH_SIGMA_M.powi(2)).ln();
    let id = first_box::find_first_box_id(scans, &associations);
    let mut hypothesis = Hypothesis::new(None, id, prior, prior_log_odds, associations.bump());
    hypothesis.associations = associations;
    hypothesis.update_fit(scans);
    hypothesis
}
