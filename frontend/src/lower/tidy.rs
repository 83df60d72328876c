//! Finishes a body: drops what cannot be reached, joins blocks that always run in a row, and numbers the blocks and
//! values densely, in the order of control flow.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use pefacts_ir::flow::Predecessors;
use pefacts_ir::{Block, BlockData, Body, Expression, ExpressionData, Op, Terminator, Value, ValueData};

/// For a placeholder or a needless parameter, the value that it stands for.
pub(super) type Aliases = SecondaryMap<Value, Option<Value>>;
pub(super) type BlockMap = SecondaryMap<Block, Option<Block>>;

pub(super) fn tidy(
    mut body: Body,
    order: &[Block],
    predecessors: &Predecessors,
    mut aliases: Aliases,
    stand_in: impl Fn(Block) -> Option<Block>,
) -> (Body, BlockMap) {
    let (mut blocks, mut block_map) = join_blocks(&mut body, order, predecessors, &mut aliases);
    let numbers = SecondaryMap::with_capacity(body.values.len());
    let mut values = Values { new: PrimaryMap::with_capacity(body.values.len()), old: body.values, aliases, numbers };
    for data in blocks.values_mut() {
        for value in data.parameters.iter_mut().chain(&mut data.instructions) {
            *value = values.adopt(*value);
        }
        data.terminator.map_uses(|value| values.number(value));
        for edge in data.terminator.edges_mut() {
            edge.target = block_map[edge.target].unwrap_or(edge.target);
        }
    }
    let mut expressions = PrimaryMap::<Expression, ExpressionData>::with_capacity(body.expressions.len());
    let mut expression_map = SecondaryMap::<Expression, Option<Expression>>::with_capacity(body.expressions.len());
    for (old, data) in body.expressions {
        let parent = data.parent.and_then(|parent| expression_map[parent]);
        expression_map[old] = match block_map[data.block] {
            Some(block) => Some(expressions.push(ExpressionData {
                span: data.span,
                value: data.value.map(|it| values.number(it)),
                block,
                parent,
            })),
            None => parent,
        };
    }
    let mut values = values.new;
    for data in values.values_mut() {
        if let Op::LabelAddress(block) = &mut data.op {
            block_map[*block] = block_map[*block].or_else(|| block_map[stand_in(*block)?]);
            *block = block_map[*block].unwrap_or(Block::ENTRY);
        }
    }
    values.shrink_to_fit();
    (Body { blocks, values, slots: body.slots, variables: body.variables, expressions }, block_map)
}

fn join_blocks(
    body: &mut Body,
    order: &[Block],
    predecessors: &Predecessors,
    aliases: &mut Aliases,
) -> (PrimaryMap<Block, BlockData>, BlockMap) {
    let mut blocks = PrimaryMap::<Block, BlockData>::new();
    let mut block_map = BlockMap::with_capacity(body.blocks.len());
    for &first in order {
        if block_map[first].is_some() {
            continue;
        }
        block_map[first] = Some(blocks.next_key());
        let mut joined = std::mem::take(&mut body.blocks[first]);
        while let Terminator::Jump(edge) = &joined.terminator
            && predecessors[edge.target].len() == 1
        {
            block_map[edge.target] = Some(blocks.next_key());
            let next = std::mem::take(&mut body.blocks[edge.target]);
            if joined.instructions.is_empty() && first != Block::ENTRY && joined.label.is_none() {
                joined.label = next.label;
            }
            for (&parameter, &argument) in next.parameters.iter().zip(&edge.arguments) {
                if body.values[parameter].variable.is_some() {
                    body.values[parameter].op = Op::Move(argument);
                    joined.instructions.push(parameter);
                } else {
                    aliases[parameter] = Some(argument);
                }
            }
            joined.instructions.extend(next.instructions);
            (joined.terminator, joined.terminator_span) = (next.terminator, next.terminator_span);
        }
        blocks.push(joined);
    }
    (blocks, block_map)
}

struct Values {
    old: PrimaryMap<Value, ValueData>,
    new: PrimaryMap<Value, ValueData>,
    aliases: Aliases,
    numbers: SecondaryMap<Value, Option<Value>>,
}

impl Values {
    /// Moves a value over. Blocks come after their dominators, so its operands are already there or are floating.
    fn adopt(&mut self, value: Value) -> Value {
        let old = &mut self.old[value];
        let mut data = ValueData { op: std::mem::replace(&mut old.op, Op::Undefined), ..*old };
        for operand in data.op.operands_mut() {
            *operand = self.number(*operand);
        }
        *self.numbers[value].insert(self.new.push(data))
    }

    fn number(&mut self, mut value: Value) -> Value {
        while let Some(aliased) = self.aliases[value] {
            value = aliased;
        }
        self.numbers[value].unwrap_or_else(|| self.adopt(value))
    }
}
