//! Background processes, and polling for conditions.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};

/// Long enough for a heavily loaded machine. Only a failing test reaches it.
const WAIT_TIMEOUT: Duration = Duration::from_secs(90);

/// A child process with captured output. It is killed on drop, and its output is printed if the test has panicked.
pub struct Daemon {
    child: Child,
    output: Arc<Mutex<String>>,
}

impl Daemon {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        Self::start_with_stdin(command, Stdio::null())
    }

    #[track_caller]
    pub fn start_with_stdin(command: &mut Command, stdin: impl Into<Stdio>) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let child = command.stdin(stdin).stdout(writer.try_clone().unwrap()).stderr(writer).spawn();
        let child = child.unwrap_or_else(|error| panic!("{command:?}: {error}; `deploy/setup.sh test` installs tools"));
        let output = Arc::<Mutex<String>>::default();
        let shared_output = output.clone();
        let lines = BufReader::new(reader).lines().map_while(Result::ok);
        std::thread::spawn(move || lines.for_each(|line| shared_output.lock().unwrap().push_str(&(line + "\n"))));
        Self { child, output }
    }

    /// Returns the standard output and standard error so far, interleaved.
    pub fn get_output(&self) -> String {
        self.output.lock().unwrap().clone()
    }

    /// Waits for the first line that contains `pattern`, and returns the text that follows it on that line.
    #[track_caller]
    pub fn wait_for_output(&self, pattern: &str) -> String {
        wait_until(&format!("the output {pattern:?}"), || {
            Some(self.get_output().split_once(pattern)?.1.lines().next()?.to_owned())
        })
    }

    #[allow(dead_code, reason = "used by the programs in tests/tools, which include this file")]
    pub fn get_raw_pid(&self) -> u32 {
        self.child.id()
    }

    pub fn kill(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }

    /// Sends SIGTERM, and returns whether the process exits with status 0.
    pub fn terminate_and_wait(&mut self) -> bool {
        self.send_signal(Signal::TERM);
        self.wait_for_successful_exit()
    }

    pub fn get_pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn send_signal(&self, signal: Signal) {
        kill_process(self.get_pid(), signal).unwrap();
    }

    /// Waits for the process to exit, and returns whether its status is 0.
    pub fn wait_for_successful_exit(&mut self) -> bool {
        wait_until("the process to exit", || self.child.try_wait().unwrap()).success()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- output of process {}:\n{:.4000}", self.child.id(), self.get_output());
        }
    }
}

/// Polls `probe` until it returns a value. Panics with `description` after `WAIT_TIMEOUT`.
#[track_caller]
pub fn wait_until<T>(description: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start_time = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start_time.elapsed() < WAIT_TIMEOUT, "timed out after {WAIT_TIMEOUT:?} waiting for {description}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// For a server that cannot bind to port 0 and report the result.
pub fn find_free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
