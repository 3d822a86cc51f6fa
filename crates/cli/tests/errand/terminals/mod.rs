//! Terminals without tasks.

mod attach;
mod bounds;
mod families;
mod files;
mod input;
mod status;
mod survival;
mod waiting;

use serde_json::Value;

use crate::support::*;

/// Turns off line editing and echo, and then says so.
const RAW: &str = r"stty raw -echo; printf 'ready\r\n'";

/// Runs a program with these flags, and gives its id.
fn start(world: &World, flags: &[&str], command: &[&str]) -> String {
    world.errand(&[&["run"], flags, &["--"], command].concat()).ok().trim().into()
}

/// Runs a script, and returns once it has printed `ready`.
fn ready(world: &World, script: &str) -> String {
    let id = world.run(script);
    world.wait_for(&id, "ready");
    id
}

/// A real bash at its prompt, which marks prompts and commands with OSC 133.
fn bash(world: &World) -> String {
    world.write("rc", r"PS1='\[\e]133;D\a\e]133;A\a\]$ \[\e]133;B\a\]'; PS0='\e]133;C\a'");
    let id = start(world, &[], &["bash", "--rcfile", "rc"]);
    wait(world, &[&id, "--status", "idle"]).ok();
    id
}

fn viewer(world: &World, args: &[&str]) -> Outer {
    let mut outer = Outer::new(80, 24);
    outer.start(world, &[&["attach"], args].concat());
    outer
}

fn wait(world: &World, args: &[&str]) -> Call {
    world.errand(&[&["wait", "--timeout", "100"], args].concat())
}

fn read_all(world: &World, id: &str) -> String {
    world.errand(&["read", id, "--all"]).ok()
}

fn keys(world: &World, id: &str, keys: &[&str]) {
    world.errand(&[&["keys", id], keys].concat()).ok();
}

fn listed(world: &World, flags: &[&str]) -> Vec<String> {
    let list = world.errand(&[&["ls", "--json"], flags].concat()).json();
    list.as_array().unwrap().iter().map(|terminal| text(&terminal["id"]).into()).collect()
}

fn events(world: &World, flags: &[&str]) -> Vec<Value> {
    let lines = world.errand(&[&["events", "--json"], flags].concat()).ok();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn file_becomes(world: &World, path: &str, content: &str) {
    let read = || std::fs::read_to_string(world.project.join(path)).unwrap_or_default();
    eventually(&format!("{content:.80?} in {path}"), || read().len() >= content.len());
    assert!(read() == content, "{:.300?} is not {content:.300?}", read());
}
