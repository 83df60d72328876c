//! Computes two `double`s at once where they are stored side by side, as the parts of a complex number or a point are.
//!
//! The two expressions must be alike down to constants, shared values and loads from neighbouring places. Each lane
//! rounds as the scalar did.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{
    Block, Endianness, Function, Inst, InstBuilder, InstructionData, MemFlagsData, Opcode, Value, types,
};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::access::flags;

const DEEPEST: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pair(u32);
entity_impl!(Pair);

/// How to make a vector.
#[derive(Clone, Copy)]
enum Recipe {
    Constant([f64; 2]),
    Twice(Value),
    /// From the place of this load, which has the first lane.
    Load(Inst),
    Swap(Pair),
    Binary(Opcode, [Pair; 2]),
}

/// A scalar, and whether it is wanted negated.
type Lane = (Value, bool);

/// Two stores that follow each other, with the one at the lower address first.
struct Seed {
    stores: [Inst; 2],
    later: Inst,
    pair: Pair,
}

#[derive(Default)]
struct Plan {
    recipes: PrimaryMap<Pair, Recipe>,
    known: FxHashMap<[Lane; 2], Option<Pair>>,
    /// For each load of the block, how many instructions before it may write.
    epochs: FxHashMap<Inst, usize>,
}

pub fn run(function: &mut Function) {
    let mut uses = None;
    for block in function.layout.blocks().collect::<Vec<_>>() {
        let mut plan = Plan::default();
        let seeds = plan.seeds(function, block);
        if seeds.is_empty() {
            continue;
        }
        let uses = uses.get_or_insert_with(|| count_uses(function));
        let (needed, dead) = (plan.needed(&seeds), unneeded(function, uses, &seeds, &plan));
        // The scalars that have other uses stay.
        if needed + seeds.len() >= dead.len() {
            continue;
        }
        let mut made = SecondaryMap::new();
        for Seed { stores, later, pair } in seeds {
            let vector = plan.emit(function, &mut made, pair, later);
            let (base, offset) = place(function, stores[0]);
            FuncCursor::new(function).at_inst(later).ins().store(flags(), vector, base, offset);
        }
        dead.into_iter().for_each(|instruction| function.layout.remove_inst(instruction));
    }
}

fn place(function: &Function, access: Inst) -> (Value, i32) {
    let base = *function.dfg.inst_args(access).last().expect("an access has an address");
    (function.dfg.resolve_aliases(base), function.dfg.insts[access].load_store_offset().unwrap_or(0))
}

fn are_neighbours(function: &Function, accesses: [Inst; 2]) -> bool {
    let [(base, offset), next] = accesses.map(|access| place(function, access));
    next == (base, offset + 8)
}

fn count_uses(function: &Function) -> SecondaryMap<Value, u32> {
    let mut uses = SecondaryMap::new();
    let instructions = function.layout.blocks().flat_map(|block| function.layout.block_insts(block));
    instructions.flat_map(|it| function.dfg.inst_values(it)).for_each(|it| uses[function.dfg.resolve_aliases(it)] += 1);
    uses
}

/// The stores of the seeds, and the scalar code of their block that only they need.
fn unneeded(function: &Function, uses: &SecondaryMap<Value, u32>, seeds: &[Seed], plan: &Plan) -> Vec<Inst> {
    let (graph, block) = (&function.dfg, function.layout.inst_block(seeds[0].later));
    let mut dead: Vec<Inst> = seeds.iter().flat_map(|seed| seed.stores).collect();
    let shared =
        plan.recipes.values().filter_map(|recipe| if let Recipe::Twice(it) = *recipe { Some(it) } else { None });
    // A value that goes into both lanes gains a use, so that it stays.
    let (mut lost, mut next): (FxHashMap<Value, i64>, _) = (shared.map(|value| (value, -1)).collect(), 0);
    while let Some(&instruction) = dead.get(next) {
        for operand in graph.inst_args(instruction).iter().map(|&it| graph.resolve_aliases(it)) {
            let count = *lost.entry(operand).and_modify(|count| *count += 1).or_insert(1);
            let is_scalar = |&it: &Inst| {
                function.layout.inst_block(it) == block
                    && (is_arithmetic(graph.insts[it].opcode()) || plan.epochs.contains_key(&it))
            };
            let is_unused = graph.value_type(operand) == types::F64 && count == i64::from(uses[operand]);
            dead.extend(graph.value_def(operand).inst().filter(|it| is_unused && is_scalar(it)));
        }
        next += 1;
    }
    dead
}

fn is_arithmetic(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::Fadd | Opcode::Fsub | Opcode::Fmul | Opcode::Fdiv)
}

fn definition(function: &Function, value: Value) -> Option<InstructionData> {
    function.dfg.value_def(value).inst().map(|instruction| function.dfg.insts[instruction])
}

fn constant(function: &Function, value: Value) -> Option<f64> {
    let InstructionData::UnaryIeee64 { imm, .. } = definition(function, value)? else { return None };
    Some(f64::from_bits(imm.bits())).filter(|number| !number.is_nan())
}

/// A value as another one times a constant.
fn scaled(function: &Function, value: Value) -> Option<(Value, f64)> {
    let InstructionData::Binary { opcode: Opcode::Fmul, args } = definition(function, value)? else { return None };
    Some((args[0], constant(function, args[1])?))
}

impl Plan {
    fn seeds(&mut self, function: &Function, block: Block) -> Vec<Seed> {
        let (graph, mut seeds, mut epoch, mut last_store) = (&function.dfg, Vec::new(), 0, None);
        for instruction in function.layout.block_insts(block) {
            let opcode = graph.insts[instruction].opcode();
            let may_write = opcode.can_store() || opcode.is_call() || opcode.other_side_effects();
            if !may_write && !opcode.can_load() && !opcode.can_trap() {
                continue;
            }
            epoch += usize::from(may_write);
            let previous = last_store.take();
            if opcode == Opcode::Load {
                self.epochs.insert(instruction, epoch);
            } else if opcode == Opcode::Store && graph.value_type(graph.inst_args(instruction)[0]) == types::F64 {
                let orders = previous.into_iter().flat_map(|first| [[first, instruction], [instruction, first]]);
                let seed = orders.filter(|&stores| are_neighbours(function, stores)).find_map(|stores| {
                    let lanes = stores.map(|it| (graph.inst_args(it)[0], false));
                    // A value that is only copied must keep its bits, which a factor of 1 may change.
                    let [one, other] = lanes.map(|lane| scaled(function, lane.0).is_some());
                    let pair = self.pair(function, lanes, 0).filter(|_| one == other)?;
                    Some(Seed { stores, later: instruction, pair })
                });
                last_store = seed.is_none().then_some(instruction);
                seeds.extend(seed);
            }
        }
        seeds
    }

    fn pair(&mut self, function: &Function, lanes: [Lane; 2], depth: usize) -> Option<Pair> {
        let lanes = lanes.map(|(value, is_negated)| (function.dfg.resolve_aliases(value), is_negated));
        if let Some(&known) = self.known.get(&lanes) {
            return known;
        }
        let recipe = if depth < DEEPEST { self.recipe(function, lanes, depth + 1) } else { None };
        *self.known.entry(lanes).or_insert(recipe.map(|recipe| self.recipes.push(recipe)))
    }

    fn recipe(&mut self, function: &Function, lanes: [Lane; 2], depth: usize) -> Option<Recipe> {
        let values @ [first, second] = lanes.map(|lane| lane.0);
        let signed = |numbers: [f64; 2]| [0, 1].map(|lane| if lanes[lane].1 { -numbers[lane] } else { numbers[lane] });
        let plain = |values: [Value; 2]| values.map(|value| (value, false));
        if let [Some(one), Some(other)] = values.map(|value| constant(function, value)) {
            return Some(Recipe::Constant(signed([one, other])));
        } else if first == second && lanes == plain(values) {
            return Some(Recipe::Twice(first));
        } else if lanes.iter().any(|&(value, is_negated)| is_negated || scaled(function, value).is_some()) {
            let parts = values.map(|value| scaled(function, value).unwrap_or((value, 1.0)));
            let factors = self.recipes.push(Recipe::Constant(signed(parts.map(|part| part.1))));
            return Some(Recipe::Binary(
                Opcode::Fmul,
                [self.pair(function, plain(parts.map(|it| it.0)), depth)?, factors],
            ));
        }

        let instructions = [function.dfg.value_def(first).inst()?, function.dfg.value_def(second).inst()?];
        if let [Some(one), Some(other)] = instructions.map(|it| self.epochs.get(&it)) {
            return match one == other {
                true if are_neighbours(function, instructions) => Some(Recipe::Load(instructions[0])),
                true if are_neighbours(function, [instructions[1], instructions[0]]) => {
                    self.pair(function, plain([second, first]), depth).map(Recipe::Swap)
                }
                _ => None,
            };
        }
        use InstructionData::Binary;
        let [Binary { opcode, args: [a, b] }, Binary { opcode: other, args: [c, d] }] =
            instructions.map(|it| function.dfg.insts[it])
        else {
            return None;
        };
        // `x - y` beside `z + w` is `x + -y`.
        let (opcode, [b, d]) = match (opcode, other) {
            (Opcode::Fadd, Opcode::Fsub) => (Opcode::Fadd, [(b, false), (d, true)]),
            (Opcode::Fsub, Opcode::Fadd) => (Opcode::Fadd, [(b, true), (d, false)]),
            _ if opcode == other && is_arithmetic(opcode) => (opcode, plain([b, d])),
            _ => return None,
        };
        let [a, c] = plain([a, c]);
        let commutes = matches!(opcode, Opcode::Fadd | Opcode::Fmul);
        [[a, c, b, d], [a, d, b, c]].into_iter().take(1 + usize::from(commutes)).find_map(|[a, c, b, d]| {
            Some(Recipe::Binary(opcode, [self.pair(function, [a, c], depth)?, self.pair(function, [b, d], depth)?]))
        })
    }

    /// How many instructions the vectors take. A constant is an operand in memory.
    fn needed(&self, seeds: &[Seed]) -> usize {
        let (mut is_needed, mut count) = (SecondaryMap::<Pair, bool>::new(), 0);
        seeds.iter().for_each(|seed| is_needed[seed.pair] = true);
        for (pair, recipe) in self.recipes.iter().rev() {
            match *recipe {
                _ if !is_needed[pair] => continue,
                Recipe::Constant(_) => continue,
                Recipe::Swap(operand) => is_needed[operand] = true,
                Recipe::Binary(_, operands) => operands.into_iter().for_each(|operand| is_needed[operand] = true),
                Recipe::Twice(_) | Recipe::Load(_) => {}
            }
            count += 1;
        }
        count
    }

    fn emit(
        &self,
        function: &mut Function,
        made: &mut SecondaryMap<Pair, Option<Value>>,
        pair: Pair,
        before: Inst,
    ) -> Value {
        if let Some(vector) = made[pair] {
            return vector;
        }
        let operands = match self.recipes[pair] {
            Recipe::Swap(operand) => vec![self.emit(function, made, operand, before)],
            Recipe::Binary(_, operands) => operands.map(|operand| self.emit(function, made, operand, before)).to_vec(),
            _ => Vec::new(),
        };
        let mut cursor = FuncCursor::new(function).at_inst(before);
        let vector = match self.recipes[pair] {
            Recipe::Constant(numbers) => {
                let bytes = cursor.func.dfg.constants.insert(numbers.map(f64::to_le_bytes).concat().into());
                cursor.ins().vconst(types::F64X2, bytes)
            }
            Recipe::Twice(value) => cursor.ins().splat(types::F64X2, value),
            Recipe::Load(load) => {
                let (base, offset) = place(cursor.func, load);
                cursor.at_inst(load).ins().load(types::F64X2, flags(), base, offset)
            }
            Recipe::Swap(_) => {
                let order = MemFlagsData::new().with_endianness(Endianness::Little);
                let halves = cursor.func.dfg.immediates.push(Vec::from_iter((8..16u8).chain(0..8)).into());
                let bytes = cursor.ins().bitcast(types::I8X16, order, operands[0]);
                let swapped = cursor.ins().shuffle(bytes, bytes, halves);
                cursor.ins().bitcast(types::F64X2, order, swapped)
            }
            Recipe::Binary(opcode, _) => {
                let (instruction, graph) = cursor.ins().Binary(opcode, types::F64X2, operands[0], operands[1]);
                graph.first_result(instruction)
            }
        };
        *made[pair].insert(vector)
    }
}
