//! Keeping the record of explored contexts, if the request asks for one.

use std::collections::{BTreeMap, BTreeSet};

use pefacts_ir::fold::Scalar;
use pefacts_ir::{Block, FloatFormat, FunctionId, Span, TypeId, Value};

use super::Evaluator;
use super::frame::Frame;
use super::key::{Key, KeyPart};
use crate::datum::Datum;
use crate::memory::ObjectId;
use crate::{Barrier, ContextKind, ExploredContext};

/// In one residual function. Further contexts count as part of the one around them.
const MOST_CONTEXTS: usize = 5000;
const LONGEST_QUOTE: u64 = 24;

struct Open {
    /// `None` if it got no record of its own.
    position: Option<usize>,
    size_before: usize,
    size_within: usize,
    values: BTreeMap<Value, Option<Datum>>,
    reached: BTreeSet<Block>,
}

/// The contexts of the residual function that is being made.
#[derive(Default)]
pub struct Trace {
    pub contexts: Vec<ExploredContext>,
    open: Vec<Open>,
}

impl Trace {
    fn current(&mut self) -> Option<&mut ExploredContext> {
        let position = self.open.iter().rev().find_map(|open| open.position)?;
        self.contexts.get_mut(position)
    }
}

impl Evaluator<'_> {
    fn is_tracing(&self) -> bool {
        self.request.is_traced && self.silent.is_none()
    }

    pub(super) fn open_call(&mut self, kind: ContextKind, function: FunctionId, span: Span, arguments: &[Datum]) {
        if self.is_tracing() {
            let body = self.body(function);
            let known =
                body.variables.values().zip(body.parameters()).zip(arguments).filter(|(_, datum)| datum.is_known());
            let key = known.map(|((it, _), &datum)| (it.name.to_string(), self.show(datum, it.ty))).collect();
            self.open_context(kind, function, None, span, key);
        }
    }

    pub(super) fn open_loop(&mut self, kind: ContextKind, frame: &Frame, header: Block, key: &Key) {
        if self.is_tracing() {
            let part = |&(part, datum): &(KeyPart, Datum)| match part {
                KeyPart::Variable(function, variable) => {
                    let variable = &self.body(function).variables[variable];
                    Some((variable.name.to_string(), self.show(datum, variable.ty)))
                }
                KeyPart::Cell(object, offset) => {
                    Some((self.cell_name(object, offset), self.show(datum, TypeId::UNSIGNED_LONG_LONG)))
                }
                KeyPart::Temporary(..) => None,
            };
            let key = key.iter().filter_map(part).collect();
            self.open_context(kind, frame.function, Some(header), frame.body.blocks[header].span, key);
        }
    }

    fn open_context(
        &mut self,
        kind: ContextKind,
        function: FunctionId,
        header: Option<Block>,
        span: Span,
        key: Vec<(String, String)>,
    ) {
        let trace = &mut self.trace;
        let position = Some(trace.contexts.len()).filter(|&count| count < MOST_CONTEXTS);
        trace.contexts.extend(position.map(|_| ExploredContext {
            parent: trace.open.iter().rev().find_map(|open| open.position),
            kind,
            function,
            header,
            span,
            key,
            residual_function: String::new(),
            seen: 0,
            eliminated: 0,
            residual_size: 0,
            known: Vec::new(),
            reached: Vec::new(),
            barriers: Vec::new(),
        }));
        let (values, reached) = Default::default();
        trace.open.push(Open { position, size_before: self.out.size, size_within: 0, values, reached });
    }

    pub(super) fn close_context(&mut self) {
        let Some(Open { position: Some(position), size_before, size_within, values, reached }) = self.trace.open.pop()
        else {
            return;
        };
        let body = self.body(self.trace.contexts[position].function);
        let known =
            values.into_iter().filter_map(|(value, datum)| Some((value, self.show(datum?, body.ty(value))))).collect();
        let size = self.out.size.saturating_sub(size_before);
        let context = &mut self.trace.contexts[position];
        if let Some(outer) = self.trace.open.last_mut().filter(|_| context.header.is_some()) {
            outer.reached.extend(&reached);
        }
        (context.known, context.reached) = (known, reached.into_iter().collect());
        context.residual_size = size.saturating_sub(size_within) as u64;
        self.trace.open.iter_mut().rev().take(1).for_each(|outer| outer.size_within += size);
    }

    /// Forgets the contexts from this position on, whose code has been abandoned.
    pub(super) fn roll_back_trace(&mut self, count: usize, abandoned_size: usize) {
        self.trace.contexts.truncate(count);
        self.trace
            .open
            .iter_mut()
            .rev()
            .take(1)
            .for_each(|it| it.size_within = it.size_within.saturating_sub(abandoned_size));
    }

    /// Closes the context of a static run, which is not looked into.
    pub(super) fn close_static_run(&mut self, steps: u64, reached: impl IntoIterator<Item = Block>) {
        if let Some(context) = self.trace.current() {
            (context.seen, context.eliminated) = (context.seen + steps, context.eliminated + steps);
            self.trace.open.iter_mut().last().into_iter().zip([reached]).for_each(|(open, it)| open.reached.extend(it));
            self.close_context();
        }
    }

    pub(super) fn trace_block(&mut self, block: Block) {
        if let Some(open) = self.trace.open.last_mut().filter(|_| self.silent.is_none()) {
            open.reached.insert(block);
        }
    }

    pub(super) fn trace_value(&mut self, value: Value, datum: Datum) {
        if let Some(open) = self.trace.open.last_mut().filter(|_| self.silent.is_none()) {
            let held = open.values.entry(value).or_insert(Some(datum));
            *held = held.filter(|&it| it == datum && it.is_known());
        }
    }

    pub(super) fn trace_instruction(&mut self, is_eliminated: bool) {
        if let Some(context) = self.trace.current() {
            context.seen += 1;
            context.eliminated += u64::from(is_eliminated);
        }
    }

    pub(super) fn trace_barrier(&mut self, object: ObjectId) {
        if self.is_tracing() {
            let barrier = Barrier { span: self.out.span, forgotten: self.object_name(object), is_static_data: false };
            let context = self.trace.current().filter(|context| !context.barriers.contains(&barrier));
            context.into_iter().zip([barrier]).for_each(|(context, barrier)| context.barriers.push(barrier));
        }
    }

    /// Files the contexts of a finished residual function after those of the earlier ones.
    pub(super) fn file_trace(&mut self, function: FunctionId, outer: Trace) {
        let (contexts, name) =
            (std::mem::replace(&mut self.trace, outer).contexts, &self.additions.function(function).symbol.name);
        let named = contexts.into_iter().map(|it| ExploredContext { residual_function: name.to_string(), ..it });
        self.traces.insert(function, named.collect());
    }

    /// The entry's contexts come first.
    pub(super) fn exploration(&mut self) -> Vec<ExploredContext> {
        let mut all: Vec<ExploredContext> = Vec::new();
        for contexts in std::mem::take(&mut self.traces).into_values() {
            let first = all.len();
            all.extend(contexts.into_iter().map(|it| ExploredContext { parent: it.parent.map(|it| first + it), ..it }));
        }
        all.iter_mut().take(1).for_each(|entry| entry.barriers.extend(self.lessons.static_writes.iter().cloned()));
        all
    }

    fn show(&self, datum: Datum, ty: TypeId) -> String {
        match (datum, self.types.scalar(ty)) {
            (Datum::Bits(0), _) if self.types.is_pointer(ty) => "NULL".to_owned(),
            (Datum::Bits(bits), Some(Scalar::Float(FloatFormat::Double))) => {
                format!("{:?}", f64::from_bits(bits as u64))
            }
            (Datum::Bits(bits), Some(Scalar::Float(FloatFormat::Single))) => {
                format!("{:?}", f32::from_bits(bits as u32))
            }
            (Datum::Bits(bits), Some(scalar)) if scalar.is_signed() && !scalar.is_float() => {
                scalar.extend(bits).to_string()
            }
            (Datum::Bits(bits), Some(Scalar::Float(_))) => format!("{bits:#x}"),
            (Datum::Bits(bits), _) => bits.to_string(),
            (Datum::Function(function), _) => self.program.functions[function].symbol.name.to_string(),
            (Datum::Address(address), _) => {
                let is_text = self.types.pointee(ty).is_some_and(|it| self.types.canonical(it) == TypeId::CHAR);
                match self
                    .bounded_string_at(datum, LONGEST_QUOTE)
                    .filter(|_| is_text && self.is_read_only(address.object))
                {
                    Some(text) => format!("\"{}\"", text.escape_ascii()),
                    None if address.offset == 0 => format!("&{}", self.object_name(address.object)),
                    None => format!("&{} + {} bytes", self.object_name(address.object), address.offset),
                }
            }
            _ => "?".to_owned(),
        }
    }
}
