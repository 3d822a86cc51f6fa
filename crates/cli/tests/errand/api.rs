//! The raw API, through `errand connect`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::*;

fn replies(world: &World, requests: impl Into<Vec<u8>>) -> Vec<Value> {
    world.errand(&["connect"]).input(requests).ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

const LIST: &str = r#"{"jsonrpc":"2.0","id":"last","method":"terminal.list"}"#;

#[test]
fn bad_requests_get_the_protocols_errors_and_the_connection_goes_on() {
    let world = World::new();
    let deep = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"task.hook","params":{{"event":{}{}}}}}"#,
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    let huge = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{}"}}"#, "x".repeat(33 << 20));
    let cases: [(&[u8], i32, &str); _] = [
        (b"{nonsense", -32700, "not JSON"),
        (b"\xff\xfe", -32700, "not JSON"),
        (b"[1, 2]", -32600, "not one JSON-RPC 2.0 call"),
        (br#"{"id":1,"method":"terminal.list"}"#, -32600, "jsonrpc"),
        (br#"{"jsonrpc":"2.0","id":1,"method":"nope"}"#, -32601, "no method `nope`"),
        (br#"{"jsonrpc":"2.0","id":1,"method":"terminal.get","params":{"di":"t1"}}"#, -32602, "unknown field `di`"),
        (deep.as_bytes(), -32602, "recursion limit"),
        (huge.as_bytes(), -32000, "at most 32 MiB"),
    ];
    for (request, code, message) in cases {
        let replies = replies(&world, [request, b"\n", LIST.as_bytes()].concat());
        assert_eq!(replies[0]["error"]["code"], code);
        has(text(&replies[0]["error"]["message"]), message);
        assert_eq!(replies[1..], [json!({ "jsonrpc": "2.0", "id": "last", "result": [] })]);
    }
}

#[test]
fn a_notification_gets_no_reply_and_a_slow_call_holds_up_no_other() {
    let world = World::new();
    let id = world.run("read _");
    let wait = json!({ "jsonrpc": "2.0", "id": "wait", "method": "terminal.wait", "params": { "ids": [id], "until": "exit" } });
    let keys = json!({ "jsonrpc": "2.0", "method": "terminal.keys", "params": { "id": id, "keys": ["Enter"] } });
    let ids: Vec<_> =
        replies(&world, format!("{wait}\r\n{LIST}\r\n{keys}\r\n")).iter().map(|reply| reply["id"].clone()).collect();
    assert_eq!(ids, ["last", "wait"]);
}

#[test]
fn exec_streams_through_connect() {
    let world = World::new();
    let mut connection =
        world.errand(&["connect"]).command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut requests, mut replies) =
        (connection.stdin.take().unwrap(), BufReader::new(connection.stdout.take().unwrap()).lines());
    let mut call = move |method: &str, params: Value| {
        writeln!(requests, "{}", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })).unwrap();
        let mut reply: Value = serde_json::from_str(&replies.next().unwrap().unwrap()).unwrap();
        assert_eq!(reply["error"], Value::Null);
        reply["result"].take()
    };
    let [stdin, stdout, stderr] =
        ["input", "output", "output"].map(|kind| call("stream.open", json!({ "kind": kind })));
    let command = ["sh", "-c", "cat; printf no >&2; exit 5"];
    let params =
        json!({ "command": command, "origin": { "cwd": "/" }, "stdin": stdin, "stdout": stdout, "stderr": stderr });
    let id = call("terminal.exec", params)["id"].take();
    call("stream.write", json!({ "stream": stdin, "data": "AP8K", "end": true }));
    assert_eq!(call("stream.read", json!({ "stream": stdout })), json!({ "data": "AP8K", "end": false }));
    assert_eq!(call("stream.read", json!({ "stream": stderr }))["data"], "bm8=");
    assert_eq!(call("stream.read", json!({ "stream": stdout }))["end"], true);
    assert_eq!(call("terminal.wait", json!({ "ids": [id], "until": "exit" }))["terminals"][0]["exit"], 5);
    drop(call);
    assert!(connection.wait().unwrap().success());
}

#[test]
fn the_schema_describes_every_method_and_its_references_resolve() {
    let schema = World::new().errand(&["schema"]).json();
    let methods = schema["methods"].as_array().unwrap();
    assert_eq!(methods.iter().map(|method| text(&method["name"])).collect::<Vec<_>>(), errand_api::Request::NAMES);
    assert!(methods.iter().all(|method| !text(&method["description"]).is_empty()));
    let whole = schema.to_string();
    let references: Vec<_> = whole.split("\"$ref\":\"#").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(references.len() > 50 && references.iter().all(|pointer| schema.pointer(pointer).is_some()));
    let get = methods.iter().find(|method| method["name"] == "terminal.get").unwrap();
    assert_eq!((&get["params"][0]["name"], &get["params"][0]["required"]), (&json!("id"), &json!(true)));
}

#[test]
fn exec_passes_exact_bytes_on_both_outputs() {
    let world = World::new();
    let bytes: Vec<u8> = (0..3_000_000u32).map(|n| (n * 31 % 251) as u8).collect();
    for tier in ["none", "workspace"] {
        let script = r"cat; printf 'a\r\nb' >&2; exit 9";
        let output = world.errand(&["exec", "--sandbox", tier, "--", "sh", "-c", script]).input(bytes.clone()).output();
        assert_eq!((output.code, &*output.stderr), (9, "a\r\nb"));
        assert!(output.bytes == bytes);
    }
}
