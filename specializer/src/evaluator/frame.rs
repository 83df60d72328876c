//! One activation of a source function, and what is worked out once for each function.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::rc::Rc;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use pefacts_ir::flow::{self, LoopNest};
use pefacts_ir::{Block, Body, Edge, FunctionId, Op, Program, Terminator, TypeId, Value};
use rustc_hash::FxBuildHasher;

use super::Evaluator;
use super::generic::reason_to_stay_generic;
use super::guesses::first_loads;
use super::key::KeyPart;
use super::landing::{Landing, landing};
use crate::datum::{Address, Datum};
use crate::memory::{Cell, Cells, Content, Identity, Memory, Object, ObjectId};
use crate::residual::label_number;
use crate::strategy::{Context, Keying, Plan};

pub struct Shape {
    pub nest: LoopNest,
    /// The values that a path carries into each block: its parameters, then those that are live there.
    pub carried: SecondaryMap<Block, Vec<Value>>,
    /// Values that are tested as soon as they are merged. Keeping their paths apart only threads a jump.
    pub tested: EntitySet<Value>,
    /// Values that are returned as soon as they are merged.
    pub returned: EntitySet<Value>,
    /// The header of the innermost loop that computes each value.
    pub loop_of: SecondaryMap<Value, Option<Block>>,
    /// The loads that each turn of a loop starts with.
    pub first_loads: SecondaryMap<Block, Vec<Value>>,
    /// Set if it is only ever called as it is.
    pub reason_to_stay_generic: Option<&'static str>,
    /// Set if it calls `setjmp`, and so needs a residual function to itself.
    pub landing: Option<Landing>,
    /// It calls `alloca`, whose memory would outlive an unfolded call.
    pub grows_stack: bool,
}

impl Shape {
    fn new(program: &Program, function: FunctionId, body: &Body) -> Shape {
        let predecessors = flow::predecessors(body);
        let nest = LoopNest::new(body, &predecessors);
        let mut carried = flow::live_values(body, &predecessors);
        let (mut tested, mut returned) = (EntitySet::new(), EntitySet::new());
        let mut loop_of = SecondaryMap::new();
        for &block in nest.order.iter().rev() {
            let data = &body.blocks[block];
            data.parameters.iter().chain(&data.instructions).for_each(|&value| loop_of[value] = nest.innermost[block]);
            carried[block].splice(..0, data.parameters.iter().copied());
            let passed_on = |value: Value, to: &mut EntitySet<Value>| {
                to.extend(immediate_source(body, block, value).filter(|_| nest.loops[block].is_none()));
            };
            match &data.terminator {
                Terminator::Branch { condition, .. } => passed_on(*condition, &mut tested),
                Terminator::Return(Some(value)) => passed_on(*value, &mut returned),
                Terminator::Jump(edge) => {
                    for (&argument, &parameter) in edge.arguments.iter().zip(&body.blocks[edge.target].parameters) {
                        [&mut tested, &mut returned]
                            .into_iter()
                            .filter(|set| set.contains(parameter))
                            .for_each(|set| passed_on(argument, set));
                    }
                }
                _ => {}
            }
        }
        Shape {
            first_loads: first_loads(body, &nest, |block| predecessors[block].len() > 1),
            nest,
            carried,
            tested,
            returned,
            loop_of,
            reason_to_stay_generic: reason_to_stay_generic(program, function),
            landing: landing(program, body),
            grows_stack: body
                .instructions()
                .any(|it| matches!(body.op(it), Op::StackAllocate { is_scoped: false, .. })),
        }
    }
}

/// The parameter of `block`, or its last call, if the block computes `value` from it and does little else.
fn immediate_source(body: &Body, block: Block, mut value: Value) -> Option<Value> {
    const MOST_OTHER_INSTRUCTIONS: usize = 5;
    let mut others = 0;
    for &instruction in body.blocks[block].instructions.iter().rev() {
        match *body.op(instruction) {
            Op::Call(_) => return (instruction == value).then_some(value),
            _ if instruction != value && others < MOST_OTHER_INSTRUCTIONS => others += 1,
            _ if instruction != value => return None,
            Op::Move(operand) | Op::Convert(operand) | Op::Unary(_, operand) => value = operand,
            Op::Compare(_, operand, other) if body.op(other).is_floating() => value = operand,
            _ => return None,
        }
    }
    body.blocks[block].parameters.contains(&value).then_some(value)
}

/// A path that waits at the start of a source block, or that has returned.
#[derive(Clone)]
pub struct Arrival {
    /// The residual block that it continues.
    pub block: Block,
    pub memory: Memory,
    /// What it carries into the source block, or else the result, if there is one.
    pub values: Vec<Datum>,
}

/// Where the paths of an activation wait.
#[derive(Clone, Default)]
pub struct Waiting {
    /// By the position of their block in the loop nest's order.
    pub at: BTreeMap<usize, Vec<Arrival>>,
    pub returned: Vec<Arrival>,
}

pub struct Frame<'a> {
    pub function: FunctionId,
    pub body: &'a Body,
    pub shape: Rc<Shape>,
    pub context: Context,
    pub plan: Rc<Plan>,
    /// The values of the path that is being evaluated, by their index.
    pub values: Vec<Datum>,
    pub slots: Vec<ObjectId>,
    /// Its other objects.
    pub locals: Vec<ObjectId>,
    /// The object that holds the unnamed arguments of an unfolded call.
    pub unnamed_arguments: Option<ObjectId>,
    /// How many activations of the same function lie below it.
    pub depth: u32,
    /// Names the chain of calls that led here.
    pub chain: u64,
    /// Names the chain of calls and loop copies that led here.
    pub place: u64,
    /// The caller tests the result at once.
    pub is_result_tested: bool,
    pub waiting: Waiting,
}

impl Frame<'_> {
    pub fn set(&mut self, value: Value, datum: Datum) {
        self.values[value.index()] = datum;
    }

    pub fn is_tested(&self, value: Value) -> bool {
        self.shape.tested.contains(value) || self.is_result_tested && self.shape.returned.contains(value)
    }
}

/// A name for a point of the evaluation that is the same whenever it is reached again. Such names only select what was
/// learned there, so a collision costs precision, not correctness.
pub fn extend_name(name: u64, step: impl Hash) -> u64 {
    FxBuildHasher.hash_one((name, step))
}

impl<'a> Evaluator<'a> {
    pub(super) fn body(&self, function: FunctionId) -> &'a Body {
        self.program.functions[function].body.as_ref().expect("only a function with a body is evaluated")
    }

    pub(super) fn shape(&mut self, function: FunctionId) -> Rc<Shape> {
        let (program, body) = (self.program, self.body(function));
        self.shapes[function].get_or_insert_with(|| Rc::new(Shape::new(program, function, body))).clone()
    }

    /// The strategy's plan, with the user's overrides. The static expressions run without one.
    pub(super) fn plan(&mut self, context: Context, function: FunctionId) -> Rc<Plan> {
        let (body, request, strategy, is_setting_up) =
            (self.body(function), self.request, self.strategy, self.is_setting_up);
        let found = &self.lessons.found_keys;
        let make = || {
            if is_setting_up {
                return Rc::default();
            }
            let mut plan = strategy.plan(context, function, body);
            let is_among = |value: Value, variables: &[_]| {
                body.values[value].variable.is_some_and(|variable| variables.contains(&(function, variable)))
            };
            body.values
                .keys()
                .filter(|&it| is_among(it, &request.key_variables) || found.contains(&KeyPart::of(function, body, it)))
                .for_each(|it| plan.keys[it] = Keying::Always);
            plan.forgotten.extend(body.values.keys().filter(|&value| is_among(value, &request.dynamic_variables)));
            Rc::new(plan)
        };
        self.plans.entry((context, function)).or_insert_with(make).clone()
    }

    /// Starts an activation, whose slots hold nothing yet. [`Evaluator::leave`] must end it.
    pub(super) fn enter(&mut self, function: FunctionId, context: Context) -> Frame<'a> {
        let body = self.body(function);
        let depth = self.depths[function];
        self.depths[function] += 1;
        self.evaluated.insert(function);
        let slots = body.slots.iter().map(|(slot, data)| {
            let size = self.types.size(data.ty).unwrap_or(0);
            let identity = Identity::Slot { function, slot, depth };
            let object = self.objects.find(identity).unwrap_or_else(|| {
                let mut object = Object { align: data.align, ..Object::new(identity, size, Some(data.ty)) };
                object.is_untracked |=
                    data.variable.is_some_and(|it| self.request.dynamic_variables.contains(&(function, it)));
                self.objects.define(object)
            });
            self.tables.remove(&object);
            self.create_undefined(object);
            object
        });
        let slots = slots.collect();
        let values = self.spare_values[function].pop().unwrap_or_else(|| {
            self.steps += body.values.len() as u64;
            vec![Datum::Undefined; body.values.len()]
        });
        Frame {
            function,
            body,
            shape: self.shape(function),
            context,
            plan: self.plan(context, function),
            values,
            slots,
            locals: Vec::new(),
            unnamed_arguments: None,
            depth,
            chain: 0,
            place: 0,
            is_result_tested: false,
            waiting: Waiting::default(),
        }
    }

    pub(super) fn leave(&mut self, frame: Frame) {
        self.depths[frame.function] -= 1;
        self.spare_values[frame.function].push(frame.values);
    }

    /// Ends the lives of the frame's objects on the current path.
    pub(super) fn destroy_locals(&mut self, frame: &Frame) {
        for &object in frame.slots.iter().chain(&frame.locals) {
            self.memory.destroy(object);
        }
    }

    pub(super) fn create_undefined(&mut self, object: ObjectId) {
        let size = if self.objects[object].is_untracked { 0 } else { self.objects[object].size };
        self.memory.create(object, Cells::of(Cell::pending(size, Content::Undefined)));
    }

    pub(super) fn get(&self, frame: &Frame, value: Value) -> Datum {
        match *frame.body.op(value) {
            Op::Constant(bits) => Datum::Bits(bits),
            Op::Undefined => Datum::Undefined,
            Op::SlotAddress(slot) => Datum::Address(Address::of(frame.slots[slot.index()])),
            Op::GlobalAddress(global) => Datum::Address(Address::of(ObjectId::of_global(global))),
            Op::FunctionAddress(function) => Datum::Function(function),
            Op::LabelAddress(block) => Datum::Bits(label_number(block)),
            _ => frame.values[value.index()],
        }
    }

    /// Gives a source value its datum, as far as the plan lets it be known.
    pub(super) fn assign(&mut self, frame: &mut Frame, value: Value, mut datum: Datum) {
        let ty = frame.body.ty(value);
        if datum.is_known() && frame.plan.forgotten.contains(value) && !self.is_setting_up {
            datum = self.blur(datum, ty);
        }
        if let Datum::Residual(residual) | Datum::Inside { value: residual, .. } = datum
            && let Some(variable) = frame.body.values[value].variable
            && self.out.body.values[residual].variable.is_none()
            && self.types.canonical(self.out.body.ty(residual)) == self.types.canonical(ty)
        {
            let variable = self.out.variable(frame.function, frame.body, variable);
            self.out.name(residual, variable);
        }
        if let Datum::Address(Address { object, offset: 0, .. }) = datum
            && let Some(pointee) = self.objects[object].is_heap().then(|| self.types.pointee(ty)).flatten()
        {
            self.note_heap_type(object, pointee);
        }
        self.trace_value(value, datum);
        frame.set(value, datum);
    }

    pub(super) fn bind(&mut self, frame: &mut Frame, values: &[Value], data: &[Datum]) {
        for (&value, &datum) in values.iter().zip(data) {
            self.assign(frame, value, datum);
        }
    }

    /// Parks the current path.
    pub(super) fn suspend(&mut self, values: Vec<Datum>) -> Arrival {
        Arrival { block: self.out.block, memory: std::mem::take(&mut self.memory), values }
    }

    /// Makes this the current path, and returns its values.
    pub(super) fn resume(&mut self, arrival: Arrival) -> Vec<Datum> {
        (self.out.block, self.memory) = (arrival.block, arrival.memory);
        arrival.values
    }

    /// Parks the current path at the end of `edge`.
    pub(super) fn send(&mut self, frame: &mut Frame, edge: &Edge) {
        let live = &frame.shape.carried[edge.target][edge.arguments.len()..];
        let values = edge.arguments.iter().chain(live).map(|&value| self.get(frame, value)).collect();
        let arrival = self.suspend(values);
        frame.waiting.at.entry(frame.shape.nest.position[edge.target]).or_default().push(arrival);
    }

    pub(super) fn result_type(&self, function: FunctionId) -> TypeId {
        let signature = self.types.signature(self.program.functions[function].symbol.ty);
        signature.map_or(TypeId::VOID, |signature| self.types.unqualified(signature.result))
    }
}
