//! Which span encloses which.
//!
//! Sources give no parents, their clocks are coarse, and a child may outlast its parent. So spans
//! are placed longest first, each under the innermost one that holds its middle: in its own
//! process if possible, else in the processes that started that one.

use std::collections::{BTreeMap, HashMap};

use stagefit_units::StageId;

use crate::span::tidy;
use crate::{Activity, Role, Span, catalogue};

/// Deeper spans become siblings, which bounds both recursion and the time to place a span.
const MAX_DEPTH: usize = 32;

/// Spans in the order of a waterfall: each is followed by those that it encloses.
pub(crate) struct Tree {
    pub(crate) spans: Vec<Span>,
    pub(crate) roots: Vec<usize>,
    pub(crate) children: Vec<Vec<usize>>,
}

/// A process, or all the launcher's work for one stage. Work in one scope is sequential.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Scope {
    stage: Option<(StageId, u32)>,
    role: Role,
    pid: Option<u32>,
}

impl Scope {
    fn of(span: &Span) -> Self {
        let stage = span.stage_id.map(|id| (id, span.replica_id));
        Self { stage, role: span.role, pid: span.pid.filter(|_| span.role == Role::Worker) }
    }

    fn outer(self) -> Option<Self> {
        match self.role {
            Role::Worker => Some(Self { role: Role::Core, pid: None, ..self }),
            Role::Core => Some(Self { role: Role::Launcher, ..self }),
            Role::Launcher => self.stage.map(|_| Self { stage: None, ..self }),
        }
    }
}

/// The spans placed so far, by their scope, their parent within that scope, and their start.
#[derive(Default)]
struct Placed(HashMap<(Scope, Option<usize>), BTreeMap<i64, usize>>);

impl Placed {
    fn insert(&mut self, spans: &[Span], index: usize, parent: Option<usize>) {
        let siblings = self.0.entry((Scope::of(&spans[index]), parent)).or_default();
        siblings.entry(nanoseconds(spans[index].start_s)).or_insert(index);
    }

    fn innermost(
        &self,
        spans: &[Span],
        scope: Scope,
        at_s: f64,
        accepts: impl Fn(&Span) -> bool,
    ) -> Option<usize> {
        let inside = |parent: Option<usize>| {
            let (_, &index) =
                self.0.get(&(scope, parent))?.range(..=nanoseconds(at_s)).next_back()?;
            let span = &spans[index];
            (at_s < span.end_s && span.depth < MAX_DEPTH && accepts(span)).then_some(index)
        };
        std::iter::successors(inside(None), |&parent| inside(Some(parent))).last()
    }
}

impl Tree {
    /// Nests `spans`, and sets their depths and self times.
    pub(crate) fn new(mut spans: Vec<Span>) -> Self {
        spans.sort_by_cached_key(|span| {
            (-nanoseconds(span.dur_s()), span.role, !catalogue::encloses(&span.name))
        });
        let parents = place(&mut spans);

        let mut by_start: Vec<usize> = (0..spans.len()).collect();
        by_start.sort_by(|&a, &b| spans[a].start_s.total_cmp(&spans[b].start_s));
        let (mut roots, mut children) = (Vec::new(), vec![Vec::new(); spans.len()]);
        for index in by_start {
            parents[index].map_or(&mut roots, |parent| &mut children[parent]).push(index);
        }

        let mut tree = Self { spans: Vec::new(), roots: Vec::new(), children: Vec::new() };
        tree.roots = roots.iter().map(|&root| tree.adopt(&spans, &children, root)).collect();
        tree
    }

    /// Appends a span and its descendants, and returns its new index.
    fn adopt(&mut self, spans: &[Span], children: &[Vec<usize>], old: usize) -> usize {
        let new = self.spans.len();
        let self_s = uncovered_s(&spans[old], children[old].iter().map(|&child| &spans[child]));
        self.spans.push(Span { self_s, ..spans[old].clone() });
        self.children.push(Vec::new());
        self.children[new] =
            children[old].iter().map(|&child| self.adopt(spans, children, child)).collect();
        new
    }
}

/// The parent of each of `spans`, which are longest first.
fn place(spans: &mut [Span]) -> Vec<Option<usize>> {
    // Another process's work runs beside a span, not around it.
    let may_be_waiting = |span: &Span| {
        catalogue::phase(&span.name).is_none_or(|phase| phase.own_time == Activity::Unattributed)
    };
    let mut placed = Placed::default();
    let mut parents = Vec::with_capacity(spans.len());
    for index in 0..spans.len() {
        let (scope, at_s) = (Scope::of(&spans[index]), spans[index].middle_s());
        let own = placed.innermost(spans, scope, at_s, |_| true);
        let parent = own.or_else(|| {
            std::iter::successors(scope.outer(), |scope| scope.outer())
                .find_map(|outer| placed.innermost(spans, outer, at_s, may_be_waiting))
        });
        spans[index].depth = parent.map_or(0, |parent| spans[parent].depth + 1);
        placed.insert(spans, index, own);
        parents.push(parent);
    }
    parents
}

/// The time of `span` outside `children`, which are in order of their starts.
fn uncovered_s<'a>(span: &Span, children: impl Iterator<Item = &'a Span>) -> f64 {
    let (mut covered_to_s, mut uncovered_s) = (span.start_s, 0.0);
    for child in children {
        uncovered_s += (child.start_s - covered_to_s).max(0.0);
        covered_to_s = covered_to_s.max(child.end_s);
    }
    tidy(uncovered_s + (span.end_s - covered_to_s).max(0.0))
}

fn nanoseconds(seconds: f64) -> i64 {
    (seconds * 1e9).round() as i64
}
