//! What rules and passes would do in one unit, and what is left of that once all units have had their say.
//!
//! One piece of text can be read many times: a header by each unit, and an argument wherever its macro uses it. It is
//! edited only if every reading proposes the same.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pefacts_frontend::tree::Run;
use pefacts_ir::{FileId, Position};

use crate::edit::Edit;
use crate::unit::{Region, Unit};

#[derive(Clone)]
pub(crate) enum Action {
    /// `summary` replaces the old and the new text in the trace.
    Edit {
        edit: Edit,
        summary: Option<String>,
    },
    Skip(String),
    Find,
}

pub(crate) struct Proposal {
    /// The index of the rule; 0 for a pass.
    rule: usize,
    region: Region,
    action: Action,
    /// Where its first token was written, and how many of its tokens were written there.
    anchor: (Position, usize),
}

impl Proposal {
    pub fn new(unit: &Unit, rule: usize, run: Run, region: Region, action: Action) -> Proposal {
        let start = |token| unit.reading.unit.origins.of(token).map(|origin| (origin.span.file, origin.span.start));
        let weight = (run.start..run.end).filter(|&token| start(token) == start(run.start)).count();
        Proposal { rule, region, action, anchor: (start(run.start).map(|it| it.1).unwrap_or_default(), weight) }
    }
}

#[derive(Default)]
pub(crate) struct Survey {
    /// By file.
    pub paths: Vec<Option<PathBuf>>,
    /// By file, where each token of the unit was written, sorted.
    tokens: Vec<Vec<Position>>,
    /// See [`Unit::quoted`].
    quoted: Vec<(Region, Region)>,
    proposals: Vec<Proposal>,
}

impl Survey {
    pub fn new(unit: &Unit, proposals: Vec<Proposal>) -> Survey {
        let (typed, paths) = (&unit.reading.unit, unit.reading.paths.clone());
        let mut tokens = vec![Vec::new(); paths.len()];
        let all = typed.declarations.iter().flat_map(|declaration| declaration.run().start..declaration.run().end);
        for origin in all.filter_map(|token| typed.origins.of(token)).filter(|it| unit.is_editable(it.span.file)) {
            tokens[origin.span.file.as_u32() as usize].push(origin.span.start);
        }
        tokens.iter_mut().for_each(|positions| positions.sort());
        Survey { paths, tokens, quoted: unit.quoted(), proposals }
    }

    fn path(&self, file: FileId) -> Option<&Path> {
        self.paths[file.as_u32() as usize].as_deref()
    }

    /// Whether a macro around the region applies `#` or `##` to a token of it.
    fn quotes(&self, region: Region) -> bool {
        let first = self.quoted.partition_point(|(token, _)| (token.file, token.start) < (region.file, region.start));
        let mut within = self.quoted[first..].iter().take_while(|(token, _)| region.holds(*token));
        within.any(|(_, macro_use)| !region.holds(*macro_use))
    }

    /// Drops the proposals of rules that are no longer in force.
    pub fn retain(&mut self, is_active: impl Fn(usize) -> bool) {
        self.proposals.retain(|proposal| is_active(proposal.rule));
    }
}

/// A unit that reads a file, and its number for that.
type Reader<'a> = (&'a Survey, FileId);

pub(crate) struct Decision {
    pub rule: usize,
    pub bytes: crate::text::Bytes,
    pub action: Action,
}

/// The decisions for each file, in the order of their starts, outer ones first, and then in the order of the rules.
pub(crate) fn decide(surveys: &[Survey]) -> BTreeMap<&Path, Vec<Decision>> {
    let mut files: BTreeMap<&Path, (Vec<&Proposal>, Vec<Reader>)> = BTreeMap::new();
    for survey in surveys {
        for proposal in &survey.proposals {
            if let Some(path) = survey.path(proposal.region.file) {
                files.entry(path).or_default().0.push(proposal);
            }
        }
    }
    for survey in surveys {
        for file in (0..survey.paths.len() as u32).map(FileId::from_u32) {
            if let Some((_, readings)) = survey.path(file).and_then(|path| files.get_mut(path)) {
                readings.push((survey, file));
            }
        }
    }
    let site = |it: &Proposal| (it.region.start, std::cmp::Reverse(it.region.end), it.rule);
    let decide_file = |(path, (mut proposals, readings)): (_, (Vec<&Proposal>, Vec<Reader>))| {
        proposals.sort_by_key(|proposal| site(proposal));
        let decisions = proposals.chunk_by(|one, other| site(one) == site(other)).map(|alike| Decision {
            rule: alike[0].rule,
            bytes: alike[0].region.bytes(),
            action: agreed(alike, &readings),
        });
        (path, decisions.collect())
    };
    files.into_iter().map(decide_file).collect()
}

fn agreed(proposals: &[&Proposal], readings: &[Reader]) -> Action {
    let first = proposals.iter().find(|it| matches!(it.action, Action::Skip(_))).unwrap_or(&proposals[0]);
    let mut action = first.action.clone();
    let Action::Edit { edit, .. } = &mut action else { return action };
    if readings.iter().any(|&(survey, file)| survey.quotes(Region { file, ..first.region })) {
        return Action::Skip("it would change a macro argument that `#` or `##` uses".into());
    }
    let count = |&(survey, file): &Reader| {
        pefacts_facts::rows_of(&survey.tokens[file.as_u32() as usize], first.anchor.0, |&it| it).len()
    };
    let mut agreeing = 0;
    for proposal in proposals {
        if let Action::Edit { edit: other, .. } = &proposal.action
            && other.pieces == edit.pieces
        {
            edit.needs = edit.needs.max(other.needs);
            agreeing += proposal.anchor.1;
        }
    }
    if agreeing == readings.iter().map(count).sum::<usize>() {
        return action;
    }
    Action::Skip("a macro or another unit reads the same text differently".into())
}
