//! Resolves names and types, and builds the typed tree of each declaration of a unit.
//!
//! A declaration from a header is checked only when something refers to it. Function bodies are checked last, one at
//! a time, and handed to the caller.

mod assembly;
mod attributes;
mod builtins;
mod calls;
mod constants;
mod conversions;
mod data;
mod declarations;
mod declarators;
mod expressions;
mod functions;
mod initializers;
mod library;
mod linkage;
mod literals;
mod operators;
mod overloads;
mod pragmas;
mod scopes;
mod setup;
mod specifiers;
mod statements;
mod tags;
mod typing;

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use pefacts_ir::{Diagnostic, FunctionId, GlobalId, Name, RecordId, Span, TypeId, Types};
use rustc_hash::{FxHashMap, FxHashSet};

use self::declarators::TypeMeasure;
use self::functions::{FunctionState, PendingBody};
use self::linkage::Linked;
use self::pragmas::Pragmas;
use self::scopes::{Binding, Scopes};
use self::typing::Mark;
pub(crate) use self::typing::is_mark;
use crate::lex::stream::{Run, Stream, Symbol};
use crate::lex::{Kind, literal};
use crate::origin::Aligner;
use crate::platform::Platform;
use crate::symbols::Symbols;
use crate::syntax::{Category, Grammar, Items, Phrase, SyntaxError};
use crate::tree::{ExprId, LocalId, TopLevel, Tree};

/// Why a declaration could not be checked. Whether the program or pefacts is at fault is for the compiler to say.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub message: String,
    pub help: Option<String>,
    pub run: Run,
    /// A stated limit was passed, so the input is refused whatever the compiler says.
    pub is_limit: bool,
}

impl Fault {
    pub fn new(run: Run, message: impl Into<String>) -> Fault {
        Fault { message: message.into(), help: None, run, is_limit: false }
    }
}

type Checked<T> = Result<T, Box<Fault>>;

fn fault<T>(run: Run, message: impl Into<String>) -> Checked<T> {
    Err(Box::new(Fault::new(run, message)))
}

/// A fault about the name `given`, which offers those of `candidates` that are like it.
fn misnamed<'a>(run: Run, message: String, given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Box<Fault> {
    let Diagnostic { message, help, .. } = Diagnostic::error(message).suggest(given, candidates);
    Box::new(Fault { message, help, run, is_limit: false })
}

fn past_limit<T>(run: Run, message: String) -> Checked<T> {
    Err(Box::new(Fault { message, help: None, run, is_limit: true }))
}

/// A declaration that was left out.
pub(crate) struct Skipped {
    pub name: Option<Name>,
    pub fault: Fault,
}

/// What belongs to the one top-level declaration in hand. It is set aside while another is checked for its sake.
#[derive(Default)]
struct Context {
    /// Declarations that start before this token can be seen.
    horizon: u32,
    tree: Tree,
    scopes: Scopes,
    /// The assignments of array lengths that the declarators so far have asked for.
    pending_lengths: Vec<ExprId>,
    /// The `const` locals with a constant initializer: its value, and whether the local is `constexpr`.
    constant_locals: FxHashMap<LocalId, (u128, bool)>,
    /// The locals that assembly finds in a certain register.
    registers: FxHashMap<LocalId, Name>,
    function: Option<FunctionState>,
    /// An initializer that was checked ahead of its object, to give that its type.
    inferred: Option<(Run, ExprId)>,
    /// Compound literals have static storage.
    is_static_initializer: bool,
}

pub(crate) struct Checker<'a> {
    stream: &'a Stream<'a>,
    items: &'a Items,
    types: &'a Types,
    platform: &'a Platform,
    pragmas: Pragmas,
    aligner: Aligner<'a>,
    pub symbols: Symbols,
    pub assembly: Vec<String>,
    pub skipped: Vec<Skipped>,
    /// The first typedef name of each record that has no tag.
    pub record_names: FxHashMap<RecordId, Name>,
    /// The trees of the declarations that are no function definitions, if they are wanted.
    pub kept: Option<Vec<TopLevel>>,

    context: Context,
    depth: usize,
    is_started: Vec<bool>,
    /// For each symbol, how many of the items that declare it are known to be started.
    declarations_read: Vec<u32>,
    file_scope: Vec<Option<Binding>>,
    file_tags: FxHashMap<Symbol, TypeId>,
    /// Items that define a tag which was mentioned ahead of them.
    awaited_items: BinaryHeap<Reverse<u32>>,
    linked: FxHashMap<Symbol, Linked>,
    /// The keys of `linked`, of which the first `completed` have had all their declarations checked.
    linked_order: Vec<Symbol>,
    completed: usize,
    /// The name that each `asm("label")` follows. Few units need it.
    labelled: OnceCell<FxHashMap<Vec<u8>, Symbol>>,
    bodies: VecDeque<PendingBody>,
    /// Skipped declarations whose names have yet to be marked.
    unread: Vec<Run>,
    strings: FxHashMap<(TypeId, Vec<u8>), GlobalId>,
    builtin_functions: FxHashMap<Name, FunctionId>,
    overloads: FxHashMap<Symbol, Vec<(FunctionId, TypeId)>>,
    constexpr_globals: FxHashSet<GlobalId>,
    transparent_unions: FxHashSet<TypeId>,
    /// The named members of each record that has too many to search.
    member_indices: FxHashMap<RecordId, FxHashMap<Name, u32>>,
    type_measures: FxHashMap<TypeId, TypeMeasure>,
    marks: FxHashMap<TypeId, Mark>,
    /// Pointer types by their pointee, which is quicker than asking `types`.
    pointers: FxHashMap<TypeId, TypeId>,
}

impl<'a> Grammar<'a> for Checker<'a> {
    fn stream(&self) -> &'a Stream<'a> {
        self.stream
    }

    fn is_typedef_name(&self, position: u32) -> bool {
        match self.context.scopes.name(self.stream.symbol(position)) {
            Some(binding) => matches!(binding, Binding::Typedef(_)),
            None => self.items.is_typedef_name(self.stream, position),
        }
    }
}

impl<'a> Checker<'a> {
    pub fn new(
        stream: &'a Stream,
        items: &'a Items,
        types: &'a Types,
        platform: &'a Platform,
        aligner: Aligner<'a>,
    ) -> Self {
        Checker {
            stream,
            items,
            types,
            platform,
            pragmas: Pragmas::read(stream, platform),
            aligner,
            symbols: Symbols::default(),
            assembly: Vec::new(),
            skipped: Vec::new(),
            record_names: FxHashMap::default(),
            context: Context { horizon: u32::MAX, ..Context::default() },
            kept: None,
            depth: 0,
            is_started: vec![false; items.items.len()],
            declarations_read: vec![0; stream.names.len()],
            file_scope: vec![None; stream.names.len()],
            file_tags: FxHashMap::default(),
            awaited_items: BinaryHeap::new(),
            linked: FxHashMap::default(),
            linked_order: Vec::new(),
            completed: 0,
            labelled: OnceCell::new(),
            bodies: VecDeque::new(),
            unread: Vec::new(),
            strings: FxHashMap::default(),
            builtin_functions: FxHashMap::default(),
            overloads: FxHashMap::default(),
            constexpr_globals: FxHashSet::default(),
            transparent_unions: FxHashSet::default(),
            member_indices: FxHashMap::default(),
            type_measures: FxHashMap::default(),
            marks: FxHashMap::default(),
            pointers: FxHashMap::default(),
        }
    }

    /// Checks each declaration that matters even if nothing refers to it, apart from function bodies.
    pub fn check_roots(&mut self) {
        for (index, item) in (0..).zip(&self.items.items) {
            if item.is_root {
                self.require_item(index);
            }
        }
    }

    /// Checks a top-level declaration unless that has been done, and then the tags' definitions that are now in sight.
    fn require_item(&mut self, index: u32) {
        let mut next = Some(index);
        while let Some(index) = next {
            if !std::mem::replace(&mut self.is_started[index as usize], true) {
                let item = &self.items.items[index as usize];
                let context = Context { horizon: item.run.start, ..Context::default() };
                let outer = std::mem::replace(&mut self.context, context);
                let result = self.nested(item.run, |this| this.top_level(index));
                self.context = outer;
                if let Err(fault) = result {
                    self.skip_item(index, *fault);
                }
            }
            let is_in_sight = |index: u32| self.items.items[index as usize].run.start < self.context.horizon;
            next = self.awaited_items.peek().map(|awaited| awaited.0).filter(|&index| is_in_sight(index));
            next.inspect(|_| _ = self.awaited_items.pop());
        }
    }

    /// Runs a step that may recurse.
    fn nested<T>(&mut self, run: Run, step: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        if self.depth >= crate::MAX_NESTING {
            return past_limit(Run::single(run.start), crate::too_deep());
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }

    fn parse(&self, category: Category, run: Run) -> Checked<Phrase> {
        Phrase::parse(self, category, run).or_else(|error| match error {
            SyntaxError::Unexpected(position) => self.unexpected(position),
            SyntaxError::TooLong(start) => past_limit(
                Run::single(start),
                format!("more than {} operands and operators stand in a row here", crate::MAX_PHRASE),
            ),
        })
    }

    fn unexpected<T>(&self, position: u32) -> Checked<T> {
        if self.stream.kind(position) == Kind::End {
            return fault(Run::single(position.saturating_sub(1)), "the text ends here, but more must follow");
        }
        fault(
            Run::single(position),
            format!("unexpected `{}`", String::from_utf8_lossy(self.stream.spelling(position))),
        )
    }

    /// The position after the token at `position`, which must be of that kind.
    fn expect(&self, position: u32, kind: Kind) -> Checked<u32> {
        if self.stream.kind(position) == kind { Ok(position + 1) } else { self.unexpected(position) }
    }

    /// The inside of the parentheses that must open at `position`.
    fn parenthesized(&self, position: u32) -> Checked<Run> {
        self.expect(position, Kind::LeftParen).map(|_| self.stream.inside(position))
    }

    /// The comma-separated parts of a list.
    fn parts(&self, run: Run) -> Vec<Run> {
        let mut parts = self.list(run);
        std::iter::from_fn(|| parts.next(self)).collect()
    }

    fn name(&self, position: u32) -> Name {
        let spelling = self.stream.spelling(position);
        match std::str::from_utf8(spelling) {
            Ok(name) if !spelling.contains(&b'\\') => name.into(),
            _ => String::from_utf8_lossy(&literal::unescape(spelling)).as_ref().into(),
        }
    }

    /// The tokens as C text, for the compiler to read again.
    fn text(&self, run: Run) -> String {
        let mut text = String::new();
        for position in run.start..run.end {
            if position > run.start && self.stream[position].start > self.stream[position - 1].end {
                text.push(' ');
            }
            for chunk in self.stream.spelling(position).utf8_chunks() {
                text.push_str(chunk.valid());
                text.extend(chunk.invalid().iter().map(|byte| format!("\\{byte:03o}")));
            }
        }
        text
    }

    fn span(&mut self, run: Run) -> Span {
        self.aligner.span(run)
    }
}
