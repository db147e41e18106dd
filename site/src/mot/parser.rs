//! Parses rows from a complete file or from a stream of lines.

use std::path::Path;

use crossview_geometry::PixelBox;

use super::{
    error::{MotError, MotLineError},
    fields::{MIN_FIELD_COUNT, count_numbers, parse_integer, parse_number, split_fields},
    header::{Column, Header},
};

/// The names of the person class in COCO, VOC, CrowdHuman and VisDrone.
pub const PERSON_CLASS_NAMES: [&str; 4] = ["person", "pedestrian", "people", "human"];
/// MOTChallenge rows have at most ten fields. Without a longer header, more suggest unquoted decimal commas.
const MAX_FIELD_COUNT: usize = 10;
/// Upper bound on the title and header lines before the first row, excluding comments.
const MAX_PREAMBLE_LINE_COUNT: usize = 8;
/// MOTChallenge's placeholder for a missing value.
const MISSING_VALUE: f64 = -1.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MotRow {
    /// One-based, even if the input is zero-based.
    pub frame: u64,
    /// `None` if the id is empty or -1, as in a detector's output.
    pub id: Option<u64>,
    /// May have no area, or be outside the image.
    pub bounds: PixelBox,
    /// From 0 to 1. It is 1 if the input has no scores.
    pub score: f64,
}

/// Reads all rows of a file, stably sorted by frame.
pub fn read_rows(path: &Path) -> Result<Vec<MotRow>, MotError> {
    parse_rows(&path.display().to_string(), &fs_err::read_to_string(path).map_err(MotError::Io)?)
}

/// As [`read_rows`], for `text`. Errors identify it as `input_name`.
pub fn parse_rows(input_name: &str, text: &str) -> Result<Vec<MotRow>, MotError> {
    let mut parser = MotLineParser::new(input_name);
    // A lone carriage return also ends a line. Empty lines are kept so that line numbers stay correct.
    let lines = text.lines().flat_map(|line| line.split_terminator('\r').chain(line.is_empty().then_some("")));
    let mut rows = lines.filter_map(|line| parser.parse_raw_line(line).transpose()).collect::<Result<Vec<_>, _>>()?;
    if rows.is_empty() && parser.preamble_line_count > 0 && parser.header.is_none() {
        return Err(parser.wrap_error(MotLineError::UnknownFormat));
    }
    if rows.is_empty() && parser.has_scores.is_some() {
        return Err(parser.wrap_error(MotLineError::NoPersonClass));
    }
    rows.sort_by_key(|row| row.frame);
    if parser.is_zero_based {
        rows.iter_mut().for_each(|row| row.frame += 1);
    }
    Ok(rows)
}

/// An incremental parser for a stream, whose frames must be in order.
#[derive(Debug, Default)]
pub struct MotLineParser {
    input_name: String,
    line_number: usize,
    preamble_line_count: usize,
    header: Option<Header>,
    first_numeric_class: Option<f64>,
    /// Whether the first row had a score. `None` before the first row.
    has_scores: Option<bool>,
    /// Whether any row so far had frame 0.
    is_zero_based: bool,
    /// The previous row's frame as written in the input, and the offset that is added to input frames.
    previous_frame_and_offset: Option<(u64, u64)>,
}

impl MotLineParser {
    /// Errors identify the stream as `input_name`.
    pub fn new(input_name: &str) -> Self {
        Self { input_name: input_name.to_owned(), ..Self::default() }
    }

    /// Parses the next line. Returns `None` for a title, header, comment, empty line or non-person class.
    ///
    /// Parsing can continue after an error. If the input's frame numbers restart, that row is an error, and later rows
    /// continue from the previous frame number.
    pub fn parse_line(&mut self, line: &str) -> Result<Option<MotRow>, MotError> {
        let Some(row) = self.parse_raw_line(line)? else { return Ok(None) };
        let (previous_frame, offset) = self.previous_frame_and_offset.unwrap_or((row.frame, self.is_zero_based.into()));
        if row.frame < previous_frame {
            self.previous_frame_and_offset = Some((row.frame, offset.saturating_add(previous_frame + 1 - row.frame)));
            return Err(self.wrap_error(MotLineError::FrameOutOfOrder { frame: row.frame, previous_frame }));
        }
        self.previous_frame_and_offset = Some((row.frame, offset));
        Ok(Some(MotRow { frame: row.frame.saturating_add(offset), ..row }))
    }

    /// As [`Self::parse_line`], but leaves the frame number unchanged and does not check its order.
    fn parse_raw_line(&mut self, line: &str) -> Result<Option<MotRow>, MotError> {
        self.line_number += 1;
        let line = line.trim_start_matches('\u{feff}');
        let fields = split_fields(line);
        // A backtick starts a Markdown code fence.
        if fields.is_empty() || line.trim_start().starts_with(['#', '`']) {
            return Ok(None);
        }
        let is_preamble = self.has_scores.is_none() && parse_number(fields[0]).is_none() && count_numbers(&fields) <= 3;
        let result =
            if is_preamble { self.parse_preamble_line(&fields).map(|()| None) } else { self.parse_person_row(&fields) };
        result.map_err(|cause| self.wrap_error(cause))
    }

    /// Parses a title or header.
    fn parse_preamble_line(&mut self, fields: &[&str]) -> Result<(), MotLineError> {
        self.preamble_line_count += 1;
        (self.preamble_line_count <= MAX_PREAMBLE_LINE_COUNT).ok_or(MotLineError::UnknownFormat)?;
        if let Some(header) = Header::from_fields(fields)? {
            self.header = Some(header);
        }
        Ok(())
    }

    /// Returns `None` if the row has a class name other than person. A numeric class does not identify people, so all
    /// numeric classes must be equal.
    fn parse_person_row(&mut self, fields: &[&str]) -> Result<Option<MotRow>, MotLineError> {
        let row = self.parse_row(fields)?;
        self.is_zero_based |= row.frame == 0;
        let class = self.header.as_ref().and_then(|header| fields.get(header.class_index?));
        let Some(class) = class.filter(|class| !class.is_empty()) else { return Ok(Some(row)) };
        match parse_number(class) {
            None => Ok(PERSON_CLASS_NAMES.iter().any(|name| class.eq_ignore_ascii_case(name)).then_some(row)),
            Some(class) if *self.first_numeric_class.get_or_insert(class) == class => Ok(Some(row)),
            Some(_) => Err(MotLineError::MultipleNumericClasses),
        }
    }

    fn parse_row(&mut self, fields: &[&str]) -> Result<MotRow, MotLineError> {
        let header = self.header.as_ref();
        if fields.len() > MAX_FIELD_COUNT.max(header.map_or(0, |header| header.field_count)) {
            return Err(MotLineError::TooManyValues(fields.len()));
        }
        if header.is_none() && fields.len() < MIN_FIELD_COUNT {
            return Err(MotLineError::TooFewValues(fields.len()));
        }
        let get_text = |column: Column| {
            let index = header.map_or(Some(column as usize), |header| header.get_index(column));
            index.and_then(|index| fields.get(index).copied()).unwrap_or_default()
        };
        let has_value = |column| !get_text(column).is_empty() && parse_number(get_text(column)) != Some(MISSING_VALUE);
        let get_number = |column: Column| {
            let text = get_text(column);
            parse_number(text)
                .ok_or_else(|| MotLineError::InvalidNumber { column: column.get_name(), text: text.to_owned() })
        };
        let get_integer = |column: Column| {
            let text = get_text(column);
            parse_integer(text)
                .ok_or_else(|| MotLineError::InvalidInteger { column: column.get_name(), text: text.to_owned() })
        };

        let frame = get_integer(Column::Frame)?;
        let id = has_value(Column::Id).then(|| get_integer(Column::Id)).transpose()?;
        let bounds = PixelBox {
            left: get_number(Column::Left)?,
            top: get_number(Column::Top)?,
            width: get_number(Column::Width)?,
            height: get_number(Column::Height)?,
        };
        if bounds.width < 0.0 || bounds.height < 0.0 {
            return Err(MotLineError::NegativeSize);
        }
        let score = has_value(Column::Score).then(|| get_number(Column::Score)).transpose()?;
        if score.is_some_and(|score| !(0.0..=1.0).contains(&score)) {
            return Err(MotLineError::ScoreOutOfRange(get_text(Column::Score).to_owned()));
        }
        if *self.has_scores.get_or_insert(score.is_some()) != score.is_some() {
            return Err(MotLineError::InconsistentScores);
        }
        Ok(MotRow { frame, id, bounds, score: score.unwrap_or(1.0) })
    }

    fn wrap_error(&self, cause: MotLineError) -> MotError {
        MotError::InvalidLine { input_name: self.input_name.clone(), line_number: self.line_number, cause }
    }
}
