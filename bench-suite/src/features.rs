//! What is timed. A new feature of pefacts is one more entry here.

/// One `pefacts` command line, run on each project or on each workload.
pub struct Feature {
    pub name: &'static str,
    pub subject: Subject,
    /// `{input}` is the compilation database or the workload's source, `{output}` a path that does not exist yet, and
    /// `{entry}` the function to start from. A word with `{static}` is repeated for each static parameter.
    pub command: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Project,
    /// The output is a residual program, which is then checked and timed itself.
    Workload,
}

const fn on_projects(name: &'static str, command: &'static str) -> Feature {
    Feature { name, subject: Subject::Project, command }
}

const fn on_workloads(name: &'static str, command: &'static str) -> Feature {
    Feature { name, subject: Subject::Workload, command }
}

/// The step that tools built on LLVM need before they can start. It is timed beside the features of projects.
pub const BITCODE: &str = "clang-bitcode";

#[rustfmt::skip]
pub const FEATURES: &[Feature] = &[
    on_projects("extract", "extract {input} -o {output}"),
    on_projects("points-to", "analyze {input} --points-to -o {output}"),
    on_projects("side-effects", "analyze {input} --side-effects -o {output}"),
    on_projects("bta", "analyze {input} --bta --entry {entry} --static={static} -o {output}"),
    on_projects("print", "print {input} --as c -o {output}"),
    on_workloads("mixline", "specialize {input} --entry {entry} --static={static} --whole-program -o {output}"),
    on_workloads("offline", "specialize {input} --entry {entry} --static={static} --whole-program --strategy offline -o {output}"),
    on_workloads("online", "specialize {input} --entry {entry} --static={static} --whole-program --strategy online -o {output}"),
];

/// The values of a command's placeholders.
pub struct Bindings<'a> {
    pub input: &'a str,
    pub output: &'a str,
    pub entry: &'a str,
    pub statics: &'a [String],
}

impl Feature {
    pub fn arguments(&self, bindings: &Bindings) -> Vec<String> {
        let expand = |word: &str| match word {
            "{input}" => vec![bindings.input.to_owned()],
            "{output}" => vec![bindings.output.to_owned()],
            "{entry}" => vec![bindings.entry.to_owned()],
            _ if word.contains("{static}") => bindings.statics.iter().map(|it| word.replace("{static}", it)).collect(),
            _ => vec![word.to_owned()],
        };
        self.command.split(' ').flat_map(expand).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_stays_one_argument() {
        let statics = ["n=2".to_owned(), "text=\"{entry} b\"".to_owned()];
        let bindings = Bindings { input: "my file.c", output: "out", entry: "f", statics: &statics };
        let arguments = on_workloads("test", "run {input} {entry} --static={static}").arguments(&bindings);
        assert_eq!(arguments, ["run", "my file.c", "f", "--static=n=2", "--static=text=\"{entry} b\""]);
    }
}
