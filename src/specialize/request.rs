//! From the names in the options to the specializer's request.

use std::fs;

use pefacts_analyses::binding_times::{self, Holder, Subject};
use pefacts_facts::Facts;
use pefacts_ir::{Diagnostic, FunctionId, Program, Variable};
use pefacts_specializer::{Parameter, Request, StaticFile, World};

use super::options::{Options, split_assignment, words};

/// The residual holds a copy of a static file, to check it against.
const LARGEST_FILE: u64 = 16 << 20;

/// `names` are the same options, as the binding-time analysis resolved them.
pub fn build(
    program: &Program,
    facts: &Facts,
    options: &Options,
    world: World,
    names: &binding_times::Request,
) -> Result<Request, Diagnostic> {
    let entry = names.root.entry;
    let symbol = &program.functions[entry].symbol;
    let is_main = symbol.name == "main";
    let name = options
        .name
        .clone()
        .unwrap_or_else(|| if is_main { "main".to_owned() } else { format!("{}_spec", symbol.name) });
    if !is_identifier(&name) {
        return Err(Diagnostic::error(format!("`{name}` is not a name that a C function can have")));
    }
    let parameter_count = program.types.signature(symbol.ty).map_or(0, |signature| signature.parameters.len());
    let mut request = Request::new(entry, name.into(), parameter_count);
    request.is_whole_program = options.whole_program || is_main;
    request.is_guarded = options.guard;
    request.world = world;
    request.is_traced = options.html.is_some() || options.tables.is_some();

    for member in &names.static_members {
        if let Holder::Parameter(position) = member.holder {
            request.parameters[position] = Parameter::PartlyStatic;
        }
    }
    names.root.static_parameters.iter().for_each(|&position| request.parameters[position] = Parameter::Static);
    for (name, _) in
        options.statics.iter().map(|it| split_assignment(it)).filter(|(_, expression)| expression.is_none())
    {
        let global = names.root.static_globals.iter().find(|&&global| program.globals[global].symbol.name == name);
        if options.runtime && global.is_none() {
            continue;
        }
        let help = format!("write `--static {name}=EXPR`; only a whole global can keep the value that it has");
        request.static_globals.push(
            *global.ok_or_else(|| Diagnostic::error(format!("`{name}` has no value")).at(symbol.span).help(help))?,
        );
    }

    let local = |variable: pefacts_facts::VariableId| {
        let function = facts[variable].function;
        (function, Variable::from_u32(variable.as_u32() - facts[function].first_variable))
    };
    for subject in &names.dynamics {
        match *subject {
            Subject::Local(variable) => request.dynamic_variables.push(local(variable)),
            Subject::Global(global) => request.dynamic_globals.push(global),
        }
    }
    for subject in &names.keys {
        if let Subject::Local(variable) = *subject {
            request.key_variables.push(local(variable));
        }
    }
    for name in &options.generic {
        request.generic_functions.extend(functions_named(program, name)?);
    }
    Ok(request)
}

/// Reads the static files.
pub fn world(options: &Options, entry: &str) -> Result<World, Diagnostic> {
    let is_given = options.argv.is_some() || !options.env.is_empty() || !options.static_file.is_empty();
    if is_given && entry != "main" {
        return Err(Diagnostic::error("`--argv`, `--env` and `--static-file` need `--entry main`"));
    }
    let mut world = World::default();
    if let Some(argv) = &options.argv {
        let mut words = words(argv)?;
        world.has_more_words = words.pop_if(|last| last == "...").is_some();
        if words.is_empty() {
            return Err(Diagnostic::error("`--argv` starts with the program's name"));
        } else if world.has_more_words && options.guard {
            return Err(Diagnostic::error("`--guard` needs the whole command line, so `--argv` cannot end in `...`"));
        }
        world.command_line = Some(words.into_iter().map(String::into_bytes).collect());
    }
    for (name, value) in options.env.iter().map(|variable| split_assignment(variable)) {
        if name.is_empty() {
            return Err(Diagnostic::error("`--env` needs a variable's name"));
        }
        world.environment.retain(|(earlier, _)| earlier != name.as_bytes());
        world.environment.push((name.into(), value.map(Into::into)));
    }
    for path in &options.static_file {
        let unreadable = |problem| Diagnostic::error(format!("cannot take `{path}` as a static file: {problem}"));
        let metadata = fs::metadata(path).map_err(|error| unreadable(error.to_string()))?;
        if !metadata.is_file() || metadata.len() > LARGEST_FILE {
            return Err(unreadable(format!("it is not a regular file of at most {} MiB", LARGEST_FILE >> 20)));
        }
        let contents = fs::read(path).map_err(|error| unreadable(error.to_string()))?;
        world.files.push(StaticFile { path: path.clone().into_bytes(), contents });
    }
    Ok(world)
}

/// `--static`, and the parameters that a wholly static command line gives values to.
pub fn static_names(program: &Program, options: &Options, world: &World) -> Vec<String> {
    let is_static = world.command_line.is_some() && !world.has_more_words;
    let main =
        program.definitions("main").filter(|_| is_static).filter_map(|main| program.functions[main].body.as_ref());
    let parameters = main.flat_map(|body| body.variables.values().take(body.parameters().len().min(2)));
    options.statics.iter().cloned().chain(parameters.map(|variable| variable.name.to_string())).collect()
}

fn is_identifier(name: &str) -> bool {
    const KEYWORDS: &str = "auto break case char const continue default do double else enum extern float for goto if \
        inline int long register restrict return short signed sizeof static struct switch typedef union unsigned void \
        volatile while";
    !KEYWORDS.split(' ').any(|keyword| keyword == name)
        && name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|it| it.is_alphanumeric() || "_$".contains(it))
}

fn functions_named(program: &Program, name: &str) -> Result<Vec<FunctionId>, Diagnostic> {
    let named: Vec<FunctionId> =
        program.functions.iter().filter(|(_, it)| it.symbol.name == name).map(|(id, _)| id).collect();
    let candidates = program.functions.values().map(|function| function.symbol.name.as_str());
    if named.is_empty() {
        Err(Diagnostic::error(format!("the input has no function `{name}`")).suggest(name, candidates))
    } else {
        Ok(named)
    }
}
