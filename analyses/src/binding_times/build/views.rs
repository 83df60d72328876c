//! The names under which an access may touch static data, for [`super::overlaps`].

use pefacts_facts::{ContextId, ValueId};

use super::Builder;
use super::accesses::{Bytes, Extent, Object, Read, Targets};
use super::overlaps::{MOST_FOLLOWED, Overwriter, StaticAccess, Views};
use super::regions::Region;
use super::versions::Task;
use crate::binding_times::explain::Cause;
use crate::binding_times::graph::{Kind, Node, OVERLAP};
use crate::binding_times::pointers::{Base, is_static_member};

#[derive(Clone, Copy)]
pub(super) struct Access {
    pub context: ContextId,
    pub instruction: ValueId,
    pub address: ValueId,
    pub extent: Extent,
}

impl Builder<'_> {
    /// Whether it is of a static member that lies in a dynamic object: `--static k->width`.
    pub(super) fn is_member_on_way(&self, access: Access) -> bool {
        let pointer = self.contexts[access.context].pointers[access.address];
        let bytes = access.extent.at(pointer.place(), pointer.range);
        matches!(pointer.base, Base::Way(..)) && is_static_member(self.program, pointer.base, bytes.place, bytes.size)
    }

    pub(super) fn note_written_views(&mut self, access: Access, targets: &Targets) {
        let (program, base) = (self.program, self.contexts[access.context].pointers[access.address].base);
        let is_unknown = targets.elsewhere.is_some() && matches!(base, Base::Any | Base::Among(_));
        let mut views = self.views(access, targets, is_unknown && self.strays.has_member_data);
        if targets.elsewhere == Some(Cause::VagueAddress) {
            let written = program.writes_of(access.instruction);
            let globals = self.strays.globals.iter().filter(|&&global| program.effects.contains(written, global));
            views.extend(globals.map(|&global| self.overlaps.global_view(global, Bytes::ALL, true)));
        }
        for view in views {
            if !self.overlaps.is_written(&view) {
                let source = self.add_part(Kind::Source(Cause::Overlap), access.context, access.instruction);
                self.overlaps.add_write(view, source);
            }
        }
    }

    /// What a read may find that was written under another name, each with the region in which it would.
    pub(super) fn overwriters(&mut self, read: Read, targets: &Targets, tasks: &mut Vec<Task>) -> Vec<(Node, Region)> {
        let Read { context, instruction, operand, extent, load } = read;
        let access =
            Access { context, instruction, address: self.program.lookup.operand(instruction, operand), extent };
        let mut found = Vec::new();
        for view in self.views(access, targets, false) {
            let writes = self.overlaps.overwriters(&view);
            let cell = |&(_, part): &Overwriter| part.map(Object::Part).filter(|&cell| self.is_single(cell));
            let cells: Option<Vec<Object>> = writes.iter().map(cell).collect();
            let Some(cells) = cells.filter(|cells| cells.len() <= MOST_FOLLOWED) else {
                let unfollowed = writes.iter().find(|write| cell(write).is_none()).unwrap_or(&writes[0]);
                found.push((unfollowed.0, view.region()));
                continue;
            };
            // `m->code[m->pc]` is known wherever `m->pc` is, even if the one lies in the other.
            for (cell, (source, _)) in cells.into_iter().zip(writes) {
                let (write, nest) = (self.model.graph.nodes[source], self.model.graph.nest(load));
                let version = self.contents(cell, Bytes::ALL, read, tasks);
                let written = self.add_node(Kind::Copy, write.context, write.site, nest);
                self.add_edge(version, written, OVERLAP);
                found.push((written, view.region()));
            }
        }
        found
    }

    fn views(&self, access: Access, targets: &Targets, is_stray: bool) -> Views {
        let pointer = self.contexts[access.context].pointers[access.address];
        let of_static_data = (targets.is_static || is_stray || self.is_member_on_way(access)).then(|| StaticAccess {
            objects: &targets.static_data,
            part: self.part(pointer, access.extent),
            is_followed: targets.is_static,
            address: access.address,
            is_indexed: pointer.is_indexed || pointer.offset.is_none(),
        });
        self.overlaps.views(&targets.globals, of_static_data)
    }
}
