//! Writing runs. Each write is one transaction, and events are only ever added.

use super::{Store, project_of, schema::StoreError, search::Grams};
use crate::{
    opening::{AgentSession, Opening},
    view::ChangeDigest,
    wording::now_ms,
};
use agentabi_ir::{
    Attachment, Check, Event, Status, UsageReport,
    text::{one_line, wire_name},
};
use rusqlite::{Connection, params};
use serde_json::to_string;

/// A run that is being written.
pub(super) struct Entry {
    number: i64,
    session: AgentSession,
    usage: Option<UsageReport>,
    status: Option<Status>,
    grams: Grams,
}

impl Entry {
    fn new(number: i64, opening: &Opening, session: AgentSession) -> Self {
        Self { number, session, usage: None, status: None, grams: Grams::of_prompt(opening) }
    }

    fn observe(&mut self, event: &Event) {
        self.session.observe(event);
        self.grams.add(event);
        match event {
            Event::Usage(usage) => {
                let cost_usd = usage.cost_usd.or(self.usage.as_ref().and_then(|u| u.cost_usd));
                self.usage = Some(UsageReport { cost_usd, ..usage.clone() });
            }
            Event::SessionEnd(end) => self.status = end.status,
            _ => {}
        }
    }

    fn append(&mut self, db: &Connection, events: &[Event]) -> Result<(), StoreError> {
        events.iter().for_each(|event| self.observe(event));
        db.prepare_cached("INSERT INTO events (run, json) VALUES (?, ?)")?
            .execute(params![self.number, to_string(events)?])?;
        let usage = self.usage.as_ref();
        let signed = |tokens: u64| i64::try_from(tokens).unwrap_or(i64::MAX);
        db.prepare_cached(
            "UPDATE runs SET session = ?, input_tokens = ?, output_tokens = ?, cost_usd = ? WHERE number = ?",
        )?
        .execute(params![
            to_string(&self.session)?,
            usage.map(|report| signed(report.usage.all_tokens() - report.usage.output_tokens)),
            usage.map(|report| signed(report.usage.output_tokens)),
            usage.and_then(|report| report.cost_usd),
            self.number,
        ])?;
        Ok(())
    }

    fn close(&self, db: &Connection) -> Result<(), StoreError> {
        db.prepare_cached("UPDATE runs SET owner = NULL, status = ? WHERE number = ?")?
            .execute(params![wire_name(self.status.unwrap_or(Status::Interrupted)), self.number])?;
        db.prepare_cached("INSERT INTO grams (rowid, hashes) VALUES (-?, ?)")?
            .execute(params![self.number, self.grams.tokens()])?;
        Ok(())
    }
}

/// What is known only after a run's last event.
pub(crate) struct Ending {
    pub duration_ms: u64,
    pub check: Option<Check>,
    pub changes: Option<ChangeDigest>,
}

impl Store {
    pub(super) fn begin(
        &mut self,
        opening: &Opening,
        attachments: &[Attachment],
        session: AgentSession,
    ) -> Result<Entry, StoreError> {
        let project = project_of(opening.folder()).display().to_string();
        let started = opening.started as i64;
        let db = self.db.transaction()?;
        db.prepare_cached("INSERT OR IGNORE INTO projects (path) VALUES (?)")?
            .execute([&project])?;
        db.prepare_cached(
            "INSERT INTO conversations (id, project, title, folder, updated)
             VALUES (?1, (SELECT id FROM projects WHERE path = ?2), ?3, ?4, ?5)
             ON CONFLICT DO UPDATE SET updated = ?5",
        )?
        .execute(params![
            opening.conversation,
            project,
            title(opening),
            opening.folder().display().to_string(),
            started
        ])?;
        db.prepare_cached(
            "INSERT INTO runs (id, conversation, agent, started, updated, owner, session, opening)
             VALUES (?1, ?2, ?3, ?4, ?4, ?5, ?6, ?7)",
        )?
        .execute(params![
            opening.run,
            opening.conversation,
            opening.agent,
            started,
            self.owner.id,
            to_string(&session)?,
            to_string(opening)?
        ])?;
        let number = db.last_insert_rowid();
        if !attachments.is_empty() {
            db.prepare_cached("INSERT INTO attachments VALUES (?, ?)")?
                .execute(params![number, to_string(attachments)?])?;
        }
        db.commit()?;
        let mut entry = Entry::new(number, opening, session);
        attachments.iter().for_each(|attachment| entry.grams.add_attachment(attachment));
        Ok(entry)
    }

    pub(super) fn append(
        &mut self,
        entry: &mut Entry,
        events: &[Event],
        ending: Option<&Ending>,
    ) -> Result<(), StoreError> {
        let db = self.db.transaction()?;
        entry.append(&db, events)?;
        db.prepare_cached("UPDATE runs SET updated = coalesce(started + ?, ?) WHERE number = ?")?
            .execute(params![
            ending.map(|end| end.duration_ms as i64),
            now_ms() as i64,
            entry.number
        ])?;
        if let Some(ending) = ending {
            entry.close(&db)?;
            db.prepare_cached(
                "UPDATE runs SET check_result = ?, changes = ?, unreviewed_hunks = ? WHERE number = ?",
            )?
            .execute(params![
                ending.check.as_ref().map(to_string).transpose()?,
                ending.changes.as_ref().map(to_string).transpose()?,
                ending.changes.as_ref().map_or(0, |changes| changes.unreviewed_hunks as i64),
                entry.number
            ])?;
        }
        Ok(db.commit()?)
    }

    /// Records that a finished run's changes were reviewed, undone or first compared.
    pub fn set_changes(&self, run: &str, changes: &ChangeDigest) -> Result<(), StoreError> {
        self.db.execute(
            "UPDATE runs SET changes = ?, unreviewed_hunks = ? WHERE id = ?",
            params![to_string(changes)?, changes.unreviewed_hunks as i64, run],
        )?;
        Ok(())
    }

    /// Ends the runs of dead servers as interrupted, and returns their ids.
    pub fn close_abandoned(&mut self) -> Result<Vec<String>, StoreError> {
        let mut closed = Vec::new();
        for (number, owner) in self.unfinished()? {
            if self.owner.is_alive(&owner) {
                continue;
            }
            let db = self.db.transaction()?;
            // Another server may have closed or deleted it since.
            let Some(record) = super::read::record(&db, number)?.filter(|run| run.is_running)
            else {
                continue;
            };
            let mut entry = Entry::new(number, &record.opening, record.session);
            super::read::attachments(&db, number)?
                .iter()
                .for_each(|a| entry.grams.add_attachment(a));
            record.events.iter().for_each(|event| entry.observe(event));
            if entry.status.is_none() {
                entry.append(&db, &super::read::interruption(&record.events))?;
            }
            entry.close(&db)?;
            db.commit()?;
            closed.push(record.opening.run);
        }
        Ok(closed)
    }

    pub(super) fn unfinished(&self) -> Result<Vec<(i64, String)>, StoreError> {
        let mut query =
            self.db.prepare_cached("SELECT number, owner FROM runs WHERE owner IS NOT NULL")?;
        Ok(query.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
    }

    pub(super) fn rename(&self, conversation: &str, title: &str) -> Result<bool, StoreError> {
        let sql = "UPDATE conversations SET title = ?, renamed = 1 WHERE id = ?";
        Ok(self.db.execute(sql, [title, conversation])? > 0)
    }

    pub(super) fn delete(&mut self, conversation: &str) -> Result<bool, StoreError> {
        let db = self.db.transaction()?;
        db.execute(
            "DELETE FROM grams WHERE rowid IN (SELECT -number FROM runs WHERE conversation = ?)",
            [conversation],
        )?;
        let found = db.execute("DELETE FROM conversations WHERE id = ?", [conversation])? > 0;
        db.commit()?;
        // The log would otherwise keep the deleted text until it is next reused.
        self.db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        Ok(found)
    }
}

fn title(opening: &Opening) -> String {
    let first_line = opening.prompt.lines().find(|line| !line.trim().is_empty());
    one_line(
        first_line.or(opening.attachment_labels.first().map(String::as_str)).unwrap_or("Untitled"),
        80,
    )
}
