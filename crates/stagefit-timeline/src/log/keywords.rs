//! Which of a few hundred keywords a line holds.
//!
//! An automaton takes a step for every byte, which is too slow for a log of gigabytes, and vector
//! searches take only a few dozen keywords. So most lines are ruled out first, by sampling: a
//! keyword's last [`WINDOW`] bytes must cover one of the grams that begin at every [`STRIDE`]th byte.

use aho_corasick::{AhoCorasick, AhoCorasickKind};

const GRAM: usize = 8;
const STRIDE: usize = 4;
const WINDOW: usize = GRAM + STRIDE - 1;
const SLOT_BITS: u32 = 19;

pub(super) struct Keywords {
    all: AhoCorasick,
    /// Those too short to be sampled.
    short: AhoCorasick,
    /// A bit for each gram of the others.
    grams: Vec<u64>,
}

impl Keywords {
    pub(super) fn new(keywords: &[&[u8]]) -> Self {
        let mut grams = vec![0; (1 << SLOT_BITS) / 64];
        let windows = keywords.iter().filter_map(|keyword| keyword.last_chunk::<WINDOW>());
        for (word, bit) in windows.flat_map(|window| window.array_windows()).map(slot) {
            grams[word] |= bit;
        }
        let short = keywords.iter().filter(|keyword| keyword.len() < WINDOW);
        let mut automaton = AhoCorasick::builder();
        automaton.kind(Some(AhoCorasickKind::DFA));
        Self {
            all: automaton.build(keywords).expect("the keywords are few"),
            short: automaton
                .match_kind(aho_corasick::MatchKind::LeftmostFirst)
                .build(short)
                .expect("the keywords are few"),
            grams,
        }
    }

    /// Replaces `found` with the indices of the keywords in `line`, in ascending order.
    pub(super) fn find(&self, line: &[u8], found: &mut Vec<usize>) {
        found.clear();
        let mut samples = line.array_windows().step_by(STRIDE).map(slot);
        if samples.any(|(word, bit)| self.grams[word] & bit != 0) || self.short.is_match(line) {
            found.extend(self.all.find_overlapping_iter(line).map(|hit| hit.pattern().as_usize()));
            found.sort_unstable();
            found.dedup();
        }
    }
}

#[allow(clippy::trivially_copy_pass_by_ref, reason = "windows come by reference")]
fn slot(gram: &[u8; GRAM]) -> (usize, u64) {
    let hash = u64::from_le_bytes(*gram).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS);
    ((hash / 64) as usize, 1 << (hash % 64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keyword_is_found_at_every_alignment() {
        let texts = ["short", "exactly 11b", "a rather longer keyword"];
        let keywords = Keywords::new(&texts.map(str::as_bytes));
        let mut found = Vec::new();
        for (index, text) in texts.iter().enumerate() {
            for (before, after) in (0..9).flat_map(|before| [(before, 0), (before, 3)]) {
                let line = format!("{}{text}{}", "-".repeat(before), "-".repeat(after));
                keywords.find(line.as_bytes(), &mut found);
                assert_eq!(found, [index], "{line}");
            }
        }
        keywords.find(b"another longer keyword", &mut found);
        assert!(found.is_empty());
    }
}
