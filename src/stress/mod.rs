//! `proctor stress`: runs a test again and again, with its producers and its validate tests.

mod rounds;
mod unit;

pub use rounds::Stress;
