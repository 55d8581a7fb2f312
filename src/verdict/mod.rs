//! From what was expected and what was seen to a verdict. Pure, so that the whole table is tested
//! without starting a process.

mod audit;
pub mod ctest;
mod expectations;
mod judge;
mod measurement;
mod observations;
mod order;
pub mod ranks;
mod reasons;
mod status;
pub mod steps;

pub use audit::audit;
pub use expectations::{Exit, Expectations, PatternRole};
pub use judge::{judge, literal_hints};
pub use measurement::{Measurement, Source};
pub use observations::{CaseSummary, Observations};
pub use reasons::{abridged, describe_processes};
pub use status::{CANNOT_RUN, SKIPPED, Status, TIMED_OUT, Verdict};
