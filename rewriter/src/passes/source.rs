//! A function's nodes as the text that was written for them, outside macro arguments.

use pefacts_frontend::tree::{ExprKind, FunctionTree, Run, StatementKind};
use pefacts_frontend::{Kind, Provenance};
use pefacts_ir::{FileId, TypeId, TypeKind};

use crate::code::{Code, Meaning};
use crate::effects::Nodes;
use crate::jumps::Jumps;
use crate::syntax::{Element, Form, Level, NodeId};
use crate::text::{self, Bytes};

/// An expression as text.
#[derive(Clone)]
pub(super) struct Phrase {
    pub text: Vec<u8>,
    pub level: Level,
}

impl Phrase {
    pub fn name(name: impl Into<Vec<u8>>) -> Phrase {
        Phrase { text: name.into(), level: Level::Postfix }
    }

    /// With parentheses, if it needs them to stand at that level.
    pub fn at(&self, level: Level) -> Vec<u8> {
        if self.level >= level { self.text.clone() } else { [b"(", &self.text[..], b")"].concat() }
    }

    pub fn negated(&self) -> Phrase {
        Phrase { text: [b"!", &self.at(Level::Cast)[..]].concat(), level: Level::Unary }
    }
}

/// The parts of an `if`, a loop or a `switch`.
pub(super) struct Clauses {
    /// The statement that starts a `for`.
    pub first: Option<NodeId>,
    pub test: Option<NodeId>,
    pub step: Option<NodeId>,
    pub bodies: Vec<NodeId>,
}

pub(super) struct Source<'a> {
    pub code: &'a Code<'a>,
    pub function: &'a FunctionTree,
    pub body: NodeId,
    pub file: FileId,
    /// Of the whole file.
    pub text: &'a [u8],
}

impl<'a> Source<'a> {
    pub fn new(code: &'a Code<'a>, function: &'a FunctionTree, body: NodeId) -> Self {
        let file = code.unit.around(code[body].run).file;
        Source { code, function, body, file, text: code.unit.file_text(file) }
    }

    pub fn bytes_of(&self, run: Run) -> Option<Bytes> {
        self.code.unit.written(run).filter(|region| region.file == self.file).map(|region| region.bytes())
    }

    pub fn bytes(&self, node: NodeId) -> Option<Bytes> {
        self.bytes_of(self.code[node].run)
    }

    pub fn token(&self, token: u32) -> Option<Bytes> {
        self.bytes_of(Run { start: token, end: token + 1 }).filter(|_| self.code.provenance(token) == Provenance::File)
    }

    pub fn phrase(&self, node: NodeId) -> Option<Phrase> {
        Some(Phrase { text: self.text[self.bytes(node)?].to_vec(), level: self.code.level(node) })
    }

    /// The node without those of its parentheses that are written around it.
    pub fn innermost_written(&self, node: NodeId) -> NodeId {
        (node..=self.code.bare(node))
            .take_while(|&inner| inner == node || self.is_own(inner - 1))
            .last()
            .unwrap_or(node)
    }

    /// Whether the node's own tokens are written in the file, apart from the names of types.
    pub fn is_own(&self, node: NodeId) -> bool {
        let code = self.code;
        let is_written = |element: &Element| match *element {
            Element::Token(token) => self.token(token).is_some() || code[node].form == Form::Cast,
            Element::Child(child) => code[node].form == Form::Block || self.bytes(child).is_some(),
        };
        self.bytes(node).is_some() && code.elements(node).iter().all(is_written)
    }

    /// The items of a block, joined where one use of a macro runs over several. Those of other files are left out.
    pub fn groups(&self, block: NodeId) -> Option<Vec<(Nodes, Bytes)>> {
        let (code, mut groups, mut first) = (self.code, Vec::new(), None);
        let is_here = |&item: &NodeId| code.unit.around(code[item].run).file == self.file;
        for item in code.children(block).filter(is_here) {
            let start: NodeId = *first.get_or_insert(item);
            if let Some(bytes) = self.bytes_of(Run { start: code[start].run.start, end: code[item].run.end }) {
                groups.push((start..code[item].end, bytes));
                first = None;
            }
        }
        let is_in_order = groups.windows(2).all(|pair| pair[0].1.end <= pair[1].1.start);
        (first.is_none() && is_in_order).then_some(groups)
    }

    pub fn clauses(&self, node: NodeId) -> Option<Clauses> {
        let code = self.code;
        let (heads, mut bodies): (Vec<_>, Vec<_>) = code.children(node).partition(|&it| code[it].form.is_expression());
        let (has_test, has_step) = match code[node].meaning {
            Meaning::Statement(StatementKind::Loop { condition, step, .. }) => (condition.is_some(), step.is_some()),
            Meaning::Statement(StatementKind::If { .. } | StatementKind::Switch { .. }) => (true, false),
            _ => return None,
        };
        let first = (code[node].form == Form::Statement(Kind::For)).then(|| bodies.remove(0));
        let (test, step) = (heads.first().copied().filter(|_| has_test), heads.last().copied().filter(|_| has_step));
        (heads.len() == usize::from(has_test) + usize::from(has_step)).then_some(Clauses { first, test, step, bodies })
    }

    /// The jumps that another configuration may find in this text within that node.
    pub fn inactive_jumps(&self, bytes: Bytes, within: NodeId) -> Jumps {
        let (code, written) = (self.code, &self.text[bytes]);
        let has = |word: &[u8]| text::has_directive(written) && text::spellings(written).any(|it| it == word);
        let around = || std::iter::once(within).chain(code.ancestors(within)).map(|node| code[node].form);
        Jumps {
            breaks: has(b"break") && around().any(|form| form.is_loop() || form == Form::Statement(Kind::Switch)),
            continues: has(b"continue") && around().any(Form::is_loop),
        }
    }

    /// Whether the nodes make an object that lives only as long as the block around them.
    pub fn has_compound_literal(&self, mut nodes: Nodes) -> bool {
        nodes.any(|node| self.code.expr(node).is_some_and(|expr| matches!(expr.kind, ExprKind::Literal { .. })))
    }

    /// Whether a `#pragma` may be about the statement.
    pub fn follows_pragma(&self, node: NodeId) -> bool {
        let first = self.code[node].run.start;
        self.code.unit.reading.has_pragma(first, first)
    }

    /// The type of a variable that can be assigned a value of type `ty`, as it stands before a name.
    pub fn type_name(&self, ty: TypeId) -> Option<String> {
        let (types, reading) = (self.code.unit.types, self.code.unit.reading);
        let is_hidden = |word: &[u8]| {
            self.code.tree.locals.values().any(|it| it.name.as_ref().is_some_and(|it| it.as_bytes() == word))
        };
        let spelled = |ty: TypeId| {
            let name = types.display(ty);
            let words: Vec<&[u8]> = text::spellings(name.as_bytes()).collect();
            let is_known = |(index, &word): (usize, &&[u8])| {
                let is_tag = index > 0 && matches!(words[index - 1], b"struct" | b"union" | b"enum");
                !matches!(word[0], b'a'..=b'z' | b'A'..=b'Z' | b'_')
                    || reading.mentions(word) && (is_tag || !is_hidden(word))
            };
            // The front end's own names, and the lengths of variable arrays, cannot be spelled.
            let is_c =
                !name.contains('<') && !name.contains("[]") && name.matches('[').count() <= name.matches(")[").count();
            (is_c && words.iter().enumerate().all(is_known)).then(|| match name.as_bytes() {
                _ if name.contains('(') => format!("__typeof__({name}) "),
                [.., b'*'] => name.clone(),
                _ => format!("{name} "),
            })
        };
        let is_number = matches!(types.kind(ty), TypeKind::Int(_) | TypeKind::Float(_));
        let fallback = || spelled(types.canonical(ty)).filter(|_| is_number);
        spelled(types.unqualified(ty)).or_else(fallback).filter(|_| self.is_assignable(types.unqualified(ty)))
    }

    /// The type itself, unless it is an array.
    pub fn innermost_element(&self, mut ty: TypeId) -> TypeId {
        while let TypeKind::Array { element, .. } = *self.code.unit.types.kind(ty) {
            ty = element;
        }
        ty
    }

    pub fn is_assignable(&self, ty: TypeId) -> bool {
        let types = self.code.unit.types;
        let is_fixed = |ty| !self.is_assignable(self.innermost_element(ty));
        !matches!(types.kind(ty), TypeKind::Array { .. } | TypeKind::Function(_) | TypeKind::Void)
            && !types.qualifiers(ty).is_const
            && !types.fields(ty).iter().any(|field| is_fixed(field.ty))
    }

    pub fn indentation(&self, offset: usize) -> &'a [u8] {
        text::indentation(self.text, offset)
    }
}
