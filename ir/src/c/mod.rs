//! The printer from IR to C, for programs as they came and for residuals.
//!
//! [`scope`] first settles every name. Functions and globals are then printed in parallel, each noting what it needs.
//! The declarations at the head of the file are written last, from those needs.

mod data;
mod definitions;
mod function;
mod literal;
mod names;
mod place;
mod scope;
mod speller;
mod symbols;
mod syntax;
mod typing;

use cranelift_entity::EntitySet;
use rayon::prelude::*;
use scope::Scope;
use speller::{Needs, Speller};

use crate::{FunctionId, GlobalId, Linkage, Name, Program, Symbol};

const UNUSED: &str = "__attribute__((unused)) ";
/// What follows the name of [`Scope::unwinder`].
const UNWINDER: &str = "(void *list)
{
    void **entry = list;
    while (*entry)
        entry += 2;
    for (; entry != list; entry -= 2)
        ((void (*)(void *))entry[-2])(entry[-1]);
}";

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Any text, for a comment at the head of the file.
    pub header: String,
}

/// One self-contained file of GNU C that defines all that the program defines, except [`Program::setup`].
pub fn print(program: &Program, options: &Options) -> String {
    let scope = &Scope::new(program);
    let is_in_file = |id: &GlobalId| scope.objects[*id].initializer.is_some() && scope.objects[*id].home.is_none();
    let globals = definitions(scope, program.globals.keys().filter(is_in_file), |speller, id| {
        speller.global_definition(id, &|_| Name::default())
    });
    let has_body = |id: &FunctionId| scope::printed_body(program, *id).is_some();
    let functions = definitions(scope, program.functions.keys().filter(has_body), function::definition);

    let references = References::new(&globals, &functions);
    let speller = Speller::new(scope);
    let declarations = declarations(&speller, &references);
    let aliases = program.aliases.iter().zip(&scope.alias_names).map(|(alias, name)| speller.alias(alias, name));
    let aliases: String = aliases.collect();
    let head = speller.needs.into_inner();
    let needs =
        [&head].into_iter().chain(globals.iter().map(|it| &it.needs)).chain(functions.iter().map(|it| &it.needs));
    let types = definitions::type_definitions(scope, needs.flat_map(|it| &it.types).copied().collect());

    let mark =
        |symbol: &Symbol, is_used: bool| if symbol.linkage == Linkage::Internal && !is_used { UNUSED } else { "" };
    let globals = globals
        .iter()
        .flat_map(|it| [mark(&program.globals[it.id].symbol, references.globals.contains(it.id)), &it.text]);
    let functions = functions.iter().map(|it| {
        let function = &program.functions[it.id];
        let is_run = function.traits.constructor.or(function.traits.destructor).is_some();
        [mark(&function.symbol, is_run || references.functions.contains(it.id)), &it.text].concat()
    });
    let header = if options.header.is_empty() { String::new() } else { literal::comment(&options.header) };
    let assembly = program.assembly.iter().map(|it| format!("{};\n", it.trim_end().trim_end_matches(';'))).collect();
    let unwinder = scope.unwinder.as_ref().map_or(String::new(), |name| format!("static void {name}{UNWINDER}"));
    let sections = [header, types, declarations, globals.collect(), assembly, unwinder].into_iter().chain(functions);
    let sections: Vec<String> =
        sections.chain([aliases]).filter(|it| !it.is_empty()).map(|it| it.trim_end().to_owned() + "\n").collect();
    sections.join("\n")
}

struct Definition<Id> {
    id: Id,
    text: String,
    needs: Needs,
}

fn definitions<Id: Copy + Send>(
    scope: &Scope,
    ids: impl Iterator<Item = Id>,
    write: impl Fn(&Speller, Id) -> String + Sync,
) -> Vec<Definition<Id>> {
    let ids: Vec<Id> = ids.collect();
    let define = |id| {
        let speller = Speller::new(scope);
        let text = write(&speller, id);
        Definition { id, text, needs: speller.needs.into_inner() }
    };
    ids.into_par_iter().map(define).collect()
}

/// The symbols that others refer to, and those of them that are referred to before their definition.
#[derive(Default)]
struct References {
    functions: EntitySet<FunctionId>,
    globals: EntitySet<GlobalId>,
    early_functions: EntitySet<FunctionId>,
    early_globals: EntitySet<GlobalId>,
}

impl References {
    fn new(globals: &[Definition<GlobalId>], functions: &[Definition<FunctionId>]) -> References {
        let mut references = References::default();
        for Definition { id, needs, .. } in globals {
            references.functions.extend(needs.functions.iter().copied());
            references.early_functions.extend(needs.functions.iter().copied());
            references.globals.extend(needs.globals.iter().copied().filter(|it| it != id));
            references.early_globals.extend(needs.globals.iter().copied().filter(|it| it > id));
        }
        for Definition { id, needs, .. } in functions {
            references.functions.extend(needs.functions.iter().copied().filter(|it| it != id));
            references.early_functions.extend(needs.functions.iter().copied().filter(|it| it > id));
            references.globals.extend(needs.globals.iter().copied());
        }
        references
    }
}

fn declarations(speller: &Speller, references: &References) -> String {
    let (scope, program) = (speller.scope, speller.scope.program);
    let mut text = String::new();
    for (id, function) in program.functions.iter().filter(|&(id, _)| Some(id) != program.setup) {
        let is_needed = if function.body.is_some() {
            references.early_functions.contains(id) || function.symbol.assembly_name.is_some()
        } else {
            references.functions.contains(id) && !function.traits.is_builtin || symbols::is_alias(&function.symbol)
        };
        text.extend(is_needed.then(|| speller.prototype(id)));
    }
    for (id, object) in scope.objects.iter().filter(|(_, it)| !it.is_in_place && it.home.is_none()) {
        let is_needed = if object.initializer.is_some() {
            references.early_globals.contains(id)
        } else {
            references.globals.contains(id) || symbols::is_alias(&program.globals[id].symbol)
        };
        text.extend(is_needed.then(|| speller.global_declaration(id)));
    }
    text
}
