//! Reading stored runs back.

use super::{Store, schema::StoreError};
use crate::{
    opening::{AgentSession, Opening},
    view::{ChangeDigest, Projection},
};
use agentabi_ir::{
    Attachment, Check, ErrorKind, Event, Fold, PermissionResponse, RunResult, Status, ToolResult,
    api::StoredRun, push_merged,
};
use rusqlite::{Connection, OptionalExtension, Row};
use serde::de::DeserializeOwned;

/// All of one stored run but its attachments.
pub(crate) struct Record {
    pub opening: Opening,
    pub session: AgentSession,
    pub events: Vec<Event>,
    pub is_running: bool,
    pub duration_ms: u64,
    pub check: Option<Check>,
    pub changes: Option<ChangeDigest>,
}

impl Record {
    pub fn result(&self) -> RunResult {
        let mut fold = Fold::new(self.opening.blank_result());
        self.events.iter().for_each(|event| fold.push(event));
        RunResult { check: self.check.clone(), ..fold.finish(self.duration_ms) }
    }

    /// The agent did something that another should be told of.
    pub fn has_substance(&self) -> bool {
        self.events.iter().any(|event| match event {
            Event::Error(error) => error.kind == Some(ErrorKind::UsageLimit),
            event => matches!(event, Event::MessageDelta { .. } | Event::ToolUse(_)),
        })
    }

    pub fn projection(&self) -> Projection {
        self.concluded(Projection::replay(self.opening.clone(), &self.events))
    }

    fn concluded(&self, mut projection: Projection) -> Projection {
        if let Some(changes) = &self.changes {
            projection.show_changes(changes.clone());
        }
        if !self.is_running {
            projection.finish(self.duration_ms);
        }
        projection
    }

    pub fn whole(self) -> StoredRun {
        let result = (!self.is_running).then(|| self.result());
        let drawn = self.stored(self.projection());
        StoredRun { result, events: self.events, ..drawn }
    }

    pub fn drawn(mut self) -> StoredRun {
        let mut text = String::new();
        let events = std::mem::take(&mut self.events).into_iter().inspect(|event| {
            if let Event::MessageDelta { text: delta } = event {
                text.push_str(delta);
            }
        });
        let drawn = self.stored(self.concluded(Projection::replay(self.opening.clone(), events)));
        let answer = (!text.is_empty()).then_some(Event::MessageDelta { text });
        StoredRun { events: Vec::from_iter(answer), ..drawn }
    }

    fn stored(&self, projection: Projection) -> StoredRun {
        StoredRun {
            run: self.opening.run.clone(),
            prompt: self.opening.prompt.clone(),
            view: projection.view(),
            nodes: projection.into_nodes(),
            events: Vec::new(),
            result: None,
        }
    }
}

fn json<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T, StoreError> {
    let text = row.get_ref(column)?.as_str_or_null().map_err(rusqlite::Error::from)?;
    Ok(serde_json::from_str(text.unwrap_or("null"))?)
}

pub(super) fn record(db: &Connection, number: i64) -> Result<Option<Record>, StoreError> {
    let mut query = db.prepare_cached(
        "SELECT opening, session, owner IS NOT NULL, max(updated - started, 0), check_result, changes
         FROM runs WHERE number = ?",
    )?;
    let mut rows = query.query([number])?;
    let Some(row) = rows.next()? else { return Ok(None) };
    let mut events = Vec::new();
    let mut query = db.prepare_cached("SELECT json FROM events WHERE run = ? ORDER BY number")?;
    let mut chunks = query.query([number])?;
    while let Some(chunk) = chunks.next()? {
        json::<Vec<Event>>(chunk, 0)?.into_iter().for_each(|event| push_merged(&mut events, event));
    }
    Ok(Some(Record {
        opening: json(row, 0)?,
        session: json(row, 1)?,
        events,
        is_running: row.get(2)?,
        duration_ms: row.get::<_, i64>(3)?.unsigned_abs(),
        check: json(row, 4)?,
        changes: json(row, 5)?,
    }))
}

pub(super) fn attachments(db: &Connection, number: i64) -> Result<Vec<Attachment>, StoreError> {
    let mut query = db.prepare_cached("SELECT json FROM attachments WHERE run = ?")?;
    let mut rows = query.query([number])?;
    rows.next()?.map_or(Ok(Vec::new()), |row| json(row, 0))
}

/// The events that close a run cut short: no request is granted and no tool is left open.
pub(super) fn interruption(events: &[Event]) -> Vec<Event> {
    let (mut tools, mut requests) = (Vec::new(), Vec::new());
    for event in events {
        match event {
            Event::ToolUse(tool) => tools.push(&tool.tool_use_id),
            Event::ToolResult(result) => tools.retain(|id| **id != result.tool_use_id),
            Event::PermissionRequest(request) => requests.push(&request.request_id),
            Event::Question { request_id, .. } => requests.push(request_id),
            Event::PermissionResponse(response) => {
                requests.retain(|id| **id != response.request_id)
            }
            _ => {}
        }
    }
    let denials = requests.into_iter().cloned().map(|request_id| {
        Event::PermissionResponse(PermissionResponse {
            request_id,
            ..PermissionResponse::default()
        })
    });
    let results = tools.into_iter().cloned().map(|tool_use_id| {
        Event::ToolResult(ToolResult { tool_use_id, is_error: Some(true), ..ToolResult::default() })
    });
    denials.chain(results).chain([Event::end(Status::Interrupted)]).collect()
}

/// Where a conversation stands after its latest run.
pub(crate) struct Latest {
    pub opening: Opening,
    pub session: AgentSession,
    /// Another server is still running it.
    pub is_running_elsewhere: bool,
}

impl Store {
    pub fn run(&self, run: &str) -> Result<Option<Record>, StoreError> {
        let mut query = self.db.prepare_cached("SELECT number FROM runs WHERE id = ?")?;
        let number = query.query_row([run], |row| row.get(0)).optional()?;
        number.map_or(Ok(None), |number| record(&self.db, number))
    }

    /// A conversation's title and its runs, oldest first.
    pub fn conversation(&self, id: &str) -> Result<Option<(String, Vec<Record>)>, StoreError> {
        let mut query = self.db.prepare_cached("SELECT title FROM conversations WHERE id = ?")?;
        let Some(title) = query.query_row([id], |row| row.get(0)).optional()? else {
            return Ok(None);
        };
        let mut query = self
            .db
            .prepare_cached("SELECT number FROM runs WHERE conversation = ? ORDER BY number")?;
        let mut records = Vec::new();
        for number in query.query_map([id], |row| row.get(0))? {
            records.extend(record(&self.db, number?)?);
        }
        Ok(Some((title, records)))
    }

    pub fn latest(&self, conversation: &str) -> Result<Option<Latest>, StoreError> {
        let mut query = self.db.prepare_cached(
            "SELECT opening, session, owner FROM runs WHERE conversation = ? ORDER BY number DESC LIMIT 1",
        )?;
        let mut rows = query.query([conversation])?;
        let Some(row) = rows.next()? else { return Ok(None) };
        let owner = row.get::<_, Option<String>>(2)?.filter(|owner| *owner != self.owner.id);
        let is_running_elsewhere = owner.is_some_and(|owner| self.owner.is_alive(&owner));
        Ok(Some(Latest { opening: json(row, 0)?, session: json(row, 1)?, is_running_elsewhere }))
    }
}
