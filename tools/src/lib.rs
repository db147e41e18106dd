//! The implementation of the `calibrate`, `check`, `demo`, `health`, `init`, `run`, `simulate` and `status` commands.

pub mod calibrate;
pub mod check;
pub mod demo;
mod frame_reader;
pub mod health;
pub mod init;
pub mod loop_period;
mod plots;
pub mod run;
pub mod simulate;
mod site_file;
pub mod status;

pub use frame_reader::FrameReaderError;
pub use plots::PlotError;
