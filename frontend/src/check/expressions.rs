//! From lang-c's expressions, and the operands that it leaves alone, to typed ones.

use lang_c::ast::{self, Expression, UnaryOperator};
use lang_c::span::Node;
use pefacts_ir::{BinaryOp, GlobalKind, Qualifiers, TypeId, TypeKind, UnaryOp};
use smallvec::SmallVec;

use super::scopes::Binding;
use super::{Checked, Checker, fault, misnamed};
use crate::lex::Kind;
use crate::lex::stream::Run;
use crate::symbols::Entity;
use crate::syntax::{Category, Grammar, Phrase};
use crate::tree::{ExprId, ExprKind, Initializer};

impl Checker<'_> {
    pub(super) fn expression(&mut self, run: Run) -> Checked<ExprId> {
        if run.is_empty() {
            return self.unexpected(run.start);
        }
        if self.operand_end(run.start) == Some(run.end) {
            return self.operand(run);
        }
        let phrase = self.parse(Category::Expression, run)?;
        self.subexpression(&phrase, phrase.expression())
    }

    /// An expression whose value is needed.
    pub(super) fn value(&mut self, run: Run) -> Checked<ExprId> {
        let expr = self.expression(run)?;
        self.rvalue(expr)
    }

    fn subvalue(&mut self, phrase: &Phrase, node: &Node<Expression>) -> Checked<ExprId> {
        let expr = self.subexpression(phrase, node)?;
        self.rvalue(expr)
    }

    fn subexpression(&mut self, phrase: &Phrase, node: &Node<Expression>) -> Checked<ExprId> {
        let run = phrase.run(node.span);
        if let Expression::Identifier(_) = node.node {
            return self.expression(run);
        }
        self.nested(run, |this| match &node.node {
            Expression::Member(member) => {
                let record = this.subexpression(phrase, &member.node.expression)?;
                let record = match member.node.operator.node {
                    ast::MemberOperator::Direct => record,
                    ast::MemberOperator::Indirect => {
                        this.dereference(record, this.run(record)).map(|it| this.implicit(it))?
                    }
                };
                this.member(record, run.end - 1, run)
            }
            Expression::Call(call) => {
                let arguments: SmallVec<[Run; 6]> = call.node.arguments.iter().map(|it| phrase.run(it.span)).collect();
                let callee = phrase.run(call.node.callee.span);
                if callee.len() == 1 && this.stream.kind(callee.start) == Kind::Identifier {
                    return this.named_call(callee.start, &arguments, run);
                }
                let callee = this.subexpression(phrase, &call.node.callee)?;
                this.call(callee, &arguments, run)
            }
            Expression::SizeOfTy(operand) => {
                let lengths = this.context.pending_lengths.len();
                let ty = this.type_name(phrase.run(operand.node.0.span))?;
                let size = this.measure(ty, None, run)?;
                Ok(this.measured(lengths, size))
            }
            Expression::SizeOfVal(operand) => {
                let lengths = this.context.pending_lengths.len();
                let operand = this.subexpression(phrase, &operand.node.0)?;
                this.measure(this.type_known(operand)?, Some(operand), run).map(|size| this.measured(lengths, size))
            }
            Expression::UnaryOperator(unary) => this.unary_expression(phrase, &unary.node, run),
            Expression::Cast(cast) => {
                let lengths = this.context.pending_lengths.len();
                let ty = this.type_name(phrase.run(cast.node.type_name.span))?;
                let operand = this.subvalue(phrase, &cast.node.expression)?;
                this.cast(operand, ty, run).map(|cast| this.after_lengths(lengths, cast))
            }
            Expression::BinaryOperator(binary) => {
                let left = this.subexpression(phrase, &binary.node.lhs)?;
                let right = this.subexpression(phrase, &binary.node.rhs)?;
                this.infix(&binary.node.operator.node, left, right, run)
            }
            Expression::Conditional(choice) => {
                let condition = this.subvalue(phrase, &choice.node.condition)?;
                let is_omitted = phrase.run(choice.node.then_expression.span).is_empty();
                let then = (!is_omitted).then(|| this.subvalue(phrase, &choice.node.then_expression)).transpose()?;
                let otherwise = this.subvalue(phrase, &choice.node.else_expression)?;
                this.conditional(condition, then, otherwise, run)
            }
            Expression::Comma(parts) => this.comma(phrase, parts, run),
            _ => this.unexpected(run.start),
        })
    }

    /// Pairs the parts up evenly, so that a long sequence is not a deep tree.
    fn comma(&mut self, phrase: &Phrase, parts: &[Node<Expression>], run: Run) -> Checked<ExprId> {
        if let [only] = parts {
            return self.subvalue(phrase, only);
        }
        let (first, second) = parts.split_at(parts.len() / 2);
        let mut half = |parts: &[Node<Expression>]| {
            let run = Run::new(phrase.run(parts[0].span).start, phrase.run(parts[parts.len() - 1].span).end);
            self.comma(phrase, parts, run).map(|half| if parts.len() > 1 { self.implicit(half) } else { half })
        };
        let (first, second) = (half(first)?, half(second)?);
        let first = self.discarded(first)?;
        Ok(self.node(ExprKind::Comma(first, second), self.type_known(second)?, run))
    }

    /// See [`Grammar::operand_end`].
    fn operand(&mut self, run: Run) -> Checked<ExprId> {
        let stream = self.stream;
        match stream.kind(run.start) {
            Kind::Identifier if run.len() == 1 => self.identifier(run.start),
            Kind::Number => self.number(run),
            Kind::Character => self.character(run),
            Kind::String => self.string_bytes(run).map(|(element, bytes)| self.string(element, bytes, run)),
            Kind::AndAnd => {
                let label = self.label(run.start + 1)?;
                self.context.tree.labels[label].is_addressed = true;
                Ok(self.node(ExprKind::LabelAddress(label), TypeId::VOID_POINTER, run))
            }
            kind => self.nested(run, |this| {
                let inside = stream.inside(run.start + u32::from(kind != Kind::LeftParen));
                match kind {
                    Kind::Identifier => this.named_call(run.start, &this.parts(inside), run),
                    Kind::Generic => this.generic_selection(&this.parts(inside), run),
                    _ if inside.end + 1 < run.end => this.compound_literal(inside, run),
                    _ if stream.kind(inside.start) == Kind::LeftBrace && stream.after(inside.start) == inside.end => {
                        this.statement_expression(stream.inside(inside.start), run)
                    }
                    _ => this.expression(inside),
                }
            }),
        }
    }

    pub(super) fn identifier(&mut self, position: u32) -> Checked<ExprId> {
        let run = Run::single(position);
        match self.lookup(position) {
            Some(Binding::Local(local)) => {
                Ok(self.node(ExprKind::Local(local), self.context.tree.locals[local].ty, run))
            }
            Some(Binding::Enumerator(value, ty)) => Ok(self.constant(value as u128, ty, run)),
            Some(Binding::Entity(entity, ty)) => Ok(self.entity_expression(entity, ty, position)),
            None if matches!(
                self.stream.spelling(position),
                b"__func__" | b"__FUNCTION__" | b"__PRETTY_FUNCTION__"
            ) =>
            {
                Ok(self.function_name(run))
            }
            None if self.stream.spelling(position).starts_with(b"__builtin_")
                && let Some(function) = self.library_function(position) =>
            {
                Ok(self.node(ExprKind::Function(function), self.symbols.functions[function].0.symbol.ty, run))
            }
            other => self.unknown_name(position, other),
        }
    }

    pub(super) fn function_name(&mut self, run: Run) -> ExprId {
        let name = self.context.function.as_ref().map(|state| self.symbols.functions[state.id].0.symbol.name.clone());
        let element = self.types.qualified(TypeId::CHAR, Qualifiers::CONST);
        self.string(element, name.unwrap_or_default().as_bytes().to_vec(), run)
    }

    pub(super) fn entity_expression(&mut self, entity: Entity, ty: TypeId, position: u32) -> ExprId {
        match entity {
            Entity::Function(function) => {
                self.node(ExprKind::Function(function), self.type_as_of(ty, position), Run::single(position))
            }
            Entity::Global(global) => self.node(ExprKind::Global(global), ty, Run::single(position)),
        }
    }

    fn unary_expression(&mut self, phrase: &Phrase, unary: &ast::UnaryOperatorExpression, run: Run) -> Checked<ExprId> {
        let operand = self.subexpression(phrase, &unary.operand)?;
        let mut step = |op, yields_old| {
            let one = self.implicit_constant(1, TypeId::INT, run);
            self.update(op, operand, one, yields_old, run)
        };
        match unary.operator.node {
            UnaryOperator::PostIncrement => step(BinaryOp::Add, true),
            UnaryOperator::PostDecrement => step(BinaryOp::Subtract, true),
            UnaryOperator::PreIncrement => step(BinaryOp::Add, false),
            UnaryOperator::PreDecrement => step(BinaryOp::Subtract, false),
            UnaryOperator::Indirection => self.dereference(operand, run),
            UnaryOperator::Address => {
                if !self.is_lvalue(operand) && !self.is_function(self.ty(operand))
                    || self.bit_field_width(operand).is_some()
                {
                    return fault(run, "this expression has no address");
                }
                let address = self.address_of(operand, run);
                Ok(self.spelled(address, run))
            }
            UnaryOperator::Negate => {
                self.truth(operand).map(|operand| self.node(ExprKind::Unary(UnaryOp::Not, operand), TypeId::INT, run))
            }
            UnaryOperator::Plus => self.unary(None, operand, run),
            UnaryOperator::Minus => self.unary(Some(UnaryOp::Negate), operand, run),
            UnaryOperator::Complement => match self.stream.kind(phrase.run(unary.operator.span).start) {
                Kind::Tilde => self.unary(Some(UnaryOp::Complement), operand, run),
                part => self.complex_component(operand, part == Kind::Imag, run),
            },
        }
    }

    pub(super) fn complex_component(&mut self, whole: ExprId, is_imaginary: bool, run: Run) -> Checked<ExprId> {
        let ty = self.ty(whole);
        match self.complex_part(ty) {
            Some(part) => {
                let index = self.implicit_constant(is_imaginary.into(), TypeId::INT, run);
                Ok(self.lane(whole, index, part, run))
            }
            None if !self.is_real(ty) => fault(run, format!("{} has no real or imaginary part", self.describe(ty))),
            None if is_imaginary => {
                let (effects, zero) = (self.rvalue(whole)?, self.implicit_constant(0, self.types.unqualified(ty), run));
                Ok(self.node(ExprKind::Comma(effects, zero), self.ty(zero), run))
            }
            None => Ok(whole),
        }
    }

    fn lane(&mut self, whole: ExprId, index: ExprId, element: TypeId, run: Run) -> ExprId {
        self.keep_in_memory(whole);
        self.node(ExprKind::Lane { whole, index }, self.qualify_like(element, self.ty(whole)), run)
    }

    pub(super) fn dereference(&mut self, pointer: ExprId, run: Run) -> Checked<ExprId> {
        let pointer = self.rvalue(pointer)?;
        match self.types.pointee(self.ty(pointer)) {
            Some(pointee) => Ok(self.node(ExprKind::Dereference(pointer), pointee, run)),
            None => fault(run, format!("{} cannot be dereferenced", self.describe(self.ty(pointer)))),
        }
    }

    pub(super) fn subscript(&mut self, left: ExprId, right: ExprId, run: Run) -> Checked<ExprId> {
        let (base, index) = if self.types.is_integer(self.ty(left)) { (right, left) } else { (left, right) };
        let (ty, index) = (self.type_known(base)?, self.rvalue(index)?);
        if !self.types.is_integer(self.type_known(index)?) {
            return fault(self.run(index), "a subscript must be an integer");
        }
        if let Some((element, _)) = self.lanes(ty) {
            return Ok(self.lane(base, index, element, run));
        }
        if let Some(element) = self.element_of(ty).filter(|_| !self.has_variable_size(ty)) {
            return Ok(self.node(ExprKind::Element { array: base, index }, element, run));
        }
        let pointer = self.rvalue(base)?;
        if !self.types.is_pointer(self.ty(pointer)) {
            return fault(run, format!("{} cannot be subscripted", self.describe(ty)));
        }
        let address = self.offset(pointer, index, false, run)?;
        let address = self.implicit(address);
        self.dereference(address, run)
    }

    /// The fields that lead to the member of that name, through any anonymous ones, last first.
    pub(super) fn member_path(&self, record: TypeId, name: &str) -> Option<SmallVec<[u32; 2]>> {
        if let Some(&index) = self.record_of(record).and_then(|record| self.member_indices.get(&record)?.get(name)) {
            return Some(smallvec::smallvec![index]);
        }
        (0..).zip(self.types.fields(record)).find_map(|(index, field)| {
            let mut path = match &field.name {
                Some(own) => (own == name).then(SmallVec::new)?,
                None => self.member_path(field.ty, name)?,
            };
            path.push(index);
            Some(path)
        })
    }

    pub(super) fn required_member(&self, record: TypeId, name: u32) -> Checked<SmallVec<[u32; 2]>> {
        self.expect(name, Kind::Identifier)?;
        let spelled = self.name(name);
        self.member_path(record, &spelled).map_or_else(
            || {
                let incomplete = if self.is_complete(record) { "" } else { ", which is incomplete here," };
                let message = format!("{}{incomplete} has no member `{spelled}`", self.describe(record));
                let names = self.types.fields(record).iter().filter_map(|field| field.name.as_deref());
                Err(misnamed(Run::single(name), message, &spelled, names))
            },
            Ok,
        )
    }

    pub(super) fn member(&mut self, mut record: ExprId, name: u32, run: Run) -> Checked<ExprId> {
        for &field in self.required_member(self.ty(record), name)?.iter().rev() {
            let ty = self.qualify_like(self.types.fields(self.ty(record))[field as usize].ty, self.ty(record));
            record = self.implied(ExprKind::Member { record, field }, ty, run);
        }
        Ok(self.spelled(record, run))
    }

    /// `sizeof` or `_Alignof`, whichever `run` starts with.
    fn measure(&mut self, ty: TypeId, operand: Option<ExprId>, run: Run) -> Checked<ExprId> {
        let keyword = self.stream.kind(run.start);
        if keyword != Kind::Sizeof {
            let natural = self.align_of(ty, run)?;
            let align = match operand.and_then(|operand| self.declared_align(operand, natural)) {
                Some(declared) => declared,
                None if keyword == Kind::Alignof && self.lanes(ty).is_some() && !self.types.target.is_clang => natural
                    .min(
                        self.stream
                            .predefined("__BIGGEST_ALIGNMENT__")
                            .and_then(|it| it.parse().ok())
                            .unwrap_or(natural),
                    ),
                // On i386 these are aligned more strictly on their own than as members.
                None if keyword == Kind::GnuAlignof && self.is_real(ty) && self.bits(ty) == 64 && natural == 4 => 8,
                None => natural,
            };
            return Ok(self.constant(align.into(), self.types.size_type(), run));
        }
        if operand.is_some_and(|operand| self.is_lvalue(operand) && self.bit_field_width(operand).is_some()) {
            return fault(run, "a bit-field has no size in bytes");
        }
        let mut size = self.size_of(ty, run)?;
        if let Some(operand) = operand.filter(|_| self.has_variable_size(ty)) {
            let evaluated = self.rvalue(operand)?;
            size = self.node(ExprKind::Comma(evaluated, size), self.ty(size), run);
        }
        Ok(self.spelled(size, run))
    }

    /// The lengths in the operand of `sizeof`, from `first` on, are evaluated only if the size depends on them.
    fn measured(&mut self, first: usize, size: ExprId) -> ExprId {
        if self.context.tree.constant(size).is_some() {
            self.context.pending_lengths.truncate(first);
        }
        self.after_lengths(first, size)
    }

    fn declared_align(&self, operand: ExprId, natural: u64) -> Option<u64> {
        match *self.kind(operand) {
            ExprKind::Local(local) => self.context.tree.locals[local].align,
            ExprKind::Global(global) => self.symbols.globals[global].0.symbol.align,
            ExprKind::Function(function) => self.symbols.functions[function].0.symbol.align,
            ExprKind::Member { record, field } => {
                let definition = self.types.record(self.record_of(self.ty(record))?).definition.get()?;
                let packing = definition.fields[field as usize].packing;
                let own = if packing.is_packed || definition.packing.is_packed { 1 } else { natural };
                Some(own.max(packing.align.unwrap_or(1)).min(definition.pragma_pack.unwrap_or(u64::MAX)))
            }
            _ => None,
        }
    }

    pub(super) fn cast(&mut self, operand: ExprId, to: TypeId, run: Run) -> Checked<ExprId> {
        let (types, from, to) = (self.types, self.ty(operand), self.types.unqualified(to));
        if self.has_unknown_type(operand) {
            return Ok(self.convert(operand, to));
        }
        let is_allowed = match (types.kind(from), types.kind(to)) {
            (_, TypeKind::Void) => true,
            (TypeKind::Pointer(_), TypeKind::Float(_)) | (TypeKind::Float(_), TypeKind::Pointer(_)) => false,
            (TypeKind::Vector { .. }, TypeKind::Vector { .. } | TypeKind::Int(_))
            | (TypeKind::Int(_), TypeKind::Vector { .. }) => types.size(from) == types.size(to),
            (_, TypeKind::Record(_)) if types.bare(from) == types.bare(to) => return Ok(operand),
            (_, &TypeKind::Record(record)) if types.record(record).is_union => {
                let member = types.fields(to).iter().position(|field| self.are_compatible_unqualified(field.ty, from));
                let Some(member) = member else { return fault(run, "no member of the union has this type") };
                let initializer = Initializer::List(vec![(member as u64, Initializer::Value(operand))]);
                let literal = self.literal_object(to, initializer, run)?;
                return self.rvalue(literal);
            }
            _ => self.is_scalar(from) && self.is_scalar(to),
        };
        if !is_allowed {
            return fault(run, format!("{} cannot be cast to {}", self.describe(from), self.describe(to)));
        }
        let operand = self.widen_decimal_operation(operand, to);
        Ok(self.node(ExprKind::Convert(operand), to, run))
    }

    fn compound_literal(&mut self, type_name: Run, run: Run) -> Checked<ExprId> {
        let lengths = self.context.pending_lengths.len();
        let ty = self.type_name(type_name)?;
        let has_static_storage = self.stream.find(type_name, Kind::Static).is_some();
        let outer = self.context.is_static_initializer;
        self.context.is_static_initializer |= has_static_storage;
        let literal = self
            .initializer(ty, Run::new(type_name.end + 1, run.end))
            .and_then(|(initializer, ty)| self.literal_object(ty, initializer, run));
        self.context.is_static_initializer = outer;
        let literal = literal?;
        if self.context.pending_lengths.len() == lengths {
            return Ok(literal);
        }
        let address = self.address_of(literal, run);
        let address = self.after_lengths(lengths, address);
        self.dereference(address, run).map(|object| self.implicit(object))
    }

    fn literal_object(&mut self, ty: TypeId, initializer: Initializer, run: Run) -> Checked<ExprId> {
        let is_setup = self.context.function.as_ref().is_some_and(|state| state.is_setup);
        let object = if self.context.is_static_initializer || is_setup {
            // The setup function fills it, so it must be writable.
            let stored = if is_setup { self.types.unqualified(ty) } else { ty };
            let global = self.anonymous_global("literal".into(), stored, GlobalKind::CompoundLiteral, run);
            if !is_setup {
                self.symbols.globals[global].0.data = Some(self.data(ty, &initializer, run)?);
                return Ok(self.node(ExprKind::Global(global), ty, run));
            }
            self.implied(ExprKind::Global(global), ty, run)
        } else {
            let local = self.new_local(None, ty, run);
            self.local_expression(local, run)
        };
        self.note_initialized(object, &initializer);
        Ok(self.node(ExprKind::Literal { object, initializer: Box::new(initializer) }, ty, run))
    }

    /// A vector or a complex number is filled in part by part, and so in memory.
    pub(super) fn note_initialized(&mut self, object: ExprId, initializer: &Initializer) {
        if matches!(initializer, Initializer::List(_)) {
            self.keep_in_memory(object);
        }
    }

    fn generic_selection(&mut self, parts: &[Run], run: Run) -> Checked<ExprId> {
        let Some((&controlling, associations)) = parts.split_first() else { return self.unexpected(run.end - 1) };
        let ty = match self.starts_specifiers(controlling.start) {
            true => self.type_name(controlling)?,
            false => self.value(controlling).and_then(|value| self.type_known(value))?,
        };
        let mut chosen = None;
        for &association in associations {
            let Some(colon) = self.stream.find(association, Kind::Colon) else {
                return self.unexpected(association.end);
            };
            let result = Run::new(colon + 1, association.end);
            if self.stream.kind(association.start) == Kind::Default {
                chosen = chosen.or(Some(result));
            } else if self.type_name(Run::new(association.start, colon)).map(|other| self.are_compatible(ty, other))? {
                chosen = Some(result);
            }
        }
        match chosen {
            Some(result) => self.expression(result),
            None => fault(controlling, "no association of `_Generic` matches this expression's type"),
        }
    }
}
