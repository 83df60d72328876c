//! The results of the analyses, looked up by places in the source.

use pefacts_facts::{
    EffectPartId, Facts, FunctionId, Linkage, ObjectSetId, ObjectSetRow, Op, PointsTo, Purity, SideEffects, ValueId,
};
use pefacts_ir::{Name, Position, Span};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Analyses {
    pub facts: Facts,
    pub points_to: PointsTo,
    pub side_effects: SideEffects,
}

/// Lets unseen code call each function that the program never uses. The analyses would otherwise find that its
/// pointers point nowhere, and so never alias.
pub fn expose_unused_functions(facts: &mut Facts) {
    let mut references: FxHashMap<FunctionId, Vec<FunctionId>> = FxHashMap::default();
    let calls = facts.call_sites.iter().filter_map(|row| Some((row.value, row.callee?)));
    for (value, function) in facts.function_addresses.iter().map(|row| (row.value, row.function)).chain(calls) {
        references.entry(facts.function_of(value)).or_default().push(function);
    }
    let roots = facts.functions.iter().filter(|row| row.name == "main" || row.is_constructor || row.is_destructor);
    let in_tables = facts.initial_addresses.iter().filter_map(|row| row.target_function);
    let (mut pending, mut used): (Vec<_>, _) =
        (roots.map(|row| row.id).chain(in_tables).collect(), FxHashSet::default());
    while let Some(function) = pending.pop() {
        used.insert(function);
        pending.extend(references.remove(&function).unwrap_or_default());
    }
    // A `static` helper gets its arguments from the unused functions that call it.
    let called: FxHashSet<FunctionId> =
        references.iter().flat_map(|(caller, all)| all.iter().copied().filter(move |it| it != caller)).collect();
    let mut has_other_users = false;
    for row in facts.functions.iter_mut().filter(|row| row.is_defined && !used.contains(&row.id)) {
        has_other_users |= row.linkage != Linkage::Internal;
        row.is_retained |= row.linkage != Linkage::Internal || !called.contains(&row.id);
    }
    for row in facts.globals.iter_mut().filter(|row| row.linkage != Linkage::Internal) {
        row.is_retained |= has_other_users;
    }
}

/// A span, and the name of its file.
type Place<'a> = (&'a str, Span);

/// The parts are not opened, since one may hold most objects of the program.
pub(crate) type Objects = FxHashSet<EffectPartId>;

/// What the instructions of some code may touch.
#[derive(Default)]
pub(crate) struct Accesses {
    pub reads: Objects,
    pub writes: Objects,
}

#[derive(Default)]
struct File {
    /// The instructions that touch memory or call, sorted.
    instructions: Vec<(Position, ValueId)>,
    /// Sorted.
    expressions: Vec<((Position, Position), Option<ValueId>)>,
}

/// Every answer is `None` where the analyses have not seen the code.
#[derive(Default)]
pub(crate) struct Knowledge {
    analyses: Analyses,
    files: FxHashMap<Name, File>,
}

impl Knowledge {
    pub fn new(analyses: Analyses) -> Knowledge {
        let Analyses { facts, side_effects, .. } = &analyses;
        let mut files: Vec<File> = facts.files.iter().map(|_| File::default()).collect();
        let calls = facts.call_sites.iter().map(|row| row.value);
        for value in side_effects.instruction_effects.iter().map(|row| row.value).chain(calls) {
            let row = &facts[value];
            files[row.file.as_u32() as usize]
                .instructions
                .push((Position { line: row.line, column: row.column }, value));
        }
        for row in &facts.expressions {
            let start = Position { line: row.line, column: row.column };
            let end = Position { line: row.end_line, column: row.end_column };
            files[row.file.as_u32() as usize].expressions.push(((start, end), row.value));
        }
        for file in &mut files {
            file.instructions.sort_unstable();
            file.instructions.dedup();
            file.expressions.sort_unstable();
        }
        Knowledge { files: facts.files.iter().map(|row| row.path.clone()).zip(files).collect(), analyses }
    }

    /// Whether the program sets the rounding mode or looks at the exception flags.
    pub fn uses_floating_environment(&self) -> bool {
        let functions = &self.analyses.facts.functions;
        let is_from_fenv =
            |name: &str| name.starts_with("fe") && ["round", "except", "env"].iter().any(|it| name.contains(it));
        functions.is_empty() || functions.iter().any(|row| !row.is_defined && is_from_fenv(&row.name))
    }

    fn instructions(&self, (file, span): Place) -> Option<impl Iterator<Item = ValueId>> {
        let all = &self.files.get(file)?.instructions;
        let within = &all[all.partition_point(|it| it.0 < span.start)..all.partition_point(|it| it.0 < span.end)];
        (!within.is_empty()).then(|| within.iter().map(|it| it.1))
    }

    /// Whether no call there changes anything that its caller can see.
    pub fn calls_are_pure(&self, place: Place) -> bool {
        let Analyses { facts, side_effects, .. } = &self.analyses;
        let mut calls =
            self.instructions(place).into_iter().flatten().filter(|&it| facts[it].op == Op::Call).peekable();
        calls.peek().is_some()
            && calls.all(|call| side_effects.of_call(call).is_some_and(|row| row.purity != Purity::Impure))
    }

    pub fn accesses(&self, place: Place) -> Option<Accesses> {
        let effects = &self.analyses.side_effects;
        let rows: Vec<_> = self.instructions(place)?.filter_map(|value| effects.of_instruction(value)).collect();
        // An access that touches nothing has a pointer that the analyses never saw being set.
        let is_access =
            |value: ValueId| matches!(self.analyses.facts[value].op, Op::Load | Op::Store | Op::Copy | Op::Clear);
        if rows.iter().any(|row| is_access(row.value) && row.reads.is_none() && row.writes.is_none()) {
            return None;
        }
        let union = |sets: FxHashSet<_>| sets.into_iter().flat_map(|set| effects.parts(set)).collect();
        Some(Accesses {
            reads: union(rows.iter().map(|row| row.reads).collect()),
            writes: union(rows.iter().map(|row| row.writes).collect()),
        })
    }

    pub fn overlap(&self, left: &Objects, right: &Objects) -> bool {
        let effects = &self.analyses.side_effects;
        let meet = |one, other| {
            let mut parts = [one, other];
            parts.sort_by_key(|&part| effects.part_members(part).len());
            effects.part_members(parts[0]).any(|object| effects.part_contains(parts[1], object))
        };
        !left.is_disjoint(right) || left.iter().any(|&one| right.iter().any(|&other| meet(one, other)))
    }

    /// The sets of objects that the pointer with just this span may point into.
    fn targets(&self, (file, span): Place) -> Option<FxHashSet<ObjectSetId>> {
        let (points_to, all) = (&self.analyses.points_to, &self.files.get(file)?.expressions);
        let mut sets = FxHashSet::default();
        for &(_, value) in pefacts_facts::rows_of(all, (span.start, span.end), |it| it.0) {
            sets.extend(points_to.parts(points_to.targets_of(value?)?).iter().map(|part| part.objects));
        }
        (!sets.is_empty()).then_some(sets)
    }

    /// Whether the pointers with just these spans may point into one object.
    pub fn may_alias(&self, first: Place, second: Place) -> Option<bool> {
        let (points_to, first, second) = (&self.analyses.points_to, self.targets(first)?, self.targets(second)?);
        let meet = |one, other| {
            let mut sets = [one, other];
            sets.sort_by_key(|&set| points_to.members(set).len());
            let is_in_larger =
                |object| points_to.object_sets.binary_search(&ObjectSetRow { set: sets[1], object }).is_ok();
            points_to.members(sets[0]).any(is_in_larger)
        };
        Some(first.iter().any(|&one| second.iter().any(|&other| meet(one, other))))
    }
}
