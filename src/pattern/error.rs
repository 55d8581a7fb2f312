//! The limits on a pattern, and what can be wrong with one.

pub const MAX_PATTERNS: usize = 1000;
pub(super) const MAX_LENGTH: usize = 64 << 10;
pub(super) const MAX_NESTING: u32 = 256;
pub(super) const MAX_COMPILED_SIZE: usize = 16 << 20;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{problem} at position {}", offset + 1)]
    Syntax { offset: usize, problem: String },
    #[error("it is longer than the limit of 64 KiB")]
    TooLong,
    #[error("it compiles to more than the limit of 16 MiB; use smaller repetition counts")]
    TooComplex,
    #[error("it is empty, and would match any output")]
    Empty,
    #[error("it has no group; put ( ) around the number")]
    NoGroup,
    #[error("it can match more than 100 lines; write each newline that it is to match")]
    TooManyLines,
}
