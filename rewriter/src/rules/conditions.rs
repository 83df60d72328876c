//! What can follow `where`.

use pefacts_frontend::tree::{ExprKind, TopLevel};
use pefacts_frontend::{Constant, Kind};
use pefacts_ir::{TypeId, TypeKind, Types};

use super::Fault;
use super::matcher::{Capture, Matcher, capture};
use super::pattern::{Pattern, Sort, Token, Variable, Variables, is_variable, lex};
use super::type_name::TypeName;
use crate::code::Code;
use crate::syntax::{Form, Level, NodeId};
use crate::text::{self, Bytes};

pub(super) struct Condition {
    is_negated: bool,
    test: Test,
}

type Property = fn(&Code, NodeId) -> bool;
type Relation = fn(&Code, &Capture, &Capture) -> bool;

enum Test {
    Property(Property, Variable),
    Relation(Relation, Variable, Variable),
    Pure(Variable),
    Type(Variable, TypeName),
    Contains(Variable, Pattern),
    Named(Variable, glob::Pattern),
    InFunction(glob::Pattern),
    Comparison(Variable, Kind, i128),
}

fn has_type(code: &Code, node: NodeId, test: impl Fn(&Types, TypeId) -> bool) -> bool {
    code.ty(node).is_some_and(|ty| test(code.unit.types, ty))
}

fn is_signed(types: &Types, ty: TypeId) -> bool {
    types.scalar(ty).is_some_and(|scalar| scalar.is_signed())
}

/// Of one expression.
const PROPERTIES: &[(&str, Property)] = &[
    ("integer", |code, node| has_type(code, node, Types::is_integer)),
    ("signed", |code, node| has_type(code, node, |types, ty| types.is_integer(ty) && is_signed(types, ty))),
    ("unsigned", |code, node| has_type(code, node, |types, ty| types.is_integer(ty) && !is_signed(types, ty))),
    ("floating", |code, node| has_type(code, node, |types, ty| matches!(types.kind(ty), TypeKind::Float(_)))),
    ("pointer", |code, node| has_type(code, node, Types::is_pointer)),
    ("array", |code, node| has_type(code, node, |types, ty| matches!(types.kind(ty), TypeKind::Array { .. }))),
    ("record", |code, node| has_type(code, node, |types, ty| matches!(types.kind(ty), TypeKind::Record(_)))),
    ("constant", |code, node| code.constant(node).is_some()),
    ("literal", |code, node| {
        let written = code.unit.text(code.unit.around(code[code.bare(node)].run));
        let mut tokens = pefacts_frontend::Scanner::new(written);
        tokens.all(|token| matches!(token.kind, Kind::Number | Kind::Character | Kind::String))
    }),
    ("lvalue", |code, node| code.is_lvalue(node)),
    ("local", |code, node| code.expr(node).is_some_and(|expr| matches!(expr.kind, ExprKind::Local(_)))),
    ("simple", |code, node| code.level(node) == Level::Postfix && code[node].form != Form::Postfix),
];

/// Each with whether it takes statements too.
const RELATIONS: &[(&str, Relation, bool)] = &[
    (
        "same_type",
        |code, first, second| {
            let ty = |it: &Capture| Some(code.unit.types.canonical(code.ty(it.node(code)?)?));
            ty(first).is_some() && ty(first) == ty(second)
        },
        false,
    ),
    (
        "may_alias",
        |code, first, second| {
            first.node(code).zip(second.node(code)).is_none_or(|(one, other)| code.may_alias(one, other))
        },
        false,
    ),
    ("may_change", |code, writer, reader| writer.may_change(reader, code), true),
];

const OTHERS: [&str; 5] = ["pure", "type", "contains", "named", "in_function"];

impl Condition {
    pub fn type_name(&self) -> Option<&TypeName> {
        if let Test::Type(_, name) = &self.test { Some(name) } else { None }
    }

    pub fn holds(&self, matcher: &mut Matcher) -> bool {
        let code = matcher.code;
        let bound = |variable: Variable| capture(&matcher.steps, variable);
        let node = |variable: Variable| bound(variable)?.node(code);
        let is_met = match &self.test {
            Test::Property(property, variable) => node(*variable).is_some_and(|node| property(code, node)),
            Test::Relation(relation, first, second) => {
                bound(*first).zip(bound(*second)).is_some_and(|(first, second)| relation(code, first, second))
            }
            Test::Pure(variable) => bound(*variable).is_some_and(|capture| capture.is_pure(code)),
            Test::Type(variable, name) => {
                node(*variable).is_some_and(|node| has_type(code, node, |types, ty| name.names(types, ty)))
            }
            Test::Contains(variable, pattern) => bound(*variable)
                .map(|capture| capture.nodes.clone())
                .is_some_and(|nodes| matcher.occurs(pattern, nodes)),
            Test::Named(variable, glob) => {
                bound(*variable).filter(|capture| !capture.is_empty()).is_some_and(|capture| {
                    let region = capture.text.unwrap_or_else(|| code.unit.around(capture.run));
                    glob.matches(&String::from_utf8_lossy(code.unit.text(region)))
                })
            }
            Test::InFunction(glob) => match code.declaration {
                TopLevel::Function(function) => {
                    glob.matches(&code.unit.reading.unit.functions[function.id].symbol.name)
                }
                TopLevel::Declaration { .. } => false,
            },
            Test::Comparison(variable, operator, bound) => {
                node(*variable).and_then(|node| code.integer(node)).is_some_and(|value| match operator {
                    Kind::EqualEqual => value == *bound,
                    Kind::NotEqual => value != *bound,
                    Kind::Less => value < *bound,
                    Kind::LessEqual => value <= *bound,
                    Kind::Greater => value > *bound,
                    _ => value >= *bound,
                })
            }
        };
        is_met != self.is_negated
    }
}

/// The parts of `bytes` between its outermost commas, without blanks at their ends.
fn separated(text: &[u8], bytes: Bytes) -> Vec<Bytes> {
    let (mut parts, mut depth) = (Vec::from_iter(Some(bytes.start..bytes.start)), 0);
    for token in text::tokens(text, bytes) {
        depth += i32::from(token.kind.opens()) - i32::from(token.kind.closes());
        let (bytes, last) = (token.range(), parts.len() - 1);
        match token.kind {
            Kind::Comma if depth == 0 => parts.push(bytes.end..bytes.end),
            _ if parts[last].is_empty() => parts[last] = bytes,
            _ => parts[last].end = bytes.end,
        }
    }
    parts
}

pub(super) fn parse(
    text: &[u8],
    keyword: Bytes,
    list: Bytes,
    variables: &mut Variables,
) -> Result<Vec<Condition>, Fault> {
    let parse_one = |bytes: Bytes| {
        let tokens: Vec<_> = text::tokens(text, bytes.clone()).collect();
        let is_negation = |token: &&pefacts_frontend::Lexeme| matches!(&text[token.range()], b"not" | b"!");
        let negations = tokens.iter().take_while(is_negation).count();
        let test = match tokens[negations..] {
            [] => return Err(Fault::new(keyword.start..bytes.end, "a condition is missing at the end of this")),
            [variable, operator, number, ..] if is_variable(&text[variable.range()]) => {
                comparison(text, variable.range(), operator.kind, number.start as usize..bytes.end, variables)?
            }
            [name, open, .., close] if (open.kind, close.kind) == (Kind::LeftParen, Kind::RightParen) => {
                named_test(text, name.range(), &separated(text, open.end as usize..close.start as usize), variables)?
            }
            _ => return Err(Fault::new(bytes, "expected a condition, such as `pure($x)` or `$n > 0`")),
        };
        Ok(Condition { is_negated: negations % 2 == 1, test })
    };
    separated(text, list).into_iter().map(parse_one).collect()
}

fn operand(text: &[u8], bytes: Bytes, variables: &Variables, takes_statements: bool) -> Result<Variable, Fault> {
    if text::tokens(text, bytes.clone()).count() != 1 {
        return Err(Fault::new(bytes, "expected one variable").help("conditions are separated by commas"));
    }
    let variable = variables.bound(text, bytes.clone())?;
    match variables.sort(variable) {
        Sort::Expression | Sort::Name => Ok(variable),
        Sort::Arguments | Sort::Statement | Sort::Statements if takes_statements => Ok(variable),
        sort => Err(Fault::new(bytes, format!("this condition cannot take a variable of the kind `{}`", sort.word()))),
    }
}

fn comparison(text: &[u8], left: Bytes, operator: Kind, right: Bytes, variables: &Variables) -> Result<Test, Fault> {
    let number = &text[right.clone()];
    let (sign, digits) = number.strip_prefix(b"-").map_or((1, number), |digits| (-1, digits));
    match (crate::syntax::precedence(operator), Constant::read(digits)) {
        (Some(6 | 7), Some(Constant::Integer { value, .. })) => {
            Ok(Test::Comparison(operand(text, left, variables, false)?, operator, sign * value))
        }
        _ => Err(Fault::new(left.start..right.end, "a variable can be compared only with an integer, as in `$n > 0`")),
    }
}

fn named_test(text: &[u8], name: Bytes, arguments: &[Bytes], variables: &mut Variables) -> Result<Test, Fault> {
    let word = &*String::from_utf8_lossy(&text[name.clone()]);
    let property = PROPERTIES.iter().find(|it| it.0 == word);
    let relation = RELATIONS.iter().find(|it| it.0 == word);
    if property.is_none() && relation.is_none() && !OTHERS.contains(&word) {
        let known: Vec<&str> =
            PROPERTIES.iter().map(|it| it.0).chain(RELATIONS.iter().map(|it| it.0)).chain(OTHERS).collect();
        let fault = Fault::new(name, format!("there is no condition `{word}`"));
        return Err(fault.help(format!("the conditions are {}", known.join(", "))).suggest(word, known));
    }
    let count = if property.is_some() || matches!(word, "pure" | "in_function") { 1 } else { 2 };
    if arguments.len() != count || arguments.iter().any(Bytes::is_empty) {
        return Err(Fault::new(name, format!("`{word}` takes {}", ["one argument", "two arguments"][count - 1])));
    }
    let variable =
        |index: usize, takes_statements| operand(text, arguments[index].clone(), variables, takes_statements);
    let last = arguments[count - 1].clone();
    let glob = || {
        let pattern = glob::Pattern::new(String::from_utf8_lossy(&text[last.clone()]).trim_matches('"'));
        pattern.map_err(|error| Fault::new(last.clone(), error.msg))
    };
    Ok(match (word, property, relation) {
        (_, Some(&(_, property)), _) => Test::Property(property, variable(0, false)?),
        (_, _, Some(&(_, relation, is_wide))) => Test::Relation(relation, variable(0, is_wide)?, variable(1, is_wide)?),
        ("pure", ..) => Test::Pure(variable(0, true)?),
        ("named", ..) => Test::Named(variables.bound(text, arguments[0].clone())?, glob()?),
        ("in_function", ..) => Test::InFunction(glob()?),
        ("type", ..) if text[last.clone()].contains(&b'$') => {
            return Err(Fault::new(last, "`type` takes the name of a type").help("`same_type` compares two variables"));
        }
        ("type", ..) => Test::Type(variable(0, false)?, TypeName::parse(text, last)?),
        _ => {
            let (outer, first_local) = (variable(0, true)?, variables.len());
            let tokens: Vec<Token> = lex(text, last, variables, true)?;
            let pattern = Pattern::parse(text, &tokens, variables)?;
            variables.hide_from(first_local);
            Test::Contains(outer, pattern)
        }
    })
}
