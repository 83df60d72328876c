//! Which symbol of which unit each name stands for, and which symbols the program needs.

use pefacts_ir::{Address, Diagnostic, GlobalKind, Linkage, Op, Span};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::symbols::{Entity, Strength};
use crate::unit::Unit;

/// An entity, and the index of its unit.
pub(super) type Owned = (usize, Entity);

/// For each unit, the entity that each of its own stands for.
pub(super) type Resolution = Vec<FxHashMap<Entity, Owned>>;

/// Two definitions of one name.
pub(super) struct Clash(pub Owned, pub Owned);

impl Clash {
    pub fn diagnostic(&self, units: &[Unit], span: impl Fn(usize, Span) -> Span) -> Diagnostic {
        let [first, second] =
            [self.0, self.1].map(|(unit, entity)| (&units[unit].path, units[unit].symbols.get(entity).0, unit));
        Diagnostic::error(format!("`{}` is defined in both `{}` and `{}`", first.1.name, first.0, second.0))
            .at(span(second.2, second.1.span))
            .related(span(first.2, first.1.span), "the first definition")
            .help("the inputs must be one program: leave out the files of any other with `--exclude PATH`")
    }
}

/// Also gives the aliases that the program exports.
pub(super) fn resolve(units: &[Unit]) -> Result<(Resolution, Vec<Owned>), Clash> {
    let link_name = |(unit, entity): Owned| {
        let symbol = units[unit].symbols.get(entity).0;
        (symbol.linkage != Linkage::Internal)
            .then(|| (symbol.assembly_name.as_ref().unwrap_or(&symbol.name), matches!(entity, Entity::Function(_))))
    };
    // Among declarations, a prototype or a size says more.
    let merit = |(unit, entity): Owned| {
        let (types, (symbol, standing)) = (&units[unit].types, units[unit].symbols.get(entity));
        let strength = match standing.alias_of {
            Some(_) if symbol.linkage == Linkage::Weak => Strength::Weak,
            Some(_) => Strength::Strong,
            None => standing.strength,
        };
        let detail =
            types.signature(symbol.ty).map_or(types.size(symbol.ty), |signature| signature.has_prototype.then_some(0));
        (
            strength,
            symbol.linkage != Linkage::Weak,
            detail.filter(|_| matches!(strength, Strength::Declared | Strength::Tentative)),
        )
    };
    let all = || {
        units.iter().enumerate().flat_map(|(index, unit)| unit.symbols.entities().map(move |entity| (index, entity)))
    };
    let mut chosen = FxHashMap::default();
    for (candidate, name) in all().filter_map(|candidate| Some((candidate, link_name(candidate)?))) {
        let best = chosen.entry(name).or_insert(candidate);
        if *best != candidate && merit(*best).0 == Strength::Strong && merit(candidate).0 == Strength::Strong {
            return Err(Clash(*best, candidate));
        }
        if merit(candidate) > merit(*best) {
            *best = candidate;
        }
    }
    let standing = |(unit, entity): Owned| units[unit].symbols.get(entity).1;
    let winner = |owned: Owned| link_name(owned).map_or(owned, |name| chosen[&name]);
    let definition = |owned: Owned| {
        // An alias of an alias is legal, and a cycle of them is not.
        const MOST_ALIASES: usize = 16;
        let mut owned = winner(owned);
        for _ in 0..MOST_ALIASES {
            let is_same_kind = |target: &Entity| std::mem::discriminant(target) == std::mem::discriminant(&owned.1);
            let Some(target) = standing(owned).alias_of.filter(is_same_kind) else { break };
            owned.1 = target;
            // An alias keeps to its own unit's definition, even where another unit overrides that.
            if standing(owned).strength != Strength::Weak && standing(owned).alias_of.is_none() {
                owned = winner(owned);
            }
        }
        owned
    };
    let is_exported_alias = |&owned: &Owned| {
        standing(owned).alias_of.is_some()
            && link_name(owned).is_some()
            && winner(owned) == owned
            && standing(definition(owned)).strength > Strength::Inline
    };
    let resolution = (units.par_iter().enumerate())
        .map(|(index, unit)| unit.symbols.entities().map(|entity| (entity, definition((index, entity)))).collect());
    Ok((resolution.collect(), all().filter(is_exported_alias).collect()))
}

/// The entities that an entity's code or data mentions.
fn mentions(unit: &Unit, entity: Entity) -> Vec<Entity> {
    match entity {
        Entity::Function(function) => {
            let values = unit.symbols.functions[function].0.body.iter().flat_map(|body| body.values.values());
            let mentioned = values.filter_map(|value| match value.op {
                Op::FunctionAddress(function) => Some(Entity::Function(function)),
                Op::GlobalAddress(global) => Some(Entity::Global(global)),
                _ => None,
            });
            mentioned.collect()
        }
        Entity::Global(global) => {
            let global = &unit.symbols.globals[global].0;
            let targets =
                global.data.iter().flat_map(|data| &data.relocations).map(|relocation| match relocation.target {
                    Address::Global(global) => Entity::Global(global),
                    Address::Function(function)
                    | Address::Label(function, _)
                    | Address::LabelDifference(function, ..) => Entity::Function(function),
                });
            let owner = if let GlobalKind::StaticLocal(function) = global.kind {
                Some(Entity::Function(function))
            } else {
                None
            };
            targets.chain(owner).collect()
        }
    }
}

/// The roots and all that they mention, in the order of the units and of their source.
pub(super) fn needed(units: &[Unit], resolution: &Resolution, aliases: &[Owned], setup: Option<Owned>) -> Vec<Owned> {
    let roots = units.iter().enumerate().flat_map(|(index, unit)| {
        unit.symbols
            .entities()
            .filter(|&entity| unit.symbols.get(entity).1.is_root)
            .map(move |entity| resolution[index][&entity])
    });
    let roots = roots.chain(aliases.iter().map(|(unit, entity)| resolution[*unit][entity]));
    let mut seen = FxHashSet::default();
    let mut frontier: Vec<Owned> = roots.chain(setup).filter(|&root| seen.insert(root)).collect();
    let mut needed = Vec::new();
    while !frontier.is_empty() {
        let mentioned: Vec<Owned> = frontier
            .par_iter()
            .flat_map_iter(|&(unit, entity)| {
                mentions(&units[unit], entity).into_iter().map(move |it| resolution[unit][&it])
            })
            .collect();
        needed.append(&mut frontier);
        frontier.extend(mentioned.into_iter().filter(|&owned| seen.insert(owned)));
    }
    needed.sort_by_cached_key(|&(unit, entity)| (unit, units[unit].symbols.get(entity).1.position));
    needed
}
