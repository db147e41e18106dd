//! Scores tracks against ground truth.

pub mod score;
