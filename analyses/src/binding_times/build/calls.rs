//! The edges into and out of calls.

use cranelift_entity::EntityRef;
use pefacts_facts::libc::{Action, Behaviour};
use pefacts_facts::*;

use super::accesses::Extent;
use super::{Builder, STATIC_DATA};
use crate::binding_times::contexts::functions_called;
use crate::binding_times::explain::Cause;
use crate::binding_times::graph::*;
use crate::binding_times::pointers::Base;
use crate::binding_times::shape::Chooser;

impl Builder<'_> {
    /// Gives the parameters what does not come from a call within the entry.
    pub(super) fn connect_parameters(&mut self, context: ContextId) {
        let (data, request) = (&self.contexts[context], self.program.request);
        for (position, &parameter) in self.program.lookup.parameters(data.function).iter().enumerate() {
            let node = self.node(context, parameter);
            let mut source =
                |cause| self.add_node(Kind::Source(cause), context, Site::Instruction(parameter), Loop::ROOT);
            let (input, role) = match context {
                ContextId::ENTRY if request.root.static_parameters.contains(&position) => {
                    (Node::new(STATIC_DATA), VALUE)
                }
                ContextId::ENTRY => (source(Cause::Parameter), VALUE),
                _ if data.is_callback => (source(Cause::Callback), VALUE),
                _ if data.is_generic => (source(Cause::Generic), DOUBT),
                _ => continue,
            };
            self.add_edge(input, node, role);
        }
    }

    pub(super) fn connect_call(&mut self, context: ContextId, call: ValueId) {
        let (program, pointers) = (self.program, &self.contexts[context].pointers);
        let callee = program.lookup.operand(call, 0);
        if program.facts[callee].op != Op::FunctionAddress {
            let (dispatch, pointer) = (self.add_part(Kind::Dispatch, context, call), self.operand(context, call, 0));
            self.add_edge(pointer, dispatch, VALUE);
            self.model.dispatches.insert((context, call), dispatch);
        }

        let mut results = Vec::new();
        for callee in self.contexts.callees(context, call) {
            self.pass_arguments(context, call, callee);
            results.push(self.returned(self.model.frames[callee].result, context, call, callee));
        }
        let functions = functions_called(program, pointers, call);
        let is_open = !matches!(pointers[callee].base, Base::Function(_)) && program.points_to.calls_unknown_code(call);
        let mut unseen = (is_open || functions.is_empty()).then_some(Cause::UnknownCall);
        for &function in functions.iter().filter(|&&function| !program.facts[function].is_defined) {
            match (program.early_behaviour(function), program.lookup.behaviour(function)) {
                (Some(behaviour), _) => results.push(self.call_early(context, call, behaviour, functions.len() == 1)),
                (None, Some(behaviour)) => {
                    unseen = unseen.or(Some(Cause::LibraryCall));
                    for position in self.positions(call, behaviour, Action::Writes) {
                        let source = self.add_part(Kind::Source(Cause::LibraryCall), context, call);
                        self.write(context, call, position, Extent::UNKNOWN, source, None);
                    }
                }
                (None, None) => unseen = Some(Cause::UnknownCall),
            }
        }
        if let Some(cause) = unseen {
            let source = self.add_part(Kind::Source(cause), context, call);
            self.touch_unseen(context, call, source);
            if cause == Cause::LibraryCall {
                self.write_through_operands(context, call, source);
            }
            results.push(source);
        }
        self.merge_callees(self.node(context, call), context, call, results);
    }

    fn pass_arguments(&mut self, context: ContextId, call: ValueId, callee: ContextId) {
        let lookup = self.program.lookup;
        for (&parameter, position) in lookup.parameters(self.contexts[callee].function).iter().zip(1..) {
            let argument = if position < lookup.operands_of(call).len() {
                self.operand(context, call, position)
            } else {
                self.add_part(Kind::Source(Cause::MissingArgument), context, call)
            };
            let parameter = self.node(callee, parameter);
            self.add_edge(argument, parameter, VALUE);
            self.depend_on_dispatch(parameter, context, call);
        }
        if self.contexts[callee].is_generic {
            let source = self.add_part(Kind::Source(Cause::GenericCall), context, call);
            self.touch_unseen(context, call, source);
        } else if self.contexts.is_recursive_call(context, call, callee) {
            self.guard_recursion(context, call, callee);
            self.reenter(context, call, self.contexts[callee].group);
        }
    }

    /// A callee that is chosen at run time is not specialized, so nothing static goes in or comes out.
    pub(super) fn depend_on_dispatch(&mut self, node: Node, context: ContextId, call: ValueId) {
        if let Some(&dispatch) = self.model.dispatches.get(&(context, call)) {
            self.add_edge(dispatch, node, ADDRESS);
        }
    }

    /// The decisions on the way down from `callee` to the call that comes back to it are the exits of the recursion.
    fn guard_recursion(&mut self, context: ContextId, call: ValueId, callee: ContextId) {
        let exit = self.model.graph.loops[self.model.frames[callee].base].exit;
        let mut next = Some((context, call));
        while let Some((context, call)) = next.filter(|&(context, _)| context >= self.contexts[callee].group) {
            let rank = self.point(context, call).rank;
            for guard in self.contexts.shape(context).guards(rank) {
                self.add_edge(self.chooser(context, Chooser::Branch(guard)), exit, BOUND);
            }
            if let Some(&dispatch) = self.model.dispatches.get(&(context, call)) {
                self.add_edge(dispatch, exit, EXIT);
            }
            next = self.contexts[context].parent;
        }
    }

    /// The positions among the call's operands of the arguments that an action names.
    fn positions(&self, call: ValueId, behaviour: &Behaviour, action: Action) -> Vec<usize> {
        let is_named = |position: &usize| behaviour.terms(action).any(|term| term.is_argument(position - 1));
        (1..self.program.lookup.operands_of(call).len()).filter(is_named).collect()
    }

    /// A library function whose result and effects depend on its arguments and on what they point to.
    fn call_early(&mut self, context: ContextId, call: ValueId, behaviour: &Behaviour, is_sole_callee: bool) -> Node {
        let program = self.program;
        let size = self.positions(call, behaviour, Action::Size).first().copied();
        let bytes = size.and_then(|size| program.constant(program.lookup.operand(call, size)));
        let extent = Extent { size: bytes.map(|bytes| bytes as u64), is_whole: is_sole_callee, ..Extent::UNKNOWN };
        let (reads, writes) =
            (self.positions(call, behaviour, Action::Reads), self.positions(call, behaviour, Action::Writes));
        let result = self.add_part(Kind::EarlyCall, context, call);

        if let (&[from], &[to], Some(size)) = (&reads[..], &writes[..], size) {
            let (store, size) =
                (self.add_part(Kind::Store(Storage::Scalar), context, call), self.operand(context, call, size));
            if bytes.is_none() {
                self.add_edge(size, store, ADDRESS);
            }
            self.copy(context, call, [to, from], extent, store);
            self.add_edge(store, result, VALUE);
            return result;
        }
        let inputs = if writes.is_empty() { result } else { self.add_part(Kind::EarlyCall, context, call) };
        for position in 1..program.lookup.operands_of(call).len() {
            let input = if reads.contains(&position) {
                let load = self.add_part(Kind::Load(Storage::Scalar), context, call);
                self.read(context, call, position, extent, load);
                load
            } else if writes.contains(&position) || program.constant(program.lookup.operand(call, position)).is_some() {
                continue;
            } else {
                self.operand(context, call, position)
            };
            self.add_edge(input, inputs, VALUE);
        }
        for position in writes {
            let store = self.add_part(Kind::Store(Storage::Scalar), context, call);
            self.add_edge(inputs, store, VALUE);
            self.write(context, call, position, extent, store, None);
            self.add_edge(store, result, VALUE);
        }
        result
    }
}
