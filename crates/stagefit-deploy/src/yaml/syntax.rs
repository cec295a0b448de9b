//! A file's structure as it is written, with the bytes that each piece covers. Aliases are links,
//! so that the size of their expansion is known before anything is expanded.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, Span, StrInput, Tag};

use crate::{Error, Origin, limits};

#[derive(Debug)]
pub(crate) struct Syntax {
    pub(crate) kind: Kind,
    /// Without the anchor and the tag before it, or the comment after it.
    pub(crate) bytes: Range<usize>,
    pub(crate) line: usize,
    pub(crate) tag: Option<String>,
    /// Whether this is, or is inside, a collection in brackets.
    pub(crate) flow: bool,
    weight: usize,
    height: usize,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Scalar(String, ScalarStyle),
    List(Vec<Rc<Syntax>>),
    Map(Vec<Entry>),
    Alias(Rc<Syntax>),
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) key: Rc<Syntax>,
    pub(crate) value: Rc<Syntax>,
}

impl Entry {
    pub(crate) fn is_merge(&self) -> bool {
        matches!(&self.key.kind, Kind::Scalar(text, ScalarStyle::Plain) if text == "<<")
    }
}

/// The file's one document, if it has any.
pub(crate) fn parse(text: &str, file: &Arc<Path>) -> Result<Option<Rc<Syntax>>, Error> {
    let offsets = (!text.is_ascii()).then(|| text.char_indices().map(|(at, _)| at).collect());
    let events = Parser::new_from_str(text);
    let mut reader = Reader { text, file, events, offsets, anchors: HashMap::new(), line: 1 };
    let mut document = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(document),
            (Event::DocumentStart(_), _) if document.is_some() => {
                return Err(reader.invalid("a second document starts here; remove the `---`"));
            }
            (Event::DocumentStart(_), _) => {
                let first = reader.next()?;
                document = Some(reader.node(first, Context::default())?);
            }
            _ => {}
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    file: &'a Arc<Path>,
    events: Parser<'a, StrInput<'a>>,
    /// The byte at which each character starts, where they differ: the parser counts characters.
    offsets: Option<Vec<usize>>,
    anchors: HashMap<usize, Rc<Syntax>>,
    line: usize,
}

/// What surrounds a node.
#[derive(Clone, Copy, Default)]
struct Context {
    depth: usize,
    flow: bool,
    under_key: bool,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Error> {
        let event = self.events.next_event().unwrap_or(Ok((Event::StreamEnd, Span::default())));
        event.inspect(|(_, span)| self.line = span.start.line()).map_err(|e| self.explain(&e))
    }

    fn node(&mut self, first: (Event, Span), context: Context) -> Result<Rc<Syntax>, Error> {
        let (event, span) = first;
        let line = span.start.line();
        if context.depth > limits::NESTING {
            return Err(Error::TooDeep { at: self.at(line) });
        }
        let mut bytes = self.byte(span.start.index())..self.byte(span.end.index());
        let opens = matches!(event, Event::SequenceStart(..) | Event::MappingStart(..));
        let flow = context.flow || (opens && self.text[bytes.clone()].starts_with(['[', '{']));
        let inner = Context { depth: context.depth + 1, flow, under_key: false };
        let (kind, anchor, tag) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                bytes = self.scalar_bytes(bytes, &text, style);
                (Kind::Scalar(text.into_owned(), style), anchor, tag)
            }
            Event::SequenceStart(anchor, tag) => {
                if context.under_key && !flow {
                    bytes.start = self.first_on_line(bytes.start);
                }
                (Kind::List(self.children(inner, false, &mut bytes)?), anchor, tag)
            }
            Event::MappingStart(anchor, tag) => {
                let mut children = self.children(inner, true, &mut bytes)?.into_iter();
                let entry = || Some(Entry { key: children.next()?, value: children.next()? });
                (Kind::Map(std::iter::from_fn(entry).collect()), anchor, tag)
            }
            Event::Alias(anchor) => match self.anchors.get(&anchor) {
                Some(target) => (Kind::Alias(Rc::clone(target)), 0, None),
                None => return Err(self.invalid("this alias is inside its own anchor")),
            },
            _ => return Err(self.invalid("a value is missing")),
        };
        let (weight, height) = kind.weight_and_height();
        if weight > limits::VALUES {
            return Err(Error::TooManyValues { at: self.at(line) });
        } else if context.depth + height > limits::NESTING {
            return Err(Error::TooDeep { at: self.at(line) });
        }
        let tag = tag.as_deref().map(tag_name);
        let node = Rc::new(Syntax { kind, bytes, line, tag, flow, weight, height });
        if anchor != 0 {
            self.anchors.insert(anchor, Rc::clone(&node));
        }
        Ok(node)
    }

    /// Reads to the end of a collection, and extends `bytes` over it.
    fn children(
        &mut self,
        context: Context,
        in_pairs: bool,
        bytes: &mut Range<usize>,
    ) -> Result<Vec<Rc<Syntax>>, Error> {
        let mut children: Vec<Rc<Syntax>> = Vec::new();
        loop {
            let (event, span) = self.next()?;
            if matches!(event, Event::SequenceEnd | Event::MappingEnd) {
                let closer = self.byte(span.start.index());
                if self.text[bytes.start..].starts_with(['[', '{']) && context.flow {
                    bytes.end = self.text.ceil_char_boundary(closer + 1);
                }
                return Ok(children);
            }
            let under_key = in_pairs && children.len() % 2 == 1;
            let mut child = self.node((event, span), Context { under_key, ..context })?;
            if under_key && child.bytes.is_empty() {
                // The parser puts a missing value at the next token. It belongs after the colon.
                let after_colon = self.after_colon(bytes.end);
                if let Some(missing) = Rc::get_mut(&mut child) {
                    missing.bytes = after_colon..after_colon;
                }
            }
            bytes.end = child.bytes.end.max(bytes.start);
            children.push(child);
        }
    }

    fn scalar_bytes(&self, span: Range<usize>, text: &str, style: ScalarStyle) -> Range<usize> {
        let written = &self.text[span.clone()];
        match style {
            ScalarStyle::Plain if text.is_empty() => span.start..span.start,
            ScalarStyle::Plain | ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted => {
                span.start..span.start + quoted_length(written, style).unwrap_or(written.len())
            }
            ScalarStyle::Literal | ScalarStyle::Folded => {
                // The span leaves out the `|` or `>`, and takes in the blank lines that follow.
                let before = &self.text[..span.start];
                let header = if text.trim().is_empty() && written.starts_with(['|', '>']) {
                    span.start
                } else {
                    before.rfind(['|', '>']).unwrap_or(span.start)
                };
                header..self.text[..span.end].trim_end().len().max(header)
            }
        }
    }

    fn after_colon(&self, key_end: usize) -> usize {
        let rest = self.text[key_end..].trim_start_matches([' ', '\t']);
        rest.strip_prefix(':').map_or(key_end, |rest| self.text.len() - rest.len())
    }

    fn first_on_line(&self, byte: usize) -> usize {
        let line = &self.text[line_start(self.text, byte)..];
        self.text.len() - line.trim_start_matches(' ').len()
    }

    fn byte(&self, character: usize) -> usize {
        match &self.offsets {
            Some(offsets) => offsets.get(character).copied().unwrap_or(self.text.len()),
            None => character.min(self.text.len()),
        }
    }

    fn at(&self, line: usize) -> Origin {
        Origin { file: Arc::clone(self.file), line }
    }

    fn invalid(&self, problem: &str) -> Error {
        Error::Syntax { at: self.at(self.line), problem: problem.to_owned() }
    }

    fn explain(&self, error: &ScanError) -> Error {
        let line = error.marker().line();
        // The parser may notice a tab only on the line after it.
        let near = self.text.lines().zip(1..).take(line + 1).skip(line.saturating_sub(2));
        let mut tabbed = near.filter(|(text, _)| text.trim_start_matches(' ').starts_with('\t'));
        if let Some((_, line)) = tabbed.next() {
            Error::Tab { at: self.at(line) }
        } else if error.info().starts_with("tab") || error.info().contains(" tab") {
            Error::Tab { at: self.at(line) }
        } else if error.info().contains("recursion limit") {
            Error::TooDeep { at: self.at(line) }
        } else {
            let problem = format!("{} (column {})", error.info(), error.marker().col() + 1);
            Error::Syntax { at: self.at(line), problem }
        }
    }
}

impl Kind {
    fn weight_and_height(&self) -> (usize, usize) {
        let add = |(weight, height): (usize, usize), child: &Rc<Syntax>| {
            (weight.saturating_add(child.weight), height.max(child.height + 1))
        };
        match self {
            Self::Scalar(text, _) => (limits::text_weight(text), 0),
            Self::Alias(target) => (target.weight, target.height),
            Self::List(items) => items.iter().fold((1, 0), add),
            Self::Map(entries) => entries.iter().flat_map(|e| [&e.key, &e.value]).fold((1, 0), add),
        }
    }
}

pub(crate) fn line_start(text: &str, byte: usize) -> usize {
    text[..byte].rfind(['\n', '\r']).map_or(0, |at| at + 1)
}

/// The length of the quoted scalar that `written` starts with.
fn quoted_length(written: &str, style: ScalarStyle) -> Option<usize> {
    let bytes = written.as_bytes();
    let mut at = 1;
    loop {
        at += match (style, *bytes.get(at)?) {
            (ScalarStyle::Plain, _) => return None,
            (ScalarStyle::DoubleQuoted, b'\\') => 2,
            (ScalarStyle::SingleQuoted, b'\'') if bytes.get(at + 1) == Some(&b'\'') => 2,
            (ScalarStyle::DoubleQuoted, b'"') | (ScalarStyle::SingleQuoted, b'\'') => {
                return Some(at + 1);
            }
            _ => 1,
        };
    }
}

fn tag_name(tag: &Tag) -> String {
    let handle = if tag.is_yaml_core_schema() { "!!" } else { &tag.handle };
    format!("{handle}{}", tag.suffix)
}
