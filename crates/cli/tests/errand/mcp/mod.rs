//! `errand mcp`, through a bare client of each transport, and through real ones.

mod clients;
mod http;
mod install;
mod protocol;
mod tools;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::*;

fn request(id: u64, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

fn greeting(revision: &str) -> Value {
    json!({ "protocolVersion": revision, "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } })
}

trait Client {
    /// The whole response.
    fn ask(&mut self, method: &str, params: Value) -> Value;

    fn tools(&mut self) -> Vec<String> {
        let listed = self.ask("tools/list", json!({}));
        listed["result"]["tools"].as_array().unwrap().iter().map(|tool| text(&tool["name"]).into()).collect()
    }

    #[track_caller]
    fn outcome(&mut self, tool: &str, arguments: Value, fails: bool) -> Value {
        let is_sized = ["bytes", "limit"].iter().any(|name| arguments.get(name).is_some());
        let response = self.ask("tools/call", json!({ "name": tool, "arguments": arguments }));
        let (result, shown) = (&response["result"], text(&response["result"]["content"][0]["text"]));
        assert_eq!(result["isError"], fails, "{shown}");
        assert_eq!(serde_json::from_str::<Value>(shown).unwrap(), result["structuredContent"]);
        assert!(!shown.contains(char::is_control), "{shown:?}");
        assert!(is_sized || response.to_string().len() <= 10 << 10, "{response}");
        result["structuredContent"].clone()
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.outcome(tool, arguments, false)
    }

    #[track_caller]
    fn refused(&mut self, tool: &str, arguments: Value) -> Value {
        self.outcome(tool, arguments, true)["error"].take()
    }

    #[track_caller]
    fn shell(&mut self, script: &str) -> Value {
        self.call("delegate", json!({ "agent": "shell", "prompt": script }))
    }
}

struct Piped {
    process: Child,
    replies: BufReader<ChildStdout>,
    calls: u64,
}

impl Piped {
    fn spawn(mut call: Call) -> Self {
        let mut process = call.command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { replies: BufReader::new(process.stdout.take().unwrap()), process, calls: 0 }
    }

    fn start(world: &World, flags: &[&str]) -> Self {
        Self::spawn(world.errand(&[&["mcp"], flags].concat())).greeted()
    }

    fn greeted(mut self) -> Self {
        assert_eq!(self.ask("initialize", greeting("2025-11-25"))["result"]["serverInfo"]["name"], "errand");
        self.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        self
    }

    fn send(&mut self, line: impl ToString) {
        self.process.stdin.as_mut().unwrap().write_all((line.to_string() + "\n").as_bytes()).unwrap();
    }

    fn next(&mut self) -> Value {
        serde_json::from_str(&(&mut self.replies).lines().next().unwrap().unwrap()).unwrap()
    }
}

impl Client for Piped {
    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        self.send(request(self.calls, method, params));
        let response = std::iter::repeat_with(|| self.next()).find(|message| message["method"].is_null()).unwrap();
        assert_eq!(response["id"], self.calls, "{response}");
        response
    }
}

impl Drop for Piped {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

struct Served {
    url: String,
    process: Child,
}

impl Served {
    fn start(world: &World, flags: &[&str]) -> Self {
        let mut process = world.errand(&[&["mcp", "--http", "0"], flags].concat()).spawn();
        match BufReader::new(process.stdout.take().unwrap()).lines().next() {
            Some(url) => Self { url: url.unwrap(), process },
            None => panic!("{}", Output::of(process).stderr),
        }
    }

    fn address(&self) -> &str {
        self.url.split('/').nth(2).unwrap()
    }

    /// A client with a new token.
    fn admit(&self, world: &World, name: &str, flags: &[&str]) -> Bearer {
        let token = world.errand(&[&["token", "add", name], flags].concat()).ok().trim().into();
        Bearer { address: self.address().into(), token }
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[derive(Clone)]
struct Bearer {
    address: String,
    token: String,
}

struct Response {
    status: u16,
    head: String,
    body: Value,
}

impl Bearer {
    /// `headers` replace the usual ones, and an empty one is left out.
    fn begin(&self, headers: &[(&str, &str)], body: impl ToString) -> TcpStream {
        let (body, bearer) = (body.to_string(), format!("Bearer {}", self.token));
        let length = body.len().to_string();
        let usual = [
            ("host", &*self.address),
            ("authorization", &bearer),
            ("accept", "application/json, text/event-stream"),
            ("content-type", "application/json"),
            ("content-length", &length),
            ("connection", "close"),
        ];
        let kept = usual.iter().filter(|(name, _)| headers.iter().all(|(other, _)| other != name));
        let lines = kept.chain(headers).filter(|(_, value)| !value.is_empty());
        let head: String = lines.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(format!("POST /mcp HTTP/1.1\r\n{head}\r\n{body}").as_bytes()).unwrap();
        stream
    }

    fn post(&self, headers: &[(&str, &str)], body: impl ToString) -> Response {
        Response::of(self.begin(headers, body))
    }
}

impl Response {
    fn of(mut stream: TcpStream) -> Self {
        let mut all = Vec::new();
        // A refusal may come before the server has read all of the request.
        let _ = stream.read_to_end(&mut all);
        let (head, body) = str::from_utf8(&all).unwrap().split_once("\r\n\r\n").unwrap();
        Self { status: head[9..12].parse().unwrap(), head: head.into(), body: body.parse().unwrap_or_default() }
    }
}

impl Client for Bearer {
    fn ask(&mut self, method: &str, params: Value) -> Value {
        let response = self.post(&[], request(1, method, params));
        assert_eq!(response.status, 200, "{}", response.body);
        response.body
    }
}

/// A task that runs until [`release`].
fn held(more: Value) -> Value {
    let mut arguments = json!({ "agent": "shell", "prompt": "until [ -e go ]; do sleep 0.1; done; echo released" });
    arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    arguments
}

fn release(world: &World, id: &str) {
    world.errand(&["file", "write", "go", "--in", id]).input("").ok();
}
