//! Converts Tsai's camera model, in the XML format of the PETS data sets, to OpenCV's.

use std::collections::HashMap;

use nalgebra::{Matrix4, UnitQuaternion, Vector4};

use crate::calibration::{
    error::ImportError,
    schema::{Calibration, LengthUnit},
};

/// The number of radii at which the distortion is fitted.
const RADIUS_SAMPLE_COUNT: u32 = 64;

pub(super) fn parse_xml(text: &str) -> Result<Calibration, ImportError> {
    // An XML parser would reject some of the PETS 2009 files, in which an attribute has no `=`.
    let segments: Vec<&str> = text.split(['"', '\'']).collect();
    let attributes: HashMap<&str, &str> = (segments.as_chunks().0.iter())
        .filter_map(|[prefix, value]| Some((prefix.trim_end_matches([' ', '=']).split_whitespace().last()?, *value)))
        .collect();
    let get_parameter = |name: &'static str| {
        let value = attributes.get(name).and_then(|text| text.trim().parse::<f64>().ok());
        value.filter(|value| value.is_finite()).ok_or(ImportError::InvalidTsaiParameter(name))
    };
    let (width, height) = (get_parameter("width")?, get_parameter("height")?);
    let (cx, cy) = (get_parameter("cx")?, get_parameter("cy")?);
    let focal_length_mm = get_parameter("focal")?;
    // dpx and dpy are the pixel pitch in millimetres, and sx is the horizontal scale factor.
    let fx = focal_length_mm * get_parameter("sx")? / get_parameter("dpx")?;
    let fy = focal_length_mm / get_parameter("dpy")?;
    // Both in normalised image coordinates. The radius is that of the farthest image corner.
    let max_radius = (cx.max(width - cx) / fx).hypot(cy.max(height - cy) / fy);
    let kappa = get_parameter("kappa1")? * focal_length_mm * focal_length_mm;
    let rotation = UnitQuaternion::from_euler_angles(get_parameter("rx")?, get_parameter("ry")?, get_parameter("rz")?);
    Ok(Calibration {
        image_size: [width as u32, height as u32],
        units: Some(LengthUnit::Mm),
        camera_matrix: Some([[fx, 0.0, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]]),
        distortion: Some(fit_distortion_coefficients(kappa, max_radius)),
        rvec: Some(rotation.scaled_axis().into()),
        tvec: Some([get_parameter("tx")?, get_parameter("ty")?, get_parameter("tz")?]),
        ..Calibration::default()
    })
}

/// Fits OpenCV's k₁, k₂, k₄ and k₅ to Tsai's κ by least squares, for distorted radii up to `max_radius`.
///
/// Tsai's model maps a distorted radius ρ to the undistorted radius r = ρ (1 + κρ²). OpenCV's is the inverse mapping,
/// ρ = r (1 + k₁r² + k₂r⁴) / (1 + k₄r² + k₅r⁴). With g = ρ / r, each sample gives an equation that is linear in k:
///
/// ```text
/// k₁r² + k₂r⁴ − k₄ g r² − k₅ g r⁴ = g − 1
/// ```
fn fit_distortion_coefficients(kappa: f64, max_radius: f64) -> Vec<f64> {
    let (mut normal_matrix, mut right_hand_side) = (Matrix4::zeros(), Vector4::zeros());
    for step in 1..=RADIUS_SAMPLE_COUNT {
        let distorted_radius = max_radius * f64::from(step) / f64::from(RADIUS_SAMPLE_COUNT);
        let radial_factor = 1.0 / (1.0 + kappa * distorted_radius * distorted_radius);
        let r2 = (distorted_radius / radial_factor).powi(2);
        let row = Vector4::new(r2, r2 * r2, -radial_factor * r2, -radial_factor * r2 * r2);
        normal_matrix += row * row.transpose();
        right_hand_side += row * (radial_factor - 1.0);
    }
    // Weak distortion leaves the coefficients underdetermined. Ridge regularisation then selects small values.
    let ridge = Matrix4::identity() * 1e-12 * normal_matrix.trace();
    let [k1, k2, k4, k5]: [f64; 4] = (normal_matrix + ridge).lu().solve(&right_hand_side).unwrap_or_default().into();
    vec![k1, k2, 0.0, 0.0, 0.0, k4, k5, 0.0]
}
