//! Regular expressions over a stream of output, in linear time and constant memory.
//!
//! Both dialects become one syntax tree. [`Scanner`] cleans the stream as CTest does and feeds it
//! to one automaton a pattern.

mod cmake;
mod compiled;
mod dfa;
mod eager;
mod error;
mod line_filter;
mod nfa;
mod normalize;
mod scanner;
mod syntax;

pub use cmake::exactly;
pub use cmake::perl_habit;
pub use compiled::Pattern;
pub use eager::EagerMatcher;
pub use error::{Error, MAX_PATTERNS};
pub use line_filter::LineFilter;
pub use scanner::Scanner;
pub use syntax::{Dialect, hint};
