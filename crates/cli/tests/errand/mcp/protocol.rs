//! Handshakes, schemas, progress, cancellation and bad input, on standard input.

use super::*;

#[test]
fn m1_each_call_returns_in_time_and_the_task_outlives_its_client() {
    let world = World::with_repository(&[]);
    let usual = Piped::spawn(world.errand(&["mcp"])).ask("initialize", greeting("2025-06-18"));
    has(text(&usual["result"]["instructions"]), "waits up to 45 seconds");

    let mut client = Piped::start(&world, &["--wait", "1"]);
    let started = client.call("delegate", held(json!({})));
    let id = text(&started["id"]);
    assert_eq!(started["ready"], false);
    has(text(&started["next"]), &format!("`wait` with ids=[\"{id}\"]"));
    assert_eq!(client.call("wait", json!({ "ids": [id] }))["ready"], false);

    let waiting = json!({ "name": "wait", "arguments": { "ids": [id], "wait": 600 }, "_meta": { "progressToken": 7 } });
    client.send(request(90, "tools/call", waiting.clone()));
    assert_eq!(client.next()["params"]["progressToken"], 7);
    client.send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 90 } }));
    assert_eq!(client.call("list", json!({}))["items"][0]["state"], "working");
    drop(client);

    // Another client in the folder follows it through a crash of the server.
    let mut client = Piped::start(&world, &[]);
    client.send(request(91, "tools/call", waiting));
    let mut last = client.next();
    has(text(&last["params"]["message"]), &format!("{id} is working"));
    world.crash("server_pid");
    release(&world, id);
    while last["id"] != 91 {
        let next = client.next();
        assert!(next["id"] == 91 || next["params"]["progress"].as_f64() > last["params"]["progress"].as_f64());
        last = next;
    }
    assert_eq!(last["result"]["structuredContent"]["outcome"], "done", "{last}");
    world.errand(&["server", "stop", "--kill"]).ok();
    assert_eq!(text(&client.call("result", json!({ "id": id }))["answer"]).trim(), "released");
}

#[test]
fn m3_schemas_are_plain_and_the_list_is_small() {
    let world = World::new();
    let usual = Piped::start(&world, &[]).ask("tools/list", json!({}));
    assert!(usual.to_string().len() <= 10 << 10, "{} bytes", usual.to_string().len());

    let served = Served::start(&world, &[]);
    let mut client = served.admit(&world, "all", &["--folder", ".", "--write", "--apply", "--approver"]);
    let tools = client.ask("tools/list", json!({}))["result"]["tools"].take();
    assert_eq!(tools.as_array().unwrap().len(), usual["result"]["tools"].as_array().unwrap().len() + 3);
    for tool in tools.as_array().unwrap() {
        let schema = &tool["inputSchema"];
        assert!(schema["type"] == "object" && tool["annotations"]["readOnlyHint"].is_boolean(), "{tool}");
        assert!(text(&tool["description"]).ends_with('.'), "{tool}");
        assert!(schema.as_object().unwrap().keys().all(|key| ["type", "properties", "required"].contains(&&**key)));
        for property in schema["properties"].as_object().unwrap().values() {
            let simple = if property["type"] == "array" { &property["items"] } else { property };
            assert!(["string", "integer", "boolean"].contains(&text(&simple["type"])), "{tool}");
            assert!(simple.as_object().unwrap().keys().all(|key| ["type", "enum", "description"].contains(&&**key)));
        }
    }
    assert_eq!(tools[0]["inputSchema"]["properties"]["tier"]["enum"][1], "read-only");
}

#[test]
fn m4_a_probe_does_not_spoil_the_handshake() {
    let world = World::new();
    let current = json!({ "_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    } });
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let mut client = Piped::spawn(world.errand(&["mcp"]));
        client.send(json!({ "jsonrpc": "2.0", "id": 0, "method": "server/discover" }));
        assert_eq!(client.next()["error"]["code"], -32601);
        assert_eq!(client.ask("server/discover", json!({}))["error"]["code"], -32601);
        has(&client.ask("server/discover", current.clone())["result"]["supportedVersions"].to_string(), "2026-07-28");
        assert_eq!(client.ask("initialize", greeting(revision))["result"]["protocolVersion"], revision);
        assert_eq!(client.tools()[0], "delegate");
    }
    let listed = Piped::spawn(world.errand(&["mcp"])).ask("tools/list", current);
    // The list depends on the grant, so no shared cache may keep it.
    assert_eq!(listed["result"]["cacheScope"], "private", "{listed}");

    let served = Served::start(&world, &[]);
    let mut client = served.admit(&world, "bot", &[]);
    assert_eq!(client.ask("server/discover", json!({}))["error"]["code"], -32601);
    assert_eq!(client.ask("initialize", greeting("2025-03-26"))["result"]["protocolVersion"], "2025-03-26");
    assert_eq!(client.tools()[0], "delegate");
}

/// Each with the code and the id of its reply.
pub fn bad_messages() -> Vec<(String, i64, Value)> {
    let with = |params: String| format!(r#"{{"jsonrpc":"2.0","id":5,"method":"tools/call","params":{params}}}"#);
    vec![
        ("{ not json".into(), -32700, Value::Null),
        ("[]".into(), -32600, Value::Null),
        (json!([request(5, "ping", json!({}))]).to_string(), -32600, Value::Null),
        (r#"{"jsonrpc":"1.0","id":5,"method":"ping"}"#.into(), -32600, 5.into()),
        (r#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#.into(), -32600, Value::Null),
        (request(5, "no/such", json!({})).to_string(), -32601, 5.into()),
        (with(r#"{"name":7}"#.into()), -32602, 5.into()),
        (with(r#"{"name":"no_such"}"#.into()), -32602, 5.into()),
        (with("[".repeat(5000) + &"]".repeat(5000)), -32700, 5.into()),
        (with(format!("[{}0]", "0,".repeat(30_000))), -32600, 5.into()),
        (with(format!("\"{}\"", "x".repeat(16 << 20))), -32600, 5.into()),
    ]
}

#[test]
fn bad_input_gets_the_protocols_error_and_the_server_goes_on() {
    let world = World::with_repository(&[]);
    let mut client = Piped::spawn(world.errand(&["mcp"]));
    client.send("\r");
    client.send(json!({ "jsonrpc": "2.0", "id": 1, "result": {} }));
    assert_eq!(client.ask("initialize", json!({ "protocolVersion": 1 }))["error"]["code"], -32602);
    let mut client = client.greeted();
    for (message, code, id) in bad_messages() {
        client.send(&message);
        let reply = client.next();
        assert_eq!((&reply["error"]["code"], &reply["id"]), (&code.into(), &id), "{message:.100}: {reply}");
    }
    for (tool, arguments, cause) in [
        ("delegate", json!({ "agent": "shell" }), "missing field `prompt`"),
        ("delegate", json!({ "prompt": "true" }), "give an `agent`"),
        ("delegate", json!({ "agent": "shell", "prompt": "true", "wait": "soon" }), "wait: invalid type"),
        ("delegate", json!({ "agent": "shell", "prompt": "true", "wait": u64::MAX }), "at most 3600"),
        ("delegate", json!({ "agent": "shell", "prompt": "true", "env": {} }), "unknown field `env`"),
        ("list", json!({ "limit": 0 }), "from 1 to 1000"),
        ("wait", json!({ "ids": [] }), "from 1 to"),
        ("result", json!({ "id": "x".repeat(100_000) }), "there is no"),
    ] {
        has(text(&client.refused(tool, arguments)["message"]), cause);
    }

    let id = client.call("delegate", held(json!({ "wait": 0, "labels": null })))["id"].take();
    for number in 1000..1257 {
        client.send(request(
            number,
            "tools/call",
            json!({ "name": "wait", "arguments": { "ids": [id], "wait": 600 } }),
        ));
    }
    has(text(&client.next()["error"]["message"]), "at most 256 calls");
    release(&world, text(&id));
    (0..256).for_each(|_| assert_eq!(client.next()["result"]["structuredContent"]["outcome"], "done"));

    // The replies that are due still come after the end of input.
    client.send(request(1, "tools/call", json!({ "name": "status" })));
    client.process.stdin.take();
    assert_eq!(client.next()["result"]["isError"], false);
    assert!(client.process.wait().unwrap().success());
}
