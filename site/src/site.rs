//! A validated site, with the model, coverage and neighbours of each camera.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::Path,
};

use crossview_geometry::{CameraModel, Coverage};
use crossview_types::MAX_CAMERAS;

use crate::{
    camera_entry::CameraEntry,
    error::{CameraEntryError, SiteError},
    file::{DEFAULT_SITE_NAME, SiteFile},
    floor::Floor,
    settings::{SettingOverrides, Settings},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub name: String,
    pub settings: Settings,
    pub cameras: Vec<SiteCamera>,
    pub floor: Floor,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SiteCamera {
    pub entry: CameraEntry,
    pub number: u16,
    pub model: CameraModel,
    pub coverage: Coverage,
    /// The names of the cameras with which it exchanges measurements, in file order. Links are symmetric.
    pub neighbours: Vec<String>,
}

impl Site {
    /// Reads and validates a site file.
    pub fn load_file(path: &Path, overrides: &SettingOverrides) -> Result<Self, SiteError> {
        Self::load_selected_cameras(path, overrides, &[])
    }

    /// As [`Self::load_file`]. Unless `camera_names` is empty, other cameras are removed before validation.
    pub fn load_selected_cameras(
        path: &Path,
        overrides: &SettingOverrides,
        camera_names: &[String],
    ) -> Result<Self, SiteError> {
        SiteFile::read(path)
            .and_then(|file| if camera_names.is_empty() { Ok(file) } else { file.select_cameras(camera_names) })
            .and_then(|file| Self::from_file(file, overrides))
            .map_err(|cause| cause.with_path(path))
    }

    /// Validates `file`. Several errors are returned together as [`SiteError::Multiple`].
    pub fn from_file(file: SiteFile, overrides: &SettingOverrides) -> Result<Self, SiteError> {
        let (site, mut errors) = Self::build_collecting_errors(file, overrides);
        match errors.len() {
            0 => Ok(site),
            1 => Err(errors.remove(0)),
            _ => Err(SiteError::Multiple(errors)),
        }
    }

    /// Returns the site that can be built from the valid parts of `file`, and all validation errors.
    pub fn build_collecting_errors(file: SiteFile, overrides: &SettingOverrides) -> (Self, Vec<SiteError>) {
        let mut errors = Vec::new();
        let settings = Settings::from_layers(&file.settings, overrides);
        let floor = Floor { plan: file.floor_plan, zones: file.zones, lines: file.lines }.into_validated();
        let mut site = Self {
            name: file.name.unwrap_or_else(|| DEFAULT_SITE_NAME.to_owned()),
            settings: settings.map_err(|cause| errors.push(SiteError::Settings(cause))).unwrap_or_default(),
            floor: floor.map_err(|cause| errors.push(SiteError::InvalidFloor(cause))).unwrap_or_default(),
            cameras: Vec::new(),
        };
        if !(1..=MAX_CAMERAS).contains(&file.cameras.len()) {
            errors.push(SiteError::CameraCount(file.cameras.len()));
            return (site, errors);
        }
        errors.extend(find_duplicate_values(&file.cameras).chain(find_unknown_neighbours(&file.cameras)));
        for (entry, default_number) in file.cameras.into_iter().zip(1..) {
            match SiteCamera::from_entry(entry, default_number) {
                Ok(camera) => site.cameras.push(camera),
                Err(error) => errors.push(error),
            }
        }
        // A matrix may describe a camera that does mirror its image. With control points, an input error is likelier.
        errors.extend(
            site.find_mirrored_cameras().filter(|(camera, _)| camera.has_control_points()).map(|(_, error)| error),
        );
        site.link_neighbours();
        (site, errors)
    }

    pub fn get_camera(&self, name: &str) -> Result<&SiteCamera, SiteError> {
        self.cameras
            .iter()
            .find(|camera| camera.get_name() == name)
            .ok_or_else(|| SiteError::from_unknown_camera(name, self.cameras.iter().map(SiteCamera::get_name)))
    }

    pub fn iter_neighbours<'a>(&'a self, camera: &'a SiteCamera) -> impl Iterator<Item = &'a SiteCamera> {
        self.cameras.iter().filter(|other| camera.neighbours.contains(&other.entry.name))
    }

    /// Finds the cameras whose handedness differs from that of the majority. All views of one ground plane from above
    /// have the same handedness. A calibration from control points has half the vote of one from a matrix.
    pub(crate) fn find_mirrored_cameras(&self) -> impl Iterator<Item = (&SiteCamera, SiteError)> {
        let compute_vote = |camera: &SiteCamera| {
            let weight = if camera.has_control_points() { 1 } else { 2 };
            if camera.model.is_right_handed() { weight } else { -weight }
        };
        let is_majority_right_handed = self.cameras.iter().map(compute_vote).sum::<i32>() >= 0;
        let matches_majority = move |camera: &&SiteCamera| camera.model.is_right_handed() == is_majority_right_handed;
        let reference_name = self.cameras.iter().find(matches_majority).map_or_default(SiteCamera::get_name);
        self.cameras.iter().filter(move |camera| !matches_majority(camera)).map(move |camera| {
            (camera, SiteError::Mirrored { camera: camera.get_name().into(), reference_camera: reference_name.into() })
        })
    }

    /// Links two cameras if either lists the other, or if neither has a list and their coverage overlaps.
    fn link_neighbours(&mut self) {
        let index_by_name: HashMap<&str, usize> = self.cameras.iter().map(SiteCamera::get_name).zip(0..).collect();
        let mut links = BTreeSet::new();
        for (index, camera) in self.cameras.iter().enumerate() {
            let neighbour_indices: Vec<usize> = match &camera.entry.neighbours {
                Some(names) => names.iter().filter_map(|name| index_by_name.get(name.as_str()).copied()).collect(),
                None => (0..index)
                    .filter(|&other_index| self.cameras[other_index].coverage.overlaps(&camera.coverage))
                    .filter(|&other_index| self.cameras[other_index].entry.neighbours.is_none())
                    .collect(),
            };
            for other_index in neighbour_indices.into_iter().filter(|&other_index| other_index != index) {
                links.extend([(index, other_index), (other_index, index)]);
            }
        }
        for (index, neighbour_index) in links {
            let neighbour_name = self.cameras[neighbour_index].get_name().to_owned();
            self.cameras[index].neighbours.push(neighbour_name);
        }
    }
}

impl SiteCamera {
    fn from_entry(entry: CameraEntry, default_number: u16) -> Result<Self, SiteError> {
        let number = entry.number.unwrap_or(default_number);
        if !(1..=MAX_CAMERAS).contains(&usize::from(number)) {
            return Err(entry.wrap_error(CameraEntryError::NumberOutOfRange(number)));
        }
        entry.validate_entry()?;
        let model = entry.build_camera_model()?;
        Ok(Self { entry, number, coverage: model.compute_coverage(), model, neighbours: Vec::new() })
    }

    pub fn get_name(&self) -> &str {
        &self.entry.name
    }

    pub(crate) fn has_control_points(&self) -> bool {
        self.entry.calibration.as_ref().is_some_and(|calibration| calibration.points.is_some())
    }
}

/// One error for each `name`, `number` or `address` that an earlier entry also has.
fn find_duplicate_values(entries: &[CameraEntry]) -> impl Iterator<Item = SiteError> {
    let key_values = entries.iter().zip(1..).flat_map(|(entry, default_number)| {
        let number = entry.number.unwrap_or(default_number).to_string();
        [("name", Some(entry.name.clone())), ("number", Some(number)), ("address", entry.address.clone())]
            .into_iter()
            .filter_map(move |(key, value)| Some((entry, key, value?)))
    });
    let mut camera_by_key_value = HashMap::new();
    key_values.filter_map(move |(entry, key, value)| {
        // Host names are case-insensitive, and so are file names on some file systems.
        let other_camera = camera_by_key_value.insert((key, value.to_lowercase()), &entry.name)?.clone();
        Some(entry.wrap_error(CameraEntryError::DuplicateValue { key, value, other_camera }))
    })
}

/// One error for each entry whose `neighbours` list names a camera that does not exist.
fn find_unknown_neighbours(entries: &[CameraEntry]) -> impl Iterator<Item = SiteError> {
    let names: HashSet<&String> = entries.iter().map(|entry| &entry.name).collect();
    entries.iter().filter_map(move |entry| {
        let unknown_name = entry.neighbours.iter().flatten().find(|name| !names.contains(name))?;
        let cause = SiteError::from_unknown_camera(unknown_name, entries.iter().map(|entry| entry.name.as_str()));
        Some(entry.wrap_error(CameraEntryError::UnknownNeighbour(Box::new(cause))))
    })
}
