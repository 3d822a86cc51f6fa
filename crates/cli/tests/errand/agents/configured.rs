//! Agents that `config.toml` defines.

use super::{receipt, turn};
use crate::support::*;

#[test]
fn a_plain_command_is_an_agent() {
    let world = World::with_repository(&[]);
    world.configure(
        r#"
        [agents.piped]
        command = ["cat"]
        [agents.mine]
        command = ["sh", "-c", 'echo noise >&2; printf "%s|" "$@"', "sh", "{prompt}"]
        model_args = ["-m", "{model}"]
        resume_args = ["--continue"]
        "#,
    );
    let prompt = "$(touch x) {model}\r\n\t'é'";
    world.errand(&["do", "mine", prompt, "--model", "big", "--bg"]).ok();
    assert_eq!(receipt(&world, "done")["answer"], format!("{prompt}|-m|big|"));
    assert_eq!(world.errand(&["do", "piped", prompt, "--json"]).json()["answer"], prompt);
    has(&world.errand(&["do", "piped", prompt, "--model", "big"]).fails(2), "takes no --model");
    has(&world.errand(&["do", "nobody", prompt]).fails(2), "mine, piped");
    world.configure("");
    assert_eq!(turn(&world, "more", "done")["answer"], "more|-m|big|--continue|");
}

#[test]
fn an_added_agent_that_fails_has_its_reason_in_the_cause() {
    let world = World::with_repository(&[]);
    for acp in [false, true] {
        let name = format!("acp-{acp}");
        world.configure(&format!(
            "[agents.{name}]\ncommand = ['sh', '-c', 'echo sign in first >&2; exit 9']\nacp = {acp}"
        ));
        has(text(&world.errand(&["do", &name, "hello", "--json"]).output().json()["cause"]), "sign in first");
    }
}

#[test]
fn an_agent_joins_through_acp() {
    let mut world = World::with_repository(&[]);
    let model = Model::start(&mut world);
    world.set("GEMINI_API_KEY", KEY);
    world.write(".gemini/settings.json", r#"{ "security": { "auth": { "selectedType": "gemini-api-key" } } }"#);
    world.configure(
        "[agents.other]\ncommand = ['gemini', '--acp', '-m', 'gemini-mock']\nacp = true\nprovider = 'google'",
    );
    let prompt = "MOCK_RUN touch made\nMOCK_TEXT a long answer, which comes in several pieces ✓";
    world.errand(&["do", "other", prompt, "--bg", "--env", "GEMINI_CLI_TRUST_WORKSPACE=true"]).ok();
    let blocked = receipt(&world, "blocked");
    let cause = text(&blocked["cause"]);
    let allow = cause.lines().find(|line| line.ends_with(". Allow")).expect(cause);
    world.errand(&["keys", "t1", &allow.trim()[..1], "Enter"]).ok();
    world.errand(&["wait", "t1", "--exit"]).output();
    eventually("the receipt", || world.get("t1")["task"]["phase"] == "resting");
    let done = receipt(&world, "done");
    assert_eq!(done["answer"], "a long answer, which comes in several pieces ✓");
    assert_eq!(done["files"][0]["path"], "made");
    assert_eq!(turn(&world, "MOCK_TEXT second", "done")["answer"], "second");
    assert_ne!(model.asked("second")[0]["history"], 0);
}
