//! Branches that only choose between cheap values, such as a minimum or a clamp, become conditional moves.
//!
//! Such a branch may be mispredicted, and as a value Cranelift can share it or move it out of a loop.

use cranelift_codegen::ir::{self, InstBuilder};
use pefacts_image::Class;
use pefacts_ir::{BinaryOp, Block, Edge, Op, Terminator, Value};

use super::lowering::{Frame, Lowering};
use crate::Result;

/// The most instructions and conditional moves that may replace one tree of branches.
const BUDGET: usize = 7;

/// A tree of branches whose leaves all jump to one block.
enum Tree<'a> {
    Leaf(&'a Edge),
    /// Instructions that can run whether or not they are needed.
    Prefixed(&'a [Value], Box<Tree<'a>>),
    Choice(Value, Box<[Tree<'a>; 2]>),
}

impl<'a> Tree<'a> {
    fn leaves(&self) -> Vec<&'a Edge> {
        match self {
            Tree::Leaf(edge) => vec![edge],
            Tree::Prefixed(_, rest) => rest.leaves(),
            Tree::Choice(_, sides) => sides.iter().flat_map(Tree::leaves).collect(),
        }
    }
}

impl<'a> Lowering<'a, '_> {
    /// Ends `block` with a selection, if its terminator can be one.
    pub fn select(&mut self, frame: &mut Frame<'a>, block: Block) -> Result<bool> {
        let (terminator, mut budget) = (&frame.body.blocks[block].terminator, BUDGET);
        let tree = matches!(terminator, Terminator::Branch { .. }).then(|| self.tree(frame, terminator, &mut budget));
        let Some(tree) = tree.flatten() else { return Ok(false) };
        let leaves = tree.leaves();
        let Edge { target, arguments: first } = leaves[0];
        if leaves.iter().any(|leaf| leaf.target != *target) || !first.iter().all(|&it| self.is_in_register(frame, it)) {
            return Ok(false);
        }
        let differing =
            (0..first.len()).filter(|&index| leaves.iter().any(|leaf| leaf.arguments[index] != first[index]));
        // Cranelift selects a floating value with a branch.
        let cost = |index: usize| {
            if self.types.scalar(frame.body.ty(first[index])).is_some_and(|it| it.is_float()) {
                BUDGET + 1
            } else {
                leaves.len() - 1
            }
        };
        if differing.map(cost).sum::<usize>() > budget {
            return Ok(false);
        }
        let arguments = self.flatten(frame, &tree)?;
        self.enter(frame, *target, &arguments)?;
        Ok(true)
    }

    fn is_in_register(&self, frame: &Frame, value: Value) -> bool {
        matches!(self.class(frame.body.ty(value)), Class::Int { bits: ..=64, .. } | Class::Float { .. })
    }

    /// Floating operations are left out, since they raise exception flags.
    fn is_cheap(&self, frame: &Frame, instruction: Value) -> bool {
        let op = frame.body.op(instruction);
        let is_word = |value| matches!(self.class(frame.body.ty(value)), Class::Int { bits: ..=64, .. });
        let is_total = match op {
            Op::Binary(op, ..) => !matches!(op, BinaryOp::Divide | BinaryOp::Remainder),
            Op::Move(_) | Op::Unary(..) | Op::Compare(..) | Op::Convert(_) => true,
            _ => matches!(op, Op::Member { .. } | Op::Element { .. } | Op::Offset { .. }),
        };
        is_total && op.operands().chain([instruction]).all(is_word)
    }

    fn tree(&self, frame: &Frame<'a>, end: &'a Terminator, budget: &mut usize) -> Option<Tree<'a>> {
        let mut follow = |edge: &'a Edge| {
            let (data, before) = (&frame.body.blocks[edge.target], *budget);
            let is_private = frame.predecessors[edge.target].len() == 1 && edge.arguments.is_empty();
            if is_private
                && data.instructions.len() < before
                && data.instructions.iter().all(|&it| self.is_cheap(frame, it))
            {
                *budget -= data.instructions.len().max(1);
                match self.tree(frame, &data.terminator, budget) {
                    Some(rest) => return Tree::Prefixed(&data.instructions, Box::new(rest)),
                    None => *budget = before,
                }
            }
            Tree::Leaf(edge)
        };
        match end {
            Terminator::Jump(edge) => Some(follow(edge)),
            Terminator::Branch { condition, edges, expected: None } if self.is_in_register(frame, *condition) => {
                Some(Tree::Choice(*condition, Box::new(edges.each_ref().map(follow))))
            }
            _ => None,
        }
    }

    /// The arguments of the leaf that is chosen.
    fn flatten(&mut self, frame: &mut Frame<'a>, tree: &Tree) -> Result<Vec<ir::Value>> {
        match tree {
            Tree::Leaf(edge) => Ok(edge.arguments.iter().map(|&argument| self.value(frame, argument)).collect()),
            Tree::Prefixed(instructions, rest) => {
                instructions.iter().try_for_each(|&instruction| self.instruction(frame, instruction))?;
                self.flatten(frame, rest)
            }
            Tree::Choice(condition, sides) => {
                let (yes, no) = (self.flatten(frame, &sides[0])?, self.flatten(frame, &sides[1])?);
                let truth = self.truth(frame, *condition)?;
                let choose = |(yes, no)| if yes == no { yes } else { self.builder.ins().select(truth, yes, no) };
                Ok(yes.into_iter().zip(no).map(choose).collect())
            }
        }
    }
}
