//! Programs that move addresses about in structs, by every kind of pointer arithmetic and copy.
//!
//! The generator runs each statement itself, so it knows which aliases are real.

use std::ops::Range;

const WORDS: usize = 12;
const OBJECTS: usize = 3;

const PRELUDE: &str = "#include <stdint.h>
#include <stdlib.h>
#include <string.h>
void MAYALIAS(void *, void *);
struct inner { void *first, *pair[2]; };
struct record { void *head, *row[3]; struct inner inner[2]; void *tail[2]; };
static volatile long zero;
#define BYTES(to, from, size) for (long i = 0; i < size; i++) ((char *)to)[i] = ((char *)from)[i]
";

/// A variable of type `void **`.
#[derive(Clone)]
struct Cursor {
    name: String,
    word: usize,
    /// The words that it may be moved to without a cast.
    array: Range<usize>,
}

struct Generator {
    random: fastrand::Rng,
    text: String,
    cursors: Vec<Cursor>,
    /// The index of the token whose address each word holds.
    memory: Vec<usize>,
}

pub fn program(seeds: Range<u64>) -> String {
    let functions: String = seeds.clone().map(function).collect();
    let calls: String = seeds.map(|seed| format!("trial{seed}();\n")).collect();
    format!("{PRELUDE}{functions}int main(void) {{\n{calls}}}\n")
}

fn function(seed: u64) -> String {
    let (random, memory) = (fastrand::Rng::with_seed(seed), (0..OBJECTS * WORDS).collect());
    let mut generator = Generator { random, text: format!("void trial{seed}(void) {{\n"), cursors: Vec::new(), memory };
    generator.declare();
    (0..10).for_each(|_| generator.statement());
    for Cursor { name, word, .. } in generator.cursors.clone() {
        let (path, token) = (generator.path(word).0, generator.memory[word]);
        generator.text += &format!("MAYALIAS({name}, &{path});\nMAYALIAS(*{name}, &t{token});\n");
    }
    for (word, token) in generator.memory.clone().into_iter().enumerate().filter(|(word, token)| word != token) {
        let path = generator.path(word).0;
        generator.text += &format!("MAYALIAS({path}, &t{token});\n");
    }
    generator.text + "}\n"
}

impl Generator {
    fn declare(&mut self) {
        let tokens = |range: Range<usize>, mark| range.map(|it| format!("{mark}t{it}")).collect::<Vec<_>>().join(", ");
        self.text += &format!("static char {};\n", tokens(0..OBJECTS * WORDS, ""));
        let [first, second, third] = [0, 1, 2].map(|object| tokens(object * WORDS..(object + 1) * WORDS, "&"));
        self.text += &format!(
            "static struct record global = {{ {first} }};\n\
             struct record local = {{ {second} }}, *r0 = &global, *r1 = &local, *r2 = malloc(sizeof *r2);\n\
             *r2 = (struct record){{ {third} }};\n"
        );
    }

    /// A constant, or the same number in a form that the analysis cannot see.
    fn number(&mut self, number: impl TryInto<i64>) -> String {
        let number = number.try_into().ok().unwrap();
        if self.random.bool() { format!("({number})") } else { format!("(zero + {number})") }
    }

    /// An lvalue for a word, and the words of the array that it is in, or else of its object.
    fn path(&mut self, word: usize) -> (String, Range<usize>) {
        let (object, start) = (word / WORDS, word - word % WORDS);
        let (member, array) = match word % WORDS {
            0 => ("head".to_owned(), 0..WORDS),
            at @ 1..4 => (format!("row[{}]", self.number(at - 1)), 1..4),
            at @ (4 | 7) => (format!("inner[{}].first", self.number(at / 7)), 0..WORDS),
            at @ 5..10 => {
                let first = 5 + at / 7 * 3;
                (format!("inner[{}].pair[{}]", self.number(at / 7), self.number(at - first)), first..first + 2)
            }
            at => (format!("tail[{}]", self.number(at - 10)), 10..WORDS),
        };
        (format!("r{object}->{member}"), start + array.start..start + array.end)
    }

    fn add_cursor(&mut self, value: String, word: usize, array: Range<usize>) -> Cursor {
        let name = format!("c{}", self.cursors.len());
        // A volatile variable is in memory.
        let qualifier = if self.random.bool() { "volatile " } else { "" };
        self.text += &format!("void **{qualifier}{name} = {value};\n");
        self.cursors.push(Cursor { name, word, array });
        self.cursors[self.cursors.len() - 1].clone()
    }

    fn cursor(&mut self) -> Cursor {
        if let Some(cursor) = self.random.choice(&self.cursors).filter(|_| self.random.bool()) {
            return cursor.clone();
        }
        let word = self.random.usize(..OBJECTS * WORDS);
        let (path, array) = self.path(word);
        self.add_cursor(format!("&{path}"), word, array)
    }

    fn statement(&mut self) {
        match self.random.u32(..8) {
            0..4 => self.move_cursor(),
            4..7 => self.copy_words(),
            _ => {
                let [to, from] = [(); 2].map(|()| (self.random.usize(..OBJECTS), self.random.usize(..2)));
                let [left, right] = [to, from].map(|(object, at)| format!("r{object}->inner[{}]", self.number(at)));
                self.text += &format!("{left} = {right};\n");
                let [to, from] = [to, from].map(|(object, at)| object * WORDS + 4 + 3 * at);
                self.memory.copy_within(from..from + 3, to);
            }
        }
    }

    fn move_cursor(&mut self) {
        let Cursor { name, word, array } = self.cursor();
        let (start, kind) = (word - word % WORDS, self.random.u32(..5));
        let to = self.random.usize(if kind < 2 { array.clone() } else { start..start + WORDS });
        let by = to as i64 - word as i64;
        let after_cast = if array.contains(&to) && array.len() < WORDS { array.clone() } else { to..to + 1 };
        let (value, array) = match kind {
            0 => (format!("{name} + {}", self.number(by)), array),
            1 => (format!("{name} - {}", self.number(-by)), array),
            2 => (format!("(void **)((char *){name} + {})", self.number(8 * by)), after_cast),
            3 => (format!("(void **)((uintptr_t){name} - {})", self.number(-8 * by)), after_cast),
            _ => {
                let (offset, (path, array)) = (self.number(8 * (word - start)), self.path(to));
                (format!("&((struct record *)((char *){name} - {offset})){}", &path[2..]), array)
            }
        };
        self.add_cursor(value, to, array);
    }

    fn copy_words(&mut self) {
        let (to, from, kind) = (self.cursor(), self.cursor(), self.random.u32(..5));
        let room = |cursor: &Cursor| WORDS - cursor.word % WORDS;
        let count = if kind == 0 { 1 } else { self.random.usize(1..=room(&to).min(room(&from))) };
        let (left, right, size) = (&to.name, &from.name, self.number(8 * count));
        self.text += &match kind {
            0 => format!("*{left} = *{right};\n"),
            1 => format!("memmove({left}, {right}, {size});\n"),
            2 => format!("memmove({left}, {right}, {});\n", 8 * count),
            3 if to.word / WORDS != from.word / WORDS => format!("BYTES({left}, {right}, {size});\n"),
            _ => format!("{{ char *to = (char *){left}, *from = (char *){right}; memmove(to, from, {size}); }}\n"),
        };
        self.memory.copy_within(from.word..from.word + count, to.word);
    }
}
