//! Why an expression is dynamic: the shortest chain from a dynamic input to it.

use std::collections::VecDeque;

use cranelift_entity::SecondaryMap;
use pefacts_facts::*;
use rustc_hash::FxHashMap;

use super::Analysis;
use super::build::Object;
use super::graph::{ADDRESS, DOUBT, Kind, Node, OVERLAP, Site, VALUE};
use super::pointers::Part;
use super::source::{Timing, text_of};

/// How many characters of an expression a step quotes.
const MOST_QUOTED: usize = 48;
/// Stands for code that is no expression, such as an initializer.
const UNQUOTED: &str = "this";

/// Why a node is dynamic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    // Dynamic inputs.
    Parameter,
    Callback,
    MissingArgument,
    Requested,
    Volatile,
    Opaque,
    Varargs,
    UnknownCall,
    LibraryCall,
    Global,
    Written,
    // Limits of the analysis.
    Overlap,
    Generic,
    GenericCall,
    Foreign,
    VagueAddress,
    Reentered,
    Untracked,
    Tangled,
    NotUnrolled,
    // These lead on from another dynamic node.
    Value,
    Address,
    Doubt,
    Choice,
    Exit,
    Carried,
}

/// The last step of a chain.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reason(Node);

pub struct Step {
    /// Its file, line and column. The line is 0 if it has no place.
    pub place: (FileId, u32, u32),
    /// The function whose lines hold the place.
    pub function: Option<FunctionId>,
    /// A sentence without a full stop, in which "it" is what the step before is about.
    pub text: String,
}

pub struct Explanations<'a> {
    analysis: &'a Analysis<'a>,
    /// For each dynamic node, why, and the node before it on a shortest chain.
    links: SecondaryMap<Node, Option<(Cause, Option<Node>)>>,
    /// The expression that computes each value.
    expressions: SecondaryMap<ValueId, Option<ExpressionId>>,
}

impl<'a> Analysis<'a> {
    pub fn explanations(&'a self) -> Explanations<'a> {
        let (facts, graph) = (self.facts, &self.model.graph);
        let mut effects: FxHashMap<Node, Vec<(Node, Cause)>> = FxHashMap::default();
        self.times
            .causes
            .iter()
            .for_each(|&(node, culprit, cause)| effects.entry(culprit).or_default().push((node, cause)));
        let sources = |is_input: bool| {
            graph.nodes.iter().filter_map(move |(node, data)| match data.kind {
                Kind::Source(cause) if is_input == (cause <= Cause::Written) => Some((node, cause)),
                _ => None,
            })
        };
        let idle_loops = self.times.causes.iter().filter(|it| it.0 == it.1).map(|it| (it.0, it.2));

        // A chain from a true input says more than a shorter one from a limit of the analysis.
        let mut links = SecondaryMap::<Node, Option<_>>::with_capacity(graph.nodes.len());
        for starts in [sources(true).collect::<Vec<_>>(), sources(false).collect(), idle_loops.collect()] {
            let mut queue: VecDeque<_> = starts.into_iter().map(|(node, cause)| (node, cause, None)).collect();
            while let Some((node, cause, previous)) = queue.pop_front() {
                if links[node].is_some() {
                    continue;
                }
                links[node] = Some((cause, previous));
                let flows = [
                    (VALUE, Cause::Value),
                    (ADDRESS, Cause::Address),
                    (DOUBT, Cause::Doubt),
                    (OVERLAP, Cause::Overlap),
                ];
                let flows =
                    flows.into_iter().flat_map(|(role, cause)| graph.users(node, role).map(move |it| (it, cause)));
                let is_clobbered = |it: Node| {
                    matches!(graph.kind(node), Kind::Source(_))
                        && graph.nodes[it].site == graph.nodes[node].site
                        && self.model.memory.cell_of.contains_key(&it)
                };
                let flows = flows.map(|(it, cause)| (it, if is_clobbered(it) { Cause::Doubt } else { cause }));
                let next = flows.chain(effects.get(&node).into_iter().flatten().copied());
                queue.extend(next.filter(|&(it, _)| links[it].is_none()).map(|(it, cause)| (it, cause, Some(node))));
            }
        }

        let mut expressions = SecondaryMap::new();
        for row in facts.expressions.iter().rev() {
            if let Some(value) = row.value.filter(|&value| facts[value].block == Some(row.block)) {
                expressions[value] = Some(row.id);
            }
        }
        Explanations { analysis: self, links, expressions }
    }
}

impl Explanations<'_> {
    /// `None` unless it is dynamic.
    pub fn reason(&self, timing: Timing) -> Option<Reason> {
        self.shown_from(timing.culprit, true)
    }

    /// From the dynamic input on.
    pub fn chain(&self, reason: Reason) -> Vec<Step> {
        let reasons: Vec<Reason> = std::iter::successors(Some(reason), |&it| self.previous(it)).collect();
        reasons.into_iter().rev().map(|reason| self.step(reason)).collect()
    }

    pub fn previous(&self, Reason(node): Reason) -> Option<Reason> {
        self.shown_from(self.links[node]?.1, false)
    }

    pub fn step(&self, Reason(node): Reason) -> Step {
        let (model, place) = (&self.analysis.model, self.place(node));
        let function = &self.analysis.facts[model.frames[model.graph.nodes[node].context].function];
        let is_within = function.file == place.0 && (function.start_line..=function.end_line).contains(&place.1);
        let text = self.sentence(node, self.links[node].map_or(Cause::Value, |link| link.0));
        Step { place, function: is_within.then_some(function.id), text }
    }

    /// The first node back along the chain that is worth a step. Nameless arithmetic is, only at the end.
    fn shown_from(&self, node: Option<Node>, is_last: bool) -> Option<Reason> {
        let (facts, graph) = (self.analysis.facts, &self.analysis.model.graph);
        let is_shown = |&node: &Node| match (self.links[node], graph.nodes[node].site, graph.kind(node)) {
            (Some((Cause::Value | Cause::Address, _)), Site::Value(value), kind) => match facts[value].op {
                Op::Parameter if self.function_parameter(value).is_none() => false,
                Op::Parameter => !self.is_entry_input(node),
                Op::Call => !self.links[node].and_then(|it| it.1).is_some_and(|it| self.is_source_within(it, value)),
                _ => {
                    facts[value].variable.is_some()
                        || matches!(kind, Kind::Load(_) | Kind::Store(_))
                        || is_last && self.expressions[value].is_some()
                }
            },
            (Some((Cause::Value | Cause::Address, _)), _, kind) => kind.is_decision() || matches!(kind, Kind::Store(_)),
            (Some((Cause::Overlap, _)), _, Kind::Load(_)) => false,
            (Some((Cause::Doubt, _)), site, _) => !matches!(site, Site::Value(_)),
            _ => true,
        };
        std::iter::successors(node, |&node| self.links[node]?.1).find(is_shown).map(Reason)
    }

    /// Whether the step before this parameter already names it.
    fn is_entry_input(&self, node: Node) -> bool {
        let Site::Value(parameter) = self.analysis.model.graph.nodes[node].site else { return false };
        self.links[node].and_then(|link| link.1).is_some_and(|previous| self.is_source_within(previous, parameter))
    }

    fn is_source_within(&self, node: Node, value: ValueId) -> bool {
        let data = self.analysis.model.graph.nodes[node];
        matches!(data.kind, Kind::Source(_)) && data.site == Site::Instruction(value)
    }

    fn function_parameter(&self, value: ValueId) -> Option<&VariableRow> {
        let facts = self.analysis.facts;
        let block = &facts[facts[value].block.filter(|_| facts[value].op == Op::Parameter)?];
        let variable = facts.variables_of(block.function).nth(facts[value].position as usize);
        variable.filter(|_| block.order == 0).map(|variable| &facts[variable])
    }

    fn place(&self, node: Node) -> (FileId, u32, u32) {
        let facts = self.analysis.facts;
        let of_block = |block: BlockId| {
            let (header, row) = (rows_of(&facts.loops, block, |row| row.header).first(), &facts[block]);
            let function = &facts[row.function];
            match header {
                Some(header) if header.line > 0 => (header.file, header.line, header.column),
                _ if row.order == 0 || row.line == 0 => (function.file, function.line, function.column),
                _ => (row.file, row.line, row.column),
            }
        };
        match self.analysis.model.graph.nodes[node].site {
            Site::Value(value) | Site::Instruction(value) => {
                let row = &facts[value];
                match (self.function_parameter(value), self.expressions[value], row.block) {
                    (Some(variable), ..) => (variable.file, variable.line, variable.column),
                    (_, _, Some(block)) if row.op == Op::Parameter && row.variable.is_some() => of_block(block),
                    (_, Some(expression), _) => {
                        (facts[expression].file, facts[expression].line, facts[expression].column)
                    }
                    (.., Some(block)) if row.line == 0 => of_block(block),
                    _ => (row.file, row.line, row.column),
                }
            }
            Site::Start(block) => of_block(block),
            Site::End(block) => {
                match facts[block].operand.map(|it| &facts[it]).filter(|it| it.block == Some(block) && it.line > 0) {
                    Some(test) => (test.file, test.line, test.column),
                    None => (facts[block].file, facts[block].line, facts[block].column),
                }
            }
            Site::Nowhere => match self.object(node) {
                Some(Object::Whole(object)) if let Some(global) = self.analysis.points_to[object].global => {
                    (facts[global].file, facts[global].line, facts[global].column)
                }
                _ => (FileId::from_u32(0), 0, 0),
            },
        }
    }

    fn object(&self, node: Node) -> Option<Object> {
        self.analysis.model.memory.cell_of.get(&node).map(|&cell| self.analysis.model.object_of(cell))
    }

    fn quote(&self, value: ValueId) -> Option<String> {
        let facts = self.analysis.facts;
        let text = String::from_utf8_lossy(&text_of(facts, &facts[self.expressions[value]?])).into_owned();
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let cut = text.char_indices().nth(MOST_QUOTED).map(|(end, _)| format!("`{}...`", &text[..end]));
        Some(cut.unwrap_or(format!("`{text}`")))
    }

    /// What the source calls a node.
    fn name(&self, node: Node) -> String {
        let facts = self.analysis.facts;
        let variable = |variable: Option<VariableId>| variable.map(|variable| format!("`{}`", facts[variable].name));
        let name = match (self.object(node), self.analysis.model.graph.nodes[node].site) {
            (Some(Object::Local(_, slot)), _) => variable(facts[slot].variable),
            (Some(Object::Whole(object)), _) => Some(format!("`{}`", self.analysis.points_to[object].name)),
            (Some(Object::Part(Part::Field(field))), _) => Some(format!("the member `{}`", facts[field].name)),
            (Some(Object::Part(Part::Behind(field))), _) => Some(format!("what `{}` points to", facts[field].name)),
            (Some(Object::Part(Part::Parameter(_))), _) => Some("what a static parameter points to".into()),
            (None, Site::Value(value) | Site::Instruction(value)) => {
                variable(self.function_parameter(value).map(|row| row.id).or(facts[value].variable))
                    .or(self.quote(value))
            }
            (None, Site::Start(_)) => Some("the result".into()),
            (None, _) => None,
        };
        name.unwrap_or("a value".into())
    }

    fn sentence(&self, node: Node, cause: Cause) -> String {
        let (facts, model) = (self.analysis.facts, &self.analysis.model);
        let data = model.graph.nodes[node];
        let (name, value) = match data.site {
            Site::Value(value) | Site::Instruction(value) => (self.name(node), Some(value)),
            _ => (self.name(node), None),
        };
        let code = value.and_then(|value| self.quote(value)).unwrap_or(UNQUOTED.into());
        let function = &facts[model.frames[data.context].function].name;
        let is_recursion = matches!(data.site, Site::Start(block) if facts[block].order == 0)
            || value.is_some_and(|value| self.function_parameter(value).is_some());
        let round = if is_recursion { format!("the recursion of `{function}`") } else { "this loop".into() };
        match cause {
            Cause::Parameter => format!("{name} is a dynamic parameter of `{function}`"),
            Cause::Callback => format!("{name} is dynamic, because library code may call `{function}`"),
            Cause::Generic => format!("{name} counts as dynamic, because `{function}` is analyzed for any caller"),
            Cause::GenericCall => format!("{code} met the bound on contexts, so all that it may write is dynamic"),
            Cause::MissingArgument => format!("{code} passes too few arguments"),
            Cause::Requested => format!("`--dynamic` covers {name}"),
            Cause::Volatile => format!("{code} is a volatile or atomic access"),
            Cause::Opaque => format!("{code} is assembly or a builtin that is not looked into"),
            Cause::Varargs => format!("{code} handles variable arguments, which are dynamic"),
            Cause::UnknownCall => format!("{code} runs code that is not in the input"),
            Cause::LibraryCall => format!("{code} calls a library function that cannot run early"),
            Cause::Global => format!("{name} can be written, so it is dynamic on entry"),
            Cause::Written if value.is_some() => format!("{code} reads static data that the entry may overwrite"),
            Cause::Written => format!("the entry may write {name}, so that is dynamic on entry"),
            Cause::Overlap if data.kind == Kind::Copy => {
                format!("{code} writes it, and that may be read under another name, since static data can lie anywhere")
            }
            Cause::Overlap => format!("{code} may change it under another name, since static data can lie anywhere"),
            Cause::Foreign => format!("{code} may read memory from outside the entry"),
            Cause::VagueAddress => format!("{code} may read memory that points-to cannot narrow down"),
            Cause::Reentered => format!("{code} may touch a local of another activation of a recursive function"),
            Cause::Untracked => format!("{code} reads memory past the bound on the cells that are followed"),
            Cause::Tangled => format!("`{function}` has too many paths for its branches to be told apart"),
            Cause::NotUnrolled => format!("{name} varies round {round}, which is not worth unrolling"),
            Cause::Choice if data.kind == Kind::Leave => format!("so {name} may be that of any iteration"),
            Cause::Choice if matches!(data.site, Site::Start(_)) && is_recursion => {
                format!("so {name} depends on the path by which `{function}` returns")
            }
            Cause::Choice => format!("so {name} depends on the path that is taken to here"),
            Cause::Exit => format!("so it is decided at run time how long {round} goes on"),
            Cause::Carried => format!("so {name}, which varies round {round}, is dynamic"),
            Cause::Doubt => format!("that may write {name}"),
            Cause::Value | Cause::Address => self.flow_sentence(node, cause, &name, &code),
        }
    }

    fn flow_sentence(&self, node: Node, cause: Cause, name: &str, code: &str) -> String {
        let (facts, model) = (self.analysis.facts, &self.analysis.model);
        let data = model.graph.nodes[node];
        let op = if let Site::Value(value) = data.site { Some(facts[value].op) } else { None };
        match (data.kind, op, cause) {
            (Kind::Decision, ..) => "this test depends on it".into(),
            (Kind::Dispatch, ..) => "it says where this goes".into(),
            (Kind::Load(_), _, Cause::Address) => format!("{code} reads at an address that depends on it"),
            (Kind::Load(_), ..) => format!("{code} reads it"),
            (Kind::Store(_), _, Cause::Address) => format!("{code} writes at an address that depends on it"),
            (Kind::Store(_), ..) if code == UNQUOTED => "it is stored here".into(),
            (Kind::Store(_), ..) => format!("{code} stores it"),
            (_, Some(Op::Parameter | Op::Call), Cause::Address) => format!("so {name} belongs to a call that stays"),
            (_, Some(Op::Parameter), _) => {
                format!("it is passed to `{}` as {name}", facts[model.frames[data.context].function].name)
            }
            (_, Some(Op::Call), _) => format!("the result of {code} depends on it"),
            _ => format!("{name} is computed from it"),
        }
    }
}
