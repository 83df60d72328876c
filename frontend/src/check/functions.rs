//! Function definitions. The head is checked with the other declarations, and the body later.

use std::num::NonZeroUsize;

use lang_c::ast::{self, DeclaratorKind, DerivedDeclarator};
use pefacts_ir::{FunctionId, Linkage, Signature, TypeId, TypeKind};
use rustc_hash::FxHashMap;

use super::statements::Switch;
use super::{Checked, Checker, Context, fault};
use crate::lex::Kind;
use crate::lex::stream::{Run, Symbol};
use crate::symbols::{Entity, Strength};
use crate::syntax::{Category, DeclarationExtent, Grammar, Phrase};
use crate::tree::{ExprId, FunctionTree, LabelId, LocalId, Statement, StatementKind};

#[derive(Clone, Copy)]
pub(super) struct PendingBody {
    pub id: FunctionId,
    pub item: u32,
    pub name: u32,
    pub extent: DeclarationExtent,
}

pub(super) struct FunctionState {
    pub id: FunctionId,
    pub result: TypeId,
    pub labels: FxHashMap<Symbol, LabelId>,
    pub switches: Vec<Switch>,
    /// How many loops enclose the statement in hand.
    pub loops: u32,
    pub cleanups: Vec<ExprId>,
    /// The most of them so far.
    pub most_cleanups: usize,
    pub is_reentered: bool,
    pub has_assembly_goto: bool,
    pub is_setup: bool,
}

/// The parameter list that follows the declarator's name.
fn own_parameters(declarator: &ast::Declarator) -> Option<&DerivedDeclarator> {
    let inner = match &declarator.kind.node {
        DeclaratorKind::Declarator(inner) => own_parameters(&inner.node),
        _ => None,
    };
    inner.or_else(|| {
        declarator
            .derived
            .iter()
            .map(|derived| &derived.node)
            .find(|derived| !matches!(derived, DerivedDeclarator::Pointer(_)))
    })
}

impl Checker<'_> {
    pub(super) fn state(&mut self, run: Run) -> Checked<&mut FunctionState> {
        self.context.function.as_mut().map_or_else(|| fault(run, "this can stand only in a function"), Ok)
    }

    fn head_phrase(&self, extent: DeclarationExtent) -> Checked<Phrase> {
        let phrase = self.parse(Category::Declaration, Run::new(extent.specifiers.start, extent.declarators.end))?;
        if phrase.declarators().len() == 1 { Ok(phrase) } else { self.unexpected(extent.declarators.end) }
    }

    pub(super) fn function_head(&mut self, item: u32, extent: DeclarationExtent) -> Checked<()> {
        let specifiers = self.specifiers(extent.specifiers)?;
        let phrase = self.head_phrase(extent)?;
        let declared = self.declarator(&phrase, Some(&phrase.declarators()[0].node.declarator), &specifiers)?;
        let Some(name) =
            declared.name.filter(|_| self.is_function(declared.ty) && specifiers.storage != Some(Kind::Typedef))
        else {
            return self.unexpected(extent.declarators.end);
        };
        if declared.attributes.is_overloadable {
            let Some(id) = self.declare_overload(name, &specifiers, &declared)? else { return Ok(()) };
            self.bodies.push_back(PendingBody { id, item, name, extent });
            return self.define(Entity::Function(id), name, Strength::Strong);
        }
        let entity @ Entity::Function(id) = self.declare_linked(name, &specifiers, &declared)? else {
            return self.unexpected(name);
        };
        let is_extern_inline = specifiers.is_inline && specifiers.storage == Some(Kind::Extern);
        let may_be_replaced =
            is_extern_inline && (self.platform.gnu89_inline || self.linked[&self.stream.symbol(name)].is_gnu_inline);
        // The C library's headers offer inline copies of some of its functions. The analyses know the originals better.
        if may_be_replaced
            && self.stream.in_system_header(name)
            && self.items.declaring(self.stream.symbol(name)).len() > 1
        {
            let function = &mut self.symbols.functions[id].0;
            function.traits.is_inline = false;
            function.symbol.attributes.clear();
            return Ok(());
        }
        self.define(entity, name, if may_be_replaced { Strength::Inline } else { Strength::Strong })?;
        self.symbols.functions[id].0.symbol.attributes.extend(self.pragmas.target_attribute_at(name));
        self.bodies.push_back(PendingBody { id, item, name, extent });
        Ok(())
    }

    /// Checks the next function body that the unit needs.
    pub fn next_function(&mut self) -> Option<FunctionTree> {
        loop {
            self.complete_entities();
            let pending = self.bodies.pop_front()?;
            let (linked, standing) =
                (self.linked.get(&self.stream.symbol(pending.name)), &mut self.symbols.functions[pending.id]);
            if standing.1.position != pending.name {
                continue;
            }
            let is_only_inline = linked.is_some_and(|linked| !linked.is_gnu_inline && !linked.has_external_declaration);
            if is_only_inline && !self.platform.gnu89_inline && standing.0.symbol.linkage != Linkage::Internal {
                standing.1.strength = Strength::Inline;
            }
            match self.function_tree(pending, pending.id, false, |this| this.function_body(pending)) {
                Ok(tree) => return Some(tree),
                Err(fault) => self.skip_item(pending.item, *fault),
            }
        }
    }

    fn function_body(&mut self, pending: PendingBody) -> Checked<Vec<Statement>> {
        let statements = self.block_items(self.stream.inside(pending.extent.body.unwrap_or_default()))?;
        match self.context.tree.labels.values().find(|label| !label.is_defined) {
            Some(label) => fault(label.run, format!("the label `{}` is not defined", label.name)),
            None => Ok(statements),
        }
    }

    /// Checks `body` as that of the function `id`, with the parameters of the definition `pending`.
    pub(super) fn function_tree(
        &mut self,
        pending: PendingBody,
        id: FunctionId,
        is_setup: bool,
        body: impl FnOnce(&mut Self) -> Checked<Vec<Statement>>,
    ) -> Checked<FunctionTree> {
        let symbol = &self.symbols.functions[pending.id].0.symbol;
        let is_main = symbol.name == "main" && !is_setup;
        let Some(declared) = self.types.signature(symbol.ty) else { return self.unexpected(pending.name) };
        let result = if is_setup { TypeId::VOID } else { declared.result };
        let state = FunctionState {
            id,
            result,
            labels: FxHashMap::default(),
            switches: Vec::new(),
            loops: 0,
            cleanups: Vec::new(),
            most_cleanups: 0,
            is_reentered: false,
            has_assembly_goto: false,
            is_setup,
        };
        let outer = std::mem::replace(
            &mut self.context,
            Context { horizon: u32::MAX, function: Some(state), ..Context::default() },
        );
        let checked = self.scoped(|this| {
            let parameters = this.defined_parameters(pending, declared)?;
            let mut statements = Vec::new();
            this.emit_lengths(0, &mut statements);
            statements.extend(body(this)?);
            Ok((parameters, statements))
        });
        let context = std::mem::replace(&mut self.context, outer);
        let (parameters, statements) = checked?;
        if !self.types.is_void(result) && !self.is_complete(result) {
            return fault(Run::single(pending.name), "this function returns an incomplete type");
        }
        let passed = parameters.iter().map(|&(_, ty)| ty).collect();
        let signature = Signature {
            result,
            parameters: passed,
            is_variadic: declared.is_variadic && !is_setup,
            has_prototype: true,
        };
        self.symbols.functions[id].0.symbol.ty = self.types.intern(TypeKind::Function(signature));
        let run = Run::new(pending.extent.body.unwrap_or_default(), pending.extent.end);
        let (is_reentered, has_assembly_goto, most_cleanups) =
            context.function.map_or((false, false, 0), |it| (it.is_reentered, it.has_assembly_goto, it.most_cleanups));
        let most_unwound_cleanups =
            NonZeroUsize::new(most_cleanups).filter(|_| self.stream.predefined("__EXCEPTIONS").is_some());
        // Such a jump leaves a scope with no word to the list of pending cleanups.
        let jumps_unseen = is_reentered || has_assembly_goto || context.tree.labels.values().any(|it| it.is_addressed);
        if most_unwound_cleanups.is_some() && jumps_unseen {
            let message =
                "under `-fexceptions`, `cleanup` beside `setjmp`, `asm goto` or a computed `goto` is not supported";
            return fault(Run::single(pending.name), message);
        }
        let body = Statement { kind: StatementKind::Block(statements), run };
        let run = self.items.items[pending.item as usize].run;
        Ok(FunctionTree {
            id,
            run,
            tree: context.tree,
            parameters,
            result,
            body,
            is_reentered,
            most_unwound_cleanups,
            is_main,
        })
    }

    /// Declares the parameters, and gives each with the type in which it is passed.
    fn defined_parameters(&mut self, pending: PendingBody, declared: &Signature) -> Checked<Vec<(LocalId, TypeId)>> {
        let phrase = self.head_phrase(pending.extent)?;
        let (locals, is_old_style) = match own_parameters(&phrase.declarators()[0].node.declarator.node) {
            Some(DerivedDeclarator::Function(list)) => (self.parameters(&phrase, &list.node)?, false),
            Some(DerivedDeclarator::KRFunction(names)) => {
                let names: Vec<u32> = names.iter().map(|name| phrase.run(name.span).start).collect();
                (self.old_style_parameters(&names, pending.extent)?, true)
            }
            _ => return self.unexpected(pending.name),
        };
        let follows_prototype = declared.has_prototype && declared.parameters.len() == locals.len();
        let passed = |(index, local): (usize, LocalId)| {
            let (ty, run) = (self.passed_type(self.context.tree.locals[local].ty), self.context.tree.locals[local].run);
            match is_old_style {
                _ if !self.is_complete(ty) => fault(run, "this parameter has an incomplete type"),
                true if follows_prototype => Ok((local, declared.parameters[index])),
                true => Ok((local, self.default_promoted(ty))),
                false => Ok((local, ty)),
            }
        };
        locals.into_iter().enumerate().map(passed).collect()
    }

    fn old_style_parameters(&mut self, names: &[u32], extent: DeclarationExtent) -> Checked<Vec<LocalId>> {
        let mut locals = vec![None; names.len()];
        let declarations = Run::new(extent.declarators.end, extent.body.unwrap_or_default());
        for run in self.stream.separated(declarations, Kind::Semicolon).filter(|run| !run.is_empty()) {
            let specifiers = self.specifiers(Run::new(run.start, self.specifiers_end(run.start)))?;
            let phrase = self.parse(Category::Declaration, run)?;
            for declarator in phrase.declarators() {
                let declared = self.declarator(&phrase, Some(&declarator.node.declarator), &specifiers)?;
                let is_declared =
                    |&name: &u32| declared.name.is_some_and(|own| self.stream.symbol(own) == self.stream.symbol(name));
                let Some(index) = names.iter().position(is_declared) else {
                    return fault(declared.run, "there is no such parameter");
                };
                locals[index] = Some(self.parameter(declared.name, declared.ty, run)?);
            }
        }
        let with_default = |(local, &name): (Option<LocalId>, &u32)| {
            local.map_or_else(|| self.parameter(Some(name), TypeId::INT, Run::single(name)), Ok)
        };
        locals.into_iter().zip(names).map(with_default).collect()
    }
}
