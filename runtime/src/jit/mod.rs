//! The back end that needs no compiler where the program runs: residual IR to Cranelift's, and that to machine code.
//!
//! Cranelift selects instructions and allocates registers. The rest is done here, mostly while lowering: inlining,
//! rotating loops, keeping slots and cells in registers, turning small branches into selections and expanding library
//! calls. Then come a few passes over Cranelift's IR: `parameters`, `threading`, `numbering` and `pairing`.

mod access;
mod caching;
mod calls;
mod control;
mod division;
mod intrinsics;
mod lowering;
mod numbering;
mod operators;
mod pairing;
mod parameters;
mod promotion;
mod scratch;
mod selection;
mod threading;

use std::sync::LazyLock;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, FinalizedRelocTarget};
use cranelift_entity::SecondaryMap;
use cranelift_frontend::FunctionBuilderContext;
use pefacts_image::{Operation, Thunk};
use pefacts_ir::libc::FLOAT_ENVIRONMENT;
use pefacts_ir::libc::Library;
use pefacts_ir::{FunctionId, Program};
use pefacts_specializer::{Backend, Residual, Symbol};
use rustc_hash::FxHashMap;

use self::lowering::Unit;
use crate::Result;
use crate::bindings::{Storage, Symbols};
use crate::code::{Adapter, Code, TRAP};

const FUNCTION_ALIGN: usize = 32;

static ISA: LazyLock<Result<OwnedTargetIsa>> = LazyLock::new(|| {
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", "none"),
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("unwind_info", "false"),
    ] {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
});

pub struct Jit<'a> {
    pub source: &'a Program,
    pub library: &'a Library,
    pub symbols: &'a Symbols,
    pub thunks: &'a Thunks,
    pub adapter: Option<Adapter>,
}

/// For each operation its thunks, each with its built-in constants and its address.
pub struct Thunks(FxHashMap<Operation, Vec<(Constants, u64)>>);

type Constants = Vec<Option<u128>>;

impl Thunks {
    pub fn new(thunks: &[Thunk], addresses: &[u64]) -> Thunks {
        let mut table = FxHashMap::<_, Vec<_>>::default();
        for (thunk, &address) in thunks.iter().zip(addresses) {
            table.entry(thunk.operation.clone()).or_default().push((thunk.constants.clone(), address));
        }
        Thunks(table)
    }

    fn find(&self, operation: &Operation, given: &[Option<u128>]) -> Option<&(Constants, u64)> {
        let fits = |built_in: &Constants| built_in.iter().zip(given).all(|(own, given)| own.is_none() || own == given);
        self.0.get(operation)?.iter().find(|(built_in, _)| fits(built_in))
    }
}

impl Backend for Jit<'_> {
    type Output = Result<Code>;

    fn generate(&self, residual: &Residual) -> Result<Code> {
        let (isa, program) = (ISA.as_ref()?, &residual.program);
        let (mut bindings, mut data) = (self.symbols.bind(self.source, residual)?, Vec::new());
        for (id, global) in program.globals.iter() {
            if bindings.contains_key(&Symbol::Global(id)) {
                continue;
            } else if global.data.as_ref().is_none_or(|data| !data.relocations.is_empty()) {
                return Err(format!("the jit back end cannot place `{}`", global.symbol.name));
            }
            bindings.insert(Symbol::Global(id), data.push_mut(Storage::new(&program.types, global)).address());
        }
        let unit = Unit::new(self, residual, bindings);
        let observes_floats = self.source.functions.values().any(|it| FLOAT_ENVIRONMENT.contains(&&*it.symbol.name));

        let mut text = self.adapter.map_or(Vec::new(), Adapter::stub);
        let mut starts = SecondaryMap::<FunctionId, Option<usize>>::new();
        let (mut context, mut scratch) = (Context::new(), FunctionBuilderContext::new());
        let (mut due, mut references) = (vec![residual.entry], Vec::new());
        while let Some(function) = due.pop() {
            if starts[function].is_some() {
                continue;
            }
            context.clear();
            unit.lower(function, &mut context.func, &mut scratch, isa.frontend_config())?;
            context.flowgraph();
            parameters::remove_trivial(&mut context);
            if threading::run(&mut context) {
                context.flowgraph();
                context.eliminate_unreachable_code(&**isa).map_err(|error| format!("Cranelift failed: {error:?}"))?;
            }
            numbering::run(&mut context, observes_floats);
            if !observes_floats {
                pairing::run(&mut context.func);
            }
            let names = context.func.params.user_named_funcs().clone();
            let compiled = (context.compile(&**isa, &mut ControlPlane::default()))
                .map_err(|error| format!("Cranelift failed: {:?}", error.inner))?;
            text.resize(text.len().next_multiple_of(FUNCTION_ALIGN), TRAP);
            starts[function] = Some(text.len());
            for relocation in compiled.buffer.relocs() {
                let (
                    Reloc::X86CallPCRel4 | Reloc::X86PCRel4,
                    &FinalizedRelocTarget::ExternalName(ExternalName::User(name)),
                ) = (relocation.kind, &relocation.target)
                else {
                    return Err(format!("this processor lacks an instruction for {:?}", relocation.target));
                };
                let target = FunctionId::from_u32(names[name].index);
                references.push((text.len() + relocation.offset as usize, target, relocation.addend));
                due.push(target);
            }
            text.extend_from_slice(compiled.code_buffer());
        }
        for (place, target, addend) in references {
            let distance = starts[target].unwrap_or(0) as i64 + addend - place as i64;
            text[place..][..4].copy_from_slice(&(distance as i32).to_le_bytes());
        }
        Code::load(&text, data)
    }
}
