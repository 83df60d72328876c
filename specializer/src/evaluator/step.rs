//! Evaluating one instruction.

use pefacts_ir::{FunctionId, Op, Opaque, OpaqueEffect, TypeId, Value};

use super::Evaluator;
use super::address::{Setting, Typed};
use super::barrier::Reach;
use super::frame::Frame;
use crate::Keying;
use crate::datum::{Address, Datum};
use crate::effects::Site;
use crate::memory::{Content, Identity, LARGEST_TRACKED_SIZE, Object};

pub enum Step {
    Continue,
    /// The path ends here.
    Stop,
    /// A call of a function whose body fits these arguments, which is for the caller of `step` to make.
    Call(FunctionId, Vec<Datum>),
}

impl<'a> Evaluator<'a> {
    pub(super) fn typed(&self, frame: &Frame, value: Value) -> Typed {
        (self.get(frame, value), frame.body.ty(value))
    }

    pub(super) fn step(&mut self, frame: &mut Frame<'a>, instruction: Value) -> Step {
        let data = &frame.body.values[instruction];
        let (site, ty) = (Site { function: frame.function, instruction }, data.ty);
        self.out.span = data.span;
        self.steps += 1;
        let get = |value| self.get(frame, value);
        let typed = |value| self.typed(frame, value);
        let result = match data.op {
            Op::Move(operand) => get(operand),
            Op::Unary(op, operand) => self.unary(op, typed(operand), ty),
            Op::Binary(op, left, right) => self.binary(op, typed(left), typed(right), ty),
            Op::Compare(op, left, right) => self.compare(op, typed(left), typed(right), ty),
            Op::Convert(operand) => self.convert(typed(operand), ty, data.variable.is_some()),
            Op::Member { base, record, field } => self.member(get(base), record, field, ty),
            Op::Element { base, array, index } => {
                let (pointer, index) = (get(base), typed(index));
                let setting = match self.setting(frame.body, base) {
                    Setting::LastMember if self.is_closed_live_array(frame.body, base, pointer, index) => {
                        Setting::InnerMember
                    }
                    setting => setting,
                };
                self.element(pointer, array, index, ty, setting)
            }
            Op::Offset { base, element, index } => self.offset(get(base), element, typed(index), ty),
            Op::Difference { left, right, element } => self.difference(get(left), get(right), element, ty),
            Op::Load { address, access } if self.types.is_aggregate(ty) => {
                self.load_record(site, get(address), ty, access)
            }
            Op::Load { address, access } => self.load(site, get(address), ty, access),
            Op::Store { address, value, access } => {
                let (pointer, (datum, ty)) = (get(address), typed(value));
                match self.types.is_aggregate(ty) {
                    true => self.store_record(site, pointer, datum, ty, access),
                    false => self.store(site, pointer, datum, ty, access),
                }
                if !self.note_member_store(frame, address, pointer, datum) {
                    self.note_saved(frame, instruction, pointer, value, datum);
                }
                return self.stored(frame, instruction, pointer, ty);
            }
            Op::Copy { to, from, ty, is_volatile } => {
                let (to, from) = (get(to), get(from));
                self.note_saved_record(to, from, ty);
                self.note_member_copies(to, from, ty);
                self.copy(site, to, from, ty, is_volatile);
                return self.stored(frame, instruction, to, ty);
            }
            Op::Clear { to, ty } => {
                self.clear(site, get(to), ty);
                return Step::Continue;
            }
            Op::StackAllocate { size, align, is_scoped } => {
                self.stack_allocate(frame, instruction, typed(size), align, is_scoped)
            }
            Op::Call(ref call) => return self.start_call(frame, instruction, call),
            Op::VaStart { .. } | Op::VaArg { .. } | Op::VaCopy { .. } | Op::VaEnd { .. } => {
                self.variadic_step(frame, instruction)
            }
            Op::Opaque(ref opaque) => self.opaque(frame, site, opaque, ty),
            Op::Constant(_)
            | Op::Undefined
            | Op::SlotAddress(_)
            | Op::GlobalAddress(_)
            | Op::FunctionAddress(_)
            | Op::LabelAddress(_)
            | Op::Parameter => get(instruction),
        };
        self.assign(frame, instruction, result);
        Step::Continue
    }

    /// Notes what a store of a `ty` at `pointer` means beyond its effect.
    fn stored(&mut self, frame: &Frame, store: Value, pointer: Datum, ty: TypeId) -> Step {
        let is_static_assignment = Some(frame.function) == self.program.setup;
        let keying = self.store_keying(frame, store, pointer);
        if is_static_assignment || keying != Keying::Never {
            let size = self.types.size(ty).unwrap_or(0);
            match self.locate(pointer, size) {
                Some((object, offset)) if is_static_assignment => {
                    self.note_static_assignment(object, offset..offset + size)
                }
                Some((object, offset)) => {
                    for (offset, cell) in
                        self.known_cells(pointer, size).0.into_iter().map(|(within, cell)| (offset + within, cell))
                    {
                        if let Content::Scalar(_, ty) = cell.content {
                            self.make_key_cell(object, offset, ty, keying);
                        }
                    }
                }
                None => {}
            }
        }
        Step::Continue
    }

    fn stack_allocate(
        &mut self,
        frame: &mut Frame,
        allocation: Value,
        (size, size_type): Typed,
        align: u64,
        is_scoped: bool,
    ) -> Datum {
        let ty = frame.body.ty(allocation);
        let known = size
            .bits()
            .filter(|&size| size > 0 && size <= LARGEST_TRACKED_SIZE.into() && (is_scoped || self.is_setting_up));
        let Some(size) = known.map(|size| size as u64) else {
            let size = self.lift(size, size_type);
            return Datum::Residual(self.out.emit(Op::StackAllocate { size, align, is_scoped }, ty));
        };
        if !is_scoped {
            return Datum::Address(Address::of(self.allocate(frame, allocation, size, Content::Undefined)));
        }
        let element = std::iter::successors(self.types.pointee(ty), |&ty| match *self.types.kind(ty) {
            pefacts_ir::TypeKind::Array { element, length: None } => Some(element),
            _ => None,
        });
        let fits = |&element: &TypeId| {
            !self.types.is_void(element) && self.types.size(element).is_some_and(|it| it > 0 && size.is_multiple_of(it))
        };
        let element =
            element.last().filter(fits).map_or(TypeId::UNSIGNED_CHAR, |element| self.types.unqualified(element));
        let array = self.types.array_of(element, Some(size / self.types.size(element).unwrap_or(1)));
        let identity = Identity::Array { function: frame.function, allocation, depth: frame.depth, size };
        let align = Some(align).filter(|&align| self.types.layout(array).is_some_and(|layout| layout.align < align));
        let object = self.objects.define(Object { align, ..Object::new(identity, size, Some(array)) });
        self.create_undefined(object);
        // Another path of this activation may still be using the table that stands for it.
        if !frame.locals.contains(&object) {
            self.tables.remove(&object);
            frame.locals.push(object);
        }
        Datum::Address(Address::of(object))
    }

    fn opaque(&mut self, frame: &Frame, site: Site, opaque: &Opaque, ty: TypeId) -> Datum {
        let operands = opaque
            .operands
            .iter()
            .map(|&operand| self.lift(self.get(frame, operand), frame.body.ty(operand)))
            .collect();
        if opaque.effect != OpaqueEffect::None {
            self.synchronize(site, Reach::Everything);
        }
        Datum::Residual(self.out.emit(Op::Opaque(Box::new(Opaque { operands, ..opaque.clone() })), ty))
    }
}
