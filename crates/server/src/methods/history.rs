//! `log`, `search` and `stats`.

use std::collections::BTreeMap;

use errand_api::{Context, Dimension, Error, Hit, Page, ReadLog, Remark, Result, Search, Serve, Stats, Time, Totals};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::rpc::Peer;
use crate::store::Spent;

const MOST_ITEMS: usize = 1000;
const QUERY_BYTES: usize = 4096;

fn page_size(limit: Option<usize>, usual: usize) -> Result<usize> {
    let limit = Some(limit.unwrap_or(usual)).filter(|limit| (1..=MOST_ITEMS).contains(limit));
    limit.ok_or_else(|| Error::invalid(format!("a page holds from 1 to {MOST_ITEMS} items")))
}

impl Serve<ReadLog> for Peer {
    async fn serve(&self, ReadLog { id, turn, limit, cursor }: ReadLog) -> Result<Page<Remark>> {
        let store = &self.server.store;
        let id = match self.server.find(&id) {
            Ok(entry) if entry.record().phase().is_none() => {
                return Err(Error::conflict(format!("{} is a terminal, so it has no conversation", entry.id))
                    .hint(format!("see its screen with `errand read {}`", entry.id)));
            }
            Ok(entry) => entry.id,
            Err(error) => store.remembered(self.grant.id(), &id)?.ok_or(error)?,
        };
        let page = store.remarks(id, turn, page_size(limit, 200)?, cursor)?;
        match turn.filter(|_| page.items.is_empty() && cursor.is_none()) {
            Some(turn) => Err(Error::not_found(format!("{id} has no turn {turn}"))),
            None => Ok(page),
        }
    }
}

impl Serve<Search> for Peer {
    async fn serve(&self, Search { text, limit, cursor }: Search) -> Result<Page<Hit>> {
        if text.len() > QUERY_BYTES {
            return Err(Error::limit(format!("a search takes at most {QUERY_BYTES} bytes")).hint("give a few words"));
        }
        self.server.store.search(self.grant.id(), &text, page_size(limit, 20)?, cursor)
    }
}

impl Serve<Stats> for Peer {
    async fn serve(&self, Stats { by, days, zone, limit, cursor }: Stats) -> Result<Page<Totals>> {
        let zone = zone.as_deref().map_or(Ok(TimeZone::UTC), TimeZone::get).map_err(Error::invalid)?;
        let first_day = |days: u16| {
            let day = Timestamp::now().to_zoned_datetime(zone.clone()).checked_sub((i32::from(days) - 1).days());
            day.and_then(|day| day.start_of_day()).map(|day| day.timestamp()).context("cannot count the days")
        };
        let (since, limit) = (days.map_or(Ok(Timestamp::UNIX_EPOCH), first_day)?, page_size(limit, 100)?);
        let mut unique = Vec::new();
        for dimension in by {
            unique.extend((!unique.contains(&dimension)).then_some(dimension));
        }

        // Each group has the last task that it counted.
        let mut groups: BTreeMap<Vec<Option<String>>, (u32, Totals)> = BTreeMap::new();
        self.server.store.each_turn(self.grant.id(), Time(since), |turn| {
            let values = unique.iter().map(|dimension| value(&turn, *dimension, &zone)).collect();
            let (last, totals) = groups.entry(values).or_default();
            totals.tasks += u64::from(std::mem::replace(last, turn.task) != turn.task);
            add(totals, turn);
        })?;
        let mut rows: Vec<_> = (groups.into_iter())
            .map(|(values, (_, totals))| Totals { group: unique.iter().copied().zip(values).collect(), ..totals })
            .collect();
        rows.sort_by(|a, b| b.group.get(&Dimension::Day).cmp(&a.group.get(&Dimension::Day)));
        let skipped = cursor.map_or(0, |cursor| cursor as usize).min(rows.len());
        let next = (skipped + limit < rows.len()).then_some((skipped + limit) as u64);
        Ok(Page { items: rows.into_iter().skip(skipped).take(limit).collect(), next })
    }
}

fn value(turn: &Spent, dimension: Dimension, zone: &TimeZone) -> Option<String> {
    match dimension {
        Dimension::Agent => Some(turn.agent.clone()),
        Dimension::Model => turn.model.clone(),
        Dimension::Project => Some(turn.project.clone()),
        Dimension::Day => Some(zone.to_datetime(turn.ended.0).date().to_string()),
    }
}

fn add(totals: &mut Totals, turn: Spent) {
    totals.turns += 1;
    *totals.outcomes.entry(turn.outcome).or_default() += 1;
    totals.checked += u64::from(turn.passed.is_some());
    totals.passed += u64::from(turn.passed == Some(true));
    totals.seconds += turn.seconds;
    if let Some(used) = turn.usage {
        let usage = totals.usage.get_or_insert_default();
        usage.input_tokens = usage.input_tokens.saturating_add(used.input_tokens);
        usage.output_tokens = usage.output_tokens.saturating_add(used.output_tokens);
        totals.measured += 1;
    }
}
