//! The HTTP server for the live map and the API.

mod api;
pub mod assets;
pub mod guard;
mod layout;
mod prometheus;
mod tls;

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
};

use axum::{
    Router,
    http::header::CONTENT_TYPE,
    middleware::{from_fn, from_fn_with_state},
    routing::get,
};
use axum_server::{Server, accept::NoDelayAcceptor};
use rust_embed::RustEmbed;
use tokio::{net::TcpListener, task::JoinSet};

pub use self::{api::serve_floor_plan_image, tls::TlsConfigError};
use self::{assets::create_asset_router, tls::create_tls_acceptor};
use crate::state::CoordinatorState;

pub const DEFAULT_HTTP_ADDRESS: &str = "127.0.0.1:7480";
/// Long enough to resist brute force over a network.
const MIN_TOKEN_LENGTH: usize = 16;

/// The map's static files. They contain no site data, so they are served without a token.
#[derive(RustEmbed)]
#[folder = "map"]
#[include = "*.html"]
#[include = "*.css"]
#[include = "*.js"]
struct MapAssets;

pub struct WebOptions {
    pub address: String,
    /// The bearer token for the API. Required unless `address` is a loopback address.
    pub token: Option<String>,
    /// The PEM files of the certificate chain and of its private key.
    pub tls_paths: Option<(PathBuf, PathBuf)>,
}

#[derive(Debug, thiserror::Error)]
pub enum WebError {
    #[error("cannot serve the map on {address}: {cause}. Choose another address with --http")]
    Listen { address: String, cause: io::Error },
    #[error("{0} is not a loopback address, so the map needs a token: set CROSSVIEW_HTTP_TOKEN or --http-token-file")]
    TokenRequired(SocketAddr),
    #[error("the HTTP token must be at least {MIN_TOKEN_LENGTH} printable ASCII characters, without spaces")]
    WeakToken,
    #[error(transparent)]
    Tls(#[from] TlsConfigError),
}

/// Spawns the server in `tasks`, and returns the map's URL.
pub(crate) async fn start_http_server(
    state: &Arc<CoordinatorState>,
    options: WebOptions,
    tasks: &mut JoinSet<()>,
) -> Result<String, WebError> {
    let create_listen_error = |cause| WebError::Listen { address: options.address.clone(), cause };
    let listener = TcpListener::bind(&options.address).await.map_err(create_listen_error)?;
    let mut address = listener.local_addr().map_err(create_listen_error)?;
    let service = build_guarded_router(state.clone(), options.token, address)?.into_make_service();
    let server = Server::<SocketAddr>::from_listener(listener);
    // `serve` handles accept and connection errors itself, so neither task ends.
    let scheme = if let Some((chain_path, key_path)) = options.tls_paths {
        let acceptor = create_tls_acceptor(&chain_path, &key_path)?.acceptor(NoDelayAcceptor);
        tasks.spawn(async { _ = server.acceptor(acceptor).serve(service).await });
        "https"
    } else {
        tasks.spawn(async { _ = server.acceptor(NoDelayAcceptor).serve(service).await });
        "http"
    };
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    Ok(format!("{scheme}://{address}/"))
}

/// With a `token`, any `Host` header is accepted, because a page that uses DNS rebinding does not have the token.
fn build_guarded_router(
    state: Arc<CoordinatorState>,
    token: Option<String>,
    address: SocketAddr,
) -> Result<Router, WebError> {
    let public_router =
        create_asset_router::<MapAssets, _>().route("/healthz", get(async || ([(CONTENT_TYPE, "text/plain")], "ok\n")));
    let api_router = api::build_router(state);
    match token {
        Some(token) if token.len() < MIN_TOKEN_LENGTH || !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Err(WebError::WeakToken)
        }
        Some(token) => {
            let api_router = api_router.route_layer(from_fn_with_state(Arc::from(token), guard::require_bearer_token));
            Ok(public_router.merge(api_router).layer(from_fn(guard::require_same_origin)))
        }
        None if address.ip().is_loopback() => {
            Ok(public_router.merge(api_router).layer(from_fn(guard::require_loopback_host)))
        }
        None => Err(WebError::TokenRequired(address)),
    }
}

#[cfg(test)]
mod tests {
    use axum::{
        body::Body,
        http::{Request, StatusCode, header::CONTENT_SECURITY_POLICY},
    };
    use crossview_site::{SettingOverrides, Site, file::SiteFile};
    use tower::ServiceExt;

    use super::*;

    #[tokio::test]
    async fn map_assets_are_served_without_a_token_and_development_files_are_not_served() {
        let (site, _) = Site::build_collecting_errors(SiteFile::default(), &SettingOverrides::default());
        let state = Arc::new(CoordinatorState::new(site));
        let token = Some("x".repeat(MIN_TOKEN_LENGTH));
        let router = build_guarded_router(state, token, DEFAULT_HTTP_ADDRESS.parse().unwrap()).unwrap();
        let send_request =
            async |path| router.clone().oneshot(Request::get(path).body(Body::empty()).unwrap()).await.unwrap();
        for (path, expected_content_type) in [
            ("/", "text/html; charset=utf-8"),
            ("/map.css", "text/css; charset=utf-8"),
            ("/main.js", "text/javascript; charset=utf-8"),
            ("/healthz", "text/plain"),
        ] {
            let response = send_request(path).await;
            assert_eq!(response.status(), StatusCode::OK, "{path}");
            assert_eq!(response.headers()[CONTENT_TYPE], expected_content_type);
            assert!(response.headers().contains_key(CONTENT_SECURITY_POLICY), "{path}");
        }
        for path in ["/index.html", "/tsconfig.json", "/.eslintrc.json", "/types.d.ts"] {
            assert_eq!(send_request(path).await.status(), StatusCode::NOT_FOUND, "{path}");
        }
        assert_eq!(send_request("/api/status").await.status(), StatusCode::UNAUTHORIZED);
    }
}
