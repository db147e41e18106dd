//! Maps the names in a header line to columns.

use super::error::MotLineError;

/// If no header name is one of the score's aliases, the score is the only column whose name contains one of these.
const SCORE_SUBSTRINGS: [&str; 3] = ["score", "conf", "prob"];
/// The names of the class column, in order of precedence. Those that usually contain text come first.
const CLASS_ALIASES: [&str; 7] = ["classname", "label", "category", "class", "cls", "classid", "categoryid"];

/// The discriminant is the column's index in text without a header.
#[derive(Clone, Copy)]
pub(super) enum Column {
    Frame,
    Id,
    Left,
    Top,
    Width,
    Height,
    Score,
}

impl Column {
    const ALL: [Self; 7] = [Self::Frame, Self::Id, Self::Left, Self::Top, Self::Width, Self::Height, Self::Score];
    const REQUIRED: [Self; 5] = [Self::Frame, Self::Left, Self::Top, Self::Width, Self::Height];

    pub fn get_name(self) -> &'static str {
        self.get_aliases()[0]
    }

    /// The accepted header names in order of precedence, in lower case without punctuation.
    fn get_aliases(self) -> &'static [&'static str] {
        match self {
            Self::Frame => &["frame", "frameid", "framenumber", "frameno", "frameindex", "frameidx"],
            Self::Id => &["id", "trackid", "objectid", "personid"],
            Self::Left => &["left", "bbleft", "bboxleft", "x1", "xmin", "x"],
            Self::Top => &["top", "bbtop", "bboxtop", "y1", "ymin", "y"],
            Self::Width => &["width", "bbwidth", "bboxwidth", "w"],
            Self::Height => &["height", "bbheight", "bboxheight", "h"],
            Self::Score => &["score", "conf", "confidence"],
        }
    }
}

#[derive(Debug)]
pub(super) struct Header {
    /// The field index of each [`Column`].
    column_indices: [Option<usize>; 7],
    pub class_index: Option<usize>,
    pub field_count: usize,
}

impl Header {
    /// Returns `None` if `fields` name fewer than two columns, in which case the line is a title.
    pub fn from_fields(fields: &[&str]) -> Result<Option<Self>, MotLineError> {
        let normalise_name =
            |text: &&str| text.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "");
        let names: Vec<String> = fields.iter().map(normalise_name).collect();
        let find_index =
            |aliases: &[&str]| aliases.iter().find_map(|alias| names.iter().position(|name| name == alias));
        let mut column_indices = Column::ALL.map(|column| find_index(column.get_aliases()));
        if column_indices.iter().flatten().count() < 2 {
            return Ok(None);
        }
        if let Some(column) = Column::REQUIRED.into_iter().find(|&column| column_indices[column as usize].is_none()) {
            return Err(MotLineError::MissingColumn(column.get_name()));
        }
        if column_indices[Column::Score as usize].is_none() {
            let mut candidates = (0..names.len())
                .filter(|&index| SCORE_SUBSTRINGS.iter().any(|substring| names[index].contains(substring)));
            column_indices[Column::Score as usize] = candidates.next();
            candidates.next().is_none().ok_or(MotLineError::AmbiguousScoreColumn)?;
        }
        Ok(Some(Self { column_indices, class_index: find_index(&CLASS_ALIASES), field_count: names.len() }))
    }

    pub fn get_index(&self, column: Column) -> Option<usize> {
        self.column_indices[column as usize]
    }
}
