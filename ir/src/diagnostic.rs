//! Messages for the user, as plain data. Only the command line renders them.

use crate::{SourceMap, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Note,
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    /// [`Span::NONE`] if the message is about no place.
    pub span: Span,
    /// Other places that bear on the message, each with its label.
    pub related: Vec<(Span, String)>,
    pub help: Option<String>,
}

impl Diagnostic {
    fn new(severity: Severity, message: String) -> Diagnostic {
        Diagnostic { severity, message, span: Span::NONE, related: Vec::new(), help: None }
    }

    pub fn error(message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Error, message.into())
    }

    pub fn warning(message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Warning, message.into())
    }

    pub fn note(message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Note, message.into())
    }

    pub fn at(self, span: Span) -> Diagnostic {
        Diagnostic { span, ..self }
    }

    pub fn related(mut self, span: Span, label: impl Into<String>) -> Diagnostic {
        self.related.push((span, label.into()));
        self
    }

    pub fn help(self, help: impl Into<String>) -> Diagnostic {
        Diagnostic { help: Some(help.into()), ..self }
    }

    /// Offers those of `candidates` that the user may have meant by `given`, if there are any.
    pub fn suggest<'a>(self, given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        const MOST_SUGGESTIONS: usize = 3;
        let given = given.to_lowercase();
        let mut near: Vec<(usize, &str)> = candidates
            .into_iter()
            .filter_map(|candidate| {
                let lowercase = candidate.to_lowercase();
                let distance = strsim::damerau_levenshtein(&given, &lowercase);
                let is_part = given.len() >= 3 && lowercase.contains(&given);
                (distance <= given.len().div_ceil(3) || is_part).then_some((distance, candidate))
            })
            .collect();
        near.sort_unstable();
        near.dedup();
        let names: Vec<String> = near.iter().take(MOST_SUGGESTIONS).map(|(_, name)| format!("`{name}`")).collect();
        if names.is_empty() { self } else { self.help(format!("did you mean {}?", names.join(" or "))) }
    }

    /// Makes this the reason why a command stops. `sources` are the files that its spans refer to.
    pub fn into_failure(self, sources: SourceMap) -> Failure {
        Failure { diagnostic: Box::new(self), sources }
    }
}

/// Why the input was refused, with the files needed to show the place.
#[derive(Clone, Debug)]
pub struct Failure {
    pub diagnostic: Box<Diagnostic>,
    pub sources: SourceMap,
}

impl From<Diagnostic> for Failure {
    /// For a diagnostic that is about no place.
    fn from(diagnostic: Diagnostic) -> Failure {
        diagnostic.into_failure(SourceMap::new())
    }
}
