//! Lines and columns from byte offsets.

pub fn line_start(source: &[u8], offset: usize) -> usize {
    let first = source.len() - crate::text::without_bom(source).len();
    memchr::memrchr(b'\n', &source[..offset]).map_or(first.min(offset), |newline| newline + 1)
}

/// The offset of the line's newline, or of the end.
pub fn line_end(source: &[u8], offset: usize) -> usize {
    memchr::memchr(b'\n', &source[offset..]).map_or(source.len(), |newline| offset + newline)
}

/// Where each line starts, for looking up many offsets.
pub struct Lines(Vec<usize>);

impl Lines {
    pub fn of(source: &[u8]) -> Self {
        Self([0].into_iter().chain(memchr::memchr_iter(b'\n', source).map(|at| at + 1)).collect())
    }

    /// From 1.
    pub fn number(&self, offset: usize) -> usize {
        self.0.partition_point(|&start| start <= offset)
    }

    pub fn start(&self, number: usize) -> Option<usize> {
        self.0.get(number.checked_sub(1)?).copied()
    }
}

/// Line and column, both from 1.
pub fn position(source: &[u8], offset: usize) -> (usize, usize) {
    let column =
        String::from_utf8_lossy(&source[line_start(source, offset)..offset]).chars().count();
    (memchr::memchr_iter(b'\n', &source[..offset]).count() + 1, column + 1)
}
