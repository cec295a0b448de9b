//! Where the columns are. Versions of the profiler add and move them, so they are found by title.

use csv::ByteRecord;

use crate::ErrorKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Column {
    OpCode,
    OpType,
    Device,
    Kernel,
    Gap,
    HostStart,
    SubDevice,
}

impl Column {
    /// In the order of declaration.
    const ALL: [Self; 7] = [
        Self::OpCode,
        Self::OpType,
        Self::Device,
        Self::Kernel,
        Self::Gap,
        Self::HostStart,
        Self::SubDevice,
    ];
    const REQUIRED: [Self; 4] = [Self::OpCode, Self::OpType, Self::Device, Self::Kernel];

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::OpCode => "OP CODE",
            Self::OpType => "OP TYPE",
            Self::Device => "DEVICE ID",
            Self::Kernel => "DEVICE KERNEL DURATION [ns]",
            Self::Gap => "OP TO OP LATENCY [ns]",
            Self::HostStart => "HOST START TS",
            Self::SubDevice => "SUB DEVICE ID",
        }
    }

    /// Case, spacing and punctuation do not matter.
    fn is_titled(self, cell: &[u8]) -> bool {
        fn letters(text: &[u8]) -> impl Iterator<Item = u8> {
            text.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase)
        }
        letters(cell).eq(letters(self.title().as_bytes()))
    }
}

#[derive(Debug)]
pub(super) struct Header {
    pub(super) delimiter: u8,
    /// The number of columns, up to the last that has a title.
    pub(super) width: usize,
    places: [Option<usize>; Column::ALL.len()],
}

impl Header {
    /// The header that `record` is, if it has any of a report's titles.
    pub(super) fn recognise(record: &ByteRecord, delimiter: u8) -> Option<Self> {
        let places =
            Column::ALL.map(|column| record.iter().position(|cell| column.is_titled(cell)));
        let untitled = record.iter().rev().take_while(|cell| super::is_blank(cell)).count();
        let width = record.len() - untitled;
        places.iter().any(Option::is_some).then_some(Self { delimiter, width, places })
    }

    pub(super) fn check(&self) -> Result<(), ErrorKind> {
        let missing = Column::REQUIRED.into_iter().filter(|&column| !self.has(column));
        let columns: Vec<_> = missing.map(Column::title).collect();
        if columns.is_empty() { Ok(()) } else { Err(ErrorKind::MissingColumns { columns }) }
    }

    pub(super) fn has(&self, column: Column) -> bool {
        self.places[column as usize].is_some()
    }

    pub(super) fn ends_with_a_time(&self) -> bool {
        let last = Some(self.width - 1);
        [Column::Kernel, Column::Gap].iter().any(|&column| self.places[column as usize] == last)
    }

    /// Empty where the report has no such column, or the row ends before it.
    pub(super) fn cell<'r>(&self, record: &'r ByteRecord, column: Column) -> &'r [u8] {
        let cell = self.places[column as usize].and_then(|place| record.get(place));
        cell.unwrap_or_default().trim_ascii()
    }
}
