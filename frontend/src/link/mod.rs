//! Joins units into one program, as a linker would, and keeps only what the program needs.

mod records;
mod renumber;
mod resolve;

use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap};
use pefacts_ir::{
    Address, Alias, Diagnostic, Failure, FileId, Function, FunctionId, Global, GlobalId, Linkage, Program, SourceMap,
    Target, Types,
};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use self::records::Importer;
use self::renumber::{Numbering, Renumberer};
use self::resolve::{Owned, Resolution};
use crate::Appendix;
use crate::symbols::{Entity, Strength};
use crate::unit::Unit;

pub(crate) fn link(
    mut units: Vec<Unit>,
    appendix: Option<&Appendix>,
    mut diagnostics: Vec<Diagnostic>,
) -> Result<Program, Failure> {
    let types = Types::new(common_target(&units)?);
    let (sources, mut numberings) = number_files(&units);
    let (resolution, aliases) = match resolve::resolve(&units) {
        Ok(resolved) => resolved,
        Err(clash) => {
            return Err(clash.diagnostic(&units, |unit, span| numberings[unit].span(span)).into_failure(sources));
        }
    };
    let setup = appendix.map(|appendix| choose_setup(&units, &resolution, &appendix.unit_defining)).transpose()?;
    let setup_entity = setup.map(|(unit, function)| (unit, Entity::Function(function)));
    let needed = resolve::needed(&units, &resolution, &aliases, setup_entity);
    number_symbols(&needed, &resolution, &mut numberings);
    share_retention(&mut units, &resolution);
    let aliases = aliases.into_iter().filter_map(|alias| describe_alias(&units, &numberings, alias)).collect();
    // What only an alias keeps has lost its name to another unit.
    for &(unit, entity) in needed.iter().filter(|&&(unit, entity)| resolution[unit][&entity] != (unit, entity)) {
        let symbol = units[unit].symbols.get_mut(entity).0;
        (symbol.linkage, symbol.assembly_name) = (Linkage::Internal, None);
        symbol.attributes.retain(|attribute| !attribute.contains("visibility"));
    }
    let mut reported = FxHashSet::default();
    for (unit, numbering) in units.iter().zip(&numberings) {
        for warning in &unit.warnings {
            let warning = Diagnostic { span: numbering.span(warning.span), ..warning.clone() };
            if reported.insert((warning.span, warning.message.clone())) {
                diagnostics.push(warning);
            }
        }
    }
    let assembly = units.iter_mut().flat_map(|unit| std::mem::take(&mut unit.assembly)).collect();
    let jobs = units.iter().map(|unit| unit.job.clone()).collect();

    let fingerprints: Vec<_> = units.par_iter().map(records::fingerprints).collect();
    let records = records::unify(&types, &units, &fingerprints);
    let parts: Vec<_> = (units.into_par_iter().enumerate())
        .map(|(index, unit)| {
            let own = &needed[needed.partition_point(|it| it.0 < index)..needed.partition_point(|it| it.0 <= index)];
            let renumberer = || Renumberer {
                numbering: &numberings[index],
                types: Importer::new(&unit.types, &types, &records.ids[index]),
            };
            let mut first = renumberer();
            records.defining[index]
                .iter()
                .for_each(|&record| first.types.define(record, |span| numberings[index].span(span)));
            let (mut functions, mut globals) = take_needed(unit.symbols, own);
            globals.iter_mut().for_each(|global| first.global(global));
            functions.par_chunks_mut(256).for_each(|chunk| {
                let mut renumberer = renumberer();
                chunk.iter_mut().for_each(|function| renumberer.function(function));
            });
            (functions, globals)
        })
        .collect();
    let units = describe_units(jobs, parts.iter().map(|(functions, globals)| (functions.len(), globals.len())));
    let (functions, globals): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
    Ok(Program {
        types: Arc::new(types),
        sources: Arc::new(sources),
        functions: functions.into_iter().flatten().collect(),
        globals: globals.into_iter().flatten().collect(),
        aliases,
        assembly,
        units,
        setup: setup.and_then(|(unit, function)| numberings[unit].functions[function]),
        diagnostics,
    })
}

fn describe_alias(units: &[Unit], numberings: &[Numbering], (unit, entity): Owned) -> Option<Alias> {
    let target = match entity {
        Entity::Function(function) => Address::Function(numberings[unit].functions[function]?),
        Entity::Global(global) => Address::Global(numberings[unit].globals[global]?),
    };
    let symbol = units[unit].symbols.get(entity).0;
    let name = symbol.assembly_name.as_ref().unwrap_or(&symbol.name).clone();
    Some(Alias { name, is_weak: symbol.linkage == Linkage::Weak, attributes: symbol.attributes.clone(), target })
}

/// `counts` are those of each unit's functions and globals.
fn describe_units(
    jobs: Vec<crate::Job>,
    counts: impl Iterator<Item = (usize, usize)>,
) -> Vec<pefacts_ir::TranslationUnit> {
    let (mut functions, mut globals) = (0..0, 0..0);
    let units = jobs.into_iter().zip(counts).map(|(job, (function_count, global_count))| {
        functions = functions.end..functions.end + function_count as u32;
        globals = globals.end..globals.end + global_count as u32;
        let (file, functions, globals) = (job.path(), functions.clone(), globals.clone());
        pefacts_ir::TranslationUnit {
            file,
            directory: job.directory,
            compiler: job.compiler,
            flags: job.flags,
            functions,
            globals,
        }
    });
    units.collect()
}

/// Units may differ in what changes no layout.
fn common_target(units: &[Unit]) -> Result<Target, Diagnostic> {
    // Plain `char` is that of a unit that leaves it alone, so that the printed program needs no flag for it.
    let keeps_char = |unit: &&Unit| ["signed-char", "unsigned-char"].iter().all(|it| unit.job.feature(it).is_none());
    let model = units.iter().find(keeps_char).unwrap_or(&units[0]);
    let mut common = model.types.target.clone();
    for unit in units {
        let target = &unit.types.target;
        common.signed_overflow_wraps |= target.signed_overflow_wraps;
        common.has_excess_precision |= target.has_excess_precision;
        let layout = |target: &Target| {
            (
                target.pointer_size,
                target.long_size,
                target.eight_byte_align,
                target.long_double,
                target.long_double_format,
            )
        };
        if layout(target) != layout(&common) {
            return Err(Diagnostic::error(format!(
                "`{}` and `{}` are compiled for different targets",
                model.path, unit.path
            ))
            .help("leave out the files of one of them with `--exclude PATH`"));
        }
    }
    Ok(common)
}

fn number_files(units: &[Unit]) -> (SourceMap, Vec<Numbering>) {
    let mut sources = SourceMap::new();
    let mut ids = FxHashMap::<&str, FileId>::default();
    let mut numberings = Vec::new();
    for unit in units {
        let files = unit.files.iter().map(|file| match file {
            Some((original, is_system)) => {
                *ids.entry(&original.path).or_insert_with(|| sources.push(original.source_file(*is_system)))
            }
            None => FileId::new(0),
        });
        numberings.push(Numbering {
            files: files.collect(),
            functions: Default::default(),
            globals: Default::default(),
            overridden: Default::default(),
        });
    }
    (sources, numberings)
}

fn number_symbols(needed: &[Owned], resolution: &Resolution, numberings: &mut [Numbering]) {
    let (mut functions, mut globals) = (PrimaryMap::<FunctionId, ()>::new(), PrimaryMap::<GlobalId, ()>::new());
    let mut number = |entity| match entity {
        Entity::Function(_) => Entity::Function(functions.push(())),
        Entity::Global(_) => Entity::Global(globals.push(())),
    };
    let numbers: FxHashMap<Owned, Entity> = needed.iter().map(|&owned| (owned, number(owned.1))).collect();
    numberings.par_iter_mut().zip(resolution).enumerate().for_each(|(unit, (numbering, resolved))| {
        for (&own, definition) in resolved {
            if *definition != (unit, own)
                && let (Entity::Function(own), Some(&Entity::Function(number))) = (own, numbers.get(&(unit, own)))
            {
                numbering.overridden.insert(own, number);
            }
            match (own, numbers.get(definition)) {
                (Entity::Function(own), Some(&Entity::Function(number))) => numbering.functions[own] = Some(number),
                (Entity::Global(own), Some(&Entity::Global(number))) => numbering.globals[own] = Some(number),
                _ => {}
            }
        }
    });
}

/// Skipped code in one unit may refer to a symbol of another.
fn share_retention(units: &mut [Unit], resolution: &Resolution) {
    for (index, resolved) in resolution.iter().enumerate() {
        for (&own, &(unit, entity)) in resolved {
            if units[index].symbols.get(own).0.is_retained {
                units[unit].symbols.get_mut(entity).0.is_retained = true;
            }
        }
    }
}

/// Moves out the needed functions and globals, in their order.
fn take_needed(symbols: crate::symbols::Symbols, needed: &[Owned]) -> (Vec<Function>, Vec<Global>) {
    let mut functions: Vec<_> = symbols.functions.into_iter().map(|(_, entry)| Some(entry)).collect();
    let mut globals: Vec<_> = symbols.globals.into_iter().map(|(_, (global, _))| Some(global)).collect();
    let mut taken = (Vec::new(), Vec::new());
    for &(_, entity) in needed {
        match entity {
            Entity::Global(global) => taken.1.extend(globals[global.index()].take()),
            Entity::Function(function) => {
                taken.0.extend(functions[function.index()].take().map(|(mut function, standing)| {
                    // No unit defines it for the others, so the inline definition is all that there is.
                    if standing.strength == Strength::Inline && function.body.is_some() {
                        function.symbol.linkage = Linkage::Internal;
                    }
                    function
                }))
            }
        }
    }
    taken
}

/// The setup function for the entry: that of an external definition if there is one, else of the first.
fn choose_setup(units: &[Unit], resolution: &Resolution, entry: &str) -> Result<(usize, FunctionId), Diagnostic> {
    let candidates = units.iter().enumerate().filter_map(|(index, unit)| {
        let (function, setup) = unit.setup?;
        let (own, is_internal) =
            (Entity::Function(function), unit.symbols.functions[function].0.symbol.linkage == Linkage::Internal);
        (resolution[index][&own] == (index, own)).then_some((is_internal, index, setup))
    });
    candidates.min().map(|(_, unit, setup)| (unit, setup)).ok_or_else(|| {
        let functions = units.iter().flat_map(|unit| unit.symbols.functions.values()).map(|(function, _)| function);
        let defined =
            functions.filter(|function| function.body.is_some()).map(|function| function.symbol.name.as_str());
        Diagnostic::error(format!("the program defines no function `{entry}`")).suggest(entry, defined)
    })
}
