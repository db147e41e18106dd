//! The web page for entering control points. It is served on loopback only, because it shows the camera's images.

mod api;
mod overlay;
mod state;

use std::{io, net::Ipv4Addr, path::Path, sync::Arc};

use axum::middleware::from_fn;
use crossview_coordinator::web::{assets::create_asset_router, guard::require_loopback_host};
use rust_embed::RustEmbed;
use tokio::net::TcpListener;

use self::state::PageState;
use super::error::CalibrateError;

#[derive(RustEmbed)]
#[folder = "page"]
#[include = "*.html"]
#[include = "*.css"]
#[include = "*.js"]
struct PageAssets;

pub struct CalibrationServer {
    listener: TcpListener,
    state: Arc<PageState>,
}

impl CalibrationServer {
    /// Opens the source of `camera` and binds `port`. Port 0 selects a free port.
    pub async fn open(site_path: &Path, camera: &str, port: u16) -> Result<Self, CalibrateError> {
        let state = Arc::new(PageState::open(site_path, camera).await?);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .map_err(|cause| CalibrateError::Listen { port, cause })?;
        Ok(Self { listener, state })
    }

    pub fn get_url(&self) -> io::Result<String> {
        Ok(format!("http://{}/", self.listener.local_addr()?))
    }

    /// Serves until the future is dropped.
    pub async fn serve_requests(self) -> io::Result<()> {
        let router = api::create_router()
            .merge(create_asset_router::<PageAssets, _>())
            .layer(from_fn(require_loopback_host))
            .with_state(self.state);
        axum::serve(self.listener, router).await
    }
}
