//! Variable arguments. In an unfolded call a `va_list` is a cursor over an object that holds them.

use pefacts_ir::{Access, Op, TypeId, Value};

use super::Evaluator;
use super::address::Typed;
use super::barrier::{Callee, Reach};
use super::frame::Frame;
use crate::datum::{Address, Datum};
use crate::effects::Site;
use crate::memory::{Cell, Cells, Content, Identity, Object};

/// Each argument gets this many bytes, whatever its size: nothing but `va_arg` can look at them.
const STRIDE: u64 = 16;

impl Evaluator<'_> {
    pub(super) fn pass_unnamed_arguments(&mut self, frame: &mut Frame, arguments: impl Iterator<Item = Typed>) {
        let mut cells = Cells::default();
        let mut size = 0;
        for (datum, ty) in arguments {
            cells.set(size, Cell::stored(STRIDE, Content::Scalar(datum, ty)));
            size += STRIDE;
        }
        let identity = Identity::Arguments { function: frame.function, depth: frame.depth };
        let object = self.objects.define(Object { site: frame.chain, ..Object::new(identity, size, None) });
        self.memory.create(object, cells);
        frame.locals.push(object);
        frame.unnamed_arguments = Some(object);
    }

    pub(super) fn variadic_step(&mut self, frame: &Frame, instruction: Value) -> Datum {
        let (site, data) = (Site { function: frame.function, instruction }, &frame.body.values[instruction]);
        let lists: Vec<Datum> = data.op.operands().map(|list| self.get(frame, list)).collect();
        match data.op {
            Op::VaStart { .. } => {
                if let Some(arguments) = frame.unnamed_arguments {
                    self.set_cursor(site, lists[0], Address::of(arguments));
                    return Datum::Undefined;
                }
            }
            Op::VaArg { .. } => {
                if let Some((cursor, argument)) =
                    self.cursor(lists[0]).and_then(|it| Some((it, self.argument_at(it, data.ty)?)))
                {
                    self.set_cursor(site, lists[0], cursor.plus(STRIDE as i64));
                    return argument;
                }
            }
            Op::VaCopy { .. } => {
                if let Some(cursor) = self.cursor(lists[1]) {
                    self.set_cursor(site, lists[0], cursor);
                    return Datum::Undefined;
                }
            }
            _ => {
                if self.cursor(lists[0]).is_some() {
                    self.store(site, lists[0], Datum::Undefined, TypeId::VOID_POINTER, Access::default());
                    return Datum::Undefined;
                }
            }
        }

        // If a list holds a cursor after all, this stores it, and so teaches that its call cannot be unfolded.
        let mut op = data.op.clone();
        for (operand, list) in op.operands_mut().into_iter().zip(lists) {
            self.prepare_access(site, list, None, true);
            *operand = self.peek(list, frame.body.ty(*operand));
        }
        self.synchronize(site, Reach::Writes(Callee::None));
        Datum::Residual(self.out.emit(op, data.ty))
    }

    fn cursor(&self, list: Datum) -> Option<Address> {
        let (object, offset) = self.locate(list, self.types.target.pointer_size)?;
        let cursor = self.read(object, offset, TypeId::VOID_POINTER)?;
        cursor.address().filter(|_| self.is_argument_cursor(cursor))
    }

    fn set_cursor(&mut self, site: Site, list: Datum, cursor: Address) {
        self.store(site, list, Datum::Address(cursor), TypeId::VOID_POINTER, Access::default());
        if let Some((object, offset)) = self.locate(list, self.types.target.pointer_size) {
            self.make_key_cell(object, offset, TypeId::VOID_POINTER, crate::Keying::Always);
        }
    }

    fn argument_at(&self, cursor: Address, ty: TypeId) -> Option<Datum> {
        let (_, cell) = self.cells(cursor.object)?.at(cursor.offset as u64)?;
        let Content::Scalar(datum, passed) = cell.content else { return None };
        self.types.have_same_bits(passed, ty).then_some(datum)
    }

    pub(super) fn is_argument_cursor(&self, datum: Datum) -> bool {
        datum.address().is_some_and(|it| matches!(self.objects[it.object].identity, Identity::Arguments { .. }))
    }
}
