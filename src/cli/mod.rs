//! The command line. Only this module decides how the process ends.

mod compare;
mod discover;
mod drain;
mod exec;
mod install_cmake;
mod rank;
mod remove;
mod run;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::supervise::sys;
use crate::verdict::{CANNOT_RUN, Status};

/// Integration tests under CTest: green means right, a hang explains itself, and nothing is left
/// running.
#[derive(Parser)]
#[command(name = "proctor", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run one test from its spec. This is what CTest calls
    Run(run::Run),
    /// Write the CMake package, where find_package(Proctor) will find it
    InstallCmake(install_cmake::Arguments),
    #[command(hide = true)]
    Rank(rank::Arguments),
    #[command(hide = true)]
    Compare(compare::Arguments),
    #[command(hide = true)]
    Discover(run::Arguments),
    #[command(hide = true)]
    Remove(remove::Arguments),
    #[command(hide = true)]
    Exec(exec::Arguments),
    #[command(hide = true)]
    Drain(drain::Arguments),
}

pub fn main() -> ExitCode {
    let (result, on_error) = match Cli::parse().command {
        Command::Run(arguments) => (run::main(&arguments), CANNOT_RUN),
        Command::Rank(arguments) => (rank::main(&arguments), CANNOT_RUN),
        Command::Compare(arguments) => (compare::main(&arguments), CANNOT_RUN),
        Command::Discover(arguments) => (discover::main(&arguments), CANNOT_RUN),
        Command::Remove(arguments) => (remove::main(&arguments), CANNOT_RUN),
        Command::InstallCmake(arguments) => (install_cmake::main(&arguments), 1),
        // Not 125, which a test that expects a nonzero status would take for the program's.
        Command::Exec(arguments) => (exec::main(arguments), 127),
        Command::Drain(arguments) => (drain::main(&arguments), 1),
    };
    match result {
        Ok(Status::Code(code)) => code.into(),
        Ok(Status::Signal(signal)) => sys::die_of(signal),
        Err(error) => {
            _ = writeln!(std::io::stderr(), "proctor: {error:#}");
            on_error.into()
        }
    }
}
