//! One HTML page, with no script: each class with its members side by side and their differences marked.

use std::fmt::Write;

use pefacts_facts::{CloneClassRow, CloneGenericRow, CloneMemberRow};
use pefacts_frontend::{Kind, Lexeme, Scanner};
use rayon::prelude::*;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::excerpt::Excerpt;
use super::{Report, adjective, describe_class, describe_member, generic};

const TEMPLATE: &str = include_str!("page.html");
/// These keep the page to a size that browsers open.
const MOST_CLASSES: usize = 2000;
const MOST_SIDE_BY_SIDE: usize = 8;
const MOST_LISTED: usize = 200;

/// How a token differs from the member that it is compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Same,
    Renamed,
    Edited,
}

struct Side {
    excerpt: Excerpt,
    tokens: Vec<Lexeme>,
}

pub fn render(report: Report) -> String {
    let classes = &report.clones.clone_classes;
    let mut body: String = classes.par_iter().take(MOST_CLASSES).map(|class| section(report, class)).collect();
    body.push_str(&left_out(classes.len(), MOST_CLASSES, "clone_classes"));
    TEMPLATE.replacen("<!-- totals -->", &report.totals(), 1).replacen("<!-- classes -->", &body, 1)
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

fn left_out(count: usize, shown: usize, table: &str) -> String {
    if count <= shown {
        return String::new();
    }
    format!("<p class=faint>{} more are in <code>{table}.tsv</code>.</p>\n", count - shown)
}

fn title(report: Report, member: &CloneMemberRow) -> String {
    format!("<b>{}</b> {}", escape(&report.place(member)), escape(&describe_member(member)))
}

fn section(report: Report, class: &CloneClassRow) -> String {
    let (members, generics, number) = (report.members(class.id), report.generics(class.id), class.id.as_u32());
    let mut names: Vec<&str> = members.iter().take(MOST_SIDE_BY_SIDE).map(|member| member.function.as_str()).collect();
    names.dedup();
    let mut html = format!(
        "<details id=class-{number} class=\"{}{}\"{}><summary><b>class {number}:</b> {}{} <code class=faint>{}</code></summary>\n<div class=members>",
        adjective(class.ty),
        if generics.is_empty() { "" } else { " generic" },
        if number == 0 { " open" } else { "" },
        describe_class(class),
        if generics.is_empty() { "" } else { " <mark class=parameter>generic</mark>" },
        escape(&names.join(", ")),
    );
    let side = |member| {
        let excerpt = Excerpt::new(report, member);
        Side { tokens: Scanner::new(&excerpt.text).collect(), excerpt }
    };
    let sides: Vec<Side> = members.iter().take(MOST_SIDE_BY_SIDE).map(side).collect();
    let mut marks: Vec<Vec<Mark>> = sides[1..].iter().map(|side| compare(side, &sides[0])).collect();
    marks.insert(0, compare(&sides[0], &sides[1]));
    for ((member, side), marks) in members.iter().zip(&sides).zip(marks) {
        let numbers: String = side.excerpt.lines.iter().map(|(number, _)| format!("{number}\n")).collect();
        let code = marked(side, &marks);
        let _ = writeln!(
            html,
            "<section><h3>{}</h3><div class=code><pre class=numbers>{numbers}</pre><pre>{code}</pre></div></section>",
            title(report, member)
        );
    }
    html.push_str("</div>");
    for member in members.iter().take(MOST_LISTED).skip(MOST_SIDE_BY_SIDE) {
        let _ = writeln!(html, "<p>{}</p>", title(report, member));
    }
    html.push_str(&left_out(members.len(), MOST_LISTED, "clone_members"));
    html.extend(generics.iter().take(MOST_SIDE_BY_SIDE).map(|it| generic_section(report, it)));
    html + &left_out(generics.len(), MOST_SIDE_BY_SIDE, "clone_generics") + "</details>\n"
}

fn generic_section(report: Report, row: &CloneGenericRow) -> String {
    let piece = |piece: generic::Piece| match escape(&piece.text) {
        text if piece.is_parameter => format!("<mark class=parameter>{text}</mark>"),
        text => text,
    };
    let code: String = generic::definition(report, row).into_iter().flatten().map(piece).collect();
    let calls = generic::specializations(report, row);
    let call = |(member, call): &(&CloneMemberRow, String)| {
        format!("<p>{}<br><code>= {}</code></p>", title(report, member), escape(call))
    };
    format!(
        "<div class=members><section><h3>As one generic function</h3><div class=code><pre>{code}</pre></div></section>\
         <section><h3>Its specializations</h3>{}{}</section></div>\n",
        calls.iter().take(MOST_LISTED).map(call).collect::<String>(),
        left_out(calls.len(), MOST_LISTED, "clone_arguments"),
    )
}

/// A token's kind and text.
type Word<'a> = (Kind, &'a [u8]);

/// A mark for each token of `side`. Statements are aligned first, and by their shapes, which renaming leaves alone.
fn compare(side: &Side, other: &Side) -> Vec<Mark> {
    let words = [side, other]
        .map(|it| Vec::from_iter(it.tokens.iter().map(|token| (token.kind, &it.excerpt.text[token.range()]))));
    let ends = |word: &Word| matches!(word.0, Kind::Semicolon | Kind::LeftBrace | Kind::RightBrace);
    let statements = words.each_ref().map(|words| Vec::from_iter(words.split_inclusive(ends)));
    let shape = |statement: &&[Word]| Vec::from_iter(statement.iter().map(|word| word.0 as u16));
    let shapes = statements.each_ref().map(|statements| Vec::from_iter(statements.iter().map(shape)));
    let mut marks = Vec::new();
    for change in capture_diff_slices(Algorithm::Myers, &shapes[0], &shapes[1]) {
        let (own, others) = (statements[0][change.old_range()].concat(), statements[1][change.new_range()].concat());
        if change.tag() == DiffTag::Equal {
            marks.extend(own.iter().zip(others).map(|(a, b)| if *a == b { Mark::Same } else { Mark::Renamed }));
        } else {
            marks.extend(compare_words(&own, &others));
        }
    }
    marks
}

fn compare_words(words: &[Word], other_words: &[Word]) -> Vec<Mark> {
    let [own_texts, other_texts] = [words, other_words].map(|words| Vec::from_iter(words.iter().map(|word| word.1)));
    let mut marks = vec![Mark::Same; words.len()];
    for change in capture_diff_slices(Algorithm::Myers, &own_texts, &other_texts) {
        let (tag, own, others) = change.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        // At either end of a change, tokens that face one of their kind were only replaced.
        let (tokens, facing) = (&words[own.clone()], &other_words[others]);
        let is_replaced = |(a, b): &(&Word, &Word)| a.0 == b.0;
        let before = tokens.iter().zip(facing).take_while(is_replaced).count();
        let after = tokens[before..].iter().rev().zip(facing[before..].iter().rev()).take_while(is_replaced).count();
        marks[own.clone()].fill(Mark::Renamed);
        marks[own.start + before..own.end - after].fill(Mark::Edited);
    }
    marks
}

fn marked(side: &Side, marks: &[Mark]) -> String {
    let text =
        |start: u32, end: u32| escape(&String::from_utf8_lossy(&side.excerpt.text[start as usize..end as usize]));
    let tokens: Vec<(&Lexeme, &Mark)> = side.tokens.iter().zip(marks).collect();
    let is_one_stretch = |a: &(&Lexeme, &Mark), b: &(&Lexeme, &Mark)| {
        a.1 == b.1
            && a.0.kind != Kind::Directive
            && !side.excerpt.text[a.0.end as usize..b.0.start as usize].contains(&b'\n')
    };
    let (mut html, mut done) = (String::new(), 0);
    for stretch in tokens.chunk_by(is_one_stretch).filter(|stretch| *stretch[0].1 != Mark::Same) {
        let (start, end) = (stretch[0].0.start, stretch[stretch.len() - 1].0.end);
        let class = if *stretch[0].1 == Mark::Renamed { "name" } else { "edit" };
        let _ = write!(html, "{}<mark class={class}>{}</mark>", text(done, start), text(start, end));
        done = end;
    }
    html + &text(done, side.excerpt.text.len() as u32)
}
