//! What of the program a version may need, and how the generated file gets at its address.
//!
//! The file includes the entry's file, so it can name that file's symbols and all external ones. It cannot name a
//! function's own statics, or the statics of other files.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pefacts_image::{Tables, functions_as_values};
use pefacts_ir::{
    Diagnostic, Function, FunctionId, Global, GlobalKind, Linkage, Name, Program, SourceFile, TranslationUnit, TypeId,
    TypeKind,
};
use pefacts_specializer::{Request, Symbol, must_stay_generic, reachable};

use super::importer::Importer;

/// How the generated file refers to a symbol.
pub enum Reference {
    /// It is defined in the included file, under this name.
    Included(Name),
    /// The linker knows it by this name.
    External(Name),
    /// The same string again, which compilers and linkers merge with the original.
    String(Vec<u8>),
}

pub struct Reach {
    reached: BTreeSet<Symbol>,
    pub linked: BTreeMap<Symbol, Reference>,
}

impl Reach {
    pub fn new(
        program: &Program,
        unit: &TranslationUnit,
        request: &Request,
        tables: &Tables,
    ) -> Result<Reach, Diagnostic> {
        // The analyses also know what can be called through the function pointers in static data.
        let rows = &tables.facts.functions;
        let owners = tables
            .side_effects
            .instruction_effects
            .iter()
            .map(|effect| rows[rows.partition_point(|row| row.first_value <= effect.value.as_u32()) - 1].id);
        let functions =
            owners.chain(tables.binding_times.contexts.iter().map(|row| row.function)).chain([request.entry]);
        let roots = functions.map(Symbol::Function).chain(request.static_globals.iter().copied().map(Symbol::Global));
        let in_code = program.functions.values().flat_map(|function| &function.body).flat_map(functions_as_values);
        let in_data = program.globals.keys().flat_map(|global| Symbol::Global(global).references(program));
        let address_taken: BTreeSet<Symbol> = in_code.chain(in_data).chain([Symbol::Function(request.entry)]).collect();
        let is_external =
            |symbol: &Symbol| matches!(*symbol, Symbol::Function(it) if program.functions[it].body.is_none());
        let roots = roots.chain(address_taken.iter().copied().filter(is_external));
        let reached = reachable(roots.collect::<BTreeSet<_>>(), |symbol| symbol.references(program));

        // Any object of the file may be passed as static data, and then it helps to know where it ends.
        let own = unit.globals.clone().map(pefacts_ir::GlobalId::from_u32).filter(|&id| {
            let global = &program.globals[id];
            global.kind == GlobalKind::Variable && global.data.is_some() && !global.is_thread_local
        });
        let candidates = reached.iter().copied().chain(own.map(Symbol::Global));
        let refer = |symbol| Some((symbol, reference(program, unit, symbol, address_taken.contains(&symbol))?));
        let linked: BTreeMap<Symbol, Reference> = candidates.filter_map(refer).collect();

        for &id in &request.static_globals {
            let global = &program.globals[id];
            if !linked.contains_key(&Symbol::Global(id))
                || global.is_thread_local
                || program.types.size(global.symbol.ty).is_none()
            {
                return Err(Diagnostic::error(format!("`{}` cannot be static at run time", global.symbol.name))
                    .at(global.symbol.span)
                    .help("it must have a known size and one address, which the end of the entry's file can name"));
            }
        }
        Ok(Reach { reached, linked })
    }

    /// The functions that no version can hold a copy of, because they use something that the file cannot name and that
    /// cannot be copied either. Only a warning is given for the entry: the code that uses it may turn out to be dead.
    pub fn must_be_called(
        &self,
        program: &Program,
        tables: &Tables,
        entry: FunctionId,
        warn: impl Fn(Diagnostic),
    ) -> Vec<FunctionId> {
        let is_unique = |symbol: &&Symbol| match **symbol {
            Symbol::Function(function) => {
                program.functions[function].symbol.is_skipped || must_stay_generic(program, function)
            }
            Symbol::Global(global) => !program.is_read_only(global) && !tables.side_effects.is_constant(global),
        };
        let mut users = BTreeMap::<Symbol, Vec<Symbol>>::new();
        for &user in &self.reached {
            let unlinked = user.references(program).into_iter().filter(|used| !self.linked.contains_key(used));
            unlinked.for_each(|used| users.entry(used).or_default().push(user));
        }
        let mut functions = BTreeSet::new();
        for &unique in users.keys().filter(is_unique) {
            let affected = reachable([unique], |symbol| users.get(&symbol).cloned().unwrap_or_default());
            if affected.contains(&Symbol::Function(entry)) {
                let symbol = pefacts_image::declaration(program, unique);
                warn(
                    Diagnostic::warning(format!(
                        "the generated file cannot name `{}`, so a version that needs it runs the generic code",
                        symbol.name
                    ))
                    .at(symbol.span)
                    .help("declare it at the top level of the entry's file, or give it external linkage"),
                );
            }
            functions.extend(affected.into_iter().filter(|it| self.linked.contains_key(it)).filter_map(|symbol| {
                match symbol {
                    Symbol::Function(function) if function != entry => Some(function),
                    _ => None,
                }
            }));
        }
        functions.into_iter().collect()
    }

    /// The program without what no version can need. Ids stay as they are.
    pub fn prune(&self, program: &Program) -> Program {
        let mut importer = Importer::new(&program.types, None);
        let mut pruned = Program::empty(importer.to.clone());
        for (id, function) in program.functions.iter() {
            let mut symbol = function.symbol.clone();
            let is_reached = self.reached.contains(&Symbol::Function(id));
            symbol.ty = if is_reached { importer.import(symbol.ty) } else { TypeId::VOID };
            symbol.is_skipped |= !is_reached && function.body.is_some();
            let mut body = function.body.as_ref().filter(|_| is_reached).cloned();
            if let Some(body) = &mut body {
                body.expressions.clear();
                for value in body.values.values_mut() {
                    value.op.types_mut().into_iter().chain([&mut value.ty]).for_each(|ty| importer.update(ty));
                }
                body.variables.values_mut().for_each(|variable| importer.update(&mut variable.ty));
                body.slots.values_mut().for_each(|slot| importer.update(&mut slot.ty));
            }
            pruned.functions.push(Function { symbol, body, ..*function });
        }
        for (id, global) in program.globals.iter() {
            let (mut symbol, is_reached) = (global.symbol.clone(), self.reached.contains(&Symbol::Global(id)));
            let is_used = is_reached || self.linked.contains_key(&Symbol::Global(id));
            symbol.ty = if is_used { importer.import(symbol.ty) } else { TypeId::CHAR };
            let kind = if is_used { global.kind } else { GlobalKind::Variable };
            pruned.globals.push(Global {
                symbol,
                kind,
                data: global.data.as_ref().filter(|_| is_reached).cloned(),
                ..*global
            });
        }
        let paths =
            program.sources.values().map(|file| SourceFile { path: file.path.clone(), text: Vec::new(), ..*file });
        Program { sources: Arc::new(paths.collect()), ..pruned }
    }
}

fn reference(program: &Program, unit: &TranslationUnit, symbol: Symbol, is_address_taken: bool) -> Option<Reference> {
    let declared = pefacts_image::declaration(program, symbol);
    let is_internal = declared.linkage == Linkage::Internal;
    let is_included = match symbol {
        Symbol::Function(id) => {
            let function = &program.functions[id];
            // An inline definition may give the object file no symbol.
            if function.traits.is_builtin && function.body.is_none()
                || function.traits.is_inline && is_internal && !is_address_taken
            {
                return None;
            }
            let is_defined = function.body.is_some() || declared.is_skipped;
            unit.functions.contains(&id.as_u32()) && is_defined && (is_internal || !function.traits.is_inline)
        }
        Symbol::Global(id) => match (&program.globals[id], program.types.kind(declared.ty)) {
            (Global { kind: GlobalKind::Variable, data, .. }, _) => {
                unit.globals.contains(&id.as_u32()) && data.is_some()
            }
            (
                Global { kind: GlobalKind::StringLiteral, data: Some(data), .. },
                &TypeKind::Array { element, length: Some(length @ 1..) },
            ) if program.types.size(element) == Some(1) => {
                let mut bytes = data.bytes.clone();
                bytes.resize(length as usize - 1, 0);
                return Some(Reference::String(bytes));
            }
            _ => return None,
        },
    };
    match is_included {
        true => Some(Reference::Included(declared.name.clone())),
        false => (!is_internal)
            .then(|| Reference::External(declared.assembly_name.as_ref().unwrap_or(&declared.name).clone())),
    }
}
