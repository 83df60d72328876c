//! The nodes that stand for the contents of objects.
//!
//! Contents are kept by pointer-sized word, so that reading any byte of a stored address yields that address.

use cranelift_entity::PrimaryMap;
use pefacts_facts::Place;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::graph::Node;
use crate::sets::{Object, ObjectSet};

/// A [`Place`] that counts words, not bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Words(Place);

/// The same words of several objects.
pub type Region = (ObjectSet, Words);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    Read,
    Write,
}

/// Some words of one object. A single word has one node. Others have two, since what is written to one of several
/// words does not thereby reach a read of another.
#[derive(Clone, Copy)]
pub struct Cell {
    pub written: Node,
    pub read: Node,
}

#[derive(Default)]
struct Contents {
    /// None if it is unknown.
    word_count: Option<u32>,
    is_writable: bool,
    single_words: Vec<(Words, Cell)>,
    ranges: Vec<(Words, Cell)>,
}

pub struct Memory {
    word_size: u32,
    objects: PrimaryMap<Object, Contents>,
    cells: FxHashMap<(Object, Words), Cell>,
    hubs: FxHashMap<(Mode, Region), Node>,
    /// Nodes are numbered here, since the rules make cells and hubs while the graph is borrowed.
    pub node_count: u32,
    /// Flows between overlapping cells that the graph does not have yet.
    pub overlaps: Vec<(Node, Node)>,
}

impl Memory {
    pub fn new(word_size: u32) -> Memory {
        let (objects, cells, hubs) = Default::default();
        Memory { word_size, objects, cells, hubs, node_count: 0, overlaps: Vec::new() }
    }

    pub fn new_node(&mut self) -> Node {
        self.node_count += 1;
        Node::from_u32(self.node_count - 1)
    }

    pub fn new_object(&mut self, size: Option<u64>, is_writable: bool) -> Object {
        let word_count = size.and_then(|size| size.div_ceil(self.word_size.into()).try_into().ok());
        self.objects.push(Contents { word_count, is_writable, ..Contents::default() })
    }

    /// The words that an access of `size` bytes touches.
    pub fn words(&self, place: Place, size: u32) -> SmallVec<[Words; 2]> {
        const MOST_APART: u32 = 4;
        let word = |byte: u32| if byte == Place::ENDLESS { byte } else { byte / self.word_size };
        let end = |start: u32| word(start.saturating_add(size.max(1) - 1));
        let words =
            |first, stride, last| Words(if first == last { Place::at(first) } else { Place { first, stride, last } });
        let (first, width) = (word(place.first), end(place.first) - word(place.first));
        if !place.stride.is_multiple_of(self.word_size) || width >= MOST_APART {
            return smallvec![words(first, 1, end(place.last))];
        }
        (0..=width).map(|next| words(first + next, word(place.stride), word(place.last).saturating_add(next))).collect()
    }

    /// The node that all reads, or all writes, of a region go through.
    pub fn hub(&mut self, mode: Mode, region: Region) -> Node {
        if let Some(&hub) = self.hubs.get(&(mode, region)) {
            return hub;
        }
        let hub = self.new_node();
        self.hubs.insert((mode, region), hub);
        hub
    }

    /// The node for such an access, unless it would be undefined.
    pub fn access(&mut self, mode: Mode, object: Object, words: Words) -> Option<Node> {
        match mode {
            Mode::Read if object == Object::WORLD => Some(Node::WORLD),
            Mode::Write if object == Object::WORLD => Some(Node::ESCAPED),
            Mode::Read => Some(self.cell(object, words)?.read),
            Mode::Write if self.objects[object].is_writable => Some(self.cell(object, words)?.written),
            Mode::Write => None,
        }
    }

    /// `None` if the words lie outside the object.
    pub fn cell(&mut self, object: Object, Words(mut place): Words) -> Option<Cell> {
        if let Some(count) = self.objects[object].word_count {
            let room = count.checked_sub(place.first)?.checked_sub(1)?;
            place = if room < place.stride { Place::at(place.first) } else { place };
        }
        let words = Words(place);
        Some(self.cells.get(&(object, words)).copied().unwrap_or_else(|| self.new_cell(object, words)))
    }

    fn new_cell(&mut self, object: Object, words: Words) -> Cell {
        let is_single = words.0.exact().is_some();
        let written = self.new_node();
        let cell = Cell { written, read: if is_single { written } else { self.new_node() } };
        self.cells.insert((object, words), cell);

        let contents = &mut self.objects[object];
        let single_words = if is_single { &[][..] } else { &contents.single_words };
        for (_, other) in single_words.iter().chain(&contents.ranges).filter(|other| other.0.0.overlaps(1, words.0, 1))
        {
            self.overlaps.extend([(cell.written, other.read), (other.written, cell.read)]);
        }
        self.overlaps.push((cell.written, cell.read));
        if is_single { &mut contents.single_words } else { &mut contents.ranges }.push((words, cell));
        cell
    }

    /// The nodes that together hold all that is stored in an object.
    pub fn contents(&self, object: Object) -> impl Iterator<Item = Node> {
        let contents = &self.objects[object];
        contents.single_words.iter().chain(&contents.ranges).map(|(_, cell)| cell.written)
    }
}
