//! The foreground mask: the output of background subtraction.

use crossview_geometry::Pixel;

use super::grid::CellGrid;

#[derive(Clone, Debug, Default)]
pub(crate) struct ForegroundMask {
    pub(super) grid: CellGrid,
    /// Each cell's foreground confidence, from 0 to 255. Possible shadow or sunlight is just above `THRESHOLD`.
    pub(super) levels: Vec<u8>,
    pub(super) is_corrupted: bool,
}

impl ForegroundMask {
    /// The minimum level of a foreground cell.
    pub(super) const THRESHOLD: u8 = 128;

    /// Returns the foreground weight at a calibrated `pixel`, from 0 to 1. It is 0 outside the image.
    pub fn sample_pixel(&self, pixel: Pixel) -> f32 {
        let mut value = [0.0];
        self.sample_row(pixel, 0.0, &mut value[..usize::from(pixel.x >= 0.0 && pixel.y >= 0.0)]);
        value[0]
    }

    /// Fills `values` with the weights at `first` and every `step` pixels to its right. `first` must be in the image.
    pub fn sample_row(&self, first: Pixel, step: f64, values: &mut [f32]) {
        /// Column coordinates are fixed-point numbers.
        const FRACTION_BITS: u32 = 16;
        /// The level with weight 1. Possible shadow is close to it, because the appearance ensembles can distinguish
        /// shadow from grey clothes.
        const FULL_WEIGHT_LEVEL: f32 = 150.0;
        let CellGrid { width, cell_size_px, .. } = self.grid;
        let Some(levels) = self.levels.chunks_exact(width.max(1)).nth((first.y / cell_size_px[1]) as usize) else {
            return;
        };
        let [start, step] =
            [first.x, step].map(|pixels| (pixels / cell_size_px[0] * f64::from(1 << FRACTION_BITS)) as u64);
        for (value, index) in values.iter_mut().zip(0..) {
            let level = levels.get(((start + index * step) >> FRACTION_BITS) as usize).copied().unwrap_or(0);
            *value = (f32::from(level) * (1.0 / FULL_WEIGHT_LEVEL)).min(1.0);
        }
    }

    /// Returns whether the frame has decoding errors, or an illumination change that cannot be compensated. The mask
    /// is then invalid, and the frame must not be used for measurement or training.
    pub fn is_corrupted(&self) -> bool {
        self.is_corrupted
    }
}
