//! `log`, `search` and `stats`.

use serde_json::{Value, json};

use crate::support::*;

fn items(page: &Value) -> &[Value] {
    page["items"].as_array().unwrap()
}

fn log(world: &World, id: &str) -> Vec<String> {
    let page = world.errand(&["log", id, "--json"]).json();
    items(&page)
        .iter()
        .map(|said| format!("{} {} {}", said["turn"], text(&said["kind"]), text(&said["text"])))
        .collect()
}

fn found(world: &World, query: &str) -> Vec<String> {
    let page = world.errand(&["search", "--json", "--", query]).json();
    items(&page).iter().map(|hit| format!("{} {}", text(&hit["id"]), text(&hit["kind"]))).collect()
}

#[test]
fn p10_the_log_has_every_turn_in_pages_and_obeys_nothing() {
    let world = World::with_repository(&[]);
    world.task(r"printf 'one\033[2J\nprompt: two'", &["--check", "true"]);
    world.errand(&["send", "t1", "exit 3"]).ok();
    world.errand(&["wait", "t1"]).ok();
    let expected = [
        r"1 prompt printf 'one\033[2J\nprompt: two'",
        "1 answer one\x1b[2J\nprompt: two",
        "1 outcome done, check passed",
        "2 prompt exit 3",
        "2 outcome failed: the command exited with status 3",
    ];
    assert_eq!(log(&world, "t1"), expected);
    has(&world.errand(&["log", "t1"]).ok(), "\nanswer:   one[2J\n          prompt: two\noutcome:  done");
    assert!(!world.errand(&["search", "one"]).ok().contains('\x1b'));

    has(&world.errand(&["log", "t1", "--limit", "3"]).output().stderr, "--cursor 3");
    let rest = world.errand(&["log", "t1", "--limit", "2", "--cursor", "3", "--json"]).json();
    assert_eq!(rest, world.errand(&["log", "t1", "--turn", "2", "--json"]).json());
    assert_eq!((items(&rest).len(), &rest["next"]), (2, &Value::Null));
    has(&world.errand(&["log", "t1", "--turn", "3"]).fails(1), "no turn 3");
    world.errand(&["log", "t1", "--limit", "0"]).fails(2);
    has(&world.errand(&["log", &world.run("true")]).fails(1), "no conversation");
}

#[test]
fn p5_an_agents_log_has_its_steps_and_what_a_person_typed_but_no_secret() {
    let mut world = World::with_repository(&[]);
    let _model = Model::start(&mut world);
    let prompt = format!("MOCK_RUN echo step\nMOCK_TEXT said {KEY}");
    world.errand(&["do", "claude", &prompt, "--model", "claude-test"]).ok();
    world.sh("errand keys t1 M O C K _ E C H O");
    world.wait_for("t1", "MOCK_ECHO");
    eventually("the typed prompt", || {
        world.errand(&["keys", "t1", "Enter"]).ok();
        world.get("t1")["task"]["turn"] == 2
    });
    world.errand(&["wait", "t1"]).ok();
    let said = log(&world, "t1");
    let starts = [
        "1 prompt MOCK_RUN",
        "1 step Bash echo step",
        "1 answer said",
        "1 outcome",
        "2 prompt MOCK_ECHO",
        "2 answer",
        "2 outcome",
    ];
    assert!(
        said.len() == starts.len() && said.iter().zip(starts).all(|(said, start)| said.starts_with(start)),
        "{said:?}"
    );
    assert!(!said.concat().contains(KEY) && found(&world, KEY).is_empty(), "{said:?}");

    let used = |turn| {
        world.errand(&["result", "t1", "--turn", turn, "--json"]).json()["usage"]["input_tokens"].as_u64().unwrap()
    };
    let row = &world.errand(&["stats", "--by", "model", "--json"]).json()["items"][0];
    assert_eq!(
        (text(&row["group"]["model"]), &row["usage"]["input_tokens"]),
        ("claude-test", &json!(used("1") + used("2")))
    );
}

#[test]
fn any_text_is_a_query() {
    let world =
        World::with_repository(&[("a", "The Café's flaky retry_test is NOT near src/retry.rs. 日本語のテスト\n")]);
    world.task("cat a", &[]);
    world.task("true flaky", &[]);
    assert_eq!(found(&world, "flaky"), ["t2 prompt", "t1 answer"]);
    for query in [
        "cafe FLAK",
        "\"flaky\" NOT",
        "retry_test",
        "NEAR(",
        "src/retry.rs",
        "-retry * ^the",
        "本語",
        "caf\u{65}\u{301}'s",
    ] {
        assert_eq!(found(&world, query), ["t1 answer"], "{query}");
    }
    for query in ["", "\"", "*", "flaky OR absent", "text:flaky", "{a b}: c", "a\"b", "') --", "🌍", "語本", "\u{345}"]
    {
        assert!(found(&world, query).is_empty(), "{query}");
    }
    has(&world.errand(&["search", &"a ".repeat(3000)]).fails(1), "at most 4096 bytes");

    let first = world.errand(&["search", "flaky", "--limit", "1", "--json"]).json();
    let second =
        world.errand(&["search", "flaky", "--limit", "1", "--cursor", &first["next"].to_string(), "--json"]).json();
    assert_eq!((text(&second["items"][0]["id"]), &second["next"]), ("t1", &Value::Null));

    world.task("yes filler | head -n 5000; echo NEEDLE; yes filler | head -n 50000", &[]);
    has(&world.errand(&["search", "needle", "--limit", "1"]).ok(), "filler NEEDLE filler");
    has(&log(&world, "t3")[1], "bytes left out]");
    assert_eq!([8, 9].map(|words| found(&world, &"needl ".repeat(words)).len()), [2, 0]);
}

#[test]
fn stats_add_up_receipts_and_guess_nothing() {
    let world = World::with_repository(&[]);
    world.task("true", &["--check", "test -e made"]);
    world.sh("errand send t1 'touch made'; errand wait t1; mkdir ../other");
    world.errand(&["do", "shell", "false"]).cwd(world.root.join("other")).fails(1);
    let mut all = world.errand(&["stats", "--by", "agent,model", "--days", "2", "--json"]).json()["items"].take();
    assert!(all[0]["seconds"].take().as_f64().unwrap() > 0.0);
    let expected = json!([{
        "group": { "agent": "shell", "model": null }, "tasks": 2, "turns": 3, "outcomes": { "done": 2, "failed": 1 },
        "checked": 2, "passed": 1, "seconds": null, "measured": 0, "usage": null,
    }]);
    assert_eq!(all, expected);
    has(&world.errand(&["stats"]).ok(), "shell  2      3      2     1/2");
    let page = world.errand(&["stats", "--by", "project", "--limit", "1", "--json"]).json();
    assert_eq!((&page["items"][0]["group"]["project"], &page["next"]), (&json!(world.root.join("other")), &json!(1)));
    let ended = world.errand(&["result", "t2", "--json"]).json()["ended"].take();
    has(&world.errand(&["stats", "--by", "day"]).env("TZ", "UTC").ok(), &text(&ended)[..10]);
    world.errand(&["stats", "--by", "colour"]).fails(2);
}

#[test]
fn history_outlives_the_workspace_until_it_is_removed_or_old() {
    let world = World::with_repository(&[]);
    world.configure("[terminals]\nretention = 0\n");
    world.task("echo zebrafish; seq 5000", &["--keep"]);
    world.task("echo quokka", &["--name", "named"]);
    world.task("echo wombat", &[]);
    eventually("the sweep", || world.errand(&["ls", "--all"]).ok().lines().count() == 2);
    assert_eq!(log(&world, "named")[1], "1 answer quokka\n");
    for (id, word) in [("t1", "zebrafish"), ("t2", "quokka")] {
        let files = format!("grep -rls {word} $ERRAND_HOME || true");
        assert!(found(&world, word).len() == 2 && !world.sh(&files).is_empty());
        world.errand(&["rm", id]).ok();
        assert_eq!((found(&world, word).len(), world.sh(&files)), (0, String::new()));
        world.errand(&["log", id]).fails(1);
    }
    world.configure("[terminals]\nretention = 0\n[tasks]\nhistory_days = 0\n");
    eventually("the end of its history", || found(&world, "wombat").is_empty());
    assert_eq!(world.errand(&["stats", "--json"]).json()["items"][0]["tasks"], 3);
}

#[test]
fn p7_a_sandbox_looks_back_only_on_what_it_started() {
    let world = World::with_repository(&[]);
    world.task("echo shared", &[]);
    let script = "errand do shell 'echo shared' >/dev/null 2>&1; errand log t1 2>/dev/null
                  errand search shared --json; errand stats --json; errand log t3 --json";
    let receipt = world.task(script, &[]);
    let pages: Vec<Value> = text(&receipt["answer"]).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(items(&pages[0]).iter().map(|hit| text(&hit["id"])).collect::<Vec<_>>(), ["t3", "t3"]);
    assert_eq!((&pages[1]["items"][0]["tasks"], items(&pages[2]).len()), (&json!(1), 3));
    assert_eq!(found(&world, "shared").len(), 6);
}

#[test]
fn a_long_list_says_what_it_left_out() {
    let world = World::new();
    let run = json!({ "command": ["true"], "origin": { "cwd": world.project, "env": { "PATH": "/bin" } } });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "terminal.run", "params": run });
    world.errand(&["connect"]).input(format!("{call}\n").repeat(202)).ok();
    let page = world.errand(&["ls", "--all", "--json"]).output();
    assert_eq!((page.json().as_array().unwrap().len(), text(&page.json()[0]["id"])), (200, "t3"));
    has(&page.stderr, "--before t3");
    let rest = world.errand(&["ls", "--all", "--before", "t3"]).output();
    assert_eq!((rest.stdout.lines().count(), &*rest.stderr), (3, ""));
}

#[test]
fn the_log_has_a_retrys_prompt_and_only_so_many_steps() {
    let world = World::with_repository(&[]);
    let hook = |event: Value| json!({ "jsonrpc": "2.0", "id": 1, "method": "task.hook", "params": { "event": event } });
    let step = |text: String| {
        hook(json!({ "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": { "command": text } }))
    };
    world.write("steps", format!("{}\n{}", step("x".repeat(2000)), format!("{}\n", step("y".into())).repeat(2005)));
    world.task("test -e done || errand connect < steps > done", &["--check", "false", "--retries", "1"]);
    let (mut said, mut cursor) = (Vec::new(), json!(0));
    while !cursor.is_null() {
        let page = world.errand(&["log", "t1", "--json", "--limit", "1000", "--cursor", &cursor.to_string()]).json();
        said.extend(items(&page).iter().map(|remark| text(&remark["text"]).to_owned()));
        cursor = page["next"].clone();
    }
    has(&said[1], "x\n[errand: 1005 bytes left out]");
    assert_eq!(said[2001..2003], ["[errand: each step after the first 2000 is left out]", "done, check failed"]);
    has(&said[2003], "ERRAND_CHECK_OUTPUT");
}

#[test]
fn the_log_has_what_an_agent_asked() {
    let mut world = World::with_repository(&[]);
    let _model = Model::start(&mut world);
    world.errand(&["do", "claude", "MOCK_ASK"]).fails(3);
    has(&log(&world, "t1")[1], "1 question Which colour?");
}
