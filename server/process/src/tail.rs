use std::collections::VecDeque;

/// The last bytes of a stream, in bounded memory.
pub(crate) struct Tail {
    bytes: VecDeque<u8>,
    limit: usize,
    is_cut: bool,
}

impl Tail {
    pub(crate) fn new(limit: usize) -> Self {
        Self { bytes: VecDeque::new(), limit, is_cut: false }
    }

    pub(crate) fn push(&mut self, chunk: &[u8]) {
        self.bytes.extend(chunk);
        let excess = self.bytes.len().saturating_sub(self.limit);
        self.bytes.drain(..excess);
        self.is_cut |= excess > 0;
    }

    /// What was kept, after an ellipsis if the beginning is missing.
    pub(crate) fn text(&mut self) -> String {
        let text = String::from_utf8_lossy(self.bytes.make_contiguous());
        if self.is_cut {
            format!("…{}", text.trim_start_matches(char::REPLACEMENT_CHARACTER))
        } else {
            text.into_owned()
        }
    }
}
