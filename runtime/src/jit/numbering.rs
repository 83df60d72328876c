//! Value numbering, and moving invariant code out of loops, in one pass over Cranelift's IR.
//!
//! This stands in for Cranelift's own optimizer, which is slower and suits residuals badly. That one recomputes
//! `x + 1` inside loops, and sinks arithmetic below a run of loads, all of which must then be kept in registers.

use cranelift_codegen::Context;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::ir::{Block, Function, Inst, InstBuilder, InstructionData, Opcode, Type, Value, types};
use cranelift_codegen::loop_analysis::{Loop, LoopAnalysis};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

struct Numbering<'a> {
    function: &'a mut Function,
    dominators: &'a DominatorTree,
    loops: &'a LoopAnalysis,
    observes_floats: bool,
    /// The latest instruction that computes each expression, with the operands by their numbers.
    latest: FxHashMap<(InstructionData, Type), Inst>,
    /// For the result of a cheap instruction, the first value that is equal to it.
    numbers: SecondaryMap<Value, Option<Value>>,
    /// For the result of a cheap instruction, the outermost loop around it in which it does not change.
    invariant_in: SecondaryMap<Value, Option<Loop>>,
}

/// The flow graph and the dominators must have been computed. If the program `observes_floats`, by their rounding
/// mode or exception flags, operations on them stay where they are.
pub fn run(context: &mut Context, observes_floats: bool) {
    context.compute_loop_analysis();
    let Context { func, domtree, loop_analysis, .. } = context;
    let (latest, numbers, invariant_in) = Default::default();
    let mut numbering = Numbering {
        function: func,
        dominators: domtree,
        loops: loop_analysis,
        observes_floats,
        latest,
        numbers,
        invariant_in,
    };
    for &block in domtree.cfg_rpo() {
        let mut next = numbering.function.layout.first_inst(block);
        while let Some(instruction) = next {
            next = numbering.function.layout.next_inst(instruction);
            numbering.visit(block, instruction);
        }
    }
}

impl Numbering<'_> {
    fn visit(&mut self, block: Block, instruction: Inst) {
        let graph = &self.function.dfg;
        let opcode = graph.insts[instruction].opcode();
        let has_effect = opcode.can_load() || opcode.can_trap() || opcode.is_call() || opcode.other_side_effects();
        let (false, &[result]) = (has_effect, graph.inst_results(instruction)) else { return };
        let is_float = |&value: &Value| graph.value_type(value).is_float();
        if self.observes_floats && graph.inst_args(instruction).iter().chain([&result]).any(is_float) {
            return;
        }
        if self.simplify(block, instruction) {
            return;
        }
        let graph = &mut self.function.dfg;
        let mut expression = graph.insts[instruction];
        for index in 0..graph.inst_args(instruction).len() {
            let operand = graph.resolve_aliases(graph.inst_args(instruction)[index]);
            graph.inst_args_mut(instruction)[index] = operand;
            expression.arguments_mut(&mut graph.value_lists)[index] = self.numbers[operand].unwrap_or(operand);
        }
        let key = (expression, graph.value_type(result));

        let outermost = self.outermost_invariant(block, instruction);
        if self.is_cheap(instruction) {
            let first = *self.latest.entry(key).or_insert(instruction);
            (self.numbers[result], self.invariant_in[result]) =
                (Some(self.function.dfg.first_result(first)), outermost);
            return;
        }
        let home = outermost.and_then(|it| self.dominators.idom(self.loops.loop_header(it))).unwrap_or(block);
        let is_available = |&earlier: &Inst| {
            self.function.layout.inst_block(earlier).is_some_and(|it| self.dominators.block_dominates(it, home))
        };
        if let Some(earlier) = self.latest.get(&key).copied().filter(is_available) {
            self.function.dfg.replace_with_aliases(instruction, earlier);
            self.function.layout.remove_inst(instruction);
            return;
        }
        if home != block {
            self.function.layout.remove_inst(instruction);
            self.append(home, instruction);
        }
        self.latest.insert(key, instruction);
    }

    fn definition(&self, value: Value) -> Option<InstructionData> {
        self.function.dfg.value_def(value).inst().map(|instruction| self.function.dfg.insts[instruction])
    }

    /// Rewrites an instruction to a cheaper one. Returns whether it is gone.
    fn simplify(&mut self, block: Block, instruction: Inst) -> bool {
        use InstructionData::{Binary, Unary, UnaryIeee32, UnaryIeee64};
        let Binary { opcode, args: [left, right] } = self.function.dfg.insts[instruction] else { return false };
        let is_one = match self.definition(right) {
            Some(UnaryIeee32 { imm, .. }) => imm.bits() == 1f32.to_bits(),
            Some(UnaryIeee64 { imm, .. }) => imm.bits() == 1f64.to_bits(),
            _ => false,
        };
        match (opcode, self.definition(right)) {
            (Opcode::Fmul, _) if is_one => {
                let result = self.function.dfg.first_result(instruction);
                self.function.dfg.clear_results(instruction);
                self.function.dfg.change_to_alias(result, left);
                self.function.layout.remove_inst(instruction);
                return true;
            }
            (Opcode::Iadd, Some(Unary { opcode: Opcode::Ineg, arg })) => {
                _ = self.function.replace(instruction).isub(left, arg)
            }
            (Opcode::Iadd, _) if self.function.dfg.value_type(left) == types::I64 => {
                _ = self.regroup(block, instruction, left, right)
            }
            _ => {}
        }
        false
    }

    /// `&image[row + x]` as `&(image + row)[x]`, of which the loop needs to compute only the last step.
    fn regroup(&mut self, block: Block, instruction: Inst, base: Value, distance: Value) -> Option<()> {
        let around = self.loops.innermost_loop(block).filter(|&around| self.is_invariant(base, around))?;
        let (sum, shift) = match self.definition(distance)? {
            InstructionData::Binary { opcode: Opcode::Ishl, args: [sum, count] } if self.is_constant(count) => {
                (sum, Some(count))
            }
            _ => (distance, None),
        };
        let InstructionData::Binary { opcode: Opcode::Iadd, args: [left, right] } = self.definition(sum)? else {
            return None;
        };
        let (fixed, varying) = [(left, right), (right, left)].into_iter().find(|&(fixed, varying)| {
            self.is_invariant(fixed, around) && !self.is_constant(fixed) && !self.is_invariant(varying, around)
        })?;
        let mut before = |opcode, left, right| {
            let mut cursor = FuncCursor::new(self.function).at_inst(instruction);
            let (made, graph) = cursor.ins().Binary(opcode, types::I64, left, right);
            let result = graph.first_result(made);
            self.visit(block, made);
            result
        };
        let [fixed, varying] =
            [fixed, varying].map(|part| shift.map_or(part, |count| before(Opcode::Ishl, part, count)));
        let start = before(Opcode::Iadd, base, fixed);
        self.function.replace(instruction).iadd(start, varying);
        Some(())
    }

    fn is_constant(&self, value: Value) -> bool {
        self.definition(value).is_some_and(|it| it.opcode() == Opcode::Iconst)
    }

    fn is_invariant(&self, value: Value, around: Loop) -> bool {
        self.invariant_in[value].is_some_and(|it| self.loops.is_child_loop(around, it))
            || self.home_of(value).is_some_and(|home| !self.loops.is_in_loop(home, around))
    }

    /// Whether it usually becomes part of the instruction that uses it, so that a register for it would be wasted.
    fn is_cheap(&self, instruction: Inst) -> bool {
        let graph = &self.function.dfg;
        match graph.insts[instruction] {
            InstructionData::Binary { opcode: Opcode::Iadd | Opcode::Ishl, args: [left, right] } => {
                graph.value_type(left) == types::I64 && self.is_constant(right)
            }
            other => matches!(
                other.opcode(),
                Opcode::Iconst
                    | Opcode::F32const
                    | Opcode::F64const
                    | Opcode::StackAddr
                    | Opcode::Ireduce
                    | Opcode::Icmp
                    | Opcode::Fcmp
            ),
        }
    }

    fn home_of(&self, value: Value) -> Option<Block> {
        match self.function.dfg.value_def(value) {
            cranelift_codegen::ir::ValueDef::Param(block, _) => Some(block),
            definition => self.function.layout.inst_block(definition.inst()?),
        }
    }

    fn outermost_invariant(&self, block: Block, instruction: Inst) -> Option<Loop> {
        let is_invariant = |&around: &Loop| {
            self.function.dfg.inst_args(instruction).iter().all(|&operand| self.is_invariant(operand, around))
        };
        std::iter::successors(self.loops.innermost_loop(block), |&it| self.loops.loop_parent(it))
            .take_while(is_invariant)
            .last()
    }

    /// Puts an instruction at the end of `block`, after copies of the cheap operands that are not available there.
    fn append(&mut self, block: Block, instruction: Inst) {
        for index in 0..self.function.dfg.inst_args(instruction).len() {
            let operand = self.function.dfg.inst_args(instruction)[index];
            let is_available = self.home_of(operand).is_some_and(|home| self.dominators.block_dominates(home, block));
            if let (false, Some(definition)) = (is_available, self.function.dfg.value_def(operand).inst()) {
                let copy = self.function.dfg.clone_inst(definition);
                self.append(block, copy);
                self.function.dfg.inst_args_mut(instruction)[index] = self.function.dfg.first_result(copy);
            }
        }
        let end = self.function.layout.last_inst(block).expect("a block has a terminator");
        self.function.layout.insert_inst(instruction, end);
    }
}
