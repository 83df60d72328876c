//! What is measured. A new feature of pefacts is one more entry here.

use crate::counts::Count;
use crate::counts::Counted::{LinesStarting, LinesWith, Rows, RowsWith};

/// One `pefacts` command line, run on each project or on each workload.
pub struct Feature {
    pub name: &'static str,
    pub kind: Kind,
    /// `{input}` is the compilation database or the workload's source, `{output}` a path that does not exist yet,
    /// `{entry}` the function to start from and `{rules}` a file of rewrite rules. A word with `{static}` is repeated
    /// for each static parameter. Without `{output}`, the output is what the command prints.
    pub command: &'static str,
    pub counts: &'static [Count],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    OnProject,
    /// On a workload. `{static}` is a name with its value, and the output is a residual, which is checked and timed.
    Residual,
    /// On a workload. The output is a run-time specializer, which is timed, and so is what it generates.
    Generator,
}

const EXTRACTED: &[Count] = &[
    Count { name: "defined_functions", of: RowsWith("functions", "is_defined", "yes") },
    Count { name: "skipped_functions", of: RowsWith("functions", "is_skipped", "yes") },
];
const CALLS: &[Count] = &[
    Count { name: "indirect_edges", of: RowsWith("call_edges", "kind", "indirect") },
    Count { name: "unknown_calls", of: Rows("unknown_calls") },
];
const EFFECTS: &[Count] = &[
    Count { name: "impure_functions", of: RowsWith("function_effects", "purity", "impure") },
    Count { name: "written_objects", of: RowsWith("effects", "effect", "writes") },
];
const TIMES: &[Count] = &[
    Count { name: "static_expressions", of: RowsWith("binding_times", "time", "static") },
    Count { name: "dynamic_expressions", of: RowsWith("binding_times", "time", "dynamic") },
];
const CLONES: &[Count] = &[Count { name: "clone_pairs", of: Rows("clone_pairs") }];
const GOTOS: &[Count] = &[Count { name: "gotos", of: LinesWith(" goto ") }];
const HUNKS: &[Count] = &[Count { name: "hunks", of: LinesStarting("@@") }];
/// The indented lines: those of functions, records and tables.
const SIZE: &[Count] = &[Count { name: "residual_lines", of: LinesStarting("    ") }];

const fn feature(kind: Kind, name: &'static str, counts: &'static [Count], command: &'static str) -> Feature {
    Feature { name, kind, command, counts }
}

#[rustfmt::skip]
pub const FEATURES: &[Feature] = &[
    feature(Kind::OnProject, "extract", EXTRACTED, "extract {input} -o {output}"),
    feature(Kind::OnProject, "points-to", CALLS, "analyze {input} --points-to -o {output}"),
    feature(Kind::OnProject, "side-effects", EFFECTS, "analyze {input} --side-effects -o {output}"),
    feature(Kind::OnProject, "bta", TIMES, "analyze {input} --bta --entry {entry} --static={static} -o {output}"),
    feature(Kind::OnProject, "clones", CLONES, "analyze {input} --clones -o {output}"),
    feature(Kind::OnProject, "print", GOTOS, "print {input} --as c -o {output}"),
    feature(Kind::OnProject, "rewrite", HUNKS, "rewrite {input} --rules {rules}"),
    feature(Kind::OnProject, "goto-elimination", HUNKS, "rewrite {input} --pass goto-elimination"),
    feature(Kind::OnProject, "code-motion", HUNKS, "rewrite {input} --pass code-motion"),
    feature(Kind::OnProject, "normalize", HUNKS, "rewrite {input} --pass normalize"),
    feature(Kind::Residual, "mixline", SIZE, "specialize {input} --entry {entry} --static={static} --whole-program -o {output}"),
    feature(Kind::Residual, "offline", SIZE, "specialize {input} --entry {entry} --static={static} --whole-program --strategy offline -o {output}"),
    feature(Kind::Residual, "online", SIZE, "specialize {input} --entry {entry} --static={static} --whole-program --strategy online -o {output}"),
    feature(Kind::Generator, "runtime-jit", &[], "specialize {input} --entry {entry} --static={static} --runtime -o {output}"),
    feature(Kind::Generator, "runtime-cc", &[], "specialize {input} --entry {entry} --static={static} --runtime --backend cc -o {output}"),
];

/// What a feature is run on.
pub struct Subject {
    pub input: String,
    pub entry: String,
    pub statics: Vec<String>,
    /// For the C compiler.
    pub flags: Vec<String>,
}

impl Feature {
    pub fn arguments(&self, subject: &Subject, output: &str) -> Vec<String> {
        let expand = |word: &str| match word {
            "{input}" => vec![subject.input.clone()],
            "{output}" => vec![output.to_owned()],
            "{entry}" => vec![subject.entry.clone()],
            "{rules}" => vec![crate::home().join("rules/idioms.rules").display().to_string()],
            _ if word.contains("{static}") => subject.statics.iter().map(|it| word.replace("{static}", it)).collect(),
            _ => vec![word.to_owned()],
        };
        self.command.split(' ').flat_map(expand).chain(["--".to_owned()]).chain(subject.flags.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_stays_one_argument() {
        let statics = vec!["n=2".to_owned(), "text=\"{entry} b\"".to_owned()];
        let subject = Subject { input: "my file.c".into(), entry: "f".into(), statics, flags: vec!["-Ia b".into()] };
        let feature = feature(Kind::Residual, "test", &[], "run {input} {entry} --static={static}");
        let expected = ["run", "my file.c", "f", "--static=n=2", "--static=text=\"{entry} b\"", "--", "-Ia b"];
        assert_eq!(feature.arguments(&subject, "out"), expected);
    }
}
