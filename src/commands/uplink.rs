//! The options of `crossview node` that concern a coordinator.

use std::path::Path;

use anyhow::Context;
use clap::{
    ValueHint,
    builder::{PathBufValueParser, TypedValueParser},
};
use crossview_node::{CoordinatorOrigin, LocalCameraConfig, SiteOrigin};
use crossview_proto::{coordinator, tls::TransportSecurity};
use crossview_site::{DetectionSource, SettingOverrides, Site, VideoSource};

#[derive(clap::Args)]
#[group(id = "uplink")]
pub struct Arguments {
    /// Report to this coordinator. Without --site, also get the site from it
    #[arg(long, value_name = "URL", value_parser = coordinator::parse_address, required_unless_present = "site")]
    coordinator: Option<String>,
    /// The camera's stream URL, device, video file or image directory. The coordinator never supplies one
    #[arg(long, conflicts_with = "site")]
    pub source: Option<VideoSource>,
    /// Detections from an external detector, overriding the site's
    #[arg(long, value_name = "FILE", conflicts_with = "site")]
    #[arg(value_parser = PathBufValueParser::new().map(DetectionSource::from), value_hint = ValueHint::AnyPath)]
    detections: Option<DetectionSource>,
}

impl Arguments {
    /// The other parameters apply only if `site` is `None`, in which case the coordinator supplies the site.
    pub fn into_site_origin(
        self,
        site: Option<Site>,
        overrides: SettingOverrides,
        state_directory: Option<&Path>,
        security: &TransportSecurity,
    ) -> anyhow::Result<SiteOrigin> {
        Ok(match site {
            Some(site) => SiteOrigin::File { site, coordinator_address: self.coordinator },
            None => SiteOrigin::Coordinator(CoordinatorOrigin {
                address: self.coordinator.context("either --site or --coordinator is required")?,
                cache_directory: super::resolve_state_directory(state_directory)?,
                default_host: security.get_default_listen_host(),
                local_config: LocalCameraConfig { source: self.source, detections: self.detections, overrides },
            }),
        })
    }
}
