//! Where each value's variable is in use, as ranges of points in a numbering of the statements.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;

use super::tree::Trees;
use crate::flow::predecessors;
use crate::{Block, Value};

/// Disjoint inclusive ranges of points, by their start.
#[derive(Clone, Debug, Default)]
pub struct Lifetime(BTreeMap<u32, u32>);

impl Lifetime {
    fn new(mut ranges: Vec<(u32, u32)>) -> Lifetime {
        ranges.sort_unstable();
        ranges.dedup_by(|next, last| {
            let touches = next.0 <= last.1 + 1;
            last.1 = if touches { last.1.max(next.1) } else { last.1 };
            touches
        });
        Lifetime(ranges.into_iter().collect())
    }

    fn meets(&self, start: u32, end: u32) -> bool {
        self.0.range(..=end).next_back().is_some_and(|(_, &last)| last >= start)
    }

    pub fn overlaps(&self, other: &Lifetime) -> bool {
        let (small, large) = if self.0.len() <= other.0.len() { (self, other) } else { (other, self) };
        small.0.iter().any(|(&start, &end)| large.meets(start, end))
    }

    pub fn absorb(&mut self, mut other: Lifetime) {
        if other.0.len() > self.0.len() {
            std::mem::swap(self, &mut other);
        }
        self.0.extend(other.0);
    }

    /// `points` are sorted.
    pub fn holds_any(&self, points: &[u32]) -> bool {
        let holds = |(&start, &end): (&u32, &u32)| {
            points.get(points.partition_point(|&it| it < start)).is_some_and(|&it| it <= end)
        };
        self.0.iter().any(holds)
    }
}

pub struct Liveness {
    /// Each block's first point, where its parameters are assigned, and its last, where its edges' arguments are read.
    pub extents: SecondaryMap<Block, (u32, u32)>,
    /// The values that need a variable, in the order of their definitions.
    pub lifetimes: Vec<(Value, Lifetime)>,
}

impl Liveness {
    pub fn new(trees: &Trees, order: &[Block]) -> Liveness {
        let body = &trees.body;
        let mut extents = SecondaryMap::<Block, (u32, u32)>::new();
        let mut definitions = Vec::new();
        let mut reads = SecondaryMap::<Value, Vec<(Block, u32)>>::with_capacity(body.values.len());
        let mut point = 0;
        for &block in order {
            let (data, start) = (&body.blocks[block], point);
            definitions.extend(data.parameters.iter().map(|&it| (it, block, point)));
            let statements =
                data.instructions.iter().map(Some).chain([None]).chain(trees.late_steps[block].iter().map(Some));
            for statement in statements {
                let mut read = |value: Value, _| reads[value].push((block, point + 1));
                match (statement, data.terminator.operand()) {
                    (Some(&statement), _) => trees.visit_operand_reads(statement, true, &mut read),
                    (None, Some(operand)) => trees.visit_reads(operand, true, &mut read),
                    (None, None) => {}
                }
                point += 2;
                definitions.extend(statement.filter(|&&it| trees.uses[it] > 0).map(|&it| (it, block, point)));
            }
            for &argument in data.terminator.edges().iter().flat_map(|edge| &edge.arguments) {
                reads[argument].push((block, point + 1));
            }
            extents[block] = (start, point + 1);
            point += 2;
        }

        let predecessors = predecessors(body);
        let mut live_out = SecondaryMap::<Block, Option<Value>>::new();
        let mut live_in = live_out.clone();
        let lifetimes = definitions.into_iter().map(|(value, home, defined_at)| {
            let mut ranges = vec![(defined_at, defined_at)];
            let mut pending = std::mem::take(&mut reads[value]);
            while let Some((block, point)) = pending.pop() {
                ranges.push((if block == home { defined_at } else { extents[block].0 }, point));
                if block != home && live_in[block].replace(value) != Some(value) {
                    let sources = predecessors[block].iter().filter(|&&it| live_out[it].replace(value) != Some(value));
                    pending.extend(sources.map(|&it| (it, extents[it].1)));
                }
            }
            (value, Lifetime::new(ranges))
        });
        Liveness { lifetimes: lifetimes.collect(), extents }
    }
}
