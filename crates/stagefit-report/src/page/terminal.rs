use anstyle::{AnsiColor, Style};
use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{self, Alignment, Padding};

use super::{Block, Line, Page, Table, Tone};

const SERIES: [AnsiColor; 6] = [
    AnsiColor::Blue,
    AnsiColor::Magenta,
    AnsiColor::Yellow,
    AnsiColor::Cyan,
    AnsiColor::Green,
    AnsiColor::Red,
];

impl Page {
    /// The page with ANSI colours, its prose wrapped at `width`.
    pub fn to_terminal(&self, width: usize) -> String {
        let prose = textwrap::Options::new(width)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let item = prose.clone().initial_indent("- ").subsequent_indent("  ");
        let mut lines = Vec::new();
        let mut follows_heading = true;
        for block in &self.blocks {
            if !follows_heading {
                lines.push(String::new());
            }
            follows_heading = matches!(block, Block::Heading(_));
            match block {
                Block::Heading(title) => lines.push(coloured(title, Style::new().bold())),
                Block::Paragraph(text) => {
                    lines.push(textwrap::fill(&plain_or_coloured(text), &prose))
                }
                Block::List(items) => {
                    lines.extend(
                        items.iter().map(|text| textwrap::fill(&plain_or_coloured(text), &item)),
                    );
                }
                Block::Table(table) => {
                    lines.extend(grid(table).lines().map(|row| row.trim_end().to_owned()))
                }
                Block::Drawing(drawn) | Block::Chart(drawn, _) => {
                    lines.extend(drawn.iter().map(plain_or_coloured))
                }
            }
        }
        lines.into_iter().map(|line| line + "\n").collect()
    }
}

fn grid(table: &Table) -> String {
    let mut builder = Builder::new();
    builder.push_record(
        table.columns.iter().map(|column| coloured(&column.title, Style::new().underline())),
    );
    for row in &table.rows {
        builder.push_record(row.iter().map(plain_or_coloured));
    }
    let mut grid = builder.build();
    grid.with(settings::Style::empty()).with(Padding::new(0, 2, 0, 0));
    for (index, _) in table.columns.iter().enumerate().filter(|(_, column)| column.numeric) {
        grid.modify(Columns::one(index), Alignment::right());
    }
    grid.to_string()
}

fn plain_or_coloured(line: &Line) -> String {
    coloured(line, Style::new())
}

fn coloured(line: &Line, base: Style) -> String {
    let spans = line.0.iter().map(|span| {
        let style = match span.tone {
            Tone::Plain => base,
            Tone::Strong => base.bold(),
            Tone::Faint => base.dimmed(),
            Tone::Good => AnsiColor::Green.on_default().bold(),
            Tone::Caution => AnsiColor::Yellow.on_default().bold(),
            Tone::Bad => AnsiColor::Red.on_default().bold(),
            Tone::Series(index) => SERIES[index % SERIES.len()].on_default(),
        };
        format!("{style}{}{style:#}", span.text)
    });
    spans.collect::<Vec<_>>().concat()
}
