//! `crossview health`: a gRPC health check with mutual TLS, for Docker's `HEALTHCHECK`.

use std::path::PathBuf;

use crossview_proto::coordinator;
use crossview_tools::health::check_health;

use super::stdout::print_line;

#[derive(clap::Args)]
pub struct Arguments {
    /// The gRPC address of the node or the coordinator
    #[arg(value_name = "HOST:PORT", default_value = "127.0.0.1", value_parser = coordinator::parse_address)]
    address: String,
    /// The key file of that node or coordinator, if it uses mutual TLS
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,
}

pub fn run_health(Arguments { address, keys }: Arguments) -> anyhow::Result<()> {
    let status = super::run_until_signal(async |_| Ok(check_health(&address, keys.as_deref()).await?))?;
    print_line!("{}", status.as_str_name())
}
