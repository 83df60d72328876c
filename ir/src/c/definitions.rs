//! The typedefs and records that the file needs, each after those that it needs.

use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::scope::{Scope, is_predefined, va_list_is_array};
use super::speller::attribute_list;
use super::typing::writable;
use crate::{Packing, RecordDefinition, TypeId, TypeKind, Types};

enum Step {
    /// Make it possible to name the type, or also to use its size and fields.
    Need(TypeId, bool),
    Write(TypeId),
}

/// `needs` lists each type with whether it must be complete.
pub fn type_definitions(scope: &Scope, needs: Vec<(TypeId, bool)>) -> String {
    let types = &*scope.program.types;
    let mut text = String::new();
    let mut seen = FxHashSet::default();
    // Records that were named but not yet declared. A first mention among parameters would not reach file scope.
    let mut named = Vec::new();
    let mut declared = FxHashSet::default();
    let mut steps: Vec<Step> = needs.into_iter().rev().map(|(ty, is_complete)| Step::Need(ty, is_complete)).collect();
    while let Some(step) = steps.pop() {
        match step {
            Step::Need(ty, is_complete) if seen.insert((ty, is_complete)) => match *types.spelling(ty) {
                TypeKind::Typedef { ref name, .. } if is_predefined(name) => {}
                TypeKind::Typedef { of, .. } if is_complete => {
                    steps.extend([Step::Need(public(types, of), true), Step::Need(ty, false)])
                }
                TypeKind::Typedef { of, .. } => steps.extend([Step::Write(ty), Step::Need(public(types, of), false)]),
                TypeKind::VaListState if is_complete => {}
                TypeKind::VaListState => steps.push(Step::Write(ty)),
                TypeKind::Record(_) if is_complete && types.size(ty).is_some() => {
                    steps.push(Step::Write(ty));
                    for field in types.fields(ty).iter().rev() {
                        let field = writable(types, field.ty);
                        steps.extend([Step::Need(field, true), Step::Need(field, false)]);
                    }
                }
                TypeKind::Record(_) => named.push(ty),
                TypeKind::Array { element, .. } => {
                    steps.extend([Step::Need(element, true), Step::Need(element, false)])
                }
                TypeKind::Qualified(inner, qualifiers) => {
                    steps.extend([Step::Need(inner, is_complete || qualifiers.is_atomic), Step::Need(inner, false)]);
                }
                ref other => {
                    other.map_parts(|part| {
                        steps.push(Step::Need(part, false));
                        part
                    });
                }
            },
            Step::Need(..) => {}
            Step::Write(ty) => {
                // `typedef struct node Node;` and `struct node { ... };` declare the record themselves.
                declared.insert(match *types.spelling(ty) {
                    TypeKind::Typedef { of, .. } => public(types, of),
                    _ => ty,
                });
                declare_records(scope, &mut named, &mut declared, &mut text);
                write_definition(scope, ty, &mut text);
            }
        }
    }
    declare_records(scope, &mut named, &mut declared, &mut text);
    text
}

/// Looks through the C library's own names, such as the `__uint8_t` that `uint8_t` stands for.
fn public(types: &Types, mut ty: TypeId) -> TypeId {
    while let TypeKind::Typedef { ref name, of, align: None, may_alias: false } = *types.spelling(ty)
        && name.starts_with("__")
        && !is_predefined(name)
    {
        ty = of;
    }
    ty
}

fn declare_records(scope: &Scope, named: &mut Vec<TypeId>, declared: &mut FxHashSet<TypeId>, text: &mut String) {
    for record in named.drain(..).filter(|&record| declared.insert(record)) {
        let _ = writeln!(text, "{};", scope.type_name(record));
    }
}

fn write_definition(scope: &Scope, ty: TypeId, text: &mut String) {
    let types = &*scope.program.types;
    let name = scope.type_name(ty);
    let _ = match *types.spelling(ty) {
        TypeKind::Typedef { of, align, may_alias, .. } => {
            // A record takes no `may_alias` after its definition. Each access through it has the flag anyway.
            let may_alias = (may_alias && !types.is_aggregate(of)).then(|| "may_alias".to_owned());
            let attributes = attribute_list(align.map(|it| format!("aligned({it})")).into_iter().chain(may_alias));
            writeln!(text, "{};", format!("typedef {} {attributes}", scope.declare(public(types, of), name)).trim_end())
        }
        TypeKind::Record(record) => match types.record(record).definition.get() {
            Some(definition) => {
                let gap = if text.is_empty() || text.ends_with("\n\n") { "" } else { "\n" };
                writeln!(text, "{gap}{}", record_definition(scope, ty, definition))
            }
            None => Ok(()),
        },
        _ if va_list_is_array(types) => writeln!(text, "typedef __typeof__(**(__builtin_va_list *)0) {name};"),
        _ => writeln!(text, "typedef __builtin_va_list {name};"),
    };
}

fn record_definition(scope: &Scope, ty: TypeId, definition: &RecordDefinition) -> String {
    let with_packing = |text: String, packing: Packing| {
        let attributes =
            [packing.is_packed.then(|| "packed".to_owned()), packing.align.map(|it| format!("aligned({it})"))];
        format!("{text} {}", attribute_list(attributes.into_iter().flatten())).trim_end().to_owned()
    };
    let mut text = format!("{} {{\n", scope.type_name(ty));
    for (index, field) in definition.fields.iter().enumerate() {
        let field_type = writable(&scope.program.types, field.ty);
        let declaration = match field.bit_width {
            Some(width) => format!("{} : {width}", scope.declare(field_type, field.name.as_deref().unwrap_or(""))),
            None => scope.declare(field_type, &scope.field_name(ty, index)),
        };
        let _ = writeln!(text, "    {};", with_packing(declaration, field.packing));
    }
    let text = with_packing(text + "}", definition.packing) + ";\n";
    match definition.pragma_pack {
        Some(align) => format!("#pragma pack(push, {align})\n{text}#pragma pack(pop)\n"),
        None => text,
    }
}
