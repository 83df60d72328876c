//! Checks a unit's function bodies in order, while other threads lower those that are checked.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use cranelift_entity::EntityRef;
use pefacts_ir::{Address, Block, FunctionId, Span, Types};
use rustc_hash::FxHashMap;

use crate::check::Checker;
use crate::lex::stream::Stream;
use crate::lower::{Lowered, lower};
use crate::origin::{Aligner, Files};
use crate::platform::Platform;
use crate::symbols::Symbols;
use crate::tree::{FunctionTree, LabelId};

/// Functions are handed on in batches of about this many tokens.
const BATCH_TOKENS: u32 = 8_000;
/// When this many batches wait, all threads are busy, and more would only take memory.
const MOST_WAITING: usize = 3;

pub(super) struct Lowering<'a> {
    pub stream: &'a Stream<'a>,
    pub files: &'a Files<'a>,
    pub types: &'a Types,
    pub platform: &'a Platform,
}

impl Lowering<'_> {
    /// Gives each function that the unit needs its body.
    pub fn run(&self, checker: &mut Checker, setup: Option<FunctionTree>) {
        let (sender, results) = mpsc::channel();
        let waiting = AtomicUsize::new(0);
        let lower_batch = |batch: Vec<FunctionTree>| {
            let mut aligner = Aligner::new(self.stream, self.files);
            for function in batch {
                aligner.align(function.run);
                // That of the setup function lies apart from its head.
                aligner.align(function.body.run);
                let lowered = lower(&function, self.types, &aligner.origins, self.platform.arguments_right_to_left);
                sender
                    .send((function.id, aligner.origins.span(function.run), lowered))
                    .expect("the receiver outlives this");
            }
        };
        rayon::scope(|scope| {
            let (mut batch, mut tokens) = (Vec::from_iter(setup), 0);
            while let Some(function) = checker.next_function() {
                tokens += function.run.len();
                // Each batch aligns whole lines, and one line may hold all the functions.
                let is_full = tokens >= BATCH_TOKENS && !self.stream.continues_line(function.run.end);
                batch.push(function);
                if !is_full {
                    continue;
                }
                let (full, waiting, lower_batch) = (std::mem::take(&mut batch), &waiting, &lower_batch);
                tokens = 0;
                if waiting.load(Ordering::Relaxed) < MOST_WAITING {
                    waiting.fetch_add(1, Ordering::Relaxed);
                    scope.spawn(move |_| {
                        waiting.fetch_sub(1, Ordering::Relaxed);
                        lower_batch(full);
                    });
                } else {
                    lower_batch(full);
                }
            }
            lower_batch(batch);
        });
        install(&mut checker.symbols, results.try_iter());
    }
}

/// Gives the functions their bodies, and the labels in the data of their statics their blocks.
fn install(symbols: &mut Symbols, results: impl Iterator<Item = (FunctionId, Span, Lowered)>) {
    let mut addresses = FxHashMap::default();
    for (id, extent, Lowered { body, label_addresses }) in results {
        let function = &mut symbols.functions[id].0;
        (function.body, function.extent) = (Some(body), extent);
        addresses.insert(id, label_addresses);
    }
    let block = |owner: FunctionId, label: Block| {
        addresses.get(&owner).and_then(|blocks| blocks[LabelId::new(label.index())]).unwrap_or(Block::ENTRY)
    };
    let data = symbols.globals.values_mut().filter_map(|(global, _)| global.data.as_mut());
    for relocation in data.flat_map(|data| &mut data.relocations) {
        relocation.target = match relocation.target {
            Address::Label(owner, label) => Address::Label(owner, block(owner, label)),
            Address::LabelDifference(owner, first, second) => {
                Address::LabelDifference(owner, block(owner, first), block(owner, second))
            }
            other => other,
        };
    }
}
