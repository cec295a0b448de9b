//! The layout that every output format shares.

mod bars;
mod csv;
mod markdown;
mod terminal;
mod text;

pub(crate) use bars::{Bar, Bars, Fill, Scale};
pub use text::{Line, Span, Tone};

/// A result laid out as headings, paragraphs, lists, tables and drawings.
#[derive(Clone, Debug, Default)]
pub struct Page {
    pub(crate) blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub(crate) enum Block {
    Heading(Line),
    Paragraph(Line),
    List(Vec<Line>),
    Table(Table),
    Drawing(Vec<Line>),
    Chart(Vec<Line>, Bars),
}

impl Page {
    /// An empty page.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the title of what follows.
    pub fn heading(&mut self, title: impl Into<Line>) -> &mut Self {
        self.push(Block::Heading(title.into()))
    }

    /// Adds prose, which a terminal wraps.
    pub fn paragraph(&mut self, text: impl Into<Line>) -> &mut Self {
        self.push(Block::Paragraph(text.into()))
    }

    /// Adds a bulleted list, unless it is empty.
    pub fn list<L: Into<Line>>(&mut self, items: impl IntoIterator<Item = L>) -> &mut Self {
        let items: Vec<Line> = items.into_iter().map(Into::into).collect();
        if items.is_empty() { self } else { self.push(Block::List(items)) }
    }

    /// Adds a heading and a list under it, unless the list is empty.
    pub(crate) fn titled_list<L: Into<Line>>(
        &mut self,
        title: &str,
        items: impl IntoIterator<Item = L>,
    ) -> &mut Self {
        let mut items = items.into_iter().peekable();
        if items.peek().is_some() { self.heading(title).list(items) } else { self }
    }

    /// Adds a table.
    pub fn table(&mut self, table: Table) -> &mut Self {
        self.push(Block::Table(table))
    }

    /// Adds lines that keep their spacing and are never wrapped: bars, diffs and commands.
    pub fn drawing<L: Into<Line>>(&mut self, lines: impl IntoIterator<Item = L>) -> &mut Self {
        self.push(Block::Drawing(lines.into_iter().map(Into::into).collect()))
    }

    /// Adds a drawing in characters, and the bars that take its place in HTML.
    pub(crate) fn chart(&mut self, lines: impl IntoIterator<Item = Line>, bars: Bars) -> &mut Self {
        self.push(Block::Chart(lines.into_iter().collect(), bars))
    }

    /// Adds everything on `other`.
    pub fn append(&mut self, other: Self) -> &mut Self {
        self.blocks.extend(other.blocks);
        self
    }

    fn push(&mut self, block: Block) -> &mut Self {
        self.blocks.push(block);
        self
    }
}

/// Columns and rows. Declare the columns first, then add rows.
#[derive(Clone, Debug, Default)]
pub struct Table {
    pub(crate) columns: Vec<Column>,
    pub(crate) rows: Vec<Vec<Line>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub(crate) title: Line,
    pub(crate) numeric: bool,
}

impl Table {
    /// A table without columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a column of text, aligned left.
    #[must_use]
    pub fn text(mut self, title: impl Into<Line>) -> Self {
        self.columns.push(Column { title: title.into(), numeric: false });
        self
    }

    /// Adds a column of figures, aligned right.
    #[must_use]
    pub fn number(mut self, title: impl Into<Line>) -> Self {
        self.columns.push(Column { title: title.into(), numeric: true });
        self
    }

    /// Adds a row. Missing cells at its end are empty.
    pub fn row<L: Into<Line>>(&mut self, cells: impl IntoIterator<Item = L>) {
        let mut cells: Vec<Line> = cells.into_iter().map(Into::into).collect();
        cells.resize(self.columns.len(), Line::default());
        self.rows.push(cells);
    }
}

/// The cells of a [`Table::row`], which may be of different types.
macro_rules! cells {
    ($($cell:expr),* $(,)?) => { [$($crate::Line::from($cell)),*] };
}

pub(crate) use cells;

#[cfg(test)]
mod tests {
    use super::*;

    fn hostile_table() -> Table {
        let mut table = Table::new().text("label").number("time");
        table.row(["=cmd|<b>\u{1b}[2J*x*", "-1.5"]);
        table
    }

    #[test]
    fn users_text_stays_text_in_every_format() {
        let mut page = Page::new();
        page.table(hostile_table());
        assert!(page.to_terminal(80).contains("=cmd|<b>\u{fffd}[2J*x*"));
        assert!(page.to_markdown().contains("=cmd\\|\\<b\\>\u{fffd}\\[2J\\*x\\*"));
        assert_eq!(hostile_table().to_csv(), "label,time\n'=cmd|<b>\u{fffd}[2J*x*,-1.5\n");
    }

    #[test]
    fn a_drawing_cannot_close_its_own_fence() {
        assert_eq!(Page::new().drawing(["```"]).to_markdown(), "````text\n```\n````\n");
    }

    #[test]
    fn users_text_cannot_begin_a_block() {
        let markdown = Page::new().list(["    - a", "12. b", "1.5 s"]).to_markdown();
        assert_eq!(markdown, "- \\- a\n- 12\\. b\n- 1.5 s\n");
    }

    #[test]
    fn underscores_inside_names_are_left_alone() {
        assert_eq!(Page::new().paragraph("init_s _x_").to_markdown(), "init_s \\_x\\_\n");
    }
}
