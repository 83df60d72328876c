//! Questions about one variable or function.

use pefacts_facts::*;

use super::Report;

#[derive(clap::Args)]
#[command(next_help_heading = "Questions")]
pub struct Queries {
    /// Print what a global, or `function:variable`, may point to
    #[arg(long, value_name = "VARIABLE", conflicts_with = "bta")]
    targets_of: Vec<String>,
    /// Print the calls that may run a function
    #[arg(long, value_name = "FUNCTION", conflicts_with = "bta")]
    callers_of: Vec<String>,
    /// Print what each call in a function may run
    #[arg(long, value_name = "FUNCTION", conflicts_with = "bta")]
    callees_of: Vec<String>,
    /// Print what a function may read and write
    #[arg(long, value_name = "FUNCTION", conflicts_with = "bta")]
    effects_of: Vec<String>,
}

impl Queries {
    pub fn is_empty(&self) -> bool {
        [&self.targets_of, &self.callers_of, &self.callees_of, &self.effects_of].iter().all(|names| names.is_empty())
    }

    pub fn needs_side_effects(&self) -> bool {
        !self.effects_of.is_empty()
    }
}

impl Report<'_> {
    pub fn answer(&self, queries: &Queries) -> Result<String, Diagnostic> {
        let mut lines = Vec::new();
        for name in &queries.targets_of {
            lines.push(self.targets_of(name)?);
        }
        for name in &queries.callers_of {
            lines.extend(self.functions(name, false)?.into_iter().map(|function| self.callers_of(function)));
        }
        for name in &queries.callees_of {
            lines.extend(self.functions(name, true)?.into_iter().map(|function| self.callees_of(function)));
        }
        for name in &queries.effects_of {
            lines.extend(self.functions(name, true)?.into_iter().filter_map(|function| self.effects(function)));
        }
        Ok(lines.into_iter().map(|line| line + "\n").collect())
    }

    /// Several units may each have a `static` function of one name. `file:function` chooses among them.
    fn functions(&self, given: &str, needs_body: bool) -> Result<Vec<FunctionId>, Diagnostic> {
        let facts = self.facts;
        let (file, name) = given.rsplit_once(':').unwrap_or(("", given));
        let candidates = || facts.functions.iter().filter(|row| row.is_defined || !needs_body);
        let is_in_file = |row: &FunctionRow| std::path::Path::new(facts[row.file].path.as_str()).ends_with(file);
        let found: Vec<_> = candidates().filter(|row| row.name == name && is_in_file(row)).map(|row| row.id).collect();
        if found.is_empty() {
            let verb = if needs_body { "defines" } else { "has" };
            let refusal = Diagnostic::error(format!("the input {verb} no function `{given}`"));
            return Err(refusal.suggest(name, candidates().map(|row| row.name.as_str())));
        }
        Ok(found)
    }

    fn targets_of(&self, given: &str) -> Result<String, Diagnostic> {
        let facts = self.facts;
        let (scopes, name) = match given.rsplit_once(':') {
            Some((function, name)) => (self.functions(function, true)?.into_iter().map(Some).collect(), name),
            None => (vec![None], given),
        };
        let globals = facts.globals.iter().filter(|row| row.kind != GlobalKind::StringLiteral);
        let variables = globals.map(|row| (row.function, &row.name));
        let variables = variables.chain(facts.variables.iter().map(|row| (Some(row.function), &row.name)));
        let in_scope = variables.clone().filter(|variable| scopes.contains(&variable.0));
        if in_scope.clone().all(|variable| variable.1 != name) {
            let refusal = Diagnostic::error(format!("the input has no variable `{given}`"));
            return Err(match variables.clone().find(|variable| variable.1 == name) {
                Some((scope, _)) => refusal.help(format!("did you mean `{}`?", self.variable_name(scope, name))),
                None => refusal.suggest(name, in_scope.map(|variable| variable.1.as_str())),
            });
        }
        let holders = self.holders().into_iter().filter(|holder| holder.1 == name && scopes.contains(&holder.0));
        Ok(format!("{given} -> {}", self.targets(holders.map(|holder| holder.2))))
    }

    fn callers_of(&self, function: FunctionId) -> String {
        let (facts, tables) = (self.facts, self.points_to);
        let calls = tables.call_edges.iter().filter(|edge| edge.callee == function).map(|edge| {
            format!("{}: {} ({})", self.place(edge.site), facts[facts.function_of(edge.site)].name, edge.kind.word())
        });
        let is_exposed = |row: &ObjectRow| row.kind == ObjectKind::Function && row.has_escaped;
        let has_escaped = tables.objects.iter().any(|row| row.function == Some(function) && is_exposed(row));
        let calls = calls.chain(has_escaped.then(|| "<unknown code>".to_owned()));
        listing(format!("{} may be called by", facts[function].name), calls)
    }

    fn callees_of(&self, function: FunctionId) -> String {
        let calls = self.facts.values_of(function).filter(|&value| self.facts[value].op == Op::Call);
        let calls = calls.map(|site| format!("{}: {}", self.place(site), self.callees(site)));
        listing(format!("{} may call", self.facts[function].name), calls)
    }
}

fn listing(heading: String, entries: impl Iterator<Item = String>) -> String {
    let entries: String = entries.map(|entry| format!("\n  {entry}")).collect();
    heading + if entries.is_empty() { " nothing" } else { &entries }
}
