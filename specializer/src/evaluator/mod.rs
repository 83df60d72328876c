//! The one evaluator: an abstract interpreter over the IR that leaves behind what it cannot do itself.
//!
//! It starts from the boldest guesses: that nothing writes the static data, that no allocation is needed, that every
//! call can be unfolded. A guess that fails becomes a [`Lesson`](Lessons), and the entry is evaluated again. Only a pass
//! that learns nothing new makes the residual.

mod access;
mod address;
mod aggregate;
mod arithmetic;
mod barrier;
mod call;
mod carried;
mod control;
mod dispatch;
mod door;
mod entry;
mod flush;
mod frame;
mod frozen;
mod generic;
mod guesses;
mod heap;
mod join;
mod key;
mod landing;
mod lessons;
mod library;
mod lift;
mod lifted;
mod live;
mod loops;
mod pattern;
mod recovery;
mod runaway;
mod setup;
mod silent;
mod statics;
mod step;
mod tables;
mod trace;
mod variadic;
mod variant;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use cranelift_entity::{EntitySet, SecondaryMap};
pub use entry::evaluate;
pub use generic::must_stay_generic;
use pefacts_ir::libc::Library;
use pefacts_ir::{FunctionId, GlobalId, Program, Types};
use rustc_hash::{FxHashMap, FxHashSet};

use self::aggregate::Snapshot;
use self::barrier::Callee;
use self::call::{Activation, Unfoldings};
use self::frame::Shape;
use self::frozen::Frozen;
use self::lessons::Lessons;
use self::recovery::Saved;
use self::statics::Statics;
use self::trace::Trace;
use self::variant::Variants;
use crate::datum::Datum;
use crate::effects::Site;
use crate::memory::{Memory, ObjectId, Objects};
use crate::residual::{Additions, Builder};
use crate::strategy::{Context, Plan};
use crate::{Assumption, Effects, Request, Strategy};

struct Evaluator<'a> {
    program: &'a Program,
    types: &'a Types,
    library: &'a Library,
    request: &'a Request,
    strategy: &'a dyn Strategy,
    effects: &'a Effects<'a>,
    /// The entry is `main`, and the program never sets a locale.
    keeps_c_locale: bool,
    /// The program uses the floating-point environment.
    changes_rounding: bool,
    /// The entry is `main`, and nothing looks at the program's memory once it ends.
    ends_unobserved: bool,

    // What lasts from pass to pass.
    objects: Objects,
    statics: Statics,
    lessons: Lessons,
    live: Option<live::Live>,
    shapes: SecondaryMap<FunctionId, Option<Rc<Shape>>>,
    plans: FxHashMap<(Context, FunctionId), Rc<Plan>>,
    spare_values: SecondaryMap<FunctionId, Vec<Vec<Datum>>>,
    /// The functions that have been entered. Their labels are numbers, also in their generic copies.
    evaluated: EntitySet<FunctionId>,
    /// The steps taken in stretches that make no code.
    static_steps: u64,
    /// Too many passes have been made, so this one guesses nothing.
    is_cautious: bool,

    // The current path.
    out: Builder,
    memory: Memory,
    /// The unfolded calls within the current residual function.
    stack: Vec<Activation>,
    depths: SecondaryMap<FunctionId, u32>,
    /// Set within a stretch that must make no code, to the name of its place.
    silent: Option<u64>,
    is_setting_up: bool,
    /// It has lost the key that the others are specialized to, so what else it knows is not worth copies.
    is_keyless: bool,
    /// The current copy of a loop has read beyond the end of static data, so it is on a path that never runs.
    has_strayed: bool,
    splits_left: u32,
    /// Within the innermost loop that is being evaluated.
    largest_unrolled: Option<loops::Unrolled>,
    trace: Trace,
    clues: dispatch::Clues,
    /// What the residual functions that are being made take as static, beyond the persistent objects.
    frozen: Option<Rc<Frozen>>,

    // The current pass.
    additions: Additions,
    variants: Variants,
    snapshots: Vec<Snapshot>,
    unfoldings: Unfoldings,
    /// The global that stands for each persistent heap object that the residual needs.
    lifted: BTreeMap<ObjectId, GlobalId>,
    /// The same for each frozen object.
    frozen_copies: FxHashMap<(ObjectId, Rc<Frozen>), GlobalId>,
    frozen_sets: Vec<Rc<Frozen>>,
    /// Whether a constant stands for one of the entry's own objects, once that is decided.
    tables: FxHashMap<ObjectId, Option<GlobalId>>,
    carried: carried::Carried,
    /// The instructions that write through pointers that the evaluator lost track of.
    unknown_writes: BTreeMap<Site, Callee>,
    /// The functions that the residual calls as they are, or takes the address of.
    generic_uses: BTreeSet<FunctionId>,
    /// The functions with a `goto *` that stays in the residual.
    computed_gotos: BTreeSet<FunctionId>,
    /// The objects whose address is compared with one that the evaluator cannot place.
    compared: BTreeSet<ObjectId>,
    /// The pairs of persistent objects that a comparison was decided on.
    told_apart: BTreeSet<(ObjectId, ObjectId)>,
    /// The static files that have been opened.
    files_read: BTreeSet<usize>,
    /// The known values that have been stored, and may be loaded back as keys.
    saved: BTreeSet<Saved>,
    /// The members of structs in which a pointer into static data has been stored.
    static_members: FxHashSet<guesses::Member>,
    /// The cells that loads were folded from, within the loops that are being unrolled.
    reads: Vec<(ObjectId, u64)>,
    /// How long that list may grow. A silent stretch adds only a sample.
    most_reads: usize,
    /// For each object, the last silent stretch that wrote it.
    silent_writers: SecondaryMap<ObjectId, Option<u64>>,
    assumptions: BTreeSet<Assumption>,
    /// For each finished residual function.
    traces: BTreeMap<FunctionId, Vec<crate::ExploredContext>>,
    allocations: u32,
    dynamic_branches: u64,
    /// Branches decided and library calls run: what specializing has gained.
    folds: u64,
    steps: u64,
    /// The pass has learned something that makes the rest of it pointless.
    is_abandoned: bool,
}

impl Evaluator<'_> {
    /// Past the budget, nothing more is unrolled or unfolded.
    fn is_exhausted(&self) -> bool {
        self.is_cautious || self.steps > self.request.budgets.steps
    }
}
