//! `doctor`: what this machine gives errand, and what it lacks.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use errand_agents::Agent;
use errand_api::{Context, Env, Error, Examine, Finding, Result, Serve};
use errand_sandbox::Host;
use errand_workspace::Exposed;
use tokio::task::spawn_local;

use crate::credentials::locate_key;
use crate::rpc::Peer;
use crate::{Server, blocking};

const OLDEST_GIT: &str = "2.39";
/// An agent written for Node.js takes seconds to say its version on a busy machine.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
struct Patient {
    server: &'static Server,
    env: Env,
    host: Host,
}

impl Serve<Examine> for Peer {
    async fn serve(&self, Examine { env }: Examine) -> Result<Vec<Finding>> {
        let (server, home) = (self.server, &self.server.daemon.home);
        let mut findings = vec![match server.settings.refresh() {
            Ok(()) if home.config.exists() => Finding::ok("settings", home.config.display()),
            Ok(()) => Finding::ok("settings", format_args!("the defaults, as there is no {}", home.config.display())),
            Err(error) => Finding::error("settings", error),
        }];
        let patient = Patient { server, host: server.host(&env)?, env };
        let agents = patient.agents().into_iter().map(|agent| spawn_local(patient.clone().agent(agent)));
        let agents: Vec<_> = agents.collect();

        let exposed = Exposed::open(&server.stores());
        let (host, state) = (patient.host.clone().suspecting(|path| exposed.leads_through(path)), home.state());
        findings.extend(blocking(move || Ok(host.examine(&state))).await?);
        findings.push(patient.git().await);
        findings.extend(server.examine_webhooks(&patient.env).await?);
        for agent in agents {
            findings.extend(agent.await.context("internal error")?);
        }
        Ok(findings)
    }
}

impl Patient {
    async fn git(&self) -> Finding {
        let install = format!("install git {OLDEST_GIT} or later, as tasks need it");
        let version = async { self.version(&self.find("git")?).await };
        match version.await {
            Ok(version) if numbers(&version).ge(numbers(OLDEST_GIT)) => Finding::ok("git", version),
            Ok(version) => Finding::error("git", Error::failed(format!("{version} is too old")).hint(install)),
            Err(error) => Finding::error("git", Error { hint: error.hint.clone().or(Some(install)), ..error }),
        }
    }

    /// The built-in agents, then those of the settings.
    fn agents(&self) -> Vec<Arc<dyn Agent>> {
        let mut names: Vec<String> = errand_agents::all().iter().map(|agent| agent.name().into()).collect();
        let settings = self.server.settings.get();
        names.extend(settings.agents.keys().filter(|name| !names.contains(name)).cloned().collect::<Vec<_>>());
        names.iter().filter_map(|name| self.server.agent(name).ok()).collect()
    }

    /// Nobody needs every agent, so a fault of one is no error.
    async fn agent(self, agent: Arc<dyn Agent>) -> Vec<Finding> {
        let (name, Some((program, install))) = (agent.name(), agent.program()) else { return Vec::new() };
        let warn = |topic: &str, error: Error| {
            Finding::warning(topic, error.message, error.hint.unwrap_or(format!("install it: {install}")))
        };
        let path = match self.find(program) {
            Ok(path) => path,
            Err(error) => return vec![warn(name, error)],
        };
        let program = match agent.tested_version() {
            // A command of the settings may take `--version` for a prompt.
            None => Finding::ok(name, path.display()),
            Some(tested) => match self.version(&path).await {
                Ok(version) => compare(name, &format!("{version} at {}", path.display()), tested, install),
                Err(error) => warn(name, error),
            },
        };
        let topic = format!("{name} login");
        let login = locate_key(&self.server.daemon.home.config, name, &self.env).transpose();
        // Settings that cannot be read have a finding of their own.
        let login = login.filter(|_| self.server.settings.refresh().is_ok());
        let login = login.map(|login| login.map_or_else(|error| warn(&topic, error), |how| Finding::ok(&topic, how)));
        [program].into_iter().chain(login).collect()
    }

    fn find(&self, program: &str) -> Result<PathBuf> {
        self.host.find(program).ok_or_else(|| Error::not_found(format!("`{program}` is not on PATH")))
    }

    async fn version(&self, program: &Path) -> Result<String> {
        // It runs outside any sandbox, and so does the interpreter that it finds on PATH (P9).
        let exposed = Exposed::open(&self.server.stores());
        if exposed.leads_through(program) {
            return Err(Error::denied(format!(
                "{} was not run, as a sandbox could have written it",
                program.display()
            ))
            .hint("install it outside your projects"));
        }
        let folders = self.env.get("PATH").into_iter().flat_map(std::env::split_paths);
        let path =
            std::env::join_paths(folders.filter(|folder| folder.is_absolute() && !exposed.leads_through(folder)));
        let mut command = tokio::process::Command::new(program);
        command.arg("--version").env_clear().envs(&self.env).env("PATH", path.unwrap_or_default());
        let output = command.current_dir("/").stdin(Stdio::null()).kill_on_drop(true).output();
        let asked = format!("`{} --version`", program.display());
        let output = tokio::time::timeout(PATIENCE, output).await;
        let output = output.map_err(|_| Error::failed(format!("{asked} did not end")))?.context(&asked)?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].join(&b'\n')).into_owned();
        let mut words = said.split_whitespace().map(|word| word.trim_prefix('v'));
        match words.find(|word| numbers(word).count() > 1) {
            Some(version) if output.status.success() => Ok(version.into()),
            _ => Err(Error::failed(format!("{asked} says: {:.200}", said.trim().lines().next().unwrap_or("nothing")))),
        }
    }
}

/// The numbers that a text such as `2.1.3-beta` begins with.
fn numbers(version: &str) -> impl Iterator<Item = u32> {
    version.split(['.', '-', '+', ' ']).map_while(|number| number.parse().ok())
}

/// `found` begins with a version.
fn compare(name: &str, found: &str, tested: &str, install: &str) -> Finding {
    if numbers(found).lt(numbers(tested)) {
        Finding::warning(name, format!("{found} is older than {tested}, which errand is tested with"), install)
    } else if numbers(found).next() > numbers(tested).next() {
        let fix = format!("if its tasks fail, upgrade errand, or run `{install}@{tested}`");
        Finding::warning(name, format!("{found} is a major version past {tested}, which errand is tested with"), fix)
    } else {
        Finding::ok(name, found)
    }
}
