//! Names for the hosts that a package manager needs.

use errand_api::{HostRule, Result};

/// `registries` stands for all of these.
const REGISTRIES: &[(&str, &[&str])] = &[
    ("npm", &["registry.npmjs.org:443", "registry.yarnpkg.com:443", "repo.yarnpkg.com:443"]),
    ("jsr", &["jsr.io:443", "npm.jsr.io:443"]),
    ("crates", &["crates.io:443", "index.crates.io:443", "static.crates.io:443"]),
    ("pypi", &["pypi.org:443", "files.pythonhosted.org:443"]),
    ("go", &["proxy.golang.org:443", "sum.golang.org:443"]),
    ("conda", &["conda.anaconda.org:443", "repo.anaconda.com:443"]),
    ("maven", &["repo.maven.apache.org:443", "repo1.maven.org:443"]),
    ("gradle", &["plugins.gradle.org:443", "plugins-artifacts.gradle.org:443", "services.gradle.org:443"]),
    ("rubygems", &["rubygems.org:443", "index.rubygems.org:443"]),
    ("nuget", &["api.nuget.org:443", "globalcdn.nuget.org:443"]),
];

/// Anyone can upload to GitHub, so it is allowed only by its own name.
const GITHUB: &[&str] =
    &["github.com:443", "api.github.com:443", "codeload.github.com:443", "*.githubusercontent.com:443"];

/// Parses host patterns and the names of presets.
pub fn expand(patterns: &[String]) -> Result<Vec<HostRule>> {
    let mut rules = Vec::new();
    for pattern in patterns.iter().map(|pattern| pattern.trim()) {
        let presets = REGISTRIES.iter().filter(|(name, _)| pattern == *name || pattern == "registries");
        let mut hosts: Vec<&str> = presets.flat_map(|(_, hosts)| hosts.iter().copied()).collect();
        match pattern {
            "github" => hosts.extend(GITHUB),
            _ if hosts.is_empty() => hosts.push(pattern),
            _ => {}
        }
        for host in hosts {
            rules.push(host.parse()?);
        }
    }
    let mut seen = std::collections::HashSet::new();
    rules.retain(|rule: &HostRule| seen.insert(rule.clone()));
    Ok(rules)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn presets_expand_once_and_other_words_are_hosts() {
        let expand = |patterns: &[&str]| expand(&patterns.iter().map(|p| p.to_string()).collect::<Vec<_>>());
        let shown: Vec<_> = expand(&["pypi", "db", "pypi.org:443"]).unwrap().iter().map(|r| r.to_string()).collect();
        assert_eq!(shown, ["pypi.org:443", "files.pythonhosted.org:443", "db"]);
        let all = expand(&["registries"]).unwrap();
        assert!(expand(&["npm", "crates"]).unwrap().iter().all(|rule| all.contains(rule)));
        assert!(!expand(&["github"]).unwrap().iter().any(|rule| all.contains(rule)));
        assert!(expand(&["npm", "https://a.test"]).is_err());
    }
}
