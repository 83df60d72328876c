//! The functions of `<string.h>`.

use super::LibraryCall;
use crate::datum::Datum;
use crate::evaluator::Evaluator;
use crate::memory::{Cell, Content};

/// A longer `memset` to anything but zero would come back as a table.
const LONGEST_FILL: u64 = 256;

impl Evaluator<'_> {
    /// The known bytes from `pointer` on.
    fn bytes_from(&self, pointer: Datum) -> impl Iterator<Item = u8> {
        let place = self
            .locate(pointer, 0)
            .and_then(|(object, offset)| Some((self.cells(object)?, offset..self.objects[object].size)));
        place.into_iter().flat_map(|(cells, offsets)| offsets.map_while(|offset| cells.byte(offset)))
    }

    pub(in crate::evaluator) fn bytes_at(&self, pointer: Datum, count: u64) -> Option<Vec<u8>> {
        let (object, offset) = self.locate(pointer, count)?;
        let mut bytes = Vec::new();
        self.cells(object)?.append_bytes(offset..offset + count, &mut bytes).map(|()| bytes)
    }

    /// The string at `pointer` without its final zero, or its first `most` bytes.
    pub(in crate::evaluator) fn bounded_string_at(&self, pointer: Datum, most: u64) -> Option<Vec<u8>> {
        let (mut bytes, mut string) = (self.bytes_from(pointer), Vec::new());
        while (string.len() as u64) < most {
            match bytes.next()? {
                0 => break,
                byte => string.push(byte),
            }
        }
        Some(string)
    }

    pub(in crate::evaluator) fn string_at(&self, pointer: Datum) -> Option<Vec<u8>> {
        self.bounded_string_at(pointer, u64::MAX)
    }

    pub(in crate::evaluator) fn integer_result(&self, call: &LibraryCall, number: i128) -> Option<Datum> {
        let scalar = self.types.scalar(call.result).filter(|scalar| !scalar.is_float())?;
        Some(Datum::Bits(scalar.truncate(number as u128)))
    }

    /// The pointer `index` bytes after `start`, or null.
    fn found(&self, call: &LibraryCall, start: Datum, index: Option<usize>) -> Option<Datum> {
        let pointer = index.map_or(Some(Datum::NULL), |index| self.moved(start, index as i64));
        pointer.filter(|_| self.types.is_pointer(call.result))
    }

    pub(in crate::evaluator) fn write_bytes(&mut self, call: &LibraryCall, to: Datum, bytes: Vec<u8>) -> Option<()> {
        let size = bytes.len() as u64;
        let (object, offset) = self.locate(to, size)?;
        self.steps += size / 8;
        self.write_cells(
            call.site,
            object,
            offset..offset + size,
            [(0, Cell::pending(size, Content::Bytes { blob: bytes.into(), start: 0 }))],
        );
        Some(())
    }

    pub(super) fn run_on_memory(&mut self, call: &LibraryCall) -> Option<Datum> {
        let first = call.argument(0)?;
        match call.name {
            "memcpy" | "memmove" | "memset" | "mempcpy" if call.size(2)? == 0 => Some(first),
            "memcpy" | "memmove" | "mempcpy" => {
                let size = call.size(2)?;
                let (object, offset) = self.locate(first, size)?;
                let (cells, true) = self.known_cells(call.argument(1)?, size) else { return None };
                self.steps += cells.len() as u64;
                self.write_cells(call.site, object, offset..offset + size, cells);
                self.moved(first, if call.name == "mempcpy" { size as i64 } else { 0 })
            }
            "memset" | "bzero" => {
                let (byte, size) = if call.name == "bzero" {
                    (0, call.size(1)?)
                } else {
                    (call.argument(1)?.bits()? as u8, call.size(2)?)
                };
                let (object, offset) =
                    self.locate(first, size).filter(|_| byte == 0 || size <= LONGEST_FILL || self.is_setting_up)?;
                self.write_cells(
                    call.site,
                    object,
                    offset..offset + size,
                    [(0, Cell::pending(size, Content::Fill(byte)))],
                );
                Some(first)
            }
            "memcmp" | "bcmp" => {
                let (left, right) =
                    (self.bytes_at(first, call.size(2)?)?, self.bytes_at(call.argument(1)?, call.size(2)?)?);
                self.steps += left.len() as u64 / 8;
                self.integer_result(call, difference(&left, &right))
            }
            "memchr" => {
                let (bytes, wanted) = (self.bytes_at(first, call.size(2)?)?, call.argument(1)?.bits()? as u8);
                self.steps += bytes.len() as u64 / 8;
                self.found(call, first, bytes.iter().position(|&byte| byte == wanted))
            }
            _ => None,
        }
    }

    pub(super) fn run_on_strings(&mut self, call: &LibraryCall) -> Option<Datum> {
        let first = call.argument(0).filter(|_| call.name.starts_with("st"))?;
        let most = match call.name {
            "strnlen" => call.size(1)?,
            "strncmp" | "strncasecmp" | "strncpy" => call.size(2)?,
            _ => u64::MAX,
        };
        let mut string = |position| {
            let string = self.bounded_string_at(call.argument(position)?, most)?;
            self.steps += string.len() as u64;
            Some(string)
        };
        match call.name {
            "strlen" | "strnlen" => {
                let length = string(0)?.len();
                self.integer_result(call, length as i128)
            }
            "strcmp" | "strncmp" => {
                let order = difference(&string(0)?, &string(1)?);
                self.integer_result(call, order)
            }
            "strcasecmp" | "strncasecmp" => {
                let order = difference(&string(0)?.to_ascii_lowercase(), &string(1)?.to_ascii_lowercase());
                self.integer_result(call, order).filter(|_| self.is_in_c_locale())
            }
            "strspn" | "strcspn" | "strpbrk" => {
                let (text, set) = (string(0)?, string(1)?);
                let end = text.iter().position(|byte| set.contains(byte) != (call.name == "strspn"));
                if call.name == "strpbrk" {
                    self.found(call, first, end)
                } else {
                    self.integer_result(call, end.unwrap_or(text.len()) as i128)
                }
            }
            "strchr" | "strrchr" => {
                let (text, wanted) = ([string(0)?, vec![0]].concat(), call.argument(1)?.bits()? as u8);
                let index =
                    if call.name == "strchr" { memchr::memchr(wanted, &text) } else { memchr::memrchr(wanted, &text) };
                self.found(call, first, index)
            }
            "strstr" => {
                let index = memchr::memmem::find(&string(0)?, &string(1)?);
                self.found(call, first, index)
            }
            "strcpy" | "stpcpy" | "strcat" | "strncpy" => {
                let skipped = if call.name == "strcat" { string(0)?.len() } else { 0 };
                let mut bytes = string(1)?;
                let end = self.found(call, first, Some(if call.name == "stpcpy" { bytes.len() } else { 0 }))?;
                let size = if call.name == "strncpy" {
                    self.locate(first, most).map(|_| most as usize)?
                } else {
                    bytes.len() + 1
                };
                bytes.resize(size, 0);
                self.write_bytes(call, self.moved(first, skipped as i64)?, bytes).map(|()| end)
            }
            _ => None,
        }
    }
}

/// That of the first bytes that differ, as glibc returns it. The shorter string ends in a zero.
fn difference(left: &[u8], right: &[u8]) -> i128 {
    let same = left.iter().zip(right).take_while(|(left, right)| left == right).count();
    let byte = |bytes: &[u8]| i128::from(bytes.get(same).copied().unwrap_or(0));
    byte(left) - byte(right)
}
