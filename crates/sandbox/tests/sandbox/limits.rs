//! Limits (P6). Each program here is bounded by itself, and succeeds under the default limits.

use errand_api::{Limit, LimitHit, Limits, Tier};
use errand_sandbox::{Policy, Rules};

use crate::kit::Owner;

const MIB: u64 = 1 << 20;

/// The script ends with `then` when it is limited, so that a watchdog has time to see it.
async fn assert_hit(tier: Tier, limit: Limit, value: u64, script: &str, then: &str) {
    let owner = Owner::new();
    owner.run(&Policy { dir: owner.state.join("free"), ..owner.policy(tier) }, script).await.ok();
    let only = |this| (limit == this).then_some(value);
    let limits = Limits {
        memory: only(Limit::Memory),
        processes: only(Limit::Processes),
        file_size: only(Limit::FileSize),
        scratch: only(Limit::Scratch),
        ..Limits::default()
    };
    let policy = Policy { limits, ..owner.policy(tier) };
    let ran = owner.run(&policy, &format!("{script}{then}")).await;
    assert_eq!(ran.hit, Some(LimitHit { limit, value }), "{ran:?}");
    assert_ne!(ran.code, Some(0));
}

#[tokio::test]
async fn p6_memory_is_bounded_for_all_processes_together() {
    let hold = "python3 -Sc 'import time; held = b\"x\" * (24 << 20); print(flush=True); time.sleep(30)'";
    let script = format!("for i in 1 2 3 4; do ({hold} &) | head -1; done");
    assert_hit(Tier::Workspace, Limit::Memory, 64 * MIB, &script, "; sleep 30").await;
    assert_hit(Tier::Workspace, Limit::Memory, 32 * MIB, "head -c 48M /dev/zero >/dev/shm/x", "; sleep 30").await;
}

#[tokio::test]
async fn memory_that_processes_share_counts_once() {
    let owner = Owner::new();
    let mut policy = owner.policy(Tier::Workspace);
    policy.limits.memory = Some(96 * MIB);
    let script =
        "python3 -Sc 'import os, time; held = b\"x\" * (32 << 20); os.fork(); os.fork(); os.fork(); time.sleep(0.7)'";
    owner.run(&policy, script).await.ok();
}

#[tokio::test]
async fn p6_processes_are_bounded() {
    let script = "for i in $(seq 60); do sleep 30 & done";
    assert_hit(Tier::Workspace, Limit::Processes, 20, script, "; wait").await;
    assert_hit(Tier::Workspace, Limit::Processes, 20, script, "; exit 1").await;
}

#[tokio::test]
async fn p6_file_size_is_bounded() {
    assert_hit(Tier::Workspace, Limit::FileSize, MIB, "head -c 2M /dev/zero >big", "").await;
    // Python ignores the signal, and fails on the error.
    assert_hit(Tier::Workspace, Limit::FileSize, MIB, "python3 -Sc 'open(\"big\", \"w\").write(\"x\" * 2**21)'", "")
        .await;
}

#[tokio::test]
async fn p6_scratch_space_is_bounded() {
    let fill = |folders| format!("for folder in {folders}; do head -c 2M /dev/zero >$folder/x || exit; done");
    assert_hit(Tier::Workspace, Limit::Scratch, 5 * MIB, &fill(". ~ /tmp"), "; sleep 30").await;
    assert_hit(Tier::Strict, Limit::Scratch, MIB, &fill("/tmp"), "").await;
}

#[tokio::test]
async fn an_ordinary_failure_is_no_limit() {
    let owner = Owner::new();
    for script in ["exit 1", "kill -KILL $$"] {
        let ran = owner.start(&owner.policy(Tier::Strict), script).await.finish(Rules::default()).await;
        assert!(ran.code != Some(0) && ran.hit.is_none(), "{ran:?}");
    }
    assert_eq!(owner.run(&owner.policy(Tier::Strict), "df --output=size -BM /tmp | tail -1").await.ok().trim(), "512M");
}
