//! The tree of calls under the entry, with a context for each path of calls as far as a bound allows.
//!
//! A recursive call goes back to the context above it whose arguments cover its own. Past the bound, all calls of a
//! function share one generic context. Contexts that turn out alike are merged at the end.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use pefacts_facts::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::pointers::{Base, Guess, Pointer, Pointers, entry_arguments};
use super::program::Program;
use super::shape::Shape;

/// The bound: how many values all contexts but the generic ones may have together.
const MOST_VALUES: usize = 150_000;
/// Of those, how many may go to calls that get no static input.
const MOST_VALUES_WITHOUT_INPUT: usize = 40_000;
const MOST_DEPTH: u32 = 200;

pub struct Context {
    pub function: FunctionId,
    /// The call that made it. The entry and the generic contexts have none.
    pub parent: Option<(ContextId, ValueId)>,
    pub is_generic: bool,
    /// Whether library code may call it.
    pub is_callback: bool,
    /// The calls from below that come back to it.
    pub recursive_calls: Vec<(ContextId, ValueId)>,
    /// Whether it may be active twice at once.
    pub is_reentered: bool,
    /// Sorted.
    pub calls: Vec<(ValueId, ContextId)>,
    /// The calls that had something static to pass, and met the bound.
    pub bounded_calls: Vec<ValueId>,
    pub pointers: Pointers,
    arguments: Vec<Pointer>,
    depth: u32,
}

/// A context comes after its parent.
pub struct Contexts {
    pub all: PrimaryMap<ContextId, Context>,
    shapes: FxHashMap<FunctionId, Shape>,
    of_functions: SecondaryMap<FunctionId, SmallVec<[ContextId; 2]>>,
}

impl std::ops::Index<ContextId> for Contexts {
    type Output = Context;

    fn index(&self, context: ContextId) -> &Context {
        &self.all[context]
    }
}

/// Calls that get static input come first, and among those the ones nearest to the entry.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Waiting {
    lacks_input: bool,
    depth: u32,
    caller: ContextId,
    call: ValueId,
    callee: FunctionId,
}

struct Growth<'a> {
    program: &'a Program<'a>,
    contexts: Contexts,
    waiting: BinaryHeap<Reverse<Waiting>>,
    generic: SecondaryMap<FunctionId, Option<ContextId>>,
    callbacks: Vec<FunctionId>,
    spent: usize,
    spent_without_input: usize,
}

impl Contexts {
    pub fn new(program: &Program) -> Contexts {
        let mut growth = Growth {
            program,
            contexts: Contexts {
                all: PrimaryMap::new(),
                shapes: FxHashMap::default(),
                of_functions: SecondaryMap::new(),
            },
            waiting: BinaryHeap::new(),
            generic: SecondaryMap::new(),
            callbacks: Vec::new(),
            spent: 0,
            spent_without_input: 0,
        };
        growth.add(program.request.root.entry, None, Some(entry_arguments(program)));
        loop {
            if let Some(Reverse(waiting)) = growth.waiting.pop() {
                let callee = growth.callee(&waiting);
                growth.contexts.all[waiting.caller].calls.push((waiting.call, callee));
            } else if let Some(function) = growth.callbacks.pop() {
                let callback = growth.generic(function);
                growth.contexts.all[callback].is_callback = true;
            } else {
                break;
            }
        }
        growth.contexts.all.values_mut().for_each(|context| context.calls.sort_unstable());
        growth.contexts
    }

    pub fn shape(&self, context: ContextId) -> &Shape {
        &self.shapes[&self[context].function]
    }

    /// The context and those above it, from the nearest on.
    pub fn chain(&self, context: ContextId) -> impl Iterator<Item = ContextId> {
        std::iter::successors(Some(context), |&context| self[context].parent.map(|(parent, _)| parent))
    }

    /// The context and those below it.
    pub fn subtree(&self, top: ContextId) -> impl Iterator<Item = ContextId> {
        let mut stack = vec![top];
        std::iter::from_fn(move || {
            let context = stack.pop()?;
            let children = self[context].calls.iter().filter(|&&(call, it)| self[it].parent == Some((context, call)));
            stack.extend(children.map(|&(_, child)| child));
            Some(context)
        })
    }

    /// The context of a function that is called from one place only.
    pub fn sole(&self, function: FunctionId) -> Option<ContextId> {
        if let [only] = self.of_functions[function][..] { Some(only).filter(|&it| !self[it].is_generic) } else { None }
    }

    pub fn callees(&self, context: ContextId, call: ValueId) -> impl Iterator<Item = ContextId> {
        rows_of(&self[context].calls, call, |row| row.0).iter().map(|row| row.1)
    }

    /// The calls that lead to a context that is not generic.
    pub fn callers(&self, context: ContextId) -> impl Iterator<Item = (ContextId, ValueId)> {
        self[context].parent.iter().chain(&self[context].recursive_calls).copied()
    }

    pub fn is_recursive_call(&self, caller: ContextId, call: ValueId, callee: ContextId) -> bool {
        !self[callee].is_generic && self[callee].parent != Some((caller, call))
    }
}

/// The functions that a call may go to directly, with a body or without.
pub fn functions_called(program: &Program, pointers: &Pointers, call: ValueId) -> SmallVec<[FunctionId; 2]> {
    if let Base::Function(function) = pointers[program.lookup.operand(call, 0)].base {
        return SmallVec::from_slice(&[function]);
    }
    let edges = program.points_to.callees(call).iter();
    edges.filter(|edge| edge.kind != CallKind::Callback).map(|edge| edge.callee).collect()
}

impl Growth<'_> {
    /// Without arguments it is generic.
    fn add(
        &mut self,
        function: FunctionId,
        parent: Option<(ContextId, ValueId)>,
        arguments: Option<Vec<Pointer>>,
    ) -> ContextId {
        let (program, id) = (self.program, self.contexts.all.next_key());
        let (is_generic, arguments) = (arguments.is_none(), arguments.unwrap_or_default());
        let shape = self.contexts.shapes.entry(function).or_insert_with(|| Shape::new(program.lookup, function));
        let pointers = Pointers::new(program, id, shape, &arguments);
        let depth = parent.map_or(0, |(parent, _)| self.contexts[parent].depth + 1);
        let has_body = |&function: &FunctionId| program.facts[function].is_defined;
        for call in program.facts.values_of(function).filter(|&value| program.facts[value].op == Op::Call) {
            let lacks_input = program.lookup.operands_of(call).all(|operand| pointers[operand].guess != Guess::Input);
            let callees = functions_called(program, &pointers, call).into_iter().filter(has_body);
            self.waiting
                .extend(callees.map(|callee| Reverse(Waiting { lacks_input, depth, caller: id, call, callee })));
            let callbacks = program.points_to.callees(call).iter().filter(|edge| edge.kind == CallKind::Callback);
            self.callbacks.extend(callbacks.map(|edge| edge.callee).filter(has_body));
        }
        self.contexts.of_functions[function].push(id);
        self.contexts.all.push(Context {
            function,
            parent,
            is_generic,
            is_callback: false,
            recursive_calls: Vec::new(),
            is_reentered: is_generic,
            calls: Vec::new(),
            bounded_calls: Vec::new(),
            pointers,
            arguments,
            depth,
        })
    }

    fn generic(&mut self, function: FunctionId) -> ContextId {
        let context = self.generic[function].unwrap_or_else(|| self.add(function, None, None));
        *self.generic[function].insert(context)
    }

    fn callee(&mut self, waiting: &Waiting) -> ContextId {
        let &Waiting { lacks_input, depth, caller, call, callee } = waiting;
        let contexts = &self.contexts;
        if contexts[caller].is_generic {
            return self.generic(callee);
        }
        let passed = self.program.lookup.operands_of(call).skip(1).map(|operand| contexts[caller].pointers[operand]);
        let count = self.program.lookup.parameters(callee).len();
        let mut arguments: Vec<Pointer> = passed.chain(std::iter::repeat(Pointer::UNKNOWN)).take(count).collect();

        let above = contexts.chain(caller).find(|&context| contexts[context].function == callee);
        if let Some(above) = above {
            if std::iter::zip(&contexts[above].arguments, &arguments).all(|(old, &new)| old.covers(new)) {
                return self.come_back(caller, call, above);
            }
            // Arguments only grow along a chain, so a recursion ends.
            std::iter::zip(&mut arguments, &contexts[above].arguments).for_each(|(new, &old)| *new = old.join(*new));
        }

        let size = self.program.facts.values_of(callee).len();
        let is_over = lacks_input && self.spent_without_input + size > MOST_VALUES_WITHOUT_INPUT;
        if is_over || self.spent + size > MOST_VALUES || depth >= MOST_DEPTH {
            if arguments.iter().any(|argument| argument.guess != Guess::Dynamic) {
                self.contexts.all[caller].bounded_calls.push(call);
            }
            return self.generic(callee);
        }
        self.spent += size;
        self.spent_without_input += if lacks_input { size } else { 0 };
        self.add(callee, Some((caller, call)), Some(arguments))
    }

    fn come_back(&mut self, caller: ContextId, call: ValueId, above: ContextId) -> ContextId {
        let cycle: Vec<ContextId> = self.contexts.chain(caller).take_while(|&context| context >= above).collect();
        cycle.into_iter().for_each(|context| self.contexts.all[context].is_reentered = true);
        self.contexts.all[above].recursive_calls.push((caller, call));
        above
    }
}
