//! Loads ONNX Runtime on first use, with its telemetry disabled.
//!
//! From version 1.29, the official builds store a device id and upload events unless `ORT_DISABLE_TELEMETRY=1` is in
//! the environment when the library initialises. The API switch suppresses only some events (see its `Privacy.md`).
#![allow(unsafe_code)]

use std::sync::LazyLock;

use ort::environment::Environment;

use crate::error::{ModelError, RuntimeLoadError};

const LIBRARY_NAME: &str = "libonnxruntime.so.1";
const TELEMETRY_VARIABLE: &str = "ORT_DISABLE_TELEMETRY";

/// Runs before `main` in every executable that links this crate, tests included. A model is loaded when other threads
/// are already running, which is too late to change the environment.
#[used]
#[unsafe(link_section = ".init_array")]
static DISABLE_TELEMETRY: extern "C" fn() = {
    extern "C" fn disable_telemetry() {
        // SAFETY: `main` has not started, so no thread of this program can be accessing the environment.
        unsafe { std::env::set_var(TELEMETRY_VARIABLE, "1") };
    }
    disable_telemetry
};

/// Returns the process's one ONNX Runtime environment, from the library that `ORT_DYLIB_PATH` names if it is set.
pub fn get_environment() -> Result<&'static Environment, ModelError> {
    static ENVIRONMENT: LazyLock<Result<Environment, RuntimeLoadError>> = LazyLock::new(|| {
        assert_eq!(std::env::var(TELEMETRY_VARIABLE).as_deref(), Ok("1"), "{TELEMETRY_VARIABLE} is set before main");
        let library = std::env::var_os("ORT_DYLIB_PATH").unwrap_or(LIBRARY_NAME.into());
        Ok(ort::init_from(library)?.with_telemetry(false).build()?)
    });
    ENVIRONMENT.as_ref().map_err(ModelError::NoRuntime)
}
