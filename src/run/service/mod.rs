//! Services. The start test forks a daemon, which supervises the service until the stop test asks
//! it to end, or ctest is gone.

mod daemon;
mod start;
mod state;
mod stop;

pub use start::start;
pub use state::ServiceState;
pub use stop::stop;
