//! Fixtures and helpers for the system tests.

mod binary;
mod browser;
mod daemon;
mod metrics;
pub mod mock_node;
mod run_output;
mod scenes;
mod site_fixture;

pub use binary::{build_crossview_command, run_expecting_failure, run_expecting_success};
pub use browser::{Browser, build_http_client};
pub use daemon::{Daemon, find_free_port, wait_until};
pub use metrics::{fetch_metrics_text, is_ready, scrape_metric, wait_for_frames};
pub use run_output::{read_csv_rows, replay_site, score_run};
pub use scenes::{
    find_public_scene, get_plaza_detections_directory, get_plaza_video_directory, get_public_model_path, simulate_scene,
};
pub use site_fixture::SiteFixture;
