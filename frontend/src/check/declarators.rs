//! Declarators and type names: from a base type to the declared one.

use lang_c::ast::{self, DeclaratorKind, DerivedDeclarator};
use lang_c::span::Node;
use pefacts_ir::{Name, Qualifiers, Signature, TypeId, TypeKind};

use super::attributes::Attributes;
use super::scopes::Binding;
use super::specifiers::{Specifiers, qualifier};
use super::{Checked, Checker, fault, past_limit};
use crate::lex::Kind;
use crate::lex::stream::Run;
use crate::syntax::{Category, Grammar, Phrase};
use crate::tree::{Local, LocalId};
use crate::{MAX_TYPE_DEPTH, MAX_TYPE_PARTS};

pub(super) struct Declared {
    /// The token of the name.
    pub name: Option<u32>,
    pub ty: TypeId,
    /// Those of the specifiers too.
    pub attributes: Attributes,
    pub run: Run,
}

/// How deep a type is and how many parts it has, with its typedefs spelled out and its records left closed.
#[derive(Clone, Copy, Default)]
pub(super) struct TypeMeasure {
    depth: usize,
    parts: usize,
}

impl Checker<'_> {
    /// Every stage spells types out, and a few typedefs can make one of any size.
    pub(super) fn limit_type(&mut self, ty: TypeId, run: Run) -> Checked<()> {
        let TypeMeasure { depth, parts } = self.measure_type(ty);
        if depth > MAX_TYPE_DEPTH || parts > MAX_TYPE_PARTS {
            let message =
                format!("this type is more than {MAX_TYPE_DEPTH} levels deep, or has more than {MAX_TYPE_PARTS} parts");
            return past_limit(run, message);
        }
        Ok(())
    }

    fn measure_type(&mut self, ty: TypeId) -> TypeMeasure {
        if let Some(&known) = self.type_measures.get(&ty) {
            return known;
        }
        let mut own = TypeMeasure { depth: 1, parts: 1 };
        self.types.spelling(ty).map_parts(|part| {
            let TypeMeasure { depth, parts } = self.measure_type(part);
            own = TypeMeasure { depth: own.depth.max(depth + 1), parts: own.parts + parts };
            part
        });
        self.type_measures.insert(ty, own);
        own
    }

    pub(super) fn type_name(&mut self, run: Run) -> Checked<TypeId> {
        let base = Run::new(run.start, self.specifiers_end(run.start).min(run.end));
        if base.is_empty() {
            return self.unexpected(run.start);
        }
        let specifiers = self.specifiers(base)?;
        let declared = if base == run {
            Declared { name: None, ty: specifiers.ty, attributes: specifiers.attributes, run }
        } else {
            let phrase = self.parse(Category::TypeName, run)?;
            self.declarator(&phrase, phrase.type_declarator(), &specifiers)?
        };
        let Attributes { packing, may_alias, .. } = declared.attributes;
        Ok(match packing.align.is_some() || may_alias {
            true => self.with_access(declared.ty, packing.align, may_alias),
            false => declared.ty,
        })
    }

    pub(super) fn declarator(
        &mut self,
        phrase: &Phrase,
        declarator: Option<&Node<ast::Declarator>>,
        specifiers: &Specifiers,
    ) -> Checked<Declared> {
        let run = declarator.map_or(Run::new(0, 0), |declarator| phrase.run(declarator.span));
        let mut declared = Declared { name: None, ty: specifiers.ty, attributes: specifiers.attributes.clone(), run };
        let mut level = declarator;
        while let Some(Node { node, .. }) = level {
            let is_pointer = |derived: &&Node<DerivedDeclarator>| matches!(derived.node, DerivedDeclarator::Pointer(_));
            let (pointers, suffixes) = node.derived.split_at(node.derived.iter().take_while(is_pointer).count());
            for derived in pointers.iter().chain(suffixes.iter().rev()) {
                declared.ty = self.derive(phrase, derived, &mut declared)?;
                self.limit_type(declared.ty, phrase.run(derived.span))?;
            }
            level = match &node.kind.node {
                DeclaratorKind::Abstract => None,
                DeclaratorKind::Identifier(name) => {
                    let name = phrase.run(name.span);
                    declared.name = (!name.is_empty()).then_some(name.start);
                    None
                }
                DeclaratorKind::Declarator(inner) => {
                    self.read_attributes(phrase.run(node.kind.span).start + 1, &mut declared.attributes)?;
                    Some(inner)
                }
            };
        }
        if !run.is_empty() {
            self.read_attributes(run.end, &mut declared.attributes)?;
        }
        declared.ty = self.apply_type_attributes(declared.ty, &mut declared.attributes, run)?;
        Ok(declared)
    }

    fn derive(
        &mut self,
        phrase: &Phrase,
        derived: &Node<DerivedDeclarator>,
        declared: &mut Declared,
    ) -> Checked<TypeId> {
        let (run, ty) = (phrase.run(derived.span), declared.ty);
        let function = |parameters, is_variadic, has_prototype| Signature {
            result: self.types.unqualified(ty),
            parameters,
            is_variadic,
            has_prototype,
        };
        let signature = match &derived.node {
            DerivedDeclarator::Pointer(_) | DerivedDeclarator::Block(_) => {
                let mut qualifiers = Qualifiers::NONE;
                let mut position = self.read_attributes(run.start + 1, &mut declared.attributes)?;
                while position < run.end {
                    qualifiers = qualifiers.union(qualifier(self.stream.kind(position)));
                    position = self.read_attributes(position + 1, &mut declared.attributes)?;
                }
                let pointer = self.pointer_to(ty);
                return Ok(self.types.qualified(pointer, qualifiers));
            }
            DerivedDeclarator::Array(_) => return self.array(ty, self.stream.inside(run.start)),
            DerivedDeclarator::Function(list) if !list.node.parameters.is_empty() => {
                let mut signature = function(Vec::new(), list.node.ellipsis == ast::Ellipsis::Some, true);
                signature.parameters = self.nested(run, |this| this.prototype(phrase, &list.node))?;
                signature
            }
            _ => function(Vec::new(), false, run.len() == 2 && self.empty_list_is_void()),
        };
        if matches!(self.types.kind(ty), TypeKind::Array { .. } | TypeKind::Function(_)) {
            return fault(run, "a function cannot return an array or a function");
        }
        Ok(self.types.intern(TypeKind::Function(signature)))
    }

    /// In C23 `f()` means `f(void)`. Compilers that announce only a draft of it may still take arguments.
    fn empty_list_is_void(&self) -> bool {
        self.stream.dialect.c23 && self.stream.predefined("__STDC_VERSION__") != Some("202000L")
    }

    fn array(&mut self, element: TypeId, brackets: Run) -> Checked<TypeId> {
        let is_adornment = |at: &u32| self.stream.kind(*at).is_qualifier() || self.stream.kind(*at) == Kind::Static;
        let size =
            Run::new((brackets.start..brackets.end).find(|at| !is_adornment(at)).unwrap_or(brackets.end), brackets.end);
        if !self.is_complete(element) {
            return fault(
                Run::new(brackets.start - 1, brackets.end + 1),
                "the elements of this array have no known size",
            );
        }
        if size.is_empty() {
            return Ok(self.types.array_of(element, None));
        }
        if size.len() == 1 && self.stream.kind(size.start) == Kind::Star {
            return Ok(self.variable_array(element, size).0);
        }
        let length = self.value(size)?;
        if !self.types.is_integer(self.ty(length)) {
            return fault(size, "the length of an array must be an integer");
        }
        let must_be_constant = self.at_file_scope() || self.context.is_static_initializer;
        let folded = self.integer(length).or_else(|| must_be_constant.then(|| self.folded_integer(length))?);
        match folded.map(u64::try_from) {
            Some(Ok(length))
                if self.types.size(element).unwrap_or(1).checked_mul(length).is_some_and(|size| size < 1 << 63) =>
            {
                Ok(self.types.array_of(element, Some(length)))
            }
            Some(_) => fault(size, "the length of this array is negative or too large"),
            None if self.at_file_scope() => fault(size, "the length of an array at file scope must be constant"),
            None => {
                let (ty, local) = self.variable_array(element, size);
                let target = self.local_expression(local, size);
                let assignment = self.assign(target, length, size)?;
                let assignment = self.implicit(assignment);
                self.context.pending_lengths.push(assignment);
                Ok(ty)
            }
        }
    }

    /// The parameters' types. Their names mean nothing outside the list.
    fn prototype(&mut self, phrase: &Phrase, list: &ast::FunctionDeclarator) -> Checked<Vec<TypeId>> {
        let (first_local, lengths) = (self.context.tree.locals.len(), self.context.pending_lengths.len());
        let parameters = self.scoped(|this| this.parameters(phrase, list))?;
        self.context.pending_lengths.truncate(lengths);
        self.context.tree.locals.values_mut().skip(first_local).for_each(|local| local.name = None);
        Ok(parameters.into_iter().map(|local| self.passed_type(self.context.tree.locals[local].ty)).collect())
    }

    /// Declares each parameter in the current scope.
    pub(super) fn parameters(&mut self, phrase: &Phrase, list: &ast::FunctionDeclarator) -> Checked<Vec<LocalId>> {
        let mut locals = Vec::with_capacity(list.parameters.len());
        for parameter in &list.parameters {
            let base = phrase.run(parameter.node.specifiers[0].span);
            if base.is_empty() {
                continue;
            }
            let specifiers = self.specifiers(base)?;
            let declared = self.declarator(phrase, parameter.node.declarator.as_ref(), &specifiers)?;
            if !self.types.is_void(declared.ty) {
                locals.push(self.parameter(declared.name, declared.ty, base)?);
            } else if list.parameters.len() > 1 || declared.name.is_some() {
                return fault(base, "a parameter cannot have type `void`");
            }
        }
        Ok(locals)
    }

    pub(super) fn parameter(&mut self, name: Option<u32>, ty: TypeId, run: Run) -> Checked<LocalId> {
        let ty = self.decayed(ty);
        let local = self.new_local(
            Some(name.map_or(Name::default(), |name| self.name(name))),
            ty,
            name.map_or(run, Run::single),
        );
        if let Some(name) = name {
            self.bind(name, Binding::Local(local))?;
        }
        Ok(local)
    }

    /// The type in which an argument travels. A transparent union goes as its first member.
    pub(super) fn passed_type(&self, ty: TypeId) -> TypeId {
        let first_member =
            self.types.fields(ty).first().filter(|_| self.transparent_unions.contains(&self.types.bare(ty)));
        self.types.unqualified(first_member.map_or(ty, |member| member.ty))
    }

    pub(super) fn new_local(&mut self, name: Option<Name>, ty: TypeId, run: Run) -> LocalId {
        self.context.tree.locals.push(Local { name, ty, run, align: None, is_addressed: false, is_dynamic: false })
    }
}
