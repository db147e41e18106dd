//! `crossview status`

use std::path::PathBuf;

use anyhow::Context;
use crossview_coordinator::status_table::format_status_table;
use crossview_proto::coordinator;
use crossview_tools::status::fetch_status;

use super::stdout::print_text;

#[derive(clap::Args)]
pub struct Arguments {
    /// The coordinator's gRPC address
    #[arg(long, value_name = "URL", default_value = "127.0.0.1", value_parser = coordinator::parse_address)]
    coordinator: String,
    /// The reader's key file, or the output directory of `crossview keys`. Required if the coordinator uses mutual TLS
    /// [default: keys]
    #[arg(long, value_name = "PATH")]
    keys: Option<PathBuf>,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

pub fn run_status(arguments: Arguments) -> anyhow::Result<()> {
    let status =
        super::run_until_signal(async |_| Ok(fetch_status(&arguments.coordinator, arguments.keys.as_deref()).await?))
            .with_context(|| format!("cannot get the status of the coordinator at {}", arguments.coordinator))?;
    let text =
        if arguments.json { serde_json::to_string_pretty(&status)? + "\n" } else { format_status_table(&status) };
    print_text(text)
}
