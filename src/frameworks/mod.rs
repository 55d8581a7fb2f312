//! Test frameworks, whose own results count toward a verdict and whose cases can be CTest tests.
//!
//! Each has a folder that implements [`Framework`]. All else here is common to them.

mod captured;
mod case_list;
mod cases;
pub mod events;
mod framework;
mod known;
mod pytest;
pub mod registration;
mod session;
mod shared;
mod stored;

pub use case_list::CaseList;
pub use cases::{Case, CaseOutcome, CaseReport, CaseResult};
pub use framework::{CaseName, CommandContext, Framework, Selection, SupportFile, Task};
pub use known::{ALL, named_in, of};
pub use registration::discovery_script;
pub use session::{observe, prepare, task};
pub use shared::{SharedResults, scale_timeout};
pub use stored::take_result;
