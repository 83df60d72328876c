//! What a residual function assumes of its callers.

use std::collections::BTreeMap;
use std::rc::Rc;

use pefacts_ir::{FunctionId, TypeId};

use super::Evaluator;
use super::call::Invocation;
use super::frozen::Frozen;
use super::key::Key;
use crate::Context;
use crate::datum::{Datum, Extent};
use crate::memory::{Content, Identity, ObjectId};

/// A lent object's known cells beyond these many are left to memory.
const MOST_KNOWN_CELLS: usize = 128;

/// Calls of different families never share a residual function.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Family {
    pub function: FunctionId,
    pub key: Key,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    /// A persistent or a frozen object.
    Static(ObjectId),
    /// The object of the loan with this number, which is that of the first argument that points to it.
    Lent(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Argument {
    Dynamic,
    Constant(Datum),
    Pointer { target: Target, offset: Option<i64>, extent: Extent },
}

/// An object that only the caller can reach, and that it lets the callee use without its escaping.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Loan {
    pub size: u64,
    pub ty: Option<TypeId>,
    pub is_punned: bool,
    pub may_be_null: bool,
    pub cells: BTreeMap<u64, (Datum, TypeId)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub function: FunctionId,
    pub context: Context,
    pub arguments: Vec<Argument>,
    pub loans: BTreeMap<u32, Loan>,
    /// Set if an argument or a loan points into it.
    pub frozen: Option<Rc<Frozen>>,
}

impl Pattern {
    /// What both assume, where they have the same frozen objects.
    pub fn meet(&self, other: &Pattern) -> Pattern {
        let loans = self.loans.iter().filter_map(|(&number, loan)| {
            let other = other.loans.get(&number).filter(|other| (other.size, other.ty) == (loan.size, loan.ty))?;
            let cells = loan.cells.iter().filter(|&(offset, cell)| other.cells.get(offset) == Some(cell));
            let (is_punned, may_be_null) = (loan.is_punned || other.is_punned, loan.may_be_null || other.may_be_null);
            Some((
                number,
                Loan { cells: cells.map(|(&offset, &cell)| (offset, cell)).collect(), is_punned, may_be_null, ..*loan },
            ))
        });
        let loans: BTreeMap<u32, Loan> = loans.collect();
        let arguments = self.arguments.iter().zip(&other.arguments).map(|pair| match pair {
            (Argument::Pointer { target: Target::Lent(number), .. }, _) if !loans.contains_key(number) => {
                Argument::Dynamic
            }
            (own, other) if own == other => *own,
            (&Argument::Pointer { target, extent, .. }, &Argument::Pointer { target: same, extent: other, .. })
                if target == same =>
            {
                Argument::Pointer { target, offset: None, extent: if extent == other { extent } else { Extent::WHOLE } }
            }
            _ => Argument::Dynamic,
        });
        Pattern { arguments: arguments.collect(), loans, frozen: self.frozen.clone(), ..*self }
    }

    pub fn covers(&self, other: &Pattern) -> bool {
        self.frozen == other.frozen && self.meet(other) == *self
    }

    /// Whether the two point to the same places in what is lent.
    pub fn lends_like(&self, other: &Pattern) -> bool {
        let is_lent = |argument: &Argument| matches!(argument, Argument::Pointer { target: Target::Lent(_), .. });
        self.arguments
            .iter()
            .zip(&other.arguments)
            .all(|(own, other)| own == other || !(is_lent(own) && is_lent(other)))
    }

    pub fn assumes_nothing(&self) -> bool {
        self.arguments.iter().all(|&argument| argument == Argument::Dynamic)
    }
}

impl Evaluator<'_> {
    /// The object that `datum` points into, if it can be lent.
    pub(super) fn lendable(&self, datum: Datum) -> Option<ObjectId> {
        datum.provenance().map(|(object, _)| object).filter(|&object| self.can_lend(object))
    }

    pub(super) fn can_lend(&self, object: ObjectId) -> bool {
        let data = &self.objects[object];
        let is_own = !data.is_persistent && !data.is_untracked && !matches!(data.identity, Identity::Arguments { .. });
        is_own && self.cells(object).is_some() && !self.memory.has_escaped(object)
    }

    /// Whether it means the same in every function.
    pub(super) fn is_portable(&self, datum: Datum) -> bool {
        datum.is_known() && datum.address().is_none_or(|address| self.objects[address.object].is_persistent)
    }

    /// All that is known of a call on the current path, and the object of each loan.
    pub(super) fn pattern_of(&mut self, call: &Invocation, context: Context) -> (Pattern, BTreeMap<u32, ObjectId>) {
        let frozen = self.freeze(call);
        let is_frozen = |object| {
            frozen.as_ref().is_some_and(|it| it.0.contains_key(&object)) && !self.lessons.thawed.contains(&object)
        };
        let points_to_frozen = |datum: Datum| datum.provenance().is_some_and(|(object, _)| is_frozen(object));
        let mut lent: BTreeMap<u32, ObjectId> = BTreeMap::new();
        let arguments = call.arguments.iter().zip(0..).map(|(&datum, position)| {
            let Some((object, extent)) = datum.provenance() else {
                return if datum.is_known() { Argument::Constant(datum) } else { Argument::Dynamic };
            };
            let target = if self.objects[object].is_persistent || is_frozen(object) {
                Target::Static(object)
            } else if self.lendable(datum).is_some() {
                let number = lent.iter().find(|(_, it)| **it == object).map_or(position, |(&number, _)| number);
                lent.insert(number, object);
                Target::Lent(number)
            } else {
                return Argument::Dynamic;
            };
            Argument::Pointer { target, offset: datum.address().map(|address| address.offset), extent }
        });
        let arguments = arguments.collect();
        let is_shared = |datum: Datum| self.is_portable(datum) || datum.is_known() && points_to_frozen(datum);
        let loans: BTreeMap<u32, Loan> = lent.iter().map(|(&number, &it)| (number, self.loan(it, is_shared))).collect();
        let in_loans = loans.values().flat_map(|loan| loan.cells.values().map(|&(datum, _)| datum));
        let frozen = frozen.clone().filter(|_| call.arguments.iter().copied().chain(in_loans).any(points_to_frozen));
        (Pattern { function: call.callee, context, arguments, loans, frozen }, lent)
    }

    fn loan(&self, object: ObjectId, is_shared: impl Fn(Datum) -> bool) -> Loan {
        let known =
            self.cells(object).into_iter().flat_map(|cells| cells.iter()).filter_map(|(offset, cell)| {
                match cell.content {
                    Content::Scalar(datum, ty) if is_shared(datum) => Some((offset, (datum, ty))),
                    _ => None,
                }
            });
        let data = &self.objects[object];
        let cells = known.take(MOST_KNOWN_CELLS).collect();
        Loan { size: data.size, ty: data.ty, is_punned: data.is_punned, may_be_null: data.may_be_null, cells }
    }
}
