//! One module per subcommand, and their shared helpers.

pub mod calibrate;
pub mod check;
pub mod coordinator;
pub mod demo;
pub mod deploy;
pub mod health;
pub mod init;
pub mod keys;
pub mod manual;
pub mod node;
pub mod run;
pub mod simulate;
pub mod status;
mod stdout;
mod uplink;

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::Context;
use procfs::process::Process;
use tokio::{
    runtime,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

/// Runs `task` on a single-threaded runtime. SIGINT, SIGTERM or SIGHUP cancels its token.
pub fn run_until_signal<T>(task: impl AsyncFnOnce(CancellationToken) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        let cancellation = CancellationToken::new();
        // `nohup` sets SIGHUP to be ignored, and installing a handler would override that.
        let sighup = (!is_signal_ignored(SignalKind::hangup())).then(SignalKind::hangup);
        for kind in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(sighup) {
            let (mut signals, cancellation) = (signal(kind)?, cancellation.clone());
            tokio::spawn(async move { signals.recv().await.inspect(|()| cancellation.cancel()) });
        }
        task(cancellation).await
    });
    // A blocked DNS lookup must not delay the exit.
    runtime.shutdown_background();
    result
}

fn is_signal_ignored(kind: SignalKind) -> bool {
    // Bit n − 1 of the mask represents signal n.
    let signal_bit = 1 << (kind.as_raw_value() - 1);
    Process::myself().and_then(|process| process.status()).is_ok_and(|status| status.sigign & signal_bit != 0)
}

/// Returns `explicit_directory`, or else `$XDG_STATE_HOME/crossview`, or else `~/.local/state/crossview`.
fn resolve_state_directory(explicit_directory: Option<&Path>) -> anyhow::Result<PathBuf> {
    if let Some(directory) = explicit_directory {
        return Ok(directory.to_owned());
    }
    let state_home = env::var_os("XDG_STATE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".local/state")))
        .context("this user has no home directory; specify --state")?;
    Ok(state_home.join("crossview"))
}
