//! Runs one command to its end, and leaves none of its descendants behind.
//!
//! Proctor is a subreaper, so whatever the command orphans becomes Proctor's child. One loop waits
//! for output, signals and the current phase's deadline; there are no threads and no polling.

mod holder;
mod marked;
mod query;
mod stacks;
mod supervisor;
pub mod tree;
mod watch;
mod watcher;

pub use holder::start_holder;
pub use marked::MarkedProcesses;
pub use query::output_of;
pub use stacks::{Backtrace, HANG_HEADING, explain_hang};
pub use supervisor::Supervisor;
pub use watch::{Action, Sink, Stream, WatchOptions};
