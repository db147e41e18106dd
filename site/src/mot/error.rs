//! Errors in MOTChallenge text.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum MotError {
    /// The cause names the path.
    #[error(transparent)]
    Io(io::Error),
    #[error("{input_name}: line {line_number}: {cause}")]
    InvalidLine { input_name: String, line_number: usize, cause: MotLineError },
}

#[derive(Debug, thiserror::Error)]
pub enum MotLineError {
    #[error("this is not MOTChallenge text, whose rows are frame,id,left,top,width,height,score")]
    UnknownFormat,
    #[error("the header has no {0} column; a box needs left, top, width and height")]
    MissingColumn(&'static str),
    #[error("several columns could be the score; rename the correct one to score")]
    AmbiguousScoreColumn,
    #[error("found {0} values; expected frame,id,left,top,width,height,score")]
    TooFewValues(usize),
    #[error(
        "found {0} values; expected frame,id,left,top,width,height,score; \
         write decimals with a point, or name every column in a header"
    )]
    TooManyValues(usize),
    #[error("{column} is {text:?}; expected a number")]
    InvalidNumber { column: &'static str, text: String },
    #[error("{column} is {text:?}; expected a non-negative integer")]
    InvalidInteger { column: &'static str, text: String },
    #[error("the box's width or height is negative")]
    NegativeSize,
    #[error("score is {0:?}; expected a value from 0 to 1; rescale the scores, or omit their column")]
    ScoreOutOfRange(String),
    #[error("some rows have a score and others have none or -1; specify a score in every row or in none")]
    InconsistentScores,
    #[error("the boxes have several numeric classes; keep only the rows for people")]
    MultipleNumericClasses,
    #[error("no box has the class person; rename the class, or omit its column")]
    NoPersonClass,
    #[error("frame {frame} follows frame {previous_frame}; the frames of a stream must be in order")]
    FrameOutOfOrder { frame: u64, previous_frame: u64 },
}
