//! How an output file from an earlier run is treated.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExistingFilePolicy {
    Reject,
    Overwrite,
    /// For a live node, because a service manager restarts it with the same output directory.
    Append,
}
