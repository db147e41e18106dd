//! Serves a directory that `rust-embed` has compiled into the binary.

use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use rust_embed::RustEmbed;

/// Creates a router that serves `index.html` of `E` at `/`, and every other file at its relative path.
///
/// Cargo detects changes to embedded files but not new files, so the crate that derives `E` needs a build script that
/// prints `cargo::rerun-if-changed=DIRECTORY`.
pub fn create_asset_router<E: RustEmbed, S: Clone + Send + Sync + 'static>() -> Router<S> {
    E::iter().fold(Router::new(), |router, path| {
        let file = E::get(&path).expect("`iter` lists only embedded files");
        let route = if path == "index.html" { "/".to_owned() } else { format!("/{path}") };
        let response = ([(CONTENT_TYPE, format_content_type(file.metadata.mimetype()))], file.data);
        router.route(&route, get(async move || response))
    })
}

fn format_content_type(mime_type: &str) -> String {
    if mime_type.starts_with("text/") { format!("{mime_type}; charset=utf-8") } else { mime_type.to_owned() }
}
