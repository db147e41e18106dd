//! Builds a node's assignment: a site file with only its own camera and its neighbours.
//!
//! A camera's `source` may contain a password, so it is omitted even from the assignment of that camera's own node.

use std::iter;

use crossview_site::{
    Site, SiteCamera,
    file::{CameraEntry, SiteFile},
};

/// A camera, and the listen address that its node reported.
pub type CameraEndpoint<'a> = (&'a SiteCamera, Option<&'a str>);

pub fn build_assignment<'a>(
    site: &Site,
    camera: &SiteCamera,
    neighbours: impl Iterator<Item = CameraEndpoint<'a>>,
) -> SiteFile {
    let own_entry = CameraEntry {
        source: None,
        password_file: None,
        number: Some(camera.number),
        neighbours: Some(camera.neighbours.clone()),
        ..camera.entry.clone()
    };
    SiteFile {
        name: Some(site.name.clone()),
        settings: toml::Table::try_from(&site.settings).expect("settings were deserialised from a TOML table"),
        cameras: iter::once(own_entry).chain(neighbours.map(build_neighbour_entry)).collect(),
        ..SiteFile::default()
    }
}

fn build_neighbour_entry((camera, reported_address): CameraEndpoint) -> CameraEntry {
    CameraEntry {
        name: camera.entry.name.clone(),
        number: Some(camera.number),
        address: camera.entry.address.clone().or(reported_address.map(str::to_owned)),
        neighbours: Some(Vec::new()),
        calibration: camera.entry.calibration.clone(),
        ..CameraEntry::default()
    }
}
