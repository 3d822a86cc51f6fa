//! The ignore rules that a folder takes from the repository around it, when the folder is a project by itself.

use std::fs;
use std::path::Path;

use errand_api::Result;

use crate::disk::{Disk, replace};
use crate::path::RelPath;
use crate::store::Store;

/// A line of a `.gitignore`, as a path from the current folder.
#[derive(Clone, PartialEq)]
struct Rule {
    negated: bool,
    names: Vec<String>,
    only_folders: bool,
}

impl Store {
    /// The store stands in for such a project's repository, so git and each clone find the rules in its excludes.
    pub(super) fn inherit_ignores(&self) -> Result<()> {
        let rules = inherited(&self.project.root).unwrap_or_default();
        let (text, file) = (String::from_iter(rules.iter().map(Rule::line)), self.objects.git_dir.join("info/exclude"));
        if fs::read_to_string(&file).unwrap_or_default() == text { Ok(()) } else { replace(&file, text.as_bytes()) }
    }
}

/// There are none for a folder that the repository ignores as a whole.
fn inherited(root: &Path) -> Option<Vec<Rule>> {
    let top = root.ancestors().find(|folder| folder.join(".git").exists()).filter(|top| *top != root)?;
    // This follows no link, as a sandbox may have made one.
    let read = |folder: &Path, name: &str| {
        let bytes = Disk::open(folder).ok().and_then(|mut disk| disk.read(&RelPath::new(name)).ok()?.into_small());
        let text = String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned();
        Vec::from_iter(text.trim_start_matches('\u{feff}').lines().filter_map(Rule::parse))
    };
    let (mut folder, mut rules) = (top.to_owned(), read(top, ".git/info/exclude"));
    for name in root.strip_prefix(top).ok()? {
        rules.extend(read(&folder, ".gitignore"));
        folder.push(name);
        rules = rules.iter().flat_map(|rule| rule.enter(&name.to_string_lossy())).collect();
        rules.dedup();
        // A rule with nothing left has matched the folder itself, and the last such one decides.
        if rules.extract_if(.., |rule| rule.names.is_empty()).last().is_some_and(|rule| !rule.negated) {
            return None;
        }
    }
    Some(rules)
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        let line = if line.ends_with("\\ ") { line } else { line.trim_end_matches(' ') };
        let path = line.trim_prefix('!').trim_suffix('/');
        let anywhere = (!path.contains('/')).then_some("**");
        let mut names = Vec::from_iter(anywhere.into_iter().chain(path.trim_prefix('/').split('/')).map(String::from));
        // At the end, `**` stands for at least one name.
        names.extend((names.last()? == "**").then(|| "*".into()));
        names.dedup_by(|one, other| one == "**" && other == "**");
        let rule = Self { negated: line.starts_with('!'), names, only_folders: line.ends_with('/') };
        (!path.is_empty() && !line.starts_with('#')).then_some(rule)
    }

    /// What is left of it inside the folder `name`.
    fn enter(&self, name: &str) -> Vec<Self> {
        let rest = Self { names: self.names[1..].into(), ..*self };
        match &*self.names[0] {
            "**" => [self.clone()].into_iter().chain(rest.enter(name)).collect(),
            first if matches(first, name) => vec![rest],
            _ => Vec::new(),
        }
    }

    fn line(&self) -> String {
        let (start, end) = (if self.negated { "!" } else { "" }, if self.only_folders { "/" } else { "" });
        format!("{start}/{}{end}\n", self.names.join("/"))
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    // The library has neither git's backslash nor its `[^…]`.
    let (mut rest, mut pattern) = (pattern.chars(), String::new());
    while let Some(next) = rest.next() {
        match next {
            '\\' => pattern += &glob::Pattern::escape(&String::from_iter(rest.next())),
            '^' if pattern.ends_with('[') => pattern.push('!'),
            '*' if pattern.ends_with('*') => {}
            _ => pattern.push(next),
        }
    }
    glob::Pattern::new(&pattern).is_ok_and(|pattern| pattern.matches(name))
}
