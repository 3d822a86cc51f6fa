//! Keys, logins and opt-ins, all made up, against `tests/kit/mock_internet.py`.

mod entering;
mod logins;
mod routes;
mod sites;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Child;

use serde_json::Value;

use crate::support::*;

/// Prints all that a sandbox can find out about itself.
const LOOK_AROUND: &str =
    "env; cat /proc/*/environ /proc/*/cmdline 2>/dev/null || true; grep -rIsh 'made[-]up' ~ /tmp /dev/shm || true";

/// It becomes the owner's proxy, and answers for every host itself.
struct Internet {
    folder: PathBuf,
    url: String,
    process: Child,
}

impl Internet {
    fn start(world: &mut World) -> Self {
        let (script, folder) = (repository().join("tests/kit/mock_internet.py"), world.root.join("internet"));
        std::fs::create_dir(&folder).unwrap();
        let mut process = world.program("python3", &["-B", script.to_str().unwrap(), folder.to_str().unwrap()]).spawn();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let url = format!("http://127.0.0.1:{port}");
        for name in ["https_proxy", "HTTPS_PROXY", "http_proxy"] {
            world.set(name, &url);
        }
        world.set("no_proxy", "127.0.0.1");
        for name in ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"] {
            world.set(name, folder.join("ca.pem").to_str().unwrap());
        }
        Self { folder, url, process }
    }

    fn requests(&self, host: &str) -> Vec<Value> {
        let log = std::fs::read_to_string(self.folder.join("requests")).unwrap_or_default();
        let all = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        all.filter(|request| request["host"] == host).collect()
    }
}

impl Drop for Internet {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn sandboxed(world: &World, flags: &[&str], script: &str) -> Call {
    world.errand(&[&["exec", "--sandbox", "workspace"], flags, &["--", "sh", "-ec", script]].concat())
}

#[track_caller]
fn lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}

/// Looks in every file of errand's state: the store, journals, logs, private homes and temp folders.
#[track_caller]
fn never_stored(world: &World, secret: &str) {
    let search = "grep -rlsF --exclude=config.toml -- \"$SECRET\" \"$ERRAND_HOME\"; true";
    assert_eq!(world.program("/bin/sh", &["-c", search]).env("SECRET", secret).ok(), "");
}
