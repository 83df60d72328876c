//! Structs, unions and enums.

use std::cmp::Reverse;

use pefacts_ir::{Field, RecordDefinition, RecordId, RecordStyle, TypeId, TypeKind};
use rustc_hash::FxHashSet;

use super::attributes::Attributes;
use super::scopes::Binding;
use super::{Checked, Checker, fault};
use crate::lex::Kind;
use crate::lex::stream::Run;
use crate::syntax::{Category, Grammar, TagHead};

const MOST_SEARCHED_MEMBERS: usize = 32;

impl Checker<'_> {
    /// The type of the specifier whose keyword is at `keyword`, and the position after it.
    pub(super) fn tag_specifier(&mut self, keyword: u32, specifiers: Run) -> Checked<(TypeId, u32)> {
        let (kind, head) = (self.stream.kind(keyword), self.tag_head(keyword));
        let Some(body) = head.body else {
            let Some(name) = head.name else { return self.unexpected(head.end) };
            let stands_alone = keyword == specifiers.start && self.stream.kind(head.end) == Kind::Semicolon;
            return Ok((self.mentioned_tag(kind, name, &head, stands_alone)?, head.end));
        };
        let mut attributes = Attributes::default();
        self.read_attributes(keyword + 1, &mut attributes)?;
        let mut end = head.end;
        if self.stream.kind(end) == Kind::Attribute {
            end = self.read_attributes(end, &mut attributes)?;
        }
        let run = Run::new(keyword, head.end);
        let ty = match kind {
            Kind::Enum => self.define_enum(&head, self.stream.inside(body), &attributes)?,
            _ => self.define_record(kind, head.name, self.stream.inside(body), &attributes, run)?,
        };
        if attributes.is_transparent_union {
            self.transparent_unions.insert(ty);
        }
        let ty = self.apply_type_attributes(ty, &mut attributes, run)?;
        Ok((if attributes.may_alias { self.with_access(ty, None, true) } else { ty }, end))
    }

    fn tag_in_current_scope(&self, name: u32) -> Option<TypeId> {
        match self.context.scopes.depth {
            0 => self.file_tags.get(&self.stream.symbol(name)).copied(),
            depth => self.context.scopes.tags.declared_at(self.stream.symbol(name), depth),
        }
    }

    fn declare_tag(&mut self, name: u32, ty: TypeId) {
        match self.context.scopes.depth {
            0 => _ = self.file_tags.insert(self.stream.symbol(name), ty),
            depth => self.context.scopes.tags.declare(self.stream.symbol(name), ty, depth),
        }
    }

    /// The type that the tag at `name` stands for, after checking its definition if that is in sight.
    fn visible_tag(&mut self, kind: Kind, name: u32) -> Option<TypeId> {
        let symbol = self.stream.symbol(name);
        if let Some(local) = self.context.scopes.tags.get(symbol) {
            return Some(local);
        }
        match self.items.tags.get(&symbol).copied().filter(|&item| !self.is_started[item as usize]) {
            // An enum must be complete wherever it is used, and its definition can depend on no mention.
            Some(item) if self.items.items[item as usize].run.start < self.context.horizon || kind == Kind::Enum => {
                self.require_item(item)
            }
            Some(item) => self.awaited_items.push(Reverse(item)),
            None => {}
        }
        self.file_tags.get(&symbol).copied()
    }

    fn mentioned_tag(&mut self, kind: Kind, name: u32, head: &TagHead, stands_alone: bool) -> Checked<TypeId> {
        let symbol = self.stream.symbol(name);
        let is_local = stands_alone && !self.at_file_scope();
        let found = if is_local { self.tag_in_current_scope(name) } else { self.visible_tag(kind, name) };
        if let Some(ty) = found {
            return self.matching_tag(kind, name, ty);
        }
        let ty = match kind {
            Kind::Enum => {
                let underlying = head.underlying.map_or(Ok(TypeId::UNSIGNED_INT), |run| self.type_name(run))?;
                self.types.intern(TypeKind::Enum { tag: Some(self.name(name)), underlying })
            }
            _ => self.new_record(kind, Some(name)),
        };
        // An earlier declaration that we never read may have put the tag at file scope, even if this is a prototype.
        if is_local
            || self.context.function.is_some()
                && !self.items.tags.contains_key(&symbol)
                && !self.items.mentioned_tags.contains(&symbol)
        {
            self.declare_tag(name, ty);
        } else {
            self.file_tags.insert(symbol, ty);
        }
        Ok(ty)
    }

    fn matching_tag(&self, kind: Kind, name: u32, ty: TypeId) -> Checked<TypeId> {
        let declared = match *self.types.kind(ty) {
            TypeKind::Record(record) if self.types.record(record).is_union => Kind::Union,
            TypeKind::Record(_) => Kind::Struct,
            _ => Kind::Enum,
        };
        if declared != kind {
            return fault(Run::single(name), format!("`{}` is the tag of another kind of type", self.name(name)));
        }
        Ok(ty)
    }

    fn new_record(&self, kind: Kind, name: Option<u32>) -> TypeId {
        let record = self.types.declare_record(name.map(|name| self.name(name)), kind == Kind::Union);
        self.types.intern(TypeKind::Record(record))
    }

    pub(super) fn record_of(&self, ty: TypeId) -> Option<RecordId> {
        match *self.types.kind(ty) {
            TypeKind::Record(record) => Some(record),
            _ => None,
        }
    }

    fn define_record(
        &mut self,
        kind: Kind,
        name: Option<u32>,
        body: Run,
        attributes: &Attributes,
        run: Run,
    ) -> Checked<TypeId> {
        if self.pragmas.foreign_layout_from.is_some_and(|from| from <= body.end) {
            return fault(Run::single(run.start), "a pragma asks for a byte order or a layout that is not supported");
        }
        let hidden = name
            .filter(|_| self.stream.dialect.c23 && !self.at_file_scope())
            .and_then(|name| self.visible_tag(kind, name));
        let ty = match name.and_then(|name| Some((name, self.tag_in_current_scope(name)?))) {
            Some((name, ty)) => self.matching_tag(kind, name, ty)?,
            None => self.new_record(kind, name),
        };
        if let Some(name) = name {
            self.declare_tag(name, ty);
        }
        let mut fields = self.members(body)?;
        let mut packing = attributes.packing;
        packing.is_packed |= self.platform.pack_all;
        let pragma_pack = self.pragmas.pack_at(if self.types.target.is_clang { body.start - 1 } else { body.end });
        let unnamed_bit_fields_align = self.platform.unnamed_bit_fields_align;
        let style = RecordStyle { is_union: kind == Kind::Union, packing, pragma_pack, unnamed_bit_fields_align };
        let Some(layout) = self.types.lay_out(&mut fields, style) else { return fault(run, "this type is too large") };
        if let Some(record) = self.record_of(ty).filter(|_| fields.len() > MOST_SEARCHED_MEMBERS) {
            let named = fields.iter().zip(0..).filter_map(|(field, index)| Some((field.name.clone()?, index)));
            self.member_indices.entry(record).or_insert_with(|| named.collect());
        }
        let definition = RecordDefinition { fields, layout, packing, pragma_pack, span: self.span(run) };
        let is_new =
            self.record_of(ty).is_some_and(|record| self.types.record(record).definition.set(definition).is_ok());
        // C23 lets a definition be repeated.
        if !is_new && !self.stream.dialect.c23 {
            return fault(Run::new(run.start, body.start - 1), "this type is already defined");
        }
        // It also makes one type of two that have the same tag and members.
        let Some((name, same)) = name.zip(hidden.filter(|&hidden| self.have_same_members(hidden, ty))) else {
            return Ok(ty);
        };
        self.declare_tag(name, same);
        Ok(same)
    }

    /// Types are compared as they are spelled, since a member may point to the record itself.
    fn have_same_members(&self, one: TypeId, other: TypeId) -> bool {
        let types = self.types;
        let outline = |record| {
            let member =
                |it: &Field| (it.name.clone(), it.bit_offset, it.bit_width, types.display(types.canonical(it.ty)));
            (types.layout(record), types.display(record), types.fields(record).iter().map(member).collect::<Vec<_>>())
        };
        outline(one) == outline(other)
    }

    fn members(&mut self, body: Run) -> Checked<Vec<Field>> {
        let mut fields = Vec::new();
        for run in self.stream.separated(body, Kind::Semicolon).filter(|run| !run.is_empty()) {
            let start = self.skip_attributes(run.start);
            if self.stream.kind(start) == Kind::StaticAssert {
                self.static_assertion(start)?;
            } else {
                self.member_declaration(run, &mut fields)?;
            }
        }
        let mut names = FxHashSet::default();
        match fields.iter().filter_map(|field| field.name.as_ref()).find(|&name| !names.insert(name)) {
            Some(repeated) => fault(body, format!("there are two members named `{repeated}`")),
            None => Ok(fields),
        }
    }

    fn member_declaration(&mut self, run: Run, fields: &mut Vec<Field>) -> Checked<()> {
        let base = Run::new(run.start, self.specifiers_end(run.start).min(run.end));
        let specifiers = self.specifiers(base)?;
        if base.is_empty() || specifiers.storage.is_some() {
            return self.unexpected(run.start);
        }
        if base == run {
            let is_untagged =
                self.record_of(specifiers.ty).is_some_and(|record| self.types.record(record).tag.is_none());
            let is_spelled_out = self.stream.find(base, Kind::LeftBrace).is_some();
            if is_untagged && is_spelled_out
                || self.platform.named_anonymous_members && self.record_of(specifiers.ty).is_some()
            {
                let packing = specifiers.attributes.packing;
                fields.push(Field { name: None, ty: specifiers.ty, bit_offset: 0, bit_width: None, packing });
            }
            return Ok(());
        }
        let phrase = self.parse(Category::Declaration, run)?;
        for member in phrase.declarators() {
            let mut declared = self.declarator(&phrase, Some(&member.node.declarator), &specifiers)?;
            let mut bit_width = None;
            if let Some(tail) = &member.node.initializer {
                let tail = phrase.run(tail.span);
                let width = Run::new(
                    self.expect(tail.start, Kind::Colon)?,
                    self.stream.find(tail, Kind::Attribute).unwrap_or(tail.end),
                );
                self.read_attributes(width.end, &mut declared.attributes)?;
                bit_width = Some(self.bit_width(width, declared.ty)?);
                // In GCC `-fpack-struct=N`, unlike the pragma, also limits how far a bit-field of no width aligns.
                if let Some(most) =
                    self.platform.default_pack.filter(|_| bit_width == Some(0) && !self.types.target.is_clang)
                    && self.align_of(declared.ty, run)? > most
                {
                    declared.ty = self.integer_of_size(most, true);
                }
                if self.platform.unsigned_bit_fields && self.stream.find(base, Kind::Signed).is_none() {
                    declared.ty = self.qualify(self.unsigned_of(declared.ty), self.types.qualifiers(declared.ty));
                }
            }
            let name = declared.name.map(|name| self.name(name));
            let field = Field { name, ty: declared.ty, bit_offset: 0, bit_width, packing: declared.attributes.packing };
            if self.is_variably_modified(field.ty) {
                return fault(declared.run, "members of variable length are not supported");
            }
            if self.types.member_layout(&field).is_none() || self.types.is_void(field.ty) || self.is_function(field.ty)
            {
                return fault(declared.run, "this member has no known size");
            }
            fields.push(field);
        }
        Ok(())
    }

    fn bit_width(&mut self, run: Run, ty: TypeId) -> Checked<u32> {
        let most = self.types.scalar(ty).filter(|_| self.types.is_integer(ty)).map(|scalar| scalar.bits());
        match u32::try_from(self.integer_constant(run)?) {
            Ok(width) if most.is_some_and(|most| width <= most) => Ok(width),
            _ => fault(run, "a bit-field must be an integer, and no wider than its type"),
        }
    }

    fn define_enum(&mut self, head: &TagHead, body: Run, attributes: &Attributes) -> Checked<TypeId> {
        let fixed = head.underlying.map(|run| self.type_name(run)).transpose()?;
        if fixed.is_some_and(|ty| !self.types.is_integer(ty)) {
            return fault(body, "an enum must be based on an integer type");
        }
        let mut enumerators = Vec::new();
        let (mut value, mut value_type) = (-1i128, TypeId::INT);
        let mut parts = self.list(body);
        while let Some(run) = parts.next(self).filter(|run| run.start < body.end) {
            let after = self.skip_attributes(self.expect(run.start, Kind::Identifier)?);
            value = value.wrapping_add(1);
            if after < run.end {
                let operand = Run::new(self.expect(after, Kind::Assign)?, run.end);
                let expr = self.value(operand)?;
                (value, value_type) = (self.required_integer(expr)?, self.ty(expr));
            }
            let ty = fixed
                .or([TypeId::INT, value_type].into_iter().find(|&ty| self.holds(ty, value)))
                .unwrap_or(TypeId::LONG_LONG);
            self.bind(run.start, Binding::Enumerator(value, ty))?;
            enumerators.push((run.start, value));
        }
        let is_signed = enumerators.iter().any(|&(_, value)| value < 0);
        let sizes = if attributes.packing.is_packed || self.platform.short_enums { &[1, 2, 4, 8][..] } else { &[4, 8] };
        let mut candidates = sizes.iter().map(|&size| self.integer_of_size(size, is_signed));
        let fitting = candidates.find(|&ty| enumerators.iter().all(|&(_, value)| self.holds(ty, value)));
        let underlying = self.types.canonical(fixed.or(fitting).unwrap_or(TypeId::LONG_LONG));
        let mut ty = self.types.intern(TypeKind::Enum { tag: head.name.map(|name| self.name(name)), underlying });
        match head.name {
            Some(name) => self.declare_tag(name, ty),
            None => ty = self.distinct_enum(ty),
        }
        for (name, value) in enumerators {
            if fixed.is_some() || !self.holds(TypeId::INT, value) {
                self.rebind(self.stream.symbol(name), Binding::Enumerator(value, ty));
            }
        }
        Ok(ty)
    }
}
