//! Where attributes, specifiers, operands and declarations end, found from the tokens and their paired brackets.

use crate::lex::Kind;
use crate::lex::stream::{Run, Stream};

/// A unit's tokens, and the one fact about their context that C's grammar needs.
pub(crate) trait Grammar<'a> {
    fn stream(&self) -> &'a Stream<'a>;

    /// Whether the identifier at `position` names a type there.
    fn is_typedef_name(&self, position: u32) -> bool;

    /// The end of the one attribute, alignment specifier or assembler name at `position`.
    fn attribute_end(&self, position: u32) -> Option<u32> {
        let stream = self.stream();
        match (stream.kind(position), stream.kind(position + 1)) {
            (Kind::Attribute | Kind::Alignas | Kind::Asm, Kind::LeftParen) => Some(stream.after(position + 1)),
            (Kind::LeftBracket, Kind::LeftBracket) => Some(stream.after(position)),
            (Kind::Extension, _) => Some(position + 1),
            _ => None,
        }
    }

    fn skip_attributes(&self, mut position: u32) -> u32 {
        while let Some(end) = self.attribute_end(position) {
            position = end;
        }
        position
    }

    /// Whether declaration specifiers, and so a declaration or a type name, start at `position`.
    fn starts_specifiers(&self, position: u32) -> bool {
        let position = self.skip_attributes(position);
        match self.stream().kind(position) {
            Kind::Identifier => self.is_typedef_name(position),
            kind => kind.is_type() || kind.is_qualifier() || kind.is_storage(),
        }
    }

    /// Takes apart the `struct`, `union` or `enum` specifier whose keyword is at `keyword`.
    fn tag_head(&self, keyword: u32) -> TagHead {
        let stream = self.stream();
        let mut end = self.skip_attributes(keyword + 1);
        let name = (stream.kind(end) == Kind::Identifier).then_some(end);
        end += u32::from(name.is_some());
        let mut underlying = None;
        // The colon may also belong to a bit-field or to `_Generic`, and then no type follows it.
        if stream.kind(keyword) == Kind::Enum && stream.kind(end) == Kind::Colon && self.starts_specifiers(end + 1) {
            let is_type = |at| !stream.kind(at).is_tag() && stream.kind(at) != Kind::LeftBrace;
            if is_type(self.skip_attributes(end + 1)) {
                let run = Run::new(end + 1, self.specifiers_end(end + 1));
                (underlying, end) = (Some(run), run.end);
            }
        }
        let body = (stream.kind(end) == Kind::LeftBrace).then_some(end);
        TagHead { name, underlying, body, end: body.map_or(end, |open| stream.after(open)) }
    }

    /// The end of the declaration specifiers that start at `position`, attributes included.
    fn specifiers_end(&self, mut position: u32) -> u32 {
        let stream = self.stream();
        let mut has_type = false;
        loop {
            position = self.skip_attributes(position);
            let kind = stream.kind(position);
            let takes_operand = matches!(kind, Kind::Typeof | Kind::TypeofUnqual | Kind::Atomic | Kind::BitInt);
            (has_type, position) = match kind {
                _ if kind.is_tag() => (true, self.tag_head(position).end),
                _ if takes_operand && stream.kind(position + 1) == Kind::LeftParen => {
                    (true, stream.after(position + 1))
                }
                _ if kind.is_type() => (true, position + 1),
                _ if kind.is_qualifier() || kind.is_storage() => (has_type, position + 1),
                Kind::Identifier if !has_type && self.is_typedef_name(position) => (true, position + 1),
                _ => return position,
            };
        }
    }

    /// The end of the operand at `position` that the operator grammar does not look into: a name, a literal, a
    /// label's address, a group, a compound literal, or a built-in whose arguments may be types.
    fn operand_end(&self, position: u32) -> Option<u32> {
        let stream = self.stream();
        let next = stream.kind(position + 1);
        match stream.kind(position) {
            Kind::Identifier if next == Kind::LeftParen && stream.spelling(position).starts_with(b"__builtin_") => {
                Some(stream.after(position + 1))
            }
            Kind::Generic if next == Kind::LeftParen => Some(stream.after(position + 1)),
            Kind::Identifier | Kind::Number | Kind::Character => Some(position + 1),
            Kind::String => (position..).find(|&end| stream.kind(end) != Kind::String),
            Kind::AndAnd if next == Kind::Identifier => Some(position + 2),
            Kind::LeftParen => {
                let end = stream.after(position);
                match self.starts_specifiers(position + 1) {
                    true => (stream.kind(end) == Kind::LeftBrace).then(|| stream.after(end)),
                    false => Some(end),
                }
            }
            _ => None,
        }
    }

    /// The first outermost token of `run` that is of that kind and is not part of a `?:`.
    fn expression_end(&self, run: Run, terminator: Kind) -> Option<u32> {
        let stream = self.stream();
        let mut open_conditionals = 0u32;
        stream.outermost(run).find(|&position| {
            match stream.kind(position) {
                kind if kind == terminator && open_conditionals == 0 => return true,
                Kind::Question => open_conditionals += 1,
                Kind::Colon => open_conditionals = open_conditionals.saturating_sub(1),
                _ => {}
            }
            false
        })
    }

    /// The comma-separated parts of an argument or initializer list. A trailing comma gives an empty last part.
    fn list(&self, run: Run) -> ListParts {
        ListParts { rest: (!run.is_empty()).then_some(run) }
    }

    /// Where the declaration at the start of `run` ends; `None` if nothing ends it.
    fn declaration_extent(&self, run: Run) -> Option<DeclarationExtent> {
        let stream = self.stream();
        let declarators = Run::new(self.specifiers_end(run.start), run.end);
        let extent = |head_end, body, end| {
            let specifiers = Run::new(run.start, declarators.start);
            Some(DeclarationExtent { specifiers, declarators: Run::new(declarators.start, head_end), body, end })
        };
        let mut may_define = true;
        for position in stream.outermost(declarators) {
            match stream.kind(position) {
                Kind::Semicolon => return extent(position, None, position + 1),
                Kind::Assign | Kind::Comma => may_define = false,
                Kind::LeftBrace if may_define => return extent(position, Some(position), stream.after(position)),
                Kind::LeftParen | Kind::LeftBracket if may_define && self.starts_specifiers(stream.after(position)) => {
                    // An old-style definition, whose parameters are declared between its head and its body.
                    let head_end = self.skip_attributes(stream.after(position));
                    let is_body =
                        |&at: &u32| stream.kind(at) == Kind::LeftBrace && stream.kind(at - 1) == Kind::Semicolon;
                    if let Some(body) = stream.outermost(Run::new(head_end, run.end)).find(is_body) {
                        return extent(head_end, Some(body), stream.after(body));
                    }
                    may_define = false;
                }
                _ => {}
            }
        }
        None
    }
}

/// See [`Grammar::list`]. It holds no borrow, so that the caller may change scopes between the parts.
pub(crate) struct ListParts {
    rest: Option<Run>,
}

impl ListParts {
    pub fn next<'a>(&mut self, grammar: &(impl Grammar<'a> + ?Sized)) -> Option<Run> {
        let rest = self.rest.take()?;
        let comma = grammar.expression_end(rest, Kind::Comma);
        self.rest = comma.map(|comma| Run::new(comma + 1, rest.end));
        Some(Run::new(rest.start, comma.unwrap_or(rest.end)))
    }
}

pub(crate) struct TagHead {
    pub name: Option<u32>,
    /// The type after the colon in `enum name : type`.
    pub underlying: Option<Run>,
    /// The opening brace.
    pub body: Option<u32>,
    pub end: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct DeclarationExtent {
    pub specifiers: Run,
    pub declarators: Run,
    /// The opening brace of a function definition. Old-style parameter declarations lie between it and `declarators`.
    pub body: Option<u32>,
    pub end: u32,
}
