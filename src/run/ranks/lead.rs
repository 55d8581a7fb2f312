//! The process that CTest started: briefs the ranks, runs the launcher, and collects the reports.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};

use super::shared_memory::SharedMemory;
use super::{Briefing, Mailbox, await_files, read_json};
use crate::launcher::valgrind;
use crate::plan::{Job, Plan};
use crate::record::{RankRecord, seconds};
use crate::run::attend::{self, Attendance, Attendant};
use crate::run::log::Log;
use crate::run::{Debugging, Request};
use crate::spec::Loaded;
use crate::supervise::{Ending, Signal};
use crate::text::Text;
use crate::verdict::Observations;
use crate::verdict::ranks::{self, Fate};
use crate::{env, files};

/// The most ranks whose stacks are printed. All are in the ranks' logs.
const MOST_STACKS: usize = 16;
/// For a rank to write its report once its program is gone, and for clocks that differ a little.
const SLACK: Duration = Duration::from_secs(1);

pub fn lead(
    attendant: &mut Attendant,
    test: &Loaded,
    plan: &mut Plan,
    request: &Request,
) -> Result<(Attendance, Vec<RankRecord>)> {
    let (mailbox, tool) = (Mailbox::of(&test.layout), request.tool);
    let run = format!("{}-{}", seconds(SystemTime::now()), std::process::id());
    plan.invocation.launch.arguments.push(Text::new(format!("--run={run}")));
    let plan = &*plan;
    let job = plan.job.as_ref().context("the test has no ranks")?;
    let deadline = attendant.deadline;
    let briefing = Briefing {
        run,
        ranks: job.ranks,
        shell: env::inherited().into_iter().collect(),
        tool: tool.to_vec(),
        held: if let Some(Debugging::Rank(rank)) = request.debugging { Some(rank) } else { None },
        ports: test.ports.clone(),
        library: job.library,
        deadline: deadline.map(|deadline| {
            seconds(SystemTime::now() + deadline.saturating_duration_since(Instant::now()))
        }),
    };
    brief(&mailbox, &briefing)
        .with_context(|| format!("cannot write to {}", mailbox.0.display()))?;

    let crew = Crew { mailbox: &mailbox, plan, job };
    let mut shared_memory = SharedMemory::since_now();
    let attendance = attendant.attend(plan, &mailbox.launcher_log(), &mut |ending| {
        shared_memory.note();
        let ranks_know = ending == Ending::TimedOut
            && deadline.is_some_and(|deadline| deadline <= Instant::now() + SLACK);
        ranks_know
            .then(|| crew.gather_stacks())
            .flatten()
            .unwrap_or_else(|| attend::explain(plan, ending))
    });
    // It holds the shell's variables, which are not to be recorded.
    _ = files::remove_file(&mailbox.briefing());
    let mut attendance = attendance?;
    crew.await_reports();
    shared_memory.remove_unused();

    let (mut fates, mut records) = (Vec::new(), Vec::new());
    for rank in 0..job.ranks {
        let host = fs::read_to_string(mailbox.claim(rank)).ok();
        let report = read_json(&mailbox.report(rank))
            .or_else(|| host.as_ref().map(|_| crew.reconstruct(rank)));
        records.push(RankRecord {
            rank,
            host,
            ending: report.as_ref().map(|report| report.seen.ending),
            usage: report.as_ref().map(|report| report.usage).unwrap_or_default(),
            log: report.as_ref().map(|_| Text::new(mailbox.log(rank))),
            outputs: Vec::new(),
        });
        attendance.log_omitted += report.as_ref().map_or(0, |report| report.log_omitted);
        fates.push(report.map_or(Fate::NeverReported, |report| Fate::Ended {
            at: report.ended,
            seen: Box::new(report.seen),
        }));
    }
    attendance.usage = Default::default();
    records.iter().for_each(|record| attendance.usage.add(record.usage));
    attendance.seen.faults.extend(fs::read_to_string(mailbox.complaint()));
    match crew.join_logs(&test.layout.log(), tool) {
        Ok(omitted) => attendance.log_omitted += omitted,
        Err(error) => attendance.seen.faults.push(format!("{error:#}")),
    }
    attendance.seen = ranks::fold(&plan.expectations, job.every_rank, attendance.seen, &fates);
    Ok((attendance, records))
}

fn brief(mailbox: &Mailbox, briefing: &Briefing) -> io::Result<()> {
    files::remove_tree(&mailbox.0)?;
    fs::create_dir(&mailbox.0)?;
    let mut file =
        File::options().write(true).create_new(true).mode(0o600).open(mailbox.briefing())?;
    file.write_all(&serde_json::to_vec(briefing)?)
}

struct Crew<'a> {
    mailbox: &'a Mailbox,
    plan: &'a Plan,
    job: &'a Job,
}

impl Crew<'_> {
    /// Waits until each rank that has started is `done`.
    fn await_each(&self, patience: Duration, done: impl Fn(u32) -> bool) {
        let mut pending: Vec<u32> = (0..self.job.ranks)
            .filter(|&rank| !done(rank) && self.mailbox.claim(rank).exists())
            .collect();
        await_files(patience, || {
            pending.retain(|&rank| !done(rank));
            pending.is_empty()
        });
    }

    fn await_reports(&self) {
        self.await_each(SLACK, |rank| self.mailbox.report(rank).exists());
    }

    /// The ranks time out by themselves. The first to end its program would make the launcher kill
    /// the others, so they wait until all have their stacks. None if no rank was running.
    fn gather_stacks(&self) -> Option<String> {
        let (mailbox, timing) = (self.mailbox, self.plan.timing);
        let reported = |rank| mailbox.report(rank).exists();
        self.await_each(timing.stack_time() + SLACK, |rank| {
            mailbox.stacks(rank).exists() || reported(rank)
        });
        _ = fs::write(mailbox.go_ahead(), "");
        self.await_each(timing.grace + SLACK, reported);

        let stuck: Vec<u32> =
            (0..self.job.ranks).filter(|&rank| mailbox.stacks(rank).exists()).collect();
        let (shown, rest) = stuck.split_at(stuck.len().min(MOST_STACKS));
        let of_rank = |&rank: &u32| {
            Some(format!("rank {rank}: {}", fs::read_to_string(mailbox.stacks(rank)).ok()?))
        };
        let mut parts: Vec<String> = shown.iter().filter_map(of_rank).collect();
        if !rest.is_empty() {
            parts.push(format!(
                "the stacks of {} are in {}\n",
                ranks::name_ranks(rest),
                mailbox.0.display()
            ));
        }
        (!parts.is_empty()).then(|| parts.join("proctor: "))
    }

    /// For a rank whose Proctor was killed along with its program, as Slurm does it.
    fn reconstruct(&self, rank: u32) -> Attendance {
        let mut scanner = self.plan.expectations.scanner();
        _ = each_block(&self.mailbox.log(rank), |block| scanner.feed(block));
        let ending = if self.mailbox.stacks(rank).exists() {
            Ending::TimedOut
        } else {
            Ending::Interrupted(Signal::KILL)
        };
        Attendance::unattended(Observations {
            matches: scanner.finish(),
            ..Observations::of(ending)
        })
    }

    /// The test's log is the ranks' logs in order: the launcher's stream may cut their lines.
    fn join_logs(&self, path: &Path, tool: &[Text]) -> Result<u64> {
        let mut log = Log::create(path, self.plan.settings.log_limit)?;
        let mut valgrind_log =
            valgrind::log_file(tool).map(|path| File::create(path.path())).transpose()?;
        for rank in 0..self.job.ranks {
            let mut last = b'\n';
            _ = each_block(&self.mailbox.log(rank), |block| {
                log.write(block);
                last = block[block.len() - 1];
            });
            if last != b'\n' {
                log.write(b"\n");
            }
            if let (Some(whole), Ok(mut part)) =
                (&mut valgrind_log, File::open(self.mailbox.valgrind_log(rank)))
            {
                io::copy(&mut part, whole)?;
            }
        }
        log.finish()
    }
}

fn each_block(path: &Path, mut take: impl FnMut(&[u8])) -> io::Result<()> {
    let (mut file, mut block) = (File::open(path)?, vec![0; 64 << 10]);
    while let length @ 1.. = file.read(&mut block)? {
        take(&block[..length]);
    }
    Ok(())
}
