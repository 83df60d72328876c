//! What is settled for the whole file before any function is printed: names, and how each object is declared.

use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::format_smolstr;

use super::data::{self, Initializer};
use super::literal;
use super::names::Namespace;
use super::speller::OrderedSet;
use crate::{
    Address, Body, FunctionId, Global, GlobalId, GlobalKind, Linkage, Name, Op, Piece, Program, Qualifiers, Symbol,
    TypeId, TypeKind, Types,
};

/// A longer string that is used several times gets a name.
const LONGEST_REPEATED_STRING: usize = 120;

/// A global as the file has it.
pub struct Object {
    /// For a string that is written in place, the literal.
    pub name: Name,
    pub ty: TypeId,
    /// `None` if the file does not define it.
    pub initializer: Option<Initializer>,
    /// `ty` was made by [`data::stand_in`].
    pub is_stand_in: bool,
    pub is_in_place: bool,
    /// The function that declares it, unless the file does.
    pub home: Option<FunctionId>,
}

pub struct Scope<'a> {
    pub program: &'a Program,
    pub function_names: SecondaryMap<FunctionId, Name>,
    pub objects: PrimaryMap<GlobalId, Object>,
    /// Of each of [`Program::aliases`].
    pub alias_names: Vec<Name>,
    pub static_locals: SecondaryMap<FunctionId, Vec<GlobalId>>,
    /// With the keyword, for a record.
    type_names: FxHashMap<TypeId, Name>,
    pub typedef_names: Arc<FxHashSet<Name>>,
    /// The function that works off a list of pending cleanups, if there is such a list.
    pub unwinder: Option<Name>,
}

/// What a body may mention.
#[derive(Default)]
struct Mentions {
    types: OrderedSet<TypeId>,
    globals: Vec<GlobalId>,
}

impl<'a> Scope<'a> {
    pub fn new(program: &'a Program) -> Scope<'a> {
        let mentions: Vec<Mentions> = (0..program.functions.len())
            .into_par_iter()
            .map(|index| printed_body(program, FunctionId::new(index)).map(mentions).unwrap_or_default())
            .collect();
        let mut users = SecondaryMap::<GlobalId, Vec<FunctionId>>::new();
        for (function, mentions) in program.functions.keys().zip(&mentions) {
            mentions.globals.iter().for_each(|&global| users[global].push(function));
        }
        let objects = program.globals.values().as_slice().par_iter().enumerate();
        let objects = objects.map(|(index, global)| object(&program.types, global, users[GlobalId::new(index)].len()));
        let mut scope = Scope {
            program,
            function_names: SecondaryMap::new(),
            objects: objects.collect::<Vec<_>>().into(),
            alias_names: Vec::new(),
            static_locals: SecondaryMap::new(),
            type_names: FxHashMap::default(),
            typedef_names: Arc::default(),
            unwinder: None,
        };
        scope.find_homes(&users);
        let mut names = Namespace::default();
        scope.name_symbols(&mut names);
        let is_unwound = program.functions.keys().filter_map(|id| printed_body(program, id)).any(Body::lists_cleanups);
        scope.unwinder = is_unwound.then(|| names.claim("run_pending_cleanups", ""));
        let declared = program.functions.values().map(|it| it.symbol.ty).chain(scope.objects.values().map(|it| it.ty));
        let roots: Vec<TypeId> = declared.chain(mentions.into_iter().flat_map(|it| it.types)).collect();
        scope.name_types(roots, &mut names);
        scope.name_static_locals(&Arc::new(names.taken));
        scope
    }

    /// A static local stays in its function if all that refers to it can see it there.
    fn find_homes(&mut self, users: &SecondaryMap<GlobalId, Vec<FunctionId>>) {
        let program = self.program;
        let relocations = |id: GlobalId| program.globals[id].data.iter().flat_map(|data| &data.relocations);
        let mut referrers = SecondaryMap::<GlobalId, Vec<GlobalId>>::new();
        for id in program.globals.keys() {
            for relocation in relocations(id) {
                if let Address::Global(target) = relocation.target {
                    referrers[target].push(id);
                }
            }
        }
        for (id, global) in program.globals.iter().rev() {
            let with_labels = relocations(id).find_map(|relocation| match relocation.target {
                Address::Label(function, _) | Address::LabelDifference(function, ..) => Some(function),
                _ => None,
            });
            self.objects[id].home = with_labels.or_else(|| {
                let GlobalKind::StaticLocal(home) = global.kind else { return None };
                let is_private = users[id].iter().all(|&user| user == home)
                    && referrers[id].iter().all(|&it| it == id || self.objects[it].home == Some(home));
                let is_defined_here = global.data.is_some() && global.symbol.linkage == Linkage::Internal;
                (is_private && is_defined_here && printed_body(program, home).is_some()).then_some(home)
            });
        }
        for (id, object) in self.objects.iter() {
            if let Some(home) = object.home {
                self.static_locals[home].push(id);
            }
        }
    }

    /// External names are fixed. Of the others, those that assembly may refer to choose first.
    fn name_symbols(&mut self, names: &mut Namespace) {
        let rank =
            |symbol: &Symbol| if symbol.linkage == Linkage::Internal { 2 - u8::from(symbol.is_retained) } else { 0 };
        let name = |names: &mut Namespace, symbol: &Symbol, fallback: &str| {
            if symbol.linkage == Linkage::Internal {
                return names.claim(&symbol.name, fallback);
            }
            names.taken.insert(symbol.name.clone());
            symbol.name.clone()
        };
        for turn in 0..3 {
            for (id, function) in self.program.functions.iter() {
                if rank(&function.symbol) == turn && Some(id) != self.program.setup {
                    self.function_names[id] = name(names, &function.symbol, "function");
                }
            }
            for (global, object) in self.program.globals.values().zip(self.objects.values_mut()) {
                if rank(&global.symbol) == turn && !object.is_in_place && object.home.is_none() {
                    let fallback = if global.kind == GlobalKind::StringLiteral { "string" } else { "literal" };
                    object.name = name(names, &global.symbol, fallback);
                }
            }
            if turn == 0 {
                self.alias_names = self.program.aliases.iter().map(|it| names.claim(&it.name, "alias")).collect();
            }
        }
    }

    fn name_static_locals(&mut self, file_names: &Arc<FxHashSet<Name>>) {
        for globals in self.static_locals.values() {
            let mut names = Namespace::within(file_names.clone());
            for &id in globals {
                self.objects[id].name = names.claim(&self.program.globals[id].symbol.name, "table");
            }
        }
    }

    /// A record with no tag is named after the first typedef or field that has it.
    fn name_types(&mut self, roots: Vec<TypeId>, names: &mut Namespace) {
        let types = &*self.program.types;
        let mut seen = FxHashSet::default();
        let mut untagged = Vec::new();
        let mut tags = Namespace::default();
        let mut stack: Vec<(TypeId, Name)> = roots.into_iter().rev().map(|ty| (ty, Name::default())).collect();
        while let Some((ty, mut hint)) = stack.pop() {
            if !seen.insert(ty) {
                continue;
            }
            let typedef = match types.spelling(ty) {
                TypeKind::Typedef { name, .. } if is_predefined(name) => {
                    self.type_names.insert(ty, name.clone());
                    None
                }
                TypeKind::Typedef { name, .. } => Some(name.as_str()),
                TypeKind::VaListState => Some("va_list_state"),
                TypeKind::Record(id) => {
                    let record = types.record(*id);
                    let keyword = if record.is_union { "union" } else { "struct" };
                    if let Some(tag) = &record.tag {
                        self.type_names.insert(ty, format_smolstr!("{keyword} {}", tags.claim(tag, "anonymous")));
                    } else {
                        untagged.push((ty, keyword, hint.clone()));
                    }
                    stack.extend(types.fields(ty).iter().rev().map(|it| (it.ty, it.name.clone().unwrap_or_default())));
                    None
                }
                _ => None,
            };
            if let Some(wanted) = typedef {
                hint = names.claim(wanted, "type");
                self.type_names.insert(ty, hint.clone());
                Arc::make_mut(&mut self.typedef_names).insert(hint.clone());
            }
            types.spelling(ty).map_parts(|part| {
                stack.push((part, hint.clone()));
                part
            });
        }
        for (ty, keyword, hint) in untagged {
            self.type_names.insert(ty, format_smolstr!("{keyword} {}", tags.claim(&hint, "anonymous")));
        }
    }

    /// An enum is written as its underlying type, with which it is compatible.
    pub fn declare(&self, ty: TypeId, name: &str) -> String {
        let types = &self.program.types;
        types.declare(ty, name, &mut |ty| match *types.spelling(ty) {
            TypeKind::Enum { underlying, .. } => self.declare(underlying, ""),
            _ => self.type_name(ty).to_owned(),
        })
    }

    pub fn type_name(&self, ty: TypeId) -> &str {
        &self.type_names[&ty]
    }

    /// An anonymous struct or union gets a name, so that its address can be written.
    pub fn field_name(&self, record: TypeId, index: usize) -> Name {
        let fields = self.program.types.fields(record);
        fields[index].name.clone().unwrap_or_else(|| {
            let taken = fields.iter().filter_map(|field| field.name.clone()).collect();
            Namespace::within(Arc::new(taken)).claim(&format!("part{index}"), "")
        })
    }
}

pub fn printed_body(program: &Program, function: FunctionId) -> Option<&Body> {
    program.functions[function].body.as_ref().filter(|_| Some(function) != program.setup)
}

/// Whether the compiler has this typedef without a declaration.
pub fn is_predefined(name: &str) -> bool {
    name.starts_with("__builtin_") || matches!(name, "__int128_t" | "__uint128_t")
}

/// Whether `va_list` is an array of one state, as on x86-64, or the state itself.
pub fn va_list_is_array(types: &Types) -> bool {
    types.target.va_list_state == crate::Target::X86_64_LINUX.va_list_state
}

fn mentions(body: &Body) -> Mentions {
    let mut types = OrderedSet::default();
    types.extend(body.variables.values().map(|it| it.ty).chain(body.slots.values().map(|it| it.ty)));
    for value in body.values.values() {
        types.insert(value.ty);
        match value.op {
            Op::Member { record: ty, .. } | Op::Element { array: ty, .. } | Op::Offset { element: ty, .. } => {
                types.extend([ty])
            }
            Op::Difference { element: ty, .. } | Op::Copy { ty, .. } | Op::Clear { ty, .. } => types.extend([ty]),
            Op::Load { access, .. } | Op::Store { access, .. } => types.extend(access.bit_field.map(|it| it.record)),
            Op::Call(ref call) => types.extend([call.signature]),
            Op::Opaque(ref opaque) => types.extend(opaque.pieces.iter().filter_map(|piece| match *piece {
                Piece::Type(ty) | Piece::Operand(_, ty) | Piece::Place(_, ty) => Some(ty),
                Piece::Text(_) | Piece::Label(_) => None,
            })),
            _ => {}
        }
    }
    let operands = body.instructions().flat_map(|it| body.op(it).operands());
    let uses = operands.chain(body.blocks.values().flat_map(|it| it.terminator.uses()));
    let globals = uses.filter_map(|it| if let Op::GlobalAddress(global) = *body.op(it) { Some(global) } else { None });
    Mentions { types, globals: globals.collect() }
}

fn object(types: &Types, global: &Global, uses: usize) -> Object {
    let (name, ty) = (Name::default(), global.symbol.ty);
    let mut object = Object { name, ty, initializer: None, is_stand_in: false, is_in_place: false, home: None };
    let Some(contents) = &global.data else { return object };
    if let TypeKind::Array { element, length: None } = *types.kind(ty) {
        let length = data::extent(contents).div_ceil(types.size(element).unwrap_or(1).max(1)).max(1);
        object.ty = types.qualified(types.array_of(element, Some(length)), types.qualifiers(ty));
    }
    if global.kind == GlobalKind::StringLiteral {
        let literal = string_literal(types, object.ty, contents);
        if let Some(literal) = literal.filter(|it| uses <= 1 || it.len() <= LONGEST_REPEATED_STRING) {
            return Object { name: literal.into(), ty: types.unqualified(object.ty), is_in_place: true, ..object };
        }
        object.ty = types.qualified(object.ty, Qualifiers::CONST);
    }
    object.initializer = data::initializer(types, object.ty, contents).or_else(|| {
        (object.ty, object.is_stand_in) = (data::stand_in(types, object.ty, contents), true);
        data::initializer(types, object.ty, contents)
    });
    object
}

fn string_literal(types: &Types, ty: TypeId, contents: &crate::Data) -> Option<String> {
    let TypeKind::Array { element, .. } = *types.kind(ty) else { return None };
    let (prefix, width) = match types.canonical(element) {
        TypeId::CHAR => ("", 1),
        TypeId::UNSIGNED_SHORT => ("u", 2),
        TypeId::UNSIGNED_INT => ("U", 4),
        TypeId::INT => ("L", 4),
        _ => return None,
    };
    let mut bytes = contents.bytes.clone();
    bytes.resize(types.size(ty)? as usize, 0);
    let units = bytes.strip_suffix(&[0; 4][..width])?.chunks(width);
    let units = units.map(|unit| unit.iter().rev().fold(0, |high, &byte| high << 8 | u32::from(byte)));
    Some(format!("{prefix}{}", literal::string(units)))
}
