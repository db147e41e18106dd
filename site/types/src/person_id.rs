//! The layout of a person id.

use std::fmt;

/// The largest camera number, which occupies the last four decimal digits of an id.
pub const MAX_CAMERAS: usize = 9_999;
/// id = serial number × this + camera number.
const CAMERA_NUMBER_MODULUS: u64 = MAX_CAMERAS as u64 + 1;

/// In decimal, a serial number followed by the four-digit number of the camera that issued the id.
/// Ids from a `first_boxes` file are used unchanged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PersonId(pub u64);

impl PersonId {
    /// The largest id that a JSON number (an `f64`) represents exactly.
    pub const MAX: Self = Self((1 << 53) - 1);

    pub fn new(serial: u64, camera_number: u16) -> Self {
        Self(serial * CAMERA_NUMBER_MODULUS + u64::from(camera_number))
    }

    pub const fn get_serial(self) -> u64 {
        self.0 / CAMERA_NUMBER_MODULUS
    }

    pub fn get_camera_number(self) -> u16 {
        (self.0 % CAMERA_NUMBER_MODULUS) as u16
    }
}

impl fmt::Display for PersonId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
