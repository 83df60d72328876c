//! Builds the [`Body`] of a function from its text.

use std::borrow::Cow;
use std::rc::Rc;

use pefacts_frontend::Kind;
use pefacts_frontend::tree::{LabelId, StatementKind};
use rustc_hash::FxHashSet;

use super::Target;
use super::declarations::Declarations;
use super::tree::{Body, Braces, Compound, Item, Lead, Node, Shape, Traits};
use crate::code::Meaning;
use crate::effects::Nodes;
use crate::jumps::Jumps;
use crate::passes::source::{Clauses, Phrase, Source};
use crate::syntax::{Form, NodeId};
use crate::text::{self, Bytes, Conditional};

struct Reader<'a> {
    source: &'a Source<'a>,
    declarations: Declarations<'a>,
    /// The labels and `goto`s in question, sorted.
    wanted: Vec<NodeId>,
    /// Those of them that are nodes of the result.
    visible: FxHashSet<NodeId>,
}

/// Also returns the labels and `goto`s that it shows.
pub(super) fn function<'a>(
    source: &'a Source<'a>,
    targets: &[(LabelId, Target)],
    may_repeat: bool,
) -> (Body<'a>, FxHashSet<NodeId>) {
    let mut wanted: Vec<NodeId> =
        targets.iter().flat_map(|(_, it)| it.gotos.iter().copied().chain([it.node])).collect();
    wanted.sort_unstable();
    let declarations = Declarations::new(source, may_repeat);
    let mut reader = Reader { source, declarations, wanted, visible: FxHashSet::default() };
    let body = source.bytes(source.body).and_then(|bytes| reader.block(source.body, bytes.start));
    let unread = || Body { braces: Braces::Absent, items: Vec::new(), indentation: b"", is_transparent: false };
    (body.unwrap_or_else(unread), reader.visible)
}

/// An `#if` whose `#endif` is still to come.
struct OpenConditional<'a> {
    outer_items: Vec<Item<'a>>,
    lead: Bytes,
    /// Where its last directive so far ends.
    head_end: usize,
}

impl<'a> Reader<'a> {
    fn text(&self, bytes: Bytes) -> Cow<'a, [u8]> {
        Cow::Borrowed(&self.source.text[bytes])
    }

    /// A block with written braces. The text before it starts at `start`.
    fn block(&mut self, node: NodeId, start: usize) -> Option<Body<'a>> {
        let source = self.source;
        let run = source.code[node].run;
        let (open, close) = (source.token(run.start)?, source.token(run.end - 1)?);
        let groups = source.groups(node)?;
        let open_end = self.trail_end(open.end, groups.first().map_or(close.start, |group| group.1.start));
        let (items, end) = self.items(node, &groups, open_end..close.start);
        let braces = Braces::Written(self.text(start..open_end), self.text(end..close.end));
        Some(Body { braces, items, indentation: self.indentation(&groups, open.start), is_transparent: false })
    }

    fn indentation(&self, groups: &[(Nodes, Bytes)], fallback: usize) -> &'a [u8] {
        let first = groups.iter().find(|group| self.source.code[group.0.start].form != Form::Label);
        self.source.indentation(first.map_or(fallback, |group| group.1.start))
    }

    /// The end of the comments that follow `start` on its line.
    fn trail_end(&self, start: usize, limit: usize) -> usize {
        let (source, mut end) = (self.source.text, start);
        for comment in text::comments(source, start..limit) {
            if !source[end..comment.start].iter().all(|byte| matches!(byte, b' ' | b'\t')) {
                break;
            }
            end = comment.end;
        }
        end
    }

    /// The items in `bytes`, and where the last ends. Those under an `#if` become one item.
    fn items(&mut self, owner: NodeId, groups: &[(Nodes, Bytes)], bytes: Bytes) -> (Vec<Item<'a>>, usize) {
        let source = self.source;
        let (mut items, mut open) = (Vec::new(), Vec::<OpenConditional>::new());
        let mut gaps: Vec<Bytes> = Vec::new();
        let mut start = bytes.start;
        for (index, (_, own)) in groups.iter().enumerate() {
            let room = start..groups.get(index + 1).map_or(bytes.end, |next| next.1.start);
            let whole = with_whole_conditionals(source.text, own.clone(), room).filter(|whole| {
                let added = [whole.start..own.start, own.end..whole.end];
                added.into_iter().all(|part| source.inactive_jumps(part, owner) == Jumps::default())
            });
            let whole = whole.unwrap_or(own.clone());
            gaps.push(start..whole.start);
            start = whole.end;
        }
        gaps.push(start..bytes.end);
        let is_balanced = text::is_balanced(
            &gaps.iter().flat_map(|gap| [&source.text[gap.clone()], b"\n"]).collect::<Vec<_>>().concat(),
        );
        let mut position = bytes.start;
        for (index, gap) in gaps.iter().enumerate() {
            // Inactive code, other directives and macros that expand to nothing make one plain item.
            let mut plain: Option<Bytes> = None;
            let mut tokens = text::tokens(source.text, position..gap.end).peekable();
            while let Some(token) = tokens.next() {
                let conditional = text::conditional(source.text, token).filter(|_| is_balanced);
                let rest = token.start as usize..gap.end;
                let closed_at = conditional.and_then(|kind| end_of_conditional(source.text, rest, kind));
                let end = closed_at.unwrap_or(token.end as usize);
                while tokens.next_if(|next| (next.start as usize) < end).is_some() {}
                if conditional.is_none() || conditional == Some(Conditional::Opens) && closed_at.is_some() {
                    plain = Some(plain.map_or(token.start as usize, |it| it.start)..end);
                    continue;
                }
                items.extend(plain.take().map(|bytes| self.inactive(owner, &mut position, bytes)));
                match (conditional, closed_at, open.last_mut()) {
                    (Some(Conditional::Opens), ..) => {
                        let lead = position..token.start as usize;
                        open.push(OpenConditional { outer_items: std::mem::take(&mut items), lead, head_end: end });
                    }
                    // The active branch is still to come.
                    (_, None, Some(last)) => (last.head_end, items) = (end, Vec::new()),
                    _ => {
                        let Some(OpenConditional { outer_items, lead, head_end }) = open.pop() else { continue };
                        let braces = Braces::Written(self.text(lead.end..head_end), self.text(position..end));
                        let items_within = std::mem::replace(&mut items, outer_items);
                        let indentation = self.indentation(groups, bytes.start);
                        let mut body = Body { braces, items: items_within, indentation, is_transparent: true };
                        let jumps = source
                            .inactive_jumps(lead.end..head_end, owner)
                            .or(source.inactive_jumps(position..end, owner));
                        let traits = Traits { jumps, is_passive: true, ..Traits::default() };
                        body.items.push(Item::following(Node::Plain(Cow::Borrowed(b""), traits)));
                        let node = Node::Compound(Compound::new(Shape::Conditional, ["", ""], None, body));
                        items.push(Item { lead: Lead::Written(self.text(lead)), node, trail: b"", end });
                    }
                }
                position = end;
            }
            items.extend(plain.map(|bytes| self.inactive(owner, &mut position, bytes)));
            if let Some((nodes, own)) = groups.get(index) {
                let end = self.trail_end(gaps[index + 1].start, gaps[index + 1].end);
                let (lead, node) =
                    (Lead::Written(self.text(position..own.start)), self.node(nodes.clone(), own.clone()));
                items.push(Item { lead, node, trail: &source.text[own.end..end], end: own.end });
                position = end;
            }
        }
        (items, position)
    }

    fn inactive(&self, owner: NodeId, position: &mut usize, bytes: Bytes) -> Item<'a> {
        let written = &self.source.text[bytes.clone()];
        let includes = text::tokens(written, 0..written.len())
            .any(|token| token.kind == Kind::Directive && text::directive_name(&written[token.range()]) == b"include");
        let traits = Traits {
            jumps: self.source.inactive_jumps(bytes.clone(), owner),
            needs_its_block: includes,
            ..Traits::default()
        };
        let lead = Lead::Written(self.text(std::mem::replace(position, bytes.end)..bytes.start));
        Item { lead, node: Node::Plain(Cow::Borrowed(written), traits), trail: b"", end: bytes.end }
    }

    fn node(&mut self, nodes: Nodes, bytes: Bytes) -> Node<'a> {
        let (source, code, node) = (self.source, self.source.code, nodes.start);
        let (text, is_single) = (self.text(bytes.clone()), nodes == code.subtree(node));
        let next_wanted = self.wanted.get(self.wanted.partition_point(|&it| it < node));
        let is_wanted = is_single && next_wanted.is_some_and(|it| nodes.contains(it));
        match code[node].meaning {
            Meaning::Statement(&StatementKind::Goto(label)) if is_wanted && source.is_own(node) => {
                self.visible.insert(node);
                return Node::Goto(label, text);
            }
            Meaning::Statement(&StatementKind::Label(label)) if is_wanted && source.is_own(node) => {
                self.visible.insert(node);
                return Node::Label(label, text);
            }
            Meaning::Statement(StatementKind::Case { .. } | StatementKind::Default) if is_single => {
                if let Some(value) = self.case_value(node) {
                    return Node::Case(text, value);
                }
            }
            _ if is_wanted => {
                if let Some(compound) = self.compound(node, &bytes) {
                    return Node::Compound(compound);
                }
                self.visible.retain(|inner| !nodes.contains(inner));
            }
            _ => {}
        }
        let items = || code.siblings(nodes.clone());
        let jumps = code.jumps(nodes.clone()).or(source.inactive_jumps(bytes, code[node].parent));
        if items().any(|item| code[item].form == Form::Declaration) {
            return Node::Declaration(Rc::new(self.declarations.read(nodes.clone(), text, jumps)));
        }
        let traits = Traits {
            jumps,
            has_entrance: items().any(|item| code.has_entrance(item)),
            ends_in_label: items().last().is_some_and(|item| code[item].form == Form::Label),
            is_passive: *text == *b";",
            needs_its_block: items()
                .any(|item| code[item].form == Form::Effect && self.declarations.keeps_literal(item)),
        };
        Node::Plain(text, traits)
    }

    fn case_value(&self, label: NodeId) -> Option<Phrase> {
        let (source, code) = (self.source, self.source.code);
        if let Some(value) = code.children(label).next() {
            return source
                .phrase(value)
                .or_else(|| Some(Phrase::name(format!("({})", i32::try_from(code.integer(value)?).ok()?))));
        }
        let switch = code.ancestors(label).find(|&outer| code[outer].form == Form::Statement(Kind::Switch))?;
        let bounds = |node: NodeId| {
            let Meaning::Statement(&StatementKind::Case { low, high }) = code[node].meaning else { return None };
            let scalar = code.unit.types.scalar(code.tree[low].ty)?;
            Some(scalar.extend(code.tree.constant(low)?)..=scalar.extend(code.tree.constant(high)?))
        };
        // The greatest such value is unlikely to be a case of another configuration.
        let cases: Vec<_> = code.subtree(switch).filter_map(bounds).collect();
        let unused = (0..=i128::from(i16::MAX)).rev().find(|value| !cases.iter().any(|case| case.contains(value)))?;
        Some(Phrase::name(unused.to_string()))
    }

    /// The body of a statement, whose text before it starts at `start`.
    fn body(&mut self, node: NodeId, start: usize) -> Option<Body<'a>> {
        let (source, code) = (self.source, self.source.code);
        let bytes = source.bytes(node)?;
        if code[node].form == Form::Block && source.is_own(node) {
            return self.block(node, start);
        }
        let groups = if code[node].form == Form::Labeled {
            source.groups(node)?
        } else {
            vec![(code.subtree(node), bytes.clone())]
        };
        let (mut items, _) = self.items(code[node].parent, &groups, bytes.clone());
        items.first_mut()?.lead = Lead::Written(self.text(start..bytes.start));
        Some(Body {
            braces: Braces::Absent,
            items,
            indentation: self.indentation(&groups, bytes.start),
            is_transparent: false,
        })
    }

    fn compound(&mut self, node: NodeId, bytes: &Bytes) -> Option<Box<Compound<'a>>> {
        let (source, code) = (self.source, self.source.code);
        if code[node].form == Form::Block {
            return Some(Compound::new(Shape::Block, ["", ""], None, self.block(node, bytes.start)?));
        }
        let Clauses { first, test, bodies, .. } = source.clauses(node)?;
        let shape = match code[node].form {
            Form::Statement(Kind::If) => Shape::If,
            Form::Statement(Kind::Switch) => Shape::Switch,
            Form::Statement(Kind::Do) => Shape::DoWhile,
            _ => Shape::Loop,
        };
        let extents: Vec<Bytes> = bodies.iter().map(|&body| source.bytes(body)).collect::<Option<_>>()?;
        let last_token_end = |part: Bytes| {
            let tokens = text::tokens(source.text, part.clone());
            tokens
                .last()
                .map_or(part.start, |token| if token.kind == Kind::Directive { part.end } else { token.end as usize })
        };
        let head_end = last_token_end(bytes.start..extents[0].start);
        let later = extents[0].end..extents.get(1).map_or(bytes.end, |next| last_token_end(extents[0].end..next.start));

        let initializer = first.and_then(|first| self.declarations.sole_initializer(first));
        let has_harmless_start = first.is_none_or(|first| match code[first].form {
            Form::Declaration => initializer.is_some() || self.declarations.is_harmless(first),
            form => form != Form::Effect || source.is_own(first),
        });
        let is_editable =
            source.is_own(node) && has_harmless_start && !text::has_directive(&source.text[bytes.start..head_end]);
        let first = first.filter(|&first| code[first].form == Form::Effect).map(|first| first + 1);
        let first = first.or(initializer).filter(|_| is_editable);
        let test = test.filter(|_| is_editable && shape != Shape::DoWhile);
        let first_bytes = first.map_or(Some(bytes.start..bytes.start), |first| source.bytes(first))?;
        let test_bytes = test.map_or(Some(first_bytes.end..first_bytes.end), |test| source.bytes(test))?;
        let head = [bytes.start..first_bytes.start, first_bytes.end..test_bytes.start, test_bytes.end..head_end];
        let bodies = bodies
            .iter()
            .zip([head_end, later.end])
            .map(|(&body, start)| self.body(body, start))
            .collect::<Option<_>>()?;
        Some(Box::new(Compound {
            shape,
            head: head.map(|part| self.text(part)),
            first: first.and_then(|first| source.phrase(first)),
            declares: initializer.is_some(),
            test: test.and_then(|test| source.phrase(test)),
            is_editable,
            bodies,
            later: self.text(later),
            indentation: source.indentation(bytes.start),
            entered: None,
        }))
    }
}

/// A statement with the rest of each `#if` that starts or ends within it, if that lies in `room`.
fn with_whole_conditionals(source: &[u8], statement: Bytes, room: Bytes) -> Option<Bytes> {
    if !source[statement.clone()].contains(&b'#') {
        return None;
    }
    let directives = |part| text::tokens(source, part).filter(|&token| text::conditional(source, token).is_some());
    let earlier: Vec<usize> = directives(room.start..statement.start).map(|token| token.start as usize).collect();
    let later: Vec<usize> = directives(statement.end..room.end).map(|token| token.end as usize).collect();
    let starts = std::iter::once(statement.start).chain(earlier.into_iter().rev());
    let ends = || std::iter::once(statement.end).chain(later.iter().copied());
    starts.flat_map(|start| ends().map(move |end| start..end)).find(|whole| text::is_balanced(&source[whole.clone()]))
}

/// Where the `#endif` ends that belongs to the directive at the start of `part`, if that lies within it.
fn end_of_conditional(source: &[u8], part: Bytes, first: Conditional) -> Option<usize> {
    let mut depth = i32::from(first != Conditional::Opens);
    let last = text::tokens(source, part).find(|&token| {
        let conditional = text::conditional(source, token);
        depth +=
            i32::from(conditional == Some(Conditional::Opens)) - i32::from(conditional == Some(Conditional::Closes));
        depth == 0
    });
    last.map(|token| token.end as usize)
}
