//! How control can leave or enter code other than at its ends.

use pefacts_frontend::Kind;
use pefacts_frontend::tree::StatementKind;

use crate::code::{Code, Meaning};
use crate::effects::Nodes;
use crate::syntax::{Form, NodeId};

/// Which jumps leave some code for a loop or `switch` around it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Jumps {
    pub breaks: bool,
    pub continues: bool,
}

impl Jumps {
    pub fn or(self, other: Jumps) -> Jumps {
        Jumps { breaks: self.breaks || other.breaks, continues: self.continues || other.continues }
    }
}

impl Code<'_> {
    pub fn jumps(&self, nodes: Nodes) -> Jumps {
        let (mut jumps, mut node) = (Jumps::default(), nodes.start);
        let mut switch_end = 0;
        while node < nodes.end {
            match self[node].form {
                Form::Statement(Kind::Break) => jumps.breaks |= node >= switch_end,
                Form::Statement(Kind::Continue) => jumps.continues = true,
                Form::Statement(Kind::Switch) => switch_end = switch_end.max(self[node].end),
                _ => {}
            }
            node = if self[node].form.is_loop() { self[node].end } else { node + 1 };
        }
        jumps
    }

    /// Whether a `goto` or a `switch` outside the node may lead into it.
    pub fn has_entrance(&self, node: NodeId) -> bool {
        let mut switch_end = 0;
        self.subtree(node).any(|inner| {
            if self[inner].form == Form::Statement(Kind::Switch) {
                switch_end = switch_end.max(self[inner].end);
            }
            let is_named = matches!(self[inner].meaning, Meaning::Statement(StatementKind::Label(_)));
            is_named || self[inner].form == Form::Label && inner >= switch_end
        })
    }
}
