//! Mutual TLS keys, the files that `crossview deploy` generates, and real containers under fault injection.

mod compose;
mod docker;
mod generated_files;
mod harness;
mod keys;
