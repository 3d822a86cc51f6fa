//! The sandbox, as `do`, `run` and `exec` give it.

mod barriers;
mod checkouts;
mod doctor;
mod limits;
mod network;
mod setup;
mod workday;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use crate::support::*;

/// The three ways to start a program.
const WAYS: [&str; 3] = ["exec", "run", "do"];

#[derive(Debug)]
struct Ran {
    succeeded: bool,
    /// All that the program and errand printed.
    said: String,
}

impl World {
    /// Runs a script to its end in one of the [`WAYS`].
    fn by(&self, way: &str, tier: &str, flags: &[&str], script: &str) -> Ran {
        let (first, last): (&[&str], &[&str]) = match way {
            "do" => (&["do"], &["shell", script]),
            "run" => (&["run", "--wait", "--size", "400x50"], &["--", "sh", "-c", script]),
            _ => (&["exec"], &["--", "sh", "-c", script]),
        };
        let Output { code, mut stdout, stderr, .. } =
            self.errand(&[first, &["--sandbox", tier], flags, last].concat()).output();
        if way == "run" && !stdout.is_empty() {
            stdout = self.errand(&["read", stdout.trim()]).ok();
        }
        Ran { succeeded: code == 0, said: stdout + &stderr }
    }

    /// Starts a `shell` task, and gives its id.
    fn start_task(&self, script: &str, flags: &[&str]) -> String {
        self.errand(&[&["do", "--bg", "shell", script], flags].concat()).ok().trim().into()
    }

    fn receipt_of(&self, id: &str) -> serde_json::Value {
        self.errand(&["wait", id, "--timeout", "100"]).ok();
        self.errand(&["result", id, "--json"]).json()
    }

    /// A folder outside the project and the home.
    fn folder(&self, name: &str) -> String {
        std::fs::create_dir_all(self.root.join(name)).unwrap();
        self.root.join(name).to_str().unwrap().into()
    }
}

/// `tests/kit/mock_registry.py`. Programs take 127.0.0.1 for the sandbox's own, so it listens beside that.
struct Registry {
    server: Child,
    host: String,
    log: std::path::PathBuf,
}

impl Registry {
    fn start(world: &World) -> Self {
        let (script, folder) = (repository().join("tests/kit/mock_registry.py"), world.folder("registry"));
        let mut command = world.program("python3", &[script.to_str().unwrap(), &folder, "127.0.0.2"]).command;
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { server, host: format!("127.0.0.2:{port}"), log: world.root.join("registry/requests") }
    }

    fn requests(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Makes it the user's mirror, in the files where users say so.
    fn mirror_for(&self, world: &World) {
        let host = &self.host;
        let cargo =
            format!("[source.crates-io]\nreplace-with = 'm'\n[source.m]\nregistry = 'sparse+http://{host}/cargo/'");
        world.write(world.home.join(".cargo/config.toml"), cargo);
        world.write(world.home.join(".npmrc"), format!("registry=http://{host}/npm/\n"));
        let pip = format!("[global]\nindex-url = http://{host}/pypi/\ntrusted-host = {host}\n");
        world.write(world.home.join(".config/pip/pip.conf"), pip);
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

/// A `bwrap` from before 0.11, which has no overlays.
fn use_old_bubblewrap(world: &mut World) {
    let (folder, real) = (world.folder("old"), world.sh("command -v bwrap"));
    let script = format!(
        "#!/bin/sh\nif {{ echo \"$*\"; [ \"$1\" != --args ] || cat /proc/self/fd/$2; }} | grep -qa -e --overlay; then\n\
         echo 'bwrap: Unknown option --overlay-src' >&2; exit 1; fi\nexec {} \"$@\"\n",
        real.trim()
    );
    world.write_program(format!("{folder}/bwrap"), &script);
    world.set("PATH", format!("{folder}:{}", world.sh("printf %s \"$PATH\"")));
}

impl World {
    /// Adds the toolchain that built these tests.
    fn with_rust(mut self) -> Self {
        let sysroot = std::process::Command::new("rustc").args(["--print", "sysroot"]).output().expect("no rustc");
        let sysroot = String::from_utf8(sysroot.stdout).unwrap();
        self.set("PATH", format!("{}/bin:{}", sysroot.trim(), self.sh("printf %s \"$PATH\"")));
        self
    }
}
