//! One turn of an agent that speaks the Agent Client Protocol: JSON-RPC, a message to a line, on its standard streams.
//!
//! This process has the task's terminal. It shows the agent's work there, and leaves each permission to a person.

use std::io::{self, BufRead, BufReader, Lines, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use errand_api::{Context, Error, Inert, Result};
use serde_json::{Value, json};

use super::hook::pass_on;
use crate::output;

const VERSION: u32 = 1;
const METHOD_NOT_FOUND: i32 = -32601;

struct Agent {
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    calls: u64,
    /// Whether the prompt has been sent. Until then, updates replay earlier turns.
    prompted: bool,
    /// What it has said since it last called a tool.
    said: String,
}

/// `resume` is empty for a new conversation.
pub fn run(resume: &str, prompt: &str, argv: &[String]) -> Result<u8> {
    let (program, arguments) = argv.split_first().ok_or_else(|| Error::invalid("there is no program to run"))?;
    let child = Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.with_context(|| format!("cannot run {program}"))?;
    let (input, output) =
        child.stdin.take().zip(child.stdout.take()).ok_or_else(|| Error::failed("it has no pipes"))?;
    let mut agent =
        Agent { input, output: BufReader::new(output).lines(), calls: 0, prompted: false, said: String::new() };
    report("working")?;
    let answer = agent.turn(resume, prompt);
    // The end of its input lets it save the conversation. Some go on all the same.
    drop(agent);
    errand_keeper::Process::open(child.id().cast_signed()).map(|process| process.wait(3000)).ok();
    let _ = child.kill().and_then(|()| child.wait());
    match answer {
        Ok(answer) => pass_on(json!({ "hook_event_name": "Stop", "last_assistant_message": answer })).map(|()| 0),
        Err(error) => pass_on(json!({ "hook_event_name": "StopFailure", "error": error.message })).and(Err(error)),
    }
}

fn report(state: &str) -> Result<()> {
    output::write(format!("\x1b]7501;state={state}\x1b\\").as_bytes())
}

fn show(text: &str) -> Result<()> {
    output::write(Inert::lines(text).to_string().as_bytes())
}

impl Agent {
    fn turn(&mut self, resume: &str, prompt: &str) -> Result<String> {
        let greeting = self.call("initialize", json!({ "protocolVersion": VERSION, "clientCapabilities": {} }))?;
        let mut place =
            json!({ "cwd": std::env::current_dir().context("cannot find the current folder")?, "mcpServers": [] });
        let session = if resume.is_empty() {
            self.call("session/new", place)?["sessionId"].take()
        } else if greeting["agentCapabilities"]["loadSession"] == true {
            place["sessionId"] = resume.into();
            self.call("session/load", place).map(|_| resume.into())?
        } else {
            return Err(Error::failed("the agent cannot resume a conversation; start a new task"));
        };
        pass_on(json!({ "hook_event_name": "UserPromptSubmit", "session_id": session }))?;
        self.prompted = true;
        let prompt = json!({ "sessionId": session, "prompt": [{ "type": "text", "text": prompt }] });
        match &self.call("session/prompt", prompt)?["stopReason"] {
            reason if reason == "end_turn" => Ok(std::mem::take(&mut self.said)),
            reason => Err(Error::failed(format!("the agent stopped for the reason {reason}"))),
        }
    }

    fn send(&mut self, mut message: Value) -> Result<()> {
        message["jsonrpc"] = "2.0".into();
        self.input.write_all(format!("{message}\n").as_bytes()).context("the agent has stopped reading")
    }

    fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.calls += 1;
        self.send(json!({ "id": self.calls, "method": method, "params": params }))?;
        loop {
            let line = self.output.next().ok_or_else(|| Error::failed(format!("the agent ended during {method}")))?;
            let line = line.context("cannot read from the agent")?;
            let Ok(mut message @ Value::Object(_)) = serde_json::from_str(&line) else {
                show(&format!("{line}\n"))?;
                continue;
            };
            let (id, params) = (message["id"].take(), message["params"].take());
            match message["method"].as_str() {
                Some("session/update") if self.prompted => self.update(&params["update"])?,
                Some("session/request_permission") => {
                    self.send(json!({ "id": id, "result": { "outcome": ask(&params)? } }))?
                }
                Some(_) if !id.is_null() => {
                    self.send(json!({ "id": id, "error": { "code": METHOD_NOT_FOUND, "message": "not offered" } }))?;
                }
                None if id == self.calls && message["error"].is_null() => return Ok(message["result"].take()),
                None if id == self.calls => {
                    return Err(Error::failed(format!("the agent refused {method}: {}", message["error"])));
                }
                _ => {}
            }
        }
    }

    fn update(&mut self, update: &Value) -> Result<()> {
        match (update["sessionUpdate"].as_str(), update["content"]["text"].as_str()) {
            (Some("agent_message_chunk"), Some(text)) => {
                self.said += text;
                show(text)
            }
            (Some("tool_call"), _) => {
                let title = update["title"].as_str().unwrap_or("a tool");
                self.said.clear();
                show(&format!("\n• {title}\n"))?;
                pass_on(json!({ "hook_event_name": "PreToolUse", "tool_name": format!("using {title}") }))
            }
            _ => Ok(()),
        }
    }
}

/// Waits for a person to type the number of an option.
fn ask(request: &Value) -> Result<Value> {
    let options = request["options"].as_array().map_or(&[][..], Vec::as_slice);
    show(&format!("\nThe agent asks for permission: {}\n", request["toolCall"]["title"].as_str().unwrap_or("a tool")))?;
    for (option, number) in options.iter().zip(1..) {
        show(&format!("  {number}. {}\n", option["name"].as_str().unwrap_or_default()))?;
    }
    show("Type a number, and Enter: ")?;
    report("blocked:kind=permission")?;
    let choose = |line: String| options.get(line.trim().parse::<usize>().ok()?.checked_sub(1)?);
    let chosen = io::stdin().lines().map_while(io::Result::ok).find_map(choose);
    report("working")?;
    Ok(chosen.map_or(
        json!({ "outcome": "cancelled" }),
        |option| json!({ "outcome": "selected", "optionId": option["optionId"] }),
    ))
}
