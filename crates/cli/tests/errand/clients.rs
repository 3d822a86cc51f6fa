//! What a client may do once it has narrowed its connection (P7, P8, P11).

use std::os::unix::net::UnixStream;

use errand_api::unix::Inbox;
use serde_json::{Value, json};

use crate::grants::call;
use crate::support::*;

pub struct Client(UnixStream, Inbox);

impl Client {
    fn claiming(world: &World, claim: Value) -> (Self, Value) {
        world.errand(&["server", "start"]).ok();
        let mut client = Self(UnixStream::connect(world.session().join("socket")).unwrap(), Inbox::default());
        let mut env: serde_json::Map<_, _> = world.env.iter().map(|(k, v)| (k.clone(), json!(v))).collect();
        env.insert("HOME".into(), json!(world.home));
        let reply = client.call("grant.assume", json!({ "claim": claim, "env": env }));
        (client, reply)
    }

    pub fn with_token(world: &World, name: &str, flags: &[&str]) -> Self {
        let token = world.errand(&[&["token", "add", name], flags].concat()).ok();
        let (client, reply) = Self::claiming(world, json!({ "token": token.trim() }));
        assert_eq!(reply["name"], name, "{reply}");
        client
    }

    fn in_folder(world: &World, folder: &str, may: bool) -> Self {
        let folder = json!({ "path": world.project.join(folder), "write": may, "apply": may });
        Self::claiming(world, json!({ "folder": folder })).0
    }

    fn begin(&mut self, method: &str, params: Value) {
        let _ = errand_api::unix::send(&self.0, call(method, &params).as_bytes(), &[]);
    }

    /// The result, the error's data, or `null` if the server has hung up.
    fn finish(&mut self) -> Value {
        let Ok(Some(line)) = self.1.next(&self.0) else { return Value::Null };
        let reply: Value = serde_json::from_slice(&line).unwrap();
        reply.pointer("/error/data").unwrap_or(&reply["result"]).clone()
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params);
        self.finish()
    }

    fn start(&mut self, script: &str, more: Value) -> Value {
        let mut params = json!({ "agent": "shell", "prompt": script, "origin": { "cwd": "." } });
        params.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        self.call("task.start", params)
    }

    fn receipt(&mut self, started: &Value) -> Value {
        assert!(started["id"].is_string(), "{started}");
        self.call("terminal.wait", json!({ "ids": [started["id"]] }));
        self.call("task.result", json!({ "id": started["id"] }))
    }

    fn task(&mut self, script: &str) -> Value {
        let started = self.start(script, json!({}));
        self.receipt(&started)
    }

    fn screen_of(&mut self, world: &World, script: &str) -> String {
        let started = self.call("terminal.run", json!({ "command": ["sh", "-c", script], "origin": { "cwd": "." } }));
        world.errand(&["wait", "--exit", text(&started["id"])]).output();
        world.errand(&["read", text(&started["id"])]).ok()
    }
}

#[test]
fn p7_a_client_has_only_its_own_tasks_and_finds_them_again() {
    let world = World::with_repository(&[("a", "a\n")]);
    let mut other = Client::with_token(&world, "other", &[]);
    let foreign = other.task("echo needle")["id"].clone();
    let own = Client::in_folder(&world, "", false).task("errand do shell 'echo needle' >/dev/null; echo needle > a");
    world.crash("server_pid");
    let mut client = Client::in_folder(&world, "", false);
    let listed = client.call("terminal.list", json!({ "all": true }));
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["id"]), (2, &own["id"]), "{listed}");
    assert_eq!(client.call("task.result", json!({ "id": foreign }))["kind"], "not-found");
    let hits = client.call("task.search", json!({ "text": "needle" })).to_string();
    assert!(hits.contains(&own["id"].to_string()) && !hits.contains(&foreign.to_string()), "{hits}");
    assert_eq!(client.call("task.stats", json!({}))["items"][0]["tasks"], 2);

    let apply = json!({ "id": own["id"] });
    has(text(&client.call("task.apply", apply.clone())["message"]), "has no --apply");
    assert_eq!(world.read("a"), "a\n");
    Client::in_folder(&world, "", true).call("task.apply", apply);
    assert_eq!(world.read("a"), "needle\n");
}

#[test]
fn p11_a_client_stays_in_its_folder_and_writes_only_if_it_may() {
    let world = World::with_repository(&[("above", "outside\n"), ("sub/a", "inside\n")]);
    world.sh("echo KEY=hidden > sub/.env; ln -s ../above sub/link");
    let mut client = Client::in_folder(&world, "sub", false);
    let place = |path: &str| json!({ "place": { "path": path } });
    assert_eq!(client.call("file.read", place("a"))["data"], "aW5zaWRlCg==");
    for path in ["../above", "link", ".env", &world.project.join("above").display().to_string()] {
        assert_eq!(client.call("file.read", place(path))["kind"], "denied", "{path}");
    }
    let write = json!({ "place": { "path": "new" }, "data": "" });
    assert_eq!(client.call("file.write", write.clone())["kind"], "denied");
    let look = "cat a ../above .env; git log; touch made";
    for seen in [client.task(look)["answer"].to_string(), client.screen_of(&world, look)] {
        assert!(seen.contains("inside") && !["outside", "hidden", "first"].iter().any(|s| seen.contains(s)), "{seen}");
    }
    assert!(!world.project.join("sub/made").exists());

    let mut wide = Client::in_folder(&world, "", true);
    assert_eq!(wide.call("file.write", write), json!({}));
    has(&wide.screen_of(&world, "cat above; touch made"), "outside");
    assert!(world.project.join("new").exists() && world.project.join("made").exists());
}

#[test]
fn p8_a_request_past_a_clients_grant_waits_for_someone_else() {
    let world = World::with_repository(&[]);
    world.configure("[sandbox]\nallow = ['usual.test']\n");
    let mut client = Client::with_token(&world, "bot", &["--sandbox", "read-only", "--allow", "own.test"]);
    let within =
        client.start("errand exec --allow usual.test -- true", json!({ "sandbox": { "allow": ["own.test"] } }));
    has(&client.receipt(&within).to_string(), "--allow usual.test would be past the grant");
    for wider in [
        json!({ "sandbox": { "tier": "workspace" } }),
        json!({ "sandbox": { "allow": ["usual.test"] } }),
        json!({ "sandbox": { "credentials": ["env:PATH"] } }),
        json!({ "sandbox": { "mounts": [{ "path": "/usr" }] } }),
        json!({ "sandbox": { "limits": { "time": 999_999 } } }),
        json!({ "origin": { "cwd": "/usr" } }),
        json!({ "carry": [".env"] }),
    ] {
        let waiting = client.start("true", wider.clone());
        assert_eq!(waiting["kind"], "blocked", "{wider} {waiting}");
    }
    has(&world.errand(&["inbox"]).ok(), "the client bot asks to have \"shell\" do \"true\"");
    let decide = |id: &str| json!({ "approval": id, "approve": true });
    has(text(&client.call("approval.decide", decide("a1"))["message"]), "has no --approver");

    let mut approver = Client::with_token(&world, "phone", &["--approver", "--folder", "."]);
    let asked = approver.start("errand exec --ask --allow x.test -- true", json!({}));
    let known: Vec<_> = (1..=7).map(|number| format!("a{number}")).collect();
    assert_eq!(approver.call("approval.list", json!({ "known": known }))[7]["asker"], asked["id"]);
    assert_eq!(approver.start("true", json!({ "sandbox": { "tier": "none" } }))["approval"], "a9");
    for own in ["a8", "a9"] {
        has(text(&approver.call("approval.decide", decide(own))["message"]), "nobody answers their own");
    }
    assert_eq!(client.call("approval.list", json!({})).as_array().unwrap().len(), 7);
    assert_eq!(approver.call("approval.decide", decide("a1"))["verdict"], "approved");
    has(&world.errand(&["audit"]).ok(), "approved by the client phone");

    let wider = json!({ "sandbox": { "tier": "workspace" } });
    let started = client.start("true", wider.clone());
    assert_eq!(client.receipt(&started)["sandbox"], "workspace");
    has(text(&client.call("terminal.send", json!({ "id": started["id"], "text": "id" }))["message"]), "may do more");
    assert_eq!(client.start("true", wider)["approval"], "a10");
    world.errand(&["token", "rm", "bot"]).ok();
    assert!(!world.errand(&["inbox"]).ok().contains("bot"));
}

#[test]
fn p12_a_token_is_stored_as_a_hash_and_ends_at_once() {
    let world = World::new();
    let add = |name, flags: &[&str]| world.errand(&[&["token", "add", name], flags].concat());
    let claim = |token: &str| Client::claiming(&world, json!({ "token": token.trim() }));
    let token = add("bot", &["--rate", "2"]).ok();
    let (mut waiting, _) = claim(&token);
    assert_eq!((text(&claim(&token).1["name"]), text(&claim(&token).1["kind"])), ("bot", "limit"));
    world.sh(&format!("! grep -rF -- {} ../state", &token.trim()[7..]));
    waiting.begin("approval.list", json!({ "known": [] }));
    world.errand(&["token", "rm", "bot"]).ok();
    assert!(!waiting.finish().is_array());
    assert_eq!(waiting.call("terminal.list", json!({})), Value::Null);

    // A refused connection does not stay the owner's.
    let (mut refused, reply) = claim(&token);
    assert_eq!((&reply["kind"], refused.call("server.status", json!({}))), (&json!("denied"), Value::Null));
    let brief = add("brief", &["--expires", "0.3"]).ok();
    eventually("its expiry", || claim(&brief).1["kind"] == "denied");
    has(&world.errand(&["token", "ls"]).ok(), "expired");
    has(&add("brief", &[]).fails(1), "already");
    has(&add("x", &["--sandbox", "none"]).fails(2), "no token has that tier");
    has(&add("x", &["--allow", "bad host"]).fails(2), "bad host");
    add("x", &["--folder", &world.home.display().to_string()]).fails(1);
}

#[test]
fn p5_the_settings_are_shown_masked() {
    let world = World::new();
    world.configure(
        "[tasks]\ntimeout = '1h'\n[notify]\ncommand = 'curl hush'\n[agents.mine]\ncommand = ['x', 'hush']\n\
         [[webhooks]]\nurl = 'http://127.0.0.1:1/hush'\nsecret = { command = 'echo hush' }\n",
    );
    let overview = Client::in_folder(&world, "", false).call("server.overview", json!({}));
    assert_eq!(overview["settings"]["tasks"]["timeout"], "1h", "{overview}");
    assert!(overview["settings"]["notify"]["command"] == "***" && !overview.to_string().contains("hush"));
}
