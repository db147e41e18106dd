//! Headless Chromium, driven over WebDriver. It can connect only to 127.0.0.1.

use std::process::Command;

use serde_json::{Value, json};

use super::daemon::{Daemon, find_free_port, wait_until};

pub struct Browser {
    session_url: String,
    _driver: Daemon,
    _profile_directory: tempfile::TempDir,
}

impl Browser {
    pub fn open(url: &str, width: u32, height: u32) -> Self {
        let profile_directory = tempfile::tempdir().unwrap();
        // With port 0, chromedriver does not print its port if loopback has no IPv6 address, as in a container.
        let port = find_free_port();
        let driver = Daemon::start(
            Command::new("chromedriver").arg(format!("--port={port}")).env("TMPDIR", profile_directory.path()),
        );
        driver.wait_for_output("successfully on port ");
        let sessions_url = format!("http://127.0.0.1:{port}/session");
        // Chromium's own sandbox cannot start as root, or in most containers.
        let mut arguments = vec!["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"];
        // With a pipe, Chromium exits when its driver does.
        arguments.extend(["--remote-debugging-pipe", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]);
        let capabilities =
            json!({ "goog:chromeOptions": { "args": arguments }, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let new_session = post_json(&sessions_url, &json!({ "capabilities": { "alwaysMatch": capabilities } }));
        let session_url = format!("{sessions_url}/{}", new_session["sessionId"].as_str().unwrap());
        let browser = Self { session_url, _driver: driver, _profile_directory: profile_directory };
        browser.resize_viewport(width, height);
        browser.send_command("url", json!({ "url": url }));
        browser
    }

    /// Sends a WebDriver POST command, such as `actions`, and returns the response's `value`.
    #[track_caller]
    pub fn send_command(&self, path: &str, body: Value) -> Value {
        post_json(&format!("{}/{path}", self.session_url), &body)
    }

    pub fn resize_viewport(&self, width: u32, height: u32) {
        let size = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.send_command("goog/cdp/execute", json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": size }));
    }

    /// Returns the value of a JavaScript expression, in which `$` is `querySelector`. A promise is awaited.
    #[track_caller]
    pub fn evaluate_script(&self, expression: &str) -> Value {
        let script = format!("const $ = (selector) => document.querySelector(selector); return {expression};");
        self.send_command("execute/sync", json!({ "script": script, "args": [] }))
    }

    /// Waits until a JavaScript expression is truthy.
    #[track_caller]
    pub fn wait_until(&self, expression: &str) {
        wait_until(expression, || (self.evaluate_script(&format!("Boolean({expression})")) == true).then_some(()));
    }

    /// Presses the button at the first of `positions`, and releases it at the last. A single position is a click.
    pub fn drag_mouse(&self, positions: &[[i64; 2]]) {
        let mut actions: Vec<_> =
            positions.iter().map(|[x, y]| json!({ "type": "pointerMove", "x": x, "y": y })).collect();
        actions.insert(1, json!({ "type": "pointerDown", "button": 0 }));
        actions.push(json!({ "type": "pointerUp", "button": 0 }));
        self.send_command("actions", json!({ "actions": [{ "type": "pointer", "id": "mouse", "actions": actions }] }));
    }

    /// Returns the page's exceptions, logged errors and failed requests since the previous call.
    pub fn take_console_errors(&self) -> Vec<Value> {
        self.send_command("se/log", json!({ "type": "browser" })).as_array().unwrap().clone()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = build_http_client().delete(&self.session_url).call();
    }
}

/// The client uses no proxy, and does not treat any HTTP status as an error.
pub fn build_http_client() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into()
}

#[track_caller]
fn post_json(url: &str, body: &Value) -> Value {
    let mut response = build_http_client().post(url).content_type("application/json").send(body.to_string()).unwrap();
    let mut response_body: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
    assert!(response.status().is_success(), "{body}: {}", response_body["value"]["message"]);
    response_body["value"].take()
}
