use errand_api::{Granted, Result, TerminalId};
use rusqlite::params;

use super::{Json, Store};

impl Store {
    /// Stores a client under an id that no terminal will have. A folder's grant has no hash.
    pub fn add_client(&self, grant: impl FnOnce(TerminalId) -> Granted, hash: Option<&[u8]>) -> Result<Granted> {
        self.atomically(|| {
            let grant = grant(self.next_id()?);
            self.write("DELETE FROM sqlite_sequence WHERE name = 'terminals'", [])?;
            self.write("INSERT INTO sqlite_sequence VALUES ('terminals', ?)", [grant.id.0])?;
            self.write("INSERT INTO clients VALUES (?, ?, ?, ?)", params![grant.id.0, grant.name, hash, Json(&grant)])?;
            Ok(grant)
        })
    }

    pub fn client(&self, id: TerminalId) -> Result<Option<Granted>> {
        Ok(self.documents("SELECT client FROM clients WHERE id = ?", [id.0])?.pop())
    }

    pub fn client_named(&self, name: &str) -> Result<Option<Granted>> {
        Ok(self.documents("SELECT client FROM clients WHERE name = ?", [name])?.pop())
    }

    pub fn token(&self, hash: &[u8]) -> Result<Option<Granted>> {
        Ok(self.documents("SELECT client FROM clients WHERE hash = ?", [hash])?.pop())
    }

    pub fn tokens(&self) -> Result<Vec<Granted>> {
        self.documents("SELECT client FROM clients WHERE hash IS NOT NULL ORDER BY id", [])
    }

    pub fn remove_client(&self, id: TerminalId) -> Result<()> {
        self.write("DELETE FROM clients WHERE id = ?", [id.0])
    }
}
