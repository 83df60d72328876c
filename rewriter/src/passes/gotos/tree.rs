//! A function's statements as far as they lie on the way to a `goto` or its label. All else is just text.

use std::borrow::Cow;
use std::rc::Rc;

use pefacts_frontend::tree::LabelId;

use super::declarations::Declaration;
use crate::jumps::Jumps;
use crate::passes::layout::Layout;
use crate::passes::source::Phrase;

pub(super) type Text<'a> = Cow<'a, [u8]>;

/// What must be known of a statement to put it in a new block.
#[derive(Clone, Copy, Default)]
pub(super) struct Traits {
    pub jumps: Jumps,
    /// Control may arrive within it, or could before its label was removed.
    pub has_entrance: bool,
    pub ends_in_label: bool,
    /// It does nothing that matters to a jump past it.
    pub is_passive: bool,
    /// It keeps the address of a compound literal.
    pub needs_its_block: bool,
}

#[derive(Clone)]
pub(super) enum Node<'a> {
    Plain(Text<'a>, Traits),
    Declaration(Rc<Declaration<'a>>),
    Goto(LabelId, Text<'a>),
    /// A jump to the label in hand, if its flag is set.
    Resume,
    Label(LabelId, Text<'a>),
    /// With a value for which the `switch` comes here.
    Case(Text<'a>, Phrase),
    Compound(Box<Compound<'a>>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Block,
    /// The statements of an `#if`.
    Conditional,
    If,
    /// `while` or `for`.
    Loop,
    DoWhile,
    Switch,
}

#[derive(Clone)]
pub(super) struct Compound<'a> {
    pub shape: Shape,
    /// The text before the first clause of a `for`, between that and the test, and after the test.
    pub head: [Text<'a>; 3],
    pub first: Option<Phrase>,
    /// Whether `first` is the initializer of a variable.
    pub declares: bool,
    pub test: Option<Phrase>,
    /// Whether `first` and `test` are all that runs on the way in.
    pub is_editable: bool,
    pub bodies: Vec<Body<'a>>,
    /// The `else`, or what follows the body of a `do`.
    pub later: Text<'a>,
    pub indentation: &'a [u8],
    /// The last label for whose flag it was made to let control through.
    pub entered: Option<LabelId>,
}

#[derive(Clone)]
pub(super) enum Braces<'a> {
    /// With the blanks and comments before each.
    Written(Text<'a>, Text<'a>),
    Absent,
    New,
}

#[derive(Clone)]
pub(super) struct Body<'a> {
    pub braces: Braces<'a>,
    pub items: Vec<Item<'a>>,
    /// That of its items.
    pub indentation: &'a [u8],
    /// Whether names that it declares are seen after it.
    pub is_transparent: bool,
}

#[derive(Clone)]
pub(super) enum Lead<'a> {
    Written(Text<'a>),
    NewLine,
    /// On a new line if the item before is.
    AsBefore,
}

#[derive(Clone)]
pub(super) struct Item<'a> {
    pub lead: Lead<'a>,
    pub node: Node<'a>,
    /// The comments after it on its line.
    pub trail: &'a [u8],
    /// The offset where its old text ends; 0 if it is new.
    pub end: usize,
}

impl<'a> Node<'a> {
    pub fn plain(text: impl Into<Vec<u8>>) -> Node<'a> {
        Node::Plain(Cow::Owned(text.into()), Traits::default())
    }

    pub fn nothing() -> Node<'a> {
        Node::Plain(Cow::Borrowed(b""), Traits { is_passive: true, ..Traits::default() })
    }
}

impl<'a> Compound<'a> {
    pub fn new(shape: Shape, head: [&'a str; 2], test: Option<Phrase>, body: Body<'a>) -> Box<Compound<'a>> {
        Box::new(Compound {
            shape,
            head: [head[0], "", head[1]].map(|text| Cow::Borrowed(text.as_bytes())),
            first: None,
            declares: false,
            test,
            is_editable: true,
            indentation: body.indentation,
            bodies: vec![body],
            later: Cow::Borrowed(b""),
            entered: None,
        })
    }

    pub fn is_loop(&self) -> bool {
        matches!(self.shape, Shape::Loop | Shape::DoWhile)
    }

    pub fn takes_break(&self) -> bool {
        self.is_loop() || self.shape == Shape::Switch
    }

    fn write(&self, layout: &mut Layout) {
        let phrase = |it: &Option<Phrase>| it.as_ref().map_or_else(Vec::new, |it| it.text.clone());
        for text in [&self.head[0][..], &phrase(&self.first), &self.head[1], &phrase(&self.test), &self.head[2]] {
            layout.push(text);
        }
        self.bodies[0].write(layout, self.indentation);
        layout.push(&self.later);
        self.bodies[1..].iter().for_each(|body| body.write(layout, self.indentation));
    }
}

impl<'a> Item<'a> {
    pub fn on_new_line(node: Node<'a>) -> Item<'a> {
        Item { lead: Lead::NewLine, node, trail: b"", end: 0 }
    }

    pub fn following(node: Node<'a>) -> Item<'a> {
        Item { lead: Lead::AsBefore, ..Item::on_new_line(node) }
    }

    pub fn bodies(&self) -> &[Body<'a>] {
        if let Node::Compound(compound) = &self.node { &compound.bodies } else { &[] }
    }

    /// Whether the test holds of it or of any item within it.
    pub fn any(&self, test: &impl Fn(&Node) -> bool) -> bool {
        test(&self.node) || self.bodies().iter().flat_map(|body| &body.items).any(|item| item.any(test))
    }

    pub fn is_passive(&self) -> bool {
        matches!(self.node, Node::Label(..) | Node::Case(..) | Node::Plain(_, Traits { is_passive: true, .. }))
    }

    pub fn has_entrance(&self) -> bool {
        self.any(&|node| {
            matches!(node, Node::Label(..) | Node::Case(..) | Node::Plain(_, Traits { has_entrance: true, .. }))
        })
    }

    /// Where the last old text within it ends.
    pub fn last_offset(&self) -> usize {
        self.bodies().iter().flat_map(|body| &body.items).map(Item::last_offset).fold(self.end, usize::max)
    }

    pub fn jumps(&self) -> Jumps {
        match &self.node {
            Node::Plain(_, traits) => traits.jumps,
            Node::Declaration(declaration) => declaration.jumps,
            Node::Compound(compound) if !compound.is_loop() => {
                let inner = jumps(compound.bodies.iter().flat_map(|body| &body.items));
                Jumps { breaks: inner.breaks && !compound.takes_break(), ..inner }
            }
            _ => Jumps::default(),
        }
    }

    pub fn has_comments(&self) -> bool {
        !self.trail.is_empty() || matches!(&self.lead, Lead::Written(lead) if !lead.trim_ascii().is_empty())
    }

    /// If it starts a line, gives it this indentation.
    pub fn align(&mut self, indentation: &[u8]) {
        if let Lead::Written(lead) = &mut self.lead
            && let line = crate::text::line_start(lead, lead.len())
            && line > 0
            && lead[line..].trim_ascii().is_empty()
        {
            *lead = [&lead[..line], indentation].concat().into();
        }
    }

    fn text(&self) -> Option<&[u8]> {
        match &self.node {
            Node::Plain(text, _) | Node::Goto(_, text) | Node::Label(_, text) | Node::Case(text, _) => Some(text),
            Node::Declaration(declaration) => Some(&declaration.text),
            Node::Resume | Node::Compound(_) => None,
        }
    }

    fn starts_line(&self) -> bool {
        match &self.lead {
            Lead::Written(lead) => lead.contains(&b'\n'),
            other => matches!(other, Lead::NewLine),
        }
    }
}

pub(super) fn jumps<'i, 'a: 'i>(items: impl IntoIterator<Item = &'i Item<'a>>) -> Jumps {
    items.into_iter().map(Item::jumps).fold(Jumps::default(), Jumps::or)
}

impl<'a> Body<'a> {
    pub fn new(items: Vec<Item<'a>>, indentation: &'a [u8]) -> Self {
        Body { braces: Braces::New, items, indentation, is_transparent: false }
    }

    /// `outer` is the indentation of the statement that it belongs to.
    pub fn write(&self, layout: &mut Layout, outer: &[u8]) {
        match (&self.braces, &self.items[..]) {
            (Braces::Written(open, close), _) => {
                layout.trivia(open);
                self.write_items(layout);
                layout.trivia(close);
            }
            (Braces::Absent, [only]) if only.text().is_none_or(|text| !text.is_empty()) => self.write_items(layout),
            (braces, items) => {
                let is_tall = items.iter().any(Item::starts_line);
                layout.space();
                layout.open(matches!(braces, Braces::New) || self.indentation.len() <= outer.len());
                self.write_items(layout);
                layout.close(is_tall.then_some(outer));
            }
        }
    }

    fn write_items(&self, layout: &mut Layout) {
        let (mut is_labeled, mut was_on_new_line) = (false, false);
        // Whether the item before started a line, and was removed.
        let mut needs_line = matches!(self.braces, Braces::New);
        for item in &self.items {
            let is_empty = item.text().is_some_and(<[u8]>::is_empty);
            if is_labeled && matches!(item.node, Node::Declaration(_)) {
                layout.push(";");
            }
            let on_new_line =
                needs_line || item.starts_line() || was_on_new_line && matches!(item.lead, Lead::AsBefore);
            let written = if let Lead::Written(lead) = &item.lead { &lead[..] } else { b" " };
            if is_empty && item.trail.is_empty() {
                layout.trivia(written.trim_ascii_end());
            } else if on_new_line && !written.contains(&b'\n') {
                layout.line(self.indentation);
                layout.push(written.trim_ascii_start());
            } else {
                layout.push(written);
            }
            match &item.node {
                Node::Compound(compound) => compound.write(layout),
                _ => layout.trivia(item.text().unwrap_or_default()),
            }
            layout.trivia(if is_empty { item.trail.trim_ascii_start() } else { item.trail });
            (was_on_new_line, needs_line) = (on_new_line, is_empty && on_new_line);
            is_labeled = match &item.node {
                Node::Plain(_, traits) => traits.ends_in_label || is_labeled && (is_empty || traits.is_passive),
                node => matches!(node, Node::Label(..) | Node::Case(..)),
            };
        }
        if is_labeled && !self.is_transparent {
            layout.push(";");
        }
    }
}
