//! `proctor explain`.

use anyhow::Result;

use super::common::{Tree, print, print_json};
use crate::explain::{self, Explanation, Forecast};
use crate::spec::{self, Form, Layout};
use crate::verdict::Status;
use crate::{plan, run, validate};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  proctor explain ring\n  proctor explain ring --shell > rerun.sh"
)]
pub struct Arguments {
    /// A test's name, or the path of a spec
    test: String,
    #[command(flatten)]
    tree: Tree,
    /// Print a script that reruns the test without Proctor
    #[arg(long)]
    shell: bool,
    /// Print JSON
    #[arg(long, conflicts_with = "shell")]
    json: bool,
}

pub fn main(arguments: &Arguments) -> Result<Status> {
    let (call, errand) = arguments.tree.find(&arguments.test)?;
    let mut test = spec::load(&Layout::of(&call.spec), call.config.as_deref())?.on(&errand);
    let producers = plan::producers(&test)?;
    run::assign_ports(&mut test, &producers)?;
    let forecast = Forecast::new(&test, &producers)?;
    if arguments.shell {
        if test.spec.form()? == Form::Pytest {
            validate::pytest::write_driver(&test)?;
        }
        print(explain::script(&test, &forecast)?)?;
    } else {
        let explanation = Explanation::new(&test, &forecast, &producers);
        if arguments.json { print_json(&explanation)? } else { print(explanation.to_string())? }
    }
    Ok(Status::Code(0))
}
