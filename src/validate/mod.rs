//! The checkers that Proctor knows more about than their exit status.

pub mod compare;
mod events;
pub mod pytest;

use anyhow::{Context, Result};

use crate::files;
use crate::plan::Framework;
use crate::record::Grade;
use crate::spec::{Form, Loaded};
use crate::verdict::Observations;

/// pytest and `COMPARE`. Both report through a file of events.
pub struct Checkers;

impl Framework for Checkers {
    fn adapt(&self, test: Loaded) -> Loaded {
        pytest::shared::stretch_timeout(test)
    }

    fn prepare(&self, test: &Loaded) -> Result<()> {
        let form = test.spec.form()?;
        if form != Form::Command {
            let events = test.layout.events();
            files::remove_file(&events)
                .with_context(|| format!("cannot remove {}", events.display()))?;
        }
        if form == Form::Pytest { pytest::prepare(test) } else { Ok(()) }
    }

    fn observe(&self, test: &Loaded, seen: &mut Observations) -> Result<()> {
        if test.spec.form()? == Form::Command {
            return Ok(());
        }
        let session = events::Session::read(&test.layout.events())?;
        if !pytest::shared::observe(test, &session, seen) {
            seen.cases = Some(session.cases());
        }
        Ok(())
    }

    fn conclude(&self, test: &Loaded, grade: Grade) -> Result<()> {
        pytest::shared::publish(test, grade)
    }
}
