//! Reading the static files through `<stdio.h>`.
//!
//! A stream is a virtual object that holds a position and an end-of-file flag. If the residual turns out to need it,
//! the next pass leaves that `fopen` to run time, as with a virtual allocation.

use pefacts_ir::{Op, TypeId};

use super::LibraryCall;
use crate::datum::{Address, Datum};
use crate::evaluator::Evaluator;
use crate::evaluator::frame::{Frame, extend_name};
use crate::memory::{Cell, Cells, Content, Identity, Object, ObjectId};
use crate::residual::{Symbol, reachable};

const FIELD: TypeId = TypeId::UNSIGNED_LONG_LONG;
const FIELD_SIZE: u64 = 8;
const END_OF_FILE: i128 = -1;

fn is_for_reading(mode: &[u8]) -> bool {
    matches!(mode, b"r" | b"rb" | b"rt")
}

#[derive(Clone, Copy)]
struct Stream {
    file: usize,
    position: usize,
    has_ended: bool,
}

/// A library function with one of these in its name may lead to a change of a file.
const FILE_CHANGERS: [&str; 10] =
    ["open", "creat", "remove", "rename", "link", "truncate", "system", "exec", "spawn", "fork"];

impl Evaluator<'_> {
    pub(in crate::evaluator) fn start_with_unchanged_files(&mut self) {
        if !self.request.world.files.is_empty() {
            let object = self.objects.define(Object::new(Identity::Files, 1, None));
            self.memory.create(object, Cells::of(Cell::stored(1, Content::Fill(1))));
        }
    }

    fn unchanged_files(&self) -> Option<ObjectId> {
        self.objects.find(Identity::Files).filter(|&it| self.cells(it).is_some_and(|cells| cells.len() > 0))
    }

    /// The residual calls `callee`, after which the static files may no longer be as they were.
    pub(in crate::evaluator) fn note_call_on_files(&mut self, callee: Datum, arguments: &[Datum]) {
        let Some(files) = self.unchanged_files() else { return };
        let changes_files = |symbol: &Symbol| {
            let Symbol::Function(function) = *symbol else { return false };
            let function = &self.program.functions[function];
            let is_changer = || FILE_CHANGERS.iter().any(|word| function.symbol.name.contains(word));
            function.body.is_none() && (self.library.of(function).is_none() || is_changer())
        };
        let is_reader = |callee| {
            let mode = arguments.get(1).and_then(|&mode| self.string_at(mode));
            self.program.functions[callee].symbol.name.starts_with("fopen")
                && mode.is_some_and(|it| is_for_reading(&it))
        };
        // A call through a pointer may reach any function.
        let calls_unknown = |symbol: &Symbol| {
            let Symbol::Function(function) = *symbol else { return false };
            self.program.functions[function].body.iter().any(|body| {
                body.instructions()
                    .any(|it| matches!(body.op(it), Op::Call(call) if !body.op(call.callee).is_floating()))
            })
        };
        let is_harmless = matches!(callee, Datum::Function(callee) if is_reader(callee) || {
            let reached = reachable([Symbol::Function(callee)], |symbol| symbol.references(self.program));
            !reached.iter().any(|symbol| changes_files(symbol) || calls_unknown(symbol))
        });
        if !is_harmless {
            self.edit_cells(files, |cells| cells.remove(0..1));
        }
    }

    pub(super) fn run_on_streams(&mut self, frame: &Frame, call: &LibraryCall) -> Option<Datum> {
        let files = &self.request.world.files;
        let name = call.name.trim_start_matches("_IO_").trim_end_matches("_unlocked").trim_end_matches("64");
        if self.unchanged_files().is_none() {
            return None;
        } else if name == "fopen" {
            return self.open(frame, call);
        }
        let is_last = matches!(name, "fread" | "fgets" | "ungetc");
        let (object, _) = self.locate(*if is_last { call.arguments.last()? } else { call.arguments.first()? }, 0)?;
        let mut stream = self.stream(object)?;
        let contents = &files[stream.file].contents;
        let rest = contents.get(stream.position..).unwrap_or_default();
        let mut take = |count: usize, is_short: bool| {
            (stream.position, stream.has_ended) = (stream.position + count, stream.has_ended || is_short);
        };
        let number = match name {
            "fclose" | "ferror" => 0,
            "feof" => stream.has_ended.into(),
            "ftell" | "ftello" => stream.position as i128,
            "getc" | "fgetc" => {
                take(rest.len().min(1), rest.is_empty());
                rest.first().map_or(END_OF_FILE, |&byte| byte.into())
            }
            "ungetc" => match call.argument(0)?.bits()? as i32 {
                -1 => END_OF_FILE,
                byte => {
                    let position =
                        stream.position.checked_sub(1).filter(|&it| contents.get(it) == Some(&(byte as u8)))?;
                    stream = Stream { position, has_ended: false, ..stream };
                    (byte as u8).into()
                }
            },
            "fread" => {
                let (size, count) = (call.size(1).filter(|&size| size > 0)? as usize, call.size(2)? as usize);
                let wanted = size.checked_mul(count)?;
                let bytes = &rest[..wanted.min(rest.len())];
                self.write_bytes(call, call.argument(0)?, bytes.to_vec())?;
                take(bytes.len(), bytes.len() < wanted);
                (bytes.len() / size) as i128
            }
            "fgets" => {
                let room = usize::try_from(call.size(1)? as i32).ok().filter(|&size| size > 1)? - 1;
                let line = rest.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
                let line = &line[..room.min(line.len())];
                if !line.is_empty() {
                    self.write_bytes(call, call.argument(0)?, [line, &[0]].concat())?;
                }
                take(line.len(), line.len() < room && line.last() != Some(&b'\n'));
                self.update(call, object, stream);
                return if line.is_empty() { Some(Datum::NULL) } else { call.argument(0) };
            }
            "rewind" | "fseek" | "fseeko" => {
                let position = if name == "rewind" {
                    0
                } else {
                    let start = *[0, stream.position, contents.len()].get(call.size(2)? as usize)?;
                    let offset = self.types.scalar(call.types[1])?.extend(call.argument(1)?.bits()?);
                    u32::try_from(start as i128 + offset).ok()? as usize
                };
                stream = Stream { position, has_ended: false, ..stream };
                0
            }
            _ => return None,
        };
        self.update(call, object, stream);
        Some(self.integer_result(call, number).unwrap_or(Datum::Undefined))
    }

    fn open(&mut self, frame: &Frame, call: &LibraryCall) -> Option<Datum> {
        let (path, mode) = (self.string_at(call.argument(0)?)?, self.string_at(call.argument(1)?)?);
        let file = self.request.world.files.iter().position(|file| file.path == path)?;
        let lessons = &self.lessons;
        if !is_for_reading(&mode)
            || !self.types.is_pointer(call.result)
            || lessons.are_all_allocations_real
            || lessons.real_allocations.contains(&extend_name(frame.chain, call.site.instruction))
            || self.uses_library(|name, _| ["chdir", "fchdir", "chroot"].contains(&name))
        {
            return None;
        }
        let object = self.allocate(frame, call.site.instruction, 2 * FIELD_SIZE, Content::Undefined);
        self.objects[object].static_file = Some(file);
        self.update(call, object, Stream { file, position: 0, has_ended: false });
        self.files_read.insert(file);
        Some(Datum::Address(Address::of(object)))
    }

    fn stream(&self, object: ObjectId) -> Option<Stream> {
        let field = |offset| self.read(object, offset, FIELD).filter(|datum| datum.is_known())?.bits();
        let file = self.objects[object].static_file?;
        Some(Stream { file, position: field(0)? as usize, has_ended: field(FIELD_SIZE)? != 0 })
    }

    fn update(&mut self, call: &LibraryCall, object: ObjectId, stream: Stream) {
        self.write(call.site, object, 0, Datum::Bits(stream.position as u128), FIELD);
        self.write(call.site, object, FIELD_SIZE, Datum::truth(stream.has_ended), FIELD);
    }
}
