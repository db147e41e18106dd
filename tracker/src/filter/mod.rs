//! State estimation for one target: the Kalman filter, the interacting Markov chains (IMCMC) and the scene prior.

mod chain;
pub(crate) mod imcmc;
pub(crate) mod kalman;
pub(crate) mod local;
pub(crate) mod motion_model;
pub(crate) mod scene_prior;
