//! Lets a jump that passes a constant to a test go straight to the outcome.
//!
//! Unfolded calls leave many: `return 0;` and then `if (!result)`.

use cranelift_codegen::Context;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, BlockArg, Function, Inst, InstBuilder, InstructionData, Opcode, Value, ValueDef};
use cranelift_entity::SecondaryMap;

/// The most instructions in a block that is passed by.
const LONGEST_TEST: usize = 6;
/// The most blocks that one jump passes by. They may form a cycle.
const MOST_PASSED: usize = 16;

/// For a block that only tests its parameters, which of its edges may be taken without it.
type Bypasses = SecondaryMap<Block, [bool; 2]>;

/// The flow graph and the dominators must have been computed. Returns whether they have changed.
pub fn run(context: &mut Context) -> bool {
    let (bypasses, mut has_changed) = (bypasses(context), false);
    let Context { func, domtree, .. } = context;
    for &block in domtree.cfg_rpo() {
        let end = func.layout.last_inst(block).expect("a block has a terminator");
        for _ in 0..MOST_PASSED {
            let Some((target, arguments)) = outcome(func, &bypasses, end) else { break };
            func.replace(end).jump(target, &arguments);
            has_changed = true;
        }
    }
    has_changed
}

fn home_of(function: &Function, value: Value) -> Option<Block> {
    match function.dfg.value_def(value) {
        ValueDef::Param(block, _) => Some(block),
        definition => function.layout.inst_block(definition.inst()?),
    }
}

fn edges(function: &Function, block: Block) -> &[cranelift_codegen::ir::BlockCall] {
    let (graph, end) = (&function.dfg, function.layout.last_inst(block).expect("a block has a terminator"));
    graph.insts[end].branch_destination(&graph.jump_tables, &graph.exception_tables)
}

/// A test can be passed by if its values are used only beyond its other edge. A loop keeps its one way in.
fn bypasses(Context { func, cfg, domtree, .. }: &Context) -> Bypasses {
    let is_simple = |instruction: Inst| {
        use Opcode::{Brif, Icmp, Iconst, Jump, Uextend};
        matches!(func.dfg.insts[instruction].opcode(), Brif | Icmp | Iconst | Jump | Uextend)
    };
    let is_test = |&block: &Block| {
        func.dfg.num_block_params(block) > 0
            && func.layout.block_insts(block).enumerate().all(|(index, it)| index < LONGEST_TEST && is_simple(it))
            && cfg
                .pred_iter(block)
                .all(|from| domtree.is_reachable(from.block) && !domtree.block_dominates(block, from.block))
    };
    let mut bypasses = Bypasses::new();
    domtree.cfg_rpo().copied().filter(is_test).for_each(|block| bypasses[block] = [true; 2]);
    for &block in domtree.cfg_rpo() {
        for value in func.layout.block_insts(block).flat_map(|it| func.dfg.inst_values(it)) {
            let Some(test) = home_of(func, value).filter(|&it| it != block && bypasses[it] != [false; 2]) else {
                continue;
            };
            for side in 0..2 {
                let other = edges(func, test).get(1 - side).map(|edge| edge.block(&func.dfg.value_lists));
                let is_private = |other| cfg.pred_iter(other).count() == 1 && func.dfg.num_block_params(other) == 0;
                bypasses[test][side] &= other.is_some_and(|it| is_private(it) && domtree.block_dominates(it, block))
                    && other != edges(func, test).get(side).map(|edge| edge.block(&func.dfg.value_lists));
            }
        }
    }
    bypasses
}

/// Where the block that `jump` leads to goes on, and with what, if that is known.
fn outcome(function: &Function, bypasses: &Bypasses, jump: Inst) -> Option<(Block, Vec<BlockArg>)> {
    let graph = &function.dfg;
    let InstructionData::Jump { destination, .. } = graph.insts[jump] else { return None };
    let test = Some(destination.block(&graph.value_lists)).filter(|&it| bypasses[it] != [false; 2])?;
    let passed = |value: Value| match graph.value_def(value) {
        ValueDef::Param(block, index) if block == test => destination.args(&graph.value_lists).nth(index)?.as_value(),
        _ => Some(value),
    };
    let side = match graph.insts[function.layout.last_inst(test)?] {
        InstructionData::Brif { arg, .. } => usize::from(constant(function, test, arg, &passed)? == 0),
        _ => 0,
    };
    let edge = Some(edges(function, test)[side]).filter(|_| bypasses[test][side])?;
    let argument = |argument: BlockArg| passed(argument.as_value()?).filter(|&it| home_of(function, it) != Some(test));
    let arguments = edge.args(&graph.value_lists).map(|it| argument(it).map(BlockArg::Value));
    Some((edge.block(&graph.value_lists), arguments.collect::<Option<_>>()?))
}

/// The bits of a value of the test. `passed` gives the arguments for its parameters.
fn constant(function: &Function, test: Block, value: Value, passed: &dyn Fn(Value) -> Option<Value>) -> Option<i64> {
    let bits = |value| constant(function, test, value, passed);
    let value = passed(value)?;
    match function.dfg.insts[function.dfg.value_def(value).inst()?] {
        InstructionData::UnaryImm { opcode: Opcode::Iconst, imm } => Some(imm.bits()),
        _ if home_of(function, value) != Some(test) => None,
        InstructionData::Unary { opcode: Opcode::Uextend, arg } => bits(arg),
        InstructionData::IntCompare { cond: cond @ (IntCC::Equal | IntCC::NotEqual), args: [left, right], .. } => {
            Some(((bits(left)? == bits(right)?) == (cond == IntCC::Equal)).into())
        }
        _ => None,
    }
}
