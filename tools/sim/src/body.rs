//! An articulated body made of capsules, posed by gait phase. Lengths are for a person 1.75 m tall.

use crossview_geometry::PERSON_HEIGHT_M;

use crate::{
    ground_truth::GroundTruthPerson,
    math::{Colour, Vec2, Vec3},
};

/// All points within `radius_m` of a line segment.
#[derive(Clone, Copy, Debug)]
pub struct Capsule {
    pub endpoints: [Vec3; 2],
    pub radius_m: f64,
    pub colour: Colour,
    pub stripe_colour: Option<Colour>,
}

/// Body coordinates in metres: forward, left and up from the floor under the person.
type Joint = [f64; 3];

/// The joints on one side of the body.
struct SideJoints {
    shoulder: Joint,
    elbow: Joint,
    hand: Joint,
    hip: Joint,
    knee: Joint,
    ankle: Joint,
    toe: Joint,
}

const HEAD_CENTRE: Joint = [-0.015, 0.0, 1.65];
const HEAD_RADIUS_M: f64 = 0.1;
/// The sign of the lateral coordinate, for the right side and the left side.
const SIDE_SIGNS: [f64; 2] = [-1.0, 1.0];

impl GroundTruthPerson {
    pub(crate) fn build_capsules(&self) -> Vec<Capsule> {
        let appearance = &self.appearance;
        let build_capsule = |start: Joint, end: Joint, radius_m: f64, colour: Colour| Capsule {
            endpoints: [self.transform_to_world(start), self.transform_to_world(end)],
            radius_m: radius_m * appearance.width_scale.sqrt() * self.get_height_scale(),
            colour,
            stripe_colour: None,
        };
        let mut capsules = vec![
            build_capsule(HEAD_CENTRE, [-0.03, 0.0, 1.61], HEAD_RADIUS_M, appearance.hair_colour),
            build_capsule([0.025, 0.0, 1.62], [0.015, 0.0, 1.54], 0.075, appearance.skin_colour),
        ];
        for sign in SIDE_SIGNS {
            let SideJoints { shoulder, elbow, hand, hip, knee, ankle, toe } = self.compute_joints(sign);
            let torso = build_capsule([0.0, 0.07 * sign, 1.36], [0.0, 0.05 * sign, 0.99], 0.125, appearance.top_colour);
            capsules.extend([
                Capsule { stripe_colour: appearance.stripe_colour, ..torso },
                build_capsule(shoulder, elbow, 0.052, appearance.top_colour),
                build_capsule(elbow, hand, 0.042, appearance.forearm_colour),
                build_capsule(hip, knee, 0.082, appearance.thigh_colour),
                build_capsule(knee, ankle, 0.058, appearance.shin_colour),
                build_capsule([ankle[0] - 0.02, ankle[1], ankle[2] - 0.04], toe, 0.045, appearance.shoe_colour),
            ]);
        }
        let build_shirt = |colour| build_capsule([0.1, 0.0, 1.38], [0.1, 0.0, 1.0], 0.05, colour);
        let build_backpack = |colour| build_capsule([-0.17, 0.0, 1.3], [-0.17, 0.0, 1.1], 0.125, colour);
        capsules.extend(appearance.shirt_colour.map(build_shirt));
        capsules.extend(appearance.backpack_colour.map(build_backpack));
        capsules
    }

    /// The centre and radius of the spheres at the body's extremities, which determine its bounding box in any view.
    pub(crate) fn compute_bounding_spheres(&self) -> [(Vec3, f64); 9] {
        let [right, left] = SIDE_SIGNS.map(|sign| self.compute_joints(sign));
        [
            (HEAD_CENTRE, HEAD_RADIUS_M),
            (right.shoulder, 0.08),
            (left.shoulder, 0.08),
            (right.hand, 0.05),
            (left.hand, 0.05),
            (right.toe, 0.05),
            (left.toe, 0.05),
            (right.ankle, 0.05),
            (left.ankle, 0.05),
        ]
        .map(|(joint, radius_m)| (self.transform_to_world(joint), radius_m))
    }

    /// The leg rotates about the hip, and the knee bends during the forward swing. The arm swings in antiphase.
    fn compute_joints(&self, side_sign: f64) -> SideJoints {
        let amplitude = (Vec2::from(self.velocity_mps).norm() / 1.3).min(1.2);
        let (phase_sin, phase_cos) = self.gait_phase_rad.sin_cos();
        let thigh_rad = 0.4 * amplitude * phase_sin * side_sign;
        let knee_rad = 0.8 * amplitude * (phase_cos * side_sign).max(0.0);
        // The angle is measured forward from straight down.
        let extend_limb = |[forward, left, up]: Joint, length_m: f64, angle_rad: f64| {
            let (sin, cos) = angle_rad.sin_cos();
            [forward + length_m * sin, left, up - length_m * cos]
        };
        let hip_drop_m = 0.05 * (amplitude * phase_sin).powi(2);
        let hip = [0.0, 0.09 * side_sign, 0.92 - hip_drop_m];
        let knee = extend_limb(hip, 0.43, thigh_rad + 0.3 * knee_rad);
        let ankle = extend_limb(knee, 0.41, thigh_rad - 0.7 * knee_rad);
        let toe = [ankle[0] + 0.13, ankle[1], ankle[2] - 0.04];
        let shoulder = [0.0, 0.205 * side_sign, 1.41];
        let elbow = extend_limb([0.0, 0.235 * side_sign, 1.41], 0.29, -0.8 * thigh_rad);
        let hand = extend_limb(elbow, 0.31, 0.25 - thigh_rad);
        SideJoints { shoulder, elbow, hand, hip, knee, ankle, toe }
    }

    fn transform_to_world(&self, [forward, left, up]: Joint) -> Vec3 {
        let left_axis = Vec2::new(-self.heading.y, self.heading.x);
        let offset = self.heading * forward + left_axis * left * self.appearance.width_scale;
        self.get_position_vector().push(0.0) + offset.push(up) * self.get_height_scale()
    }

    fn get_height_scale(&self) -> f64 {
        self.get_height_m() / PERSON_HEIGHT_M
    }
}
