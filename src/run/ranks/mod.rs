//! Tests with `RANKS`. The lead process starts the launcher, which starts one more Proctor a rank.
//!
//! They talk through files in the test's `ranks/` directory, which is why hosts must share the
//! build tree. Nothing that matters passes through the launcher, which may drop or mix it.

mod lead;
mod member;
mod shared_memory;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::launcher::mpi;
use crate::spec::Layout;
use crate::text::Text;

pub use lead::lead;
pub use member::member;

/// What the lead tells every rank.
#[derive(Serialize, Deserialize)]
struct Briefing {
    /// Also on the ranks' command line, so that a host's stale copy of the tree is told apart.
    run: String,
    ranks: u32,
    shell: Vec<(Text, Text)>,
    tool: Vec<Text>,
    /// The rank that waits for a debugger.
    held: Option<u32>,
    ports: BTreeMap<String, u16>,
    library: Option<mpi::Library>,
    /// Seconds since 1970.
    deadline: Option<f64>,
}

#[derive(Clone)]
struct Mailbox(PathBuf);

impl Mailbox {
    fn of(layout: &Layout) -> Self {
        Self(layout.ranks())
    }

    fn briefing(&self) -> PathBuf {
        self.0.join("briefing.json")
    }

    /// The lead's word that all stacks are in, and that ranks may end their programs.
    fn go_ahead(&self) -> PathBuf {
        self.0.join("go-ahead")
    }

    fn launcher_log(&self) -> PathBuf {
        self.0.join("launcher.log")
    }

    /// A rank creates it first, with its host's name, and only one can.
    fn claim(&self, rank: u32) -> PathBuf {
        self.0.join(format!("{rank}.host"))
    }

    fn stacks(&self, rank: u32) -> PathBuf {
        self.0.join(format!("{rank}.stacks"))
    }

    fn report(&self, rank: u32) -> PathBuf {
        self.0.join(format!("{rank}.json"))
    }

    fn log(&self, rank: u32) -> PathBuf {
        self.0.join(format!("{rank}.log"))
    }

    fn valgrind_log(&self, rank: u32) -> PathBuf {
        self.0.join(format!("{rank}.valgrind"))
    }

    /// Left by a process that has no rank of its own to report as.
    fn complaint(&self) -> PathBuf {
        self.0.join("complaint")
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

/// Another host's writes raise no event here, so this one wait has to poll.
fn await_files(patience: Duration, mut arrived: impl FnMut() -> bool) {
    let deadline = Instant::now() + patience;
    while !arrived() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
    }
}
