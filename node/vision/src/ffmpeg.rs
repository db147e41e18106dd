//! FFmpeg's capture options and log messages, for which OpenCV has no API.
//!
//! By default FFmpeg logs a stream's URL with its password. Its log is also the only indication of a corrupted frame,
//! because OpenCV returns such a frame as a successful read.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, VaList, c_char, c_int, c_void},
    sync::{Mutex, MutexGuard, PoisonError},
};

use opencv::core::{LogLevel, set_log_level};

use crate::error::VisionError;

const OPTIONS_VARIABLE: &str = "OPENCV_FFMPEG_CAPTURE_OPTIONS";
/// UDP would lose parts of frames, and the default probing buffers seconds of frames and delivers them in a burst.
const OPTIONS: &str = "rtsp_transport;tcp|analyzeduration;100000|fpsprobesize;0";
/// With either set, OpenCV prints FFmpeg's messages itself.
const DEBUG_LOG_VARIABLES: [&str; 2] = ["OPENCV_FFMPEG_DEBUG", "OPENCV_FFMPEG_LOGLEVEL"];
const AV_LOG_ERROR: c_int = 16;
/// Prefixes of the H.264, H.265 and MPEG-4 decoders' messages for missing data in a frame or in its reference frame.
const CORRUPTION_PREFIXES: [&str; 4] =
    ["concealing ", "error while decoding MB", "Frame num gap", "Could not find ref with POC"];
/// The H.264 and H.265 decoders log the type of each NAL unit. IDR and CRA units are key frames.
const NAL_UNIT_PREFIX: &str = "nal_unit_type";
const KEY_FRAME_UNIT_TYPES: [&str; 2] = ["(IDR", "(CRA"];

/// A summary of FFmpeg's log since the last `take_decoder_log_state`. The log is process-wide; a node has one stream.
#[derive(Debug, Default)]
pub(crate) struct DecoderLogState {
    pub has_corruption: bool,
    /// A key frame followed the last corruption.
    pub has_key_frame: bool,
    pub first_error: Option<String>,
}

static LOG_STATE: Mutex<DecoderLogState> =
    Mutex::new(DecoderLogState { has_corruption: false, has_key_frame: false, first_error: None });

#[link(name = "avutil")]
unsafe extern "C" {
    fn av_log_set_callback(callback: unsafe extern "C" fn(*mut c_void, c_int, *const c_char, VaList));
    fn av_log_format_line2(
        source: *mut c_void,
        level: c_int,
        format: *const c_char,
        arguments: VaList,
        line: *mut c_char,
        line_size: c_int,
        print_prefix: *mut c_int,
    ) -> c_int;
}

/// Silences OpenCV, and turns FFmpeg's errors into debug logs with no URL in them.
pub fn redirect_library_logs() {
    // SAFETY: `handle_log_message` has the callback's signature, and may be called from any thread.
    unsafe { av_log_set_callback(handle_log_message) };
    set_log_level(LogLevel::LOG_LEVEL_SILENT).ok();
}

/// Sets FFmpeg's options, unless the user has. For streams only: they give some files a wrong frame rate.
///
/// # Safety
/// It changes the environment, so no other thread may be running yet.
pub unsafe fn set_stream_capture_options() {
    // SAFETY: the caller guarantees that no other thread is running.
    unsafe {
        if std::env::var_os(OPTIONS_VARIABLE).is_none() {
            std::env::set_var(OPTIONS_VARIABLE, OPTIONS);
        }
        DEBUG_LOG_VARIABLES.into_iter().for_each(|name| std::env::remove_var(name));
    }
}

pub(crate) fn require_ffmpeg() -> Result<(), VisionError> {
    opencv::videoio::has_backend(opencv::videoio::VideoCaptureAPIs::CAP_FFMPEG)?.ok_or(VisionError::NoFfmpeg)
}

/// Counts all of the host's processors, regardless of affinity. OpenCV 4.6 gives a decoder this many threads.
pub(crate) fn get_online_processor_count() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize
}

pub(crate) fn take_decoder_log_state() -> DecoderLogState {
    std::mem::take(&mut lock_log_state())
}

fn lock_log_state() -> MutexGuard<'static, DecoderLogState> {
    LOG_STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

unsafe extern "C" fn handle_log_message(source: *mut c_void, level: c_int, format: *const c_char, arguments: VaList) {
    // SAFETY: FFmpeg's formats are C strings.
    let template = unsafe { CStr::from_ptr(format) }.to_string_lossy();
    if CORRUPTION_PREFIXES.iter().any(|prefix| template.starts_with(prefix)) {
        let mut log_state = lock_log_state();
        (log_state.has_corruption, log_state.has_key_frame) = (true, false);
    }
    // The bits above the low byte of `level` select a colour.
    let is_error = level & 0xff <= AV_LOG_ERROR;
    if !is_error && !template.starts_with(NAL_UNIT_PREFIX) {
        return;
    }
    let mut line = [0_u8; 512];
    // SAFETY: the arguments are FFmpeg's own, used once, and it writes no more than the size given.
    unsafe {
        av_log_format_line2(source, level, format, arguments, line.as_mut_ptr().cast(), line.len() as c_int, &mut 0)
    };
    let line = CStr::from_bytes_until_nul(&line).unwrap_or_default().to_string_lossy();
    if is_error {
        let line = redact_urls(&line);
        tracing::debug!("FFmpeg: {line}");
        lock_log_state().first_error.get_or_insert(line);
    } else if KEY_FRAME_UNIT_TYPES.iter().any(|unit_type| line.contains(unit_type)) {
        lock_log_state().has_key_frame = true;
    }
}

/// Replaces each word that could be a URL or part of one.
fn redact_urls(line: &str) -> String {
    let redact_word =
        |word| if str::contains(word, ['@', '=', '?', '%']) || word.contains("://") { "…" } else { word };
    line.split_whitespace().map(redact_word).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn urls_are_redacted_from_log_messages() {
        let line = super::redact_urls("Failed to open rtsp://me:secret@cam/1 or /live?password=secret\n");
        assert_eq!(line, "Failed to open … or …");
    }
}
