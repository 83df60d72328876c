//! Puts the `--static` assignments after the text of a unit, each in a pseudo file of its own.

use pefacts_ir::{Diagnostic, Failure, Position, SourceMap, Span};

use crate::Appendix;
use crate::input::Job;
use crate::input::preprocess::line_marker;
use crate::lex::stream::{Run, Stream};
use crate::origin::Original;

impl Appendix {
    /// The name and the text of each pseudo file.
    fn pseudo_files(&self) -> impl Iterator<Item = (String, String)> {
        self.statics.iter().map(|(name, value)| (format!("<--static {name}>"), format!("{name} = {value}\n")))
    }

    /// The pseudo file that a line marker names, if it is one.
    pub(super) fn original(&self, name: &[u8]) -> Option<Original> {
        self.pseudo_files()
            .find(|(own, _)| own.as_bytes() == name)
            .map(|(name, text)| Original::new(name, text.into_bytes()))
    }

    /// The preprocessed text of a unit, followed by the assignments with the unit's macros expanded.
    pub(super) fn append_to(&self, preprocessed: &[u8], job: &Job) -> Result<Vec<u8>, Failure> {
        let mut names = rustc_hash::FxHashSet::default();
        if let Some((name, _)) = self.statics.iter().find(|(name, _)| !names.insert(name)) {
            return Err(Diagnostic::error(format!("`{name}` is given more than one static value")).into());
        }
        let addition: String = self.pseudo_files().map(|(name, text)| line_marker(&name) + &text + "\n").collect();
        let complaint = match job.preprocess_after(preprocessed, &addition)? {
            Ok(expanded) => return Ok([preprocessed, &expanded].concat()),
            Err(complaint) => complaint,
        };
        let diagnostic =
            Diagnostic::error(format!("cannot expand the macros in a static value: {}", complaint.message));
        let Some(original) = complaint.place.and_then(|(name, _)| self.original(name.as_bytes())) else {
            return Err(diagnostic.into());
        };
        let (start, end) = original.token_at(Position { line: 1, column: 1 }, false);
        let mut sources = SourceMap::new();
        let file = sources.push(original.source_file(false));
        Err(diagnostic.at(Span { file, start, end }).into_failure(sources))
    }
}

/// The tokens of each `NAME = EXPR`, the first of which is at `start`.
pub(super) fn assignments(stream: &Stream, start: u32) -> Vec<Run> {
    let lines = &stream.lines[stream.lines.partition_point(|line| line.first_token < start)..];
    let starts = lines.chunk_by(|line, next| line.file == next.file).map(|lines| lines[0].first_token);
    let bounds: Vec<u32> = starts.chain([stream.end()]).collect();
    bounds.windows(2).map(|pair| Run::new(pair[0], pair[1])).collect()
}
