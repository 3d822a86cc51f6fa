//! What the program's own process does to itself before it starts: rlimits, Landlock and seccomp.

use std::collections::BTreeMap;
use std::error::Error;

use errand_api::{Context, Result};
use landlock::{ABI, Access, AccessFs, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope};
use rustix::fs::{FileType, OFlags};
use rustix::process::{Resource, Rlimit};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

use super::wire::Plan;
use crate::policy::OWN;

/// Calls that reach past the namespaces, or open much of the kernel to little use. Tracing and nested user namespaces
/// stay, for debuggers and browsers.
#[rustfmt::skip]
const REFUSED: &[libc::c_long] = {
    use libc::*;
    &[
        SYS_add_key, SYS_keyctl, SYS_request_key, SYS_bpf, SYS_perf_event_open, SYS_userfaultfd, SYS_syslog,
        SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register, SYS_open_by_handle_at,
        SYS_mount, SYS_umount2, SYS_pivot_root, SYS_open_tree, SYS_move_mount, SYS_mount_setattr,
        SYS_fsopen, SYS_fsconfig, SYS_fsmount, SYS_fspick,
        SYS_init_module, SYS_finit_module, SYS_delete_module, SYS_kexec_load, SYS_reboot,
        SYS_swapon, SYS_swapoff, SYS_acct, SYS_quotactl, SYS_settimeofday, SYS_clock_settime,
    ]
};

/// Room above the limit on processes, so that the watchdog sees it passed and can name it.
const HEADROOM: u64 = 8;

pub fn apply(plan: &Plan, in_cgroup: bool) -> Result<()> {
    lower(Resource::Fsize, plan.file_size)?;
    // A core dump can go to a helper program on the host.
    lower(Resource::Core, 0)?;
    if !in_cgroup && counts_processes_apart() {
        lower(Resource::Nproc, plan.processes.saturating_add(HEADROOM))?;
    }
    // Landlock's first version forbids every rename between folders, which builds depend on.
    if landlock_version() >= 2 {
        landlock(plan).context("cannot apply Landlock")?;
    }
    let filter = filter().context("cannot build the seccomp filter")?;
    seccompiler::apply_filter(&filter)
        .context("cannot apply seccomp")
        .map_err(|error| error.hint("use a kernel built with CONFIG_SECCOMP_FILTER"))
}

fn lower(resource: Resource, value: u64) -> Result<()> {
    let value = Some(rustix::process::getrlimit(resource).maximum.map_or(value, |most| most.min(value)));
    rustix::process::setrlimit(resource, Rlimit { current: value, maximum: value }).context("cannot set a limit")
}

/// Before Linux 5.14, the limit on processes counts all that the user has, outside the sandbox too.
pub fn counts_processes_apart() -> bool {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    release.split(['.', '-']).map_while(|number| number.parse::<u32>().ok()).ge([5, 14])
}

/// Below 1 where there is no Landlock.
pub fn landlock_version() -> libc::c_long {
    // SAFETY: with this flag the call only returns a number.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1u32) }
}

/// A second wall behind the mounts, and the only one before a daemon's socket that lies in a mounted folder.
fn landlock(plan: &Plan) -> Result<(), Box<dyn Error>> {
    let write = AccessFs::from_write(ABI::V3);
    let mut rules = Ruleset::default()
        .handle_access(write | AccessFs::ResolveUnix)?
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .add_rules(landlock::path_beneath_rules(&plan.writable, write))?
        .add_rules(landlock::path_beneath_rules([OWN], AccessFs::ResolveUnix))?;
    // /dev/stdout and /dev/stderr open these anew, and they lie outside.
    for stream in [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()] {
        let kind = FileType::from_raw_mode(rustix::fs::fstat(stream)?.st_mode);
        let written = rustix::fs::fcntl_getfl(stream)?.intersects(OFlags::WRONLY | OFlags::RDWR);
        if written && (kind.is_file() || kind.is_char_device()) {
            // The kernel refuses a rule for a file in memory, which needs none.
            let _ = (&mut rules).add_rule(PathBeneath::new(stream, AccessFs::WriteFile | AccessFs::Truncate));
        }
    }
    rules.restrict_self()?;
    Ok(())
}

fn filter() -> Result<BpfProgram, seccompiler::BackendError> {
    use SeccompCmpOp::{Eq, Ne};
    let when = |tests: &[(u8, SeccompCmpOp, i32)]| {
        let test = |(index, op, value)| SeccompCondition::new(index, SeccompCmpArgLen::Dword, op, value as u64);
        SeccompRule::new(tests.iter().cloned().map(test).collect::<Result<_, _>>()?)
    };
    let mut rules: BTreeMap<_, _> = REFUSED.iter().map(|&call| (call, Vec::new())).collect();
    // These type into a terminal.
    let typing = [libc::TIOCSTI, libc::TIOCLINUX].map(|request| when(&[(1, Eq, request as i32)]));
    rules.insert(libc::SYS_ioctl, typing.into_iter().collect::<Result<_, _>>()?);
    // A network namespace does not contain every family: vsock leads to the hypervisor.
    let families = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].map(|family| (0, Ne, family));
    let netfilter = [(0, Eq, libc::AF_NETLINK), (2, Eq, libc::NETLINK_NETFILTER)];
    rules.insert(libc::SYS_socket, vec![when(&families)?, when(&netfilter)?]);

    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?;
    // The x32 interface has the same architecture tag as x86-64, and other numbers for the same calls.
    let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let x32 = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, 0x4000_0000),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ];
    Ok(x32.into_iter().chain(BpfProgram::try_from(filter)?).collect())
}
