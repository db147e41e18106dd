//! Access-control middleware: `Host` and `Origin` checks, security headers and bearer authentication.
//!
//! Protect a loopback server with `router.layer(axum::middleware::from_fn(require_loopback_host))`.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderName, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use crossview_proto::tls::is_loopback;
use subtle::ConstantTimeEq;

/// Forbids cross-origin resources, inline scripts and framing.
const CONTENT_SECURITY_POLICY: &str =
    "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'";

/// Rejects a non-loopback `Host`, which prevents DNS rebinding, and then applies `require_same_origin`.
pub async fn require_loopback_host(request: Request, next: Next) -> Response {
    if !get_host(&request).is_some_and(|host| is_loopback(host.host())) {
        return (StatusCode::FORBIDDEN, "The Host must be localhost or a loopback address.\n").into_response();
    }
    require_same_origin(request, next).await
}

/// Rejects a request whose `Origin` differs from its `Host`, and adds security headers to other responses.
pub(super) async fn require_same_origin(request: Request, next: Next) -> Response {
    let parse_authority = |origin: &str| origin.split_once("://")?.1.parse::<Authority>().ok();
    let is_same_origin = |origin| parse_authority(origin).is_some_and(|origin| Some(origin) == get_host(&request));
    if !get_header(&request, header::ORIGIN).is_none_or(is_same_origin) {
        return (StatusCode::FORBIDDEN, "Cross-origin requests are not allowed.\n").into_response();
    }
    let security_headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ];
    (security_headers, next.run(request).await).into_response()
}

/// Rejects a request without `Authorization: Bearer TOKEN`.
pub(super) async fn require_bearer_token(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    match get_header(&request, header::AUTHORIZATION).and_then(|value| value.split_once(' ')) {
        Some((scheme, credentials))
            if scheme.eq_ignore_ascii_case("bearer")
                && credentials.trim().as_bytes().ct_eq(token.as_bytes()).into() =>
        {
            next.run(request).await
        }
        _ => {
            let message = "Send the token as `Authorization: Bearer TOKEN`.\n";
            (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], message).into_response()
        }
    }
}

/// A value that is not visible ASCII is returned as an empty string, so that it fails every check.
fn get_header(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

fn get_host(request: &Request) -> Option<Authority> {
    // HTTP/2 sends the host in the URI's authority, not in a header.
    request.uri().authority().cloned().or_else(|| get_header(request, header::HOST)?.parse().ok())
}

#[cfg(test)]
mod tests {
    use axum::{Router, body::Body, middleware::from_fn, routing::get};
    use tower::ServiceExt;

    use super::*;

    #[tokio::test]
    async fn only_same_origin_requests_to_a_loopback_host_are_allowed() {
        let router = Router::new().route("/", get(async || "map")).layer(from_fn(require_loopback_host));
        for (host, origin, is_allowed) in [
            ("localhost:80", None, true),
            ("[::1]:80", Some("http://[::1]:80"), true),
            ("127.0.0.1:80", Some("http://127.0.0.1:80"), true),
            ("127.0.0.1:80", Some("http://127.0.0.1:81"), false),
            ("127.0.0.1:80", Some("null"), false),
            ("rebound.test:80", Some("http://rebound.test:80"), false),
            ("localhost.rebound.test", None, false),
            ("", None, false),
        ] {
            let request = Request::get("/").header("host", host);
            let request = origin.into_iter().fold(request, |request, origin| request.header("origin", origin));
            let response = router.clone().oneshot(request.body(Body::empty()).unwrap()).await.unwrap();
            assert_eq!(response.status().is_success(), is_allowed, "{host} {origin:?}");
        }
    }
}
