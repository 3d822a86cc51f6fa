//! Bad input: memory stays bounded, and other terminals go on.

use std::io::Write;
use std::time::Duration;

use serde_json::json;

use super::*;

#[track_caller]
fn check_peak_memory(world: &World) {
    let status = std::fs::read_to_string(format!("/proc/{}/status", world.pid("server_pid"))).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    assert!(peak.trim_end_matches("kB").trim().parse::<u32>().unwrap() < 80 << 10, "{peak}");
}

#[test]
fn a_line_of_100_mb_is_searched_as_it_comes_in_bounded_memory_and_disk() {
    let world = World::new();
    let id = world.run("read _; head -c 100000000 /dev/zero | tr '\\0' x; echo needle; cat");
    let waiting = wait(&world, &[&id, "--output", "xneedle$"]).spawn();
    keys(&world, &id, &["Enter"]);
    start(&world, &["--wait"], &["true"]);
    assert_eq!(Output::of(waiting).stdout, "xneedle\n");
    assert!(world.session().join("journals/t1").metadata().unwrap().len() < 20 << 20);
    has(&world.errand(&["read", &id]).output().stderr, "history no longer holds");
    check_peak_memory(&world);
}

#[test]
fn noise_endless_sequences_and_unread_replies_harm_no_one() {
    let world = World::new();
    let mut seed = 1u64;
    let noise = std::iter::repeat_with(|| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 56) as u8
    });
    world.write("noise", noise.take(2 << 20).collect::<Vec<_>>());
    let endless = |start: &str| format!("printf '{start}'; head -c 5000000 /dev/zero | tr '\\0' 1");
    let queries = r#"yes "$(printf '\033[6n')" | head -100000"#;
    for script in ["cat noise", &endless(r"\033]2;"), &endless(r"\033["), &endless(r"\033P"), queries] {
        let id =
            start(&world, &["--wait"], &["sh", "-c", &format!(r"stty raw -echo; {script}; printf '\030\033cfine'")]);
        assert_eq!(world.errand(&["read", &id]).ok(), "fine\n");
    }
    check_peak_memory(&world);
}

#[test]
fn impossible_sizes_are_refused_and_a_window_that_has_one_gets_the_nearest() {
    let world = World::new();
    let id = ready(&world, "echo ready; cat");
    for size in ["0x0", "65535x65535", "80x0", "99999x1"] {
        world.errand(&["run", "--size", size, "--", "true"]).fails(2);
        world.errand(&["resize", &id, size]).fails(2);
    }
    for (side, cols, rows) in [(65535, 1000, 500), (0, 120, 40)] {
        let mut outer = Outer::new(side, side);
        outer.start(&world, &["attach", &id]);
        outer.until("the size", |_| world.get(&id)["size"] == json!({ "cols": cols, "rows": rows }));
    }
}

#[test]
fn a_client_that_stops_reading_gets_no_more_and_holds_up_no_one() {
    let world = World::new();
    let id = start(&world, &["--wait"], &["seq", "-f", "%0100.0f", "10000"]);
    let read = json!({ "jsonrpc": "2.0", "id": 1, "method": "terminal.read", "params": { "id": id, "lines": 10000 } });
    let mut socket = errand_api::unix::connect(&world.session().join("socket")).unwrap();
    socket.set_write_timeout(Some(Duration::from_millis(200))).unwrap();
    assert!(socket.write_all(format!("{read}\n").repeat(100_000).as_bytes()).is_err());
    start(&world, &["--wait"], &["true"]);
    check_peak_memory(&world);
}

#[test]
fn a_thousand_calls_in_one_write_are_all_answered() {
    let world = World::new();
    let call = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"terminal.list\"}\n";
    let replies = world.errand(&["connect"]).input(call.repeat(1000)).ok();
    assert_eq!(replies.lines().filter(|reply| reply.ends_with(r#""result":[]}"#)).count(), 1000);
}
