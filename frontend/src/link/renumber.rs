//! Rewrites one unit's functions and globals in the program's numbering of types, files and symbols.

use cranelift_entity::{EntityRef, SecondaryMap};
use pefacts_ir::{
    Address, Body, FileId, Function, FunctionId, Global, GlobalId, GlobalKind, Op, Piece, Span, Symbol, TypeId,
};

use rustc_hash::FxHashMap;

use super::records::Importer;

pub(super) struct Numbering {
    pub files: Vec<FileId>,
    pub functions: SecondaryMap<FunctionId, Option<FunctionId>>,
    pub globals: SecondaryMap<GlobalId, Option<GlobalId>>,
    /// Weak functions whose names stand for those of another unit, but which an alias keeps.
    pub overridden: FxHashMap<FunctionId, FunctionId>,
}

impl Numbering {
    pub fn span(&self, span: Span) -> Span {
        if span.is_none() { Span::NONE } else { Span { file: self.files[span.file.index()], ..span } }
    }

    fn function(&self, function: &mut FunctionId) {
        *function = self.functions[*function].expect("what a needed symbol mentions is needed");
    }

    /// For what stands within the function's own text.
    fn owner(&self, function: &mut FunctionId) {
        match self.overridden.get(function) {
            Some(&number) => *function = number,
            None => self.function(function),
        }
    }

    fn global(&self, global: &mut GlobalId) {
        *global = self.globals[*global].expect("what a needed symbol mentions is needed");
    }
}

pub(super) struct Renumberer<'a> {
    pub numbering: &'a Numbering,
    pub types: Importer<'a>,
}

impl Renumberer<'_> {
    fn ty(&mut self, ty: &mut TypeId) {
        *ty = self.types.import(*ty);
    }

    fn span(&self, span: &mut Span) {
        *span = self.numbering.span(*span);
    }

    fn symbol(&mut self, symbol: &mut Symbol) {
        self.ty(&mut symbol.ty);
        self.span(&mut symbol.span);
    }

    pub fn function(&mut self, function: &mut Function) {
        self.symbol(&mut function.symbol);
        self.span(&mut function.extent);
        if let Some(body) = &mut function.body {
            self.body(body);
        }
    }

    pub fn global(&mut self, global: &mut Global) {
        self.symbol(&mut global.symbol);
        if let GlobalKind::StaticLocal(function) = &mut global.kind {
            self.numbering.owner(function);
        }
        for relocation in global.data.iter_mut().flat_map(|data| &mut data.relocations) {
            match &mut relocation.target {
                Address::Global(global) => self.numbering.global(global),
                Address::Function(function) => self.numbering.function(function),
                Address::Label(function, _) | Address::LabelDifference(function, ..) => self.numbering.owner(function),
            }
        }
    }

    fn body(&mut self, body: &mut Body) {
        for block in body.blocks.values_mut() {
            self.span(&mut block.span);
            self.span(&mut block.terminator_span);
        }
        for value in body.values.values_mut() {
            self.ty(&mut value.ty);
            self.span(&mut value.span);
            self.op(&mut value.op);
        }
        for variable in body.variables.values_mut() {
            self.ty(&mut variable.ty);
            self.span(&mut variable.span);
        }
        body.slots.values_mut().for_each(|slot| self.ty(&mut slot.ty));
        body.expressions.values_mut().for_each(|expression| self.span(&mut expression.span));
    }

    fn op(&mut self, op: &mut Op) {
        match op {
            Op::GlobalAddress(global) => self.numbering.global(global),
            Op::FunctionAddress(function) => self.numbering.function(function),
            Op::Member { record: ty, .. }
            | Op::Element { array: ty, .. }
            | Op::Offset { element: ty, .. }
            | Op::Difference { element: ty, .. }
            | Op::Copy { ty, .. }
            | Op::Clear { ty, .. } => self.ty(ty),
            Op::Load { access, .. } | Op::Store { access, .. } => {
                access.bit_field.iter_mut().for_each(|it| self.ty(&mut it.record))
            }
            Op::Call(call) => self.ty(&mut call.signature),
            Op::Opaque(opaque) => {
                for piece in &mut opaque.pieces {
                    if let Piece::Type(ty) | Piece::Operand(_, ty) | Piece::Place(_, ty) = piece {
                        self.ty(ty);
                    }
                }
            }
            _ => {}
        }
    }
}
