//! Points-to and side effects for people: a summary, and answers to questions that use the names of the source.

mod queries;
mod summary;

use std::collections::BTreeSet;

use pefacts_facts::*;
pub use queries::Queries;

const LONGEST_BRIEF_LIST: usize = 8;

/// The results, with what it takes to put them in words.
pub struct Report<'a> {
    facts: &'a Facts,
    points_to: &'a PointsTo,
    side_effects: Option<&'a SideEffects>,
    /// Whether lists are cut short, and `<world>` stands for all that has escaped.
    is_brief: bool,
}

impl<'a> Report<'a> {
    pub fn new(facts: &'a Facts, points_to: &'a PointsTo, side_effects: Option<&'a SideEffects>) -> Report<'a> {
        Report { facts, points_to, side_effects, is_brief: false }
    }

    fn list(&self, items: impl IntoIterator<Item = String>) -> String {
        // The program's own names say more than the library's, such as `<errno>`.
        let is_library = |item: &str| item.starts_with('<') && item != "<world>";
        let items: BTreeSet<(bool, String)> = items.into_iter().map(|item| (is_library(&item), item)).collect();
        let longest = if self.is_brief { LONGEST_BRIEF_LIST } else { usize::MAX };
        let shown = items.iter().take(longest).map(|(_, item)| item.as_str()).collect::<Vec<_>>().join(", ");
        match items.len().saturating_sub(longest) {
            _ if items.is_empty() => "nothing".to_owned(),
            0 => shown,
            rest => format!("{shown} and {rest} more"),
        }
    }

    /// Which of these objects to name.
    fn is_named_among(&self, mut objects: impl Iterator<Item = ObjectId>) -> impl Fn(ObjectId) -> bool {
        let hides_escaped = self.is_brief && objects.any(|object| object == ObjectId::WORLD);
        move |object| !hides_escaped || object == ObjectId::WORLD || !self.points_to[object].has_escaped
    }

    fn place(&self, site: ValueId) -> String {
        let ValueRow { file, line, column, .. } = self.facts[site];
        format!("{}:{line}:{column}", self.facts[file].path)
    }

    fn targets(&self, sets: impl IntoIterator<Item = TargetSetId>) -> String {
        let sets: BTreeSet<TargetSetId> = sets.into_iter().collect();
        let targets = || sets.iter().flat_map(|&set| self.points_to.targets(set));
        let is_named = self.is_named_among(targets().map(|(object, _)| object));
        self.list(targets().filter(|&(object, _)| is_named(object)).map(|(object, place)| {
            let ObjectRow { kind, name, .. } = &self.points_to[object];
            use ObjectKind::*;
            let has_parts = !matches!(kind, World | Strings | Function | Varargs | Library);
            if has_parts && place != Place::START { format!("{name} ({place})") } else { name.to_string() }
        }))
    }

    /// Each variable that may hold an address, with the sets that it may hold, in a function or else at file scope.
    fn holders(&self) -> Vec<(Option<FunctionId>, &Name, TargetSetId, TypeId)> {
        let facts = self.facts;
        let local = |variable: VariableId| (Some(facts[variable].function), &facts[variable].name, facts[variable].ty);
        let in_registers =
            self.points_to.points_to.iter().filter_map(|row| Some((local(facts[row.value].variable?), row.targets)));
        let in_memory = self.points_to.object_contents.iter().filter_map(|row| {
            let ObjectRow { global, slot, .. } = self.points_to[row.object];
            let global = global.map(|global| (facts[global].function, &facts[global].name, facts[global].ty));
            Some((global.or_else(|| Some(local(facts[slot?].variable?)))?, row.targets))
        });
        let mut holders: Vec<_> =
            in_registers.chain(in_memory).map(|(name, set)| (name.0, name.1, set, name.2)).collect();
        holders.sort_unstable();
        holders.dedup();
        holders
    }

    fn variable_name(&self, function: Option<FunctionId>, name: &str) -> String {
        function.map_or_else(|| name.to_owned(), |function| format!("{}:{name}", self.facts[function].name))
    }

    /// The functions that a call may run.
    fn callees(&self, site: ValueId) -> String {
        let edges = self.points_to.callees(site);
        let is_named = edges.iter().any(|edge| edge.kind == CallKind::Direct);
        let unknown = (self.points_to.calls_unknown_code(site) && !is_named).then(|| "<unknown code>".to_owned());
        self.list(edges.iter().map(|edge| self.facts[edge.callee].name.to_string()).chain(unknown))
    }

    /// A heading, and a line for each kind of access that the function makes.
    fn effects(&self, function: FunctionId) -> Option<String> {
        let tables = self.side_effects?;
        let row = tables.of_function(function)?;
        let deeds = [
            (true, row.purity.word()),
            (row.allocates, "allocates"),
            (row.does_input, "does input"),
            (row.does_output, "does output"),
            (row.may_leave, "may not return"),
        ];
        let deeds: Vec<&str> = deeds.into_iter().filter(|deed| deed.0).map(|deed| deed.1).collect();
        let mut text = format!("{}: {}", self.facts[function].name, deeds.join(", "));
        for (verb, set) in [("may read", row.reads), ("may write", row.writes), ("must write", row.must_write)] {
            if set.is_some() {
                let is_named = self.is_named_among(tables.members(set));
                let objects = tables.members(set).filter(|&object| is_named(object));
                let objects = self.list(objects.map(|object| self.points_to[object].name.to_string()));
                text += &format!("\n  {verb} {objects}");
            }
        }
        Some(text)
    }
}
