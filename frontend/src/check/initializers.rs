//! Initializers: designators, elided braces and strings, resolved to the parts of the object that they set.

use pefacts_ir::{TypeId, TypeKind};
use smallvec::SmallVec;

use super::{Checked, Checker, fault, past_limit};
use crate::lex::Kind;
use crate::lex::literal::little_endian;
use crate::lex::stream::Run;
use crate::tree::{ExprId, Initializer};

/// How many elements one `[first ... last]` may set.
const MAX_RANGE: u64 = 1 << 24;

/// One step from an aggregate to the parts `first..=last` of it.
#[derive(Clone, Copy)]
struct Step {
    whole: TypeId,
    first: u64,
    last: u64,
}

/// From the object of a brace list down to the part that its next value sets.
type Path = SmallVec<[Step; 4]>;

impl Checker<'_> {
    /// The initializer, and the object's type with the length that it gives an array.
    pub(super) fn initializer(&mut self, ty: TypeId, run: Run) -> Checked<(Initializer, TypeId)> {
        let open_element = match *self.types.kind(ty) {
            TypeKind::Array { element, length: None } if !self.has_variable_size(ty) => Some(element),
            _ if self.is_complete(ty) => None,
            _ => return fault(run, "the object that this initializes has an incomplete type"),
        };
        let initializer = match self.brace_list(run) {
            Some(list) => self.braced(ty, list)?,
            None => {
                let expr = self.expression(run)?;
                match self.whole_value(ty, expr)? {
                    Some(initializer) => initializer,
                    None => return fault(run, format!("{} cannot be initialized like this", self.describe(ty))),
                }
            }
        };
        let Some(element) = open_element else { return Ok((initializer, ty)) };
        let length = match &initializer {
            Initializer::List(parts) => parts.last().map_or(0, |(last, _)| last + 1),
            &Initializer::Text(expr) | &Initializer::Value(expr) => self.length_of(self.ty(expr)).unwrap_or(0),
        };
        let element = self.element_of(ty).unwrap_or(element);
        Ok((initializer, self.types.array_of(element, Some(length))))
    }

    fn brace_list(&self, run: Run) -> Option<Run> {
        (self.stream.kind(run.start) == Kind::LeftBrace && self.stream.after(run.start) == run.end)
            .then(|| self.stream.inside(run.start))
    }

    /// How many parts an aggregate has; `None` for an array that its initializer may make longer.
    fn length_of(&self, ty: TypeId) -> Option<u64> {
        match *self.types.kind(ty) {
            TypeKind::Array { length, .. } => length,
            TypeKind::Vector { length, .. } => Some(length),
            TypeKind::Complex(_) => Some(2),
            _ => Some(self.types.fields(ty).len() as u64),
        }
    }

    fn part_type(&self, step: Step) -> TypeId {
        match *self.types.kind(step.whole) {
            TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } | TypeKind::Complex(element) => element,
            _ => self.types.fields(step.whole)[step.first as usize].ty,
        }
    }

    fn is_union(&self, ty: TypeId) -> bool {
        self.record_of(ty).is_some_and(|record| self.types.record(record).is_union)
    }

    /// The first part of `whole` from `index` on that takes a value.
    fn step_from(&self, whole: TypeId, mut index: u64) -> Option<Step> {
        let fields = self.types.fields(whole);
        while fields.get(index as usize).is_some_and(|field| field.name.is_none() && field.bit_width.is_some()) {
            index += 1;
        }
        self.length_of(whole).is_none_or(|length| index < length).then_some(Step { whole, first: index, last: index })
    }

    fn advance(&self, path: &mut Path) {
        while let Some(step) = path.pop() {
            if let Some(next) = self.step_from(step.whole, step.last + 1).filter(|_| !self.is_union(step.whole)) {
                path.iter_mut().for_each(|outer| outer.first = outer.last);
                return path.push(next);
            }
        }
    }

    /// The initializer if `expr` sets all of an object of this type, and `None` if it is meant for its first part.
    fn whole_value(&mut self, ty: TypeId, expr: ExprId) -> Checked<Option<Initializer>> {
        let (types, from) = (self.types, self.ty(expr));
        if let Some(element) = self.element_of(ty) {
            let same_size = |other| types.is_integer(element) && types.size(other) == types.size(element);
            if self.literal_bytes(expr).is_some() && self.element_of(from).is_some_and(same_size) {
                return Ok(Some(Initializer::Text(expr)));
            }
            // GNU C lets a compound literal initialize an array.
            let is_literal = self.stream.kind(self.run(expr).end - 1) == Kind::RightBrace
                && self.are_compatible_unqualified(ty, from);
            return Ok(is_literal
                .then(|| Initializer::Value(self.implied(crate::tree::ExprKind::Load(expr), from, self.run(expr)))));
        }
        let is_whole = match types.kind(ty) {
            TypeKind::Vector { .. } => self.lanes(from).is_some() || self.has_unknown_type(expr),
            TypeKind::Record(_) | TypeKind::VaListState => types.bare(ty) == types.bare(from),
            _ => true,
        };
        if !is_whole {
            return Ok(None);
        }
        let value = self.rvalue(expr)?;
        self.convert_for_assignment(value, ty).map(|value| Some(Initializer::Value(value)))
    }

    fn braced(&mut self, ty: TypeId, list: Run) -> Checked<Initializer> {
        self.nested(list, |this| {
            let mut items = this.parts(list);
            items.pop_if(|last| last.is_empty());
            let has_two_parts = this.complex_part(ty).is_some() && items.len() == 2 && this.types.target.is_clang;
            match items.first() {
                _ if !this.is_scalar(ty) || has_two_parts => this.aggregate(ty, &items),
                Some(&first) => this.initializer(ty, first).map(|(initializer, _)| initializer),
                None => {
                    let zero = this.implicit_constant(0, TypeId::INT, list);
                    Ok(Initializer::Value(this.convert(zero, ty)))
                }
            }
        })
    }

    fn aggregate(&mut self, ty: TypeId, items: &[Run]) -> Checked<Initializer> {
        let mut result = Initializer::List(Vec::with_capacity(items.len()));
        let mut path: Path = self.step_from(ty, 0).into_iter().collect();
        // From the first designator on, values may come in any order.
        let mut designated: Vec<(Path, Initializer, Run)> = Vec::new();
        for (index, &item) in items.iter().enumerate() {
            let value = self.designation(ty, item, &mut path)?;
            let part = match self.brace_list(value) {
                Some(list) => path.last().map(|&step| self.braced(self.part_type(step), list)).transpose()?,
                None => {
                    let expr = self.expression(value)?;
                    let is_text = index == 0 && value == item && self.literal_bytes(expr).is_some();
                    if is_text && let Some(text @ Initializer::Text(_)) = self.whole_value(ty, expr)? {
                        return Ok(text);
                    }
                    self.descend(&mut path, expr)?
                }
            };
            // Compilers ignore values for which the object has no room.
            if let Some(part) = part {
                if value == item && designated.is_empty() {
                    self.place(&mut result, &path, part, item)?;
                } else {
                    designated.push((path.clone(), part, item));
                }
                self.advance(&mut path);
            }
        }
        // In ascending order each goes at the end. Those that set the same part keep their order.
        if !self.is_union(ty) && designated.iter().all(|(path, ..)| path[0].first == path[0].last) {
            designated.sort_by_key(|(path, ..)| path[0].first);
        }
        for (path, part, item) in designated {
            self.place(&mut result, &path, part, item)?;
        }
        Ok(result)
    }

    /// Enters the aggregates whose braces are left out, down to the part that `expr` sets.
    fn descend(&mut self, path: &mut Path, expr: ExprId) -> Checked<Option<Initializer>> {
        while let Some(&step) = path.last() {
            let ty = self.part_type(step);
            if let Some(initializer) = self.whole_value(ty, expr)? {
                return Ok(Some(initializer));
            }
            match self.step_from(ty, 0) {
                Some(first) => path.push(first),
                None => return Ok(Some(Initializer::List(Vec::new()))),
            }
        }
        Ok(None)
    }

    /// Points `path` at what the item designates, if anything, and returns the tokens of its value.
    fn designation(&mut self, ty: TypeId, item: Run, path: &mut Path) -> Checked<Run> {
        let stream = self.stream;
        let is_old_style = stream.kind(item.start) == Kind::Identifier && stream.kind(item.start + 1) == Kind::Colon;
        if !is_old_style && !matches!(stream.kind(item.start), Kind::Dot | Kind::LeftBracket) {
            return Ok(item);
        }
        path.clear();
        let mut position = item.start;
        loop {
            let whole = path.last().map_or(ty, |&step| self.part_type(step));
            position = match stream.kind(position) {
                Kind::Identifier if position == item.start => {
                    self.designate_member(whole, position, path)?;
                    return Ok(Run::new(position + 2, item.end));
                }
                Kind::Dot => self.designate_member(whole, position + 1, path).map(|()| position + 2)?,
                Kind::LeftBracket => {
                    path.push(self.designate_elements(whole, stream.inside(position))?);
                    stream.after(position)
                }
                kind => return Ok(Run::new(position + u32::from(kind == Kind::Assign), item.end)),
            };
        }
    }

    fn designate_member(&self, mut whole: TypeId, name: u32, path: &mut Path) -> Checked<()> {
        for &field in self.required_member(whole, name)?.iter().rev() {
            let step = Step { whole, first: field.into(), last: field.into() };
            path.push(step);
            whole = self.part_type(step);
        }
        Ok(())
    }

    fn designate_elements(&mut self, whole: TypeId, run: Run) -> Checked<Step> {
        let (first, last) = self.constant_range(run)?;
        let (first, last) = (self.required_integer(first)?, self.required_integer(last)?);
        let length = self.length_of(whole).map_or(i64::MAX.into(), i128::from);
        if self.element_of(whole).is_none() || first < 0 || last < first || last >= length {
            return fault(run, "this designates no element of an array");
        }
        Ok(Step { whole, first: first as u64, last: last as u64 })
    }

    /// `first ... last`, or one expression for both.
    pub(super) fn constant_range(&mut self, run: Run) -> Checked<(ExprId, ExprId)> {
        match self.stream.find(run, Kind::Ellipsis) {
            Some(dots) => Ok((self.value(Run::new(run.start, dots))?, self.value(Run::new(dots + 1, run.end))?)),
            None => self.value(run).map(|only| (only, only)),
        }
    }

    /// Sets the part of `target` at `path`. A later value replaces an earlier one.
    fn place(&mut self, target: &mut Initializer, path: &[Step], value: Initializer, run: Run) -> Checked<()> {
        let Some((step, rest)) = path.split_first() else {
            *target = value;
            return Ok(());
        };
        if step.last - step.first >= MAX_RANGE {
            return past_limit(run, format!("a range of more than {MAX_RANGE} elements is initialized here"));
        }
        let mut parts = match std::mem::replace(target, Initializer::List(Vec::new())) {
            Initializer::List(parts) => parts,
            Initializer::Text(text) => self.characters(text, step.whole),
            // GCC forgets the whole value, and Clang keeps the rest of it.
            Initializer::Value(_) if self.types.target.is_clang => {
                return fault(run, "overriding a part of a value that is copied whole is not supported");
            }
            Initializer::Value(_) => Vec::new(),
        };
        if self.is_union(step.whole) {
            parts.retain(|&(member, _)| member == step.first);
        }
        for (index, value) in (step.first..).zip(std::iter::repeat_n(value, (step.last - step.first + 1) as usize)) {
            let is_last = parts.last().is_none_or(|&(last, _)| last < index);
            let found =
                if is_last { Err(parts.len()) } else { parts.binary_search_by_key(&index, |&(index, _)| index) };
            let at = found.unwrap_or_else(|at| {
                parts.insert(at, (index, Initializer::List(Vec::new())));
                at
            });
            self.place(&mut parts[at].1, rest, value, run)?;
        }
        *target = Initializer::List(parts);
        Ok(())
    }

    fn characters(&mut self, text: ExprId, array: TypeId) -> Vec<(u64, Initializer)> {
        let element = self.types.unqualified(self.element_of(array).unwrap_or(TypeId::CHAR));
        let bytes = self.literal_bytes(text).unwrap_or_default().to_vec();
        let units = (0..self.length_of(array).unwrap_or(u64::MAX))
            .zip(bytes.chunks(self.types.size(element).unwrap_or(1) as usize));
        units
            .map(|(index, unit)| {
                (index, Initializer::Value(self.implicit_constant(little_endian(unit), element, self.run(text))))
            })
            .collect()
    }
}
