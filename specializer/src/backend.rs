//! What becomes of a residual program.

use pefacts_ir::c;

use crate::Residual;

pub trait Backend {
    type Output;

    fn generate(&self, residual: &Residual) -> Self::Output;
}

/// One self-contained file of C.
pub struct CBackend {
    /// Any text, for a comment at the head of the file.
    pub header: String,
}

impl Backend for CBackend {
    type Output = String;

    fn generate(&self, residual: &Residual) -> String {
        c::print(&residual.program, &c::Options { header: self.header.clone() })
    }
}
