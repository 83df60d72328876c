//! Functions and objects of static storage: all the declarations of one name, gathered into one symbol.

use pefacts_ir::{
    Data, Function, FunctionTraits, Global, GlobalId, GlobalKind, Linkage, Name, Signature, Span, Symbol, TypeId,
    TypeKind,
};

use super::declarators::Declared;
use super::scopes::Binding;
use super::specifiers::Specifiers;
use super::{Checked, Checker, Fault, Skipped, fault};
use crate::lex::Kind;
use crate::lex::stream::{self, Run};
use crate::symbols::{Entity, Standing, Strength};
use crate::syntax::Item;

/// What the declarations so far say of a name with linkage.
pub(super) struct Linked {
    pub entity: Entity,
    /// The composite of its types at file scope.
    pub file_type: Option<TypeId>,
    /// Calls before this token go by no prototype.
    pub prototype_from: u32,
    /// A declaration at file scope lacks `inline`, or says `extern`.
    pub has_external_declaration: bool,
    pub is_gnu_inline: bool,
    pub alias: Option<stream::Symbol>,
}

const RETURN_TWICE: &[&str] = &["setjmp", "sigsetjmp", "savectx", "vfork", "getcontext", "swapcontext"];

impl Checker<'_> {
    pub(super) fn new_function(
        &mut self,
        name: Name,
        ty: TypeId,
        linkage: Linkage,
        position: u32,
    ) -> pefacts_ir::FunctionId {
        let traits = FunctionTraits {
            returns_twice: RETURN_TWICE.contains(&name.trim_start_matches('_')),
            ..FunctionTraits::default()
        };
        let symbol = Symbol::new(name, ty, linkage, self.span(Run::single(position)));
        self.symbols
            .functions
            .push((Function { symbol, body: None, traits, extent: Span::NONE }, Standing::at(position)))
    }

    /// A global without linkage, which starts out as zeros.
    pub(super) fn anonymous_global(&mut self, name: Name, ty: TypeId, kind: GlobalKind, run: Run) -> GlobalId {
        let symbol = Symbol::new(name, ty, Linkage::Internal, self.span(run));
        let global = Global { symbol, kind, data: Some(Data::default()), is_thread_local: false };
        self.symbols.globals.push((global, Standing { strength: Strength::Strong, ..Standing::at(run.start) }))
    }

    /// The entity that the name at `position` is linked to, made now if this is the first that we hear of it.
    pub(super) fn linked_entity(&mut self, position: u32, ty: TypeId, linkage: Linkage) -> Checked<Entity> {
        let symbol = self.stream.symbol(position);
        self.file_binding(symbol);
        if let Some(linked) = self.linked.get(&symbol) {
            if matches!(linked.entity, Entity::Function(_)) != self.is_function(ty) {
                return fault(
                    Run::single(position),
                    format!("`{}` is both a function and an object", self.name(position)),
                );
            }
            return Ok(linked.entity);
        }
        let weak = self.pragmas.weak.iter().find(|(name, _)| *name == symbol).copied();
        let linkage = if weak.is_some() { Linkage::Weak } else { linkage };
        let entity = if self.is_function(ty) {
            Entity::Function(self.new_function(self.name(position), ty, linkage, position))
        } else {
            let symbol = Symbol::new(self.name(position), ty, linkage, self.span(Run::single(position)));
            let global = Global { symbol, kind: GlobalKind::Variable, data: None, is_thread_local: false };
            Entity::Global(self.symbols.globals.push((global, Standing::at(position))))
        };
        let renamed = self.pragmas.renames.iter().find(|(name, _)| *name == symbol);
        self.symbols.get_mut(entity).0.assembly_name = renamed.map(|(_, name)| name.into());
        let alias = weak.and_then(|(_, target)| target);
        let linked = Linked {
            entity,
            file_type: None,
            prototype_from: u32::MAX,
            has_external_declaration: false,
            is_gnu_inline: false,
            alias,
        };
        self.linked.insert(symbol, linked);
        self.linked_order.push(symbol);
        Ok(entity)
    }

    /// The name in C of what the alias at `alias` names, which is a name in the object file.
    fn alias_target(&self, target: &str, alias: u32) -> Option<stream::Symbol> {
        let stream = self.stream;
        let label = |item: &Item, at: u32| {
            let is_label = stream.kind(at) == Kind::Asm && stream.kind(at + 1) == Kind::LeftParen;
            let (_, label) = self.string_bytes(is_label.then(|| stream.inside(at + 1))?).ok()?;
            Some((label, stream.symbol(*item.names.iter().rfind(|&&name| name < at)?)))
        };
        let labelled = self.labelled.get_or_init(|| {
            let declarators = self.items.items.iter().filter_map(|item| Some((item, item.extent?.declarators)));
            declarators.flat_map(|(item, run)| (run.start..run.end).filter_map(move |at| label(item, at))).collect()
        });
        let by_label = labelled.get(target.as_bytes()).copied().filter(|&it| it != stream.symbol(alias));
        by_label.or_else(|| stream.names.get(target.as_bytes()))
    }

    /// Declares a function, or an object with linkage.
    pub(super) fn declare_linked(
        &mut self,
        name: u32,
        specifiers: &Specifiers,
        declared: &Declared,
    ) -> Checked<Entity> {
        let mut alias = declared.attributes.alias.as_ref().map(|target| self.alias_target(target, name));
        let is_weak_reference = declared.attributes.is_weak_reference
            && !alias.flatten().is_some_and(|target| self.items.declares_static(target));
        let linkage = match specifiers.storage {
            _ if is_weak_reference => Linkage::Weak,
            Some(Kind::Static) => Linkage::Internal,
            _ => Linkage::External,
        };
        let entity = self.linked_entity(name, declared.ty, linkage)?;
        if is_weak_reference {
            (self.symbols.get_mut(entity).0.assembly_name, alias) = (declared.attributes.alias.clone(), None);
        }
        let (symbol, at_file_scope) = (self.stream.symbol(name), self.at_file_scope());
        let mut ty = declared.ty;
        match self.linked[&symbol].file_type {
            Some(old) if self.are_compatible(old, ty) => ty = self.composite(old, ty),
            Some(_) => {
                return fault(Run::single(name), format!("`{}` was declared with another type", self.name(name)));
            }
            None => {}
        }
        let has_prototype = self.types.signature(declared.ty).is_some_and(|signature| signature.has_prototype);
        let Some(linked) = self.linked.get_mut(&symbol) else { return Ok(entity) };
        linked.prototype_from = linked.prototype_from.min(if has_prototype { name } else { u32::MAX });
        linked.is_gnu_inline |= declared.attributes.is_gnu_inline;
        match alias {
            Some(None) => return fault(declared.run, "the target of this alias is not declared"),
            Some(target) => linked.alias = target,
            None => {}
        }
        if at_file_scope {
            linked.file_type = Some(ty);
            linked.has_external_declaration |= !specifiers.is_inline || specifiers.storage == Some(Kind::Extern);
            self.symbols.get_mut(entity).0.ty = ty;
        }
        self.apply_attributes(entity, specifiers, declared);
        self.bind(name, Binding::Entity(entity, ty))?;
        Ok(entity)
    }

    pub(super) fn apply_attributes(&mut self, entity: Entity, specifiers: &Specifiers, declared: &Declared) {
        let attributes = &declared.attributes;
        let kept: Vec<String> = attributes.kept.iter().map(|&run| self.text(run)).collect();
        let (symbol, standing) = self.symbols.get_mut(entity);
        for attribute in kept {
            if !symbol.attributes.contains(&attribute) {
                symbol.attributes.push(attribute);
            }
        }
        if attributes.is_weak && symbol.linkage == Linkage::External {
            symbol.linkage = Linkage::Weak;
        }
        symbol.assembly_name = symbol.assembly_name.take().or_else(|| attributes.assembly_name.clone());
        symbol.align = symbol.align.max(attributes.packing.align);
        symbol.is_retained |= attributes.is_retained;
        standing.is_root |= attributes.is_retained || attributes.constructor.or(attributes.destructor).is_some();
        match entity {
            Entity::Global(global) => self.symbols.globals[global].0.is_thread_local |= specifiers.is_thread_local,
            Entity::Function(function) => {
                let traits = &mut self.symbols.functions[function].0.traits;
                traits.is_inline |= specifiers.is_inline;
                traits.never_returns |= attributes.never_returns;
                traits.returns_twice |= attributes.returns_twice;
                traits.constructor = traits.constructor.or(attributes.constructor);
                traits.destructor = traits.destructor.or(attributes.destructor);
            }
        }
    }

    /// Notes that the declaration with its name at `name` defines the entity.
    pub(super) fn define(&mut self, entity: Entity, name: u32, strength: Strength) -> Checked<()> {
        let (span, is_own) = (self.span(Run::single(name)), self.stream.in_own_file(name));
        let (symbol, standing) = self.symbols.get_mut(entity);
        if standing.strength == Strength::Strong && strength == Strength::Strong {
            return fault(Run::single(name), format!("`{}` is already defined", symbol.name));
        }
        if strength > standing.strength {
            (symbol.span, standing.position, standing.strength) = (span, name, strength);
        }
        standing.is_root |= is_own;
        Ok(())
    }

    /// The type of a function for a use at `position`. Bodies are checked last, when later prototypes are known too.
    pub(super) fn type_as_of(&self, ty: TypeId, position: u32) -> TypeId {
        let is_early =
            self.linked.get(&self.stream.symbol(position)).is_some_and(|linked| position < linked.prototype_from);
        match self.types.signature(ty) {
            Some(signature) if is_early && signature.has_prototype => self.unprototyped(signature.result),
            _ => ty,
        }
    }

    pub(super) fn unprototyped(&self, result: TypeId) -> TypeId {
        self.types.intern(TypeKind::Function(Signature {
            result,
            parameters: Vec::new(),
            is_variadic: false,
            has_prototype: false,
        }))
    }

    /// Checks the remaining declarations of every entity so far, since any of them may define it.
    pub(super) fn complete_entities(&mut self) {
        loop {
            if let Some(&symbol) = self.linked_order.get(self.completed) {
                self.completed += 1;
                self.file_binding(symbol);
                if let Some(target) = self.linked[&symbol].alias {
                    self.file_binding(target);
                    let target = self.linked.get(&target).map(|linked| linked.entity);
                    self.symbols.get_mut(self.linked[&symbol].entity).1.alias_of = target;
                }
            } else if let Some(run) = self.unread.pop() {
                self.expose_names_in(run);
            } else {
                return;
            }
        }
    }

    /// Code that we could not read may do anything with what it names.
    fn expose_names_in(&mut self, run: Run) {
        let stream = self.stream;
        for position in (run.start..run.end).filter(|&position| stream.kind(position) == Kind::Identifier) {
            self.expose(stream.symbol(position));
        }
    }

    pub(super) fn expose(&mut self, name: stream::Symbol) {
        let outer = std::mem::replace(&mut self.context.horizon, u32::MAX);
        if let Some(Binding::Entity(entity, _)) = self.file_binding(name) {
            let (symbol, standing) = self.symbols.get_mut(entity);
            (symbol.is_retained, standing.is_root) = (true, true);
        }
        self.context.horizon = outer;
    }

    pub(super) fn skip_item(&mut self, index: u32, fault: Fault) {
        let (stream, item) = (self.stream, &self.items.items[index as usize]);
        for position in (item.run.start..item.run.end).filter(|&position| stream.kind(position) == Kind::Identifier) {
            let symbol = stream.symbol(position);
            if self.items.declaring(symbol).binary_search(&index).is_ok() {
                self.file_scope[symbol.index()].get_or_insert(Binding::Skipped);
            }
        }
        let has_body = item.extent.is_some_and(|extent| extent.body.is_some());
        for &name in &item.names {
            let Some(entity) = self.linked.get(&stream.symbol(name)).map(|linked| linked.entity) else { continue };
            let lacks_definition = match entity {
                Entity::Function(function) => has_body && self.symbols.functions[function].0.body.is_none(),
                Entity::Global(global) => {
                    matches!(&self.symbols.globals[global], (it, standing) if it.data.is_none() && standing.strength == Strength::Strong)
                }
            };
            let (symbol, standing) = self.symbols.get_mut(entity);
            symbol.is_skipped |= lacks_definition;
            standing.is_root |= lacks_definition;
        }
        self.unread.push(item.run);
        self.skipped.push(Skipped { name: item.names.first().map(|&name| self.name(name)), fault });
    }

    /// Settles what only the end of the unit decides.
    pub fn finish_symbols(&mut self) {
        for (global, standing) in
            self.symbols.globals.values_mut().filter(|(_, standing)| standing.strength == Strength::Tentative)
        {
            if let TypeKind::Array { element, length: None } = *self.types.kind(global.symbol.ty) {
                global.symbol.ty = self.types.array_of(element, Some(1));
            }
            if self.types.layout(global.symbol.ty).is_some() {
                global.data = Some(Data::default());
            } else {
                global.symbol.is_skipped = true;
                let fault = Fault::new(Run::single(standing.position), "its size is not known");
                self.skipped.push(Skipped { name: Some(global.symbol.name.clone()), fault });
            }
        }
        for entity in self.symbols.entities() {
            // Code that we cannot see may reach the target under the alias's name.
            if let (symbol, &Standing { alias_of: Some(target), .. }) = self.symbols.get(entity)
                && symbol.linkage != Linkage::Internal
            {
                let (symbol, standing) = self.symbols.get_mut(target);
                (symbol.is_retained, standing.is_root) = (true, true);
            }
            let (symbol, standing) = self.symbols.get_mut(entity);
            if symbol.linkage == Linkage::Weak {
                standing.strength = standing.strength.min(Strength::Weak);
            }
            standing.is_root |= symbol.linkage != Linkage::Internal && standing.strength > Strength::Inline;
        }
    }
}
