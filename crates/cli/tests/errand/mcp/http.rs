//! Tokens, names, TLS and limits.

use super::*;

fn ping() -> Value {
    request(1, "ping", json!({}))
}

#[test]
fn p12_http_needs_a_token_and_checks_host_and_origin() {
    let world = World::with_repository(&[]);
    let served = Served::start(&world, &["--proxy", "https://errand.example.test", "--host", "box.test"]);
    let mut client = served.admit(&world, "bot", &[]);
    let own = format!("http://{}", served.address());
    for (name, value, status) in [
        ("authorization", "", 401),
        ("authorization", "Bearer errand_wrong", 401),
        ("authorization", &client.token, 401),
        ("host", "", 403),
        ("host", "evil.test", 403),
        ("host", "localhost.evil.test", 403),
        ("host", "evil.test@localhost", 403),
        ("origin", "https://evil.test", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
        ("host", "LOCALHOST:80", 200),
        ("host", "box.test", 200),
        ("host", "errand.example.test", 200),
        ("origin", &own, 200),
        ("origin", "https://errand.example.test", 200),
    ] {
        let response = client.post(&[(name, value)], ping());
        assert_eq!(response.status, status, "{name}: {value}");
        assert_eq!(response.head.contains("www-authenticate: Bearer"), status == 401);
    }

    // Each token has its own tasks, and revoking one ends the wait that is under way.
    let id = client.call("delegate", held(json!({ "wait": 0 })))["id"].take();
    assert_eq!(served.admit(&world, "other", &[]).refused("result", json!({ "id": id }))["kind"], "not-found");
    let wait = json!({ "name": "wait", "arguments": { "ids": [id], "wait": 600 }, "_meta": { "progressToken": 1 } });
    let mut lines = BufReader::new(client.begin(&[], request(1, "tools/call", wait))).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("notifications/progress")));
    world.errand(&["token", "rm", "bot"]).ok();
    assert!(lines.any(|line| line.contains(r#""kind":"denied""#)));
    assert_eq!(client.post(&[], ping()).status, 401);
    assert_eq!(world.get(text(&id))["life"], "running");
}

#[test]
fn p12_an_address_beyond_loopback_needs_tls() {
    let world = World::new();
    // In a network of its own, so that nothing listens on this machine's.
    let open = |flags: &str| {
        let script = format!(
            "errand mcp --http 0.0.0.0:7420 {flags} > url & until [ -s url ] || ! kill -0 $!; do sleep 0.05; done; kill $!; cat url"
        );
        world.errand(&["server", "start"]).ok();
        let output = world.program("unshare", &["-cn", "sh", "-c", &format!("rm -f url; {script}")]).output();
        output.stdout + &output.stderr
    };
    world.sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
         -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 2>&1");
    has(&open(""), "tokens would travel without TLS");
    has(&open("--proxy http://box.test"), "not an https address");
    has(&open("--proxy https://box.test"), "http://0.0.0.0:7420/mcp");
    has(&open("--tls-cert cert.pem --tls-key key.pem"), "https://0.0.0.0:7420/mcp");
    has(&open("--tls-cert cert.pem --tls-key cert.pem"), "cannot read a private key from cert.pem");

    let served = Served::start(&world, &["--tls-cert", "cert.pem", "--tls-key", "key.pem"]);
    let bearer = format!("Authorization: Bearer {}", served.admit(&world, "bot", &[]).token);
    let (accept, body) = ("Accept: application/json, text/event-stream", ping().to_string());
    let curl =
        |url| world.program("curl", &["-s", "--cacert", "cert.pem", "-H", &bearer, "-H", accept, "--json", &body, url]);
    assert_eq!(curl(&served.url).json()["result"], json!({}));
    assert_ne!(curl(&served.url.replace("https", "http")).output().code, 0);
}

#[test]
fn what_is_malformed_large_deep_or_frequent_is_refused_over_http() {
    let world = World::new();
    let served = Served::start(&world, &[]);
    let client = served.admit(&world, "bot", &[]);
    for (message, code, id) in protocol::bad_messages() {
        let Response { status, body, .. } = client.post(&[], &message);
        assert_eq!((&body["error"]["code"], &body["id"]), (&code.into(), &id), "{message:.100}: {body}");
        assert_eq!(status == 413, message.len() > 16 << 20);
    }
    assert_eq!(client.post(&[("content-length", "99999999999")], "").status, 413);
    assert_eq!(client.post(&[("content-type", "text/plain")], ping()).status, 415);
    assert_eq!(client.post(&[("mcp-protocol-version", "1999-01-01")], ping()).status, 400);

    let hasty = served.admit(&world, "hasty", &["--rate", "1"]);
    assert_eq!(hasty.post(&[], ping()).status, 200);
    let refused = hasty.post(&[], ping());
    let seconds = refused.head.lines().find_map(|line| line.strip_prefix("retry-after: ")).unwrap();
    assert_eq!(refused.status, 429);
    has(text(&refused.body["error"]["message"]), &format!("try again in {seconds} s"));

    // One token cannot take every connection.
    let mut greedy = served.admit(&world, "greedy", &[]);
    let keep = |_| {
        let (mut stream, mut status) = (greedy.begin(&[("connection", "")], ping()), [0; 12]);
        stream.read_exact(&mut status).unwrap();
        (stream, status.ends_with(b"200"))
    };
    let kept = Vec::from_iter((0..161).map(keep));
    assert_eq!(kept.iter().filter(|(_, admitted)| *admitted).count(), 160);
    assert_eq!(client.post(&[], ping()).status, 200);
    drop(kept);
    eventually("room for it", || greedy.post(&[], ping()).status == 200);
    assert_eq!(greedy.tools()[0], "delegate");

    // Connections that never show a token make way, oldest first.
    let mut silent = Vec::from_iter((0..200).map(|_| TcpStream::connect(served.address()).unwrap()));
    assert_eq!(client.post(&[], ping()).status, 200);
    silent[0].set_nonblocking(true).unwrap();
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_call_over_http_is_cancelled_only_by_its_own_client() {
    let world = World::with_repository(&[]);
    let served = Served::start(&world, &[]);
    let mut client = served.admit(&world, "bot", &[]);
    let id = client.call("delegate", held(json!({ "wait": 0 })))["id"].take();
    let wait = json!({ "name": "wait", "arguments": { "ids": [id], "wait": 600 }, "_meta": { "progressToken": 1 } });
    let [(session, mut first), (_, mut second)] = [(); 2].map(|()| {
        let head = client.post(&[], request(0, "initialize", greeting("2025-11-25"))).head;
        let session = head.lines().find_map(|line| line.strip_prefix("mcp-session-id: ")).unwrap().to_owned();
        let call = client.begin(&[("mcp-session-id", &session)], request(1, "tools/call", wait.clone()));
        let mut lines = BufReader::new(call).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.contains("notifications/progress")));
        (session, lines)
    });
    let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } });
    assert_eq!(client.post(&[("mcp-session-id", &session)], cancel).status, 202);
    assert!(first.any(|line| line.contains("the call was cancelled")));
    release(&world, text(&id));
    assert!(second.any(|line| line.contains("released")));
}
