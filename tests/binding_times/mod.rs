//! `analyze --bta`: the times and keys that the comments of small programs state, and the reports.

#[cfg(feature = "browser-tests")]
mod browser;
mod congruence;
mod reports;
mod soundness;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use pefacts_analyses::binding_times::{self, Names};
use pefacts_facts::*;
use rayon::prelude::*;

use crate::support::{Scratch, entries};

/// The tables that `analyze --bta -o out` wrote.
struct Export {
    facts: Facts,
    tables: BindingTimes,
    source: SourceTimes,
}

impl Export {
    fn new(scratch: &Scratch, input: &str, options: &[&str]) -> Export {
        scratch.pefacts(&[&["analyze", input, "--bta", "-o", "out"], options].concat()).success();
        let out = scratch.path("out");
        let facts = folder::read_facts(&out).unwrap();
        let (tables, source) = (folder::read(&out, &[&facts]).unwrap(), folder::read(&out, &[&facts]).unwrap());
        Export { facts, tables, source }
    }

    fn check(&self, options: &[&str]) -> Result<(), Diagnostic> {
        let values = |name| options.chunks(2).filter(move |pair| pair[0] == name).map(|pair| pair[1]);
        let statics: Vec<String> = values("--static").map(String::from).collect();
        let names = Names { entry: values("--entry").next().unwrap(), statics: &statics, ..Names::default() };
        let lookup = Lookup::new(&self.facts);
        binding_times::check(&lookup, &self.tables, &binding_times::resolve(&lookup, names).unwrap())
    }

    /// The times that an expression has in all contexts.
    fn times(&self, line: u32, text: &str) -> BTreeSet<&str> {
        let rows = self.source.binding_times.iter().filter(|row| row.line == line && *row.text.0 == *text.as_bytes());
        rows.map(|row| row.time.word()).collect()
    }
}

/// The keys that the listing gives for all contexts of the function on this line.
fn listed_keys(listing: &str, line: u32) -> String {
    let pairs = std::iter::zip(listing.lines(), listing.lines().skip(1));
    let lists = pairs.filter(|(head, _)| head.contains(&format!(".c:{line}:")));
    let lists = lists.filter_map(|(_, next)| next.strip_prefix("  key: "));
    let keys: BTreeSet<&str> = lists.flat_map(|list| list.split(", ")).collect();
    if keys.is_empty() { "none".into() } else { Vec::from_iter(keys).join(", ") }
}

/// The first line gives the options. `// static: TEXT` wants that expression of the line to be static in every
/// context; likewise `dynamic` and `both`, and `varies` wants static and dynamic. `// keys:` lists a function's keys.
fn faults_of_case(path: &str) -> Vec<String> {
    let (scratch, text) = (Scratch::new(), fs::read_to_string(path).unwrap());
    let options: Vec<&str> = text.lines().next().unwrap().split_whitespace().skip(2).collect();
    let export = Export::new(&scratch, path, &options);
    let listing = scratch.pefacts(&[&["analyze", "out", "--bta"], &options[..]].concat()).success();
    let name = Path::new(path).file_name().unwrap().display();

    let mut faults = Vec::from_iter(export.check(&options).err().map(|error| format!("{name}: {}", error.message)));
    let mut claim_count = 0;
    for (line, number) in text.lines().zip(1..).skip(1) {
        for (kind, claim) in line.split(" // ").skip(1).filter_map(|comment| comment.split_once(": ")) {
            let times = || Vec::from_iter(export.times(number, claim)).join(" and ");
            let (found, wanted) = match kind {
                "keys" => (listed_keys(&listing, number), claim),
                "varies" => (times(), "dynamic and static"),
                _ => (times(), kind),
            };
            faults.extend((found != wanted).then(|| format!("{name}:{number}: wanted {kind}: {claim}, found {found}")));
            claim_count += 1;
        }
    }
    assert!(claim_count > 0, "{name} claims nothing");
    faults
}

fn assert_cases_hold(folder: &str) {
    let faults: Vec<String> = entries(folder).par_iter().flat_map(|path| faults_of_case(path)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn times_are_as_the_comments_say() {
    assert_cases_hold("tests/cases/binding_times");
}

#[test]
fn a_pointer_that_may_lead_anywhere_shows_no_overlap() {
    let scratch = Scratch::new();
    let time_among = |count: usize| {
        let texts = Vec::from_iter((0..count).map(|number| format!("text{number}")));
        let source = format!(
            "static int f(const char *format, int d) {{ extern char text0[2]; text0[0] = d; return *format + 1; }}
            char {}[2], *all[] = {{ {} }};
            int main(int count, char **words) {{ return f(all[count], count); }}",
            texts.join("[2], "),
            texts.join(", "),
        );
        scratch.write("texts.c", &source);
        let export = Export::new(&scratch, "texts.c", &["--entry", "f", "--static", "format"]);
        Vec::from_iter(export.times(1, "*format + 1")).join(" and ")
    };
    assert_eq!([time_among(3), time_among(200)], ["dynamic", "static"]);
}

#[test]
fn keys_are_as_the_comments_say() {
    assert_cases_hold("tests/cases/keys");
}
