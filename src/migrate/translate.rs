//! One test's properties as keywords, or the reason why that would not be safe.

use super::variables::{self, Risk};
use crate::env::typed;
use crate::keywords::{self, Effect, PLACEHOLDERS};
use crate::listfile::{Argument, Command, DeclaredTest, Document};
use crate::pattern::{Dialect, Pattern};
use crate::text::Text;

const PASS: &str = "PASS_REGULAR_EXPRESSION";
const FAIL: &str = "FAIL_REGULAR_EXPRESSION";
/// Commands that cannot change a variable.
const INERT: [&str; 5] =
    ["add_test", "set_tests_properties", "set_property", "message", "proctor_add_execute_test"];

// The keywords that keep CTest's behaviour.
const ANY_FAILURE: &str = "EXIT_CODE 1-255";
const ANY_EXIT: &str = "EXIT_CODE any";
const NO_TIMEOUT: &str = "TIMEOUT 0";
const SANITIZER_REPORTS: &str = "ALLOW_SANITIZER_REPORTS";
const KEEP_LEFTOVERS: &str = "LEFTOVERS keep";

pub struct Translation {
    /// Each is a keyword with its values.
    pub lines: Vec<Vec<u8>>,
    pub lenient: Vec<&'static str>,
}

/// Each property's final values, in the order of first mention.
type Properties<'d> = Vec<(String, Vec<&'d Argument<'d>>)>;

pub fn keywords<'d>(
    document: &Document,
    all: &[DeclaredTest],
    test: &DeclaredTest<'d>,
    call: &Command,
) -> Result<Translation, String> {
    check_context(document, all, test, call)?;
    let mut properties: Properties = Vec::new();
    for setting in &test.settings {
        let name = setting.name.constant().ok_or("a property's name is a variable")?.to_string();
        match properties.iter_mut().find(|(known, _)| *known == name) {
            Some((_, values)) if setting.appends => values.extend(&setting.values),
            Some((_, values)) => values.clone_from(&setting.values),
            None => properties.push((name, setting.values.clone())),
        }
    }
    properties.retain(|(_, values)| values.iter().any(|value| !value.inside.is_empty()));
    let has = |wanted: &str| properties.iter().any(|(name, _)| name == wanted);

    let (mut lines, mut others, mut lenient) = (Vec::new(), Vec::new(), Vec::new());
    for (name, values) in &properties {
        check_values(name, values)?;
        let line = |keyword: &str| {
            [keyword.as_bytes().to_vec()]
                .into_iter()
                .chain(values.iter().map(|value| quoted(value)))
                .collect::<Vec<_>>()
                .join(&b' ')
        };
        match name.as_str() {
            "WILL_FAIL" => match values[0].constant().map(|value| typed::boolean(&value)) {
                Some(Ok(true)) if has(PASS) || has(FAIL) => {
                    return Err("WILL_FAIL inverts its patterns, which no keyword does".into());
                }
                Some(Ok(true)) => lenient.push(ANY_FAILURE),
                Some(Ok(false)) => {}
                _ => return Err("its WILL_FAIL is not a plain boolean".into()),
            },
            "WORKING_DIRECTORY"
                if call.arguments.iter().any(|word| word.inside == name.as_bytes()) =>
            {
                return Err("it has two working directories".into());
            }
            name => match keywords::property(name).map(|it| (it.effect, it.equivalent())) {
                Some((_, Some(keyword))) => lines.push(line(keyword)),
                Some((Effect::Plain, _)) if values.len() == 1 => others.push(line(name)),
                None if keywords::find(name).is_none() => {
                    return Err(format!("{name} is not a property that CTest knows"));
                }
                _ => return Err(format!("its {name} has no equivalent")),
            },
        }
    }
    lenient.extend(has(PASS).then_some(ANY_EXIT));
    lenient.extend((!has("TIMEOUT")).then_some(NO_TIMEOUT));
    lenient.extend([SANITIZER_REPORTS, KEEP_LEFTOVERS]);
    lines.push(format!("{} NO_DEFAULT_LABELS", lenient.join(" ")).into());
    if !others.is_empty() {
        lines.push([b"PROPERTIES ".to_vec(), others.join(&b' ')].concat());
    }
    Ok(Translation { lines, lenient })
}

/// Whether the properties can move up to the call, and mean the same there.
fn check_context(
    document: &Document,
    all: &[DeclaredTest],
    test: &DeclaredTest,
    call: &Command,
) -> Result<(), String> {
    let refuse = |why: &str| Err(why.to_owned());
    if call.arguments.iter().any(|word| word.inside == b"CONFIGURATIONS") {
        return refuse("CONFIGURATIONS has no equivalent");
    }
    if test.is_unclear || test.command.is_empty() {
        return refuse(
            "it is added twice, or has properties that are read back or not plainly set",
        );
    }
    let is_old_form = call.arguments[0].span == test.name.span;
    if is_old_form && test.command.iter().any(|word| word.word().contains("$<")) {
        return refuse("this form of add_test takes a generator expression as plain text");
    }
    let words = test.command.iter().copied().chain(is_old_form.then_some(test.name));
    let words =
        words.map(|word| (word, if word.is_unquoted() { Risk::Unknown } else { Risk::Shown }));
    let values =
        test.settings.iter().flat_map(|setting| &setting.values).map(|value| (*value, Risk::Shown));
    if let Some((word, _)) =
        words.chain(values).find(|(word, too_much)| variables::risk(document, word) >= *too_much)
    {
        return Err(format!("{} may hold a word that would become a keyword", word.word()));
    }
    let mut environment =
        test.values_of("ENVIRONMENT").chain(test.values_of("ENVIRONMENT_MODIFICATION"));
    let is_on_path = !test.command[0].inside.contains(&b'/')
        && !test.command[0].inside.starts_with(b"$<TARGET_FILE");
    if is_on_path
        && environment.any(|value| value.word().split(';').any(|entry| entry.starts_with("PATH=")))
    {
        return refuse("it sets PATH, where Proctor would look for its program and CTest does not");
    }
    let may_be_ours = |other: &&DeclaredTest| {
        other.call.is_none() && (other.name.value().is_none() || test.name.value().is_none())
    };
    if let Some(other) = all.iter().find(may_be_ours) {
        return Err(format!(
            "the properties that are set on {} may be meant for it",
            other.name.word()
        ));
    }
    for setting in &test.settings {
        let between = || {
            document.commands.iter().filter(|other| {
                call.span.end <= other.span.start && other.span.end <= setting.call.span.start
            })
        };
        let has_variables =
            setting.values.iter().chain([&test.name]).any(|value| value.value().is_none());
        if setting.call.blocks != call.blocks {
            return refuse("a property is set under another condition than the test is added");
        } else if between().any(|other| {
            ["return", "break", "continue"].contains(&&*other.name)
                || has_variables && !INERT.contains(&&*other.name)
        }) {
            return refuse("its variables may change between add_test and its properties");
        }
    }

    // A Proctor test follows a skipped or disabled producer, and sets up a fixture of its own name.
    let may_not_run = |other: &DeclaredTest| {
        ["DISABLED", "SKIP_RETURN_CODE", "SKIP_REGULAR_EXPRESSION"]
            .into_iter()
            .any(|name| other.settings_of(name).next().is_some())
    };
    let is_setup = |other: &&DeclaredTest| other.settings_of("FIXTURES_SETUP").next().is_some();
    let names = |other: &DeclaredTest, property| {
        other
            .values_of(property)
            .flat_map(|value| Text::from_bytes(value.inside).list_elements())
            .collect::<Vec<_>>()
    };
    let is_set_up_here =
        |fixture: &Text| all.iter().any(|other| names(other, "FIXTURES_SETUP").contains(fixture));
    let required = names(test, "FIXTURES_REQUIRED");
    if !required.is_empty()
        && (all.iter().filter(is_setup).any(may_not_run) || !required.iter().all(is_set_up_here))
    {
        return refuse(
            "a producer of its fixtures may be skipped or disabled, and Proctor would then skip this test too",
        );
    }
    let own = Text::from_bytes(test.name.inside);
    if !names(test, "FIXTURES_SETUP").contains(&own)
        && all.iter().any(|other| names(other, "FIXTURES_REQUIRED").contains(&own))
    {
        return refuse("another test requires a fixture of its name, which it would then set up");
    }
    Ok(())
}

fn check_values(name: &str, values: &[&Argument]) -> Result<(), String> {
    let pieces = || {
        values.iter().filter_map(|value| value.constant()).flat_map(|value| value.list_elements())
    };
    // Text outside any variable or expression: with none, the value may turn out empty.
    let is_surely_there = |value: &&Argument| match value.constant() {
        Some(text) => !text.list_elements().is_empty(),
        None => {
            value.inside.first().is_some_and(|byte| !b"$;".contains(byte))
                || value.inside.last().is_some_and(|byte| !b"}>;".contains(byte))
        }
    };
    let problem = match name {
        PASS if !values.iter().any(is_surely_there) => {
            "may be empty, and only then does the exit status count"
        }
        _ if name.ends_with("_REGULAR_EXPRESSION")
            && !pieces().all(|piece| {
                Pattern::new(piece.bytes(), Dialect::CMake).is_ok_and(|p| !p.has_colour_escape())
            }) =>
        {
            "is invalid, or looks for colour escapes"
        }
        _ if name.starts_with("ENVIRONMENT")
            && values.iter().any(|value| value.word().contains("LD_PRELOAD")) =>
        {
            "sets LD_PRELOAD; move that to PRELOAD by hand"
        }
        "ENVIRONMENT" if pieces().any(|piece| piece.split_assignment().is_none()) => {
            "has an entry that is not NAME=value"
        }
        "TIMEOUT"
            if pieces().any(|piece| {
                !piece.bytes().iter().all(|&byte| byte.is_ascii_digit() || byte == b'.')
            }) =>
        {
            "is not a plain number"
        }
        "SKIP_RETURN_CODE" if pieces().any(|piece| piece.lossy().parse::<u8>().is_err()) => {
            "is not an exit code"
        }
        "TIMEOUT" | "WORKING_DIRECTORY" | "DISABLED" | "SKIP_RETURN_CODE" if values.len() > 1 => {
            "has several values"
        }
        _ => return Ok(()),
    };
    Err(format!("its {name} {problem}"))
}

/// A property's value. An unquoted variable that turned out empty would leave a keyword without
/// one.
fn quoted(value: &Argument) -> Vec<u8> {
    let text = literally(value);
    if value.is_unquoted() && value.value().is_none() && !value.raw.contains(&b'"') {
        [b"\"", &text[..], b"\""].concat()
    } else {
        text
    }
}

/// The word, written so that Proctor takes it for neither a keyword nor a placeholder.
pub fn literally(word: &Argument) -> Vec<u8> {
    let text = word.word();
    if variables::is_like_a_keyword(&text) {
        return format!("$<1:{text}>").into();
    }
    // By how they start, since a variable or an expression may complete one.
    let starts = PLACEHOLDERS.iter().flat_map(|placeholder| {
        let ends = [(placeholder.stands_alone, '>'), (placeholder.takes_argument, ':')];
        ends.into_iter()
            .filter(|&(is_valid, _)| is_valid)
            .map(|(_, end)| format!("{}{end}", placeholder.name))
    });
    let escape = |text: Text, start: String| {
        text.replace(format!("<{start}").as_bytes(), format!("<LT>{start}").as_bytes())
    };
    starts.fold(Text::from_bytes(word.raw), escape).bytes().to_vec()
}

/// What a test gains once a keyword that keeps CTest's behaviour is removed from it.
pub fn gain_without(keyword: &str) -> &'static str {
    match keyword {
        ANY_FAILURE => {
            "tell a crash or a missing program from the expected failure, with WILL_FAIL in its place"
        }
        ANY_EXIT => "check the exit status as well as the pass patterns",
        NO_TIMEOUT => "get a limit of 60 s",
        SANITIZER_REPORTS => "fail on a sanitizer's report",
        KEEP_LEFTOVERS => "end the processes that the test leaves running",
        _ => "apply Proctor's own rule",
    }
}
