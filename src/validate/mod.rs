//! The checkers that Proctor knows more about than their exit status.

mod pytest;

pub use pytest::Pytest;
