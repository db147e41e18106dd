//! Reads a site file whose cameras need not be calibrated yet.

use std::path::Path;

use crossview_site::{SiteError, file::SiteFile};

pub(crate) fn read_site_file(path: &Path) -> Result<SiteFile, SiteError> {
    SiteFile::read(path).map_err(|cause| cause.with_path(path))
}
