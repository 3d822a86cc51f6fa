//! The manual stays true to the code.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let within = |path: PathBuf| match path.is_dir() {
        true if path.ends_with("node_modules") => Vec::new(),
        true => files(&path, extension),
        false => Vec::from_iter(path.extension().is_some_and(|own| own == extension).then(|| path.clone())),
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| within(entry.unwrap().path())).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    let pages = files(&repository().join("docs"), "md").into_iter().chain([repository().join("README.md")]);
    pages.map(|page| (page.clone(), fs::read_to_string(page).unwrap())).collect()
}

#[test]
fn each_test_that_the_manual_names_exists() {
    let sources = ["rs", "ts"].map(|extension| files(&repository().join("crates"), extension)).concat();
    let source: String = sources.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    let is_test = |word: &&str| {
        let (code, rest) = word.split_once('_').unwrap_or_default();
        code.get(1..).is_some_and(|number| number.parse::<u8>().is_ok()) && rest.contains('_') && !rest.contains(' ')
    };
    let pages = pages();
    let named: Vec<_> = pages.iter().flat_map(|(_, text)| text.split('`')).filter(is_test).collect();
    assert!(named.len() > 20);
    let exists = |name| source.contains(&format!("fn {name}(")) || source.contains(&format!("test(\"{name}\""));
    named.iter().for_each(|name| assert!(exists(name), "there is no test {name}"));
}

#[test]
fn each_link_leads_to_a_page_and_its_heading() {
    let anchor = |line: &str| {
        let words = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for (page, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            let is_there = target.exists() && (heading.is_empty() || has_heading(fs::read_to_string(&target).unwrap()));
            assert!(is_there, "{}: {link}", page.display());
        }
    }
}

#[test]
fn the_settings_that_the_manual_shows_are_accepted() {
    let world = World::new();
    let page = fs::read_to_string(repository().join("docs/settings.md")).unwrap();
    world.configure(page.split("```").nth(1).unwrap().strip_prefix("toml").unwrap());
    assert_eq!(world.errand(&["ls", "--json"]).ok(), "[]\n");
}
