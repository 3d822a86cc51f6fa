//! Giving a person's answers to an agent's questions. Errand has no answers of its own.

use std::rc::Rc;
use std::time::Duration;

use errand_agents::{Reply, Stroke};
use errand_api::{Answer, Error, ErrorKind, Phase, Question, Result, Serve, Status, Terminal};
use tokio::time::{sleep, timeout};

use crate::entry::Entry;
use crate::rpc::Peer;

/// A dialog ignores keys just after it opens, and takes an Enter close behind a text for a line break.
const PAUSE: Duration = Duration::from_millis(700);
const PATIENCE: Duration = Duration::from_secs(20);
const ANSWER_BYTES: usize = 64 << 10;

impl Serve<Answer> for Peer {
    async fn serve(&self, Answer { id, answers, .. }: Answer) -> Result<Terminal> {
        let entry = self.server.find(&id)?;
        entry.give(&answers).await.map(|()| entry.describe())
    }
}

impl Entry {
    async fn give(self: &Rc<Self>, answers: &[String]) -> Result<()> {
        let (id, _keyboard) = (self.id, self.keyboard.lock().await);
        self.server.until(|| (self.record().phase() != Some(Phase::Settling)).then_some(())).await;
        let (questions, is_open) = self.task().map(|task| (task.turn.questions.clone(), !task.turn.left_asking))?;
        let by_hand = |what: &str| {
            let error = Error::new(ErrorKind::Blocked, format!("{id} {what}")).detail(self.screen_text());
            error.hint(format!("answer it yourself with `errand attach {id}`"))
        };
        if self.record().phase() != Some(Phase::Blocked) {
            return Err(
                Error::conflict(format!("{id} has no question")).hint(format!("`errand send {id}` starts a new turn"))
            );
        } else if questions.is_empty() {
            return Err(by_hand("shows a dialog that is no question"));
        }
        check(&questions, answers)?;
        let replies: Vec<_> =
            questions.iter().zip(answers).map(|(asked, text)| (asked, Reply::new(asked, text))).collect();
        let strokes = if is_open { self.agent()?.strokes(&replies) } else { Some(as_message(&replies)) };
        let strokes = strokes.ok_or_else(|| by_hand("cannot take such an answer from errand"))?;

        let has_begun = self.statuses_from_now();
        let has_moved = || has_begun(Status::Working) || self.record().terminal.has_ended();
        for stroke in strokes {
            sleep(PAUSE).await;
            self.drain();
            // Keys that were meant for the dialog must land nowhere else.
            if has_moved() || !self.stroke(&stroke).await? {
                break;
            }
        }
        let moved = timeout(PATIENCE, self.server.until(|| has_moved().then_some(()))).await;
        moved.map_err(|_| by_hand("has not taken the answer"))?;
        // A wait that follows must not find the turn still blocked.
        if self.record().phase() == Some(Phase::Blocked) { self.unblock() } else { Ok(()) }
    }
}

fn check(questions: &[Question], answers: &[String]) -> Result<()> {
    let is_key = |c: char| c.is_control() && !matches!(c, '\n' | '\r' | '\t');
    if answers.len() != questions.len() {
        let asked: Vec<_> = questions.iter().map(Question::to_string).collect();
        let counts = format!("it takes {} answers, one for each question, and not {}", questions.len(), answers.len());
        Err(Error::invalid(counts).hint("put each answer in quotes").detail(asked.join("\n")))
    } else if answers.iter().any(|text| text.trim().is_empty() || text.len() > ANSWER_BYTES || text.contains(is_key)) {
        Err(Error::invalid("an answer is empty, holds a control character, or is over 64 KiB").hint("nothing was sent"))
    } else {
        Ok(())
    }
}

fn as_message(replies: &[(&Question, Reply)]) -> Vec<Stroke> {
    let line = |(asked, reply): &(&Question, Reply)| format!("My answer to {:?}: {}", asked.text, reply.words(asked));
    vec![Stroke::Text(replies.iter().map(line).collect::<Vec<_>>().join("\n")), Stroke::Key("Enter".into())]
}
