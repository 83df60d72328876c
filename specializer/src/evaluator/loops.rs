//! Loops: one residual copy of the body for each key at the header.
//!
//! A copy starts from what its first paths know. If a later path with the same key knows less, the difference is
//! remembered and the whole loop is evaluated again. So nothing from a wrong guess is ever part of the result.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use pefacts_ir::{Block, Diagnostic, Terminator};

use super::Evaluator;
use super::frame::{Arrival, Frame, Waiting, extend_name};
use super::join::{Carried, Join};
use super::key::{Key, KeyPart};
use crate::residual::Mark;

/// After this many guesses the keys themselves are taken to be what fails to settle.
const MOST_ATTEMPTS: usize = 40;

/// How far a loop is unrolled when that makes little known.
const FEW_COPIES: usize = 32;
const SIZE_OF_FEW_COPIES: usize = 2000;

/// What is needed to evaluate something again.
pub struct Checkpoint {
    marks: Vec<Mark>,
    size: usize,
    allocations: u32,
    dynamic_branches: u64,
    unfoldings: usize,
}

enum Attempt {
    Settled,
    /// A copy had assumed too much.
    Widened(Vec<Key>),
    OverBudget(Vec<Key>),
    /// These parts of the key were not worth as many copies as they asked for.
    NotWorthIt(Vec<KeyPart>),
}

impl<'a> Evaluator<'a> {
    pub(super) fn checkpoint(&self, open_blocks: impl IntoIterator<Item = Block>) -> Checkpoint {
        Checkpoint {
            marks: open_blocks.into_iter().map(|block| self.out.mark(block)).collect(),
            size: self.out.size,
            allocations: self.allocations,
            dynamic_branches: self.dynamic_branches,
            unfoldings: self.unfoldings.len(),
        }
    }

    pub(super) fn roll_back(&mut self, checkpoint: &Checkpoint) {
        checkpoint.marks.iter().for_each(|&mark| self.out.rewind(mark));
        self.out.size = checkpoint.size;
        self.allocations = checkpoint.allocations;
        self.dynamic_branches = checkpoint.dynamic_branches;
        self.unfoldings.truncate(checkpoint.unfoldings);
    }

    /// Evaluates the loop with this header for all the paths that wait in it.
    pub(super) fn run_loop(&mut self, frame: &mut Frame<'a>, header: Block) {
        let positions = frame.shape.nest.loops[header].as_ref().map_or(0..0, |it| it.positions.clone());
        let mut outside = std::mem::take(&mut frame.waiting);
        let entries =
            Waiting { at: outside.at.extract_if(positions.clone(), |_, _| true).collect(), returned: Vec::new() };
        let entries = self.run_static_entries(frame, header, entries, &mut outside);

        let checkpoint = self.checkpoint(entries.at.values().flatten().map(|arrival| arrival.block));
        let place = frame.place;
        for attempt in 1.. {
            frame.waiting = entries.clone();
            let outcome = self.attempt_loop(frame, header, positions.clone());
            frame.place = place;
            match outcome {
                Attempt::Settled => break,
                Attempt::Widened(_) if attempt < MOST_ATTEMPTS => {}
                Attempt::Widened(keys) => {
                    self.lessons.dropped_keys.extend(keys.iter().flatten().map(|&(part, _)| part))
                }
                Attempt::NotWorthIt(parts) => self.lessons.dropped_keys.extend(parts),
                Attempt::OverBudget(keys) => {
                    let names = self.drop_most_varied(&keys);
                    let message = format!("this loop is not unrolled for {names}, which took too many values");
                    self.lessons.note(Diagnostic::note(message).at(frame.body.blocks[header].span));
                }
            }
            self.roll_back(&checkpoint);
        }
        let exits = std::mem::replace(&mut frame.waiting, outside);
        frame.waiting.absorb(exits);
    }

    /// Runs the loop to its end for each path on which that makes no code, and returns the other paths.
    fn run_static_entries(
        &mut self,
        frame: &mut Frame<'a>,
        header: Block,
        mut entries: Waiting,
        exits: &mut Waiting,
    ) -> Waiting {
        let position = frame.shape.nest.position[header];
        for group in entries.at.remove(&position).map_or(Vec::new(), |it| self.group_at_block(frame, header, it)) {
            let arrival = self.merge(group, &Carried::at(frame, header));
            if self.run_static_loop(frame, header, &arrival) {
                exits.absorb(std::mem::take(&mut frame.waiting));
            } else {
                entries.at.entry(position).or_default().push(arrival);
            }
        }
        entries
    }

    fn attempt_loop(&mut self, frame: &mut Frame<'a>, header: Block, positions: Range<usize>) -> Attempt {
        let (place, size_before, budgets) = (frame.place, self.out.size, self.request.budgets);
        let body = positions.start + 1..positions.end;
        let carried = Carried::at(frame, header);
        let mut copies: BTreeMap<Key, Join> = BTreeMap::new();
        let mut queue: BTreeMap<Key, Vec<Arrival>> = BTreeMap::new();
        let mut is_settled = true;

        // Paths can enter an irreducible loop in the middle.
        self.run_region(frame, body.clone());
        loop {
            for arrival in frame.waiting.at.remove(&positions.start).unwrap_or_default() {
                let key = self.key_at(frame, header, &arrival);
                let Some(copy) = copies.get_mut(&key) else {
                    queue.entry(key).or_default().push(arrival);
                    continue;
                };
                if !self.join_late(copy, arrival) {
                    self.lessons.widenings.insert(extend_name(place, (header, &key)), copy.widening.clone());
                    is_settled = false;
                }
            }
            let Some((key, arrivals)) = queue.pop_first() else { break };
            let is_too_large = copies.len() > 1 && self.out.size - size_before > budgets.loop_size;
            if is_too_large || copies.len() >= budgets.loop_copies {
                return Attempt::OverBudget(copies.into_keys().chain([key]).collect());
            }
            if copies.len() > FEW_COPIES || copies.len() > 1 && self.out.size - size_before > SIZE_OF_FEW_COPIES {
                let mut weak = self.weak_parts(frame, header, &arrivals[0].memory);
                weak.retain(|&part| value_count(copies.keys().chain([&key]), part) > copies.len().min(FEW_COPIES));
                if !weak.is_empty() {
                    return Attempt::NotWorthIt(weak);
                }
            }
            frame.place = extend_name(place, (header, &key));
            self.out.span = frame.body.blocks[header].span;
            let widening = self.lessons.widenings.get(&frame.place).cloned().unwrap_or_default();
            let copy = self.join(arrivals, &carried, widening);
            let start = copy.start.clone();
            copies.insert(key, copy);
            self.run_block(frame, header, start);
            self.run_region(frame, body.clone());
        }
        if is_settled { Attempt::Settled } else { Attempt::Widened(copies.into_keys().collect()) }
    }

    /// The variables that a loop changes, or else those that it tests.
    pub(super) fn loop_variables(&self, frame: &Frame, header: Block) -> String {
        let data = &frame.body.blocks[header];
        let tested = matches!(data.terminator, Terminator::Branch { .. }).then(|| data.terminator.operand()).flatten();
        self.describe_parts(
            data.parameters.iter().copied().chain(tested).map(|value| KeyPart::of(frame.function, frame.body, value)),
        )
    }
}

fn value_count<'k>(keys: impl Iterator<Item = &'k Key>, part: KeyPart) -> usize {
    keys.filter_map(|key| key.iter().find(|it| it.0 == part)).collect::<BTreeSet<_>>().len()
}

impl Waiting {
    fn absorb(&mut self, other: Waiting) {
        for (position, arrivals) in other.at {
            self.at.entry(position).or_default().extend(arrivals);
        }
        self.returned.extend(other.returned);
    }
}
