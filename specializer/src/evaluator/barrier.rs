//! Code that the evaluator cannot follow: accesses through unknown pointers, and calls that are not unfolded.

use super::Evaluator;
use crate::Origin;
use crate::effects::Site;
use crate::memory::{EVERYTHING, Identity, ObjectId};

/// Whose code an instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// Its own, or the C library's.
    None,
    /// A residual function, whose stores the evaluator sees for itself.
    Specialized,
    /// Any code of the program, as it is.
    Generic,
    /// Code outside the program, which the user promises does not write static data.
    External,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// What the side effects say that it reads.
    Reads,
    /// What the side effects say that it reads and writes. A callee may also leave for good, or call the entry again, so
    /// it gets to see all stores.
    Writes(Callee),
    /// Other threads may do anything here.
    Everything,
}

impl Evaluator<'_> {
    pub(super) fn origin(&self, object: ObjectId) -> Origin {
        match self.objects[object].identity {
            Identity::Global(global) => Origin::Global(global),
            Identity::Slot { function, slot, .. } => Origin::Slot(function, slot),
            Identity::Heap(_) | Identity::Array { .. } if !self.objects[object].is_persistent => Origin::Allocated,
            Identity::Heap(_) if self.statics.promised.contains_key(&object) => Origin::StaticData,
            Identity::Live(_) => Origin::StaticData,
            _ => Origin::Unknown,
        }
    }

    pub(super) fn may_write_origin(&self, site: Site, origin: Origin) -> bool {
        self.statics.distrusts_effects || self.effects.may_write(site, origin)
    }

    pub(super) fn origins(&self, object: ObjectId) -> impl Iterator<Item = Origin> {
        let also = (self.statics.promised.contains_key(&object) || self.may_be_live_data(object))
            .then_some(Origin::StaticData);
        std::iter::once(self.origin(object)).chain(also)
    }

    pub(super) fn may_touch(&self, site: Site, object: ObjectId) -> bool {
        self.statics.distrusts_effects || self.origins(object).any(|origin| self.effects.may_touch(site, origin))
    }

    /// Stores what the instruction may look at, and forgets what it may change. Call this just before emitting it.
    pub(super) fn synchronize(&mut self, site: Site, reach: Reach) {
        self.flush_for(site, reach);
        self.forget_after(site, reach);
    }

    pub(super) fn flush_for(&mut self, site: Site, reach: Reach) {
        match reach {
            Reach::Reads | Reach::Writes(Callee::None) => {
                self.flush_where(|this, object| !this.is_private(&this.memory, object) && this.may_touch(site, object));
            }
            Reach::Writes(_) | Reach::Everything => self.flush_shared(),
        }
    }

    /// Stores all that other code can see.
    pub(super) fn flush_shared(&mut self) {
        self.flush_where(|this, object| this.objects[object].is_persistent || this.memory.has_escaped(object));
    }

    fn flush_where(&mut self, is_due: impl Fn(&Self, ObjectId) -> bool) {
        // Storing a pointer lets its target escape, which may then be due too.
        for round in 0.. {
            if self.gives_up_on_chain(round) {
                return;
            }
            self.steps += self.memory.objects.len() as u64 / 16;
            let pending = self.memory.objects.iter().filter(|(_, contents)| contents.cells.may_be_pending());
            let due: Vec<ObjectId> =
                pending.map(|(&object, _)| object).filter(|&object| is_due(self, object)).collect();
            if due.is_empty() {
                return;
            }
            due.into_iter().for_each(|object| self.flush(object, EVERYTHING));
        }
    }

    /// Each link of a chain of objects takes a round to store, which a pass that is void anyway can spare itself.
    pub(super) fn gives_up_on_chain(&mut self, rounds: usize) -> bool {
        const LONGEST_CHAIN: usize = 64;
        if rounds > LONGEST_CHAIN && self.lessons.is_pass_void && self.silent.is_none() {
            self.abandon();
        }
        self.is_abandoned && self.silent.is_none()
    }

    pub(super) fn forget_after(&mut self, site: Site, reach: Reach) {
        let callee = match reach {
            Reach::Reads => return,
            Reach::Writes(callee) => callee,
            Reach::Everything => Callee::Generic,
        };
        if callee != Callee::Specialized {
            let known = self.unknown_writes.entry(site).or_insert(callee);
            *known = if *known == callee { callee } else { Callee::Generic };
        }
        let is_changed = |&object: &ObjectId| match self.is_private(&self.memory, object) {
            true => self.objects[object].is_persistent && callee != Callee::None,
            false => {
                reach == Reach::Everything || self.origins(object).any(|origin| self.may_write_origin(site, origin))
            }
        };
        let remembered = self.memory.objects.iter().filter(|(_, contents)| contents.cells.len() > 0);
        let changed: Vec<ObjectId> = remembered.map(|(&object, _)| object).filter(is_changed).collect();
        for object in changed {
            if self.objects[object].is_persistent {
                if self.request.is_traced && self.cells(object) != Some(&self.statics.fixed[object]) {
                    self.trace_barrier(object);
                }
                self.memory.objects.remove(&object);
            } else {
                self.forget(object, EVERYTHING);
            }
        }
    }
}
