//! CMake files: a reader that keeps every position, and the calls that concern tests.

mod declared;
mod position;
mod quote;
mod reader;
mod script;
mod source;

pub use declared::{DeclaredTest, TestSetting, tests};
pub use position::{line_end, line_start, position};
pub use quote::quote;
pub use reader::{Argument, Command, Document, SyntaxError, parse};
pub use script::Script;
pub use source::{find, is_binary_dir, parse_file, read};
