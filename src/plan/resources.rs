//! `<RESOURCE:name>`: what CTest has allocated to the test, which it says in environment variables.

use anyhow::{Result, bail, ensure};

use super::role::{self, ProcessRole};
use crate::env::Variables;
use crate::spec::{LoadedSpec, RunMode};
use crate::text::Text;

pub struct Resources<'a> {
    shell: &'a Variables,
    /// How many groups the test has. None if ctest has no resource file.
    groups: Option<usize>,
    /// This rank, and how many there are.
    rank: Option<(usize, usize)>,
    lists_cases: bool,
    is_provisional: bool,
}

impl<'a> Resources<'a> {
    pub fn of(
        test: &LoadedSpec,
        shell: &'a Variables,
        role: ProcessRole,
        is_provisional: bool,
    ) -> Result<Self> {
        let count = shell.get(&"CTEST_RESOURCE_GROUP_COUNT".into());
        let rank = match (role, role::ranks(&test.spec)?) {
            (ProcessRole::Rank { number, .. }, Some(all)) => Some((number as usize, all as usize)),
            _ => None,
        };
        let (groups, lists_cases) =
            (count.and_then(|it| it.lossy().parse().ok()), test.mode == RunMode::Collect);
        Ok(Self { shell, groups, rank, lists_cases, is_provisional })
    }

    pub fn are_allocated(&self) -> bool {
        self.groups.is_some()
    }

    /// The ids, joined by commas.
    pub fn ids(&self, name: &Text) -> Result<Text> {
        let count = match self.groups {
            Some(count) => count.min(self.shell.len()),
            // Cases are listed before ctest allocates anything.
            None if self.lists_cases => return Ok("0".into()),
            None if self.is_provisional => return Ok(Text::new(format!("<RESOURCE:{name}>"))),
            None => bail!(
                "ctest has no resource file; give it --resource-spec-file, or configure with -DCTEST_RESOURCE_SPEC_FILE"
            ),
        };
        // Such as `id:0,slots:2;id:3,slots:1`.
        let of_group = |group: usize| {
            let variable = format!("CTEST_RESOURCE_GROUP_{group}_{}", name.lossy().to_uppercase());
            self.shell.get(&Text::new(variable))
        };
        let mut groups: Vec<&Text> = (0..count).filter_map(of_group).collect();
        ensure!(!groups.is_empty(), "the test's RESOURCE_GROUPS property asks for no {name}");
        if let Some((rank, _)) = self.rank.filter(|&(_, ranks)| ranks == groups.len()) {
            groups = vec![groups[rank]];
        }
        // Two groups may have slots of one device, and CUDA refuses a list that names it twice.
        let mut ids = Vec::new();
        for field in groups.iter().flat_map(|group| group.entries(b";,")) {
            let id = field.bytes().strip_prefix(b"id:").map(Text::from_bytes);
            ids.extend(id.filter(|id| !ids.contains(id)));
        }
        Ok(Text::join(ids, ","))
    }
}
