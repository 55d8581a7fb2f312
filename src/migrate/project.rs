//! All of a project's CMake files, and where in them a call stands and runs.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::files;
use crate::listfile::{self, Argument, Command, Document, Lines};

pub struct File<'d> {
    pub path: &'d Path,
    pub document: &'d Document<'d>,
    /// False for a file that is read only for what it says about the others.
    pub may_edit: bool,
}

/// One call, by the number of its file and its own number in that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    pub file: usize,
    pub index: usize,
}

impl Site {
    pub fn at(self, index: usize) -> Self {
        Self { index, ..self }
    }
}

/// Source directories, each by the number of its `CMakeLists.txt`.
type Directories = Rc<BTreeSet<usize>>;

pub struct Project<'d> {
    pub files: Vec<File<'d>>,
    /// Each file's directory, with no link or `..` in it.
    pub homes: Vec<PathBuf>,
    lines: Vec<OnceCell<Lines>>,
    /// By the command's name, in order.
    calls: HashMap<&'d str, Vec<Site>>,
    /// The names of the project's own functions and macros.
    routines: HashSet<String>,
    /// By file, and by the routine within it.
    directories: RefCell<HashMap<(usize, Option<Site>), Directories>>,
}

impl<'d> Project<'d> {
    pub fn new(files: Vec<File<'d>>) -> Self {
        let mut calls: HashMap<&str, Vec<Site>> = HashMap::new();
        let mut routines = HashSet::new();
        for (file, File { document, .. }) in files.iter().enumerate() {
            for (index, command) in document.commands.iter().enumerate() {
                calls.entry(&command.name).or_default().push(Site { file, index });
                routines.extend(routine_name(command));
            }
        }
        let home = |file: &File| {
            let path = std::path::absolute(file.path).unwrap_or_default();
            files::resolve(path.parent().unwrap_or(&path))
        };
        let (homes, lines) = files.iter().map(|file| (home(file), OnceCell::new())).unzip();
        Self { files, homes, lines, calls, routines, directories: RefCell::default() }
    }

    pub fn command(&self, site: Site) -> &'d Command<'d> {
        &self.files[site.file].document.commands[site.index]
    }

    pub fn line(&self, site: Site) -> usize {
        let find = || Lines::of(self.files[site.file].document.source);
        self.lines[site.file].get_or_init(find).number(self.command(site).span.start)
    }

    pub fn sites(&self) -> impl Iterator<Item = Site> {
        self.files.iter().enumerate().flat_map(|(file, File { document, .. })| {
            (0..document.commands.len()).map(move |index| Site { file, index })
        })
    }

    pub fn calls(&self, name: &str) -> &[Site] {
        self.calls.get(name).map_or(&[], Vec::as_slice)
    }

    /// Each call of the command, as its arguments.
    pub fn arguments_of(&self, name: &str) -> impl Iterator<Item = &'d [Argument<'d>]> {
        self.calls(name).iter().map(|&site| &self.command(site).arguments[..])
    }

    /// Whether one of the commands is called after `from` and before `to`.
    pub fn has_call_between(&self, names: &[&str], from: Site, to: Site) -> bool {
        names.iter().any(|name| !between(self.calls(name), from, to, |site| *site).is_empty())
    }

    pub fn defines(&self, routine: &str) -> bool {
        self.routines.contains(routine)
    }

    pub fn is_in_list_file(&self, site: Site) -> bool {
        listfile::is_list_file(self.files[site.file].path)
    }

    /// The calls that open the blocks around it, outermost first.
    pub fn blocks(&self, site: Site) -> impl DoubleEndedIterator<Item = Site> + use<'d> {
        self.command(site).blocks.iter().map(move |&index| site.at(index))
    }

    /// The function or macro that it stands in.
    pub fn routine(&self, site: Site) -> Option<Site> {
        self.blocks(site).rfind(|&block| routine_name(self.command(block)).is_some())
    }

    pub fn callers(&self, routine: Site) -> &[Site] {
        self.calls(&routine_name(self.command(routine)).unwrap_or_default())
    }

    pub fn is_loop(&self, block: Site) -> bool {
        matches!(self.command(block).name.as_str(), "foreach" | "while")
    }

    /// Whether `earlier` has run whenever `later` runs, in the same call of their routine.
    pub fn dominates(&self, earlier: Site, later: Site) -> bool {
        earlier.file == later.file
            && earlier < later
            && self.command(later).blocks.starts_with(&self.command(earlier).blocks)
            && self.routine(earlier) == self.routine(later)
    }

    /// The last call that can run after `from` and before `site`: a loop that only `site` is in
    /// brings the calls below it too.
    pub fn reach(&self, from: Option<Site>, site: Site) -> Site {
        let mut loops = self.blocks(site).filter(|&block| self.is_loop(block));
        let Some(outermost) = loops.find(|&block| Some(block) > from) else { return site };
        let (commands, depth) =
            (&self.files[site.file].document.commands, self.command(outermost).blocks.len());
        let inside = |command: &Command| command.blocks.get(depth) == Some(&outermost.index);
        site.at(site.index + commands[site.index..].partition_point(inside))
    }

    /// False where the order in their file shows that `later` cannot run after `earlier`.
    pub fn may_run_after(&self, earlier: Site, later: Site) -> bool {
        earlier.file != later.file
            || self.routine(earlier).or(self.routine(later)).is_some()
            || earlier < self.reach(None, later)
    }

    /// Whether it stands in a loop, or in a routine that may be called more than once.
    pub fn may_repeat(&self, site: Site) -> bool {
        let is_in_loop = |site| self.blocks(site).any(|block| self.is_loop(block));
        let is_once = |call: Site| !is_in_loop(call) && self.routine(call).is_none();
        let callers = self.routine(site).map(|routine| self.callers(routine));
        is_in_loop(site) || callers.is_some_and(|it| !matches!(it, &[only] if is_once(only)))
    }

    /// The branch before this `else` or `elseif`.
    pub fn previous_branch(&self, branch: Site) -> Option<Site> {
        let command = self.command(branch);
        let before = branch.index.checked_sub(1).filter(|_| command.name.starts_with("else"))?;
        let inside = self.command(branch.at(before)).blocks.get(command.blocks.len());
        Some(branch.at(inside.copied().unwrap_or(before)))
    }

    /// Whether they stand in different branches of one `if`.
    pub fn exclude_each_other(&self, a: Site, b: Site) -> bool {
        let parting = self.blocks(a.min(b)).zip(self.blocks(a.max(b))).find(|(a, b)| a != b);
        parting.is_some_and(|(first, last)| {
            std::iter::successors(Some(last), |&it| self.previous_branch(it)).any(|it| it == first)
        })
    }

    /// Whether the two calls may run in one directory, and so be about one test.
    pub fn may_share_directory(&self, a: Site, b: Site) -> bool {
        a.file == b.file || !self.directories(a).is_disjoint(&self.directories(b))
    }

    fn directories(&self, site: Site) -> Directories {
        let key = (site.file, self.routine(site));
        if let Some(known) = self.directories.borrow().get(&key) {
            return known.clone();
        }
        let (mut found, mut seen, mut pending) = (BTreeSet::new(), HashSet::new(), vec![site]);
        while let Some(site) = pending.pop() {
            match self.routine(site) {
                routine if !seen.insert((site.file, routine)) => {}
                Some(routine) => pending.extend(self.callers(routine)),
                None if self.is_in_list_file(site) => _ = found.insert(site.file),
                None => pending.extend(self.includers(site.file)),
            }
        }
        self.directories.borrow_mut().entry(key).or_insert(Rc::new(found)).clone()
    }

    /// Whether it stands in a `.cmake` file that the project's directories do not run.
    pub fn is_never_included(&self, site: Site) -> bool {
        self.routine(site).is_none()
            && self.directories(site).is_empty()
            && self.files.iter().any(|file| listfile::is_list_file(file.path))
    }

    /// The one call that enters the file, the one that enters that call's file, and so on, as far
    /// as each is sure. A file that calls `project` may also be configured by itself.
    pub fn entries(&self, mut file: usize) -> Vec<Site> {
        let mut entries = Vec::new();
        while self.calls("project").iter().all(|site| site.file != file) {
            let found: Vec<Site> = match listfile::is_list_file(self.files[file].path) {
                true => self.adders(file).collect(),
                false => self.includers(file).collect(),
            };
            let [entry] = found[..] else { break };
            let is_sure =
                self.routine(entry).is_none() && !self.last_component(entry).contains('}');
            if !is_sure || entries.contains(&entry) {
                break;
            }
            entries.push(entry);
            file = entry.file;
        }
        entries
    }

    /// The `add_subdirectory` calls that name the file's directory.
    fn adders(&self, file: usize) -> impl Iterator<Item = Site> {
        self.calls("add_subdirectory").iter().copied().filter(move |&site| {
            let path = self.first_word(site);
            let path = path.trim_start_matches("${CMAKE_CURRENT_SOURCE_DIR}/");
            self.is_in_list_file(site)
                && files::normalize(&self.homes[site.file].join(path)) == self.homes[file]
        })
    }

    /// The `include` calls that name the file, or whose variable may.
    fn includers(&self, file: usize) -> impl Iterator<Item = Site> {
        let stem = self.files[file].path.file_stem().map(OsStr::to_string_lossy);
        self.calls("include").iter().copied().filter(move |&site| {
            let name = self.last_component(site);
            name.contains('}') || Some(name.trim_end_matches(".cmake")) == stem.as_deref()
        })
    }

    fn first_word(&self, site: Site) -> String {
        self.command(site).arguments.first().map(|it| it.word().into()).unwrap_or_default()
    }

    fn last_component(&self, site: Site) -> String {
        self.first_word(site).rsplit('/').next().unwrap_or_default().into()
    }
}

fn routine_name(command: &Command) -> Option<String> {
    let name = command.arguments.first();
    let name = name.filter(|_| matches!(command.name.as_str(), "function" | "macro"))?;
    Some(name.word().to_ascii_lowercase())
}

/// Of items in the order of their sites, those after `from` and before `to`.
pub fn between<T>(items: &[T], from: Site, to: Site, site: impl Fn(&T) -> Site) -> &[T] {
    let rest = &items[items.partition_point(|item| site(item) <= from)..];
    &rest[..rest.partition_point(|item| site(item) < to)]
}
