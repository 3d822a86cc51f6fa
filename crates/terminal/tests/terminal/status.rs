//! The rules of OSC 7501 and OSC 133.

use base64::prelude::{BASE64_STANDARD, Engine};
use errand_api::Status::{Blocked, Done, Error, Idle, Unknown, Working};
use errand_api::{BlockedOn, ErrorKind, Report, Status};
use errand_terminal::Screen;

use crate::{after, feed};

fn reported(bodies: &[&str]) -> Screen {
    after(20, 4, bodies.iter().map(|body| format!("\x1b]7501;{body}\x1b\\")).collect::<String>())
}

fn ids(screen: &Screen) -> Vec<String> {
    screen.reports().into_iter().map(|report| report.id.unwrap_or_default()).collect()
}

fn bare(state: Status) -> Report {
    Report { state, ..Report::default() }
}

fn encoded(len: usize) -> String {
    BASE64_STANDARD.encode("x".repeat(len))
}

#[test]
fn a_report_has_all_its_fields() {
    let status = after(20, 4, "\x1b]7501;state=blocked:kind=auth:progress=100:app=a.b:title=w6k=:msg=aGk\x07").status();
    let (app, title, msg) = (Some("a.b".into()), Some("é".into()), Some("hi".into()));
    assert_eq!(
        status,
        Report { id: None, state: Blocked, kind: Some(BlockedOn::Auth), progress: Some(100), app, title, msg }
    );
}

#[test]
fn what_does_not_apply_counts_as_absent() {
    for (body, state) in [
        ("state=idle:kind=auth:progress=5", Idle),
        ("state=done:progress=5", Done),
        ("state=blocked:kind=other:progress=101", Blocked),
        ("state=working:progress=-1:app=a/b", Working),
        ("state=working:progress=+1:app=", Working),
        ("state=working:progress=1.5", Working),
        (" state = error ::junk:=x:new=1:App=a:app=a b:msg=!", Error),
        ("state=idle:state=done:state=not one", Done),
    ] {
        assert_eq!(reported(&[body]).reports(), [bare(state)], "{body}");
    }
}

#[test]
fn a_report_at_each_limit_counts_and_one_past_it_does_not() {
    let name = |len| "n".repeat(len);
    let cases: [&dyn Fn(usize) -> String; 8] = [
        &|over| format!("x={}", name(4096 - "^]7501;state=done:x=^\\".len() + over)),
        &|over| format!("{}=1", name(16 + over)),
        &|over| format!("app={}", name(32 + over)),
        &|over| format!("id={}", name(32 + over)),
        &|over| format!("id={}", vec!["a"; 8 + over].join("/")),
        &|over| format!("id={0}/{0}/{0}/{1}", name(32), name(29 + over)),
        &|over| format!("title={}", encoded(192 + over)),
        &|over| format!("msg={}", encoded(2048 + over)),
    ];
    for (index, case) in cases.iter().enumerate() {
        let count = |over| reported(&[&format!("state=done:{}", case(over))]).reports().len();
        assert_eq!((count(0), count(1)), (1, 0), "case {index}");
    }
}

#[test]
fn a_bad_report_changes_nothing() {
    let bad_states = ["", "app=a", "state=", "state=unknown", "state=DONE", "state=clear:id=a//b", "state=clear:msg=a"];
    let bad_fields = ["id=", "id=/a", "id=a/", "id=a,b", "id=a b", "msg=a", "title=/w==", "msg=YQpi", "title=wps="];
    for body in bad_states.map(String::from).into_iter().chain(bad_fields.map(|field| format!("state=done:{field}"))) {
        assert_eq!(reported(&["state=idle", &body]).reports(), [bare(Idle)], "{body}");
    }
    assert_eq!(after(20, 4, "\x1b]7501;state=done\x18\x1b]7501;state=done\x1b[m").status(), bare(Unknown));
}

#[test]
fn a_report_replaces_its_record_and_inherits_the_app() {
    assert_eq!(reported(&["state=working:app=a:msg=aGk=", "state=done"]).reports(), [bare(Done)]);
    let screen =
        reported(&["state=done:id=a/b/c", "state=idle:app=top", "state=done:id=a:app=mid", "state=done:id=ab"]);
    let apps: Vec<_> = screen.reports().into_iter().map(|report| report.app.unwrap()).collect();
    assert_eq!(ids(&screen), ["", "a", "a/b/c", "ab"]);
    assert_eq!(apps, ["top", "mid", "mid", "top"]);
    assert_eq!(screen.status().state, Idle);
}

#[test]
fn clear_removes_a_record_and_those_beneath_it() {
    let mut screen =
        reported(&["state=idle", "state=done:id=a", "state=done:id=a/b", "state=done:id=ab", "state=clear:id=a"]);
    assert_eq!(ids(&screen), ["", "ab"]);
    feed(&mut screen, "\x1b]7501;state=clear\x07");
    assert_eq!(screen.reports(), []);
}

#[test]
fn the_least_recently_updated_record_is_evicted() {
    let mut screen = reported(&[]);
    for id in (0..256).chain([0, 256]) {
        feed(&mut screen, format!("\x1b]7501;state=done:id={id}\x07"));
    }
    let ids = ids(&screen);
    assert_eq!((ids.len(), ids.contains(&"0".into()), ids.contains(&"1".into())), (256, true, false));
}

#[test]
fn only_results_outlive_their_program() {
    let all = ["idle", "working", "blocked", "done", "error"].map(|state| format!("state={state}:id={state}"));
    let [mut exited, mut prompted, mut reset] = [(); 3].map(|()| reported(&all.each_ref().map(String::as_str)));
    exited.exited();
    feed(&mut prompted, "\x1b]133;A;click_events=1\x07");
    feed(&mut reset, "\x1bc");
    assert_eq!([ids(&exited), ids(&prompted)], [["done", "error"]; 2]);
    assert_eq!(reset.reports(), []);
}

#[test]
fn a_shell_has_a_status_until_a_program_reports_one() {
    let mut screen = reported(&[]);
    for (body, state) in
        [("133;A", Idle), ("133;B", Idle), ("133;C", Working), ("7501;state=blocked", Blocked), ("133;A", Idle)]
    {
        feed(&mut screen, format!("\x1b]{body}\x07"));
        assert_eq!(screen.status(), bare(state), "{body}");
    }
    screen.exited();
    assert_eq!(screen.status(), bare(Unknown));
}

#[test]
fn no_transition_is_missed_within_one_feed() {
    let bodies =
        ["working", "working:progress=5", "error:id=a", "blocked:kind=auth", "blocked:kind=question", "done", "clear"];
    let mut screen = reported(&bodies.map(|body| format!("state={body}")).each_ref().map(String::as_str));
    let states: Vec<_> = screen.take_transitions().iter().map(|report| report.state).collect();
    assert_eq!(states, [Working, Blocked, Blocked, Done, Unknown]);
    assert_eq!(screen.take_transitions(), []);
    let transitions = reported(&["state=working", "state=done"].repeat(100)).take_transitions();
    assert_eq!((transitions.len(), transitions.last()), (64, Some(&bare(Done))));
}

#[test]
fn the_counter_moves_only_with_what_it_covers() {
    let mut screen = reported(&[]);
    for (output, moves) in [
        ("text\r\n\x1b[2J", false),
        ("\x1b[22t\x1b]2;t\x07", true),
        ("\x1b]2;t\x07", false),
        ("\x1b[23t", true),
        ("\x1b]7;file:///a\x07", true),
        ("\x1b]7501;state=done:id=a\x07", true),
        ("\x1b]133;C\x07", true),
        ("\x1bc", true),
    ] {
        let before = screen.status_changes();
        feed(&mut screen, output);
        assert_eq!(screen.status_changes() > before, moves, "{output:?}");
    }
}

#[test]
fn reporting_by_call_has_the_same_limits_and_says_which() {
    let mut screen = reported(&[]);
    screen.report(bare(Working)).unwrap();
    for (report, kind, words) in [
        (bare(Unknown), ErrorKind::Invalid, "needs a state"),
        (Report { id: Some("a b".into()), ..bare(Done) }, ErrorKind::Invalid, "`a b` is not a report id"),
        (Report { app: Some("\x1b".into()), ..bare(Done) }, ErrorKind::Invalid, r"`\u{1b}` is not an app name"),
        (Report { kind: Some(BlockedOn::Auth), ..bare(Done) }, ErrorKind::Invalid, "has a kind"),
        (Report { progress: Some(5), ..bare(Done) }, ErrorKind::Invalid, "has progress"),
        (Report { progress: Some(101), ..bare(Working) }, ErrorKind::Invalid, "over 100"),
        (Report { title: Some("x".repeat(193)), ..bare(Done) }, ErrorKind::Limit, "title has 193 bytes"),
        (Report { msg: Some("a\nb".into()), ..bare(Done) }, ErrorKind::Invalid, "message has a control character"),
    ] {
        let error = screen.report(report).unwrap_err();
        assert!(error.kind == kind && error.message.contains(words) && error.hint.is_some(), "{error:?}");
    }
    assert!(screen.clear_reports(Some("a//b")).is_err());
    screen.clear_reports(None).unwrap();
    assert_eq!(screen.take_transitions(), [bare(Working), bare(Unknown)]);
}
