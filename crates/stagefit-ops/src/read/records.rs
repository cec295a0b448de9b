//! The records of a report, in bounded memory.

use std::io::{self, Cursor, Read};

use csv::ByteRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::header::Header;
use super::is_blank;
use crate::ErrorKind;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The header must end within this many bytes. Real ones take 3 KiB.
const OPENING: u64 = 256 << 10;
/// Room for a title or notes above the header.
const MOST_ROWS_ABOVE: usize = 20;
const LONGEST_ROW: usize = 16 << 20;

pub(super) struct Records<'a> {
    reader: csv::Reader<Metered<'a>>,
    row: u32,
}

impl<'a> Records<'a> {
    pub(super) fn after_header(source: impl Read + 'a) -> Result<(Header, Self), ErrorKind> {
        let mut text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        let mut opening = Vec::new();
        text.by_ref().take(OPENING).read_to_end(&mut opening).map_err(ErrorKind::Unreadable)?;
        if is_blank(&opening) {
            return Err(ErrorKind::EmptyFile);
        }
        let found = DELIMITERS.into_iter().find_map(|delimiter| find_header(&opening, delimiter));
        let (header, end) = found.ok_or(ErrorKind::NoHeader)?;
        header.check()?;

        let mut opening = Cursor::new(opening);
        opening.set_position(end.byte());
        let source = Metered { source: Box::new(opening.chain(text)), used: 0, last_byte: b'\n' };
        let records = Self { reader: csv(source, header.delimiter), row: end.record() as u32 };
        Ok((header, records))
    }

    /// Reads the next record that is not blank, and gives its row number.
    pub(super) fn read(&mut self, record: &mut ByteRecord) -> Result<Option<u32>, ErrorKind> {
        loop {
            self.row = self.row.saturating_add(1);
            self.reader.get_mut().used = 0;
            let found = self.reader.read_byte_record(record);
            if self.reader.get_ref().used > LONGEST_ROW {
                let limit = "16 MiB for a row; look for a quote that is never closed";
                return Err(ErrorKind::PastLimit { row: self.row, limit });
            }
            if !found.map_err(|error| ErrorKind::Unreadable(error.into()))? {
                return Ok(None);
            }
            if !record.iter().all(is_blank) {
                return Ok(Some(self.row));
            }
        }
    }

    /// Meaningful once every record has been read.
    pub(super) fn ends_with_newline(&self) -> bool {
        matches!(self.reader.get_ref().last_byte, b'\n' | b'\r')
    }
}

/// The header, and the position of its end.
fn find_header(opening: &[u8], delimiter: u8) -> Option<(Header, csv::Position)> {
    let mut reader = csv(opening, delimiter);
    let records = reader.byte_records().take(MOST_ROWS_ABOVE + 1);
    let header = records.flatten().find_map(|record| Header::recognise(&record, delimiter))?;
    Some((header, reader.position().clone()))
}

fn csv<R: Read>(source: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(64 << 10)
        .from_reader(source)
}

/// Ends the stream when one record has taken too much, and remembers how the stream ended.
struct Metered<'a> {
    source: Box<dyn Read + 'a>,
    used: usize,
    last_byte: u8,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = if self.used > LONGEST_ROW { 0 } else { self.source.read(buffer)? };
        self.used += length;
        self.last_byte = buffer[..length].last().copied().unwrap_or(self.last_byte);
        Ok(length)
    }
}
