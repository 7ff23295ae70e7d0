//! System calls that a confined command is refused.

use std::collections::BTreeMap;
use std::io;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// These reach the kernel's keyrings, go round this filter, or have no use in a build.
const ALWAYS: &[i64] = &[
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_io_uring_setup,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_open_by_handle_at,
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_setns,
    libc::SYS_unshare,
];

/// Without namespaces: the network, what Landlock does not cover, and leaving the process group.
const WITHOUT_NAMESPACES: &[i64] = &[
    libc::SYS_socket,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    SETXATTRAT,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    REMOVEXATTRAT,
    libc::SYS_setsid,
    libc::SYS_setpgid,
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semget,
    libc::SYS_semctl,
    libc::SYS_mq_open,
];
#[cfg(target_arch = "x86_64")]
const OLDER_FORMS: &[i64] = &[
    libc::SYS_chmod,
    libc::SYS_chown,
    libc::SYS_lchown,
    libc::SYS_utime,
    libc::SYS_utimes,
    libc::SYS_futimesat,
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_FORMS: &[i64] = &[];
const SIGNALS: &[i64] = &[
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_pidfd_send_signal,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];

// Newer calls have one number on every architecture.
const FCHMODAT2: i64 = 452;
const SETXATTRAT: i64 = 463;
const REMOVEXATTRAT: i64 = 466;
/// On x86-64, each call has a second number with this bit set.
const X32_BIT: i64 = if cfg!(target_arch = "x86_64") { 0x4000_0000 } else { 0 };

fn argument(index: u8, comparison: SeccompCmpOp, value: i32) -> io::Result<SeccompCondition> {
    SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value.unsigned_abs().into())
        .map_err(io::Error::other)
}

/// A network namespace holds these families; it does not hold others, such as VSOCK.
pub(super) fn inside_namespaces() -> io::Result<BpfProgram> {
    let families = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    let is_other = families
        .into_iter()
        .map(|family| argument(0, SeccompCmpOp::Ne, family))
        .collect::<io::Result<_>>()?;
    compile(ALWAYS.iter(), (libc::SYS_socket, is_other))
}

pub(super) fn without_namespaces(landlock_scopes_signals: bool) -> io::Result<BpfProgram> {
    const TYPE_BITS: u64 = 0xf;
    // Either end of a datagram pair can send to any socket by its path.
    let is_datagram = vec![argument(1, SeccompCmpOp::MaskedEq(TYPE_BITS & !1), libc::SOCK_DGRAM)?];
    let signals = SIGNALS.iter().filter(|_| !landlock_scopes_signals);
    compile(
        ALWAYS.iter().chain(WITHOUT_NAMESPACES).chain(OLDER_FORMS).chain(signals),
        (libc::SYS_socketpair, is_datagram),
    )
}

fn compile<'a>(
    refused: impl Iterator<Item = &'a i64>,
    (call, conditions): (i64, Vec<SeccompCondition>),
) -> io::Result<BpfProgram> {
    let conditional = (call, vec![SeccompRule::new(conditions).map_err(io::Error::other)?]);
    let rules = refused.map(|call| (*call, Vec::new())).chain([conditional]);
    let rules: BTreeMap<_, _> =
        rules.flat_map(|(call, rules)| [(call | X32_BIT, rules.clone()), (call, rules)]).collect();
    let architecture = std::env::consts::ARCH.try_into().map_err(io::Error::other)?;
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM.unsigned_abs()),
        architecture,
    );
    filter.and_then(BpfProgram::try_from).map_err(io::Error::other)
}
