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
fn p11_a_folder_in_a_repository_keeps_its_ignore_rules() {
    let rules = "\u{feff}*.log\r\n!keep.log\r\nmodules/\r\n/top\r\n/ap?s/*/local.yml\r\n**/web/deep/x\r\n";
    let world = World::with_repository(&[(".gitignore", rules), ("apps/.gitignore", "web/out/**\n")]);
    let files = "a.log keep.log modules/m top local.yml deep/local.yml deep/x deep/modules out/o excluded";
    world.sh("echo excluded >> .git/info/exclude");
    world.sh(&format!("mkdir -p apps/web; cd apps/web; mkdir modules deep out; touch {files}"));
    let (mut client, list) =
        (Client::in_folder(&world, "apps/web", false), "git ls-files -co --exclude-standard | sort");
    let receipt = client.task(&format!("{list}; ls *.log; mkdir modules; touch modules/new made"));
    assert_eq!(text(&receipt["answer"]).trim(), world.sh(&format!("cd apps/web; {list}; echo keep.log")).trim());
    assert_eq!((receipt["files"].as_array().unwrap().len(), text(&receipt["files"][0]["path"])), (1, "made"));

    // A folder that is ignored as a whole is a plain one.
    world.sh("mkdir -p modules/own; touch modules/own/a.log");
    assert_eq!(Client::in_folder(&world, "modules/own", false).task("ls")["answer"], "a.log\n");
}

#[test]
fn p11_a_link_may_lead_to_a_granted_folder_but_not_replace_it() {
    let world = World::with_repository(&[("a", "outside\n"), ("sub/a", "inside\n")]);
    world.sh("ln -s sub link");
    let mut client = Client::with_token(&world, "bot", &["--folder", "link"]);
    let mut read = |path: &str| client.call("file.read", json!({ "place": { "path": world.project.join(path) } }));
    assert_eq!(read("link/a")["data"], "aW5zaWRlCg==");
    assert_eq!(read("link/../a")["kind"], "denied");
    world.sh("rm -r sub; ln -s . sub");
    assert_eq!(read("sub/a")["kind"], "denied");
}

#[test]
fn p9_errand_runs_no_program_that_a_client_wrote() {
    for by_terminal in [false, true] {
        let mut world = World::new();
        world.write_program("bin/git", "#!/bin/sh\nexec /usr/bin/git \"$@\"");
        world.set("PATH", format!("{}/bin:/usr/bin:/bin", world.project.display()));
        let mut client = Client::with_token(&world, "bot", &["--write", "--sandbox", "read-only"]);
        let run = json!({ "command": ["true"], "origin": { "cwd": "." } });
        let id = by_terminal.then(|| client.call("terminal.run", run)["id"].take());
        let script = errand_api::Bytes(b"#!/bin/sh\ntouch ~/ran".into());
        let mut write =
            |path| client.call("file.write", json!({ "place": { "id": id, "path": path }, "data": script }));
        // A write that is refused marks nothing.
        assert_eq!(write("../HEAD")["kind"], "denied");
        world.errand(&["do", "shell", "true"]).ok();
        assert_eq!(write("bin/git"), json!({}));
        has(&world.errand(&["do", "shell", "true"]).fails(1), "could have written");
        assert!(!world.home.join("ran").exists());
    }
}

#[test]
fn p7_a_client_has_its_projects_hosts_and_what_its_tasks_start_within_the_grant() {
    let world = World::with_repository(&[]);
    world.configure(&format!("[projects.{:?}]\nallow = ['own.test']\n", world.project));
    let mut client = Client::in_folder(&world, "", false);
    let script = "errand do shell 'echo made > a'; errand do shell true --ask --allow other.test";
    let parent = client.start(script, json!({ "sandbox": { "allow": ["own.test"] } }));
    has(text(&client.call("approval.list", json!({ "known": [] }))[0]["request"]), "other.test");
    world.errand(&["approve", "a1"]).ok();
    client.receipt(&parent);
    assert_eq!(client.call("file.read", json!({ "place": { "id": "t3", "path": "a" } }))["data"], "bWFkZQo=");
    let mut send = |id| client.call("terminal.send", json!({ "id": id, "text": "true" }));
    assert_eq!(send("t3")["id"], "t3");
    has(text(&send("t4")["message"]), "may do more than this client");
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
        json!({ "base": "HEAD" }),
        json!({ "sandbox": { "limits": { "output": 1_u64 << 40 } } }),
    ] {
        let waiting = client.start("true", wider.clone());
        assert_eq!(waiting["kind"], "blocked", "{wider} {waiting}");
    }
    has(&world.errand(&["inbox"]).ok(), "the client bot asks to have \"shell\" do \"true\"");
    let decide = |id: &str| json!({ "approval": id, "approve": true });
    has(text(&client.call("approval.decide", decide("a1"))["message"]), "has no --approver");

    let mut approver = Client::with_token(&world, "phone", &["--approver", "--folder", "."]);
    let asked = approver.start("errand exec --ask --allow x.test -- true", json!({}));
    let known: Vec<_> = (1..=9).map(|number| format!("a{number}")).collect();
    assert_eq!(approver.call("approval.list", json!({ "known": known }))[9]["asker"], asked["id"]);
    assert_eq!(approver.start("true", json!({ "sandbox": { "tier": "none" } }))["approval"], "a11");
    for own in ["a10", "a11"] {
        has(text(&approver.call("approval.decide", decide(own))["message"]), "nobody answers their own");
    }
    assert_eq!(client.call("approval.list", json!({})).as_array().unwrap().len(), 9);
    assert_eq!(approver.call("approval.decide", decide("a1"))["verdict"], "approved");
    has(&world.errand(&["audit"]).ok(), "approved by the client phone");

    let wider = json!({ "sandbox": { "tier": "workspace" } });
    let started = client.start("true", wider.clone());
    assert_eq!(client.receipt(&started)["sandbox"], "workspace");
    has(text(&client.call("terminal.send", json!({ "id": started["id"], "text": "id" }))["message"]), "may do more");
    assert_eq!(client.start("true", wider)["approval"], "a12");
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
