//! Takes a range of a body's items for a new block, without changing what any name means or how long objects live.

use std::ops::Range;
use std::rc::Rc;

use super::declarations::Declaration;
use super::tree::{Body, Item, Lead, Node, Shape, Traits};
use crate::passes::Reason;

#[derive(Clone, Copy)]
pub(super) struct Wrapping {
    /// Whether the new block is a loop's.
    pub is_loop: bool,
    /// Whether a jump may lead backwards anywhere in the function.
    pub may_repeat: bool,
}

/// What a new block would change for the declarations in it.
struct Scope {
    last_offset: usize,
    is_followed: bool,
    is_loop: bool,
}

impl Scope {
    fn ends_early(&self) -> bool {
        self.is_followed || self.is_loop
    }

    /// `precedes_entrance`: a jump may leave the block and come back in after the declaration, and expect its value.
    fn disturbs(&self, declaration: &Declaration, precedes_entrance: bool) -> bool {
        declaration.last_mention >= self.last_offset
            || declaration.has_lifetime && (self.is_followed || self.is_loop && !declaration.ends_at_jump_back)
            || declaration.is_automatic && precedes_entrance
    }

    /// Whether it disturbs something that cannot move.
    fn is_blocked_by(&self, item: &Item, precedes_entrance: bool) -> bool {
        match &item.node {
            Node::Plain(_, traits) => traits.needs_its_block && self.ends_early(),
            Node::Compound(compound) if compound.shape == Shape::Conditional => {
                compound.bodies[0].items.iter().any(|inner| match &inner.node {
                    Node::Declaration(declaration) => self.disturbs(declaration, precedes_entrance),
                    _ => self.is_blocked_by(inner, precedes_entrance),
                })
            }
            _ => false,
        }
    }
}

impl<'a> Body<'a> {
    /// Returns the index where the items stood, which moves if declarations are put before them, and their block.
    pub fn take(&mut self, range: Range<usize>, wrapping: Wrapping) -> Result<(usize, Body<'a>), Reason> {
        let is_followed = self.is_transparent || self.items[range.end..].iter().any(|item| !item.is_passive());
        let mut items: Vec<Item<'a>> = self.items.drain(range.clone()).collect();
        let last_offset = items.iter().map(Item::last_offset).max().unwrap_or(0);
        let scope = Scope { last_offset, is_followed, is_loop: wrapping.is_loop };
        let last_entrance = items.iter().rposition(Item::has_entrance).filter(|_| wrapping.may_repeat);
        let (mut hoisted, mut moves_types) = (Vec::new(), false);
        for (index, item) in items.iter_mut().enumerate().rev() {
            let precedes_entrance = last_entrance.is_some_and(|last| index <= last);
            if scope.is_blocked_by(item, precedes_entrance) {
                return Err("it would end the life of a compound literal, or of a declaration under an `#if`");
            }
            let Node::Declaration(declaration) = &item.node else { continue };
            if !scope.disturbs(declaration, precedes_entrance) && (declaration.is_automatic || !moves_types) {
                continue;
            }
            let (text, assignments) =
                declaration.moved.as_ref().ok_or("it would cut off a declaration that cannot be moved")?;
            hoisted.push(Item::on_new_line(Node::Declaration(Rc::new(declaration.hoisted(text)))));
            let traits = Traits { jumps: declaration.jumps, is_passive: assignments.is_empty(), ..Traits::default() };
            (item.node, moves_types) = (Node::Plain(assignments.clone().into(), traits), true);
        }
        let declares = |item: &Item| match &item.node {
            Node::Compound(compound) => compound.shape == Shape::Conditional,
            node => matches!(node, Node::Declaration(_) | Node::Plain(_, Traits { needs_its_block: true, .. })),
        };
        let after_declarations = self.items[..range.start].iter().rposition(declares).map_or(0, |index| index + 1);
        let start = range.start + hoisted.len();
        self.items.splice(after_declarations..after_declarations, hoisted.into_iter().rev());
        // Blank lines have no place at the start of a block.
        if let Some(Item { lead: Lead::Written(lead), .. }) = items.first_mut()
            && lead.trim_ascii().is_empty()
        {
            items[0].lead = Lead::NewLine;
        }
        Ok((start, Body::new(items, self.indentation)))
    }
}
