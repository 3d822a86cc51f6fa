//! The prompts of queued tasks, and the keys that tasks were started with.

use errand_api::{Context, Result, TerminalId};
use rusqlite::{OptionalExtension, params};

use super::{READING, Store};

impl Store {
    pub fn save_prompt(&self, id: TerminalId, prompt: Option<&str>) -> Result<()> {
        match prompt {
            Some(prompt) => self.write("INSERT OR REPLACE INTO prompts VALUES (?, ?)", params![id.0, prompt]),
            None => self.write("DELETE FROM prompts WHERE terminal = ?", [id.0]),
        }
    }

    pub fn prompt(&self, id: TerminalId) -> Result<Option<String>> {
        Ok(self.column("SELECT prompt FROM prompts WHERE terminal = ?", [id.0])?.pop())
    }

    pub fn save_key(&self, holder: Option<TerminalId>, key: &str, request: &[u8], id: TerminalId) -> Result<()> {
        self.write(
            "INSERT INTO keys VALUES (?, ?, ?, ?, FALSE)",
            params![holder.map_or(0, |id| id.0), key, request, id.0],
        )
    }

    pub fn confirm_key(&self, id: TerminalId) -> Result<()> {
        self.write("UPDATE keys SET whole = TRUE WHERE terminal = ?", [id.0])
    }

    /// The task that has a key, the digest of its request, and whether all that this asked for was started.
    pub fn keyed(&self, holder: Option<TerminalId>, key: &str) -> Result<Option<(TerminalId, Vec<u8>, bool)>> {
        let sql = "SELECT terminal, request, whole FROM keys WHERE holder = ? AND key = ?";
        let row = |row: &rusqlite::Row<'_>| Ok((TerminalId(row.get(0)?), row.get(1)?, row.get(2)?));
        self.db.query_row(sql, params![holder.map_or(0, |id| id.0), key], row).optional().context(READING)
    }
}
