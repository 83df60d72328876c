//! What each object stands for.

use cranelift_entity::{EntityRef, PrimaryMap};
use pefacts_facts::{Facts, FunctionId, Place, ValueId};
use rustc_hash::FxHashMap;

use super::graph::Graph;
use super::solver::Phase;
use super::template::Referent;
use crate::sets::Object;

/// Objects with equal origins are exported as one, as are the slots of a wrapper's instances.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    pub referent: Referent,
    /// [`Phase::Inside`] for all but stack and heap memory.
    pub phase: Phase,
    pub wrapper_call: Option<ValueId>,
}

impl From<Referent> for Origin {
    fn from(referent: Referent) -> Origin {
        Origin { referent, phase: Phase::Inside, wrapper_call: None }
    }
}

pub struct Catalog<'a> {
    facts: &'a Facts,
    pub origins: PrimaryMap<Object, Origin>,
    /// The objects that all instances share.
    shared: FxHashMap<Referent, Object>,
}

impl<'a> Catalog<'a> {
    pub fn new(facts: &'a Facts) -> Catalog<'a> {
        let first = [Referent::World, Referent::Strings];
        let shared = first.iter().enumerate().map(|(index, referent)| (referent.clone(), Object::new(index))).collect();
        Catalog { facts, origins: first.into_iter().map(Origin::from).collect(), shared }
    }

    pub fn find(&self, referent: &Referent) -> Option<Object> {
        self.shared.get(referent).copied()
    }

    pub fn shared(&mut self, graph: &mut Graph, referent: &Referent) -> Object {
        if let Some(object) = self.find(referent) {
            return object;
        }
        let object = self.add(graph, referent.clone().into());
        self.shared.insert(referent.clone(), object);
        object
    }

    pub fn add(&mut self, graph: &mut Graph, origin: Origin) -> Object {
        let object = graph.new_object(origin.referent.size(self.facts), origin.referent.is_writable(self.facts));
        self.origins.push(origin);
        object
    }
}

impl Referent {
    /// Whether each instance has an object of its own for it.
    pub fn is_made_by_calls(&self) -> bool {
        self.is_on_stack() || matches!(self, Referent::Heap(_))
    }

    pub fn is_on_stack(&self) -> bool {
        matches!(self, Referent::Slot(_) | Referent::Stack(_) | Referent::Varargs(_))
    }

    /// The function whose calls make and end it.
    pub fn frame_owner(&self, facts: &Facts) -> Option<FunctionId> {
        match *self {
            Referent::Slot(slot) => Some(facts[slot].function),
            Referent::Stack(site) => Some(facts.function_of(site)),
            Referent::Varargs(function) => Some(function),
            _ => None,
        }
    }

    pub fn size(&self, facts: &Facts) -> Option<u64> {
        match *self {
            // A declaration may give an array fewer elements than its definition does.
            Referent::Global(global) => facts[global].size.filter(|&size| size > 0 && facts[global].is_defined),
            Referent::Slot(slot) => facts[facts[slot].ty].size,
            Referent::Varargs(_) | Referent::Library(_) => Some(facts.pointer_size().into()),
            Referent::Function(_) | Referent::Strings => Some(0),
            _ => None,
        }
    }

    pub fn is_writable(&self, facts: &Facts) -> bool {
        match *self {
            Referent::Global(global) => !facts[global].is_read_only,
            Referent::Function(_) | Referent::Strings => false,
            _ => true,
        }
    }

    /// Where its own address points. Some objects have no parts that are worth telling apart.
    pub fn start(&self) -> Place {
        use Referent::*;
        match self {
            World | Strings | Function(_) | Varargs(_) | Library(_) | StaticData(_, None) => Place::ANYWHERE,
            _ => Place::START,
        }
    }
}
