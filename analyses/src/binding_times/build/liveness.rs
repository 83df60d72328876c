//! Where a cell of the key may still be read.

use pefacts_facts::{BlockId, ContextId, ValueId, rows_of};
use rustc_hash::FxHashSet;

use super::versions::{Cell, Change};
use super::{Model, Object, Point};
use crate::binding_times::contexts::Contexts;
use crate::binding_times::graph::Node;
use crate::binding_times::program::Program;
use crate::binding_times::shape::Rank;

impl Model {
    pub fn object_of(&self, cell: Cell) -> Object {
        self.memory.cells[cell].object
    }

    /// The blocks from whose start one of the loads that `counts` may read the cell before it is replaced.
    pub fn live_blocks(
        &self,
        program: &Program,
        contexts: &Contexts,
        cell: Cell,
        counts: impl Fn(Node) -> bool,
    ) -> Vec<(ContextId, BlockId)> {
        let (facts, data) = (program.facts, &self.memory.cells[cell]);
        let is_shared_with =
            |context| !contexts[context].is_generic && data.object.owner().is_none_or(|it| context > it);
        let before_call = |(context, call): (ContextId, ValueId)| {
            let (row, shape) = (&facts[call], contexts.shape(context));
            let rank = row.block.map_or(shape.end(), |block| Rank::from_u32(facts[block].order));
            Point { context, rank, position: row.position }
        };
        let mut stack: Vec<Point> = data.reads.iter().filter(|it| counts(it.1)).map(|it| it.0).collect();
        let (mut seen, mut live) = (FxHashSet::default(), Vec::new());
        'points: while let Some(point @ Point { context, rank, position }) = stack.pop() {
            let shape = contexts.shape(context);
            if !seen.insert((context, rank, position)) {
                continue;
            }
            if rank != shape.end() {
                let changes = data.flows.get(&context).map_or(&[][..], |flow| &flow.changes);
                let values = program.lookup.values_in(shape.block(rank));
                for (earlier, &value) in values[..values.len().min(position as usize)].iter().enumerate().rev() {
                    let at = Point { position: earlier as u32, ..point };
                    let here = rows_of(changes, at, |change| change.0);
                    let callees = || contexts.callees(context, value);
                    stack.extend(
                        callees().filter(|&it| is_shared_with(it)).map(|it| Point::end(it, contexts.shape(it).end())),
                    );
                    // The walk goes on from the callee's entry, if it gets there.
                    let is_left_to_callee = callees().count() == 1 && callees().all(is_shared_with);
                    if is_left_to_callee || here.iter().any(|change| matches!(change.1, Change::Replace(_))) {
                        continue 'points;
                    }
                }
                live.push((context, shape.block(rank)));
            }
            stack.extend(shape.blocks[rank].incoming.iter().map(|&(source, _)| Point::end(context, source)));
            if rank == Rank::ENTRY && is_shared_with(context) {
                stack.extend(contexts.callers(context).map(before_call));
            }
        }
        live
    }
}
