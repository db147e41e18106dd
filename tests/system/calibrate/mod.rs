//! Setting up a site: `crossview init`, `calibrate` and `check`.

mod auto_calibration;
mod check;
mod harness;
mod init;
mod page;
