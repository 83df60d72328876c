//! The macros of a unit, as the preprocessor reports them between its other output.

use std::ops::Range;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::stream::{Stream, Symbol};
use super::{Kind, Scanner};

/// One token of a macro's replacement.
pub(crate) struct BodyToken {
    pub kind: Kind,
    /// In the preprocessor's output.
    pub range: Range<usize>,
    pub symbol: Option<Symbol>,
    pub parameter: Option<usize>,
}

pub(crate) struct Macro {
    /// The number of parameters, if the macro is function-like.
    pub arity: Option<usize>,
    pub variadic: bool,
    pub body: Vec<BodyToken>,
}

struct Event {
    /// The index of the next token of the unit.
    position: u32,
    /// What follows the name in a `#define`; nothing for an `#undef`.
    definition: Option<Range<usize>>,
    parsed: OnceLock<Box<Macro>>,
}

/// Every `#define` and `#undef`, so that a name can be looked up as of any token.
#[derive(Default)]
pub(crate) struct Macros {
    events: Vec<Event>,
    /// The events of each symbol.
    histories: Vec<SmallVec<[u32; 2]>>,
}

impl Macros {
    pub fn record(&mut self, name: Symbol, position: u32, definition: Option<Range<usize>>) {
        if self.histories.len() <= name.index() {
            self.histories.resize(name.index() + 1, SmallVec::new());
        }
        self.histories[name.index()].push(self.events.len() as u32);
        self.events.push(Event { position, definition, parsed: OnceLock::new() });
    }

    fn event(&self, name: Symbol, position: u32) -> Option<&Event> {
        let (history, event) = (self.histories.get(name.index())?, |&index: &u32| &self.events[index as usize]);
        history[..history.partition_point(|index| event(index).position <= position)].last().map(event)
    }

    /// Where the output holds the definition that `name` has at the token at `position`.
    pub fn definition(&self, name: Symbol, position: u32) -> Option<Range<usize>> {
        self.event(name, position)?.definition.clone()
    }

    pub fn get(&self, name: Symbol, position: u32, stream: &Stream) -> Option<&Macro> {
        let event = self.event(name, position)?;
        let definition = event.definition.clone()?;
        Some(event.parsed.get_or_init(|| Box::new(parse(definition, stream))))
    }
}

fn parse(definition: Range<usize>, stream: &Stream) -> Macro {
    let mut scanner = Scanner::within_line(stream.text, definition.clone());
    let mut parameters: Vec<&[u8]> = Vec::new();
    let mut variadic = false;
    let function_like = stream.text[definition].starts_with(b"(");
    if function_like {
        let mut after_name = false;
        for lexeme in scanner.by_ref().take_while(|lexeme| lexeme.kind != Kind::RightParen) {
            match lexeme.kind {
                Kind::Identifier => parameters.push(&stream.text[lexeme.range()]),
                Kind::Ellipsis if !after_name => parameters.push(b"__VA_ARGS__"),
                _ => {}
            }
            variadic |= lexeme.kind == Kind::Ellipsis;
            after_name = lexeme.kind == Kind::Identifier;
        }
    }
    let token = |kind: Kind, range: Range<usize>| {
        let text = &stream.text[range.clone()];
        let parameter = parameters.iter().position(|&parameter| parameter == text);
        BodyToken {
            kind,
            range,
            symbol: if kind == Kind::Identifier { stream.names.get(text) } else { None },
            parameter,
        }
    };
    let body = scanner.map(|lexeme| token(lexeme.kind, lexeme.range())).collect();
    Macro { arity: function_like.then_some(parameters.len()), variadic, body }
}
