use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use errand_api::ErrorKind;

use super::*;
use crate::kit::{Task, World, files};
use crate::{Harvest, Store};

const PROJECT: &str = "mkdir -p d/e old; for f in edited gone script swap d/e/a old/a; do echo $f > $f; done";
const WORK: &str = "echo more >> edited; rm -r gone swap d old; chmod +x script; mkdir -p swap new/er
                    echo 1 > swap/a; echo 2 > d; ln -s x new/er/link";

/// Runs `work`, and ends it at its `stop`th pause with no chance to clear up. Returns whether it got that far.
fn killed_at(mut stop: usize, work: impl FnOnce(Pause)) -> bool {
    let mut pause = || {
        stop = stop.checked_sub(1).unwrap_or_else(|| resume_unwind(Box::new("killed")));
        Ok(())
    };
    catch_unwind(AssertUnwindSafe(|| work(&mut pause))).map_err(|cause| assert!(cause.is::<&str>())).is_err()
}

fn run(task: &Task, harvest: &Harvest, pause: Pause) -> Result<()> {
    let workspace = &task.workspace;
    workspace.plan(None, harvest)?.unwrap().run(&workspace.store.dir, &workspace.results, pause)
}

fn is_idle(world: &World) -> bool {
    fs::read_dir(world.stores().join(FOLDER)).unwrap().next().is_none()
}

#[test]
fn an_apply_that_is_killed_at_any_step_is_undone_or_finished() {
    let world = World::repo(PROJECT);
    let (task, before) = (world.task(), files(&world.root));
    let harvest = task.turn(WORK);
    let mut torn = 0;
    for stop in 0.. {
        assert!(killed_at(stop, |pause| run(&task, &harvest, pause).unwrap()));
        torn += usize::from(before.keys().any(|path| !world.root.join(path).exists()));
        // Recovery itself is killed too, a little later each time.
        (0..).step_by(3).all(|stop| killed_at(stop, |pause| recover_with(&task.workspace.store.dir, pause).unwrap()));
        Store::recover(&world.stores(), &world.git()).unwrap();
        assert!(is_idle(&world));
        if files(&world.root) != before {
            break;
        }
    }
    assert_eq!(files(&world.root), files(&task.tree));
    assert!(torn > 10, "{torn}");
}

#[test]
fn an_apply_that_fails_at_any_step_changes_nothing() {
    let world = World::repo(PROJECT);
    let (task, before) = (world.task(), files(&world.root));
    let harvest = task.turn(WORK);
    for stop in 0.. {
        let mut steps = 0..;
        let mut pause = || if steps.next() == Some(stop) { Err(Errno::NOSPC.into()) } else { Ok(()) };
        let Err(error) = run(&task, &harvest, &mut pause) else { break };
        assert!(error.message.contains("No space left"), "{error}");
        assert_eq!(files(&world.root), before);
        assert!(is_idle(&world));
    }
    Store::recover(&world.stores(), &world.git()).unwrap();
    assert_eq!(files(&world.root), files(&task.tree));
}

#[test]
fn what_the_user_saves_during_an_apply_is_never_replaced() {
    for (path, save) in [
        ("edited", "echo mine > edited"),
        ("new/er/link", "mkdir -p new/er; echo mine > new/er/link"),
        ("d/e/b", "echo mine > d/e/b"),
    ] {
        let world = World::repo(PROJECT);
        let task = world.task();
        let harvest = task.turn(WORK);
        let mut expected = None;
        let mut pause = || {
            expected.get_or_insert_with(|| (world.sh(save), files(&world.root)).1);
            Ok(())
        };
        assert_eq!(run(&task, &harvest, &mut pause).unwrap_err().kind, ErrorKind::Conflict, "{path}");
        assert_eq!(Some(files(&world.root)), expected);
    }
}

#[test]
fn what_the_user_saves_after_a_crash_survives_recovery() {
    // Also when it is just what the task wrote, as after `errand diff | git apply`.
    for (stop, saved) in [(2, "new"), (6, "mine")] {
        let world = World::repo("echo old > a");
        let task = world.task();
        let harvest = task.turn("echo new > a");
        assert!(killed_at(stop, |pause| run(&task, &harvest, pause).unwrap()));
        world.sh(&format!("echo {saved} > a"));
        world.task();
        assert_eq!(world.sh("cat a*"), if stop == 2 { "new" } else { "mine\nold" });
        assert!(is_idle(&world));
    }
}
