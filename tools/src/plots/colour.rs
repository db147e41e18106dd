//! The categorical palette and the heat map's colour scale.

use tiny_skia::{Color, ColorU8};

/// Evenly spaced RGBA stops of Matplotlib's inferno, from transparent at 0 to opaque at 1.
const HEAT_MAP_STOPS: [[u8; 4]; 5] =
    [[87, 16, 110, 0], [120, 28, 109, 210], [188, 55, 84, 235], [249, 142, 9, 255], [252, 255, 164, 255]];

/// Advances the hue by the golden angle per index, so that nearby indices have distinct colours.
pub(super) fn compute_palette_colour(index: u64) -> Color {
    let hue = ((index % 9973) as f32 * 137.508 + 70.0).to_radians();
    let [red, green, blue] =
        [0.0_f32, 120.0, 240.0].map(|channel_hue_deg| 0.68 + 0.31 * (hue - channel_hue_deg.to_radians()).cos());
    Color::from_rgba(red, green, blue, 0.85).expect("each channel is between 0 and 1")
}

/// Interpolates linearly between the stops, for a `fraction` from 0 to 1.
pub(super) fn interpolate_heat_map_colour(fraction: f32) -> ColorU8 {
    let fractional_index = fraction * (HEAT_MAP_STOPS.len() - 1) as f32;
    let lower_index = (fractional_index as usize).min(HEAT_MAP_STOPS.len() - 2);
    let weight = fractional_index - lower_index as f32;
    let [red, green, blue, alpha] = [0, 1, 2, 3].map(|channel| {
        let [lower, upper] = [lower_index, lower_index + 1].map(|index| f32::from(HEAT_MAP_STOPS[index][channel]));
        (lower + (upper - lower) * weight) as u8
    });
    ColorU8::from_rgba(red, green, blue, alpha)
}

/// Converts from `0xRRGGBBAA`.
pub(super) fn unpack_rgba(rgba: u32) -> Color {
    let [red, green, blue, alpha] = rgba.to_be_bytes();
    Color::from_rgba8(red, green, blue, alpha)
}
