//! Structured statements, and their text.

use super::code::{Choice, Line};
use super::declarations::{Declarations, List};
use super::expression::Writer;
use super::locals::Local;
use crate::Block;
use crate::c::speller::attribute_list;

pub enum Statement {
    Line(Line),
    /// A line that control does not come back from.
    Leave(Line),
    Label(Block),
    Goto(Block),
    Break,
    Continue,
    If {
        choice: Choice,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    Loop(Loop),
    Switch {
        operand: Line,
        arms: Vec<Arm>,
    },
}

/// Has at most one of its two tests, and no steps with the second.
pub struct Loop {
    pub before: Option<Choice>,
    pub body: Vec<Statement>,
    pub steps: Vec<Line>,
    pub after: Option<Choice>,
}

pub struct Arm {
    pub labels: Vec<String>,
    pub body: Vec<Statement>,
}

impl Statement {
    /// The lists of statements within it.
    pub fn lists(&self) -> Vec<&[Statement]> {
        match self {
            Statement::If { then, otherwise, .. } => vec![then, otherwise],
            Statement::Loop(it) => vec![&it.body],
            Statement::Switch { arms, .. } => arms.iter().map(|arm| &arm.body[..]).collect(),
            _ => Vec::new(),
        }
    }

    /// The locals that it mentions outside those lists.
    pub fn mentions(&self) -> Vec<Local> {
        match self {
            Statement::Line(line) | Statement::Leave(line) | Statement::Switch { operand: line, .. } => {
                line.mentions.clone()
            }
            Statement::If { choice, .. } => choice.mentions.clone(),
            Statement::Loop(it) => {
                let tests = it.before.iter().chain(&it.after).flat_map(|test| &test.mentions);
                tests.chain(it.steps.iter().flat_map(|step| &step.mentions)).copied().collect()
            }
            _ => Vec::new(),
        }
    }
}

/// False only if control cannot reach the end of the list.
pub fn falls_through(statements: &[Statement]) -> bool {
    match statements.last() {
        Some(Statement::Leave(_) | Statement::Goto(_) | Statement::Break | Statement::Continue) => false,
        Some(Statement::If { then, otherwise, .. }) => falls_through(then) || falls_through(otherwise),
        _ => true,
    }
}

/// The lines of a function's body.
pub fn write(writer: &Writer, statements: &[Statement]) -> String {
    let declarations = Declarations::new(writer.locals, statements);
    let mut page = Page { writer, declarations, lists: 0, text: String::new() };
    page.list(statements, 1);
    page.text
}

struct Page<'a> {
    writer: &'a Writer<'a>,
    declarations: Declarations,
    /// How many lists have been started, which must be counted as [`Declarations`] counts them.
    lists: List,
    text: String,
}

impl Page<'_> {
    fn line(&mut self, depth: usize, pieces: &[&str]) {
        self.text.extend(std::iter::repeat_n("    ", depth).chain(pieces.iter().copied()).chain(["\n"]));
    }

    fn declaration(&self, local: Local) -> String {
        let (speller, data) = (self.writer.speller, &self.writer.locals.all[local]);
        speller.need_complete(data.ty);
        let unwinder = speller.scope.unwinder.as_ref().filter(|_| self.writer.locals.cleanup_list == Some(local));
        let attributes = [
            data.align.map(|it| format!("aligned({it})")),
            data.is_never_read.then(|| "unused".to_owned()),
            unwinder.map(|it| format!("cleanup({it})")),
        ];
        attribute_list(attributes.into_iter().flatten()) + &speller.declare(data.ty, &data.name)
    }

    fn declares(&self, list: List, position: usize) -> bool {
        self.declarations.before.contains_key(&(list, position))
            || self.declarations.within.contains_key(&(list, position))
    }

    fn list(&mut self, statements: &[Statement], depth: usize) {
        let list = self.lists;
        self.lists += 1;
        let mut first_clause = String::new();
        for (position, statement) in statements.iter().enumerate() {
            for local in self.declarations.before.remove(&(list, position)).unwrap_or_default() {
                let data = &self.writer.locals.all[local];
                let zero = if self.writer.types.scalar(data.ty).is_some() { " = 0" } else { " = {0}" };
                self.line(depth, &[&self.declaration(local), if data.needs_zero { zero } else { "" }, ";"]);
            }
            match statement {
                Statement::Line(line) => {
                    let declared = self.declarations.within.get(&(list, position)).copied();
                    let text = declared.map_or(line.text.clone(), |(local, _)| {
                        self.declaration(local) + &line.text[self.writer.locals.all[local].name.len()..]
                    });
                    let is_stepped = |next: &Statement| matches!(next, Statement::Loop(it) if it.steps.iter().any(|step| step.target == line.target));
                    let is_loops_own = declared
                        .is_none_or(|(local, last)| last == position + 1 && !self.writer.locals.all[local].is_slot);
                    if line.target.is_some() && is_loops_own && statements.get(position + 1).is_some_and(is_stepped) {
                        first_clause = text;
                    } else {
                        self.line(depth, &[&text, ";"]);
                    }
                }
                Statement::Leave(line) => self.line(depth, &[&line.text, ";"]),
                Statement::Label(block) => {
                    let needs_statement = position + 1 == statements.len() || self.declares(list, position + 1);
                    self.line(depth - 1, &[&self.writer.label(*block), if needs_statement { ":;" } else { ":" }]);
                }
                Statement::Goto(block) => self.line(depth, &["goto ", &self.writer.label(*block), ";"]),
                Statement::Break => self.line(depth, &["break;"]),
                Statement::Continue => self.line(depth, &["continue;"]),
                Statement::If { choice, then, otherwise } => self.conditional(choice, then, otherwise, depth, "if ("),
                Statement::Loop(it) => self.repeat(it, &std::mem::take(&mut first_clause), depth),
                Statement::Switch { operand, arms } => self.switch(operand, arms, depth),
            }
        }
    }

    fn conditional(
        &mut self,
        choice: &Choice,
        then: &[Statement],
        otherwise: &[Statement],
        depth: usize,
        opening: &str,
    ) {
        self.line(depth, &[opening, &choice.condition.holds.text, ") {"]);
        self.list(then, depth + 1);
        if let [Statement::If { choice, then, otherwise }] = otherwise
            && !self.declares(self.lists, 0)
        {
            self.lists += 1;
            return self.conditional(choice, then, otherwise, depth, "} else if (");
        }
        if !otherwise.is_empty() {
            self.line(depth, &["} else {"]);
        }
        self.list(otherwise, depth + 1);
        self.line(depth, &["}"]);
    }

    fn repeat(&mut self, it: &Loop, first_clause: &str, depth: usize) {
        let steps: Vec<&str> = it.steps.iter().map(|step| step.text.as_str()).collect();
        let heading = match (it.before.as_ref().map(|test| &test.condition.holds.text), steps.join(", ")) {
            _ if it.after.is_some() => "do".to_owned(),
            (None, steps) if steps.is_empty() => "for (;;)".to_owned(),
            (Some(test), steps) if steps.is_empty() => format!("while ({test})"),
            (None, steps) => format!("for ({first_clause};; {steps})"),
            (Some(test), steps) => format!("for ({first_clause}; {test}; {steps})"),
        };
        self.line(depth, &[&heading, " {"]);
        self.list(&it.body, depth + 1);
        match &it.after {
            Some(test) => self.line(depth, &["} while (", &test.condition.holds.text, ");"]),
            None => self.line(depth, &["}"]),
        }
    }

    fn switch(&mut self, operand: &Line, arms: &[Arm], depth: usize) {
        self.line(depth, &["switch (", &operand.text, ") {"]);
        for (index, arm) in arms.iter().enumerate() {
            let needs_braces = (0..arm.body.len()).any(|position| self.declares(self.lists, position));
            for (position, label) in arm.labels.iter().enumerate() {
                let opens = needs_braces && position + 1 == arm.labels.len();
                self.line(depth, &[label, if opens { ": {" } else { ":" }]);
            }
            if needs_braces && arm.labels.is_empty() {
                self.line(depth, &["{"]);
            }
            self.list(&arm.body, depth + 1);
            if needs_braces {
                self.line(depth, &["}"]);
            }
            let is_evident = matches!(arm.body.last(), Some(Statement::Line(_)));
            if is_evident && arms.get(index + 1).is_some_and(|next| !next.labels.is_empty()) {
                self.line(depth + 1, &["/* fall through */"]);
            }
        }
        self.line(depth, &["}"]);
    }
}
