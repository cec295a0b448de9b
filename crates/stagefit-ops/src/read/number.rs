//! Numbers as the profiler, pandas and spreadsheets write them.

/// More nanoseconds than any clock holds.
const LARGEST: f64 = 1e19;
/// Separators that only ever group thousands.
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

#[derive(Debug, PartialEq)]
pub(super) enum Number {
    /// Blank, or a stand-in such as `-` or `nan`.
    Absent,
    Exact(f64),
    /// In scientific notation, with too few digits to be sure of the last.
    Rounded(f64),
    /// Digits with no single reading.
    Unclear,
}

pub(super) fn parse(text: &str, delimiter: u8) -> Number {
    if !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return Number::Absent;
    }
    let text = text.trim();
    // `1.234` may be a fraction or a thousand, and so may `1,234` where commas are not taken.
    let lone_mark = |mark| is_grouped(text, &[mark]) && text.matches(mark).count() == 1;
    if lone_mark('.') || (delimiter != b',' && lone_mark(',')) {
        return Number::Unclear;
    }
    plain(text).or_else(|| plain(&without_formatting(text)?)).unwrap_or(Number::Unclear)
}

fn plain(text: &str) -> Option<Number> {
    let value: f64 = text.parse().ok()?;
    let lacks_digits = |(mantissa, _): (&str, &str)| {
        let digits = mantissa.bytes().filter(u8::is_ascii_digit).count();
        value.abs().log10() >= digits as f64
    };
    Some(if value.abs() > LARGEST {
        Number::Absent
    } else if text.split_once(['e', 'E']).is_some_and(lacks_digits) {
        Number::Rounded(value)
    } else {
        Number::Exact(value)
    })
}

/// The text without thousands separators, and with a point for a decimal comma.
fn without_formatting(text: &str) -> Option<String> {
    let ungrouped = |text: &str| {
        let mut marks = [&GROUP_MARKS[..], &[','], &['.']].into_iter();
        let marks = marks.find(|marks| is_grouped(text, marks));
        marks.map(|marks| text.replace(marks, ""))
    };
    ungrouped(text).or_else(|| {
        let (whole, fraction) = text.rsplit_once(['.', ','])?;
        Some(format!("{}.{fraction}", ungrouped(whole).as_deref().unwrap_or(whole)))
    })
}

/// Whether `text` is a whole number with one of `marks` between each three digits.
fn is_grouped(text: &str, marks: &[char]) -> bool {
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    text.trim_start_matches(['-', '+']).split_once(marks).is_some_and(|(first, rest)| {
        matches!(first.len(), 1..=3)
            && digits(first)
            && !first.starts_with('0')
            && rest.split(marks).all(|group| group.len() == 3 && digits(group))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formatting_with_one_reading_is_undone() {
        for text in ["1234567", "1234567.0", "1,234,567", "1.234.567,00", "1 234 567", "1234567,0"]
        {
            assert_eq!(parse(text, b';'), Number::Exact(1_234_567.0), "{text}");
        }
        assert_eq!(parse("-1,234", b','), Number::Exact(-1234.0));
        assert_eq!(parse("1.234e3", b','), Number::Exact(1234.0));
    }

    #[test]
    fn nothing_is_guessed() {
        for text in ["1.234", "1,234", "12 us", "1,23,4"] {
            assert_eq!(parse(text, b';'), Number::Unclear, "{text}");
        }
        for text in ["", "-", "nan", "inf", "1e400"] {
            assert_eq!(parse(text, b','), Number::Absent, "{text}");
        }
        assert_eq!(parse("1,47E+08", b';'), Number::Rounded(1.47e8));
    }
}
