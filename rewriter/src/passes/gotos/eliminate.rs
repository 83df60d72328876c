//! Removes the `goto`s of one label.
//!
//! A jump is settled in the innermost body that holds both its ends. Forwards, it skips what lies between them;
//! backwards, it repeats that. Where `if`, `break` and `continue` cannot do this alone, the label's flag is set for as
//! long as control is on its way: it leaves loops, skips statements, and makes conditions choose the label's branch.

use std::ops::Range;

use pefacts_frontend::tree::LabelId;

use super::tree::{Body, Braces, Compound, Item, Node, Shape, Traits, jumps};
use super::wrap::Wrapping;
use crate::jumps::Jumps;
use crate::passes::Reason;
use crate::passes::source::Phrase;
use crate::syntax::Level;

/// More jumps than this to one label read better as `break`s than as nested `if`s.
const MOST_NESTED: usize = 3;

const BREAK: Jumps = Jumps { breaks: true, continues: false };
const CONTINUE: Jumps = Jumps { breaks: false, continues: true };

type Done = Result<(), Reason>;

pub(super) struct Eliminator<'e> {
    pub label: LabelId,
    pub flag: String,
    /// The variable that tells how a new loop was left, where it takes a `break` or `continue` that is not its own.
    pub exit: &'e str,
    pub may_repeat: bool,
    pub uses_flag: bool,
    pub uses_exit: bool,
}

fn jump<'a>(prefix: &str, jumps: Jumps) -> Node<'a> {
    let text = format!("{prefix}{};", if jumps.breaks { "break" } else { "continue" });
    Node::Plain(text.into_bytes().into(), Traits { jumps, ..Traits::default() })
}

/// The end of the last item before `end` that does something.
fn active_end(items: &[Item], end: usize) -> usize {
    items[..end].iter().rposition(|item| !item.is_passive()).map_or(0, |last| last + 1)
}

impl Eliminator<'_> {
    /// With `keeps_label`, something else still leads there.
    pub fn run(&mut self, function: &mut Body, keeps_label: bool) -> Done {
        self.resolve(function, false)?;
        self.replace_label(function, keeps_label);
        Ok(())
    }

    fn is_goto(&self, node: &Node) -> bool {
        matches!(node, Node::Resume) || matches!(node, Node::Goto(label, _) if *label == self.label)
    }

    fn has_goto(&self, item: &Item) -> bool {
        item.any(&|node| self.is_goto(node))
    }

    fn has_label(&self, item: &Item) -> bool {
        item.any(&|node| matches!(node, Node::Label(label, _) if *label == self.label))
    }

    /// The item that holds the label, and whether it is the label.
    fn target(&self, body: &Body) -> (usize, bool) {
        let index = body.items.iter().position(|item| self.has_label(item)).expect("the body holds the label");
        (index, matches!(body.items[index].node, Node::Label(..)))
    }

    fn branch(&self, compound: &Compound) -> usize {
        usize::from(!compound.bodies[0].items.iter().any(|item| self.has_label(item)))
    }

    fn replace_label(&self, body: &mut Body, keeps_label: bool) {
        let index = self.target(body).0;
        let traits = Traits { has_entrance: true, is_passive: true, ..Traits::default() };
        let reset = if self.uses_flag { format!("{} = 0;", self.flag) } else { String::new() };
        match &mut body.items[index].node {
            Node::Compound(compound) => {
                let branch = self.branch(compound);
                self.replace_label(&mut compound.bodies[branch], keeps_label);
            }
            _ if keeps_label => {
                body.items.insert(index + 1, Item::on_new_line(Node::Plain(reset.into_bytes().into(), traits)))
            }
            node => {
                *node = Node::Plain(reset.into_bytes().into(), traits);
                body.items[index].align(body.indentation);
            }
        }
    }

    fn flag(&mut self) -> Phrase {
        self.uses_flag = true;
        Phrase::name(self.flag.as_str())
    }

    fn set_flag<'a>(&mut self, is_needed: bool) -> Node<'a> {
        if is_needed { Node::plain([&self.flag().text[..], b" = 1;"].concat()) } else { Node::nothing() }
    }

    fn take<'a>(&self, body: &mut Body<'a>, range: Range<usize>, is_loop: bool) -> Result<(usize, Body<'a>), Reason> {
        body.take(range, Wrapping { is_loop, may_repeat: self.may_repeat })
    }

    /// Settles all jumps within a body that holds the label.
    fn resolve(&mut self, body: &mut Body, is_loop_body: bool) -> Done {
        let index = self.target(body).0;
        if let Node::Compound(compound) = &mut body.items[index].node {
            let (branch, is_loop) = (self.branch(compound), compound.is_loop());
            self.resolve(&mut compound.bodies[branch], is_loop)?;
        }
        if !body.items.iter().any(|item| self.has_goto(item)) {
            return Ok(());
        }
        let (index, is_direct) = self.target(body);
        let is_in_inner_loop = |node: &Node| match node {
            Node::Compound(it) => it.is_loop() && it.bodies[0].items.iter().any(|item| self.has_goto(item)),
            node => matches!(node, Node::Resume),
        };
        // The flag of another label is reset by a passive item, but is not set while this jump is on its way.
        if is_direct
            && is_loop_body
            && active_end(&body.items, body.items.len()) <= index
            && !body.items.iter().any(|it| it.any(&is_in_inner_loop))
        {
            self.replace_gotos(body, CONTINUE, false);
            return Ok(());
        }
        if let Node::Compound(compound) = &mut body.items[index].node {
            self.enter(compound)?;
        }
        self.forwards(body)?;
        self.backwards(body)
    }

    /// Makes control that reaches the statement with the flag set go straight to the label within.
    fn enter(&mut self, compound: &mut Compound) -> Done {
        if compound.entered.replace(self.label) == Some(self.label) {
            return Ok(());
        }
        if !compound.is_editable && compound.shape != Shape::DoWhile {
            return Err("it leads into a statement whose head is a macro or declares several variables");
        }
        let (branch, flag, is_loop) = (self.branch(compound), self.flag(), compound.is_loop());
        let body = &mut compound.bodies[branch];
        let joined = |parts: &[&[u8]], level| Phrase { text: parts.concat(), level };
        if let Some(first) = &mut compound.first {
            let choice: &[u8] = if compound.declares { b" ? 0 : " } else { b" ? (void)0 : (void)" };
            *first = joined(&[&flag.text, choice, &first.at(Level::Cast)], Level::Conditional);
        }
        if compound.shape == Shape::Switch {
            let value = self.resume_at_case(body).ok_or("it leads into a `switch` whose cases are in macros")?;
            let choice =
                |test: Phrase| [&flag.text[..], b" ? ", &value.text, b" : ", &test.at(Level::Conditional)].concat();
            compound.test = compound.test.take().map(|test| Phrase { text: choice(test), level: Level::Conditional });
        } else {
            compound.test = compound.test.take().map(|test| match branch {
                0 => joined(&[&flag.text, b" || ", &test.at(Level::Binary(3))], Level::Binary(1)),
                _ => joined(&[b"!", &flag.text, b" && ", &test.at(Level::Binary(2))], Level::Binary(2)),
            });
            // On the way into a block its variables have no values that an initializer could destroy.
            let can_run =
                |item: &&Item| matches!(&item.node, Node::Declaration(it) if it.is_harmless && !body.is_transparent);
            let index = body.items.iter().take_while(can_run).count();
            body.items.insert(index, Item::on_new_line(Node::Resume));
        }
        self.resolve(body, is_loop)
    }

    /// Puts a [`Node::Resume`] after the last case before the label, or else after the first, and returns its value.
    fn resume_at_case(&self, body: &mut Body) -> Option<Phrase> {
        let mut places = Vec::new();
        self.list_cases(body, &mut Vec::new(), &mut places);
        let label = places.iter().position(Option::is_none)?;
        let path = places[..label].last().or(places.get(label + 1))?.as_ref()?;
        let (&(index, _), outer) = path.split_last()?;
        let body = outer.iter().try_fold(body, |body, &(index, branch)| match &mut body.items[index].node {
            Node::Compound(compound) => Some(&mut compound.bodies[branch]),
            _ => None,
        })?;
        let Node::Case(_, value) = body.items[index].node.clone() else { return None };
        body.items.insert(index + 1, Item::on_new_line(Node::Resume));
        Some(value)
    }

    /// Adds the path of each case of one `switch`, as items and their branches, and `None` for the label.
    fn list_cases(&self, body: &Body, path: &mut Vec<(usize, usize)>, places: &mut Vec<Option<Vec<(usize, usize)>>>) {
        for (index, item) in body.items.iter().enumerate() {
            match &item.node {
                Node::Case(..) => places.push(Some([&path[..], &[(index, 0)]].concat())),
                Node::Compound(compound) if compound.shape != Shape::Switch => {
                    for (branch, inner) in compound.bodies.iter().enumerate() {
                        path.push((index, branch));
                        self.list_cases(inner, path, places);
                        path.pop();
                    }
                }
                _ => places.extend(self.has_label(item).then_some(None)),
            }
        }
    }

    /// Replaces each jump by `break` or `continue`, which leads where that would from the body itself.
    fn replace_gotos(&mut self, body: &mut Body, kind: Jumps, sets_flag: bool) {
        let if_set = format!("if ({}) ", self.flag);
        for index in (0..body.items.len()).rev() {
            let has_goto = self.has_goto(&body.items[index]);
            let item = &mut body.items[index];
            match &mut item.node {
                _ if !has_goto => {}
                Node::Compound(compound) if compound.is_loop() || compound.takes_break() && kind.breaks => {
                    self.replace_gotos(&mut compound.bodies[0], BREAK, true);
                    body.items.insert(index + 1, Item::on_new_line(jump(&if_set, kind)));
                }
                Node::Compound(compound) => {
                    compound.bodies.iter_mut().for_each(|body| self.replace_gotos(body, kind, sets_flag))
                }
                Node::Resume => item.node = jump(&if_set, kind),
                _ if sets_flag => {
                    item.node = self.set_flag(true);
                    let trail = std::mem::take(&mut item.trail);
                    body.items.insert(index + 1, Item { trail, ..Item::following(jump("", kind)) });
                }
                _ => item.node = jump("", kind),
            }
        }
    }

    /// If the item is an `if` without `else` whose one jump ends its body, the index of that jump.
    fn final_goto(&self, item: &Item) -> Option<usize> {
        let Node::Compound(compound) = &item.node else { return None };
        let ([body], Shape::If, true) = (&compound.bodies[..], compound.shape, compound.is_editable) else {
            return None;
        };
        let last = active_end(&body.items, body.items.len()).checked_sub(1)?;
        let is_only = body.items.iter().position(|item| self.has_goto(item)) == Some(last);
        (is_only && matches!(body.items[last].node, Node::Goto(..))).then_some(last)
    }

    /// The test of an item that is just `if (test) goto label;`.
    fn plain_test(&self, item: &Item) -> Option<Phrase> {
        let Node::Compound(compound) = &item.node else { return None };
        let is_bare = compound.bodies[0].items.len() == 1 && !compound.has_comments();
        compound.test.clone().filter(|_| self.final_goto(item).is_some() && is_bare)
    }

    /// Whether each jump in the item can do without a flag, if its label follows directly.
    fn ends_in_jumps(&self, item: &Item) -> bool {
        let Node::Compound(compound) = &item.node else { return true };
        compound.bodies.iter().all(|body| {
            let last = active_end(&body.items, body.items.len());
            let mut jumping = body.items.iter().enumerate().filter(|(_, item)| self.has_goto(item));
            jumping.all(|(index, item)| match compound.takes_break() {
                true => !self.jumps_from_loop(item),
                false => index + 1 == last && self.ends_in_jumps(item),
            })
        })
    }

    /// Whether a jump in the item is in a loop or `switch` of its own.
    fn jumps_from_loop(&self, item: &Item) -> bool {
        item.any(&|node| matches!(node, Node::Compound(it) if it.takes_break() && it.bodies[0].items.iter().any(|it| self.has_goto(it))))
    }

    fn forwards(&mut self, body: &mut Body) -> Done {
        let (target, is_direct) = self.target(body);
        let end = active_end(&body.items, target);
        let jumping: Vec<usize> = (0..end).filter(|&index| self.has_goto(&body.items[index])).collect();
        let Some(&first) = jumping.first() else { return Ok(()) };
        let is_simple = |&index: &usize| {
            let item = &body.items[index];
            self.is_goto(&item.node) || self.final_goto(item).is_some() || index + 1 == end && self.ends_in_jumps(item)
        };
        let after = body.items.len() - end;
        let skipped = &body.items[first..end];
        let can_break = jumps(skipped) == Jumps::default() && !skipped.iter().any(Item::has_entrance);
        if jumping.iter().all(is_simple)
            && (jumping.len() <= MOST_NESTED || !can_break && jumping.len() <= 2 * MOST_NESTED)
        {
            self.nest(body, after, is_direct)
        } else if can_break
            && (jumping.len() > 2 || !jumping.iter().any(|&index| self.jumps_from_loop(&body.items[index])))
        {
            let (index, mut inner) = self.take(body, first..end, false)?;
            self.replace_gotos(&mut inner, BREAK, !is_direct);
            let mut once = Compound::new(Shape::DoWhile, ["do", ""], None, inner);
            once.later = b" while (0);".into();
            body.items.insert(index, Item::on_new_line(Node::Compound(once)));
            Ok(())
        } else {
            self.skip_by_flag(body, after, is_direct)
        }
    }

    /// The last item with a jump, apart from the last `after` items, and the items from there to those.
    fn last_jump(&self, body: &Body, after: usize) -> Option<(usize, Range<usize>)> {
        let end = body.items.len() - after;
        let index = body.items[..end].iter().rposition(|item| self.has_goto(item))?;
        Some((index, index + 1..active_end(&body.items, end).max(index + 1)))
    }

    /// Puts the items under an `if`. Returns its index.
    fn guard(&mut self, body: &mut Body, range: Range<usize>, test: Phrase) -> Result<usize, Reason> {
        let (index, inner) = self.take(body, range, false)?;
        body.items.insert(
            index,
            Item::on_new_line(Node::Compound(Compound::new(Shape::If, ["if (", ")"], Some(test), inner))),
        );
        Ok(index)
    }

    /// Puts what each jump skips in the other branch of its `if`.
    fn nest(&mut self, body: &mut Body, after: usize, is_direct: bool) -> Done {
        while let Some((index, rest)) = self.last_jump(body, after) {
            let item = &mut body.items[index];
            if rest.is_empty() {
                self.leave(item, is_direct)?;
            } else if let Some(last) = self.final_goto(item) {
                let test = self.plain_test(item).filter(|_| is_direct);
                let (start, inner) = self.take(body, rest, false)?;
                let Node::Compound(compound) = &mut body.items[start - 1].node else { unreachable!("it has a body") };
                if let Some(test) = test {
                    (compound.test, compound.bodies[0]) = (Some(test.negated()), inner);
                } else {
                    let then = &mut compound.bodies[0];
                    then.items[last].node = self.set_flag(!is_direct);
                    compound.later = b" else".into();
                    compound.bodies.push(inner);
                }
            } else {
                let test = if matches!(item.node, Node::Resume) { self.flag().negated() } else { Phrase::name("0") };
                self.leave(item, is_direct)?;
                self.guard(body, rest, test)?;
            }
        }
        Ok(())
    }

    /// Makes each jump, apart from those in the last `after` items, skip to those. With `is_last`, the label follows.
    fn skip_by_flag(&mut self, body: &mut Body, mut after: usize, mut is_last: bool) -> Done {
        while let Some((index, rest)) = self.last_jump(body, after) {
            self.leave(&mut body.items[index], is_last && rest.is_empty())?;
            let test = (!rest.is_empty()).then(|| self.flag().negated());
            let next = test.map_or(Ok(index + 1), |test| self.guard(body, rest, test))?;
            (after, is_last) = (body.items.len() - next, false);
        }
        Ok(())
    }

    /// Makes each jump in the item lead to its end, with the flag set unless `is_last`.
    fn leave(&mut self, item: &mut Item, is_last: bool) -> Done {
        match &mut item.node {
            Node::Compound(compound) if compound.takes_break() => {
                self.replace_gotos(&mut compound.bodies[0], BREAK, !is_last)
            }
            Node::Compound(compound) => {
                compound.bodies.iter_mut().try_for_each(|body| self.skip_by_flag(body, 0, is_last))?
            }
            Node::Resume => item.node = Node::nothing(),
            _ => item.node = self.set_flag(!is_last),
        }
        Ok(())
    }

    fn backwards(&mut self, body: &mut Body) -> Done {
        let (target, is_direct) = self.target(body);
        let Some(last) = body.items.iter().rposition(|item| self.has_goto(item)) else { return Ok(()) };
        // Such a declaration cannot move, so the loop takes all of its scope.
        let is_fixed = |item: &Item| matches!(&item.node, Node::Declaration(it) if it.ends_at_jump_back);
        let last = if body.items[target..last].iter().any(is_fixed) { body.items.len() - 1 } else { last };
        let foreign = jumps(&body.items[target..=last]);
        let is_alone =
            is_direct && foreign == Jumps::default() && !body.items[target..last].iter().any(|it| self.has_goto(it));
        if let Some(test) = self.plain_test(&body.items[last]).filter(|_| is_alone) {
            let (index, inner) = self.take(body, target..last, true)?;
            let mut repetition = Compound::new(Shape::DoWhile, ["do", ""], None, inner);
            repetition.later = [b" while (", &test.text[..], b");"].concat().into();
            let test = &mut body.items[index];
            test.node = Node::Compound(repetition);
            test.align(body.indentation);
            return Ok(());
        }
        let (index, mut inner) = self.take(body, target..last + 1, true)?;
        let new = if foreign == Jumps::default() {
            match inner.items.last_mut().filter(|item| matches!(item.node, Node::Goto(label, _) if label == self.label))
            {
                Some(goto) => goto.node = self.set_flag(!is_direct),
                None => inner.items.push(Item::on_new_line(jump("", BREAK))),
            }
            self.replace_gotos(&mut inner, CONTINUE, !is_direct);
            Compound::new(Shape::Loop, ["for (;;)", ""], None, inner)
        } else {
            // The old jumps may be in macros, so they stay, and the variable tells afterwards which one was taken.
            let (exit, flag) = (self.exit, String::from_utf8_lossy(&self.flag().text).into_owned());
            self.uses_exit = true;
            self.replace_gotos(&mut inner, CONTINUE, true);
            inner.items.extend([Node::plain(format!("{exit} = 2;")), jump("", BREAK)].map(Item::on_new_line));
            let mut repetition = Compound::new(Shape::DoWhile, ["do", ""], None, inner);
            let on_continue = if foreign.continues { format!(" || ({exit} = 1, 0)") } else { String::new() };
            repetition.later = format!(" while ({flag}{on_continue});").into_bytes().into();
            let continuation = format!("if ({exit} == 1) {{ {exit} = 0; continue; }}").into_bytes().into();
            let mut new = vec![Node::Compound(repetition)];
            new.extend(foreign.breaks.then(|| jump(&format!("if ({exit} == 0) "), BREAK)));
            new.extend(
                foreign.continues.then(|| Node::Plain(continuation, Traits { jumps: CONTINUE, ..Traits::default() })),
            );
            new.push(Node::plain(format!("{exit} = 0;")));
            // In a block of their own, no later label's loop can come between the loop and these tests.
            let items = new.into_iter().map(Item::on_new_line).collect();
            Compound::new(Shape::Block, ["", ""], None, Body::new(items, body.indentation))
        };
        body.items.insert(index, Item::on_new_line(Node::Compound(new)));
        Ok(())
    }
}

impl Compound<'_> {
    /// Whether there are any in its first body, around the items.
    fn has_comments(&self) -> bool {
        let body = &self.bodies[0];
        matches!(&body.braces, Braces::Written(open, close) if open.trim_ascii() != b"{" || close.trim_ascii() != b"}")
            || body.items.iter().any(Item::has_comments)
    }
}
