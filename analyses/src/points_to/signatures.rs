//! Which functions an indirect call can mean, judging by types.
//!
//! Calling a function by another type is undefined, yet real code does it. To do so it must convert the function's
//! address, and those conversions are in the facts.

use cranelift_entity::SecondaryMap;
use pefacts_facts::{FieldRow, FunctionId, Lookup, Name, Op, Terminator, TypeId, TypeKind, TypeRow, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::template::Argument;

/// What the address of a function is held as.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    /// Just this function's.
    Function(FunctionId),
    /// A pointer to the first function type that is spelled like this one. Units may differ in whether a struct that
    /// the type mentions is complete.
    Typed(TypeId),
    /// An integer, or a pointer to data.
    Untyped,
}

pub struct Signatures<'a> {
    lookup: &'a Lookup<'a>,
    /// For a function type, or a pointer to one, the first function type that is spelled alike.
    spellings: SecondaryMap<TypeId, Option<TypeId>>,
    /// `(from, to)`: some conversions lead from the one form to the other.
    converts: FxHashSet<(Form, Form)>,
}

ascent::ascent! {
    struct Conversions;
    /// `(from, to)`: the program converts an address from the one form to the other.
    relation conversion(Form, Form);
    /// `(from, to)`: it may do so in several steps.
    relation converts(Form, Form);

    converts(from, to) <-- conversion(from, to);
    converts(from, to) <-- converts(from, between), conversion(between, to);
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
        let mut signatures = Signatures { lookup, spellings, converts: FxHashSet::default() };
        let mut found = FxHashSet::default();
        signatures.find_in_code(&mut found);
        signatures.find_in_data(&mut found);
        let mut rules = Conversions { conversion: found.into_iter().collect(), ..Conversions::default() };
        rules.run();
        signatures.converts = rules.converts.into_iter().collect();
        signatures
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

    fn find_in_data(&self, found: &mut FxHashSet<(Form, Form)>) {
        let facts = self.lookup.facts;
        for load in facts.accesses.iter().filter(|access| facts[access.value].op == Op::Load) {
            let stored = self.pointee(facts[self.lookup.operand(load.value, 0)].ty).filter(|&stored| stored != load.ty);
            found.extend(stored.map(|stored| (self.form(stored), self.form(load.ty))));
        }
        for row in &facts.initial_addresses {
            if let Some(function) = row.target_function {
                self.note_function(function, self.type_at(facts[row.global].ty, row.offset), found);
            }
        }
        for union in facts.types.iter().filter(|ty| ty.kind == TypeKind::Union) {
            let forms: FxHashSet<Form> =
                self.lookup.fields.of(union.id).iter().map(|field| self.form(field.ty)).collect();
            found.extend(forms.iter().flat_map(|&from| forms.iter().map(move |&to| (from, to))));
        }
    }

    /// The scalar at an offset within a type. Of a union's members, a pointer to a function is preferred.
    fn type_at(&self, mut ty: TypeId, mut offset: u64) -> TypeId {
        let facts = self.lookup.facts;
        loop {
            let holds =
                |field: &&FieldRow| field.offset <= offset && (offset - field.offset < field.size || field.size == 0);
            let field =
                self.lookup.fields.of(ty).iter().filter(holds).max_by_key(|field| self.spellings[field.ty].is_some());
            (ty, offset) = match (field, facts[ty].inner) {
                (Some(field), _) => (field.ty, offset - field.offset),
                (_, Some(element)) if facts[ty].kind == TypeKind::Array => {
                    (element, offset % facts[element].size.unwrap_or(1).max(1))
                }
                _ => return ty,
            };
        }
    }

    /// Whether the function has the call's type, or is converted to it and can take the arguments.
    pub fn matches(&self, signature: Option<TypeId>, arguments: &[Argument], function: FunctionId) -> bool {
        let own = &self.lookup.facts[self.lookup.facts[function].ty];
        let Some(signature) = signature else { return self.can_take(own, arguments) };
        let (from, to) = (self.form(own.id), self.form(signature));
        let is_converted = [from, Form::Function(function)].iter().any(|&from| self.converts.contains(&(from, to)));
        from == to || is_converted && self.can_take(own, arguments)
    }

    /// Whether the call would work on a real machine, and passes nothing that the function ignores.
    pub fn resembles(&self, arguments: &[Argument], function: FunctionId) -> bool {
        let own = &self.lookup.facts[self.lookup.facts[function].ty];
        let takes_more = own.kind != TypeKind::Function;
        self.can_take(own, arguments) && (takes_more || self.lookup.type_parameters.of(own.id).len() == arguments.len())
    }

    /// Whether each parameter gets an argument in the kind of register that it expects.
    fn can_take(&self, function_type: &TypeRow, arguments: &[Argument]) -> bool {
        let facts = self.lookup.facts;
        let parameters = self.lookup.type_parameters.of(function_type.id);
        let is_float = |ty: TypeId| facts[ty].kind == TypeKind::Float;
        parameters.len() <= arguments.len()
            && parameters.iter().zip(arguments).all(|(parameter, argument)| {
                argument.value.is_none_or(|value| is_float(facts[value].ty) == is_float(parameter.ty))
            })
    }
}
