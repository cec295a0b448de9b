//! [`Bars`] as a grid of labels, SVG tracks and figures.

use maud::{Markup, Render, html};

use super::axis::Axis;
use super::syntax::class;
use crate::page::{Bar, Bars, Fill};

/// The narrowest piece that is drawn, in percent; a bar's only piece is widened to it.
const LEAST_WIDTH: f64 = 0.15;
const MOST_DEPTH: usize = 6;

impl Render for Bars {
    fn render(&self) -> Markup {
        let ends = self.rows.iter().flat_map(|bar| bar.pieces.iter().map(|piece| piece.to));
        let marks = self.rows.iter().flat_map(|bar| bar.marks.iter().copied());
        let axis = Axis::new(self.scale, ends.chain(marks).chain(self.limit));
        html! {
            figure {
                .bars {
                    @for bar in &self.rows {
                        .label style=[(bar.depth > 0).then(|| format!("--depth:{}", bar.depth.min(MOST_DEPTH)))] {
                            (bar.label)
                        }
                        (track(bar, axis, self.limit))
                        .figure { (bar.figure) }
                    }
                    svg.ruler aria-hidden="true" { (ruler(axis, "1.1em")) }
                }
                (legend(&self.legend))
                @if !self.caption.is_empty() { figcaption { (self.caption) } }
            }
        }
    }
}

fn track(bar: &Bar, axis: Axis, limit: Option<f64>) -> Markup {
    html! {
        svg.track role="img" aria-label={ (bar.label.plain()) ": " (bar.figure) } {
            @for piece in &bar.pieces {
                @let from = axis.place(piece.from);
                @let width = axis.place(piece.to) - from;
                @if width >= LEAST_WIDTH || bar.pieces.len() == 1 {
                    rect.(fill(piece.fill)) x={ (from) "%" } width=(format!("{:.2}%", width.max(LEAST_WIDTH))) height="100%" rx="2" {
                        title { (piece.name) ": " (axis.show(piece.to - piece.from)) }
                    }
                }
            }
            @for &mark in &bar.marks { circle cx={ (axis.place(mark)) "%" } cy="50%" r="3" {} }
            @if let Some(limit) = limit { (upright("limit", axis.place(limit))) }
        }
    }
}

/// The labels of a level axis, with their baseline at `y`.
pub(super) fn ruler(axis: Axis, y: &str) -> Markup {
    html! {
        @for (place, label) in axis.ticks() {
            @let anchor = match place { ..1.0 => "start", 95.0.. => "end", _ => "middle" };
            text x={ (place) "%" } y=(y) text-anchor=(anchor) { (label) }
        }
    }
}

pub(super) fn upright(class: &str, place: f64) -> Markup {
    html! { line.(class) x1={ (place) "%" } x2={ (place) "%" } y1="0" y2="100%" {} }
}

pub(super) fn legend(keys: &[(Fill, String)]) -> Markup {
    html! {
        @if !keys.is_empty() {
            .legend { @for (look, name) in keys { span { i.(fill(*look)) {} (name) } } }
        }
    }
}

fn fill(fill: Fill) -> String {
    match fill {
        Fill::Solid(tone) => class(tone).to_owned(),
        Fill::Pale(tone) => format!("{} pale", class(tone)),
    }
}
