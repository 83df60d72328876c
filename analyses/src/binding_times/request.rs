//! From the names on the command line to the things that they name.

use std::hash::{Hash, Hasher};

use pefacts_facts::*;

use crate::points_to::Root;

/// What the user asked for, as they wrote it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Names<'a> {
    /// `function`, or `file:function` where several units have a `static` one.
    pub entry: &'a str,
    /// Parameters, globals, or paths such as `cfg.size` and `k->width`. Any `=EXPR` is ignored.
    pub statics: &'a [String],
    /// Globals, or `function:variable`.
    pub dynamics: &'a [String],
    /// `function:variable`, or globals.
    pub keys: &'a [String],
}

/// A variable that an option names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Local(VariableId),
    Global(GlobalId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// By its position.
    Parameter(usize),
    Global(GlobalId),
}

/// A part of a parameter or global, or of what it points to, that is static by itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StaticMember {
    pub holder: Holder,
    /// The offset of each pointer that is followed, starting within the holder: `k->width` has `[0]`.
    pub pointers: Vec<u64>,
    /// Where it lies in the last object.
    pub offset: u64,
    pub size: u64,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// The entry, and what is static as a whole.
    pub root: Root,
    pub static_members: Vec<StaticMember>,
    pub dynamics: Vec<Subject>,
    pub keys: Vec<Subject>,
    /// Equal to those of any tables that were made for this program and these names.
    pub premises: Vec<PremiseRow>,
}

/// Fails with a message at the entry, or at the nearest thing to what was meant, with the names that are close.
pub fn resolve(lookup: &Lookup, names: Names) -> Result<Request, Diagnostic> {
    let facts = lookup.facts;
    let entry = entry(facts, names.entry)?;
    let mut root = Root { entry, static_parameters: Vec::new(), static_globals: Vec::new() };
    let mut static_members = Vec::new();
    let mut premises = vec![premise(Premise::Program, &digest(facts)), premise(Premise::Entry, &facts[entry].name)];
    for option in names.statics {
        let path: String = option.split('=').next().unwrap_or(option).split_whitespace().collect();
        let (name, members) = path.split_at(path.find(['.', '-']).unwrap_or(path.len()));
        match holder(facts, entry, name)? {
            (Holder::Parameter(position), _) if members.is_empty() => root.static_parameters.push(position),
            (Holder::Global(global), _) if members.is_empty() => root.static_globals.push(global),
            (holder, ty) => static_members.push(
                member(lookup, holder, ty, name, members).map_err(|error| error.at(function_span(&facts[entry])))?,
            ),
        }
        premises.push(premise(Premise::Static, &path));
    }
    root.static_parameters.sort_unstable();
    root.static_parameters.dedup();

    let mut subjects_of = |kind, options: &[String]| {
        premises.extend(options.iter().map(|name| premise(kind, name)));
        let each: Result<Vec<_>, _> = options.iter().map(|name| subjects(facts, entry, name)).collect();
        each.map(|each| each.concat())
    };
    let (dynamics, keys) = (subjects_of(Premise::Dynamic, names.dynamics)?, subjects_of(Premise::Key, names.keys)?);
    premises.sort();
    premises.dedup();
    Ok(Request { root, static_members, dynamics, keys, premises })
}

fn premise(premise: Premise, name: &str) -> PremiseRow {
    PremiseRow { premise, name: name.into() }
}

/// Covers the code that ids refer to, and leaves out paths and places, so that tables survive a move or a comment.
fn digest(facts: &Facts) -> String {
    let mut hasher = rustc_hash::FxHasher::default();
    facts.functions.iter().filter(|row| row.is_defined).for_each(|row| (row.id, &row.name).hash(&mut hasher));
    named_globals(facts).for_each(|row| (row.id, &row.name, row.size, row.is_read_only).hash(&mut hasher));
    facts.values.iter().for_each(|row| (row.op, row.block, row.position).hash(&mut hasher));
    facts.members.iter().for_each(|row| facts[row.field].offset.hash(&mut hasher));
    facts.function_addresses.iter().for_each(|row| facts[row.function].name.hash(&mut hasher));
    facts.global_addresses.iter().for_each(|row| row.global.hash(&mut hasher));
    (&facts.operands, &facts.constants, &facts.slot_addresses, &facts.edges, &facts.edge_arguments).hash(&mut hasher);
    facts.initial_addresses.hash(&mut hasher);
    format!("h{:016x}", hasher.finish())
}

/// The span of `length` bytes at this place.
pub fn span(file: FileId, line: u32, column: u32, length: usize) -> Span {
    Span { file, start: Position { line, column }, end: Position { line, column: column + length as u32 } }
}

fn function_span(row: &FunctionRow) -> Span {
    span(row.file, row.line, row.column, row.name.len())
}

fn named_globals(facts: &Facts) -> impl Iterator<Item = &GlobalRow> {
    facts.globals.iter().filter(|row| matches!(row.kind, GlobalKind::Variable | GlobalKind::StaticLocal))
}

/// The definitions of `function` or `file:function`; at least one.
fn definitions<'a>(facts: &'a Facts, given: &str) -> Result<Vec<&'a FunctionRow>, Diagnostic> {
    let (file, name) = given.rsplit_once(':').unwrap_or(("", given));
    let is_in_file = |row: &&FunctionRow| std::path::Path::new(facts[row.file].path.as_str()).ends_with(file);
    let named = facts.functions.iter().filter(|row| row.name == name);
    let found: Vec<_> = named.clone().filter(|row| row.is_defined).filter(is_in_file).collect();
    if !found.is_empty() {
        return Ok(found);
    }
    Err(match named.min_by_key(|row| !row.is_defined) {
        Some(row) if row.is_defined => {
            Diagnostic::error(format!("`{name}` is not defined in `{file}`, but here")).at(function_span(row))
        }
        Some(row) if row.is_skipped => {
            Diagnostic::error(format!("the definition of `{name}` was left out")).at(function_span(row))
        }
        Some(row) => Diagnostic::error(format!("`{name}` is declared, but not defined in the input"))
            .at(function_span(row))
            .help("add the file that defines it"),
        None => Diagnostic::error(format!("the input defines no function `{name}`"))
            .suggest(name, facts.functions.iter().filter(|row| row.is_defined).map(|row| row.name.as_str())),
    })
}

fn entry(facts: &Facts, given: &str) -> Result<FunctionId, Diagnostic> {
    let found = definitions(facts, given)?;
    match (found.iter().find(|row| row.linkage != Linkage::Internal), &found[..]) {
        (Some(row), _) | (None, [row]) => Ok(row.id),
        (None, _) => Err(Diagnostic::error(format!("several files define a static function `{given}`"))
            .at(function_span(found[0]))
            .related(function_span(found[1]), "here is another")
            .help(format!("name the file too, as in `{}:{}`", facts[found[0].file].path, found[0].name))),
    }
}

/// The global of this name that the entry sees, or else any.
fn global<'a>(facts: &'a Facts, entry: FunctionId, name: &str) -> Option<&'a GlobalRow> {
    named_globals(facts)
        .filter(|row| row.name == name && row.function.is_none_or(|function| function == entry))
        .min_by_key(|row| (row.function.is_none(), row.file != facts[entry].file, row.linkage == Linkage::Internal))
}

fn holder(facts: &Facts, entry: FunctionId, name: &str) -> Result<(Holder, TypeId), Diagnostic> {
    let parameters = || facts.variables_of(entry).map(|id| &facts[id]).filter(|row| row.is_parameter);
    if let Some((position, row)) = parameters().enumerate().find(|(_, row)| row.name == name) {
        return Ok((Holder::Parameter(position), row.ty));
    }
    if let Some(row) = global(facts, entry, name) {
        return Ok((Holder::Global(row.id), row.ty));
    }
    let function = &facts[entry];
    let listed: Vec<String> = parameters().map(|row| format!("`{}`", row.name)).collect();
    let help = if listed.is_empty() { "it has none".into() } else { format!("it has {}", listed.join(", ")) };
    let candidates = parameters().map(|row| &row.name).chain(named_globals(facts).map(|row| &row.name));
    Err(Diagnostic::error(format!("`{name}` is neither a global nor a parameter of `{}`", function.name))
        .at(function_span(function))
        .help(help)
        .suggest(name, candidates.map(Name::as_str)))
}

/// Follows `members`, such as `->size.width`, from the variable `name` of type `ty`.
fn member(
    lookup: &Lookup,
    holder: Holder,
    mut ty: TypeId,
    name: &str,
    members: &str,
) -> Result<StaticMember, Diagnostic> {
    let facts = lookup.facts;
    let mut member = StaticMember { holder, pointers: Vec::new(), offset: 0, size: 0 };
    let mut rest = members;
    while !rest.is_empty() {
        let so_far = format!("{name}{}", &members[..members.len() - rest.len()]);
        let (is_arrow, after) = match (rest.strip_prefix("->"), rest.strip_prefix('.')) {
            (Some(after), _) => (true, after),
            (_, Some(after)) => (false, after),
            _ => return Err(Diagnostic::error(format!("expected `.` or `->` after `{so_far}`"))),
        };
        let pointee = facts[ty].inner.filter(|_| facts[ty].kind == TypeKind::Pointer);
        let record = pointee.unwrap_or(ty);
        if !facts[record].kind.is_record() || is_arrow != pointee.is_some() {
            let wanted = if is_arrow { "a pointer to a struct or union" } else { "a struct or union" };
            return Err(Diagnostic::error(format!("`{so_far}` has type `{}`, not {wanted}", facts[ty].name)));
        }
        if is_arrow {
            member.pointers.push(std::mem::take(&mut member.offset));
        }
        let field_name;
        (field_name, rest) = after.split_at(after.find(['.', '-']).unwrap_or(after.len()));
        let fields = visible_fields(lookup, record);
        let Some(&(field, offset)) = fields.iter().find(|(field, _)| field.name == field_name) else {
            return Err(Diagnostic::error(format!("`{}` has no member `{field_name}`", facts[record].name))
                .suggest(field_name, fields.iter().map(|(field, _)| field.name.as_str())));
        };
        if field.bit_width.is_some() {
            return Err(Diagnostic::error(format!("the bit-field `{field_name}` cannot be static by itself"))
                .help(format!("it shares its bytes with its neighbours; make all of `{so_far}` static")));
        }
        member.offset += offset;
        (member.size, ty) = (field.size, field.ty);
    }
    Ok(member)
}

/// With those of anonymous members, each with its offset in the record.
fn visible_fields<'a>(lookup: &Lookup<'a>, record: TypeId) -> Vec<(&'a FieldRow, u64)> {
    let mut fields = Vec::new();
    for field in lookup.fields.of(record) {
        if field.name.starts_with('(') {
            let inner = visible_fields(lookup, field.ty);
            fields.extend(inner.into_iter().map(|(inner, offset)| (inner, field.offset + offset)));
        } else {
            fields.push((field, field.offset));
        }
    }
    fields
}

/// A global, or every variable that `function:variable` names.
fn subjects(facts: &Facts, entry: FunctionId, given: &str) -> Result<Vec<Subject>, Diagnostic> {
    let Some((function, name)) = given.rsplit_once(':') else {
        return global(facts, entry, given).map(|row| vec![Subject::Global(row.id)]).ok_or_else(|| {
            Diagnostic::error(format!("the input has no global `{given}`"))
                .help(format!("name a local with its function, as in `{}:{given}`", facts[entry].name))
                .suggest(given, named_globals(facts).map(|row| row.name.as_str()))
        });
    };
    let functions = definitions(facts, function)?;
    let mut candidates: Vec<(&str, Subject)> = Vec::new();
    for function in &functions {
        candidates.extend(facts.variables_of(function.id).map(|id| (facts[id].name.as_str(), Subject::Local(id))));
        let statics = facts.globals.iter().filter(|row| row.function == Some(function.id));
        candidates.extend(statics.map(|row| (row.name.as_str(), Subject::Global(row.id))));
    }
    let found: Vec<Subject> = candidates.iter().filter(|it| it.0 == name).map(|it| it.1).collect();
    if found.is_empty() {
        return Err(Diagnostic::error(format!("`{function}` has no variable `{name}`"))
            .at(function_span(functions[0]))
            .suggest(name, candidates.iter().map(|it| it.0)));
    }
    Ok(found)
}
