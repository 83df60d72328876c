//! The statements as a forest, with hashes of their tokens.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::{Index, Range};

use cranelift_entity::EntityRef;
use pefacts_facts::{Statements, WordingRow};
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};

/// A row of `statements`. They are in source order, so all that a statement holds follows it directly.
pub type Statement = u32;

/// A function, or statements that follow each other in one block, with all that they hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fragment {
    pub start: Statement,
    pub end: Statement,
}

impl Fragment {
    pub fn statements(self) -> Range<Statement> {
        self.start..self.end
    }

    pub fn len(self) -> usize {
        self.statements().len()
    }

    pub fn middle(self) -> Statement {
        self.start.midpoint(self.end - 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// An identifier, or a type's keyword.
    Name,
    Literal,
    /// A long initializer.
    Table,
    Syntax,
}

#[derive(Clone, Copy)]
pub struct Token {
    pub hash: u64,
    pub role: Role,
}

impl Token {
    /// Its hash, were all names the same, and all literals.
    fn blind(self) -> u64 {
        if self.role == Role::Syntax { self.hash } else { self.role as u64 + 1 }
    }
}

pub struct Wording {
    pub tokens: Box<[Token]>,
    /// A hash of the tokens.
    pub text: u64,
    /// A hash of the tokens with names and literals blinded.
    pub shape: u64,
    /// A bit for each name, for a quick guess at how many two wordings share.
    pub names: u64,
    /// The hash of the first name that a parenthesis follows.
    pub callee: Option<u64>,
}

pub struct Node {
    wording: u32,
    pub depth: u32,
    pub function: Statement,
    pub parent: Option<Statement>,
    /// The statement before it in its block.
    pub previous: Option<Statement>,
    /// The first statement after all that it holds.
    pub end: Statement,
    /// A hash of the shapes of itself and all that it holds.
    pub tree_shape: u64,
    /// The same of their texts.
    pub tree_text: u64,
}

pub struct Code<'a> {
    pub rows: &'a Statements,
    wordings: Vec<Wording>,
    nodes: Vec<Node>,
    /// How many tokens come before each statement.
    offsets: Vec<u32>,
}

impl Index<Statement> for Code<'_> {
    type Output = Node;

    fn index(&self, statement: Statement) -> &Node {
        &self.nodes[statement as usize]
    }
}

pub fn hash_of(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

fn hash_of_all(values: impl Iterator<Item = u64>) -> u64 {
    let mut hasher = FxHasher::default();
    values.for_each(|value| hasher.write_u64(value));
    hasher.finish()
}

impl Wording {
    /// A hash of what renaming leaves alone: all tokens but the names that are not those of members.
    pub fn entry(&self) -> u64 {
        let selectors = [&b"."[..], b"->"].map(hash_of);
        let before = std::iter::once(0).chain(self.tokens.iter().map(|token| token.hash));
        let is_kept = |token: &Token, before| token.role != Role::Name || selectors.contains(&before);
        hash_of_all(
            self.tokens.iter().zip(before).map(|(it, before)| if is_kept(it, before) { it.hash } else { it.blind() }),
        )
    }

    fn new(row: &WordingRow) -> Wording {
        let token = |(letter, text)| {
            let role = match letter {
                b'n' | b't' => Role::Name,
                b'd' | b'q' => Role::Literal,
                b'i' => Role::Table,
                _ => Role::Syntax,
            };
            Token { hash: hash_of(text), role }
        };
        let tokens: Box<[Token]> = row.tokens().map(token).collect();
        let names = tokens.iter().filter(|token| token.role == Role::Name);
        let parenthesis = hash_of(&b"("[..]);
        let call = tokens.windows(2).find(|pair| pair[0].role == Role::Name && pair[1].hash == parenthesis);
        Wording {
            callee: call.map(|pair| pair[0].hash),
            text: hash_of(&row.text),
            shape: hash_of_all(tokens.iter().map(|token| token.blind())),
            names: names.fold(0, |bits, token| bits | 1 << (token.hash % 64)),
            tokens,
        }
    }
}

impl<'a> Code<'a> {
    pub fn new(rows: &'a Statements) -> Code<'a> {
        let wordings: Vec<Wording> = rows.wordings.par_iter().map(Wording::new).collect();
        let count = rows.statements.len() as Statement;
        let (mut nodes, mut offsets) = (Vec::<Node>::with_capacity(count as usize), vec![0]);
        let mut open: Vec<Statement> = Vec::new();
        for (statement, row) in (0..).zip(&rows.statements) {
            let mut previous = None;
            while let Some(closed) = open.pop_if(|last| rows.statements[*last as usize].depth >= row.depth) {
                nodes[closed as usize].end = statement;
                previous = Some(closed);
            }
            let wording = &wordings[row.wording.index()];
            nodes.push(Node {
                wording: row.wording.as_u32(),
                depth: open.len() as u32,
                function: open.first().copied().unwrap_or(statement),
                parent: open.last().copied(),
                previous: previous.filter(|_| !open.is_empty()),
                end: count,
                tree_shape: wording.shape,
                tree_text: wording.text,
            });
            offsets.push(offsets[statement as usize] + wording.tokens.len() as u32);
            open.push(statement);
        }
        for index in (0..nodes.len()).rev() {
            let Node { parent, tree_shape, tree_text, .. } = nodes[index];
            if let Some(parent) = parent.map(|parent| &mut nodes[parent as usize]) {
                parent.tree_shape = hash_of((parent.tree_shape, tree_shape));
                parent.tree_text = hash_of((parent.tree_text, tree_text));
            }
        }
        Code { rows, wordings, nodes, offsets }
    }

    pub fn wording(&self, statement: Statement) -> &Wording {
        &self.wordings[self[statement].wording as usize]
    }

    pub fn wording_row(&self, statement: Statement) -> &'a WordingRow {
        &self.rows.wordings[self[statement].wording as usize]
    }

    pub fn is_function(&self, statement: Statement) -> bool {
        self[statement].parent.is_none()
    }

    pub fn functions(&self) -> impl Iterator<Item = Fragment> {
        self.outermost(Fragment { start: 0, end: self.nodes.len() as Statement }).map(|start| self.tree(start))
    }

    /// A statement with all that it holds.
    pub fn tree(&self, start: Statement) -> Fragment {
        Fragment { start, end: self[start].end }
    }

    /// The statement after this one in its block.
    pub fn next(&self, statement: Statement) -> Option<Statement> {
        let Node { end, parent, .. } = self[statement];
        (end < self[parent?].end).then_some(end)
    }

    /// The statements of a fragment that no other of it holds.
    pub fn outermost(&self, fragment: Fragment) -> impl Iterator<Item = Statement> {
        let within = move |statement: Statement| (statement < fragment.end).then_some(statement);
        std::iter::successors(within(fragment.start), move |&statement| within(self[statement].end))
    }

    pub fn tokens(&self, fragment: Fragment) -> impl Iterator<Item = Token> {
        fragment.statements().flat_map(|statement| self.wording(statement).tokens.iter().copied())
    }

    /// In tokens.
    pub fn size(&self, fragment: Fragment) -> u32 {
        self.offsets[fragment.end as usize] - self.offsets[fragment.start as usize]
    }

    /// Each key that a statement of the fragment has, sorted, with the size of that statement.
    pub fn distinct(&self, fragment: Fragment, key: fn(&Wording) -> u64) -> Vec<(u64, usize)> {
        let wordings = fragment.statements().map(|statement| self.wording(statement));
        let mut keys: Vec<_> = wordings.map(|wording| (key(wording), wording.tokens.len())).collect();
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// The tokens that two fragments have in common.
    pub fn overlap(&self, a: Fragment, b: Fragment) -> u32 {
        let start = a.start.max(b.start);
        self.size(Fragment { start, end: a.end.min(b.end).max(start) })
    }

    pub fn is_case(&self, statement: Statement) -> bool {
        matches!(self.wording_row(statement).tokens().next(), Some((_, b"case" | b"default")))
    }

    /// `assert(p)`, or a project's own macro such as `lua_assert(p)`.
    pub fn is_assertion(&self, statement: Statement) -> bool {
        let first = self.wording_row(statement).tokens().next();
        first.is_some_and(|(_, name)| name.windows(6).any(|part| part.eq_ignore_ascii_case(b"assert")))
    }

    /// The line and column at which a fragment ends.
    pub fn end_of(&self, fragment: Fragment) -> (u32, u32) {
        let row = &self.rows.statements[self.outermost(fragment).last().unwrap_or(fragment.start) as usize];
        (row.end_line, row.end_column)
    }

    /// As in [`Code::end_of`], but a line such as `} else if (done) {` belongs to what follows.
    pub fn last_own_line(&self, fragment: Fragment) -> u32 {
        let (line, last) = (self.end_of(fragment).0, &self.rows.statements[fragment.end as usize - 1]);
        let next = self.rows.statements.get(fragment.end as usize);
        line - u32::from(last.end_line < line && next.is_some_and(|next| (next.file, next.line) == (last.file, line)))
    }

    pub fn line_count(&self, fragment: Fragment) -> u32 {
        self.end_of(fragment).0.saturating_sub(self.rows.statements[fragment.start as usize].line).saturating_add(1)
    }

    pub fn have_one_shape(&self, a: Fragment, b: Fragment) -> bool {
        let shapes = |fragment| self.outermost(fragment).map(|statement| self[statement].tree_shape);
        a.len() == b.len() && shapes(a).eq(shapes(b))
    }

    /// The index of a function's name among the tokens of its head. Macros around it are mostly in capitals.
    pub fn name_index(&self, function: Statement) -> Option<usize> {
        let tokens: Vec<(u8, &[u8])> = self.wording_row(function).tokens().collect();
        let text = |index: usize| tokens.get(index).map_or(&b""[..], |token| token.1);
        let is_called = |&index: &usize| {
            tokens[index].0 == b'n'
                && matches!([1, 2].map(|it| text(index + it)), [b"(", _] | [b")", b"("])
                && !matches!(text(index + 2), b"*")
        };
        let mut called = (0..tokens.len()).filter(is_called);
        called.clone().find(|&index| text(index).iter().any(u8::is_ascii_lowercase)).or_else(|| called.next_back())
    }

    /// A hash of a function's tokens apart from its own name, or of all tokens of another fragment.
    pub fn exact_hash(&self, fragment: Fragment) -> u64 {
        let name = self.is_function(fragment.start).then(|| self.name_index(fragment.start)).flatten();
        let name = name.map(|index| self.wording(fragment.start).tokens[index].hash);
        hash_of_all(self.tokens(fragment).map(|token| if Some(token.hash) == name { 1 } else { token.hash }))
    }
}

/// A hash that stays the same if literals change and names are replaced one for one. `seen` is scratch space.
pub fn renaming_hash(tokens: impl Iterator<Item = Token>, seen: &mut FxHashMap<u64, u64>) -> u64 {
    seen.clear();
    hash_of_all(tokens.map(|token| {
        let number = seen.len() as u64 + 4;
        if token.role == Role::Name { *seen.entry(token.hash).or_insert(number) } else { token.blind() }
    }))
}
