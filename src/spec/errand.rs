//! One spec may serve several runs, each in a directory of its own.

use super::{Layout, Loaded};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Errand {
    /// The test as it is written.
    #[default]
    Whole,
    /// Only find out which cases there are.
    Collect,
    /// Only the case with this key.
    Case(String),
    /// Stop the service.
    Stop,
}

impl Errand {
    /// The key that stands for every case.
    pub const ALL_CASES: &str = "all";
}

impl Layout {
    pub fn on(&self, errand: &Errand) -> Self {
        let home = match errand {
            Errand::Whole => self.home.clone(),
            Errand::Stop => self.home.join("stop"),
            Errand::Collect => self.home.join("discovery"),
            Errand::Case(key) => self.home.join("cases").join(key),
        };
        Self { home, spec: self.spec.clone() }
    }
}

impl Loaded {
    pub fn on(mut self, errand: &Errand) -> Self {
        (self.layout, self.errand) = (self.layout.on(errand), errand.clone());
        let only_collects = self.only_collects();
        let spec = &mut self.spec;
        if *errand != Errand::Whole {
            // Cases run side by side, and would delete each other's.
            (spec.outputs, spec.stdout_file, spec.stderr_file) = Default::default();
        }
        if only_collects {
            (spec.will_fail, spec.exit_code, spec.exit_signal) = Default::default();
            (spec.pass_regular_expression, spec.require_regular_expression) = Default::default();
            (spec.fail_regular_expression, spec.skip_regular_expression) = Default::default();
        }
        match errand {
            Errand::Whole | Errand::Stop => {}
            Errand::Collect => spec.ctest_timeout = None,
            Errand::Case(_) => self.name = spec.case_tests.prefix.clone(),
        }
        self
    }

    /// Where each case runs by itself, the shared test only checks that the list is right.
    pub fn only_collects(&self) -> bool {
        self.errand == Errand::Collect || self.errand == Errand::Whole && self.spec.isolate_cases
    }
}
