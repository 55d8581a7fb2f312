//! `<OUTPUT_DIR>`, `<ENV:NAME>` and the other placeholders. Any other text passes through.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::producers::Producers;
use crate::spec::{Layout, LoadedSpec};
use crate::text::Text;

enum Placeholder {
    LessThan,
    OutputDir(Option<Text>),
    Log(Option<Text>),
    Env(Text),
    Rank,
    Pid,
    Port(Text),
    /// Known, but with no value here. Holds the reason.
    Unavailable(&'static str),
}

impl Placeholder {
    fn parse(inside: &[u8]) -> Option<Self> {
        let mut parts = inside.splitn(2, |&byte| byte == b':');
        Some(match (parts.next()?, parts.next().map(Text::from_bytes)) {
            (b"LT", None) => Self::LessThan,
            (b"OUTPUT_DIR", test) => Self::OutputDir(test),
            (b"LOG", test) => Self::Log(test),
            (b"ENV", Some(name)) => Self::Env(name),
            (b"RANK", None) => Self::Rank,
            (b"PID", None) => Self::Pid,
            (b"PORT", Some(name)) => Self::Port(name),
            (b"MATRIX", Some(_)) => Self::Unavailable("this test has no matrix"),
            _ => return None,
        })
    }
}

pub struct Filled {
    pub text: Text,
    pub had_placeholder: bool,
}

fn substitute(
    text: &Text,
    mut value_of: impl FnMut(Placeholder) -> Result<Text>,
) -> Result<Filled> {
    let (mut filled, mut had_placeholder) = (Vec::new(), false);
    let mut rest = text.bytes();
    while let Some(open) = memchr::memchr(b'<', rest) {
        filled.extend_from_slice(&rest[..open]);
        rest = &rest[open + 1..];
        let close = memchr::memchr2(b'<', b'>', rest).filter(|&close| rest[close] == b'>');
        let Some((close, placeholder)) =
            close.and_then(|close| Some((close, Placeholder::parse(&rest[..close])?)))
        else {
            filled.push(b'<');
            continue;
        };
        if let Placeholder::LessThan = placeholder {
            filled.push(b'<');
        } else {
            let inside = String::from_utf8_lossy(&rest[..close]);
            let value = value_of(placeholder).with_context(|| {
                format!("<{inside}> has no value (for the text itself write <LT>{inside}>)")
            })?;
            filled.extend_from_slice(value.bytes());
            had_placeholder = true;
        }
        rest = &rest[close + 1..];
    }
    filled.extend_from_slice(rest);
    Ok(Filled { text: Text::from_bytes(filled), had_placeholder })
}

pub fn fill_pattern(pattern: &Text) -> Result<Text> {
    Ok(substitute(pattern, |_| bail!("placeholders are not filled in within a pattern"))?.text)
}

pub struct Placeholders<'a> {
    test: &'a LoadedSpec,
    producers: &'a Producers,
    rank: Option<Text>,
    pub variables_read: Vec<(Text, Text)>,
    pub logs_read: Vec<PathBuf>,
}

impl<'a> Placeholders<'a> {
    pub fn new(test: &'a LoadedSpec, producers: &'a Producers, rank: Option<Text>) -> Self {
        Self { test, producers, rank, variables_read: Vec::new(), logs_read: Vec::new() }
    }

    pub fn fill(
        &mut self,
        text: &Text,
        variable: &mut dyn FnMut(&Text) -> Option<Text>,
    ) -> Result<Filled> {
        if !self.test.spec.policy().expands_placeholders() {
            return Ok(Filled { text: text.clone(), had_placeholder: false });
        }
        substitute(text, |placeholder| match placeholder {
            Placeholder::LessThan => Ok("<".into()),
            Placeholder::OutputDir(test) => Ok(Text::new(self.layout(test.as_ref())?.output_dir())),
            Placeholder::Log(None) if self.rank.is_some() && self.test.spec.validates.is_none() => {
                let name = Text::join(self.rank.iter().cloned().chain([".log".into()]), "");
                Ok(Text::new(self.test.layout.ranks().join(name.path())))
            }
            Placeholder::Log(test) => {
                let log = self.layout(test.as_ref())?.log();
                self.logs_read.push(log.clone());
                Ok(Text::new(log))
            }
            Placeholder::Env(name) => {
                let value = variable(&name).with_context(|| format!("{name} is not set"))?;
                self.variables_read.push((name, value.clone()));
                Ok(value)
            }
            Placeholder::Rank => self.rank.clone().context("this test has no RANKS"),
            Placeholder::Pid if self.test.pid == Some(0) => Ok("<PID>".into()),
            Placeholder::Pid => {
                Ok(Text::new(self.test.pid.context("this is not a DURING step")?.to_string()))
            }
            Placeholder::Port(name) => {
                let port = self
                    .test
                    .ports
                    .get(&*name.lossy())
                    .context("a port's name must be plain text")?;
                Ok(Text::new(port.to_string()))
            }
            Placeholder::Unavailable(why) => bail!(why),
        })
    }

    pub fn output_dir(&self) -> Option<PathBuf> {
        self.layout(None).ok().map(Layout::output_dir)
    }

    fn layout(&self, named: Option<&Text>) -> Result<&'a Layout> {
        match (named, &self.test.spec.validates) {
            (Some(name), _) => self.producers.named(name),
            (None, Some(name)) => self.producers.main(name),
            (None, None) => Ok(&self.test.layout),
        }
    }
}
