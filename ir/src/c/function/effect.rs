//! The text of the instructions that do something: assignments, calls and builtins.

use super::expression::{Writer, notation_of};
use super::simplify::is_compound;
use super::tree::Update;
use crate::c::literal::Notation;
use crate::c::place::Pointer;
use crate::c::scope::va_list_is_array;
use crate::c::syntax::{Expr, Precedence};
use crate::c::typing::{common, is_real};
use crate::libc::{Behaviour, Library};
use crate::{Access, BinaryOp, Call, Op, Opaque, Piece, Signature, Terminator, TypeId, TypeKind, Value};

/// Library functions, and which of their arguments is a character in an `int`.
const CHARACTER_ARGUMENTS: [(&[&str], usize); 2] = [
    (&["putchar", "putc", "fputc", "ungetc", "putchar_unlocked", "putc_unlocked", "fputc_unlocked"], 0),
    (&["strchr", "strrchr", "memchr", "memrchr", "strchrnul"], 1),
];

impl Writer<'_> {
    /// The whole statement for an instruction, without its semicolon.
    pub fn statement(&self, value: Value) -> String {
        let (speller, types) = (self.speller, self.types);
        if let Some(local) = self.locals.of_value[value] {
            let target = self.local(local);
            let is_compound = |&(operation, old, _): &(Value, Value, Value)| {
                self.locals.of_value[old] == Some(local) && is_compound(self.trees, target.ty, operation)
            };
            let operation =
                self.trees.operation(value).filter(|it| self.trees.forms[value].or(self.trees.forms[it.0]).is_none());
            if let Some((operation, _, operand)) = operation.filter(is_compound) {
                return self.compound(target, operation, operand, true).text;
            }
            let source = if types.is_pointer(target.ty) {
                speller.address_for(self.compute_pointer(value), types.unqualified(target.ty))
            } else {
                self.compute(value, Notation::Number)
            };
            return format!("{} = {}", target.text, source.text);
        }
        match *self.body.op(value) {
            _ if self.trees.forms[value].is_some() => self.compute(value, Notation::Number).text,
            Op::Store { address, value, access } => {
                let target = self.lvalue(address, self.body.ty(value), access, true);
                format!(
                    "{} = {}",
                    target.text,
                    self.assigned(value, types.unqualified(target.ty), Notation::Number).text
                )
            }
            Op::Copy { to, from, ty, .. } if matches!(types.kind(ty), TypeKind::Array { .. }) => {
                format!("__builtin_memcpy({}, {}, {})", self.bytes(to, false), self.bytes(from, true), self.size_of(ty))
            }
            Op::Copy { to, from, ty, .. } => {
                let [to, from] = [(to, true), (from, false)].map(|(it, is_store)| self.record(it, value, ty, is_store));
                format!("{} = {}", to.text, from.text)
            }
            Op::Clear { to, ty } => format!("__builtin_memset({}, 0, {})", self.bytes(to, false), self.size_of(ty)),
            Op::VaStart { list } => {
                let last = self.locals.parameters.last().map_or("0".to_owned(), |&it| self.local(it).text);
                format!("__builtin_va_start({}, {last})", self.va_list(list))
            }
            Op::VaCopy { to, from } => format!("__builtin_va_copy({}, {})", self.va_list(to), self.va_list(from)),
            Op::VaEnd { list } => format!("__builtin_va_end({})", self.va_list(list)),
            Op::Call(ref call) if let Some(discard) = self.discard(call, value) => {
                self.call(call).prefix(discard, TypeId::VOID).text
            }
            Op::Call(_) | Op::VaArg { .. } | Op::Opaque(_) => self.effect(value).text,
            _ => self.compute(value, Notation::Number).prefix("(void)", TypeId::VOID).text,
        }
    }

    /// What to write before a call whose result compilers expect to be used.
    fn discard(&self, call: &Call, value: Value) -> Option<&'static str> {
        let Op::FunctionAddress(function) = *self.body.op(call.callee) else { return None };
        let function = &self.trees.program.functions[function];
        let is_marked = function.symbol.attributes.iter().any(|it| matches!(it.trim_matches('_'), "pure" | "const"));
        match Library::standard().of(function) {
            _ if self.types.is_void(self.body.ty(value)) => None,
            // A cast alone does not satisfy `warn_unused_result`.
            Some(known) if known.allocates() && self.types.is_pointer(self.body.ty(value)) => Some("(void)!"),
            known => (is_marked || known.is_some_and(Behaviour::is_pure)).then_some("(void)"),
        }
    }

    /// One side of a record's assignment. A volatile copy does not say which side is volatile.
    fn record(&self, address: Value, copy: Value, ty: TypeId, is_store: bool) -> Expr {
        let is_volatile = matches!(self.body.op(copy), Op::Copy { is_volatile: true, .. });
        let is_temporary =
            matches!(*self.body.op(address), Op::SlotAddress(slot) if self.body.slots[slot].variable.is_none());
        self.lvalue(address, ty, Access { is_volatile: is_volatile && !is_temporary, ..Access::default() }, is_store)
    }

    fn bytes(&self, address: Value, is_read_only: bool) -> String {
        let qualifiers = crate::Qualifiers { is_const: is_read_only, ..crate::Qualifiers::NONE };
        let ty = self.types.pointer_to(self.types.qualified(TypeId::VOID, qualifiers));
        self.speller.address_for(self.pointer(address), ty).text
    }

    fn size_of(&self, ty: TypeId) -> String {
        self.speller.need_complete(ty);
        format!("sizeof({})", self.speller.declare(self.types.unqualified(ty), ""))
    }

    pub fn update(&self, update: Update, is_used: bool) -> Expr {
        let (types, target) = (self.types, self.lvalue(update.address, update.ty, update.access, true));
        // The lvalue may have come out as another type of pointer, with another step.
        let target = if types.is_pointer(update.ty) && !is_compound(self.trees, target.ty, update.operation) {
            let lax = self.speller.lax_type(
                update.ty,
                crate::c::speller::Laxity { may_alias: true, is_unaligned: update.access.is_unaligned },
            );
            target.prefix(&format!("*({lax} *)&"), update.ty)
        } else {
            target
        };
        self.compound(target, update.operation, update.operand, update.is_postfix || !is_used)
    }

    /// `target op= operand`, or `++` or `--`.
    fn compound(&self, target: Expr, operation: Value, operand: Value, is_postfix: bool) -> Expr {
        let (types, ty) = (self.types, self.types.unqualified(target.ty));
        types.pointee(ty).into_iter().for_each(|pointee| self.speller.need_complete(pointee));
        if let Some(step) = self.trees.unit_step(operation).filter(|_| types.canonical(ty) != TypeId::BOOL) {
            let operator = if step > 0 { "++" } else { "--" };
            return if is_postfix { target.postfix(operator, ty) } else { target.prefix(operator, ty) };
        }
        let (op, operand) = match *self.body.op(operation) {
            Op::Binary(op @ (BinaryOp::ShiftLeft | BinaryOp::ShiftRight), ..) => {
                (op, self.natural(operand, Notation::Number))
            }
            Op::Binary(op, ..) => {
                let (loose, own) = (self.loose(operand, notation_of(op)), self.body.ty(operation));
                let is_right = common(types, ty, loose.ty) == Some(types.canonical(own));
                (op, if is_right { loose } else { self.speller.cast(loose, own) })
            }
            _ => {
                let index = self.index(operand);
                index.negated.map_or((BinaryOp::Add, index.expr), |negated| (BinaryOp::Subtract, negated))
            }
        };
        Expr::new(format!("{} {}= {}", target.text, op.symbol(), operand.text), Precedence::Assignment, ty)
    }

    /// A call, or what is written as one.
    pub fn effect(&self, value: Value) -> Expr {
        let ty = self.body.ty(value);
        self.speller.need_complete(ty);
        match *self.body.op(value) {
            Op::Call(ref call) => self.call(call),
            Op::Opaque(ref opaque) => self.opaque(opaque, value),
            Op::StackAllocate { size, align, .. } => self.allocate(value, size, align),
            Op::VaArg { list } => {
                Expr::atom(format!("__builtin_va_arg({}, {})", self.va_list(list), self.speller.declare(ty, "")), ty)
            }
            _ => self.compute(value, Notation::Number),
        }
    }

    /// Whether a call that goes by `used` passes and gets the same when it goes by `own`.
    fn is_equivalent(&self, call: &Call, used: &Signature, own: &Signature) -> bool {
        let types = self.types;
        let is_alike = |left, right| {
            types.canonical(left) == types.canonical(right) || types.is_pointer(left) && types.is_pointer(right)
        };
        let count_fits = call.arguments.len() == own.parameters.len()
            || own.is_variadic && call.arguments.len() > own.parameters.len();
        let arguments_fit = if own.has_prototype {
            count_fits && call.arguments.iter().zip(&own.parameters).all(|(&it, &ty)| is_alike(self.body.ty(it), ty))
        } else {
            !used.has_prototype
        };
        arguments_fit && is_alike(used.result, own.result)
    }

    fn call(&self, call: &Call) -> Expr {
        let (speller, types) = (self.speller, self.types);
        let mut callee = speller.address(self.pointer(call.callee));
        let Some(used) = types.signature(call.signature) else { return callee };
        let function = match self.inline_op(call.callee) {
            Some(&Op::FunctionAddress(function)) => Some(&self.trees.program.functions[function]),
            _ => None,
        };
        let is_builtin = function.is_some_and(|it| it.traits.is_builtin);
        let own = types.pointee(callee.ty).and_then(|it| types.signature(it));
        let signature = match own.filter(|own| self.is_equivalent(call, used, own)) {
            Some(own) => own,
            None if is_builtin => used,
            None => {
                callee = speller.cast(callee, types.pointer_to(call.signature));
                used
            }
        };
        let is_character = |index: usize| {
            let name = function.map_or("", |it| it.symbol.name.trim_start_matches("__builtin_"));
            CHARACTER_ARGUMENTS.iter().any(|(names, at)| *at == index && names.contains(&name))
        };
        let arguments = call.arguments.iter().enumerate().map(|(index, &argument)| {
            let notation = if is_character(index) { Notation::Character } else { Notation::Number };
            let ty = self.body.ty(argument);
            speller.need_complete(ty);
            match signature.parameters.get(index) {
                // A builtin may go by the types of its arguments.
                Some(_) if is_builtin && types.scalar(ty).is_some_and(|it| it.is_float()) => {
                    self.promoted(argument, notation)
                }
                Some(&parameter) => self.assigned(argument, types.unqualified(parameter), notation),
                None => self.unprototyped(argument, is_builtin),
            }
        });
        let arguments: Vec<String> = arguments.map(|it| it.text).collect();
        callee.postfix(&format!("({})", arguments.join(", ")), types.unqualified(signature.result))
    }

    /// An argument that no parameter converts.
    fn unprototyped(&self, argument: Value, is_builtin: bool) -> Expr {
        let (types, ty) = (self.types, self.body.ty(argument));
        if types.is_pointer(ty) {
            let address = self.speller.address_for(self.pointer(argument), ty);
            let is_same = types.canonical(address.ty) == types.canonical(ty);
            return if is_same { address } else { self.speller.cast(address, ty) };
        }
        let is_widened_float = matches!(self.inline_op(argument), Some(&Op::Convert(inner)) if types.canonical(self.body.ty(inner)) == TypeId::FLOAT);
        if is_widened_float && types.canonical(ty) == TypeId::DOUBLE && !is_builtin {
            return self.loose(argument, Notation::Number);
        }
        self.promoted(argument, Notation::Number)
    }

    fn va_list(&self, list: Value) -> String {
        let (speller, types, pointer) = (self.speller, self.types, self.pointer(list));
        let is_state = |ty| *types.kind(ty) == TypeKind::VaListState;
        let pointee = speller.pointee(&pointer);
        match *types.kind(pointee) {
            TypeKind::VaListState if va_list_is_array(types) => speller.address(pointer).text,
            TypeKind::Array { element, .. } if is_state(element) => speller.object(pointer, pointee).expr.text,
            TypeKind::VaListState => speller.object(pointer, pointee).expr.text,
            _ => speller.address(pointer).prefix("*(__builtin_va_list *)", pointee).text,
        }
    }

    fn opaque(&self, opaque: &Opaque, value: Value) -> Expr {
        let (speller, types) = (self.speller, self.types);
        let pieces = opaque.pieces.iter().map(|piece| match *piece {
            Piece::Text(ref text) => text.clone(),
            Piece::Type(ty) => {
                speller.need_complete(ty);
                speller.declare(ty, "")
            }
            Piece::Operand(index, ty) => {
                let operand = opaque.operands[index as usize];
                types.pointee(ty).into_iter().for_each(|pointee| speller.need_complete(pointee));
                let expr = if is_real(types, ty) {
                    self.natural(operand, Notation::Number)
                } else {
                    self.assigned(operand, ty, Notation::Number)
                };
                speller.cast(expr, ty).at(Precedence::Postfix)
            }
            Piece::Place(index, ty) => {
                let pointer = self.pointer(opaque.operands[index as usize]);
                let access = Access { is_volatile: types.qualifiers(ty).is_volatile, ..Access::default() };
                let pointer = match pointer {
                    Pointer::To(_)
                        if !super::super::typing::is_compatible(types, speller.pointee(&pointer), ty)
                            && types.is_pointer(ty) =>
                    {
                        Pointer::Value(speller.address(pointer))
                    }
                    pointer => pointer,
                };
                speller.access(pointer, ty, access, !types.qualifiers(ty).is_const).at(Precedence::Postfix)
            }
            Piece::Label(index) => {
                let home = self.body.blocks.values().find(|it| it.instructions.last() == Some(&value));
                match home.map(|it| &it.terminator) {
                    Some(Terminator::AssemblyJump { edges }) => {
                        self.label(edges[index as usize + 1].target).to_string()
                    }
                    _ => String::new(),
                }
            }
        });
        let text: String = pieces.collect();
        let is_call =
            text.starts_with("__") && text.ends_with(')') && text.split('(').next().is_some_and(|it| !it.contains(' '));
        let precedence = if is_call { Precedence::Postfix } else { Precedence::Conditional };
        Expr::new(text.trim_end_matches(';').to_owned(), precedence, self.body.ty(value))
    }

    /// An array that is made again and again reuses its memory, and at least doubles it when that is too small.
    fn allocate(&self, value: Value, size: Value, align: u64) -> Expr {
        let (speller, word) = (self.speller, self.types.size_type());
        let slack = (align > self.types.target.biggest_align)
            .then(|| speller.constant(word, (align - 1).into(), Notation::Number));
        let padded = |it: Expr| {
            slack.as_ref().map_or(it.clone(), |slack| speller.cast(it, word).binary(BinaryOp::Add, slack, word))
        };
        let size = padded(self.natural(size, Notation::Number));
        let memory = match self.locals.buffers.get(&value) {
            None => Expr::atom(format!("__builtin_alloca({})", size.text), TypeId::VOID_POINTER),
            Some(&(buffer, capacity)) => {
                let (size, buffer, capacity) =
                    (size.at(Precedence::Additive), self.local(buffer).text, self.local(capacity).text);
                let text =
                    format!("{size} < {capacity} ? {buffer} : ({buffer} = __builtin_alloca({capacity} += {size} + 1))");
                Expr::new(text, Precedence::Conditional, TypeId::VOID_POINTER)
            }
        };
        let Some(slack) = &slack else { return memory };
        let mask = speller.cast(slack.clone(), word).prefix("~", word);
        speller.cast(padded(memory).binary(BinaryOp::And, &mask, word), TypeId::VOID_POINTER)
    }
}
