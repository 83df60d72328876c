//! Which functions an indirect call can mean, judging by types.
//!
//! Calling a function by another type is undefined, yet real code does it. To do so it must convert the function's
//! address, and those conversions are in the facts.

use cranelift_entity::SecondaryMap;
use pefacts_facts::{
    FieldRow, FunctionId, FunctionRow, Lookup, Name, Op, Terminator, TypeId, TypeKind, ValueId, rows_of,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::sorted;
use super::template::{Argument, Call, Timing, is_aggregate};
use crate::sets::Interner;

/// How many nested structs and arrays of one struct are compared by their parts, and how long such an array may be.
const MOST_OPENED: u64 = 64;

/// What the address of a function is held as.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Form {
    /// Just this function's.
    Function(FunctionId),
    /// A pointer to the first function type that is spelled like this one. Units may differ in whether a struct that
    /// the type mentions is complete.
    Typed(TypeId),
    /// An integer, or a pointer to data.
    Untyped,
}

/// Where in a struct the address of a function lies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Position {
    /// After members of this layout.
    After(usize),
    Any,
}

/// How far a function's type may differ from that of a call. The less plainly the program says that it means the
/// one as the other, the more alike they must be.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Tolerance {
    /// The parameters and the result have the same shapes.
    SameShape,
    /// The function may also ignore the last arguments, and the call or the function the result.
    Prefix,
    /// Each parameter gets an argument in the kind of register that it expects.
    Registers,
}

/// What a type is to the machine.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Shape {
    Void,
    /// A pointer, or an integer that is at least as wide.
    Word,
    Narrow,
    Float,
    Record(Option<u64>),
}

/// All that decides which functions a call matches: its type, and the shapes of its result and its arguments.
#[derive(PartialEq, Eq, Hash)]
pub struct CallForm(Option<(Form, Option<Shape>)>, Vec<Option<Shape>>);

pub struct Signatures<'a> {
    lookup: &'a Lookup<'a>,
    /// For a function type, or a pointer to one, the first function type that is spelled alike.
    spellings: SecondaryMap<TypeId, Option<TypeId>>,
    /// By `(from, to)`, where some conversions lead from the one form to the other.
    tolerances: FxHashMap<(Form, Form), Tolerance>,
    /// The forms that `tolerances` leads from, by the form that it leads to.
    sources: FxHashMap<Form, Vec<Form>>,
    /// Sorted. These two are joined on demand, since thousands of forms may share a position.
    stored: Vec<(Position, Form)>,
    loaded: FxHashMap<Form, Vec<Position>>,
    /// By the form of their own type.
    functions: FxHashMap<Form, Vec<FunctionId>>,
}

#[derive(Default)]
struct Found {
    casts: FxHashSet<(Form, Form)>,
    puns: FxHashSet<(Form, Form)>,
    members: FxHashSet<(usize, Form)>,
    slots: FxHashSet<(Form,)>,
}

ascent::ascent! {
    struct Conversions;
    /// `(from, to)`: the program converts an address from the one form to the other.
    relation cast(Form, Form);
    /// `(from, to)`: a union holds both forms.
    relation pun(Form, Form);
    /// `(layout, form)`: a struct holds this form after members of this layout.
    relation member(usize, Form);
    /// The program finds a pointer of this form in a record or an array by a cast.
    relation slot(Form);
    /// `(from, to, tolerance)`: an address may get from the one form to the other, in one step or several.
    relation converts(Form, Form, Tolerance);
    /// An address that is stored at a position as one form may be loaded from there, through another struct, as another.
    relation stored(Position, Form);
    relation loaded(Position, Form);

    // SG1, `(handler)function`.
    converts(from, to, Tolerance::Registers) <-- cast(from, to);
    // SG2, `(handler)(void *)function`.
    converts(from, to, Tolerance::Prefix.min(*so_far)) <-- converts(from, between, so_far), cast(between, to);
    // SG3, a union of pointers to functions.
    converts(from, to, Tolerance::SameShape) <-- pun(from, to);
    converts(from, to, Tolerance::SameShape) <-- converts(from, between, _), pun(between, to);
    // SG4, the methods of a derived class, called as those of its base.
    stored(Position::After(*layout), form), loaded(Position::After(*layout), form) <-- member(layout, form);
    // SG5, `*(handler *)((char *)methods + offset)`.
    stored(Position::Any, form) <-- member(_, form);
    loaded(Position::Any, form) <-- slot(form);
}

impl<'a> Signatures<'a> {
    pub fn new(lookup: &'a Lookup<'a>) -> Signatures<'a> {
        let facts = lookup.facts;
        let mut first_spelled = FxHashMap::<&Name, TypeId>::default();
        let mut spellings = SecondaryMap::new();
        for ty in &facts.types {
            let function = ty.inner.filter(|_| ty.kind == TypeKind::Pointer).map_or(ty, |pointee| &facts[pointee]);
            if function.kind.is_function() {
                spellings[ty.id] = Some(*first_spelled.entry(&function.name).or_insert(function.id));
            }
        }
        let (tolerances, sources, stored, loaded, functions) = Default::default();
        let mut signatures = Signatures { lookup, spellings, tolerances, sources, stored, loaded, functions };
        let mut found = Found::default();
        signatures.find_in_code(&mut found.casts);
        signatures.find_in_further_arguments(&mut found.casts);
        signatures.find_slots(&mut found);
        signatures.find_in_data(&mut found);
        signatures.find_in_records(&mut found);
        let mut rules = Conversions {
            cast: found.casts.into_iter().collect(),
            pun: found.puns.into_iter().collect(),
            member: found.members.into_iter().collect(),
            slot: found.slots.into_iter().collect(),
            ..Conversions::default()
        };
        rules.run();
        signatures.stored = sorted(rules.stored);
        rules.loaded.into_iter().for_each(|(position, form)| signatures.loaded.entry(form).or_default().push(position));
        for (from, to, tolerance) in rules.converts {
            let most = signatures.tolerances.entry((from, to)).or_insert(tolerance);
            *most = tolerance.max(*most);
        }
        for &(from, to) in signatures.tolerances.keys() {
            signatures.sources.entry(to).or_default().push(from);
        }
        for function in &facts.functions {
            signatures.functions.entry(signatures.form(function.ty)).or_default().push(function.id);
        }
        signatures
    }

    fn shape(&self, ty: TypeId) -> Shape {
        let (facts, ty) = (self.lookup.facts, &self.lookup.facts[ty]);
        match ty.kind {
            TypeKind::Void => Shape::Void,
            TypeKind::Float | TypeKind::Complex | TypeKind::Vector => Shape::Float,
            kind if is_aggregate(kind) => Shape::Record(ty.size),
            _ if ty.size < Some(facts.pointer_size().into()) => Shape::Narrow,
            _ => Shape::Word,
        }
    }

    fn form(&self, ty: TypeId) -> Form {
        self.spellings[ty].map_or(Form::Untyped, Form::Typed)
    }

    fn pointee(&self, ty: TypeId) -> Option<TypeId> {
        let ty = &self.lookup.facts[ty];
        ty.inner.filter(|_| ty.kind == TypeKind::Pointer)
    }

    /// Notes that `value` is used where a `ty` is expected.
    fn note_use(&self, value: ValueId, ty: TypeId, found: &mut FxHashSet<(Form, Form)>) {
        let row = &self.lookup.facts[value];
        if row.op == Op::FunctionAddress {
            let function = self.lookup.function_addresses.of(value).iter();
            return function.for_each(|address| self.note_function(address.function, ty, found));
        } else if row.ty == ty || row.op == Op::Constant {
            return;
        }
        found.insert((self.form(row.ty), self.form(ty)));
        if let (Some(from), Some(to)) = (self.pointee(row.ty), self.pointee(ty)) {
            // `*(void **)&handler = ...`. A function itself is not stored.
            let is_function = |ty: TypeId| self.lookup.facts[ty].kind.is_function();
            if !is_function(from) && !is_function(to) {
                found.extend([(self.form(from), self.form(to)), (self.form(to), self.form(from))]);
            }
        }
    }

    fn note_function(&self, function: FunctionId, held_as: TypeId, found: &mut FxHashSet<(Form, Form)>) {
        if self.form(held_as) != self.form(self.lookup.facts[function].ty) {
            found.insert((Form::Function(function), self.form(held_as)));
        }
    }

    /// The IR accepts any pointer where one is expected, so a conversion need not be an instruction.
    fn find_in_code(&self, found: &mut FxHashSet<(Form, Form)>) {
        let (lookup, facts) = (self.lookup, self.lookup.facts);
        let mut note = |value, ty| self.note_use(value, ty, found);
        for row in &facts.values {
            let pointee = || self.pointee(facts[lookup.operand(row.id, 0)].ty);
            match row.op {
                Op::Convert | Op::Move => note(lookup.operand(row.id, 0), row.ty),
                Op::FunctionAddress => note(row.id, row.ty),
                Op::Store => pointee().into_iter().for_each(|pointee| note(lookup.operand(row.id, 1), pointee)),
                _ => {}
            }
        }
        for call in &facts.call_sites {
            if call.callee.is_none() {
                note(lookup.operand(call.value, 0), call.signature);
            }
            let parameters = lookup.type_parameters.of(call.signature);
            lookup
                .operands_of(call.value)
                .skip(1)
                .zip(parameters)
                .for_each(|(value, parameter)| note(value, parameter.ty));
        }
        facts.edge_arguments.iter().for_each(|row| note(row.argument, facts[row.parameter].ty));
        for block in facts.blocks.iter().filter(|block| block.terminator == Terminator::Return) {
            block
                .operand
                .zip(facts[facts[block.function].ty].inner)
                .into_iter()
                .for_each(|(value, ty)| note(value, ty));
        }
    }

    /// The casts that lead to where a function's address is stored.
    fn find_slots(&self, found: &mut Found) {
        let (lookup, facts) = (self.lookup, self.lookup.facts);
        for row in facts.values.iter().filter(|row| row.op == Op::Convert) {
            let Some(held) = self.pointee(row.ty).filter(|&held| facts[held].kind == TypeKind::Pointer) else {
                continue;
            };
            // A plain `void *` is most often a new block.
            let origin = lookup.uncast(row.id);
            let is_untyped = self.pointee(facts[origin].ty).is_some_and(|from| facts[from].kind == TypeKind::Void);
            let is_slot = facts[origin].ty != row.ty && (!is_untyped || facts[origin].op == Op::Offset);
            found.slots.extend(self.spellings[held].filter(|_| is_slot).map(|ty| (Form::Typed(ty),)));
        }
    }

    /// What is passed where no parameter is declared may be received as any type.
    fn find_in_further_arguments(&self, found: &mut FxHashSet<(Form, Form)>) {
        let (lookup, facts) = (self.lookup, self.lookup.facts);
        let received = facts.values.iter().filter(|row| row.op == Op::VaArg);
        found.extend(received.map(|row| (Form::Untyped, self.form(row.ty))));
        for call in &facts.call_sites {
            for argument in lookup.operands_of(call.value).skip(1 + lookup.type_parameters.of(call.signature).len()) {
                let function = lookup.function_addresses.get(argument).map(|address| Form::Function(address.function));
                found.insert((function.unwrap_or(self.form(facts[argument].ty)), Form::Untyped));
            }
        }
    }

    fn find_in_data(&self, found: &mut Found) {
        let facts = self.lookup.facts;
        for load in facts.accesses.iter().filter(|access| facts[access.value].op == Op::Load) {
            let stored = self.pointee(facts[self.lookup.operand(load.value, 0)].ty).filter(|&stored| stored != load.ty);
            found.casts.extend(stored.map(|stored| (self.form(stored), self.form(load.ty))));
        }
        for row in &facts.initial_addresses {
            let Some(function) = row.target_function else { continue };
            let held_as = self.types_at(facts[row.global].ty, row.offset);
            // The facts do not say which member of a union was initialized, so one that needs no cast is preferred.
            if held_as.iter().all(|&ty| self.form(ty) != self.form(facts[function].ty)) {
                held_as.into_iter().for_each(|ty| self.note_function(function, ty, &mut found.casts));
            }
        }
    }

    fn find_in_records(&self, found: &mut Found) {
        let mut layouts = Interner::default();
        for record in self.lookup.facts.types.iter().filter(|ty| ty.kind.is_record()) {
            let fields = self.lookup.fields.of(record.id);
            if record.kind == TypeKind::Union {
                let forms: FxHashSet<Form> = fields.iter().map(|field| self.form(field.ty)).collect();
                found.puns.extend(forms.iter().flat_map(|&from| forms.iter().map(move |&to| (from, to))));
                continue;
            }
            for members in [0, MOST_OPENED].map(|most_opened| self.members(fields, most_opened)) {
                let mut layout = None;
                for (offset, ty) in members {
                    let (own, _) = layouts.insert_full((layout, offset, self.shape(ty)));
                    found.members.extend(self.spellings[ty].map(|ty| (own, Form::Typed(ty))));
                    layout = Some(own);
                }
            }
        }
    }

    /// The offsets and types of fields in order, with the first few structs and short arrays replaced by their parts.
    fn members(&self, fields: &[FieldRow], mut most_opened: u64) -> Vec<(u64, TypeId)> {
        let at = |start: u64| move |field: &FieldRow| (start.saturating_add(field.offset), field.ty);
        let (facts, mut members) = (self.lookup.facts, Vec::new());
        let mut pending: Vec<_> = fields.iter().rev().map(at(0)).collect();
        while let Some((start, ty)) = pending.pop() {
            match (facts[ty].kind, facts[ty].inner, facts[ty].length) {
                (TypeKind::Struct, ..) if most_opened > 0 => {
                    pending.extend(self.lookup.fields.of(ty).iter().rev().map(at(start)))
                }
                (TypeKind::Array, Some(element), Some(length @ ..=MOST_OPENED)) if most_opened > 0 => {
                    let offset =
                        |index: u64| start.saturating_add(index.saturating_mul(facts[element].size.unwrap_or(0)));
                    pending.extend((0..length).rev().map(|index| (offset(index), element)));
                }
                _ => {
                    members.push((start, ty));
                    continue;
                }
            }
            most_opened -= 1;
        }
        members
    }

    /// The scalars at an offset within a type. Unions make it more than one.
    fn types_at(&self, ty: TypeId, offset: u64) -> Vec<TypeId> {
        let facts = self.lookup.facts;
        let (mut places, mut scalars) = (Interner::from_iter([(ty, offset)]), Vec::new());
        for index in 0.. {
            let Some(&(ty, offset)) = places.get_index(index) else { break };
            let holds =
                |field: &&FieldRow| field.offset <= offset && (offset - field.offset < field.size || field.size == 0);
            places.extend(self.lookup.fields.of(ty).iter().filter(holds).map(|it| (it.ty, offset - it.offset)));
            match facts[ty].inner {
                Some(element) if facts[ty].kind == TypeKind::Array => {
                    places.insert((element, offset % facts[element].size.unwrap_or(1).max(1)));
                }
                _ => scalars.extend((!facts[ty].kind.is_record()).then_some(ty)),
            }
        }
        scalars
    }

    fn tolerance(&self, signature: TypeId, function: &FunctionRow) -> Option<Tolerance> {
        let (own, to) = (self.form(function.ty), self.form(signature));
        let converted = [own, Form::Function(function.id)].map(|from| self.tolerances.get(&(from, to)).copied());
        let overlays = || self.positions(to).any(|position| self.stored.binary_search(&(position, own)).is_ok());
        converted.into_iter().flatten().max().or_else(|| overlays().then_some(Tolerance::SameShape))
    }

    /// Where an address of this form may be loaded from.
    fn positions(&self, form: Form) -> impl Iterator<Item = Position> {
        self.loaded.get(&form).into_iter().flatten().copied()
    }

    pub fn call_form(&self, signature: Option<TypeId>, arguments: &[Argument]) -> CallForm {
        let shape = |argument: &Argument| Some(self.shape(self.lookup.facts[argument.value?].ty));
        let result = |signature: TypeId| self.lookup.facts[signature].inner.map(|result| self.shape(result));
        CallForm(signature.map(|it| (self.form(it), result(it))), arguments.iter().map(shape).collect())
    }

    /// Whether the function has the call's type, or is converted to it and is enough like it.
    pub fn matches(&self, signature: Option<TypeId>, arguments: &[Argument], function: FunctionId) -> bool {
        let function = &self.lookup.facts[function];
        let Some(signature) = signature else { return self.can_take(function, arguments) };
        self.form(function.ty) == self.form(signature)
            || self.tolerance(signature, function).is_some_and(|tolerance| match tolerance {
                Tolerance::Registers => self.can_take(function, arguments),
                _ => self.has_shape(function, signature, arguments, tolerance == Tolerance::Prefix),
            })
    }

    /// All the functions that a call [matches](Self::matches), sorted.
    pub fn matching(&self, signature: Option<TypeId>, arguments: &[Argument]) -> Vec<FunctionId> {
        let mut candidates = Vec::new();
        match signature.map(|signature| self.form(signature)) {
            None => candidates.extend(self.lookup.facts.functions.iter().map(|row| row.id)),
            Some(own) => {
                let overlaid = self.positions(own).flat_map(|position| rows_of(&self.stored, position, |it| it.0));
                let converted = self.sources.get(&own).into_iter().flatten().copied();
                for form in sorted(overlaid.map(|it| it.1).chain(converted).chain([own]).collect()) {
                    match form {
                        Form::Function(function) => candidates.push(function),
                        _ => candidates.extend(self.functions.get(&form).into_iter().flatten()),
                    }
                }
            }
        }
        candidates.retain(|&function| self.matches(signature, arguments, function));
        sorted(candidates)
    }

    /// Whether the call would work on a real machine, and either passes nothing that the function ignores or goes by
    /// a type that the function is somehow converted to.
    pub fn resembles(&self, signature: Option<TypeId>, arguments: &[Argument], function: FunctionId) -> bool {
        let function = &self.lookup.facts[function];
        let is_converted = signature.and_then(|signature| self.tolerance(signature, function)).is_some();
        self.can_take(function, arguments) && (is_converted || self.takes_all(function, arguments))
    }

    fn takes_all(&self, function: &FunctionRow, arguments: &[Argument]) -> bool {
        self.lookup.facts[function.ty].kind != TypeKind::Function
            || self.lookup.type_parameters.of(function.ty).len() == arguments.len()
    }

    /// The shape of each parameter, and that of its argument unless that is made up by a library function.
    fn pairs(&self, function: FunctionId, arguments: &[Argument]) -> impl Iterator<Item = (Shape, Shape)> {
        let facts = self.lookup.facts;
        let pairs = self.lookup.type_parameters.of(facts[function].ty).iter().zip(arguments);
        pairs
            .filter_map(|(parameter, argument)| Some((self.shape(parameter.ty), self.shape(facts[argument.value?].ty))))
    }

    fn can_take(&self, function: &FunctionRow, arguments: &[Argument]) -> bool {
        self.lookup.type_parameters.of(function.ty).len() <= arguments.len()
            && self.pairs(function.id, arguments).all(|(own, given)| (own == Shape::Float) == (given == Shape::Float))
    }

    fn has_shape(&self, function: &FunctionRow, signature: TypeId, arguments: &[Argument], may_ignore: bool) -> bool {
        let results = [function.ty, signature].map(|ty| self.lookup.facts[ty].inner.map(|result| self.shape(result)));
        self.can_take(function, arguments)
            && self.pairs(function.id, arguments).all(|(own, given)| own == given)
            && (may_ignore || self.takes_all(function, arguments))
            && (results[0] == results[1] || may_ignore && results.contains(&Some(Shape::Void)))
    }

    /// Whether a record is passed or returned where the other side has a number or a pointer.
    pub fn confuses_records(&self, call: &Call, function: FunctionId) -> bool {
        let facts = self.lookup.facts;
        let result = facts[facts[function].ty].inner.filter(|_| call.timing == Timing::Own);
        let results = result.map(|result| (self.shape(result), self.shape(facts[call.site].ty)));
        let mut pairs = self.pairs(function, &call.arguments).chain(results);
        pairs.any(|pair| matches!(pair, (Shape::Record(_), Shape::Word) | (Shape::Word, Shape::Record(_))))
    }
}
