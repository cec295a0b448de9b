//! Views for `stagefit deploy`.

mod edit;
mod origins;
mod stages;

pub use edit::{proposed, saved};
pub use origins::origins;
pub use stages::stages;

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `text`, cut to `width` characters. The JSON has it whole.
fn clipped(text: &str, width: usize) -> String {
    if text.chars().count() <= width {
        return text.to_owned();
    }
    text.chars().take(width - 1).chain(['…']).collect()
}
