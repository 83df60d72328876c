//! Reading a rule file: its lines to clauses, and those to rules.

use pefacts_frontend::{Kind, Scanner};
use pefacts_ir::{Diagnostic, Failure, FileId, Position, SourceFile, SourceMap, Span};

use super::pattern::{Pattern, Sort, Variables, lex};
use super::{Fault, Rule, Rules, conditions};
use crate::text::{self, Bytes};

const KEYWORDS: [&str; 9] = ["rule", "replace", "find", "by", "where", "fresh", "once", "allow", "then"];

struct Clause {
    keyword: &'static str,
    head: Bytes,
    body: Bytes,
}

impl Rules {
    /// `path` is for messages.
    pub fn parse(path: &str, contents: &[u8]) -> Result<Rules, Failure> {
        let contents = contents.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(contents);
        if contents.contains(&0) {
            return Err(Diagnostic::error(format!("`{path}` is not a text file in UTF-8")).into());
        }
        let mut sources = SourceMap::new();
        sources.push(SourceFile { path: path.into(), is_system_header: false, text: contents.into() });
        let rules = rules(&without_comments(contents));
        let rules = rules.map_err(|fault| fault.located(&sources).into_failure(sources.clone()))?;
        if rules.is_empty() {
            return Err(Diagnostic::error(format!("`{path}` has no rule")).help("each starts with `rule NAME`").into());
        }
        Ok(Rules { all: rules, sources })
    }
}

impl Fault {
    /// `sources` holds the rule file alone.
    pub(super) fn located(self, sources: &SourceMap) -> Diagnostic {
        let file = FileId::from_u32(0);
        let contents = &sources[file].text;
        let position = |offset: usize| Position {
            line: memchr::memchr_iter(b'\n', &contents[..offset]).count() as u32 + 1,
            column: (offset - text::line_start(contents, offset)) as u32 + 1,
        };
        self.diagnostic.at(Span { file, start: position(self.bytes.start), end: position(self.bytes.end) })
    }
}

/// The text with blanks from each `#` to the end of its line.
fn without_comments(contents: &[u8]) -> Vec<u8> {
    let mut text = contents.to_vec();
    for line in text.split_mut(|&byte| byte == b'\n') {
        let hash = Scanner::within_line(line, 0..line.len()).find(|it| matches!(it.kind, Kind::Hash | Kind::HashHash));
        if let Some(hash) = hash {
            line[hash.start as usize..].fill(b' ');
        }
    }
    text
}

fn clauses(text: &[u8]) -> Result<Vec<Clause>, Fault> {
    let mut clauses: Vec<Clause> = Vec::new();
    let mut previous_end = None;
    let is_open = |it: &Bytes| text[it.clone()].starts_with(b"/*") && !text[it.start + 2..it.end].ends_with(b"*/");
    if let Some(comment) = text::comments(text, 0..text.len()).pop().filter(is_open) {
        return Err(Fault::new(comment.start..comment.start + 2, "this comment is never closed"));
    }
    for token in Scanner::new(text) {
        let (head, word) = (token.range(), String::from_utf8_lossy(&text[token.range()]));
        let starts_line = previous_end.replace(head.end).is_none_or(|end| text[end..head.start].contains(&b'\n'));
        let after = &text[head.end..];
        let stands_alone = after.first().is_none_or(u8::is_ascii_whitespace) && !after.starts_with(b" = ");
        let column = |offset: usize| offset - text::line_start(text, offset);
        let is_name = token.kind == Kind::Identifier
            && !word.starts_with('$')
            && Kind::of_word(word.as_bytes()) == Kind::Identifier;
        let keyword = KEYWORDS.into_iter().find(|keyword| starts_line && stands_alone && *keyword == word);
        match (keyword, clauses.last_mut()) {
            (Some(keyword), _) => clauses.push(Clause { keyword, body: head.end..head.end, head }),
            (None, Some(last))
                if !starts_line
                    || last.keyword != "rule" && (!is_name || column(head.start) > column(last.head.start)) =>
            {
                last.body = if last.body.is_empty() { head } else { last.body.start..head.end };
            }
            (None, _) => {
                let help = format!("a line starts with one of {}; indent code further than that", KEYWORDS.join(", "));
                return Err(Fault::new(head, format!("`{word}` starts no clause")).help(help).suggest(&word, KEYWORDS));
            }
        }
    }
    Ok(clauses)
}

fn rules(text: &[u8]) -> Result<Vec<Rule>, Fault> {
    let (mut rules, mut group) = (Vec::<Rule>::new(), 0);
    for clauses in
        clauses(text)?.chunk_by(|one, next| one.keyword != "then" && !["rule", "then"].contains(&next.keyword))
    {
        let first = &clauses[0];
        match first.keyword {
            "then" => {
                expect_nothing(first)?;
                group = rules.last().map_or(0, |rule| rule.group + 1);
            }
            "rule" => {
                let rule = rule(text, clauses, group)?;
                if rules.iter().any(|earlier| earlier.name == rule.name) {
                    return Err(Fault::new(first.body.clone(), format!("there is already a rule `{}`", rule.name)));
                }
                rules.push(rule);
            }
            other => {
                let fault = Fault::new(first.head.clone(), format!("`{other}` stands in no rule"));
                return Err(fault.help("put `rule NAME` on the line before"));
            }
        }
    }
    Ok(rules)
}

fn expect_nothing(clause: &Clause) -> Result<(), Fault> {
    match clause.body.is_empty() {
        true => Ok(()),
        false => Err(Fault::new(clause.body.clone(), format!("nothing can follow `{}`", clause.keyword))),
    }
}

fn rule(text: &[u8], clauses: &[Clause], group: usize) -> Result<Rule, Fault> {
    let (head, name) = (&clauses[0], String::from_utf8_lossy(&text[clauses[0].body.clone()]).into_owned());
    if name.is_empty() || !name.chars().all(|it| it.is_alphanumeric() || "_-.".contains(it)) {
        return Err(Fault::new(head.head.start..head.body.end, "a rule needs a name of one word"));
    }
    let all = |keywords: &'static [&str]| clauses.iter().filter(move |clause| keywords.contains(&clause.keyword));
    let only = |keywords| match all(keywords).nth(1) {
        Some(second) => Err(Fault::new(second.head.clone(), format!("`{name}` already has a `{}`", keywords[0]))),
        None => Ok(all(keywords).next()),
    };
    let Some(search) = only(&["replace", "find"])?.filter(|clause| !clause.body.is_empty()) else {
        return Err(Fault::new(head.body.clone(), format!("`{name}` has no pattern"))
            .help("give one after `replace` or `find`"));
    };
    let mut variables = Variables::default();
    let pattern = Pattern::parse(text, &lex(text, search.body.clone(), &mut variables, true)?, &variables)?;
    if pattern.top_level().all(|item| pattern.hole(item).is_some_and(|it| variables.sort(it) == Sort::Statements)) {
        return Err(Fault::new(search.body.clone(), "a pattern needs more than `stmt*` variables"));
    }
    let conditions =
        all(&["where"]).map(|clause| conditions::parse(text, clause.head.clone(), clause.body.clone(), &mut variables));
    let conditions = conditions.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
    for word in all(&["fresh"]).flat_map(|clause| words(text, clause)) {
        variables.declare_fresh(text, word)?;
    }
    let mut replacement = None;
    if let Some(by) = only(&["by"])? {
        let template = Pattern::parse(text, &lex(text, by.body.clone(), &mut variables, false)?, &variables)?;
        let message = match (pattern.is_expression(), template.is_expression()) {
            _ if search.keyword == "find" => Some("a rule with `by` starts with `replace`, not `find`"),
            (true, false) => Some("the pattern is an expression, so its replacement must be one"),
            (false, true) => Some("the pattern is a statement, so its replacement must end in `;` or `}`, or be empty"),
            _ => None,
        };
        if let Some(message) = message {
            return Err(Fault::new(by.head.start..by.body.end, message));
        }
        replacement = Some(template);
    }
    let is_once = only(&["once"])?.map(expect_nothing).transpose()?.is_some();
    let mut rule = Rule {
        name,
        group,
        variables,
        pattern,
        replacement,
        conditions,
        is_once,
        allows_effects: false,
        allows_types: false,
    };
    for word in all(&["allow"]).flat_map(|clause| words(text, clause)) {
        match &text[word.clone()] {
            b"effects" => rule.allows_effects = true,
            b"types" => rule.allows_types = true,
            _ => return Err(Fault::new(word, "`allow` takes `effects` and `types`")),
        }
    }
    Ok(rule)
}

/// The items of a clause that is a list. An empty list has one empty item.
fn words(text: &[u8], clause: &Clause) -> Vec<Bytes> {
    let words = text::tokens(text, clause.body.clone()).filter(|token| token.kind != Kind::Comma);
    words.map(|token| token.range()).chain(clause.body.is_empty().then(|| clause.body.clone())).collect()
}
