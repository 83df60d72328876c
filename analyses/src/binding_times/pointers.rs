//! Where each value points in one context.
//!
//! Points-to merges all calls of a function. This follows addresses from arguments through one call, so that
//! `set(&x, 1)` overwrites `x` and nothing else. For an address that comes out of memory it defers to points-to.

use pefacts_facts::libc::{Action, Atom};
use pefacts_facts::*;

use super::Holder;
use super::program::Program;
use super::shape::Shape;

/// A first guess at a value's time, which only steers the making of contexts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guess {
    Constant,
    /// It may carry static input.
    Input,
    Dynamic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// Null, or no pointer.
    Nothing,
    Function(FunctionId),
    /// In the latest activation of the context.
    Local(ContextId, SlotId),
    Object(ObjectId),
    /// What static input reaches. With a position, it is the very object that this parameter points to.
    StaticData(Option<u32>),
    /// The library's constants, such as its table of character classes.
    LibraryTable,
    /// The dynamic object that lies so many pointers along the way to the static member with this index.
    Way(u32, u32),
    /// One of the objects of this set.
    Among(TargetSetId),
    /// Wherever points-to says.
    Any,
}

/// Names a part of static data, whose objects have no names of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Field(FieldId),
    /// What this field points to.
    Behind(FieldId),
    /// What the entry's parameter at this position points to.
    Parameter(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub guess: Guess,
    pub base: Base,
    /// Its offset, if that is known.
    pub offset: Option<u32>,
    /// Where it is, with the whole of any array that it is in.
    pub range: Place,
    pub part: Option<Part>,
    /// Whether a variable index went into it.
    pub is_indexed: bool,
}

impl Pointer {
    pub const NOTHING: Pointer = Pointer::to(Base::Nothing, Guess::Constant);
    pub const UNKNOWN: Pointer = Pointer::to(Base::Any, Guess::Dynamic);

    pub const fn to(base: Base, guess: Guess) -> Pointer {
        Pointer { guess, base, offset: Some(0), range: Place::START, part: None, is_indexed: false }
    }

    pub fn place(self) -> Place {
        self.offset.map_or(self.range, Place::at)
    }

    fn guessing(self, guess: Guess) -> Pointer {
        Pointer { guess: self.guess.max(guess), ..self }
    }

    pub fn join(self, other: Pointer) -> Pointer {
        let base = match (self.base, other.base) {
            (_, Base::Nothing) => return self.guessing(other.guess),
            (Base::Nothing, _) => return other.guessing(self.guess),
            (base, other) if base == other => base,
            (Base::StaticData(_), Base::StaticData(_) | Base::Object(ObjectId::STRINGS))
            | (Base::Object(ObjectId::STRINGS), Base::StaticData(_)) => Base::StaticData(None),
            _ => Base::Any,
        };
        Pointer {
            guess: self.guess.max(other.guess),
            base,
            offset: self.offset.filter(|_| self.offset == other.offset),
            range: if self.range == other.range { self.range } else { Place::ANYWHERE },
            part: self.part.filter(|_| self.part == other.part),
            is_indexed: self.is_indexed || other.is_indexed,
        }
    }

    /// As [`Pointer::join`], with a pointer from an earlier tree, whose contexts had other numbers.
    pub fn widened(self, earlier: Pointer) -> Pointer {
        let is_same = matches!((self.base, earlier.base), (Base::Local(_, one), Base::Local(_, other)) if one == other);
        match earlier.base {
            _ if is_same => self.join(Pointer { base: self.base, ..earlier }),
            Base::Local(..) => self.join(Pointer { base: Base::Any, ..earlier }),
            _ => self.join(earlier),
        }
    }

    /// Whether it may point wherever `other` may.
    pub fn covers(self, other: Pointer) -> bool {
        Pointer { guess: self.guess, is_indexed: self.is_indexed, ..self.join(other) } == self
    }

    fn after(self, step: Step) -> Pointer {
        let offset = self.offset.and_then(|offset| Place::at(offset).after(step).exact());
        let is_variable = !matches!(
            step,
            Step::Member(_) | Step::Element { index: Some(_), .. } | Step::Offset { by: Distance::Exactly(_), .. }
        );
        let is_indexed = self.is_indexed || is_variable;
        Pointer {
            offset: offset.filter(|_| !is_variable),
            range: self.range.after(step.loosened()),
            is_indexed,
            ..self
        }
    }
}

/// A pointer for each value of a function.
#[derive(Default)]
pub struct Pointers {
    first: u32,
    values: Vec<Pointer>,
}

impl std::ops::Index<ValueId> for Pointers {
    type Output = Pointer;

    fn index(&self, value: ValueId) -> &Pointer {
        &self.values[(value.as_u32() - self.first) as usize]
    }
}

impl Pointers {
    pub fn new(program: &Program, context: ContextId, shape: &Shape, arguments: &[Pointer]) -> Pointers {
        let (facts, lookup) = (program.facts, program.lookup);
        let function = facts[shape.order[0]].function;
        // Static input may get into a variable, unless there is none.
        let has_input = program.has_static_globals() || arguments.iter().any(|it| it.guess == Guess::Input);
        let variables = if has_input { Guess::Input } else { Guess::Constant };
        let values = facts.values_of(function).map(|value| address(program, context, value, variables)).collect();
        let mut pointers = Pointers { first: facts[function].first_value, values };
        for (position, &parameter) in lookup.parameters(function).iter().enumerate() {
            pointers.set(parameter, arguments.get(position).copied().unwrap_or(Pointer::UNKNOWN));
        }
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &block in &shape.order {
                for &instruction in lookup.instructions(block) {
                    pointers.set(instruction, pointers.result(program, instruction));
                }
                for row in lookup.edge_arguments.of(block) {
                    let joined = pointers[row.parameter].join(pointers[row.argument]);
                    let is_back = facts[row.parameter].block.is_some_and(|it| facts[it].order <= facts[block].order);
                    has_changed |= is_back && joined != pointers[row.parameter];
                    pointers.set(row.parameter, joined);
                }
            }
        }
        pointers
    }

    fn set(&mut self, value: ValueId, pointer: Pointer) {
        self.values[(value.as_u32() - self.first) as usize] = pointer;
    }

    fn result(&self, program: &Program, value: ValueId) -> Pointer {
        let lookup = program.lookup;
        let guess = lookup.operands_of(value).map(|operand| self[operand].guess).max().unwrap_or(Guess::Dynamic);
        let first = lookup.operands_of(value).next();
        let op = program.facts[value].op;
        let pointer = match (op, first.map(|operand| self[operand])) {
            (Op::Move, Some(operand)) => operand,
            (Op::Load, Some(address)) => return loaded(program, value, address),
            _ if !program.is_pointer(value) => Pointer::NOTHING,
            (Op::Convert, Some(operand)) if first.is_some_and(|it| program.is_pointer(it)) => operand,
            (Op::Convert, _) if first.and_then(|it| program.constant(it)) == Some(0) => Pointer::NOTHING,
            (Op::Member | Op::Element | Op::Offset, Some(base)) => {
                let moved = base.after(Step::of(lookup, value).unwrap_or(Step::Anywhere));
                lookup.members.get(value).map_or(moved, |row| Pointer { part: Some(part(program, row.field)), ..moved })
            }
            (Op::Call, Some(Pointer { base: Base::Function(callee), .. })) if gives_table(program, callee) => {
                Pointer::to(Base::LibraryTable, guess)
            }
            _ => from_points_to(program, value),
        };
        pointer.guessing(guess)
    }
}

/// The members of a union are one part.
pub fn part(program: &Program, field: FieldId) -> Part {
    let record = program.facts[field].record;
    let is_union = program.facts[record].kind == TypeKind::Union;
    Part::Field(if is_union { program.lookup.fields.of(record)[0].id } else { field })
}

fn gives_table(program: &Program, function: FunctionId) -> bool {
    let behaviour = program.early_behaviour(function);
    behaviour.is_some_and(|it| it.terms(Action::Returns).any(|term| matches!(term.atom, Atom::State(_))))
}

/// What a value that stands in no block points to.
fn address(program: &Program, context: ContextId, value: ValueId, variables: Guess) -> Pointer {
    let lookup = program.lookup;
    let pointer = match program.facts[value].op {
        Op::SlotAddress => {
            lookup.slot_addresses.get(value).map(|row| Pointer::to(Base::Local(context, row.slot), variables))
        }
        Op::FunctionAddress => {
            lookup.function_addresses.get(value).map(|row| Pointer::to(Base::Function(row.function), Guess::Constant))
        }
        Op::GlobalAddress => lookup.global_addresses.get(value).map(|row| {
            let is_string = program.facts[row.global].kind == GlobalKind::StringLiteral;
            let object = if is_string { Some(ObjectId::STRINGS) } else { program.global_objects[row.global] };
            let guess = if is_string { Guess::Constant } else { variables };
            Pointer::to(object.map_or(Base::Any, Base::Object), guess)
        }),
        _ => None,
    };
    pointer.unwrap_or(Pointer::NOTHING)
}

pub fn from_points_to(program: &Program, value: ValueId) -> Pointer {
    let Some(set) = program.targets_of(value) else { return Pointer::to(Base::Any, Guess::Constant) };
    let summary = program.summary(set);
    let is_whole = |object: ObjectId| {
        matches!(program.points_to[object].kind, ObjectKind::Global | ObjectKind::Heap | ObjectKind::Stack)
    };
    match summary.variables.as_deref() {
        Some(&[(object, range)]) if is_whole(object) && !summary.has_constants && !summary.has_static_data() => {
            Pointer { offset: range.exact(), range, ..Pointer::to(Base::Object(object), Guess::Constant) }
        }
        _ => Pointer::to(Base::Among(set), Guess::Constant),
    }
}

fn loaded(program: &Program, load: ValueId, address: Pointer) -> Pointer {
    let size = program.facts.type_of(load).size.unwrap_or(0);
    let is_static_member = is_static_member(program, address.base, address.place(), size);
    let guess = if is_static_member { Guess::Input } else { address.guess };
    if !program.is_pointer(load) {
        return Pointer::NOTHING.guessing(guess);
    }
    let field = match address.part {
        Some(Part::Field(field)) => Some(field),
        _ => None,
    };
    let is_assigned = field.is_some_and(|field| program.assigned_fields.contains(field));
    let next_on_way = ways(program, address.base).find_map(|(index, step)| {
        let offset = program.request.static_members[index as usize].pointers.get(step as usize)?;
        (address.offset.map(u64::from) == Some(*offset)).then_some(Base::Way(index, step + 1))
    });
    let pointer = match (address.base, next_on_way) {
        (Base::LibraryTable, _) => Pointer::to(Base::LibraryTable, guess),
        (Base::StaticData(_), _) if !is_assigned => Pointer::to(Base::StaticData(None), guess),
        _ if is_static_member => Pointer::to(Base::StaticData(None), guess),
        (_, Some(base)) => Pointer::to(base, Guess::Input),
        _ => from_points_to(program, load).guessing(guess),
    };
    Pointer { part: field.map(Part::Behind), ..pointer }
}

/// `(index, step)` for each static member whose way passes through this object.
fn ways<'a>(program: &'a Program, base: Base) -> impl Iterator<Item = (u32, u32)> + 'a {
    let members = &program.request.static_members;
    members.iter().zip(0..).filter_map(move |(member, index)| {
        let step = match (base, member.holder) {
            (Base::Object(object), Holder::Global(global)) if program.global_objects[global] == Some(object) => 0,
            (Base::Local(ContextId::ENTRY, slot), Holder::Parameter(position)) => {
                let variable = program.facts.variables_of(program.request.root.entry).nth(position);
                (program.facts[slot].variable == variable).then_some(0)?
            }
            (Base::Way(other, step), _) => {
                let (other, taken) = (&members[other as usize], ..step as usize);
                (other.holder == member.holder && other.pointers.get(taken) == member.pointers.get(taken))
                    .then_some(step)?
            }
            _ => return None,
        };
        Some((index, step))
    })
}

/// Whether these bytes lie within a member that `--static` names.
pub fn is_static_member(program: &Program, base: Base, place: Place, size: u64) -> bool {
    ways(program, base).any(|(index, step)| {
        let member = &program.request.static_members[index as usize];
        member.pointers.len() == step as usize
            && member.offset <= place.first.into()
            && u64::from(place.last).saturating_add(size) <= member.offset + member.size
    })
}

/// What the entry's parameters point to.
pub fn entry_arguments(program: &Program) -> Vec<Pointer> {
    let request = program.request;
    let argument = |(&parameter, position): (&ValueId, u32)| {
        let holder = Holder::Parameter(position as usize);
        let is_static = request.root.static_parameters.contains(&(position as usize));
        match request.static_members.iter().position(|member| member.holder == holder) {
            _ if !program.is_pointer(parameter) => {
                Pointer::NOTHING.guessing(if is_static { Guess::Input } else { Guess::Dynamic })
            }
            _ if is_static => Pointer {
                part: Some(Part::Parameter(position)),
                ..Pointer::to(Base::StaticData(Some(position)), Guess::Input)
            },
            Some(index) => Pointer::to(Base::Way(index as u32, 1), Guess::Input),
            None => from_points_to(program, parameter).guessing(Guess::Dynamic),
        }
    };
    program.lookup.parameters(request.root.entry).iter().zip(0..).map(argument).collect()
}
