//! From the IR to the facts.

mod body;
mod types;

use cranelift_entity::{EntityRef, SecondaryMap};
use pefacts_ir as ir;
use rayon::prelude::*;

use self::types::TypeNumbers;
use crate::libc::Library;
use crate::schema::*;
use crate::{Name, Tables};

/// A function that is part of the user's program.
struct Function<'a> {
    id: FunctionId,
    data: &'a ir::Function,
    body: Option<&'a ir::Body>,
}

/// Every relation comes out sorted.
pub fn extract(program: &ir::Program, library: &Library) -> Facts {
    let library = &*library.within(program);
    let functions = users_functions(program);
    let mut facts = Facts::default();
    let numbers = TypeNumbers::new(program, &functions, &mut facts);
    let target = &program.types.target;
    facts.target.push(TargetRow {
        pointer_size: target.pointer_size as u32,
        signed_overflow_wraps: target.signed_overflow_wraps,
    });
    add_functions(&functions, &numbers, library, &mut facts);
    add_globals(program, &numbers, &mut facts);
    add_diagnostics(program, &mut facts);

    // Enough runs of functions to keep all threads busy, and few enough to join cheaply.
    let run_length = functions.len().div_ceil(16 * rayon::current_num_threads()).max(1);
    let bodies = |run: &[Function]| {
        let mut part = Facts::default();
        for (function, body) in run.iter().filter_map(|function| Some((&facts[function.id], function.body?))) {
            body::add(&program.types, &numbers, function, body, &mut part);
        }
        part
    };
    let (sources, parts): (Facts, Vec<Facts>) =
        rayon::join(|| sources(program, &functions), || functions.par_chunks(run_length).map(bodies).collect());
    for mut part in parts.into_iter().chain([sources]) {
        facts.append(&mut part);
    }
    facts
}

/// Applies a user's table to facts that were extracted without it.
pub fn describe_library(facts: &mut Facts, library: &Library) {
    let undefined = facts.functions.iter().filter(|row| !row.is_defined && !row.is_skipped);
    let described = undefined
        .filter_map(|row| Some(LibraryFunctionRow { function: row.id, behaviour: library.get(&row.name)?.clone() }));
    facts.library_functions.splice(..0, described);
    facts.library_functions.sort_by_key(|row| row.function);
    facts.library_functions.dedup_by_key(|row| row.function);
}

/// All but the function that sets up the static values. If that is not the last, it keeps a row but has no body.
fn users_functions(program: &ir::Program) -> Vec<Function<'_>> {
    let is_setup = |id| Some(id) == program.setup;
    let kept = program.functions.iter().filter(|&(id, _)| !is_setup(id) || id.index() + 1 < program.functions.len());
    kept.map(|(id, data)| Function { id, data, body: data.body.as_ref().filter(|_| !is_setup(id)) }).collect()
}

fn name_or_anonymous(name: Option<&Name>) -> Name {
    name.filter(|name| !name.is_empty()).cloned().unwrap_or(Name::new_static("(anonymous)"))
}

/// The columns `file`, `line` and `column`.
fn start_of(span: ir::Span) -> (FileId, u32, u32) {
    (span.file, span.start.line, span.start.column)
}

fn linkage(symbol: &ir::Symbol) -> Linkage {
    match symbol.linkage {
        ir::Linkage::External => Linkage::External,
        ir::Linkage::Weak => Linkage::Weak,
        ir::Linkage::Internal => Linkage::Internal,
    }
}

fn add_functions(functions: &[Function], numbers: &TypeNumbers, library: &Library, facts: &mut Facts) {
    let mut totals = [0; 5];
    for &Function { id, data, body } in functions {
        let ir::Function { symbol, traits, extent, .. } = data;
        let (file, line, column) = start_of(symbol.span);
        let [first_value, first_block, first_slot, first_variable, first_expression] = totals;
        facts.functions.push(FunctionRow {
            id,
            name: name_or_anonymous(Some(&symbol.name)),
            ty: numbers.id(symbol.ty),
            linkage: linkage(symbol),
            is_defined: body.is_some(),
            is_skipped: symbol.is_skipped,
            is_retained: symbol.is_retained,
            is_builtin: traits.is_builtin,
            never_returns: traits.never_returns,
            returns_twice: traits.returns_twice,
            is_constructor: traits.constructor.is_some(),
            is_destructor: traits.destructor.is_some(),
            file,
            line,
            column,
            start_line: extent.start.line,
            end_line: extent.end.line,
            first_value,
            first_block,
            first_slot,
            first_variable,
            first_expression,
        });
        if let Some(body) = body {
            let counts =
                [body.values.len(), body.blocks.len(), body.slots.len(), body.variables.len(), body.expressions.len()];
            totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count as u32);
        }
        if let Some(behaviour) = library.of(data) {
            facts.library_functions.push(LibraryFunctionRow { function: id, behaviour: behaviour.clone() });
        }
    }
}

fn add_globals(program: &ir::Program, numbers: &TypeNumbers, facts: &mut Facts) {
    let types = &program.types;
    for (id, global) in &program.globals {
        let symbol = &global.symbol;
        let (kind, function) = match global.kind {
            ir::GlobalKind::Variable => (GlobalKind::Variable, None),
            ir::GlobalKind::StaticLocal(function) => (GlobalKind::StaticLocal, Some(function)),
            ir::GlobalKind::StringLiteral => (GlobalKind::StringLiteral, None),
            ir::GlobalKind::CompoundLiteral => (GlobalKind::CompoundLiteral, None),
        };
        let (file, line, column) = start_of(symbol.span);
        facts.globals.push(GlobalRow {
            id,
            name: name_or_anonymous(Some(&symbol.name)),
            kind,
            ty: numbers.id(symbol.ty),
            declared_type: types.display(symbol.ty).into(),
            size: types.size(symbol.ty).map(|size| size.max(global.data.as_ref().map_or(0, initialized_size))),
            function: function.filter(|&function| Some(function) != program.setup),
            linkage: linkage(symbol),
            is_defined: global.data.is_some() && !symbol.is_skipped,
            is_read_only: program.is_read_only(id),
            is_volatile: types.qualifiers(symbol.ty).is_volatile,
            is_thread_local: global.is_thread_local,
            is_retained: symbol.is_retained,
            file,
            line,
            column,
        });
        if let Some(data) = &global.data {
            let first = facts.initial_addresses.len();
            add_data(id, data, facts);
            add_fixed_addresses(types, id, symbol.ty, &data.bytes, facts);
            facts.initial_addresses[first..].sort_unstable();
        }
    }
}

fn initialized_size(data: &ir::Data) -> u64 {
    data.relocations.last().map_or(0, |last| last.offset + u64::from(last.size)).max(data.bytes.len() as u64)
}

fn add_data(global: GlobalId, data: &ir::Data, facts: &mut Facts) {
    for &ir::Relocation { offset, target, addend, .. } in &data.relocations {
        let (target_global, target_function, target_label) = match target {
            ir::Address::Global(global) => (Some(global), None, None),
            ir::Address::Function(function) => (None, Some(function), None),
            ir::Address::Label(function, block) | ir::Address::LabelDifference(function, block, _) => {
                (None, None, Some(BlockId::from_u32(facts[function].first_block + block.as_u32())))
            }
        };
        let row = InitialAddressRow { global, offset, target_global, target_function, target_label, addend };
        facts.initial_addresses.push(row);
    }
    let row = &facts[global];
    if row.kind == GlobalKind::StringLiteral && row.size == facts[row.ty].length {
        let length = row.size.unwrap_or(0).saturating_sub(1) as usize;
        let mut text = data.bytes.clone();
        text.resize(length, 0);
        facts.strings.extend((length > 0).then(|| StringRow { global, text: text[..].into() }));
    }
}

/// `(char *)0xb8000`. The bytes of a union are left alone, since they may be those of a member that is no pointer.
fn add_fixed_addresses(types: &ir::Types, global: GlobalId, ty: ir::TypeId, bytes: &[u8], facts: &mut Facts) {
    let mut parts = vec![(ty, 0u64)];
    while let Some((ty, offset)) = parts.pop() {
        let rest = bytes.get(offset as usize..).unwrap_or_default();
        let own = &rest[..rest.len().min(types.size(ty).map_or(usize::MAX, |size| size as usize))];
        match *types.kind(ty) {
            _ if own.iter().all(|&byte| byte == 0) => {}
            ir::TypeKind::Pointer(_) => {
                let addend = own.iter().rev().fold(0, |number, &byte| number << 8 | i64::from(byte));
                let (target_global, target_function, target_label) = (None, None, None);
                let row = InitialAddressRow { global, offset, target_global, target_function, target_label, addend };
                facts.initial_addresses.push(row);
            }
            ir::TypeKind::Array { element, .. } if types.is_pointer(element) || types.is_aggregate(element) => {
                let starts = (0..own.len() as u64).step_by(types.size(element).unwrap_or(1).max(1) as usize);
                parts.extend(starts.map(|start| (element, offset + start)));
            }
            ir::TypeKind::Record(record) if !types.record(record).is_union => {
                parts.extend(types.fields(ty).iter().map(|field| (field.ty, offset + field.offset())));
            }
            _ => {}
        }
    }
}

fn add_diagnostics(program: &ir::Program, facts: &mut Facts) {
    for diagnostic in &program.diagnostics {
        let (file, line, column) = start_of(diagnostic.span);
        let severity = match diagnostic.severity {
            ir::Severity::Note => Severity::Note,
            ir::Severity::Warning => Severity::Warning,
            ir::Severity::Error => Severity::Error,
        };
        facts.diagnostics.push(DiagnosticRow {
            file,
            line,
            column,
            severity,
            message: diagnostic.message.as_str().into(),
        });
    }
    facts.diagnostics.sort_unstable();
}

/// `files` and `source_lines`.
fn sources(program: &ir::Program, functions: &[Function]) -> Facts {
    let mut definitions = SecondaryMap::<FileId, Vec<ir::Span>>::new();
    for function in functions.iter().filter(|function| function.body.is_some()) {
        definitions[function.data.extent.file].push(function.data.extent);
    }
    let mut facts = Facts::default();
    for (file, source) in program.sources.iter() {
        let is_system_header = source.is_system_header;
        facts.files.push(FileRow { id: file, path: source.path.as_str().into(), is_system_header });
        let is_defining = |line| definitions[file].iter().any(|span| (span.start.line..=span.end.line).contains(&line));
        let lines = source
            .lines()
            .zip(1..)
            .filter(|&(text, line)| !text.is_empty() && (!is_system_header || is_defining(line)));
        facts.source_lines.extend(lines.map(|(text, line)| SourceLineRow { file, line, text: text.into() }));
    }
    facts
}
