//! The constraints of one function or one library call, over nodes of their own, ready to be put in the graph as many
//! times as there are contexts for them.
//!
//! Most values get no node: `&p->next` is the node of `p` and a path. Equal loads share a node too, which is exact for
//! an analysis that ignores the order of instructions.

mod arithmetic;
mod function;
mod library;

pub use function::{is_aggregate, of_function};
pub use library::{LibraryCall, of_library_call};
use pefacts_facts::{Distance, FunctionId, GlobalId, Name, SlotId, Step, TypeId, ValueId};
use rustc_hash::FxHashMap;

use super::memory::Mode;
use super::targets::{Path, Paths, Steps};
use crate::sets::handle;

handle!(
    /// A node of a template.
    Local
);

/// The addresses of a node, moved along a path.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Source {
    pub node: Local,
    pub path: Path,
}

impl From<Local> for Source {
    fn from(node: Local) -> Source {
        Source { node, path: Path::EMPTY }
    }
}

/// An object as a template names it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Referent {
    World,
    Strings,
    Global(GlobalId),
    Function(FunctionId),
    Slot(SlotId),
    Varargs(FunctionId),
    Stack(ValueId),
    Heap(ValueId),
    Library(Name),
    /// What a static parameter or global reaches through pointers to a type, or through `void *` and integers.
    StaticData(Holder, Option<TypeId>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    Parameter(ValueId),
    Global(GlobalId),
}

pub enum Constraint {
    Address(Local, Referent),
    Flow {
        to: Local,
        from: Source,
    },
    /// `ty` is none for a word of a larger copy.
    Access {
        mode: Mode,
        address: Source,
        size: u32,
        value: Local,
        ty: Option<TypeId>,
    },
    Escape(Local),
    Disguise(Disguise<Local>),
}

/// A way for an address to travel that copies and moves do not show.
#[derive(Clone, Copy)]
pub enum Disguise<Node> {
    /// `to = left - right`, in elements of `stride` bytes. `is_link` if it looks like a relative pointer, not a length.
    Difference { to: Node, left: Node, right: Node, stride: u64, is_link: bool },
    /// `to = base + index`, as far as `index` may be the distance to another object.
    Displace { to: Node, index: Node, stride: u64 },
    /// `(uintptr_t)pointer`.
    Reveal(Node),
    /// `to = (void *)number`.
    Conjure(Node),
}

impl Disguise<Local> {
    pub fn map<Node>(self, node: impl Fn(Local) -> Node) -> Disguise<Node> {
        use Disguise::*;
        match self {
            Difference { to, left, right, stride, is_link } => {
                Difference { to: node(to), left: node(left), right: node(right), stride, is_link }
            }
            Displace { to, index, stride } => Displace { to: node(to), index: node(index), stride },
            Reveal(pointer) => Reveal(node(pointer)),
            Conjure(to) => Conjure(node(to)),
        }
    }
}

/// Nothing is mapped near to 0, where `SIG_IGN`, `MAP_FAILED` and the results of `offsetof` lie.
pub fn is_fixed_address(number: i64) -> bool {
    number.unsigned_abs() >= 4096
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callee {
    Direct(FunctionId),
    /// With the function type that the call goes by, if that is known.
    Indirect(Local, Option<TypeId>),
    Unknown,
}

/// Who makes a call, and when.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timing {
    /// The instruction itself.
    Own,
    /// The library function that the instruction calls.
    Callback,
    AtExit,
    /// Another thread or a signal.
    Concurrent,
}

pub struct Call {
    pub site: ValueId,
    pub callee: Callee,
    pub timing: Timing,
    pub arguments: Vec<Argument>,
    pub result: Option<Local>,
}

/// A record that is passed by value is the address of the memory that it was loaded from.
#[derive(Clone, Copy)]
pub struct Argument {
    pub node: Option<Local>,
    /// None in a callback.
    pub value: Option<ValueId>,
}

/// An instruction reads or writes the objects that a node points to.
pub struct Touch {
    pub site: ValueId,
    pub mode: Mode,
    pub address: Local,
    /// Whether that is certain to be the stack memory of the running call.
    pub is_own_frame: bool,
}

#[derive(Default)]
pub struct Template {
    pub node_count: u32,
    pub paths: Paths,
    pub constraints: Vec<Constraint>,
    pub calls: Vec<Call>,
    pub parameters: Vec<Local>,
    pub result: Local,
    /// Receives the arguments in place of `...`, if anything reads them.
    pub further_parameters: Option<Local>,
    /// The values whose targets are exported.
    pub values: Vec<(ValueId, Source)>,
    pub touches: Vec<Touch>,
}

/// Any byte of the array that an address is in, or else of its object.
const ANY_BYTE: Step = Step::Offset { stride: 1, by: Distance::Unknown };
/// Past this many words, a copy keeps apart only the words of one period.
const MOST_COPIED_WORDS: u32 = 64;
const LONGEST_PATH: usize = 6;

struct Builder {
    template: Template,
    word_size: u32,
    addresses: FxHashMap<Referent, Local>,
    moved: FxHashMap<Source, Local>,
    loads: FxHashMap<(Source, u32, Option<TypeId>), Local>,
}

impl Builder {
    fn new(word_size: u32) -> Builder {
        let (template, addresses, moved, loads) = Default::default();
        let mut builder = Builder { template, word_size, addresses, moved, loads };
        builder.template.result = builder.new_node();
        builder
    }

    fn new_node(&mut self) -> Local {
        self.template.node_count += 1;
        Local(self.template.node_count - 1)
    }

    fn add(&mut self, constraint: Constraint) {
        self.template.constraints.push(constraint);
    }

    fn disguise(&mut self, disguise: Disguise<Local>) {
        self.add(Constraint::Disguise(disguise));
    }

    fn address(&mut self, referent: Referent) -> Source {
        if let Some(&node) = self.addresses.get(&referent) {
            return node.into();
        }
        let node = self.new_node();
        self.add(Constraint::Address(node, referent.clone()));
        self.addresses.insert(referent, node);
        node.into()
    }

    fn step(&mut self, source: Source, step: Step) -> Source {
        let source = if matches!(step, Step::Offset { .. }) { self.loosened(source) } else { source };
        let mut steps = self.template.paths.steps(source.path).clone();
        match (steps.last_mut(), step) {
            (_, Step::Member(0)) | (Some(Step::Anywhere), _) => return source,
            (_, Step::Anywhere) => steps = Steps::from_slice(&[step]),
            (Some(Step::Member(outer)), Step::Member(inner)) => *outer = outer.saturating_add(inner),
            _ => steps.push(step),
        }
        let is_long = steps.len() >= LONGEST_PATH;
        let source = Source { node: source.node, path: self.template.paths.intern(steps) };
        if is_long { self.node(source).into() } else { source }
    }

    fn loosened(&mut self, source: Source) -> Source {
        if source.path == Path::EMPTY {
            return source;
        }
        let steps = self.template.paths.steps(source.path).iter().map(|step| step.loosened()).collect();
        Source { node: source.node, path: self.template.paths.intern(steps) }
    }

    fn flow(&mut self, to: Local, from: Source) {
        let from = self.loosened(from);
        self.add(Constraint::Flow { to, from });
    }

    /// A node that holds just these addresses.
    fn node(&mut self, source: Source) -> Local {
        if source.path == Path::EMPTY {
            return source.node;
        }
        let source = self.loosened(source);
        if let Some(&node) = self.moved.get(&source) {
            return node;
        }
        let node = self.new_node();
        self.flow(node, source);
        self.moved.insert(source, node);
        node
    }

    fn union(&mut self, sources: impl IntoIterator<Item = Source>) -> Option<Source> {
        let mut sources = sources.into_iter().peekable();
        let first = sources.next()?;
        if sources.peek().is_none() {
            return Some(first);
        }
        let node = self.new_node();
        std::iter::once(first).chain(sources).for_each(|source| self.flow(node, source));
        Some(node.into())
    }

    fn load(&mut self, address: Source, size: u32, ty: Option<TypeId>) -> Source {
        if let Some(&node) = self.loads.get(&(address, size, ty)) {
            return node.into();
        }
        let value = self.new_node();
        self.add(Constraint::Access { mode: Mode::Read, address, size, value, ty });
        self.loads.insert((address, size, ty), value);
        value.into()
    }

    fn store(&mut self, address: Source, size: u32, value: Source, ty: Option<TypeId>) {
        let value = self.node(value);
        self.add(Constraint::Access { mode: Mode::Write, address, size, value, ty });
    }

    /// A copy keeps offsets modulo this. Any period is sound, and that of the elements keeps their fields apart.
    fn period(&self, size: Option<u32>, element_size: u32) -> u32 {
        let word = self.word_size;
        let most = MOST_COPIED_WORDS * word;
        match (size, element_size) {
            (Some(size), _) if size <= most => size,
            (_, 1..) if element_size <= most && (element_size < word || element_size.is_multiple_of(word)) => {
                element_size
            }
            (Some(_), _) => most,
            (None, _) => 8 * word,
        }
    }

    /// Copies `size` bytes, if that is known, of elements that take `element_size`.
    fn copy(&mut self, to: Source, from: Source, size: Option<u32>, element_size: u32) {
        let (word, period) = (self.word_size, self.period(size, element_size));
        let repeat = match size {
            Some(size) if size == period => Step::Member(0),
            Some(size) => Step::Element { stride: period, length: Some(size.div_ceil(period)), index: None },
            None => Step::Offset { stride: period, by: Distance::Unknown },
        };
        let [to, from] = [to, from].map(|address| self.step(address, repeat));
        for offset in (0..period).step_by(word as usize) {
            let [to, from] = [to, from].map(|address| self.step(address, Step::Member(offset)));
            let size = word.min(period - offset);
            let value = self.load(from, size, None);
            self.store(to, size, value, None);
        }
    }

    fn touch(&mut self, site: ValueId, mode: Mode, address: Source) {
        self.template.touches.push(Touch { site, mode, address: address.node, is_own_frame: false });
    }

    fn finish(mut self) -> Template {
        let mut is_frame = vec![false; self.template.node_count as usize];
        for (referent, node) in &self.addresses {
            is_frame[node.0 as usize] =
                matches!(referent, Referent::Slot(_) | Referent::Stack(_) | Referent::Varargs(_));
        }
        self.template.touches.iter_mut().for_each(|touch| touch.is_own_frame = is_frame[touch.address.0 as usize]);
        self.template
    }
}

fn saturated(size: u64) -> u32 {
    size.try_into().unwrap_or(u32::MAX)
}

impl Template {
    /// How much an instance adds to the graph.
    pub fn size(&self) -> usize {
        self.constraints.len() + self.calls.len()
    }
}
