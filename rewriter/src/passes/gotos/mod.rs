//! Replaces `goto` by structured control flow, after Erosa and Hendren, one label at a time.
//!
//! Each step leaves a valid program in which the other labels' `goto`s are still there, so a label that cannot be
//! removed costs nothing but itself.

mod declarations;
mod eliminate;
mod read;
mod tree;
mod wrap;

use pefacts_frontend::tree::{LabelId, StatementKind};
use rustc_hash::FxHashMap;

use self::eliminate::Eliminator;
use self::tree::{Body, Item, Node};
use super::Report;
use super::layout::Layout;
use super::source::Source;
use crate::code::Meaning;
use crate::syntax::NodeId;
use crate::text;

/// A label, and the `goto`s that lead to it.
#[derive(Default)]
struct Target {
    node: NodeId,
    gotos: Vec<NodeId>,
}

pub(super) fn eliminate(source: &Source) -> Report {
    let code = source.code;
    let mut targets: FxHashMap<LabelId, Target> = FxHashMap::default();
    for node in 0..code.len() {
        match code[node].meaning {
            Meaning::Statement(&StatementKind::Label(label)) => targets.entry(label).or_default().node = node,
            Meaning::Statement(&StatementKind::Goto(label)) => targets.entry(label).or_default().gotos.push(node),
            _ => {}
        }
    }
    let mut targets: Vec<(LabelId, Target)> = targets.into_iter().filter(|(_, it)| !it.gotos.is_empty()).collect();
    if targets.is_empty() {
        return Report::default();
    }
    // Short jumps first, so that their blocks come to lie within those of longer ones.
    targets.sort_by_key(|(_, it)| (it.gotos.iter().map(|goto| goto.abs_diff(it.node)).max(), it.node));
    let may_repeat = targets.iter().any(|(_, it)| it.gotos.iter().any(|&goto| goto > it.node))
        || code.tree.labels.values().any(|label| label.is_addressed);
    let (mut body, visible) = read::function(source, &targets, may_repeat);

    let (mut skipped, mut flags, mut removed) = (Vec::new(), Vec::new(), 0);
    let exit = code.fresh_name("loop_exit");
    let written = &source.text[code.unit.around(code[source.body].run).bytes()];
    let has_directive = text::has_directive(written);
    let layout = |body: &Body| {
        let mut layout = Layout::new(source);
        body.write(&mut layout, b"");
        layout
    };
    let mut mentions: FxHashMap<&[u8], usize> = FxHashMap::default();
    let words: Vec<&[u8]> = text::spellings(written).collect();
    words.windows(2).filter(|pair| pair[0] == b"goto").for_each(|pair| *mentions.entry(pair[1]).or_default() += 1);
    for (label, target) in &targets {
        let (gotos, hidden): (Vec<NodeId>, Vec<NodeId>) = target.gotos.iter().partition(|goto| visible.contains(goto));
        skipped.extend(hidden.iter().map(|&goto| (goto, "it is in a macro or a statement expression")));
        if gotos.is_empty() {
            continue;
        }
        let declared = &code.tree.labels[*label];
        // Code under another configuration may need the label too.
        let stays =
            declared.is_addressed || !hidden.is_empty() || mentions.get(declared.name.as_bytes()) != Some(&gotos.len());
        let flag = code.fresh_name(&format!("to_{}", declared.name));
        let mut eliminator =
            Eliminator { label: *label, flag, exit: &exit, may_repeat, uses_flag: false, uses_exit: false };
        let mut attempt = body.clone();
        let result = match visible.contains(&target.node) {
            true if has_directive => {
                eliminator.run(&mut attempt, stays).and_then(|()| layout(&attempt).finish().map(drop))
            }
            true => eliminator.run(&mut attempt, stays),
            false => Err("its label is in a macro or a statement expression"),
        };
        if let Err(reason) = result {
            skipped.extend(gotos.iter().map(|&goto| (goto, reason)));
            continue;
        }
        (body, removed) = (attempt, removed + gotos.len());
        flags.extend(eliminator.uses_flag.then_some(eliminator.flag));
        flags.extend((eliminator.uses_exit && !flags.contains(&exit)).then(|| exit.clone()));
    }

    // After `longjmp`, only a volatile variable is sure to have its last value.
    let ty = if source.function.is_reentered { "volatile int" } else { "int" };
    let declares_labels = |item: &&Item| matches!(&item.node, Node::Plain(text, _) if text.starts_with(b"__label__"));
    let first = body.items.iter().take_while(declares_labels).count();
    body.items
        .splice(first..first, flags.iter().map(|flag| Item::on_new_line(Node::plain(format!("{ty} {flag} = 0;")))));
    let summary =
        format!("{removed} `goto` removed, with {} flag{}", flags.len(), if flags.len() == 1 { "" } else { "s" });
    Report { change: (removed > 0).then(|| (layout(&body), summary)), skipped }
}
