//! The proxy (P4) and published ports (B3).

use std::process::Stdio;
use std::sync::Arc;

use errand_api::Tier;
use errand_sandbox::{Egress, Policy, Rules, Sandbox, Traffic};
use tokio::io::AsyncReadExt;

use crate::kit::{Log, Owner, Ran, allow, echo_server, in_own_network, line};

/// Loopback is the sandbox's own, unless a client is told otherwise.
const CURL: &str = "curl -sS --noproxy ''";

async fn run(owner: &Owner, rules: Rules, script: &str) -> Ran {
    owner.start(&owner.policy(Tier::Workspace), script).await.finish(rules).await
}

#[tokio::test]
async fn p4_only_an_allowed_host_and_port_is_reachable() {
    let (owner, (_server, port)) = (Owner::new(), echo_server(&[]).await);
    let host = format!("127.0.0.1:{port}");
    for tunnel in ["", "--proxytunnel"] {
        let script = format!("{CURL} -v {tunnel} -d hello http://{host}/a?b");
        let ran = run(&owner, allow(&[&host]), &script).await;
        assert!(ran.ok().starts_with("POST /a?b HTTP/1.1\n") && ran.out.ends_with("body: 5"), "{ran:?}");
        assert!(!ran.out.contains("proxy-"));
        assert_eq!(ran.traffic, [Traffic::Allowed(host.clone())]);

        let ran = run(&owner, allow(&["127.0.0.1:1", "*"]), &script).await;
        let refusal = format!("403 errand: {host} is not an allowed host; to allow it, run errand with --allow {host}");
        assert!(ran.err.contains(&refusal) && !ran.out.contains("POST"), "{ran:?}");
        assert_eq!(ran.traffic, [Traffic::Denied(host.clone())]);
    }
}

#[tokio::test]
async fn p4_each_request_on_a_connection_is_checked_and_keeps_its_host() {
    let (owner, (_one, allowed), (_other, refused)) = (Owner::new(), echo_server(&[]).await, echo_server(&[]).await);
    let script = format!("{CURL} -H 'Host: elsewhere.test' http://127.0.0.1:{allowed} http://127.0.0.1:{refused}");
    let ran = run(&owner, allow(&[&format!("127.0.0.1:{allowed}")]), &script).await;
    assert!(ran.ok().contains(&format!("host: 127.0.0.1:{allowed}")) && !ran.out.contains("elsewhere"));
    assert_eq!(ran.traffic[1], Traffic::Denied(format!("127.0.0.1:{refused}")));
}

#[tokio::test]
async fn a_large_download_arrives_whole() {
    let (owner, (_server, port)) = (Owner::new(), echo_server(&[]).await);
    let get = |how| format!("{CURL} {how} http://127.0.0.1:{port}/large | cksum");
    let direct = owner.outside(&get("")).await;
    assert!(direct.ok().ends_with(" 10040000"));
    for how in ["", "--proxytunnel"] {
        assert_eq!(run(&owner, allow(&["127.0.0.1"]), &get(how)).await.ok(), direct.out);
    }
}

#[tokio::test]
async fn p4_a_name_that_leads_to_a_private_address_needs_that_allowed() {
    // 203.0.113.9 stands for a public host and 203.0.113.1 for this machine. Nothing leaves the test's network.
    let set_up = "ip addr add 203.0.113.1/32 dev lo; ip addr add 10.0.0.5/32 dev lo; \
                  ip route add local 203.0.113.9 dev lo src 203.0.113.1";
    let hosts = "203.0.113.9 a.public.test mixed.test\n10.0.0.5 inner.test mixed.test\n127.0.0.1 loop.test\n\
                 203.0.113.1 self.test\n::ffff:10.0.0.5 mapped.test";
    if !in_own_network(set_up, hosts) {
        return;
    }
    let listener = tokio::net::TcpListener::bind("0.0.0.0:80").await.unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let _ = client.read(&mut [0; 1024]).await;
            let _ =
                client.try_write(format!("HTTP/1.0 200 OK\r\n\r\n{}", client.local_addr().unwrap().ip()).as_bytes());
        }
    });
    let owner = Owner::new();
    for (name, rules, reached) in [
        ("A.Public.test.", &["*.public.test:80"][..], Ok("203.0.113.9")),
        ("a.public.test", &["public.test"], Err("a.public.test:80")),
        ("mixed.test", &["*"], Ok("203.0.113.9")),
        ("inner.test", &["inner.test"], Err("10.0.0.5:80")),
        ("inner.test", &["inner.test", "10.0.0.0/8"], Ok("10.0.0.5")),
        ("inner.test", &["10.0.0.5"], Err("inner.test:80")),
        ("mapped.test", &["*"], Err("10.0.0.5:80")),
        ("loop.test", &["*", "localhost"], Err("127.0.0.1:80")),
        ("self.test", &["*"], Err("203.0.113.1:80")),
        ("localhost", &["*"], Err("localhost:80")),
        ("localhost", &["localhost"], Ok("127.0.0.1")),
    ] {
        owner.outside(&format!("{CURL} -f http://{}", name.trim_end_matches('.'))).await.ok();
        for how in ["", "--proxytunnel"] {
            let ran = run(&owner, allow(rules), &format!("{CURL} -f {how} http://{name}")).await;
            match reached {
                Ok(address) => assert_eq!(ran.ok(), address),
                Err(host) => assert_eq!((&*ran.out, &ran.traffic[..]), ("", &[Traffic::Denied(host.into())][..])),
            }
        }
    }
    let clients = "python3 -c \"import urllib.request as r; print(r.urlopen('http://a.public.test').read().decode())\"; \
                   node -e \"fetch('http://a.public.test').then(r => r.text()).then(console.log)\"";
    assert_eq!(run(&owner, allow(&["*.test"]), clients).await.ok(), "203.0.113.9\n203.0.113.9");
}

#[tokio::test]
async fn the_owners_proxy_carries_what_is_allowed() {
    if !in_own_network(":", "10.0.0.5 inner.test") {
        return;
    }
    let (mut owner, (mut proxy, port)) = (Owner::new(), echo_server(&[]).await);
    owner.set("ALL_PROXY", format!("http://me:hush@127.0.0.1:{port}"));
    owner.set("no_proxy", ".direct.test");
    let rules = |owner: &Owner| Rules { allow: allow(&["*.test"]).allow, ..Rules::new(&owner.host()) };

    let ran = run(&owner, rules(&owner), "! env | grep hush && curl -sS http://far.test/x").await;
    assert!(ran.ok().starts_with("GET http://far.test:80/x") && ran.out.contains("authorization: Basic bWU6aHVzaA=="));
    let ran = run(&owner, rules(&owner), "curl -sS --proxytunnel http://far.test/x").await;
    assert!(ran.ok().starts_with("GET /x") && !ran.out.contains("Basic"));
    assert_eq!(line(&mut proxy).await, "CONNECT far.test:80 HTTP/1.1 Basic bWU6aHVzaA==");
    for (url, answer) in
        [("a.other", "not an allowed"), ("inner.test", "private address"), ("a.direct.test", "cannot find")]
    {
        assert!(run(&owner, rules(&owner), &format!("curl -sS http://{url}")).await.ok().contains(answer), "{url}");
    }
    owner.set("ALL_PROXY", "socks5://me:hush@127.0.0.1:1");
    let ran = run(&owner, rules(&owner), "curl -sS http://far.test").await;
    assert!(ran.ok().contains("is not an http:// or https:// URL") && !ran.out.contains("hush"));
}

#[tokio::test]
async fn p8_an_approval_lets_one_connection_through() {
    let (owner, (_server, port)) = (Owner::new(), echo_server(&[]).await);
    let host = format!("127.0.0.1:{port}");
    let log = Arc::new(Log { approvals: vec![host.clone()].into(), ..Log::default() });
    let running = owner.start(&owner.policy(Tier::Workspace), &format!("{CURL} {host}; {CURL} {host}")).await;
    let ran = running.finish_with(Rules::default(), log).await;
    assert!(ran.ok().starts_with("GET /"));
    assert_eq!(ran.traffic, [Traffic::Allowed(host.clone()), Traffic::Denied(host)]);
}

#[tokio::test]
async fn offline_there_is_no_proxy() {
    let owner = Owner::new();
    let script = format!("curl -s {}", errand_sandbox::ROUTE_URL);
    assert!(owner.inside(&script).await.ok().contains("no such model route"));
    for policy in [
        Policy { network: false, ..owner.policy(Tier::Workspace) },
        Policy { network: true, ..owner.policy(Tier::Strict) },
    ] {
        assert_eq!(owner.run(&policy, &script).await.code, Some(7));
    }
}

#[tokio::test]
async fn bad_requests_are_refused_and_the_proxy_goes_on() {
    let (owner, (_server, port)) = (Owner::new(), echo_server(&[]).await);
    let client = format!(
        r#"
import socket
def open(text):
    connection = socket.create_connection(("127.0.0.1", 61080))
    connection.sendall(text)
    return connection
def status(text):
    return open(text).recv(12)[9:].decode()
stalled = [open(b"GET http://") for _ in range(20)]
for line in [b"\x16\x03\x01", b"CONNECT a.test", b"CONNECT a.test:99999", b"CONNECT 0x7f.1:80", b"GET ftp://a.test/"]:
    print(status(line + b" HTTP/1.1\r\n\r\n"), end=" ")
print(status(b"GET http://a.test/ HTTP/1.1\r\nx: " + b"x" * 140_000), end=" ")
early = open(b"CONNECT 127.0.0.1:{port} HTTP/1.1\r\n\r\nGET /early HTTP/1.0\r\n\r\n")
print(b"GET /early" in early.makefile("rb").read(), end=" ")

stalled += [open(b"GET http://") for _ in range(300)]
waiting = open(b"GET / HTTP/1.1\r\n\r\n")
waiting.settimeout(0.2)
try:
    waiting.recv(1)
except TimeoutError:
    stalled.clear()
    waiting.settimeout(None)
    print(waiting.recv(12)[9:].decode())
"#
    );
    let running = owner.launch(&owner.policy(Tier::Workspace), &["python3", "-c", &client], Stdio::null()).await;
    assert_eq!(running.unwrap().finish(allow(&["127.0.0.1"])).await.ok(), "400 400 400 400 400 431 True 404");
}

#[tokio::test]
async fn b3_two_sandboxes_publish_the_same_port() {
    if !in_own_network(":", "::1 localhost") {
        return;
    }
    let owner = Owner::new();
    let mut started = Vec::new();
    for (page, ip, publish) in
        [("one", "127.0.0.1", vec![3000]), ("two", "::1", vec![3000, 3000]), ("no", "::", vec![])]
    {
        let server = format!(
            "require('http').createServer((_, reply) => reply.end('{page}')).listen(3000, '{ip}', \
             () => fetch('http://localhost:3000').then(reply => reply.text()).then(console.log))"
        );
        let policy = Policy { publish, dir: owner.state.join(page), ..owner.policy(Tier::Workspace) };
        let mut running = owner.launch(&policy, &["node", "-e", &server], Stdio::null()).await.unwrap();
        assert_eq!(line(&mut running.child).await, page);
        started.push(running);
    }
    let addresses: Vec<_> = started.iter().flat_map(|running| running.sandbox.published()).map(|p| p.address).collect();
    assert_eq!((addresses.len(), addresses[0].to_string()), (2, "127.0.0.1:3000".into()));
    assert_eq!(owner.outside("ss -Hltn | grep -vc 127.0.0.1; ss -Hltn | wc -l").await.ok(), "0\n2");

    // A server that starts later serves the same ports.
    let (note, fds) = started[1].sandbox.save();
    let restored = Sandbox::restore(&note, fds.iter().map(|fd| fd.try_clone_to_owned().unwrap()).collect()).unwrap();
    let egress = Egress::new(Rules::default(), Arc::new(Log::default()));
    let script = format!("curl -sS {} {}", addresses[0], addresses[1]);
    tokio::select! {
        ran = owner.outside(&script) => assert_eq!(ran.ok(), "onetwo"),
        _ = async { tokio::join!(started[0].sandbox.serve(egress.clone()), restored.serve(egress.clone())) } => unreachable!(),
    }
    for mut running in started {
        running.sandbox.end().await;
        running.child.wait().await.unwrap();
        running.sandbox.finish(None);
    }
}
