//! Makes the edit for a match: the replacement's text around the captured text, with the comments of the old code and
//! as much of its layout as still fits.

use pefacts_frontend::tree::Run;
use pefacts_frontend::{Kind, Lexeme};

use super::Rule;
use super::matcher::{Capture, Match, Step, capture, captures};
use super::pattern::{Pattern, Sort, Token, Variable};
use crate::code::Code;
use crate::edit::{Edit, Piece};
use crate::syntax::{Form, Level, precedence};
use crate::text::{self, Bytes};
use crate::unit::Region;

/// The old text between two captures, or between one and an end of the match.
struct Gap {
    between: (Option<Variable>, Option<Variable>),
    bytes: Bytes,
    tokens: Vec<Lexeme>,
    /// Those that have not found a place yet.
    comments: Vec<Bytes>,
    is_reused: bool,
}

struct Splicer<'a> {
    code: &'a Code<'a>,
    rule: &'a Rule,
    found: &'a Match<'a>,
    template: &'a Pattern,
    region: Region,
    source: &'a [u8],
    gaps: Vec<Gap>,
    /// The file's line end, and the indentation of the match.
    line_break: Vec<u8>,
    fresh_names: Vec<(Variable, String)>,
}

pub(super) fn edit(
    code: &Code,
    rule: &Rule,
    found: &Match,
    template: &Pattern,
    region: Region,
) -> Result<Edit, String> {
    let source = code.unit.file_text(region.file);
    let line_break = [text::line_end(source, region.start), text::indentation(source, region.start)].concat();
    let mut splicer =
        Splicer { code, rule, found, template, region, source, gaps: Vec::new(), line_break, fresh_names: Vec::new() };
    splicer.find_gaps()?;
    let mut pieces = splicer.pieces();
    let is_statement = !template.is_expression();
    let mut needs = match code[found.node].form.is_expression() {
        true => code.needed_level(found.node),
        false if is_statement => code.needed_level(found.node),
        false => Level::Comma,
    };
    if !is_statement && code.unit.exact(found.run).any(|(text, exact)| text == region && exact.is_in_argument) {
        needs = needs.max(Level::Assignment);
    }
    if is_continued_elsewhere(code, found, region) {
        let is_plain = |it: &Pattern| it.top_level().map(|item| it[item].form).eq([Form::Effect]);
        if code[found.node].form.is_expression() {
            needs = Level::Postfix;
        } else if is_statement && !(is_plain(&rule.pattern) && is_plain(template)) {
            return Err("code under an inactive `#if` belongs to the same statement".into());
        }
    }
    let level = match template.top_level().collect::<Vec<_>>()[..] {
        [only] if template.hole(only).is_some_and(|variable| !rule.variables.is_fresh(variable)) => None,
        [only] => Some(template.level(only)),
        _ => Some(Level::Statements),
    };
    let is_deletion = pieces.iter().all(|piece| matches!(piece, Piece::Capture { bytes, .. } if bytes.is_empty()));
    let follows_label = is_statement && code.kind(found.run.start.saturating_sub(1)) == Kind::Colon;
    if follows_label
        && template.top_level().next().is_none_or(|first| is_deletion || template[first].form == Form::Declaration)
    {
        pieces.insert(0, Piece::Text(b";".into()));
    }
    let is_line_deletion = is_deletion && !follows_label && needs == Level::Statements;
    let bytes = if is_line_deletion { with_own_line(source, region.bytes()) } else { region.bytes() };
    Ok(Edit { bytes, pieces, level, needs })
}

/// Whether, in another configuration, an operator, an `else` or the head of a statement stands next to the match.
fn is_continued_elsewhere(code: &Code, found: &Match, region: Region) -> bool {
    let (source, whole) = (code.unit.file_text(region.file), code.declaration.run());
    let neighbour = |token: u32| {
        let place =
            (whole.start..whole.end).contains(&token).then(|| code.unit.around(Run { start: token, end: token + 1 }));
        place.filter(|place| place.file == region.file)
    };
    let inactive = |gap: Option<Bytes>| -> Vec<Kind> {
        let gap = gap.filter(|gap| !gap.is_empty() && text::has_directive(&source[gap.clone()]));
        let tokens = gap.into_iter().flat_map(|gap| text::tokens(source, gap));
        let kind = |it: Lexeme| if it.kind.is_word() { Kind::of_word(&source[it.range()]) } else { it.kind };
        tokens.filter(|token| token.kind != Kind::Directive).map(kind).collect()
    };
    let before = inactive(neighbour(found.run.start.wrapping_sub(1)).map(|it| it.end..region.start)).pop();
    let after = inactive(neighbour(found.run.end).map(|it| region.end..it.start)).first().copied();
    if code[found.node].form.is_expression() {
        before.into_iter().chain(after).any(|kind| precedence(kind).is_some())
    } else {
        matches!(before, Some(Kind::RightParen | Kind::Else)) || after == Some(Kind::Else)
    }
}

/// The bytes with the rest of their lines, if that is blank.
fn with_own_line(source: &[u8], bytes: Bytes) -> Bytes {
    let start = text::line_start(source, bytes.start);
    let end = memchr::memchr(b'\n', &source[bytes.end..]).map_or(source.len(), |at| bytes.end + at + 1);
    let is_alone = source[start..bytes.start].iter().chain(&source[bytes.end..end]).all(u8::is_ascii_whitespace);
    if is_alone { start..end } else { bytes }
}

impl Splicer<'_> {
    fn uses(&self, variable: Variable) -> usize {
        self.template.tokens.iter().filter(|token| token.variable == Some(variable)).count()
    }

    fn find_gaps(&mut self) -> Result<(), String> {
        let (code, source) = (self.code, self.source);
        let placed = |(variable, capture): (Variable, &Capture)| {
            Some((Some(variable), capture.region(code, self.region).filter(|_| !capture.is_empty())?.bytes()))
        };
        let mut anchors: Vec<(Option<Variable>, Bytes)> = captures(self.found.steps).filter_map(placed).collect();
        for (variable, bytes) in anchors.iter().filter(|(_, bytes)| text::has_directive(&source[bytes.clone()])) {
            let is_alone = anchors.iter().filter(|other| other.0 == *variable).count() == 1;
            if !is_alone || variable.is_none_or(|it| self.uses(it) != 1) || !text::is_balanced(&source[bytes.clone()]) {
                return Err("it would drop, repeat or split a preprocessor directive".into());
            }
        }
        anchors.sort_by_key(|(_, bytes)| bytes.start);
        anchors.insert(0, (None, self.region.start..self.region.start));
        anchors.push((None, self.region.end..self.region.end));
        for pair in anchors.windows(2) {
            let bytes = pair[0].1.end..pair[1].1.start;
            if bytes.start > bytes.end {
                return Err("a macro uses the same text twice in it".into());
            }
            let tokens: Vec<Lexeme> = text::tokens(source, bytes.clone()).collect();
            tokens.iter().try_for_each(|&token| self.check_dropped(token))?;
            let comments = text::comments(source, bytes.clone());
            self.gaps.push(Gap { between: (pair[0].0, pair[1].0), bytes, tokens, comments, is_reused: false });
        }
        Ok(())
    }

    /// Text that the pattern does not account for may mean something in another configuration.
    fn check_dropped(&self, token: Lexeme) -> Result<(), String> {
        let (unit, word) = (self.code.unit, &self.source[token.range()]);
        let place = Region { start: token.start as usize, end: token.end as usize, ..self.region };
        let accounts = |step: &Step| match *step {
            Step::Macro(region) => region.holds(place),
            Step::Value(run) => unit.around(run).holds(place),
            _ => false,
        };
        if token.kind == Kind::Directive {
            Err("a preprocessor directive stands within it".into())
        } else if word == b"sizeof"
            && self.found.steps.iter().any(|step| matches!(step, Step::Value(_)) && accounts(step))
        {
            Err("it would drop a `sizeof`, whose value depends on the target".into())
        } else if unit.reading.is_macro(word, self.found.run.start) && !self.found.steps.iter().any(accounts) {
            Err(format!("it would drop the macro `{}`", String::from_utf8_lossy(word)))
        } else {
            Ok(())
        }
    }

    fn captured(&self, variable: Variable) -> Option<&Capture> {
        capture(self.found.steps, variable)
    }

    fn pieces(&mut self) -> Vec<Piece> {
        let template = self.template;
        let is_absent = |token: &Token| {
            let is_list = |&variable: &Variable| self.rule.variables.sort(variable) == Sort::Arguments;
            token.variable.filter(is_list).and_then(|variable| self.captured(variable)).is_some_and(Capture::is_empty)
        };
        // Each token with the text before it. No arguments take a comma with them.
        let mut words: Vec<(u32, Vec<u8>)> = Vec::new();
        let (mut index, mut is_flush) = (0, true);
        while let Some(token) = template.tokens.get(index) {
            if !is_absent(token) {
                let before = template.tokens[index.max(1) - 1].bytes.end..token.bytes.start;
                words.push((index as u32, if std::mem::take(&mut is_flush) { Vec::new() } else { self.blank(before) }));
            } else if words.pop_if(|(last, _)| template.kind(*last) == Kind::Comma).is_none() {
                index += usize::from(template.kind(index as u32 + 1) == Kind::Comma);
                is_flush = true;
            }
            index += 1;
        }

        let is_capture =
            |(token, _): &(u32, _)| template.variable(*token).is_some_and(|it| !self.rule.variables.is_fresh(it));
        let holes: Vec<usize> = (0..words.len()).filter(|&index| is_capture(&words[index])).collect();
        let mut stretches = Vec::new();
        for position in 0..=holes.len() {
            let (before, after) = (position.checked_sub(1).map(|it| holes[it]), holes.get(position).copied());
            let variable = |hole: Option<usize>| template.variable(words[hole?].0);
            let own = &words[before.map_or(0, |hole| hole + 1)..after.unwrap_or(words.len())];
            let last_blank = after.map_or(&[][..], |hole| &words[hole].1);
            stretches.push(self.stretch((variable(before), variable(after)), own, last_blank));
        }
        let mut pieces = Vec::new();
        for (position, stretch) in stretches.into_iter().enumerate() {
            pieces.extend(stretch);
            if let Some(&hole) = holes.get(position) {
                self.capture(words[hole].0, &mut pieces);
            }
        }
        let mut orphans = Vec::new();
        for comment in self.gaps.iter().flat_map(|gap| &gap.comments) {
            orphans.push(Piece::Kept(comment.clone()));
            orphans.push(self.after_comment(comment).unwrap_or(Piece::Text(b" ".into())));
        }
        orphans.extend(pieces);
        orphans.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
        orphans
    }

    /// Blanks and comments of the template, indented for the place of the match.
    fn blank(&self, bytes: Bytes) -> Vec<u8> {
        let template = self.template.text();
        let later_lines = template.split(|&byte| byte == b'\n').skip(1).filter(|line| !line.trim_ascii().is_empty());
        let margins = later_lines.map(|line| text::indentation(line, 0).len());
        let margin = margins.fold(self.template.tokens[0].bytes.start, usize::min);
        let lines = template[bytes].split(|&byte| byte == b'\n').enumerate().map(|(index, line)| {
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            if index == 0 { line } else { &line[margin.min(line.len())..] }
        });
        lines.collect::<Vec<_>>().join(&self.line_break[..])
    }

    fn spelling(&mut self, token: u32) -> Vec<u8> {
        let Some(variable) = self.template.variable(token) else { return self.template.spelling(token).to_vec() };
        if self.fresh_names.iter().all(|(known, _)| *known != variable) {
            self.fresh_names.push((variable, self.code.fresh_name(&self.rule.variables.name(variable)[1..])));
        }
        self.fresh_names.iter().filter(|(known, _)| *known == variable).flat_map(|(_, name)| name.bytes()).collect()
    }

    /// The text between two captures. Where the old code had these two in a row, what it shares is kept as it was.
    fn stretch(
        &mut self,
        between: (Option<Variable>, Option<Variable>),
        words: &[(u32, Vec<u8>)],
        last_blank: &[u8],
    ) -> Vec<Piece> {
        let (source, template) = (self.source, self.template);
        let (mut head, mut tail, mut shared) = (0..0, 0..0, (0, 0));
        if let Some(gap) = self.gaps.iter_mut().find(|gap| gap.between == between && !gap.is_reused) {
            let is_same = |(old, new): &(&Lexeme, &(u32, Vec<u8>))| &source[old.range()] == template.spelling(new.0);
            let first = gap.tokens.iter().zip(words).take_while(is_same).count();
            let last = gap.tokens[first..].iter().rev().zip(words[first..].iter().rev()).take_while(is_same).count();
            let is_whole = first == words.len() && first == gap.tokens.len();
            head = gap.bytes.start..if is_whole {
                gap.bytes.end
            } else {
                gap.tokens[..first].last().map_or(0, |it| it.end as usize)
            };
            tail = gap.tokens.get(gap.tokens.len() - last).map_or(0..0, |it| it.start as usize..gap.bytes.end);
            gap.comments.retain(|comment| !head.contains(&comment.start) && !tail.contains(&comment.start));
            (gap.is_reused, shared) = (true, (first, last));
            if is_whole {
                return Vec::from_iter((!head.is_empty()).then_some(Piece::Kept(head)));
            }
        }
        let mut new = Vec::new();
        for (token, blank) in &words[shared.0..words.len() - shared.1] {
            new.extend([blank.clone(), self.spelling(*token)].concat());
        }
        new.extend(words.get(words.len() - shared.1).map_or(last_blank, |(_, blank)| blank));
        let kept = |bytes: Bytes| (!bytes.is_empty()).then_some(Piece::Kept(bytes));
        [kept(head), Some(Piece::Text(new)), kept(tail)].into_iter().flatten().collect()
    }

    fn after_comment(&self, comment: &Bytes) -> Option<Piece> {
        self.source[comment.clone()].starts_with(b"//").then(|| Piece::Break(self.line_break.clone()))
    }

    /// The text of a variable, with the comments that stood next to it.
    fn capture(&mut self, token: u32, pieces: &mut Vec<Piece>) {
        let (code, template, source) = (self.code, self.template, self.source);
        let Some(variable) = template.variable(token) else { return };
        let Some(capture) = capture(self.found.steps, variable) else { return };
        let region = capture.region(code, self.region).filter(|_| !capture.is_empty());
        let bytes = region.map_or(self.region.start..self.region.start, Region::bytes);
        let hole = (1..template.len()).find(|&node| template[node].run.start == token && template.hole(node).is_some());
        let level = match (capture.node(code), self.rule.variables.sort(variable)) {
            (Some(node), _) => code.level(node),
            (None, Sort::Statements) => Level::Statements,
            (None, Sort::Expression) if text::spellings(&source[bytes.clone()]).nth(1).is_some() => Level::Assignment,
            _ => Level::Postfix,
        };
        let needs = hole.map_or(Level::Statements, |hole| template.needed_level(hole));

        let mut take = |is_mine: &dyn Fn(&Gap, &Bytes) -> bool| {
            let mut taken: Vec<Bytes> = Vec::new();
            for gap in &mut self.gaps {
                let (mine, others) =
                    gap.comments.iter().cloned().partition::<Vec<_>, _>(|comment| is_mine(gap, comment));
                gap.comments = others;
                taken.extend(mine);
            }
            taken
        };
        let trails = |gap: &Gap, comment: &Bytes| match gap.tokens.first() {
            Some(first) => comment.start < first.start as usize,
            None => !source[gap.bytes.start..comment.start].contains(&b'\n'),
        };
        let leads = |gap: &Gap, comment: &Bytes| {
            gap.tokens.last().map_or(!trails(gap, comment), |it| comment.start >= it.end as usize)
        };
        let leading = take(&|gap, comment| gap.between.1 == Some(variable) && leads(gap, comment));
        let trailing = take(&|gap, comment| gap.between.0 == Some(variable) && trails(gap, comment));
        for comment in leading {
            let blanks = source[comment.end..].iter().take_while(|byte| byte.is_ascii_whitespace()).count();
            pieces.push(Piece::Kept(comment.start..comment.end + blanks));
        }
        pieces.push(Piece::Capture { bytes, level, needs });
        for comment in trailing {
            pieces.extend([Piece::Text(b" ".into()), Piece::Kept(comment.clone())]);
            pieces.extend(self.after_comment(&comment));
        }
    }
}
