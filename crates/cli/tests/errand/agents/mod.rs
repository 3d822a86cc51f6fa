//! Agents and conversations: the real programs against the mock model, and stand-ins for what they will not do on cue.

mod configured;
mod stand_ins;
mod suite;

use serde_json::Value;

use crate::support::*;

/// The latest receipt of `t1`, which must come to this outcome.
#[track_caller]
pub fn receipt(world: &World, outcome: &str) -> Value {
    world.errand(&["wait", "t1", "--timeout", "100"]).output();
    let receipt = world.errand(&["result", "t1", "--json"]).output();
    let screen = world.errand(&["read", "t1"]).output().stdout;
    let parsed: Value = serde_json::from_str(&receipt.stdout).unwrap_or_default();
    assert_eq!(parsed["outcome"], outcome, "{}{}\n{screen}", receipt.stdout, receipt.stderr);
    parsed
}

#[track_caller]
pub fn turn(world: &World, prompt: &str, outcome: &str) -> Value {
    world.errand(&["send", "t1", prompt]).ok();
    receipt(world, outcome)
}
