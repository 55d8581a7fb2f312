//! A build tree's tests, as [`RegisteredTest`]s.
//!
//! They have two sources. Only ctest's own listing has the discovered cases, but ctest writes to
//! the build tree, which installing must not do: it may run as root. So installing reads the test
//! files.

mod call;
mod listing;
mod registered;
mod test_files;

pub use call::RunCall;
pub use listing::list_tests;
pub use registered::{Property, RegisteredTest, find};
pub use test_files::{TEST_FILE, is_build_tree, read_test_files};
