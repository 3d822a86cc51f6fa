//! `errand mobile`, with a real `ssh` on a network of two namespaces that each test makes.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

use crate::support::*;

const TAILSCALE: &str = "100.101.102.103";
const LAN: &str = "192.168.7.1";
/// Reserved for documentation, and so not private.
const PUBLIC: &str = "203.0.113.1";

/// Sshd wants an account with a shell and a PTY that it may own, so the host has its own of both.
const WIRING: &str = r#"
    printf '%s\n' "$1:x:$(id -u):$(id -g)::$HOME:/bin/sh" "sshd:x:102:65534::/:/bin/false" > ../passwd
    echo "$1:x:$(id -g):" > ../group
    mount --bind ../passwd /etc/passwd; mount --bind ../group /etc/group
    mount -t tmpfs run /run
    mount -t devpts -o newinstance,ptmxmode=666 pts /dev/pts; mount --bind /dev/pts/ptmx /dev/ptmx
    ip link set lo up
    exec 3<&0
    unshare --net sh -c 'echo $$; exec cat <&3' | {
        read -r phone
        ip link add tailscale0 type veth peer name phone netns "$phone"
        for address in 100.101.102.103/10 192.168.7.1/24 203.0.113.1/24; do ip addr add $address dev tailscale0; done
        ip link set tailscale0 up
        printf 'addr add %s dev phone\n' 100.101.102.9/10 192.168.7.9/24 203.0.113.9/24 |
            sed '$a link set phone up' | nsenter --net -t "$phone" ip -batch -
        echo "$phone"
        cat
    }
"#;

struct Network<'a> {
    world: &'a World,
    user: &'static str,
    /// The namespaces last until its standard input is closed.
    host: Child,
    phone: String,
}

impl<'a> Network<'a> {
    fn new(world: &'a World) -> Self {
        let is_root = rustix::process::geteuid().is_root();
        let user = if is_root { "root" } else { "owner" };
        let own: &[_] = if is_root { &[] } else { &["--map-user=1000", "--map-group=1000", "--keep-caps"] };
        let mut command =
            world.program("unshare", &[own, &["--net", "--mount", "sh", "-ec", WIRING, "sh", user]].concat()).command;
        let mut host = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let phone = BufReader::new(host.stdout.take().unwrap()).lines().next().expect("no network").unwrap();
        Self { world, user, host, phone }
    }

    fn entering(&self, pid: &str) -> Vec<String> {
        let own = if self.user == "root" { "" } else { "--user --preserve-credentials " };
        let words = format!("nsenter {own}--net --mount -t {pid}");
        words.split(' ').map(String::from).chain([format!("--wd={}", self.world.project.display())]).collect()
    }

    fn call(&self, words: &[String]) -> Call {
        self.world.program(&words[0], &words[1..].iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn mobile(&self, arguments: &[&str]) -> Call {
        let words = ["errand", "mobile"].iter().chain(arguments).map(ToString::to_string);
        self.call(&self.entering(&self.host.id().to_string()).into_iter().chain(words).collect::<Vec<_>>())
    }

    fn ssh_words(&self, key: &str, arguments: &str) -> Vec<String> {
        let words = format!(
            "ssh -F none -i {key} -p 2222 -l {} -o IdentitiesOnly=yes -o BatchMode=yes -o UserKnownHostsFile=known \
             -o StrictHostKeyChecking=accept-new -o HashKnownHosts=no {arguments}",
            self.user
        );
        self.entering(&self.phone).into_iter().chain(words.split(' ').map(String::from)).collect()
    }

    fn ssh(&self, key: &str, arguments: &str) -> Call {
        self.call(&self.ssh_words(key, arguments))
    }

    /// A phone's screen is a terminal.
    fn connect(&self, key: &str) -> String {
        let words = self.ssh_words(key, TAILSCALE);
        let run: Vec<&str> =
            ["run", "--size", "50x30", "--"].into_iter().chain(words.iter().map(String::as_str)).collect();
        let id = self.world.errand(&run).ok().trim().to_owned();
        self.world.wait_for(&id, r"n new|\? keys");
        id
    }
}

impl Drop for Network<'_> {
    fn drop(&mut self) {
        self.world.errand(&["mobile", "stop"]).output();
        drop(self.host.stdin.take());
        let _ = self.host.wait();
    }
}

fn make_keys(world: &World, names: &str) {
    world.sh(&format!("for name in {names}; do ssh-keygen -q -t ed25519 -N '' -C $name -f $name; done"));
}

fn fingerprint(world: &World, file: &str) -> String {
    world.sh(&format!("ssh-keygen -lf {file}")).split(' ').nth(1).unwrap().into()
}

#[test]
fn p12_a_listed_key_gets_the_dashboard_and_nothing_else() {
    let mut world = World::new();
    world.state = world.root.join(format!("it's 100% $é {}", "long".repeat(30)));
    make_keys(&world, "mine other stranger");
    world.errand(&["server", "start"]).ok();
    let network = Network::new(&world);
    has(&network.mobile(&[]).fails(1), "no key is listed");
    network.mobile(&["add", "mine.pub"]).ok();
    // The shell that starts it is a terminal's, and all that runs in that is then ended.
    let words = network.entering(&network.host.id().to_string());
    let start = format!("{} errand mobile; sleep 600", words.join(" "));
    let shell = world.errand(&["run", "--", "sh", "-c", &start]).ok();
    world.wait_for(shell.trim(), "Host key: SHA256");
    world.errand(&["rm", "--force", shell.trim()]).ok();

    let status = network.mobile(&["status", "--json"]).json();
    let url = format!("ssh://{}@{TAILSCALE}:2222", network.user);
    assert_eq!(status["url"], url);
    let code = qrcode::QrCode::new(&url).unwrap().render::<qrcode::render::unicode::Dense1x2>().build();
    assert!(network.mobile(&[]).ok().starts_with(&code));
    has(&network.mobile(&["--address", LAN]).fails(1), "it already listens on 100.101.102.103:2222");

    for (key, arguments, refusal) in [
        ("stranger", TAILSCALE.into(), "Permission denied (publickey)"),
        ("mine", LAN.into(), "Connection refused"),
        ("mine", format!("-b 203.0.113.9 {TAILSCALE}"), "kex_exchange_identification"),
        ("mine", format!("{TAILSCALE} touch {}/ran", world.project.display()), "serves only the dashboard"),
        ("mine", format!("-tt {TAILSCALE} touch {}/ran", world.project.display()), "serves only the dashboard"),
        ("mine", format!("-s {TAILSCALE} sftp"), "subsystem request failed"),
        ("mine", format!("-W {TAILSCALE}:2222 {TAILSCALE}"), "administratively prohibited"),
        ("mine", format!("-N -o ExitOnForwardFailure=yes -R 2300:localhost:1 {TAILSCALE}"), "forwarding failed"),
    ] {
        let refused = network.ssh(key, &arguments).output();
        has(&(refused.stdout + &refused.stderr), refusal);
        assert_ne!(refused.code, 0);
    }
    assert!(!world.project.join("ran").exists());
    assert_eq!(status["fingerprint"], fingerprint(&world, "known"));

    // A key that is added while it listens works at once, and a phone has the folder and PATH of `errand mobile`.
    network.mobile(&["add", "other.pub"]).ok();
    let (mine, other) = (network.connect("mine"), network.connect("other"));
    world.errand(&["keys", &mine, "n"]).ok();
    world.wait_for(&mine, &format!("▎ {}", world.project.display()));
    world.wait_for(&mine, "claude  codex");
    let silent = network.ssh("other", &format!("-N {TAILSCALE}")).spawn();
    eventually("both of its connections", || network.mobile(&["ls", "--json"]).json()[1]["connections"] == 2);
    network.mobile(&["rm", "other"]).ok();
    assert_eq!(Output::of(silent).code, 255);
    world.errand(&["wait", &other, "--exit"]).fails(255);
    has(&network.ssh("other", TAILSCALE).fails(255), "Permission denied");
    world.errand(&["keys", &mine, "h", "e", "r", "e"]).ok();
    world.wait_for(&mine, "▎ here");

    network.mobile(&["stop"]).ok();
    world.errand(&["wait", &mine, "--exit"]).fails(255);
    has(&network.ssh("mine", TAILSCALE).fails(255), "Connection refused");
    network.mobile(&["status"]).fails(1);
    let left = || world.program("pgrep", &["-f", &format!("__(phone|door) {}", world.root.display())]).output().stdout;
    eventually("the end of its processes", || left().is_empty());
    assert_eq!(network.mobile(&["--address", LAN, "--json"]).json()["fingerprint"], status["fingerprint"]);
    has(&network.ssh("mine", LAN).fails(1), "serves only the dashboard");
    assert_eq!(world.state.join("mobile").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn p12_only_a_private_address_of_this_machine_is_listened_on() {
    let world = World::new();
    make_keys(&world, "mine");
    let network = Network::new(&world);
    network.mobile(&["add", "mine.pub"]).ok();
    for (address, refusal) in [
        ("0.0.0.0", "every network"),
        ("::", "every network"),
        ("::ffff:0.0.0.0", "every network"),
        (PUBLIC, "not a private address"),
        ("::ffff:203.0.113.1", "not a private address"),
        ("2001:db8::1", "not a private address"),
        ("192.168.7.9", "one of these: 100.101.102.103 (tailscale0), 192.168.7.1 (tailscale0)"),
    ] {
        has(&network.mobile(&["--address", address]).fails(2), refusal);
    }
    network.mobile(&["status"]).fails(1);
    let in_sandbox = world.errand(&["exec", "--sandbox", "workspace", "--", "errand", "mobile", "add", "mine.pub"]);
    has(&in_sandbox.fails(1), "only the owner");
    assert_eq!(network.mobile(&["--address", LAN, "--port", "2200", "--json"]).json()["port"], 2200);
}

#[test]
fn p9_no_program_that_a_sandbox_put_on_the_path_is_run_for_a_phone() {
    let mut world = World::new();
    make_keys(&world, "mine");
    world.set("PATH", world.sh("printf %s $PWD/bin:$PATH"));
    let marker = world.root.join("marker");
    let plant = "mkdir bin; for name in sshd ssh-keygen; do printf '#!/bin/sh\\ntouch %s' $0 > bin/$name; done
        printf '#!/bin/sh\\n[ $1 != -un ] || touch %s; exec /usr/bin/id $1' $0 > bin/id; chmod +x bin/*";
    world.errand(&["exec", "--sandbox", "workspace", "--", "sh", "-ec", plant, marker.to_str().unwrap()]).ok();
    let network = Network::new(&world);
    network.mobile(&["add", "mine.pub"]).ok();
    let started = network.mobile(&[]).output();
    assert!(!marker.exists() && started.code == 0, "{started:?}");
    world.sh("sshd");
    assert!(marker.exists());
}

#[test]
fn only_whole_ed25519_public_keys_are_listed() {
    let world = World::new();
    make_keys(&world, "one two");
    world.sh("ssh-keygen -q -t ecdsa -N '' -f old");
    let (one, two) = (world.read("one.pub"), world.read("two.pub"));
    for (key, refusal) in [
        (world.read("one"), "that is a private key"),
        (world.read("old.pub"), "only Ed25519"),
        (one[..60].into(), "damaged or cut short"),
        (format!("{one}{two}"), "more than one line"),
        (format!("command=\"sh\" {one}"), "not a public key"),
    ] {
        let told = world.errand(&["mobile", "add", "-"]).input(key).fails(2);
        assert!(told.contains(refusal) && !told.contains("b3Blbn"), "{told}");
    }
    world.errand(&["mobile", "add", "-"]).input(format!("\u{feff}{}\r\n", one.trim())).ok();
    has(&world.errand(&["mobile", "add", &two, "--name", "one"]).fails(1), "another key is named `one`");
    world.errand(&["mobile", "add", &two, "--name", "Zoë's\nphone"]).ok();
    let listed = world.errand(&["mobile", "ls", "--json"]).json();
    assert_eq!([&listed[0]["name"], &listed[1]["name"]], ["one", r"Zoë's\nphone"]);
    world.errand(&["mobile", "rm", &fingerprint(&world, "one.pub")]).ok();
    has(&world.errand(&["mobile", "rm", "one"]).fails(1), "there is no key `one`");
}
