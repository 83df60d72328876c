//! Gives each read of a local the value that reaches it.
//!
//! A block gets a parameter for a local if it is in the iterated dominance frontier of the local's writes, and the
//! local is live on entry to it. So no parameter is dead or merges just one value.

use cranelift_entity::{EntityRef, SecondaryMap};
use pefacts_ir::flow::{self, Dominators, Predecessors};
use pefacts_ir::{Block, Body, Op, Span, Terminator, TypeId, Value, ValueData, Variable};
use smallvec::SmallVec;

use super::builder::{Builder, Occurrence};
use super::tidy::{self, Aliases, BlockMap};
use crate::tree::LocalId;

/// `describe` gives a local's type and variable. `stand_in` names a block to take the place of an unreachable one
/// whose address is taken. Returns the finished body, and what became of each block.
pub(super) fn construct(
    builder: Builder,
    local_count: usize,
    describe: impl Fn(LocalId) -> (TypeId, Option<Variable>),
    stand_in: impl Fn(Block) -> Option<Block>,
) -> (Body, BlockMap) {
    let Builder { mut body, mut reads, mut writes, .. } = builder;
    let order = flow::reverse_postorder(&body);
    let mut is_reachable = SecondaryMap::<Block, bool>::with_capacity(body.blocks.len());
    order.iter().for_each(|&block| is_reachable[block] = true);
    for (_, data) in body.blocks.iter_mut().filter(|&(block, _)| !is_reachable[block]) {
        data.terminator = Terminator::Unreachable;
    }
    reads.retain(|read| is_reachable[read.block]);
    writes.retain(|write| is_reachable[write.block]);
    let predecessors = flow::predecessors(&body);
    let mut aliases = Aliases::with_capacity(body.values.len());
    if !reads.is_empty() {
        let dominators = Dominators::new(&body, &predecessors);
        let preorder = preorder(&order, &dominators);
        reads.sort_by_key(|read| read.local);
        writes.sort_by_key(|write| write.local);
        let mut merges = Vec::new();
        let mut finder = MergeFinder::new(&order, &predecessors, &dominators, &preorder);
        for reads in reads.chunk_by(|one, other| one.local == other.local) {
            let local = reads[0].local;
            let writes =
                &writes[writes.partition_point(|it| it.local < local)..writes.partition_point(|it| it.local <= local)];
            let (ty, variable) = describe(local);
            for block in finder.merges(local, reads, writes) {
                let value =
                    body.values.push(ValueData { op: Op::Parameter, ty, span: body.blocks[block].span, variable });
                body.blocks[block].parameters.push(value);
                merges.push(Occurrence { local, block, value });
            }
        }
        let [merges, reads, writes] = [merges, reads, writes].map(ByBlock::new);
        let mut renamer = Renamer {
            body: &mut body,
            current: vec![None; local_count],
            undo: Vec::new(),
            undefined: vec![None; local_count],
        };
        renamer.rename(&preorder, [&merges, &reads, &writes], &mut aliases, |local| describe(local).0);
    }
    tidy::tidy(body, &order, &predecessors, aliases, stand_in)
}

/// The dominator tree in preorder: each block with the index that follows the blocks which it dominates.
fn preorder(order: &[Block], dominators: &Dominators) -> Vec<(Block, usize)> {
    let mut subtrees = SecondaryMap::<Block, (usize, usize)>::with_default((0, 1));
    for &block in order.iter().rev() {
        if let Some(parent) = dominators.immediate(block) {
            subtrees[block].0 = subtrees[parent].1;
            subtrees[parent].1 += subtrees[block].1;
        }
    }
    let mut preorder = vec![(Block::ENTRY, 0); order.len()];
    for &block in order {
        subtrees[block].0 += dominators.immediate(block).map_or(0, |parent| subtrees[parent].0);
        let (index, size) = subtrees[block];
        preorder[index] = (block, index + size);
    }
    preorder
}

/// Occurrences by their block, in their order within it.
struct ByBlock(Vec<Occurrence>);

impl ByBlock {
    fn new(mut occurrences: Vec<Occurrence>) -> ByBlock {
        occurrences.sort_by_key(|occurrence| occurrence.block);
        ByBlock(occurrences)
    }

    fn of(&self, block: Block) -> impl Iterator<Item = &Occurrence> {
        self.0[self.0.partition_point(|it| it.block < block)..].iter().take_while(move |it| it.block == block)
    }
}

/// Each field names the last local for which it was true of the block, which saves clearing them.
#[derive(Clone, Copy, Default)]
struct Marks {
    writes: Option<LocalId>,
    is_live: Option<LocalId>,
    is_frontier: Option<LocalId>,
}

struct MergeFinder<'a> {
    predecessors: &'a Predecessors,
    dominators: &'a Dominators,
    preorder: &'a [(Block, usize)],
    /// Each block's index in `preorder`.
    indices: SecondaryMap<Block, usize>,
    frontiers: SecondaryMap<Block, SmallVec<[Block; 4]>>,
    marks: SecondaryMap<Block, Marks>,
    pending: Vec<Block>,
}

impl<'a> MergeFinder<'a> {
    fn new(
        order: &[Block],
        predecessors: &'a Predecessors,
        dominators: &'a Dominators,
        preorder: &'a [(Block, usize)],
    ) -> Self {
        let mut indices = SecondaryMap::with_capacity(order.len());
        preorder.iter().enumerate().for_each(|(index, &(block, _))| indices[block] = index);
        let mut frontiers = SecondaryMap::<Block, SmallVec<[Block; 4]>>::new();
        for &join in order.iter().filter(|&&block| predecessors[block].len() > 1) {
            for &predecessor in &predecessors[join] {
                let mut runner = Some(predecessor);
                while let Some(block) =
                    runner.filter(|&it| Some(it) != dominators.immediate(join) && frontiers[it].last() != Some(&join))
                {
                    frontiers[block].push(join);
                    runner = dominators.immediate(block);
                }
            }
        }
        MergeFinder {
            predecessors,
            dominators,
            preorder,
            indices,
            frontiers,
            marks: SecondaryMap::new(),
            pending: Vec::new(),
        }
    }

    /// The blocks that need a parameter for `local`.
    fn merges(&mut self, local: LocalId, reads: &[Occurrence], writes: &[Occurrence]) -> Vec<Block> {
        let this = Some(local);
        let mut joins = Vec::new();
        for write in writes {
            if std::mem::replace(&mut self.marks[write.block].writes, this) != this {
                self.pending.push(write.block);
            }
        }
        while let Some(block) = self.pending.pop() {
            for &join in &self.frontiers[block] {
                if std::mem::replace(&mut self.marks[join].is_frontier, this) != this {
                    joins.push(join);
                    self.pending.push(join);
                }
            }
        }
        if joins.is_empty() {
            return joins;
        }
        // Liveness leaps from each use to the definition that dominates it, so a long live range costs nothing more.
        let definitions = self.nearest(writes.iter().map(|write| write.block).chain(joins.iter().copied()));
        for &Occurrence { block, .. } in reads {
            if self.marks[block].is_frontier == this {
                self.make_live(block, local);
            } else {
                self.pending.extend(self.dominators.immediate(block));
            }
        }
        while let Some(block) = self.pending.pop() {
            let nearest = definitions[definitions.partition_point(|&(from, _)| from <= self.indices[block]) - 1].1;
            if let Some(join) = nearest.filter(|&it| self.marks[it].writes != this) {
                self.make_live(join, local);
            }
        }
        joins.retain(|&join| self.marks[join].is_live == this);
        joins
    }

    /// The local's value is then needed at the end of each predecessor.
    fn make_live(&mut self, join: Block, local: LocalId) {
        if self.marks[join].is_live.replace(local) != Some(local) {
            self.pending.extend(&self.predecessors[join]);
        }
    }

    /// From each of some indices in `preorder` on, which of `blocks` is the nearest dominator.
    fn nearest(&self, blocks: impl Iterator<Item = Block>) -> Vec<(usize, Option<Block>)> {
        let mut starts: Vec<usize> = blocks.map(|block| self.indices[block]).chain([usize::MAX]).collect();
        starts.sort_unstable();
        starts.dedup();
        let (mut nearest, mut open) = (vec![(0, None)], Vec::<(Block, usize)>::new());
        for start in starts {
            while let Some((_, end)) = open.pop_if(|(_, end)| *end <= start) {
                nearest.push((end, open.last().map(|&(block, _)| block)));
            }
            if let Some(&subtree) = self.preorder.get(start) {
                open.push(subtree);
                nearest.push((start, Some(subtree.0)));
            }
        }
        nearest
    }
}

struct Renamer<'a> {
    body: &'a mut Body,
    current: Vec<Option<Value>>,
    /// What to restore on leaving the blocks that dominate this one.
    undo: Vec<(LocalId, Option<Value>)>,
    undefined: Vec<Option<Value>>,
}

impl Renamer<'_> {
    fn set(&mut self, occurrence: &Occurrence) {
        self.undo.push((occurrence.local, self.current[occurrence.local.index()].replace(occurrence.value)));
    }

    fn get(&mut self, local: LocalId, type_of: &impl Fn(LocalId) -> TypeId) -> Value {
        self.current[local.index()].unwrap_or_else(|| {
            let undefined = || {
                self.body.values.push(ValueData {
                    op: Op::Undefined,
                    ty: type_of(local),
                    span: Span::NONE,
                    variable: None,
                })
            };
            *self.undefined[local.index()].get_or_insert_with(undefined)
        })
    }

    /// Walks the dominator tree, resolving the reads and passing arguments to the new parameters.
    fn rename(
        &mut self,
        preorder: &[(Block, usize)],
        [merges, reads, writes]: [&ByBlock; 3],
        aliases: &mut Aliases,
        type_of: impl Fn(LocalId) -> TypeId,
    ) {
        // The blocks that dominate this one: where each one's subtree ends, and how much there was to undo before it.
        let mut open: Vec<(usize, usize)> = Vec::new();
        for (index, &(block, end)) in preorder.iter().enumerate() {
            while let Some((_, undo_length)) = open.pop_if(|(end, _)| *end <= index) {
                for (local, value) in self.undo.drain(undo_length..).rev() {
                    self.current[local.index()] = value;
                }
            }
            open.push((end, self.undo.len()));
            merges.of(block).for_each(|merge| self.set(merge));
            for read in reads.of(block) {
                aliases[read.value] = Some(self.get(read.local, &type_of));
            }
            writes.of(block).for_each(|write| self.set(write));
            let mut terminator = std::mem::take(&mut self.body.blocks[block].terminator);
            for edge in terminator.edges_mut() {
                edge.arguments.extend(merges.of(edge.target).map(|merge| self.get(merge.local, &type_of)));
            }
            self.body.blocks[block].terminator = terminator;
        }
    }
}
