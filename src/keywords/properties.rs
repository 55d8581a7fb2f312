//! CTest's test properties, and what each means for a test that Proctor runs.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// CTest acts on it, and a keyword of the same name sets it.
    Schedules,
    /// CTest acts on it, and `PROPERTIES` sets it.
    Plain,
    /// CTest would apply it to Proctor instead of the command. So it moves into the spec, under the
    /// keyword of the same name.
    Amends,
    /// As [`Self::Amends`], for a keyword that people take for a property. CTest ignores it.
    Mistaken,
    /// CTest would apply it to Proctor, and no keyword means the same.
    Unsupported,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Property {
    pub name: &'static str,
    pub effect: Effect,
}

impl Property {
    /// Whether a Proctor test must not keep it as a property.
    pub fn overrules(&self) -> bool {
        !matches!(self.effect, Effect::Schedules | Effect::Plain)
    }

    /// The keyword that means exactly what the property means under plain CTest.
    pub fn equivalent(&self) -> Option<&'static str> {
        match self.effect {
            // Under CTest the test's variables beat the shell's.
            Effect::Amends if self.name == "ENVIRONMENT" => Some("OWNED_ENVIRONMENT"),
            Effect::Amends | Effect::Schedules => Some(self.name),
            Effect::Plain | Effect::Mistaken | Effect::Unsupported => None,
        }
    }
}

macro_rules! properties {
    ($($effect:ident: $($name:ident)*;)*) => {
        &[$($(Property { name: stringify!($name), effect: Effect::$effect }),*),*]
    };
}

pub static PROPERTIES: &[Property] = properties! {
    Schedules: LABELS DEPENDS DISABLED FIXTURES_SETUP FIXTURES_REQUIRED FIXTURES_CLEANUP;
    Plain: ATTACHED_FILES ATTACHED_FILES_ON_FAIL COST GENERATED_RESOURCE_SPEC_FILE MEASUREMENT
        PROCESSORS PROCESSOR_AFFINITY REQUIRED_FILES RESOURCE_GROUPS RESOURCE_LOCK RUN_SERIAL;
    Amends: PASS_REGULAR_EXPRESSION FAIL_REGULAR_EXPRESSION SKIP_REGULAR_EXPRESSION SKIP_RETURN_CODE
        WILL_FAIL TIMEOUT ENVIRONMENT ENVIRONMENT_MODIFICATION WORKING_DIRECTORY;
    Mistaken: REQUIRE_REGULAR_EXPRESSION EXIT_CODE OUTPUTS;
    Unsupported: TIMEOUT_AFTER_MATCH TIMEOUT_SIGNAL_NAME TIMEOUT_SIGNAL_GRACE_PERIOD;
};

pub fn property(name: impl AsRef<[u8]>) -> Option<&'static Property> {
    PROPERTIES.iter().find(|property| property.name.as_bytes() == name.as_ref())
}
