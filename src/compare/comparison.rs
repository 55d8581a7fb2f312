//! What is to be compared, and what a comparison finds.

use std::path::Path;

use super::number::Tolerance;
use crate::pattern::LineFilter;

pub(super) const LIMIT_MIB: u64 = 256;
pub(super) struct Difference {
    pub summary: String,
    /// More lines, such as a diff.
    pub detail: String,
}

pub struct Comparison<'a> {
    pub actual: &'a Path,
    pub expected: &'a Path,
    /// None compares text as text, digit for digit.
    pub tolerance: Option<Tolerance>,
    pub ignore: LineFilter,
    pub update: bool,
}
