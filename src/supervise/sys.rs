//! All `unsafe` code, and every call that only Linux has.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ffi::{CString, c_char, c_int, c_void};
use std::fs::{self, File};
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::pipe::PipeFlags;
use rustix::process::{self, DumpableBehavior, PTracer};

use super::{Ending, Launch, Process, Signal, Usage};
use crate::text::{Text, excerpt};

/// What CTest 3.27 and newer is told to send when a test's time is up.
const TIME_UP: c_int = libc::SIGUSR2;
/// What the kernel is told to send when our parent dies. Nothing else sends it to a test.
const ORPHANED: c_int = libc::SIGURG;
const INTERRUPTS: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];

/// What launchers pass on to their ranks.
const RELAYED: [c_int; 2] = [libc::SIGUSR1, libc::SIGUSR2];

fn check(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

pub fn parent() -> i32 {
    process::Pid::as_raw(process::getppid())
}

fn signal_set(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: sigemptyset initialises the set, and sigaddset refuses a bad number.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

/// Sets the disposition to `SIG_DFL` or `SIG_IGN`, and returns the old one.
fn dispose(signal: c_int, ignore: bool) -> libc::sighandler_t {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(signal, if ignore { libc::SIG_IGN } else { libc::SIG_DFL }) }
}

fn set_mask(set: &libc::sigset_t) {
    // SAFETY: the set is initialised, and the old one is not asked for.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, set, ptr::null_mut()) };
}

fn on_parent_death(signal: c_int) -> io::Result<()> {
    // SAFETY: this prctl takes only a number.
    check(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, signal as libc::c_ulong) }).map(drop)
}

/// Ignored signals and the mask survive `execve`, so a command would inherit ours and our caller's.
fn reset_signals() {
    // The C library's own call refuses the two signals that it keeps for itself.
    let default_action = [0_u64; 8];
    for signal in 1..=64 as c_int {
        // SAFETY: on every architecture, zeroes are the default action and this many are enough.
        unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, &default_action, 0_usize, 8_usize) };
    }
    set_mask(&signal_set([]));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    Child,
    TimeUp,
    Interrupt(Signal),
    Orphaned,
    /// Meant for the program.
    Relay(Signal),
}

/// The signals that a supervisor acts on, as something to read.
pub struct Signals {
    file: File,
    parent: i32,
    is_rank: bool,
}

/// Returns only in a new child. The parent passes signals on to it, and ends as it does.
pub fn fork_behind_shield() -> io::Result<()> {
    let launcher = parent();
    let watched =
        signal_set(INTERRUPTS.into_iter().chain(RELAYED).chain([libc::SIGCHLD, ORPHANED]));
    set_mask(&watched);
    dispose(libc::SIGCHLD, false);
    // SAFETY: there is no other thread yet.
    let child = check(unsafe { libc::fork() })?;
    if child == 0 {
        return Ok(());
    }
    on_parent_death(ORPHANED)?;
    loop {
        // SAFETY: the set is initialised, and no details are asked for.
        match unsafe { libc::sigwaitinfo(&watched, ptr::null_mut()) } {
            libc::SIGCHLD => match reap()? {
                Reaped::Child { ending: Ending::Exited(code), .. } => {
                    std::process::exit(code.into())
                }
                Reaped::Child { ending: Ending::Signalled(signal), .. } => die_of(signal),
                _ => {}
            },
            ORPHANED if parent() != launcher => send(child, Signal::TERM),
            ORPHANED | -1 => {}
            signal => send(child, Signal(signal)),
        }
    }
}

pub fn become_supervisor(own_group: bool, is_rank: bool) -> io::Result<Signals> {
    let original_parent = parent();
    let mut signals = vec![libc::SIGCHLD, TIME_UP, ORPHANED];
    signals.extend(INTERRUPTS);
    signals.extend(RELAYED.iter().filter(|_| is_rank));
    set_mask(&signal_set(signals.clone()));
    // A blocked signal is queued even when ignored, so `nohup` has to be honoured by hand.
    if dispose(libc::SIGHUP, true) == libc::SIG_IGN {
        signals.retain(|&signal| signal != libc::SIGHUP);
    }
    // With SIGCHLD ignored the kernel would discard exit statuses.
    dispose(libc::SIGCHLD, false);
    // Past `ulimit -f`, a write should fail like any other.
    dispose(libc::SIGXFSZ, true);
    // SAFETY: the set is initialised, and the new descriptor has no other owner.
    let file = unsafe {
        let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
        File::from_raw_fd(check(libc::signalfd(-1, &signal_set(signals), flags))?)
    };
    process::set_child_subreaper(Some(process::getpid()))?;
    on_parent_death(ORPHANED)?;
    if parent() != original_parent {
        send(std::process::id() as i32, Signal(ORPHANED));
    }
    if own_group {
        // This fails only for a session leader, which has its own group already.
        _ = process::setpgid(None, None);
    }
    Ok(Signals { file, parent: original_parent, is_rank })
}

impl Signals {
    pub fn is_rank(&self) -> bool {
        self.is_rank
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    pub fn take(&mut self) -> io::Result<Option<Notice>> {
        loop {
            let mut bytes = [0; size_of::<libc::signalfd_siginfo>()];
            match self.file.read_exact(&mut bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
                result => result?,
            }
            // SAFETY: the structure is plain integers, and has been read whole.
            let info: libc::signalfd_siginfo =
                unsafe { ptr::read_unaligned(bytes.as_ptr().cast()) };
            return Ok(Some(match info.ssi_signo as c_int {
                libc::SIGCHLD => Notice::Child,
                // Only the shield's copy counts: a launcher may signal every process of a rank.
                signal if self.is_rank && RELAYED.contains(&signal) => match info.ssi_pid as i32 {
                    sender if sender == self.parent => Notice::Relay(Signal(signal)),
                    _ => continue,
                },
                TIME_UP if info.ssi_pid as i32 == self.parent => Notice::TimeUp,
                // It also comes when merely the thread that started us ends.
                ORPHANED if parent() != self.parent => Notice::Orphaned,
                TIME_UP | ORPHANED => continue,
                signal => Notice::Interrupt(Signal(signal)),
            }));
        }
    }
}

/// A pipe whose reading end does not block.
pub fn output_pipe() -> io::Result<(File, File)> {
    let (reader, writer) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC)?;
    rustix::fs::fcntl_setfl(&reader, OFlags::NONBLOCK)?;
    Ok((reader.into(), writer.into()))
}

pub fn pipe_capacity(pipe: &File) -> usize {
    rustix::pipe::fcntl_getpipe_size(pipe).unwrap_or(1 << 20)
}

fn poll(files: &[BorrowedFd], event: PollFlags, until: Option<Instant>) -> io::Result<Vec<bool>> {
    let mut polled: Vec<PollFd> = files.iter().map(|file| PollFd::new(file, event)).collect();
    loop {
        let left = until.map(|until| until.saturating_duration_since(Instant::now()));
        let left = left.and_then(|left| Timespec::try_from(left).ok());
        match rustix::event::poll(&mut polled, left.as_ref()) {
            Err(Errno::INTR) => continue,
            result => result?,
        };
        return Ok(polled.iter().map(|file| !file.revents().is_empty()).collect());
    }
}

/// Waits until one of the files can be read, and says which.
pub fn wait_readable(files: &[BorrowedFd], until: Option<Instant>) -> io::Result<Vec<bool>> {
    poll(files, PollFlags::IN, until)
}

pub fn wait_writable(file: BorrowedFd, until: Option<Instant>) -> io::Result<bool> {
    Ok(poll(&[file], PollFlags::OUT, until)?[0])
}

/// The arguments of `execve`, made ready beforehand: a new child must not allocate.
struct Image {
    program: CString,
    _strings: Vec<CString>,
    arguments: Vec<*const c_char>,
    variables: Vec<*const c_char>,
}

impl Image {
    fn new(launch: &Launch) -> io::Result<Self> {
        let variables =
            launch.variables.iter().map(|(name, value)| [name.bytes(), value.bytes()].join(&b'='));
        let strings =
            launch.arguments.iter().map(|argument| argument.bytes().to_vec()).chain(variables);
        let strings = strings.map(CString::new).collect::<Result<Vec<_>, _>>()?;
        let pointers =
            |strings: &[CString]| strings.iter().map(|s| s.as_ptr()).chain([ptr::null()]).collect();
        let (arguments, variables) = strings.split_at(launch.arguments.len());
        Ok(Self {
            program: CString::new(launch.program.as_os_str().as_bytes())?,
            arguments: pointers(arguments),
            variables: pointers(variables),
            _strings: strings,
        })
    }

    /// Not `execvp`: it hands whatever the kernel refuses to `sh`, and so an empty file passes.
    fn exec(&self) -> io::Error {
        // SAFETY: both arrays hold C strings and end with a null pointer.
        unsafe {
            libc::execve(self.program.as_ptr(), self.arguments.as_ptr(), self.variables.as_ptr())
        };
        io::Error::last_os_error()
    }
}

/// What a new child is to make of itself.
struct Newborn {
    image: Image,
    directory: CString,
    streams: [File; 3],
    supervisor: process::Pid,
    /// Closed by a successful `execve`. Otherwise it gets the error's number.
    report: OwnedFd,
}

impl Newborn {
    /// It shares its parent's memory, so it makes only system calls.
    extern "C" fn start(this: *mut c_void) -> c_int {
        // SAFETY: `spawn` passes a Newborn, and is suspended until this process execs or ends.
        let this = unsafe { &*this.cast::<Self>() };
        let Err(error) = this.become_command();
        _ = rustix::io::write(&this.report, &error.raw_os_error().unwrap_or(0).to_ne_bytes());
        127
    }

    fn become_command(&self) -> io::Result<Infallible> {
        for (number, stream) in (0..).zip(&self.streams) {
            // SAFETY: this process has descriptors of its own, and nothing in it owns the first three.
            check(unsafe { libc::dup2(stream.as_raw_fd(), number) })?;
        }
        process::chdir(self.directory.as_c_str())?;
        process::setpgid(None, None)?;
        reset_signals();
        on_parent_death(libc::SIGKILL)?;
        // Under Yama only an ancestor may attach, and our debugger will be a sibling.
        _ = process::set_ptracer(PTracer::ProcessID(self.supervisor));
        Err(self.image.exec())
    }
}

/// Starts a command in a process group of its own, so that its `kill 0` reaches nobody else.
///
/// `posix_spawn` has no room for the `prctl` calls, and `fork` copies page tables for nothing.
pub fn spawn(launch: &Launch, streams: [File; 3]) -> io::Result<i32> {
    let (outcome, report) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC)?;
    let mut newborn = Newborn {
        image: Image::new(launch)?,
        directory: CString::new(launch.directory.as_os_str().as_bytes())?,
        streams,
        supervisor: process::getpid(),
        report,
    };
    let mut stack = Vec::<u128>::with_capacity(4096);
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the stack and the argument outlive the child's use of them, which this call waits for.
    let pid = check(unsafe {
        libc::clone(Newborn::start, top.cast(), flags, (&raw mut newborn).cast())
    })?;
    drop(newborn);
    let mut number = [0; 4];
    if File::from(outcome).read_exact(&mut number).is_err() {
        return Ok(pid);
    }
    _ = process::waitpid(process::Pid::from_raw(pid), process::WaitOptions::empty());
    Err(io::Error::from_raw_os_error(c_int::from_ne_bytes(number)))
}

/// Replaces this process with the command.
pub fn exec(launch: &Launch) -> io::Error {
    match Image::new(launch) {
        Ok(image) => {
            // Rust's runtime ignores it.
            dispose(libc::SIGPIPE, false);
            image.exec()
        }
        Err(error) => error,
    }
}

/// Starts a helper in a session of its own. Like a command, it must not inherit our signal mask:
/// with SIGCHLD blocked, gdb waits for ever.
pub fn spawn_helper(command: &mut Command) -> io::Result<Child> {
    // SAFETY: the closure makes only system calls.
    unsafe {
        command.pre_exec(|| {
            reset_signals();
            process::setsid().map(drop).map_err(Into::into)
        });
    }
    command.spawn()
}

/// Runs a program that has the terminal, and waits for it.
pub fn run_in_foreground(command: &mut Command) -> io::Result<ExitStatus> {
    // SAFETY: the closure makes only system calls.
    unsafe {
        command.pre_exec(|| {
            reset_signals();
            on_parent_death(libc::SIGKILL)
        });
    }
    command.status()
}

/// Lets any process attach, calls `announce`, and returns once one has.
pub fn await_tracer(announce: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    _ = process::set_ptracer(PTracer::Any);
    announce()?;
    while fs::read_to_string("/proc/self/status")?.contains("TracerPid:\t0\n") {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    Ok(())
}

pub enum Reaped {
    Child { pid: i32, ending: Ending, usage: Usage },
    NoneYet,
    NoneLeft,
}

pub fn reap() -> io::Result<Reaped> {
    let mut status = 0;
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: both pointers are to live locals, and zeroes are a valid rusage.
    let (pid, usage) = unsafe {
        let pid = libc::wait4(-1, &mut status, libc::WNOHANG | libc::__WALL, usage.as_mut_ptr());
        (check(pid), usage.assume_init())
    };
    let has_spared = !spared().is_empty();
    let pid = match pid {
        Ok(0) if has_spared && descendants().is_empty() => return Ok(Reaped::NoneLeft),
        Ok(0) => return Ok(Reaped::NoneYet),
        Err(error) if error.raw_os_error() == Some(libc::ECHILD) => return Ok(Reaped::NoneLeft),
        pid => pid?,
    };
    let ending = if libc::WIFEXITED(status) {
        Ending::Exited(libc::WEXITSTATUS(status) as u8)
    } else if libc::WIFSIGNALED(status) {
        Ending::Signalled(Signal(libc::WTERMSIG(status)))
    } else {
        // A child that called PTRACE_TRACEME has stopped. It has not ended.
        return reap();
    };
    unspare(pid);
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let usage = Usage {
        user_seconds: seconds(usage.ru_utime),
        system_seconds: seconds(usage.ru_stime),
        peak_memory_bytes: usage.ru_maxrss as u64 * 1024,
    };
    Ok(Reaped::Child { pid, ending, usage })
}

pub fn send(pid: i32, signal: Signal) {
    // SAFETY: kill takes only numbers. It fails for a process that has gone, which is as good.
    unsafe { libc::kill(pid, signal.0) };
}

pub fn signal_descendants(signals: &[Signal]) {
    for descendant in descendants() {
        for &signal in signals {
            send(descendant.pid, signal);
        }
    }
}

/// Ends this process with `signal`: CTest reports a crash only if it sees one.
pub fn die_of(signal: Signal) -> ! {
    // A core of ours would overwrite the program's.
    _ = process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
    dispose(signal.0, false);
    send(std::process::id() as i32, signal);
    reset_signals();
    std::process::exit(128 + signal.0)
}

pub struct Descendant {
    pub pid: i32,
    pub depth: usize,
}

/// Every descendant, each before its own.
pub fn descendants() -> Vec<Descendant> {
    let me = std::process::id() as i32;
    // Reading all of /proc is slow, but some kernels are built without the lists of children.
    let everyone =
        fs::metadata(format!("/proc/{me}/task/{me}/children")).is_err().then(children_by_parent);
    let children_of = |pid: i32| match &everyone {
        Some(everyone) => everyone.get(&pid).cloned().unwrap_or_default(),
        None => listed_children(pid),
    };
    let (mut found, spared) = (Vec::new(), spared().clone());
    let mut pending = vec![Descendant { pid: me, depth: 0 }];
    while let Some(process) = pending.pop() {
        let depth = if process.pid == me { 0 } else { process.depth + 1 };
        pending.extend(
            children_of(process.pid)
                .into_iter()
                .rev()
                .filter(|pid| !spared.contains(pid))
                .map(|pid| Descendant { pid, depth }),
        );
        found.extend((process.pid != me).then_some(process));
    }
    found
}

fn numbered_entries(directory: &str) -> impl Iterator<Item = i32> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn listed_children(pid: i32) -> Vec<i32> {
    let lists = numbered_entries(&format!("/proc/{pid}/task")).filter_map(|thread| {
        fs::read_to_string(format!("/proc/{pid}/task/{thread}/children")).ok()
    });
    lists
        .collect::<Vec<_>>()
        .iter()
        .flat_map(|list| list.split_whitespace().flat_map(str::parse))
        .collect()
}

fn children_by_parent() -> HashMap<i32, Vec<i32>> {
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    for pid in numbered_entries("/proc") {
        if let Some(stat) = Stat::of(pid) {
            children.entry(stat.parent).or_default().push(pid);
        }
    }
    children
}

struct Stat {
    name: Text,
    state: char,
    parent: i32,
    threads: u32,
    /// In ticks since the machine started.
    started: u64,
}

impl Stat {
    fn of(pid: i32) -> Option<Self> {
        Self::read(&format!("/proc/{pid}"))
    }

    /// A process whose main thread has ended looks like a zombie while its other threads run on.
    fn is_alive(&self) -> bool {
        self.state != 'Z' || self.threads > 1
    }

    fn read(directory: &str) -> Option<Self> {
        // The name stands in parentheses, and may hold any of its own.
        let mut stat = [0; 1024];
        let length = File::open(format!("{directory}/stat")).ok()?.read(&mut stat).ok()?;
        let stat = &stat[..length];
        let (open, close) = (memchr::memchr(b'(', stat)?, memchr::memrchr(b')', stat)?);
        let fields: Vec<&str> =
            str::from_utf8(&stat[close + 1..]).ok()?.split_whitespace().collect();
        Some(Self {
            name: Text::from_bytes(stat.get(open + 1..close)?),
            state: fields.first()?.chars().next()?,
            parent: fields.get(1)?.parse().ok()?,
            threads: fields.get(17)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
        })
    }
}

/// None for a process that has ended.
pub fn describe(pid: i32) -> Option<Process> {
    let stat = Stat::of(pid).filter(Stat::is_alive)?;
    let command = command_line(pid);
    Some(Process { pid, command: if command.is_empty() { vec![stat.name] } else { command } })
}

/// By way of the thread, since valgrind forges `/proc/self/cmdline`.
pub fn command_line(pid: i32) -> Vec<Text> {
    let line = fs::read(format!("/proc/{pid}/task/{pid}/cmdline")).unwrap_or_default();
    let words = line.split_inclusive(|&byte| byte == 0);
    words.map(|word| Text::from_bytes(word.strip_suffix(b"\0").unwrap_or(word))).collect()
}

/// One line for each thread: its state, and the kernel function that it waits in.
pub fn threads(pid: i32) -> Vec<String> {
    let line = |thread: i32| {
        let directory = format!("/proc/{pid}/task/{thread}");
        let stat = Stat::read(&directory)?;
        let state = match stat.state {
            'R' => "running",
            'S' => "sleeping",
            'D' => "in uninterruptible sleep",
            'T' | 't' => "stopped",
            _ => "ended",
        };
        let channel = fs::read_to_string(format!("{directory}/wchan")).unwrap_or_default();
        let place = if channel.len() > 1 { format!(" in {channel}") } else { String::new() };
        Some(format!("thread {thread} ({}) is {state}{place}", excerpt(stat.name.bytes())))
    };
    numbered_entries(&format!("/proc/{pid}/task")).filter_map(line).collect()
}

pub fn all_processes() -> impl Iterator<Item = i32> {
    numbered_entries("/proc")
}

/// The files in `/dev/shm` that a process has mapped or open.
pub fn shared_memory(pid: i32) -> Vec<PathBuf> {
    let maps = Text::from_bytes(fs::read(format!("/proc/{pid}/maps")).unwrap_or_default());
    let mapped = maps.entries(b"\n").filter_map(|line| {
        Some(Text::from_bytes(&line.bytes()[memchr::memchr(b'/', line.bytes())?..]).0.into())
    });
    let open = numbered_entries(&format!("/proc/{pid}/fd"))
        .filter_map(|fd| fs::read_link(format!("/proc/{pid}/fd/{fd}")).ok());
    mapped.chain(open).filter(|path| path.starts_with("/dev/shm")).collect()
}

/// The ctest that runs this test, which may have put `cmake -E env` in between; or else the parent.
fn caller() -> (i32, Option<Stat>) {
    let parent = (parent(), Stat::of(parent()));
    let above = parent.1.as_ref().filter(|stat| stat.name.0 == "cmake").map(|stat| stat.parent);
    above
        .map(|pid| (pid, Stat::of(pid)))
        .filter(|(_, stat)| stat.as_ref().is_some_and(|stat| stat.name.0 == "ctest"))
        .unwrap_or(parent)
}

/// Tells the caller from any other process, even a later one with the same id.
pub fn caller_identity() -> String {
    let (pid, stat) = caller();
    format!("{} {pid} {}", host_name(), stat.map_or(0, |stat| stat.started))
}

/// Becomes readable when the caller ends.
pub fn watch_caller() -> io::Result<OwnedFd> {
    let caller = process::Pid::from_raw(caller().0).ok_or(io::ErrorKind::NotFound)?;
    Ok(process::pidfd_open(caller, process::PidfdFlags::empty())?)
}

pub fn is_child_of(pid: i32, parent: i32) -> bool {
    Stat::of(pid).is_some_and(|stat| stat.parent == parent && stat.is_alive())
}

/// A name that only one process on this host can hold, whatever its user, and only while it lives.
pub fn claim_name(name: &str) -> io::Result<OwnedFd> {
    UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name)?).map(Into::into)
}

/// Looks instead of connecting: some servers accept only once.
pub fn is_listening(port: u16) -> bool {
    const LISTENING: &str = "0A";
    let suffix = format!(":{port:04X}");
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .into_iter()
        .filter_map(|table| fs::read_to_string(table).ok());
    tables.collect::<String>().lines().any(|line| {
        let fields: Vec<&str> = line.split_whitespace().take(4).collect();
        matches!(fields[..], [_, local, _, LISTENING] if local.ends_with(&suffix))
    })
}

/// Children that, with their descendants, are not the current command's: companions, and what an
/// earlier command was allowed to keep.
static SPARED: Mutex<Vec<i32>> = Mutex::new(Vec::new());

fn spared() -> MutexGuard<'static, Vec<i32>> {
    SPARED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn spare_all() {
    let children: Vec<i32> =
        descendants().iter().filter(|process| process.depth == 0).map(|child| child.pid).collect();
    spared().extend(children);
}

pub fn unspare(pid: i32) {
    spared().retain(|&spared| spared != pid);
}

/// Forks a process that works beside this one. Returns its id, or in the companion itself None.
pub fn fork_companion() -> io::Result<Option<i32>> {
    // SAFETY: Proctor has other threads only while it reads stacks, and joins those.
    let pid = check(unsafe { libc::fork() })?;
    if pid == 0 {
        spared().clear()
    } else {
        spared().push(pid)
    }
    Ok((pid != 0).then_some(pid))
}

/// A companion never returns into the code that forked it.
pub fn end_companion(success: bool) -> ! {
    std::process::exit((!success).into())
}

/// Lets go of the caller's session and output, for which CTest would wait.
pub fn detach() -> io::Result<()> {
    process::setsid()?;
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    for stream in 0..3 {
        // SAFETY: the standard streams are open, and have no other owner.
        check(unsafe { libc::dup2(nothing.as_raw_fd(), stream) })?;
    }
    Ok(())
}

pub fn outlive_parent() -> io::Result<()> {
    on_parent_death(0)
}

/// Host names do not tell: a container has its own, and two hosts may both be localhost.
pub fn process_space() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!("{}/{}", boot.trim(), fs::read_link("/proc/self/ns/pid").unwrap_or_default().display())
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// This very binary.
pub fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// Makes reads from an inherited pipe wait for data.
pub fn set_blocking(file: BorrowedFd) -> io::Result<()> {
    // SAFETY: fcntl takes only numbers here.
    check(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFL, 0) }).map(drop)
}

/// Asks valgrind to change one of its dynamic options. On a real processor this does nothing.
#[cfg(target_arch = "x86_64")]
pub fn change_valgrind_option(option: &std::ffi::CStr) {
    const CHANGE_OPTION: usize = 0x1203;
    let request = [CHANGE_OPTION, option.as_ptr() as usize, 0, 0, 0, 0];
    // SAFETY: the rotations add up to nothing; valgrind spots the sequence and reads the request.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") request.as_ptr(), inout("rdx") 0_usize => _, out("rdi") _,
        );
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub fn change_valgrind_option(_: &std::ffi::CStr) {}
