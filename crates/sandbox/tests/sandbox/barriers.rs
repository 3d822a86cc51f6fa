//! What a sandbox cannot see or do (P2, P3).

use std::fs;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::Stdio;

use errand_api::{ErrorKind, Tier};
use errand_sandbox::{Mount, Policy, home_dir, prepare, write_home};

use crate::kit::{Owner, in_own_network, mount, spawn};

/// Each script succeeds with no sandbox, and fails in one.
async fn assert_barred(owner: &Owner, scripts: &[String]) {
    for script in scripts {
        owner.outside(script).await.ok();
        let ran = owner.inside(script).await;
        assert!(matches!(ran.code, Some(1..126)), "{script}: {ran:?}");
    }
}

fn python(code: &str) -> String {
    format!(
        "python3 -Sc \"import ctypes, socket; from sys import exit; libc = ctypes.CDLL(None, use_errno=True); {code}\""
    )
}

fn has_landlock(version: libc::c_long) -> bool {
    // SAFETY: with this flag the call only returns a number.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1u32) >= version }
}

#[tokio::test]
async fn p2_the_host_is_out_of_sight() {
    let mut owner = Owner::new();
    owner.set("MY_TOKEN", "hush");
    owner.set("DISPLAY", ":9");
    let files = [".ssh/id", "notes.txt", "my code/other/x", "../temp", ".local/state/errand/db"];
    let mut scripts = files.map(|file| format!("cat '{}'", owner.write(file, "hush").display())).to_vec();
    let shared = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let (daemon, name) = (owner.root.join("daemon"), owner.root.to_str().unwrap());
    let _daemon = UnixListener::bind(&daemon).unwrap();
    let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    scripts.extend([
        format!("cat {}", shared.path().display()),
        format!("grep -qa sandbox /proc/{}/cmdline", std::process::id()),
        "printenv MY_TOKEN".into(),
        "printenv DISPLAY".into(),
        python(&format!("socket.create_connection(('127.0.0.1', {}))", tcp.local_addr().unwrap().port())),
        python(&format!("socket.socket(socket.AF_UNIX).connect({daemon:?})").replace('"', "'")),
        python(&format!("socket.socket(socket.AF_UNIX).connect(chr(0) + '{name}')")),
    ]);
    assert_barred(&owner, &scripts).await;
    assert!(!serde_json::to_string(&owner.host()).unwrap().contains("hush"));
}

#[tokio::test]
async fn p2_only_the_tasks_own_endpoint_is_reachable() {
    let owner = Owner::new();
    let (endpoint, daemon) = (owner.state.join("socket"), owner.project.join("daemon"));
    let _listeners = [&endpoint, &daemon].map(|path| UnixListener::bind(path).unwrap());
    let mut policy = owner.policy(Tier::Workspace);
    policy.mounts.push(Mount { source: endpoint, target: "/run/errand/socket".into(), writable: false });
    let connect = |path| python(&format!("socket.socket(socket.AF_UNIX).connect('{path}')"));
    owner.run(&policy, &connect("/run/errand/socket")).await.ok();
    owner
        .inside(&python("s = socket.socket(1); s.bind('own'); s.listen(); socket.socket(1).connect('own')"))
        .await
        .ok();

    owner.outside(&connect("daemon")).await.ok();
    // `doctor` warns of a kernel that cannot bar this.
    assert_eq!(owner.inside(&connect("daemon")).await.code != Some(0), has_landlock(9));
}

#[tokio::test]
async fn each_tier_writes_only_where_it_may() {
    let owner = Owner::new();
    let (shown, shared) = (owner.root.join("shown"), owner.root.join("shared"));
    [&shown, &shared].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
    let script = format!(
        "try() {{ (: >\"$2/x\") 2>/dev/null && echo $1; }}; try project .; try home ~; try temp /tmp; try shown {}; \
         try shared {}; try root /; try dev /dev; try errand /run/errand; echo ${{HTTPS_PROXY:+proxy}}",
        shown.display(),
        shared.display()
    );
    for (tier, expected) in [
        (Tier::Strict, "temp"),
        (Tier::ReadOnly, "home temp shared proxy"),
        (Tier::Workspace, "project home temp shared proxy"),
    ] {
        let mut policy = owner.policy(tier);
        policy.mounts = vec![mount(&shown, false), mount(&shared, true)];
        assert_eq!(owner.run(&policy, &script).await.ok().replace('\n', " "), expected);
    }
    assert!(!owner.home.join("x").exists() && owner.project.join("x").exists());
    assert!(prepare(&owner.host(), &owner.policy(Tier::None), &["true".into()]).is_err());
}

#[tokio::test]
async fn the_program_has_no_capabilities_and_cannot_look_into_the_stage() {
    let script = "grep -E '^(Cap|NoNewPrivs|Seccomp:)' /proc/self/status | cut -f2 | xargs; ! cat /proc/1/environ";
    assert_eq!(Owner::new().inside(script).await.ok(), format!("{}1 2", "0000000000000000 ".repeat(5)));
}

#[tokio::test]
async fn p2_root_cannot_read_root_only_files_or_change_devices() {
    let set_up = "umask 77; mount -t tmpfs -o mode=755 none /usr/local/etc; cd /usr/local/etc; mkdir keys; \
                  echo hush | tee secret keys/open public >/dev/null; chmod 644 keys/open public";
    if !in_own_network(set_up, "") {
        return;
    }
    let owner = Owner::new();
    assert_barred(&owner, &["secret", "keys/open"].map(|name| format!("cat /usr/local/etc/{name}"))).await;
    assert_eq!(owner.inside("cat /usr/local/etc/public; echo >/dev/null").await.ok(), "hush");
    // The search for them is remembered, and every kind of change must end that.
    for change in [
        "mkdir -m 755 new; echo hush >new/file",
        "echo hush >keys/next; mv keys/next new/file",
        "chmod 600 new/file",
        "mount -t tmpfs -o mode=755 none new; echo hush >new/late",
    ] {
        owner.outside(&format!("set -e; umask 77; cd /usr/local/etc; {change}")).await.ok();
        assert_barred(&owner, &["cat /usr/local/etc/new/*".into()]).await;
        owner.outside("chmod 644 /usr/local/etc/new/*").await.ok();
        assert_eq!(owner.inside("cat /usr/local/etc/new/*").await.ok(), "hush");
    }
    assert_eq!(owner.inside("find /proc -maxdepth 1 -type f ! -perm -o=r").await.ok(), "");
    // The host's devices and kernel settings are the very same files, so the test only looks at their mounts.
    for path in ["/dev/null", "/proc/sys"] {
        assert!(owner.inside(&format!("grep ' {path} ' /proc/mounts | tail -1")).await.ok().contains(" ro,"));
    }
}

#[tokio::test]
async fn seccomp_bars_calls_that_reach_past_the_namespaces() {
    // With arguments that are no good, a call that gets to the kernel fails with another error than EPERM.
    let reaches = |call: &str| python(&format!("libc.{call}; exit(ctypes.get_errno() == 1)"));
    let calls = [
        format!("ioctl(-1, {}, 0)", libc::TIOCSTI),
        format!("syscall({}, -1, ctypes.c_long({}), 0)", libc::SYS_ioctl, (1 << 32) + libc::TIOCSTI),
        format!("syscall({}, -1)", libc::SYS_keyctl),
        format!("syscall({}, -1, 0, 0)", libc::SYS_bpf),
        format!("syscall({}, -1, 0, 0, 0)", libc::SYS_io_uring_register),
        format!("socket({}, 15, 0)", libc::AF_VSOCK),
    ];
    assert_barred(&Owner::new(), &calls.map(|call| reaches(&call))).await;
}

#[tokio::test]
async fn debuggers_and_browsers_keep_what_they_need() {
    let trace = python("exit(libc.ptrace(0, 0, 0, 0))");
    let nest =
        python(&format!("exit(libc.unshare({}) or libc.chroot(b'/tmp'))", libc::CLONE_NEWUSER | libc::CLONE_NEWNET));
    let terminal = python("import os; os.openpty(); os.makedirs('a/b'); os.rename('a/b', 'b')");
    Owner::new().inside(&format!("{trace} && {nest} && {terminal} && : >/dev/shm/x")).await.ok();
}

#[test]
fn p3_homes_state_and_credentials_are_refused() {
    let mut owner = Owner::new();
    for file in [".aws/sso/x", ".config/gh/hosts.yml", ".cargo/credentials.toml", "dots/ssh/id", "../moved/kube/config"]
    {
        owner.write(file, "hush");
    }
    owner.write("../someone/.gnupg/key", "hush");
    owner.write(".local/state/errand/tasks/x", "");
    owner.set("KUBECONFIG", owner.root.join("moved/kube/config"));
    symlink("dots/ssh", owner.home.join(".ssh")).unwrap();
    symlink(&owner.home, owner.project.join("to-home")).unwrap();
    symlink(owner.home.join(".aws"), owner.project.join("to-aws")).unwrap();
    symlink(&owner.project, owner.root.join("to-project")).unwrap();

    let host = owner.host();
    let refused = ". .. / /tmp /proc/self /dev /run /etc .aws .aws/sso .config .cargo .ssh dots dots/ssh .local ../moved \
                   ../someone .local/state/errand/tasks ../to-project/to-home ../to-project/to-aws/sso";
    for path in refused.split(' ') {
        assert_eq!(host.admit(&owner.home.join(path)).expect_err(path).kind, ErrorKind::Denied, "{path}");
    }
    assert_eq!(host.admit(&owner.root.join("to-project")), Ok(owner.project.clone()));
    assert_eq!(host.admit(&owner.root.join("absent")).unwrap_err().kind, ErrorKind::NotFound);
    let message = host.admit(&owner.home.join("dots")).unwrap_err().message;
    assert!(message.ends_with("dots/ssh, a store of credentials"), "{message}");
}

#[tokio::test]
async fn p3_a_mount_that_became_a_link_is_refused() {
    let owner = Owner::new();
    let data = owner.write("data/x", "").with_file_name("");
    let data = owner.host().admit(&data).unwrap();
    let diary = owner.write("diary/x", "hush").with_file_name("");
    let mut policy = owner.policy(Tier::Workspace);
    policy.mounts.push(mount(&data, false));
    owner.run(&policy, "cat ~/data/x").await.ok();

    let (launch, starting) = prepare(&owner.host(), &policy, &["true".into()]).unwrap();
    fs::rename(&data, owner.home.join("old")).unwrap();
    symlink(diary, &data).unwrap();
    let mut child = spawn(launch, Stdio::null());
    assert_eq!(starting.started().await.unwrap_err().kind, ErrorKind::Denied);
    child.wait().await.unwrap();
    assert_eq!(prepare(&owner.host(), &policy, &["true".into()]).unwrap_err().kind, ErrorKind::Denied);
}

#[tokio::test]
async fn links_left_in_the_private_home_redirect_nothing() {
    let owner = Owner::new();
    let mut policy = owner.policy(Tier::Workspace);
    policy.git_identity = Some(("A".into(), "a@a.test".into()));
    let victim = owner.root.join("victim");
    fs::create_dir(&victim).unwrap();
    let plant = format!(
        "cd; mv 'my code' moved; rm -r .config; for name in 'my code' .config .agent; do ln -s {} \"$name\"; done",
        victim.display()
    );
    owner.run(&policy, &format!("touch work; {plant}; chmod 0 ~")).await.ok();

    write_home(&policy.dir, ".agent/settings".as_ref(), b"mine").unwrap();
    assert_eq!(owner.run(&policy, "ls; cat ~/.agent/settings").await.ok(), "work\nmine");
    assert_eq!(victim.read_dir().unwrap().count(), 0);
    assert!(write_home(&policy.dir, "../escape".as_ref(), b"").is_err());

    fs::set_permissions(home_dir(&policy.dir).join("my code"), fs::Permissions::from_mode(0o0)).unwrap();
    assert_eq!(owner.run(&policy, "ls").await.ok(), "work");
}

#[tokio::test]
async fn p9_the_users_own_git_folder_can_be_sealed() {
    let owner = Owner::new();
    owner.outside("git init -q").await.ok();
    let sealed = Policy { seal_git: true, ..owner.policy(Tier::Workspace) };
    assert_eq!(owner.run(&sealed, "touch work; git status --short").await.ok(), "?? work");
    for script in ["git config core.fsmonitor false", "touch .git/post-commit", "mv .git aside"] {
        assert_ne!(owner.run(&sealed, script).await.code, Some(0), "{script}");
        owner.inside(script).await.ok();
    }
    assert_eq!(owner.run(&sealed, "ls -A").await.ok(), "aside\nwork");
    symlink("aside", owner.project.join(".git")).unwrap();
    assert_eq!(prepare(&owner.host(), &sealed, &["true".into()]).unwrap_err().kind, ErrorKind::Denied);
}

#[test]
fn p11_files_in_state_and_credentials_are_out_of_reach() {
    let owner = Owner::new();
    let reachable = |path| owner.host().check_reachable(&owner.home.join(path)).is_ok();
    assert!(
        [".ssh/new", ".netrc", ".local/state/errand/db", "/proc/1/environ"].into_iter().all(|path| !reachable(path))
    );
    assert!(["notes.txt", ".config", "my code/new/file"].into_iter().all(reachable));
}
