//! The first process inside. It starts the program, reaps orphans, and exits when the program does or the lifeline
//! closes. The program cannot signal or trace it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::process::CommandExt;
use std::process::{Command, exit};
use std::time::{Duration, Instant};

use errand_api::{Context, Error, Inert, Result};
use rustix::event::{PollFd, PollFlags};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags};
use rustix::net::{AddressFamily, RecvFlags, SocketFlags, SocketType};
use rustix::process::{self, DumpableBehavior, Pid, PidfdFlags, Signal, WaitOptions, WaitStatus};

use super::wire::{self, Ended, Order, Plan, Ready, Start};
use super::{cgroup, confine, root, watchdog};

const FAILED: i32 = 125;
const RECOUNT: Duration = Duration::from_millis(100);

/// Runs as `errand __stage`, before any thread has started.
pub fn inner_stage() -> ! {
    if !process::getpid().is_init() {
        eprintln!("error: `__stage` is the first process of a sandbox, and errand starts it by itself");
        exit(2);
    }
    let lifeline = inherit(wire::LIFELINE);
    match start(&lifeline) {
        Ok((program, children)) => exit(supervise(&lifeline, program, &children).unwrap_or(128 + libc::SIGKILL)),
        Err(error) => {
            let _ = wire::send(&lifeline, &Start::Err(error), &[]);
            exit(FAILED)
        }
    }
}

fn inherit(fd: RawFd) -> OwnedFd {
    // SAFETY: the launch opened this descriptor for the stage, which takes each one once.
    unsafe { OwnedFd::from_raw_fd(fd) }
}

fn start(lifeline: &OwnedFd) -> Result<(Pid, OwnedFd)> {
    let plan = io::read_to_string(File::from(inherit(wire::PLAN))).context("cannot read the sandbox's plan")?;
    let plan: Plan = serde_json::from_str(&plan).context("cannot read the sandbox's plan")?;
    for (path, device, inode) in &plan.expected {
        if !fs::symlink_metadata(path).is_ok_and(|found| (found.dev(), found.ino()) == (*device, *inode)) {
            return Err(Error::denied(format_args!("{} was replaced as the sandbox started", path.display()))
                .hint("end whatever is changing it, and try again"));
        }
    }
    if process::geteuid().is_root() {
        root::disarm(&plan.root_only).context("cannot take root's powers away in the sandbox")?;
    }
    let (handles, children) = open(&plan).context("cannot set up the sandbox")?;

    let (mut failure, report) = io::pipe().context("cannot set up the sandbox")?;
    let group = plan.cgroup.then(|| inherit(wire::CGROUP));
    let (program, in_cgroup) = cgroup::fork(group).context("cannot start a process in the sandbox")?;
    let Some(program) = program else {
        let Err(error) = run(&plan, in_cgroup);
        let _ = serde_json::to_writer(report, &error);
        exit(FAILED)
    };
    drop(report);
    let mut error = Vec::new();
    failure.read_to_end(&mut error).context("cannot hear from the program")?;
    if !error.is_empty() {
        return Err(serde_json::from_slice(&error).context("cannot hear from the program")?);
    }
    let handles: Vec<_> = handles.iter().map(AsFd::as_fd).collect();
    wire::send(lifeline, &Start::Ok(Ready { in_cgroup }), &handles).context("cannot reach errand")?;
    Ok((program, children))
}

/// Opens what the host needs, and a descriptor that is readable when a child has ended.
fn open(plan: &Plan) -> io::Result<(Vec<OwnedFd>, OwnedFd)> {
    rustix::stdio::dup2_stderr(inherit(wire::STDERR))?;
    for entry in fs::read_dir("/proc/self/fd")? {
        if let Ok(fd @ 3..) = entry?.file_name().to_string_lossy().parse() {
            // SAFETY: the kernel has just listed it, and there is no other thread to close it.
            rustix::io::fcntl_setfd(unsafe { BorrowedFd::borrow_raw(fd) }, FdFlags::CLOEXEC)?;
        }
    }
    // When the whole machine runs out of memory, the sandbox goes before the owner's programs.
    let _ = fs::write("/proc/self/oom_score_adj", "500");
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;

    for file in &plan.files {
        fs::create_dir_all(file.path().with_file_name(""))?;
        File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(file.path())?
            .write_all(&file.content.0)?;
    }

    let mut handles = vec![process::pidfd_open(process::getpid(), PidfdFlags::empty())?];
    for folder in ["/proc", "/tmp", "/dev/shm"] {
        handles.push(File::open(folder)?.into());
    }
    if plan.proxy {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, crate::egress::PORT))?;
        rustix::net::listen(&listener, 4096)?;
        listener.set_nonblocking(true)?;
        handles.push(listener.into());
    }
    for overlay in &plan.overlays {
        handles.push(rustix::fs::open(overlay, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?);
    }
    // SAFETY: the set is initialised, and the call returns a new descriptor or -1.
    match unsafe { libc::signalfd(-1, &block(&[libc::SIGCHLD]), libc::SFD_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        children => Ok((handles, inherit(children))),
    }
}

/// Blocks exactly these signals.
fn block(signals: &[i32]) -> libc::sigset_t {
    // SAFETY: zeroes are an empty set, and the calls touch nothing but that set and this thread's mask.
    unsafe {
        let mut set = std::mem::zeroed();
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        libc::sigprocmask(libc::SIG_SETMASK, &set, std::ptr::null_mut());
        set
    }
}

/// Becomes the program.
fn run(plan: &Plan, in_cgroup: bool) -> Result<std::convert::Infallible> {
    block(&[]);
    // In bubblewrap's process group, a signal to the whole group would reach outside.
    process::setsid().context("cannot start a session")?;
    if plan.terminal {
        process::ioctl_tiocsctty(rustix::stdio::stdin()).context("cannot take the terminal")?;
    }
    std::env::set_current_dir(&plan.cwd).map_err(|cause| {
        Error::not_found(format_args!("cannot start in {} in the sandbox: {cause}", plan.cwd.display()))
            .hint("start in a folder that is part of the project")
    })?;
    confine::apply(plan, in_cgroup)?;

    let cause = Command::new(&plan.argv[0]).args(&plan.argv[1..]).env_clear().envs(&plan.env).exec();
    let name: String = plan.argv[0].chars().take(200).collect();
    let name = Inert::line(&name);
    Err(match cause.kind() {
        io::ErrorKind::NotFound => Error::not_found(format_args!("`{name}` was not found in the sandbox"))
            .hint("check the name and your PATH; if it is installed elsewhere, add its folder with `--mount`"),
        _ => Error::failed(format_args!("cannot run `{name}` in the sandbox: {cause}")),
    })
}

/// Returns the program's exit code, or an error once the lifeline has closed.
fn supervise(lifeline: &OwnedFd, program: Pid, children: &OwnedFd) -> io::Result<i32> {
    let (mut most, mut counted) = (0, None::<Instant>);
    loop {
        let mut events = [PollFd::new(lifeline, PollFlags::IN), PollFd::new(children, PollFlags::IN)];
        match rustix::event::poll(&mut events, None) {
            Err(Errno::INTR) => continue,
            polled => polled?,
        };
        if !events[0].revents().is_empty() {
            let (order, fds) = wire::receive(lifeline, RecvFlags::empty())?;
            // Whoever gave the order sees that it failed, and the sandbox goes on.
            let _ = obey(order, &fds, program);
        }
        if !events[1].revents().is_empty() {
            rustix::io::read(children, &mut [0; 1024])?;
            while let Some((child, status)) = process::wait(WaitOptions::NOHANG)? {
                if child == program {
                    return Ok(report(lifeline, status, most));
                }
                // The program's end hangs up on the orphans of its terminal, and they may be reaped before it is.
                if counted.is_none_or(|counted| counted.elapsed() > RECOUNT) {
                    (most, counted) = (most.max(count_tasks()), Some(Instant::now()));
                }
            }
        }
    }
}

fn obey(order: Order, fds: &[OwnedFd], program: Pid) -> io::Result<()> {
    match order {
        Order::Signal(signal) => {
            Ok(process::kill_process_group(program, Signal::from_named_raw(signal).ok_or(Errno::INVAL)?)?)
        }
        Order::Sockets => {
            let make = |family| rustix::net::socket_with(family, SocketType::STREAM, SocketFlags::NONBLOCK, None);
            let (v4, v6) = (make(AddressFamily::INET)?, make(AddressFamily::INET6));
            let sockets: Vec<_> = std::iter::once(&v4).chain(&v6).map(AsFd::as_fd).collect();
            wire::send(fds.first().ok_or(Errno::BADF)?, &(), &sockets)
        }
    }
}

fn count_tasks() -> u64 {
    File::open("/proc").map_or(0, |proc| watchdog::census(proc.as_fd()).iter().map(|process| process.threads).sum())
}

fn report(lifeline: &OwnedFd, status: WaitStatus, most: u64) -> i32 {
    let signal = status.terminating_signal();
    let code = status.exit_status().unwrap_or(128 + signal.unwrap_or_default());
    let tasks = if code == 0 { most } else { most.max(count_tasks()) };
    let _ = wire::send(lifeline, &Ended { signal, tasks }, &[]);
    code
}
