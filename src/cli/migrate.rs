//! `proctor migrate`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;

use super::common::{print, print_json};
use super::progress::progress;
use crate::migrate::{self, TestConversion};
use crate::verdict::Status;
use crate::{files, listfile};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  proctor migrate tests\n  proctor migrate tests/CMakeLists.txt --write"
)]
pub struct Arguments {
    /// CMake files or source directories
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Change the files, in place of printing a diff
    #[arg(long)]
    write: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: &Arguments) -> Result<Status> {
    let paths = arguments
        .paths
        .iter()
        .map(|path| listfile::find(path, &[]))
        .collect::<Result<Vec<_>>>()?
        .concat();
    // Every file is read before any is written, so that an error leaves them all as they were.
    let migrations =
        progress(&paths).map(|path| migrate::migrate(path)).collect::<Result<Vec<_>>>()?;
    let mut diff = Vec::new();
    for (path, migration) in
        paths.iter().zip(&migrations).filter(|(_, migration)| migration.after != migration.before)
    {
        diff.extend(migration.diff(path));
        if arguments.write {
            files::rewrite(path, &mut &migration.after[..])
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
    }

    let conversions: Vec<&TestConversion> =
        migrations.iter().flat_map(|migration| &migration.conversions).collect();
    if arguments.json {
        print_json(&json!({ "tests": conversions, "diff": String::from_utf8_lossy(&diff) }))?;
        return Ok(Status::Code(0));
    }
    print(if arguments.write { Vec::new() } else { diff })?;
    for TestConversion { file, line, test, left_alone, lenient } in conversions {
        let what = match left_alone {
            Some(why) => format!("left alone: {why}"),
            None => lenient.iter().fold(
                "converted. These keep CTest's behaviour:".into(),
                |text, keyword| {
                    format!("{text}\n  {keyword}: remove it to {}", migrate::gain_without(keyword))
                },
            ),
        };
        _ = writeln!(std::io::stderr(), "{}:{line}: {test}: {what}", file.display());
    }
    Ok(Status::Code(0))
}
