//! Tests of the `crossview` binary, as users run it. They are modules of one program, which is linked once.

mod accuracy;
mod calibrate;
mod coordinator;
mod deploy;
mod detectors;
mod faults;
mod peer_traffic;
mod released;
mod run;
mod simulate;
mod streams;
mod support;
