//! Loops: one residual copy of the body for each key at the header.
//!
//! A copy starts from what its first paths know. If a later path with the same key knows less, the difference is
//! remembered and the whole loop is evaluated again. So nothing from a wrong guess is ever part of the result.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use pefacts_ir::{Block, Diagnostic, Span, Terminator};

use super::Evaluator;
use super::frame::{Arrival, Frame, Waiting, extend_name};
use super::join::{Carried, Join};
use super::key::{Key, KeyPart, most_varied, varieties};
use super::recovery::Recovery;
use super::runaway::{CopyReport, Runaways};
use crate::Keying;
use crate::residual::Mark;

/// After this many guesses the keys themselves are taken to be what fails to settle.
const MOST_ATTEMPTS: usize = 40;

/// How far a loop is unrolled when that makes little known.
const FEW_COPIES: usize = 32;
const SIZE_OF_FEW_COPIES: usize = 2000;

/// What is less than this many times smaller than a whole can be blamed for the size of the whole.
const TELLING_RATIO: usize = 8;

/// What is needed to evaluate something again.
pub struct Checkpoint {
    marks: Vec<Mark>,
    size: usize,
    allocations: u32,
    dynamic_branches: u64,
    unfoldings: usize,
    reads: usize,
    contexts: usize,
}

/// A loop that has been unrolled, as a candidate for blame if the loop around it grows too large.
pub struct Unrolled {
    size: usize,
    span: Span,
    parts: Vec<KeyPart>,
}

enum Attempt {
    Settled(Vec<Key>),
    /// A copy had assumed too much.
    Widened(Vec<Key>),
    /// These parts of the key of the loop at this place took too many values.
    OverBudget(Vec<KeyPart>, Span),
    /// These parts of the key were not worth as many copies as they asked for.
    NotWorthIt(Vec<KeyPart>),
}

/// The state of one attempt at a loop.
#[derive(Default)]
struct Unrolling {
    place: u64,
    size_before: usize,
    /// The key with which the loop is entered.
    first: Option<Key>,
    copies: BTreeMap<Key, Join>,
    queue: BTreeMap<Key, Vec<Arrival>>,
    recoveries: Vec<Recovery>,
    runaways: Runaways,
    is_widened: bool,
}

impl<'a> Evaluator<'a> {
    pub(super) fn checkpoint(&self, open_blocks: impl IntoIterator<Item = Block>) -> Checkpoint {
        Checkpoint {
            marks: open_blocks.into_iter().map(|block| self.out.mark(block)).collect(),
            size: self.out.size,
            allocations: self.allocations,
            dynamic_branches: self.dynamic_branches,
            unfoldings: self.unfoldings.len(),
            reads: self.reads.len(),
            contexts: self.trace.contexts.len(),
        }
    }

    pub(super) fn roll_back(&mut self, checkpoint: &Checkpoint) {
        checkpoint.marks.iter().for_each(|&mark| self.out.rewind(mark));
        self.roll_back_trace(checkpoint.contexts, self.out.size - checkpoint.size);
        self.out.size = checkpoint.size;
        self.allocations = checkpoint.allocations;
        self.dynamic_branches = checkpoint.dynamic_branches;
        self.unfoldings.truncate(checkpoint.unfoldings);
        self.reads.truncate(checkpoint.reads);
    }

    /// Evaluates the loop with this header for all the paths that wait in it.
    pub(super) fn run_loop(&mut self, frame: &mut Frame<'a>, header: Block) {
        let positions = frame.shape.nest.loops[header].as_ref().map_or(0..0, |it| it.positions.clone());
        let mut outside = std::mem::take(&mut frame.waiting);
        let entries =
            Waiting { at: outside.at.extract_if(positions.clone(), |_, _| true).collect(), returned: Vec::new() };
        let entries = self.run_static_entries(frame, header, entries, &mut outside);

        let checkpoint = self.checkpoint(entries.at.values().flatten().map(|arrival| arrival.block));
        let (place, most_reads) = (frame.place, std::mem::replace(&mut self.most_reads, usize::MAX));
        let (earlier, mut widened) = (self.largest_unrolled.take(), Vec::new());
        let most_attempts = MOST_ATTEMPTS * if self.lessons.guessed.is_empty() { 1 } else { 2 };
        for attempt in 1.. {
            (frame.waiting, self.largest_unrolled) = (entries.clone(), None);
            let outcome = self.attempt_loop(frame, header, positions.clone(), &mut widened);
            frame.place = place;
            match outcome {
                Attempt::Settled(keys) => {
                    let (size, span) = (self.out.size - checkpoint.size, frame.body.blocks[header].span);
                    let own = (keys.len() > 1).then(|| Unrolled { size, span, parts: most_varied(&varieties(&keys)) });
                    let candidates = [earlier, self.largest_unrolled.take(), own];
                    self.largest_unrolled = candidates.into_iter().flatten().max_by_key(|it| it.size);
                    break;
                }
                // The guesses are spared at first, and get as many attempts again.
                Attempt::Widened(keys) if attempt == MOST_ATTEMPTS => {
                    let parts = self.spare_guesses(keys.iter().flatten().map(|&(part, _)| part).collect());
                    self.lessons.dropped_keys.extend(parts)
                }
                Attempt::Widened(keys) if attempt >= most_attempts => {
                    self.lessons.dropped_keys.extend(keys.iter().flatten().map(|&(part, _)| part))
                }
                Attempt::Widened(_) => {}
                Attempt::NotWorthIt(parts) => self.lessons.dropped_keys.extend(parts),
                Attempt::OverBudget(parts, span) => {
                    let parts = self.spare_guesses(parts);
                    // They may have come from the paths that ran away.
                    widened.drain(..).for_each(|place| _ = self.lessons.widenings.remove(&place));
                    self.lessons.dropped_keys.extend(&parts);
                    let names = self.describe_parts(parts);
                    let message = format!("this loop is not unrolled for {names}, which took too many values");
                    self.lessons.note(Diagnostic::note(message).at(span));
                }
            }
            self.roll_back(&checkpoint);
        }
        self.most_reads = most_reads;
        self.reads.truncate(most_reads);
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

    /// Adds to `widened` the places of the copies that assumed too much.
    fn attempt_loop(
        &mut self,
        frame: &mut Frame<'a>,
        header: Block,
        positions: Range<usize>,
        widened: &mut Vec<u64>,
    ) -> Attempt {
        let body = positions.start + 1..positions.end;
        let carried = Carried::at(frame, header);
        let mut unrolling = Unrolling { place: frame.place, size_before: self.out.size, ..Unrolling::default() };

        // Paths can enter an irreducible loop in the middle.
        self.run_region(frame, body.clone());
        loop {
            self.sort_arrivals(frame, header, &mut unrolling, widened);
            let Some((key, arrivals)) = unrolling.queue.pop_first() else {
                // With values that are known only by mistake, the recovered paths would do what no run does.
                let Some(mut recovery) = unrolling.recoveries.pop().filter(|_| !unrolling.is_widened) else { break };
                if self.extend_recovery(frame, header, &mut recovery) {
                    unrolling.recoveries.push(recovery);
                    continue;
                }
                frame.place = recovery.place;
                let (start, was_keyless) =
                    (self.finish_recovery(recovery), std::mem::replace(&mut self.is_keyless, true));
                self.run_copy(frame, header, &Key::new(), start, body.clone());
                self.is_keyless = was_keyless;
                continue;
            };
            if let Some(objection) = self.object_to_copy(frame, header, &unrolling, &key, &arrivals[0]) {
                return objection;
            }
            frame.place = extend_name(unrolling.place, (header, &key));
            self.out.span = frame.body.blocks[header].span;
            let widening = self.lessons.widenings.get(&frame.place).cloned().unwrap_or_default();
            let copy = self.join(arrivals, &carried, widening);
            let first = unrolling.first.get_or_insert_with(|| key.clone());
            let start = self.reload_lost_cells(first, copy.start.clone());
            unrolling.copies.insert(key.clone(), copy);
            if let Some(recovery) = self.recovery(frame, header, first, &start) {
                unrolling.recoveries.push(recovery);
                continue;
            }

            let strong = self.parts_keyed(Keying::Always, frame, header, &start.memory);
            let (reads, branches, exits) =
                (self.reads.len(), self.dynamic_branches, frame.waiting.count_outside(&positions));
            self.run_copy(frame, header, &key, start, body.clone());
            let report = CopyReport {
                reads: &self.reads[reads..],
                is_promised: &|object| self.statics.promised.contains_key(&object) || self.is_live(object),
                has_branch: self.dynamic_branches > branches,
                has_exit: frame.waiting.count_outside(&positions) > exits,
            };
            let mut runaways = unrolling.runaways.note(&key, report);
            runaways.retain(|part| strong.contains(part) && !self.is_forced_key(*part));
            if !runaways.is_empty() {
                return Attempt::OverBudget(runaways, frame.body.blocks[header].span);
            }
        }
        let keys = unrolling.copies.into_keys().collect();
        if unrolling.is_widened { Attempt::Widened(keys) } else { Attempt::Settled(keys) }
    }

    fn run_copy(&mut self, frame: &mut Frame<'a>, header: Block, key: &Key, start: Arrival, body: Range<usize>) {
        self.open_loop(crate::ContextKind::LoopCopy, frame, header, key);
        let had_strayed = std::mem::take(&mut self.has_strayed);
        self.run_block(frame, header, start);
        self.run_region(frame, body);
        if std::mem::replace(&mut self.has_strayed, had_strayed) {
            self.blur_next_turns(frame, header);
        }
        self.close_context();
    }

    /// Makes the paths that go round again forget the loop's variables, so that they share one copy.
    fn blur_next_turns(&mut self, frame: &mut Frame, header: Block) {
        for arrival in frame.waiting.at.get_mut(&frame.shape.nest.position[header]).into_iter().flatten() {
            let mut values = self.resume(arrival.clone());
            for (datum, &parameter) in values.iter_mut().zip(&frame.body.blocks[header].parameters) {
                if datum.is_known() {
                    *datum = self.blur(*datum, frame.body.ty(parameter));
                }
            }
            self.blur_guesses(true);
            *arrival = self.suspend(values);
        }
    }

    /// Leads each path that waits at the header to the copy for its key, or else queues it.
    fn sort_arrivals(&mut self, frame: &mut Frame, header: Block, unrolling: &mut Unrolling, widened: &mut Vec<u64>) {
        for arrival in frame.waiting.at.remove(&frame.shape.nest.position[header]).unwrap_or_default() {
            let arrival = self.leave_owners(frame, header, arrival);
            let key = self.key_at(frame, header, &arrival);
            let Some(copy) = unrolling.copies.get_mut(&key) else {
                unrolling.queue.entry(key).or_default().push(arrival);
                continue;
            };
            if !self.join_late(copy, arrival) {
                let place = extend_name(unrolling.place, (header, &key));
                self.lessons.widenings.insert(place, copy.widening.clone());
                widened.push(place);
                unrolling.is_widened = true;
            }
        }
    }

    /// Why no copy should be made for this key, if there is a reason.
    fn object_to_copy(
        &self,
        frame: &Frame,
        header: Block,
        unrolling: &Unrolling,
        key: &Key,
        arrival: &Arrival,
    ) -> Option<Attempt> {
        let (copies, budgets) = (&unrolling.copies, self.request.budgets);
        let size = if copies.len() > 1 { self.out.size - unrolling.size_before } else { 0 };
        if size > budgets.loop_size || copies.len() >= budgets.loop_copies {
            return Some(self.blame(unrolling, key, size, frame.body.blocks[header].span));
        } else if copies.len() <= FEW_COPIES && size <= SIZE_OF_FEW_COPIES {
            return None;
        }
        let mut weak = self.parts_keyed(Keying::InShortLoop, frame, header, &arrival.memory);
        weak.retain(|&part| value_count(copies.keys().chain([key]), part) > copies.len().min(FEW_COPIES));
        (!weak.is_empty()).then_some(Attempt::NotWorthIt(weak))
    }

    /// What to give up for a loop that is over its budget with `size` instructions, and asks for a copy for `key`.
    fn blame(&self, unrolling: &Unrolling, key: &Key, size: usize, span: Span) -> Attempt {
        if let Some(inner) = &self.largest_unrolled
            && inner.size * TELLING_RATIO > size
            && inner.parts.iter().any(|part| !self.lessons.dropped_keys.contains(part))
        {
            return Attempt::OverBudget(inner.parts.clone(), inner.span);
        }
        let varieties = varieties(unrolling.copies.keys().chain([key]));
        // If no part explains the copies by itself, they are a product, as of a program counter and its callers'.
        let is_product = varieties.values().all(|variety| variety * TELLING_RATIO < unrolling.copies.len());
        let guide = unrolling.runaways.best_guide();
        let factors = varieties.iter().filter(|&(&part, &variety)| is_product && variety > 1 && Some(part) != guide);
        let factors: Vec<KeyPart> = factors.map(|(&part, _)| part).collect();
        Attempt::OverBudget(if factors.is_empty() { most_varied(&varieties) } else { factors }, span)
    }

    fn is_forced_key(&self, part: KeyPart) -> bool {
        matches!(part, KeyPart::Variable(function, it) if self.request.key_variables.contains(&(function, it)))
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
    fn count_outside(&self, positions: &Range<usize>) -> usize {
        let outside = self.at.iter().filter(|(position, _)| !positions.contains(position));
        outside.map(|(_, arrivals)| arrivals.len()).sum::<usize>() + self.returned.len()
    }

    fn absorb(&mut self, other: Waiting) {
        for (position, arrivals) in other.at {
            self.at.entry(position).or_default().extend(arrivals);
        }
        self.returned.extend(other.returned);
    }
}
