//! One pass over a log, which keeps only the lines that the tables know.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::clock::Clock;
use super::header::Header;
use super::lines::{self, Line};
use super::process::{Kind, Processes};
use super::tables::{FaultRule, LineRule, TABLES};
use super::template::{self, Values};

/// Further lines of one spelling are passed over, which bounds memory.
const MAX_PER_RULE: usize = 256;

const MAX_MESSAGE_CHARS: usize = 500;

/// Marks that come late in a start, of which every version prints at least one.
const BUILT: [&str; 4] = ["pool_planned", "engine_ready", "pipeline_ready", "listening"];

/// Colour codes: raw, as a pager, JSON or syslog escapes them, and as a paste leaves them.
static COLOUR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)(\x1b|\^\[|\\u001b|#033|\xef\xbf\xbd)\[[0-9;]*[mK]|\[[0-9;]+m")
        .expect("it is valid")
});

/// What precedes a message that a traceback only quotes from the source.
static QUOTED_SOURCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)   (raise |except |assert |f?["'])"#).expect("it is valid")
});

/// A line that a rule matched.
#[derive(Debug)]
pub(super) struct Hit<R: 'static> {
    pub(super) rule: &'static R,
    pub(super) values: Values,
    pub(super) process: usize,
    pub(super) line: u64,
    pub(super) at_s: f64,
}

impl<R> Hit<R> {
    pub(super) fn number(&self, name: &str) -> Option<f64> {
        template::number(&self.values.iter().find(|(own, _)| *own == name)?.1)
    }

    /// The stage that the line itself names.
    pub(super) fn stage(&self) -> Option<u32> {
        self.number("stage").map(|id| id as u32)
    }
}

pub(super) type Event = Hit<LineRule>;

#[derive(Debug)]
pub(super) struct Fault {
    pub(super) hit: Hit<FaultRule>,
    pub(super) message: String,
}

/// What a log holds about one start.
#[derive(Debug, Default)]
pub(super) struct Start {
    pub(super) events: Vec<Event>,
    pub(super) faults: Vec<Fault>,
    pub(super) processes: Processes,
    pub(super) clock: Clock,
    /// The line that opened it; 0 for a log's first start.
    pub(super) first_line: u64,
    pub(super) not_utf8: bool,
    pub(super) overflowed: bool,
    ready: bool,
    hits_per_rule: BTreeMap<usize, usize>,
}

/// The start numbered `wanted` or else the last, and how many there are. `line_times` replaces the
/// stamps unless it is empty.
pub(super) fn scan(
    log: impl Read,
    wanted: Option<usize>,
    line_times: &[(u64, f64)],
) -> io::Result<(Start, usize)> {
    let mut scanner = Scanner { line_times, ..Scanner::default() };
    let (mut chosen, mut count) = (None, 1);
    lines::for_each(log, |line| {
        if scanner.opens_another(line.text) {
            let over = std::mem::take(&mut scanner.start);
            chosen = chosen.take().or((wanted == Some(count)).then_some(over));
            scanner.start.first_line = line.number;
            count += 1;
        }
        if !scanner.start.ready && !line.text.is_empty() {
            scanner.read(line);
        }
    })?;
    Ok((chosen.unwrap_or(scanner.start), count))
}

#[derive(Default)]
struct Scanner<'a> {
    start: Start,
    line_times: &'a [(u64, f64)],
    /// The rules whose keywords are in the present line.
    candidates: Vec<usize>,
}

impl Scanner<'_> {
    /// Finds the line's keywords, and says whether it opens another start. Once a start is ready,
    /// nothing else is looked for.
    fn opens_another(&mut self, line: &[u8]) -> bool {
        if self.start.ready {
            TABLES.openers.find(line, &mut self.candidates);
            if self.candidates.is_empty() {
                return false;
            }
        }
        TABLES.keywords.find(line, &mut self.candidates);
        let mut rules = self.candidates.iter().filter_map(|&index| TABLES.lines.get(index));
        rules.any(|rule| rule.opens && self.start.is_over_at(rule))
            && Header::of(line).prefix().stage.is_none()
    }

    fn read(&mut self, line: &Line) {
        let header = Header::of(line.text);
        let at_s = match self.indexed_time(line) {
            Some(at_s) => self.start.clock.advance(at_s),
            None => self.start.clock.read(&header),
        };
        let process = self.start.processes.identify(header.prefix(), at_s);
        self.start.not_utf8 |= !line.text.is_ascii() && str::from_utf8(line.text).is_err();

        if !self.candidates.is_empty() {
            let text = COLOUR.replace_all(line.text, &b""[..]);
            let seen = Seen { text, header, process, line: line.number, at_s };
            self.start.apply(&self.candidates, &seen);
        }
        let mut own = self.start.events.iter().rev().take_while(|event| event.line == line.number);
        if !own.any(|event| event.rule.marks("idle")) {
            self.start.processes.note_activity(process, at_s);
        }
    }

    fn indexed_time(&self, line: &Line) -> Option<f64> {
        let next = self.line_times.partition_point(|&(offset, _)| offset < line.end);
        self.line_times.get(next).or(self.line_times.last()).map(|&(_, at_s)| at_s)
    }
}

/// A line that holds a keyword.
struct Seen<'a> {
    text: Cow<'a, [u8]>,
    header: Header<'a>,
    process: usize,
    line: u64,
    at_s: f64,
}

impl Seen<'_> {
    fn hit<R>(&self, rule: &'static R, values: Values) -> Hit<R> {
        Hit { rule, values, process: self.process, line: self.line, at_s: self.at_s }
    }

    /// The first of `rules` that applies, and the message from the first word that any matches.
    fn fault(&self, rules: impl Iterator<Item = &'static FaultRule>) -> Option<Fault> {
        let below_error = self.header.is_below_error();
        let mut matches = rules
            .filter(|rule| rule.warning || !below_error)
            .filter_map(|rule| Some((rule, rule.line.read(&self.text)?)));
        let (rule, (at, values)) = matches.next()?;
        let at = matches.map(|(_, (at, _))| at).fold(at, usize::min);
        let message = self.message_at(at);
        let excused = rule.unless.as_ref().is_some_and(|text| message.contains(text));
        let quoted = QUOTED_SOURCE.is_match(&self.text[..at]);
        (!excused && !quoted).then(|| Fault { hit: self.hit(rule, values), message })
    }

    /// The line without its prefixes, where `at` is inside the message.
    fn message_at(&self, at: usize) -> String {
        static PREFIXES: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?-u)\.py:\d+\]|pid=[^)]*\)|\[rank\d+\]:|"log":"| \| |std(out|err) [FP] |\dZ\]? "#)
                .expect("it is valid")
        });
        let start = PREFIXES.find_iter(&self.text[..at]).last().map_or(0, |prefix| prefix.end());
        let message = String::from_utf8_lossy(&self.text[start..]);
        let message = message.split(r#"\n","stream":"#).next().unwrap_or_default().trim();
        match message.char_indices().nth(MAX_MESSAGE_CHARS) {
            Some((end, _)) => format!("{}…", &message[..end]),
            None => message.to_owned(),
        }
    }
}

impl Start {
    fn is_over_at(&self, opener: &LineRule) -> bool {
        let repeats = || self.events.iter().any(|event| std::ptr::eq(event.rule, opener));
        let progressed = || !self.faults.is_empty() || self.events.iter().any(|e| !e.rule.launcher);
        self.has("ready") || (repeats() && progressed())
    }

    fn apply(&mut self, candidates: &[usize], seen: &Seen) {
        let tables = &*TABLES;
        let (lines, faults) =
            candidates.split_at(candidates.partition_point(|&i| i < tables.lines.len()));
        let in_stage = matches!(self.processes.all[seen.process].kind, Kind::Core | Kind::Worker);
        for &index in lines {
            let rule = &tables.lines[index];
            if (rule.launcher && in_stage) || !self.has_room(index) {
                continue;
            }
            if let Some((_, values)) = rule.line.read(&seen.text) {
                self.follow_readiness(rule);
                self.events.push(seen.hit(rule, values));
                *self.hits_per_rule.entry(index).or_default() += 1;
            }
        }
        if let Some(&first) = faults.first().filter(|&&first| self.has_room(first))
            && let Some(fault) =
                seen.fault(faults.iter().map(|i| &tables.faults[i - tables.lines.len()]))
        {
            self.faults.push(fault);
            *self.hits_per_rule.entry(first).or_default() += 1;
        }
    }

    /// Any program built on uvicorn prints the line that marks a server ready, and may share the
    /// log. Until the engine is seen to be built, further work of the engine takes the mark back.
    fn follow_readiness(&mut self, rule: &LineRule) {
        if rule.marks("ready") {
            self.ready = BUILT.iter().any(|mark| self.has(mark));
        } else if !rule.launcher && (rule.took.is_some() || !rule.marks.is_empty()) {
            self.events.retain(|event| !event.rule.marks("ready"));
        }
    }

    fn has_room(&mut self, rule: usize) -> bool {
        let full = self.hits_per_rule.get(&rule).is_some_and(|&hits| hits >= MAX_PER_RULE);
        self.overflowed |= full && TABLES.lines.get(rule).is_some_and(|rule| rule.took.is_some());
        !full
    }

    pub(super) fn retime(&mut self, change: impl Fn(f64) -> f64) {
        let events = self.events.iter_mut().map(|event| &mut event.at_s);
        let faults = self.faults.iter_mut().map(|fault| &mut fault.hit.at_s);
        let processes = self.processes.all.iter_mut();
        let processes =
            processes.flat_map(|p| p.server_active_s.iter_mut().chain([&mut p.first_s]));
        for at_s in events.chain(faults).chain(processes) {
            *at_s = change(*at_s);
        }
    }

    pub(super) fn marked<'a>(
        &'a self,
        mark: &'a str,
    ) -> impl DoubleEndedIterator<Item = &'a Event> {
        self.events.iter().filter(move |event| event.rule.marks(mark))
    }

    pub(super) fn has(&self, mark: &str) -> bool {
        self.marked(mark).next().is_some()
    }
}
