//! Residual functions, each a variant of a source function that several calls can share.

use std::collections::BTreeMap;
use std::ops::Range;

use pefacts_ir::{Block, Call, FunctionId, Linkage, Name, Op, TypeId, TypeKind, Value};
use rangemap::RangeSet;
use rustc_hash::FxHashMap;

use super::Evaluator;
use super::barrier::{Callee, Reach};
use super::call::Invocation;
use super::frame::Frame;
use super::join::insert;
use super::key::Key;
use super::pattern::{Argument, Family, Loan, Pattern, Target};
use crate::datum::{Address, Datum, Extent};
use crate::memory::{Cell, Cells, Content, EVERYTHING, Identity, Object, ObjectId};
use crate::residual::Builder;

/// Further calls of a family share what they can with the last variant.
const MOST_IN_FAMILY: usize = 8;

/// What a variant does to an object that is lent to it.
#[derive(Clone, Default, PartialEq)]
pub struct Usage {
    /// What it reads from the residual's memory.
    reads: RangeSet<u64>,
    writes: RangeSet<u64>,
    escapes: bool,
}

struct Variant {
    pattern: Pattern,
    key: Key,
    function: FunctionId,
    is_being_made: bool,
    /// It was called while it was being made, so with a guess at its usage.
    is_recursive: bool,
    /// What it always returns.
    result: Option<Datum>,
}

#[derive(Default)]
pub struct Variants {
    all: Vec<Variant>,
    being_made: usize,
    by_pattern: FxHashMap<Pattern, usize>,
    by_function: FxHashMap<FunctionId, Vec<usize>>,
    /// For each borrowed object of the variants that are being made, the object that was first lent, and its usage.
    borrowed: FxHashMap<ObjectId, (ObjectId, Usage)>,
}

impl Variants {
    pub fn note_read(&mut self, object: ObjectId, range: Range<u64>) {
        self.borrowed.entry(object).and_modify(|(_, usage)| _ = insert(&mut usage.reads, range));
    }

    pub fn note_write(&mut self, object: ObjectId, range: Range<u64>) {
        self.borrowed.entry(object).and_modify(|(_, usage)| _ = insert(&mut usage.writes, range));
    }

    pub fn note_escape(&mut self, object: ObjectId) {
        self.borrowed.entry(object).and_modify(|(_, usage)| usage.escapes = true);
    }

    pub fn is_making_any(&self) -> bool {
        self.being_made > 0
    }

    pub fn lender(&self, object: ObjectId) -> Option<ObjectId> {
        self.borrowed.get(&object).map(|&(lender, _)| lender)
    }

    fn of(&self, function: FunctionId) -> impl DoubleEndedIterator<Item = &Variant> + Clone {
        self.by_function.get(&function).into_iter().flatten().map(|&index| &self.all[index])
    }

    /// The keys of the variants of this function that are being made.
    pub fn open_keys(&self, function: FunctionId) -> impl Iterator<Item = &Key> {
        self.of(function).filter(|variant| variant.is_being_made).map(|variant| &variant.key)
    }
}

/// A parameter of a variant.
#[derive(Clone, Copy)]
enum Parameter {
    /// The argument at this position.
    Argument(usize),
    /// The start of the object of this loan.
    Loan(u32),
}

fn parameters(pattern: &Pattern) -> Vec<Parameter> {
    let of_argument = |(position, argument): (usize, &Argument)| {
        let is_passed = matches!(argument, Argument::Dynamic | Argument::Pointer { offset: None, .. });
        let loan = pattern.loans.contains_key(&(position as u32)).then_some(Parameter::Loan(position as u32));
        loan.into_iter().chain(is_passed.then_some(Parameter::Argument(position)))
    };
    pattern.arguments.iter().enumerate().flat_map(of_argument).collect()
}

impl<'a> Evaluator<'a> {
    pub(super) fn call_variant(&mut self, caller: &Frame<'a>, call: Invocation) -> Datum {
        let (site, span, body) = (call.site, self.out.span, self.body(call.callee));
        let context = self.callee_context(caller, site.instruction, call.callee);
        let reach = Reach::Writes(Callee::Specialized);
        // Preparing the call can let an object escape that was to be lent or frozen. Then it is prepared again.
        let (index, usages, lent) = loop {
            self.flush_for(site, reach);
            let (actual, mut lent) = self.pattern_of(&call, context);
            let Some(pattern) = self.shared_pattern(&call, actual) else { return Datum::Undefined };
            lent.retain(|number, _| pattern.loans.contains_key(number));
            let index = self.variant(&pattern, &call.key, &lent);
            self.out.span = span;
            let usages = self.lessons.usages.get(&pattern).cloned().unwrap_or_default();

            let dynamic = call.arguments.iter().zip(&pattern.arguments).filter(|(_, it)| **it == Argument::Dynamic);
            dynamic.for_each(|(&datum, _)| self.escape(datum));
            for (number, usage) in &usages {
                if usage.escapes || !usage.writes.is_empty() {
                    self.rule_out_table(lent[number]);
                }
                let ranges =
                    usage.reads.iter().chain(usage.writes.iter()).cloned().chain(usage.escapes.then_some(EVERYTHING));
                ranges.for_each(|range| self.expose(lent[number], range));
            }
            self.flush_for(site, reach);
            let newly_frozen = pattern.frozen.iter().filter(|_| self.frozen.is_none()).flat_map(|it| it.0.keys());
            if !lent.values().chain(newly_frozen).any(|&object| self.memory.has_escaped(object)) {
                break (index, usages, lent);
            }
        };

        let Variant { function, result, ref pattern, .. } = self.variants.all[index];
        let (parameters, frozen) = (parameters(pattern), pattern.frozen.clone());
        let outer_frozen = self.enter_frozen(frozen);
        let arguments = parameters.into_iter().map(|parameter| match parameter {
            Parameter::Argument(position) => self.peek(call.arguments[position], body.ty(body.parameters()[position])),
            Parameter::Loan(number) => {
                self.peek(Datum::Address(Address::of(lent[&number])), self.loan_type(self.objects[lent[&number]].ty))
            }
        });
        let arguments = arguments.collect();
        self.frozen = outer_frozen;
        for (number, usage) in &usages {
            usage.writes.iter().for_each(|range| self.forget(lent[number], range.clone()));
            if usage.escapes {
                self.escape(Datum::Address(Address::of(lent[number])));
                self.forget(lent[number], EVERYTHING);
            }
        }
        self.forget_after(site, reach);
        self.note_call_on_files(Datum::Function(call.callee), call.arguments);

        let signature = self.additions.function(function).symbol.ty;
        let callee = self.out.emit(Op::FunctionAddress(function), self.types.pointer_to(signature));
        let value =
            self.out.emit(Op::Call(Box::new(Call { callee, signature, arguments })), self.result_type(call.callee));
        result.unwrap_or(Datum::Residual(value))
    }

    /// The pattern of the variant to call, which covers `actual`. `None` if the pass is given up.
    fn shared_pattern(&mut self, call: &Invocation, mut actual: Pattern) -> Option<Pattern> {
        if self.lessons.unprofitable.contains(&call.callee) {
            actual.arguments.fill(Argument::Dynamic);
            actual.loans.clear();
            actual.frozen = None;
        }
        let family = Family { function: call.callee, key: call.key.clone() };
        let learned =
            self.lessons.patterns.get(&family).and_then(|patterns| patterns.iter().rev().find(|it| it.covers(&actual)));
        let wanted = learned.cloned().unwrap_or(actual);
        // Contexts only choose advice, so one variant serves them all.
        let variants = self.variants.of(call.callee);
        let is_alike = |variant: &&Variant| variant.pattern.frozen == wanted.frozen;
        let assumes_the_same =
            |it: &&Variant| it.pattern.arguments == wanted.arguments && it.pattern.loans == wanted.loans;
        if let Some(made) = variants.clone().filter(assumes_the_same).find(is_alike) {
            return Some(made.pattern.clone());
        }
        let budgets = self.request.budgets;
        if variants.clone().count() >= budgets.loop_copies / 4
            || self.variants.open_keys(call.callee).count() >= budgets.unfolding_depth as usize
        {
            let keys: Vec<Key> = variants.map(|variant| variant.key.clone()).collect();
            self.stop_recursion(call, Some(&keys));
            return None;
        }

        let relatives = variants.filter(|variant| variant.key == call.key).filter(is_alike).rev();
        let enclosing = relatives.clone().find(|variant| variant.is_being_made && variant.pattern.lends_like(&wanted));
        let crowded = relatives.clone().next().filter(|_| relatives.count() >= MOST_IN_FAMILY);
        let Some(relative) = enclosing.or(crowded) else { return Some(wanted) };
        let general = relative.pattern.meet(&wanted);
        if general != relative.pattern {
            // The enclosing variant would only be the first level of the recursion, peeled off.
            self.lessons.is_pass_stale |= enclosing.is_some();
            self.lessons.patterns.entry(family).or_default().push(general.clone());
        }
        Some(general)
    }

    /// Lent arrays are passed as C passes them.
    fn loan_type(&self, ty: Option<TypeId>) -> TypeId {
        self.types.pointer_to(match ty.map(|ty| (ty, self.types.kind(ty))) {
            Some((_, &TypeKind::Array { element, .. })) => element,
            Some((ty, _)) => ty,
            None => TypeId::VOID,
        })
    }

    fn variant(&mut self, pattern: &Pattern, key: &Key, lent: &BTreeMap<u32, ObjectId>) -> usize {
        if let Some(&index) = self.variants.by_pattern.get(pattern) {
            let variant = &mut self.variants.all[index];
            variant.is_recursive |= variant.is_being_made;
            return index;
        }
        let index = self.variants.all.len();
        let caller = (
            std::mem::replace(&mut self.out, Builder::new()),
            std::mem::take(&mut self.memory),
            std::mem::take(&mut self.stack),
            std::mem::take(&mut self.clues),
        );
        let outer_frozen = self.enter_frozen(pattern.frozen.clone());
        self.memory.objects = pattern.frozen.as_ref().map(|it| it.0.clone()).unwrap_or_default();
        let (arguments, borrowed) = self.receive(pattern, index as u32, lent);

        let source = &self.program.functions[pattern.function].symbol.name;
        let number = self.variants.of(pattern.function).filter(|variant| !variant.pattern.assumes_nothing()).count();
        let name: Name = if pattern.assumes_nothing() { source.clone() } else { format!("{source}_{number}").into() };
        let function = self.declare(pattern.function, name, Linkage::Internal);
        self.variants.all.push(Variant {
            pattern: pattern.clone(),
            key: key.clone(),
            function,
            is_being_made: true,
            is_recursive: false,
            result: None,
        });
        self.variants.by_pattern.insert(pattern.clone(), index);
        self.variants.by_function.entry(pattern.function).or_default().push(index);

        let objects: Vec<ObjectId> = borrowed.values().copied().collect();
        self.variants.being_made += 1;
        let result = self.make_function(function, pattern.function, pattern.context, arguments, &objects);
        self.variants.being_made -= 1;
        (self.out, self.memory, self.stack, self.clues) = caller;
        self.frozen = outer_frozen;

        let variant = &mut self.variants.all[index];
        (variant.is_being_made, variant.result) = (false, result);
        let known = self.lessons.usages.entry(pattern.clone()).or_default();
        for (number, object) in borrowed {
            let (usage, known) = (
                self.variants.borrowed.remove(&object).unwrap_or((object, Usage::default())).1,
                known.entry(number).or_default(),
            );
            let before = known.clone();
            known.reads.extend(usage.reads);
            known.writes.extend(usage.writes);
            known.escapes |= usage.escapes || self.is_cautious;
            self.lessons.is_pass_void |= variant.is_recursive && *known != before;
        }
        index
    }

    /// Makes the parameters and the borrowed objects of a variant. Returns what the source's parameters hold.
    fn receive(
        &mut self,
        pattern: &Pattern,
        variant: u32,
        lent: &BTreeMap<u32, ObjectId>,
    ) -> (Vec<Datum>, BTreeMap<u32, ObjectId>) {
        let body = self.body(pattern.function);
        let mut passed: BTreeMap<usize, Value> = BTreeMap::new();
        let mut borrowed = BTreeMap::new();
        for parameter in parameters(pattern) {
            match parameter {
                Parameter::Argument(position) => {
                    _ = passed.insert(position, self.receive_argument(pattern.function, position))
                }
                Parameter::Loan(number) => {
                    let loan = &pattern.loans[&number];
                    let home = self.out.parameter(Block::ENTRY, self.loan_type(loan.ty));
                    let is_first_part =
                        matches!(pattern.arguments[number as usize], Argument::Pointer { offset: Some(0), .. });
                    let own_name = body
                        .variables
                        .values()
                        .nth(number as usize)
                        .filter(|_| is_first_part)
                        .map(|it| it.name.clone());
                    let name = own_name.unwrap_or_else(|| self.object_name(lent[&number]).into());
                    let variable = self.out.new_variable(name, self.out.body.ty(home));
                    self.out.name(home, variable);
                    borrowed.insert(
                        number,
                        self.borrow(Identity::Borrowed { variant, index: number }, loan, home, lent[&number]),
                    );
                }
            }
        }
        let arguments = pattern.arguments.iter().enumerate().map(|(position, argument)| match *argument {
            Argument::Dynamic => Datum::Residual(passed[&position]),
            Argument::Constant(datum) => datum,
            Argument::Pointer { target, offset, extent } => {
                let object = match target {
                    Target::Static(object) => object,
                    Target::Lent(number) => borrowed[&number],
                };
                pointer(object, offset, extent, passed.get(&position).copied())
            }
        });
        (arguments.collect(), borrowed)
    }

    fn borrow(&mut self, identity: Identity, loan: &Loan, home: Value, lender: ObjectId) -> ObjectId {
        let object = Object {
            home: Some(home),
            is_punned: loan.is_punned,
            may_be_null: loan.may_be_null,
            ..Object::new(identity, loan.size, loan.ty)
        };
        let object = self.objects.define(object);
        let mut cells = Cells::default();
        for (&offset, &(datum, ty)) in &loan.cells {
            // The caller stores it if the variant turns out to read it.
            cells.set(offset, Cell::stored(self.types.size(ty).unwrap_or(0), Content::Scalar(datum, ty)));
        }
        self.memory.create(object, cells);
        let lender = self.same_in_every_activation(lender);
        self.variants.borrowed.insert(object, (lender, Usage::default()));
        object
    }
}

fn pointer(object: ObjectId, offset: Option<i64>, extent: Extent, passed: Option<Value>) -> Datum {
    match passed {
        Some(value) => Datum::Inside { value, object, extent },
        None => Datum::Address(Address { object, offset: offset.unwrap_or(0), extent }),
    }
}
