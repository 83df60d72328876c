//! What a new block around a declaration would do to its names and objects, and how to move it out of the way.

use std::borrow::Cow;

use pefacts_frontend::Kind;
use pefacts_frontend::tree::{ExprKind, Initializer, Local, Run, Statement, StatementKind};
use pefacts_ir::TypeKind;
use rustc_hash::FxHashMap;

use super::tree::Text;
use crate::code::{Code, Meaning};
use crate::effects::Nodes;
use crate::jumps::Jumps;
use crate::passes::source::Source;
use crate::syntax::{Element, Form, NodeId};
use crate::text::{self, Bytes};

#[derive(Clone)]
pub(super) struct Declaration<'a> {
    pub text: Text<'a>,
    pub jumps: Jumps,
    /// The offset of the last place in its block that may refer to it.
    pub last_mention: usize,
    /// Whether it makes variables, as opposed to types and statics.
    pub is_automatic: bool,
    /// Whether something other than a name can tell when its objects end.
    pub has_lifetime: bool,
    /// Whether a jump back to before it ends its objects, as it does an array of variable length.
    pub ends_at_jump_back: bool,
    /// Whether running it on the way into its block cannot be noticed.
    pub is_harmless: bool,
    /// If it can stand earlier in its block: its text there, and the assignments that stay behind.
    pub moved: Option<(Vec<u8>, Vec<u8>)>,
}

struct Mention {
    offset: usize,
    /// The token that declares the variable which it refers to, if it is known to be one.
    variable: Option<u32>,
}

pub(super) struct Declarations<'a> {
    source: &'a Source<'a>,
    code: &'a Code<'a>,
    /// Where each word stands other than as a member, in order, in any branch of an `#if`.
    mentions: FxHashMap<&'a [u8], Vec<Mention>>,
    /// Whether a jump may lead back to a declaration.
    may_repeat: bool,
}

impl<'a> Declarations<'a> {
    pub fn new(source: &'a Source<'a>, may_repeat: bool) -> Self {
        let (code, run) = (source.code, source.code[source.body].run);
        let mut variables: FxHashMap<u32, u32> =
            code.tree.locals.values().map(|it| (it.run.start, it.run.start)).collect();
        variables.extend(code.tree.expressions.values().filter_map(|expr| match expr.kind {
            ExprKind::Local(local) if !expr.is_implicit => Some((expr.run.start, code.tree.locals[local].run.start)),
            _ => None,
        }));
        let mut mentions: FxHashMap<&[u8], Vec<Mention>> = FxHashMap::default();
        let is_member = |previous: Kind| matches!(previous, Kind::Dot | Kind::Arrow);
        for token in
            (run.start..run.end).filter(|&it| code.kind(it) == Kind::Identifier && !is_member(code.kind(it - 1)))
        {
            let offset = code.unit.around(Run { start: token, end: token + 1 }).start;
            mentions
                .entry(code.spelling(token))
                .or_default()
                .push(Mention { offset, variable: variables.get(&token).copied() });
        }
        let written: Vec<_> = text::tokens(source.text, code.unit.around(run).bytes()).collect();
        for pair in written.windows(2).filter(|pair| pair[1].kind == Kind::Identifier && !is_member(pair[0].kind)) {
            mentions
                .entry(&source.text[pair[1].range()])
                .or_default()
                .push(Mention { offset: pair[1].start as usize, variable: None });
        }
        for all in mentions.values_mut() {
            all.sort_by_key(|mention| mention.offset);
            all.dedup_by(|later, first| later.offset == first.offset && later.variable.is_none());
        }
        Declarations { source, code, mentions, may_repeat }
    }

    /// Whether the statement may store the address of a compound literal.
    pub fn keeps_literal(&self, node: NodeId) -> bool {
        let code = self.code;
        let is_addressed = |inner: NodeId| {
            let Some(literal) = code.expr(inner).filter(|it| matches!(it.kind, ExprKind::Literal { .. })) else {
                return false;
            };
            let outer = code[code[code.parenthesized(inner)].parent].form;
            matches!(outer, Form::Prefix(Kind::Ampersand) | Form::Member)
                || matches!(code.unit.types.kind(literal.ty), TypeKind::Array { .. })
        };
        code.subtree(node).any(is_addressed)
    }

    pub fn is_harmless(&self, node: NodeId) -> bool {
        let code = self.code;
        let Meaning::Parts(parts) = code[node].meaning else { return false };
        let is_inert = |inner: NodeId| {
            let form = code[inner].form;
            code.constant(inner).is_some()
                || form.is_expression()
                    && !form.assigns()
                    && !code.reads_memory(inner)
                    && code.private_local(inner).is_none()
        };
        let is_plain = |part: &Statement| {
            !matches!(
                part.kind,
                StatementKind::DeclareDynamic { .. } | StatementKind::Cleanup(_) | StatementKind::Expression(_)
            )
        };
        parts.iter().all(is_plain) && code.evaluated(node + 1..code[node].end).all(is_inert)
    }

    /// If the node declares one number or pointer with a value that takes running, that value.
    pub fn sole_initializer(&self, node: NodeId) -> Option<NodeId> {
        let code = self.code;
        let Meaning::Parts([Statement { kind: StatementKind::Declare { local, .. }, run }]) = code[node].meaning else {
            return None;
        };
        let is_value =
            |&value: &NodeId| code[value].run.end == run.end && code.kind(code[value].run.start - 1) == Kind::Assign;
        code.unit
            .types
            .scalar(code.tree.locals[*local].ty)
            .filter(|_| !code.infers_type(node) && !self.is_harmless(node))?;
        code.children(node).find(is_value).filter(|&value| self.source.bytes(value).is_some())
    }

    /// `nodes` are a declaration, or the statements of a macro that has one.
    pub fn read(&self, nodes: Nodes, text: Text<'a>, jumps: Jumps) -> Declaration<'a> {
        let (code, node) = (self.code, nodes.start);
        let owner = code[node].parent;
        let items: Vec<NodeId> = code.siblings(nodes).collect();
        let parts =
            || items.iter().flat_map(|&item| if let Meaning::Parts(parts) = code[item].meaning { parts } else { &[] });
        let locals: Vec<&Local> = parts()
            .filter_map(|part| match part.kind {
                StatementKind::Declare { local, .. } | StatementKind::DeclareDynamic { local, .. } => {
                    Some(&code.tree.locals[local])
                }
                _ => None,
            })
            .collect();
        let names: Vec<&[u8]> = items.iter().flat_map(|&item| code.declared_names(item)).collect();
        let (block, start) = (code.unit.around(code[owner].run), code.unit.around(code[node].run).start);
        let mentions = || {
            names
                .iter()
                .filter_map(|name| self.mentions.get(name))
                .flatten()
                .filter(|it| block.bytes().contains(&it.offset))
        };
        let hides_outer =
            mentions().any(|it| it.offset < start && it.variable.is_none_or(|token| token < code[owner].run.start));
        let is_reachable =
            |local: &&Local| local.is_addressed || local.is_dynamic || code.unit.types.is_aggregate(local.ty);
        let keeps_literal = items.iter().any(|&item| self.keeps_literal(item));
        let is_single = items.len() == 1;
        Declaration {
            jumps,
            last_mention: mentions().map(|it| it.offset).max().unwrap_or(0),
            is_automatic: !locals.is_empty(),
            has_lifetime: keeps_literal || locals.iter().any(is_reachable),
            ends_at_jump_back: !keeps_literal
                && locals.iter().any(|local| local.is_dynamic)
                && locals.iter().all(|local| local.is_dynamic || !is_reachable(local)),
            is_harmless: is_single && self.is_harmless(node),
            moved: if is_single && !hides_outer && !keeps_literal { self.moved(node, &text) } else { None },
            text,
        }
    }

    fn moved(&self, node: NodeId, text: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
        let (source, code, types) = (self.source, self.code, self.code.unit.types);
        let Meaning::Parts(parts) = code[node].meaning else { return None };
        let mentions_variable =
            |mut nodes: Nodes| nodes.any(|it| code.expr(it).is_some_and(|it| matches!(it.kind, ExprKind::Local(_))));
        let initialized = || {
            parts.iter().filter_map(|part| match &part.kind {
                StatementKind::Declare { local, initializer: Some(initializer) } => {
                    Some((part, &code.tree.locals[*local], initializer))
                }
                _ => None,
            })
        };
        // Run only once, it does what it did each time, unless a jump leads back to it and the variable has changed.
        let is_constant = initialized().all(|(_, local, _)| !self.may_repeat || types.qualifiers(local.ty).is_const);
        if self.is_harmless(node) && is_constant && text::is_balanced(text) && !mentions_variable(code.subtree(node)) {
            return Some((text.to_vec(), Vec::new()));
        }
        if !parts.iter().all(|part| matches!(part.kind, StatementKind::Declare { .. })) || text::has_directive(text) {
            return None;
        }
        let own_tokens: Vec<u32> = code
            .elements(node)
            .iter()
            .filter_map(|it| if let Element::Token(token) = it { Some(*token) } else { None })
            .collect();
        if own_tokens
            .iter()
            .any(|&token| matches!(code.kind(token), Kind::Typeof | Kind::AutoType | Kind::Auto | Kind::Constexpr))
        {
            return None;
        }
        // Each with the text that takes its place.
        let (mut cuts, mut assignments) = (Vec::<(Bytes, String)>::new(), Vec::new());
        let has_star = own_tokens.iter().any(|&token| code.kind(token) == Kind::Star);
        for (part, local, initializer) in initialized() {
            let equals =
                *own_tokens.iter().find(|&&token| token > local.run.start && code.kind(token) == Kind::Assign)?;
            let (sign, value) = (source.token(equals)?, source.bytes_of(Run { start: equals + 1, end: part.run.end })?);
            let qualifiers = types.qualifiers(local.ty);
            if qualifiers.is_const {
                let mut before_name =
                    (code[node].run.start..local.run.start).rev().take_while(|&token| code.kind(token) != Kind::Star);
                let keyword = before_name.find(|&token| code.kind(token) == Kind::Const);
                let keyword = source.token(keyword.filter(|_| parts.len() == 1 || !has_star)?)?;
                cuts.push((keyword.start..keyword.end + usize::from(source.text[keyword.end] == b' '), String::new()));
            }
            let blanks = source.text[..sign.start].iter().rev().take_while(|&&byte| byte == b' ').count();
            cuts.push((sign.start - blanks..value.end, String::new()));
            let name = &source.text[source.token(local.run.start)?];
            let (value, has_braces) =
                (source.text[sign.end..value.end].trim_ascii_start(), code.kind(equals + 1) == Kind::LeftBrace);
            assignments.push(match (types.kind(local.ty), initializer) {
                _ if !source.is_assignable(source.innermost_element(types.unqualified(local.ty))) => return None,
                (TypeKind::Array { .. }, _) if qualifiers.is_volatile || !has_braces && !value.starts_with(b"\"") => {
                    return None;
                }
                (TypeKind::Array { .. }, _) => {
                    cuts.extend(self.implied_length(local)?);
                    array_assignment(name, value, types.size(local.ty)?)?
                }
                (_, Initializer::Value(_)) if !has_braces => [name, b" = ", value, b";"].concat(),
                _ => [name, b" = (", source.type_name(local.ty)?.trim_end().as_bytes(), b")", value, b";"].concat(),
            });
        }
        let is_cut = |child: NodeId| cuts.iter().any(|cut| cut.0.contains(&code.unit.around(code[child].run).start));
        if code.children(node).any(|child| !is_cut(child) && mentions_variable(code.subtree(child))) {
            return None;
        }
        cuts.sort_by_key(|cut| cut.0.start);
        cuts.dedup();
        let (bytes, mut kept) = (source.bytes(node)?, Vec::new());
        let rest = cuts.iter().fold(bytes.start, |position, (cut, new)| {
            kept.extend([&source.text[position..cut.start], new.as_bytes()].concat());
            cut.end
        });
        kept.extend(&source.text[rest..bytes.end]);
        Some((kept, assignments.join(&b' ')))
    }

    /// Where an array needs its length spelled out once its initializer is gone, if it does. `None` if it cannot be.
    fn implied_length(&self, array: &Local) -> Option<Option<(Bytes, String)>> {
        let (code, name) = (self.code, array.run.start);
        let &TypeKind::Array { length, .. } = code.unit.types.kind(array.ty) else { return None };
        match (code.kind(name + 1), code.kind(name + 2)) {
            (Kind::LeftBracket, Kind::RightBracket) => {
                Some(Some((self.source.token(name + 2)?, format!("{}]", length?))))
            }
            (Kind::LeftBracket, _) => Some(None),
            _ => None,
        }
    }
}

/// A statement that gives an array of this size the value of an initializer.
fn array_assignment(name: &[u8], initializer: &[u8], size: u64) -> Option<Vec<u8>> {
    /// A compound literal takes as much stack again.
    const MOST_BYTES: u64 = 4096;
    if text::spellings(initializer).all(|word| matches!(word, b"{" | b"}" | b"0" | b"\"\"")) {
        return Some([b"__builtin_memset(", name, b", 0, sizeof ", name, b");"].concat());
    }
    let braced = if initializer.starts_with(b"{") { initializer.to_vec() } else { [b"{", initializer, b"}"].concat() };
    (size <= MOST_BYTES).then(|| {
        [b"__builtin_memcpy(", name, b", (__typeof__(", name, b"))", &braced, b", sizeof ", name, b");"].concat()
    })
}

impl<'a> Declaration<'a> {
    /// What stands earlier once it has moved there.
    pub fn hoisted(&self, text: &[u8]) -> Declaration<'a> {
        let (moved, jumps) = (Some((text.to_vec(), Vec::new())), Jumps::default());
        Declaration { text: Cow::Owned(text.to_vec()), jumps, is_harmless: true, moved, ..*self }
    }
}
