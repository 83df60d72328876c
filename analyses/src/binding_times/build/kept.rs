//! Which stores the residual must still make.

use pefacts_facts::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::accesses::{Bytes, Memory, Object, is_made_by_entry};
use crate::binding_times::graph::Node;
use crate::binding_times::program::Program;

impl Memory {
    /// For each instruction that writes followed memory, whether that is needed at run time: it outlives the entry,
    /// or dynamic code may touch it.
    pub fn kept_writes(
        &self,
        program: &Program,
        is_dynamic: impl Fn(Node) -> bool,
    ) -> FxHashMap<(ContextId, ValueId), bool> {
        let vague: FxHashSet<EffectSetId> =
            self.vague_touches.iter().filter(|&&(_, node)| is_dynamic(node)).map(|&(set, _)| set).collect();
        let mut needed: FxHashMap<Object, FxHashSet<Bytes>> = FxHashMap::default();
        for &(object, bytes, _) in self.touches.iter().filter(|&&(.., node)| is_dynamic(node)) {
            needed.entry(object).or_default().insert(bytes);
        }
        let mut is_exposed: FxHashMap<ObjectId, bool> = FxHashMap::default();
        let mut kept = FxHashMap::default();
        for (&object, writes) in &self.writes {
            let is_private = is_made_by_entry(program, object)
                && object.id(program).is_none_or(|id| {
                    !*is_exposed.entry(id).or_insert_with(|| {
                        let is_shared = program.effects.shared_objects.binary_search(&SharedObjectRow { object: id });
                        is_shared.is_ok() || vague.iter().any(|&set| program.effects.contains(Some(set), id))
                    })
                });
            for write in writes {
                let is_needed = || needed.get(&object).is_some_and(|it| it.iter().any(|it| it.overlaps(write.bytes)));
                *kept.entry((write.point.context, write.instruction)).or_default() |= !is_private || is_needed();
            }
        }
        kept
    }
}
