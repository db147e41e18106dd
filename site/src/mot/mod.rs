//! Parses MOTChallenge text, `frame,id,left,top,width,height,score,...`, in the dialects that detectors and
//! spreadsheets write.

mod error;
mod fields;
mod header;
mod parser;

pub use error::{MotError, MotLineError};
pub use parser::{MotLineParser, MotRow, PERSON_CLASS_NAMES, parse_rows, read_rows};
