//! What a run needs around it: files, locks, ports and its producers' results.

mod files;
mod locks;
mod ports;
mod producers;
mod stamps;

pub use files::{clear, create_test_directory, remove_outputs, stage_copies};
pub use locks::Locks;
pub use ports::assign_ports;
pub use producers::{ProducerResults, inspect_producers};
pub use stamps::{collect_outputs, stamp_inputs};
