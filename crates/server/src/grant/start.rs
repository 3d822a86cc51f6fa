//! A request to start a program: whether it is within the grant, and how it is put to a person if not.

use std::path::{Component, Path};

use errand_api::{
    Confinement, Context, Error, HostRule, Limits, Origin, Request, Result, SharedFolder, TerminalId, Tier,
};
use serde_json::Value;

use crate::Server;
use crate::entry::Entry;
use crate::scope::Scope;

/// The longest request that a person is asked to read.
const ASKED_BYTES: usize = 2000;
/// The most that a start may hold besides its prompt, as a record keeps it.
const KEPT_BYTES: usize = 256 << 10;

/// The parts that all requests to start a program have.
pub(super) struct Start<'a> {
    pub origin: &'a mut Origin,
    pub asked: &'a mut Confinement,
    pub name: Option<&'a mut String>,
}

impl<'a> Start<'a> {
    pub fn of(request: &'a mut Request) -> Result<Self> {
        let (origin, asked, name) = match request {
            Request::Run(run) => (&mut run.origin, &mut run.sandbox, run.name.as_mut()),
            Request::Exec(exec) => (&mut exec.origin, &mut exec.sandbox, None),
            Request::StartTask(task) => (&mut task.origin, &mut task.sandbox, task.name.as_mut()),
            _ => return Err(Error::failed("it starts nothing")),
        };
        Ok(Self { origin, asked, name })
    }
}

impl Server {
    /// Lets a start through if it is no `wider` than the grant of `id`, or if a person has approved it.
    pub(super) fn put_to_a_person(
        &'static self,
        id: TerminalId,
        wider: &[String],
        may_ask: bool,
        request: &mut Request,
    ) -> Result<()> {
        let (wider, is_task) = (wider.join(", "), matches!(request, Request::StartTask(_)));
        let (what, settings) = describe(request)?;
        if settings.len() + if is_task { 0 } else { what.len() } > KEPT_BYTES {
            return Err(Error::limit(format!("a program is started with at most {} KiB", KEPT_BYTES >> 10))
                .hint("pass the rest in a file"));
        }
        if !wider.is_empty() {
            let past = Error::denied(format!("{wider} would be past the grant of {id}"));
            let text = visible(&format!("{what}, past its grant by {wider}; in full: {settings}"));
            if !may_ask {
                return Err(past.hint("pass --ask to put the request to a person"));
            } else if text.len() > ASKED_BYTES {
                return Err(past.hint(format!("a person is asked to read at most {ASKED_BYTES} bytes; shorten it")));
            }
            self.use_approval(id, &text).map_err(|error| Error { message: format!("{past}: {error}"), ..error })?;
            Start::of(request)?.asked.approved = true;
        }
        // What is mounted is the path that was granted or approved, not the end of a link. This comes last, because
        // it tells what is on the host.
        match Start::of(request)?
            .asked
            .mounts
            .iter()
            .find(|mount| mount.path.canonicalize().is_ok_and(|real| real != mount.path))
        {
            Some(mount) => Err(Error::denied(format!("{} is not a folder's real path", mount.path.display()))),
            None => Ok(()),
        }
    }
}

impl Entry {
    pub(super) fn admit_start(&self, request: &mut Request) -> Result<()> {
        self.check_room()?;
        if let Request::StartTask(task) = request {
            task.from.as_mut().map(|from| self.resolve(from)).transpose()?;
        }
        let (id, own, is_task) = (self.id, self.scope()?, matches!(request, Request::StartTask(_)));
        let Start { origin, asked, name } = Start::of(request)?;
        name.map(|name| super::qualify(id, name)).transpose()?;
        // A sandbox's own variables count for nothing outside it: they could name a route or a program.
        (origin.env, origin.umask) = (Default::default(), self.owner().umask);
        // That a task has no sandbox says nothing of the tasks that it starts.
        asked.tier = asked.tier.or((is_task && own.tier == Tier::None).then_some(Tier::Workspace));

        // A task without a sandbox has its clone where it lies on the host.
        let root = if own.tier == Tier::None { &own.source } else { &own.project };
        let outside = || Error::denied(format!("{} is outside the project of {id}", origin.cwd.display()));
        let subfolder = beneath(&origin.cwd, root).ok_or_else(outside)?;
        if is_task || asked.tier.unwrap_or(own.tier) != Tier::None {
            origin.cwd = own.project.iter().chain(subfolder).collect();
        }
        let is_writable = |path: &&Path| own.mounts.iter().any(|own| own.writable && own.path == *path);
        if let Some(mount) = asked.mounts.iter().find(|mount| mount.path.ancestors().skip(1).any(|up| is_writable(&up)))
        {
            return Err(Error::denied(format!("{id} could put a link in the place of {}", mount.path.display()))
                .hint("mount the whole folder that it was given"));
        }

        let (wider, may_ask) = (self.wider(asked)?, own.ask || asked.ask);
        self.server.put_to_a_person(id, &wider, may_ask, request)
    }

    /// Whether `other` may do nothing that this sandbox may not.
    pub fn covers(&self, other: &Self) -> bool {
        let private = &other.record().private;
        self.covers_scope(private.scope.as_ref(), private.limits)
    }

    pub fn covers_scope(&self, scope: Option<&Scope>, limits: Limits) -> bool {
        let asked = scope.map(|scope| Confinement {
            tier: Some(scope.tier),
            allow: scope.allow.iter().map(ToString::to_string).collect(),
            mounts: scope.mounts.clone(),
            publish: scope.publish.clone(),
            credentials: scope.credentials.clone(),
            limits,
            ..Confinement::default()
        });
        let unconfined = Confinement { tier: Some(Tier::None), limits, ..Confinement::default() };
        self.wider(&asked.unwrap_or(unconfined)).is_ok_and(|wider| wider.is_empty())
    }

    fn wider(&self, asked: &Confinement) -> Result<Vec<String>> {
        let own = self.scope()?;
        let usual = errand_sandbox::usual_limits(own.tier, &[self.server.folder(self.id)]);
        let (Scope { tier, allow, mounts, credentials, .. }, limits) = (&own, self.record().private.limits.or(usual));
        Reach { tier: *tier, allow, mounts, credentials, limits }.exceeded_by(asked)
    }
}

fn beneath<'a>(path: &'a Path, folder: &Path) -> Option<&'a Path> {
    path.strip_prefix(folder).ok().filter(|rest| rest.components().all(|part| part != Component::ParentDir))
}

/// What a grant lets a new sandbox have.
pub(super) struct Reach<'a> {
    pub tier: Tier,
    pub allow: &'a [HostRule],
    pub mounts: &'a [SharedFolder],
    pub credentials: &'a [String],
    pub limits: Limits,
}

impl Reach<'_> {
    /// Each way in which `asked` goes past it.
    pub fn exceeded_by(mut self, asked: &Confinement) -> Result<Vec<String>> {
        // Every field is named, so that one which is added cannot be forgotten.
        let Confinement {
            tier,
            allow,
            offline: _,
            ask: _,
            mounts,
            publish,
            credentials,
            limits: mut wanted,
            approved: _,
        } = asked.clone();
        let mut wider = Vec::from_iter(tier.filter(|tier| *tier > self.tier).map(|tier| format!("--sandbox {tier}")));
        let hosts = errand_sandbox::expand(&allow)?.into_iter();
        wider.extend(
            hosts.filter(|host| !self.allow.iter().any(|own| own.covers(host))).map(|host| format!("--allow {host}")),
        );
        for mount in mounts {
            // The strict tier makes every mount read-only.
            let writes = |writable: bool, tier| writable && tier != Tier::Strict;
            let wants = writes(mount.writable, tier.unwrap_or(self.tier));
            if !self.mounts.iter().any(|has| has.path == mount.path && writes(has.writable, self.tier) >= wants) {
                wider.push(format!("--mount {:?}{}", mount.path, if mount.writable { ":rw" } else { "" }));
            }
        }
        wider.extend(publish.iter().map(|port| format!("--publish {port}")));
        let lacked =
            credentials.iter().filter(|name| *name != crate::credentials::NONE && !self.credentials.contains(name));
        wider.extend(lacked.map(|name| format!("--credential {name:?}")));
        for limit in Limits::ALL {
            if let (Some(wanted), Some(own)) = (*wanted.slot(limit), *self.limits.slot(limit))
                && wanted > own
            {
                wider.push(format!("--limit {limit}={wanted}"));
            }
        }
        Ok(wider)
    }
}

/// What would run, and all else that the request says. It is made from the parameters themselves, so that two
/// requests with the same text are the same request.
fn describe(request: &Request) -> Result<(String, String)> {
    let (verb, params) = match request {
        Request::Run(run) => ("run", serde_json::to_value(run)),
        Request::Exec(exec) => ("exec", serde_json::to_value(exec)),
        Request::StartTask(task) => ("have", serde_json::to_value(task)),
        _ => return Err(Error::failed("it starts nothing")),
    };
    let mut params = params.context("cannot encode the request")?;
    let mut take = |name: &str| params.get_mut(name).map(Value::take).unwrap_or_default();
    let what = match take("command") {
        Value::Null => format!("{verb} {} do {}", take("agent"), take("prompt")),
        command => format!("{verb} {command}"),
    };
    let what = format!("{what} in {}", take("origin")["cwd"]);
    // These number the streams of one connection.
    drop(["stdin", "stdout", "stderr"].map(take));
    params.get_mut("retries").filter(|retries| **retries == 0).map(Value::take);
    Ok((what, without_defaults(params).unwrap_or_default().to_string()))
}

fn without_defaults(value: Value) -> Option<Value> {
    match value {
        Value::Null | Value::Bool(false) => None,
        Value::Array(items) if items.is_empty() => None,
        Value::Object(fields) => {
            let kept = fields.into_iter().filter_map(|(name, value)| Some((name, without_defaults(value)?)));
            Some(serde_json::Map::from_iter(kept)).filter(|kept| !kept.is_empty()).map(Value::Object)
        }
        value => Some(value),
    }
}

/// Spells out the characters that a person would not see.
fn visible(text: &str) -> String {
    let spell = |c: char| if c.is_ascii_graphic() { c.to_string() } else { c.escape_debug().to_string() };
    text.chars().take(ASKED_BYTES + 1).map(spell).collect()
}
