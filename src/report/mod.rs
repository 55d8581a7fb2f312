//! `proctor list`, `proctor report` and a run's closing summary: what the tests' records say.

mod audit;
mod closing;
mod entry;
mod html;
mod stacks;
mod terminal;

pub use audit::Audit;
pub use closing::closing;
pub use entry::{Entry, keep_last_run};
pub use html::page;
pub use terminal::{list, summary};
