//! C with variables in it: a pattern, or its replacement.

use std::ops::Deref;

use pefacts_frontend::{Constant, Kind};

use super::{Fault, grammar};
use crate::syntax::{Form, NodeId, Syntax};
use crate::text::{self, Bytes};

/// What a variable stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sort {
    Expression,
    /// Any number of a call's arguments.
    Arguments,
    Statement,
    Statements,
    Type,
    Name,
}

const SORTS: [(&str, Sort); 6] = [
    ("expr", Sort::Expression),
    ("expr*", Sort::Arguments),
    ("stmt", Sort::Statement),
    ("stmt*", Sort::Statements),
    ("type", Sort::Type),
    ("id", Sort::Name),
];

impl Sort {
    pub fn word(self) -> &'static str {
        SORTS.iter().find(|(_, sort)| *sort == self).map_or("", |(word, _)| word)
    }
}

/// An index into a rule's [`Variables`].
pub(super) type Variable = usize;

struct Declared {
    /// With its `$`.
    name: String,
    sort: Sort,
    is_fresh: bool,
    is_visible: bool,
}

#[derive(Default)]
pub(super) struct Variables(Vec<Declared>);

impl Variables {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn name(&self, variable: Variable) -> &str {
        &self.0[variable].name
    }

    pub fn sort(&self, variable: Variable) -> Sort {
        self.0[variable].sort
    }

    pub fn is_fresh(&self, variable: Variable) -> bool {
        self.0[variable].is_fresh
    }

    /// Ends the scope of this variable and of all later ones.
    pub fn hide_from(&mut self, first: Variable) {
        self.0[first..].iter_mut().for_each(|variable| variable.is_visible = false);
    }

    fn find(&self, name: &str) -> Option<Variable> {
        self.0.iter().position(|variable| variable.is_visible && variable.name == name)
    }

    /// The variable that these bytes name.
    pub fn bound(&self, text: &[u8], bytes: Bytes) -> Result<Variable, Fault> {
        let name = String::from_utf8_lossy(&text[bytes.clone()]);
        let visible = self.0.iter().filter(|it| it.is_visible).map(|it| it.name.as_str());
        self.find(&name)
            .ok_or_else(|| Fault::new(bytes, format!("`{name}` is not bound by the pattern")).suggest(&name, visible))
    }

    pub fn declare_fresh(&mut self, text: &[u8], bytes: Bytes) -> Result<(), Fault> {
        let name = String::from_utf8_lossy(&text[bytes.clone()]).into_owned();
        if !is_variable(name.as_bytes()) || self.find(&name).is_some() {
            return Err(Fault::new(bytes, "`fresh` takes variables that the rule has not used, such as `$tmp`"));
        }
        self.0.push(Declared { name, sort: Sort::Name, is_fresh: true, is_visible: true });
        Ok(())
    }
}

pub(super) fn is_variable(word: &[u8]) -> bool {
    matches!(word, [b'$', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..])
}

#[derive(Clone)]
pub(super) struct Token {
    pub kind: Kind,
    /// In the rule file. Those of a variable include its sort.
    pub bytes: Bytes,
    pub variable: Option<Variable>,
}

/// With `can_bind`, a variable that is new is declared.
pub(super) fn lex(text: &[u8], part: Bytes, variables: &mut Variables, can_bind: bool) -> Result<Vec<Token>, Fault> {
    let mut tokens: Vec<Token> = Vec::new();
    for lexeme in text::tokens(text, part.clone()) {
        let (mut bytes, word) = (lexeme.range(), &text[lexeme.range()]);
        if tokens.last().is_some_and(|last| last.bytes.end > bytes.start) {
            continue;
        }
        if !is_variable(word) {
            let kind = if lexeme.kind == Kind::Identifier { Kind::of_word(word) } else { lexeme.kind };
            tokens.push(Token { kind, bytes, variable: None });
            continue;
        }
        let name = String::from_utf8_lossy(word).into_owned();
        let known = variables.find(&name);
        let suffix = sort_word(&text[bytes.end..part.end]);
        let sort = SORTS.iter().find(|(word, _)| word.as_bytes() == suffix).map(|&(_, sort)| sort);
        let with_sort = bytes.start..bytes.end + suffix.len() + usize::from(!suffix.is_empty());
        let variable = match (known, sort) {
            (Some(known), Some(sort)) if variables.sort(known) != sort => {
                return Err(Fault::new(
                    with_sort,
                    format!("`{name}` is already of the kind `{}`", variables.sort(known).word()),
                ));
            }
            (None, Some(sort)) if can_bind => {
                variables.0.push(Declared { name, sort, is_fresh: false, is_visible: true });
                variables.len() - 1
            }
            (None, None) if can_bind => {
                let (kinds, given) = (SORTS.map(|(word, _)| word), String::from_utf8_lossy(suffix));
                let fault = match suffix {
                    [] => {
                        Fault::new(bytes, format!("`{name}` needs a kind where it is first used, as in `{name}:expr`"))
                    }
                    _ => Fault::new(with_sort, format!("`{given}` is not a kind of variable")),
                };
                return Err(fault.help(format!("the kinds are {}", kinds.join(", "))));
            }
            _ => variables.bound(text, bytes.clone())?,
        };
        if sort.is_some() {
            bytes = with_sort;
        }
        tokens.push(Token { kind: Kind::Identifier, bytes, variable: Some(variable) });
    }
    Ok(tokens)
}

/// The word after a `:` that starts `rest`. A `*` belongs to `expr` only where it cannot multiply.
fn sort_word(rest: &[u8]) -> &[u8] {
    let Some(rest) = rest.strip_prefix(b":") else { return b"" };
    let (word, after) = rest.split_at(rest.iter().take_while(|it| it.is_ascii_alphanumeric() || **it == b'_').count());
    let repeats = after.strip_prefix(b"*").is_some_and(|after| {
        word == b"stmt" || word == b"expr" && matches!(after.trim_ascii_start(), [b')' | b',', ..])
    });
    &rest[..word.len() + usize::from(repeats)]
}

pub(super) struct Pattern {
    /// Its part of the rule file, from the start of its first line.
    text: Vec<u8>,
    /// Their bytes are those of `text`.
    pub tokens: Vec<Token>,
    syntax: Syntax<()>,
    /// By node, if it is a literal or its negation.
    constants: Vec<Option<Constant>>,
}

impl Deref for Pattern {
    type Target = Syntax<()>;

    fn deref(&self) -> &Syntax<()> {
        &self.syntax
    }
}

impl Pattern {
    pub fn parse(text: &[u8], tokens: &[Token], variables: &Variables) -> Result<Pattern, Fault> {
        let syntax = Syntax::new(grammar::runs(text, tokens, variables)?, |token| tokens[token as usize].kind);
        let start = tokens.first().map_or(0, |first| text::line_start(text, first.bytes.start));
        let text = text[start..tokens.last().map_or(0, |last| last.bytes.end)].to_vec();
        let moved = |token: &Token| Token { bytes: token.bytes.start - start..token.bytes.end - start, ..*token };
        let mut pattern = Pattern { text, tokens: tokens.iter().map(moved).collect(), syntax, constants: Vec::new() };
        pattern.constants = (0..pattern.len()).map(|node| pattern.read_constant(node)).collect();
        Ok(pattern)
    }

    fn read_constant(&self, node: NodeId) -> Option<Constant> {
        let first = self[node].run.start;
        match self[node].form {
            Form::Atom if matches!(self.kind(first), Kind::Number | Kind::Character) => {
                Constant::read(self.spelling(first))
            }
            Form::Prefix(Kind::Minus) => match self.read_constant(node + 1)? {
                Constant::Integer { value, is_unsigned: false, longs } => {
                    Some(Constant::Integer { value: -value, is_unsigned: false, longs })
                }
                _ => None,
            },
            _ => None,
        }
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    pub fn kind(&self, token: u32) -> Kind {
        self.tokens[token as usize].kind
    }

    pub fn spelling(&self, token: u32) -> &[u8] {
        &self.text[self.tokens[token as usize].bytes.clone()]
    }

    pub fn variable(&self, token: u32) -> Option<Variable> {
        self.tokens[token as usize].variable
    }

    /// The variable that is all of the node.
    pub fn hole(&self, node: NodeId) -> Option<Variable> {
        let run = self[node].run;
        self.variable(run.start).filter(|_| run.end == run.start + 1)
    }

    /// The nodes that are just this variable.
    pub fn holes(&self, variable: Variable) -> impl Iterator<Item = NodeId> {
        (1..self.len()).filter(move |&node| self.hole(node) == Some(variable))
    }

    pub fn constant(&self, node: NodeId) -> Option<&Constant> {
        self.constants[self.bare(node)].as_ref()
    }

    /// Its one expression, or its statements.
    pub fn top_level(&self) -> impl Iterator<Item = NodeId> + Clone {
        self.children(0)
    }

    pub fn is_expression(&self) -> bool {
        self.top_level().next().is_some_and(|first| self[first].form.is_expression())
    }

    /// The name that the node is, or calls, which might be that of a macro.
    pub fn leading_name(&self, node: NodeId) -> Option<&[u8]> {
        let name = if self[node].form == Form::Call { node + 1 } else { node };
        let first = self[name].run.start;
        let is_name = self[name].form == Form::Atom && self.kind(first) == Kind::Identifier;
        (is_name && self[name].run.end == first + 1 && self.variable(first).is_none()).then(|| self.spelling(first))
    }
}
