//! From a policy to a command, and from that command to a running sandbox.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, PipeReader, Read, Seek, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use errand_api::{Context, Error, Published, Result};
use rustix::fs::MemfdFlags;

use super::cgroup::Cgroup;
use super::overlays::Overlays;
use super::watchdog::Bounds;
use super::wire::{self, ARGUMENTS, Plan, STDERR, Start};
use super::{Sandbox, bwrap, root_only};
use crate::guard::Guard;
use crate::host::real_path;
use crate::layout::{Part, layout};
use crate::policy::{OWN, OWN_BIN};
use crate::{Host, Mount, Policy, environment, home, settings, toolchains};

const PATIENCE: Duration = Duration::from_secs(30);

/// A command to start with exactly this environment, and with `fds[i]` as descriptor `3 + i`, but see
/// [`Launch::STDERR`]. Close these copies once it has started, as
/// their closing is what tells [`Starting`] of a failure.
#[derive(Debug)]
pub struct Launch {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub fds: Vec<OwnedFd>,
}

impl Launch {
    /// This descriptor and descriptor 2 must trade places. Bubblewrap's complaints then come to errand, and the stage
    /// gives the program its standard error back.
    pub const STDERR: usize = STDERR as usize;
}

/// A sandbox whose program has not started yet. Dropping it ends the sandbox.
#[derive(Debug)]
pub struct Starting {
    lifeline: OwnedFd,
    complaints: PipeReader,
    bounds: Bounds,
    cgroup: Unclaimed,
    published: Vec<(Published, OwnedFd)>,
    /// How many there are, and the folder of their layers.
    overlays: (usize, PathBuf),
}

/// A cgroup that is removed unless a sandbox takes it over.
#[derive(Debug)]
struct Unclaimed(Option<Cgroup>);

impl Drop for Unclaimed {
    fn drop(&mut self) {
        self.0.as_ref().map(Cgroup::remove);
    }
}

pub fn prepare(host: &Host, policy: &Policy, argv: &[String]) -> Result<(Launch, Starting)> {
    policy.check()?;
    if argv.is_empty() {
        return Err(Error::invalid("there is no program to run"));
    }
    let policy = &crate::covers::apply(policy)?;
    let bwrap = bwrap::find(host, |path| !policy.exposes(path))?;
    let guard = Guard::new(host);
    let expected = identify(policy, &guard)?;
    settings::seed(host, policy)?;

    let bounds = Bounds::new(policy)?;
    let view = toolchains::survey(host, policy, &guard);
    let is_warm = |cache: &Path| cache.read_dir().is_ok_and(|mut entries| entries.next().is_some());
    let mut layout = layout(host, policy, &view, bounds.scratch, is_warm);
    crate::caches::add_owners(&mut layout, host, policy, &guard);
    home::furnish(&mut layout)?;
    let published = publish(&policy.publish)?;
    let (cgroup, cgroup_fd) = Cgroup::create(bounds.memory, bounds.processes).unzip();
    let cgroup = Unclaimed(cgroup);

    let is_root = rustix::process::geteuid().is_root();
    let layered = layout.iter().filter(|(_, part)| matches!(part, Part::Layered { .. }));
    let plan = Plan {
        argv: argv.to_vec(),
        env: environment::environment(host, policy),
        files: policy.files.clone(),
        cwd: policy.cwd.clone(),
        terminal: policy.terminal,
        proxy: policy.has_proxy(),
        cgroup: cgroup_fd.is_some(),
        processes: bounds.processes,
        file_size: bounds.file_size,
        writable: layout.iter().filter(|(_, part)| Part::is_writable(part)).map(|(at, _)| at.clone()).collect(),
        overlays: layered.map(|(at, _)| at.clone()).collect(),
        root_only: is_root.then(root_only::find).into_iter().flatten().map(Into::into).collect(),
        expected,
    };
    let overlays = (plan.overlays.len(), policy.dir.clone());
    let arguments = bwrap::arguments(&layout, is_root);
    let arguments: Vec<u8> = arguments.iter().flat_map(|word| word.as_bytes().iter().copied().chain([0])).collect();
    let descriptors = || {
        let ((lifeline, inner), (complaints, complain)) = (wire::pair()?, io::pipe()?);
        rustix::io::ioctl_fionbio(&complaints, true)?;
        let fds = [inner, complain.into(), memory_file(&serde_json::to_vec(&plan)?)?, memory_file(&arguments)?];
        io::Result::Ok((lifeline, complaints, fds.into_iter().chain(cgroup_fd).collect()))
    };
    let (lifeline, complaints, fds) = descriptors().context("cannot prepare the sandbox")?;

    let argv = [&*bwrap.to_string_lossy(), "--args", &ARGUMENTS.to_string(), &format!("{OWN_BIN}/errand"), "__stage"]
        .map(String::from);
    let launch = Launch { argv: argv.into(), env: BTreeMap::new(), fds };
    Ok((launch, Starting { lifeline, complaints, bounds, cgroup, published, overlays }))
}

/// Checks each named mount again, as another sandbox may have put a link in its place since it was admitted. The stage
/// then makes sure that what was mounted is what was checked.
fn identify(policy: &Policy, guard: &Guard) -> Result<Vec<(PathBuf, u64, u64)>> {
    let identify = |mount: Mount| {
        let real = real_path(&mount.source)?;
        if !guard.is_own(&mount.source) && !mount.target.starts_with(OWN) {
            guard.admit(&real)?;
            if real != mount.source {
                return Err(Error::denied(format_args!("{} now leads to {}", mount.source.display(), real.display()))
                    .hint("name the folder by its real path"));
            }
        }
        let found = real.symlink_metadata().with_context(|| format!("cannot open {}", real.display()))?;
        Ok((mount.target, found.dev(), found.ino()))
    };
    policy.named().map(identify).collect()
}

fn publish(ports: &[u16]) -> Result<Vec<(Published, OwnedFd)>> {
    let open = |port| {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = bind(port).or_else(|_| bind(0))?;
        listener.set_nonblocking(true)?;
        io::Result::Ok((Published { port, address: listener.local_addr()? }, listener.into()))
    };
    let distinct = ports.iter().enumerate().filter(|(index, port)| !ports[..*index].contains(port));
    distinct.map(|(_, &port)| open(port).with_context(|| format!("cannot publish port {port}"))).collect()
}

fn memory_file(content: &[u8]) -> io::Result<OwnedFd> {
    let mut file = File::from(rustix::fs::memfd_create("errand", MemfdFlags::CLOEXEC)?);
    file.write_all(content)?;
    file.rewind()?;
    Ok(file.into())
}

impl Starting {
    /// Resolves once the program runs, confined.
    pub async fn started(mut self) -> Result<Sandbox> {
        let first = tokio::time::timeout(PATIENCE, wire::next::<Start>(self.lifeline.as_fd())).await;
        if let Ok(Ok((start, mut fds))) = first {
            let in_cgroup = start?.in_cgroup;
            let cgroup = self.cgroup.0.take_if(|_| in_cgroup);
            let (count, dir) = &self.overlays;
            let overlays = Overlays::hold(fds.split_off(fds.len().saturating_sub(*count)), dir);
            return Sandbox::new(self.lifeline, fds, overlays, self.bounds, cgroup, self.published);
        }
        let mut words = Vec::new();
        // The pipe may still be open, and what was read by then is all there is.
        let _ = (&self.complaints).take(4096).read_to_end(&mut words);
        let words = match first {
            Err(_) if words.is_empty() => format!("bubblewrap did not answer in {} s", PATIENCE.as_secs()).into(),
            Ok(Err(cause)) if words.is_empty() && cause.kind() != io::ErrorKind::UnexpectedEof => {
                cause.to_string().into()
            }
            _ => String::from_utf8_lossy(&words),
        };
        Err(bwrap::failure(&words, bwrap::sysctl))
    }
}
