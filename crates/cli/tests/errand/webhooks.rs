//! Signed calls from the outbox.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::*;

const SECRET: &str = "whsec_ZXJyYW5kJ3Mgd2ViaG9vayB0ZXN0IHNlY3JldCEhISE=";

/// Takes one call. Its first line and its body are among the headers.
fn take(listener: &TcpListener, status: u16) -> BTreeMap<String, String> {
    let mut stream = BufReader::new(listener.accept().unwrap().0);
    let lines: Vec<_> = (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let pair = |line: &String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let mut call: BTreeMap<_, _> = lines.iter().filter_map(pair).collect();
    let mut body = String::new();
    (&mut stream).take(call["content-length"].parse().unwrap()).read_to_string(&mut body).unwrap();
    call.extend([("line".into(), lines[0].clone()), ("body".into(), body)]);
    write!(stream.get_mut(), "HTTP/1.1 {status} -\r\ncontent-length: 0\r\n\r\n").unwrap();
    call
}

#[test]
fn a_webhook_is_signed_and_repeated_until_it_is_taken() {
    let (world, listener) = (World::with_repository(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    world.write(world.home.join("key"), format!("\u{feff}{SECRET}\r\n"));
    let url = format!("http://{}/hook/?code=hush", listener.local_addr().unwrap());
    world.configure(&format!("[[webhooks]]\nurl = '{url}'\nsecret = {{ file = '~/key' }}\n"));
    world.task("echo private | tee a", &["--check", "false", "--name", "job"]);
    let first = take(&listener, 500);
    world.reboot();
    world.errand(&["server", "start"]).ok();
    let call = take(&listener, 204);
    assert_eq!((&first["webhook-id"], &first["body"]), (&call["webhook-id"], &call["body"]));
    assert_eq!(call["line"], "POST /hook/?code=hush HTTP/1.1");

    let verify = "const { Webhook } = require('standardwebhooks'), call = JSON.parse(process.argv[2]);
        console.log(JSON.stringify(new Webhook(process.argv[1]).verify(call.body, call)))";
    let verify = |secret| {
        world.program("node", &["-e", verify, secret, &json!(call).to_string()]).cwd(repository().join("tests/kit"))
    };
    let body: Value = verify(SECRET).json();
    has(&verify(&SECRET.replace("ZXJy", "ZXJz")).fails(1), "No matching signature");
    let data = json!({
        "id": "t1", "name": "job", "labels": {}, "turn": 1, "agent": "shell", "outcome": "done",
        "check_passed": false, "files_changed": 1,
    });
    assert_eq!((&body["type"], &body["data"]), (&json!("task.ended"), &data));

    // What was taken is not sent again, and nothing stored holds the address or the secret.
    world.task("false", &[]);
    has(&take(&listener, 200)["body"], r#""outcome":"failed""#);
    world.sh("! grep -r -e hush -e ZXJyYW5k ../state/sessions");
}

#[test]
fn a_webhook_with_a_bad_address_or_a_written_secret_is_refused_with_its_line() {
    let world = World::new();
    for (url, secret, cause) in [("ftp://x", "{ env = 'A' }", "line 2"), ("http://x", "'whsec_x'", "line 3")] {
        world.configure(&format!("[[webhooks]]\nurl = '{url}'\nsecret = {secret}\n"));
        has(&world.errand(&["ls"]).fails(1), cause);
    }
}

#[test]
fn doctor_names_a_webhook_whose_secret_is_bad_or_whose_calls_fail() {
    let (world, listener) = (World::with_repository(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/hush", listener.local_addr().unwrap());
    world.configure(&format!("[[webhooks]]\nurl = '{url}'\nsecret = {{ file = '~/key' }}\n"));
    let finding = || {
        let findings = world.errand(&["doctor", "--json"]).env("PATH", "/usr/bin:/bin").output().json();
        findings.as_array().unwrap().iter().find(|finding| finding["topic"] == "webhook 1").unwrap().to_string()
    };
    has(&finding(), "its secret: cannot read");
    for (secret, said) in [("hunter2", "24 bytes or more"), (SECRET, r#""level":"ok""#)] {
        world.write(world.home.join("key"), secret);
        has(&finding(), said);
    }
    world.task("true", &[]);
    take(&listener, 404);
    eventually("the failure", || finding().contains("t1 failed: its server answered with status 404"));
    assert!(!finding().contains("hush"));
}
