//! Loop-invariant code motion.
//!
//! An expression moves if it is pure and the loop writes nothing that it reads. One that might trap or overflow moves
//! only if the first iteration is sure to reach it before anything else can be seen to happen; it is then computed
//! under a copy of the loop's test.

use pefacts_frontend::Kind;
use pefacts_frontend::tree::{ExprKind, LocalId, StatementKind};
use pefacts_ir::{Linkage, TypeKind};
use rustc_hash::FxHashSet;

use super::layout::Layout;
use super::source::{Clauses, Phrase, Source};
use super::{Reason, Report};
use crate::code::{Code, Meaning};
use crate::effects::{Nodes, Writes};
use crate::knowledge::Knowledge;
use crate::syntax::{Form, Level, NodeId};
use crate::text::{self, Bytes};

enum Change {
    Replace(Vec<u8>),
    /// Statements to stand before a loop, in a new block with it or not.
    Precede {
        lines: Vec<Vec<u8>>,
        opens: bool,
    },
    /// Ends the block of the loop that starts at this offset.
    Close(usize),
}

struct Motion<'a> {
    source: &'a Source<'a>,
    code: &'a Code<'a>,
    changes: Vec<(Bytes, Change)>,
    /// The expressions that have left an outer loop.
    moved: FxHashSet<NodeId>,
    /// The variables that have a value wherever they can be seen.
    initialized: FxHashSet<LocalId>,
}

struct Loop {
    node: NodeId,
    clauses: Clauses,
    /// Whether its clauses can be copied and moved.
    is_own: bool,
    writes: Writes,
    /// The `static` and `extern` names that it declares.
    names: Vec<Vec<u8>>,
    /// In order, whatever may keep an iteration from going on, or be seen from outside.
    barriers: Vec<NodeId>,
}

pub(super) fn hoist(source: &Source) -> Report {
    let code = source.code;
    let declared = declarations(code, 0..code.len()).filter_map(|part| match part {
        StatementKind::Declare { local, initializer: Some(_) } => Some(*local),
        _ => None,
    });
    let initialized = source.function.parameters.iter().map(|it| it.0).chain(declared).collect();
    let mut motion = Motion { source, code, changes: Vec::new(), moved: FxHashSet::default(), initialized };
    let loops = (0..code.len()).filter(|&node| code[node].form.is_loop());
    let skipped = loops.filter_map(|node| Some((node, motion.hoist_from(node).err()?))).collect();
    let count = motion.moved.len();
    let summary = format!("{count} expression{} moved", if count == 1 { "" } else { "s" });
    Report { change: (count > 0).then(|| (motion.layout(), summary)), skipped }
}

fn declarations<'a>(code: &'a Code, nodes: Nodes) -> impl Iterator<Item = &'a StatementKind> {
    let parts = nodes.flat_map(|node| if let Meaning::Parts(parts) = code[node].meaning { parts } else { &[] });
    parts.map(|part| &part.kind)
}

impl Motion<'_> {
    fn hoist_from(&mut self, node: NodeId) -> Result<(), Reason> {
        let (source, code) = (self.source, self.code);
        let (Some(bytes), Some(clauses)) = (source.bytes(node), source.clauses(node)) else { return Ok(()) };
        let is_own =
            source.is_own(node) && clauses.first.is_none_or(|first| source.token(code[first].run.end - 1).is_some());
        let repeated = clauses.first.filter(|_| is_own).map_or(node + 1, |first| code[first].end)..code[node].end;
        let names = declarations(code, repeated.clone()).filter_map(|part| match part {
            StatementKind::Introduce { name, .. } => Some(name.as_bytes().to_vec()),
            _ => None,
        });
        let barriers = code.evaluated(repeated.clone()).filter(|&inner| self.is_barrier(inner)).collect();
        let found =
            Loop { node, clauses, is_own, writes: code.writes(repeated.clone()), names: names.collect(), barriers };

        let (mut invariants, mut inner) = (Vec::new(), repeated.start);
        while inner < repeated.end {
            let is_closed = self.moved.contains(&inner) || !self.is_open(inner);
            let is_guarded = if self.moved.contains(&inner) { None } else { self.can_move(&found, inner) };
            invariants.extend(is_guarded.map(|is_guarded| (inner, is_guarded)));
            inner = if is_closed || is_guarded.is_some() { code[inner].end } else { inner + 1 };
        }
        if !invariants.is_empty() {
            self.check(node, &bytes)?;
            self.rewrite(&found, bytes, &invariants);
        }
        Ok(())
    }

    /// Whether the node's operands are ordinary values.
    fn is_open(&self, node: NodeId) -> bool {
        let code = self.code;
        match (code[node].form, code[node].meaning) {
            (Form::Call, _) => code.is_call(node) && !code.spelling(code[node].run.start).starts_with(b"__builtin_"),
            (_, Meaning::Parts(parts)) => parts.iter().all(|part| matches!(part.kind, StatementKind::Declare { .. })),
            (form, _) => !matches!(form, Form::Sizeof | Form::Atom | Form::Label | Form::Statement(Kind::Asm)),
        }
    }

    fn check(&self, node: NodeId, bytes: &Bytes) -> Result<(), Reason> {
        let (source, code) = (self.source, self.code);
        let declares_type = |part: &StatementKind| {
            matches!(part, StatementKind::DefineType(_) | StatementKind::Introduce { is_typedef: true, .. })
        };
        let is_under_pragma = std::iter::once(node)
            .chain(code.ancestors(node))
            .any(|it| code[it].form.is_loop() && source.follows_pragma(it));
        let reasons = [
            (source.function.is_reentered, "the function calls `setjmp`"),
            (code.has_entrance(node), "a jump may lead into the loop"),
            (is_under_pragma, "a `#pragma` stands before the loop"),
            (text::has_directive(&source.text[bytes.clone()]), "a preprocessor directive stands in the loop"),
            (declarations(code, code.subtree(node)).any(declares_type), "the loop declares a type"),
        ];
        reasons.into_iter().find(|it| it.0).map_or(Ok(()), |it| Err(it.1))
    }

    fn is_barrier(&self, node: NodeId) -> bool {
        let (code, form) = (self.code, self.code[node].form);
        matches!(form, Form::Statement(Kind::Goto | Kind::Break | Kind::Continue | Kind::Return))
            || form.is_loop()
            || code.is_unusual(node)
            || code.is_call(node) && !code.is_pure_call(node)
    }

    /// If the expression can leave the loop, whether it needs the loop's test for a guard.
    fn can_move(&self, found: &Loop, node: NodeId) -> Option<bool> {
        let (source, code, nodes) = (self.source, self.code, self.code.subtree(node));
        self.variable_type(node).filter(|_| self.is_used_as_value(node))?;
        source.bytes(node)?;
        let is_expression = |inner: NodeId| code[inner].form.is_expression();
        let is_declared_within = |token| found.names.iter().any(|name| name == code.spelling(token));
        let is_invariant = code.evaluated(nodes.clone()).any(|inner| self.is_worthwhile(inner))
            && !code.may_change(&found.writes, nodes.clone())
            && code.is_pure(nodes.clone())
            && nodes.clone().all(|inner| is_expression(inner) && !found.writes.touches_local(code, inner))
            && !source.has_compound_literal(nodes.clone())
            && !(code[node].run.start..code[node].run.end).any(is_declared_within)
            && !self.sets_errno(node)
            && !self.may_round_otherwise(found, node);
        if !is_invariant || !code.evaluated(nodes).any(|inner| self.may_trap(inner)) {
            return is_invariant.then_some(false);
        }
        let Clauses { first, test, bodies, .. } = &found.clauses;
        if !self.is_reached(found, node) || first.is_some() && !found.is_own {
            return None;
        }
        let tests_first = code[found.node].form != Form::Statement(Kind::Do);
        match test.filter(|&test| tests_first && node >= bodies[0] && code.constant(test).is_none_or(|it| it == 0)) {
            Some(test) => (found.is_own && code.is_pure(code.subtree(test))).then_some(true),
            None => Some(false),
        }
    }

    fn sets_errno(&self, node: NodeId) -> bool {
        let (code, unit) = (self.code, self.code.unit);
        let writes = || unit.knowledge()?.accesses(unit.place(code[node].run)).map(|it| it.writes);
        code.subtree(node).any(|inner| code.is_call(inner)) && writes().is_none_or(|objects| !objects.is_empty())
    }

    /// The analyses do not count the floating-point environment among what arithmetic reads and writes.
    fn may_round_otherwise(&self, found: &Loop, node: NodeId) -> bool {
        let code = self.code;
        found.barriers.iter().any(|&barrier| code.is_call(barrier) || code.is_unusual(barrier))
            && code.subtree(node).any(|inner| self.is_float(inner) || code.is_call(inner))
            && code.unit.knowledge().is_none_or(Knowledge::uses_floating_environment)
    }

    fn is_float(&self, node: NodeId) -> bool {
        let types = self.code.unit.types;
        self.code.ty(node).is_some_and(|ty| matches!(types.kind(ty), TypeKind::Float(_) | TypeKind::Complex(_)))
    }

    fn variable_type(&self, node: NodeId) -> Option<String> {
        let (code, types) = (self.code, self.code.unit.types);
        let is_computed =
            code[node].form.is_expression() && code[node].form != Form::Atom && code.constant(node).is_none();
        let ty = code.ty(node).filter(|&ty| is_computed && types.scalar(ty).is_some())?;
        match code.bit_width(node) {
            Some(width) => self.source.type_name(code.promoted_type(node).filter(|_| width < 32)?),
            None => self.source.type_name(ty),
        }
    }

    fn is_used_as_value(&self, node: NodeId) -> bool {
        let (code, whole) = (self.code, self.code.parenthesized(node));
        let outer = code[whole].parent;
        let is_target = code[outer].form.assigns() && whole == outer + 1;
        !is_target
            && !matches!(code[outer].form, Form::Effect | Form::Prefix(Kind::Ampersand | Kind::Real | Kind::Imag))
            && !code.is_in_type_operand(node)
    }

    fn is_worthwhile(&self, node: NodeId) -> bool {
        let code = self.code;
        let computes = matches!(code[node].form, Form::Binary(_))
            && code.level(node) > Level::Binary(2)
            && !matches!(code.level(node), Level::Binary(6 | 7));
        code.constant(node).is_none()
            && (computes || code.is_call(node) || self.follows_pointer(node) && code.reads_memory(node))
    }

    fn follows_pointer(&self, node: NodeId) -> bool {
        let code = self.code;
        matches!(code[node].form, Form::Subscript | Form::Prefix(Kind::Star))
            || code[node].form == Form::Member && code.kind(code[node].run.end - 2) == Kind::Arrow
    }

    /// Whether the node itself may be undefined, or raise an exception, for some values of its operands.
    fn may_trap(&self, node: NodeId) -> bool {
        let (code, types) = (self.code, self.code.unit.types);
        if code.constant(node).is_some() {
            return false;
        }
        let scalar = code.ty(node).filter(|&ty| types.is_integer(ty)).and_then(|ty| types.scalar(ty));
        let wraps = scalar.is_some_and(|scalar| !scalar.is_signed());
        let right = code.children(node).nth(1).and_then(|right| code.integer(right));
        let is_valid_shift = right.zip(scalar).is_some_and(|(count, ty)| (0..ty.bits().into()).contains(&count));
        match code[node].form {
            Form::Parentheses => false,
            Form::Atom => code.expr(node).is_none_or(|expr| match expr.kind {
                ExprKind::Local(local) => !self.initialized.contains(&local),
                ExprKind::Global(global) => code.unit.reading.unit.globals[global].symbol.linkage == Linkage::Weak,
                _ => false,
            }),
            _ if code.children(node).any(|operand| self.is_float(operand)) => true,
            Form::Binary(Kind::Slash | Kind::Percent) => right.is_none_or(|divisor| divisor <= 0),
            Form::Binary(Kind::ShiftLeft) => !wraps || !is_valid_shift,
            Form::Binary(Kind::ShiftRight) => !is_valid_shift,
            Form::Binary(Kind::Plus | Kind::Minus | Kind::Star) | Form::Prefix(Kind::Minus) => !wraps,
            form => form == Form::Call || self.follows_pointer(node),
        }
    }

    /// Whether the first iteration is sure to evaluate the node before it meets a barrier.
    fn is_reached(&self, found: &Loop, node: NodeId) -> bool {
        let code = self.code;
        let path = || std::iter::once(node).chain(code.ancestors(node)).take_while(|&inner| inner != found.node);
        let is_optional = |inner: NodeId| {
            let outer = code[inner].parent;
            match code[outer].form {
                Form::Binary(Kind::AndAnd | Kind::BarBar)
                | Form::Conditional
                | Form::Statement(Kind::If | Kind::Switch) => inner != outer + 1,
                form => form.is_loop() && (outer != found.node || Some(inner) == found.clauses.step),
            }
        };
        // The operands of one expression may be evaluated in any order, but before the call or jump that takes them.
        let end =
            path().take_while(|&inner| code[inner].form.is_expression()).last().map_or(node, |whole| code[whole].end);
        let mut earlier = found.barriers.iter().take_while(|&&barrier| barrier < end);
        let is_in_step = |barrier: NodeId| found.clauses.step.is_some_and(|step| code.subtree(step).contains(&barrier));
        !path().any(is_optional) && earlier.all(|&barrier| code.subtree(barrier).contains(&node) || is_in_step(barrier))
    }

    /// The text of a node, with what has left it.
    fn phrase(&self, node: NodeId) -> Phrase {
        let (source, bytes) = (self.source, self.source.bytes(node).unwrap_or_default());
        let (mut text, mut position) = (Vec::new(), bytes.start);
        let mut within: Vec<_> =
            self.changes.iter().filter(|it| bytes.start <= it.0.start && it.0.end <= bytes.end).collect();
        within.sort_by_key(|it| (it.0.start, std::cmp::Reverse(it.0.end)));
        for (replaced, change) in within {
            if let (Change::Replace(name), true) = (change, replaced.start >= position) {
                text.extend([&source.text[position..replaced.start], name].concat());
                position = replaced.end;
            }
        }
        text.extend(&source.text[position..bytes.end]);
        Phrase { text, level: self.code.level(node) }
    }

    fn rewrite(&mut self, found: &Loop, bytes: Bytes, invariants: &[(NodeId, bool)]) {
        let (source, code) = (self.source, self.code);
        let guard = found.clauses.test.map(|test| self.phrase(test).at(Level::Binary(1))).unwrap_or_default();
        let first =
            found.clauses.first.filter(|&first| found.is_own && code[first].form != Form::Statement(Kind::Semicolon));
        let first = first.filter(|&first| {
            let (nodes, writes) = (code.subtree(first), code.writes(code.subtree(first)));
            let depends = |&(node, is_guarded): &(NodeId, bool)| {
                is_guarded
                    || code.may_change(&writes, code.subtree(node))
                    || code.subtree(node).any(|it| writes.touches_local(code, it))
            };
            code.evaluated(nodes).any(|inner| self.is_barrier(inner)) || invariants.iter().any(depends)
        });
        let mut lines = Vec::from_iter(first.map(|first| self.phrase(first).text));
        let mut known: Vec<(Vec<u8>, String)> = Vec::new();
        for &(node, is_guarded) in invariants {
            let value = self.phrase(source.innermost_written(node));
            let name = known.iter().find(|it| it.0 == value.text).map(|it| it.1.clone()).unwrap_or_else(|| {
                let (name, ty) = (code.fresh_name("invariant"), self.variable_type(node).unwrap_or_default());
                let value = if is_guarded {
                    [&guard, &b" ? "[..], &value.at(Level::Conditional), b" : 0"].concat()
                } else {
                    value.at(Level::Assignment)
                };
                lines.push([format!("{ty}{name} = ").as_bytes(), &value, b";"].concat());
                name
            });
            known.push((value.text, name.clone()));
            self.changes.push((source.bytes(node).unwrap_or_default(), Change::Replace(name.into())));
            self.moved.insert(node);
        }
        if let Some(first) = first {
            self.changes.push((source.bytes(first).unwrap_or_default(), Change::Replace(b";".into())));
        }
        let opens = code[code[found.node].parent].form != Form::Block
            || code.kind(code[found.node].run.start - 1) == Kind::Colon
            || first.is_some_and(|first| code[first].form == Form::Declaration);
        self.changes.push((bytes.start..bytes.start, Change::Precede { lines, opens }));
        self.changes.extend(opens.then_some((bytes.end..bytes.end, Change::Close(bytes.start))));
    }

    fn layout(&mut self) -> Layout {
        let source = self.source;
        let (mut layout, body) = (Layout::new(source), source.bytes(source.body).unwrap_or_default());
        let order = |(bytes, change): &(Bytes, Change)| match change {
            Change::Close(start) => (bytes.start, 0, usize::MAX - start),
            Change::Precede { .. } => (bytes.start, 1, 0),
            Change::Replace(_) => (bytes.start, 2, usize::MAX - bytes.end),
        };
        self.changes.sort_by_key(order);
        let mut position = body.start;
        for (bytes, change) in &self.changes {
            if bytes.start < position {
                continue;
            }
            layout.push(&source.text[position..bytes.start]);
            position = bytes.end;
            match change {
                Change::Replace(text) => layout.push(text),
                Change::Close(start) => layout.close(Some(source.indentation(*start))),
                Change::Precede { lines, opens } => {
                    if *opens {
                        layout.open(true);
                        layout.line(source.indentation(bytes.start));
                    }
                    for line in lines {
                        layout.push(line);
                        layout.line(source.indentation(bytes.start));
                    }
                }
            }
        }
        layout.push(&source.text[position..body.end]);
        layout
    }
}
