//! `proctor run`. Control flows one way: spec, plan, attempt, observations, verdict, record.

mod attempt;
mod cases;
mod command;
mod debug;
mod debug_rank;
mod launch;
mod lifecycle;
mod output;
mod plain;
mod ranks;
mod request;
mod service;
mod steps;
mod test_run;
mod workspace;

pub use debug_rank::debug_rank;
pub use lifecycle::{run, run_case};
pub use output::drain;
pub use plain::{CommandRequest, debug_plain, run_command, run_wrapped};
pub use ranks::run_rank;
pub use request::{Debugging, RunRequest};
pub use service::stop;
pub use workspace::assign_ports;
