//! From the end of a turn to its receipt: the harvest, then the check.

use std::io;
use std::rc::Rc;

use errand_api::{Check, Context, Error, Happened, Limits, Outcome, Phase, Receipt, Result, Tier, Time};
use errand_workspace::Harvest;

use super::Task;
use super::chore::{Chore, Finished};
use super::tests_changed::tests_changed;
use super::turn::Ending;
use crate::confine::BINARY_INSIDE;
use crate::entry::Entry;
use crate::retention::discard;

const HARVEST_SECONDS: u64 = 1800;

impl Entry {
    pub(super) async fn settle(self: &Rc<Self>, ending: Ending) -> Result<()> {
        let is_blocked = ending.outcome == Outcome::Blocked;
        self.change_task(|task, summary| {
            // A blocked turn goes on when a person has answered.
            task.turn.ending = (!is_blocked).then(|| ending.clone());
            summary.phase = Phase::Settling;
        })?;
        // An agent that has died or is asking something says why on its screen. The shell's answer has all of that.
        let died =
            ending.outcome == Outcome::Failed && self.record().terminal.has_ended() && self.task()?.agent != "shell";
        let screen =
            (is_blocked || died && !ending.halts).then(|| self.screen_text()).filter(|text| !text.trim().is_empty());
        // The user goes on working in their folder, and a later harvest would take that for the agent's doing.
        if ending.halts || self.is_in_place() && !is_blocked {
            self.end_processes().await?;
            self.server.until(|| self.record().terminal.has_ended().then_some(())).await;
        }
        let _bench = self.bench.lock().await;
        let is_last_harvest = self.record().terminal.has_ended();
        let harvest = self.harvest().await;
        let check = match &harvest {
            Ok(harvest) if ending.outcome == Outcome::Done => self.check(harvest).await?,
            _ => None,
        };
        let cause = [ending.cause, screen].into_iter().flatten().reduce(|cause, screen| format!("{cause}\n\n{screen}"));
        self.store_receipt(ending.outcome, cause, harvest, check, is_last_harvest).await
    }

    /// An agent that stayed alive may have changed files since its receipt. They get a receipt of their own.
    pub(super) async fn close(self: &Rc<Self>) -> Result<()> {
        let _bench = self.bench.lock().await;
        let (last, harvest) = (self.server.store.harvest(self.id, u32::MAX)?, self.harvest().await);
        match (last, &harvest) {
            (Some(last), Ok(now))
                if last.has_same_files(now) && (last.own_commits, &last.refs) == (now.own_commits, &now.refs) =>
            {
                self.change_task(|task, summary| (task.closed, summary.activity) = (true, None))
            }
            _ => {
                self.begin_turn(Phase::Settling)?;
                let cause = "these changes were made after the last turn had ended, and were not checked";
                self.store_receipt(Outcome::Cancelled, Some(cause.into()), harvest, None, true).await
            }
        }
    }

    /// Only a fresh sandbox reads the clone, because its git settings and hooks can run code.
    pub(super) async fn harvest(&self) -> Result<Harvest> {
        self.show_activity("collecting the changes");
        let (mut scope, env) = (self.scope()?, self.owner().env);
        let errand =
            if scope.tier == Tier::None { self.server.daemon.binary.to_string_lossy() } else { BINARY_INSIDE.into() };
        if scope.tier != Tier::None {
            (scope.tier, scope.mounts, scope.warmth) = (Tier::ReadOnly, Vec::new(), Default::default());
        }
        let request = self.in_workspace(&env, |workspace| Ok(workspace.harvest_request())).await?;
        let (reader, writer) = io::pipe().context("cannot make a pipe")?;
        let chore = Chore {
            argv: vec![errand.into(), "__collect".into(), request],
            cwd: scope.project.clone(),
            scope,
            env: Default::default(),
            limits: Limits { time: Some(HARVEST_SECONDS), ..Limits::default() },
            network: false,
            builds: false,
            stdout: Some(writer.into()),
        };
        let (finished, received) = tokio::join!(
            self.run_chore(chore, std::future::pending()),
            self.in_workspace(&env, |workspace| workspace.receive(reader))
        );
        let Finished { exit, output } = finished?;
        received.map_err(|error| match (exit, output.trim()) {
            (Err(stopped), _) => stopped,
            (Ok(0), _) | (_, "") => error,
            (_, said) => Error::failed(format!("{error} ({said})")),
        })
    }

    async fn check(&self, harvest: &Harvest) -> Result<Option<Check>> {
        let Some(command) = self.task()?.check.clone() else { return Ok(None) };
        self.show_activity(&format!("checking: {command}"));
        let (folder, harvest, owner) = (self.server.folder(self.id).join("check"), harvest.clone(), self.owner());
        let into = folder.clone();
        let run = async {
            discard(folder.clone()).await?;
            let mut scope = self.scope()?;
            let checkout = self.in_workspace(&owner.env, move |workspace| workspace.check_out_result(&harvest, &into));
            scope.source = checkout.await?;
            let (cwd, limits) = (self.record().terminal.cwd.clone(), self.record().private.limits);
            let argv = ["/bin/sh", "-c", "--", &command].map(String::from).into();
            self.run_chore(
                Chore { argv, scope, cwd, env: owner.extra.clone(), limits, network: true, builds: true, stdout: None },
                self.stopped(),
            )
            .await
        };
        let Finished { exit, mut output } =
            run.await.unwrap_or_else(|error| Finished { exit: Err(error), output: String::new() });
        if let Err(error) = &exit {
            output += &format!("\n[errand: the check did not finish: {error}]");
        }
        discard(folder).await?;
        Ok(Some(Check { command, exit: exit.ok(), output }))
    }

    async fn store_receipt(
        &self,
        outcome: Outcome,
        cause: Option<String>,
        harvest: Result<Harvest>,
        check: Option<Check>,
        closed: bool,
    ) -> Result<()> {
        let (store, number) = (&self.server.store, self.task()?.turn.number);
        let files = match (store.harvest(self.id, number - 1)?, harvest.clone()) {
            (Some(last), Ok(now)) => {
                Some(self.in_workspace(&self.owner().env, move |workspace| workspace.files(Some(&last), &now)).await?)
            }
            (_, now) => now.ok().map(|now| now.files),
        };
        let mut receipt = self.draft_receipt(outcome, cause)?;
        (receipt.files, receipt.check) = (files, check);
        receipt.overall = self.overall(&receipt, harvest.as_ref().ok())?;
        match &harvest {
            Ok(harvest) => {
                receipt.tests_changed = tests_changed(&harvest.files, self.task()?.check.as_deref());
                (receipt.tree, receipt.refs, receipt.left_behind) =
                    (Some(harvest.tree.clone()), harvest.refs.clone(), harvest.left_behind.clone())
            }
            Err(error) => {
                let kept = format!(
                    "the changes could not be collected: {error}; they are kept in {}",
                    self.scope()?.source.display()
                );
                receipt.outcome = if outcome == Outcome::Done { Outcome::Failed } else { outcome };
                receipt.cause = Some(receipt.cause.map_or(kept.clone(), |cause| format!("{cause}\n{kept}")));
            }
        }
        receipt.notices.extend(self.find_leak(harvest.as_ref().ok()).await);
        self.restate_in_place(&mut receipt)?;
        self.redact_receipt(&mut receipt);
        let unapplied = harvest.as_ref().map_or(Ok(true), |harvest| self.task().map(|task| task.lacks(harvest)))?;
        let happened = Happened::Receipt { turn: number, outcome: receipt.outcome };
        // The record moves on only when the receipt is safe: if the server dies between the two, this runs again.
        store.atomically(|| {
            store.save_receipt(&receipt, harvest.as_ref().ok()).and_then(|()| self.chronicle_receipt(&receipt))
        })?;
        self.stop_rivals(&receipt);
        if let Some(prompt) = self.retry_after(&receipt) {
            return self.update(Some(happened), |record| {
                let Some((Task { retries: Some(retries), .. }, summary)) = record.task_mut() else { return };
                (retries.due, summary.outcome) = (Some((number + 1, prompt)), Some(receipt.outcome));
                (summary.unapplied, summary.check_failed) = (unapplied, true);
            });
        }
        let announce = |record: &mut crate::record::Record| {
            let Some((task, summary)) = record.task_mut() else { return };
            (summary.outcome, summary.unapplied, summary.activity) = (Some(receipt.outcome), unapplied, None);
            summary.check_failed = receipt.failed_check().is_some();
            summary.questions = receipt.questions.clone();
            summary.phase = if outcome == Outcome::Blocked { Phase::Blocked } else { Phase::Resting };
            if summary.phase == Phase::Resting {
                (task.turn.answer, task.turn.ended, task.closed) = (None, Some(receipt.ended), closed);
                (task.retries, task.stops_rivals) = (None, false);
            }
        };
        let letters =
            store.atomically(|| self.update(Some(happened), announce).and_then(|()| self.write_letters(&receipt)))?;
        self.server.dispatch(letters);
        self.notify_of(&receipt);
        Ok(())
    }

    fn draft_receipt(&self, outcome: Outcome, cause: Option<String>) -> Result<Receipt> {
        let (record, task) = (self.record(), self.task()?);
        let (terminal, snapshot, turn) = (&record.terminal, &task.snapshot, &task.turn);
        Ok(Receipt {
            id: self.id,
            turn: turn.number,
            agent: task.agent.clone(),
            model: task.model.clone(),
            sandbox: terminal.sandbox,
            in_place: task.in_place,
            outcome,
            cause,
            answer: turn.answer.clone(),
            questions: if outcome == Outcome::Blocked { turn.questions.clone() } else { Vec::new() },
            base: snapshot.base.clone(),
            head: snapshot.head.clone(),
            uncommitted: snapshot.uncommitted,
            tree: None,
            files: None,
            refs: Vec::new(),
            left_out: snapshot.left_out.clone(),
            left_behind: Vec::new(),
            check: None,
            tests_changed: Vec::new(),
            overall: None,
            network: terminal.confined.as_ref().map(|confined| confined.network.clone()),
            usage: turn.usage,
            limit: terminal.limit,
            notices: terminal.task.as_ref().map(|summary| summary.notices.clone()).unwrap_or_default(),
            started: turn.started,
            ended: Time::now(),
        })
    }
}
