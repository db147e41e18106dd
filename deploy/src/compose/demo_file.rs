//! Checks that deploy/compose.yaml, the simulated site, is generated from the same template as a user's file.

use crossview_site::VideoSource;

use super::{ComposeVariant, render_compose_file};
use crate::plan::NodeDeployment;

const CAMERA_COUNT: usize = 6;
const HEADER: &str = "# A simulated site. `docker compose up` starts it, and fault.sh injects faults. See docs/guides/compose.md.\n\
                      # Generated from templates/compose.yaml; a test fails if the two differ.\n";

const SIMULATED_SITE: ComposeVariant = ComposeVariant {
    build: r#"
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args: [BASE_IMAGE, RUST_IMAGE]"#,
    simulate: r#"
        if [ ! -e /site/site.toml ]; then
          crossview simulate ${SCENE:-plaza} --cameras 6 --out /keys/scene
          cp /keys/scene/site.toml /site
        fi"#,
    distribute_video: r#"
          give "/keys/scene/$$1.mp4" "$$2/video.mp4""#,
    site: "site:/site",
    coordinator_site: "site:/site:ro",
    volumes: "\n  site: {}",
};

#[test]
fn committed_compose_file_matches_the_template() {
    let create_node = |number| NodeDeployment {
        source: Some(VideoSource::Recording("/etc/crossview/video.mp4".into())),
        ..NodeDeployment::from_camera_name(&format!("cam{number}"))
    };
    let nodes: Vec<_> = (1..=CAMERA_COUNT).map(create_node).collect();
    let expected = HEADER.to_owned() + &render_compose_file(&nodes, None, None, &SIMULATED_SITE);
    assert!(include_str!("../../compose.yaml") == expected, "deploy/compose.yaml must contain:\n{expected}");
}
