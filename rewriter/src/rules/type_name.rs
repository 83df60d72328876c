//! The type in `type($x, TYPE)`.

use std::collections::BTreeSet;

use pefacts_frontend::Kind;
use pefacts_ir::{TypeId, TypeKind, Types};

use super::Fault;
use crate::text::{self, Bytes};
use crate::unit::Unit;

pub(super) struct TypeName {
    words: Vec<String>,
    /// What the program must declare, as `size_t` or `struct node`, and where in the rule file that stands.
    needs: Vec<(String, Bytes)>,
}

impl TypeName {
    pub fn parse(text: &[u8], bytes: Bytes) -> Result<TypeName, Fault> {
        let (mut needs, mut tokens) = (Vec::new(), text::tokens(text, bytes.clone()).map(|token| token.range()));
        let word = |bytes: Bytes| String::from_utf8_lossy(&text[bytes]).into_owned();
        let is_name = |bytes: &Bytes| {
            text::tokens(text, bytes.clone()).all(|token| token.kind == Kind::Identifier)
                && Kind::of_word(&text[bytes.clone()]) == Kind::Identifier
        };
        while let Some(token) = tokens.next() {
            match &text[token.clone()] {
                b"struct" | b"union" | b"enum" => {
                    let Some(tag) = tokens.next().filter(is_name) else {
                        return Err(Fault::new(token.clone(), format!("`{}` needs a tag", word(token))));
                    };
                    needs.push((format!("{} {}", word(token.clone()), word(tag.clone())), token.start..tag.end));
                }
                spelling if spelling != b"bool" && is_name(&token) => needs.push((word(token.clone()), token)),
                _ => {}
            }
        }
        Ok(TypeName { words: words(&text[bytes]), needs })
    }

    /// Whether it names the type, by any of its typedef names.
    pub fn names(&self, types: &Types, ty: TypeId) -> bool {
        is_named(types, ty, &self.words)
    }

    /// The names in it that only a system header has. Its declarations that no code uses are not read, so those may
    /// well be types.
    pub fn system_names(&self, unit: &Unit) -> Vec<String> {
        let reading = unit.reading;
        let runs = || reading.unit.declarations.iter().map(|it| it.run()).filter(|&run| unit.is_users(run));
        let is_systems = |name: &&String| {
            let word = name.rsplit(' ').next().unwrap_or(name).as_bytes();
            reading.mentions(word)
                && runs().all(|run| !reading.is_macro(word, run.start))
                && runs().flat_map(|run| run.start..run.end).all(|token| reading.spelling(token) != word)
        };
        self.needs.iter().map(|(name, _)| name).filter(is_systems).cloned().collect()
    }

    /// A fault for each name in it that is not among the `declared`.
    pub fn unknown_names<'a>(&'a self, declared: &'a BTreeSet<String>) -> impl Iterator<Item = Fault> + 'a {
        const BASIC: [&str; 10] =
            ["void", "bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double"];
        self.needs.iter().filter(|(name, _)| !declared.contains(name)).map(|(name, bytes)| {
            Fault::new(bytes.clone(), format!("no input declares the type `{name}`, so nothing has it"))
                .help("a type is named by keywords, a typedef or a tag, and not by a macro")
                .suggest(name, declared.iter().map(String::as_str).chain(BASIC))
        })
    }
}

/// The typedef names and tags of a unit, in all its scopes.
pub(super) fn declared_types(types: &Types) -> Vec<String> {
    let sugar = types.spellings().filter_map(|spelling| match spelling {
        TypeKind::Typedef { name, .. } => Some(name.to_string()),
        TypeKind::Enum { tag: Some(tag), .. } => Some(format!("enum {tag}")),
        _ => None,
    });
    let records = types.records().map(|record| types.record(record)).filter_map(|record| {
        Some(format!("{} {}", if record.is_union { "union" } else { "struct" }, record.tag.as_ref()?))
    });
    sugar.chain(records).collect()
}

/// The words of a type's name, without qualifiers, in one spelling and order.
fn words(name: &[u8]) -> Vec<String> {
    let is_keyword = |word: &String| Kind::of_word(word.as_bytes()) != Kind::Identifier;
    let is_qualifier = |word: &&[u8]| matches!(Kind::of_word(word), Kind::Const | Kind::Volatile | Kind::Restrict);
    let spelled = text::spellings(name).filter(|word| !is_qualifier(word));
    let all: Vec<String> =
        spelled.map(|it| String::from_utf8_lossy(if it == b"bool" { b"_Bool" } else { it }).into()).collect();
    let specifiers = |run: &[String]| {
        let has = |word: &str| run.iter().any(|it| it == word);
        let counts = |word: &&String| match word.as_str() {
            "signed" => has("char"),
            word => word != "int",
        };
        let mut run: Vec<String> = run.iter().filter(counts).cloned().collect();
        run.sort_unstable();
        if run.is_empty() { vec!["int".to_owned()] } else { run }
    };
    all.chunk_by(|one, next| is_keyword(one) && is_keyword(next)).flat_map(specifiers).collect()
}

fn is_named(types: &Types, ty: TypeId, name: &[String]) -> bool {
    match name {
        [pointee @ .., star] if star == "*" => types.pointee(ty).is_some_and(|ty| is_named(types, ty, pointee)),
        _ => std::iter::successors(Some(ty), |&ty| types.spelling(ty).sugared())
            .any(|layer| words(types.display(layer).as_bytes()) == name),
    }
}
