//! Generates a compose project: a container for each camera and one for the coordinator, on a private network.

#[cfg(test)]
mod demo_file;

use std::{os::unix::fs::MetadataExt, path::Path};

use crossview_site::{PASSWORD_ENV_VAR, VideoSource};
use serde_json::json;

use crate::{
    error::{CameraError, DeployError},
    output::GeneratedFile,
    plan::{BindMount, COORDINATOR_ARGUMENTS, DeploymentPlan, NodeDeployment},
    template::{render_template, to_escaped_yaml},
};

const TEMPLATE: &str = include_str!("../../templates/compose.yaml");
const FAULT_SCRIPT: &str = include_str!("../../fault.sh");

/// The template values that differ between a user's site and the repository's simulated one.
struct ComposeVariant {
    build: &'static str,
    simulate: &'static str,
    distribute_video: &'static str,
    site: &'static str,
    coordinator_site: &'static str,
    volumes: &'static str,
}

const USER_SITE: ComposeVariant = ComposeVariant {
    build: "",
    simulate: "",
    distribute_video: "",
    site: "./site:/site:ro",
    coordinator_site: "./site:/site:ro",
    volumes: "",
};

pub fn generate_files(plan: &DeploymentPlan) -> Result<Vec<GeneratedFile>, DeployError> {
    for node in &plan.nodes {
        if matches!(&node.source, Some(VideoSource::Device(path)) if path.to_string_lossy().contains(':')) {
            return Err(node.make_error(CameraError::ColonInDevicePath));
        }
        node.mounts.iter().try_for_each(|mount| {
            check_readable(&mount.host_path).map_err(|error| node.make_error(CameraError::Mount(error.into())))
        })?;
    }
    plan.floor_plan.iter().try_for_each(|mount| check_readable(&mount.host_path))?;
    Ok(vec![
        // It contains the streams' passwords.
        GeneratedFile::new_secret(
            "compose.yaml",
            &render_compose_file(&plan.nodes, plan.floor_plan.as_ref(), plan.loop_period_s, &USER_SITE),
        ),
        GeneratedFile::new_public("site/site.toml", &plan.render_site_toml(|_| None)),
        GeneratedFile::new_script("fault.sh", FAULT_SCRIPT),
    ])
}

fn render_compose_file(
    nodes: &[NodeDeployment],
    floor_plan: Option<&BindMount>,
    loop_period_s: Option<f64>,
    variant: &ComposeVariant,
) -> String {
    let join_per_node = |render: &dyn Fn(&NodeDeployment) -> String| nodes.iter().map(render).collect::<String>();
    let cameras: Vec<_> = nodes.iter().flat_map(|node| [&*node.camera_name, &node.service_name]).collect();
    let volumes = join_per_node(&|NodeDeployment { service_name: service, .. }| {
        format!("\n  {service}-own: {{}}\n  {service}-state: {{}}")
    });
    let has_stream = nodes.iter().any(|node| matches!(node.source, Some(VideoSource::Stream(_))));
    let values = [
        ("build", variant.build),
        ("simulate", variant.simulate),
        ("distribute_video", variant.distribute_video),
        ("site", variant.site),
        ("coordinator", COORDINATOR_ARGUMENTS),
        ("coordinator_site", variant.coordinator_site),
        ("cameras", &to_escaped_yaml(cameras)),
        (
            "key_mounts",
            &join_per_node(&|NodeDeployment { service_name: service, .. }| {
                format!("\n      - {service}-own:/give/{service}")
            }),
        ),
        ("floor_plan", &floor_plan.map(render_bind_mount).unwrap_or_default()),
        ("nodes", &join_per_node(&|node| render_service(node, loop_period_s))),
        ("external_network", if has_stream { "\n  outside: {}" } else { "" }),
        ("volumes", &(variant.volumes.to_owned() + &volumes)),
    ];
    render_template(TEMPLATE, &values)
}

fn render_service(node: &NodeDeployment, loop_period_s: Option<f64>) -> String {
    let access = match &node.source {
        Some(VideoSource::Stream(_)) => {
            let environment = to_escaped_yaml(json!({PASSWORD_ENV_VAR: node.password}));
            format!("networks: [site, outside]\n    environment: {environment}")
        }
        Some(VideoSource::Device(path)) => {
            format!("networks: [site]\n    group_add: [video]\n    devices: {}", to_escaped_yaml(json!([path])))
        }
        _ => "networks: [site]".to_owned(),
    };
    let (service, command) = (&node.service_name, to_escaped_yaml(node.build_arguments(loop_period_s)));
    let mounts: String = node.mounts.iter().map(render_bind_mount).collect();
    format!(
        "
  {service}:
    <<: *daemon
    command: {command}
    {access}
    volumes:
      - {service}-own:/etc/crossview:ro
      - {service}-state:/var/lib/crossview{mounts}
"
    )
}

fn render_bind_mount(mount: &BindMount) -> String {
    let [source, target] =
        [&mount.host_path, &mount.container_path].map(|path| to_escaped_yaml(path.to_string_lossy()));
    format!("\n      - {{type: bind, source: {source}, target: {target}, read_only: true}}")
}

/// The containers run as their own user, so `path` and the files in it must be world-readable.
fn check_readable(path: &Path) -> Result<(), DeployError> {
    let check_mode = |path: &Path| {
        let metadata = fs_err::metadata(path)?;
        let required_mode = if metadata.is_dir() { 0o005 } else { 0o004 };
        (metadata.mode() & required_mode == required_mode).ok_or_else(|| DeployError::NotWorldReadable(path.to_owned()))
    };
    check_mode(path)?;
    let files = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|file| file.is_file()).try_for_each(|file| check_mode(&file))
}
