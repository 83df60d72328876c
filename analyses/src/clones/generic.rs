//! Clones as specializations: members that differ only in constants and callees are one function with parameters.

use ascent::aggregators::min;
use cranelift_entity::EntityRef;
use pefacts_facts::{
    CloneArgumentRow, CloneGenericId, CloneGenericRow, CloneHoleRow, CloneMemberId, CloneMemberRow, CloneParameterKind,
    Clones, StatementId,
};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Code, Fragment, Statement, hash_of};

/// A token that a parameter could replace.
struct Hole<'a> {
    statement: Statement,
    token: u32,
    kind: CloneParameterKind,
    value: &'a [u8],
}

/// A member without its holes, and without the names of its variables.
struct Skeleton<'a> {
    hash: u64,
    holes: Vec<Hole<'a>>,
}

/// A token's role, as `wordings` has it, and its text.
type Spelled<'a> = (u8, &'a [u8]);

ascent::ascent! {
    struct Rules;
    /// `(hash, member)`: the hash is of the member's class and skeleton.
    relation skeleton(u64, CloneMemberId);
    /// `(member, hole, value)`
    relation fills(CloneMemberId, usize, u64);
    relation shared(u64);
    /// `(model, member)`
    relation specializes(CloneMemberId, CloneMemberId);
    /// `(model, hole)`
    relation varies(CloneMemberId, usize);

    shared(hash) <-- skeleton(hash, _);
    // CG1. The first member with a skeleton is the model of all.
    specializes(model, member) <-- shared(hash), agg model = min(it) in skeleton(hash, it), skeleton(hash, member);
    // CG2. A hole needs a parameter if some member fills it otherwise.
    varies(model, hole) <--
        specializes(model, member), fills(member, hole, value), fills(model, hole, usual), if value != usual;
}

pub fn add(code: &Code, tables: &mut Clones) {
    let members = &tables.clone_members;
    let skeletons: Vec<Skeleton> = members.par_iter().map(|member| skeleton(code, member)).collect();
    let mut counts = FxHashMap::<u64, usize>::default();
    skeletons.iter().for_each(|skeleton| *counts.entry(skeleton.hash).or_default() += 1);
    let mut rules = Rules::default();
    for (member, skeleton) in members.iter().zip(&skeletons).filter(|(_, skeleton)| counts[&skeleton.hash] > 1) {
        rules.skeleton.push((skeleton.hash, member.id));
        rules
            .fills
            .extend(skeleton.holes.iter().enumerate().map(|(index, hole)| (member.id, index, hash_of(hole.value))));
    }
    rules.run();
    rules.specializes.sort_unstable();
    rules.varies.sort_unstable();

    for varying in rules.varies.chunk_by(|a, b| a.0 == b.0) {
        let (generic, model) = (CloneGenericId::new(tables.clone_generics.len()), varying[0].0);
        tables.clone_generics.push(CloneGenericRow { id: generic, class: members[model.index()].class, model });
        let family = pefacts_facts::rows_of(&rules.specializes, model, |row| row.0);
        // Holes that agree in every member share a parameter.
        let mut parameters: FxHashMap<Vec<&[u8]>, u32> = FxHashMap::default();
        for &(_, index) in varying {
            let values = family.iter().map(|(_, member)| skeletons[member.index()].holes[index].value).collect();
            let next = parameters.len() as u32;
            let parameter = *parameters.entry(values).or_insert(next);
            let Hole { statement, token, kind, .. } = skeletons[model.index()].holes[index];
            let statement = StatementId::from_u32(statement);
            tables.clone_holes.push(CloneHoleRow { generic, statement, token, parameter, kind });
        }
        for (values, parameter) in parameters {
            let row = |(&(_, member), value): (_, &[u8])| CloneArgumentRow {
                generic,
                member,
                parameter,
                value: value.into(),
            };
            tables.clone_arguments.extend(family.iter().zip(values).map(row));
        }
    }
    tables.clone_arguments.sort_unstable();
}

fn skeleton<'a>(code: &Code<'a>, member: &CloneMemberRow) -> Skeleton<'a> {
    let fragment = Fragment { start: member.first_statement.as_u32(), end: member.last_statement.as_u32() + 1 };
    let own_name = code.is_function(fragment.start).then(|| code.name_index(fragment.start)).flatten();
    let mut skeleton = Skeleton { hash: hash_of(member.class), holes: Vec::new() };
    // A run cannot see where its variables were declared, and takes any plain name for one.
    let mut declared = FxHashSet::default();
    let mut variables = FxHashMap::default();
    for statement in fragment.statements() {
        let tokens: Vec<Spelled> = code.wording_row(statement).tokens().collect();
        let is_head = code.is_function(statement);
        let declares = is_head || is_declaration(&tokens);
        // Sizes of arrays and the like stand before a declaration's `=`, and must be constants.
        let first_value = match tokens.first().map(|token| token.1) {
            Some(b"case" | b"default" | b"enum" | b"asm" | b"__asm__" | b"_Static_assert" | b"static_assert") => None,
            _ if declares => tokens.iter().position(|token| token.1 == b"=").filter(|_| !is_head),
            _ => Some(0),
        };
        // Each member has its own copy of a static variable, so they cannot become one.
        if !is_head && tokens.iter().any(|token| token.1 == b"static") {
            skeleton.hash = hash_of((skeleton.hash, member.id));
        }
        skeleton.hash = hash_of((skeleton.hash, code[statement].depth - code[fragment.start].depth));
        for (index, &(_, text)) in tokens.iter().enumerate() {
            let kind = hole_kind(&tokens, index).filter(|_| first_value.is_some_and(|first| index >= first));
            let part = if is_head && own_name == Some(index) {
                0
            } else if let Some(kind) = kind.filter(|_| !declared.contains(text)) {
                skeleton.holes.push(Hole { statement, token: index as u32, kind, value: text });
                hash_of((kind, literal_type(tokens[index])))
            } else if is_variable(&tokens, index) {
                declared.extend((declares && is_declarator(&tokens, index)).then_some(text));
                let next = variables.len() as u64;
                let is_local = declared.contains(text) || !code.is_function(fragment.start);
                if is_local { *variables.entry(text).or_insert(next) } else { hash_of(text) }
            } else {
                hash_of(text)
            };
            skeleton.hash = hash_of((skeleton.hash, part));
        }
    }
    skeleton
}

/// Differs between literals that may have different types, since a parameter has one. Names all give the same.
fn literal_type((role, text): Spelled) -> u64 {
    let text = String::from_utf8_lossy(text).to_ascii_lowercase().replace("0x", "#");
    if role == b'q' {
        return hash_of(text.split_inclusive(['"', '\'']).next());
    }
    let digits = text.trim_end_matches(['u', 'l']);
    let suffix = &text[digits.len()..];
    let (digits, radix) = match digits.strip_prefix('#') {
        Some(digits) => (digits, 16),
        None => (digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    match u64::from_str_radix(digits, radix) {
        _ if role != b'd' => hash_of(("", 0u32, false)),
        Ok(value) if value <= i32::MAX as u64 => hash_of((suffix, 0u32, false)),
        Ok(value) => hash_of((suffix, value.ilog2().clamp(31, 32) + value.ilog2() / 63, radix == 10)),
        Err(_) => hash_of((suffix, text.ends_with('f'))),
    }
}

/// The token `distance` after the one at `index`.
fn neighbour<'a>(tokens: &[Spelled<'a>], index: usize, distance: isize) -> Spelled<'a> {
    index.checked_add_signed(distance).and_then(|index| tokens.get(index)).copied().unwrap_or((b'.', b""))
}

fn is_declaration(tokens: &[Spelled]) -> bool {
    let tokens = if let [(_, b"for"), _, rest @ ..] = tokens { rest } else { tokens };
    let mut rest = tokens.iter().skip(1).skip_while(|token| token.1 == b"*");
    match tokens.first() {
        Some((b't', _) | (_, b"const" | b"static" | b"register" | b"volatile" | b"struct" | b"union" | b"extern")) => {
            true
        }
        Some((b'n', _)) => rest.next().is_some_and(|token| matches!(token, (b'n' | b't', _) | (_, b"const"))),
        _ => false,
    }
}

/// Whether a name stands for a value, and not for a member, a tag or, as far as its neighbours show, a type.
fn is_value(tokens: &[Spelled], index: usize) -> bool {
    let [before, after, second] = [-1, 1, 2].map(|distance| neighbour(tokens, index, distance));
    let is_type = match (before.1, after, second) {
        (_, (b'n' | b't', _) | (_, b"const"), _) | (_, (_, b"*"), (_, b")" | b"*" | b"," | b"const")) => true,
        (b"" | b"const", (_, b"*"), _) => true,
        (b"(", (_, b")"), (role, _)) => role != b'.' || neighbour(tokens, index, -2).1 == b"sizeof",
        _ => false,
    };
    tokens[index].0 == b'n' && !is_type && !matches!(before.1, b"." | b"->" | b"struct" | b"union" | b"enum")
}

fn is_in_capitals(name: &[u8]) -> bool {
    name.len() > 1 && !name.iter().any(u8::is_ascii_lowercase)
}

fn is_variable(tokens: &[Spelled], index: usize) -> bool {
    is_value(tokens, index) && (!is_in_capitals(tokens[index].1) || is_declarator(tokens, index))
}

/// Whether a name of a declaration is one that it declares.
fn is_declarator(tokens: &[Spelled], index: usize) -> bool {
    let is_after_type =
        matches!(neighbour(tokens, index, -1), (b'n' | b't', _) | (_, b"*" | b"," | b"const" | b"restrict"));
    let is_initialized = tokens[..index].iter().rev().take(16).take_while(|it| it.1 != b",").any(|it| it.1 == b"=");
    is_after_type && !is_initialized && matches!(neighbour(tokens, index, 1).1, b"=" | b"," | b";" | b"[" | b")")
}

fn hole_kind(tokens: &[Spelled], index: usize) -> Option<CloneParameterKind> {
    let (role, text) = tokens[index];
    let [before, after] = [-1, 1].map(|distance| neighbour(tokens, index, distance));
    // A piece of a string that is joined from several is no value of its own.
    if matches!(before.0, b'n' | b'q') || matches!(after.0, b'n' | b'q') || before.1 == b"goto" {
        return None;
    }
    if before.1 == b"sizeof" || neighbour(tokens, index, -2).1 == b"sizeof" {
        return None;
    }
    match (role, after.1) {
        (b'd' | b'q', _) => Some(CloneParameterKind::Constant),
        _ if !is_value(tokens, index) => None,
        (_, b"(") => (!is_in_capitals(text)).then_some(CloneParameterKind::Callee),
        (_, b"=" | b"[" | b"." | b"->" | b"++" | b"--" | b"+=" | b"-=" | b"|=") => None,
        (_, b":") if index == 0 => None,
        _ => (is_in_capitals(text) && before.1 != b"&").then_some(CloneParameterKind::Constant),
    }
}
