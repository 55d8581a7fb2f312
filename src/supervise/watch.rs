//! The event loop that runs until a command, and all that it started, has ended.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::time::{Duration, Instant, SystemTime};

use super::supervisor::Supervisor;
use super::tree;
use crate::os::signals::{self, SignalEvent};
use crate::os::wait::Reaped;
use crate::os::{self, Ending, Launch, Process, Signal, Usage, spawn};

/// How long children that outlive the command get to finish unaided: `tee` is still flushing.
const SETTLING_TIME: Duration = Duration::from_millis(100);
/// How long to wait for what was sent KILL. Only a process stuck in the kernel takes longer.
const KILLING_TIME: Duration = Duration::from_secs(5);
/// What a pipe holds. A larger pipe is no faster: its two ends then contend for its lock.
const READ_SIZE: usize = 64 << 10;

#[derive(Clone, Copy, Debug)]
pub struct WatchOptions {
    pub deadline: Option<Instant>,
    pub grace: Duration,
    pub keep_leftovers: bool,
    /// Give stderr a pipe of its own. Sharing one keeps stdout and stderr in order.
    pub split_streams: bool,
    /// Whether the caller's timeout signal applies to this command.
    pub obeys_callers_timeout: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Stdout, with stderr unless they are split.
    Out,
    Err,
}

pub trait Sink {
    fn started(&mut self, pid: i32);
    fn output(&mut self, stream: Stream, bytes: &[u8]);
    /// The command is about to be ended early. Until this returns, it is left as it is.
    fn cutting_short(&mut self, ending: Ending);
}

#[derive(Debug)]
pub struct WatchResult {
    pub ending: Ending,
    pub ended: SystemTime,
    /// How the process itself ended, even if it was cut short.
    pub process_exit: Option<Ending>,
    pub usage: Usage,
    /// Alive after the command ended by itself.
    pub leftovers: Vec<Process>,
    /// Alive even after KILL.
    pub survivors: Vec<Process>,
    /// The pipes that kept leftovers still write to.
    pub open_pipes: Vec<(Stream, File)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Running,
    Settling,
    Terminating,
    Killing,
    Done,
}

impl Supervisor {
    pub fn run(
        &mut self,
        launch: &Launch,
        stdin: File,
        options: WatchOptions,
        sink: &mut dyn Sink,
    ) -> io::Result<WatchResult> {
        let (out, out_writer) = os::io::output_pipe()?;
        let mut pipes = vec![(Stream::Out, out)];
        let err_writer = if options.split_streams {
            let (err, err_writer) = os::io::output_pipe()?;
            pipes.push((Stream::Err, err));
            err_writer
        } else {
            out_writer.try_clone()?
        };
        let pid = spawn::spawn(launch, [stdin, out_writer, err_writer])?;
        sink.started(pid);
        let mut watch = Watch {
            supervisor: self,
            options,
            sink,
            pid,
            pipes,
            buffer: vec![0; READ_SIZE],
            phase: Phase::Running,
            until: options.deadline,
            ending: None,
            ended: SystemTime::now(),
            process_exit: None,
            interrupted: false,
            usage: Usage::default(),
            leftovers: Vec::new(),
            survivors: Vec::new(),
        };
        watch.run().inspect_err(|_| tree::signal_descendants(&[Signal::KILL]))?;
        let Watch {
            ending,
            ended,
            process_exit,
            usage,
            leftovers,
            survivors,
            pipes: open_pipes,
            ..
        } = watch;
        let ending =
            ending.ok_or_else(|| io::Error::other("the command's exit status was lost"))?;
        Ok(WatchResult { ending, ended, process_exit, usage, leftovers, survivors, open_pipes })
    }
}

struct Watch<'a> {
    supervisor: &'a mut Supervisor,
    options: WatchOptions,
    sink: &'a mut dyn Sink,
    pid: i32,
    pipes: Vec<(Stream, File)>,
    buffer: Vec<u8>,
    phase: Phase,
    /// When the phase runs out.
    until: Option<Instant>,
    ending: Option<Ending>,
    ended: SystemTime,
    process_exit: Option<Ending>,
    interrupted: bool,
    usage: Usage,
    leftovers: Vec<Process>,
    survivors: Vec<Process>,
}

impl Watch<'_> {
    fn run(&mut self) -> io::Result<()> {
        while self.phase != Phase::Done {
            let mut sources = vec![self.supervisor.signals.fd()];
            let stops = self.supervisor.stops.iter().filter(|_| self.phase == Phase::Running);
            sources.extend(stops.map(|(stop, _)| stop.as_fd()));
            let watched = sources.len();
            sources.extend(self.pipes.iter().map(|(_, pipe)| pipe.as_fd()));
            let ready = os::io::wait_readable(&sources, self.until)?;
            self.read()?;
            if ready[..watched].contains(&true) {
                self.take_signals()?;
            }
            if ready[1..watched].contains(&true) && self.phase == Phase::Running {
                self.cut_short(Ending::Interrupted(Signal::TERM))?;
            }
            if self.phase != Phase::Done && self.until.is_some_and(|until| until <= Instant::now())
            {
                self.phase_ran_out()?;
            }
        }
        self.drain()
    }

    /// One read from each pipe, so that endless output cannot starve the deadline.
    fn read(&mut self) -> io::Result<usize> {
        let (mut total, mut index) = (0, 0);
        while let Some((stream, pipe)) = self.pipes.get_mut(index) {
            match pipe.read(&mut self.buffer) {
                Ok(0) => {
                    self.pipes.remove(index);
                    continue;
                }
                Ok(length) => {
                    self.sink.output(*stream, &self.buffer[..length]);
                    total += length;
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
            index += 1;
        }
        Ok(total)
    }

    /// Reads what the pipes hold now. Their end may never come, if a kept process has them open.
    fn drain(&mut self) -> io::Result<()> {
        let mut remaining: usize =
            self.pipes.iter().map(|(_, pipe)| os::io::pipe_capacity(pipe)).sum();
        while let length @ 1.. = self.read()? {
            let Some(rest) = remaining.checked_sub(length) else { break };
            remaining = rest;
        }
        Ok(())
    }

    fn take_signals(&mut self) -> io::Result<()> {
        // A command that had already ended was not interrupted.
        self.reap()?;
        while let Some(event) = self.supervisor.signals.take()? {
            if let (SignalEvent::Relay(signal), Phase::Running) = (event, self.phase) {
                signals::send(self.pid, signal);
            }
            let Some(ending) = self.supervisor.interpret(event) else { continue };
            if event == SignalEvent::TimeUp && !self.options.obeys_callers_timeout {
                continue;
            }
            // A second interrupt kills at once. Not in a rank, which may get the same one from both
            // the launcher and the proxy.
            let is_second_interrupt = matches!(event, SignalEvent::Interrupt(_))
                && !self.supervisor.signals.is_rank()
                && std::mem::replace(&mut self.interrupted, true);
            if is_second_interrupt {
                self.kill();
            } else if self.can_be_overruled() {
                self.cut_short(ending)?;
            }
        }
        self.reap()
    }

    /// A rank's own ending stands, as it may be the very reason that the launcher is ending the
    /// job.
    fn can_be_overruled(&self) -> bool {
        match self.ending {
            None => true,
            Some(Ending::Exited(_) | Ending::Signalled(_)) => !self.supervisor.signals.is_rank(),
            Some(Ending::TimedOut | Ending::Interrupted(_)) => false,
        }
    }

    fn reap(&mut self) -> io::Result<()> {
        loop {
            match tree::reap()? {
                Reaped::Child { pid, ending, usage } => {
                    self.usage.add(usage);
                    self.process_exit = self.process_exit.or((pid == self.pid).then_some(ending));
                    if pid == self.pid && self.phase == Phase::Running {
                        (self.ending, self.ended) = (Some(ending), SystemTime::now());
                        self.enter(Phase::Settling, self.within_deadline(SETTLING_TIME));
                    }
                }
                Reaped::NoneLeft => {
                    self.phase = Phase::Done;
                    return Ok(());
                }
                Reaped::NoneYet => {
                    if self.phase == Phase::Killing {
                        // A process may have forked between the listing and the signal.
                        tree::signal_descendants(&[Signal::KILL]);
                    }
                    return Ok(());
                }
            }
        }
    }

    fn phase_ran_out(&mut self) -> io::Result<()> {
        match self.phase {
            Phase::Running => self.cut_short(Ending::TimedOut)?,
            Phase::Settling => {
                self.leftovers = tree::living_descendants();
                if self.options.keep_leftovers {
                    self.phase = Phase::Done;
                } else {
                    self.terminate(self.within_deadline(self.options.grace));
                }
            }
            Phase::Terminating => self.kill(),
            Phase::Killing | Phase::Done => {
                self.survivors = tree::living_descendants();
                self.phase = Phase::Done;
            }
        }
        Ok(())
    }

    fn cut_short(&mut self, ending: Ending) -> io::Result<()> {
        self.ending = Some(ending);
        if self.phase == Phase::Running {
            self.ended = SystemTime::now();
            self.drain()?;
            self.sink.cutting_short(ending);
        }
        if matches!(self.phase, Phase::Running | Phase::Settling) {
            self.terminate(self.options.grace);
        }
        Ok(())
    }

    /// Clearing up after a command that ended in time must not turn it into a timeout.
    fn within_deadline(&self, wanted: Duration) -> Duration {
        let left = self
            .options
            .deadline
            .map(|deadline| deadline.saturating_duration_since(Instant::now()));
        left.map_or(wanted, |left| wanted.min(left / 2))
    }

    fn terminate(&mut self, grace: Duration) {
        // A stopped process acts on TERM only once it runs again.
        tree::signal_descendants(&[Signal::TERM, Signal::CONT]);
        self.enter(Phase::Terminating, grace);
    }

    fn kill(&mut self) {
        tree::signal_descendants(&[Signal::KILL]);
        self.enter(Phase::Killing, KILLING_TIME);
    }

    fn enter(&mut self, phase: Phase, lasting: Duration) {
        self.phase = phase;
        self.until = Some(Instant::now() + lasting);
    }
}
