//! Arranging blocks as `if`, `switch` and loops.
//!
//! A block with one way in is written at that edge. Any other *follows* the statement that its immediate dominator
//! ends with, or the loop that it leaves. An edge is then a fall-through, a `break` or a `continue` where one leads to
//! its target, and otherwise a `goto`, so the result is right for any graph however the blocks were placed.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use super::code::{Choice, Code, Exit, Line};
use super::statement::{Arm, Loop, Statement, falls_through};
use crate::flow::{Dominators, LoopNest, Predecessors, predecessors};
use crate::{Block, Body, Terminator};

/// Blocks that would be nested more deeply move to the end of the function.
const DEEPEST: u32 = 120;
/// How deep a pair of braces counts. An `else if` counts one.
const BRACES: u32 = 3;
/// A loop's exit with no more statements than this reads well inside the loop.
const SHORT_EXIT: usize = 3;
/// From this depth on, a short side jumps to where the two meet, so that a long one needs no braces.
const FLATTENED: u32 = 5 * BRACES;
const LONG_SIDE: usize = 12;
const MOST_STEPS: usize = 3;

pub struct Graph<'a> {
    body: &'a Body,
    predecessors: Predecessors,
    pub loops: LoopNest,
}

impl Graph<'_> {
    pub fn new(body: &Body) -> Graph<'_> {
        let predecessors = predecessors(body);
        Graph { body, loops: LoopNest::new(body, &predecessors), predecessors }
    }

    /// The sources of the edges that are not back edges.
    fn entries(&self, block: Block) -> impl Iterator<Item = Block> {
        self.predecessors[block].iter().copied().filter(move |&it| self.loops.position[it] < self.loops.position[block])
    }

    /// The outermost loop that holds `from` but not `to`.
    fn left_loop(&self, from: Block, to: Block) -> Option<Block> {
        let headers = std::iter::successors(self.loops.innermost[from], |&it| self.loops.loops[it].as_ref()?.parent);
        headers.take_while(|&header| !self.loops.contains(header, to)).last()
    }
}

/// Where control goes from the end of a list of statements, and by `break` and `continue`.
#[derive(Clone, Copy, Default)]
struct Context {
    next: Option<Block>,
    on_break: Option<Block>,
    on_continue: Option<Block>,
    depth: u32,
}

struct Arranger<'a> {
    graph: &'a Graph<'a>,
    code: SecondaryMap<Block, Code>,
    /// Stands for every block that only returns from a `void` function.
    end: Block,
    ends: EntitySet<Block>,
    /// The blocks that are written at their one edge.
    inline: EntitySet<Block>,
    followers: SecondaryMap<Block, Vec<Block>>,
    loop_followers: SecondaryMap<Block, Vec<Block>>,
    /// The block that is the third clause of each `for`.
    steps: SecondaryMap<Block, Option<Block>>,
    /// How many statements each block dominates.
    sizes: SecondaryMap<Block, usize>,
    /// The blocks that only return, which a `goto` need not lead to.
    returns: SecondaryMap<Block, Option<Line>>,
    deferred: Vec<Block>,
}

/// Every block starts with a label, whether or not anything refers to it.
pub fn arrange(graph: &Graph, labelled: &EntitySet<Block>, code: SecondaryMap<Block, Code>) -> Vec<Statement> {
    let mut arranger = Arranger {
        graph,
        code,
        end: Block::new(graph.body.blocks.len()),
        ends: EntitySet::new(),
        inline: EntitySet::new(),
        followers: SecondaryMap::new(),
        loop_followers: SecondaryMap::new(),
        steps: SecondaryMap::new(),
        sizes: SecondaryMap::new(),
        returns: SecondaryMap::new(),
        deferred: Vec::new(),
    };
    arranger.place_blocks(labelled);
    let mut statements =
        arranger.sequence(Block::ENTRY, false, Context { next: Some(arranger.end), ..Context::default() });
    let is_void = graph.body.blocks.values().any(|it| it.terminator == Terminator::Return(None));
    if is_void && !arranger.deferred.is_empty() && falls_through(&statements) {
        statements.push(return_statement());
    }
    while let Some(block) = arranger.deferred.pop() {
        statements.extend(arranger.sequence(block, false, Context::default()));
    }
    statements
}

fn return_statement() -> Statement {
    Statement::Leave(Line { text: "return".to_owned(), ..Line::default() })
}

impl Arranger<'_> {
    fn place_blocks(&mut self, labelled: &EntitySet<Block>) {
        let graph = self.graph;
        let dominators = Dominators::new(graph.body, &graph.predecessors);
        let mut exits = SecondaryMap::<Block, Vec<(Block, Block)>>::new();
        for &block in &graph.loops.order[1..] {
            match &self.code[block] {
                Code { lines, .. } if !lines.is_empty() || labelled.contains(block) => {}
                Code { exit: Exit::End, .. } => {
                    self.ends.insert(block);
                    continue;
                }
                Code { exit: Exit::Leave(line), .. } if line.text.starts_with("return") => {
                    self.returns[block] = Some(line.clone())
                }
                _ => {}
            }
            let mut entries: Vec<Block> = graph.entries(block).collect();
            entries.dedup_by(|next, last| next == last && matches!(self.code[*last].exit, Exit::Switch(..)));
            if let [source] = entries[..]
                && !labelled.contains(block)
            {
                self.inline.insert(block);
                let left = graph.left_loop(source, block).filter(|&it| graph.loops.innermost[source] == Some(it));
                left.into_iter().for_each(|header| exits[header].push((source, block)));
            } else if let Some(dominator) = dominators.immediate(block) {
                match graph.left_loop(dominator, block) {
                    Some(header) => self.loop_followers[header].push(block),
                    None => self.followers[dominator].push(block),
                }
            }
        }
        let rejoins = self.measure(&dominators);
        for &header in graph.loops.order.iter().filter(|&&it| graph.loops.loops[it].is_some()) {
            if let Some(exit) = self.main_exit(header, &exits[header], &rejoins) {
                self.inline.remove(exit);
                self.loop_followers[header].insert(0, exit);
            }
            if let Some((latch, dominator)) =
                self.step(header, labelled).and_then(|it| Some((it, dominators.immediate(it)?)))
                && self.followers[dominator].pop_if(|it| *it == latch).is_some()
            {
                self.steps[header] = Some(latch);
            }
        }
    }

    /// Finds the sizes, and the blocks from which control can go on to one that they do not dominate.
    fn measure(&mut self, dominators: &Dominators) -> EntitySet<Block> {
        let order = &self.graph.loops.order;
        let mut depths = SecondaryMap::<Block, u32>::new();
        for &block in order {
            depths[block] = dominators.immediate(block).map_or(0, |it| depths[it] + 1);
        }
        let mut highest = SecondaryMap::<Block, u32>::with_default(u32::MAX);
        for &block in order.iter().rev() {
            self.sizes[block] += self.code[block].lines.len() + 1;
            let targets = self.graph.body.successors(block).filter(|&it| it != block).map(|it| depths[it]);
            highest[block] = targets.fold(highest[block], u32::min);
            if let Some(parent) = dominators.immediate(block) {
                self.sizes[parent] += self.sizes[block];
                highest[parent] = highest[parent].min(highest[block]);
            }
        }
        super::set_of(order.iter().copied().filter(|&it| highest[it] <= depths[it]))
    }

    /// Of the loop's exits that could be written inside it, the one to write after it.
    fn main_exit(&self, header: Block, exits: &[(Block, Block)], rejoins: &EntitySet<Block>) -> Option<Block> {
        let graph = self.graph;
        let exits = exits.iter().copied().filter(|&(source, _)| matches!(self.code[source].exit, Exit::Branch(..)));
        let largest = exits.clone().map(|(_, exit)| self.sizes[exit]).max()?;
        let has_follower = !self.loop_followers[header].is_empty();
        if let Some((_, exit)) =
            exits.clone().find(|&(source, _)| source == header && self.code[header].lines.is_empty())
            && (self.sizes[exit] > SHORT_EXIT || !has_follower && (rejoins.contains(exit) || largest <= 4 * SHORT_EXIT))
        {
            return Some(exit);
        }
        let is_latch = |source: Block| graph.body.successors(source).any(|it| it == header);
        let members = &graph.loops.order[graph.loops.loops[header].as_ref()?.positions.clone()];
        let own = members.iter().filter(|&&it| graph.loops.innermost[it] == Some(header));
        let mut targets = own.flat_map(|&it| graph.body.successors(it));
        let needs_break = targets.any(|it| {
            !graph.loops.contains(header, it)
                && !self.inline.contains(it)
                && !self.ends.contains(it)
                && self.returns[it].is_none()
        });
        let best = exits.max_by_key(|&(source, exit)| (rejoins.contains(exit), is_latch(source), self.sizes[exit]))?.1;
        (!has_follower && !needs_break || self.sizes[best] > 8 * SHORT_EXIT).then_some(best)
    }

    /// The block that every turn of the loop ends with, if it only steps variables.
    fn step(&self, header: Block, labelled: &EntitySet<Block>) -> Option<Block> {
        let loops = &self.graph.loops;
        let mut latches =
            self.graph.predecessors[header].iter().copied().filter(|&it| loops.position[it] >= loops.position[header]);
        let latch = latches.next().filter(|&it| it != header && latches.next().is_none() && !labelled.contains(it))?;
        let Code { lines, exit: Exit::Jump(_) } = &self.code[latch] else { return None };
        let is_plain = matches!(self.graph.body.blocks[latch].terminator, Terminator::Jump(_));
        let is_step = |line: &Line| line.target.is_some() && (line.initializes().is_none() || lines.len() == 1);
        (is_plain && lines.len() <= MOST_STEPS && lines.iter().all(is_step)).then_some(latch)
    }

    /// The statements from `first` on. `is_entered` says that they are the body of the loop that `first` heads.
    fn sequence(&mut self, first: Block, mut is_entered: bool, context: Context) -> Vec<Statement> {
        let mut statements = Vec::new();
        let mut pending = vec![first];
        while let Some(block) = pending.pop() {
            if !std::mem::take(&mut is_entered) {
                if self.graph.loops.loops[block].is_some() && context.depth > DEEPEST {
                    self.deferred.push(block);
                    statements.push(Statement::Goto(block));
                    continue;
                }
                statements.push(Statement::Label(block));
                if self.graph.loops.loops[block].is_some() {
                    pending.extend(self.loop_followers[block].iter().rev());
                    statements.push(
                        self.repeat(block, Context { next: pending.last().copied().or(context.next), ..context }),
                    );
                    continue;
                }
            }
            let Code { lines, exit } = std::mem::take(&mut self.code[block]);
            statements.extend(lines.into_iter().map(Statement::Line));
            let mut followers = std::mem::take(&mut self.followers[block]);
            let after = pending.last().copied().or(context.next);
            let inside = if let Exit::Switch(_, arms) = &exit {
                self.split_followers(&mut followers, arms, after)
            } else {
                Vec::new()
            };
            pending.extend(followers.iter().rev());
            let context = Context { next: followers.first().copied().or(after), ..context };
            let onward = match exit {
                Exit::Jump(target) => Some(target),
                Exit::End => Some(self.end),
                Exit::Branch(choice, targets) => self.branch(block, choice, targets, context, &mut statements),
                Exit::Switch(operand, arms) => {
                    statements.push(self.switch(operand, arms, inside, context));
                    None
                }
                Exit::Leave(line) => {
                    statements.push(Statement::Leave(line));
                    None
                }
            };
            match onward {
                Some(target) if self.inline.remove(target) => pending.push(target),
                Some(target) => statements.extend(self.jump(target, context)),
                None => {}
            }
        }
        statements
    }

    fn jump(&self, target: Block, context: Context) -> Option<Statement> {
        let target = if self.ends.contains(target) { self.end } else { target };
        match Some(target) {
            to if to == context.next => None,
            to if to == context.on_break => Some(Statement::Break),
            to if to == context.on_continue => Some(Statement::Continue),
            _ if target == self.end => Some(return_statement()),
            _ => Some(self.returns[target].clone().map_or(Statement::Goto(target), Statement::Leave)),
        }
    }

    /// The statements in braces that start at `block`, which is written here unless that is too deep.
    fn nested(&mut self, block: Block, context: Context) -> Vec<Statement> {
        if context.depth > DEEPEST && self.sizes[block] > SHORT_EXIT {
            self.deferred.push(block);
            return vec![Statement::Goto(block)];
        }
        self.sequence(block, false, context)
    }

    fn side(&mut self, target: Block, context: Context) -> Vec<Statement> {
        if self.inline.remove(target) {
            self.nested(target, context)
        } else {
            Vec::from_iter(self.jump(target, context))
        }
    }

    fn repeat(&mut self, header: Block, outer: Context) -> Statement {
        let again = self.steps[header].or(Some(header));
        let context = Context { next: again, on_break: outer.next, on_continue: again, depth: outer.depth + BRACES };
        let mut body = self.sequence(header, true, context);
        body.extend(self.steps[header].map(Statement::Label));
        let steps = self.steps[header].map_or(Vec::new(), |latch| std::mem::take(&mut self.code[latch].lines));
        Statement::Loop(Loop { before: None, body, steps, after: None })
    }

    /// Writes an `if`. Where its first side does not come back, the other is returned, to go on without an `else`.
    fn branch(
        &mut self,
        block: Block,
        choice: Choice,
        targets: [Block; 2],
        context: Context,
        statements: &mut Vec<Statement>,
    ) -> Option<Block> {
        let loops = &self.graph.loops;
        let weight = |target: Block| {
            let stays = loops.innermost[block].is_none_or(|header| loops.contains(header, target));
            (
                stays,
                if self.inline.contains(target) {
                    self.sizes[target]
                } else {
                    usize::from(self.jump(target, context).is_none())
                },
            )
        };
        let is_swapped = weight(targets[1]) < weight(targets[0]);
        let [small, large] = if is_swapped { [targets[1], targets[0]] } else { targets };
        let inner = Context { depth: context.depth + BRACES, ..context };
        let is_test = self.code[large].lines.is_empty() && matches!(self.code[large].exit, Exit::Branch(..));
        let is_lopsided = self.inline.contains(large)
            && self.sizes[large] > LONG_SIDE
            && (!self.inline.contains(small) || self.sizes[small] <= SHORT_EXIT && !is_test);
        let needs_no_goto = context.next.is_some() && context.next == context.on_continue;
        let jumps_ahead = is_lopsided && (needs_no_goto || context.depth >= FLATTENED);
        let first = self.side(small, Context { next: inner.next.filter(|_| !jumps_ahead), ..inner });
        let conditional = |choice: Choice, then, otherwise| Statement::If { choice, then, otherwise };
        if !falls_through(&first) {
            statements.push(conditional(choice.negated_if(is_swapped), first, Vec::new()));
            return Some(large);
        }
        let is_chain = is_test && !first.is_empty();
        let second = self.side(large, if is_chain { Context { depth: context.depth + 1, ..context } } else { inner });
        if !falls_through(&second) {
            statements.push(conditional(choice.negated_if(!is_swapped), second, Vec::new()));
            statements.extend(first);
        } else {
            let [then, otherwise] = if is_swapped { [second, first] } else { [first, second] };
            statements.push(conditional(choice, then, otherwise));
        }
        None
    }

    /// Takes from a switch's followers those that belong inside it. The first that is left is where `break` goes.
    fn split_followers(
        &self,
        followers: &mut Vec<Block>,
        arms: &[(Block, Vec<String>)],
        after: Option<Block>,
    ) -> Vec<Block> {
        let entries = |block: Block| self.graph.predecessors[block].len();
        let cases: rustc_hash::FxHashSet<Block> =
            arms.iter().filter(|it| it.1.last().is_some_and(|label| label != "default")).map(|it| it.0).collect();
        let rival = after.filter(|&it| it != self.end).map_or(0, entries);
        let candidates = followers.iter().copied().filter(|it| !cases.contains(it) || entries(*it) > 2);
        let exit = candidates.max_by_key(|&it| entries(it)).filter(|&it| entries(it) * 2 >= rival);
        let first_outside = followers.iter().position(|&it| Some(it) == exit).unwrap_or(followers.len());
        let mut inside: Vec<Block> = followers.drain(..first_outside).collect();
        inside.extend(followers.extract_if(.., |it| cases.contains(it) && Some(*it) != exit));
        inside
    }

    fn switch(
        &mut self,
        operand: Line,
        labels: Vec<(Block, Vec<String>)>,
        mut inside: Vec<Block>,
        outer: Context,
    ) -> Statement {
        let context = Context { next: None, on_break: outer.next, depth: outer.depth + BRACES, ..outer };
        inside.extend(labels.iter().map(|it| it.0).filter(|&it| self.inline.remove(it)));
        // The order of the source, in which cases fall through. Blocks that it does not have come last.
        let place = |block: &Block| {
            let span = self.graph.body.blocks[*block].span;
            (span.is_none(), span.start, *block)
        };
        inside.sort_unstable_by_key(place);
        let mut labels_inside = vec![Vec::new(); inside.len()];
        let mut arms = Vec::new();
        let mut default = None;
        for (target, labels) in labels {
            let is_default = labels.last().is_some_and(|it| it == "default");
            match (inside.binary_search_by_key(&place(&target), place), self.jump(target, context)) {
                (Ok(index), _) => labels_inside[index] = labels,
                (_, Some(Statement::Break)) if is_default => {}
                (_, jump) if is_default => default = Some(Arm { labels, body: Vec::from_iter(jump) }),
                (_, jump) => arms.push(Arm { labels, body: Vec::from_iter(jump) }),
            }
        }
        for (index, &block) in inside.iter().enumerate() {
            let body = self.nested(block, Context { next: inside.get(index + 1).copied(), ..context });
            arms.push(Arm { labels: std::mem::take(&mut labels_inside[index]), body });
        }
        arms.extend(default);
        Statement::Switch { operand, arms }
    }
}
