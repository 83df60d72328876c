//! A body whose instructions are nested into expression trees.
//!
//! A nested value is computed where its user is. C does not say in which order it evaluates operands, so a value is
//! nested only if it commutes with its siblings and with every statement that it moves past.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::{Access, BinaryOp, Block, Body, Op, OpaqueEffect, Piece, Program, Span, TypeId, Types, Value, ValueData};

/// A tree with more nodes gets a variable. This bounds both the length of lines and the depth of recursion.
const LARGEST_OPERAND: u32 = 48;

/// A condition as a branch uses it.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub value: Value,
    pub is_negated: bool,
    /// What `__builtin_expect` said of `value`.
    pub expected: Option<bool>,
}

/// An operator of C that the IR has no instruction for.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    And(Test, Test),
    Or(Test, Test),
    Select(Test, Value, Value),
    Update(Update),
}

/// `*address op= operand`.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    pub address: Value,
    pub access: Access,
    pub ty: TypeId,
    /// The `Binary` or `Offset` that it applies. Its left operand is the old value, and is not computed.
    pub operation: Value,
    pub operand: Value,
    /// Its result is the old value, as with `x++`.
    pub is_postfix: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    #[default]
    None,
    Reads,
    Writes,
}

#[derive(Clone, Copy, Debug, Default)]
struct Summary {
    effect: Effect,
    size: u32,
    /// What the assignments within the tree store. Unlike a call, an assignment is not over before the access that
    /// uses its result.
    assigns: Kinds,
}

/// A set of kinds of memory, one bit each. Accesses of different kinds are not to the same object.
type Kinds = u64;
const ANY_KIND: Kinds = Kinds::MAX;

/// The outcome of nesting a run of instructions.
#[derive(Default)]
pub struct Nesting {
    pub statements: Vec<Value>,
    pub nested: Vec<Value>,
}

pub struct Trees<'a> {
    pub program: &'a Program,
    pub types: &'a Types,
    /// Once nested, a block lists only its statements.
    pub body: Body,
    /// Where a value has a form, its `op` means nothing.
    pub forms: SecondaryMap<Value, Option<Form>>,
    pub uses: SecondaryMap<Value, u32>,
    pub nested: EntitySet<Value>,
    /// The values that must have a variable.
    pub apart: EntitySet<Value>,
    pub labelled: EntitySet<Block>,
    /// Steps such as `i++` that were moved after the statement that reads the old value.
    pub delayed: EntitySet<Value>,
    /// The steps that follow the reading of each terminator's operand.
    pub late_steps: SecondaryMap<Block, Vec<Value>>,
    summaries: SecondaryMap<Value, Summary>,
}

impl<'a> Trees<'a> {
    pub fn new(program: &'a Program, body: Body, labelled: EntitySet<Block>) -> Trees<'a> {
        Trees {
            program,
            types: &program.types,
            body,
            forms: SecondaryMap::new(),
            uses: SecondaryMap::new(),
            nested: EntitySet::new(),
            apart: EntitySet::new(),
            labelled,
            delayed: EntitySet::new(),
            late_steps: SecondaryMap::new(),
            summaries: SecondaryMap::new(),
        }
    }

    /// A new anonymous value with one use.
    pub fn add(&mut self, op: Op, ty: TypeId) -> Value {
        let value = self.body.values.push(ValueData { op, ty, span: Span::NONE, variable: None });
        self.uses[value] = 1;
        value
    }

    /// A value with a name keeps it.
    pub fn make_constant(&mut self, value: Value, bits: u128) {
        let (constant, ty) = (Op::Constant(bits), self.body.ty(value));
        self.body.values[value].op = if self.is_anonymous(value) { constant } else { Op::Move(self.add(constant, ty)) };
    }

    pub fn is_anonymous(&self, value: Value) -> bool {
        self.body.values[value].variable.is_none()
    }

    /// Whether it is written out where it is used, and has no variable.
    pub fn is_inline(&self, value: Value) -> bool {
        self.nested.contains(value) || self.body.op(value).is_floating()
    }

    pub fn is_same(&self, left: Value, right: Value) -> bool {
        left == right || self.body.op(left).is_floating() && self.body.op(left) == self.body.op(right)
    }

    pub fn operands(&self, value: Value) -> SmallVec<[Value; 4]> {
        match self.forms[value] {
            None => self.body.op(value).operands().collect(),
            Some(Form::And(left, right) | Form::Or(left, right)) => smallvec![left.value, right.value],
            Some(Form::Select(test, then, otherwise)) => smallvec![test.value, then, otherwise],
            Some(Form::Update(update)) => smallvec![update.address, update.operand],
        }
    }

    /// Visits each read of a variable that using `value` takes, with whether it is sure to happen exactly once.
    pub fn visit_reads(&self, value: Value, is_certain: bool, visit: &mut impl FnMut(Value, bool)) {
        if self.is_inline(value) {
            self.visit_operand_reads(value, is_certain, visit)
        } else {
            visit(value, is_certain)
        }
    }

    pub fn visit_operand_reads(&self, value: Value, is_certain: bool, visit: &mut impl FnMut(Value, bool)) {
        let certain = match (self.forms[value], self.body.op(value)) {
            (Some(Form::And(..) | Form::Or(..) | Form::Select(..)), _) => 1,
            (None, Op::Opaque(_) | Op::StackAllocate { .. }) => 0,
            _ => usize::MAX,
        };
        for (index, operand) in self.operands(value).into_iter().enumerate() {
            self.visit_reads(operand, is_certain && index < certain, visit);
        }
    }

    /// The effect of the instruction itself, without its operands.
    pub fn effect(&self, value: Value) -> Effect {
        match (self.forms[value], self.body.op(value)) {
            (Some(Form::Update(_)), _) | (None, Op::StackAllocate { .. }) => Effect::Writes,
            (Some(_), _) => Effect::None,
            (None, op) if op.has_effect() => Effect::Writes,
            (None, &Op::Load { address, .. }) if !self.is_in_constant(address) => Effect::Reads,
            (None, Op::Opaque(opaque))
                if opaque.effect != OpaqueEffect::None
                    || opaque.pieces.iter().any(|it| matches!(it, Piece::Place(..))) =>
            {
                Effect::Reads
            }
            _ => Effect::None,
        }
    }

    fn is_in_constant(&self, address: Value) -> bool {
        let bases = std::iter::successors(Some(address), |&it| match *self.body.op(it) {
            Op::Member { base, .. } | Op::Element { base, .. } | Op::Offset { base, .. } => Some(base),
            _ => None,
        });
        let is_constant = |it| matches!(*self.body.op(it), Op::GlobalAddress(id) if self.program.is_read_only(id));
        bases.take(8).any(is_constant)
    }

    /// The memory that the instruction touches at once.
    fn accessed(&self, value: Value) -> Kinds {
        let (ty, access) = match (self.forms[value], self.body.op(value)) {
            (Some(Form::Update(update)), _) => (update.ty, update.access),
            (None, &Op::Load { access, .. }) => (self.body.ty(value), access),
            (None, &Op::Store { value, access, .. }) => (self.body.ty(value), access),
            (None, Op::Copy { .. } | Op::Clear { .. } | Op::Opaque(_)) => return ANY_KIND,
            _ => return 0,
        };
        match self.types.size(ty).filter(|_| !access.may_alias && self.types.scalar(ty).is_some()) {
            Some(_) if self.types.is_pointer(ty) => 1,
            Some(size) => 1 << size,
            None => ANY_KIND,
        }
    }

    fn can_nest(&self, value: Value) -> bool {
        let stands_alone = match self.body.op(value) {
            Op::StackAllocate { .. } => true,
            Op::Opaque(opaque) => opaque.is_assembly,
            _ => self.apart.contains(value),
        };
        self.uses[value] == 1
            && self.is_anonymous(value)
            && !stands_alone
            && self.summaries[value].size <= LARGEST_OPERAND
    }

    /// Whether the text of `user` evaluates this operand exactly once, and is right with any assignment in it.
    fn can_hold(&self, user: Value, operand: Value) -> bool {
        let is_written_once = match self.body.op(user) {
            _ if matches!(self.forms[user], Some(Form::And(..) | Form::Or(..) | Form::Select(..))) => {
                operand == self.operands(user)[0] || self.summaries[operand].effect == Effect::None
            }
            Op::StackAllocate { is_scoped, .. } => !is_scoped,
            // GCC would do the arithmetic in the wider type.
            Op::Convert(_) if self.types.widens_decimal(self.body.ty(operand), self.body.ty(user)) => {
                matches!(self.body.op(operand), Op::Load { .. } | Op::Call(_))
            }
            Op::Opaque(opaque) => {
                let is_it = |piece: &&Piece| matches!(**piece, Piece::Operand(index, _) | Piece::Place(index, _) if opaque.operands[index as usize] == operand);
                opaque.pieces.iter().filter(is_it).count() == 1
            }
            _ => true,
        };
        is_written_once
            && self.summaries[operand].assigns & self.accessed(user) == 0
            && !self.may_overlap_in_part(user, operand)
    }

    /// A load and a store copy a snapshot, but C leaves `*q = *p` undefined if the two objects overlap in part.
    fn may_overlap_in_part(&self, store: Value, operand: Value) -> bool {
        let (None, &Op::Store { address, value, .. }) = (self.forms[store], self.body.op(store)) else { return false };
        let ty = self.body.ty(value);
        let is_whole_slot = |it: Value| matches!(*self.body.op(it), Op::SlotAddress(slot) if self.types.size(self.body.slots[slot].ty) == self.types.size(ty));
        let may_be_in_memory = match (self.forms[value], self.body.op(value)) {
            (None, &Op::Load { address, .. }) => !is_whole_slot(address),
            (Some(Form::Select(..)), _) | (None, Op::Move(_)) => self.summaries[value].effect != Effect::None,
            _ => false,
        };
        value == operand && self.types.scalar(ty).is_none() && may_be_in_memory && !is_whole_slot(address)
    }

    /// Works out how to nest a run of instructions that is followed by a use of `last`.
    pub fn plan(&mut self, instructions: &[Value], last: Option<Value>) -> Nesting {
        let mut run = Run::default();
        for &instruction in instructions {
            let operands = self.operands(instruction);
            let mut candidates: SmallVec<[(usize, Value); 4]> =
                operands.iter().filter_map(|&it| Some((*run.positions.get(&it)?, it))).collect();
            candidates.sort_unstable_by(|left, right| right.cmp(left));
            let mut siblings = Effect::None;
            let mut inner: SmallVec<[Value; 4]> =
                operands.iter().copied().filter(|&it| self.nested.contains(it)).collect();
            for (position, operand) in candidates {
                let effect = self.summaries[operand].effect;
                if self.can_nest(operand) && self.can_hold(instruction, operand) && run.take(position, effect, siblings)
                {
                    siblings = siblings.max(effect);
                    inner.push(operand);
                }
            }
            self.summaries[instruction] = self.summarize(instruction, &inner);
            run.push(instruction, self.summaries[instruction].effect);
        }
        if let Some((last, &position)) = last.and_then(|last| Some((last, run.positions.get(&last)?)))
            && self.can_nest(last)
        {
            run.take(position, self.summaries[last].effect, Effect::None);
        }
        let mut nesting = Nesting::default();
        for (&instruction, is_taken) in instructions.iter().zip(run.is_taken) {
            if is_taken { nesting.nested.push(instruction) } else { nesting.statements.push(instruction) }
        }
        nesting
    }

    fn summarize(&self, instruction: Value, inner: &[Value]) -> Summary {
        let assigns =
            if matches!(self.forms[instruction], Some(Form::Update(_))) { self.accessed(instruction) } else { 0 };
        let mut summary = Summary { effect: self.effect(instruction), size: 1, assigns };
        for part in inner.iter().map(|&it| self.summaries[it]) {
            summary.effect = summary.effect.max(part.effect);
            summary.size += part.size.max(1);
            summary.assigns |= part.assigns;
        }
        if matches!(self.body.op(instruction), Op::Call(_)) {
            summary.assigns = 0;
        }
        summary
    }

    pub fn nest_all(&mut self) {
        for block in self.body.blocks.keys() {
            let instructions = std::mem::take(&mut self.body.blocks[block].instructions);
            let nesting = self.plan(&instructions, self.body.blocks[block].terminator.operand());
            self.nested.extend(nesting.nested);
            self.delay_steps(block, nesting.statements);
        }
    }

    /// If this is a `Binary` or an `Offset`: that instruction and its two operands, the left one before any conversion.
    pub fn operation(&self, mut value: Value) -> Option<(Value, Value, Value)> {
        if let Op::Convert(inner) | Op::Move(inner) = *self.body.op(value)
            && self.nested.contains(inner)
        {
            value = inner;
        }
        let (Op::Binary(_, left, right) | Op::Offset { base: left, index: right, .. }) = *self.body.op(value) else {
            return None;
        };
        let left = match *self.body.op(left) {
            Op::Convert(inner) if self.nested.contains(left) => inner,
            _ => left,
        };
        Some((value, left, right))
    }

    /// 1 or -1 if the `Binary` or `Offset` adds that.
    pub fn unit_step(&self, operation: Value) -> Option<i8> {
        let (sign, amount) = match *self.body.op(operation) {
            Op::Binary(BinaryOp::Add, _, amount) | Op::Offset { index: amount, .. } => (1, amount),
            Op::Binary(BinaryOp::Subtract, _, amount) => (-1, amount),
            _ => return None,
        };
        let (&Op::Constant(bits), scalar) = (self.body.op(amount), self.types.scalar(self.body.ty(amount))?) else {
            return None;
        };
        Some(scalar.extend(bits)).filter(|it| !scalar.is_float() && matches!(it, 1 | -1)).map(|it| it as i8 * sign)
    }

    /// The IR has `i + 1` before the statement that uses `i++`. After it, the two values can share their variable.
    fn delay_steps(&mut self, block: Block, statements: Vec<Value>) {
        let (terminator, end) = (&self.body.blocks[block].terminator, statements.len());
        let mut reads = FxHashMap::<Value, (usize, usize)>::default();
        let mut note = |value, at: usize| reads.entry(value).or_insert((at, at)).1 = at;
        for (at, &statement) in statements.iter().enumerate() {
            self.visit_operand_reads(statement, true, &mut |value, _| note(value, at));
        }
        terminator.operand().into_iter().for_each(|it| self.visit_reads(it, true, &mut |value, _| note(value, end)));
        terminator.edges().iter().flat_map(|edge| &edge.arguments).for_each(|&it| note(it, end + 1));

        let new_position = |at: usize, step: Value| {
            let (_, old, amount) = self.operation(step)?;
            let variable = self.body.values[step].variable?;
            let last_old = reads.get(&old)?.1;
            let is_step = self.body.values[old].variable == Some(variable) && self.body.op(amount).is_floating();
            (is_step && at < last_old && last_old <= end && reads.get(&step).is_none_or(|it| it.0 > last_old))
                .then_some(last_old)
        };
        let mut order: Vec<(usize, bool, Value)> = (statements.iter().enumerate())
            .map(|(at, &it)| new_position(at, it).map_or((at, false, it), |after| (after, true, it)))
            .collect();
        order.sort_by_key(|&(at, is_delayed, _)| (at, is_delayed));
        for (at, is_delayed, statement) in order {
            self.delayed.extend(is_delayed.then_some(statement));
            if at == end {
                self.late_steps[block].push(statement)
            } else {
                self.body.blocks[block].instructions.push(statement)
            }
        }
    }
}

/// The statements of a run so far.
#[derive(Default)]
struct Run {
    positions: FxHashMap<Value, usize>,
    is_taken: Vec<bool>,
    /// The positions of those that read memory, and of those that write it.
    readers: Vec<usize>,
    writers: Vec<usize>,
}

impl Run {
    fn push(&mut self, statement: Value, effect: Effect) {
        let position = self.is_taken.len();
        self.positions.insert(statement, position);
        self.is_taken.push(false);
        match effect {
            Effect::None => {}
            Effect::Reads => self.readers.push(position),
            Effect::Writes => self.writers.push(position),
        }
    }

    /// Takes a statement out of the run if it can be evaluated at its end, beside `siblings`.
    fn take(&mut self, position: usize, effect: Effect, siblings: Effect) -> bool {
        let follows = |positions: &mut Vec<usize>| {
            while positions.pop_if(|last| self.is_taken[*last]).is_some() {}
            positions.last().is_some_and(|&last| last > position)
        };
        let commutes = match effect {
            Effect::None => true,
            Effect::Reads => siblings < Effect::Writes && !follows(&mut self.writers),
            Effect::Writes => siblings == Effect::None && !follows(&mut self.writers) && !follows(&mut self.readers),
        };
        self.is_taken[position] = commutes;
        commutes
    }
}
