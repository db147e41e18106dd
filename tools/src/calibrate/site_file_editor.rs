//! Updates one camera's calibration in a site file, and preserves all other bytes.

use std::{fs, io::Write, mem, path::Path};

use atomic_write_file::AtomicWriteFile;
use crossview_site::{Calibration, CameraEntryError, ControlPoint, SiteError, file::SiteFile};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value};

/// The calibration keys that determine the camera's pose.
const POSE_KEYS: [&str; 7] = ["units", "rvec", "tvec", "projection", "homography", "inverted", "points"];

/// Replaces the pose of `camera` with `points`, whose ground positions are in metres. Keeps the intrinsics, whether
/// they are inline or imported from a file.
pub(super) fn save_control_points(
    site_path: &Path,
    camera: &str,
    image_size: [u32; 2],
    points: &[ControlPoint],
) -> Result<(), SiteError> {
    let encode_point = |point: &ControlPoint| {
        InlineTable::from_iter([("pixel", encode_floats(&point.pixel)), ("ground", encode_floats(&point.ground))])
    };
    let mut point_array: Array = points.iter().map(encode_point).collect();
    point_array.iter_mut().for_each(|point| point.decor_mut().set_prefix("\n  "));
    point_array.set_trailing_comma(true);
    point_array.set_trailing("\n");
    let new_entries = vec![("image_size", encode_image_size(image_size)), ("points", point_array.into())];
    update_site_file(site_path, camera, &POSE_KEYS, new_entries).map_err(|cause| cause.with_path(site_path))
}

/// Replaces the whole calibration of `camera` with the intrinsics and the pose of `calibration`.
pub(super) fn save_calibration(site_path: &Path, camera: &str, calibration: &Calibration) -> Result<(), SiteError> {
    let optional_entries = [
        ("image_size", Some(encode_image_size(calibration.image_size))),
        ("camera_matrix", calibration.camera_matrix.map(|rows| rows.iter().map(|row| encode_floats(row)).collect())),
        ("distortion", calibration.distortion.as_deref().map(encode_floats)),
        ("rvec", calibration.rvec.map(|values| encode_floats(&values))),
        ("tvec", calibration.tvec.map(|values| encode_floats(&values))),
    ];
    let new_entries = optional_entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    let obsolete_keys = [&POSE_KEYS[..], &["file", "distortion"]].concat();
    update_site_file(site_path, camera, &obsolete_keys, new_entries).map_err(|cause| cause.with_path(site_path))
}

fn encode_floats(values: &[f64]) -> Value {
    values.iter().copied().collect()
}

fn encode_image_size(image_size: [u32; 2]) -> Value {
    image_size.map(i64::from).into_iter().collect()
}

/// Rewrites the file atomically, and only if the new calibration is valid. The caller adds the path to errors.
fn update_site_file(
    site_path: &Path,
    camera: &str,
    obsolete_keys: &[&str],
    new_entries: Vec<(&str, Value)>,
) -> Result<(), SiteError> {
    let base_directory = site_path.parent().unwrap_or(Path::new(""));
    // If `site_path` is a symbolic link, replace its target and keep the link.
    let resolved_path = site_path.canonicalize()?;
    let old_text = fs::read_to_string(&resolved_path)?;
    let old_site_file = SiteFile::parse(&old_text, base_directory)?;
    let entry = old_site_file.get_camera(camera)?;
    let make_layout_error = || entry.wrap_error(CameraEntryError::NotEditable);
    let mut document: DocumentMut = old_text.parse().map_err(|_| make_layout_error())?;
    let table = get_or_insert_calibration_table(&mut document, camera).ok_or_else(make_layout_error)?;
    replace_entries(table, obsolete_keys, new_entries);

    let mut new_text = document.to_string();
    if old_text.contains("\r\n") {
        new_text = new_text.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    SiteFile::parse(&new_text, base_directory)?.get_camera(camera)?.build_camera_model()?;
    let mut file = AtomicWriteFile::open(&resolved_path)?;
    file.write_all(new_text.as_bytes())?;
    Ok(file.commit()?)
}

fn get_or_insert_calibration_table<'a>(document: &'a mut DocumentMut, camera: &str) -> Option<&'a mut dyn TableLike> {
    let mut camera_tables = document.get_mut("camera")?.as_array_of_tables_mut()?.iter_mut();
    let camera_table = camera_tables.find(|table| table.get("name").and_then(Item::as_str) == Some(camera))?;
    let calibration = camera_table.entry("calibration").or_insert_with(|| Table::new().into());
    // A table that has only `[[camera.calibration.points]]` is implicit, so its own header would be omitted.
    if let Some(table) = calibration.as_table_mut() {
        table.set_implicit(false);
    }
    calibration.as_table_like_mut()
}

/// Removes `obsolete_keys` and sets `new_entries`. Comments on removed keys and inside replaced values move above the
/// last new entry.
fn replace_entries(table: &mut dyn TableLike, obsolete_keys: &[&str], new_entries: Vec<(&str, Value)>) {
    let mut moved_comments = String::new();
    for &key in obsolete_keys.iter().filter(|key| new_entries.iter().all(|(new_key, _)| new_key != *key)) {
        moved_comments += &extract_comments(&get_key_prefix(table, key));
        moved_comments += &extract_item_comments(table.remove(key).unwrap_or_default());
    }
    let last_key = new_entries.last().map_or_default(|(key, _)| *key);
    for (key, mut value) in new_entries {
        if table.get(key).is_some_and(|item| !item.is_value()) {
            moved_comments += &extract_item_comments(table.remove(key).unwrap_or_default());
        }
        let item = table.entry(key).or_insert(Item::None);
        if let Some(old_value) = item.as_value_mut() {
            *value.decor_mut() = mem::take(old_value.decor_mut());
        }
        moved_comments += &extract_item_comments(mem::replace(item, value.into()));
    }
    let prefix = get_key_prefix(table, last_key) + &moved_comments;
    if !moved_comments.is_empty()
        && let Some(mut key) = table.key_mut(last_key)
    {
        key.leaf_decor_mut().set_prefix(prefix);
    }
}

/// Returns the whitespace and comments that precede `key`.
fn get_key_prefix(table: &dyn TableLike, key: &str) -> String {
    table.key(key).and_then(|key| key.leaf_decor().prefix()?.as_str()).unwrap_or_default().to_owned()
}

fn extract_item_comments(item: Item) -> String {
    // `toml_edit` formats the comments of nested tables only as part of a document.
    let mut document = DocumentMut::new();
    document.insert("item", item);
    extract_comments(&document.to_string())
}

fn extract_comments(text: &str) -> String {
    text.lines().filter_map(|line| Some(format!("#{}\n", line.split_once('#')?.1))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OTHER_CAMERA: &str =
        "\n# By the gate\n[[camera]]\nname   = 'gate'  # keep\ncalibration = { image_size = [64, 48] }\n";
    const CONTROL_POINTS: [ControlPoint; 4] = [
        ControlPoint { pixel: [100.0, 400.0], ground: [0.0, 0.0] },
        ControlPoint { pixel: [540.0, 400.0], ground: [4.0, 0.0] },
        ControlPoint { pixel: [440.0, 200.0], ground: [4.0, 4.0] },
        ControlPoint { pixel: [200.0, 200.0], ground: [0.0, 4.0] },
    ];

    /// Saves `points` in a site file that contains `old_text`, and returns the result and the file's new text.
    fn save_points_in_text(old_text: &str, points: &[ControlPoint]) -> (Result<(), SiteError>, String) {
        let directory = tempfile::tempdir().unwrap();
        let site_path = directory.path().join("site.toml");
        fs::write(&site_path, old_text).unwrap();
        (save_control_points(&site_path, "porch", [640, 480], points), fs::read_to_string(site_path).unwrap())
    }

    #[test]
    fn saving_preserves_comments_and_other_cameras() {
        const HEADER: &str = "# Our yard\n[[camera]]\nname = 'porch'\n";
        for old_calibration in [
            "# one\n# two\n# three\n",
            "[camera.calibration]\nimage_size = [1, 1] # one\n# two\nhomography = [[1,0,0], # three\n[0,1,0],[0,0,1]]\n",
            "[camera.calibration] # one\n# two\npoints = [\n{ pixel = [1, 2], ground = [3, 4] }, # three\n]\n",
            "# one\ncalibration.image_size = [1, 1] # two\ncalibration.units = 'mm' # three\n",
            "# one\n# two\ncalibration = { image_size = [1, 1], units = 'mm' } # three\n",
            "# one\n[[camera.calibration.points]] # two\npixel = [1, 2] # three\nground = [3, 4]\n",
        ] {
            let (result, text) =
                save_points_in_text(&format!("{HEADER}{old_calibration}{OTHER_CAMERA}"), &CONTROL_POINTS);
            result.unwrap();
            assert!(text.starts_with(HEADER) && text.ends_with(OTHER_CAMERA), "{text}");
            assert!(["# one", "# two", "# three"].iter().all(|comment| text.matches(comment).count() == 1), "{text}");
            let expected =
                Calibration { image_size: [640, 480], points: Some(CONTROL_POINTS.into()), ..Calibration::default() };
            assert_eq!(SiteFile::parse(&text, Path::new("")).unwrap().cameras[0].calibration, Some(expected));
        }
    }

    const CRLF_SITE_FILE: &str = "[[camera]]\r\nname = 'porch'\r\n";

    #[test]
    fn saving_preserves_crlf_line_endings() {
        let (_, text) = save_points_in_text(CRLF_SITE_FILE, &CONTROL_POINTS);
        assert!(!text.replace("\r\n", "").contains('\n'));
    }

    #[test]
    fn invalid_calibration_leaves_the_file_unchanged() {
        let (result, text) = save_points_in_text(CRLF_SITE_FILE, &CONTROL_POINTS[..3]);
        assert!(result.is_err());
        assert_eq!(text, CRLF_SITE_FILE);
    }
}
