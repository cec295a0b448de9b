//! Which of a few hundred keywords a line holds.
//!
//! An automaton takes a step for every byte, which is too slow for a log of gigabytes, and vector
//! searches take only a few dozen keywords. So a line is sampled: a keyword's last [`WINDOW`] bytes
//! must cover one of the grams that begin at every [`STRIDE`]th byte, and it is compared only there.

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem;

const GRAM: usize = 8;
const STRIDE: usize = 4;
const WINDOW: usize = GRAM + STRIDE - 1;
const SLOT_BITS: u32 = 18;
const WORDS: usize = (1 << SLOT_BITS) / 64;

/// A set of keywords to look for.
pub struct Keywords {
    all: Vec<Vec<u8>>,
    /// A bit for each anchor's gram, which rules out most samples at one look.
    grams: Box<[u64; WORDS]>,
    /// The anchors behind each word of `grams`.
    anchors: Vec<Vec<Anchor>>,
    /// The keywords that are too short to be sampled, and a vector search for any of them.
    short: Vec<usize>,
    any_short: AhoCorasick,
}

/// Where a gram lies in a keyword.
#[derive(Clone)]
struct Anchor {
    keyword: usize,
    offset: usize,
    /// The keyword's first bytes, which rule out most near misses.
    head: [u8; GRAM],
}

impl Keywords {
    /// Indexes the keywords.
    ///
    /// # Panics
    ///
    /// If there are too many for an automaton, which takes billions.
    pub fn new(keywords: &[&[u8]]) -> Self {
        let mut grams: Box<[u64; WORDS]> = vec![0; WORDS].try_into().expect("it is that long");
        let (mut anchors, mut short) = (vec![Vec::new(); WORDS], Vec::new());
        for (keyword, text) in keywords.iter().enumerate() {
            let Some((start, &head)) = text.len().checked_sub(WINDOW).zip(text.first_chunk())
            else {
                short.push(keyword);
                continue;
            };
            for (offset, &gram) in text.array_windows().enumerate().skip(start) {
                let (word, bit) = slot(gram);
                grams[word] |= bit;
                anchors[word].push(Anchor { keyword, offset, head });
            }
        }
        let any_short = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .build(short.iter().map(|&keyword| keywords[keyword]))
            .expect("the keywords are few");
        let all = keywords.iter().map(|text| text.to_vec()).collect();
        Self { all, grams, anchors, short, any_short }
    }

    /// Replaces `found` with the indices of the keywords in `line`, in ascending order.
    pub fn find(&self, line: &[u8], found: &mut Vec<usize>) {
        found.clear();
        let mut rest = line;
        while let Some(&gram) = rest.first_chunk::<GRAM>() {
            let (word, bit) = slot(gram);
            if self.grams[word] & bit != 0 {
                self.compare_at(line, line.len() - rest.len(), word, found);
            }
            rest = &rest[STRIDE..];
        }
        if !self.short.is_empty() && self.any_short.is_match(line) {
            let is_there = |&&keyword: &&usize| memmem::find(line, &self.all[keyword]).is_some();
            found.extend(self.short.iter().filter(is_there));
        }
        found.sort_unstable();
        found.dedup();
    }

    /// Adds the keywords that lie over the gram at `at`.
    #[cold]
    fn compare_at(&self, line: &[u8], at: usize, word: usize, found: &mut Vec<usize>) {
        for &Anchor { keyword, offset, head } in &self.anchors[word] {
            let Some(rest) = at.checked_sub(offset).map(|start| &line[start..]) else { continue };
            if rest.first_chunk() == Some(&head) && rest.starts_with(&self.all[keyword]) {
                found.push(keyword);
            }
        }
    }
}

fn slot(gram: [u8; GRAM]) -> (usize, u64) {
    let hash = u64::from_le_bytes(gram).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS);
    ((hash / 64) as usize, 1 << (hash % 64))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// Two letters make near misses and overlaps common.
        #[test]
        fn it_agrees_with_a_plain_search(
            texts in vec(vec(b'a'..=b'b', 1..24), 1..12),
            pieces in vec((vec(b'a'..=b'b', 0..6), any::<prop::sample::Index>()), 0..4),
        ) {
            let piece = |(gap, pick): &(Vec<u8>, prop::sample::Index)| [&gap[..], &pick.get(&texts)[..]].concat();
            let line: Vec<u8> = pieces.iter().flat_map(piece).collect();
            let mut found = Vec::new();
            Keywords::new(&texts.iter().map(Vec::as_slice).collect::<Vec<_>>()).find(&line, &mut found);
            let is_there = |&index: &usize| memmem::find(&line, &texts[index]).is_some();
            prop_assert_eq!(found, (0..texts.len()).filter(is_there).collect::<Vec<_>>());
        }
    }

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

    #[test]
    fn keywords_that_overlap_or_end_alike_are_all_found() {
        let texts =
            ["CUDA out of memory", "HIP out of memory", "out of memory", "memory", "of mem"];
        let mut found = Vec::new();
        Keywords::new(&texts.map(str::as_bytes)).find(b"HIP out of memory", &mut found);
        assert_eq!(found, [1, 2, 3, 4]);
    }
}
