use errand_api::Result;
use rusqlite::params;

use super::{Json, Store};
use crate::webhooks::Letter;

impl Store {
    pub fn save_letter(&self, letter: &Letter) -> Result<()> {
        let sql = "INSERT INTO outbox VALUES (?1, ?2) ON CONFLICT DO UPDATE SET letter = ?2";
        self.write(sql, params![letter.id, Json(letter)])
    }

    pub fn remove_letter(&self, id: &str) -> Result<()> {
        self.write("DELETE FROM outbox WHERE id = ?", [id])
    }

    pub fn letters(&self) -> Result<Vec<Letter>> {
        self.documents("SELECT letter FROM outbox ORDER BY rowid", [])
    }
}
