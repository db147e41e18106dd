//! Draws bounding boxes and ids on a frame.

use crossview_tracker::TrackEstimate;
use crossview_types::UpdateSource;
use opencv::{
    core::{Point, Rect, Scalar},
    imgproc::{self, FILLED, FONT_HERSHEY_SIMPLEX, LINE_8, LINE_AA},
};

use crate::{error::VisionError, image::Image};

/// The Okabe-Ito colour-blind-safe palette, in BGR.
const COLOURS: [[u8; 3]; 7] =
    [[0, 159, 230], [233, 180, 86], [115, 158, 0], [66, 228, 240], [178, 114, 0], [0, 94, 213], [167, 121, 204]];
/// Above this image height, lines and text scale with the image.
const REFERENCE_HEIGHT_PX: f64 = 576.0;

impl Image {
    /// The boxes of `estimates` must be in this image's pixels. A track that this camera did not measure gets a thin line.
    pub fn draw_tracks(&mut self, estimates: &[TrackEstimate]) -> Result<(), VisionError> {
        let scale = (f64::from(self.get_size()[1]) / REFERENCE_HEIGHT_PX).max(1.0);
        let (stroke, font_scale) = (scale.round() as i32, 0.4 * scale);
        for TrackEstimate { id, bounds, update_source, .. } in estimates {
            let [blue, green, red] = COLOURS[(id.0 % COLOURS.len() as u64) as usize].map(f64::from);
            let colour = Scalar::new(blue, green, red, 0.0);
            let outline = Rect::new(bounds.left as i32, bounds.top as i32, bounds.width as i32, bounds.height as i32);
            let thickness = if *update_source == UpdateSource::Seen { 2 * stroke } else { stroke };
            imgproc::rectangle(&mut self.0, outline, colour, thickness, LINE_8, 0)?;

            let label = id.to_string();
            let text_size = imgproc::get_text_size(&label, FONT_HERSHEY_SIMPLEX, font_scale, stroke, &mut 0)?;
            let label_bounds = Rect::new(
                outline.x,
                (outline.y - text_size.height - 4).max(0),
                text_size.width + 4,
                text_size.height + 4,
            );
            imgproc::rectangle(&mut self.0, label_bounds, colour, FILLED, LINE_8, 0)?;
            let (text_origin, black) =
                (Point::new(label_bounds.x + 2, label_bounds.y + text_size.height + 1), Scalar::default());
            imgproc::put_text(
                &mut self.0,
                &label,
                text_origin,
                FONT_HERSHEY_SIMPLEX,
                font_scale,
                black,
                stroke,
                LINE_AA,
                false,
            )?;
        }
        Ok(())
    }
}
