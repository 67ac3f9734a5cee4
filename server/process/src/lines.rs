//! Cuts a byte stream into lines that borrow from the buffer it was read into.

/// The longest line that is kept, in bytes.
pub const MAX_LINE: usize = 64 << 20;

/// What a pipe holds by default, so one read empties it.
const READ_SIZE: usize = 64 << 10;

#[derive(Debug, PartialEq, Eq)]
pub enum Line<'a> {
    /// A line without its LF or CRLF.
    Whole(&'a [u8]),
    /// A line that was dropped for its length.
    TooLong,
}

/// Holds one read and the unfinished line before it.
pub struct Framer {
    buffer: Vec<u8>,
    /// Bytes before this were handed out as lines.
    consumed: usize,
    /// Bytes before this were searched for a newline.
    searched: usize,
    is_dropping: bool,
    limit: usize,
}

impl Default for Framer {
    fn default() -> Self {
        Self::with_limit(MAX_LINE)
    }
}

impl Framer {
    fn with_limit(limit: usize) -> Self {
        Self { buffer: Vec::new(), consumed: 0, searched: 0, is_dropping: false, limit }
    }

    /// Adds bytes and returns the lines that they complete.
    pub fn push(&mut self, bytes: &[u8]) -> Lines<'_> {
        self.buffer().extend_from_slice(bytes);
        self.lines()
    }

    /// Ends the stream, returning a last line that has no newline.
    pub fn finish(&mut self) -> Lines<'_> {
        let is_unfinished = !self.buffer().is_empty() || self.is_dropping;
        self.push(if is_unfinished { b"\n" } else { b"" })
    }

    /// The buffer to append the next read to. Call [`Self::lines`] after it.
    pub(crate) fn buffer(&mut self) -> &mut Vec<u8> {
        if self.consumed > 0 {
            self.buffer.drain(..self.consumed);
            self.searched -= self.consumed;
            self.consumed = 0;
            self.buffer.shrink_to(self.buffer.len() + 2 * READ_SIZE);
        }
        self.buffer.reserve(READ_SIZE);
        &mut self.buffer
    }

    pub(crate) fn lines(&mut self) -> Lines<'_> {
        let fresh = self.searched;
        self.searched = self.buffer.len();
        let Some(last) = memchr::memrchr(b'\n', &self.buffer[fresh..]) else {
            if self.is_dropping || self.buffer.len() > self.limit {
                self.is_dropping = true;
                self.consumed = self.buffer.len();
            }
            return Lines { rest: &[], first_is_dropped: false, limit: self.limit };
        };
        self.consumed = fresh + last + 1;
        Lines {
            rest: &self.buffer[..self.consumed],
            first_is_dropped: std::mem::take(&mut self.is_dropping),
            limit: self.limit,
        }
    }
}

/// The lines that one read completed.
pub struct Lines<'a> {
    rest: &'a [u8],
    first_is_dropped: bool,
    limit: usize,
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    #[inline]
    fn next(&mut self) -> Option<Line<'a>> {
        let end = memchr::memchr(b'\n', self.rest)?;
        let line = &self.rest[..end];
        self.rest = &self.rest[end + 1..];
        if std::mem::take(&mut self.first_is_dropped) || line.len() > self.limit {
            return Some(Line::TooLong);
        }
        Some(Line::Whole(line.strip_suffix(b"\r").unwrap_or(line)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn frame(input: &[u8], read_size: usize, limit: usize) -> Vec<Option<Vec<u8>>> {
        let own = |line: Line<'_>| match line {
            Line::Whole(bytes) => Some(bytes.to_vec()),
            Line::TooLong => None,
        };
        let mut framer = Framer::with_limit(limit);
        let mut lines = Vec::new();
        for read in input.chunks(read_size) {
            lines.extend(framer.push(read).map(own));
            assert!(framer.buffer.len() <= limit + 2 * read_size);
        }
        lines.extend(framer.finish().map(own));
        lines
    }

    #[test]
    fn line_endings_are_removed_and_the_last_is_optional() {
        let lines = frame(b"a\r\n\nb", 64, 64);
        assert_eq!(lines, [Some(b"a".to_vec()), Some(vec![]), Some(b"b".to_vec())]);
    }

    #[test]
    fn a_long_line_is_dropped_and_the_next_is_kept() {
        let lines = frame(b"12345\n1234\n1234567890123", 2, 4);
        assert_eq!(lines, [None, Some(b"1234".to_vec()), None]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_size_of_reads_does_not_matter(input in "[aé\r\n]{0,80}", read_size in 1..20usize) {
            let input = input.as_bytes();
            prop_assert_eq!(frame(input, read_size, 6), frame(input, 1000, 6));
        }
    }
}
