//! The text of a value.
//!
//! A *loose* expression is one that gives the value when C converts it to the value's type. A *natural* one has the
//! value already, in whatever type. Each context asks for the least that it needs, so that few casts are written.

use std::cell::RefCell;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::locals::{Local, Locals};
use super::tree::{Form, Test, Trees};
use crate::c::literal::Notation;
use crate::c::names::Namespace;
use crate::c::place::{Index, Place, Pointer};
use crate::c::speller::Speller;
use crate::c::syntax::{Condition, Expr, Precedence};
use crate::c::typing::{common, is_assignable, is_character, is_compatible, is_real, keeps_value};
use crate::{Access, BinaryOp, Block, Body, CompareOp, Name, Op, TypeId, TypeKind, Types, UnaryOp, Value};

pub struct Writer<'a> {
    pub speller: &'a Speller<'a>,
    pub trees: &'a Trees<'a>,
    pub locals: &'a Locals,
    pub types: &'a Types,
    pub body: &'a Body,
    /// The pointers that the function subscripts, so that `p[0]` reads better than `*p`.
    subscripted: EntitySet<Value>,
    /// The locals in the statement being written.
    pub mentions: RefCell<Vec<Local>>,
    /// The `++` or `--` to write after a local in that statement.
    pub steps: RefCell<Vec<(Local, &'static str)>>,
    labels: RefCell<(SecondaryMap<Block, Name>, Namespace)>,
}

impl<'a> Writer<'a> {
    pub fn new(speller: &'a Speller, trees: &'a Trees, locals: &'a Locals) -> Writer<'a> {
        let bases = trees.body.values.iter().filter_map(|(value, data)| match data.op {
            Op::Offset { base, .. } if trees.nested.contains(value) => Some(base),
            _ => None,
        });
        Writer {
            speller,
            trees,
            locals,
            types: trees.types,
            body: &trees.body,
            subscripted: super::set_of(bases),
            mentions: RefCell::default(),
            steps: RefCell::default(),
            labels: RefCell::default(),
        }
    }

    pub fn label(&self, block: Block) -> Name {
        let (labels, names) = &mut *self.labels.borrow_mut();
        if labels[block].is_empty() {
            labels[block] = match &self.body.blocks[block].label {
                Some(label) => names.claim(label, "label"),
                None => names.numbered("label", 1),
            };
        }
        labels[block].clone()
    }

    pub fn local(&self, local: Local) -> Expr {
        self.mentions.borrow_mut().push(local);
        let data = &self.locals.all[local];
        let step = self.steps.borrow().iter().find(|it| it.0 == local).map_or("", |it| it.1);
        Expr::atom(format!("{}{step}", data.name), data.ty)
    }

    /// The value that is written for this one: itself, or what it is a nested copy of.
    pub fn original(&self, mut value: Value) -> Value {
        while let Some(&Op::Move(inner)) = self.inline_op(value) {
            value = inner;
        }
        value
    }

    /// Its instruction, if that is written where it is used.
    pub fn inline_op(&self, value: Value) -> Option<&'a Op> {
        (self.trees.is_inline(value) && self.trees.forms[value].is_none()).then(|| self.body.op(value))
    }

    fn constant(&self, value: Value) -> Option<u128> {
        if let Some(&Op::Constant(bits)) = self.inline_op(self.original(value)) { Some(bits) } else { None }
    }

    pub fn loose(&self, value: Value, notation: Notation) -> Expr {
        match self.locals.of_value[value] {
            Some(local) => self.local(local),
            None => self.compute(value, notation),
        }
    }

    pub fn natural(&self, value: Value, notation: Notation) -> Expr {
        self.settle(self.loose(value, notation), self.body.ty(value))
    }

    /// Makes a loose expression natural.
    fn settle(&self, expr: Expr, ty: TypeId) -> Expr {
        if self.types.is_pointer(ty) || keeps_value(self.types, &expr, ty) { expr } else { self.speller.cast(expr, ty) }
    }

    /// An expression that has the value's type after the integer promotions.
    pub fn promoted(&self, value: Value, notation: Notation) -> Expr {
        self.promote(self.natural(value, notation), self.body.ty(value))
    }

    fn promote(&self, expr: Expr, ty: TypeId) -> Expr {
        if self.types.promoted(expr.ty) == self.types.promoted(ty) { expr } else { self.speller.cast(expr, ty) }
    }

    /// What to write where C converts to `ty` as if by assignment.
    pub fn assigned(&self, value: Value, ty: TypeId, notation: Notation) -> Expr {
        if self.types.is_pointer(ty) {
            self.speller.address_for(self.pointer(value), ty)
        } else {
            self.loose(value, notation)
        }
    }

    /// The loose text of the value's own instruction.
    pub fn compute(&self, value: Value, notation: Notation) -> Expr {
        let (speller, types, ty) = (self.speller, self.types, self.body.ty(value));
        speller.need_complete(ty);
        match (self.trees.forms[value], self.body.op(value)) {
            (Some(Form::Select(test, then, otherwise)), _) => self.select(test, [then, otherwise], ty, notation),
            (Some(Form::Update(update)), _) => self.update(update, self.trees.uses[value] > 0),
            (None, &Op::Compare(op, left, right)) if matches!(types.kind(ty), TypeKind::Vector { .. }) => {
                let [left, right] = [left, right].map(|it| self.promoted(it, Notation::Number));
                left.compare(op.symbol(), &right).prefix(&format!("({})", speller.declare(ty, "")), ty)
            }
            (Some(_), _) | (None, Op::Compare(..) | Op::Unary(UnaryOp::Not, _)) => {
                self.compute_condition(value).holds.truth()
            }
            (None, &Op::Constant(bits)) => speller.constant(ty, bits, notation),
            (None, Op::Undefined | Op::Parameter) => speller.constant(ty, 0, notation),
            (None, &Op::Move(operand)) => self.loose(operand, notation),
            (None, &Op::Unary(op, operand)) => {
                let (is_complement, own) = (op == UnaryOp::Complement, types.promoted(ty));
                let operand = self.natural(operand, if is_complement { Notation::Mask } else { Notation::Number });
                let is_truth = operand.is_boolean() && !operand.takes_suffix || operand.ty == TypeId::BOOL;
                let operand = self.promote(operand, ty);
                // Compilers take `~` on a comparison for a mistake, even under a cast.
                if is_complement && is_truth && common(types, own, TypeId::INT) == Some(own) {
                    operand.binary(BinaryOp::Xor, &speller.constant(TypeId::INT, u32::MAX.into(), Notation::Mask), own)
                } else {
                    operand.prefix(op.symbol(), own)
                }
            }
            (None, &Op::Binary(op, left, right)) => self.binary(op, left, right, ty),
            (None, &Op::Convert(operand)) if !(types.is_pointer(ty) && types.is_pointer(self.body.ty(operand))) => {
                self.convert(operand, ty, notation)
            }
            (None, &Op::Difference { left, right, element }) => {
                let element =
                    if types.size(element).is_none() || types.is_void(element) { TypeId::CHAR } else { element };
                speller.need_complete(element);
                let [left, right] = [left, right].map(|it| speller.address(self.pointer(it)));
                let pointee =
                    |it: &Expr| types.pointee(it.ty).filter(|&it| types.canonical(it) == types.canonical(element));
                let [left, right] = match pointee(&left).zip(pointee(&right)) {
                    Some((first, second)) if is_compatible(types, first, second) => [left, right],
                    _ => [left, right].map(|it| speller.cast(it, types.pointer_to(element))),
                };
                left.binary(BinaryOp::Subtract, &right, types.difference_type())
            }
            (None, &Op::Load { address, access }) => self.load(address, ty, access),
            (None, Op::Call(_) | Op::Opaque(_) | Op::VaArg { .. } | Op::StackAllocate { .. }) => self.effect(value),
            (None, _) => speller.address(self.compute_pointer(value)),
        }
    }

    fn convert(&self, operand: Value, ty: TypeId, notation: Notation) -> Expr {
        let (types, from) = (self.types, self.body.ty(operand));
        if types.canonical(ty) == TypeId::BOOL && types.scalar(from).is_some() {
            return self.condition(operand).holds.truth();
        }
        if is_real(types, ty) && is_real(types, from) {
            return self.natural(operand, notation);
        }
        // Compilers warn of a cast between a pointer and an integer of another size.
        let word = types.difference_type();
        let is_other_size = |it| types.is_integer(it) && types.size(it) != types.size(word);
        let operand = match self.natural(operand, notation) {
            expr if types.is_pointer(from) && is_other_size(ty) => self.speller.cast(expr, word),
            expr if types.is_pointer(ty) && is_other_size(expr.ty) => {
                let is_signed = types.scalar(from).is_some_and(|it| it.is_signed());
                self.speller.cast(expr, if is_signed { word } else { types.size_type() })
            }
            expr if matches!(types.kind(ty), TypeKind::Vector { .. }) => self.speller.cast(expr, from),
            expr => expr,
        };
        self.speller.cast(operand, ty)
    }

    fn binary(&self, op: BinaryOp, left: Value, right: Value, ty: TypeId) -> Expr {
        if matches!(op, BinaryOp::ShiftLeft | BinaryOp::ShiftRight) {
            return self.promoted(left, Notation::Number).binary(op, &self.natural(right, Notation::Number), ty);
        }
        let [left, right] = self.balance([left, right].map(|it| self.loose(it, notation_of(op))), ty);
        left.binary(op, &right, ty)
    }

    /// Casts two loose operands as little as makes C compute in the type `ty`.
    pub fn balance(&self, operands: [Expr; 2], ty: TypeId) -> [Expr; 2] {
        let (types, target) = (self.types, self.types.promoted(ty));
        let [left, right] = operands.map(|it| if target == types.canonical(ty) { it } else { self.settle(it, ty) });
        let is_right = |left, right| common(types, left, right) == Some(target);
        let ty = if target == types.canonical(ty) { ty } else { target };
        if is_right(left.ty, right.ty) {
            [left, right]
        } else if right.takes_suffix && keeps_value(types, &left, ty) && is_right(left.ty, ty) {
            [left, self.speller.cast(right, ty)]
        } else if is_right(ty, right.ty) {
            [self.speller.cast(left, ty), right]
        } else if is_right(left.ty, ty) {
            [left, self.speller.cast(right, ty)]
        } else {
            [left, right].map(|it| self.speller.cast(it, ty))
        }
    }

    fn select(&self, test: Test, choices: [Value; 2], ty: TypeId, notation: Notation) -> Expr {
        let (types, test) = (self.types, self.test(test));
        let (result, [then, otherwise]) = if types.is_pointer(ty) {
            let choices = choices.map(|it| self.speller.address_for(self.pointer(it), ty));
            let has_type = |it: &Expr| is_compatible(types, it.ty, ty);
            let is_assignable = |it: &Expr| it.text == "0" || types.canonical(it.ty) == types.canonical(ty);
            let are_fit = choices.iter().any(has_type) && choices.iter().all(is_assignable);
            let shared = choices.iter().find(|it| it.text != "0").map_or(ty, |it| it.ty);
            match choices {
                choices if are_fit => (ty, choices),
                choices if shared != ty && choices.iter().all(|it| it.text == "0" || it.ty == shared) => {
                    (shared, choices)
                }
                choices => (ty, choices.map(|it| self.speller.cast(it, ty))),
            }
        } else {
            let choices = choices.map(|it| self.natural(it, notation));
            match common(types, choices[0].ty, choices[1].ty) {
                Some(shared) if choices.iter().all(|it| keeps_value(types, it, shared)) => (shared, choices),
                _ => (types.promoted(ty), self.balance(choices, ty)),
            }
        };
        let operand = |it: &Expr| Condition::not_zero(it.clone());
        let logical = match (then.text.as_str(), otherwise.text.as_str()) {
            _ if result != TypeId::INT || !then.is_boolean() || !otherwise.is_boolean() => None,
            ("1", "0") => Some(test.holds.clone().truth()),
            ("0", "1") => Some(test.fails.clone().truth()),
            (_, "0") => Some(test.and(&operand(&then)).holds),
            ("0", _) => Some(test.clone().negated_if(true).and(&operand(&otherwise)).holds),
            ("1", _) => Some(test.clone().or(operand(&otherwise)).holds),
            (_, "1") => Some(test.clone().negated_if(true).or(operand(&then)).holds),
            _ => None,
        };
        logical.unwrap_or_else(|| {
            let is_plain = test.holds.precedence >= Precedence::Unary || test.holds.is_boolean();
            let condition = test.holds.at(if is_plain { Precedence::Or } else { Precedence::Unary });
            let text = format!("{condition} ? {} : {}", then.at(Precedence::Or), otherwise.at(Precedence::Conditional));
            let magnitude = then.magnitude.zip(otherwise.magnitude).map(|(then, otherwise)| then.max(otherwise));
            Expr { magnitude, ..Expr::new(text, Precedence::Conditional, result) }
        })
    }

    pub fn test(&self, test: Test) -> Condition {
        self.condition(test.value).expecting(test.expected).negated_if(test.is_negated)
    }

    fn condition(&self, value: Value) -> Condition {
        let value = self.original(value);
        if self.trees.is_inline(value) { self.compute_condition(value) } else { self.is_not_zero(value) }
    }

    fn is_not_zero(&self, value: Value) -> Condition {
        let mut expr = self.natural(value, Notation::Number);
        // The front end's `!= 0` is gone, and a bare assignment would look like a mistake.
        if expr.precedence == Precedence::Assignment {
            expr = expr.truth();
        }
        Condition::not_zero(expr)
    }

    fn compute_condition(&self, value: Value) -> Condition {
        match (self.trees.forms[value], self.body.op(value)) {
            (Some(Form::And(left, right)), _) => self.test(left).and(&self.test(right)),
            (Some(Form::Or(left, right)), _) => self.test(left).or(self.test(right)),
            (None, &Op::Unary(UnaryOp::Not, operand)) => self.condition(operand).negated_if(true),
            (None, &Op::Compare(op, left, right)) => self.compare(op, left, right),
            _ => self.is_not_zero(value),
        }
    }

    /// How to write a constant that is compared with this value, which is tested for being one of `sought`.
    pub fn notation_beside(&self, value: Value, sought: Vec<u128>) -> Notation {
        let ty = self.body.ty(value);
        // Under a typedef such as `uint8_t` it is more likely a number.
        let is_text = self.types.unqualified(ty) == TypeId::UNSIGNED_CHAR
            && !sought.is_empty()
            && sought.iter().all(|it| (32..127).contains(it));
        match *self.body.op(value) {
            _ if is_text || self.types.canonical(ty) == TypeId::CHAR => Notation::Character,
            Op::Convert(inner) | Op::Move(inner) if self.trees.forms[value].is_none() => {
                self.notation_beside(inner, sought)
            }
            _ => Notation::Number,
        }
    }

    fn compare(&self, op: CompareOp, left: Value, right: Value) -> Condition {
        let (types, ty) = (self.types, self.body.ty(left));
        if self.constant(left).is_some() && self.constant(right).is_none() {
            return self.compare(mirrored(op), right, left);
        }
        let is_equality = matches!(op, CompareOp::Equal | CompareOp::NotEqual);
        let notation = self.notation_beside(left, Vec::from_iter(self.constant(right).filter(|_| is_equality)));
        let [first, second] = [self.loose(left, Notation::Number), self.loose(right, notation)];
        let is_truth = first.is_boolean() && first.precedence != Precedence::Postfix && keeps_value(types, &first, ty);
        if is_equality && is_truth && second.text == "0" {
            return Condition::not_zero(first).negated_if(op == CompareOp::Equal);
        }
        let [first, second] = if types.is_pointer(ty) {
            self.balance_pointers(first, second, is_equality)
        } else {
            self.balance([first, second], ty)
        };
        let holds = first.compare(op.symbol(), &second);
        let opposite = match op {
            CompareOp::Equal => CompareOp::NotEqual,
            CompareOp::NotEqual => CompareOp::Equal,
            // A NaN is neither less nor greater nor equal.
            _ if types.scalar(ty).is_some_and(|it| it.is_float()) => return Condition::not_zero(holds),
            CompareOp::Less => CompareOp::GreaterOrEqual,
            CompareOp::LessOrEqual => CompareOp::Greater,
            CompareOp::Greater => CompareOp::LessOrEqual,
            CompareOp::GreaterOrEqual => CompareOp::Less,
        };
        Condition { holds, fails: first.compare(opposite.symbol(), &second) }
    }

    fn balance_pointers(&self, left: Expr, right: Expr, is_equality: bool) -> [Expr; 2] {
        let types = self.types;
        let are_fit = match (types.pointee(left.ty), types.pointee(right.ty)) {
            (Some(first), Some(second)) if !is_equality && types.is_void(first) != types.is_void(second) => false,
            (Some(_), Some(_)) => is_assignable(types, left.ty, right.ty) || is_assignable(types, right.ty, left.ty),
            _ => is_equality,
        };
        let shared = [left.ty, right.ty].into_iter().find(|&it| types.is_pointer(it)).unwrap_or(TypeId::VOID_POINTER);
        [left, right].map(|it| if are_fit { it } else { self.speller.cast(it, types.unqualified(shared)) })
    }

    /// The lvalue for a load or store.
    pub fn lvalue(&self, address: Value, mut ty: TypeId, access: Access, is_store: bool) -> Expr {
        let (speller, types) = (self.speller, self.types);
        let mut pointer = self.pointer(address);
        let pointee = speller.pointee(&pointer);
        if types.is_pointer(ty) && types.is_pointer(pointee) {
            // The type of a pointer value says nothing of the memory unless its address agrees.
            let agrees =
                types.pointee(self.body.ty(address)).is_some_and(|it| types.canonical(it) == types.canonical(ty));
            ty = if agrees { ty } else { pointee };
        }
        let is_subscripted = self.subscripted.contains(self.original(address)) && access.bit_field.is_none();
        if is_subscripted && matches!(pointer, Pointer::Value(_)) && types.canonical(pointee) == types.canonical(ty) {
            pointer = speller.offset(pointer, ty, speller.constant_index(0));
        }
        speller.access(pointer, ty, access, is_store)
    }

    fn load(&self, address: Value, ty: TypeId, access: Access) -> Expr {
        let place = self.lvalue(address, ty, access, false);
        let expr = Expr { ty: self.types.unqualified(place.ty), ..place };
        let width = access.bit_field.and_then(|it| self.types.fields(it.record)[it.field as usize].bit_width);
        let (Some(width), Some(scalar)) = (width, self.types.scalar(ty)) else { return expr };
        match width {
            ..32 => Expr { ty: TypeId::INT, magnitude: (!scalar.is_signed()).then_some(width), ..expr },
            _ if width == scalar.bits() => expr,
            // gcc would compute in the field's own width.
            _ => expr.prefix(&format!("({})", self.speller.declare(ty, "")), ty),
        }
    }

    pub fn pointer(&self, value: Value) -> Pointer {
        match self.locals.of_value[value] {
            Some(local) => Pointer::Value(self.local(local)),
            None => self.compute_pointer(value),
        }
    }

    /// The pointer that the value's own instruction gives.
    pub fn compute_pointer(&self, value: Value) -> Pointer {
        let (speller, types, ty) = (self.speller, self.types, self.body.ty(value));
        match *self.body.op(value) {
            _ if self.trees.forms[value].is_some() => Pointer::Value(self.compute(value, Notation::Number)),
            Op::SlotAddress(slot) => match self.locals.of_slot[slot] {
                Some(local) => Pointer::To(Place::declared(self.local(local))),
                None => Pointer::Value(speller.constant(ty, 0, Notation::Number)),
            },
            Op::GlobalAddress(global) => Pointer::To(speller.global(global)),
            Op::FunctionAddress(function) => Pointer::Value(speller.function(function)),
            Op::LabelAddress(block) => {
                Pointer::Value(Expr::atom(self.label(block), ty).prefix("&&", TypeId::VOID_POINTER))
            }
            Op::Move(operand) => self.pointer(operand),
            Op::Convert(operand) if types.is_pointer(self.body.ty(operand)) => {
                let pointer = self.pointer(operand);
                let (had, has) =
                    (types.qualifiers(speller.pointee(&pointer)), types.qualifiers(types.pointee(ty).unwrap_or(ty)));
                if had.union(has) == has { pointer } else { Pointer::Value(speller.address_for(pointer, ty)) }
            }
            Op::Member { base, record, field } => {
                Pointer::To(speller.member(speller.object(self.pointer(base), record), field as usize))
            }
            Op::Element { base, array, index } => {
                let (base, index) = (self.pointer(base), self.index(index));
                match *types.kind(array) {
                    TypeKind::Array { element, .. } if types.size(element).is_none() => base,
                    TypeKind::Array { element, .. } if !self.points_to_array(&base, array) => {
                        speller.offset(base, element, index)
                    }
                    _ => {
                        let array = speller.object(base.clone(), speller.pointee(&base));
                        if index.constant == Some(0) {
                            Pointer::Decayed(array)
                        } else {
                            Pointer::To(speller.element(array, index))
                        }
                    }
                }
            }
            Op::Offset { base, element, index } => speller.offset(self.pointer(base), element, self.index(index)),
            _ => Pointer::Value(self.compute(value, Notation::Number)),
        }
    }

    /// The length may differ: a declaration can leave it out.
    fn points_to_array(&self, pointer: &Pointer, array: TypeId) -> bool {
        let types = self.types;
        match (types.kind(self.speller.pointee(pointer)), types.kind(array)) {
            (&TypeKind::Array { element: own, length: has }, &TypeKind::Array { element, length }) => {
                types.canonical(own) == types.canonical(element)
                    && has.zip(length).is_none_or(|(has, length)| has == length)
            }
            _ => false,
        }
    }

    pub fn index(&self, index: Value) -> Index {
        let (types, ty) = (self.types, self.body.ty(index));
        let scalar = types.scalar(ty).filter(|it| it.is_signed() || types.size(ty) >= Some(types.target.pointer_size));
        if let Some(bits) = self.constant(index) {
            let number = types.scalar(ty).map_or(0, |it| it.extend(bits));
            let spare = 64 - types.target.pointer_size * 8;
            return self.speller.constant_index((number as i64) << spare >> spare);
        }
        let subscript = |value| {
            let expr = self.natural(value, Notation::Number);
            let is_plain_char = is_character(types, expr.ty) && types.canonical(expr.ty) == TypeId::CHAR;
            if is_plain_char { self.speller.cast(expr, TypeId::INT) } else { expr }
        };
        let negated = match self.inline_op(index) {
            Some(&Op::Unary(UnaryOp::Negate, operand)) if scalar.is_some() => operand,
            _ => return Index { expr: subscript(index), constant: None, negated: None },
        };
        let negated = subscript(negated);
        let is_wide = types.promoted(negated.ty) == types.promoted(ty);
        let expr = if is_wide { negated.clone() } else { self.speller.cast(negated.clone(), ty) };
        Index { expr: expr.prefix("-", types.promoted(ty)), constant: None, negated: Some(negated) }
    }
}

/// The operator for swapped operands.
fn mirrored(op: CompareOp) -> CompareOp {
    match op {
        CompareOp::Less => CompareOp::Greater,
        CompareOp::LessOrEqual => CompareOp::GreaterOrEqual,
        CompareOp::Greater => CompareOp::Less,
        CompareOp::GreaterOrEqual => CompareOp::LessOrEqual,
        CompareOp::Equal | CompareOp::NotEqual => op,
    }
}

pub fn notation_of(op: BinaryOp) -> Notation {
    if matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) { Notation::Mask } else { Notation::Number }
}
