//! The per-frame bump allocator. It is reset and reused, so a frame makes no heap allocation in the steady state.
//!
//! Dropping a `List` frees its memory only if it is the latest allocation. Code that runs many times per frame should
//! therefore reserve its lists' capacity up front.

pub(crate) use bumpalo::{
    Bump as Arena,
    collections::{CollectIn, Vec as List},
};
