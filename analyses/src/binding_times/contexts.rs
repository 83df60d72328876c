//! The tree of calls under the entry, with a context for each path of calls as far as a bound allows.
//!
//! A recursive call goes back to the context above it whose arguments cover its own. The callees of one indirect call
//! are a group, which a recursion goes back to as a whole: else handlers that call each other would make a context
//! for each of their permutations. Past the bound, all calls of a function share one generic context. Contexts that
//! turn out alike are merged at the end.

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
/// How often the tree is grown again to let groups cover the calls that come back to them.
const MOST_WIDENINGS: usize = 3;

pub struct Context {
    pub function: FunctionId,
    /// The call that made it. The entry and the generic contexts have none.
    pub parent: Option<(ContextId, ValueId)>,
    /// The first of the contexts that this call made. They are numbered together.
    pub group: ContextId,
    pub is_generic: bool,
    /// Whether library code may call it.
    pub is_callback: bool,
    /// The calls from below its group that come back to it.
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
}

/// For an indirect call and the position of an argument, what the calls that come back to its group pass there.
type Widenings = FxHashMap<(ValueId, usize), Pointer>;

struct Growth<'a> {
    program: &'a Program<'a>,
    contexts: Contexts,
    waiting: BinaryHeap<Reverse<Waiting>>,
    generic: SecondaryMap<FunctionId, Option<ContextId>>,
    callbacks: Vec<FunctionId>,
    spent: usize,
    spent_without_input: usize,
    widenings: &'a Widenings,
    /// What the next tree should assume. None if this is the last.
    wider: Option<Widenings>,
}

impl Contexts {
    pub fn new(program: &Program) -> Contexts {
        let (mut widenings, mut shapes, mut round) = (Widenings::default(), FxHashMap::default(), 0);
        loop {
            let mut growth = Growth {
                program,
                contexts: Contexts { all: PrimaryMap::new(), shapes, of_functions: SecondaryMap::new() },
                waiting: BinaryHeap::new(),
                generic: SecondaryMap::new(),
                callbacks: Vec::new(),
                spent: 0,
                spent_without_input: 0,
                widenings: &widenings,
                wider: (round < MOST_WIDENINGS).then(Widenings::default),
            };
            growth.run();
            let Growth { contexts, wider, .. } = growth;
            let Some(wider) = wider.filter(|wider| !wider.is_empty()) else { return contexts };
            wider.into_iter().for_each(|(argument, pointer)| widen(&mut widenings, argument, pointer));
            (shapes, round) = (contexts.shapes, round + 1);
        }
    }

    /// The contexts that the same call made, with this one.
    pub fn siblings(&self, context: ContextId) -> impl Iterator<Item = ContextId> {
        let group = self[context].group;
        let later = (group.as_u32()..self.all.len() as u32).map(ContextId::from_u32);
        later.take_while(move |&sibling| self[sibling].group == group)
    }

    /// Whether a call comes back to its group.
    pub fn starts_recursion(&self, context: ContextId) -> bool {
        self.siblings(context).any(|sibling| !self[sibling].recursive_calls.is_empty())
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

fn widen(widenings: &mut Widenings, argument: (ValueId, usize), pointer: Pointer) {
    widenings.entry(argument).and_modify(|old| *old = old.widened(pointer)).or_insert(pointer);
}

impl Growth<'_> {
    fn run(&mut self) {
        self.add(self.program.request.root.entry, None, Some(entry_arguments(self.program)));
        loop {
            if let Some(Reverse(waiting)) = self.waiting.pop() {
                self.connect(&waiting);
            } else if let Some(function) = self.callbacks.pop() {
                let callback = self.generic(function);
                self.contexts.all[callback].is_callback = true;
            } else {
                break;
            }
        }
        self.contexts.all.values_mut().for_each(|context| context.calls.sort_unstable());
    }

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
            self.waiting.push(Reverse(Waiting { lacks_input, depth, caller: id, call }));
            let callbacks = program.points_to.callees(call).iter().filter(|edge| edge.kind == CallKind::Callback);
            self.callbacks.extend(callbacks.map(|edge| edge.callee).filter(has_body));
        }
        self.contexts.of_functions[function].push(id);
        let sibling = self.contexts.all.values().next_back().filter(|last| parent.is_some() && last.parent == parent);
        self.contexts.all.push(Context {
            function,
            parent,
            group: sibling.map_or(id, |sibling| sibling.group),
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

    fn connect(&mut self, waiting: &Waiting) {
        let (program, &Waiting { caller, call, .. }) = (self.program, waiting);
        let mut functions = functions_called(program, &self.contexts[caller].pointers, call);
        functions.retain(|function| program.facts[*function].is_defined);
        functions.sort_unstable();
        // The generic ones come last, so that the group is numbered together.
        let callees: Vec<_> = functions.iter().map(|&function| self.callee(waiting, function, &functions)).collect();
        for (callee, function) in callees.into_iter().zip(functions) {
            let callee = callee.unwrap_or_else(|| self.generic(function));
            self.contexts.all[caller].calls.push((call, callee));
        }
    }

    /// `None` stands for the generic context. `functions` are all that the call may go to, sorted.
    fn callee(&mut self, waiting: &Waiting, callee: FunctionId, functions: &[FunctionId]) -> Option<ContextId> {
        let (contexts, &Waiting { lacks_input, depth, caller, call }) = (&self.contexts, waiting);
        if contexts[caller].is_generic {
            return None;
        }
        let passed = self.program.lookup.operands_of(call).skip(1).map(|operand| contexts[caller].pointers[operand]);
        let count = self.program.lookup.parameters(callee).len();
        let mut arguments: Vec<Pointer> = passed.chain(std::iter::repeat(Pointer::UNKNOWN)).take(count).collect();

        let repeated = contexts.chain(caller).filter(|&it| functions.binary_search(&contexts[it].function).is_ok());
        let above = repeated.flat_map(|it| contexts.siblings(it)).find(|&it| contexts[it].function == callee);
        if let Some(above) = above {
            if self.can_come_back(above, &arguments) {
                return Some(self.come_back(caller, call, above));
            }
            // Arguments only grow along a chain, so a recursion ends.
            let old = &self.contexts[above].arguments;
            std::iter::zip(&mut arguments, old).for_each(|(new, &old)| *new = old.join(*new));
        }
        for (position, argument) in arguments.iter_mut().enumerate() {
            *argument = self.widenings.get(&(call, position)).map_or(*argument, |&wider| argument.widened(wider));
        }

        let size = self.program.facts.values_of(callee).len();
        let is_over = lacks_input && self.spent_without_input + size > MOST_VALUES_WITHOUT_INPUT;
        if is_over || self.spent + size > MOST_VALUES || depth >= MOST_DEPTH {
            if arguments.iter().any(|argument| argument.guess != Guess::Dynamic) {
                self.contexts.all[caller].bounded_calls.push(call);
            }
            return None;
        }
        self.spent += size;
        self.spent_without_input += if lacks_input { size } else { 0 };
        Some(self.add(callee, Some((caller, call)), Some(arguments)))
    }

    /// A group that does not cover the arguments is taken all the same if the next tree can put that right.
    fn can_come_back(&mut self, above: ContextId, arguments: &[Pointer]) -> bool {
        let (data, is_group) = (&self.contexts[above], self.contexts.siblings(above).nth(1).is_some());
        let mut misfits = std::iter::zip(&data.arguments, arguments).enumerate().filter(|(_, (old, new))| {
            !old.covers(**new) || !is_group && new.guess == Guess::Dynamic && old.guess != Guess::Dynamic
        });
        match (&mut self.wider, data.parent) {
            (Some(wider), Some((_, call))) if is_group => {
                misfits.for_each(|(position, (old, &new))| widen(wider, (call, position), old.join(new)));
                true
            }
            _ => misfits.next().is_none(),
        }
    }

    fn come_back(&mut self, caller: ContextId, call: ValueId, above: ContextId) -> ContextId {
        let group = self.contexts[above].group;
        let cycle: Vec<ContextId> = self.contexts.chain(caller).take_while(|&context| context >= group).collect();
        cycle.into_iter().chain([above]).for_each(|context| self.contexts.all[context].is_reentered = true);
        self.contexts.all[above].recursive_calls.push((caller, call));
        above
    }
}
