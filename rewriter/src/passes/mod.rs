//! The built-in passes. Each rewrites one function at a time, in one round, and copies every use of a macro as it is.

mod comments;
mod gotos;
mod layout;
mod motion;
mod normalize;
mod source;

use pefacts_frontend::tree::TopLevel;

use self::source::Source;
use crate::code::Code;
use crate::edit::{Edit, Piece};
use crate::proposal::{Action, Proposal};
use crate::syntax::{Form, Level, NodeId};

#[derive(Clone, Copy, Debug)]
pub enum Pass {
    GotoElimination,
    CodeMotion,
    Normalize,
}

/// Why something stays as it is.
type Reason = &'static str;

/// What a pass makes of a function.
#[derive(Default)]
struct Report {
    /// The new body, and what was done.
    change: Option<(layout::Layout, String)>,
    skipped: Vec<(NodeId, Reason)>,
}

impl Pass {
    pub fn name(self) -> &'static str {
        match self {
            Pass::GotoElimination => "goto-elimination",
            Pass::CodeMotion => "code-motion",
            Pass::Normalize => "normalize",
        }
    }

    pub(crate) fn propose(self, code: &Code, proposals: &mut Vec<Proposal>) {
        let TopLevel::Function(function) = code.declaration else { return };
        let Some(body) = code.children(0).find(|&child| code[child].form == Form::Block) else { return };
        let (source, unit) = (Source::new(code, function, body), code.unit);
        let mut propose = |node: NodeId, action| {
            proposals.push(Proposal::new(unit, 0, code[node].run, unit.around(code[node].run), action));
        };
        let report = match self {
            Pass::GotoElimination => gotos::eliminate(&source),
            _ if !source.is_own(body) => {
                let has_loop = code.subtree(body).any(|node| code[node].form.is_loop());
                Report {
                    change: None,
                    skipped: Vec::from_iter(has_loop.then_some((body, "a macro makes this function"))),
                }
            }
            Pass::CodeMotion => motion::hoist(&source),
            Pass::Normalize => normalize::normalize(&source),
        };
        for (node, reason) in report.skipped {
            propose(node, Action::Skip(reason.into()));
        }
        let Some((layout, summary)) = report.change else { return };
        let name = &unit.reading.unit.functions[function.id].symbol.name;
        let edit = |text| {
            let (bytes, level) = (unit.around(code[body].run).bytes(), Level::Statement);
            let text = comments::restore(&source.text[bytes.clone()], text);
            let edit = Edit { bytes, pieces: vec![Piece::Text(text)], level: Some(level), needs: level };
            Action::Edit { edit, summary: Some(format!("in `{name}`, {summary}")) }
        };
        propose(body, layout.finish().map_or_else(|reason| Action::Skip(reason.into()), edit));
    }
}
