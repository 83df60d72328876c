//! Binding times: what is known at specialization time, and which values keep paths apart.
//!
//! [`contexts`] unfolds the calls under the entry into a tree, and [`build`] turns that into one dependence [`graph`]
//! over values and memory. The rules of [`keys`] and then those of [`times`] run on the graph. [`annotate`] makes
//! tables of the result, and [`explain`] gives its reasons.

mod annotate;
mod build;
mod check;
mod contexts;
mod explain;
mod graph;
mod keys;
mod pointers;
mod program;
mod prospects;
mod request;
mod shape;
mod source;
mod times;

pub use check::check;
use cranelift_entity::{EntityRef, EntitySet, PrimaryMap};
pub use explain::{Explanations, Reason, Step};
use pefacts_facts::{BindingTimes, ContextId, Facts, Lookup, PointsTo, SideEffects};
pub use request::{Holder, Names, Request, StaticMember, Subject, resolve, span};
pub use source::{Timing, text_of};

use self::annotate::{Annotator, Variant};
use self::build::Model;
use self::contexts::Contexts;
use self::program::Program;
use self::times::{Outlook, Times};

pub struct Analysis<'a> {
    pub tables: BindingTimes,
    facts: &'a Facts,
    points_to: &'a PointsTo,
    model: Model,
    times: Times,
    /// For each context of the tables, one of the contexts of the graph that it stands for.
    variants: PrimaryMap<ContextId, Variant>,
}

/// `points_to` and `side_effects` must be those of `request.root`.
pub fn analyze<'a>(
    lookup: &Lookup<'a>,
    points_to: &'a PointsTo,
    side_effects: &SideEffects,
    request: &Request,
) -> Analysis<'a> {
    let program = Program::new(lookup, points_to, side_effects, request);
    let contexts = Contexts::new(&program);
    let model = build::model(&program, &contexts);
    let graph = &model.graph;
    let prospects = prospects::prospects(graph);
    let keys = keys::keys(graph, &prospects, &model.forced);
    let times_for = |outlook| times::times(graph, &prospects, &keys, outlook);
    let (times, likely) = rayon::join(|| times_for(Outlook::Certain), || times_for(Outlook::Likely));
    let (tables, variants) = Annotator::new(&program, &contexts, &model, &times, (&prospects, &keys, &likely)).tables();
    Analysis { tables, facts: lookup.facts, points_to, model, times, variants }
}

fn set_of<Member: EntityRef>(members: impl IntoIterator<Item = Member>) -> EntitySet<Member> {
    let mut set = EntitySet::new();
    set.extend(members);
    set
}

/// The rows of a relation of one column.
fn members<Member: EntityRef>(rows: Vec<(Member,)>) -> EntitySet<Member> {
    set_of(rows.into_iter().map(|(member,)| member))
}
