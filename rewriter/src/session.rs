//! Rounds of rewriting. Each reads the units whose files have changed, which also checks the last round's result,
//! and applies all the edits that can be made at once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use pefacts_frontend::{Draft, Options, Reading};
use pefacts_ir::{Diagnostic, Failure, Program, SourceMap};

use crate::code::Code;
use crate::documents::{self, Change, Documents, Place};
use crate::edit::{self, Edit};
use crate::knowledge::{Analyses, Knowledge};
use crate::proposal::{self, Action, Decision, Proposal, Survey};
use crate::unit::Unit;
use crate::{Pass, Rules, text};

#[derive(Clone, Copy)]
pub enum Task<'a> {
    Rules(&'a Rules),
    Pass(Pass),
}

pub struct Request<'a> {
    pub options: &'a Options,
    pub task: Task<'a>,
    /// Rules that still apply after this many rounds are taken never to settle.
    pub most_rounds: usize,
    /// Runs the analyses. It is called only if an answer depends on them.
    pub analyze: &'a (dyn Fn(&Program) -> Analyses + Sync),
}

/// Something that a rule or a pass did, found or left alone.
#[derive(Debug)]
pub struct Event {
    pub place: Place,
    pub rule: String,
    pub detail: String,
}

#[derive(Default)]
pub struct Outcome {
    pub changes: Vec<Change>,
    /// In the order in which they were made.
    pub applied: Vec<Event>,
    /// The matches of rules that have no replacement.
    pub found: Vec<Event>,
    pub skipped: Vec<Event>,
    /// Each with the files that it refers to.
    pub warnings: Vec<(Vec<Diagnostic>, SourceMap)>,
}

/// Works out the new contents of the files, on the current rayon pool. All of them have been read without fault.
pub fn rewrite(request: &Request) -> Result<Outcome, Failure> {
    let (draft, left_out) = Draft::open(request.options)?;
    let mut session = Session {
        request,
        surveys: draft.units().iter().map(|_| Survey::default()).collect(),
        draft,
        documents: Documents::default(),
        knowledge: None,
        last_rules: BTreeSet::new(),
        is_first_reading: true,
        declared_types: BTreeSet::new(),
        skipped: BTreeMap::new(),
        outcome: Outcome { warnings: vec![(left_out, SourceMap::new())], ..Outcome::default() },
    };
    session.hide_line_directives(session.draft.units())?;
    for group in 0..request.task.groups() {
        session.settle(group)?;
    }
    let Session { documents, skipped, declared_types, mut outcome, .. } = session;
    if let Task::Rules(rules) = request.task {
        outcome.warnings.push(rules.unknown_types(&declared_types));
    }
    outcome.changes = documents.into_changes();
    outcome.skipped = skipped.into_values().collect();
    Ok(outcome)
}

impl Task<'_> {
    fn groups(self) -> usize {
        match self {
            Task::Rules(rules) => rules.groups(),
            Task::Pass(_) => 1,
        }
    }

    /// The rules that are in force in that round of that group.
    fn active(self, group: usize, round: usize) -> Vec<usize> {
        match self {
            Task::Rules(rules) => rules.active(group, round),
            Task::Pass(_) => (round == 0).then_some(0).into_iter().collect(),
        }
    }

    fn name(self, rule: usize) -> String {
        match self {
            Task::Rules(rules) => rules.name(rule).to_owned(),
            Task::Pass(pass) => pass.name().to_owned(),
        }
    }

    fn propose(self, unit: &Unit, active: &[usize]) -> Vec<Proposal> {
        let mut proposals = Vec::new();
        let declarations = unit.reading.unit.declarations.iter().filter(|_| !active.is_empty());
        for declaration in declarations.filter(|it| unit.is_users(it.run())) {
            let code = Code::new(unit, declaration);
            match self {
                Task::Rules(rules) => rules.propose(&code, active, &mut proposals),
                Task::Pass(pass) => pass.propose(&code, &mut proposals),
            }
        }
        proposals
    }
}

struct Session<'a> {
    request: &'a Request<'a>,
    draft: Draft,
    documents: Documents,
    /// By unit. One stands until a file of its unit changes.
    surveys: Vec<Survey>,
    /// Of the program as it now stands.
    knowledge: Option<Knowledge>,
    /// Those that made the last edits.
    last_rules: BTreeSet<usize>,
    is_first_reading: bool,
    /// In any reading so far. Empty unless a rule names a type.
    declared_types: BTreeSet<String>,
    /// By where the match starts and ends, so that each is listed once, and not at all if a later round applies it.
    skipped: BTreeMap<(Place, Place, usize), Event>,
    outcome: Outcome,
}

impl Session<'_> {
    /// Returns whether these files had any.
    fn hide_line_directives(&mut self, paths: impl IntoIterator<Item = PathBuf>) -> Result<bool, Diagnostic> {
        let mut has_any = false;
        for path in paths {
            if let Some(text) = documents::without_line_directives(&self.documents.open(&path, &self.draft)?.text) {
                self.draft.put(&path, &text)?;
                has_any = true;
            }
        }
        Ok(has_any)
    }

    fn settle(&mut self, group: usize) -> Result<(), Failure> {
        let mut stale: Vec<usize> = (0..self.surveys.len()).collect();
        // For each state of the files, how many applications had led to it.
        let mut states = BTreeMap::new();
        for round in 0.. {
            let active = self.request.task.active(group, round);
            self.surveys.iter_mut().for_each(|survey| survey.retain(|rule| active.contains(&rule)));
            self.survey(&stale, &active)?;
            let applied_before = self.outcome.applied.len();
            let changed = self.apply(&self.request.task.active(group, round + 1))?;
            if changed.is_empty() {
                break;
            }
            if let Some(since) = states.insert(self.documents.fingerprint(), self.outcome.applied.len()) {
                return Err(unsettled(&self.outcome.applied[since..], "the code returns to an earlier form").into());
            }
            if round >= self.request.most_rounds {
                let why = format!("the code still changes after {round} rounds, the limit that `--max-rounds` sets");
                return Err(unsettled(&self.outcome.applied[applied_before..], &why).into());
            }
            self.knowledge = None;
            let is_stale = |&unit: &usize| self.surveys[unit].paths.iter().flatten().any(|it| changed.contains(it));
            stale = (0..self.surveys.len()).filter(is_stale).collect();
        }
        Ok(())
    }

    fn survey(&mut self, units: &[usize], active: &[usize]) -> Result<(), Failure> {
        let task = self.request.task;
        if matches!(task, Task::Pass(Pass::CodeMotion)) && !active.is_empty() {
            self.analyze();
        }
        let survey = |reading: &Reading| {
            let unit = Unit::new(reading, &self.documents, self.knowledge.as_ref());
            let survey = Survey::new(&unit, task.propose(&unit, active));
            let typed = &reading.unit;
            let warnings = (!typed.warnings.is_empty()).then(|| (typed.warnings.clone(), typed.sources.clone()));
            let types = if let Task::Rules(rules) = task { rules.declared_types(&unit) } else { Vec::new() };
            (survey, warnings, unit.lacks_knowledge.get(), types)
        };
        let results = self.draft.read(units, survey).map_err(|failure| self.blame(failure))?;
        let mut uninformed = Vec::new();
        for (&unit, (survey, warnings, lacks_knowledge, types)) in units.iter().zip(results) {
            self.declared_types.extend(types);
            self.surveys[unit] = survey;
            uninformed.extend(lacks_knowledge.then_some(unit));
            if let Some((warnings, sources)) = warnings.filter(|_| self.is_first_reading) {
                let left = warnings.into_iter().map(|warning| warning.help("it is not rewritten"));
                self.outcome.warnings.push((left.collect(), sources));
            }
        }
        // Only a reading tells which files are included.
        if std::mem::take(&mut self.is_first_reading) {
            let paths = self.surveys.iter().flat_map(|survey| survey.paths.iter().flatten());
            let headers: BTreeSet<_> = paths.filter(|path| self.documents.text(path).is_none()).cloned().collect();
            if self.hide_line_directives(headers)? {
                self.knowledge = None;
                return self.survey(units, active);
            }
        }
        if uninformed.is_empty() {
            return Ok(());
        }
        self.analyze();
        self.survey(&uninformed, active)
    }

    fn analyze(&mut self) {
        self.knowledge = Some(match self.draft.link() {
            Ok(program) => Knowledge::new((self.request.analyze)(&program)),
            Err(failure) => {
                let why = &failure.diagnostic.message;
                let message = format!("every call counts as impure and every pointer as aliased, since {why}");
                let warning = Diagnostic { help: failure.diagnostic.help, ..Diagnostic::warning(message) };
                if !self.outcome.warnings.iter().any(|(earlier, _)| earlier.contains(&warning)) {
                    self.outcome.warnings.push((vec![warning], SourceMap::new()));
                }
                Knowledge::default()
            }
        });
    }

    /// A fault in code that has been read before is that of the last edits.
    fn blame(&self, mut failure: Failure) -> Failure {
        if !self.last_rules.is_empty() {
            let names = listing(self.last_rules.iter().map(|&rule| self.request.task.name(rule)));
            let diagnostic = &mut *failure.diagnostic;
            diagnostic.message = format!("the result of {names} does not compile: {}", diagnostic.message);
            diagnostic.help.get_or_insert("the line is shown as it would have been; no file was changed".into());
        }
        failure
    }

    /// Returns the files that changed. `lasting` are the rules that get another round.
    fn apply(&mut self, lasting: &[usize]) -> Result<BTreeSet<PathBuf>, Diagnostic> {
        let (task, mut changed, mut rules) = (self.request.task, BTreeSet::new(), BTreeSet::new());
        for (path, decisions) in proposal::decide(&self.surveys) {
            let document = self.documents.open(path, &self.draft)?;
            let event = |it: &Decision, detail| Event {
                place: document.place(it.bytes.start),
                rule: task.name(it.rule),
                detail,
            };
            let key =
                |it: &Decision| (document.place(it.bytes.start), document.place(it.bytes.end.max(1) - 1), it.rule);
            let mut edits: Vec<(&Decision, &Edit, &Option<String>)> = Vec::new();
            for decision in &decisions {
                let Some(matched) = document.text.get(decision.bytes.clone()) else {
                    return Err(Diagnostic::error(format!("`{}` changed while it was read", self.draft.name(path))));
                };
                match &decision.action {
                    Action::Find => self.outcome.found.push(event(decision, text::excerpt(matched))),
                    Action::Skip(reason) => _ = self.skipped.insert(key(decision), event(decision, reason.clone())),
                    Action::Edit { edit, .. } if edit.changes_no_token(&document.text) => {}
                    Action::Edit { edit, summary } => edits.push((decision, edit, summary)),
                }
            }
            if edits.is_empty() {
                continue;
            }
            let (limit, applied_before) = (document.size_limit(), self.outcome.applied.len());
            let edited = edit::apply(&document.text, &edits.iter().map(|it| it.1).collect::<Vec<_>>(), limit);
            for (&(decision, edit, summary), result) in edits.iter().zip(&edited.results) {
                if let Some(result) = result {
                    let [old, new] =
                        [&document.text[edit.bytes.clone()], &edited.text[result.clone()]].map(text::excerpt);
                    self.outcome.applied.push(event(decision, summary.clone().unwrap_or(format!("{old} => {new}"))));
                    self.skipped.remove(&key(decision));
                    rules.insert(decision.rule);
                } else if !lasting.contains(&decision.rule) {
                    self.skipped.insert(key(decision), event(decision, "it overlaps another match".into()));
                }
            }
            if edited.text.len() > limit && matches!(task, Task::Rules(_)) {
                let why = format!("`{}` grows past {limit} bytes", self.draft.name(path));
                return Err(unsettled(&self.outcome.applied[applied_before..], &why));
            }
            document.update(edited);
            self.draft.put(path, &document.draft())?;
            changed.insert(path.to_owned());
        }
        if !changed.is_empty() {
            self.last_rules = rules;
        }
        Ok(changed)
    }
}

fn listing(names: impl Iterator<Item = String>) -> String {
    names.map(|name| format!("`{name}`")).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(", ")
}

fn unsettled(applied: &[Event], why: &str) -> Diagnostic {
    let place = applied.first().map_or_else(String::new, |event| format!(" at {}", event.place));
    let names = listing(applied.iter().map(|event| event.rule.clone()));
    Diagnostic::error(format!("these rules do not settle{place}: {names}; {why}"))
        .help("add a condition, mark a rule `once`, or put `then` between rules; no file was changed")
}
