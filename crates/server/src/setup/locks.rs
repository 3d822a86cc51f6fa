//! The files that say what a set-up installs. When one changes, the set-up runs again.

use std::path::Path;

/// Manifests count too: many projects have no lock file, or one that lags behind.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    "Cargo.toml", "rust-toolchain", "rust-toolchain.toml",
    "package.json", "npm-shrinkwrap.json", "pnpm-workspace.yaml", "bun.lockb", "deno.json", "deno.jsonc", ".npmrc",
    ".yarnrc.yml", ".nvmrc", ".node-version",
    "pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "environment.yml", "pixi.toml", "uv.toml", ".python-version",
    "go.mod", "go.sum", "go.work", "Gemfile", ".ruby-version", "composer.json", "mix.exs", "pubspec.yaml",
    "pom.xml", "build.gradle", "build.gradle.kts", "libs.versions.toml", "Directory.Packages.props", "Package.resolved",
    ".tool-versions", "mise.toml", ".mise.toml",
];
const ENDINGS: &[&str] = &[".lock", ".lockfile", "-lock.json", ".lock.json", "-lock.yaml", "-lock.yml", ".csproj"];

/// `path` leads from the project's root. `named` has more files and folders that count.
pub fn is_lock_file(path: &Path, named: &[std::path::PathBuf]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let lists_requirements = name.ends_with(".txt")
        && (name.contains("requirements")
            || name.starts_with("constraints")
            || path.parent().is_some_and(|folder| folder.ends_with("requirements")));
    NAMES.contains(&&*name)
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || name.starts_with("pylock.")
        || lists_requirements
        || named.iter().any(|named| path.starts_with(named))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lock_files_count_at_any_depth_and_sources_do_not() {
        let counts = |path: &str| is_lock_file(Path::new(path), &["patches".into()]);
        for path in ["uv.lock", "web/package-lock.json", "requirements/dev.txt", "dev-requirements.txt", "patches/a"] {
            assert!(counts(path), "{path}");
        }
        for path in ["src/lock.rs", "README.txt", "src/patches/a", "package.json/x"] {
            assert!(!counts(path), "{path}");
        }
    }
}
