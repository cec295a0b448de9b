use super::{Block, Line, Page, Table, Tone};

impl Page {
    /// The page as GitHub-flavoured Markdown.
    pub fn to_markdown(&self) -> String {
        let blocks = self.blocks.iter().map(|block| match block {
            Block::Heading(title) => format!("### {}\n", escaped(&title.plain())),
            Block::Paragraph(text) => prose(text) + "\n",
            Block::List(items) => {
                items.iter().map(|item| ["- ", &prose(item), "\n"].concat()).collect()
            }
            Block::Table(table) => pipe_table(table),
            Block::Drawing(lines) | Block::Chart(lines, _) => fenced(lines),
        });
        blocks.collect::<Vec<_>>().join("\n")
    }
}

fn pipe_table(table: &Table) -> String {
    let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut text = row(table.columns.iter().map(|column| inline(&column.title)).collect());
    text.extend(table.columns.iter().map(|column| if column.numeric { "|---:" } else { "|---" }));
    text.push_str("|\n");
    text.extend(table.rows.iter().map(|cells| row(cells.iter().map(inline).collect())));
    text
}

fn fenced(lines: &[Line]) -> String {
    let body: String = lines.iter().map(|line| line.plain() + "\n").collect();
    let longest_run = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{body}{fence}\n")
}

/// Text at the start of a line, where indentation begins code, and a dash or a number a list.
fn prose(line: &Line) -> String {
    let mut text = inline(line).trim_start().to_owned();
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = text.len() - rest.len();
    let markers: &[&str] = if digits > 0 { &[". ", ") "] } else { &["-", "+"] };
    if markers.iter().any(|marker| rest.starts_with(marker)) {
        text.insert(digits, '\\');
    }
    text
}

fn inline(line: &Line) -> String {
    let spans = line.0.iter().map(|span| match (span.tone, span.text.trim()) {
        (Tone::Strong | Tone::Bad, word) if !word.is_empty() && word == span.text => {
            format!("**{}**", escaped(word))
        }
        _ => escaped(&span.text),
    });
    spans.collect()
}

fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let inside_word = || {
            text[..at].ends_with(char::is_alphanumeric)
                && text[at + 1..].starts_with(char::is_alphanumeric)
        };
        if "\\`*[]<>|~&#$".contains(c) || (c == '_' && !inside_word()) {
            out.push('\\');
        }
        out.push(c);
    }
    out
}
