//! `crossview init`

use std::path::PathBuf;

use crossview_tools::init::create_site_file;

use super::stdout::print_line;

#[derive(clap::Args)]
pub struct Arguments {
    /// Videos, image directories, stream URLs, devices or detections files, one for each camera
    #[arg(value_name = "[NAME=]SOURCE", required = true)]
    sources: Vec<String>,
    /// The site file to create, which must not exist
    #[arg(long, value_name = "SITE.toml", default_value = "site.toml")]
    out: PathBuf,
    /// The actual frame rate of the recordings
    #[arg(long, value_name = "N")]
    fps: Option<f64>,
}

pub fn run_init(Arguments { sources, out, fps }: Arguments) -> anyhow::Result<()> {
    let names = create_site_file(&out, &sources, fps)?;
    let site_path = out.display();
    print_line!(
        "Wrote {site_path}, with {}. Next:\n  crossview calibrate {site_path} --camera {:?}",
        names.join(", "),
        names[0]
    )?;
    if let Some(second_name) = names.get(1) {
        print_line!("  crossview calibrate {site_path} --camera {second_name:?} --from {:?}", names[0])?;
    }
    print_line!("  crossview check {site_path}")
}
