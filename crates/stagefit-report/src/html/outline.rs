//! A page, cut at its headings.

use maud::{Markup, html};

use super::syntax::blocks;
use crate::page::Block;
use crate::{Line, Page};

/// How the views begin the title of their remedies.
const ADVICE: &str = "What to change";

pub(super) struct Outline<'a> {
    /// The paragraph that every view opens with.
    pub(super) answer: Option<&'a Line>,
    /// The rest, up to the first heading.
    pub(super) lead: &'a [Block],
    pub(super) sections: Vec<Section<'a>>,
}

pub(super) struct Section<'a> {
    title: &'a Line,
    blocks: &'a [Block],
}

impl<'a> Outline<'a> {
    pub(super) fn of(page: &'a Page) -> Self {
        let (answer, rest) = match &page.blocks[..] {
            [Block::Paragraph(answer), rest @ ..] => (Some(answer), rest),
            all => (None, all),
        };
        let mut outline = Self { answer, lead: &[], sections: Vec::new() };
        for stretch in rest.chunk_by(|_, next| !matches!(next, Block::Heading(_))) {
            match stretch {
                [Block::Heading(title), blocks @ ..] => {
                    outline.sections.push(Section { title, blocks });
                }
                lead => outline.lead = lead,
            }
        }
        outline
    }

    /// A list straight after the answer gives its reasons, and stays with it.
    pub(super) fn take_causes(&mut self) -> &'a [Block] {
        let lists = self.lead.iter().take_while(|block| matches!(block, Block::List(_))).count();
        self.lead.split_off(..lists).unwrap_or_default()
    }

    /// A terminal is read from its end, and a report from its top, so the remedies move.
    pub(super) fn take_advice(&mut self) -> Vec<Section<'a>> {
        self.sections.extract_if(.., |section| section.title.plain().starts_with(ADVICE)).collect()
    }

    /// Everything but the answer, with a panel for each section.
    pub(super) fn panels(&self) -> Markup {
        html! {
            @if !self.lead.is_empty() { section.panel { (blocks(self.lead)) } }
            (panels(&self.sections))
        }
    }

    /// The sections as parts of one panel. A chart alone needs no title, and a table is folded
    /// away unless a chart goes with it.
    pub(super) fn parts(&self) -> Markup {
        html! {
            @for section in &self.sections {
                @let has_chart = section.blocks.iter().any(|it| matches!(it, Block::Chart(..)));
                @if matches!(section.blocks, [Block::Chart(..)]) {
                    (blocks(section.blocks))
                } @else if !has_chart && section.blocks.iter().any(|it| matches!(it, Block::Table(_))) {
                    details.fold { summary { (section.title) } (blocks(section.blocks)) }
                } @else {
                    h4 { (section.title) }
                    (blocks(section.blocks))
                }
            }
        }
    }
}

pub(super) fn panels(sections: &[Section]) -> Markup {
    html! {
        @for section in sections { section.panel { h2 { (section.title) } (blocks(section.blocks)) } }
    }
}
