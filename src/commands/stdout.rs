//! Writes to standard output without panicking, which `println!` does if the write fails.

use std::{
    fmt,
    io::{self, ErrorKind, Write},
};

use anyhow::Context;

/// Like `println!`, but returns the result of [`print_text`].
macro_rules! print_line {
    ($($arguments:tt)*) => {
        $crate::commands::stdout::print_text(format_args!("{}\n", format_args!($($arguments)*)))
    };
}
pub(super) use print_line;

/// Ignores a broken pipe, so that a command finishes its work when a reader such as `head` exits early.
pub(super) fn print_text(text: impl fmt::Display) -> anyhow::Result<()> {
    match write!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}
