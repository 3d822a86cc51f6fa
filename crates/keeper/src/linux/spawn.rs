//! Starting a process with nothing of its starter in it.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use rustix::fs::Mode;
use rustix::io::fcntl_dupfd_cloexec;
use rustix::process::{Pid, PidfdFlags, Resource, Rlimit, getrlimit, pidfd_open, setrlimit, setsid};

use crate::{Channel, Mark, News, Program};

static USUAL_FILE_LIMIT: OnceLock<Rlimit> = OnceLock::new();

/// Lets this process hold thousands of terminals, and returns the limit that it had.
pub fn raise_file_limit() -> Rlimit {
    let usual = *USUAL_FILE_LIMIT.get_or_init(|| getrlimit(Resource::Nofile));
    let _ = setrlimit(Resource::Nofile, Rlimit { current: usual.maximum, ..usual });
    usual
}

/// Makes `command` a daemon: its own session, and no descriptor, ignored signal or mark from its starter.
pub fn detach(command: &mut Command) {
    let files = USUAL_FILE_LIMIT.get().copied();
    let enter = move || {
        setsid()?;
        Mark::NONE.take()?;
        if let Some(files) = files {
            setrlimit(Resource::Nofile, files)?;
        }
        // SAFETY: these calls change only this process's own flags, and the set is initialised before it is read.
        unsafe {
            libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
            // All zeros is the default action. The C library's own call refuses the signals that it reserves.
            for signal in 1..=64 {
                libc::syscall(libc::SYS_rt_sigaction, signal, &[0u64; 4], 0usize, 8usize);
            }
            let mut none = std::mem::zeroed();
            libc::sigemptyset(&mut none);
            libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
        }
        Ok(())
    };
    // SAFETY: the closure only makes system calls, and allocates nothing.
    unsafe { command.pre_exec(enter) };
}

/// Starts `program` in a new session with `fds` as its descriptors 0, 1, 2 and so on. The caller has one thread.
pub fn spawn(key: &str, program: &Program, mut fds: Vec<OwnedFd>, files: Rlimit) -> io::Result<(i32, OwnedFd)> {
    let (key, witness) = (key.to_string(), Channel::new(fds.pop().ok_or(io::ErrorKind::InvalidInput)?.into()));
    let (name, arguments) = program.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    // Every source lies above the targets. Every target is in use until the fork, so that the pipe on which the
    // standard library learns of a failed `exec` is not one of them.
    let count = fds.len() as i32;
    let sources = fds.iter().map(|fd| fcntl_dupfd_cloexec(fd, count)).collect::<Result<Vec<_>, _>>()?;
    let _fillers = fds.iter().map(|fd| fcntl_dupfd_cloexec(fd, 0)).collect::<Result<Vec<_>, _>>()?;

    let Program { umask, controlling, mark, .. } = *program;
    let enter = move || {
        let pid = setsid()?;
        let spawned = News::Spawned { key: key.clone(), pid: pid.as_raw_pid() };
        // If the server is dead, the next one ends this program.
        let _ = witness.send(&spawned, &[pidfd_open(pid, PidfdFlags::empty())?.as_fd()]);
        for (target, source) in (0..).zip(&sources) {
            // SAFETY: the child owns no descriptor that it still needs under the target's number.
            if unsafe { libc::dup2(source.as_raw_fd(), target) } < 0 {
                return Err(io::Error::last_os_error());
            }
        }
        if controlling {
            rustix::process::ioctl_tiocsctty(&sources[0])?;
        }
        if let Some(umask) = umask {
            rustix::process::umask(Mode::from_raw_mode(umask));
        }
        setrlimit(Resource::Nofile, files)?;
        mark.take()
    };
    let mut command = Command::new(name);
    command.args(arguments).env_clear().envs(&program.env).current_dir(&program.cwd);
    // SAFETY: the keeper has one thread, so no lock is held at the fork, and the closure may allocate.
    let mut child = unsafe { command.pre_exec(enter) }.spawn()?;
    let pid = Pid::from_child(&child);
    let process =
        pidfd_open(pid, PidfdFlags::empty()).inspect_err(|_| drop(child.kill().and_then(|()| child.wait())))?;
    Ok((pid.as_raw_pid(), process))
}
