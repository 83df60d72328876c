//! Reduces statements to the core that `docs/rewriting.md` lists.

mod expressions;

use pefacts_frontend::Kind;
use pefacts_frontend::tree::{Initializer, Statement, StatementKind};

use self::expressions::{Line, Lowering};
use super::layout::Layout;
use super::source::{Clauses, Phrase, Source};
use super::{Reason, Report};
use crate::code::{Code, Meaning};
use crate::syntax::{Form, Level, NodeId};
use crate::text::{self, Bytes};

const IN_MACRO: Reason = "a macro makes part of it";

struct Normalizer<'a> {
    source: &'a Source<'a>,
    code: &'a Code<'a>,
    lowering: Lowering<'a>,
    layout: Layout,
    changed: usize,
    skipped: Vec<(NodeId, Reason)>,
}

/// What a `while (1)` has before and after the old body.
struct Repetition {
    first: Vec<Line>,
    start: Vec<Line>,
    end: Vec<Line>,
}

pub(super) fn normalize(source: &Source) -> Report {
    let (lowering, layout) = (Lowering::new(source), Layout::new(source));
    let mut normalizer = Normalizer { source, code: source.code, lowering, layout, changed: 0, skipped: Vec::new() };
    normalizer.statement(source.body, source.bytes(source.body).unwrap_or_default());
    let Normalizer { layout, changed, skipped, .. } = normalizer;
    let summary = format!("{changed} statement{} rewritten", if changed == 1 { "" } else { "s" });
    Report { change: (changed > 0).then_some((layout, summary)), skipped }
}

impl Normalizer<'_> {
    fn copy(&mut self, bytes: Bytes) {
        self.layout.push(&self.source.text[bytes]);
    }

    /// Writes a statement that stands in a block, perhaps as several.
    fn statement(&mut self, node: NodeId, bytes: Bytes) {
        let (source, code) = (self.source, self.code);
        self.lowering.copied.clear();
        let result = match (code[node].form, source.clauses(node)) {
            (Form::Block | Form::Labeled, _) if source.is_own(node) => return self.items(node, bytes),
            (_, Some(clauses)) if clauses.bodies.iter().all(|&body| source.bytes(body).is_some()) => {
                let result = self.compound(node, &bytes, &clauses);
                if result != Ok(true) {
                    self.with_bodies(bytes.clone(), &clauses.bodies);
                }
                result.map(|_| ())
            }
            _ => {
                let lines = self.simple(node, &bytes);
                match &lines {
                    Ok(Some(lines)) => self.replace(node, &bytes, std::slice::from_ref(&bytes), lines),
                    _ => self.copy(bytes),
                }
                lines.map(|_| ())
            }
        };
        self.skipped.extend(result.err().map(|reason| (node, reason)));
    }

    /// Writes `bytes` of a block, which hold all its items.
    fn items(&mut self, block: NodeId, bytes: Bytes) {
        let mut position = bytes.start;
        for (nodes, item) in self.source.groups(block).unwrap_or_default() {
            self.copy(position..item.start);
            position = item.end;
            if nodes == self.code.subtree(nodes.start) { self.statement(nodes.start, item) } else { self.copy(item) }
        }
        self.copy(position..bytes.end);
    }

    /// Writes `bytes` of a statement, which hold these bodies, with braces around each.
    fn with_bodies(&mut self, bytes: Bytes, bodies: &[NodeId]) {
        let (source, code, mut position) = (self.source, self.code, bytes.start);
        let indentation = source.indentation(bytes.start);
        for (index, &body) in bodies.iter().enumerate() {
            let own = source.bytes(body).unwrap_or_default();
            let is_chained = index == 1
                && code[body].form == Form::Statement(Kind::If)
                && !self.lowering.has_work(body + 1)
                && source.is_own(body);
            let head_end = text::tokens(source.text, position..own.start).last().map_or(position, |it| it.end as usize);
            let is_block = code[body].form == Form::Block && source.is_own(body);
            if is_block || is_chained {
                self.copy(position..own.start);
                self.statement(body, own.clone());
            } else if text::has_directive(&source.text[position..own.start])
                || !text::is_balanced(&source.text[own.clone()])
            {
                self.copy(position..own.end);
                self.skipped.push((body, "a preprocessor directive stands before or in it"));
            } else {
                let lead = &source.text[head_end..own.start];
                self.copy(position..head_end);
                self.layout.push(" ");
                self.layout.open(!lead.contains(&b'\n'));
                if lead.contains(&b'\n') {
                    self.layout.push(lead);
                } else {
                    self.layout.push(lead.trim_ascii_end());
                    self.layout.line(indentation);
                }
                self.statement(body, own.clone());
                self.layout.close(Some(indentation));
                self.changed += 1;
            }
            position = own.end;
        }
        self.copy(position..bytes.end);
    }

    /// Starts the new form of a statement with the comments of `heads` that it has lost, and then these lines.
    fn replace(&mut self, node: NodeId, bytes: &Bytes, heads: &[Bytes], lines: &[Line]) {
        let (source, indentation) = (self.source, self.source.indentation(bytes.start));
        self.changed += 1;
        // A declaration cannot have a label.
        let is_labeled = self.code.kind(self.code[node].run.start - 1) == Kind::Colon;
        if is_labeled && matches!(lines.first(), Some(Line::Declaration(_))) {
            self.layout.push(";");
            self.layout.line(indentation);
        }
        for comment in heads.iter().flat_map(|head| text::comments(source.text, head.clone())) {
            if !self.lowering.copied.iter().any(|copied| copied.contains(&comment.start)) {
                self.copy(comment);
                self.layout.line(indentation);
            }
        }
        for (index, line) in lines.iter().enumerate() {
            if index > 0 {
                self.layout.line(indentation);
            }
            self.line(line, indentation);
        }
    }

    fn line(&mut self, line: &Line, indentation: &[u8]) {
        let (test, then, otherwise) = match line {
            Line::Simple(text) | Line::Declaration(text) => return self.layout.push(text),
            Line::If { test, then, otherwise } => (test, then, otherwise),
        };
        let head = [b"if (", &test.text[..], b") "].concat();
        for (head, branch) in
            [(&head[..], then)].into_iter().chain((!otherwise.is_empty()).then_some((&b" else "[..], otherwise)))
        {
            self.layout.push(head);
            self.layout.open(true);
            self.lines(branch, indentation);
            self.layout.close(Some(indentation));
        }
    }

    fn lines(&mut self, lines: &[Line], indentation: &[u8]) {
        for line in lines {
            self.layout.line(indentation);
            self.line(line, indentation);
        }
    }

    fn check(&self, node: NodeId, heads: &[Bytes]) -> Result<(), Reason> {
        if heads.iter().any(|head| text::has_directive(&self.source.text[head.clone()])) {
            Err("a preprocessor directive stands in it")
        } else if self.source.follows_pragma(node) {
            Err("a `#pragma` stands before it")
        } else {
            Ok(())
        }
    }

    /// The new form of a statement that holds no other, if it needs one.
    fn simple(&mut self, node: NodeId, bytes: &Bytes) -> Result<Option<Vec<Line>>, Reason> {
        let (code, mut lines) = (self.code, Vec::new());
        let has_operand = code.children(node).count() == 1 && self.source.is_own(node);
        match (code[node].form, code[node].meaning) {
            (Form::Effect, _) if has_operand && !self.lowering.is_core_statement(node + 1) => {
                self.lowering.effects(node + 1, &mut lines)?
            }
            (Form::Statement(Kind::Return), _) if has_operand && self.lowering.has_work(node + 1) => {
                let value = self.lowering.value(node + 1, &mut lines)?;
                lines.push(Line::Simple([b"return ", &value.text[..], b";"].concat()));
            }
            (_, Meaning::Parts(parts))
                if self.source.token(code[node].run.end - 1).is_some()
                    && (parts.iter().filter(|part| is_declarator(part)).count() > 1
                        || parts.iter().any(|part| self.lowered_initializer(node, part).is_some())) =>
            {
                self.declaration(node, parts, bytes, &mut lines)?;
            }
            _ => return Ok(None),
        }
        self.check(node, std::slice::from_ref(bytes))?;
        if lines.is_empty() {
            lines.push(Line::Simple(b";".into()));
        }
        Ok(Some(lines))
    }

    fn lowered_initializer(&self, node: NodeId, part: &Statement) -> Option<NodeId> {
        let StatementKind::Declare { initializer: Some(Initializer::Value(_)), .. } = part.kind else { return None };
        self.code
            .children(node)
            .find(|&value| self.code[value].run.end == part.run.end && self.lowering.has_work(value))
    }

    fn declaration(
        &mut self,
        node: NodeId,
        parts: &[Statement],
        bytes: &Bytes,
        lines: &mut Vec<Line>,
    ) -> Result<(), Reason> {
        let (source, code) = (self.source, self.code);
        let is_plain =
            |part: &Statement| is_declarator(part) && matches!(code.kind(part.run.end), Kind::Comma | Kind::Semicolon);
        let has_attribute = (code[node].run.start..code[node].run.end)
            .any(|it| matches!(code.kind(it), Kind::Attribute | Kind::Typeof));
        if !parts.iter().all(is_plain) || has_attribute {
            return Err("it defines a type, or has an attribute, `typeof` or an array of variable length");
        }
        let mut position = source.bytes_of(parts[0].run).ok_or(IN_MACRO)?.start;
        let specifiers = [source.text[bytes.start..position].trim_ascii_end(), b" "].concat();
        if specifiers.contains(&b'/') || specifiers.len() == 1 {
            return Err("a comment stands among its specifiers");
        }
        if code
            .declared_names(node)
            .iter()
            .any(|&name| (code[node].run.start..parts[0].run.start).any(|it| code.spelling(it) == name))
        {
            return Err("one of its names also stands in its type");
        }
        for part in parts {
            // Up to the separator, for the sake of macros that expand to nothing.
            let separator = source.token(part.run.end).ok_or(IN_MACRO)?;
            let words: Vec<Bytes> = text::tokens(source.text, position..separator.start).map(|it| it.range()).collect();
            let own = words.first().zip(words.last()).map(|(first, last)| first.start..last.end).ok_or(IN_MACRO)?;
            position = separator.end;
            let mut text = specifiers.clone();
            match (self.lowered_initializer(node, part), &part.kind) {
                (Some(value), StatementKind::Declare { local, .. }) => {
                    let name = code.spelling(code.tree.locals[*local].run.start);
                    if (code[value].run.start..code[value].run.end).any(|token| {
                        code.spelling(token) == name && !matches!(code.kind(token - 1), Kind::Dot | Kind::Arrow)
                    }) {
                        return Err("its initializer refers to the variable itself");
                    }
                    text.extend(self.lowering.copy(own.start..source.bytes(value).ok_or(IN_MACRO)?.start));
                    text.extend(self.lowering.value(value, lines)?.at(Level::Assignment));
                }
                _ => text.extend(self.lowering.copy(own)),
            }
            lines.push(Line::Declaration([&text[..], b";"].concat()));
        }
        Ok(())
    }

    /// Writes the new form of an `if`, a loop or a `switch`, if it needs more than braces.
    fn compound(&mut self, node: NodeId, bytes: &Bytes, clauses: &Clauses) -> Result<bool, Reason> {
        let (source, code) = (self.source, self.code);
        let body = source.bytes(clauses.bodies[0]).unwrap_or_default();
        let is_endless = clauses.test.is_none_or(|test| code.integer(test).is_some_and(|value| value != 0));
        match (code[node].form, clauses.test) {
            _ if source.token(code[node].run.start).is_none() => Ok(false),
            (Form::Statement(Kind::While), _) if is_endless => Ok(false),
            (form, _) if form.is_loop() => {
                let heads = [bytes.start..body.start, body.end..bytes.end];
                self.check(node, &heads)?;
                let repetition = self.repetition(node, clauses, &body)?;
                self.write_loop(node, bytes, &heads, clauses, repetition);
                Ok(true)
            }
            (form, Some(test)) if self.lowering.has_work(test) && source.is_own(node) => {
                let head = bytes.start..source.token(code[test].run.end).ok_or(IN_MACRO)?.start;
                self.check(node, std::slice::from_ref(&head))?;
                let mut lines = Vec::new();
                let value = self.lowering.value(test, &mut lines)?;
                let keyword = if form == Form::Statement(Kind::If) { "if (" } else { "switch (" };
                lines.push(Line::Simple([keyword.as_bytes(), &value.text].concat()));
                self.replace(node, bytes, std::slice::from_ref(&head), &lines);
                self.with_bodies(head.end..bytes.end, &clauses.bodies);
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    fn repetition(&mut self, node: NodeId, clauses: &Clauses, body: &Bytes) -> Result<Repetition, Reason> {
        let (source, code) = (self.source, self.code);
        let mut heads = clauses.test.iter().chain(&clauses.step).flat_map(|&head| code.subtree(head));
        if !source.is_own(node) || heads.any(|inner| !code[inner].form.is_expression()) {
            return Err(IN_MACRO);
        }
        let (mut first, mut start, mut end) = (Vec::new(), Vec::new(), Vec::new());
        if let Some(clause) = clauses.first.filter(|&first| code[first].form != Form::Statement(Kind::Semicolon)) {
            let bytes = source.bytes(clause).ok_or(IN_MACRO)?;
            first =
                self.simple(clause, &bytes)?.unwrap_or_else(|| vec![Line::Simple(self.lowering.copy(bytes).to_vec())]);
        }
        if let Some(test) = clauses.test {
            let lines = if code[node].form == Form::Statement(Kind::Do) { &mut end } else { &mut start };
            let (test, exit) = (self.lowering.value(test, lines)?, Line::Simple(b"break;".into()));
            lines.push(if test.text == b"0" {
                exit
            } else {
                Line::If { test: test.negated(), then: vec![exit], otherwise: Vec::new() }
            });
        }
        if let Some(step) = clauses.step {
            self.lowering.effects(step, &mut end)?;
        }
        let jumps = code.jumps(code.subtree(clauses.bodies[0])).or(source.inactive_jumps(body.clone(), node));
        if jumps.continues && !end.is_empty() {
            if code.has_entrance(node) {
                return Err("it has both a label and a `continue`");
            }
            // A `continue` would skip the end, so that moves to the start of each later iteration.
            let name = code.fresh_name("repeats");
            first.push(Line::Declaration(format!("int {name} = 0;").into()));
            let later =
                Line::If { test: Phrase::name(name.as_str()), then: std::mem::take(&mut end), otherwise: Vec::new() };
            start.splice(0..0, [later, Line::Simple(format!("{name} = 1;").into())]);
        }
        Ok(Repetition { first, start, end })
    }

    fn write_loop(&mut self, node: NodeId, bytes: &Bytes, heads: &[Bytes], clauses: &Clauses, mut parts: Repetition) {
        let (source, code, body) = (self.source, self.code, clauses.bodies[0]);
        let (indentation, own) = (source.indentation(bytes.start), source.bytes(body).unwrap_or_default());
        let has_scope = clauses.first.is_some_and(|first| code[first].form == Form::Declaration);
        if has_scope {
            self.layout.open(true);
            self.layout.line(indentation);
        }
        parts.first.push(Line::Simple(b"while (1) ".into()));
        self.replace(node, bytes, heads, &parts.first);
        // The body keeps its own braces only if its names could hide those of what follows it.
        let declares = code.children(body).any(|item| code[item].form == Form::Declaration)
            || text::has_directive(&source.text[own.clone()]);
        let is_merged = code[body].form == Form::Block && source.is_own(body) && (parts.end.is_empty() || !declares);
        let inside = own.start + 1
            ..own.start + 1 + source.text[own.start + 1..own.end.max(own.start + 2) - 1].trim_ascii_end().len();
        let inner = match source.groups(body).filter(|_| is_merged).as_deref() {
            Some([(_, first), ..]) if source.text[inside.start..first.start].contains(&b'\n') => {
                Some(source.indentation(first.start))
            }
            _ => None,
        };
        self.layout.open(inner.is_none());
        self.lines(&parts.start, inner.unwrap_or(indentation));
        if is_merged {
            self.items(body, inside);
        } else {
            self.layout.line(indentation);
            self.statement(body, own);
        }
        self.lines(&parts.end, inner.unwrap_or(indentation));
        for _ in 0..=usize::from(has_scope) {
            self.layout.close(Some(indentation));
        }
    }
}

fn is_declarator(part: &Statement) -> bool {
    matches!(part.kind, StatementKind::Declare { .. } | StatementKind::Introduce { .. })
}
