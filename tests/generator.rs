//! Seeded random C programs that are free of undefined behaviour, end quickly, and print a checksum.
//!
//! Expressions have no side effects, signed arithmetic only sees small operands, and every loop has its own counter.

use std::fmt::Write;

use fastrand::Rng;

const INTEGERS: [&str; 11] = [
    "char",
    "signed char",
    "unsigned char",
    "short",
    "unsigned short",
    "int",
    "unsigned",
    "long",
    "unsigned long",
    "unsigned long long",
    "_Bool",
];
const CONSTANTS: [&str; 12] = [
    "0",
    "1",
    "-1",
    "7",
    "'x'",
    "255",
    "-128",
    "0x7fffffff",
    "(-2147483647 - 1)",
    "0x80000000u",
    "-5000000000LL",
    "0xfffffffffffffff0ull",
];
const FIELDS: [&str; 9] =
    ["small", "count", "flag", "delta", "wide", "cell.word", "cell.bytes[1]", "cell.halves[1]", "row[2]"];
const PRELUDE: &str = "int printf(const char *, ...);
union cell { unsigned word; unsigned char bytes[4]; short halves[2]; };
typedef struct record {
    signed char small;
    int count;
    unsigned flag : 3;
    int delta : 11;
    unsigned long long wide;
    union cell cell;
    int row[3];
} Record;
static unsigned long long checksum;
static void mix(unsigned long long value) { checksum = (checksum ^ value) * 0x100000001b3ull + 1; }
";
const SCALARS: usize = 6;
const LOCALS: usize = 4;
const FUNCTIONS: usize = 4;
const DEEPEST: usize = 3;
const CALLS: usize = 3;

pub struct Generated {
    pub source: String,
    /// The globals that the program computes with.
    pub globals: Vec<String>,
}

pub fn program(seed: u64) -> Generated {
    let mut generator = Generator { random: Rng::with_seed(seed), ..Generator::default() };
    let mut source = PRELUDE.to_owned();
    let mut globals: Vec<String> = (0..SCALARS).map(|index| format!("g{index}")).collect();
    for global in &globals {
        let _ = writeln!(source, "static {} {global} = {};", generator.pick(&INTEGERS), generator.constant());
    }
    let records = [generator.record(), generator.record()].join(", ");
    let _ = writeln!(source, "static Record records[2] = {{ {records} }};");
    let _ = writeln!(source, "static int grid[2][4] = {{ {{ {} }}, {{ {} }} }};", generator.list(4), generator.list(2));
    let _ = writeln!(source, "static const short table[5] = {{ {} }};", generator.list(5));
    source.push_str("static int *shared = &grid[1][2];\n");
    source.extend((0..FUNCTIONS).map(|index| generator.function(index)));

    source.push_str("int main(void) {\n");
    for index in 0..FUNCTIONS {
        let _ = writeln!(source, "mix(f{index}({}, &grid[0][{index}], records[{}]));", generator.list(2), index % 2);
    }
    source.extend(globals.iter().map(|global| format!("mix({global});\n")));
    source.push_str("for (int i = 0; i < 8; i++) mix(grid[i / 4][i % 4]);\n");
    source.extend(FIELDS.map(|field| format!("mix(records[0].{field}); mix(records[1].{field});\n")));
    source.push_str("printf(\"%llx\\n\", checksum);\nreturn 0;\n}\n");
    globals.extend(["records", "grid", "shared"].map(String::from));
    Generated { source, globals }
}

#[derive(Default)]
struct Generator {
    random: Rng,
    /// The index of the function being written, which may call those before it.
    function: usize,
    calls: usize,
    counters: usize,
    /// How many of the function's outermost labels lie behind.
    labels: usize,
    loops: usize,
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    fn constant(&mut self) -> String {
        if self.random.bool() { self.pick(&CONSTANTS).to_owned() } else { self.random.i32(-20..100).to_string() }
    }

    fn list(&mut self, length: usize) -> String {
        Vec::from_iter((0..length).map(|_| self.constant())).join(", ")
    }

    fn record(&mut self) -> String {
        format!("{{ {}, {{ {} }}, {{ {} }} }}", self.list(5), self.constant(), self.list(2))
    }

    fn index(&mut self, length: usize, depth: usize) -> String {
        if depth == 0 || self.random.bool() {
            return self.random.usize(..length).to_string();
        }
        format!("(unsigned){} % {length}", self.expression(depth - 1))
    }

    fn variable(&mut self) -> String {
        match self.random.u8(..4) {
            0 => format!("g{}", self.random.usize(..SCALARS)),
            1 => self.pick(&["first", "second"]).to_owned(),
            _ => format!("v{}", self.random.usize(..LOCALS)),
        }
    }

    fn place(&mut self, depth: usize) -> String {
        match self.random.u8(..12) {
            0 => format!("records[{}].{}", self.index(2, depth), self.pick(&FIELDS)),
            1 => format!("{}{}", self.pick(&["own.", "chosen->"]), self.pick(&FIELDS)),
            2 => format!("grid[{}][{}]", self.index(2, depth), self.index(4, depth)),
            3 => format!("buffer[{}]", self.index(4, depth)),
            4 => self.pick(&["(*pointer)", "(*shared)", "((unsigned char *)pointer)[1]"]).to_owned(),
            _ => self.variable(),
        }
    }

    /// An `int` whose square does not overflow.
    fn small(&mut self, depth: usize) -> String {
        format!("({}){}", self.pick(&["signed char", "unsigned char", "short"]), self.expression(depth))
    }

    fn expression(&mut self, depth: usize) -> String {
        let Some(inner) = depth.checked_sub(1).filter(|_| self.random.u8(..5) > 0) else {
            return if self.random.u8(..4) == 0 { format!("({})", self.constant()) } else { self.place(depth) };
        };
        let left = self.expression(inner);
        match self.random.u8(..12) {
            0 => format!("({} {} {})", self.small(inner), self.pick(&["+", "-", "*"]), self.small(inner)),
            1 => {
                let (ty, operator) = (self.pick(&["unsigned", "unsigned long"]), self.pick(&["+", "-", "*"]));
                format!("(({ty}){left} {operator} ({}){})", self.pick(&INTEGERS[..7]), self.expression(inner))
            }
            2 => format!("({left} {} (({} & 15) + 1))", self.pick(&["/", "%", ">>"]), self.expression(inner)),
            3 => format!("((unsigned){left} << ({} & 31))", self.expression(inner)),
            4 => format!("({left} {} {})", self.pick(&["&", "|", "^"]), self.expression(inner)),
            5 | 6 => format!("({left} {} {})", self.pick(&["<", "<=", ">", ">=", "==", "!="]), self.expression(inner)),
            7 => format!("({left} {} {})", self.pick(&["&&", "||"]), self.expression(inner)),
            8 => format!("({left} ? {} : {})", self.expression(inner), self.expression(inner)),
            9 => format!("({}{left})", self.pick(&["!", "~", "-(short)", "-(unsigned)"])),
            10 => format!("(({}){left})", self.pick(&INTEGERS)),
            _ if self.random.bool() => format!("table[(unsigned){left} % 5]"),
            _ => format!("((long)((short){left} * {}))", self.pick(&["0.25", "-1.5f", "3.0L"])),
        }
    }

    fn condition(&mut self) -> String {
        match self.random.u8(..6) {
            0 => format!("{} && steps++ % 3", self.expression(2)),
            1 => format!("steps-- & 1 || {}", self.expression(2)),
            _ => self.expression(2),
        }
    }

    fn function(&mut self, index: usize) -> String {
        (self.function, self.calls, self.counters, self.labels) = (index, 0, 0, 0);
        let [result, first, second] = [(); 3].map(|()| self.pick(&INTEGERS));
        let mut text =
            format!("static {result} f{index}({first} first, {second} second, int *pointer, Record own) {{\n");
        for local in 0..LOCALS {
            let _ = writeln!(text, "{} v{local} = {};", self.pick(&INTEGERS), self.constant());
        }
        let _ = writeln!(text, "int buffer[4] = {{ {} }};", self.list(3));
        text.push_str("Record *chosen = &records[1];\nunsigned steps = 0;\nint retries = 0;\n");
        let mut body = String::new();
        for label in 0..DEEPEST {
            self.labels = label + 1;
            let _ = write!(body, "part{label}:\n{}\n", self.block(DEEPEST));
        }
        text.extend((0..self.counters).map(|counter| format!("int n{counter} = 0;\n")));
        let _ = write!(text, "{body}part{DEEPEST}:\nmix(steps); mix(buffer[1]); mix(own.delta);\n");
        text.extend((0..LOCALS).map(|local| format!("mix(v{local});\n")));
        format!("{text}return {};\n}}\n", self.expression(2))
    }

    fn block(&mut self, depth: usize) -> String {
        let count = self.random.usize(1..5);
        format!("{{\n{}}}", String::from_iter((0..count).map(|_| self.statement(depth) + "\n")))
    }

    fn statement(&mut self, depth: usize) -> String {
        match self.random.u8(..if depth == 0 { 8 } else { 14 }) {
            0..=2 => format!("{} = {};", self.place(1), self.expression(3)),
            3 => {
                let operator = self.pick(&["^= ", "|= ", "&= ", "+= (unsigned long long)", "*= (unsigned long long)"]);
                format!("{} {operator}{};", self.place(1), self.expression(2))
            }
            4 => self.movement(),
            5 if self.function > 0 && self.calls < CALLS && self.loops < 2 => {
                self.calls += 1;
                let arguments = [self.expression(1), self.expression(1)].join(", ");
                let (callee, record) = (self.random.usize(..self.function), self.pick(&["own", "*chosen"]));
                format!(
                    "{} = f{callee}({arguments}, {}, {record});",
                    self.variable(),
                    self.pick(&["pointer", "buffer"])
                )
            }
            5 | 6 => format!("mix({});", self.expression(2)),
            7 => format!("if ({}) {}", self.condition(), self.jump()),
            8 => format!("if ({}) {}", self.condition(), self.block(depth - 1)),
            9 => format!("if ({}) {} else {}", self.condition(), self.block(depth - 1), self.statement(depth - 1)),
            10 => self.switch(depth - 1),
            _ => self.repetition(depth - 1),
        }
    }

    /// Statements that move pointers, copy records, or step a variable within an expression.
    fn movement(&mut self) -> String {
        match self.random.u8(..9) {
            0 => format!("pointer = {};", self.pick(&["shared", "buffer + 2", "&chosen->count", "own.row"])),
            1 => format!("shared = &grid[{}][{}];", self.index(2, 1), self.index(4, 1)),
            2 => format!("chosen = {} ? &own : records + {};", self.expression(1), self.index(2, 0)),
            3 => self.pick(&["own = *chosen;", "*chosen = records[0];", "records[1] = own;"]).to_owned(),
            4 => format!("buffer[steps++ % 4] = {};", self.expression(1)),
            5 => format!("v0 = {};", self.pick(&["chosen->wide++", "--chosen->cell.word", "own.flag++", "++steps"])),
            6 => "{ int *cursor = buffer; *cursor++ = v1; *cursor++ = v2; mix(*--cursor); }".to_owned(),
            7 => "{ long saved = v1; v1 = v2; v2 = v3; v3 = saved; }".to_owned(),
            _ => format!("{{ int before = *pointer; *shared = {}; mix(before ^ *pointer); }}", self.expression(1)),
        }
    }

    fn jump(&mut self) -> String {
        match self.random.u8(..8) {
            0..=4 if self.loops > 0 => self.pick(&["break;", "continue;"]).to_owned(),
            0 => format!("return {};", self.expression(1)),
            1 | 5 => format!("{{ if (retries++ < 2) goto part{}; }}", self.random.usize(..self.labels)),
            _ => format!("goto part{};", self.random.usize(self.labels..=DEEPEST)),
        }
    }

    fn switch(&mut self, depth: usize) -> String {
        let mut labels = ["case 0", "case 1", "case 2: case -1", "case 3 ... 5", "default"];
        self.random.shuffle(&mut labels);
        let mut text = format!("switch ({} % 7) {{\n", self.small(2));
        for label in &labels[..self.random.usize(2..=labels.len())] {
            let _ = writeln!(text, "{label}: {} {}", self.statement(depth), self.pick(&["break;", "break;", ""]));
        }
        text + "}"
    }

    fn repetition(&mut self, depth: usize) -> String {
        let (counter, count) = (format!("n{}", self.counters), self.random.u8(1..5));
        self.counters += 1;
        self.loops += 1;
        let body = self.block(depth);
        self.loops -= 1;
        match self.random.u8(..5) {
            0 => format!("{{ {counter} = {count}; while ({counter}--) {body} }}"),
            1 => format!("{{ {counter} = 0; do {body} while (++{counter} < {count} && {}); }}", self.expression(1)),
            // A loop with two ways in.
            2 => format!(
                "{{ {counter} = 0; if ({}) goto into_{counter};\nwhile ({counter}++ < {count}) {{ {} into_{counter}: {body} }} }}",
                self.expression(1),
                self.movement()
            ),
            _ => format!("for ({counter} = 0; {counter} < {count}; {counter}++) {{ mix({counter}); {body} }}"),
        }
    }
}
