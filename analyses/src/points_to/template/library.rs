//! The constraints of one call of a library function, from its entry in the table.

use pefacts_facts::libc::{Action, Atom, Behaviour, Clause, Term, has_conversion};
use pefacts_facts::{Distance, Lookup, Step, TypeKind, TypeRow, ValueId};

use super::function::is_aggregate;
use super::{
    ANY_BYTE, Argument, Builder, Call, Callee, Constraint, Local, Mode, Referent, Source, Template, Timing, saturated,
};

pub struct LibraryCall<'a> {
    pub lookup: &'a Lookup<'a>,
    pub site: ValueId,
    pub behaviour: &'a Behaviour,
    pub arguments: &'a [Argument],
    /// Whether any string of the program has a `%n`, so that a format that is not at hand may have one.
    pub has_percent_n: bool,
}

struct Translator<'a> {
    call: LibraryCall<'a>,
    builder: Builder,
    answer: Local,
    /// What a `+` does.
    movement: Step,
}

pub fn of_library_call(call: LibraryCall) -> Template {
    let mut builder = Builder::new(call.lookup.facts.pointer_size());
    builder.template.parameters = call.arguments.iter().map(|_| builder.new_node()).collect();
    let (answer, behaviour) = (builder.new_node(), call.behaviour);
    let mut translator = Translator { call, builder, answer, movement: ANY_BYTE };
    if let Some(stride) = behaviour.terms(Action::Permutes).nth(1).and_then(|size| translator.constant(size)) {
        translator.movement = Step::Offset { stride, by: Distance::Unknown };
    }
    behaviour.clauses().iter().for_each(|clause| _ = translator.add(clause));
    translator.add_implied();
    translator.builder.finish()
}

impl<'a> Translator<'a> {
    /// The argument at a position, before any casts.
    fn value(&self, position: usize) -> Option<ValueId> {
        Some(self.call.lookup.uncast(self.call.arguments.get(position)?.value?))
    }

    fn type_at(&self, position: usize) -> Option<&'a TypeRow> {
        Some(self.call.lookup.facts.type_of(self.call.arguments.get(position)?.value?))
    }

    fn constant(&self, term: &Term) -> Option<u32> {
        self.call.lookup.constants.get(self.value(term.position()?)?)?.number.try_into().ok()
    }

    fn pointee(&self, position: usize) -> Option<&'a TypeRow> {
        let facts = self.call.lookup.facts;
        let ty = facts.type_of(self.value(position)?);
        ty.inner.filter(|_| ty.kind == TypeKind::Pointer).map(|pointee| &facts[pointee])
    }

    /// The text of an argument that is a whole string literal of `char`.
    fn literal(&self, position: usize) -> Option<&'a [u8]> {
        let (lookup, mut value) = (self.call.lookup, self.value(position)?);
        if matches!(Step::of(lookup, value), Some(Step::Element { index: Some(0), .. })) {
            value = lookup.operand(value, 0);
        }
        Some(&lookup.strings.get(lookup.global_addresses.get(value)?.global)?.text.0)
    }

    fn argument(&mut self, position: usize) -> Option<Source> {
        let source = (*self.builder.template.parameters.get(position)?).into();
        let record = self.type_at(position).filter(|ty| is_aggregate(ty.kind));
        Some(record.map_or(source, |record| self.builder.load(source, record.size.map_or(0, saturated), None)))
    }

    fn arguments_from(&mut self, first: usize) -> Option<Source> {
        let arguments: Vec<Source> = (first..self.call.arguments.len()).filter_map(|it| self.argument(it)).collect();
        self.builder.union(arguments)
    }

    fn term(&mut self, term: &Term) -> Option<Source> {
        let mut source = match &term.atom {
            Atom::Argument(position) => self.argument(*position as usize)?,
            Atom::ArgumentsFrom(first) => self.arguments_from(*first as usize)?,
            Atom::New => self.builder.address(Referent::Heap(self.call.site)),
            Atom::World => self.builder.address(Referent::World),
            Atom::Answer => self.answer.into(),
            Atom::State(name) => self.builder.address(Referent::Library(name.clone())),
        };
        let movement = if term.is_moved { self.movement } else { Step::Member(0) };
        source = self.builder.step(source, movement);
        for _ in 0..term.loads {
            source = self.builder.load(source, self.width(term), None);
            source = self.builder.step(source, movement);
        }
        Some(source)
    }

    /// How many bytes to load or store at a term. One that is moved covers its array with single bytes.
    fn width(&self, term: &Term) -> u32 {
        if term.is_moved { 1 } else { self.builder.word_size }
    }

    fn terms(&mut self, terms: &[Term]) -> Vec<Source> {
        terms.iter().filter_map(|term| self.term(term)).collect()
    }

    fn touch(&mut self, mode: Mode, addresses: impl IntoIterator<Item = Source>) {
        addresses.into_iter().for_each(|address| self.builder.touch(self.call.site, mode, address));
    }

    fn store(&mut self, to: &Term, values: Vec<Source>) -> Option<()> {
        let (address, value) = (self.term(to)?, self.builder.union(values)?);
        self.builder.store(address, self.width(to), value, None);
        Some(())
    }

    /// Gives `None` if the call lacks an argument that the clause needs.
    fn add(&mut self, Clause { action, terms }: &Clause) -> Option<()> {
        match action {
            Action::Reads | Action::Writes | Action::Frees => {
                let addresses = self.terms(terms);
                self.touch(if *action == Action::Reads { Mode::Read } else { Mode::Write }, addresses);
            }
            Action::Returns => {
                let sources = self.terms(terms);
                let mut result = self.builder.union(sources)?;
                // What stands for a record is its address.
                if is_aggregate(self.call.lookup.facts.type_of(self.call.site).kind) {
                    let record = self.builder.address(Referent::Stack(self.call.site));
                    let members = self.builder.step(record, Step::Anywhere);
                    self.builder.store(members, 1, result, None);
                    result = record;
                }
                self.builder.flow(self.builder.template.result, result);
            }
            Action::Escapes => {
                self.terms(terms).into_iter().for_each(|source| self.builder.add(Constraint::Escape(source.node)));
            }
            Action::Stores => {
                let values = self.terms(&terms[1..]);
                self.store(&terms[0], values)?;
            }
            Action::Copies => self.copy(&terms[0], &terms[1])?,
            Action::Permutes => {
                let array = self.term(&terms[0])?;
                self.builder.copy(
                    array,
                    array,
                    None,
                    self.constant(&terms[1]).filter(|&size| self.is_period(size)).unwrap_or(1),
                );
            }
            Action::Calls => self.call_back(Timing::Callback, terms)?,
            Action::Defers => self.call_back(Timing::AtExit, terms)?,
            Action::Spawns => self.call_back(Timing::Concurrent, terms)?,
            Action::Prints | Action::PrintsList => {
                self.print(terms[0].position()?, &terms[1], *action == Action::PrintsList)?
            }
            Action::Scans => self.scan(terms[0].position()?, &terms[1])?,
            _ => {}
        }
        Some(())
    }

    /// Whether a copy keeps just this period.
    fn is_period(&self, size: u32) -> bool {
        let word = self.builder.word_size;
        size.is_multiple_of(word) && (1..=super::MOST_COPIED_WORDS).contains(&(size / word))
    }

    fn copy(&mut self, to: &Term, from: &Term) -> Option<()> {
        let size = self.call.behaviour.terms(Action::Size).next().and_then(|size| self.constant(size));
        let element_size = [to, from].iter().filter_map(|term| self.pointee(term.position()?)?.size).max();
        let (mut to, mut from) = (self.term(to)?, self.term(from)?);
        let element_size = element_size.map_or(0, saturated);
        // A string ends within its array. Other bytes may run on into the members after it.
        if size.is_none() && self.call.behaviour.has(Action::Size) {
            let onward = Step::Element { stride: self.builder.period(None, element_size), length: None, index: None };
            [to, from] = [to, from].map(|address| self.builder.step(address, onward));
        }
        self.builder.copy(to, from, size, element_size);
        Some(())
    }

    fn call_back(&mut self, timing: Timing, terms: &[Term]) -> Option<()> {
        let facts = self.call.lookup.facts;
        let pointer = terms[0].position().and_then(|position| self.type_at(position));
        let signature = pointer.and_then(|pointer| pointer.inner).filter(|&pointee| facts[pointee].kind.is_function());
        let callee = Callee::Indirect(self.term(&terms[0])?.node, signature);
        let argument = |term| Argument { node: self.term(term).map(|source| self.builder.node(source)), value: None };
        let arguments = terms[1..].iter().map(argument).collect();
        self.builder.template.calls.push(Call {
            site: self.call.site,
            callee,
            timing,
            arguments,
            result: Some(self.answer),
        });
        Some(())
    }

    fn print(&mut self, format: usize, to: &Term, has_list: bool) -> Option<()> {
        let may_have = |letter, otherwise| self.literal(format).map_or(otherwise, |text| has_conversion(text, letter));
        let (has_strings, has_pointers) = (may_have(b's', true) || may_have(b'S', true), may_have(b'p', true));
        let (has_counts, has_own_counts) = (may_have(b'n', self.call.has_percent_n), may_have(b'n', true));
        let text = self.argument(format)?;
        self.touch(Mode::Read, [text]);
        let mut printed = Vec::new();
        for position in format + 1..self.call.arguments.len() {
            let mut argument = self.argument(position)?;
            if has_list {
                argument = self.listed_arguments(argument);
            }
            let is_pointer = !has_list && self.type_at(position).is_some_and(|ty| ty.kind == TypeKind::Pointer);
            let is_counter = self.pointee(position).is_some_and(|ty| ty.kind == TypeKind::Signed && ty.size > Some(1));
            if is_pointer || has_list {
                self.touch(Mode::Read, has_strings.then_some(argument));
                self.touch(Mode::Write, (has_counts || has_own_counts && is_counter).then_some(argument));
                let characters = self.builder.step(argument, ANY_BYTE);
                printed.extend(has_strings.then(|| self.builder.load(characters, 1, None)));
            }
            printed.extend((has_pointers || !is_pointer).then_some(argument));
        }
        self.store(to, printed)
    }

    /// Depending on the target, a `va_list` argument is the list or its address.
    fn listed_arguments(&mut self, list: Source) -> Source {
        let word = self.builder.word_size;
        let once = self.builder.load(list, word, None);
        self.touch(Mode::Read, [list, once]);
        let lookup = self.call.lookup;
        let is_address = self.call.arguments.iter().filter_map(|argument| lookup.facts.type_of(argument.value?).inner);
        if !is_address.into_iter().any(|pointee| lookup.facts[pointee].kind == TypeKind::VaList) {
            return once;
        }
        self.touch(Mode::Write, [list]);
        self.builder.load(once, word, None)
    }

    fn scan(&mut self, format: usize, from: &Term) -> Option<()> {
        let text = self.argument(format)?;
        self.touch(Mode::Read, [text]);
        let (results, mut scanned) = (self.arguments_from(format + 1)?, self.terms(std::slice::from_ref(from)));
        self.touch(Mode::Write, [results]);
        if self.literal(format).is_none_or(|text| has_conversion(text, b'm')) {
            scanned.push(self.builder.address(Referent::Heap(self.call.site)));
        }
        let scanned = self.builder.union(scanned)?;
        self.builder.store(results, self.builder.word_size, scanned, None);
        Some(())
    }

    /// Input and output use the buffers that streams were given, and may fail.
    fn add_implied(&mut self) {
        let behaviour = self.call.behaviour;
        if behaviour.has(Action::Input) || behaviour.has(Action::Output) {
            let streams = self.builder.address(Referent::Library("streams".into()));
            let buffers = self.builder.load(streams, self.builder.word_size, None);
            self.touch(Mode::Read, [buffers]);
            self.touch(Mode::Write, [buffers]);
        }
        if behaviour.sets_errno() {
            let errno = self.builder.address(Referent::Library("errno".into()));
            self.touch(Mode::Write, [errno]);
        }
    }
}
