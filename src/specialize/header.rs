//! The comment at the head of a residual: its static values, and all that it assumes.

use pefacts_specializer::{Job, Residual};

use super::options::{Options, split_assignment};

pub fn text(job: &Job, options: &Options, residual: &Residual) -> String {
    let (request, entry) = (job.request, &job.program.functions[job.request.entry].symbol);
    let file = &job.program.sources[entry.span.file].path;
    let mut lines =
        vec![format!("{} of {file}, specialized by pefacts with the {} strategy.", entry.name, job.strategy.name())];

    let values = options.statics.iter().map(|assignment| match split_assignment(assignment) {
        (name, Some(expression)) => format!("{name} = {expression}"),
        (name, None) => format!("{name}, as it is initialized"),
    });
    let environment = options.env.iter().map(|variable| match split_assignment(variable) {
        (name, Some(value)) => format!("the environment variable {name}: {value}"),
        (name, None) => format!("the environment variable {name} is not set"),
    });
    let values = values.chain(options.argv.iter().map(|words| format!("the command line: {words}"))).chain(environment);
    let form = match request.is_whole_program {
        true => "This file replaces the original program.",
        false => "This file is linked beside the original program.",
    };
    let assumptions = std::iter::once(form.to_owned()).chain(residual.assumptions.iter().map(ToString::to_string));
    for (heading, items) in [("Static values:", values.collect::<Vec<_>>()), ("Assumptions:", assumptions.collect())] {
        if !items.is_empty() {
            lines.extend([String::new(), heading.to_owned()]);
            lines.extend(items.iter().map(|item| format!("  {item}")));
        }
    }
    lines.join("\n")
}
