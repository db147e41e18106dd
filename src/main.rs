//! The `crossview` command: arguments and wiring only.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod commands;

use std::{
    env,
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use clap::{CommandFactory, Parser, Subcommand};
use crossview_site::{SettingOverrides, redact_credentials};
use tracing_subscriber::{EnvFilter, filter::LevelFilter};

#[derive(Parser)]
#[command(version, about)]
struct Arguments {
    /// Write logs as JSON lines. RUST_LOG sets the log level
    #[arg(long, global = true)]
    log_json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Create a site file from a list of sources
    Init(commands::init::Arguments),
    /// Calibrate a camera, from control points or from pedestrian detections
    Calibrate(commands::calibrate::Arguments),
    /// Validate a site file and its sources, and report each error with its fix
    Check(commands::check::Arguments),
    /// Write a simulated site, with its videos or detections and its ground truth
    Simulate(commands::simulate::Arguments),
    /// Track a whole site on this machine, with one node process per camera
    Run(commands::run::Arguments),
    /// Track the people that one camera sees, together with its neighbours
    Node(commands::node::Arguments),
    /// Create a site's certificate authority, and a key for each camera, the coordinator and a reader
    Keys(commands::keys::Arguments),
    /// Write docker compose or Kubernetes files for a site
    #[command(subcommand)]
    Deploy(commands::deploy::Arguments),
    /// Query the health of a node or the coordinator
    Health(commands::health::Arguments),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a directory
    Manual { directory: PathBuf },
    /// Distribute a site to its nodes, and serve its tracks, counts and live map
    Coordinator(commands::coordinator::Arguments),
    /// Show the state of each node of a running coordinator
    Status(commands::status::Arguments),
    /// Simulate a site, track it, and serve its live map
    Demo(commands::demo::Arguments),
}

fn main() {
    let arguments = Arguments::parse();
    let log_json = arguments.log_json;
    init_logging(log_json);
    crossview_node::redirect_library_logs();
    let result = run_command(arguments.command, SettingOverrides::from_environment(env::vars_os()), log_json);
    match &result {
        Ok(()) => {}
        Err(error) if log_json => tracing::error!("{}", redact_credentials(&format!("{error:#}"))),
        Err(error) => _ = writeln!(io::stderr(), "Error: {}", redact_credentials(&format!("{error:?}"))),
    }
    crossview_node::exit_without_destructors(result.is_err().into())
}

fn run_command(command: Command, overrides: SettingOverrides, log_json: bool) -> anyhow::Result<()> {
    match command {
        Command::Init(arguments) => commands::init::run_init(arguments),
        Command::Calibrate(arguments) => commands::calibrate::run_calibrate(arguments),
        Command::Check(arguments) => commands::check::run_check(arguments, &overrides),
        Command::Simulate(arguments) => commands::simulate::run_simulate(arguments),
        Command::Run(arguments) => commands::run::run_site_command(arguments, overrides, log_json),
        Command::Node(arguments) => commands::node::run_node_command(arguments, overrides),
        Command::Keys(arguments) => commands::keys::run_keys(arguments, &overrides),
        Command::Deploy(arguments) => commands::deploy::run_deploy(arguments, &overrides),
        Command::Health(arguments) => commands::health::run_health(arguments),
        Command::Completions { shell } => commands::manual::print_completions(Arguments::command(), shell),
        Command::Manual { directory } => commands::manual::write_man_pages(Arguments::command(), &directory),
        Command::Coordinator(arguments) => commands::coordinator::run_coordinator(arguments, overrides),
        Command::Status(arguments) => commands::status::run_status(arguments),
        Command::Demo(arguments) => commands::demo::run_demo(arguments, overrides, log_json),
    }
}

fn init_logging(log_json: bool) {
    let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    // If the log disk is full, reporting the write error on the same stream would panic.
    let subscriber =
        tracing_subscriber::fmt().log_internal_errors(false).with_env_filter(filter).with_writer(io::stderr);
    if log_json { subscriber.json().init() } else { subscriber.with_ansi(io::stderr().is_terminal()).init() }
}
