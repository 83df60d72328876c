//! What becomes of the declarations that could not be checked: a refusal, or a warning each.

use cranelift_entity::EntityRef;
use pefacts_ir::{Diagnostic, Failure, SourceMap, Span};

use crate::check::{Fault, Skipped};
use crate::lex::stream::{BracketFault, Pragma, Run, Stream};
use crate::origin::{Aligner, Files};

pub(super) struct Judge<'a> {
    pub stream: &'a Stream<'a>,
    pub files: &'a Files<'a>,
}

impl Judge<'_> {
    /// Nothing can be read of a unit whose brackets do not pair up.
    pub fn brackets(&self) -> Result<(), Failure> {
        let bracket = |position| String::from_utf8_lossy(self.stream.spelling(position));
        let (position, message) = match self.stream.fault {
            None => return Ok(()),
            Some(BracketFault::Unclosed(at)) => (at, format!("this `{}` is never closed", bracket(at))),
            Some(BracketFault::Unopened(at)) => (at, format!("this `{}` closes nothing", bracket(at))),
            Some(BracketFault::TooDeep(at)) => (at, crate::too_deep()),
        };
        Err(self.refusal(&Fault::new(Run::single(position), message)))
    }

    /// Refuses the unit if what was skipped is past a limit, or if the compiler rejects the unit too.
    pub fn warnings(&self, mut skipped: Vec<Skipped>) -> Result<Vec<Diagnostic>, Failure> {
        skipped.sort_by_key(|skipped| skipped.fault.run.start);
        let mut faults = skipped.iter().map(|skipped| &skipped.fault);
        let Some(first) = faults.clone().next() else { return Ok(Vec::new()) };
        if let Some(fault) = faults.clone().find(|fault| fault.is_limit) {
            return Err(self.refusal(fault));
        }
        let Some(complaint) = self.files.job.complaint()? else {
            let mut aligner = Aligner::new(self.stream, self.files);
            return Ok(skipped.iter().map(|skipped| warning(skipped, aligner.span(skipped.fault.run))).collect());
        };
        let theirs = complaint.into_failure(self.files.job, self.files.sources);
        let ours = self.refusal(faults.find(|fault| fault.help.is_some()).unwrap_or(first));
        let line = |failure: &Failure| {
            let span = failure.diagnostic.span;
            failure.sources.get(span.file).map(|file| (file.path.clone(), span.start.line))
        };
        // The compiler explains syntax better, but only we suggest names.
        let is_better = line(&theirs).is_none() || line(&ours) == line(&theirs) && ours.diagnostic.help.is_some();
        Err(if is_better { ours } else { theirs })
    }

    /// Without its directives an OpenMP program is a sequential one, which is what we read.
    pub fn ignored_parallelism(&self) -> Option<Diagnostic> {
        self.stream.predefined("_OPENMP")?;
        let is_parallel =
            |pragma: &&Pragma| pragma.text.starts_with(b"omp ") && !self.stream.in_system_header(pragma.position);
        let position = self.stream.pragmas.iter().find(is_parallel)?.position.min(self.stream.end().checked_sub(1)?);
        let span = Aligner::new(self.stream, self.files).span(Run::single(position));
        Some(Diagnostic::warning("OpenMP directives are ignored: this code is read as sequential").at(span))
    }

    pub fn refusal(&self, fault: &Fault) -> Failure {
        let diagnostic = Diagnostic { help: fault.help.clone(), ..Diagnostic::error(&fault.message) };
        let span = Aligner::new(self.stream, self.files).span(fault.run);
        let Some(original) = self.files.opened[span.file.index()].get().filter(|_| !span.is_none()) else {
            return diagnostic.into();
        };
        let mut sources = SourceMap::new();
        let file = sources.push(original.source_file(false));
        diagnostic.at(Span { file, ..span }).into_failure(sources)
    }
}

fn warning(skipped: &Skipped, span: Span) -> Diagnostic {
    let subject = skipped.name.as_ref().map_or("a declaration".into(), |name| format!("`{name}`"));
    Diagnostic::warning(format!("skipped {subject}: {}", skipped.fault.message))
        .at(span)
        .help("the analyses take it for an external of which nothing is known")
}
