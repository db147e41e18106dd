//! `crossview keys`: issues the credentials that a site does not have yet.

use std::path::PathBuf;

use crossview_proto::keys::{CertificateAuthority, Principal, get_default_keys_directory};
use crossview_site::{SettingOverrides, Site};

use super::stdout::print_line;

#[derive(clap::Args)]
pub struct Arguments {
    /// The site file. Run this command again after adding a camera
    site: PathBuf,
    /// The output directory [default: keys, in the site file's directory]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run_keys(arguments: Arguments, overrides: &SettingOverrides) -> anyhow::Result<()> {
    let site = Site::load_file(&arguments.site, overrides)?;
    let output_directory = arguments.out.unwrap_or_else(|| get_default_keys_directory(&arguments.site));
    let authority = CertificateAuthority::open_or_create(&output_directory)?;
    for principal in Principal::iter_site_principals(&site) {
        let issued = authority.issue_credentials(&principal)?;
        print_line!("{} {}", if issued.is_new { "made" } else { "kept" }, issued.path.display())?;
    }
    authority.get_or_create_map_token()?;
    print_line!("Copy to each machine only its own key. The directory contains two more files:")?;
    print_line!("authority.pem signs keys, so do not copy it to a camera.")?;
    print_line!("map.token is the bearer token for a map served on a non-loopback address.")
}
