//! What library functions do, for the analyses and the specializer alike. `libc.txt` is the table.

mod clause;

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

pub use clause::{Action, Atom, Clause, Term};
use rustc_hash::FxHashMap;

use crate::{Function, Name, Program};

/// A program that calls one of these can tell when and how its floating arithmetic is done.
pub const FLOAT_ENVIRONMENT: [&str; 6] =
    ["fesetround", "fesetenv", "fetestexcept", "feenableexcept", "fe_dec_setround", "__dfp_set_round"];

/// All that a function does. Without a clause, its result depends on its arguments alone and holds no address.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Behaviour(Arc<[Clause]>);

#[derive(Clone, Debug, Default)]
pub struct Library {
    functions: FxHashMap<Name, Behaviour>,
}

/// A line of a table that cannot be understood.
#[derive(Debug, PartialEq, Eq)]
pub struct TableError {
    pub line: u32,
    pub message: String,
}

impl Library {
    pub fn standard() -> &'static Library {
        static STANDARD: LazyLock<Library> = LazyLock::new(|| {
            let mut library = Library::default();
            library.add(include_str!("libc.txt")).expect("the built-in table is well formed");
            library
        });
        &STANDARD
    }

    /// Adds a table's entries, each `NAME... [(SUFFIX...)]: CLAUSE; ...`, whose names may take several lines. They
    /// replace earlier entries of the same name.
    pub fn add(&mut self, table: &str) -> Result<(), TableError> {
        let mut head = String::new();
        let mut last_line = 0;
        for (text, line) in table.trim_start_matches('\u{feff}').lines().zip(1..) {
            let text = text.split('#').next().unwrap_or_default().trim();
            let (names, clauses) = text.split_once(':').map_or((text, None), |(names, rest)| (names, Some(rest)));
            head.extend([names, " "]);
            last_line = if text.is_empty() { last_line } else { line };
            if let Some(clauses) = clauses {
                self.add_entry(&std::mem::take(&mut head), clauses).map_err(|message| TableError { line, message })?;
            }
        }
        let message = "expected `:` after the names of the functions".to_owned();
        if head.trim().is_empty() { Ok(()) } else { Err(TableError { line: last_line, message }) }
    }

    fn add_entry(&mut self, head: &str, clauses: &str) -> Result<(), String> {
        let behaviour: Behaviour = clauses.parse()?;
        let (names, suffixes) = head.trim().strip_suffix(')').and_then(|it| it.split_once('(')).unwrap_or((head, ""));
        if names.trim().is_empty() {
            return Err("expected the name of a function before `:`".to_owned());
        }
        for name in names.split_whitespace() {
            for suffix in std::iter::once("").chain(suffixes.split_whitespace()) {
                let name = Name::from_iter([name, suffix]);
                if !clause::is_identifier(&name) {
                    return Err(format!("`{name}` is not the name of a function"));
                }
                self.functions.insert(name, behaviour.clone());
            }
        }
        Ok(())
    }

    /// Also finds a function under the names that compilers and glibc give it: `__builtin_memcpy`, `__memcpy_chk`,
    /// `__isoc99_sscanf`.
    pub fn get(&self, name: &str) -> Option<&Behaviour> {
        let without_builtin = name.strip_prefix("__builtin_").unwrap_or(name);
        [name, without_builtin, plain_name(name)].into_iter().find_map(|name| self.functions.get(name))
    }

    /// The entries that hold in this program. Once it makes a stream of its own functions, any input or output may run
    /// them, and so counts as unknown code.
    pub fn within(&self, program: &Program) -> Cow<'_, Library> {
        let makes_stream = |function: &Function| matches!(&*function.symbol.name, "fopencookie" | "funopen");
        let mut library = Cow::Borrowed(self);
        if program.functions.values().any(makes_stream) {
            library.to_mut().functions.retain(|_, it| !it.has(Action::Input) && !it.has(Action::Output));
        }
        library
    }

    /// `None` for a function of the program's own, and for unknown code.
    pub fn of(&self, function: &Function) -> Option<&Behaviour> {
        let symbol = &function.symbol;
        let is_external = function.body.is_none() && !symbol.is_skipped;
        self.get(symbol.assembly_name.as_ref().unwrap_or(&symbol.name)).filter(|_| is_external)
    }
}

/// The standard name behind a compiler's or glibc's. A checking variant takes further arguments.
pub fn plain_name(name: &str) -> &str {
    let name = name.strip_prefix("__builtin_").unwrap_or(name);
    let unchecked = || name.strip_prefix("__")?.strip_suffix("_chk");
    name.strip_prefix("__isoc99_").or_else(|| name.strip_prefix("__isoc23_")).or_else(unchecked).unwrap_or(name)
}

impl Behaviour {
    /// How addresses pass through a function of which nothing is known.
    pub fn unknown() -> Behaviour {
        "escapes 0...; returns world".parse().expect("the clauses are well formed")
    }

    pub fn clauses(&self) -> &[Clause] {
        &self.0
    }

    pub fn has(&self, action: Action) -> bool {
        self.0.iter().any(|clause| clause.action == action)
    }

    /// The terms of all clauses with this action.
    pub fn terms(&self, action: Action) -> impl Iterator<Item = &Term> {
        self.0.iter().filter(move |clause| clause.action == action).flat_map(|clause| &clause.terms)
    }

    /// The position of the argument that the first term of this action names, such as a format or a size.
    pub fn position(&self, action: Action) -> Option<usize> {
        self.terms(action).next()?.position()
    }

    fn all_terms(&self) -> impl Iterator<Item = &Term> {
        self.0.iter().flat_map(|clause| &clause.terms)
    }

    fn follows(&self, action: Action, position: usize) -> bool {
        self.position(action).is_some_and(|format| position > format)
    }

    /// Whether it may read what this argument points to.
    pub fn reads(&self, position: usize) -> bool {
        self.terms(Action::Reads).any(|term| term.is_argument(position))
            || self.position(Action::Scans) == Some(position)
            || [Action::Prints, Action::PrintsList].into_iter().any(|action| self.follows(action, position + 1))
            || self.has(Action::Exports)
    }

    /// Whether it may write or free what this argument points to. `format` is its `printf` format, if that is known.
    pub fn writes(&self, position: usize, format: Option<&[u8]>) -> bool {
        self.terms(Action::Writes).chain(self.terms(Action::Frees)).any(|term| term.is_argument(position))
            || self.follows(Action::Scans, position)
            || self.follows(Action::PrintsList, position)
            || self.follows(Action::Prints, position) && format.is_none_or(|format| has_conversion(format, b'n'))
            || self.has(Action::Exports)
    }

    /// Whether this argument may be kept, stored, returned or passed to a callback.
    pub fn captures(&self, position: usize) -> bool {
        self.0.iter().any(|clause| {
            let kept = match clause.action {
                Action::Returns | Action::Escapes | Action::Calls | Action::Defers | Action::Spawns => &clause.terms,
                Action::Stores => &clause.terms[1..],
                _ => &[][..],
            };
            clause.action == Action::Exports || kept.iter().any(|term| term.is_argument(position))
        })
    }

    /// Whether it may touch memory of the program's that its arguments do not point to directly. Input and output
    /// alone do not count, though they fill and drain any buffer that a stream was given.
    pub fn reaches_further(&self) -> bool {
        use Action::*;
        let mut touched = [Reads, Writes, Frees].into_iter().flat_map(|action| self.terms(action));
        touched.any(|term| term.loads > 0 || term.atom == Atom::World)
            || [Calls, Spawns, PrintsList, Exits, Aborts, Jumps, Resumes, Synchronizes, Exports]
                .iter()
                .any(|&it| self.has(it))
    }

    pub fn allocates(&self) -> bool {
        self.all_terms().any(|term| term.atom == Atom::New)
    }

    pub fn sets_errno(&self) -> bool {
        self.allocates() || [Action::Errno, Action::Input, Action::Output].iter().any(|&action| self.has(action))
    }

    /// Whether it only reads memory, and perhaps sets `errno`.
    pub fn is_pure(&self) -> bool {
        use Action::*;
        !self.allocates() && self.0.iter().all(|clause| matches!(clause.action, Reads | Size | Returns | Errno | Early))
    }

    pub fn runs_early(&self) -> bool {
        self.has(Action::Early)
    }
}

const MODIFIERS: &[u8] = b"0123456789$*.#+-' IhlLqjzZt";

/// The modifiers and the last letter of each conversion in a `printf` or `scanf` format.
fn conversion_bytes(format: &[u8]) -> impl Iterator<Item = u8> {
    let mut is_in_conversion = false;
    format.iter().copied().filter(move |byte| {
        let goes_on = if is_in_conversion { MODIFIERS.contains(byte) } else { *byte == b'%' };
        std::mem::replace(&mut is_in_conversion, goes_on)
    })
}

/// Whether a `printf` or `scanf` format has a conversion that ends in, or has the modifier, `letter`.
pub fn has_conversion(format: &[u8], letter: u8) -> bool {
    conversion_bytes(format).any(|byte| byte == letter)
}

/// The most arguments that a `printf` format takes.
pub fn arguments_formatted(format: &[u8]) -> usize {
    conversion_bytes(format).filter(|byte| *byte == b'*' || !MODIFIERS.contains(byte) && !b"%m".contains(byte)).count()
}

/// What stands for a behaviour with no clause, since a cell is never empty.
const NO_CLAUSE: &str = "nothing";

impl FromStr for Behaviour {
    type Err = String;

    fn from_str(text: &str) -> Result<Behaviour, String> {
        let clauses = text.split(';').filter(|clause| !["", NO_CLAUSE].contains(&clause.trim()));
        clauses.map(str::parse).collect::<Result<_, _>>().map(Behaviour)
    }
}

impl fmt::Display for Behaviour {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Some((first, rest)) = self.0.split_first() else { return formatter.write_str(NO_CLAUSE) };
        write!(formatter, "{first}")?;
        rest.iter().try_for_each(|clause| write!(formatter, "; {clause}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn standard(name: &str) -> &'static Behaviour {
        Library::standard().get(name).unwrap()
    }

    #[test]
    fn every_entry_reads_back_as_it_prints() {
        for behaviour in Library::standard().functions.values() {
            assert_eq!(behaviour.to_string().parse().as_ref(), Ok(behaviour));
        }
    }

    #[test]
    fn aliases_find_the_plain_function() {
        assert_eq!(standard("__builtin___memcpy_chk"), standard("memcpy"));
        assert_eq!(standard("__isoc99_sscanf"), standard("sscanf"));
        assert_eq!(standard("__builtin___snprintf_chk").position(Action::Prints), Some(4));
        assert!(standard("sqrtf").runs_early() && Library::standard().get("frobnicate").is_none());
    }

    #[test]
    fn arguments_are_read_written_or_captured() {
        let memcpy = standard("memcpy");
        assert!(memcpy.writes(0, None) && memcpy.captures(0) && !memcpy.reads(0));
        assert!(memcpy.reads(1) && !memcpy.writes(1, None) && !memcpy.captures(1));
        assert!(standard("strlen").is_pure() && !standard("malloc").is_pure() && !standard("rand").is_pure());
        assert!(standard("qsort").reaches_further() && !standard("puts").reaches_further());
    }

    #[test]
    fn printf_writes_only_through_percent_n() {
        let printf = standard("printf");
        assert!(printf.reads(0) && printf.reads(1) && printf.writes(1, None));
        assert!(printf.writes(1, Some(b"a%hhn")) && !printf.writes(1, Some(b"%sn 100%%n")));
    }

    #[test]
    fn a_faulty_table_is_refused_at_its_line() {
        for (table, line) in [("a: reads 0\nb: eats 1", 2), ("\na b\n\n", 2), ("a: copies 0", 1), (": early", 1)] {
            assert_eq!(Library::default().add(table).unwrap_err().line, line, "{table}");
        }
    }
}
