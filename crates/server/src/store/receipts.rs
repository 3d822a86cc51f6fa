use errand_api::{Receipt, Result, TerminalId};
use errand_workspace::Harvest;
use rusqlite::params;

use super::{Json, Store};

impl Store {
    /// A turn that was blocked and then went on gets a new receipt in place of the old.
    pub fn save_receipt(&self, receipt: &Receipt, harvest: Option<&Harvest>) -> Result<()> {
        let row = params![receipt.id.0, receipt.turn, Json(harvest), Json(receipt)];
        self.write("INSERT OR REPLACE INTO receipts VALUES (?, ?, ?, ?)", row)
    }

    /// The receipt of `turn`, or the latest before it.
    pub fn receipt(&self, id: TerminalId, turn: u32) -> Result<Option<Receipt>> {
        let sql = "SELECT receipt FROM receipts WHERE terminal = ? AND turn <= ? ORDER BY turn DESC LIMIT 1";
        Ok(self.documents(sql, [id.0, turn])?.pop())
    }

    /// The latest harvest that succeeded, up to `turn`.
    pub fn harvest(&self, id: TerminalId, turn: u32) -> Result<Option<Harvest>> {
        let sql = "SELECT harvest FROM receipts WHERE terminal = ? AND turn <= ? AND harvest != 'null'
                   ORDER BY turn DESC LIMIT 1";
        Ok(self.documents(sql, [id.0, turn])?.pop())
    }
}
