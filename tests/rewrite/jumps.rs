//! Seeded random programs that jump into and out of every kind of statement, and print the path that they take.

use fastrand::Rng;

const FUNCTIONS: usize = 40;
const PRELUDE: &str = "#include <stdio.h>\n\
    #define LEAVE break\n\
    static unsigned state, fuel, path;\n\
    static unsigned note(unsigned x) { return path = path * 31 + x; }\n\
    static unsigned pick(void) { state = state * 1103515245 + 12345; note(state); return state >> 16; }\n\
    static int go(void) { return pick() % 3 && fuel && fuel--; }\n";

struct Function {
    random: Rng,
    /// How many labels it has, and how many of them have been placed.
    labels: (usize, usize),
    variables: usize,
}

/// Which jumps a statement may make.
#[derive(Clone, Copy)]
struct Place {
    depth: u32,
    can_break: bool,
    can_continue: bool,
}

impl Function {
    fn label(&mut self) -> String {
        let (count, placed) = &mut self.labels;
        if placed == count || self.random.u8(..5) > 0 {
            return String::new();
        }
        *placed += 1;
        format!("l{placed}: ")
    }

    fn items(&mut self, place: Place) -> String {
        (0..self.random.usize(1..5)).map(|_| self.item(place) + "\n").collect()
    }

    fn item(&mut self, place: Place) -> String {
        match self.random.u8(..12) {
            0 => {
                self.variables += 1;
                format!("unsigned v{0} = pick(); note(v{0});", self.variables)
            }
            1 => format!("\n#if 1\n{}\n#else\nnote(1);\n#endif", self.statement(place)),
            _ => self.statement(place),
        }
    }

    fn body(&mut self, place: Place) -> String {
        let place = Place { depth: place.depth + 1, ..place };
        if self.random.u8(..4) == 0 { self.statement(place) } else { format!("{{\n{}}}", self.items(place)) }
    }

    fn statement(&mut self, place: Place) -> String {
        let (label, number) = (self.label(), self.random.u32(..1000));
        let (target, in_loop) =
            (self.random.usize(1..=self.labels.0), Place { can_break: true, can_continue: true, ..place });
        let statement = match self.random.u8(..if place.depth < 3 { 16 } else { 8 }) {
            0 | 1 => format!("if (go()) goto l{target};"),
            2 => format!("if (go()) {{ note({number}); goto l{target}; }}"),
            // Only a jump forwards is sure to end without fuel.
            3 if target > self.labels.1 => format!("goto l{target}; // ahead\n"),
            4 if place.can_break => format!("if (go()) {};", self.random.choice(["break", "LEAVE"]).unwrap()),
            5 if place.can_continue => "if (go()) continue;".to_owned(),
            8 => format!("if (pick() & 1) {}", self.body(place)),
            9 => format!("if (pick() & 1) {{ {} }} else {}", self.body(place), self.body(place)),
            10 => format!("while (go()) {}", self.body(in_loop)),
            11 => format!("do {} while (go());", self.body(in_loop)),
            12 => format!("for (note(2); go(); note(3)) {}", self.body(in_loop)),
            13 => {
                let inner = Place { depth: place.depth + 1, can_break: true, ..place };
                let cases = ["case 0", "default", "case 2"]
                    .map(|case| format!("{case}: {}\n{}", self.statement(inner), self.items(inner)));
                format!("switch (pick() % 4) {{\n{}}}", cases.concat())
            }
            14 => self.body(place),
            _ => format!("note({number});"),
        };
        label + &statement
    }
}

pub fn program(seed: u64) -> String {
    let (mut text, mut random) = (PRELUDE.to_owned(), Rng::with_seed(seed));
    for index in 0..FUNCTIONS {
        let mut function = Function { labels: (random.usize(1..5), 0), random: random.fork(), variables: 0 };
        let place = Place { depth: 0, can_break: false, can_continue: false };
        let body = function.items(place) + &function.items(place);
        let (count, placed) = function.labels;
        let rest: String = (placed + 1..=count).map(|label| format!("l{label}: note({label});\n")).collect();
        text += &format!("static void f{index}(void) {{\n{body}{rest}}}\n");
    }
    let calls = (0..FUNCTIONS).map(|index| {
        format!("for (int i = 0; i < 60; i++) fuel = 40, f{index}();\nprintf(\"f{index} %u\\n\", path);\n")
    });
    format!("{text}int main(void) {{\n{}return 0;\n}}\n", calls.collect::<String>())
}
