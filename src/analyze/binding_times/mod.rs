//! `pefacts analyze --bta`, and its reports.

mod listing;
mod page;
mod terminal;
mod why;

use std::path::Path;

use pefacts_analyses::binding_times::{self, Analysis, Names};
use pefacts_analyses::{points_to, side_effects};
use pefacts_facts::*;
use pefacts_ir::Failure;

use crate::output;

#[derive(clap::Args)]
#[command(next_help_heading = "Binding times")]
pub struct Options {
    /// Find what is known at specialization time, and print the source marked with it
    #[arg(long)]
    pub bta: bool,
    /// The function to start from, as NAME or FILE:NAME [default: main]
    #[arg(long, value_name = "FUNCTION", requires = "bta")]
    entry: Option<String>,
    /// A parameter or global that is known, or a member of one such as `cfg.size` or `k->width`
    #[arg(long = "static", value_name = "NAME", requires = "bta")]
    statics: Vec<String>,
    /// Never treat this global, or FUNCTION:VARIABLE, as known
    #[arg(long = "dynamic", value_name = "NAME", requires = "bta")]
    dynamics: Vec<String>,
    /// Keep apart the paths on which this global, or FUNCTION:VARIABLE, differs
    #[arg(long = "key", value_name = "NAME", requires = "bta")]
    keys: Vec<String>,
    /// Print the shortest chain of causes that makes this expression dynamic
    #[arg(long, value_name = "FILE:LINE[:COLUMN]", requires = "bta")]
    why: Option<why::Question>,
}

/// What the reports are made from.
#[derive(Clone, Copy)]
struct Report<'a> {
    lookup: &'a Lookup<'a>,
    facts: &'a Facts,
    analysis: &'a Analysis<'a>,
    tables: &'a BindingTimes,
}

/// The source is printed unless another form of the result is asked for.
pub fn run(
    lookup: &Lookup,
    options: &Options,
    html: Option<&Path>,
    folder: Option<&Path>,
    others: &[&dyn Tables],
) -> Result<(), Failure> {
    let facts = lookup.facts;
    let Options { statics, dynamics, keys, .. } = options;
    let names = Names { entry: options.entry.as_deref().unwrap_or("main"), statics, dynamics, keys };
    let refuse = |diagnostic: Diagnostic| diagnostic.into_failure(facts.sources());
    if options.entry.is_none() && !facts.functions.iter().any(|row| row.name == "main") {
        let refusal = Diagnostic::error("the input defines no function `main`");
        return Err(refuse(refusal.help("name the function to start from with `--entry`")));
    }
    let request = binding_times::resolve(lookup, names).map_err(refuse)?;
    let solution = points_to::solve(lookup, Some(&request.root));
    let (points_to, side_effects) = rayon::join(|| solution.tables(), || side_effects::analyze(&solution));
    let analysis = binding_times::analyze(lookup, &points_to, &side_effects, &request);
    let report = Report { lookup, facts, analysis: &analysis, tables: &analysis.tables };

    let answer = options.why.as_ref().map(|question| why::answer(report, question)).transpose().map_err(refuse)?;
    if let Some(path) = html {
        output::write(Some(path), page::render(report).as_bytes())?;
    }
    if let Some(folder) = folder {
        let own: [&dyn Tables; _] = [facts, &points_to, &side_effects, &analysis.tables, &analysis.source_times()];
        let named = side_effects::NamedEffects::new(&solution, &side_effects);
        folder::write_with(folder, &[&own[..], others].concat(), Some(&named))?;
    }
    match answer {
        Some(answer) => output::write(None, answer.as_bytes()),
        None if folder.is_none() && html.is_none() => output::write(None, terminal::render(report).as_bytes()),
        None => {
            crate::progress::suspend(|| anstream::eprint!("{}", terminal::bound_note(report)));
            Ok(())
        }
    }
}

impl Report<'_> {
    fn actions(&self, context: ContextId) -> &[ActionRow] {
        rows_of(&self.tables.actions, context, |row| row.context)
    }

    /// The percentage of a context's instructions that are done early. Copies and merges are no work.
    fn static_share(&self, context: ContextId) -> usize {
        let is_work = |row: &&ActionRow| !matches!(self.facts[row.value].op, Op::Parameter | Op::Move);
        let work = || self.actions(context).iter().filter(is_work);
        let early = work().filter(|row| row.time != Time::Dynamic).count();
        (early * 100).checked_div(work().count()).unwrap_or(100)
    }

    /// `twice(static v)`.
    fn signature(&self, context: ContextId) -> String {
        let function = self.tables[context].function;
        let parameters = self.lookup.parameters(function).iter().zip(self.facts.variables_of(function));
        let parameters = parameters.map(|(&value, variable)| {
            let time = if self.tables.is_dynamic(context, value) { Time::Dynamic } else { Time::Static };
            format!("{} {}", time.word(), self.facts[variable].name)
        });
        format!("{}({})", self.facts[function].name, parameters.collect::<Vec<_>>().join(", "))
    }

    /// The variables and stores in the key that differ between paths: `pc (selector)`.
    fn keys(&self, context: ContextId) -> Vec<String> {
        let facts = self.facts;
        let values = rows_of(&self.tables.key_values, context, |row| row.context).iter();
        let is_merge = |value: ValueId| facts[value].op == Op::Parameter && self.analysis.varies(context, value);
        let merges = values.filter(|row| is_merge(row.value) && row.reason != KeyReason::Derived);
        let named = merges.filter_map(|row| Some((facts[facts[row.value].variable?].name.to_string(), row.reason)));
        let stores = rows_of(&self.tables.key_stores, context, |row| row.context).iter().filter_map(|row| {
            let mut expressions = facts.expressions_of(self.tables[context].function).map(|it| &facts[it]);
            let store = expressions.find(|expression| expression.value == Some(row.store))?;
            Some((listing::one_line(&binding_times::text_of(facts, store)), row.reason))
        });
        let mut keys: Vec<(String, KeyReason)> = named.chain(stores).collect();
        keys.sort();
        keys.dedup_by(|next, first| next.0 == first.0);
        keys.into_iter().map(|(name, reason)| format!("{name} ({})", reason.word())).collect()
    }

    /// The calls that met the bound on contexts, each once.
    fn bounded_calls(&self) -> Vec<ValueId> {
        let mut calls: Vec<ValueId> = self.tables.bounded_calls.iter().map(|row| row.call).collect();
        let mut seen = std::collections::HashSet::new();
        calls.retain(|&call| seen.insert(call));
        calls
    }

    fn place(&self, file: FileId, line: u32, column: u32) -> String {
        format!("{}:{line}:{column}", listing::printable(self.facts[file].path.as_bytes()))
    }
}
