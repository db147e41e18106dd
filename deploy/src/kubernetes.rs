//! Generates Kubernetes objects: for each daemon a StatefulSet, a Service, a Secret and a NetworkPolicy.

use std::{collections::HashMap, net::IpAddr};

use base64::{Engine, engine::general_purpose::STANDARD};
use crossview_proto::{
    coordinator::DEFAULT_PORT as GRPC_PORT,
    keys::{CertificateAuthority, Principal},
};
use crossview_site::{PASSWORD_ENV_VAR, StreamUrl, VideoSource};
use serde_json::{Value, json};
use url::Url;

use crate::{
    error::{CameraError, DeployError},
    output::GeneratedFile,
    plan::{BindMount, COORDINATOR_ARGUMENTS, DeploymentPlan, FLOOR_PLAN_DIRECTORY, NodeDeployment},
    template::{render_template, to_escaped_yaml, to_yaml},
};

const TEMPLATE: &str = include_str!("../templates/workload.yaml");
const COORDINATOR: &str = "coordinator";
/// The coordinator's map, or a node's metrics.
const HTTP_PORT: u16 = 7480;
const MAX_CONFIG_MAP_BYTES: usize = 1 << 20;
/// The id of the group that owns /dev/video* on Debian and Ubuntu.
const VIDEO_GROUP_ID: u32 = 44;
const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";
const COMPONENT_LABEL: &str = "app.kubernetes.io/component";

pub struct ClusterConfig {
    pub namespace: String,
    pub image: String,
    /// The host on which a camera's node must run.
    pub hostname_by_camera: HashMap<String, String>,
}

/// The parameters of one daemon's objects.
#[derive(Default)]
struct Workload<'a> {
    service: &'a str,
    component: &'a str,
    hostname: Option<&'a String>,
    arguments: Vec<String>,
    environment: Vec<Value>,
    has_device: bool,
    /// Each volume and its mount path.
    volumes: Vec<(Value, String)>,
    resources: Value,
    storage: &'a str,
    ingress: Vec<Value>,
    egress: Vec<Value>,
}

pub fn generate_files(
    plan: &DeploymentPlan,
    cluster: &ClusterConfig,
    authority: &CertificateAuthority,
) -> Result<Vec<GeneratedFile>, DeployError> {
    cluster.hostname_by_camera.keys().try_for_each(|camera| plan.site.get_camera(camera).map(drop))?;
    let namespace = format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: {}}}\n", to_yaml(&*cluster.namespace));
    let mut site = cluster.render_config_map(plan)? + &cluster.render_workload(build_coordinator_workload());
    let issue_pem =
        |principal| Ok::<_, DeployError>(authority.issue_credentials(&principal)?.credentials.get_pem().to_owned());
    let secret_files = json!({
        "key.pem": issue_pem(Principal::Coordinator)?, "reader.pem": issue_pem(Principal::Reader)?, "map.token": authority.get_or_create_map_token()?,
    });
    let mut secrets = cluster.render_secret(COORDINATOR, secret_files);
    for node in &plan.nodes {
        site += &cluster.render_workload(build_camera_workload(
            node,
            cluster.hostname_by_camera.get(&node.camera_name),
            plan.loop_period_s,
        )?);
        let mut secret_files = json!({"key.pem": issue_pem(Principal::Camera(node.camera_name.clone()))?});
        if let Some(password) = &node.password {
            secret_files["stream.password"] = password.as_str().into();
        }
        secrets += &cluster.render_secret(&node.service_name, secret_files);
    }
    // kubectl applies a directory's files in name order, and the namespace must come first.
    Ok(vec![
        GeneratedFile::new_public("namespace.yaml", &namespace),
        GeneratedFile::new_secret("secrets.yaml", &secrets),
        GeneratedFile::new_public("site.yaml", &site),
    ])
}

fn build_coordinator_workload() -> Workload<'static> {
    let cameras = json!({"podSelector": {"matchLabels": {COMPONENT_LABEL: "camera"}}});
    let mount_site = |name: &str, path: &str| (json!({"name": name, "configMap": {"name": "site"}}), path.to_owned());
    Workload {
        service: COORDINATOR,
        component: COORDINATOR,
        arguments: COORDINATOR_ARGUMENTS.split(' ').map(str::to_owned).collect(),
        volumes: vec![mount_site("site", "/site"), mount_site("floor", FLOOR_PLAN_DIRECTORY)],
        resources: json!({"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"cpu": "2", "memory": "1Gi"}}),
        // Recorded tracks take up to 1,000 MB.
        storage: "2Gi",
        ingress: vec![
            json!({"from": [cameras], "ports": [{"port": GRPC_PORT}]}),
            json!({"from": [select_readers()], "ports": [{"port": GRPC_PORT}, {"port": HTTP_PORT}]}),
        ],
        ..Workload::default()
    }
}

fn build_camera_workload<'a>(
    node: &'a NodeDeployment,
    hostname: Option<&'a String>,
    loop_period_s: Option<f64>,
) -> Result<Workload<'a>, DeployError> {
    let iter_neighbours = || node.neighbour_services.iter().map(String::as_str);
    let port = json!([{"port": GRPC_PORT}]);
    let dns_rule = json!({"ports": [{"port": 53, "protocol": "UDP"}, {"port": 53, "protocol": "TCP"}]});
    let from_neighbours =
        iter_neighbours().next().map(|_| json!({"from": select_pods(iter_neighbours()), "ports": port}));
    let from_readers = json!({"from": [select_readers()], "ports": [{"port": HTTP_PORT}]});
    let mut workload = Workload {
        service: &node.service_name,
        component: "camera",
        hostname,
        arguments: [node.build_arguments(loop_period_s), vec![format!("--metrics=0.0.0.0:{HTTP_PORT}")]].concat(),
        volumes: node.mounts.iter().enumerate().map(|(index, mount)| build_host_volume(index, mount)).collect(),
        resources: json!({"requests": {"cpu": "250m", "memory": "192Mi"}, "limits": {"cpu": "2", "memory": "768Mi"}}),
        storage: "64Mi",
        ingress: from_neighbours.into_iter().chain([from_readers]).collect(),
        egress: vec![json!({"to": select_pods(iter_neighbours().chain([COORDINATOR])), "ports": port}), dns_rule],
        ..Workload::default()
    };
    match &node.source {
        Some(VideoSource::Stream(url)) => {
            let secret =
                json!({"secretKeyRef": {"name": node.service_name, "key": "stream.password", "optional": true}});
            workload.environment.push(json!({"name": PASSWORD_ENV_VAR, "valueFrom": secret}));
            workload
                .egress
                .push(build_stream_egress_rule(url).ok_or_else(|| node.make_error(CameraError::NotTcpStream))?);
        }
        Some(VideoSource::Device(path)) => {
            workload.has_device = true;
            workload.volumes.push((json!({"name": "device", "hostPath": {"path": path}}), path.display().to_string()));
        }
        _ => {}
    }
    if hostname.is_none() && !workload.volumes.is_empty() {
        return Err(node.make_error(CameraError::Unpinned));
    }
    Ok(workload)
}

fn build_host_volume(index: usize, BindMount { host_path, container_path }: &BindMount) -> (Value, String) {
    (json!({"name": format!("footage-{index}"), "hostPath": {"path": host_path}}), container_path.display().to_string())
}

fn select_readers() -> Value {
    json!({"namespaceSelector": {}, "podSelector": {"matchLabels": {"crossview-reader": "true"}}})
}

fn select_pods<'a>(services: impl Iterator<Item = &'a str>) -> Value {
    let services: Vec<_> = services.collect();
    json!([{"podSelector": {"matchExpressions": [{"key": INSTANCE_LABEL, "operator": "In", "values": services}]}}])
}

/// A NetworkPolicy cannot match a host name, so a stream without an IP address is restricted by port only.
fn build_stream_egress_rule(source: &StreamUrl) -> Option<Value> {
    let url = Url::parse(&source.to_string()).ok().filter(|url| !["srt", "rist"].contains(&url.scheme()))?;
    let default_port =
        [("rtsp", 554), ("rtsps", 322), ("rtmp", 1935)].into_iter().find(|(name, _)| *name == url.scheme());
    let mut rule = json!({"ports": [{"port": url.port_or_known_default().or(default_port.map(|(_, port)| port))?}]});
    if let Ok(address) = url.host_str()?.trim_matches(['[', ']']).parse::<IpAddr>() {
        rule["to"] = json!([{"ipBlock": {"cidr": format!("{address}/{}", if address.is_ipv4() { 32 } else { 128 })}}]);
    }
    Some(rule)
}

impl ClusterConfig {
    fn render_config_map(&self, plan: &DeploymentPlan) -> Result<String, DeployError> {
        let site = plan.render_site_toml(|node| Some(format!("{}:{GRPC_PORT}", node.service_name)));
        let (mut binary_data, mut byte_count) = (json!({}), site.len());
        if let Some(BindMount { host_path, container_path }) = &plan.floor_plan {
            let image = fs_err::read(host_path)?;
            byte_count += image.len();
            binary_data[&*container_path.file_name().unwrap_or_default().to_string_lossy()] =
                STANDARD.encode(image).into();
        }
        if byte_count > MAX_CONFIG_MAP_BYTES {
            return Err(DeployError::ConfigMapTooLarge(byte_count));
        }
        let (header, site) = (self.render_header("ConfigMap", "site"), to_yaml(site));
        Ok(format!("{header}data:\n  site.toml: {site}\nbinaryData: {binary_data}\n"))
    }

    fn render_secret(&self, name: &str, files: Value) -> String {
        format!("{}stringData: {}\n", self.render_header("Secret", name), to_yaml(files))
    }

    fn render_header(&self, kind: &str, name: &str) -> String {
        format!("---\napiVersion: v1\nkind: {kind}\nmetadata: {}\n", self.render_metadata(name))
    }

    fn render_metadata(&self, name: &str) -> String {
        to_yaml(json!({"name": name, "namespace": self.namespace, "labels": {"app.kubernetes.io/name": "crossview"}}))
    }

    fn render_workload(&self, workload: Workload) -> String {
        let Workload { service, component, volumes, has_device, .. } = workload;
        let render_item = |indent: usize, value: Value| format!("\n{:indent$}- {}", "", to_yaml(value));
        let mount =
            |(volume, path): &(Value, String)| json!({"name": volume["name"], "mountPath": path, "readOnly": true});
        // Without a device plugin, only a privileged container may open a device.
        let privileges = json!({
            "privileged": has_device, "allowPrivilegeEscalation": has_device,
            "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]},
        });
        let labels =
            json!({"app.kubernetes.io/name": "crossview", INSTANCE_LABEL: service, COMPONENT_LABEL: component});
        let node_selector = workload.hostname.map_or(json!({}), |hostname| json!({"kubernetes.io/hostname": hostname}));
        let values = [
            ("service", service),
            ("metadata", &self.render_metadata(service)),
            ("selector", &to_yaml(json!({INSTANCE_LABEL: service}))),
            ("labels", &to_yaml(labels)),
            ("ready", if component == COORDINATOR { "/healthz" } else { "/readyz" }),
            ("node_selector", &to_yaml(node_selector)),
            ("groups", &to_yaml(Vec::from_iter(has_device.then_some(VIDEO_GROUP_ID)))),
            ("image", &to_yaml(&*self.image)),
            ("arguments", &to_escaped_yaml(workload.arguments)),
            ("environment", &to_yaml(workload.environment)),
            ("privileges", &to_yaml(privileges)),
            ("resources", &to_yaml(workload.resources)),
            ("mounts", &volumes.iter().map(|volume| render_item(12, mount(volume))).collect::<String>()),
            ("volumes", &volumes.into_iter().map(|(volume, _)| render_item(8, volume)).collect::<String>()),
            ("storage", workload.storage),
            ("ingress", &to_yaml(workload.ingress)),
            ("egress", &to_yaml(workload.egress)),
        ];
        render_template(TEMPLATE, &values)
    }
}
