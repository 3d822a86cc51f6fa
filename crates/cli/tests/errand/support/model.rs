//! The scripted model server of `tests/kit`.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Child;

use serde_json::Value;

use super::{World, repository};

pub const KEY: &str = "sk-test-0f3a9c71d2b84e56";

pub struct Model {
    pub url: String,
    log: PathBuf,
    process: Child,
}

impl Model {
    /// It takes only [`KEY`], which becomes the owner's.
    pub fn start(world: &mut World) -> Self {
        let (script, log) = (repository().join("tests/kit/mock_model.py"), world.root.join("model.log"));
        let arguments = ["-B", script.to_str().unwrap(), "--require-key", KEY, "--log", log.to_str().unwrap()];
        let mut process = world.program("python3", &arguments).spawn();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let url = format!("http://127.0.0.1:{port}");
        world.set("ANTHROPIC_BASE_URL", &url);
        world.set("ANTHROPIC_API_KEY", KEY);
        world.set("OPENAI_BASE_URL", format!("{url}/v1"));
        world.set("GOOGLE_GEMINI_BASE_URL", &url);
        Self { url, log, process }
    }

    /// An agent's own requests for a prompt. Those on the side, as for a title, offer no tools.
    pub fn asked(&self, prompt: &str) -> Vec<Value> {
        let is_for = |request: &Value| request["tools"] != 0 && super::text(&request["prompt"]).contains(prompt);
        self.requests().into_iter().filter(is_for).collect()
    }

    pub fn requests(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
