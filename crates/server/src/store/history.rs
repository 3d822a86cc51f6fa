//! What tasks were asked, did and answered, and what their turns cost.

use std::path::Path;

use errand_api::{Check, Context, Hit, Page, Receipt, Remark, Result, Said, Terminal, TerminalId, Time, Usage};
use jiff::Timestamp;
use rusqlite::types::FromSqlError;
use rusqlite::{Params, Row, params};

use super::words::{self, Excerpts};
use super::{Json, READING, Store, WRITING};

/// A page of a log ends early once it holds this much text.
const PAGE_BYTES: usize = 1 << 20;
const MERGE_PAGES: i32 = 32;

/// Whether the grant of `?1` controls a task. The owner's is NULL.
macro_rules! controlled {
    () => {
        "(?1 IS NULL OR ?1 IN (SELECT value FROM json_each(creators)))"
    };
}

const SEARCH: &str = concat!(
    "SELECT seq, turn, time, kind, remarks.text, id, name, agent, project
     FROM words CROSS JOIN remarks ON seq = words.rowid CROSS JOIN tasks ON id = task
     WHERE words MATCH ?2 AND words.rowid < ?3 AND ",
    controlled!(),
    " ORDER BY words.rowid DESC"
);

const REMEMBERED: &str = concat!(
    "SELECT id FROM tasks WHERE (id = ?2 OR name = ?3 OR name = ?4) AND +spoke IS NOT NULL AND ",
    controlled!(),
    " ORDER BY +id DESC LIMIT 1"
);

const SILENT: &str = "SELECT id FROM tasks WHERE spoke <= ? AND id NOT IN (SELECT id FROM terminals)";

/// One turn, as usage is added up from it.
pub struct Spent {
    pub task: u32,
    pub agent: String,
    pub model: Option<String>,
    pub project: String,
    pub outcome: String,
    pub passed: Option<bool>,
    pub ended: Time,
    pub seconds: f64,
    pub usage: Option<Usage>,
}

fn time(row: &Row<'_>, column: usize) -> rusqlite::Result<Time> {
    Ok(Time(Timestamp::from_second(row.get(column)?).map_err(FromSqlError::other)?))
}

/// From the columns that follow `seq`.
fn remark(row: &Row<'_>) -> rusqlite::Result<Remark> {
    let kind = row.get::<_, String>(3)?.parse().map_err(FromSqlError::other)?;
    Ok(Remark { turn: row.get(1)?, time: time(row, 2)?, kind, text: row.get(4)? })
}

/// SQLite's integers are signed.
fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

impl Store {
    pub fn save_task(
        &self,
        terminal: &Terminal,
        agent: &str,
        model: Option<&str>,
        project: &Path,
        creators: &[TerminalId],
    ) -> Result<()> {
        let creators: Vec<u32> = creators.iter().map(|id| id.0).collect();
        self.write(
            "INSERT OR IGNORE INTO tasks VALUES (?, ?, ?, ?, ?, ?, NULL)",
            params![terminal.id.0, terminal.name, agent, model, project.to_string_lossy(), Json(creators)],
        )
    }

    pub fn save_turn(&self, receipt: &Receipt) -> Result<()> {
        let Receipt { id, turn, outcome, check, usage, started, ended, .. } = receipt;
        let row = params![
            id.0,
            turn,
            outcome.to_string(),
            check.as_ref().map(Check::passed),
            ended.0.as_second(),
            ended.since(*started).as_secs_f64(),
            usage.map(|usage| signed(usage.input_tokens)),
            usage.map(|usage| signed(usage.output_tokens)),
        ];
        self.write("INSERT OR REPLACE INTO turns VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
    }

    pub fn save_remark(&self, id: TerminalId, Remark { turn, time, kind, text }: &Remark) -> Result<()> {
        let row = params![id.0, turn, kind.to_string(), time.0.as_second(), text];
        self.write("INSERT INTO remarks VALUES (NULL, ?, ?, ?, ?, ?)", row)?;
        if matches!(kind, Said::Prompt | Said::Answer) {
            let row = params![self.db.last_insert_rowid(), words::spaced(text)];
            self.write("INSERT INTO words (rowid, text) VALUES (?, ?)", row)?;
        }
        self.write("UPDATE tasks SET spoke = ? WHERE id = ?", params![time.0.as_second(), id.0])
    }

    pub fn count_remarks(&self, id: TerminalId, turn: u32, kind: Said) -> Result<u32> {
        let sql = "SELECT count(*) FROM remarks WHERE task = ? AND turn = ? AND kind = ?";
        Ok(self.column(sql, params![id.0, turn, kind.to_string()])?.pop().unwrap_or(0))
    }

    pub fn last_remark(&self, id: TerminalId, turn: u32, kind: Said) -> Result<Option<String>> {
        let sql = "SELECT text FROM remarks WHERE task = ? AND turn = ? AND kind = ? ORDER BY seq DESC LIMIT 1";
        Ok(self.column(sql, params![id.0, turn, kind.to_string()])?.pop())
    }

    /// Finds a task whose text is kept, by its id or its name.
    pub fn remembered(&self, holder: Option<TerminalId>, target: &str) -> Result<Option<TerminalId>> {
        let id = target.parse::<TerminalId>().ok().map(|id| id.0);
        let qualified = holder.map(|holder| format!("{holder}.{target}"));
        Ok(self.column(REMEMBERED, params![holder.map(|id| id.0), id, target, qualified])?.pop().map(TerminalId))
    }

    /// The tasks that are left only in history, and that last spoke by `time`.
    pub fn silent_since(&self, time: Time) -> Result<Vec<TerminalId>> {
        Ok(self.column(SILENT, [time.0.as_second()])?.into_iter().map(TerminalId).collect())
    }

    /// A task's prompts and answers, by `seq`.
    pub fn indexed_remarks(&self, id: TerminalId) -> Result<Vec<i64>> {
        self.column("SELECT seq FROM remarks WHERE task = ? AND kind IN ('prompt', 'answer')", [id.0])
    }

    /// Removes a prompt or an answer. Returns whether its words are still in the index's pages, until those are merged:
    /// they are overwritten one by one, which takes too long for a text of more than `overwrite` bytes.
    pub fn delete_indexed(&self, seq: i64, overwrite: usize) -> Result<bool> {
        let Some(text) = self.column::<String>("SELECT text FROM remarks WHERE seq = ?", [seq])?.pop() else {
            return Ok(false);
        };
        let leaves_words = text.len() > overwrite;
        self.atomically(|| {
            self.write("INSERT INTO words (words, rank) VALUES ('secure-delete', ?)", [!leaves_words])?;
            let row = params![seq, words::spaced(&text)];
            self.write("INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)", row)?;
            self.write("DELETE FROM remarks WHERE seq = ?", [seq]).map(|()| leaves_words)
        })
    }

    /// Removes the rest of a task's text. Its numbers stay.
    pub fn delete_remarks(&self, id: TerminalId) -> Result<()> {
        self.atomically(|| {
            self.write("DELETE FROM remarks WHERE task = ?", [id.0])?;
            self.write("UPDATE tasks SET name = NULL, spoke = NULL WHERE id = ?", [id.0])
        })
    }

    /// One short step of merging the whole index, which drops the words of deleted texts. Returns whether more follow.
    pub fn merge_words(&self, is_first: bool) -> Result<bool> {
        let (before, pages) = (self.db.total_changes(), if is_first { -MERGE_PAGES } else { MERGE_PAGES });
        self.write("INSERT INTO words (words, rank) VALUES ('merge', ?)", [pages])?;
        // The command itself counts as one change.
        Ok(self.db.total_changes() - before > 1)
    }

    /// Empties the write-ahead log, which holds copies of what was deleted.
    pub fn scrub(&self) -> Result<()> {
        self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(())).context(WRITING)
    }

    pub fn remarks(
        &self,
        id: TerminalId,
        turn: Option<u32>,
        limit: usize,
        cursor: Option<u64>,
    ) -> Result<Page<Remark>> {
        let sql = "SELECT seq, turn, time, kind, text FROM remarks INDEXED BY remarks_in_order
                   WHERE task = ?1 AND seq > ?2 AND (?3 IS NULL OR turn = ?3) ORDER BY seq";
        self.page_of(sql, params![id.0, cursor.map_or(0, signed), turn], limit, |row| {
            remark(row).map(|remark| (remark.text.len(), remark))
        })
    }

    pub fn search(
        &self,
        holder: Option<TerminalId>,
        text: &str,
        limit: usize,
        cursor: Option<u64>,
    ) -> Result<Page<Hit>> {
        let Some(query) = words::query(text) else { return Ok(Page { items: Vec::new(), next: None }) };
        let (excerpts, before) = (Excerpts::new(text), cursor.map_or(i64::MAX, signed));
        self.page_of(SEARCH, params![holder.map(|id| id.0), query, before], limit, |row| {
            let Remark { turn, time, kind, text } = remark(row)?;
            let (id, name, agent) = (TerminalId(row.get(5)?), row.get(6)?, row.get(7)?);
            let (project, excerpt) = (row.get::<_, String>(8)?.into(), excerpts.of(&text));
            Ok((excerpt.len(), Hit { id, name, agent, project, turn, time, kind, excerpt }))
        })
    }

    /// Gives `take` each turn that has ended since a time, task by task.
    pub fn each_turn(&self, holder: Option<TerminalId>, since: Time, mut take: impl FnMut(Spent)) -> Result<()> {
        let sql = concat!(
            "SELECT id, agent, model, project, outcome, passed, ended, seconds, input_tokens, output_tokens
             FROM turns CROSS JOIN tasks ON id = task WHERE ended >= ?2 AND ",
            controlled!(),
            " ORDER BY task"
        );
        let spent = |row: &Row<'_>| {
            let count = |column| row.get::<_, Option<i64>>(column).map(|count| count.map(i64::cast_unsigned));
            Ok(Spent {
                task: row.get(0)?,
                agent: row.get(1)?,
                model: row.get(2)?,
                project: row.get(3)?,
                outcome: row.get(4)?,
                passed: row.get(5)?,
                ended: time(row, 6)?,
                seconds: row.get(7)?,
                usage: count(8)?
                    .zip(count(9)?)
                    .map(|(input_tokens, output_tokens)| Usage { input_tokens, output_tokens }),
            })
        };
        let mut statement = self.db.prepare_cached(sql).context(READING)?;
        let rows = statement.query_map(params![holder.map(|id| id.0), since.0.as_second()], spent);
        rows.and_then(|mut rows| rows.try_for_each(|row| row.map(&mut take))).context(READING)
    }

    /// The first column is the cursor, and `read` gives each item with its size.
    fn page_of<T>(
        &self,
        sql: &str,
        params: impl Params,
        limit: usize,
        read: impl Fn(&Row<'_>) -> rusqlite::Result<(usize, T)>,
    ) -> Result<Page<T>> {
        let fill = || -> rusqlite::Result<_> {
            let mut statement = self.db.prepare_cached(sql)?;
            let (mut rows, mut items, mut bytes, mut last) = (statement.query(params)?, Vec::new(), 0, 0_i64);
            while let Some(row) = rows.next()? {
                if items.len() >= limit || bytes >= PAGE_BYTES {
                    return Ok(Page { items, next: Some(last.cast_unsigned()) });
                }
                let (size, item) = read(row)?;
                items.push(item);
                (bytes, last) = (bytes + size, row.get(0)?);
            }
            Ok(Page { items, next: None })
        };
        fill().context(READING)
    }
}

#[cfg(test)]
mod tests {
    use rusqlite::StatementStatus;

    use super::*;

    /// SQLite counts the steps of its own machine, which a walk over all tasks would multiply.
    fn steps(store: &Store, sql: &str, params: impl Params) -> i32 {
        let mut statement = store.db.prepare(sql).unwrap();
        assert!(statement.query_map(params, |_| Ok(())).unwrap().take(21).count() > 0, "{sql}");
        statement.get_status(StatementStatus::VmStep)
    }

    #[test]
    fn neither_a_start_nor_a_page_walks_all_tasks() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("store.db")).unwrap();
        let fill = "WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT 10000)
                    INSERT INTO terminals SELECT id, 'n' || id, NULL, id = 1, 1, NULL, NULL, '', '' FROM n;
                    INSERT INTO tasks SELECT id, name, 'shell', NULL, '', '[]', id FROM terminals;
                    INSERT INTO remarks SELECT id, id, 1, 'prompt', 0, 'word' FROM tasks;
                    INSERT INTO words (rowid, text) SELECT seq, text FROM remarks;
                    DELETE FROM terminals WHERE id = 2;";
        store.db.execute_batch(fill).unwrap();
        let owner = None::<u32>;
        let counts = [
            steps(&store, super::super::terminals::UNFINISHED, []),
            steps(&store, super::super::terminals::PAGE_OF_ALL, [5000]),
            steps(&store, SEARCH, params![owner, words::query("word"), 5000]),
            steps(&store, REMEMBERED, params![owner, owner, "n7", owner]),
            steps(&store, SILENT, [9]),
        ];
        assert!(counts.iter().all(|count| *count < 1000), "{counts:?}");
    }
}
