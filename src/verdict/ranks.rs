//! Folds what the ranks of a job saw into one set of observations.
//!
//! When one rank fails, the launcher ends the others. Those are victims, and are named apart.

use std::collections::BTreeMap;

use super::{Expectations, Observations, Role, abridged};
use crate::supervise::Ending;

/// The most runs of rank numbers that a line spells out.
const MOST_RANGES: usize = 8;

/// What became of one rank.
#[derive(Clone, Debug)]
pub enum Fate {
    NeverReported,
    /// `at` is when its program ended, in seconds since 1970.
    Ended {
        at: f64,
        seen: Box<Observations>,
    },
}

/// Such as `rank 3` or `ranks 0-2, 7`. The numbers are in order.
pub fn name_ranks(ranks: &[u32]) -> String {
    let runs: Vec<&[u32]> = ranks.chunk_by(|a, b| a + 1 == *b).collect();
    let spell = |run: &&[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let spelt: Vec<String> = runs.iter().take(MOST_RANGES).map(spell).collect();
    let rest: usize = runs.iter().skip(MOST_RANGES).map(|run| run.len()).sum();
    let more = if rest > 0 { format!(" and {rest} more") } else { String::new() };
    format!("rank{} {}{more}", if ranks.len() == 1 { "" } else { "s" }, spelt.join(", "))
}

/// One line for each thing said, after all the ranks that it is said of.
pub fn grouped(sayings: impl IntoIterator<Item = (u32, String)>) -> Vec<String> {
    let mut groups: BTreeMap<String, Vec<u32>> = BTreeMap::new();
    for (rank, saying) in sayings {
        groups.entry(saying).or_default().push(rank);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.iter_mut().for_each(|(_, ranks)| ranks.sort_unstable());
    groups.sort_by_key(|(_, ranks)| ranks[0]);
    abridged(&groups.iter().map(|(saying, ranks)| name_ranks(ranks) + saying).collect::<Vec<_>>())
}

struct Rank<'a> {
    number: u32,
    at: f64,
    seen: &'a Observations,
}

impl Rank<'_> {
    fn matched(&self, pattern: usize) -> bool {
        self.seen.matches.get(pattern).is_some_and(Option::is_some)
    }
}

/// `job` is what the lead saw of the launcher.
pub fn fold(
    expected: &Expectations,
    every_rank: bool,
    mut job: Observations,
    fates: &[Fate],
) -> Observations {
    let (mut ranks, mut silent) = (Vec::new(), Vec::new());
    for (number, fate) in (0..).zip(fates) {
        match fate {
            Fate::NeverReported => silent.push(number),
            Fate::Ended { at, seen } => ranks.push(Rank { number, at: *at, seen }),
        }
    }
    job.faults.extend(grouped(ranks.iter().flat_map(|rank| {
        rank.seen.faults.iter().map(|fault| (rank.number, format!(": {fault}")))
    })));
    job.leftovers = ranks.iter().flat_map(|rank| rank.seen.leftovers.clone()).collect();
    job.survivors.extend(ranks.iter().flat_map(|rank| rank.seen.survivors.clone()));
    match_patterns(expected, every_rank, &mut job, &ranks);
    account_for_endings(expected, &mut job, &ranks);

    if !silent.is_empty() {
        let cause = "the launcher did not start it, or its host does not share the build tree and the proctor binary";
        let hint = if job.account.is_empty() || ranks.is_empty() {
            format!(": {cause}")
        } else {
            String::new()
        };
        job.account.push(format!("{} never reported{hint}", name_ranks(&silent)));
    }
    job
}

fn match_patterns(
    expected: &Expectations,
    every_rank: bool,
    job: &mut Observations,
    ranks: &[Rank],
) {
    let which = |holds: &dyn Fn(&Rank) -> bool| -> Vec<u32> {
        ranks.iter().filter(|rank| holds(rank)).map(|rank| rank.number).collect()
    };
    let lines = (0..expected.patterns.len()).map(|index| {
        let line = ranks.iter().find_map(|rank| rank.seen.matches.get(index)?.as_ref())?;
        Some(format!("{}: {line}", name_ranks(&which(&|rank| rank.matched(index)))))
    });
    job.matches = lines.collect();
    if !every_rank {
        return;
    }
    let of_role = |wanted: Role| {
        (0..expected.patterns.len()).filter(move |&index| expected.patterns[index].0 == wanted)
    };
    let required = of_role(Role::Require).map(|index| {
        (vec![index], format!("the required pattern {}", expected.patterns[index].1.shown()))
    });
    for (indices, what) in
        required.chain([(of_role(Role::Pass).collect(), "any pass pattern".into())])
    {
        let lacking = which(&|rank| !indices.iter().any(|&index| rank.matched(index)));
        // Where no rank matched, the usual message says so.
        if !lacking.is_empty() && lacking.len() < ranks.len() {
            job.unmet.push(format!("{} did not match {what}", name_ranks(&lacking)));
        }
    }
}

/// Chooses the ending that stands for the job, and says who ended how.
fn account_for_endings(expected: &Expectations, job: &mut Observations, ranks: &[Rank]) {
    let launcher = job.ending;
    let mut troubled: Vec<&Rank> =
        ranks.iter().filter(|rank| rank.seen.ending != Ending::Exited(0)).collect();
    troubled.sort_by(|a, b| a.at.total_cmp(&b.at));
    let (victims, own): (Vec<&Rank>, Vec<&Rank>) =
        troubled.iter().partition(|rank| matches!(rank.seen.ending, Ending::Interrupted(_)));
    let mut victims: Vec<u32> = victims.iter().map(|rank| rank.number).collect();
    victims.sort_unstable();

    let is_skip = |ending: Ending| expected.skip_code.map(Ending::Exited) == Some(ending);
    let wrong: Vec<&&Rank> = own
        .iter()
        .filter(|rank| !expected.exit.accepts(rank.seen.ending) && !is_skip(rank.seen.ending))
        .collect();
    // One rank's reason to skip does not excuse another's failure.
    let skip_patterns =
        || (0..expected.patterns.len()).filter(|&index| expected.patterns[index].0 == Role::Skip);
    if wrong.iter().any(|rank| !skip_patterns().any(|index| rank.matched(index))) {
        skip_patterns().for_each(|index| job.matches[index] = None);
    }
    let endings = || wrong.iter().map(|rank| rank.seen.ending);
    let gravest = endings()
        .find(|&ending| ending == Ending::TimedOut)
        .or(endings().find(|ending| matches!(ending, Ending::Signalled(_))));
    job.ending = match launcher {
        Ending::TimedOut | Ending::Interrupted(_) => launcher,
        _ => gravest
            .or(endings().next())
            .or(own.first().map(|rank| rank.seen.ending))
            .unwrap_or(launcher),
    };

    let complaint = |rank: &Rank| match rank.seen.ending {
        Ending::TimedOut => " timed out".into(),
        ending => format!(" {}", expected.exit.complaint(ending)),
    };
    match &wrong[..] {
        [first, rest @ ..] if first.seen.ending != Ending::TimedOut && troubled.len() > 1 => {
            job.account.push(format!("rank {} failed first:{}", first.number, complaint(first)));
            job.account.extend(grouped(rest.iter().map(|rank| (rank.number, complaint(rank)))));
        }
        _ => job.account.extend(grouped(wrong.iter().map(|rank| (rank.number, complaint(rank))))),
    }
    if matches!(launcher, Ending::TimedOut | Ending::Interrupted(_)) {
        return;
    }
    // An expected failure or a skip is meant to take the job down. Nothing else may.
    let meant_to_end = job.ending != Ending::Exited(0)
        && (is_skip(job.ending)
            || expected.exit.demands_failure() && expected.exit.accepts(job.ending));
    if meant_to_end && (!own.is_empty() || !victims.is_empty()) {
        return;
    }
    if wrong.is_empty() && (launcher != Ending::Exited(0) || !victims.is_empty()) {
        let hint = match victims.len() {
            0 => "",
            all if all == ranks.len() => ", as it does after MPI_Abort",
            _ => "; did a rank call MPI_Abort, or exit without MPI_Finalize?",
        };
        job.account.push(format!("no rank failed by itself, but the launcher {launcher}{hint}"));
    }
    if !victims.is_empty() {
        job.account.push(format!("the launcher then ended {}", name_ranks(&victims)));
    }
}
