//! `crossview deploy`

use std::path::{Path, PathBuf};

use crossview_deploy::{DeploymentPlan, compose, kubernetes};
use crossview_proto::keys::{CertificateAuthority, get_default_keys_directory};
use crossview_site::{SettingOverrides, Site};
use crossview_tools::loop_period::probe_loop_period_s;

use super::stdout::print_line;

#[derive(clap::Subcommand)]
pub enum Arguments {
    /// Write a compose project that runs the site on one machine, a container for each camera
    Compose {
        site: PathBuf,
        #[arg(long, value_name = "DIR", default_value = "compose")]
        out: PathBuf,
    },
    /// Write Kubernetes objects that run the site on a cluster, and make any keys that it lacks
    Kubernetes {
        site: PathBuf,
        #[arg(long, value_name = "DIR", default_value = "kubernetes")]
        out: PathBuf,
        /// The image reference, as the cluster resolves it
        #[arg(long, default_value = concat!("localhost/crossview:", env!("CARGO_PKG_VERSION")))]
        image: String,
        /// The Kubernetes namespace. Each site needs its own
        #[arg(long, default_value = "crossview", value_parser = parse_dns_label)]
        namespace: String,
        /// Run a camera's node on the machine with this host name
        #[arg(long, value_name = "CAMERA=MACHINE", value_parser = parse_pin)]
        pin: Vec<(String, String)>,
        /// The directory of keys [default: keys, beside the site file]
        #[arg(long, value_name = "DIR")]
        keys: Option<PathBuf>,
    },
}

pub fn run_deploy(arguments: Arguments, overrides: &SettingOverrides) -> anyhow::Result<()> {
    match arguments {
        Arguments::Compose { site, out } => {
            crossview_deploy::write_files(&compose::generate_files(&load_plan(&site, overrides)?)?, &out)?;
            print_line!("Wrote {}. In that directory, run: docker compose up", out.display())?;
        }
        Arguments::Kubernetes { site, out, image, namespace, pin, keys } => {
            let plan = load_plan(&site, overrides)?;
            let cluster = kubernetes::ClusterConfig { namespace, image, hostname_by_camera: pin.into_iter().collect() };
            let authority =
                CertificateAuthority::open_or_create(&keys.unwrap_or_else(|| get_default_keys_directory(&site)))?;
            crossview_deploy::write_files(&kubernetes::generate_files(&plan, &cluster, &authority)?, &out)?;
            print_line!(
                "Wrote {0}, where secrets.yaml holds keys. Run: kubectl apply --server-side -f {0}",
                out.display()
            )?;
        }
    }
    Ok(())
}

fn load_plan(path: &Path, overrides: &SettingOverrides) -> anyhow::Result<DeploymentPlan> {
    let site = Site::load_file(path, overrides)?;
    let mut plan = DeploymentPlan::new(&site, path)?;
    plan.loop_period_s = probe_loop_period_s(&site, plan.iter_recorded_cameras())?;
    Ok(plan)
}

fn parse_pin(text: &str) -> Result<(String, String), &'static str> {
    let (camera, machine) = text.rsplit_once('=').ok_or("expected CAMERA=MACHINE")?;
    machine.split('.').try_for_each(|label| parse_dns_label(label).map(drop))?;
    Ok((camera.to_owned(), machine.to_owned()))
}

fn parse_dns_label(text: &str) -> Result<String, &'static str> {
    let has_valid_characters = text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    let is_valid = has_valid_characters && (1..=63).contains(&text.len()) && text.trim_matches('-') == text;
    is_valid.then(|| text.to_owned()).ok_or("Kubernetes allows up to 63 lowercase letters, digits and inner hyphens")
}
