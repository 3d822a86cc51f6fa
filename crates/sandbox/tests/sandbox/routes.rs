//! Model routes (P5).

use std::sync::Arc;
use std::time::Duration;

use errand_api::{Secret, Tier};
use errand_sandbox::{Credential, Egress, Protocol, ROUTE_URL, Route, Rules, Traffic};

use crate::kit::{Log, Owner, Ran, Running, echo_server, line, python_server};

const KEY: &str = "sk-the-real-key-0123456789";
const MOCK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/kit/mock_model.py");

fn rules(protocol: Protocol, upstream: String) -> Rules {
    let credential = match protocol {
        Protocol::Gemini => Credential::Header { name: "x-goog-api-key".into(), value: Secret::new(KEY) },
        _ => Credential::Bearer(Secret::new(KEY)),
    };
    Rules { routes: vec![Route { name: "m".into(), protocol, upstream, credential }], ..Rules::default() }
}

#[tokio::test]
async fn p5_the_key_is_added_outside_and_tokens_are_counted_in_every_format() {
    let (owner, (_mock, port)) = (Owner::new(), python_server(&[MOCK, "--port", "0", "--require-key", KEY]).await);
    let said = r#"[{"role":"user","content":"hi"}]"#;
    for stream in [false, true] {
        let chat = format!(r#"{{"model":"m","stream":{stream},"messages":{said},"input":{said}}}"#);
        let gemini = if stream { "streamGenerateContent?alt=sse&" } else { "generateContent?" };
        for (protocol, path, body) in [
            (Protocol::Anthropic, "v1/messages?beta=true", &*chat),
            (Protocol::OpenAi, "v1/responses", &chat),
            (Protocol::OpenAi, "v1/chat/completions", &chat),
            (
                Protocol::Gemini,
                &format!("v1beta/models/m:{gemini}key=dummy"),
                r#"{"contents":[{"parts":[{"text":"hi"}]}]}"#,
            ),
        ] {
            let dummies = "-H 'authorization: Bearer dummy' -H 'x-api-key: dummy' -H 'x-goog-api-key: dummy'";
            let script = format!("curl -fsS {dummies} --json '{body}' '{ROUTE_URL}/m/{path}'");
            let running = owner.start(&owner.policy(Tier::Workspace), &script).await;
            let ran = running.finish(rules(protocol, format!("http://127.0.0.1:{port}"))).await;
            assert!(ran.ok().contains("mock"), "{ran:?}");
            let answered = Traffic::Answered { route: "m".into(), status: 200, complaint: None };
            assert_eq!(ran.traffic[..2], [Traffic::Allowed(format!("127.0.0.1:{port}")), answered]);
            let used = ran.traffic.iter().fold((0, 0), |sum, event| match event {
                Traffic::Used(used) => (sum.0 + used.input_tokens, sum.1 + used.output_tokens),
                _ => sum,
            });
            assert_eq!(used, (100, 20), "{path}");
        }
    }
}

async fn post(owner: &Owner, rules: Rules, arguments: &str) -> Ran {
    let script = format!("route={ROUTE_URL}/m; curl -sS -i -d hello {arguments}");
    owner.start(&owner.policy(Tier::Workspace), &script).await.finish(rules).await
}

#[tokio::test]
async fn p5_an_echoed_key_never_arrives() {
    let (owner, (_server, port)) = (Owner::new(), echo_server(&[]).await);
    let direct = owner.outside(&format!("curl -si -H 'authorization: Bearer {KEY}' 127.0.0.1:{port}")).await;
    assert_eq!(direct.ok().matches(KEY).count(), 3);
    for status in [200, 401] {
        let rules = rules(Protocol::Anthropic, format!("http://127.0.0.1:{port}/base/"));
        let ran = post(&owner, rules, &format!("-H 'x-status: {status}' $route/v1/messages?key=dummy")).await;
        assert!(ran.ok().contains("POST /base/v1/messages HTTP") && !ran.out.contains(KEY), "{ran:?}");
        assert!(ran.out.contains(&format!("authorization: Bearer {}\n", "*".repeat(KEY.len()))));
        let Traffic::Answered { status: seen, complaint, .. } = &ran.traffic[1] else { panic!("{ran:?}") };
        assert_eq!((*seen, complaint.is_some()), (status, status == 401));
        assert!(complaint.iter().all(|words| words.contains("Bearer ***") && !words.contains(KEY)), "{ran:?}");
    }
}

#[tokio::test]
async fn p5_a_route_goes_nowhere_but_to_inference() {
    let (owner, (_server, port)) = (Owner::new(), echo_server(&[]).await);
    let rules = || rules(Protocol::Anthropic, format!("http://127.0.0.1:{port}"));
    for (arguments, status) in [
        ("$route/v1/files", 403),
        ("--path-as-is $route/v1/messages/../files", 403),
        ("-X DELETE $route/v1/messages", 403),
        ("${route}x/v1/messages", 404),
        (&format!("--noproxy '' http://127.0.0.1:{port}/route/m/v1/messages"), 403),
        ("-L -H 'x-status: 307' $route/v1/messages", 502),
    ] {
        let ran = post(&owner, rules(), arguments).await;
        assert!(ran.ok().starts_with(&format!("HTTP/1.1 {status} errand: ")), "{ran:?}");
    }
    // A client that ignores NO_PROXY reaches the route all the same, and the upstream connection is used again.
    let ran =
        post(&owner, rules(), "--noproxy '' -H 'Host: elsewhere.test' $route/v1/messages $route/v1/messages").await;
    let peers: Vec<_> = ran.ok().lines().filter(|line| line.starts_with("peer: ")).collect();
    assert!(peers.len() == 2 && peers[0] == peers[1] && !ran.out.contains("elsewhere"), "{ran:?}");
}

#[tokio::test]
async fn a_route_trusts_the_owners_certificates_and_no_others() {
    let mut owner = Owner::new();
    let make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ~/key -out ~/cert -subj /CN=t \
                -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    owner.outside(make).await.ok();
    let [cert, key] = ["cert", "key"].map(|name| owner.home.join(name).display().to_string());
    let (_server, port) = echo_server(&[&cert, &key]).await;
    let untrusting = rules(Protocol::OpenAi, format!("https://127.0.0.1:{port}/v1"));
    let ran = post(&owner, untrusting.clone(), "$route/responses").await;
    assert!(matches!(&ran.traffic[1], Traffic::Unreachable { cause, .. } if cause.contains("certificate")), "{ran:?}");

    owner.set("SSL_CERT_FILE", cert);
    let trusting = Rules { routes: untrusting.routes, ..Rules::new(&owner.host()) };
    assert!(post(&owner, trusting, "$route/responses").await.ok().contains("POST /v1/responses"));
    let tunnelled = format!("--noproxy '' https://127.0.0.1:{port}/direct");
    assert!(post(&owner, crate::kit::allow(&["127.0.0.1"]), &tunnelled).await.ok().contains("POST /direct"));
}

#[tokio::test]
async fn a_reply_streams_and_a_drain_waits_for_its_end() {
    let (owner, (_server, port)) = (Owner::new(), echo_server(&[]).await);
    let script = format!("curl -sSN -d hello -H 'x-wait: 1' {ROUTE_URL}/m/v1/messages");
    let Running { sandbox, mut child } = owner.start(&owner.policy(Tier::Workspace), &script).await;
    let egress = Egress::new(rules(Protocol::Anthropic, format!("http://127.0.0.1:{port}")), Arc::new(Log::default()));
    egress.drain().await;
    let until_drained = async {
        assert_eq!(line(&mut child).await, "data: first");
        assert!(tokio::time::timeout(Duration::ZERO, egress.drain()).await.is_err());
        tokio::spawn(async move { Owner::new().outside(&format!("curl -s 127.0.0.1:{port}/release")).await });
        egress.drain().await;
    };
    tokio::select! {
        () = until_drained => {}
        () = sandbox.serve(egress.clone()) => unreachable!(),
    }
    assert!(Ran::new(child.wait_with_output().await.unwrap()).ok().ends_with("body: 5"));
    sandbox.finish(Some(0));
}

#[tokio::test]
async fn p12_with_no_sandbox_a_route_needs_its_token() {
    let (owner, (_server, port)) = (Owner::new(), echo_server(&[]).await);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let gateway = listener.local_addr().unwrap();
    let rules = Rules {
        allow: crate::kit::allow(&["127.0.0.1"]).allow,
        ..rules(Protocol::Anthropic, format!("http://127.0.0.1:{port}"))
    };
    tokio::spawn(Egress::new(rules, Arc::new(Log::default())).serve_routes(listener, Secret::new("token")));
    for (arguments, status) in [
        ("-H 'x-api-key: token'", "200"),
        ("-H 'authorization: Bearer token'", "200"),
        ("", "401"),
        ("-H 'x-api-key: toke'", "401"),
        ("-H 'x-api-key: token' -H 'origin: http://page.test'", "401"),
        ("-H 'x-api-key: token' -H 'host: page.test:80'", "401"),
    ] {
        let ran =
            owner.outside(&format!("curl -s -w %{{http_code}} -d hi {arguments} {gateway}/route/m/v1/messages")).await;
        assert!(ran.ok().ends_with(status) && !ran.out.contains(": token"), "{arguments}: {ran:?}");
    }
    let ran = owner.outside(&format!("curl -s -H 'x-api-key: token' --proxy {gateway} 127.0.0.1:{port}/x")).await;
    assert!(ran.ok().contains("needs its token"));
}
