//! What the residual is compared with: the original, given the static values by a little C of ours.

use std::fmt::Write;

use pefacts_specializer::{Job, Parameter};

use crate::specialize::options::split_assignment;

/// C for the end of the entry's file, to be linked with `--wrap=main`. The static expressions run once, around `main`,
/// so that what they make on the stack lasts. An entry other than `main` gets a function like the residual's.
pub fn source(job: &Job, statics: &[String]) -> String {
    let (types, request) = (&job.program.types, job.request);
    let entry = &job.program.functions[request.entry];
    let spell = |ty| format!("__typeof__({})", types.display(types.unqualified(ty)));
    let variables = entry.body.iter().flat_map(|body| body.variables.values()).zip(&request.parameters);
    let (mut names, mut own, mut passed) = (Vec::new(), Vec::new(), Vec::new());
    for (variable, &parameter) in variables {
        names.push(variable.name.as_str());
        let list = if parameter == Parameter::Static && !request.is_guarded { &mut own } else { &mut passed };
        list.push(format!("{} {}", spell(variable.ty), variable.name));
    }

    let (mut once, mut each_call) = (String::new(), String::new());
    for (index, (name, expression)) in statics.iter().map(|it| split_assignment(it)).enumerate() {
        let Some(expression) = expression else { continue };
        let assignment = format!("    __builtin_memcpy((void *)&({name}), pefacts_values[{index}], sizeof({name}));\n");
        let _ = writeln!(once, "    __typeof__({name}) pefacts_{index} = {expression}\n    ;");
        let _ = writeln!(once, "    pefacts_values[{index}] = &pefacts_{index};");
        let holder = name.split(|it: char| !it.is_alphanumeric() && it != '_').find(|word| !word.is_empty());
        let position = names.iter().position(|&parameter| Some(parameter) == holder);
        if position.is_none_or(|it| request.parameters[it] == Parameter::Static) {
            once += &assignment;
        }
        each_call.extend(position.filter(|_| !request.is_guarded).map(|_| assignment));
    }

    let declare = |list: &[String]| list.iter().map(|it| format!("    {it};\n")).collect::<String>();
    let (arguments, all) = (names.join(", "), declare(&[&own[..], &passed].concat()));
    let mut text = format!("static const void *pefacts_values[{}];\n", statics.len() + 1);
    text += "int __real_main(int, char **, char **);\n";
    text += "int __wrap_main(int pefacts_argc, char **pefacts_argv, char **pefacts_envp)\n{\n";
    if entry.symbol.name == "main" {
        let received =
            names.iter().zip(["argc", "argv", "envp"]).map(|(name, it)| format!("    {name} = pefacts_{it};\n"));
        return format!("{text}{all}{}{once}    return main({arguments});\n}}\n", received.collect::<String>());
    }
    let result = types.signature(entry.symbol.ty).map_or("void".to_owned(), |signature| spell(signature.result));
    let parameters = if passed.is_empty() { "void".to_owned() } else { passed.join(", ") };
    format!(
        "{text}{all}{once}    return __real_main(pefacts_argc, pefacts_argv, pefacts_envp);\n}}\n\
         {result} {}({parameters})\n{{\n{}{each_call}    return ({})({arguments});\n}}\n",
        request.name,
        declare(&own),
        entry.symbol.name,
    )
}
