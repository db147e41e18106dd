//! The local filter's model of one bounding box in the image (equations 10, 12 and 13).

use crossview_geometry::{Pixel, PixelBox, find_truncated_edges};
use nalgebra::Vector4;

use super::chain::StateOffsets;
use crate::{
    arena::{Arena, CollectIn, List},
    lanes::{LANE_COUNT, Lanes, approximate_exp, build_lanes},
};

/// A box's centre, width and height, in pixels.
pub(super) type BoxState = Vector4<f64>;

/// The measurement noise of an unoccluded box, in box heights.
const MEASUREMENT_SIGMAS: BoxState = BoxState::new(0.03, 0.04, 0.05, 0.06);
/// The measurement noise is divided by the visibility, so this lower bound keeps it finite for a fully occluded box.
const MIN_VISIBILITY: f64 = 0.1;
/// An edge within this distance of the image border is truncated.
const TRUNCATION_MARGIN_PX: f64 = 1.0;
/// The process noise over one second, in box heights.
const PROCESS_SIGMAS: BoxState = BoxState::new(0.2, 0.15, 0.1, 0.1);
/// The length scale of the repulsion (σ² in equation 13), in box heights.
const REPULSION_LENGTH_SCALE: f64 = 0.05;
/// The lower bound on the product of the repulsion potentials.
const MIN_REPULSION_FACTOR: f32 = 0.1;

/// A Gaussian over `BoxState` with a diagonal covariance.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LocalFilter {
    pub(super) mean: BoxState,
    pub(super) variance: BoxState,
}

impl LocalFilter {
    pub(super) fn new(mean: BoxState, visibility: f64) -> Self {
        let sigmas = MEASUREMENT_SIGMAS * mean[3] / visibility.max(MIN_VISIBILITY);
        Self { mean, variance: sigmas.component_mul(&sigmas) }
    }

    pub fn get_bounds(&self) -> PixelBox {
        to_pixel_box(&self.mean)
    }

    pub(super) fn predict_state(&self, displacement: BoxState, elapsed_s: f64) -> Self {
        let mean = self.mean + displacement;
        Self { mean, variance: self.variance + (PROCESS_SIGMAS * mean[3]).map(|sigma| sigma * sigma * elapsed_s) }
    }

    /// With K = σ₁² / (σ₁² + σ₂²), the product has mean μ₁ + K (μ₂ − μ₁) and variance K σ₂².
    pub(super) fn multiply_gaussian(&self, other: &Self) -> Self {
        let gain = self.variance.component_div(&(self.variance + other.variance));
        Self {
            mean: self.mean + gain.component_mul(&(other.mean - self.mean)),
            variance: gain.component_mul(&other.variance),
        }
    }

    /// Returns this Gaussian as a function of the state's offset from `centre`.
    pub(super) fn to_centred_likelihood(self, centre: &BoxState) -> BoxLikelihood {
        let coefficients = self.variance.map(|variance| -0.5 / variance);
        BoxLikelihood { mean: (self.mean - centre).cast().into(), coefficients: coefficients.cast().into() }
    }
}

/// An unnormalised Gaussian, exp(Σ c (x − μ)²), whose maximum is 1.
pub(super) struct BoxLikelihood {
    mean: [f32; 4],
    /// c = −1 / (2σ²) for each component.
    coefficients: [f32; 4],
}

impl BoxLikelihood {
    #[inline(always)]
    pub fn evaluate_states(&self, states: &StateOffsets<4>) -> Lanes {
        let mut exponent = [0.0; LANE_COUNT];
        for ((values, mean), coefficient) in states.iter().zip(self.mean).zip(self.coefficients) {
            exponent = build_lanes(|lane| exponent[lane] + coefficient * (values[lane] - mean) * (values[lane] - mean));
        }
        build_lanes(|lane| approximate_exp(exponent[lane]))
    }
}

/// Magnetic repulsion (equation 13): Π (1 − exp(−distance / `length_scale`)) over the other boxes' centres that are
/// within 5 length scales.
pub(super) struct Repulsion<'a> {
    neighbour_offsets: List<'a, [f32; 2]>,
    length_scale: f32,
}

impl<'a> Repulsion<'a> {
    pub fn new(centre: &BoxState, other_centres: impl Iterator<Item = Pixel>, arena: &'a Arena) -> Self {
        let length_scale = (REPULSION_LENGTH_SCALE * centre[3]) as f32;
        let offsets = other_centres.map(|other| [(other.x - centre.x) as f32, (other.y - centre.y) as f32]);
        Self {
            neighbour_offsets: offsets.filter(|[x, y]| x * x + y * y < (5.0 * length_scale).powi(2)).collect_in(arena),
            length_scale,
        }
    }

    #[inline(always)]
    pub fn evaluate_states(&self, [offsets_x, offsets_y, ..]: &StateOffsets<4>) -> Lanes {
        let mut product = [1.0; LANE_COUNT];
        for [x, y] in &self.neighbour_offsets {
            let distance = build_lanes(|lane| ((offsets_x[lane] - x).powi(2) + (offsets_y[lane] - y).powi(2)).sqrt());
            product = build_lanes(|lane| product[lane] * (1.0 - approximate_exp(-distance[lane] / self.length_scale)));
        }
        build_lanes(|lane| product[lane].max(MIN_REPULSION_FACTOR))
    }
}

pub(super) fn to_box_state(bounds: &PixelBox) -> BoxState {
    BoxState::new(bounds.get_centre().x, bounds.get_centre().y, bounds.width, bounds.height)
}

fn to_pixel_box(state: &BoxState) -> PixelBox {
    PixelBox::from_centre(Pixel { x: state[0], y: state[1] }, state[2], state[3])
}

/// Extends `measured` past the image border that truncates it, up to the size of `full_box`.
pub(super) fn extend_truncated_box(measured: &PixelBox, full_box: &PixelBox, image_bounds: &PixelBox) -> PixelBox {
    let [is_left_truncated, is_top_truncated, is_right_truncated, is_bottom_truncated] =
        find_truncated_edges(measured, [image_bounds.width, image_bounds.height], TRUNCATION_MARGIN_PX);
    let extend_interval = |start: f64, size: f64, full_size: f64, are_ends_truncated: (bool, bool)| {
        let truncated_size = (full_size - size).max(0.0);
        match are_ends_truncated {
            (true, _) => (start - truncated_size, size + truncated_size),
            (_, true) => (start, size + truncated_size),
            _ => (start, size),
        }
    };
    let (left, width) =
        extend_interval(measured.left, measured.width, full_box.width, (is_left_truncated, is_right_truncated));
    let (top, height) =
        extend_interval(measured.top, measured.height, full_box.height, (is_top_truncated, is_bottom_truncated));
    PixelBox { left, top, width, height }
}
