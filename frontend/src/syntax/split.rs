//! Cuts a unit into its top-level declarations and indexes them by the names that they declare, without parsing
//! them. Most declarations come from headers and are never needed.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{DeclarationExtent, Grammar};
use crate::lex::Kind;
use crate::lex::stream::{Run, Stream, Symbol};

pub(crate) struct Item {
    pub run: Run,
    /// Absent for a static assertion, for assembly, and where the declaration never ends.
    pub extent: Option<DeclarationExtent>,
    /// Whether it matters even if nothing refers to it.
    pub is_root: bool,
    pub is_typedef: bool,
    pub is_static: bool,
    /// The tokens that name its declarators.
    pub names: SmallVec<[u32; 2]>,
}

#[derive(Default)]
pub(crate) struct Items {
    pub items: Vec<Item>,
    /// For each symbol, the items that declare it as an ordinary identifier, in order.
    declaring: Vec<SmallVec<[u32; 2]>>,
    /// For each symbol, the first token at which it is a typedef name.
    typedef_from: Vec<u32>,
    /// The item that defines each tag.
    pub tags: FxHashMap<Symbol, u32>,
    /// The tags that appear outside function bodies without a definition.
    pub mentioned_tags: FxHashSet<Symbol>,
}

impl Items {
    pub fn split<'a>(stream: &'a Stream<'a>, end: u32) -> Items {
        let symbols = stream.names.len();
        let items = Items {
            declaring: vec![SmallVec::new(); symbols],
            typedef_from: vec![u32::MAX; symbols],
            ..Items::default()
        };
        let mut splitter = Splitter { stream, items };
        let mut position = 0;
        while position < end {
            position = match stream.kind(position) {
                Kind::Semicolon | Kind::Extension => position + 1,
                _ => splitter.item(Run::new(position, end)),
            };
        }
        splitter.items
    }

    pub fn declaring(&self, symbol: Symbol) -> &[u32] {
        &self.declaring[symbol.index()]
    }

    pub fn declares_static(&self, symbol: Symbol) -> bool {
        self.declaring(symbol).iter().any(|&index| self.items[index as usize].is_static)
    }

    pub fn defines_function(&self, stream: &Stream, name: &str) -> bool {
        let mut declaring = stream.names.get(name.as_bytes()).into_iter().flat_map(|symbol| self.declaring(symbol));
        declaring.any(|&index| self.items[index as usize].extent.is_some_and(|extent| extent.body.is_some()))
    }

    /// Whether the identifier at `position` names a type at file scope there.
    pub fn is_typedef_name(&self, stream: &Stream, position: u32) -> bool {
        match self.typedef_from[stream.symbol(position).index()] {
            u32::MAX => is_builtin_type(stream, position) && self.declaring(stream.symbol(position)).is_empty(),
            first => first <= position,
        }
    }
}

fn is_builtin_type(stream: &Stream, position: u32) -> bool {
    let name = stream.spelling(position);
    matches!(name, b"__builtin_va_list" | b"__int128_t" | b"__uint128_t") || stream.dialect.c23 && name == b"bool"
}

struct Splitter<'a> {
    stream: &'a Stream<'a>,
    items: Items,
}

impl<'a> Grammar<'a> for Splitter<'a> {
    fn stream(&self) -> &'a Stream<'a> {
        self.stream
    }

    fn is_typedef_name(&self, position: u32) -> bool {
        self.items.is_typedef_name(self.stream, position)
    }
}

impl Splitter<'_> {
    /// Records the item at the start of `rest`, and returns its end.
    fn item(&mut self, rest: Run) -> u32 {
        let stream = self.stream;
        let first = stream.kind(rest.start);
        let extent = if matches!(first, Kind::StaticAssert | Kind::Asm) { None } else { self.declaration_extent(rest) };
        let end = extent
            .map_or_else(|| stream.find(rest, Kind::Semicolon).map_or(rest.end, |at| at + 1), |extent| extent.end);
        let run = Run::new(rest.start, end);
        let is_root = first != Kind::StaticAssert || !stream.in_system_header(run.start);
        let mut item = Item { run, extent, is_root, is_typedef: false, is_static: false, names: SmallVec::new() };
        if let Some(extent) = extent {
            let has = |kind| stream.find(extent.specifiers, kind).is_some();
            (item.is_typedef, item.is_static) = (has(Kind::Typedef), has(Kind::Static));
            if item.is_typedef && extent.declarators.is_empty() && !stream.kind(end - 2).closes() {
                // For compilers that lack them, glibc declares `_Float32` and its kin; we know them as keywords.
                return end;
            }
            let mut declarators = self.list(extent.declarators);
            while let Some(declarator) = declarators.next(self) {
                item.names.extend(self.declared_name(declarator));
            }
            let is_marked = self.index_head(Run::new(run.start, extent.declarators.end));
            item.is_root = is_marked || stream.in_own_file(run.start) || self.defines_for_others(&item, extent);
            for &name in &item.names {
                self.declare(name);
                if item.is_typedef {
                    let first = &mut self.items.typedef_from[stream.symbol(name).index()];
                    *first = end.min(*first);
                }
            }
        }
        self.items.items.push(item);
        end
    }

    fn declare(&mut self, name: u32) {
        let index = self.items.items.len() as u32;
        self.items.declaring[self.stream.symbol(name).index()].push(index);
    }

    fn declared_name(&self, declarator: Run) -> Option<u32> {
        let mut position = self.skip_attributes(declarator.start);
        while position < declarator.end {
            match self.stream.kind(position) {
                Kind::Identifier => return Some(position),
                _ => position = self.skip_attributes(position + 1),
            }
        }
        None
    }

    /// Indexes the tags and enumerators that `head` defines, and says whether an attribute makes it a root.
    fn index_head(&mut self, head: Run) -> bool {
        let stream = self.stream;
        let mut is_marked = false;
        for position in head.start..head.end {
            let kind = stream.kind(position);
            if kind == Kind::Attribute && stream.kind(position + 1) == Kind::LeftParen {
                is_marked |= (position..stream.after(position + 1)).any(|word| marks_root(stream.spelling(word)));
            } else if kind.is_tag() {
                let head = self.tag_head(position);
                let Some(body) = head.body else {
                    self.items.mentioned_tags.extend(head.name.map(|name| stream.symbol(name)));
                    continue;
                };
                if let Some(name) = head.name {
                    self.items.tags.entry(stream.symbol(name)).or_insert(self.items.items.len() as u32);
                }
                let enumerators = stream.separated(stream.inside(body), Kind::Comma).take_while(|_| kind == Kind::Enum);
                for enumerator in enumerators.filter(|run| stream.kind(run.start) == Kind::Identifier) {
                    self.declare(enumerator.start);
                }
            }
        }
        is_marked
    }

    fn defines_for_others(&self, item: &Item, extent: DeclarationExtent) -> bool {
        let stream = self.stream;
        let has = |kind| stream.find(extent.specifiers, kind).is_some();
        if item.is_typedef || item.is_static {
            false
        } else if extent.body.is_some() {
            !(has(Kind::Inline) && stream.in_system_header(item.run.start))
        } else if has(Kind::Extern) {
            stream.find(extent.declarators, Kind::Assign).is_some()
        } else {
            item.names.iter().any(|&name| stream.kind(name + 1) != Kind::LeftParen)
        }
    }
}

fn marks_root(attribute: &[u8]) -> bool {
    let name = attribute.strip_prefix(b"__").and_then(|name| name.strip_suffix(b"__")).unwrap_or(attribute);
    matches!(name, b"constructor" | b"destructor" | b"used" | b"alias" | b"ifunc")
}
