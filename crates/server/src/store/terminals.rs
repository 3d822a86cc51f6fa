use errand_api::{Context, Result, Terminal, TerminalId, Time};
use rusqlite::{OptionalExtension, Params, params};

use super::{Json, READING, Store};
use crate::record::Record;

pub(super) const PAGE_OF_ALL: &str = "SELECT id FROM terminals WHERE id < ? ORDER BY id DESC LIMIT 500";
pub(super) const UNFINISHED: &str = "SELECT id FROM terminals WHERE unfinished";

impl Store {
    pub fn next_id(&self) -> Result<TerminalId> {
        let last: Vec<u32> = self.column("SELECT seq FROM sqlite_sequence WHERE name = 'terminals'", [])?;
        Ok(TerminalId(last.first().map_or(1, |last| last + 1)))
    }

    pub fn save(&self, record: &Record) -> Result<()> {
        let terminal = &record.terminal;
        self.write(
            "INSERT INTO terminals VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?9, ?7, ?8) ON CONFLICT DO UPDATE
             SET name = ?2, unfinished = ?4, current = ?5, disposable = ?6, terminal = ?7, private = ?8",
            params![
                terminal.id.0,
                terminal.name,
                terminal.parent.map(|parent| parent.0),
                record.is_unfinished(),
                record.is_current(),
                record.disposable_since().map(|since| since.0.as_second()),
                Json(terminal),
                Json(&record.private),
                record.private.masters().first().map(|master| master.0),
            ],
        )
    }

    pub fn load(&self, id: TerminalId) -> Result<Option<Record>> {
        let record = |row: &rusqlite::Row<'_>| {
            let (Json(terminal), Json(private)) = row.try_into()?;
            Ok(Record { terminal, private })
        };
        let statement = self.db.prepare_cached("SELECT terminal, private FROM terminals WHERE id = ?");
        statement.and_then(|mut statement| statement.query_row([id.0], record).optional()).context(READING)
    }

    /// The public part alone, which is quicker to read.
    pub fn terminal(&self, id: TerminalId) -> Result<Option<Terminal>> {
        Ok(self.documents("SELECT terminal FROM terminals WHERE id = ?", [id.0])?.pop())
    }

    pub fn delete(&self, id: TerminalId) -> Result<()> {
        self.write("DELETE FROM terminals WHERE id = ?", [id.0])
    }

    /// The terminal that has this name now, or else the last that had it.
    pub fn named(&self, name: &str) -> Result<Option<TerminalId>> {
        Ok(self.ids("SELECT id FROM terminals WHERE name = ? ORDER BY unfinished DESC, id DESC LIMIT 1", [name])?.pop())
    }

    /// A page of ids, newest first.
    pub fn page(&self, all: bool, before: TerminalId) -> Result<Vec<TerminalId>> {
        let sql = match all {
            true => PAGE_OF_ALL,
            false => "SELECT id FROM terminals WHERE current AND id < ? ORDER BY id DESC LIMIT 500",
        };
        self.ids(sql, [before.0])
    }

    /// The same, of those that were started under a client or sandbox of the owner's.
    pub fn page_under(&self, master: TerminalId, all: bool, before: TerminalId) -> Result<Vec<TerminalId>> {
        let sql = "SELECT id FROM terminals WHERE master = ? AND id < ? AND (? OR current) ORDER BY id DESC LIMIT 500";
        self.ids(sql, params![master.0, before.0, all])
    }

    pub fn unfinished(&self) -> Result<Vec<TerminalId>> {
        self.ids(UNFINISHED, [])
    }

    pub fn children(&self, parent: TerminalId) -> Result<Vec<TerminalId>> {
        self.ids("SELECT id FROM terminals WHERE parent = ?", [parent.0])
    }

    /// How many that have a screen, and how many that have none, were started under a sandbox of the owner's.
    pub fn count_family(&self, outermost: TerminalId) -> Result<(usize, usize)> {
        let sql =
            "SELECT terminal ->> '$.size' IS NULL FROM terminals WHERE parent >= ? AND private ->> '$.creators[0]' = ?";
        let family: Vec<bool> = self.column(sql, params![outermost.0, outermost.to_string()])?;
        let execs = family.iter().filter(|is_exec| **is_exec).count();
        Ok((family.len() - execs, execs))
    }

    pub fn disposable(&self, ended_by: Time) -> Result<Vec<TerminalId>> {
        self.ids("SELECT id FROM terminals WHERE disposable <= ?", [ended_by.0.as_second()])
    }

    /// When the first terminal that became disposable after `time` did so, in seconds.
    pub fn next_disposable(&self, time: Time) -> Result<Option<i64>> {
        let sql = "SELECT disposable FROM terminals WHERE disposable > ? ORDER BY disposable LIMIT 1";
        Ok(self.column(sql, [time.0.as_second()])?.pop())
    }

    fn ids(&self, sql: &str, params: impl Params) -> Result<Vec<TerminalId>> {
        Ok(self.column(sql, params)?.into_iter().map(TerminalId).collect())
    }
}
