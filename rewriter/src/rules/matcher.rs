//! Finds where a pattern matches. Each step takes what is left to do as a continuation, so that a later failure, even
//! of a condition, makes an earlier `stmt*` try another length.

use pefacts_frontend::tree::Run;
use pefacts_frontend::{Constant, Kind, Provenance};
use pefacts_ir::fold::{self, Scalar};

use super::Rule;
use super::pattern::{Pattern, Sort, Variable};
use crate::code::Code;
use crate::effects::Nodes;
use crate::syntax::{Element, Form, NodeId};
use crate::text;
use crate::unit::Region;

/// How many steps a match at one place may take.
const FUEL: usize = 500_000;
const NO_TOKENS: Run = Run { start: 0, end: 0 };

/// The code that a variable stands for.
#[derive(Clone)]
pub(super) struct Capture {
    pub nodes: Nodes,
    pub run: Run,
    /// Set for the argument of a macro, which need not be in the tree at all.
    pub text: Option<Region>,
}

impl Capture {
    fn of(code: &Code, node: NodeId) -> Capture {
        Capture { nodes: code.subtree(node), run: code[node].run, text: None }
    }

    /// The one expression or statement that it is.
    pub fn node(&self, code: &Code) -> Option<NodeId> {
        let first = self.nodes.start;
        (!self.nodes.is_empty() && code[first].run == self.run).then_some(first)
    }

    pub fn is_empty(&self) -> bool {
        self.run.start == self.run.end && self.text.is_none()
    }

    /// Its text, within that of the whole match.
    pub fn region(&self, code: &Code, whole: Region) -> Option<Region> {
        self.text.or_else(|| code.unit.exact(self.run).map(|it| it.0).filter(|&region| whole.holds(region)).last())
    }

    pub fn is_pure(&self, code: &Code) -> bool {
        let acts = |kind| {
            matches!(kind, Kind::PlusPlus | Kind::MinusMinus | Kind::LeftParen) || crate::syntax::is_assignment(kind)
        };
        match self.text.filter(|_| self.nodes.is_empty()) {
            Some(region) => !pefacts_frontend::Scanner::new(code.unit.text(region)).any(|token| acts(token.kind)),
            None => code.is_pure(self.nodes.clone()),
        }
    }

    pub fn may_change(&self, reader: &Capture, code: &Code) -> bool {
        let is_unread = |it: &Capture| it.nodes.is_empty() && !it.is_empty();
        is_unread(self) || is_unread(reader) || code.may_change(&code.writes(self.nodes.clone()), reader.nodes.clone())
    }

    /// Two macros with one value are not the same code, so the text counts as well as the tokens.
    fn is_same_code(&self, other: &Capture, code: &Code) -> bool {
        let run = |it: &Capture| it.node(code).map_or(it.run, |node| code[code.bare(node)].run);
        let tokens = |it: &Capture| (run(it).start..run(it).end).map(|token| code.spelling(token));
        let written = |it: &Capture| {
            let region = if it.run == NO_TOKENS { it.text } else { Some(code.unit.around(run(it))) };
            text::spellings(region.map_or(b"", |region| code.unit.text(region)))
        };
        (self.run == NO_TOKENS || other.run == NO_TOKENS || tokens(self).eq(tokens(other)))
            && written(self).eq(written(other))
    }
}

pub(super) enum Step {
    Bound(Variable, Capture),
    /// The pattern spells this token.
    Token(u32),
    /// The pattern names this use of a macro.
    Macro(Region),
    /// The pattern gives the value of these tokens.
    Value(Run),
}

pub(super) struct Match<'m> {
    /// The expression, or the first of the statements.
    pub node: NodeId,
    pub run: Run,
    pub steps: &'m [Step],
    /// Whether the search gave up here.
    pub is_abandoned: bool,
}

/// Each use of a variable so far, the one that bound it first.
pub(super) fn captures(steps: &[Step]) -> impl Iterator<Item = (Variable, &Capture)> {
    steps
        .iter()
        .filter_map(|step| if let Step::Bound(variable, capture) = step { Some((*variable, capture)) } else { None })
}

pub(super) fn capture(steps: &[Step], variable: Variable) -> Option<&Capture> {
    captures(steps).find(|it| it.0 == variable).map(|it| it.1)
}

impl Match<'_> {
    /// Its text, if all that the pattern spells is written there.
    pub fn region(&self, code: &Code) -> Option<Region> {
        let explains = |region: Region, step: &Step| match *step {
            Step::Token(token) => matches!(code.provenance(token), Provenance::File | Provenance::MacroArgument),
            Step::Macro(macro_use) => region.holds(macro_use),
            Step::Value(run) => code.unit.exact(run).next().is_some() || is_enclosed_value(code, run),
            Step::Bound(_, ref capture) => capture.is_empty() || capture.region(code, region).is_some(),
        };
        let mut regions = code.unit.exact(self.run).map(|it| it.0);
        regions.find(|&region| self.steps.iter().all(|step| explains(region, step)))
    }
}

/// Whether the tokens are all of a macro like `(0)`, but for its parentheses.
fn is_enclosed_value(code: &Code, mut run: Run) -> bool {
    while run.start > 0 && code.kind(run.start - 1) == Kind::LeftParen && code.kind(run.end) == Kind::RightParen {
        run = Run { start: run.start - 1, end: run.end + 1 };
        if code.unit.exact(run).next().is_some() {
            return true;
        }
    }
    false
}

pub(super) struct Matcher<'a> {
    pub code: &'a Code<'a>,
    rule: &'a Rule,
    pub steps: Vec<Step>,
    fuel: usize,
}

type Next<'n, 'a> = &'n mut dyn FnMut(&mut Matcher<'a>) -> bool;
/// Takes the elements of the code that are left.
type Rest<'n, 'a> = &'n mut dyn FnMut(&mut Matcher<'a>, &[Element]) -> bool;

impl<'a> Matcher<'a> {
    pub fn new(code: &'a Code<'a>, rule: &'a Rule) -> Self {
        Matcher { code, rule, steps: Vec::new(), fuel: 0 }
    }

    /// Reports the first match at each place that meets the conditions.
    pub fn each_match(&mut self, mut report: impl FnMut(&Match)) {
        let (code, rule) = (self.code, self.rule);
        self.each_place(&rule.pattern, 0..code.len(), &mut |this, node, attempt| {
            this.fuel = FUEL;
            let is_found = attempt(this, &mut |this, run| {
                let holds = rule.conditions.iter().all(|condition| condition.holds(this)) && this.fuel > 0;
                holds.then(|| report(&Match { node, run, steps: &this.steps, is_abandoned: false })).is_some()
            });
            if !is_found && this.fuel == 0 {
                report(&Match { node, run: code[node].run, steps: &[], is_abandoned: true });
            }
            false
        });
    }

    /// Whether the pattern matches anywhere in these nodes, given the variables so far.
    pub fn occurs(&mut self, pattern: &Pattern, nodes: Nodes) -> bool {
        self.each_place(pattern, nodes, &mut |this, _, attempt| attempt(this, &mut |_, _| true))
    }

    /// Offers `visit` an attempt to match at each place, until it returns true.
    fn each_place(&mut self, pattern: &Pattern, nodes: Nodes, visit: Visit<'_, 'a>) -> bool {
        let code = self.code;
        if pattern.is_expression() {
            let (form, is_open) = (pattern[1].form, pattern.hole(1).is_some() || pattern.constant(1).is_some());
            let may_be_macro = |node: NodeId| code.provenance(code[node].run.start) != Provenance::File;
            let has_name = pattern.leading_name(1).is_some();
            let mut places = nodes.filter(|&node| is_open || code[node].form == form || has_name && may_be_macro(node));
            return places.any(|node| visit(self, node, &|this, found| this.expression(pattern, node, found)));
        }
        let items = pattern.elements(0);
        let owners = nodes.clone().chain((nodes.start > 0 && !nodes.is_empty()).then(|| code[nodes.start].parent));
        for owner in owners.filter(|&owner| code.children(owner).any(|child| !code[child].form.is_expression())) {
            let is_statement = |child: &NodeId| nodes.contains(child) && !code[*child].form.is_expression();
            let statements: Vec<NodeId> = code.children(owner).filter(is_statement).collect();
            let elements: Vec<Element> = statements.iter().map(|&child| Element::Child(child)).collect();
            for (index, &first) in statements.iter().enumerate() {
                let end = match code[owner].form {
                    Form::Statement(Kind::For) if index == 0 && statements.len() == 2 => continue,
                    Form::Top if code[first].form == Form::Block && pattern[1].form != Form::Block => continue,
                    Form::Statement(_) => index + 1,
                    _ => statements.len(),
                };
                let attempt = |this: &mut Matcher<'a>, found: Found<'_, 'a>| {
                    this.sequence(pattern, &items, &elements[index..end], &mut |this, rest| {
                        let Some(&last) = statements[index..end - rest.len()].last() else { return false };
                        found(this, Run { start: code[first].run.start, end: code[last].run.end })
                    })
                };
                if visit(self, first, &attempt) {
                    return true;
                }
            }
        }
        false
    }

    /// Matches a whole pattern that is an expression.
    fn expression(&mut self, pattern: &Pattern, node: NodeId, found: Found<'_, 'a>) -> bool {
        let code = self.code;
        let (run, outer) = (code[node].run, code[node].parent);
        match (pattern[1].form, code[node].form) {
            (Form::Parentheses, Form::Parentheses) => {
                // `(name)(...)` keeps a macro from expanding, and `sizeof (x)` is how people write it.
                let is_meant = code[outer].form == Form::Sizeof || code[outer].form == Form::Call && node == outer + 1;
                !is_meant
                    && code.provenance(run.start) != Provenance::MacroBody
                    && self
                        .with(Step::Token(run.start), &mut |it| it.node(pattern, 2, node + 1, &mut |it| found(it, run)))
            }
            (Form::Parentheses, _) | (_, Form::Top) => false,
            (_, Form::Parentheses) => self.macro_use(pattern, 1, node, run, &mut |this| found(this, run)),
            (_, form) if form.is_expression() => self.node(pattern, 1, node, &mut |this| found(this, run)),
            // The call in the pattern may be of a macro that makes a statement.
            (_, form) => {
                let short = Run { end: run.end - 1, ..run };
                let runs =
                    [Some(run), (form != Form::Effect && code.kind(short.end) == Kind::Semicolon).then_some(short)];
                runs.into_iter()
                    .flatten()
                    .any(|run| self.macro_use(pattern, 1, node, run, &mut |this| found(this, run)))
            }
        }
    }

    fn with(&mut self, step: Step, next: Next<'_, 'a>) -> bool {
        self.steps.push(step);
        let is_match = next(self);
        self.steps.pop();
        is_match
    }

    fn bind(&mut self, variable: Variable, new: Capture, next: Next<'_, 'a>) -> bool {
        capture(&self.steps, variable).is_none_or(|earlier| earlier.is_same_code(&new, self.code))
            && self.with(Step::Bound(variable, new), next)
    }

    fn node(&mut self, pattern: &Pattern, wanted: NodeId, node: NodeId, next: Next<'_, 'a>) -> bool {
        let (code, wanted) = (self.code, pattern.bare(wanted));
        let (bare, form) = (code.bare(node), pattern[wanted].form);
        let (run, found) = (code[bare].run, code[bare].form);
        if let Some(variable) = pattern.hole(wanted) {
            let fits = match self.rule.variables.sort(variable) {
                Sort::Expression | Sort::Arguments => found.is_expression(),
                Sort::Statement | Sort::Statements => !found.is_expression() && found != Form::Label,
                Sort::Name => run.end == run.start + 1 && code.kind(run.start) == Kind::Identifier,
                Sort::Type => false,
            };
            return fits && self.bind(variable, Capture::of(code, node), next);
        }
        if let Some(constant) = pattern.constant(wanted) {
            return has_value(code, bare, constant) && self.with(Step::Value(run), next);
        }
        if (node..=bare).any(|layer| self.macro_use(pattern, wanted, layer, code[layer].run, next)) {
            return true;
        }
        let is_body = matches!(pattern[pattern[wanted].parent].form, Form::Statement(_));
        let mut to_end = |this: &mut Matcher<'a>, rest: &[Element]| rest.is_empty() && next(this);
        match (form, found) {
            _ if form == found => self.sequence(pattern, &pattern.elements(wanted), &code.elements(bare), &mut to_end),
            // The braces of a body make no difference.
            (Form::Block, _) if is_body && !found.is_expression() => {
                let items: Vec<Element> = pattern.children(wanted).map(Element::Child).collect();
                self.sequence(pattern, &items, &[Element::Child(node)], &mut to_end)
            }
            (_, Form::Block)
                if is_body
                    && code.children(node).count() == 1
                    && code.provenance(run.start) != Provenance::MacroBody =>
            {
                self.node(pattern, wanted, node + 1, next)
            }
            (Form::Effect, _) if code.kind(run.end - 1) == Kind::Semicolon => {
                let mut semicolon = |this: &mut Matcher<'a>| this.with(Step::Token(run.end - 1), next);
                self.macro_use(pattern, wanted + 1, node, Run { end: run.end - 1, ..run }, &mut semicolon)
            }
            _ => false,
        }
    }

    fn sequence(&mut self, pattern: &Pattern, wanted: &[Element], found: &[Element], next: Rest<'_, 'a>) -> bool {
        let Some((&first, later)) = wanted.split_first() else { return next(self, found) };
        let Some(fuel) = self.fuel.checked_sub(1) else { return false };
        self.fuel = fuel;
        let (code, variables) = (self.code, &self.rule.variables);
        let variable = |element: Element| match element {
            Element::Token(token) => pattern.variable(token),
            Element::Child(child) => pattern.hole(child),
        };
        let sort = |element: Option<&Element>| element.copied().and_then(variable).map(|it| variables.sort(it));
        if let (Some(variable), Some(sort @ (Sort::Statements | Sort::Arguments | Sort::Type))) =
            (variable(first), sort(Some(&first)))
        {
            let mut take = |length: usize| {
                let (taken, rest) = found.split_at(length);
                self.bind(variable, capture_of(code, taken), &mut |this| this.sequence(pattern, later, rest, next))
            };
            // At the end of a pattern, a run of statements takes all that it can.
            let lengths = lengths(code, sort, found);
            return if later.is_empty() {
                lengths.collect::<Vec<_>>().into_iter().rev().any(take)
            } else {
                { lengths }.any(&mut take)
            };
        }
        let is_at = |kind| matches!(found.first(), Some(&Element::Token(token)) if code.kind(token) == kind);
        let is_comma = matches!(first, Element::Token(token) if pattern.kind(token) == Kind::Comma);
        if is_comma && sort(later.first()) == Some(Sort::Arguments) && is_at(Kind::RightParen) {
            return self.sequence(pattern, later, found, next);
        }
        let Some((&element, rest)) = found.split_first() else { return false };
        match (first, element) {
            (Element::Child(wanted), Element::Child(node)) => {
                self.node(pattern, wanted, node, &mut |this| this.sequence(pattern, later, rest, next))
            }
            // What looks like an expression may be a type, or the name of a built-in.
            (Element::Child(wanted), Element::Token(_)) => {
                self.sequence(pattern, &[&pattern.elements(wanted)[..], later].concat(), found, next)
            }
            (Element::Token(wanted), Element::Token(token)) => {
                let mut go_on = |this: &mut Matcher<'a>| this.sequence(pattern, later, rest, next);
                let kind = code.kind(token);
                match variable(first) {
                    Some(variable) => {
                        let fits = kind == Kind::Identifier && variables.sort(variable) == Sort::Name;
                        fits && self.bind(variable, capture_of(code, &found[..1]), &mut go_on)
                    }
                    None => {
                        let is_spelled =
                            matches!(kind, Kind::Identifier | Kind::Number | Kind::Character | Kind::String);
                        let fits = !is_spelled && kind == pattern.kind(wanted)
                            || code.spelling(token) == pattern.spelling(wanted);
                        fits && self.with(Step::Token(token), &mut go_on)
                    }
                }
            }
            (Element::Token(_), Element::Child(_)) => false,
        }
    }

    /// Matches a name or a call with the use of a macro that makes `run`, which is `node` or most of it.
    fn macro_use(&mut self, pattern: &Pattern, wanted: NodeId, node: NodeId, run: Run, next: Next<'_, 'a>) -> bool {
        let code = self.code;
        let Some(name) = pattern.leading_name(wanted).filter(|_| code.provenance(run.start) != Provenance::File) else {
            return false;
        };
        let mut uses = code.unit.exact(run).filter(|(_, exact)| exact.is_macro_use).map(|it| it.0);
        let Some(region) = uses.find(|&it| text::spellings(code.unit.text(it)).next() == Some(name)) else {
            return false;
        };
        match (pattern[wanted].form, written_arguments(code, region)) {
            (Form::Atom, None) => self.with(Step::Macro(region), next),
            (Form::Call, Some(arguments)) => {
                let wanted: Vec<NodeId> = pattern.children(wanted).skip(1).collect();
                self.with(Step::Macro(region), &mut |this| {
                    this.macro_arguments(pattern, &wanted, node, &arguments, next)
                })
            }
            _ => false,
        }
    }

    fn macro_arguments(
        &mut self,
        pattern: &Pattern,
        wanted: &[NodeId],
        whole: NodeId,
        found: &[Region],
        next: Next<'_, 'a>,
    ) -> bool {
        let code = self.code;
        let Some((&first, later)) = wanted.split_first() else { return found.is_empty() && next(self) };
        let variable = pattern.hole(first).map(|variable| (variable, self.rule.variables.sort(variable)));
        let unread = |text| Capture { nodes: 0..0, run: NO_TOKENS, text };
        if let Some((variable, Sort::Arguments)) = variable {
            let (taken, rest) = found.split_at(found.len().saturating_sub(later.len()));
            let text = taken.first().zip(taken.last()).map(|(first, last)| Region { end: last.end, ..*first });
            return self
                .bind(variable, unread(text), &mut |this| this.macro_arguments(pattern, later, whole, rest, next));
        }
        let Some((&argument, rest)) = found.split_first() else { return false };
        let mut go_on = |this: &mut Matcher<'a>| this.macro_arguments(pattern, later, whole, rest, next);
        let is_argument = |&node: &NodeId| code.unit.exact(code[node].run).any(|(region, _)| region == argument);
        let spellings = || text::spellings(code.unit.text(argument));
        match (code.subtree(whole).find(is_argument), variable) {
            (Some(node), Some((variable, Sort::Expression))) => {
                self.bind(variable, Capture { text: Some(argument), ..Capture::of(code, node) }, &mut go_on)
            }
            (Some(node), _) => self.node(pattern, first, node, &mut go_on),
            (None, Some((variable, sort))) => {
                let count = spellings().count();
                (count == 1 || count > 1 && sort != Sort::Name)
                    && self.bind(variable, unread(Some(argument)), &mut go_on)
            }
            (None, None) => {
                let run = pattern[first].run;
                spellings().eq((run.start..run.end).map(|token| pattern.spelling(token))) && go_on(self)
            }
        }
    }
}

/// Takes the tokens that matched.
type Found<'n, 'a> = &'n mut dyn FnMut(&mut Matcher<'a>, Run) -> bool;
type Attempt<'n, 'a> = &'n dyn Fn(&mut Matcher<'a>, Found<'_, 'a>) -> bool;
type Visit<'n, 'a> = &'n mut dyn FnMut(&mut Matcher<'a>, NodeId, Attempt<'_, 'a>) -> bool;

fn has_value(code: &Code, node: NodeId, constant: &Constant) -> bool {
    match (constant, code.ty(node).and_then(|ty| code.unit.types.scalar(ty))) {
        (Constant::Integer { value, .. }, _) => code.integer(node) == Some(*value),
        (Constant::Float { digits, .. }, Some(Scalar::Float(format))) => {
            code.constant(node).is_some_and(|bits| fold::parse_float(format, digits) == Some(bits))
        }
        _ => false,
    }
}

fn capture_of(code: &Code, elements: &[Element]) -> Capture {
    let extent = |element: &Element| match *element {
        Element::Token(token) => (0..0, Run { start: token, end: token + 1 }),
        Element::Child(child) => (code.subtree(child), code[child].run),
    };
    match elements.first().map(extent).zip(elements.last().map(extent)) {
        Some((first, last)) => {
            let nodes = if first.0.is_empty() { 0..0 } else { first.0.start..last.0.end };
            Capture { nodes, run: Run { start: first.1.start, end: last.1.end }, text: None }
        }
        None => Capture { nodes: 0..0, run: NO_TOKENS, text: None },
    }
}

/// How many of the first elements a variable of that sort can take, in increasing order.
fn lengths<'e>(code: &'e Code, sort: Sort, elements: &'e [Element]) -> Box<dyn Iterator<Item = usize> + 'e> {
    let kind =
        move |index: usize| if let Element::Token(token) = elements[index] { Some(code.kind(token)) } else { None };
    if sort != Sort::Type {
        let belongs =
            move |&index: &usize| kind(index).is_none_or(|kind| kind == Kind::Comma && sort == Sort::Arguments);
        let ends = (0..elements.len()).take_while(belongs).filter(move |&index| kind(index).is_none());
        return Box::new(std::iter::once(0).chain(ends.map(|index| index + 1)));
    }
    let (mut ends, mut depth, mut has_specifier, mut awaits_tag) = (Vec::new(), 0, false, false);
    for index in 0..elements.len() {
        match kind(index) {
            Some(kind) if kind.opens() && index > 0 => depth += 1,
            Some(kind) if kind.closes() && depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            Some(Kind::Identifier) if awaits_tag || !has_specifier => has_specifier = true,
            Some(Kind::Const | Kind::Volatile | Kind::Restrict | Kind::Star) => {}
            Some(kind) if kind.is_part_of_type() => has_specifier = true,
            _ => break,
        }
        awaits_tag = matches!(kind(index), Some(Kind::Struct | Kind::Union | Kind::Enum | Kind::Typeof));
        ends.extend((depth == 0 && has_specifier && !awaits_tag).then_some(index + 1));
    }
    Box::new(ends.into_iter())
}

/// The arguments of a macro's use, if it has a list of them.
fn written_arguments(code: &Code, macro_use: Region) -> Option<Vec<Region>> {
    let mut tokens = text::tokens(code.unit.file_text(macro_use.file), macro_use.bytes()).skip(1);
    let after_open = tokens.next()?.end as usize;
    let (mut arguments, mut depth) = (vec![Region { start: after_open, end: after_open, ..macro_use }], 0);
    for token in tokens {
        let (bytes, last) = (token.range(), arguments.last_mut()?);
        match token.kind {
            Kind::RightParen if depth == 0 => break,
            Kind::Comma if depth == 0 => arguments.push(Region { start: bytes.end, end: bytes.end, ..macro_use }),
            kind => {
                depth += i32::from(kind == Kind::LeftParen) - i32::from(kind == Kind::RightParen);
                *last = Region {
                    start: if last.start == last.end { bytes.start } else { last.start },
                    end: bytes.end,
                    ..*last
                };
            }
        }
    }
    arguments.pop_if(|only| only.end == after_open && code.unit.text(macro_use).iter().all(|&byte| byte != b','));
    Some(arguments)
}
