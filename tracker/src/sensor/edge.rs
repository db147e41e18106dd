//! The four scalar measurements that a bounding box gives.

/// The variants index arrays, and their order is the order of the Kalman updates. `Bottom` is last, because only the
/// other three can show whether the legs are occluded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Edge {
    Centre,
    Top,
    Width,
    Bottom,
}

impl Edge {
    pub const ALL: [Self; 4] = [Self::Centre, Self::Top, Self::Width, Self::Bottom];
}
