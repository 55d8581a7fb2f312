//! `proctor list` and `proctor report`: what the tests' records say.

mod entry;
mod html;
mod terminal;

pub use entry::{Entry, keep_last_run};
pub use html::page;
pub use terminal::{list, summary};
