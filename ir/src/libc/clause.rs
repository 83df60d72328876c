//! The notation in which library functions are described.

use std::fmt;
use std::str::FromStr;

use crate::Name;

macro_rules! actions {
    ($($(#[doc = $meaning:literal])* $variant:ident = $word:literal, $terms:pat,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Action { $($(#[doc = $meaning])* $variant,)* }

        impl Action {
            const ALL: &[Action] = &[$(Action::$variant),*];

            pub fn word(self) -> &'static str {
                match self { $(Action::$variant => $word,)* }
            }

            fn takes(self, count: usize) -> bool {
                match self { $(Action::$variant => matches!(count, $terms),)* }
            }
        }
    };
}

actions! {
    /// Reads the memory that each term points to.
    Reads = "reads", 1..,
    /// Writes the memory that each term points to.
    Writes = "writes", 1..,
    /// Ends the block that the term points to.
    Frees = "frees", 1,
    /// It reads, writes and copies at most as many bytes as the term says.
    Size = "size", 1,
    /// The result may be any of the terms.
    Returns = "returns", 1..,
    /// Stores any of the later terms where the first points.
    Stores = "stores", 2..,
    /// Copies memory to where the first term points from where the second does.
    Copies = "copies", 2,
    /// Reorders the array that the first term points to, whose elements have the size that the second says.
    Permutes = "permutes", 2,
    /// Hands the terms to unknown code.
    Escapes = "escapes", 1..,
    /// Calls the first term with the others.
    Calls = "calls", 1..,
    /// Has the first term called with the others at exit.
    Defers = "defers", 1..,
    /// Has the first term called with the others at any time, as a thread or a signal handler.
    Spawns = "spawns", 1..,
    /// Formats the arguments after the first term, a `printf` format, to where the second points.
    Prints = "prints", 2,
    /// The same, with a `va_list` after the format.
    PrintsList = "prints_list", 2,
    /// Parses text that may spell the second term into the arguments after the first, a `scanf` format.
    Scans = "scans", 2,
    Input = "input", 0,
    Output = "output", 0,
    /// May set `errno`, as may all that allocates or does input or output.
    Errno = "errno", 0,
    /// May end the program after running the exit handlers.
    Exits = "exits", 0,
    /// May end the program after running a signal handler at most.
    Aborts = "aborts", 0,
    /// Leaves like `longjmp`.
    Jumps = "jumps", 0,
    /// Returns again, like `setjmp`.
    Resumes = "resumes", 0,
    /// Other threads and signal handlers may be seen to run.
    Synchronizes = "synchronizes", 0,
    /// It is unknown code that may name the program's external symbols.
    Exports = "exports", 0,
    /// The specializer may run it.
    Early = "early", 0,
}

/// What a term starts from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    /// `2`.
    Argument(u32),
    /// `2...`: that argument or any later one.
    ArgumentsFrom(u32),
    /// `new`: the block that this call allocates.
    New,
    /// `world`: an address outside the program.
    World,
    /// `answer`: what the function that it calls returns.
    Answer,
    /// `@name`: the address of an object of the library's own.
    State(Name),
}

/// An atom, with a `*` in front for each load through it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term {
    pub loads: u8,
    pub atom: Atom,
    /// A final `+`: the atom, and each address that is loaded, may be moved within its object.
    pub is_moved: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Clause {
    pub action: Action,
    pub terms: Vec<Term>,
}

impl Term {
    /// Whether it is the argument at this position, and not something loaded through that.
    pub fn is_argument(&self, position: usize) -> bool {
        self.loads == 0
            && match self.atom {
                Atom::Argument(own) => own as usize == position,
                Atom::ArgumentsFrom(first) => first as usize <= position,
                _ => false,
            }
    }

    /// The position of the one argument that it is.
    pub fn position(&self) -> Option<usize> {
        match self.atom {
            Atom::Argument(position) if self.loads == 0 => Some(position as usize),
            _ => None,
        }
    }
}

impl FromStr for Term {
    type Err = String;

    fn from_str(text: &str) -> Result<Term, String> {
        let refusal = || format!("`{text}` is not a term such as `0`, `1+`, `*2`, `2...`, `new`, `world` or `@name`");
        let loaded = text.trim_start_matches('*');
        let loads = u8::try_from(text.len() - loaded.len()).map_err(|_| refusal())?;
        let (word, is_moved) = loaded.strip_suffix('+').map_or((loaded, false), |word| (word, true));
        let position = |digits: &str| digits.parse::<u8>().map(u32::from).map_err(|_| refusal());
        let atom = match (word, word.strip_prefix('@'), word.strip_suffix("...")) {
            ("new", ..) => Atom::New,
            ("world", ..) => Atom::World,
            ("answer", ..) => Atom::Answer,
            (_, Some(name), _) if is_identifier(name) => Atom::State(name.into()),
            (_, _, Some(first)) => Atom::ArgumentsFrom(position(first)?),
            _ => Atom::Argument(position(word)?),
        };
        Ok(Term { loads, atom, is_moved })
    }
}

impl FromStr for Clause {
    type Err = String;

    fn from_str(text: &str) -> Result<Clause, String> {
        let mut words = text.split_whitespace();
        let word = words.next().unwrap_or_default();
        let Some(&action) = Action::ALL.iter().find(|action| action.word() == word) else {
            let known: Vec<&str> = Action::ALL.iter().map(|action| action.word()).collect();
            return Err(format!("`{word}` is not an action; the actions are {}", known.join(", ")));
        };
        let terms = words.map(str::parse).collect::<Result<Vec<Term>, String>>()?;
        if !action.takes(terms.len()) {
            return Err(format!("`{}` has the wrong number of terms", text.trim()));
        }
        let needs_position = matches!(action, Action::Size | Action::Prints | Action::PrintsList | Action::Scans);
        if needs_position && terms[0].position().is_none() {
            return Err(format!("`{word}` must be followed by the position of an argument"));
        }
        Ok(Clause { action, terms })
    }
}

impl fmt::Display for Term {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&"*".repeat(self.loads.into()))?;
        match &self.atom {
            Atom::Argument(position) => write!(formatter, "{position}"),
            Atom::ArgumentsFrom(first) => write!(formatter, "{first}..."),
            Atom::New => write!(formatter, "new"),
            Atom::World => write!(formatter, "world"),
            Atom::Answer => write!(formatter, "answer"),
            Atom::State(name) => write!(formatter, "@{name}"),
        }?;
        formatter.write_str(if self.is_moved { "+" } else { "" })
    }
}

impl fmt::Display for Clause {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.action.word())?;
        self.terms.iter().try_for_each(|term| write!(formatter, " {term}"))
    }
}

pub(super) fn is_identifier(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '$'))
}
