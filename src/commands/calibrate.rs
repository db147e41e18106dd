//! `crossview calibrate`

use std::path::{Path, PathBuf};

use anyhow::Context;
use crossview_tools::calibrate::{
    auto_calibrate_camera, auto_calibration::AutoCalibrationResult, page::CalibrationServer,
};
use tokio_util::sync::CancellationToken;

use super::stdout::print_line;

#[derive(clap::Args)]
pub struct Arguments {
    /// The site file, in which the calibration is saved
    #[arg(value_name = "SITE.toml")]
    site: PathBuf,
    /// The camera to calibrate
    #[arg(long, value_name = "NAME")]
    camera: String,
    /// Calibrate automatically, from people whom this calibrated reference camera also sees
    #[arg(long, value_name = "OTHER")]
    from: Option<String>,
    /// The capture duration [default: 120 for live cameras, or the whole recording]
    #[arg(long, value_name = "N", requires = "from")]
    seconds: Option<u32>,
    /// Let --from replace the camera's existing intrinsics or pose
    #[arg(long, requires = "from")]
    overwrite: bool,
    /// The port of the calibration page on 127.0.0.1 [default: any free port]
    #[arg(long, conflicts_with = "from")]
    port: Option<u16>,
}

pub fn run_calibrate(Arguments { site, camera, from, seconds, overwrite, port }: Arguments) -> anyhow::Result<()> {
    super::run_until_signal(async |cancellation| {
        let Some(reference_camera) = from else {
            return serve_page(&site, &camera, port.unwrap_or(0), &cancellation).await;
        };
        let calibration = auto_calibrate_camera(&site, &camera, &reference_camera, seconds.map(f64::from), overwrite);
        let result =
            cancellation.run_until_cancelled(calibration).await.context("cancelled; the site file is unchanged")??;
        print_result(&result, &reference_camera)?;
        print_line!("Saved the calibration of {camera} in {}", site.display())?;
        Ok(())
    })
}

async fn serve_page(site_path: &Path, camera: &str, port: u16, cancellation: &CancellationToken) -> anyhow::Result<()> {
    let serve = async {
        let server = CalibrationServer::open(site_path, camera, port).await?;
        print_line!("Open {}\nin a browser on this machine. Press Ctrl-C when you have saved.", server.get_url()?)?;
        Ok(server.serve_requests().await?)
    };
    cancellation.run_until_cancelled(serve).await.unwrap_or(Ok(()))
}

fn print_result(result: &AutoCalibrationResult, reference_camera: &str) -> anyhow::Result<()> {
    let AutoCalibrationResult { match_count, covered_area_m2, median_residual_m, .. } = *result;
    print_line!(
        "Matched {match_count} boxes on {covered_area_m2:.0} m² of floor. \
         The median residual between the two cameras is {median_residual_m:.2} m."
    )?;
    if result.has_high_residual() {
        print_line!(
            "The residual exceeds {} m. \
             Check the calibration of {reference_camera}, and that the cameras stay synchronised.",
            AutoCalibrationResult::RESIDUAL_WARNING_THRESHOLD_M
        )?;
    }
    Ok(())
}
