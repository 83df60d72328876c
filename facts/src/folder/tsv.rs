//! One relation as one file.

use std::borrow::Borrow;
use std::io;

use csv::{ByteRecord, QuoteStyle, Reader, ReaderBuilder, WriterBuilder};

use crate::{ColumnInfo, ColumnType, Row};

/// What is wrong with a table.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    /// The index of the row; none for the heading.
    pub row: Option<usize>,
    pub message: String,
}

/// The heading, and the rows in their order.
pub fn write<R: Row>(rows: impl Iterator<Item = impl Borrow<R>>, out: &mut dyn io::Write) -> io::Result<()> {
    const BUFFER_SIZE: usize = 1 << 17;
    let mut writer = WriterBuilder::new()
        .delimiter(b'\t')
        .quote_style(QuoteStyle::Never)
        .buffer_capacity(BUFFER_SIZE)
        .from_writer(out);
    writer.write_record(R::INFO.columns.iter().map(ColumnInfo::name))?;
    let (mut record, mut cell) = (ByteRecord::new(), Vec::new());
    for row in rows {
        record.clear();
        row.borrow().write(&mut cell, |cell| record.push_field(cell));
        writer.write_byte_record(&record)?;
    }
    writer.flush()
}

/// We write no quotes, but a spreadsheet that saves a table again may add some.
fn reader(file: &[u8]) -> Reader<&[u8]> {
    ReaderBuilder::new().delimiter(b'\t').has_headers(false).flexible(true).from_reader(file)
}

/// Reads the next record that is not empty, without any empty cells at its end.
fn advance(reader: &mut Reader<&[u8]>, record: &mut ByteRecord) -> bool {
    // A flexible reader of bytes in memory has no errors.
    while reader.read_byte_record(record).unwrap_or(false) {
        if !record.as_slice().is_empty() {
            record.truncate(record.len() - record.iter().rev().take_while(|cell| cell.is_empty()).count());
            return true;
        }
    }
    false
}

pub fn read<R: Row>(file: &[u8]) -> Result<Vec<R>, Fault> {
    let columns = R::INFO.columns;
    let (mut reader, mut record) = (reader(file), ByteRecord::new());
    advance(&mut reader, &mut record);
    check_heading(&record, columns).map_err(|message| Fault { row: None, message })?;
    let mut rows = Vec::with_capacity(memchr::memchr_iter(b'\n', file).count());
    while advance(&mut reader, &mut record) {
        let fault = |message| Fault { row: Some(rows.len()), message };
        if record.len() != columns.len() {
            return Err(fault(format!("expected {} cells, found {}", columns.len(), record.len())));
        }
        let row = R::parse(record.iter()).map_err(|index| {
            let column = &columns[index];
            fault(format!(
                "expected {} in column `{}`, found {}",
                expected(column),
                column.name(),
                shown(&record[index])
            ))
        });
        rows.push(row?);
    }
    Ok(rows)
}

fn check_heading(heading: &ByteRecord, columns: &[ColumnInfo]) -> Result<(), String> {
    for (index, column) in columns.iter().enumerate() {
        if heading.get(index) != Some(column.name().as_bytes()) {
            let found = heading.get(index).map_or("nothing".to_owned(), shown);
            return Err(format!("expected `{}` as the heading of column {}, found {found}", column.name(), index + 1));
        }
    }
    heading.get(columns.len()).map_or(Ok(()), |extra| Err(format!("the relation has no column {}", shown(extra))))
}

fn expected(column: &ColumnInfo) -> String {
    match column.ty {
        ColumnType::Integer => "a number".to_owned(),
        ColumnType::Boolean => "`yes` or `no`".to_owned(),
        ColumnType::Text => "well-formed text".to_owned(),
        ColumnType::Choice(_) => "one of the words in schema.json".to_owned(),
        ColumnType::Id(relation) => format!("an id of `{relation}`"),
    }
}

fn shown(cell: &[u8]) -> String {
    const LONGEST: usize = 40;
    format!("`{}`", cell[..cell.len().min(LONGEST)].escape_ascii())
}

/// The line of the file on which a row, or else the heading, starts.
pub fn line_of(file: &[u8], row: Option<usize>) -> usize {
    let (mut reader, mut record) = (reader(file), ByteRecord::new());
    for _ in 0..row.map_or(1, |row| row + 2) {
        advance(&mut reader, &mut record);
    }
    let start = record.position().map_or(0, |position| position.byte() as usize);
    let skipped = file[start..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
    1 + memchr::memchr_iter(b'\n', &file[..start + skipped]).count()
}
