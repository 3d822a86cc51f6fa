//! What a sandbox may do through its own endpoint (P7).

use errand_api::Request;
use serde_json::{Value, json};

use crate::delegation::{answer, in_place};
use crate::support::*;

pub fn call(method: &str, params: &Value) -> String {
    format!("{}\n", json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params }))
}

fn replies(connect: Call, requests: String) -> Vec<Value> {
    connect.input(requests).ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn gist(reply: &Value) -> &Value {
    let told = reply.pointer("/error/data").or(reply.get("result")).unwrap_or(reply);
    ["kind", "events", "running", "name"].iter().find_map(|key| told.get(key)).unwrap_or(told)
}

#[test]
fn p7_every_method_is_refused_what_is_the_owners() {
    let world = World::with_repository(&[("a", "a\n")]);
    let (terminal, task) = (world.run("exec cat"), world.task("echo changed > a", &[])["id"].clone());
    let (on, of, size) = (json!({ "id": terminal }), json!({ "id": task }), json!({ "cols": 50, "rows": 9 }));
    let (origin, unconfined) = (json!({ "cwd": world.project }), json!({ "tier": "none" }));
    let (file, folder) = (json!({ "id": terminal, "path": "a" }), json!({ "id": terminal, "path": "." }));
    // Each row has what a sandbox is told, or gets, and whether the very same call is then made by the owner.
    let (denied, absent) = (json!("denied"), json!("not-found"));
    let empty = json!({ "items": [], "next": null });
    let offer = world.errand(&["agents", "--json"]).json();
    let rows = [
        ("server.status", json!({}), &denied, true),
        ("server.overview", json!({}), &json!(0), true),
        ("grant.assume", json!({ "claim": { "token": "x" } }), &json!("t3"), false),
        ("token.add", json!({ "name": "x", "terms": { "folders": [], "tier": "strict" } }), &denied, true),
        ("token.list", json!({}), &denied, true),
        ("token.remove", json!({ "name": "x" }), &denied, true),
        ("server.restart", json!({}), &denied, false),
        ("server.examine", json!({ "env": {} }), &denied, false),
        ("server.stop", json!({ "kill": true }), &denied, false),
        ("terminal.run", json!({ "command": ["true"], "origin": origin, "sandbox": unconfined }), &denied, true),
        (
            "terminal.exec",
            json!({ "command": ["true"], "origin": origin, "sandbox": unconfined, "stdin": 1, "stdout": 2, "stderr": 3 }),
            &denied,
            false,
        ),
        ("terminal.list", json!({ "all": true }), &json!([]), true),
        ("terminal.get", on.clone(), &absent, true),
        ("terminal.read", on.clone(), &absent, true),
        ("terminal.send", json!({ "id": terminal, "text": "x" }), &absent, true),
        ("terminal.keys", json!({ "id": terminal, "keys": ["x"] }), &absent, true),
        ("terminal.resize", json!({ "id": terminal, "size": size }), &absent, true),
        ("terminal.attach", json!({ "id": terminal, "stream": 9, "size": size }), &denied, false),
        ("terminal.report", json!({ "id": terminal, "report": { "state": "idle" } }), &denied, true),
        ("terminal.wait", json!({ "ids": [task] }), &absent, true),
        ("terminal.label", json!({ "id": terminal, "set": { "a": "b" } }), &absent, true),
        ("terminal.rename", json!({ "id": terminal, "name": "x" }), &absent, true),
        (
            "task.start",
            json!({ "agent": "shell", "prompt": "true", "origin": origin, "sandbox": unconfined }),
            &denied,
            true,
        ),
        ("agent.list", json!({}), &offer, true),
        ("task.hook", json!({ "event": {} }), &json!("conflict"), false),
        ("task.answer", json!({ "id": task, "answers": ["x"] }), &absent, false),
        ("task.result", of.clone(), &absent, true),
        ("task.diff", of.clone(), &absent, true),
        ("task.log", of.clone(), &absent, true),
        ("task.search", json!({ "text": "changed" }), &empty, true),
        ("task.stats", json!({}), &empty, true),
        ("task.apply", of.clone(), &absent, true),
        ("approval.list", json!({}), &json!([]), true),
        ("approval.wait", json!({ "approval": "a1" }), &absent, false),
        ("approval.decide", json!({ "approval": "a1", "approve": true }), &denied, false),
        ("events.read", json!({}), &json!([]), true),
        ("file.stat", json!({ "place": file }), &absent, true),
        ("file.list", json!({ "place": folder }), &absent, true),
        ("file.read", json!({ "place": file }), &absent, true),
        ("file.write", json!({ "place": file, "data": "" }), &absent, true),
        ("stream.open", json!({ "kind": "input" }), &json!(1), true),
        ("stream.read", json!({ "stream": 9 }), &absent, false),
        ("stream.write", json!({ "stream": 9 }), &absent, false),
        ("terminal.interrupt", on.clone(), &absent, true),
        ("terminal.kill", on.clone(), &absent, true),
        ("terminal.remove", on.clone(), &absent, true),
    ];
    for name in Request::NAMES {
        assert!(rows.iter().any(|row| row.0 == *name), "{name} has no row: say what a sandbox may do with it");
    }
    let requests = rows.iter().map(|(method, params, ..)| call(method, params)).collect();
    let inside = replies(in_place(&world, "errand connect"), requests);
    let mut client = crate::clients::Client::with_token(&world, "bot", &[]);
    for (method, params, expected, _) in &rows {
        let reply = inside.iter().find(|reply| reply["id"] == *method).unwrap();
        assert_eq!(gist(reply), *expected, "{reply}");
        if !["grant.assume", "task.hook", "terminal.run", "task.start"].contains(method) {
            assert_eq!(gist(&client.call(method, params.clone())), *expected, "{method}");
        }
    }
    assert_eq!((text(&world.get(&terminal)["life"]), &*world.read("a")), ("running", "a\n"));
    for (method, params, ..) in rows.iter().filter(|row| row.3) {
        let reply = &replies(world.errand(&["connect"]), call(method, params))[0];
        assert!(reply["error"].is_null(), "{reply}");
    }
}

#[test]
fn p7_a_childs_grant_is_never_wider() {
    let world = World::with_repository(&[]);
    let [seen, unseen] = ["seen", "unseen"].map(|name| world.root.join(name).display().to_string());
    world.sh("mkdir ../seen ../unseen");
    let wider = [
        "--sandbox workspace".into(),
        "--sandbox none".into(),
        "--allow other.test".into(),
        "--allow *.test".into(),
        format!("--mount {unseen}"),
        format!("--mount {seen}:rw"),
        "--publish 3000".into(),
        "--limit memory=2G".into(),
        "--timeout 2h".into(),
        // The parent has only the defaults of these.
        "--limit processes=8193".into(),
        "--limit file_size=65G".into(),
        "--limit scratch=257G".into(),
        "--limit output=17G".into(),
    ];
    let mut script: String =
        wider.iter().map(|flags: &String| format!("errand exec {flags} -- true && exit 1\n")).collect();
    script += &format!("errand exec --allow a.own.test --mount {seen} --limit memory=512M -- true
        errand exec --sandbox strict -- true; errand do shell 'touch x || echo read-only' >/dev/null; errand apply t4 || true");
    let flags = [
        "--sandbox",
        "read-only",
        "--allow",
        "*.own.test",
        "--mount",
        &seen,
        "--limit",
        "memory=1G",
        "--timeout",
        "1h",
    ];
    let said = answer(&world, &format!("set -f; {script}"), &flags);
    assert_eq!(said.matches("would be past the grant of t1").count(), wider.len(), "{said}");
    has(&said, "its project is read-only");
    assert_eq!(world.get("t4")["confined"]["limits"]["memory"], 1 << 30);
    world.sh(&format!("set -f; errand exec {} {} -- true", wider[0], wider[2..].join(" ")));
}

#[test]
fn a_task_without_a_sandbox_still_starts_sandboxed_tasks() {
    let world = World::with_repository(&[("lib/a", "user\n")]);
    let said = answer(&world, "cd lib; echo parent > a; errand do shell 'cat a'", &["--sandbox", "none"]);
    has(&said, "sandbox: workspace\n");
    has(&said, "\n> parent\n");
}

#[test]
fn p7_depth_and_number_are_bounded_under_concurrent_calls() {
    let world = World::with_repository(&[]);
    world.configure("[delegation]\ndepth = 2\nrunning = 2\nkept = 3\n");
    assert_eq!(in_place(&world, "errand exec errand exec echo deep").ok(), "deep\n");
    has(&in_place(&world, "errand exec errand exec errand exec true").fails(1), "at most 2 deep");

    let script = "for n in 1 2 3; do errand run sleep 999 & errand do shell 'sleep 999' --bg & done >/tmp/ids; wait
        wc -l < /tmp/ids; for id in $(cat /tmp/ids); do errand kill $id >/dev/null; done
        errand run --wait true >/dev/null; errand run true || errand rm $(head -1 /tmp/ids); errand run true";
    let said = answer(&world, script, &[]);
    assert_eq!(said.matches("has 2 programs running already").count(), 4, "{said}");
    assert_eq!(said.matches("has 3 tasks and terminals already").count(), 1, "{said}");
}

#[test]
fn p7_names_lists_and_children_show_only_what_a_sandbox_started() {
    let world = World::with_repository(&[]);
    world.errand(&["run", "--name", "build", "--", "sleep", "999"]).ok();
    let script = "errand get build || true; errand kill t1 --children || true
        errand run --name build -- sleep 999; errand run --name spare -- true; errand rename spare test
        errand kill build --children; errand wait $ERRAND_TERMINAL --children; errand ls --all --json > /tmp/seen
        errand events --json >> /tmp/seen; grep -o '\"id\":\"t[0-9]*\"' /tmp/seen | sort -u | tr -d '\\n'";
    let said = answer(&world, script, &[]);
    has(&said, "there is no terminal `build`");
    has(&said, "there is no terminal `t1`");
    assert!(said.ends_with("\n\"id\":\"t3\"\"id\":\"t4\""), "{said}");
    assert_eq!((text(&world.get("build")["id"]), text(&world.get("build")["life"])), ("t1", "running"));
    assert_eq!((text(&world.get("t2.build")["life"]), text(&world.get("t2.test")["id"])), ("exited", "t4"));
}

#[test]
fn p8_a_dialog_takes_input_only_from_a_person() {
    let world = World::with_repository(&[]);
    let script = r#"for kind in '--kind question' '--kind permission' '--kind auth' ''; do
            id=$(errand run -- sh -c "errand report blocked $kind; read x; echo got-\$x; sleep 999")
            errand wait $id --status blocked >/dev/null; errand keys $id y Enter 2>/dev/null && echo typed || echo $?
        done; echo end; sleep 999"#;
    world.errand(&["run", "--sandbox", "workspace", "--", "sh", "-c", script]).ok();
    world.wait_for("t1", "^end");
    has(&world.errand(&["read", "t1"]).ok(), "typed\n3\n3\n3\nend");
    world.wait_for("t2", "got-y");
    world.errand(&["keys", "t3", "n", "Enter"]).ok();
    world.wait_for("t3", "got-n");
}

#[test]
fn tasks_start_only_in_the_listed_folders() {
    let world = World::with_repository(&[]);
    world.sh("mkdir ../elsewhere; ln -s ../elsewhere link");
    world.configure(&format!("[tasks]\nfolders = [{:?}]\n", world.project));
    for command in [&["do", "shell", "true"][..], &["exec", "--sandbox", "strict", "true"]] {
        world.errand(command).ok();
        has(&world.errand(command).cwd(world.project.join("link")).fails(1), "add it to `tasks.folders`");
    }
}

#[test]
fn a_sandbox_cannot_exhaust_the_server() {
    let world = World::with_repository(&[]);
    world.configure("[delegation]\nturns = 2\n");
    let start =
        json!({ "command": ["true"], "origin": { "cwd": world.project }, "env": { "A": "x".repeat(300 << 10) } });
    let requests = [
        call("terminal.list", &json!({ "labels": vec![""; 30_000] })),
        call("terminal.wait", &json!({ "ids": vec!["t1"; 300] })),
        call("terminal.run", &start),
        call("stream.open", &json!({ "kind": "input" })).repeat(9),
        call("terminal.list", &json!({ "labels": ["x".repeat(1 << 20)] })).repeat(3),
    ];
    let inside = replies(in_place(&world, "errand connect"), requests.concat());
    assert_eq!(inside.iter().filter(|reply| reply["error"]["data"]["kind"] == "limit").count(), 4);
    assert_eq!(inside.iter().filter(|reply| reply["result"] == json!([])).count(), 3);
    assert_eq!(replies(world.errand(&["connect"]), requests[0].clone())[0]["result"], json!([]));

    let script = "id=$(errand do shell true --bg); errand wait $id; errand send $id true; errand wait $id
        errand send $id true || echo $id";
    let said = answer(&world, script, &[]);
    has(&said, "has had 2 turns already");
    world.errand(&["send", said.lines().last().unwrap(), "true"]).ok();
}

#[test]
fn an_agents_hook_starts_no_turn_past_the_limit() {
    let mut world = World::with_repository(&[]);
    let _model = Model::start(&mut world);
    world.write("hook", call("task.hook", &json!({ "event": { "hook_event_name": "UserPromptSubmit" } })));
    world.write(
        "later",
        "for n in 1 2; do until test -e go$n; do sleep 0.1; done; errand connect < hook > r; mv r reply$n; done",
    );
    world.configure("[delegation]\nturns = 1\n");
    world.errand(&["do", "claude", "MOCK_RUN setsid -f sh later >/dev/null 2>&1\nMOCK_TEXT ok"]).ok();
    let clone = world.sh("dirname $(find $ERRAND_HOME -name later)");
    let reply = |number: u32| {
        world.write(format!("{}/go{number}", clone.trim()), "");
        let file = format!("{}/reply{number}", clone.trim());
        eventually("the hook's reply", || std::fs::exists(&file).unwrap());
        (world.read(file), world.get("t1")["task"]["turn"].clone())
    };
    let (refusal, turn) = reply(1);
    assert!(refusal.contains("`delegation.turns`") && turn == 1, "{refusal}");
    world.configure("");
    assert_eq!(reply(2).1, 2);
}
