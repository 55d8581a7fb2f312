//! What the tests share.

pub mod generate;
pub mod mpi;
mod project;

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use project::Project;
pub use serde_json::{Value, json};

pub const PROCTOR: &str = env!("CARGO_BIN_EXE_proctor");

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// What `tests/run` has installed.
pub fn tools() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("tools")
}

/// A command with a known environment, and the tools that `tests/run` installed first on `PATH`.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        let tools = tools();
        let cmake = std::env::var("PROCTOR_TEST_CMAKE").unwrap_or("newest".into());
        let tools = tools.display();
        assert!(
            Path::new(&format!("{tools}/{cmake}")).exists(),
            "run tests/run once, to install CMake"
        );
        format!(
            "{tools}/path-{cmake}:{tools}/newest/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
        )
    });
    let mut command = Command::new(program);
    command.env_clear().env("PATH", &*PATH).env("LANG", "C.UTF-8");
    command
}

pub fn cmake_is_at_least(major: u32, minor: u32) -> bool {
    let text = run(command("cmake").arg("--version")).text;
    let numbers: Vec<u32> = text.split([' ', '.']).filter_map(|word| word.parse().ok()).collect();
    (numbers[0], numbers[1]) >= (major, minor)
}

/// Whether the programs are installed. If not, the test is named as skipped, or fails under CI.
pub fn have(programs: &[&str]) -> bool {
    let found =
        |program: &str| run(command("sh").args(["-c", "command -v $0", program])).status.success();
    programs.iter().all(|program| possible(found(program), program))
}

pub fn possible(possible: bool, need: &str) -> bool {
    if !possible {
        let test = std::thread::current().name().unwrap().to_owned();
        assert!(std::env::var_os("CI").is_none(), "{test} needs {need}");
        // Past the harness, which hides the output of a passing test.
        std::io::stderr()
            .write_all(format!("SKIPPED {test}: it needs {need}\n").as_bytes())
            .unwrap();
    }
    possible
}

/// A finished command, with stdout and stderr together.
pub struct Ran {
    pub status: ExitStatus,
    pub text: String,
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(!text.contains("panicked at"), "{text}");
    Ran { status: output.status, text }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.text.contains(text), "no {text:?} in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        assert!(!self.text.contains(text), "{text:?} in:\n{}", self.text);
        self
    }

    /// Each test that ctest ran, with what it showed: Passed, Failed, Skipped, Timeout and so on.
    pub fn results(&self) -> Vec<(String, String)> {
        static LINE: LazyLock<regex::Regex> = LazyLock::new(|| {
            let shown = r"Passed|Failed|Skipped|Timeout|Exception|Not Run \(Disabled\)|Not Run";
            regex::Regex::new(&format!(
                r"(?m)^[ 0-9/]*(?:Test|MemCheck) +#\d+: (.*?) \.+[A-Za-z ]*?(?:\*\*\*|   )({shown})"
            ))
            .unwrap()
        });
        let shown = |text: &str| text.replace("Not Run (Disabled)", "Disabled");
        LINE.captures_iter(&self.text)
            .map(|found| (found[1].to_owned(), shown(&found[2])))
            .collect()
    }

    #[track_caller]
    pub fn shows(self, test: &str, expected: &str) -> Self {
        let results = self.results();
        let shown =
            results.iter().rev().find(|(name, _)| name == test).map(|(_, shown)| shown.as_str());
        assert_eq!(shown, Some(expected), "{test} in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn all_pass(self, count: usize) -> Self {
        let passed = self.results().iter().filter(|(_, shown)| shown == "Passed").count();
        assert_eq!((passed, self.results().len()), (count, count), "{}", self.text);
        self.ok()
    }
}

/// A temporary directory with a space in its path.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self::named("proctor test ")
    }

    pub fn named(prefix: &str) -> Self {
        Self(tempfile::Builder::new().prefix(prefix).tempdir().unwrap())
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Written by another process: while this one holds a file open for writing, any of its
    /// threads' children may too, and the file cannot be run.
    pub fn script(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let draft = self.write(&format!("{relative}.draft"), content);
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
        run(command("cp").arg(&draft).arg(self.path(relative))).ok();
        fs::remove_file(draft).unwrap();
        self.path(relative)
    }

    pub fn read(&self, relative: &str) -> String {
        let content =
            fs::read(self.path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"));
        String::from_utf8_lossy(&content).into_owned()
    }

    pub fn json(&self, relative: &str) -> Value {
        serde_json::from_str(&self.read(relative)).unwrap()
    }

    /// Compiles `tests/programs/<source>` to `output`.
    pub fn compile(&self, source: &str, output: &str, flags: &[&str]) -> PathBuf {
        let (source, output) =
            (repository().join("tests/programs").join(source), self.path(output));
        fs::create_dir_all(output.parent().unwrap()).unwrap();
        run(command("cc").arg("-g").arg(source).arg("-o").arg(&output).args(flags)).ok();
        output
    }

    /// `proctor run` on a spec typed by hand, whose files land in `test.proctor/`.
    pub fn proctor(&self, spec: &Value) -> Command {
        let mut proctor = command(PROCTOR);
        proctor.arg("run").arg(self.write("test.json", spec.to_string()));
        proctor
    }

    pub fn run(&self, spec: Value) -> Ran {
        run(&mut self.proctor(&spec))
    }
}

/// Waits for something that another process brings about.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn is_alive(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// A negative `pid` is a process group.
pub fn kill(signal: &str, pid: impl std::fmt::Display) {
    run(command("bash").args(["-c", &format!("kill -{signal} -- {pid}")])).ok();
}

/// The same command under `ulimit`.
pub fn capped(limits: &str, inner: &Command) -> Command {
    let mut capped = command("bash");
    capped.args(["-c", &format!("ulimit {limits} && exec \"$@\""), "bash"]);
    capped.arg(inner.get_program()).args(inner.get_args());
    capped.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    capped
}
