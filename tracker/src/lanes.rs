//! Lane-wise arithmetic that the compiler auto-vectorises.

/// Two AVX2 vectors or four NEON vectors of `f32`, which is enough to hide instruction latency.
pub(crate) const LANE_COUNT: usize = 16;

pub(crate) type Lanes = [f32; LANE_COUNT];

/// Equivalent to `array::from_fn`, which is not always inlined and then loses the caller's target features.
#[inline(always)]
pub(crate) fn build_lanes(mut compute_lane: impl FnMut(usize) -> f32) -> Lanes {
    let mut values = [0.0; LANE_COUNT];
    for (lane, value) in values.iter_mut().enumerate() {
        *value = compute_lane(lane);
    }
    values
}

/// exp(x) ≈ (1 + x/64)⁶⁴, within 7% for |x| < 3. `x` is raised to at least −20, so the result is never subnormal.
#[inline(always)]
pub(crate) fn approximate_exp(x: f32) -> f32 {
    (0..6).fold(1.0 + x.max(-20.0) / 64.0, |power, _| power * power)
}

/// ln(x) ≈ 64 (x^(1/64) − 1), within 4% for x in [1, 100]. It is the inverse of [`approximate_exp`].
#[inline(always)]
pub(crate) fn approximate_ln(x: f32) -> f32 {
    64.0 * ((0..6).fold(x, |root, _| root.sqrt()) - 1.0)
}

/// Rounds a `value` in [0, 2²²] to the nearest integer. Adding 2²³ leaves that integer in the mantissa, which
/// vectorises, unlike the saturating `as` cast.
#[inline(always)]
pub(crate) fn round_to_u32(value: f32) -> u32 {
    (value + 8_388_608.0).to_bits() & 0x007f_ffff
}
