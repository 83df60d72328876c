//! A generic function as C: its model's text, with parameters in the holes.

use std::ops::Range;

use pefacts_facts::*;
use pefacts_frontend::{Kind, Lexeme};

use super::Report;
use super::excerpt::Excerpt;

/// A piece of the function's text.
pub struct Piece {
    pub text: String,
    /// Whether it declares or uses the new parameters.
    pub is_parameter: bool,
}

type Edit = (Range<usize>, Piece);

struct Parameter {
    name: String,
    ty: String,
}

pub fn name(report: Report, generic: &CloneGenericRow) -> String {
    let model = &report.clones[generic.model];
    format!("{}_{}", model.function, if model.kind == FragmentKind::Function { "generic" } else { "part" })
}

/// Each member that specializes `generic`, with the call that stands for it: `sum_generic(3, square, ...)`.
pub fn specializations<'a>(report: Report<'a>, generic: &CloneGenericRow) -> Vec<(&'a CloneMemberRow, String)> {
    let arguments = rows_of(&report.clones.clone_arguments, generic.id, |row| row.generic);
    let call = |rows: &[CloneArgumentRow]| {
        let values: Vec<String> = rows.iter().map(|row| row.value.to_string()).collect();
        (&report.clones[rows[0].member], format!("{}({}, ...)", name(report, generic), values.join(", ")))
    };
    arguments.chunk_by(|a, b| a.member == b.member).map(call).collect()
}

/// `None` if a hole is not where the tokens before it say, as when `#if` cuts a statement.
pub fn definition(report: Report, generic: &CloneGenericRow) -> Option<Vec<Piece>> {
    let model = &report.clones[generic.model];
    let excerpt = Excerpt::new(report, model);
    let holes = rows_of(&report.clones.clone_holes, generic.id, |row| row.generic);
    let arguments = rows_of(&report.clones.clone_arguments, (generic.id, model.id), |row| (row.generic, row.member));
    let mut parameters: Vec<Parameter> = Vec::new();
    let mut edits: Vec<Edit> = Vec::new();
    for holes in holes.chunk_by(|a, b| a.statement == b.statement) {
        let statement = &report.statements[holes[0].statement];
        let length = holes[holes.len() - 1].token as usize + 1;
        let tokens: Vec<Lexeme> = excerpt.tokens_from(statement.line, statement.column).take(length).collect();
        for hole in holes {
            let (index, value) = (hole.parameter as usize, &arguments[hole.parameter as usize].value);
            let token = tokens.get(hole.token as usize).filter(|token| excerpt.text[token.range()] == *value.0)?;
            if index == parameters.len() {
                parameters
                    .push(Parameter { name: format!("{}_{index}", hole.kind.word()), ty: type_of(&value.to_string()) });
            }
            edits.push((token.range(), Piece { text: parameters[index].name.clone(), is_parameter: true }));
        }
    }
    let name = name(report, generic);
    if model.kind == FragmentKind::Function {
        edits.extend(edit_head(&excerpt, model, name, &parameters)?);
    } else {
        let end = excerpt.text.len();
        edits.extend([
            (0..0, plain(format!("{name}("))),
            (0..0, list(&parameters, |it| format!("{}{}", it.ty, it.name), ", ")),
            (0..0, plain(", ...)\n{\n".to_owned())),
            (end..end, plain("}\n".to_owned())),
        ]);
    }
    apply(&excerpt.text, edits)
}

fn plain(text: String) -> Piece {
    Piece { text, is_parameter: false }
}

fn list(parameters: &[Parameter], spell: impl Fn(&Parameter) -> String, separator: &str) -> Piece {
    Piece { text: parameters.iter().map(spell).collect::<Vec<_>>().join(separator), is_parameter: true }
}

/// Ready for a name to follow. A parameter of a function's or an array's type is a pointer.
fn type_of(value: &str) -> String {
    match value.as_bytes() {
        [b'"', ..] => "const char *".to_owned(),
        [b'\'', ..] => "int ".to_owned(),
        _ if value.parse::<i32>().is_ok() => "int ".to_owned(),
        [b'0'..=b'9' | b'.', ..] if value.contains('.') && value.parse::<f64>().is_ok() => "double ".to_owned(),
        _ => format!("__typeof__({value}) "),
    }
}

/// Renames the function, and puts the new parameters before its own.
fn edit_head(excerpt: &Excerpt, model: &CloneMemberRow, name: String, parameters: &[Parameter]) -> Option<Vec<Edit>> {
    let spelling = |token: &Lexeme| &excerpt.text[token.range()];
    let head: Vec<Lexeme> =
        excerpt.tokens_from(model.line, model.column).take_while(|it| it.kind != Kind::LeftBrace).collect();
    let own_name = head.iter().position(|token| spelling(token) == model.function.as_bytes())?;
    let open = own_name + head[own_name..].iter().position(|token| token.kind == Kind::LeftParen)?;
    let (inside, last) = (head[open].end as usize, head.last()?);
    let mut edits = vec![(head[own_name].range(), plain(name))];
    if last.kind == Kind::Semicolon {
        // An old-style definition.
        let end = last.end as usize;
        edits.push((inside..inside, list(parameters, |it| format!("{}, ", it.name), "")));
        edits.push((end..end, list(parameters, |it| format!("\n    {}{};", it.ty, it.name), "")));
        return Some(edits);
    }
    edits.push((inside..inside, list(parameters, |it| format!("{}{}", it.ty, it.name), ", ")));
    match &head[open + 1..] {
        [only, close, ..] if spelling(only) == b"void" && close.kind == Kind::RightParen => {
            edits.push((only.range(), plain(String::new())))
        }
        [close, ..] if close.kind == Kind::RightParen => {}
        _ => edits.push((inside..inside, plain(", ".to_owned()))),
    }
    Some(edits)
}

fn apply(text: &[u8], mut edits: Vec<Edit>) -> Option<Vec<Piece>> {
    let kept = |range: Range<usize>| Some(plain(String::from_utf8_lossy(text.get(range)?).into_owned()));
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut pieces, mut done) = (Vec::new(), 0);
    for (range, piece) in edits {
        pieces.extend([kept(done..range.start)?, piece]);
        done = range.end;
    }
    pieces.push(kept(done..text.len())?);
    Some(pieces)
}
