//! A normal working day: toolchains, caches, settings and git.

use std::fs;
use std::os::unix::fs::symlink;

use errand_api::Tier;
use errand_sandbox::{Caches, Policy};

use crate::kit::{Owner, PATH, allow, mount, python_server};

#[tokio::test]
async fn b6_toolchains_in_the_home_run_and_their_credentials_stay_hidden() {
    let mut owner = Owner::new();
    let tool = |path: &str, says: &str| owner.write(path, &format!("#!/bin/sh\necho {says}"));
    let shim = |path: &str, runs: &str| owner.write(path, &format!("#!/bin/sh\nexec \"$HOME\"/{runs}"));
    shim(".cargo/bin/t-rust", ".rustup/toolchains/$(cat ~/.rustup/settings.toml)/bin/t");
    owner.write(".rustup/settings.toml", "1.1");
    tool(".rustup/toolchains/1.1/bin/t", "rust");
    shim(".pyenv/shims/t-python", ".pyenv/versions/$(cat ~/.pyenv/version)/bin/t");
    owner.write(".pyenv/version", "3");
    tool(".pyenv/versions/3/bin/t", "python");
    tool(".nvm/versions/node/v26/bin/t-node", "$(cat ~/.nvm/alias/default)");
    owner.write(".nvm/alias/default", "node");
    shim(
        ".local/share/mise/shims/t-mise",
        r#".local/share/mise/installs/$(grep ^t ~/.config/mise/config.toml | cut -d\" -f2)"#,
    );
    owner.write(".config/mise/config.toml", "[env]\nKEY = \"hush\"\n[tools]\nt = \"2\"\n");
    tool(".local/share/mise/installs/2", "mise");
    tool("sdk/go/bin/t-go", "$(cat ~/sdk/go/go.env)");
    owner.write("sdk/go/go.env", "go");
    tool(".local/share/uv/tools/t/bin/t", "$(cat ~/.local/share/uv/tools/t/pyvenv.cfg)");
    owner.write(".local/share/uv/tools/t/pyvenv.cfg", "uv");
    tool("bin/t-own", "own");
    tool("checkout/bin/t-checkout", "$(cat ~/checkout/lib/x)");
    owner.write("checkout/lib/x", "checkout");
    fs::create_dir(owner.home.join(".local/bin")).unwrap();
    symlink("../share/uv/tools/t/bin/t", owner.home.join(".local/bin/t-uv")).unwrap();
    for secret in [".ssh/id", ".cargo/credentials.toml", ".nvm/.npmrc", ".local/share/app/db", "checkout/.env", "diary"]
    {
        owner.write(secret, "hush");
    }
    symlink("../.ssh/id", owner.home.join("bin/key")).unwrap();
    let folders = ".cargo/bin .pyenv/shims .nvm/versions/node/v26/bin .local/share/mise/shims sdk/go/bin .local/bin bin \
                   checkout/bin . .ssh absent";
    let folders = folders.split(' ').map(|folder| format!("{}/{folder}:", owner.home.display()));
    owner.set("PATH", folders.collect::<String>() + PATH);

    let tools = "rust python node mise go uv own checkout";
    let script = format!("for tool in {tools}; do t-$tool; done | xargs");
    assert_eq!(owner.outside(&script).await.ok(), tools);
    for tier in [Tier::Strict, Tier::Workspace] {
        assert_eq!(owner.run(&owner.policy(tier), &script).await.ok(), tools);
    }
    let search = "grep -Rls hush ~ | wc -l";
    assert_eq!(owner.outside(search).await.ok(), "8");
    assert_eq!(owner.inside(search).await.ok(), "0");
    let alter =
        "for file in .cargo/bin/t-rust .pyenv/version bin/new; do (echo >>~/$file) && echo altered; done | wc -l";
    assert_eq!(owner.inside(alter).await.ok(), "0");
    assert_eq!(owner.outside(alter).await.ok(), "3");
}

#[tokio::test]
async fn an_agent_is_visible_wherever_it_is_installed() {
    let owner = Owner::new();
    let tools = owner.root.join("tools");
    let interpreter = owner.write("../runtime/run", "#!/bin/sh\n. \"$1\"");
    let script = format!("#!{}\ncat \"$(dirname \"$(realpath \"$1\")\")/../helper/x\"", interpreter.display());
    owner.write(tools.join("node_modules/agent/cli"), &script);
    owner.write(tools.join("node_modules/helper/x"), "helped");
    owner.write(tools.join("private"), "hush");
    fs::create_dir(tools.join("node_modules/.bin")).unwrap();
    symlink("../agent/cli", tools.join("node_modules/.bin/agent")).unwrap();
    symlink(&tools, owner.home.join("linked")).unwrap();

    let mut policy = owner.policy(Tier::Workspace);
    assert_eq!(owner.run(&policy, "~/linked/node_modules/.bin/agent").await.code, Some(127));
    let agent = owner.home.join("linked/node_modules/.bin/agent");
    policy.programs = vec![owner.host().find(agent.to_str().unwrap()).unwrap(), owner.write(".ssh/run", "#!/bin/sh")];
    let ran = owner.run(&policy, "~/linked/node_modules/.bin/agent && ! ls ~/linked/private && ! ls ~/.ssh/run").await;
    assert_eq!(ran.ok(), "helped");
}

#[tokio::test]
async fn p2_a_link_planted_on_the_path_shows_nothing_to_the_next_launch() {
    let mut owner = Owner::new();
    owner.write("papers/bin/tax", "hush");
    owner.set("PATH", format!("{0}/bin:{0}/linked:{PATH}", owner.project.display()));
    owner.inside("mkdir bin; ln -s ~/papers/bin/tax bin/tax; ln -s ~/papers/bin linked").await.ok();
    assert_eq!(owner.outside("cat bin/tax linked/tax").await.ok(), "hushhush");
    assert_eq!(owner.inside("cat bin/tax linked/tax").await.out, "");
}

#[tokio::test]
async fn b1_the_project_gains_no_phantom_files_and_git_knows_the_user() {
    let mut owner = Owner::new();
    owner.set("PATH", format!("{}/tools/bin:{PATH}", owner.project.display()));
    let clone = owner.state.join("clone");
    owner.write(clone.join("one"), "1");
    owner.write(owner.project.join("tools/bin/ignored"), "");
    let mut policy = owner.policy(Tier::Workspace);
    policy.project.source = clone.clone();
    policy.git_identity = Some((r#"Zoë "Z" O\Neil; #1"#.into(), "z@a.test".into()));
    let script = "git init -q && git add -A && git commit -qm one && git log --format='%an <%ae>' && ls -A";
    assert_eq!(owner.run(&policy, script).await.ok(), "Zoë \"Z\" O\\Neil; #1 <z@a.test>\n.git\none");
    assert_eq!((clone.read_dir().unwrap().count(), owner.project.read_dir().unwrap().count()), (2, 1));

    policy.mounts.push(mount(&owner.project.join("tools"), false));
    assert!(errand_sandbox::prepare(&owner.host(), &policy, &["true".into()]).is_err());
}

#[tokio::test]
async fn b2_caches_are_warm_writable_and_private() {
    let mut owner = Owner::new();
    owner.write(".cargo/bin/cargo", "#!/bin/sh");
    owner.set("PATH", format!("{}/.cargo/bin:{PATH}", owner.home.display()));
    let own = owner.write(".npm/entry", "the user's");
    let warm = owner.state.join("warm");
    let task = |name, caches| Policy { dir: owner.state.join(name), caches, ..owner.policy(Tier::Workspace) };
    let append = |word| {
        format!(
            "set -e; flock ~/.cargo/.package-cache true; for cache in .cargo/registry .npm .cache/pip .cache/uv; do \
             mkdir -p ~/$cache; cd ~/$cache; flock lock true; echo {word} >>entry; xargs <entry; done | uniq"
        )
    };
    let private = || Caches::Private { warm: warm.clone() };
    for (name, caches, word, expected) in [
        ("cold", Caches::None, "a", "a"),
        ("early", private(), "b", "b"),
        ("set-up", Caches::Fill { warm: warm.clone() }, "warm", "warm"),
        ("one", private(), "c", "warm c"),
        ("two", private(), "d", "warm d"),
        ("one", private(), "e", "warm c e"),
    ] {
        assert_eq!(owner.run(&task(name, caches), &append(word)).await.ok(), expected);
    }
    assert_eq!(fs::read_to_string(own).unwrap(), "the user's");
}

#[tokio::test]
async fn b2_npm_installs_from_the_owners_mirror() {
    let owner = Owner::new();
    let registry = owner.root.join("registry");
    let serve = "import http.server as h, os, sys; os.makedirs(sys.argv[1]); os.chdir(sys.argv[1]); \
                 h.SimpleHTTPRequestHandler.log_message = lambda *_: 0; \
                 s = h.HTTPServer(('127.0.0.2', 0), h.SimpleHTTPRequestHandler); print(s.server_port); s.serve_forever()";
    let (_server, port) = python_server(&["-c", serve, registry.to_str().unwrap()]).await;
    let url = format!("http://127.0.0.2:{port}");
    let version = format!(r#"{{"name":"tiny","version":"1.0.0","dist":{{"tarball":"{url}/tiny.tgz"}}}}"#);
    owner.write(registry.join("tiny"), &format!(r#"{{"name":"tiny","versions":{{"1.0.0":{version}}}}}"#));
    owner.write(registry.join("package/package.json"), &version);
    owner.outside(&format!("cd {} && tar czf tiny.tgz package", registry.display())).await.ok();
    owner.write(".npmrc", &format!("registry={url}/\n//127.0.0.2:{port}/:_authToken=hush\n"));

    let script = "npm install --no-audit --no-update-notifier tiny >&2 && ! grep hush ~/.npmrc && ls node_modules";
    let running = owner.start(&owner.policy(Tier::Workspace), script).await;
    assert_eq!(running.finish(allow(&["127.0.0.2"])).await.ok(), "tiny");
    assert!(!owner.home.join(".npm").exists());
}

#[tokio::test]
async fn b7_two_agents_save_their_settings_at_once() {
    let owner = Owner::new();
    let own = owner.write(".agent.json", "the user's");
    let save = async |name: &str, other: &str| {
        let policy = Policy { dir: owner.state.join(name), ..owner.policy(Tier::Workspace) };
        errand_sandbox::write_home(&policy.dir, ".agent.json".as_ref(), b"copied").unwrap();
        let script = format!(
            "set -e; mkdir ~/.agent.lock; touch {name}; until [ -e {other} ]; do sleep 0.01; done; cd; \
             echo {name} >.agent.tmp; mv .agent.tmp .agent.json; rmdir .agent.lock; cat .agent.json"
        );
        assert_eq!(owner.run(&policy, &script).await.ok(), name);
    };
    tokio::join!(save("one", "two"), save("two", "one"));
    assert_eq!(fs::read_to_string(own).unwrap(), "the user's");
}
