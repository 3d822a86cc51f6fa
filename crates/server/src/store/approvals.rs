use errand_api::{Approval, Result, TerminalId, Verdict};
use rusqlite::params;

use super::{Json, Store};

fn number(id: &str) -> Option<u32> {
    id.strip_prefix('a')?.parse().ok()
}

impl Store {
    pub fn next_approval(&self) -> Result<String> {
        let last = self.column::<u32>("SELECT id FROM approvals ORDER BY id DESC LIMIT 1", [])?.pop();
        Ok(format!("a{}", last.unwrap_or(0) + 1))
    }

    /// It is `open` while it is pending, or approved and not yet used.
    pub fn save_approval(&self, approval: &Approval) -> Result<()> {
        let open = matches!(approval.verdict, Verdict::Pending | Verdict::Approved) && approval.used.is_none();
        self.write(
            "INSERT OR REPLACE INTO approvals VALUES (?, ?, ?)",
            params![number(&approval.id), open, Json(approval)],
        )
    }

    pub fn close_approval(&self, id: &str) -> Result<()> {
        self.write("UPDATE approvals SET open = FALSE WHERE id = ?", [number(id)])
    }

    pub fn count_approvals(&self, outermost: TerminalId) -> Result<u32> {
        let sql = "SELECT count(*) FROM approvals WHERE ? IN (approval ->> '$.within[0]', approval ->> '$.within[1]')";
        Ok(self.column(sql, [outermost.to_string()])?.pop().unwrap_or(0))
    }

    pub fn approval(&self, id: &str) -> Result<Option<Approval>> {
        Ok(self.documents("SELECT approval FROM approvals WHERE id = ?", [number(id)])?.pop())
    }

    pub fn open_approvals(&self) -> Result<Vec<Approval>> {
        self.documents("SELECT approval FROM approvals WHERE open ORDER BY id", [])
    }

    pub fn all_approvals(&self) -> Result<Vec<Approval>> {
        self.documents("SELECT approval FROM approvals ORDER BY id", [])
    }
}
