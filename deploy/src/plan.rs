//! Maps a site to containers: each node's arguments and mounts, and the coordinator's site file.

use std::path::{Path, PathBuf};

use crossview_proto::coordinator::DEFAULT_PORT;
use crossview_site::{
    DetectionSource, Site, SiteCamera, StreamUrl, VideoSource,
    file::{CameraEntry, DetectorConfig, SiteFile},
};

use crate::{
    error::{CameraError, DeployError},
    template::make_service_name,
};

/// The mount point of a node's input files.
const INPUT_DIRECTORY: &str = "/footage";
/// The mount point of the floor plan. Docker cannot mount it inside the site's directory, which is read-only.
pub(crate) const FLOOR_PLAN_DIRECTORY: &str = "/floor";
pub(crate) const COORDINATOR_ARGUMENTS: &str = "coordinator --site=/site/site.toml --keys=/etc/crossview/key.pem --state=. \
                                                --out=tracks --http=0.0.0.0:7480 --http-token-file=/etc/crossview/map.token";

pub struct DeploymentPlan {
    /// Has container paths, and no `source` keys, since those may contain passwords.
    pub(crate) site: SiteFile,
    pub(crate) floor_plan: Option<BindMount>,
    pub(crate) nodes: Vec<NodeDeployment>,
    /// The common period at which all recordings restart.
    pub loop_period_s: Option<f64>,
}

#[derive(Default)]
pub(crate) struct NodeDeployment {
    pub camera_name: String,
    pub service_name: String,
    pub neighbour_services: Vec<String>,
    /// A recording has its path inside the container, and a stream URL has no password.
    pub source: Option<VideoSource>,
    pub password: Option<String>,
    pub mounts: Vec<BindMount>,
}

pub(crate) struct BindMount {
    pub host_path: PathBuf,
    pub container_path: PathBuf,
}

impl DeploymentPlan {
    /// `path` is the file that `site` was loaded from.
    pub fn new(site: &Site, path: &Path) -> Result<Self, DeployError> {
        let path = &std::path::absolute(path)?;
        let mut file = SiteFile::read(path)?;
        let nodes = site
            .cameras
            .iter()
            .zip(&mut file.cameras)
            .map(|(camera, entry)| NodeDeployment::extract_from(camera, entry));
        let nodes = nodes.collect::<Result<_, _>>()?;
        let floor_plan = file
            .floor_plan
            .as_mut()
            .map(|plan| BindMount::redirect_path(&mut plan.image, &format!("{FLOOR_PLAN_DIRECTORY}/plan")));
        Ok(Self { site: file, floor_plan, nodes, loop_period_s: None })
    }

    pub fn iter_recorded_cameras(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().filter(|node| node.is_recorded()).map(|node| node.camera_name.as_str())
    }

    /// A node for which `get_address` returns `None` reports its own address to the coordinator.
    pub(crate) fn render_site_toml(&self, get_address: impl Fn(&NodeDeployment) -> Option<String>) -> String {
        let mut site = self.site.clone();
        site.cameras.iter_mut().zip(&self.nodes).for_each(|(entry, node)| entry.address = get_address(node));
        toml::to_string(&site).expect("a site that was parsed from TOML serialises")
    }
}

impl NodeDeployment {
    /// Moves the host-specific keys of `entry` into the result, and rewrites its paths to container paths.
    fn extract_from(camera: &SiteCamera, entry: &mut CameraEntry) -> Result<Self, DeployError> {
        let mut node = Self::from_camera_name(camera.get_name());
        node.neighbour_services = camera.neighbours.iter().map(|name| make_service_name(name)).collect();
        if entry.detections == Some(DetectionSource::Stdin) {
            return Err(node.make_error(CameraError::StdinDetections));
        }
        if entry.source.is_none() && entry.detections.is_none() {
            return Err(node.make_error(CameraError::NoInput));
        }
        node.source = entry.source.take().map(|source| node.convert_source(source, entry)).transpose()?;
        entry.password_file = None;
        let model =
            if let Some(DetectorConfig::Model(model)) = &mut entry.detector { Some(&mut model.path) } else { None };
        let detections = if let Some(DetectionSource::File(path)) = &mut entry.detections { Some(path) } else { None };
        let box_files = [(detections, "detections"), (entry.first_boxes.as_mut(), "first-boxes")];
        for (path, name) in box_files.into_iter().chain([(model, "model")]) {
            node.mounts.extend(path.map(|path| BindMount::redirect_path(path, &format!("{INPUT_DIRECTORY}/{name}"))));
        }
        Ok(node)
    }

    pub fn from_camera_name(camera: &str) -> Self {
        Self { camera_name: camera.to_owned(), service_name: make_service_name(camera), ..Self::default() }
    }

    /// Moves a stream's password to `self.password`, or mounts a recording and returns its container path.
    fn convert_source(&mut self, source: VideoSource, entry: &CameraEntry) -> Result<VideoSource, DeployError> {
        Ok(match source {
            VideoSource::Stream(url) => {
                self.password = extract_password(&url, entry).map_err(|cause| self.make_error(cause))?;
                VideoSource::Stream(url.with_password(None))
            }
            VideoSource::Recording(mut path) => {
                self.mounts.push(BindMount::redirect_path(&mut path, &format!("{INPUT_DIRECTORY}/source")));
                VideoSource::Recording(path)
            }
            device @ VideoSource::Device(_) => device,
        })
    }

    pub fn build_arguments(&self, loop_period_s: Option<f64>) -> Vec<String> {
        let common_arguments = format!(
            "node --coordinator=coordinator --listen=0.0.0.0:{DEFAULT_PORT} --keys=/etc/crossview/key.pem --state=."
        );
        let mut arguments: Vec<String> = common_arguments.split(' ').map(str::to_owned).collect();
        arguments.push(format!("--camera={}", self.camera_name));
        arguments.extend(self.source.iter().map(|source| format!("--source={}", source.to_unredacted_string())));
        if self.is_recorded() {
            // Loops count from the Unix epoch, so nodes are synchronised whenever they start.
            let loop_argument =
                loop_period_s.map_or("--loop".to_owned(), |loop_period_s| format!("--loop={loop_period_s}"));
            arguments.extend(["--play-from=0".to_owned(), loop_argument]);
        }
        arguments
    }

    fn is_recorded(&self) -> bool {
        matches!(self.source, None | Some(VideoSource::Recording(_)))
    }

    pub fn make_error(&self, cause: CameraError) -> DeployError {
        DeployError::Camera { camera: self.camera_name.clone(), cause }
    }
}

/// Returns the password of the stream at `url`. Fails if a node in a container cannot use that URL.
fn extract_password(url: &StreamUrl, entry: &CameraEntry) -> Result<Option<String>, CameraError> {
    // No port is published for unsolicited packets from a camera.
    if ["udp", "rtp"].contains(&url.get_scheme()) {
        return Err(CameraError::UdpStream);
    }
    if url.has_password_in_path() {
        return Err(CameraError::PasswordInPath);
    }
    match url.needs_password() {
        true => Ok(entry.read_stream_password()?),
        false => Ok(url.get_password().map(str::to_owned)),
    }
}

impl BindMount {
    /// Replaces `path` by `stem` with the same extension, and returns the mount between the two.
    fn redirect_path(path: &mut PathBuf, stem: &str) -> Self {
        let container_path = Path::new(stem).with_extension(path.extension().unwrap_or_default());
        Self { host_path: std::mem::replace(path, container_path.clone()), container_path }
    }
}
