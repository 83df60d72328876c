//! Gathering the residual functions, and all that they still need, into a program of its own.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::PrimaryMap;
use pefacts_ir::{Address, Diagnostic, Function, FunctionId, Global, GlobalId, GlobalKind, Linkage, Op, Program};
use rayon::prelude::*;

use super::members::split_lifted_structs;
use super::symbols::{Symbol, in_body, in_data, reachable};
use super::{Evaluation, labels};
use crate::cleanup::{self, observed_globals};
use crate::{Job, Residual};

/// The residual's functions and globals, under their ids in the source program and its additions.
pub struct Parts {
    pub functions: BTreeMap<FunctionId, Function>,
    pub globals: BTreeMap<GlobalId, Global>,
}

pub fn link(job: &Job, mut evaluation: Evaluation) -> Result<Residual, Diagnostic> {
    let is_idle = |function| {
        job.program
            .functions
            .get(function)
            .and_then(|it| job.library.of(it))
            .is_some_and(|it| it.is_pure() && !it.sets_errno())
    };
    let bodies = evaluation.additions.functions.par_iter_mut().filter_map(|function| function.body.as_mut());
    bodies.for_each(|body| cleanup::clean(body, &job.program.types, &is_idle, &|_| false));

    let mut parts = gather(job, &evaluation);
    while split_lifted_structs(job.program, &mut parts) || remove_unobserved_stores(job, &mut parts, &is_idle) {
        let needed = reachable(roots(job, &evaluation), |symbol| parts.references(symbol));
        parts.functions.retain(|&id, _| needed.contains(&Symbol::Function(id)));
        parts.globals.retain(|&id, _| needed.contains(&Symbol::Global(id)));
    }
    if !job.request.is_whole_program {
        check_can_link_beside(job, &evaluation, &parts)?;
    }
    refuse_skipped(job, &parts)?;
    make_way_for_entry(job, evaluation.entry, &mut parts)?;

    let (program, entry, origins) = renumber(job, &evaluation, parts);
    Ok(Residual {
        program,
        entry,
        origins,
        assumptions: evaluation.assumptions.into_iter().collect(),
        notes: evaluation.notes,
        exploration: evaluation.exploration,
    })
}

impl Parts {
    fn references(&self, symbol: Symbol) -> Vec<Symbol> {
        match symbol {
            Symbol::Function(id) => self.functions[&id].body.as_ref().map_or(Vec::new(), in_body),
            Symbol::Global(id) => self.globals[&id].data.as_ref().map_or(Vec::new(), in_data),
        }
    }
}

fn roots(job: &Job, evaluation: &Evaluation) -> Vec<Symbol> {
    let (program, mut roots) = (job.program, vec![Symbol::Function(evaluation.entry)]);
    if job.request.is_whole_program {
        // Assembly can name any external symbol, and the C library calls a program's own `malloc`.
        let is_needed = |symbol: &pefacts_ir::Symbol| {
            let is_named_elsewhere = !program.assembly.is_empty()
                || job.library.get(&symbol.name).is_some_and(|it| it.allocates())
                || symbol.name == "free";
            symbol.is_retained
                || symbol.linkage != Linkage::Internal && is_named_elsewhere && symbol.name != job.request.name
        };
        let runs_by_itself =
            |function: &Function| function.traits.constructor.is_some() || function.traits.destructor.is_some();
        let functions = program
            .functions
            .iter()
            .filter(|(_, it)| it.body.is_some() && (runs_by_itself(it) || is_needed(&it.symbol)));
        roots.extend(functions.filter(|&(id, _)| Some(id) != program.setup).map(|(id, _)| Symbol::Function(id)));
        roots.extend(
            program
                .globals
                .iter()
                .filter(|(_, it)| it.data.is_some() && is_needed(&it.symbol))
                .map(|(id, _)| Symbol::Global(id)),
        );
    }
    roots
}

/// Copies what the entry needs. Beside the original program, what has external linkage is only declared.
fn gather(job: &Job, evaluation: &Evaluation) -> Parts {
    let (program, is_whole) = (job.program, job.request.is_whole_program);
    let mut parts = Parts { functions: BTreeMap::new(), globals: BTreeMap::new() };
    reachable(roots(job, evaluation), |symbol| {
        match symbol {
            Symbol::Function(id) => {
                let mut function =
                    program.functions.get(id).unwrap_or_else(|| evaluation.additions.function(id)).clone();
                if program.functions.is_valid(id) && !is_whole {
                    (function.traits.constructor, function.traits.destructor) = (None, None);
                    match function.symbol.linkage {
                        _ if job.is_in_process(symbol) => function.body = None,
                        // The program may hold no definition of it that the linker can see.
                        _ if function.traits.is_inline && function.body.is_some() => {
                            function.symbol.linkage = Linkage::Internal
                        }
                        Linkage::External | Linkage::Weak => function.body = None,
                        Linkage::Internal => {}
                    }
                }
                if let Some(body) = function.body.as_mut().filter(|_| evaluation.evaluated.contains(id)) {
                    labels::number_labels_in_body(body, &program.types);
                }
                parts.functions.insert(id, function);
            }
            Symbol::Global(id) => {
                let mut global = program.globals.get(id).unwrap_or_else(|| evaluation.additions.global(id)).clone();
                let is_defined_here =
                    is_whole || global.symbol.linkage == Linkage::Internal && !job.is_in_process(symbol);
                global.data = evaluation.data.get(&id).cloned().or(global.data).filter(|_| is_defined_here);
                global.data.iter_mut().for_each(|data| labels::number_labels_in_data(data, &evaluation.evaluated));
                parts.globals.insert(id, global);
            }
        }
        parts.references(symbol)
    });
    parts
}

/// Removes the specialized code's stores to globals that nothing can read. Returns whether there were any.
fn remove_unobserved_stores(job: &Job, parts: &mut Parts, is_idle: &(dyn Fn(FunctionId) -> bool + Sync)) -> bool {
    let is_specialized = |id| !job.program.functions.is_valid(id);
    let mut observed: BTreeSet<GlobalId> = BTreeSet::new();
    for (&id, body) in parts.functions.iter().filter_map(|(id, function)| Some((id, function.body.as_ref()?))) {
        match is_specialized(id) {
            true => observed.extend(observed_globals(body)),
            false => observed.extend(in_body(body).into_iter().filter_map(Symbol::global)),
        }
    }
    observed
        .extend(parts.globals.values().flat_map(|global| &global.data).flat_map(in_data).filter_map(Symbol::global));

    let has_unknown_code = parts.functions.values().any(|it| it.body.is_none() && job.library.of(it).is_none());
    let is_closed = job.request.name == "main" && !has_unknown_code && job.program.assembly.is_empty();
    let is_hidden = |global: &Global| {
        job.request.is_whole_program
            && global.data.is_some()
            && !global.symbol.is_retained
            && (is_closed || global.symbol.linkage == Linkage::Internal)
    };
    let unobserved: BTreeSet<GlobalId> = parts
        .globals
        .iter()
        .filter(|(id, global)| is_hidden(global) && !observed.contains(id))
        .map(|(&id, _)| id)
        .collect();

    let has_dead_store = |body: &&mut pefacts_ir::Body| {
        in_body(body).into_iter().filter_map(Symbol::global).any(|it| unobserved.contains(&it))
    };
    let bodies = parts.functions.values_mut().filter_map(|function| function.body.as_mut());
    let bodies: Vec<_> = bodies.filter(has_dead_store).collect();
    let has_removed = !bodies.is_empty();
    bodies
        .into_par_iter()
        .for_each(|body| cleanup::clean(body, &job.program.types, is_idle, &|global| unobserved.contains(&global)));
    has_removed
}

/// The residual cannot hold a definition that the front end left out.
fn refuse_skipped(job: &Job, parts: &Parts) -> Result<(), Diagnostic> {
    let mut symbols = parts.functions.values().map(|it| &it.symbol).chain(parts.globals.values().map(|it| &it.symbol));
    let is_own = |symbol: &pefacts_ir::Symbol| job.request.is_whole_program || symbol.linkage == Linkage::Internal;
    match symbols.find(|symbol| symbol.is_skipped && is_own(symbol) && job.process.is_none()) {
        Some(symbol) => {
            Err(Diagnostic::error(format!("the residual needs `{}`, whose definition was left out", symbol.name))
                .at(symbol.span))
        }
        None => Ok(()),
    }
}

fn check_can_link_beside(job: &Job, evaluation: &Evaluation, parts: &Parts) -> Result<(), Diagnostic> {
    let refuse = |symbol: &pefacts_ir::Symbol, problem: &str| {
        let error = Diagnostic::error(format!(
            "the residual cannot link beside the original program: `{}` {problem}",
            symbol.name
        ));
        Err(error.at(symbol.span).help("use `--whole-program` to have the residual replace the program"))
    };
    for (&id, global) in parts.globals.iter().filter(|&(&id, _)| job.program.globals.is_valid(id)) {
        let is_copy = global.data.is_some() && matches!(global.kind, GlobalKind::Variable | GlobalKind::StaticLocal(_));
        if evaluation.changed.contains(&id)
            && !(is_copy && evaluation.promised.contains(&id) && evaluation.unwritten.contains(&id))
        {
            return refuse(&global.symbol, "is used by the entry, and a static expression wrote it");
        } else if is_copy && !evaluation.unwritten.contains(&id) {
            return refuse(&global.symbol, "is `static` and writable, so a second copy would not stay the same");
        } else if is_copy && evaluation.identified.contains(&id) {
            return refuse(
                &global.symbol,
                "is `static`, and the address of a second copy could be told from the first",
            );
        }
    }
    let symbols = job.program.functions.values().map(|it| (&it.symbol, it.body.is_some()));
    let mut defined = symbols.chain(job.program.globals.values().map(|it| (&it.symbol, it.data.is_some())));
    let clashes = |(it, is_defined): &(&pefacts_ir::Symbol, bool)| {
        *is_defined && it.linkage == Linkage::External && it.name == job.request.name
    };
    if let Some((symbol, _)) = defined.find(clashes).filter(|_| job.process.is_none()) {
        return refuse(symbol, "is also the name of the residual entry");
    }
    let copied =
        parts.functions.iter().filter(|(id, function)| function.body.is_some() && job.program.functions.is_valid(**id));
    for &id in evaluation.computed_gotos.iter().chain(copied.map(|(id, _)| id)) {
        let function = &job.program.functions[id];
        if function
            .body
            .as_ref()
            .is_some_and(|body| !labels::jumps_only_through_tables(body, |it| evaluation.unwritten.contains(&it)))
        {
            return refuse(&function.symbol, "may jump to a label of the original's");
        }
    }
    Ok(())
}

/// Renames a generic function that has the residual entry's name, as `main` does.
fn make_way_for_entry(job: &Job, entry: FunctionId, parts: &mut Parts) -> Result<(), Diagnostic> {
    let name = &job.request.name;
    let functions =
        parts.functions.iter_mut().filter(|(id, _)| **id != entry).map(|(_, it)| (it.body.is_some(), &mut it.symbol));
    let globals = parts.globals.values_mut().map(|global| (global.data.is_some(), &mut global.symbol));
    for (is_defined, symbol) in functions.chain(globals).filter(|(_, symbol)| symbol.name == *name) {
        if !is_defined {
            return Err(Diagnostic::error(format!(
                "the residual entry cannot be named `{name}`, since it refers to this"
            ))
            .at(symbol.span)
            .help("choose another with `--name`"));
        }
        (symbol.name, symbol.linkage) = (format!("{name}_generic").into(), Linkage::Internal);
    }
    Ok(())
}

fn renumber(job: &Job, evaluation: &Evaluation, parts: Parts) -> (Program, FunctionId, BTreeMap<Symbol, Symbol>) {
    // Callees come before their callers, and the entry last.
    let (generic, specialized): (Vec<_>, Vec<_>) =
        parts.functions.into_iter().partition(|(id, _)| job.program.functions.is_valid(*id));
    let ordered: Vec<(FunctionId, Function)> = generic.into_iter().chain(specialized.into_iter().rev()).collect();
    let function_ids: BTreeMap<FunctionId, FunctionId> =
        ordered.iter().zip(0..).map(|((id, _), new)| (*id, FunctionId::from_u32(new))).collect();
    let global_ids: BTreeMap<GlobalId, GlobalId> =
        parts.globals.keys().zip(0..).map(|(&id, new)| (id, GlobalId::from_u32(new))).collect();

    let functions = ordered.into_iter().map(|(_, mut function)| {
        for value in function.body.iter_mut().flat_map(|body| body.values.values_mut()) {
            // What is missing is what no instruction uses.
            value.op = match value.op {
                Op::FunctionAddress(id) => function_ids.get(&id).map_or(Op::Undefined, |&id| Op::FunctionAddress(id)),
                Op::GlobalAddress(id) => global_ids.get(&id).map_or(Op::Undefined, |&id| Op::GlobalAddress(id)),
                _ => continue,
            };
        }
        function
    });
    let globals = parts.globals.into_values().map(|mut global| {
        for relocation in global.data.iter_mut().flat_map(|data| &mut data.relocations) {
            match &mut relocation.target {
                Address::Global(id) => *id = global_ids[id],
                Address::Function(id) | Address::Label(id, _) | Address::LabelDifference(id, ..) => {
                    *id = function_ids[id]
                }
            }
        }
        if let GlobalKind::StaticLocal(owner) = global.kind {
            let only_user = function_ids.get(&owner).filter(|_| !evaluation.evaluated.contains(owner));
            global.kind = only_user.map_or(GlobalKind::Variable, |&owner| GlobalKind::StaticLocal(owner));
        }
        global
    });
    let aliases = job.program.aliases.iter().filter(|it| job.request.is_whole_program && it.name != job.request.name);
    let aliases = aliases.filter_map(|alias| {
        let target = match alias.target {
            Address::Global(id) => Address::Global(*global_ids.get(&id)?),
            Address::Function(id) => Address::Function(*function_ids.get(&id)?),
            _ => return None,
        };
        Some(pefacts_ir::Alias { target, ..alias.clone() })
    });
    let program = Program {
        aliases: aliases.collect(),
        types: job.program.types.clone(),
        sources: job.program.sources.clone(),
        functions: PrimaryMap::from_iter(functions),
        globals: PrimaryMap::from_iter(globals),
        assembly: if job.request.is_whole_program { job.program.assembly.clone() } else { Vec::new() },
        units: Vec::new(),
        setup: None,
        diagnostics: Vec::new(),
    };
    let functions = function_ids.iter().filter(|(id, _)| job.program.functions.is_valid(**id));
    let globals = global_ids.iter().filter(|(id, _)| job.program.globals.is_valid(**id));
    let origins = (functions.map(|(&old, &new)| (Symbol::Function(new), Symbol::Function(old))))
        .chain(globals.map(|(&old, &new)| (Symbol::Global(new), Symbol::Global(old))));
    (program, function_ids[&evaluation.entry], origins.collect())
}
