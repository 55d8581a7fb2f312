//! The times between which a run wrote its files.
//!
//! A file system's clock moves in ticks of up to a second, and may be another host's. So a run
//! begins and ends on a tick that it shares with no test before or after it.

use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW};

use crate::record::{FileTime, Stamp};

const LONGEST_TICK: Duration = Duration::from_secs(2);

/// The clock's present time, and the later one that it has shown since. It touches `file`.
pub fn await_tick(file: &Path) -> Option<[FileTime; 2]> {
    let read = || {
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        let times = Timestamps { last_access: now, last_modification: now };
        rustix::fs::utimensat(CWD, file, &times, AtFlags::empty()).ok()?;
        Some(Stamp::of(file)?.changed)
    };
    let (first, until) = (read()?, Instant::now() + LONGEST_TICK);
    while Instant::now() < until {
        match read()? {
            next if next > first => return Some([first, next]),
            _ => std::thread::sleep(Duration::from_micros(500)),
        }
    }
    None
}
