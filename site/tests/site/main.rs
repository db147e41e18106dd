//! Tests of the public API: site files, calibrations and box files as input, cameras or error messages as output.

mod calibration;
mod control_points;
mod detection_validation;
mod import;
mod mot;
mod site_file;
mod support;
mod topology;
