//! Declarations, at file scope and in blocks.

use pefacts_ir::{GlobalId, GlobalKind, TypeId, TypeKind};

use super::declarators::Declared;
use super::scopes::Binding;
use super::specifiers::Specifiers;
use super::{Checked, Checker, fault};
use crate::lex::Kind;
use crate::lex::stream::Run;
use crate::symbols::{Entity, Strength};
use crate::syntax::{Category, DeclarationExtent, Grammar};
use crate::tree::{ExprId, ExprKind, Initializer, LocalId, Statement, StatementKind, TopLevel};

impl Checker<'_> {
    pub(super) fn top_level(&mut self, index: u32) -> Checked<()> {
        let item = &self.items.items[index as usize];
        let start = item.run.start;
        match (item.extent, self.stream.kind(start)) {
            (Some(extent), _) if extent.body.is_some() => self.function_head(index, extent),
            (Some(extent), _) => {
                let (run, mut parts) = (item.run, Vec::new());
                self.declaration(extent, &mut parts)?;
                if let Some(kept) = &mut self.kept {
                    kept.push(TopLevel::Declaration { run, tree: std::mem::take(&mut self.context.tree), parts });
                }
                Ok(())
            }
            (None, Kind::StaticAssert) => {
                self.static_assertion(start).and_then(|end| self.expect(end, Kind::Semicolon)).map(drop)
            }
            (None, Kind::Asm) => {
                let open = (start + 1..).find(|&at| self.stream.kind(at) != Kind::Volatile).unwrap_or(start);
                let code = self.parenthesized(open)?;
                self.string_bytes(code)?;
                self.assembly.push(self.text(Run::new(start, code.end + 1)));
                Ok(())
            }
            (None, _) => self.unexpected(item.run.end),
        }
    }

    /// Returns the position after the closing parenthesis.
    pub(super) fn static_assertion(&mut self, keyword: u32) -> Checked<u32> {
        let inside = self.parenthesized(keyword + 1)?;
        let condition = self.parts(inside).first().copied().unwrap_or(inside);
        if self.integer_constant(condition)? == 0 {
            return fault(condition, "this static assertion fails");
        }
        Ok(inside.end + 1)
    }

    /// Adds what a declaration does at run time to `statements`.
    pub(super) fn declaration(&mut self, extent: DeclarationExtent, statements: &mut Vec<Statement>) -> Checked<()> {
        let lengths = self.context.pending_lengths.len();
        let specifiers = self.specifiers(extent.specifiers)?;
        if self.stream.find(extent.specifiers, Kind::LeftBrace).is_some() {
            statements.push(Statement { kind: StatementKind::DefineType(specifiers.ty), run: extent.specifiers });
        }
        if extent.declarators.is_empty() {
            self.emit_lengths(lengths, statements);
            return Ok(());
        }
        let phrase = self.parse(Category::Declaration, Run::new(extent.specifiers.start, extent.declarators.end))?;
        let mut outcome = Ok(());
        for (index, declarator) in phrase.declarators().iter().enumerate() {
            let mut declared = self.declarator(&phrase, Some(&declarator.node.declarator), &specifiers)?;
            if index > 0 {
                let comma = self.skip_attributes(phrase.run(phrase.declarators()[index - 1].span).end);
                self.read_attributes(comma + 1, &mut declared.attributes)?;
            }
            self.emit_lengths(lengths, statements);
            let tail = declarator.node.initializer.as_ref().map(|initializer| phrase.run(initializer.span));
            let initializer = tail
                .map(|tail| self.expect(tail.start, Kind::Assign).map(|start| Run::new(start, tail.end)))
                .transpose()?;
            let Some(name) = declared.name else { return self.unexpected(declared.run.start) };
            if specifiers.is_inferred {
                declared.ty = self.inferred_type(declared.ty, initializer, declared.run)?;
            }
            // Other code may need the names that follow one whose initializer cannot be read.
            outcome = outcome.and(self.declare(name, &specifiers, declared, initializer, statements));
            if outcome.is_err() && !self.at_file_scope() {
                break;
            }
        }
        outcome
    }

    pub(super) fn emit_lengths(&mut self, first: usize, statements: &mut Vec<Statement>) {
        for length in self.context.pending_lengths.split_off(first) {
            statements.push(Statement { kind: StatementKind::Expression(length), run: self.run(length) });
        }
    }

    fn inferred_type(&mut self, declared: TypeId, initializer: Option<Run>, run: Run) -> Checked<TypeId> {
        let Some(initializer) = initializer else {
            return fault(run, "a type cannot be inferred without an initializer");
        };
        let value = self.value(initializer)?;
        self.context.inferred = Some((initializer, value));
        Ok(self.qualify(self.type_known(value)?, self.types.qualifiers(declared)))
    }

    fn declare(
        &mut self,
        name: u32,
        specifiers: &Specifiers,
        declared: Declared,
        initializer: Option<Run>,
        statements: &mut Vec<Statement>,
    ) -> Checked<()> {
        let is_function = self.is_function(declared.ty);
        if let Some(run) = initializer.filter(|_| is_function || specifiers.storage == Some(Kind::Typedef)) {
            return fault(run, "only an object can have an initializer");
        }
        if specifiers.storage == Some(Kind::Register) && self.at_file_scope() {
            return fault(declared.run, "global variables in registers are not supported");
        }
        let (run, is_typedef) = (
            Run::new(declared.run.start, initializer.unwrap_or(declared.run).end),
            specifiers.storage == Some(Kind::Typedef),
        );
        let initializer = match specifiers.storage {
            _ if is_typedef => self.typedef(name, &declared).map(|()| None),
            _ if is_function && declared.attributes.is_overloadable => {
                self.declare_overload(name, specifiers, &declared).map(|_| None)
            }
            _ if is_function && let Some(resolver) = &declared.attributes.resolver => {
                let entity = self.declare_linked(name, specifiers, &declared)?;
                self.symbols.get_mut(entity).0.is_skipped = true;
                self.stream.names.get(resolver.as_bytes()).inspect(|&resolver| self.expose(resolver));
                fault(declared.run, "the attribute `ifunc` is not supported")
            }
            _ if is_function => self.declare_linked(name, specifiers, &declared).map(|_| None),
            _ if self.at_file_scope() || specifiers.storage == Some(Kind::Extern) => {
                self.linked_object(name, specifiers, &declared, initializer)
            }
            // The members of a constant are constants too, and can be read only from the data of a global.
            storage if storage == Some(Kind::Static) || specifiers.is_constexpr && !self.is_scalar(declared.ty) => {
                self.static_local(name, specifiers, &declared, initializer)
            }
            _ => return self.automatic(name, specifiers, &declared, initializer, statements),
        }?;
        let (initializer, ty) = initializer.map_or((None, declared.ty), |(initializer, ty)| (Some(initializer), ty));
        let kind = StatementKind::Introduce { name: self.name(name), ty, is_typedef, initializer };
        statements.push(Statement { kind, run });
        Ok(())
    }

    fn typedef(&mut self, name: u32, declared: &Declared) -> Checked<()> {
        let (attributes, of) = (&declared.attributes, declared.ty);
        self.limit_type(of, declared.run)?;
        if let Some(record) = self.record_of(of) {
            let alias = self.name(name);
            self.record_names.entry(record).or_insert(alias);
        }
        if attributes.is_transparent_union {
            self.transparent_unions.insert(self.types.bare(of));
        }
        let kind = TypeKind::Typedef {
            name: self.name(name),
            of,
            align: attributes.packing.align,
            may_alias: attributes.may_alias,
        };
        self.bind(name, Binding::Typedef(self.types.intern(kind)))
    }

    fn linked_object(
        &mut self,
        name: u32,
        specifiers: &Specifiers,
        declared: &Declared,
        initializer: Option<Run>,
    ) -> Checked<Option<(Initializer, TypeId)>> {
        let entity = self.declare_linked(name, specifiers, declared)?;
        let Entity::Global(global) = entity else { return self.unexpected(name) };
        if specifiers.is_constexpr {
            self.symbols.globals[global].0.symbol.linkage = pefacts_ir::Linkage::Internal;
        }
        match initializer {
            Some(run) if !self.at_file_scope() => {
                fault(run, "an `extern` declaration in a block cannot have an initializer")
            }
            Some(run) => {
                self.define(entity, name, Strength::Strong)?;
                let (initializer, ty) = self.initialize_global(global, name, specifiers, run)?;
                self.linked.entry(self.stream.symbol(name)).and_modify(|linked| linked.file_type = Some(ty));
                Ok(Some((initializer, ty)))
            }
            None if specifiers.storage == Some(Kind::Extern) || declared.attributes.alias.is_some() => Ok(None),
            None => self.define(entity, name, Strength::Tentative).map(|()| None),
        }
    }

    fn initialize_global(
        &mut self,
        global: GlobalId,
        name: u32,
        specifiers: &Specifiers,
        run: Run,
    ) -> Checked<(Initializer, TypeId)> {
        let outer = std::mem::replace(&mut self.context.is_static_initializer, true);
        let initializer = self.object_initializer(self.symbols.globals[global].0.symbol.ty, run);
        self.context.is_static_initializer = outer;
        let (initializer, ty) = initializer?;
        let data = self.data(ty, &initializer, run)?;
        let stored = &mut self.symbols.globals[global].0;
        (stored.symbol.ty, stored.data) = (ty, Some(data));
        if specifiers.is_constexpr {
            self.constexpr_globals.insert(global);
        }
        self.rebind(self.stream.symbol(name), Binding::Entity(Entity::Global(global), ty));
        Ok((initializer, ty))
    }

    fn object_initializer(&mut self, ty: TypeId, run: Run) -> Checked<(Initializer, TypeId)> {
        match self.context.inferred.take_if(|(inferred, _)| *inferred == run) {
            Some((_, value)) => Ok((Initializer::Value(value), ty)),
            None => self.initializer(ty, run),
        }
    }

    fn static_local(
        &mut self,
        name: u32,
        specifiers: &Specifiers,
        declared: &Declared,
        initializer: Option<Run>,
    ) -> Checked<Option<(Initializer, TypeId)>> {
        let kind =
            self.context.function.as_ref().map_or(GlobalKind::Variable, |state| GlobalKind::StaticLocal(state.id));
        let global = self.anonymous_global(self.name(name), declared.ty, kind, Run::single(name));
        self.apply_attributes(Entity::Global(global), specifiers, declared);
        self.bind(name, Binding::Entity(Entity::Global(global), declared.ty))?;
        let initializer = initializer.map(|run| self.initialize_global(global, name, specifiers, run)).transpose()?;
        let ty = initializer.as_ref().map_or(declared.ty, |(_, ty)| *ty);
        if self.types.layout(ty).is_none() || self.types.is_void(ty) {
            return fault(declared.run, "the size of this object is not known");
        }
        Ok(initializer)
    }

    fn automatic(
        &mut self,
        name: u32,
        specifiers: &Specifiers,
        declared: &Declared,
        initializer: Option<Run>,
        statements: &mut Vec<Statement>,
    ) -> Checked<()> {
        let run = Run::new(declared.run.start, initializer.unwrap_or(declared.run).end);
        let local = self.new_local(Some(self.name(name)), declared.ty, Run::single(name));
        self.context.tree.locals[local].align = declared.attributes.packing.align;
        self.bind(name, Binding::Local(local))?;
        if self.has_variable_size(declared.ty) {
            self.context.tree.locals[local].is_dynamic = true;
            let size = self.size_of(declared.ty, declared.run)?;
            let align = self.align_of(declared.ty, declared.run)?.max(declared.attributes.packing.align.unwrap_or(1));
            statements.push(Statement { kind: StatementKind::DeclareDynamic { local, size, align }, run });
            if let Some(braces) = initializer {
                statements.push(Statement { kind: StatementKind::Expression(self.clear_dynamic(local, braces)?), run });
            }
        } else {
            let mut initializer = initializer.map(|run| self.initialize_local(local, specifiers, run)).transpose()?;
            if let Some(register) = &declared.attributes.assembly_name {
                self.context.registers.insert(local, register.clone());
                initializer = initializer.or_else(|| Some(Initializer::Value(self.register_contents(local, run))));
            }
            if !self.is_complete(self.context.tree.locals[local].ty) {
                return fault(declared.run, "the size of this object is not known");
            }
            statements.push(Statement { kind: StatementKind::Declare { local, initializer }, run });
        }
        if let Some(function) = declared.attributes.cleanup {
            let at = Run::single(function);
            let (callee, object) = (self.identifier(function)?, self.local_expression(local, at));
            let address = self.address_of(object, at);
            let call = self.call_with(callee, vec![address], at)?;
            // Unwinding calls each function as if it had no result, so it has no room for one.
            let is_result_in_registers =
                self.types.is_void(self.ty(call)) || self.types.scalar(self.ty(call)).is_some();
            if !is_result_in_registers && self.stream.predefined("__EXCEPTIONS").is_some() {
                return fault(at, "under `-fexceptions`, a `cleanup` function with such a result is not supported");
            }
            let state = self.state(at)?;
            state.cleanups.push(call);
            state.most_cleanups = state.most_cleanups.max(state.cleanups.len());
            statements.push(Statement { kind: StatementKind::Cleanup(call), run });
        }
        Ok(())
    }

    /// An array of variable length can have no initializer but `{}`.
    fn clear_dynamic(&mut self, local: LocalId, braces: Run) -> Checked<ExprId> {
        self.expect(self.expect(braces.start, Kind::LeftBrace)?, Kind::RightBrace)?;
        let Some(memset) = self.builtin_function("__builtin_memset".into(), braces.start) else {
            return self.unexpected(braces.start);
        };
        let callee = self.implied(ExprKind::Function(memset), self.symbols.functions[memset].0.symbol.ty, braces);
        let (array, zero) = (self.local_expression(local, braces), self.implicit_constant(0, TypeId::INT, braces));
        let arguments = vec![self.rvalue(array)?, zero, self.size_of(self.ty(array), braces)?];
        self.call_with(callee, arguments, braces).map(|call| self.implicit(call))
    }

    fn initialize_local(&mut self, local: LocalId, specifiers: &Specifiers, run: Run) -> Checked<Initializer> {
        let (initializer, ty) = self.object_initializer(self.context.tree.locals[local].ty, run)?;
        self.context.tree.locals[local].ty = ty;
        self.context.tree.locals[local].is_addressed |= matches!(initializer, Initializer::List(_));
        let qualifiers = self.types.qualifiers(ty);
        if let Initializer::Value(value) = initializer
            && let Some(constant) =
                self.context.tree.constant(value).filter(|_| qualifiers.is_const && !qualifiers.is_volatile)
        {
            self.context.constant_locals.insert(local, (constant, specifiers.is_constexpr));
        }
        Ok(initializer)
    }
}
