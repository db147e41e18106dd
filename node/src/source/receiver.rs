//! The channel from a source's thread to its consumer.

use std::{sync::Arc, thread::JoinHandle};

use tokio::sync::{
    broadcast::{self, error::RecvError},
    mpsc,
};

use super::{
    error::SourceError,
    frame::{CapturedFrame, FrameSink},
};
use crate::clock::MonotonicClock;

/// A running source. Its thread may block in a read, so it is joined only after it has closed the channel.
pub struct FrameReceiver {
    channel: FrameChannel,
    thread: Option<JoinHandle<Result<(), SourceError>>>,
    /// The number of frames that the source skipped, or that a newer frame superseded.
    pub dropped_frame_count: u64,
    /// Whether the recording ended well before its declared length.
    pub is_truncated: bool,
}

enum FrameChannel {
    /// The source blocks until the consumer has received the previous frame.
    Lossless(mpsc::Receiver<Arc<CapturedFrame>>),
    /// A new frame replaces one that has not been received.
    LatestOnly(broadcast::Receiver<Arc<CapturedFrame>>),
}

impl FrameReceiver {
    pub(super) fn spawn_lossless(
        run_source: impl FnOnce(FrameSink) -> Result<(), SourceError> + Send + 'static,
    ) -> Self {
        let (sender, receiver) = mpsc::channel(1);
        let thread = std::thread::spawn(move || run_source(&mut |frame| sender.blocking_send(Arc::new(frame)).is_ok()));
        Self::new(FrameChannel::Lossless(receiver), thread)
    }

    /// Sets the `ready_time_s` of each frame from `clock`.
    pub(super) fn spawn_latest_only(
        clock: MonotonicClock,
        run_source: impl FnOnce(FrameSink) -> Result<(), SourceError> + Send + 'static,
    ) -> Self {
        let (sender, receiver) = broadcast::channel(1);
        let mut send_frame = move |frame| {
            sender.send(Arc::new(CapturedFrame { ready_time_s: Some(clock.get_time_s()), ..frame })).is_ok()
        };
        Self::new(FrameChannel::LatestOnly(receiver), std::thread::spawn(move || run_source(&mut send_frame)))
    }

    fn new(channel: FrameChannel, thread: JoinHandle<Result<(), SourceError>>) -> Self {
        Self { channel, thread: Some(thread), dropped_frame_count: 0, is_truncated: false }
    }

    /// Returns `None` once the source has ended.
    pub async fn receive_frame(&mut self) -> Result<Option<Arc<CapturedFrame>>, SourceError> {
        let frame = match &mut self.channel {
            FrameChannel::Lossless(receiver) => receiver.recv().await,
            FrameChannel::LatestOnly(receiver) => loop {
                match receiver.recv().await {
                    Err(RecvError::Lagged(frame_count)) => self.dropped_frame_count += frame_count,
                    result => break result.ok(),
                }
            },
        };
        if let Some(thread) = self.thread.take_if(|_| frame.is_none()) {
            match thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                Err(SourceError::Truncated) => self.is_truncated = true,
                result => result?,
            }
        }
        Ok(frame.inspect(|frame| self.dropped_frame_count += frame.skipped_frame_count))
    }
}
