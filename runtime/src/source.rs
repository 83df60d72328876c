//! The residual as a file of C for another process.

use pefacts_ir::{Op, Program};
use pefacts_specializer::{Backend, CBackend, Symbol};

use crate::Result;
use crate::specializer::Specializer;

pub fn text(specializer: &Specializer, arguments: &[u64]) -> Result<String> {
    let memory = specializer.snapshot(false);
    let residual = specializer.residual(&memory, arguments, true)?;
    let source = &specializer.image.program;
    let is_constant = |global| match residual.origins.get(&Symbol::Global(global)) {
        Some(&Symbol::Global(origin)) => source.is_read_only(origin) && source.globals[origin].data.is_some(),
        _ => false,
    };
    let copied = residual.program.globals.iter().filter(|&(id, _)| !is_constant(id)).flat_map(|(_, it)| &it.data);
    let words = copied.flat_map(|data| data.bytes.as_chunks().0).map(|&word| u64::from_le_bytes(word));
    if addresses(&residual.program).chain(words).any(|address| memory.copy(address, &mut [0]).is_some()) {
        return Err(
            "the residual uses static data of unknown extent by its address, which another process lacks".to_owned()
        );
    }
    let entry = &source.functions[specializer.image.request.entry].symbol.name;
    let assumptions = residual.assumptions.iter().map(|assumption| format!("\n  {assumption}"));
    let header = format!(
        "{entry}, specialized by pefacts at run time.\n\nAssumptions:\n  This file is linked beside the original program.{}",
        assumptions.collect::<String>()
    );
    Ok(CBackend { header }.generate(&residual))
}

fn addresses(program: &Program) -> impl Iterator<Item = u64> {
    let values = program.functions.values().flat_map(|function| &function.body).flat_map(|body| body.values.values());
    values.filter_map(|value| match value.op {
        Op::Constant(bits) if program.types.is_pointer(value.ty) => Some(bits as u64),
        _ => None,
    })
}
