//! Rules by example. `docs/rewriting.md` describes the language.

mod conditions;
mod file;
mod grammar;
mod guards;
mod matcher;
mod pattern;
mod splice;
mod surroundings;
mod type_name;
mod typing;

use std::collections::BTreeSet;

use pefacts_ir::{Diagnostic, Severity, SourceMap};

use self::conditions::Condition;
use self::matcher::{Match, Matcher};
use self::pattern::{Pattern, Variables};
use self::type_name::TypeName;
use crate::code::Code;
use crate::proposal::{Action, Proposal};
use crate::text::Bytes;
use crate::unit::Unit;

/// The rules of one file.
pub struct Rules {
    all: Vec<Rule>,
    /// Holds the file, for messages.
    sources: SourceMap,
}

struct Rule {
    name: String,
    /// How many `then` lines precede it.
    group: usize,
    variables: Variables,
    pattern: Pattern,
    /// None for a search.
    replacement: Option<Pattern>,
    conditions: Vec<Condition>,
    is_once: bool,
    allows_effects: bool,
    allows_types: bool,
}

/// What is wrong with some bytes of a rule file.
struct Fault {
    bytes: Bytes,
    diagnostic: Box<Diagnostic>,
}

impl Fault {
    fn new(bytes: Bytes, message: impl Into<String>) -> Fault {
        Fault { bytes, diagnostic: Box::new(Diagnostic::error(message)) }
    }

    fn help(self, help: impl Into<String>) -> Fault {
        Fault { diagnostic: Box::new(self.diagnostic.help(help)), ..self }
    }

    fn suggest<'a>(self, given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Fault {
        Fault { diagnostic: Box::new(self.diagnostic.suggest(given, candidates)), ..self }
    }
}

impl Rules {
    pub(crate) fn groups(&self) -> usize {
        self.all.last().map_or(0, |rule| rule.group + 1)
    }

    pub(crate) fn active(&self, group: usize, round: usize) -> Vec<usize> {
        let is_active =
            |rule: &Rule| rule.group == group && (round == 0 || !rule.is_once && rule.replacement.is_some());
        (0..self.all.len()).filter(|&index| is_active(&self.all[index])).collect()
    }

    pub(crate) fn name(&self, rule: usize) -> &str {
        &self.all[rule].name
    }

    fn type_names(&self) -> impl Iterator<Item = &TypeName> {
        self.all.iter().flat_map(|rule| &rule.conditions).filter_map(Condition::type_name)
    }

    /// The names of types that this unit declares, if any rule asks for one.
    pub(crate) fn declared_types(&self, unit: &Unit) -> Vec<String> {
        let own = self.type_names().next().map(|_| type_name::declared_types(unit.types));
        own.into_iter().flatten().chain(self.type_names().flat_map(|name| name.system_names(unit))).collect()
    }

    /// One warning for each name of a type that is not among the `declared`. It is no error, since one file of rules
    /// may serve many programs.
    pub(crate) fn unknown_types(&self, declared: &BTreeSet<String>) -> (Vec<Diagnostic>, SourceMap) {
        let mut seen = BTreeSet::new();
        let faults = self.type_names().flat_map(|name| name.unknown_names(declared));
        let warnings = faults
            .filter(|fault| seen.insert(fault.diagnostic.message.clone()))
            .map(|fault| Diagnostic { severity: Severity::Warning, ..fault.located(&self.sources) });
        (warnings.collect(), self.sources.clone())
    }

    pub(crate) fn propose(&self, code: &Code, active: &[usize], proposals: &mut Vec<Proposal>) {
        for &index in active {
            let rule = &self.all[index];
            Matcher::new(code, rule).each_match(|found| {
                let region = found.region(code);
                let action = match (&rule.replacement, region) {
                    _ if found.is_abandoned => Action::Skip("the pattern has too many ways to match here".into()),
                    (None, _) => Action::Find,
                    (Some(_), None) => Action::Skip(found.why_unwritten(code).into()),
                    (Some(replacement), Some(region)) => rule
                        .guard(code, found, replacement)
                        .and_then(|()| splice::edit(code, rule, found, replacement, region))
                        .map_or_else(Action::Skip, |edit| Action::Edit { edit, summary: None }),
                };
                let region = region.unwrap_or_else(|| code.unit.around(found.run));
                proposals.push(Proposal::new(code.unit, index, found.run, region, action));
            });
        }
    }
}

impl Match<'_> {
    fn why_unwritten(&self, code: &Code) -> &'static str {
        if (self.run.start..self.run.end).any(|token| code.provenance(token) == pefacts_frontend::Provenance::Unknown) {
            "its place in the file cannot be told from the preprocessor's output"
        } else {
            "part of it is in the body of a macro"
        }
    }
}
