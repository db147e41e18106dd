//! The HTTP API. Responses are JSON, and streams are newline-delimited JSON.

use std::{convert::Infallible, sync::Arc};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::{Query, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::get,
};
use crossview_site::FloorPlan;
use futures::{Stream, StreamExt};
use serde::Deserialize;

use super::{layout::build_layout_json, prometheus::render_metrics};
use crate::{encoding::serialise_json_line, state::CoordinatorState};

type SharedState = State<Arc<CoordinatorState>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EventQuery {
    /// Only events with a higher sequence number are returned.
    after: Option<u64>,
}

pub fn build_router(state: Arc<CoordinatorState>) -> Router {
    Router::new()
        .route("/api/site", get(async |state: SharedState| Json(build_layout_json(&state.get_site()))))
        .route("/api/floor-plan", get(get_floor_plan))
        .route("/api/status", get(async |state: SharedState| Json(state.get_status())))
        .route("/api/tracks", get(get_tracks))
        .route("/api/tracks/stream", get(stream_tracks))
        .route("/api/events", get(get_events))
        .route("/api/events/stream", get(stream_events))
        .route("/metrics", get(get_metrics))
        .with_state(state)
}

async fn get_tracks(state: SharedState) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], state.broadcaster.get_latest_tick().get_json())
}

async fn stream_tracks(state: SharedState) -> Response {
    create_ndjson_response(state.broadcaster.subscribe_to_ticks().map(|published| published.get_json()))
}

async fn get_events(state: SharedState, query: Query<EventQuery>) -> impl IntoResponse {
    Json(state.broadcaster.get_events_after(query.after.unwrap_or_default()))
}

async fn stream_events(state: SharedState, query: Query<EventQuery>) -> Response {
    let events = state.broadcaster.clone().subscribe_to_events(query.after);
    create_ndjson_response(events.map(|event| serialise_json_line(&event)))
}

async fn get_metrics(state: SharedState) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], render_metrics(&state))
}

async fn get_floor_plan(state: SharedState) -> impl IntoResponse {
    serve_floor_plan_image(state.get_site().floor.plan.clone()).await
}

/// Responds with the image of `plan`, or with 404 if there is no plan or its file is not a readable image.
pub async fn serve_floor_plan_image(plan: Option<FloorPlan>) -> Result<impl IntoResponse, StatusCode> {
    let plan = plan.ok_or(StatusCode::NOT_FOUND)?;
    let bytes = tokio::fs::read(&plan.image).await.map_err(|_| StatusCode::NOT_FOUND)?;
    let format = image::guess_format(&bytes).map_err(|_| StatusCode::NOT_FOUND)?;
    Ok(([(CONTENT_TYPE, format.to_mime_type())], bytes))
}

fn create_ndjson_response(lines: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    ([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines.map(Ok::<_, Infallible>))).into_response()
}
