//! The members of a struct that is passed or returned by value, each with a node of its own.
//!
//! Such a struct is loaded whole, goes through calls, and is stored whole. This follows some of its bytes back from the
//! store to the load.

use cranelift_entity::EntityRef;
use pefacts_facts::*;

use super::accesses::{Extent, Read};
use super::versions::Task;
use super::{Builder, UNDEFINED};
use crate::binding_times::contexts::functions_called;
use crate::binding_times::graph::*;
use crate::binding_times::shape::Rank;

impl Builder<'_> {
    /// These bytes of an operand, as the instruction sees them.
    pub(super) fn part_of_operand(
        &mut self,
        context: ContextId,
        (instruction, position): (ValueId, usize),
        extent: Extent,
        tasks: &mut Vec<Task>,
    ) -> Node {
        let part = self.part_of(context, self.program.lookup.operand(instruction, position), extent, tasks);
        self.seen_from(part, context, self.point(context, instruction).rank)
    }

    /// The whole value stands for a part that cannot be followed.
    fn part_of(&mut self, context: ContextId, value: ValueId, extent: Extent, tasks: &mut Vec<Task>) -> Node {
        let (facts, whole) = (self.program.facts, self.node(context, value));
        let part = match facts[value].op {
            _ if !facts.type_of(value).kind.is_record() => None,
            _ if matches!(self.model.graph.kind(whole), Kind::Source(_) | Kind::Header) => None,
            Op::Load => {
                let load = self.add_part(Kind::Load(Storage::Scalar), context, value);
                tasks.push(Task::Read(Read { context, instruction: value, operand: 0, extent, load }));
                Some(load)
            }
            Op::Move => Some(self.part_of_operand(context, (value, 0), extent, tasks)),
            Op::Parameter => self.part_of_parameter(context, value, extent, tasks),
            Op::Call => self.part_of_result(context, value, extent, tasks),
            _ => None,
        };
        part.unwrap_or(whole)
    }

    fn part_of_parameter(
        &mut self,
        context: ContextId,
        parameter: ValueId,
        extent: Extent,
        tasks: &mut Vec<Task>,
    ) -> Option<Node> {
        let (lookup, data) = (self.program.lookup, &self.contexts[context]);
        let (caller, call) = data.parent?;
        let position = 1 + lookup.parameters(data.function).iter().position(|&it| it == parameter)?;
        lookup.operands_of(call).nth(position)?;
        let argument = self.part_of_operand(caller, (call, position), extent, tasks);
        let part = self.add_part(Kind::Merge, context, parameter);
        self.add_edge(argument, part, VALUE);
        self.depend_on_dispatch(part, caller, call);
        Some(part)
    }

    fn part_of_result(
        &mut self,
        context: ContextId,
        call: ValueId,
        extent: Extent,
        tasks: &mut Vec<Task>,
    ) -> Option<Node> {
        let (program, contexts) = (self.program, self.contexts);
        let is_child = |callee: &ContextId| contexts[*callee].parent == Some((context, call));
        let callees: Vec<ContextId> = contexts.callees(context, call).filter(is_child).collect();
        let has_others = program.points_to.calls_unknown_code(call)
            || functions_called(program, &contexts[context].pointers, call).len() > callees.len();
        if has_others || callees.is_empty() {
            return None;
        }
        let mut results = Vec::new();
        for callee in callees {
            let shape = contexts.shape(callee);
            let returned = |&(rank, _): &(Rank, u32)| match program.facts[shape.block(rank)].operand {
                Some(value) => self.part_of(callee, value, extent, tasks),
                None => Node::new(UNDEFINED),
            };
            let parts = shape.blocks[shape.end()].incoming.iter().map(returned).collect();
            let NodeData { kind, site, nest, .. } = self.model.graph.nodes[self.model.frames[callee].result];
            let result = self.add_node(kind, callee, site, nest);
            self.merge_paths(result, callee, shape.end(), parts);
            results.push(result);
        }
        let part = self.add_part(Kind::Merge, context, call);
        self.merge_callees(part, context, call, results);
        Some(part)
    }
}
