//! CMake files: a reader that keeps every position, and the calls that concern tests.

mod declared;
mod keywords;
mod position;
mod quote;
mod reader;
mod source;

pub use declared::{DeclaredTest, TestSetting, tests};
pub use keywords::{SCHEDULING, is_keyword, keywords, properties};
pub use position::{line_end, line_start, position};
pub use quote::quote;
pub use reader::{Argument, Command, Document, SyntaxError, parse};
pub use source::{find, is_binary_dir, parse_file, read};
