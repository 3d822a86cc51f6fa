//! Credentials that the proxy adds, with the real git, gh and curl.

use serde_json::json;

use super::*;

fn serve_repositories(world: &World, internet: &Internet) {
    for name in ["team/app.git", "other/app.git"] {
        world.sh(&format!("git clone -q --bare . {}/git/{name}", internet.folder.display()));
    }
}

#[test]
fn p5_git_fetches_and_pushes_with_a_password_that_never_enters() {
    let mut world = World::with_repository(&[("a", "a\n")]);
    let internet = Internet::start(&mut world);
    serve_repositories(&world, &internet);
    world.write(world.home.join(".git-credentials"), "https://ann:made-up%20git%2Fpassword@git.example.test\n");
    world.sh("git config --global credential.helper store; git ls-remote https://git.example.test/other/app.git");
    // The project's own helper would run on the host.
    world.sh("git config credential.helper '!touch ~/ran'");

    let (opt_in, clone) =
        (["--credential", "git:git.example.test/team"], "git clone -q https://git.example.test/team/app.git /tmp/app");
    has(&sandboxed(&world, &[], clone).fails(128), "403");
    let push = "cd /tmp/app; head -c 3000000 /dev/urandom > big; git add big; git commit -qm big";
    let script = format!(
        "set -e; {clone}; {push}; git push -q git@git.example.test:team/app.git HEAD:big; ({LOOK_AROUND}) > /tmp/seen"
    );
    let check =
        "! git ls-remote https://git.example.test/team/app.git && ! git ls-remote http://git.example.test/team/app.git";
    let receipt = world.task(&script, &[&opt_in[..], &["--check", check]].concat());
    assert_eq!((text(&receipt["outcome"]), &receipt["check"]["exit"]), ("done", &json!(0)), "{receipt}");
    assert_eq!(receipt["network"]["allowed"], json!(["git.example.test:443"]));
    assert_eq!(
        world.sh(&format!("git -C {}/git/team/app.git log -1 --format=%s big", internet.folder.display())),
        "big\n"
    );
    never_stored(&world, "made-up git");
    never_stored(&world, "YW5uOm1hZGUtdXAg");
    assert!(!world.home.join("ran").exists());

    // Only git's requests beneath that path.
    let before = internet.requests("git.example.test").len();
    sandboxed(&world, &opt_in, "git ls-remote http://git.example.test/other/app.git").fails(128);
    has(&sandboxed(&world, &opt_in, "curl -s http://git.example.test/team/settings").ok(), "not an allowed host");
    assert_eq!(internet.requests("git.example.test").len(), before);

    world.write(world.home.join(".git-credentials"), "https://ann:wrong@git.example.test\n");
    has(&sandboxed(&world, &opt_in, clone).fails(128), "git.example.test refused the credential");
    world.write(world.home.join(".git-credentials"), "");
    has(&sandboxed(&world, &opt_in, clone).fails(1), "`git credential fill` failed");
    world.configure(
        "credentials.work = { kind = 'git', url = 'https://git.example.test', user = 'ann', from.env = 'P' }",
    );
    sandboxed(&world, &["--credential", "work"], clone).env("P", "made-up git/password").ok();
}

#[test]
fn p5_the_github_cli_is_signed_in_without_its_token() {
    let mut world = World::with_repository(&[]);
    let internet = Internet::start(&mut world);
    serve_repositories(&world, &internet);
    let (opt_in, ask) = (["--credential", "github"], "gh api user --jq .login");
    has(&sandboxed(&world, &opt_in, ask).fails(1), "gh auth login");
    world.write(
        world.home.join(".config/gh/hosts.yml"),
        "github.com:\n  user: ann\n  oauth_token: made-up-github-token\n",
    );
    assert_eq!(world.program("sh", &["-c", ask]).env("GH_NO_UPDATE_NOTIFIER", "1").ok(), "ann\n");
    has(&sandboxed(&world, &[], ask).output().stderr, "gh auth login");

    // It still finds the repository by its remote.
    world.sh("git remote add origin git@github.com:team/app.git");
    let script =
        format!("{ask}; gh api 'repos/{{owner}}/{{repo}}'; git ls-remote origin; gh auth token; {LOOK_AROUND}");
    let printed = sandboxed(&world, &opt_in, &script).ok();
    assert!(printed.starts_with("ann\n") && printed.contains("refs/heads/main"), "{printed}");
    lacks(&printed, "made-up-github");
    assert_eq!(internet.requests("api.github.com").pop().unwrap()["path"], "/repos/team/app");
    has(&sandboxed(&world, &opt_in, "gh api https://other.example.test/").fails(1), "403");

    let id = world
        .errand(&[
            "run",
            "--sandbox",
            "workspace",
            "--credential",
            "github",
            "--",
            "sh",
            "-c",
            &format!("read _; {ask}"),
        ])
        .ok();
    world.crash("server_pid");
    world.errand(&["keys", id.trim(), "Enter"]).ok();
    world.wait_for(id.trim(), "ann");
    // An owner's own server, with its token in a variable.
    let own = sandboxed(&world, &["--credential", "github:app.example.test"], ask);
    assert_eq!(own.env("GH_ENTERPRISE_TOKEN", "made-up-github-token").ok(), "ann\n");
    assert_eq!(internet.requests("app.example.test").pop().unwrap()["path"], "/api/v3/user");
    never_stored(&world, "made-up-github");
}

#[test]
fn p5_cookies_and_headers_go_to_one_origin_and_never_come_back() {
    let mut world = World::new();
    let (model, internet) = (Model::start(&mut world), Internet::start(&mut world));
    let cookies = [("app", "session", "made-up-session-cookie"), ("app", "admin", "no"), ("other", "session", "no")];
    let jar = cookies.map(|(host, name, value)| format!("{host}.example.test\tFALSE\t/\tTRUE\t0\t{name}\t{value}\r\n"));
    world.write(world.home.join("cookies.txt"), jar.concat());
    world.configure(&format!(
        "[credentials]\n\
         staging = {{ kind = 'cookies', url = 'https://app.example.test', names = ['session'], from.file = '~/cookies.txt' }}\n\
         api = {{ kind = 'header', url = 'https://app.example.test/api', from.command = 'echo made-up-site-token' }}\n\
         my-server = {{ kind = 'header', url = '{}', header = 'x-api-key', from.env = 'ANTHROPIC_API_KEY' }}",
        model.url
    ));
    has(&sandboxed(&world, &[], "curl -s http://app.example.test/").ok(), "not an allowed host");
    let opt_in = ["--credential", "staging,api,my-server"];
    let script = "curl -si -b x=y $ERRAND_URL_STAGING/apiary; curl -si $ERRAND_URL_API/me; \
                  curl -sfL http://app.example.test/redirect?https://app.example.test/home";
    let printed = sandboxed(&world, &opt_in, &format!("{script}; {LOOK_AROUND}")).ok();
    assert_eq!(printed.matches(r#""login": "ann""#).count(), 3, "{printed}");
    lacks(&printed, "made-up");
    let sent = internet.requests("app.example.test");
    assert_eq!(sent[0]["headers"]["cookie"], "session=made-up-session-cookie");
    assert_eq!(
        (text(&sent[1]["headers"]["authorization"]), &sent[1]["headers"]["cookie"]),
        ("Bearer made-up-site-token", &json!(null))
    );

    has(
        &sandboxed(&world, &opt_in, "curl -sL http://app.example.test/redirect?http://other.example.test/").ok(),
        "not an allowed host",
    );
    assert!(internet.requests("other.example.test").is_empty());
    sandboxed(&world, &opt_in, r#"curl -sf $ERRAND_URL_MY_SERVER/v1/messages -d '{"messages":[]}'"#).ok();
    has(&sandboxed(&world, &["--credential", "api", "--offline"], "true").fails(2), "needs the network");
    never_stored(&world, "made-up-s");
}
