//! Listing, searching and totalling, at a cost that follows the answer and not the history.

use super::{Store, project_of, read, schema::StoreError, search};
use crate::wording;
use agentabi_ir::{
    Status,
    api::{ConversationSummary, UsageRow},
};
use rusqlite::params;
use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

impl Store {
    /// The newest conversations of the projects at or below `roots`, or of all if `None`.
    /// Each `description` holds its state alone.
    pub(super) fn list(
        &self,
        roots: Option<&[PathBuf]>,
        query: &str,
        limit: usize,
    ) -> Result<Vec<ConversationSummary>, StoreError> {
        let projects = self.projects(roots)?;
        let ids = match query {
            "" => self.newest(&projects, limit)?,
            _ => self.matching(&projects, &search::lowered(query), limit)?,
        };
        let mut summaries = ids.iter().map(|id| self.summary(id)).collect::<Result<Vec<_>, _>>()?;
        summaries.sort_by(|a, b| (b.updated, &b.conversation).cmp(&(a.updated, &a.conversation)));
        summaries.truncate(limit);
        Ok(summaries)
    }

    fn projects(&self, roots: Option<&[PathBuf]>) -> Result<HashSet<i64>, StoreError> {
        let roots =
            roots.map(|roots| roots.iter().map(|root| project_of(root)).collect::<Vec<_>>());
        let is_wanted = |path: &Path| {
            roots.as_ref().is_none_or(|all| all.iter().any(|root| path.starts_with(root)))
        };
        let mut query = self.db.prepare_cached("SELECT id, path FROM projects")?;
        let projects = query.query_map([], |row| Ok((row.get(0)?, row.get::<_, String>(1)?)))?;
        let projects: Vec<_> = projects.collect::<Result<_, _>>()?;
        Ok(projects
            .into_iter()
            .filter(|(_, path)| is_wanted(Path::new(path)))
            .map(|(id, _)| id)
            .collect())
    }

    fn newest(&self, projects: &HashSet<i64>, limit: usize) -> Result<HashSet<String>, StoreError> {
        let mut query = self.db.prepare_cached(
            "SELECT updated, id FROM conversations WHERE project = ? ORDER BY updated DESC, id DESC LIMIT ?",
        )?;
        let mut newest: Vec<(i64, String)> = Vec::new();
        for project in projects {
            for row in query
                .query_map(params![project, limit as i64], |row| Ok((row.get(0)?, row.get(1)?)))?
            {
                newest.push(row?);
            }
        }
        newest.sort_unstable();
        Ok(newest.into_iter().rev().take(limit).map(|(_, id)| id).collect())
    }

    fn matching(
        &self,
        projects: &HashSet<i64>,
        needle: &str,
        limit: usize,
    ) -> Result<HashSet<String>, StoreError> {
        let mut found = HashSet::new();
        let mut renamed =
            self.db.prepare_cached("SELECT id, title, project FROM conversations WHERE renamed")?;
        for row in
            renamed.query_map([], |row| Ok((row.get(0)?, row.get::<_, String>(1)?, row.get(2)?)))?
        {
            let (id, title, project) = row?;
            if projects.contains(&project) && search::lowered(&title).contains(needle) {
                found.insert(id);
            }
        }
        let limit = limit + found.len();
        let mut home = self.db.prepare_cached(
            "SELECT c.id, c.project FROM runs r JOIN conversations c ON c.id = r.conversation WHERE r.number = ?",
        )?;
        let mut indexed = self
            .db
            .prepare_cached("SELECT -rowid FROM grams WHERE grams MATCH ? ORDER BY rowid")?;
        let running = self.unfinished()?.into_iter().map(|(number, _)| Ok(number));
        for number in
            running.chain(indexed.query_map([search::candidates_query(needle)], |row| row.get(0))?)
        {
            if found.len() >= limit {
                break;
            }
            let number = number?;
            let (id, project): (String, i64) =
                home.query_row([number], |row| Ok((row.get(0)?, row.get(1)?)))?;
            if projects.contains(&project)
                && !found.contains(&id)
                && let Some(record) = read::record(&self.db, number)?
                && search::holds(&record, &read::attachments(&self.db, number)?, needle)
            {
                found.insert(id);
            }
        }
        Ok(found)
    }

    fn summary(&self, id: &str) -> Result<ConversationSummary, StoreError> {
        let mut query = self.db.prepare_cached(
            "SELECT title, folder, c.updated, agent, status,
                    EXISTS (SELECT 1 FROM runs WHERE conversation = ?1 AND unreviewed_hunks)
             FROM conversations c JOIN runs ON conversation = c.id
             WHERE c.id = ?1 ORDER BY number DESC LIMIT 1",
        )?;
        Ok(query.query_row([id], |row| {
            let status: Option<Status> =
                serde_json::from_value(row.get::<_, Option<String>>(4)?.into()).unwrap_or_default();
            let unreviewed = row.get::<_, bool>(5)?.then_some("unreviewed changes");
            Ok(ConversationSummary {
                conversation: id.to_owned(),
                title: row.get(0)?,
                working_dir: row.get(1)?,
                updated: row.get::<_, i64>(2)?.unsigned_abs(),
                agent: row.get(3)?,
                status,
                description: wording::dotted([
                    Some(status.map_or("running", wording::status)),
                    unreviewed,
                ]),
            })
        })?)
    }

    pub(super) fn usage(&self) -> Result<Vec<UsageRow>, StoreError> {
        let mut query = self.db.prepare_cached(
            "SELECT started, agent, input_tokens, output_tokens, cost_usd FROM runs",
        )?;
        let mut rows = query.query([])?;
        let mut totals = BTreeMap::new();
        while let Some(row) = rows.next()? {
            let day = wording::local_time(row.get::<_, i64>(0)?.unsigned_abs()).date();
            let agent: String = row.get(1)?;
            let total =
                totals.entry((std::cmp::Reverse(day), agent.clone())).or_insert_with(|| UsageRow {
                    day: day.to_string(),
                    agent,
                    runs: 0,
                    input_tokens: 0,
                    output_tokens: 0,
                    cost_usd: None,
                });
            let tokens =
                |column| row.get::<_, Option<i64>>(column).map(|n| n.unwrap_or(0).unsigned_abs());
            total.runs += 1;
            total.input_tokens = total.input_tokens.saturating_add(tokens(2)?);
            total.output_tokens = total.output_tokens.saturating_add(tokens(3)?);
            if let Some(cost) = row.get::<_, Option<f64>>(4)? {
                *total.cost_usd.get_or_insert(0.0) += cost;
            }
        }
        Ok(totals.into_values().collect())
    }
}
