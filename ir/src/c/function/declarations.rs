//! Where to declare each variable: in the innermost list of statements that holds all its mentions, before the first.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::locals::{Local, Locals};
use super::statement::Statement;

/// A list of statements. Lists are numbered in the order in which they start.
pub type List = usize;

#[derive(Clone, Copy)]
struct Extent {
    list: List,
    first: usize,
    last: usize,
    /// The first mention is a statement of that list which assigns the variable.
    is_initialized: bool,
}

#[derive(Default)]
pub struct Declarations {
    /// Each list's depth, and the list and the position of the statement that holds it.
    lists: Vec<(usize, List, usize)>,
    extents: SecondaryMap<Local, Option<Extent>>,
    label_points: Vec<u32>,
    /// The variables to declare before each statement.
    pub before: FxHashMap<(List, usize), Vec<Local>>,
    /// The variable that each assignment declares, and the position of the last statement that mentions it.
    pub within: FxHashMap<(List, usize), (Local, usize)>,
}

impl Declarations {
    pub fn new(locals: &Locals, statements: &[Statement]) -> Declarations {
        let mut found = Declarations::default();
        found.visit(locals, statements, (0, 0, 0));
        found.label_points.sort_unstable();
        for (local, data) in
            locals.all.iter().filter(|&(it, data)| !data.is_parameter && Some(it) != locals.cleanup_list)
        {
            let Some(extent) = found.extents[local] else { continue };
            // A `goto` may leave any inner scope and come back, and an address may outlast it.
            let is_long_lived = data.is_slot || data.lifetime.holds_any(&found.label_points);
            let can_wait = extent.list == 0 && extent.is_initialized && locals.cleanup_list.is_none();
            if data.needs_zero || is_long_lived && !can_wait {
                found.before.entry((0, 0)).or_default().push(local);
            } else if extent.is_initialized {
                found.within.insert((extent.list, extent.first), (local, extent.last));
            } else {
                found.before.entry((extent.list, extent.first)).or_default().push(local);
            }
        }
        // It comes last, so that the other slots are alive when its cleanups run.
        if let Some(list) = locals.cleanup_list {
            found.before.entry((0, 0)).or_default().push(list);
        }
        found
    }

    fn visit(&mut self, locals: &Locals, statements: &[Statement], place: (usize, List, usize)) {
        let list = self.lists.len();
        self.lists.push(place);
        for (position, statement) in statements.iter().enumerate() {
            let initialized = if let Statement::Line(line) = statement { line.initializes() } else { None };
            if let Statement::Label(block) = *statement {
                self.label_points.push(locals.extents[block].0);
            }
            for local in statement.mentions() {
                self.mention(
                    local,
                    Extent { list, first: position, last: position, is_initialized: initialized == Some(local) },
                );
            }
            for inner in statement.lists() {
                self.visit(locals, inner, (place.0 + 1, list, position));
            }
        }
    }

    fn mention(&mut self, local: Local, mut new: Extent) {
        let mut old = self.extents[local].unwrap_or(new);
        while old.list != new.list {
            let deeper = if self.lists[old.list].0 >= self.lists[new.list].0 { &mut old } else { &mut new };
            let (_, list, position) = self.lists[deeper.list];
            *deeper = Extent { list, first: position, last: position, is_initialized: false };
        }
        self.extents[local] = Some(Extent { last: new.last, ..old });
    }
}
