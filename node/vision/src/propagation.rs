//! Propagates a slow detector's boxes to the current frame, by template matching on each person's torso.

use crossview_geometry::{PERSON_HEIGHT_M, Pixel, PixelBox};
use crossview_tracker::Detection;
use opencv::{
    core::{self, Mat, Matx23d, Point, Scalar, Size},
    imgproc,
};

use crate::{error::VisionError, image::Image};

/// People are resampled to this height, so that the cost is independent of the image size.
const PERSON_HEIGHT_PX: f64 = 48.0;
/// The template size: head, torso and hips, without the limbs and the background between them.
const TEMPLATE_SIZE_PX: Size = Size::new(10, 28);
/// The offset of the template's centre above the box's centre, as a fraction of the box height.
const TEMPLATE_OFFSET: f64 = 0.16;
const MAX_SPEED_MPS: f64 = 2.5;
/// Bounds the search after a long gap between frames, when it would match other people.
const MAX_SEARCH_RADIUS_PX: f64 = 48.0;

/// `images` are (capture time in seconds, image), from the frame of `detections` to the current frame.
pub fn propagate_detections(detections: &[Detection], images: &[(f64, &Image)]) -> Result<Vec<Detection>, VisionError> {
    let propagate = |&Detection { bounds, score }| Ok(Detection { bounds: propagate_box(bounds, images)?, score });
    detections.iter().map(propagate).collect()
}

fn propagate_box(bounds: PixelBox, images: &[(f64, &Image)]) -> opencv::Result<PixelBox> {
    let Some((_, first_image)) = images.first() else { return Ok(bounds) };
    let scale = bounds.height / PERSON_HEIGHT_PX;
    let mut torso = Pixel { y: bounds.get_centre().y - TEMPLATE_OFFSET * bounds.height, ..bounds.get_centre() };
    let template = sample_patch(first_image, torso, scale, TEMPLATE_SIZE_PX)?;
    for [(previous_s, _), (time_s, image)] in images.array_windows() {
        let radius_x = (MAX_SPEED_MPS * (time_s - previous_s) * PERSON_HEIGHT_PX / PERSON_HEIGHT_M)
            .min(MAX_SEARCH_RADIUS_PX)
            .ceil() as i32;
        // At typical camera angles, vertical image motion is at most half of horizontal motion.
        let search_radius = Size::new(radius_x, (radius_x + 1) / 2);
        let (mut squared_differences, mut best_match) = (Mat::default(), Point::default());
        let search_area = sample_patch(image, torso, scale, TEMPLATE_SIZE_PX + search_radius * 2)?;
        imgproc::match_template_def(&search_area, &template, &mut squared_differences, imgproc::TM_SQDIFF)?;
        core::min_max_loc(&squared_differences, None, None, Some(&mut best_match), None, &core::no_array())?;
        torso.x += f64::from(best_match.x - search_radius.width) * scale;
        torso.y += f64::from(best_match.y - search_radius.height) * scale;
    }
    Ok(PixelBox::from_centre(
        Pixel { y: torso.y + TEMPLATE_OFFSET * bounds.height, ..torso },
        bounds.width,
        bounds.height,
    ))
}

/// Resamples a patch of `size` around `centre`. Each patch pixel covers `scale` image pixels.
fn sample_patch(image: &Image, centre: Pixel, scale: f64, size: Size) -> opencv::Result<Mat> {
    let get_origin = |centre_px: f64, side: i32| centre_px - scale * f64::from(side) / 2.0;
    let to_image = Matx23d::from_array([
        scale,
        0.0,
        get_origin(centre.x, size.width),
        0.0,
        scale,
        get_origin(centre.y, size.height),
    ]);
    let (mut patch, flags) = (Mat::default(), imgproc::INTER_LINEAR | imgproc::WARP_INVERSE_MAP);
    imgproc::warp_affine(&image.0, &mut patch, &to_image, size, flags, core::BORDER_REPLICATE, Scalar::default())?;
    Ok(patch)
}
