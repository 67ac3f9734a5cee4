//! The runs of this server, and whose turn it is in each conversation.

use super::LiveRun;
use agentabi_ir::{
    ErrorKind, Failure,
    api::{Phase, WhenBusy},
    limits,
};
use dashmap::DashMap;
use parking_lot::Mutex;
use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

/// Finished runs that stay in memory, for their whole texts and for want of a stored copy.
const RECENT: usize = 32;

#[derive(Default)]
pub(crate) struct Runs {
    live: DashMap<String, Arc<LiveRun>>,
    lines: Mutex<HashMap<String, Line>>,
    recent: Mutex<VecDeque<Arc<LiveRun>>>,
}

/// One conversation's running run and those that wait for it.
#[derive(Default)]
struct Line {
    running: Option<Arc<LiveRun>>,
    waiting: VecDeque<Waiting>,
    is_paused: bool,
}

struct Waiting {
    run: Arc<LiveRun>,
    /// It replaces the running run, so a pause does not hold it.
    goes_next: bool,
}

impl Line {
    fn advance(&mut self) {
        self.is_paused &= self.waiting.iter().any(|waiting| !waiting.goes_next);
        if self.running.is_none()
            && let Some(next) = self.waiting.pop_front_if(|next| next.goes_next || !self.is_paused)
        {
            next.run.update(|state| state.projection.phase = Phase::Starting);
            next.run.turn.cancel();
            self.running = Some(next.run);
        }
        for Waiting { run, goes_next } in &self.waiting {
            let phase = if self.is_paused && !goes_next { Phase::Paused } else { Phase::Queued };
            run.update(|state| state.projection.phase = phase);
        }
    }
}

impl Runs {
    pub fn admit(&self, run: &Arc<LiveRun>, when_busy: Option<WhenBusy>) -> Result<(), Failure> {
        let mut lines = self.lines.lock();
        if self.live.len() >= limits::RUNS {
            let message = format!(
                "The limit of {} runs at once is reached. Wait for one to end, or cancel one.",
                limits::RUNS
            );
            return Err(Failure::new(ErrorKind::Limit, message));
        }
        let line = lines.entry(run.conversation.clone()).or_default();
        let mut waiting = Waiting { run: Arc::clone(run), goes_next: true };
        match (&line.running, when_busy) {
            (None, _) => line.waiting.push_front(waiting),
            (Some(running), Some(WhenBusy::Replace)) => {
                running.cancel();
                line.waiting.push_front(waiting);
            }
            (Some(_), Some(WhenBusy::Queue)) => {
                waiting.goes_next = false;
                line.waiting.push_back(waiting);
            }
            (Some(_), None) => return Err(busy("")),
        }
        self.live.insert(run.id.clone(), Arc::clone(run));
        line.advance();
        Ok(())
    }

    /// Takes a run out. Unless it succeeded, those that waited for it now wait for the user.
    pub fn leave(&self, run: &Arc<LiveRun>, succeeded: bool) {
        let mut lines = self.lines.lock();
        self.live.remove(&run.id);
        let Some(line) = lines.get_mut(&run.conversation) else { return };
        line.waiting.retain(|waiting| waiting.run.id != run.id);
        if line.running.take_if(|running| running.id == run.id).is_some() {
            line.is_paused |= !succeeded;
        }
        line.advance();
        if line.running.is_none() && line.waiting.is_empty() {
            lines.remove(&run.conversation);
        }
    }

    pub fn release(&self, conversation: &str) {
        if let Some(line) = self.lines.lock().get_mut(conversation) {
            line.is_paused = false;
            line.advance();
        }
    }

    pub fn remember(&self, run: &Arc<LiveRun>) {
        let mut recent = self.recent.lock();
        recent.push_front(Arc::clone(run));
        if recent.len() > RECENT {
            // A run that is stored can be read back, so it goes first.
            let stored = recent.iter().rposition(|run| run.read(|state| state.is_stored));
            recent.remove(stored.unwrap_or(RECENT));
        }
    }

    pub fn forget(&self, conversation: &str) {
        self.recent.lock().retain(|run| run.conversation != conversation);
    }

    pub fn live(&self, id: &str) -> Option<Arc<LiveRun>> {
        self.live.get(id).map(|run| Arc::clone(&run))
    }

    pub fn all_live(&self) -> Vec<Arc<LiveRun>> {
        self.live.iter().map(|run| Arc::clone(&run)).collect()
    }

    /// A run that is going or has lately ended.
    pub fn known(&self, id: &str) -> Option<Arc<LiveRun>> {
        self.live(id).or_else(|| self.recent.lock().iter().find(|run| run.id == id).cloned())
    }

    /// The conversation's last run to have ended here.
    pub fn last_of(&self, conversation: &str) -> Option<Arc<LiveRun>> {
        self.recent.lock().iter().find(|run| run.conversation == conversation).cloned()
    }

    pub fn running_in(&self, conversation: &str) -> Option<Arc<LiveRun>> {
        self.lines.lock().get(conversation)?.running.clone()
    }

    pub fn is_busy(&self, conversation: &str) -> bool {
        self.lines.lock().contains_key(conversation)
    }
}

/// `place` says where the other run is, if not here.
pub(super) fn busy(place: &str) -> Failure {
    let message = format!(
        "This conversation already has a run going{place}. Wait for it to end, or cancel it."
    );
    Failure::new(ErrorKind::Busy, message)
}
