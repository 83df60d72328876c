//! `pefacts specialize --runtime`: a C file that carries the analyzed program to the run-time library.

mod file;
mod importer;
mod interface;
mod reach;
mod thunks;

use std::fs;
use std::path::{Component, Path, PathBuf};

use pefacts_image::{BackendChoice, Image, StrategyChoice, Tables};
use pefacts_ir::libc::Library;
use pefacts_ir::{Diagnostic, Failure, FloatFormat, Program, Target, TranslationUnit};
use pefacts_specializer::{Parameter, Request};

use self::interface::Interface;
use self::reach::Reach;
use super::options::{Options, StrategyName, split_assignment};
use crate::{diagnostics, output};

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BackendName {
    /// Make machine code in the process itself
    #[default]
    Jit,
    /// Run the C compiler and load what it makes
    Cc,
}

/// The flags that change what C means, so that the `cc` back end needs them too, beyond those of the target.
const MEANINGFUL_FLAGS: [&str; 6] =
    ["strict-aliasing", "strict-overflow", "delete-null-pointer-checks", "math-errno", "rounding-math", "builtin"];

/// Refuses what has no meaning at run time. The static values of a case file, which come before those of the
/// command line, are dropped.
pub fn settle_options(options: &mut Options, on_command_line: usize) -> Result<(), Diagnostic> {
    let from_case = options.statics.len() - on_command_line;
    if !options.runtime {
        let is_misplaced = options.backend.is_some() || options.header.is_some();
        return if is_misplaced { Err(Diagnostic::error("`backend` and `header` need `--runtime`")) } else { Ok(()) };
    }
    if options.whole_program || options.guard || options.verify || options.driver.is_some() {
        return Err(Diagnostic::error("`--runtime` goes with none of `whole-program`, `guard`, `verify` and `driver`"));
    }
    for (index, assignment) in options.statics.iter_mut().enumerate() {
        let (name, expression) = split_assignment(assignment);
        if name.contains(['.', '>', '[']) {
            return Err(Diagnostic::error(format!(
                "`{name}` is a member, and at run time only a whole parameter or global can be static"
            )));
        } else if expression.is_some() && index >= from_case {
            return Err(Diagnostic::error(format!("with `--runtime`, `{name}` gets its value when the program runs"))
                .help(format!("write `--static {name}`")));
        }
        *assignment = name.to_owned();
    }
    Ok(())
}

/// The generated file, which will be written to `output`. Writes the header, if one is wanted.
pub fn generate(
    program: &Program,
    library: &Library,
    options: &Options,
    mut request: Request,
    tables: Tables,
    output: Option<&Path>,
) -> Result<String, Diagnostic> {
    let entry = &program.functions[request.entry].symbol;
    let unit = program.units.iter().find(|unit| unit.functions.contains(&request.entry.as_u32()));
    let unit = unit.ok_or_else(|| Diagnostic::error("the entry is in none of the input files"))?;
    check_entry(program, &request)?;
    for path in output.into_iter().chain(options.header.as_deref()) {
        let is_input = |unit: &TranslationUnit| {
            fs::canonicalize(path).is_ok_and(|it| fs::canonicalize(&unit.file).is_ok_and(|file| it == file))
        };
        if program.units.iter().any(is_input) {
            return Err(Diagnostic::error(format!("`{}` is an input, which the generated file needs", path.display())));
        }
    }

    let reach = Reach::new(program, unit, &request, &tables)?;
    let generic = reach.must_be_called(program, &tables, request.entry, |it| diagnostics::show(&it, &program.sources));
    request.generic_functions.extend(generic);
    let strategy = match options.strategy.unwrap_or_default() {
        StrategyName::Offline => StrategyChoice::Offline,
        StrategyName::Online => StrategyChoice::Online,
        StrategyName::Mixline => StrategyChoice::Mixline,
    };
    let pruned = reach.prune(program);
    let described = pruned.functions.values().filter_map(|function| {
        let name = function.symbol.assembly_name.as_ref().unwrap_or(&function.symbol.name);
        Some(format!("{name}: {}\n", library.of(function)?))
    });
    let image = Image {
        library: described.collect(),
        thunks: thunks::collect(&pruned, library, request.entry),
        program: pruned,
        request,
        strategy,
        tables: tables.pack(strategy).map_err(|error| Diagnostic::error(error.to_string()))?,
        backend: backend(options.backend.unwrap_or_default(), unit, &program.types.target),
        symbols: reach.linked.keys().copied().collect(),
    };

    warn_of_unknown_values(&image, program);
    let interface = Interface::new(&image, options.name.as_deref().unwrap_or(&entry.name))?;
    let text = file::text(&image, &interface, &reach.linked, &include_path(&unit.file, output)?)?;
    if let Some(header) = &options.header {
        output::write(Some(header), interface.header().as_bytes()).map_err(|failure| *failure.diagnostic)?;
    }
    Ok(text)
}

/// The header is made from the inputs, so the first time no input can include it.
pub fn explain_missing_header(mut failure: Failure, options: &Options) -> Failure {
    let name = options.header.as_deref().and_then(Path::file_name).map(|name| format!("{}`", name.display()));
    let missing = failure.diagnostic.message.strip_prefix("cannot find the header `");
    if missing.zip(name).is_some_and(|(missing, name)| missing.rsplit('/').next() == Some(&name)) {
        let help =
            "pefacts makes that header from the inputs: leave this file out of them, or declare what it calls by hand";
        failure.diagnostic.help = Some(help.to_owned());
    }
    failure
}

fn warn_of_unknown_values(image: &Image, program: &Program) {
    let types = &image.program.types;
    for (_, ty) in image.parameters(Parameter::Static) {
        if types.scalar(ty).is_none() && !types.is_aggregate(ty) {
            let message = format!("a `{}` cannot be static, so every version runs the generic code", types.display(ty));
            let warning = Diagnostic::warning(message).at(program.functions[image.request.entry].symbol.span);
            diagnostics::show(&warning.help("leave that parameter dynamic"), &program.sources);
        }
    }
}

fn check_entry(program: &Program, request: &Request) -> Result<(), Diagnostic> {
    let (entry, target) = (&program.functions[request.entry].symbol, &program.types.target);
    let is_x86_64 = target.pointer_size == 8 && target.va_list_state == Target::X86_64_LINUX.va_list_state;
    let error = if !is_x86_64 || !cfg!(target_os = "linux") {
        Diagnostic::error("run-time specialization works on x86-64 Linux only")
    } else if request.is_whole_program {
        Diagnostic::error("`main` cannot be specialized at run time").help("choose a function that it calls")
    } else if program.types.signature(entry.ty).is_some_and(|signature| signature.is_variadic) {
        Diagnostic::error(format!("`{}` is variadic, so no version could fall back on it", entry.name))
            .help("specialize a function that takes a `va_list`, or one that calls this one")
    } else if request.parameters.iter().all(|&it| it == Parameter::Dynamic) && request.static_globals.is_empty() {
        Diagnostic::error("nothing is static").help("name a parameter or a global with `--static`")
    } else {
        return Ok(());
    };
    Err(error.at(entry.span))
}

fn backend(name: BackendName, unit: &TranslationUnit, target: &Target) -> BackendChoice {
    let is_meaningful = |flag: &&String| {
        let feature = flag.strip_prefix("-fno-").or_else(|| flag.strip_prefix("-f"));
        feature.is_some_and(|feature| MEANINGFUL_FLAGS.contains(&feature))
    };
    // The residual is in the types of the linked program, whose units may have had different flags.
    let of_target = [
        Some(if target.char_is_signed { "-fsigned-char" } else { "-funsigned-char" }),
        target.signed_overflow_wraps.then_some("-fwrapv"),
        (target.long_double_format == FloatFormat::Double).then_some("-mlong-double-64"),
        (target.long_double_format == FloatFormat::Quad).then_some("-mlong-double-128"),
    ];
    let own = unit.flags.iter().filter(is_meaningful).map(String::as_str);
    match name {
        BackendName::Jit => BackendChoice::Jit,
        BackendName::Cc => BackendChoice::Cc {
            compiler: unit.compiler.clone(),
            flags: own.chain(of_target.into_iter().flatten()).map(str::to_owned).collect(),
        },
    }
}

/// The entry's file as the output names it: relative, if the two are in one tree, so that the tree can move.
fn include_path(file: &Path, output: Option<&Path>) -> Result<String, Diagnostic> {
    let folder_of = |path: &Path| fs::canonicalize(std::path::absolute(path).ok()?.parent()?).ok();
    let file = folder_of(file).zip(file.file_name()).map_or(file.to_owned(), |(folder, name)| folder.join(name));
    let folder = output.and_then(folder_of).unwrap_or_default();
    let shared = file.components().zip(folder.components()).take_while(|(left, right)| left == right).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let path: PathBuf = if shared > 1 { up.chain(file.components().skip(shared)).collect() } else { file };
    let text = path.to_str().filter(|text| !text.contains(['"', '\n', '\r']) && !text.contains("??"));
    text.map(str::to_owned).ok_or_else(|| Diagnostic::error(format!("`#include` cannot name `{}`", path.display())))
}
