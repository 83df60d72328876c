//! Parses a respelled phrase with lang-c, once for each distinct spelling, and maps its spans back to tokens.

use std::cell::RefCell;
use std::rc::Rc;

use lang_c::ast;
use lang_c::driver::{self, Config, Flavor};
use lang_c::span::{Node, Span};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Grammar;
use super::respell::{self, Category, Slots};
use crate::lex::stream::Run;

pub(crate) enum SyntaxError {
    /// The token at this index cannot stand there.
    Unexpected(u32),
    /// The phrase that starts at this index has more than [`crate::MAX_PHRASE`] parts.
    TooLong(u32),
}

struct Template {
    tree: ast::Declaration,
    /// For each offset in the parsed text, how many slots end at or before it, and how many start before it.
    slots_before: Vec<(u32, u32)>,
}

/// Keeps a long-lived process from growing without bound.
const MAX_TEMPLATES: usize = 50_000;

thread_local! {
    static TEMPLATES: RefCell<FxHashMap<Box<[u8]>, Rc<Template>>> = RefCell::default();
}

/// A lang-c tree, and the tokens that its nodes stand for.
pub(crate) struct Phrase {
    template: Rc<Template>,
    slots: Slots,
}

impl Phrase {
    pub fn parse<'a>(grammar: &impl Grammar<'a>, category: Category, run: Run) -> Result<Phrase, SyntaxError> {
        let slots = respell::respell(grammar, category, run);
        if slots.len() > crate::MAX_PHRASE {
            return Err(SyntaxError::TooLong(run.start));
        }
        let mut key: SmallVec<[u8; 32]> = slots.iter().map(|slot| slot.spelled as u8).collect();
        key.push(category as u8);
        TEMPLATES.with_borrow_mut(|templates| {
            if let Some(template) = templates.get(&key[..]) {
                return Ok(Phrase { template: Rc::clone(template), slots });
            }
            let unexpected =
                |slot: usize| SyntaxError::Unexpected(slots.get(slot).map_or(run.end, |slot| slot.run.start));
            let template = Rc::new(Template::parse(category, &slots).map_err(unexpected)?);
            if templates.len() == MAX_TEMPLATES {
                templates.clear();
            }
            templates.insert(key[..].into(), Rc::clone(&template));
            Ok(Phrase { template, slots })
        })
    }

    /// The tokens that a node covers. lang-c's spans may take in blanks, and the text around the phrase.
    pub fn run(&self, span: Span) -> Run {
        let last_slot = self.slots.len() - 1;
        let first = (self.template.slots_before[span.start].0 as usize).min(last_slot);
        let last = (self.template.slots_before[span.end].1 as usize).saturating_sub(1);
        let start = self.slots[first].run.start;
        Run::new(start, self.slots[last].run.end.max(start))
    }

    pub fn declarators(&self) -> &[Node<ast::InitDeclarator>] {
        &self.template.tree.declarators
    }

    pub fn expression(&self) -> &Node<ast::Expression> {
        match self.declarators()[0].node.initializer.as_ref().map(|initializer| &initializer.node) {
            Some(ast::Initializer::Expression(expression)) => expression,
            _ => unreachable!("an expression is parsed as an initializer"),
        }
    }

    /// The abstract declarator of a type name.
    pub fn type_declarator(&self) -> Option<&Node<ast::Declarator>> {
        match &self.expression().node {
            ast::Expression::SizeOfTy(operand) => operand.node.0.node.declarator.as_ref(),
            _ => unreachable!("a type name is parsed as the operand of `sizeof`"),
        }
    }
}

impl Template {
    /// Fails with the index of the slot at which lang-c stopped.
    fn parse(category: Category, slots: &Slots) -> Result<Template, usize> {
        // lang-c's only entry point takes a whole unit.
        let (prefix, suffix) = match category {
            Category::Expression => ("int x=(", ");"),
            Category::Declaration => ("", ";"),
            Category::TypeName => ("int x=sizeof(", ");"),
        };
        let mut text = String::from(prefix);
        let mut slots_before = vec![(0, 0); prefix.len()];
        for (index, slot) in (0..).zip(slots) {
            text.push_str(respell::spelling(slot.spelled));
            slots_before.push((index, index));
            slots_before.resize(text.len(), (index, index + 1));
            text.push(' ');
            slots_before.push((index + 1, index + 1));
        }
        text.push_str(suffix);
        slots_before.resize(text.len() + 1, (slots.len() as u32, slots.len() as u32));

        let config = Config { cpp_command: String::new(), cpp_options: Vec::new(), flavor: Flavor::StdC11 };
        let mut parse =
            driver::parse_preprocessed(&config, text).map_err(|error| slots_before[error.offset].0 as usize)?;
        match parse.unit.0.pop().map(|declaration| declaration.node) {
            Some(ast::ExternalDeclaration::Declaration(tree)) => Ok(Template { tree: tree.node, slots_before }),
            _ => Err(0),
        }
    }
}
