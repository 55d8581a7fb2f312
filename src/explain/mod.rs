//! `proctor explain`: what `run` would do, from the same plan.

mod explanation;
mod preview;
mod shell;

pub use explanation::Explanation;
pub use preview::Preview;
pub use shell::script;
