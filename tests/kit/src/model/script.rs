//! Chooses the reply to each request.

use std::collections::VecDeque;

use super::{Reply, Request};

/// Replies with the same conditions form a track. A request takes the next reply of the track
/// that fits it best, and a track's last reply repeats.
#[derive(Default)]
pub(super) struct Script {
    tracks: Vec<VecDeque<Reply>>,
}

impl Script {
    pub(super) fn new(replies: Vec<Reply>) -> Self {
        let conditions = |reply: &Reply| (reply.when.clone(), reply.agent.clone(), reply.wire);
        let mut tracks: Vec<VecDeque<Reply>> = Vec::new();
        for reply in replies {
            match tracks.iter_mut().find(|track| conditions(&track[0]) == conditions(&reply)) {
                Some(track) => track.push_back(reply),
                None => tracks.push([reply].into()),
            }
        }
        Self { tracks }
    }

    pub(super) fn reply_to(&mut self, request: &Request) -> Reply {
        let fitting =
            self.tracks.iter_mut().filter_map(|track| Some((fit(&track[0], request)?, track)));
        match fitting.max_by_key(|(fit, _)| *fit) {
            Some((_, track)) if track.len() > 1 => track.pop_front().unwrap(),
            Some((_, track)) => track[0].clone(),
            None => Reply::error(400, "The script has no reply for this request"),
        }
    }
}

/// Greater is better: the text that comes last in the prompt, then the most conditions.
fn fit(reply: &Reply, request: &Request) -> Option<(usize, usize, bool, bool)> {
    let (end, length) = match &reply.when {
        Some(text) => (request.prompt.rfind(text)? + text.len(), text.len()),
        None => (0, 0),
    };
    let fits = reply.agent.as_ref().is_none_or(|agent| *agent == request.agent)
        && reply.wire.is_none_or(|wire| wire == request.wire);
    fits.then_some((end, length, reply.agent.is_some(), reply.wire.is_some()))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::Wire;

    #[test]
    fn each_track_advances_alone_and_repeats_its_last_reply() {
        let mut script = Script::new(vec![
            Reply::text("any"),
            Reply::text("a1").when("apple"),
            Reply::text("b1").when("pear"),
            Reply::text("a2").when("apple"),
            Reply::text("pi").for_agent("pi"),
        ]);
        for (agent, prompt, expected) in [
            ("droid", "an apple", "a1"),
            ("droid", "an apple, no, a pear", "b1"),
            ("pi", "an apple", "a2"),
            ("pi", "an apple", "a2"),
            ("pi", "a plum", "pi"),
            ("droid", "a plum", "any"),
        ] {
            let (agent, prompt) = (agent.to_owned(), prompt.to_owned());
            let request =
                Request { agent, wire: Wire::Chat, turn: true, prompt, body: Value::Null };
            assert_eq!(script.reply_to(&request).text, expected);
        }
    }
}
