//! Giving a person's answers to an agent's questions. Errand has no answers of its own.

use std::time::Duration;

use errand_agents::Reply;
use errand_api::{Answer, Error, Result, Serve, Terminal};

use crate::rpc::Peer;

impl Serve<Answer> for Peer {
    async fn serve(&self, Answer { id, answers, .. }: Answer) -> Result<Terminal> {
        let entry = self.server.find(&id)?;
        let _keyboard = entry.keyboard.lock().await;
        let questions = entry.record().terminal.task.as_ref().map(|task| task.questions.clone()).unwrap_or_default();
        let replies: Vec<_> =
            questions.iter().zip(&answers).map(|(asked, text)| (asked, Reply::new(asked, text))).collect();
        let strokes = entry.agent()?.strokes(&replies).filter(|_| questions.len() == answers.len());
        for stroke in strokes.ok_or_else(|| Error::conflict(format!("{id} has no such question")))? {
            tokio::time::sleep(Duration::from_millis(700)).await;
            entry.stroke(&stroke).await?;
        }
        Ok(entry.describe())
    }
}
