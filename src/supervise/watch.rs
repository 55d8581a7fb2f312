//! The loop that sees one command, and all that it starts, to the end.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::time::{Duration, Instant, SystemTime};

use super::sys::{self, Notice, Reaped};
use super::{Ending, Launch, Outcome, Policy, Process, Signal, Sink, Stream, Supervisor, Usage};

/// How long children that outlive the command get to finish unaided: `tee` is still flushing.
const SETTLING_TIME: Duration = Duration::from_millis(100);
/// How long to wait for what was sent KILL. Only a process stuck in the kernel takes longer.
const KILLING_TIME: Duration = Duration::from_secs(5);
/// What a pipe holds. A wider one is no faster: its two ends then contend for its lock.
const READ_SIZE: usize = 64 << 10;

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
        policy: Policy,
        sink: &mut dyn Sink,
    ) -> io::Result<Outcome> {
        let (out, out_writer) = sys::output_pipe()?;
        let mut pipes = vec![(Stream::Out, out)];
        let err_writer = if policy.split_streams {
            let (err, err_writer) = sys::output_pipe()?;
            pipes.push((Stream::Err, err));
            err_writer
        } else {
            out_writer.try_clone()?
        };
        let pid = sys::spawn(launch, [stdin, out_writer, err_writer])?;
        sink.started(pid);
        let mut watch = Watch {
            supervisor: self,
            policy,
            sink,
            pid,
            pipes,
            buffer: vec![0; READ_SIZE],
            phase: Phase::Running,
            until: policy.deadline,
            ending: None,
            ended: SystemTime::now(),
            last_act: None,
            interrupted: false,
            usage: Usage::default(),
            leftovers: Vec::new(),
            survivors: Vec::new(),
        };
        watch.run().inspect_err(|_| sys::signal_descendants(&[Signal::KILL]))?;
        let Watch {
            ending, ended, last_act, usage, leftovers, survivors, pipes: open_pipes, ..
        } = watch;
        let ending =
            ending.ok_or_else(|| io::Error::other("the command's exit status was lost"))?;
        Ok(Outcome { ending, ended, last_act, usage, leftovers, survivors, open_pipes })
    }
}

struct Watch<'a> {
    supervisor: &'a mut Supervisor,
    policy: Policy,
    sink: &'a mut dyn Sink,
    pid: i32,
    pipes: Vec<(Stream, File)>,
    buffer: Vec<u8>,
    phase: Phase,
    /// When the phase runs out.
    until: Option<Instant>,
    ending: Option<Ending>,
    ended: SystemTime,
    last_act: Option<Ending>,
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
            let ready = sys::wait_readable(&sources, self.until)?;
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
        let mut owed: usize = self.pipes.iter().map(|(_, pipe)| sys::pipe_capacity(pipe)).sum();
        while let length @ 1.. = self.read()? {
            let Some(rest) = owed.checked_sub(length) else { break };
            owed = rest;
        }
        Ok(())
    }

    fn take_signals(&mut self) -> io::Result<()> {
        // A command that had already ended was not interrupted.
        self.reap()?;
        while let Some(notice) = self.supervisor.signals.take()? {
            if let (Notice::Relay(signal), Phase::Running) = (notice, self.phase) {
                sys::send(self.pid, signal);
            }
            let Some(ending) = self.supervisor.interpret(notice) else { continue };
            if notice == Notice::TimeUp && !self.policy.heeds_callers_timeout {
                continue;
            }
            // A rank gets one interrupt by several routes.
            let insists = matches!(notice, Notice::Interrupt(_))
                && !self.supervisor.signals.is_rank()
                && std::mem::replace(&mut self.interrupted, true);
            if insists {
                self.kill();
            } else if self.can_be_overruled() {
                self.cut_short(ending)?;
            }
        }
        self.reap()
    }

    /// A rank's own ending stands, as it may be the very reason that the launcher is ending the job.
    fn can_be_overruled(&self) -> bool {
        match self.ending {
            None => true,
            Some(Ending::Exited(_) | Ending::Signalled(_)) => !self.supervisor.signals.is_rank(),
            Some(Ending::TimedOut | Ending::Interrupted(_)) => false,
        }
    }

    fn reap(&mut self) -> io::Result<()> {
        loop {
            match sys::reap()? {
                Reaped::Child { pid, ending, usage } => {
                    self.usage.add(usage);
                    self.last_act = self.last_act.or((pid == self.pid).then_some(ending));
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
                        sys::signal_descendants(&[Signal::KILL]);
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
                self.leftovers = living_descendants();
                if self.policy.keep_leftovers {
                    self.phase = Phase::Done;
                } else {
                    self.terminate(self.within_deadline(self.policy.grace));
                }
            }
            Phase::Terminating => self.kill(),
            Phase::Killing | Phase::Done => {
                self.survivors = living_descendants();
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
            self.terminate(self.policy.grace);
        }
        Ok(())
    }

    /// Clearing up after a command that ended in time must not turn it into a timeout.
    fn within_deadline(&self, wanted: Duration) -> Duration {
        let left =
            self.policy.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        left.map_or(wanted, |left| wanted.min(left / 2))
    }

    fn terminate(&mut self, grace: Duration) {
        // A stopped process acts on TERM only once it runs again.
        sys::signal_descendants(&[Signal::TERM, Signal::CONT]);
        self.enter(Phase::Terminating, grace);
    }

    fn kill(&mut self) {
        sys::signal_descendants(&[Signal::KILL]);
        self.enter(Phase::Killing, KILLING_TIME);
    }

    fn enter(&mut self, phase: Phase, lasting: Duration) {
        self.phase = phase;
        self.until = Some(Instant::now() + lasting);
    }
}

fn living_descendants() -> Vec<Process> {
    sys::descendants().into_iter().filter_map(|descendant| sys::describe(descendant.pid)).collect()
}
