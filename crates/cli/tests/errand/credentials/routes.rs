//! Routes from the settings, and the route's port of an agent that has no sandbox.

use serde_json::json;

use super::*;

#[test]
fn p5_a_route_from_the_settings_is_one_fixed_pair_and_outlasts_a_reboot() {
    let mut world = World::with_repository(&[]);
    let (model, elsewhere) = (Model::start(&mut world), Internet::start(&mut world));
    world.set("ANTHROPIC_BASE_URL", "https://other.example.test");
    world.set("ANTHROPIC_API_KEY", "made-up-key-for-elsewhere");
    world.write(world.home.join("my key"), format!("\u{feff}{KEY}\r\n"));
    let unused = "[routes.openai]\nkey = { command = 'touch ~/asked' }";
    let configure =
        |rest: &str| world.configure(&format!("{unused}\n[routes.anthropic]\nurl = '{}'\n{rest}", model.url));

    configure("key = { file = '~/my key' }");
    assert_eq!(world.errand(&["do", "claude", "MOCK_TEXT one", "--json"]).json()["answer"], "one");
    assert_eq!(model.requests().pop().unwrap()["auth"], json!({ "x-api-key": KEY }));

    world.reboot();
    configure("key = { env = 'WORK_KEY' }\nbearer = true");
    has(&world.errand(&["send", "t1", "MOCK_TEXT two"]).fails(3), "WORK_KEY is not set");
    world.errand(&["send", "t1", "MOCK_TEXT two"]).env("WORK_KEY", KEY).ok();
    world.errand(&["wait", "t1"]).ok();
    assert_eq!(world.errand(&["result", "t1", "--json"]).json()["answer"], "two");
    assert_eq!(model.requests().pop().unwrap()["auth"]["authorization"], format!("Bearer {KEY}"));
    assert!(elsewhere.requests("other.example.test").is_empty() && !world.home.join("asked").exists());
    never_stored(&world, KEY);

    configure(&format!("key = '{KEY}'"));
    let refusal = world.errand(&["do", "claude", "hello"]).fails(1);
    has(&refusal, "the settings hold no secret");
    lacks(&refusal, KEY);
}

#[test]
fn p5_each_provider_takes_a_route_from_the_settings_and_none_from_a_sandbox() {
    let mut world = World::with_repository(&[]);
    let model = Model::start(&mut world);
    let agents = [
        ("anthropic", "ANTHROPIC_BASE_URL/v1/messages"),
        ("openai", "OPENAI_BASE_URL/v1/responses"),
        ("google", "GOOGLE_GEMINI_BASE_URL/v1beta/models/m:generateContent"),
    ]
    .map(|(name, url)| {
        format!("agents.{name} = {{ provider = '{name}', command = ['sh', '-c', 'curl -s ${url} -d {{}}'] }}\n")
    });
    world.write(world.home.join("key"), KEY);
    world.configure(&format!(
        "{}[routes]\nanthropic = {{ url = '{url}' }}\nopenai = {{ url = '{url}', key.command = 'cat key' }}\n\
         google = {{ url = '{url}', key.env = 'ANTHROPIC_API_KEY' }}",
        agents.concat(),
        url = model.url
    ));
    let sent = |agent| {
        world.errand(&["do", agent, "hello"]).output();
        model.requests().pop().unwrap()["auth"].clone()
    };
    assert_eq!(sent("openai"), json!({ "authorization": format!("Bearer {KEY}") }));
    assert_eq!(sent("google"), json!({ "x-goog-api-key": KEY }));
    assert_eq!(sent("anthropic"), json!({}));

    // The source is asked again for each turn.
    world.write(world.home.join("key"), "made-up-rotated-key");
    world.errand(&["send", "t1", "again"]).ok();
    world.errand(&["wait", "t1"]).output();
    assert_eq!(model.requests().pop().unwrap()["auth"]["authorization"], "Bearer made-up-rotated-key");

    world.configure(&agents.concat());
    has(&sandboxed(&world, &[], "OPENAI_API_KEY=made-up errand do openai hello").fails(1), "has no key");
    never_stored(&world, KEY);
}

#[test]
fn p12_the_route_of_an_unsandboxed_task_needs_its_token_and_checks_host_and_origin() {
    let mut world = World::with_repository(&[]);
    let _model = Model::start(&mut world);
    let note = world.root.join("gateway");
    let prompt = format!(
        "MOCK_RUN echo $ANTHROPIC_BASE_URL $(tr '\\0' '\\n' < /proc/$PPID/environ | grep ^ANTHROPIC_AUTH_TOKEN=) > {}",
        note.display()
    );
    world.errand(&["do", "claude", &prompt, "--sandbox", "none"]).ok();
    let note = world.read(note);
    let (url, token) = note.trim().split_once(" ANTHROPIC_AUTH_TOKEN=").unwrap();
    let status = |path: &str, headers: &[&str]| {
        let mut curl = world.program("curl", &["-so/dev/null", "-w%{http_code}", "-d", r#"{"messages":[]}"#]);
        curl.command.args(headers.iter().flat_map(|header| ["-H", header])).arg(format!("{url}{path}"));
        curl.ok()
    };
    let token = &*format!("x-api-key: {token}");
    assert_eq!(status("/v1/messages", &[token]), "200");
    for headers in [&[][..], &["x-api-key: errand-0"], &[token, "Host: a.test"], &[token, "Origin: http://a.test"]] {
        assert_eq!(status("/v1/messages", headers), "401", "{headers:?}");
    }
    assert_eq!(status("/v1/files", &[token]), "403");
}
