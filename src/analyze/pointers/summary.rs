//! What `analyze` prints when it is given no folder to write and no question.

use pefacts_facts::*;

use super::Report;

const LONGEST_SECTION: usize = 40;

impl Report<'_> {
    pub fn summary(self, shows_pointers: bool) -> String {
        Report { is_brief: true, ..self }.sections(shows_pointers)
    }

    fn sections(&self, shows_pointers: bool) -> String {
        let (facts, tables) = (self.facts, self.points_to);
        let is_own = |function: FunctionId| !facts[facts[function].file].is_system_header;
        let escaped = || tables.objects.iter().filter(|row| row.has_escaped && row.kind != ObjectKind::World);
        let mut text = format!(
            "Functions: {}. Objects: {} ({} escaped). Call edges: {} ({} indirect).\n",
            facts.functions.iter().filter(|row| row.is_defined).count(),
            tables.objects.len(),
            escaped().count(),
            tables.calls.len(),
            tables.calls.iter().filter(|row| row.kind == CallKind::Indirect).count(),
        );
        if shows_pointers {
            let mut holders = self.holders();
            holders.retain(|holder| holder.0.is_none_or(is_own) && is_made_for_addresses(facts, holder.3));
            let holders = holders.chunk_by(|left, right| (left.0, left.1) == (right.0, right.1)).map(|sets| {
                move || {
                    let name = self.variable_name(sets[0].0, sets[0].1);
                    format!("{name} -> {}", self.targets(sets.iter().map(|holder| holder.2)))
                }
            });
            text += &section("Pointers", holders, "--targets-of VARIABLE");

            let is_open_question = |call: &&CallSiteRow| {
                call.callee.is_none() || tables.callees(call.value).iter().any(|edge| edge.kind == CallKind::Callback)
            };
            let calls = facts.call_sites.iter().filter(is_open_question).map(|&CallSiteRow { value, .. }| {
                let caller = &facts[facts.function_of(value)].name;
                move || format!("{}: {caller} -> {}", self.place(value), self.callees(value))
            });
            text += &section("Indirect calls and callbacks", calls, "--callees-of FUNCTION");

            let checks = tables.alias_checks.iter().map(|AliasCheckRow { file, line, check, may_alias }| {
                move || format!("{file}:{line}: {check}: {}", if *may_alias { "may alias" } else { "no alias" })
            });
            text += &section("Alias checks", checks, "-o DIR");
        }
        let names = || self.list(escaped().map(|row| row.name.to_string()));
        let heading = "Escaped to code outside the program, and so included in <world>";
        text += &section(heading, escaped().next().map(|_| names).into_iter(), "-o DIR");
        let functions = self.side_effects.into_iter().flat_map(|tables| &tables.function_effects);
        let functions = functions.filter(|row| is_own(row.function));
        let effects = functions.map(|row| move || self.effects(row.function).unwrap_or_default());
        text + &section("Side effects", effects, "--effects-of FUNCTION")
    }
}

/// Numbers and characters are followed too, since they may hide an address, but they would crowd the summary.
fn is_made_for_addresses(facts: &Facts, ty: TypeId) -> bool {
    match (facts[ty].kind, facts[ty].inner) {
        (TypeKind::Array, Some(element)) => is_made_for_addresses(facts, element),
        (kind, _) => kind == TypeKind::Pointer || kind.is_record(),
    }
}

/// An entry is worked out only if it is shown. `option` is the one that shows those that are left out.
fn section(heading: &str, mut entries: impl Iterator<Item = impl FnOnce() -> String>, option: &str) -> String {
    let mut lines: Vec<String> = entries.by_ref().take(LONGEST_SECTION).map(|entry| entry()).collect();
    lines.extend(Some(entries.count()).filter(|&rest| rest > 0).map(|rest| format!("and {rest} more; see {option}")));
    if lines.is_empty() {
        String::new()
    } else {
        format!("\n{heading}\n  {}\n", lines.join("\n").replace('\n', "\n  "))
    }
}
