use std::sync::Arc;

use crossview_geometry::PixelBox;
use crossview_tracker::{Detection, ImageView};
use crossview_vision::Image;

use super::{scheduler::DetectorScheduler, worker::DetectorWorker};
use crate::source::CapturedFrame;

/// The target moves 6 px per frame.
fn create_detection(frame_number: u64) -> Detection {
    let bounds = PixelBox { left: 20.0 + 6.0 * frame_number as f64, top: 24.0, width: 10.0, height: 48.0 };
    Detection { bounds, score: 0.9 }
}

/// The image shows a red target on a grey background.
fn create_frame(frame_number: u64) -> CapturedFrame {
    let left = create_detection(frame_number).bounds.left as usize;
    let get_colour =
        |x, y| if (left..left + 10).contains(&x) && (24..72).contains(&y) { [0, y as u8, 200] } else { [90; 3] };
    let bgr: Vec<u8> = (0..160 * 96).flat_map(|index| get_colour(index % 160, index / 160)).collect();
    let image = Image::from_view(ImageView { width: 160, height: 96, bgr: &bgr }).ok().map(Arc::new);
    CapturedFrame { frame_number, time_s: frame_number as f64 / 10.0, image, ..CapturedFrame::default() }
}

/// Returns the numbers of the frames, out of 12 with `detect_every = 4`, that have a detector result.
async fn collect_detected_frames(
    worker: Option<DetectorWorker>,
    get_external_detections: fn(u64) -> Option<Vec<Detection>>,
) -> Vec<u64> {
    let mut scheduler = DetectorScheduler::new(4, worker);
    let mut frame_numbers = Vec::new();
    for number in 1..=12 {
        let frame = Arc::new(CapturedFrame { detections: get_external_detections(number), ..create_frame(number) });
        frame_numbers.extend(scheduler.poll_detections(&frame).await.unwrap().map(|_| number));
    }
    frame_numbers
}

#[tokio::test]
async fn replay_uses_detections_once_per_interval() {
    let worker = DetectorWorker::spawn(|capture| Ok(vec![create_detection(capture.frame_number)]));
    assert_eq!(collect_detected_frames(Some(worker), |_| None).await, [1, 5, 9]);
    assert_eq!(collect_detected_frames(None, |number| Some(vec![create_detection(number)])).await, [1, 5, 9]);
    let get_sparse_detections =
        |number| Some(Vec::from_iter([4, 12].contains(&number).then(|| create_detection(number))));
    assert_eq!(collect_detected_frames(None, get_sparse_detections).await, [1, 4, 8, 12]);
}

#[tokio::test]
async fn slow_model_does_not_block_live_frames_and_its_detections_are_propagated() {
    let (unblock_sender, unblock_receiver) = std::sync::mpsc::channel();
    let worker = DetectorWorker::spawn(move |capture| {
        Ok(Vec::from_iter(unblock_receiver.recv().map(|()| create_detection(capture.frame_number))))
    });
    let mut scheduler = DetectorScheduler::new(1, Some(worker));
    let create_live_frame = |number| Arc::new(CapturedFrame { ready_time_s: Some(0.0), ..create_frame(number) });
    for number in 1..=6 {
        assert_eq!(scheduler.poll_detections(&create_live_frame(number)).await.unwrap(), None);
    }
    unblock_sender.send(()).unwrap();
    while scheduler.worker.as_ref().unwrap().pending_response.as_ref().unwrap().is_empty() {
        tokio::task::yield_now().await;
    }
    let detections = scheduler.poll_detections(&create_live_frame(7)).await.unwrap().unwrap();
    assert!(detections[0].bounds.compute_iou(&create_detection(7).bounds) > 0.9, "{detections:?}");
}
