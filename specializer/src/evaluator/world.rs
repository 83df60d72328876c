//! The static part of the world outside a whole program: its command line, environment and files.

use std::rc::Rc;

use pefacts_ir::{Data, Diagnostic, Op, TypeId};

use super::Evaluator;
use super::library::LibraryCall;
use super::setup::Given;
use crate::datum::{Address, Datum};
use crate::memory::{Cell, Cells, Content, Identity, Object, ObjectId};

/// A program that uses one of these may see another environment than it started with.
const ENVIRONMENT_WRITERS: [&str; 4] = ["setenv", "putenv", "unsetenv", "clearenv"];

fn string_cells(text: &[u8]) -> (Cells, u64) {
    let blob: Rc<[u8]> = [text, &[0]].concat().into();
    let size = blob.len() as u64;
    (Cells::of(Cell::stored(size, Content::Bytes { blob, start: 0 })), size)
}

impl Evaluator<'_> {
    /// An object that the system gives the program, and that lasts as long as it runs.
    fn provide(&mut self, name: &'static str, element: TypeId, (cells, size): (Cells, u64)) -> Datum {
        let ty = self.types.array_of(element, self.types.size(element).map(|stride| size / stride));
        let object = Object::new(Identity::Heap(self.statics.allocations), size, Some(ty));
        let object = self.objects.define(Object { is_persistent: true, ..object });
        self.statics.allocations += 1;
        self.statics.initial[object] = cells;
        self.statics.provided.insert(object, name);
        Datum::Address(Address::of(object))
    }

    fn pointer_cells(&self, pointers: impl IntoIterator<Item = Datum>) -> (Cells, u64) {
        let (mut cells, mut size, stride) = (Cells::default(), 0, self.types.target.pointer_size);
        for pointer in pointers {
            cells.set(size, Cell::stored(stride, Content::Scalar(pointer, TypeId::CHAR_POINTER)));
            size += stride;
        }
        (cells, size)
    }

    /// Gives `argc` and `argv` their values, if the whole command line is static.
    pub(super) fn give_command_line(&mut self, given: &mut [Given]) -> Result<(), Diagnostic> {
        let (world, entry) = (&self.request.world, &self.program.functions[self.request.entry].symbol);
        if given.len() > 2 && !world.environment.is_empty() {
            return Err(
                Diagnostic::error("`main` takes the environment as a parameter, so it cannot be static").at(entry.span)
            );
        }
        if let Some(words) = world.command_line.as_ref().filter(|_| !world.has_more_words) {
            let strings: Vec<Datum> =
                words.iter().map(|word| self.provide("argument", TypeId::CHAR, string_cells(word))).collect();
            let array = self.pointer_cells(strings.into_iter().chain([Datum::NULL]));
            let values = [Datum::Bits(words.len() as u128), self.provide("argv", TypeId::CHAR_POINTER, array)];
            given.iter_mut().zip(values).for_each(|(given, value)| *given = Given::Scalar(value));
        }
        Ok(())
    }

    /// Puts the static words in front of the residual's own arguments.
    pub(super) fn extend_command_line(&mut self, arguments: &mut [Datum]) {
        let (types, world) = (self.types, &self.request.world);
        let (Some(words), [count, vector, ..], true) = (&world.command_line, arguments, world.has_more_words) else {
            return;
        };
        let (size_type, pointer) = (types.size_type(), TypeId::CHAR_POINTER);
        let (own_count, own_vector) = (self.peek(*count, size_type), self.peek_pointer(*vector, pointer));
        let added = Datum::Bits(words.len() as u128 - 1);
        *count = self.binary(pefacts_ir::BinaryOp::Add, (*count, TypeId::INT), (added, TypeId::INT), TypeId::INT);

        let strings = words.iter().zip(1..).map(|(word, number)| {
            let (cells, size) = string_cells(word);
            let (ty, data) =
                (types.array_of(TypeId::CHAR, Some(size)), Data { bytes: word.clone(), relocations: Vec::new() });
            let global = self.additions.add_global(format!("argument_{}", number - 1).into(), ty, None, data);
            let home = self.out.emit(Op::GlobalAddress(global), types.pointer_to(ty));
            self.hold(
                Object { home: Some(home), ..Object::new(Identity::Pointee(u32::MAX - number), size, Some(ty)) },
                cells,
            )
        });
        let strings: Vec<Datum> = strings.collect();
        let (mut cells, size) = self.pointer_cells(strings);
        for (offset, cell) in cells.clone().iter() {
            cells.set(offset, Cell::pending(cell.size, cell.content.clone()));
        }

        let stride = self.out.constant(types.target.pointer_size.into(), size_type);
        let rest_size = self.out.emit(Op::Binary(pefacts_ir::BinaryOp::Multiply, own_count, stride), size_type);
        let prefix_size = self.out.constant(size.into(), size_type);
        let total = self.out.emit(Op::Binary(pefacts_ir::BinaryOp::Add, rest_size, prefix_size), size_type);
        let block = self.call_library("malloc", TypeId::VOID_POINTER, vec![total]);
        let home = self.convert_residual(block, types.pointer_to(pointer));
        let [to, from] = [(home, words.len()), (own_vector, 1)].map(|(base, index)| {
            let index = self.out.constant(index as u128, TypeId::INT);
            self.out.emit(Op::Offset { base, element: pointer, index }, types.pointer_to(pointer))
        });
        let (to, from) = (self.convert_residual(to, TypeId::VOID_POINTER), self.read_only(from, TypeId::VOID));
        self.call_library("memcpy", TypeId::VOID_POINTER, vec![to, from, rest_size]);

        // The evaluator knows only the start of it. What lies beyond an object is always left to the residual.
        let ty = types.array_of(pointer, Some(words.len() as u64));
        *vector =
            self.hold(Object { home: Some(home), ..Object::new(Identity::Pointee(u32::MAX), size, Some(ty)) }, cells);
    }

    fn hold(&mut self, object: Object, cells: Cells) -> Datum {
        let object = self.objects.define(object);
        self.memory.create(object, cells);
        Datum::Address(Address::of(object))
    }

    /// Makes the strings that `getenv` returns, unless the program can change them. Returns their addresses.
    pub(super) fn provide_environment(&mut self) -> Vec<Datum> {
        let names_environ = self.program.globals.values().any(|global| global.symbol.name.ends_with("environ"));
        if names_environ
            || self.uses_library(|name, behaviour| behaviour.is_none() || ENVIRONMENT_WRITERS.contains(&name))
        {
            return Vec::new();
        }
        for (name, value) in &self.request.world.environment {
            let value =
                value.as_ref().map_or(Datum::NULL, |it| self.provide("variable", TypeId::CHAR, string_cells(it)));
            self.statics.environment.insert(name.clone(), value);
        }
        self.statics.environment.values().copied().collect()
    }

    pub(super) fn run_getenv(&self, call: &LibraryCall) -> Option<Datum> {
        let name = self.string_at(call.argument(0).filter(|_| call.name == "getenv")?)?;
        self.statics.environment.get(&name).copied().filter(|_| self.types.is_pointer(call.result))
    }

    pub(super) fn is_provided(&self, object: ObjectId) -> bool {
        self.statics.provided.contains_key(&object)
    }
}
