//! The proxy and published ports.

use serde_json::json;

use super::*;

#[test]
fn p4_a_refusal_names_the_host_and_the_flag() {
    let world = World::with_repository(&[("a", "1\n")]);
    let Registry { host, .. } = &Registry::start(&world);
    let script = format!("curl -s http://{host}/hello");
    for way in WAYS {
        has(&world.by(way, "workspace", &["--allow", host], &script).said, "hello");
        let said = world.by(way, "workspace", &["--allow", "127.0.0.2:1,npm"], &script).said;
        has(&said, &format!("{host} is not an allowed host; to allow it, run errand with --allow {host}"));
        has(&said, &format!("pass --allow {host}"));
    }
    assert_eq!(world.task(&script, &[])["network"], json!({ "allowed": [], "denied": [host] }));
    assert_eq!(world.task(&script, &["--allow", host])["network"], json!({ "allowed": [host], "denied": [] }));
    let around = format!("curl -s --noproxy '*' http://{host}/hello");
    assert!(world.by("exec", "none", &[], &around).succeeded);
    assert!(!world.by("exec", "workspace", &["--allow", host], &around).succeeded);
}

#[test]
fn offline_overrides_the_settings() {
    let world = World::with_repository(&[("a", "1\n")]);
    let Registry { host, .. } = &Registry::start(&world);
    let script = format!("curl -fs http://{host}/hello");
    for table in ["sandbox".into(), format!("projects.'{}'", world.project.display())] {
        world.configure(&format!("[{table}]\nallow = ['{host}']"));
        for way in WAYS {
            assert!(world.by(way, "workspace", &[], &script).succeeded);
            assert!(!world.by(way, "workspace", &["--offline"], &script).succeeded);
        }
    }
    assert!(!world.by("exec", "workspace", &["--cwd", &world.folder("other")], &script).succeeded);
}

#[test]
fn common_clients_use_the_proxy() {
    let world = World::with_repository(&[("a", "1\n")]);
    let Registry { host, .. } = &Registry::start(&world);
    let script = format!(
        "curl -fs http://{host}/hello; curl -fs --proxytunnel http://{host}/hello
         git clone -q http://{host}/greet/.git /tmp/g && git -C /tmp/g log --format=%s
         node -e \"fetch('http://{host}/hello').then(r => r.text()).then(t => process.stdout.write(t))\"
         python3 -c \"import urllib.request as r; print(r.urlopen('http://{host}/hello').read().decode(), end='')\""
    );
    assert_eq!(world.by("exec", "workspace", &["--allow", host], &script).said, "hello\n".repeat(5));
    assert!(!world.by("exec", "workspace", &[], &script).said.lines().any(|line| line == "hello"));
}

#[test]
fn a_host_cannot_be_allowed_where_there_is_no_network() {
    let world = World::new();
    has(&world.errand(&["exec", "--sandbox", "strict", "--allow", "npm", "--", "true"]).fails(2), "has no network");
}

#[test]
fn a_malformed_request_is_refused_and_the_proxy_goes_on() {
    let world = World::with_repository(&[("a", "1\n")]);
    let Registry { host, .. } = &Registry::start(&world);
    let bad = "curl -s -o /dev/null -w '%{http_code} ' -X CONNECT --request-target 'a.test:none' $HTTP_PROXY";
    let receipt = world.task(&format!("{bad}; curl -s http://{host}/hello"), &["--allow", host]);
    assert_eq!(receipt["answer"], "400 hello\n");
}

/// Runs a script, and a server of its own, in a network that leads nowhere. `get` fetches a URL in a sandbox. The mock
/// registry answers on port 80 at 203.0.113.9, which stands for a public host, and at 10.0.0.5.
fn in_own_network(world: &World, script: &str) -> String {
    world.write("../hosts", "203.0.113.9 www.public.test\n10.0.0.5 inner.test\n127.0.0.1 localhost loop.test\n");
    let script = format!(
        r#"ip link set lo up; ip addr add 203.0.113.1/32 dev lo; ip addr add 10.0.0.5/32 dev lo
           ip route add local 203.0.113.9 dev lo src 203.0.113.1; mount --bind ../hosts /etc/hosts
           get() {{ errand exec --sandbox workspace --allow "$2" -- curl -s "$1/hello" 2>/dev/null; }}
           trap 'errand server stop --kill >/dev/null; exec 8>&-; wait' EXIT
           mkfifo ../in ../out; python3 {} {} 0.0.0.0 80 <../in >../out &
           exec 8>../in; read port <../out; errand server start >/dev/null 8>&-
           {script}"#,
        repository().join("tests/kit/mock_registry.py").display(),
        world.folder("registry"),
    );
    world.program("unshare", &["--map-root-user", "--net", "--mount", "sh", "-ec", &script]).ok()
}

#[test]
fn p4_a_name_that_leads_to_a_private_address_needs_that_allowed_too() {
    let script = "curl -s www.public.test/hello inner.test/hello loop.test/hello | xargs
                  get www.public.test '*.public.test:80'; get www.public.test '*.public.test:443'
                  get inner.test inner.test; get inner.test inner.test,10.0.0.0/8; get loop.test '*'
                  errand do shell 'curl -s inner.test' --allow '*.test' | grep ^refused";
    let expected = "hello hello hello
hello
errand: www.public.test:80 is not an allowed host; to allow it, run errand with --allow www.public.test:80
errand: inner.test leads to the private address 10.0.0.5:80; to allow it, run errand with --allow 10.0.0.5:80
hello
errand: loop.test leads to the private address 127.0.0.1:80; to allow it, run errand with --allow 127.0.0.1:80
refused:  10.0.0.5:80 (pass --allow 10.0.0.5:80)
";
    assert_eq!(in_own_network(&World::with_repository(&[("a", "1\n")]), script), expected);
}

#[test]
fn the_users_own_proxy_carries_what_is_allowed_and_nothing_else() {
    let world = World::with_repository(&[("a", "1\n")]);
    let script = "export http_proxy=http://me:hush@10.0.0.5:80
                  get far.test far.test; get other.test far.test
                  errand do shell 'env; curl -s far.test/hello' --allow far.test | grep -e hush -e ^hello";
    let said = in_own_network(&world, script);
    assert!(
        said.starts_with("hello\nerrand: other.test:80 is not an allowed") && said.ends_with(":80\nhello\n"),
        "{said}"
    );
    assert_eq!(world.read("../registry/requests"), "GET http://far.test:80/hello HTTP/1.1\n".repeat(2));
}

const SERVE: &str = "python3 -um http.server --bind 127.0.0.1 --directory /tmp 3000";

fn page(world: &World, id: &str) -> String {
    let address = text(&world.get(id)["confined"]["published"][0]["address"]).to_owned();
    assert!(address.starts_with("127.0.0.1:"));
    world.sh(&format!("curl -fsS http://{address}/page"))
}

#[test]
fn b3_two_tasks_serve_the_same_port_and_only_what_is_published_is_open() {
    let world = World::with_repository(&[("a", "1\n")]);
    let serve = |word: &str, flags: &[&str]| {
        let own = "curl -s localhost:3000/page; echo fetched; cat";
        let id = world.start_task(&format!("echo {word} >/tmp/page; {SERVE} 2>/dev/null | (read _; {own})"), flags);
        world.wait_for(&id, &format!("^{word}\nfetched"));
        id
    };
    let [one, two] = ["one", "two"].map(|word| serve(word, &["--publish", "3000"]));
    assert_eq!((&*page(&world, &one), &*page(&world, &two)), ("one\n", "two\n"));
    assert_eq!(world.get(&serve("three", &[]))["confined"]["published"], json!([]));
    for way in WAYS {
        has(&world.by(way, "workspace", &["--publish", "3000"], "true").said, "is open at http://127.0.0.1:");
    }
}

#[test]
fn a_sandbox_keeps_its_proxy_port_and_limits_through_a_restart_and_a_crash() {
    let world = World::with_repository(&[("a", "1\n")]);
    let Registry { host, .. } = &Registry::start(&world);
    let script = format!(
        "echo mine >/tmp/page; {SERVE} 2>/dev/null &
         for n in 1 2 3; do read _; echo $n $(curl -s http://{host}/hello) $(curl -s 127.0.0.2:1); done
         read _; head -c 8M /dev/zero >/tmp/big; sleep 30"
    );
    let flags = ["--sandbox", "workspace", "--allow", host, "--publish", "3000", "--limit", "scratch=4M"];
    let run = world.errand(&[&["run"], &flags[..], &["--", "sh", "-c", &script]].concat()).ok();
    let ids = [run.trim().into(), world.start_task(&script, &flags)];
    ids.iter().for_each(|id| world.wait_for(id, "Serving"));
    for (n, blow) in (1..).zip(["restart", "server_pid", "keeper_pid"]) {
        if blow == "restart" {
            drop(world.errand(&["server", blow]).ok())
        } else {
            world.crash(blow)
        }
        for id in &ids {
            world.errand(&["keys", id, "Enter"]).ok();
            world.wait_for(id, &format!("^{n} hello errand: 127.0.0.2:1 is not an allowed host"));
            assert_eq!(page(&world, id), "mine\n");
        }
    }
    for id in &ids {
        world.errand(&["keys", id, "Enter"]).ok();
        has(&world.errand(&["wait", id, "--exit"]).output().stderr, "hit the scratch limit of 4 MiB");
    }
}
