//! Leaving SSA form: the arguments of each edge become assignments.

use rustc_hash::FxHashMap;

use super::locals::{Local, Locals};
use super::logic::skip_empty_blocks;
use super::tree::Trees;
use crate::c::speller::Speller;
use crate::flow::{LoopNest, predecessors};
use crate::{Block, BlockData, Edge, Op, Terminator, TypeId, Value};

pub fn run(trees: &mut Trees, locals: &mut Locals, speller: &Speller) {
    let mut copier = Copier { trees, locals, speller };
    for block in copier.trees.body.blocks.keys() {
        copier.place_late_steps(block);
        copier.assign_parameters(block);
    }
    copier.add_buffers();
    let Copier { trees, locals, .. } = copier;
    let is_needed = |values: &cranelift_entity::PrimaryMap<Value, crate::ValueData>, it: Value| match values[it].op {
        Op::Move(from) => locals.of_value[it].is_none() || locals.of_value[it] != locals.of_value[from],
        _ => !locals.implied_stores.contains(it),
    };
    for block in trees.body.blocks.values_mut() {
        block.parameters.clear();
        block.instructions.retain(|&it| is_needed(&trees.body.values, it));
    }
    skip_empty_blocks(&mut trees.body, |block| trees.labelled.contains(block));
}

/// Whether the delayed `step` can be written as `++` or `--` where `reads` read the old value.
pub fn can_fuse(trees: &Trees, locals: &Locals, step: Value, reads: &[(Value, bool)]) -> bool {
    let Some((operation, old, _)) = trees.operation(step) else { return false };
    let Some(local) = locals.of_value[step].filter(|&it| Some(it) == locals.of_value[old]) else { return false };
    let own: Vec<_> = reads.iter().filter(|it| locals.of_value[it.0] == Some(local)).collect();
    let ty = locals.all[local].ty;
    own == [&(old, true)]
        && trees.unit_step(operation).is_some()
        && super::simplify::is_compound(trees, ty, operation)
        && trees.types.canonical(ty) != TypeId::BOOL
}

struct Copier<'a, 'b> {
    trees: &'a mut Trees<'b>,
    locals: &'a mut Locals,
    speller: &'a Speller<'a>,
}

impl Copier<'_, '_> {
    /// A statement that assigns `from` to `to`.
    fn copy(&mut self, to: Local, from: Value) -> Value {
        let statement = self.trees.add(Op::Move(from), self.trees.body.ty(from));
        self.locals.of_value[statement] = Some(to);
        statement
    }

    fn save(&mut self, value: Value) -> Value {
        let ty = self.locals.of_value[value].map_or(self.trees.body.ty(value), |it| self.locals.all[it].ty);
        let temporary = self.locals.add_temporary(self.speller, self.trees.types.unqualified(ty));
        self.copy(temporary, value)
    }

    /// Steps that cannot be written within the terminator's operand come after a copy of that operand.
    fn place_late_steps(&mut self, block: Block) {
        let Some(operand) = self.trees.body.blocks[block].terminator.operand() else { return };
        let mut reads = Vec::new();
        self.trees.visit_reads(operand, true, &mut |value, is_certain| reads.push((value, is_certain)));
        if self.trees.late_steps[block].iter().all(|&step| can_fuse(self.trees, self.locals, step, &reads)) {
            return;
        }
        let saved = self.save(operand);
        let data = &mut self.trees.body.blocks[block];
        data.instructions.push(saved);
        data.instructions.append(&mut self.trees.late_steps[block]);
        let mut is_operand = true;
        data.terminator.map_uses(|value| if std::mem::take(&mut is_operand) { saved } else { value });
    }

    fn assign_parameters(&mut self, block: Block) {
        let mut terminator = std::mem::take(&mut self.trees.body.blocks[block].terminator);
        let is_jump = matches!(terminator, Terminator::Jump(_));
        let mut split = FxHashMap::<Edge, Block>::default();
        for edge in terminator.edges_mut().iter_mut().filter(|edge| !edge.arguments.is_empty()) {
            let target = split.get(edge).copied().unwrap_or_else(|| {
                let instructions = self.sequence(edge);
                if is_jump || instructions.is_empty() {
                    self.trees.body.blocks[block].instructions.extend(instructions);
                    return edge.target;
                }
                let terminator = Terminator::Jump(Edge::to(edge.target));
                let between =
                    self.trees.body.blocks.push(BlockData { instructions, terminator, ..BlockData::default() });
                let end = self.locals.extents[block].1;
                self.locals.extents[between] = (end, end);
                between
            });
            split.insert(std::mem::replace(edge, Edge::to(target)), target);
        }
        self.trees.body.blocks[block].terminator = terminator;
    }

    /// Assignments that have the effect of assigning all the arguments at once.
    fn sequence(&mut self, edge: &Edge) -> Vec<Value> {
        let mut sources = FxHashMap::<Local, Value>::default();
        let mut readers = FxHashMap::<Local, u32>::default();
        let mut targets = Vec::new();
        for (&parameter, &argument) in self.trees.body.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
            let (Some(to), from) = (self.locals.of_value[parameter], self.locals.of_value[argument]) else { continue };
            if *self.trees.body.op(argument) == Op::Undefined {
                self.locals.all[to].needs_zero = true;
            } else if from != Some(to) {
                sources.insert(to, argument);
                targets.push(to);
                from.into_iter().for_each(|from| *readers.entry(from).or_default() += 1);
            }
        }
        let mut statements = Vec::new();
        for breaks_cycles in [false, true] {
            for &first in &targets {
                let mut saved = None;
                if breaks_cycles && let Some(&source) = sources.get(&first) {
                    // Only cycles are left. This assignment waits, with a copy of its source, until the rest are done.
                    saved = Some(self.save(source));
                    statements.extend(saved);
                    sources.remove(&first);
                    let freed = self.locals.of_value[source];
                    freed.into_iter().for_each(|it| _ = readers.remove(&it));
                    self.follow(freed, &mut sources, &mut readers, &mut statements);
                } else {
                    self.follow(Some(first), &mut sources, &mut readers, &mut statements);
                }
                statements.extend(saved.map(|saved| self.copy(first, saved)));
            }
        }
        statements
    }

    /// Assigns `next` if nothing still reads it, then the variable that this frees, and so on.
    fn follow(
        &mut self,
        mut next: Option<Local>,
        sources: &mut FxHashMap<Local, Value>,
        readers: &mut FxHashMap<Local, u32>,
        statements: &mut Vec<Value>,
    ) {
        while let Some(to) = next.filter(|to| readers.get(to).is_none_or(|&count| count == 0))
            && let Some(source) = sources.remove(&to)
        {
            statements.push(self.copy(to, source));
            next = self.locals.of_value[source];
            next.and_then(|from| readers.get_mut(&from)).into_iter().for_each(|count| *count -= 1);
        }
    }

    fn add_buffers(&mut self) {
        let body = &self.trees.body;
        let is_scoped = |it: &Value| matches!(body.op(*it), Op::StackAllocate { is_scoped: true, .. });
        if !body.instructions().any(|it| is_scoped(&it)) {
            return;
        }
        let loops = LoopNest::new(body, &predecessors(body));
        let repeated = body.blocks.iter().filter(|&(block, _)| loops.innermost[block].is_some());
        for allocation in repeated.flat_map(|(_, data)| &data.instructions).copied().filter(is_scoped) {
            let [buffer, capacity] = [("buffer", TypeId::VOID_POINTER), ("capacity", self.trees.types.size_type())]
                .map(|(name, ty)| {
                    let mut local =
                        super::locals::LocalData::new(self.speller.names.borrow_mut().claim(name, name), ty);
                    local.needs_zero = true;
                    self.locals.all.push(local)
                });
            self.locals.buffers.insert(allocation, (buffer, capacity));
        }
    }
}
