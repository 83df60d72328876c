//! The pragmas that change what declarations mean.

use crate::lex::stream::{Stream, Symbol};
use crate::lex::{Kind, Scanner};
use crate::platform::Platform;

/// A setting that pragmas change and restore: its value from each token on.
struct Timeline<T> {
    changes: Vec<(u32, T)>,
    /// What `push` saved, perhaps under a name.
    saved: Vec<(Option<String>, T)>,
}

impl<T: Clone> Timeline<T> {
    fn new(initial: T) -> Self {
        Timeline { changes: vec![(0, initial)], saved: Vec::new() }
    }

    fn at(&self, position: u32) -> &T {
        &self.changes[self.changes.partition_point(|&(from, _)| from <= position) - 1].1
    }

    fn push(&mut self, name: Option<&str>) {
        self.saved.push((name.map(str::to_owned), self.at(u32::MAX).clone()));
    }

    fn pop(&mut self, position: u32, name: Option<&str>) {
        let named = self.saved.iter().rposition(|(saved, _)| name.is_some() && saved.as_deref() == name);
        self.saved.truncate(named.map_or(self.saved.len(), |index| index + 1));
        self.changes.extend(self.saved.pop().map(|(_, value)| (position, value)));
    }
}

pub(super) struct Pragmas {
    pack: Timeline<Option<u64>>,
    /// The quoted arguments of the `#pragma GCC target`s in force.
    targets: Timeline<Vec<String>>,
    /// `#pragma weak NAME`, or `NAME = TARGET`.
    pub weak: Vec<(Symbol, Option<Symbol>)>,
    /// `#pragma redefine_extname OLD NEW`.
    pub renames: Vec<(Symbol, String)>,
    /// Where `#pragma scalar_storage_order` or `#pragma ms_struct` is first used.
    pub foreign_layout_from: Option<u32>,
}

impl Pragmas {
    pub fn read(stream: &Stream, platform: &Platform) -> Pragmas {
        let (pack, targets) = (Timeline::new(platform.default_pack), Timeline::new(Vec::new()));
        let mut pragmas = Pragmas { pack, targets, weak: Vec::new(), renames: Vec::new(), foreign_layout_from: None };
        for pragma in &stream.pragmas {
            let lexemes = Scanner::within_line(pragma.text, 0..pragma.text.len());
            let words = lexemes.filter(|lexeme| matches!(lexeme.kind, Kind::Identifier | Kind::Number | Kind::String));
            let words: Vec<&str> =
                words.filter_map(|word| std::str::from_utf8(&pragma.text[word.range()]).ok()).collect();
            let symbol = |word: &str| stream.names.get(word.as_bytes());
            match words[..] {
                // GCC ignores the pragma under `-fpack-struct`.
                ["pack", ..] if platform.pack_all => {}
                ["pack", ref arguments @ ..] => pragmas.change_pack(pragma.position, arguments, platform),
                ["GCC", "push_options"] => pragmas.targets.push(None),
                ["GCC", "pop_options"] => pragmas.targets.pop(pragma.position, None),
                ["GCC", "reset_options"] => pragmas.targets.changes.push((pragma.position, Vec::new())),
                ["GCC", "target", ref added @ ..]
                | ["clang", "attribute", "push", "__attribute__", "target", ref added @ ..] => {
                    if words[0] == "clang" {
                        pragmas.targets.push(None);
                    }
                    let mut targets = pragmas.targets.at(u32::MAX).clone();
                    targets.extend(added.iter().filter(|word| word.starts_with('"')).map(|&word| word.to_owned()));
                    pragmas.targets.changes.push((pragma.position, targets));
                }
                ["clang", "attribute", "push", ..] => pragmas.targets.push(None),
                ["clang", "attribute", "pop"] => pragmas.targets.pop(pragma.position, None),
                ["weak", name] => pragmas.weak.extend(symbol(name).map(|name| (name, None))),
                ["weak", name, target] => pragmas.weak.extend(symbol(name).map(|name| (name, symbol(target)))),
                ["redefine_extname", old, new] => pragmas.renames.extend(symbol(old).map(|old| (old, new.to_owned()))),
                ["scalar_storage_order", "big", ..] | ["ms_struct", "on"] => {
                    pragmas.foreign_layout_from.get_or_insert(pragma.position);
                }
                _ => {}
            }
        }
        pragmas
    }

    fn change_pack(&mut self, position: u32, arguments: &[&str], platform: &Platform) {
        let number = arguments.iter().find_map(|word| word.parse::<u64>().ok());
        let name = arguments.iter().skip(1).find(|word| word.parse::<u64>().is_err()).copied();
        match arguments.first() {
            None => self.pack.changes.push((position, platform.default_pack)),
            Some(&"push") => self.pack.push(name),
            Some(&"pop") => self.pack.pop(position, name),
            Some(_) => {}
        }
        match number {
            Some(0) => self.pack.changes.push((position, platform.default_pack)),
            Some(1 | 2 | 4 | 8 | 16) => self.pack.changes.push((position, number)),
            _ => {}
        }
    }

    pub fn pack_at(&self, position: u32) -> Option<u64> {
        *self.pack.at(position)
    }

    /// The attribute that has the effect of the target pragmas at `position`.
    pub fn target_attribute_at(&self, position: u32) -> Option<String> {
        let targets = self.targets.at(position);
        (!targets.is_empty()).then(|| format!("target({})", targets.join(", ")))
    }
}
