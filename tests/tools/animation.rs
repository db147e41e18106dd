//! Records the demo's map as a GIF for the README. `make animation` runs it, with the paths of the binary and the GIF.

#[allow(dead_code)]
#[path = "../system/support/browser.rs"]
mod browser;
#[allow(dead_code)]
#[path = "../system/support/daemon.rs"]
mod daemon;

use std::{
    env,
    io::Write,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use crate::{browser::Browser, daemon::Daemon};

/// Ticks that are rendered before the recording starts, so that trails and counts accumulate.
const WARM_UP_TICK_COUNT: usize = 90;
const RECORDED_TICK_COUNT: usize = 120;
const PALETTE_FILTER: &str = "split[a][b];[a]palettegen=max_colors=160[p];[b][p]paletteuse=dither=none";
const MAP_URL_PREFIX: &str = "The map is at ";

/// A screenshot takes longer than a tick, so this script buffers the tick stream and mocks the page's clock.
/// `deliverTick` passes one tick to the page and advances the clock by the tick period.
const TICK_BUFFER_SCRIPT: &str = r#"
    let [bufferedText, nowMs, pageStream] = ["", 0, null];
    const originalFetch = fetch;
    performance.now = () => nowMs;
    window.fetch = async (path, options) => {
        if (!path.endsWith("stream")) return originalFetch(path, options);
        const sink = new WritableStream({ write: (chunk) => void (bufferedText += chunk) });
        (await originalFetch(path)).body.pipeThrough(new TextDecoderStream()).pipeTo(sink);
        return new Response(new ReadableStream({ start: (controller) => void (pageStream = controller) }));
    };
    window.getBufferedTicks = () => bufferedText.split("\n").slice(0, -1);
    window.deliverTick = async (index) => {
        pageStream.enqueue(new TextEncoder().encode(getBufferedTicks()[index] + "\n"));
        await new Promise(requestAnimationFrame);
        nowMs += 100;
        await new Promise(requestAnimationFrame);
    };
"#;

fn main() -> anyhow::Result<()> {
    let [_, binary_path, gif_path] =
        env::args().collect::<Vec<_>>().try_into().ok().context("usage: animation BINARY GIF")?;
    let mut demo = Daemon::start(Command::new(binary_path).args(["demo", "--http=127.0.0.1:0"]));
    while !demo.get_output().contains(MAP_URL_PREFIX) {
        ensure!(!demo.get_output().contains("Error"), "{}", demo.get_output());
        thread::sleep(Duration::from_millis(200));
    }
    let browser = Browser::open("about:blank", 960, 560);
    let request = json!({ "cmd": "Page.addScriptToEvaluateOnNewDocument", "params": { "source": TICK_BUFFER_SCRIPT } });
    browser.send_command("goog/cdp/execute", request);
    browser.send_command("url", json!({ "url": demo.wait_for_output(MAP_URL_PREFIX) }));
    let tick_count = WARM_UP_TICK_COUNT + RECORDED_TICK_COUNT;
    browser.wait_until(&format!("getBufferedTicks().length > {tick_count}"));

    let mut command = Command::new("ffmpeg");
    command.args(["-v", "error", "-y", "-f", "image2pipe", "-framerate", "10", "-i", "-"]);
    command.args(["-vf", PALETTE_FILTER, &gif_path]);
    let mut ffmpeg = command.stdin(Stdio::piped()).spawn().context("cannot start ffmpeg")?;
    for tick_index in 0..tick_count {
        browser.evaluate_script(&format!("deliverTick({tick_index})"));
        if tick_index >= WARM_UP_TICK_COUNT {
            let screenshot =
                browser.send_command("goog/cdp/execute", json!({ "cmd": "Page.captureScreenshot", "params": {} }));
            let png = BASE64_STANDARD.decode(screenshot["data"].as_str().context("the screenshot has no data")?)?;
            ffmpeg.stdin.as_mut().context("ffmpeg's standard input is not a pipe")?.write_all(&png)?;
        }
    }
    ensure!(ffmpeg.wait()?.success() && demo.terminate_and_wait(), "{}", demo.get_output());
    Ok(())
}
