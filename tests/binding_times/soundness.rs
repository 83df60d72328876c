//! What is static and outside the key must not change with the dynamic input. Random programs print their state to
//! show whether it does.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use pefacts_facts::{ContextId, Time};
use rayon::prelude::*;

use super::Export;
use crate::support::Scratch;

const OPTIONS: [&str; 6] = ["--entry", "entry", "--static", "s", "--static", "table"];
const FUNCTIONS: usize = 4;

const PRELUDE: &str = "#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct pair { unsigned left, right; unsigned *to; const unsigned *from; };
typedef unsigned function(unsigned depth, unsigned s, unsigned d, unsigned *out, const unsigned *table);
static function f0, f1, f2, f3;
static function *const functions[] = { f0, f1, f2, f3 };
static unsigned g, h[2];
static struct pair with_left(struct pair pair, unsigned left) { pair.left = left; return pair; }
static struct pair swapped(struct pair pair, unsigned times)
{ for (times &= 3; times; times--) { unsigned left = pair.left; pair.left = pair.right; pair.right = left; } return pair; }
static struct pair either(struct pair a, unsigned test, struct pair b) { if (test) return a; return with_left(b, 8); }
static struct pair nested(struct pair pair, unsigned times) { return times & 3 ? nested(swapped(pair, 1), times - 1) : pair; }
static struct pair (*const changes[])(struct pair, unsigned) = { with_left, swapped };
static int order(const void *a, const void *b) { g++; return *(const unsigned *)a > *(const unsigned *)b; }
";

const LOCALS: &str = "unsigned a = 1, b = s, c = 2, x = 3, y = 4, row[4] = { 0 }, *p = &x, *heap = calloc(2, 4);
struct pair one = { 5, 6, &y, table }, other = one; union { unsigned whole; unsigned char bytes[4]; } u = { 7 };
";

const MAIN: &str = "int main(void)
{
    static const unsigned table[] = { 2, 0, 3, 1 };
    for (unsigned d = 0; d < 24; d++) {
        unsigned out = d;
        g = h[0] = h[1] = d;
        entry(2, 3, d * 0x9e3779b9u >> d, &out, table);
    }
}
";

const PLACES: &str = "a b c x y g h[0] h[1] row[0] row[1] *p *out heap[0] heap[1] one.left one.right other.left *one.to \
                      *other.to u.whole u.bytes[1]";

struct Writer(Rng);

impl Writer {
    fn pick<'a>(&mut self, words: &'a str) -> &'a str {
        self.0.choice(words.split_whitespace().collect::<Vec<_>>()).unwrap()
    }

    fn place(&mut self) -> String {
        if self.0.u8(..12) == 0 { format!("row[{} & 3]", self.value()) } else { self.pick(PLACES).into() }
    }

    fn value(&mut self) -> String {
        match self.0.u8(..14) {
            0..4 => self.pick("s s 1 2 3").into(),
            4 => "d".into(),
            5 => format!("{}[{} & 3]", self.pick("table one.from"), self.value()),
            6..9 => format!("({} {} {})", self.value(), self.pick("+ ^ < && +"), self.value()),
            _ => self.place(),
        }
    }

    fn test(&mut self) -> String {
        if self.0.bool() { format!("d >> {} & 1", self.0.u8(..8)) } else { format!("{} & 1", self.value()) }
    }

    fn block(&mut self, depth: u8) -> String {
        (0..self.0.u8(1..4)).map(|_| self.statement(depth + 1)).collect()
    }

    fn statement(&mut self, depth: u8) -> String {
        let address = |writer: &mut Writer| writer.pick("&x &y &g h row+1 heap &one.left out p");
        match self.0.u8(..if depth < 2 { 22 } else { 15 }) {
            0..5 => format!("{} = {}; ", self.place(), self.value()),
            5 => format!("{} = either(one, {}, other); ", self.pick("one other"), self.test()),
            6 => {
                let callee = self.pick("with_left with_left swapped nested changes[s&1] changes[d&1]");
                format!("{} = {callee}({}, {}); ", self.pick("one other"), self.pick("one other"), self.value())
            }
            7 => format!("{}++; ", self.pick("a b c x g one.left")),
            8 => format!("{} = {}; ", self.pick("p one.to other.to"), address(self)),
            9 => format!("one.from = {}; ", self.pick("table row")),
            10 => self.pick("other=one; one=other; memcpy(heap,row,8); memset(row,0,8); qsort(row,2,4,order);").into(),
            11..14 => {
                let callee = match self.0.bool() {
                    true => format!("f{}", self.0.usize(..FUNCTIONS)),
                    false => format!("functions[{} & 3]", self.value()),
                };
                let (values, out) = ([self.value(), self.value()].join(", "), address(self));
                format!("{} = {callee}(depth - 1, {values}, {out}, table); ", self.pick("a b c"))
            }
            14 if depth > 0 => format!("if ({}) return {}; ", self.test(), self.value()),
            14..18 => format!("if ({}) {{ {}}} else {{ {}}} ", self.test(), self.block(depth), self.block(depth)),
            18 => format!(
                "switch ({} & 3) {{ case 0: {} case 1: {} }} ",
                self.value(),
                self.block(depth),
                self.block(depth)
            ),
            _ => {
                let (bound, body) = (self.value(), self.block(depth));
                let jump = format!("if ({}) {}; ", self.test(), self.pick("break continue a=i i++ c+=table[i&3]"));
                format!("for (unsigned i = 0; i < ({bound} & 3); i++) {{ {jump}{body}}} ")
            }
        }
    }

    fn program(&mut self) -> String {
        let head = "(unsigned depth, unsigned s, unsigned d, unsigned *out, const unsigned *table)";
        let mut text = PRELUDE.to_owned();
        for number in 0..FUNCTIONS {
            let (body, result) = (self.block(0), self.value());
            text += &format!("static unsigned f{number}{head} {{\n{LOCALS}");
            text += &format!("if (!depth) return s; {body}\nreturn {result}; }}\n");
        }
        text += &format!("static unsigned entry{head} {{\n{LOCALS}depth = {}; g = s;\n", self.pick("2 s-1 1+(d&1)"));
        for _ in 0..8 {
            text += &self.statement(0);
            for place in PLACES.split_whitespace() {
                text += &format!("\nprintf(\"%d %u\\n\", __LINE__, {place} + 0u);");
            }
            text += "\n";
        }
        text + "return 0; }\n" + MAIN
    }
}

/// How many printed values were static, each of which was checked.
fn check(seed: u64) -> usize {
    let (scratch, source) = (Scratch::new(), Writer(Rng::with_seed(seed)).program());
    scratch.write("random.c", &source);
    let mut printed: BTreeMap<u32, BTreeSet<String>> = BTreeMap::new();
    for line in scratch.compile_and_run(&["-w", "random.c"], &[]).success().lines() {
        let (number, value) = line.split_once(' ').unwrap();
        printed.entry(number.parse().unwrap()).or_default().insert(value.into());
    }

    let export = Export::new(&scratch, "random.c", &OPTIONS);
    export.check(&OPTIONS).unwrap_or_else(|error| panic!("seed {seed}: {}\n{source}", error.message));
    let is_key = |value| export.tables.key_reason(ContextId::ENTRY, value).is_some();
    let probes = export.source.binding_times.iter().filter(|row| row.text.0.ends_with(b" + 0u"));
    let claims =
        probes.filter(|row| row.time == Time::Static && !export.facts[row.expression].value.is_some_and(is_key));
    let checked = claims.filter_map(|row| Some((row.line, printed.get(&row.line)?)));
    checked.inspect(|(line, values)| assert!(values.len() == 1, "seed {seed}: line {line} varies\n{source}")).count()
}

#[test]
fn static_values_do_not_change_with_the_dynamic_input() {
    let count = std::env::var("PEFACTS_SEEDS").map_or(30, |count| count.parse().unwrap());
    let checked: usize = (0..count).into_par_iter().map(check).sum();
    assert!(checked > 20 * count as usize, "only {checked} values were static");
}
