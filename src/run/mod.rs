//! `proctor run`. Control flows one way: spec, plan, attempt, observations, verdict, record.

mod attempt;
mod command;
mod debug;
mod debug_rank;
mod lifecycle;
mod output;
mod ranks;
mod request;
mod service;
mod steps;
mod workspace;

pub use debug_rank::debug_rank;
pub use lifecycle::run;
pub use output::drain;
pub use ranks::run_rank;
pub use request::{Debugging, RunRequest};
pub use service::stop;
pub use workspace::assign_ports;
