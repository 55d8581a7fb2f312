//! Starts a planned command, alone or as a job of ranks.

use anyhow::Result;

use super::command::{CommandResult, CommandRunner, explain_timeout};
use super::ranks;
use super::request::RunRequest;
use crate::plan::Plan;
use crate::record::RankRecord;
use crate::spec::LoadedSpec;

/// Its output goes to the test's log.
pub fn launch(
    runner: &mut CommandRunner,
    test: &LoadedSpec,
    plan: &mut Plan,
    request: &RunRequest,
) -> Result<(CommandResult, Vec<RankRecord>)> {
    if plan.job.is_some() {
        return ranks::lead(runner, test, plan, request);
    }
    let alone =
        runner.run(plan, &test.layout.log(), &mut |ending| explain_timeout(plan, ending))?;
    Ok((alone, Vec::new()))
}
