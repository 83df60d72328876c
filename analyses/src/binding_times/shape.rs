//! Which branches choose among the paths that meet at each block, and which decide when a loop ends.
//!
//! A branch chooses at a block if two paths lead there from different edges of it and share no block on the way.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap, entity_impl};
use pefacts_facts::{BlockId, FunctionId, Lookup, Terminator};
use smallvec::SmallVec;

/// How many blocks the search for choices may visit in one function. It is quadratic in a long run of early returns.
const MOST_STEPS: usize = 4_000_000;

/// A block by its `order`. One more than the function has stands for its end, to which every `return` leads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rank(u32);
entity_impl!(Rank, "rank");

impl Rank {
    pub const ENTRY: Rank = Rank(0);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Chooser {
    Branch(Rank),
    /// The way in which the loop with this header is left.
    Exit(Rank),
}

#[derive(Clone)]
pub struct Choice {
    pub chooser: Chooser,
    /// The paths that it chooses among, as indices into the block's `incoming`.
    pub paths: SmallVec<[u32; 4]>,
}

#[derive(Clone, Default)]
pub struct BlockShape {
    /// Each edge that leads here: its block and its position there.
    pub incoming: Vec<(Rank, u32)>,
    /// Each edge that leaves: its target and its index into that target's `incoming`.
    outgoing: Vec<(Rank, u32)>,
    pub dominator: Option<Rank>,
    /// The header of the innermost loop that holds it.
    pub innermost: Option<Rank>,
    /// For a header, the loop around its own, and the rank that follows its last block.
    pub parent: Option<Rank>,
    end: u32,
    pub choices: Vec<Choice>,
    /// Its dominance frontier.
    pub frontier: Vec<Rank>,
}

pub struct Shape {
    pub order: Vec<BlockId>,
    pub blocks: SecondaryMap<Rank, BlockShape>,
    /// `(chooser, header)`: it bears on whether that loop goes round again.
    pub exits: Vec<(Chooser, Rank)>,
    /// False if the function is too tangled for all its choices to be listed.
    pub is_complete: bool,
}

/// Tells the paths from one edge, or from one meeting of paths, from the others.
type Label = u32;

/// The edges by which a block is reached, as indices into its `incoming`.
type Arrivals = SmallVec<[(u32, Label); 2]>;

impl Shape {
    pub fn new(lookup: &Lookup, function: FunctionId) -> Shape {
        let facts = lookup.facts;
        let rank_of = |block: BlockId| Rank(facts[block].order);
        let order = lookup.ordered_blocks(function);
        let mut shape = Shape { order, blocks: SecondaryMap::new(), exits: Vec::new(), is_complete: true };
        let end = shape.end();
        for &block in &shape.order {
            let (rank, row) = (rank_of(block), &facts[block]);
            let targets = lookup.edges.of(block).iter().map(|edge| rank_of(edge.target));
            for (target, position) in targets.chain((row.terminator == Terminator::Return).then_some(end)).zip(0..) {
                let index = shape.blocks[target].incoming.len() as u32;
                shape.blocks[target].incoming.push((rank, position));
                shape.blocks[rank].outgoing.push((target, index));
            }
            let data = &mut shape.blocks[rank];
            (data.dominator, data.innermost) = (row.dominator.map(rank_of), row.innermost_loop.map(rank_of));
            if let Some(row) = lookup.loops.get(block) {
                (data.parent, data.end) = (row.parent.map(rank_of), row.end_order);
            }
        }
        shape.find_frontiers();
        shape.find_choices();
        shape
    }

    pub fn end(&self) -> Rank {
        Rank(self.order.len() as u32)
    }

    pub fn ranks(&self) -> impl Iterator<Item = Rank> + use<> {
        (0..self.order.len() as u32).map(Rank)
    }

    pub fn block(&self, rank: Rank) -> BlockId {
        self.order[rank.0 as usize]
    }

    pub fn is_header(&self, rank: Rank) -> bool {
        self.blocks[rank].innermost == Some(rank)
    }

    pub fn holds(&self, header: Rank, rank: Rank) -> bool {
        (header.0..self.blocks[header].end).contains(&rank.0)
    }

    pub fn leaves(&self, rank: Rank, header: Rank) -> bool {
        self.blocks[rank].outgoing.iter().any(|&(target, _)| !self.holds(header, target))
    }

    /// The block and those that dominate it, from the nearest on.
    pub fn dominators(&self, rank: Rank) -> impl Iterator<Item = Rank> {
        std::iter::successors(Some(rank), |&rank| self.blocks[rank].dominator)
    }

    /// The branch by which all paths from this loop to `outside` leave, if every iteration runs it. While it is
    /// static, only one iteration gets there.
    pub fn sole_exit(&self, header: Rank, outside: Rank) -> Option<Rank> {
        let first = self.dominators(outside).take_while(|&rank| !self.holds(header, rank)).last()?;
        let &[(branch, _)] = &self.blocks[first].incoming[..] else { return None };
        let mut latches = self.blocks[header].incoming.iter().filter(|&&(rank, _)| self.holds(header, rank));
        let always_runs = latches.all(|&(latch, _)| self.dominators(latch).find(|&it| it <= branch) == Some(branch));
        (always_runs && self.blocks[branch].innermost == Some(header)).then_some(branch)
    }

    /// The branches that lead to `target` by one edge and never by another.
    pub fn guards(&self, target: Rank) -> Vec<Rank> {
        let mut leads_there = EntitySet::new();
        let mut before = Vec::new();
        let mut stack = vec![target];
        while let Some(rank) = stack.pop() {
            if leads_there.insert(rank) {
                before.push(rank);
                stack.extend(self.blocks[rank].incoming.iter().map(|&(source, _)| source));
            }
        }
        let turns_away = |rank: Rank| self.blocks[rank].outgoing.iter().any(|&(next, _)| !leads_there.contains(next));
        before.retain(|&rank| rank != target && turns_away(rank));
        before
    }

    fn find_frontiers(&mut self) {
        let end = self.end();
        self.blocks[end].dominator = Some(Rank::ENTRY);
        for rank in self.ranks() {
            for index in 0..self.blocks[rank].incoming.len() {
                let mut runner = Some(self.blocks[rank].incoming[index].0);
                while let Some(at) = runner.filter(|&at| Some(at) != self.blocks[rank].dominator) {
                    if self.blocks[at].frontier.last() == Some(&rank) {
                        break;
                    }
                    self.blocks[at].frontier.push(rank);
                    runner = self.blocks[at].dominator;
                }
            }
        }
    }

    /// A branch's paths are followed within its innermost loop. Beyond that, the loop as a whole is the chooser.
    fn find_choices(&mut self) {
        let mut search = Search { steps: 0, labels: SecondaryMap::new(), round: 0 };
        for rank in self.ranks() {
            let data = &self.blocks[rank];
            let (edges, innermost, parent, end) = (data.outgoing.clone(), data.innermost, data.parent, data.end);
            self.follow(Chooser::Branch(rank), &edges, innermost, &mut search);
            if self.is_header(rank) {
                let edges = (rank.0..end).flat_map(|inner| &self.blocks[Rank(inner)].outgoing);
                let exits: Vec<_> = edges.copied().filter(|&(target, _)| !self.holds(rank, target)).collect();
                self.follow(Chooser::Exit(rank), &exits, parent, &mut search);
            }
            if search.steps > MOST_STEPS {
                self.is_complete = false;
                return;
            }
        }
    }

    /// Gives each of `edges` a label and pushes the labels forward. Where two meet, the chooser chooses.
    fn follow(&mut self, chooser: Chooser, edges: &[(Rank, u32)], region: Option<Rank>, search: &mut Search) {
        if edges.len() < 2 {
            return;
        }
        search.round += 1;
        let mut next_label = edges.len() as Label;
        let mut arriving: Vec<((Rank, u32), Label)> = edges.iter().copied().zip(0..).collect();
        let mut ahead: BTreeMap<Rank, Arrivals> = BTreeMap::new();
        let (mut round_again, mut has_left) = (Arrivals::new(), false);
        loop {
            for ((target, index), label) in arriving.drain(..) {
                match search.labels[target] {
                    _ if Some(target) == region => round_again.push((index, label)),
                    _ if region.is_some_and(|header| !self.holds(header, target)) => has_left = true,
                    (round, _) if round != search.round => ahead.entry(target).or_default().push((index, label)),
                    (_, earlier) if earlier == label => {}
                    // A second way into an irreducible loop.
                    _ => self.record(chooser, target, 0..self.blocks[target].incoming.len() as u32),
                }
            }
            let Some((rank, arrivals)) = ahead.pop_first() else { break };
            let label = if self.meet(chooser, rank, &arrivals) { next_label } else { arrivals[0].1 };
            next_label += 1;
            if ahead.is_empty() && round_again.is_empty() && !has_left {
                return;
            }
            search.steps += 1;
            search.labels[rank] = (search.round, label);
            arriving.extend(self.blocks[rank].outgoing.iter().map(|&edge| (edge, label)));
        }
        if let Some(header) = region {
            self.meet(chooser, header, &round_again);
            self.exits.extend(has_left.then_some((chooser, header)));
        }
    }

    fn meet(&mut self, chooser: Chooser, rank: Rank, arrivals: &Arrivals) -> bool {
        let differ = arrivals.iter().any(|&(_, label)| label != arrivals[0].1);
        if differ {
            self.record(chooser, rank, arrivals.iter().map(|&(index, _)| index));
        }
        differ
    }

    fn record(&mut self, chooser: Chooser, rank: Rank, paths: impl Iterator<Item = u32>) {
        self.blocks[rank].choices.push(Choice { chooser, paths: paths.collect() });
    }
}

struct Search {
    steps: usize,
    /// Each block's label, and the round in which it got it.
    labels: SecondaryMap<Rank, (u32, Label)>,
    round: u32,
}
