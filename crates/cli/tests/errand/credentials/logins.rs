//! Subscription logins, with the real agents inside and outside.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::*;

const SERVER: &str = "platform.claude.com";
const FAR: u64 = 99_999_999_999_999;

fn sign_in(world: &World, access: &str, expires: u64) -> PathBuf {
    let moved = world.env.iter().find(|(name, _)| name == "CLAUDE_CONFIG_DIR");
    let file = world.home.join(moved.map_or(".claude", |(_, folder)| folder)).join(".credentials.json");
    let scopes = ["user:inference", "user:profile"];
    let login =
        json!({ "accessToken": access, "refreshToken": "made-up-refresh-0", "expiresAt": expires, "scopes": scopes });
    world.write(&file, json!({ "mcpOAuth": { "é": [1, null] }, "claudeAiOauth": login }).to_string());
    file
}

fn saved(world: &World, file: &PathBuf) -> Value {
    serde_json::from_str(&world.read(file)).unwrap()
}

fn outside(world: &World) -> Call {
    world.program("claude", &["-p", "MOCK_TEXT outside"]).env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
}

#[test]
fn b8_running_tasks_never_logs_the_user_out() {
    let mut world = World::with_repository(&[]);
    let internet = Internet::start(&mut world);
    let file = sign_in(&world, "made-up-access-expired", 1);
    let tasks = [0; 2].map(|_| world.errand(&["do", "claude", &format!("MOCK_RUN {LOOK_AROUND}"), "--json"]).spawn());
    for receipt in tasks.map(|task| Output::of(task).json()) {
        assert_eq!(receipt["outcome"], "done", "{receipt}");
    }
    let [renewal] = &internet.requests(SERVER)[..] else { panic!("it was not renewed exactly once") };
    assert_eq!(renewal["locks"], json!([".claude.lock", ".oauth_refresh.lock"]));
    let login = saved(&world, &file);
    assert_eq!(
        (&login["mcpOAuth"], text(&login["claudeAiOauth"]["refreshToken"])),
        (&json!({ "é": [1, null] }), "made-up-refresh-1")
    );
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(world.sh("cd; find .claude*"), ".claude\n.claude/.credentials.json\n");
    // The agent's own transcript is there too, with all that it found.
    has(&world.sh("grep -rhs ANTHROPIC_BASE_URL $ERRAND_HOME"), "errand-adds-the-key");
    never_stored(&world, "made-up-access");
    never_stored(&world, "made-up-refresh");

    // The agent renews it next, with the token that errand saved, and a running server follows.
    let mut login = login;
    login["claudeAiOauth"]["expiresAt"] = 1.into();
    world.write(&file, login.to_string());
    assert_eq!(outside(&world).ok(), "outside\n");
    assert_eq!(world.errand(&["do", "claude", "MOCK_TEXT again", "--json"]).json()["answer"], "again");
    assert_eq!(internet.requests(SERVER).len(), 2);

    // A copy would have gone stale.
    sign_in(&world, "made-up-access-expired", 1);
    assert_ne!(outside(&world).output().code, 0);
}

#[test]
fn b8_a_refused_token_is_renewed_in_place_once_the_agents_lock_is_free() {
    let mut world = World::with_repository(&[]);
    let internet = Internet::start(&mut world);
    world.set("ERRAND_CLAUDE_TOKEN_URL", format!("{}/token", internet.url));
    let (file, real) = (sign_in(&world, "made-up-access-revoked", FAR), world.home.join("dot files/login.json"));
    world.write(&real, format!("\u{feff}{}\r\n", world.read(&file)));
    fs::remove_file(&file).and_then(|()| std::os::unix::fs::symlink(&real, &file)).unwrap();
    let [first, second] = [".claude/.oauth_refresh.lock", ".claude.lock"].map(|lock| world.home.join(lock));
    world.sh("mkdir ~/.claude.lock ~/.claude/.storage-write.lock; touch -d '-2 minutes' ~/.claude/.storage-write.lock");

    let task = world.errand(&["do", "claude", "MOCK_TEXT in", "--json"]).spawn();
    eventually("errand to take the first lock", || first.exists());
    assert_eq!(internet.requests("direct").len(), 0);
    // A planned restart lets the renewal finish.
    let restart = world.errand(&["server", "restart"]).spawn();
    fs::remove_dir(second).unwrap();
    assert_eq!(Output::of(restart).code, 0);
    assert_eq!(Output::of(task).json()["answer"], "in");
    assert_eq!(internet.requests("direct").len(), 1);
    assert!(file.is_symlink() && saved(&world, &real)["claudeAiOauth"]["accessToken"] == "made-up-access-1");
}

#[test]
fn b8_a_login_that_cannot_be_renewed_is_left_as_it_was() {
    let mut world = World::with_repository(&[]);
    let internet = Internet::start(&mut world);
    has(&world.errand(&["do", "claude", "hello"]).fails(1), "sign in with `claude auth login`");

    // The log will name this folder, which errand takes for a secret.
    let name = "made-up-5Zr8-folder";
    world.set("SOME_TOKEN", name);
    world.set("CLAUDE_CONFIG_DIR", world.home.join(name).display().to_string());

    // It is due, but still good.
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let file = sign_in(&world, "made-up-access-0", now + 280_000);
    let before = world.read(&file);
    world.write(internet.folder.join("login-down"), "");
    assert_eq!(world.errand(&["do", "claude", "MOCK_TEXT in", "--json"]).json()["answer"], "in");
    assert!(world.read(&file) == before && !internet.requests(SERVER).is_empty());

    // With nowhere to save a new token, the old one is not spent.
    fs::remove_file(internet.folder.join("login-down")).unwrap();
    world.errand(&["server", "restart"]).ok();
    let (asked, draft) = (internet.requests(SERVER).len(), file.with_added_extension("errand"));
    fs::create_dir(&draft).unwrap();
    assert_eq!(world.errand(&["do", "claude", "MOCK_TEXT in", "--json"]).json()["answer"], "in");
    assert!(world.read(&file) == before && internet.requests(SERVER).len() == asked);

    let log = world.read(world.session().join("server.log"));
    has(&log, &format!("cannot write {}/{}/", world.home.display(), "*".repeat(name.len())));

    fs::remove_dir(draft).unwrap();
    let spent = before.replace("access-0", "access-spent").replace("refresh-0", "refresh-spent");
    world.write(&file, &spent);
    let receipt = world.errand(&["do", "claude", "hello", "--json"]).output().json();
    assert_eq!(receipt["outcome"], "failed");
    has(text(&receipt["cause"]), "claude's login has expired or was revoked; sign in again with `claude auth login`");
    assert_eq!(world.read(&file), spent);
    never_stored(&world, "made-up-refresh");
}

#[test]
fn b8_codex_and_errand_renew_one_login_in_turn() {
    let mut world = World::with_repository(&[]);
    let internet = Internet::start(&mut world);
    let file = world.home.join("my codex/auth.json");
    world.set("CODEX_HOME", file.parent().unwrap().to_str().unwrap());
    world.set("ERRAND_CHATGPT_URL", format!("{}/v1", internet.url));
    world.set("CODEX_REFRESH_TOKEN_URL_OVERRIDE", format!("{}/token", internet.url));
    let renewals = || internet.requests("direct").into_iter().filter(|request| request["path"] == "/token").collect();
    // Its claims are {"exp":1}.
    let expired = "e30.eyJleHAiOjF9.made-up-access";
    let tokens = json!({ "id_token": "e30.e30.x", "access_token": expired, "refresh_token": "made-up-refresh-0", "account_id": "ann" });
    world.write(&file, json!({ "auth_mode": "chatgpt", "tokens": tokens }).to_string());

    let receipt = world.errand(&["do", "codex", &format!("MOCK_RUN {LOOK_AROUND}\nMOCK_TEXT in"), "--json"]).json();
    assert_eq!(receipt["answer"], "in");
    assert_eq!(internet.requests("direct").pop().unwrap()["headers"]["chatgpt-account-id"], "ann");
    let mut login = saved(&world, &file);
    assert_eq!(login["tokens"]["refresh_token"], "made-up-refresh-1");

    login["tokens"]["access_token"] = expired.into();
    world.write(&file, login.to_string());
    world.sh("rm \"$CODEX_HOME\"/*.lock");
    let settings = format!(
        "model_provider = 'mock'\nchatgpt_base_url = '{0}'\nfeatures.plugins = false\nanalytics.enabled = false\n\
         model_providers.mock = {{ name = 'mock', base_url = '{0}/v1', requires_openai_auth = true }}",
        internet.url
    );
    world.write(file.with_file_name("config.toml"), settings);
    assert_eq!(world.program("codex", &["exec", "MOCK_TEXT outside"]).ok(), "outside\n");
    assert!(["auth.lock", "auth.json.lock"].iter().all(|lock| file.with_file_name(lock).exists()));

    // The login is on disk, so it outlasts a reboot.
    world.reboot();
    world.errand(&["send", "t1", "MOCK_TEXT again"]).ok();
    assert_eq!(crate::agents::receipt(&world, "done")["answer"], "again");
    let renewals: Vec<Value> = renewals();
    let [ours, its] = &renewals[..] else { panic!("{renewals:?}") };
    assert_eq!((&ours["body"]["client_id"], &ours["locks"]), (&its["body"]["client_id"], &json!(["auth.lock"])));
    never_stored(&world, "made-up-access");
    never_stored(&world, "made-up-refresh");

    // `codex login --with-api-key` saves a key there instead.
    let model = Model::start(&mut world);
    world.program("codex", &["login", "--with-api-key"]).input(KEY).ok();
    world.errand(&["do", "codex", "MOCK_TEXT keyed"]).ok();
    assert_eq!(model.asked("keyed")[0]["auth"]["authorization"], format!("Bearer {KEY}"));
    never_stored(&world, KEY);
}

#[test]
fn p5_a_long_lived_token_stays_outside_and_no_opt_in_lets_a_login_in() {
    let mut world = World::with_repository(&[]);
    let _internet = Internet::start(&mut world);
    world.set("CLAUDE_CODE_OAUTH_TOKEN", "made-up-access-0");
    let receipt = world.errand(&["do", "claude", &format!("MOCK_RUN {LOOK_AROUND}"), "--json"]).json();
    assert_eq!(receipt["network"]["allowed"], json!(["api.anthropic.com:443"]));
    never_stored(&world, "made-up-access");

    sign_in(&world, "made-up-access-saved", FAR);
    for name in ["env:CLAUDE_CODE_OAUTH_TOKEN", "file:~/.claude/.credentials.json"] {
        has(&sandboxed(&world, &["--credential", name], "true").fails(2), "stay on the host");
    }
}
