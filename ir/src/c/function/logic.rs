//! Rebuilding `&&`, `||` and `?:` from the branches that they became.

use cranelift_entity::SecondaryMap;

use super::tree::{Form, Test, Trees};
use crate::flow::reverse_postorder;
use crate::{Block, Body, Edge, Op, Terminator, TypeId, Types, Value};

/// A block with more instructions cannot become one operand.
const LONGEST_ARM: usize = 64;

pub fn run(trees: &mut Trees) {
    skip_empty_blocks(&mut trees.body, |block| trees.labelled.contains(block));
    let mut incoming = SecondaryMap::new();
    let mut passes = SecondaryMap::<Value, u32>::new();
    for block in trees.body.blocks.values_mut() {
        for edge in block.terminator.edges() {
            incoming[edge.target] += 1;
            // Skipping a block copied its arguments to each edge that led there.
            for &argument in &edge.arguments {
                passes[argument] += 1;
                trees.uses[argument] = trees.uses[argument].max(passes[argument]);
            }
        }
        block.instructions.reverse();
    }
    let mut reducer = Reducer { trees, incoming };
    for block in reverse_postorder(&reducer.trees.body).into_iter().rev() {
        while reducer.join_successor(block) || reducer.short_circuit(block) || reducer.select(block).is_some() {}
    }
    for block in reducer.trees.body.blocks.values_mut() {
        block.instructions.reverse();
    }
    reducer.decide_early();
}

/// Leads each edge past the blocks that only jump, and empties the blocks that nothing reaches then.
pub fn skip_empty_blocks(body: &mut Body, is_kept: impl Fn(Block) -> bool) {
    let mut onward = SecondaryMap::<Block, Option<Edge>>::new();
    let mut rank = SecondaryMap::<Block, usize>::new();
    let order = reverse_postorder(body);
    order.iter().enumerate().for_each(|(index, &block)| rank[block] = index);
    for &block in order.iter().rev() {
        let data = &body.blocks[block];
        if let Terminator::Jump(edge) = &data.terminator
            && data.parameters.is_empty()
            && data.instructions.is_empty()
            && !is_kept(block)
            && edge.target != block
        {
            let is_backward = rank[edge.target] < rank[block];
            let target = &body.blocks[edge.target];
            // A cycle of empty blocks keeps one of them.
            if !(is_backward && target.instructions.is_empty() && matches!(target.terminator, Terminator::Jump(_))) {
                onward[block] = onward[edge.target].clone().or_else(|| Some(edge.clone()));
            }
        }
    }
    for data in body.blocks.values_mut() {
        let takes_arguments = !matches!(data.terminator, Terminator::AssemblyJump { .. });
        for edge in data.terminator.edges_mut() {
            if let Some(onward) = onward[edge.target].as_ref().filter(|it| takes_arguments || it.arguments.is_empty()) {
                *edge = onward.clone();
            }
        }
    }
    empty_unreached_blocks(body);
}

/// The jump that a branch amounts to, if its condition is constant.
pub fn decided(body: &Body, types: &Types, condition: Value, edges: &[Edge; 2]) -> Option<Terminator> {
    let Op::Constant(bits) = *body.op(condition) else { return None };
    let is_bitwise = types.scalar(body.ty(condition)).is_some_and(|it| !it.is_float());
    is_bitwise.then(|| Terminator::Jump(edges[usize::from(bits == 0)].clone()))
}

pub fn empty_unreached_blocks(body: &mut Body) {
    let reached = super::set_of(reverse_postorder(body));
    for (_, data) in body.blocks.iter_mut().filter(|(block, _)| !reached.contains(*block)) {
        *data = Default::default();
    }
}

/// Blocks are visited last first, and hold their instructions in reverse, so that joining two costs only the first.
struct Reducer<'a, 'b> {
    trees: &'a mut Trees<'b>,
    incoming: SecondaryMap<Block, u32>,
}

impl Reducer<'_, '_> {
    fn is_private(&self, block: Block) -> bool {
        self.incoming[block] == 1 && !self.trees.labelled.contains(block)
    }

    fn branch(&self, block: Block) -> Option<(Test, [Edge; 2])> {
        let Terminator::Branch { condition, ref edges, expected } = self.trees.body.blocks[block].terminator else {
            return None;
        };
        Some((Test { value: condition, is_negated: false, expected }, edges.clone()))
    }

    fn is_same_edge(&self, left: &Edge, right: &Edge) -> bool {
        let mut arguments = left.arguments.iter().zip(&right.arguments);
        left.target == right.target && arguments.all(|(&left, &right)| self.trees.is_same(left, right))
    }

    /// The instructions of a block, if they all nest into `result`.
    fn as_operand(&mut self, block: Block, result: Value) -> Option<Vec<Value>> {
        let data = &self.trees.body.blocks[block];
        if !self.is_private(block) || !data.parameters.is_empty() || data.instructions.len() > LONGEST_ARM {
            return None;
        }
        let instructions: Vec<Value> = data.instructions.iter().rev().copied().collect();
        let nesting = self.trees.plan(&instructions, Some(result));
        nesting.statements.is_empty().then_some(nesting.nested)
    }

    /// Ends a block with a new instruction and what `terminator` makes of it.
    fn end_with(&mut self, block: Block, form: Form, ty: TypeId, terminator: impl FnOnce(Value) -> Terminator) {
        let value = self.trees.add(Op::Parameter, ty);
        self.trees.forms[value] = Some(form);
        let data = &mut self.trees.body.blocks[block];
        data.instructions.insert(0, value);
        data.terminator = terminator(value);
    }

    fn join_successor(&mut self, block: Block) -> bool {
        let edge = match &self.trees.body.blocks[block].terminator {
            Terminator::Jump(edge) if self.is_private(edge.target) => edge.clone(),
            _ => return false,
        };
        let body = &mut self.trees.body;
        let mut next = std::mem::take(&mut body.blocks[edge.target]);
        for (&parameter, &argument) in next.parameters.iter().zip(&edge.arguments) {
            body.values[parameter].op = Op::Move(argument);
            next.instructions.push(parameter);
        }
        let data = &mut body.blocks[block];
        next.instructions.append(&mut data.instructions);
        (data.instructions, data.terminator) = (next.instructions, next.terminator);
        true
    }

    /// Merges a branch with a second one that shares an edge with it.
    fn short_circuit(&mut self, block: Block) -> bool {
        let Some((first, outer)) = self.branch(block) else { return false };
        for side in 0..2 {
            let (inner_block, shared) = (outer[side].target, &outer[1 - side]);
            let Some((second, inner)) = self.branch(inner_block) else { continue };
            let Some(inner_shared) = inner.iter().position(|it| self.is_same_edge(it, shared)) else { continue };
            let Some(nested) = self.as_operand(inner_block, second.value) else { continue };
            self.trees.nested.extend(nested);
            self.trees.body.blocks[inner_block] = Default::default();
            self.incoming[shared.target] -= 1;
            let second = Test { is_negated: inner_shared == side, ..second };
            let mut edges = outer.clone();
            edges[side] = inner[1 - inner_shared].clone();
            let form = if side == 0 { Form::And(first, second) } else { Form::Or(first, second) };
            self.end_with(block, form, TypeId::INT, |condition| Terminator::Branch {
                condition,
                edges,
                expected: None,
            });
            return true;
        }
        false
    }

    /// Merges a branch whose two sides only choose one argument of the block where they meet.
    fn select(&mut self, block: Block) -> Option<()> {
        let (test, edges) = self.branch(block)?;
        let [(then_arm, mut then), (else_arm, otherwise)] =
            edges.map(|edge| match &self.trees.body.blocks[edge.target].terminator {
                Terminator::Jump(onward) if self.is_private(edge.target) => (Some(edge.target), onward.clone()),
                _ => (None, edge),
            });
        let differs = |index: &usize| !self.trees.is_same(then.arguments[*index], otherwise.arguments[*index]);
        let differing: Vec<usize> =
            (then.target == otherwise.target).then(|| (0..then.arguments.len()).filter(differs))?.collect();
        let [index] = differing[..] else { return None };
        let choices = [then.arguments[index], otherwise.arguments[index]];
        if choices.iter().any(|&it| *self.trees.body.op(it) == Op::Undefined) {
            return None;
        }
        let mut nested = Vec::new();
        for (arm, choice) in [then_arm, else_arm].into_iter().zip(choices) {
            nested.extend(arm.map_or(Some(Vec::new()), |arm| self.as_operand(arm, choice))?);
        }
        self.trees.nested.extend(nested);
        for arm in [then_arm, else_arm].into_iter().flatten() {
            self.trees.body.blocks[arm] = Default::default();
        }
        self.incoming[then.target] -= 1;
        let ty = self.trees.body.ty(self.trees.body.blocks[then.target].parameters[index]);
        self.end_with(block, Form::Select(test, choices[0], choices[1]), ty, |value| {
            then.arguments[index] = value;
            Terminator::Jump(then)
        });
        Some(())
    }

    /// `t = a; goto end; ... end: return t;` becomes `return a;`, and likewise for `end: if (t)`.
    fn decide_early(&mut self) {
        let trees = &mut *self.trees;
        for block in trees.body.blocks.keys() {
            let mut terminator = std::mem::take(&mut trees.body.blocks[block].terminator);
            let is_jump = matches!(terminator, Terminator::Jump(_));
            let mut replacement = None;
            for edge in terminator.edges_mut() {
                let target = &trees.body.blocks[edge.target];
                let (&[parameter], true) = (&target.parameters[..], target.instructions.is_empty()) else { continue };
                let argument = edge.arguments[0];
                let terminator = match target.terminator {
                    _ if !trees.is_anonymous(parameter) => continue,
                    Terminator::Return(Some(result)) if result == parameter => Terminator::Return(Some(argument)),
                    Terminator::Branch { condition, ref edges, expected }
                        if condition == parameter && trees.uses[parameter] == 1 =>
                    {
                        decided(&trees.body, trees.types, argument, edges).unwrap_or_else(|| Terminator::Branch {
                            condition: argument,
                            edges: edges.clone(),
                            expected,
                        })
                    }
                    _ => continue,
                };
                if is_jump {
                    replacement = Some(terminator);
                } else {
                    *edge = Edge::to(trees.body.blocks.push(crate::BlockData { terminator, ..Default::default() }));
                }
            }
            trees.body.blocks[block].terminator = replacement.unwrap_or(terminator);
        }
        skip_empty_blocks(&mut trees.body, |block| trees.labelled.contains(block));
    }
}
