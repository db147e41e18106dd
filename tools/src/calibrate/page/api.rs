//! The HTTP API that `page/main.js` calls.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use crossview_coordinator::web::serve_floor_plan_image;
use crossview_site::{
    Calibration, CalibrationError, CameraEntryError, ControlPoint, MIN_CONTROL_POINT_COUNT, SettingOverrides, Site,
    SiteError,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    overlay::{self, ReferencePersonOverlay},
    state::PageState,
};
use crate::{
    calibrate::{error::CalibrateError, site_file_editor},
    site_file::read_site_file,
};

/// How far the next-frame button advances: long enough for a person to step off a control point.
const FRAME_SKIP_S: f64 = 2.0;

type SharedState = State<Arc<PageState>>;
type JsonResult<T> = Result<Json<T>, CalibrateError>;

/// The page's unsaved input.
#[derive(Deserialize)]
struct DraftRequest {
    points: Vec<ControlPoint>,
    /// The pixel at which the reference person stands.
    pointer: Option<[f64; 2]>,
}

pub(super) fn create_router() -> Router<Arc<PageState>> {
    Router::new()
        .route("/setup", get(get_setup))
        .route("/camera-image", get(get_frame_image).post(skip_frames))
        .route("/floor-plan", get(get_floor_plan_image))
        .route("/preview", post(preview_calibration))
        .route("/reference-person", post(project_reference_person))
        .route("/save", post(save_control_points))
}

impl IntoResponse for CalibrateError {
    fn into_response(self) -> Response {
        (StatusCode::UNPROCESSABLE_ENTITY, self.to_string()).into_response()
    }
}

async fn get_setup(state: SharedState) -> JsonResult<Value> {
    let Calibration { points, units, .. } = state.read_saved_calibration()?;
    let convert_to_metres = |point: &ControlPoint| ControlPoint {
        ground: point.ground.map(|coordinate| coordinate * units.unwrap_or_default().to_metres()),
        ..*point
    };
    Ok(Json(json!({
        "camera": state.camera,
        "image_size": state.image_size,
        "points": points.iter().flatten().map(convert_to_metres).collect::<Vec<_>>(),
        "plan": state.floor_plan.as_ref().map(|plan| [plan.top_left, plan.bottom_right]),
    })))
}

async fn get_frame_image(state: SharedState) -> Result<impl IntoResponse, StatusCode> {
    let jpeg = state.frame_reader.lock().await.get_current_image().and_then(|image| image.encode_jpeg().ok());
    Ok(([(CONTENT_TYPE, "image/jpeg")], jpeg.ok_or(StatusCode::NOT_FOUND)?))
}

async fn skip_frames(state: SharedState) -> JsonResult<()> {
    Ok(Json(state.frame_reader.lock().await.skip_frames(FRAME_SKIP_S).await?))
}

async fn get_floor_plan_image(state: SharedState) -> impl IntoResponse {
    serve_floor_plan_image(state.floor_plan.clone()).await
}

async fn preview_calibration(state: SharedState, Json(draft): Json<DraftRequest>) -> JsonResult<Value> {
    let is_incomplete = draft.points.len() < MIN_CONTROL_POINT_COUNT;
    let calibration = state.build_draft_calibration(draft.points)?;
    let (model, error_message) = match calibration.build_camera_model() {
        Ok(model) => (Some(model), None),
        // The page prompts for the missing points itself.
        Err(CalibrationError::ControlPoints(_) | CalibrationError::MissingExtrinsics) if is_incomplete => (None, None),
        Err(error) => (None, Some(error.to_string())),
    };
    let points = calibration.points.as_deref().unwrap_or_default();
    Ok(Json(json!({
        "problem": error_message,
        "errors_px": calibration.compute_reprojection_errors_px().unwrap_or_default(),
        "errors_m": model.as_ref().map_or_default(|model| overlay::compute_ground_errors_m(model, points)),
        "grid": model.as_ref().map_or_default(overlay::project_ground_grid),
        "height_m": model.as_ref().map(|model| model.get_height_m()),
    })))
}

async fn project_reference_person(
    state: SharedState,
    Json(draft): Json<DraftRequest>,
) -> JsonResult<Option<ReferencePersonOverlay>> {
    let model = state.build_draft_calibration(draft.points)?.build_camera_model().ok();
    Ok(Json(model.and_then(|model| overlay::project_reference_person(&model, draft.pointer))))
}

/// Responds with the errors and warnings that `crossview check` reports for this camera after saving.
async fn save_control_points(state: SharedState, Json(draft): Json<DraftRequest>) -> JsonResult<Vec<String>> {
    site_file_editor::save_control_points(&state.site_path, &state.camera, state.image_size, &draft.points)?;
    tracing::info!("saved {} control points in {}", draft.points.len(), state.site_path.display());
    let (site, errors) = Site::build_collecting_errors(read_site_file(&state.site_path)?, &SettingOverrides::default());
    let error_messages = errors.iter().filter(|error| involves_camera(error, &state.camera)).map(ToString::to_string);
    Ok(Json(error_messages.chain(site.collect_camera_warnings(&state.camera)).collect()))
}

fn involves_camera(error: &SiteError, name: &str) -> bool {
    match error {
        SiteError::Mirrored { camera, reference_camera: other_camera }
        | SiteError::InvalidCameraEntry { camera, cause: CameraEntryError::DuplicateValue { other_camera, .. } } => {
            camera == name || other_camera == name
        }
        SiteError::InvalidCameraEntry { camera, .. } | SiteError::Calibration { camera, .. } => camera == name,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crossview_site::file::SiteFile;

    use super::*;

    #[test]
    fn duplicate_address_involves_both_cameras_and_missing_calibration_only_one() {
        let text = "[[camera]]\nname = 'a'\naddress = 'host:1'\n[[camera]]\nname = 'b'\naddress = 'host:1'\n\
                    [[camera]]\nname = 'c'\n";
        let (_, errors) =
            Site::build_collecting_errors(SiteFile::parse(text, Path::new("")).unwrap(), &SettingOverrides::default());
        let count_errors = |name| errors.iter().filter(|error| involves_camera(error, name)).count();
        assert_eq!(["a", "b", "c", "d"].map(count_errors), [2, 2, 1, 0]);
    }
}
