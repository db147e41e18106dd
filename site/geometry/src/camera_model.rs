//! A calibrated pinhole camera with optional lens distortion.
//!
//! The projection matrix P = [M | p₄] maps a world point to an undistorted pixel (u, v) at depth d:
//!
//! ```text
//! d (u, v, 1)ᵀ = P (x, y, z, 1)ᵀ
//! ```
//!
//! P is scaled so that the last row of M has unit norm, which makes d a length in metres. Impossible geometry, such as
//! a foot point above the horizon, gives `None`.

use nalgebra::{Matrix3, Matrix3x4, Vector3};

use crate::{
    lens::LensDistortion,
    matrix::invert_matrix,
    primitives::{GroundPoint, Pixel, PixelBox, UndistortedPixel},
};

/// The height assumed for a person whose height has not been estimated.
pub const PERSON_HEIGHT_M: f64 = 1.75;
/// The mean width of a walking person's box, including arms and stride.
pub const PERSON_WIDTH_M: f64 = 0.6;
/// The near clipping plane: only points at a greater depth are projected.
const MIN_DEPTH_M: f64 = 0.3;

#[derive(Clone, Debug, PartialEq)]
pub struct CameraModel {
    image_size: [u32; 2],
    projection: Matrix3x4<f64>,
    /// The homography [p₁ p₂ p₄]⁻¹, where pᵢ are the columns of P. It maps (u, v, 1) to (x, y, 1) / d on the ground.
    image_to_ground: Matrix3<f64>,
    /// −M⁻¹ p₄, in world coordinates.
    optical_centre: Vector3<f64>,
    /// ‖m₁ × m₃‖, where mᵢ are the rows of M.
    focal_length_px: f64,
    distortion: Option<LensDistortion>,
}

impl CameraModel {
    /// `projection` may have any scale, but must give positive depths in front of the camera. Returns `None` if M or
    /// the ground-plane homography is singular.
    pub fn new(image_size: [u32; 2], projection: Matrix3x4<f64>, distortion: Option<LensDistortion>) -> Option<Self> {
        let mut projection = projection / projection.fixed_view::<1, 3>(2, 0).norm();
        let mut optical_centre = -invert_matrix(&projection.remove_column(3))? * projection.column(3);
        // Chessboard calibrations often have the z axis pointing down.
        if optical_centre.z < 0.0 {
            optical_centre.z = -optical_centre.z;
            projection.column_mut(2).neg_mut();
        }
        let image_to_ground = invert_matrix(&projection.remove_column(2))?;
        let focal_length_px = projection.fixed_view::<1, 3>(0, 0).cross(&projection.fixed_view::<1, 3>(2, 0)).norm();
        Some(Self { image_size, projection, image_to_ground, optical_centre, focal_length_px, distortion })
    }

    #[inline]
    pub fn get_image_size(&self) -> [u32; 2] {
        self.image_size
    }

    #[inline]
    pub fn get_image_bounds(&self) -> PixelBox {
        let [width, height] = self.image_size.map(f64::from);
        PixelBox { left: 0.0, top: 0.0, width, height }
    }

    /// P, from world coordinates to undistorted pixels. Its last row gives the depth in metres.
    #[inline]
    pub fn get_projection_matrix(&self) -> &Matrix3x4<f64> {
        &self.projection
    }

    /// The horizontal focal length.
    #[inline]
    pub fn get_focal_length_px(&self) -> f64 {
        self.focal_length_px
    }

    /// The ground point vertically below the optical centre.
    #[inline]
    pub fn get_ground_position(&self) -> GroundPoint {
        GroundPoint { x: self.optical_centre.x, y: self.optical_centre.y }
    }

    /// The height of the optical centre above the ground plane.
    #[inline]
    pub fn get_height_m(&self) -> f64 {
        self.optical_centre.z
    }

    /// Whether det M > 0: seen from above through this camera, the world's y axis is anticlockwise of its x axis.
    pub fn is_right_handed(&self) -> bool {
        self.projection.remove_column(3).determinant() > 0.0
    }

    /// Returns `None` outside the domain of the distortion model.
    #[inline]
    pub fn undistort_pixel(&self, pixel: Pixel) -> Option<UndistortedPixel> {
        match &self.distortion {
            Some(distortion) => distortion.undistort_pixel(pixel),
            None => Some(UndistortedPixel { x: pixel.x, y: pixel.y }),
        }
    }

    /// Returns `None` outside the domain of the distortion model.
    #[inline]
    pub fn distort_pixel(&self, pixel: UndistortedPixel) -> Option<Pixel> {
        match &self.distortion {
            Some(distortion) => distortion.distort_pixel(pixel),
            None => Some(Pixel { x: pixel.x, y: pixel.y }),
        }
    }

    /// The distance along the optical axis to the point `height_m` above `position`.
    #[inline]
    pub fn compute_depth_m(&self, position: GroundPoint, height_m: f64) -> f64 {
        self.project_homogeneous(position, height_m).z
    }

    /// Projects the point `height_m` above `position`. The result may be outside the image.
    #[inline]
    pub fn project_point(&self, position: GroundPoint, height_m: f64) -> Option<Pixel> {
        self.distort_pixel(self.project_point_undistorted(position, height_m)?)
    }

    /// As [`Self::project_point`], without lens distortion.
    #[inline]
    pub fn project_point_undistorted(&self, position: GroundPoint, height_m: f64) -> Option<UndistortedPixel> {
        let point = self.project_homogeneous(position, height_m);
        (point.z > MIN_DEPTH_M).then(|| UndistortedPixel { x: point.x / point.z, y: point.y / point.z })
    }

    /// Back-projects `pixel` onto the ground plane. Returns `None` above the horizon, and outside the domain of the
    /// distortion model.
    pub fn back_project_pixel(&self, pixel: Pixel) -> Option<GroundPoint> {
        let undistorted = self.undistort_pixel(pixel)?;
        let point = self.image_to_ground * Vector3::new(undistorted.x, undistorted.y, 1.0);
        (point.z > 0.0).then(|| GroundPoint { x: point.x / point.z, y: point.y / point.z })
    }

    /// The box of a person standing at `position`, from head to feet, not clipped to the image.
    ///
    /// Its width is `PERSON_WIDTH_M` × f / d, for the focal length f and the depth d at half of `height_m`.
    pub fn project_person_box(&self, position: GroundPoint, height_m: f64) -> Option<PixelBox> {
        // The feet of a person near the camera can be far outside the image and the domain of the distortion model.
        let distort = |pixel: UndistortedPixel| match &self.distortion {
            Some(distortion) => distortion.distort_pixel_extrapolated(pixel),
            None => Pixel { x: pixel.x, y: pixel.y },
        };
        let feet = distort(self.project_point_undistorted(position, 0.0)?);
        let head = distort(self.project_point_undistorted(position, height_m)?);
        let width = PERSON_WIDTH_M * self.focal_length_px / self.compute_depth_m(position, height_m / 2.0);
        let centre = Pixel { x: (feet.x + head.x) / 2.0, y: (feet.y + head.y) / 2.0 };
        // In an overhead view the head and feet coincide, so the width is a lower bound on the height.
        Some(PixelBox::from_centre(centre, width, (feet.y - head.y).abs().max(width)))
    }

    /// Returns d (u, v, 1).
    #[inline]
    fn project_homogeneous(&self, position: GroundPoint, height_m: f64) -> Vector3<f64> {
        self.projection * Vector3::new(position.x, position.y, height_m).push(1.0)
    }
}
