//! Real tools on real projects, with no settings of errand's.

use serde_json::json;

use super::*;

const HOME_NOW: &str = "find ~ -type f -exec cksum {} + | sort; find ~ | sort";
const CARGO: &[(&str, &str)] = &[
    (".gitignore", "target\n"),
    ("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n[dependencies]\ngreet = '1'\n"),
    ("src/main.rs", "fn main() {}\n#[test]\nfn greets() { assert_eq!(greet::WORD, \"hello\") }\n"),
];
const NPM: &[(&str, &str)] = &[
    (".gitignore", "node_modules\ndist\n"),
    ("main.js", "module.exports = require('greet').word;\n"),
    (
        "package.json",
        r#"{"name": "app", "dependencies": {"greet": "1"}, "scripts": {"build": "mkdir -p dist && cp main.js dist",
            "test": "node -e \"assert.equal(require('./dist/main'), 'hello')\""}}"#,
    ),
];

/// Installs in a set-up, and builds and tests in the task and its check, which have no need of the registry.
fn assert_works(world: &World, setup: &str, test: &str) {
    let registry = Registry::start(world);
    registry.mirror_for(world);
    let before = world.sh(HOME_NOW);
    let receipt = world.task(test, &["--setup", setup, "--allow", &registry.host]);
    assert_eq!((text(&receipt["outcome"]), &receipt["files"]), ("done", &json!([])), "{receipt:#}");
    assert_eq!(receipt["network"]["allowed"], json!([registry.host]));
    has(&registry.requests(), "greet");
    drop(registry);
    let receipt = world.task("true", &["--setup", setup, "--offline", "--check", test]);
    assert_eq!(receipt["check"]["exit"], 0, "{receipt:#}");
    assert_eq!(world.sh(HOME_NOW), before);
    assert_eq!(world.sh("git status --porcelain --ignored"), "");
}

#[test]
fn a_rust_project_is_installed_built_and_tested() {
    assert_works(&World::with_repository(CARGO).with_rust(), "cargo fetch", "cargo test --locked | grep '1 passed'");
}

#[test]
fn a_node_project_is_installed_built_and_tested() {
    assert_works(&World::with_repository(NPM), "npm install --no-audit", "npm run build && npm test");
}

#[test]
fn a_python_project_is_installed_built_and_tested() {
    let test = "import greet, unittest\nclass T(unittest.TestCase):\n def test(self): assert greet.WORD == 'hello'\n";
    let files = [(".gitignore", ".venv\n__pycache__\n"), ("requirements.txt", "greet\n"), ("test_app.py", test)];
    let setup =
        "python3 -m venv --without-pip .venv && python3 -m pip --python .venv/bin/python install -r requirements.txt";
    let test = ". .venv/bin/activate && python -m compileall -q test_app.py && python -m unittest test_app";
    assert_works(&World::with_repository(&files), setup, test);
}

#[test]
fn b2_the_users_caches_are_warm_writable_and_unchanged() {
    let world = World::with_repository(&[NPM, &CARGO[1..]].concat()).with_rust();
    let registry = Registry::start(&world);
    registry.mirror_for(&world);
    let cold = world.task("cargo fetch && npm install --no-audit", &["--allow", &registry.host]);
    assert_eq!(cold["outcome"], "done", "{cold:#}");
    world.sh("cargo fetch -q; npm install --no-audit --no-update-notifier; echo hush >~/.cargo/credentials.toml");
    drop(registry);

    let before = world.sh(HOME_NOW);
    let script = "set -e; cargo fetch --offline; npm ci --offline; npm cache verify; ! grep -rs hush ~/.cargo || exit
                  rm -r ~/.cargo/registry/*
                  for cache in .cargo/registry .npm/_cacache .cache/pip .cache/uv; do
                      mkdir -p ~/$cache; flock ~/$cache/.lock sh -c \"echo x >~/$cache/entry\"
                  done";
    for way in ["do", "exec"] {
        let ran = world.by(way, "workspace", &[], script);
        assert!(ran.succeeded, "{ran:?}");
    }
    assert!(!world.by("exec", "workspace", &[], "test -e ~/.npm/_cacache/index-v5").succeeded);
    assert_eq!(world.sh(HOME_NOW), before);
    world.configure("sandbox.own_caches = false");
    assert!(!world.by("exec", "workspace", &[], "cargo fetch --offline").succeeded);
}

#[test]
fn b6_toolchains_in_the_home_run_and_cannot_be_changed() {
    let mut world = World::with_repository(&[("a", "1\n")]);
    let mut path = world.sh("printf %s \"$PATH\"");
    for (tool, shims, manager) in [
        ("nvm", ".nvm/versions/node/v1/bin", ".nvm"),
        ("rustup", ".cargo/bin", ".rustup"),
        ("pyenv", ".pyenv/shims", ".pyenv"),
        ("mise", ".local/share/mise/shims", ".local/share/mise"),
    ] {
        let shim = format!("#!/bin/sh\nexec ~/{manager}/installs/$(cat ~/{manager}/version)");
        world.write_program(world.home.join(shims).join(format!("by-{tool}")), &shim);
        world.write(world.home.join(manager).join("version"), "7");
        world.write_program(world.home.join(manager).join("installs/7"), &format!("#!/bin/sh\necho {tool}-7"));
        path = format!("{}/{shims}:{path}", world.home.display());
    }
    world.set("PATH", path);
    // After a `pip install`, pyenv's hook rewrites the shims.
    world.write(world.home.join(".pyenv/pyenv.d/exec/pip-rehash.bash"), "touch ~/.pyenv/shims");
    let install = "for hook in $(find ~/.pyenv/pyenv.d/exec -type f); do . $hook || exit; done";
    assert!(world.by("exec", "workspace", &[], install).succeeded);
    world.write(world.home.join(".ssh/id"), "key");
    let script = "exec 2>/dev/null; echo $(by-nvm; by-rustup; by-pyenv; by-mise; cat ~/.ssh/id) \
                  $(touch ~/.pyenv/version && echo changed) end";
    has(&world.sh(&format!("set +e; {script}")), "nvm-7 rustup-7 pyenv-7 mise-7 key changed end");
    WAYS.iter().for_each(|way| has(&world.by(way, "workspace", &[], script).said, "nvm-7 rustup-7 pyenv-7 mise-7 end"));
}

#[test]
fn b7_two_agents_save_their_settings_at_once() {
    let world = World::with_repository(&[("a", "1\n")]);
    world.write(world.home.join(".agent.json"), "mine");
    let script =
        "set -e; cd; mkdir .agent.lock; echo locked; read _; echo new >.tmp; mv .tmp .agent.json; rmdir .agent.lock";
    let ids = [(); 2].map(|()| world.start_task(script, &[]));
    ids.iter().for_each(|id| world.wait_for(id, "^locked"));
    for id in &ids {
        world.errand(&["keys", id, "Enter"]).ok();
        assert_eq!(world.receipt_of(id)["outcome"], "done");
    }
    assert_eq!(world.read(world.home.join(".agent.json")), "mine");
}

#[test]
fn git_knows_the_user_in_every_repository_and_tier() {
    let world = World::with_repository(&[("a", "1\n")]);
    world.sh("git config user.name 'Zoë \"Z\" Test'");
    let script =
        "git init -q /tmp/new; cd /tmp/new; git commit -qm x --allow-empty; git log --format='%an <%ae>' | cat";
    for (way, tier) in WAYS.iter().flat_map(|way| [(way, "workspace"), (way, "read-only")]) {
        has(&world.by(way, tier, &[], script).said, "Zoë \"Z\" Test <test@example.com>");
    }
}

#[test]
fn a_change_of_the_users_git_identity_is_seen_at_once() {
    let world = World::with_repository(&[("a", "1\n")]);
    world.sh("git config --global include.path '~/work.conf'");
    let (bin, log) = (world.folder("bin"), world.root.join("asked"));
    let counting = format!("#!/bin/sh\necho >>{}\nexec {} \"$@\"", log.display(), world.sh("command -v git").trim());
    world.write_program(format!("{bin}/git"), &counting);
    let path = format!("{bin}:{}", world.sh("printf %s \"$PATH\""));
    let exec = ["exec", "--sandbox", "workspace", "--", "sh", "-c", "grep name ~/.config/git/config"];
    let name = || world.errand(&exec).env("PATH", &path).ok();
    for (file, new) in [("~/.gitconfig", "Global"), ("~/work.conf", "Included"), (".git/config", "Local")] {
        eventually("a start that runs no git", || {
            let _ = std::fs::remove_file(&log);
            name();
            !log.exists()
        });
        world.sh(&format!("git config --file {file} user.name {new}"));
        has(&name(), new);
    }
}
