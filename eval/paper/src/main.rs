//! Prints the paper's three tables and an ablation, in Markdown. docs/internals/paper.md gives the protocol.

mod ablation;
mod association;
mod consensus;
mod filters;
mod ground;
mod markdown;
mod runner;
mod single_view;
mod statistics;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use crate::runner::ExperimentRunner;

#[derive(Parser)]
struct Arguments {
    /// The binary to evaluate
    #[arg(long)]
    crossview: PathBuf,
    /// The directory for simulated scenes, runs and the baselines' cache
    #[arg(long)]
    work: PathBuf,
    /// The directory of public scenes. Missing scenes are skipped
    #[arg(long)]
    scenes: PathBuf,
    /// The experiments to run
    #[arg(value_name = "PARTS", default_values = ["boxes", "ground", "ablation"])]
    experiments: Vec<Experiment>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Experiment {
    /// Tables I and II
    Boxes,
    /// Table III
    Ground,
    /// Each component disabled in turn
    Ablation,
}

fn main() -> anyhow::Result<()> {
    let Arguments { crossview, work, scenes, experiments } = Arguments::parse();
    let runner = ExperimentRunner { binary: crossview, work_directory: work, scenes_directory: scenes };
    experiments.iter().try_for_each(|experiment| match experiment {
        Experiment::Boxes => single_view::print_tables(&runner),
        Experiment::Ground => ground::print_table(&runner),
        Experiment::Ablation => ablation::print_tables(&runner),
    })
}
