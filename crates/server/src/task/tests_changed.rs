//! Which of a task's changes could have made its check easier to pass. It goes by names alone.

use errand_api::FileChange;

const FOLDERS: &[&str] =
    &["test", "tests", "__tests__", "spec", "specs", "testdata", "fixtures", "__snapshots__", "snapshots", "e2e"];
/// Words that mark a file, as in `test_a.py`, `a_test.go`, `a.spec.ts` and `jest.config.js`.
const WORDS: &[&str] = &["test", "tests", "spec", "conftest", "pytest", "jest", "vitest", "nextest", "phpunit", "snap"];
const RUNNERS: &[&str] = &["sh", "bash", "python", "python3", "node", "ruby", "perl"];

pub fn tests_changed(files: &[FileChange], check: Option<&str>) -> Vec<String> {
    let scripts = scripts(check.unwrap_or_default());
    let is_run = |path: &str| scripts.iter().any(|script| std::path::Path::new(path).ends_with(script));
    let paths = files.iter().flat_map(|file| file.from.iter().chain([&file.path]));
    paths.filter(|path| is_test(path) || is_run(path)).cloned().collect()
}

fn is_test(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_in = |list: &[&str], word: &str| list.iter().any(|known| known.eq_ignore_ascii_case(word));
    folders.split('/').any(|folder| is_in(FOLDERS, folder))
        || name.split(['.', '_', '-']).any(|word| is_in(WORDS, word) || word.trim_suffix('s').ends_with("Test"))
}

/// The program or script of each command in a shell line.
fn scripts(check: &str) -> Vec<&str> {
    let is_script = |word: &&str| !(RUNNERS.contains(word) || word.starts_with('-') || word.contains('='));
    let first = check.split(['&', '|', ';', '\n', '(', ')']).filter_map(|one| one.split_whitespace().find(is_script));
    first.map(|word| word.trim_matches(['"', '\'']).trim_prefix("./")).filter(|word| !word.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_told_from_their_lookalikes() {
        for path in ["tests/a.rs", "a_test.go", "test_a.py", "web/a.spec.ts", "src/RetryTest.java", "conftest.py"] {
            assert!(is_test(path), "{path}");
        }
        for path in ["src/latest.rs", "contest/a.rs", "testimony.md", "src/inspect.py"] {
            assert!(!is_test(path), "{path}");
        }
        assert_eq!(scripts("CI=1 ./ci/run && bash -e lint.sh | grep ok a.txt"), ["ci/run", "lint.sh", "grep"]);
    }
}
