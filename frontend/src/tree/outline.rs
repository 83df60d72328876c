//! A typed tree as indented text: one node a line, with its type and the place where it starts.

use std::fmt::{self, Display, Formatter};

use pefacts_ir::fold::{self, Scalar};
use pefacts_ir::{GlobalKind, TypeId, TypeKind};

use super::{ExprId, ExprKind, Initializer, Run, Statement, StatementKind, TopLevel, Tree, TypedUnit};
use crate::Provenance;
use crate::check::is_mark;

/// Deeper nodes are not indented further, so that the text grows no faster than the tree.
const MAX_INDENT: usize = 100;

/// Shows all that the unit declares outside system headers and that it reads.
impl Display for TypedUnit {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "unit {}", self.path.escape_debug())?;
        for declaration in &self.declarations {
            let file = &self.sources[self.origins.span(declaration.run()).file];
            if !file.is_system_header {
                let mut outline = Outline { unit: self, tree: declaration.tree(), out, depth: 1, file: "" };
                outline.top_level(declaration)?;
            }
        }
        Ok(())
    }
}

struct Outline<'a, 'f> {
    unit: &'a TypedUnit,
    tree: &'a Tree,
    out: &'a mut Formatter<'f>,
    depth: usize,
    /// That of the last line, which the next does not repeat.
    file: &'a str,
}

impl Outline<'_, '_> {
    fn node(&mut self, label: impl Display, run: Run, children: impl FnOnce(&mut Self) -> fmt::Result) -> fmt::Result {
        let span = self.unit.origins.span(run);
        let file = self.unit.sources[span.file].path.as_str();
        write!(self.out, "{:indent$}{label}  @", "", indent = 2 * self.depth.min(MAX_INDENT))?;
        if std::mem::replace(&mut self.file, file) != file {
            write!(self.out, "{}:", file.escape_debug())?;
        }
        let is_in_macro =
            self.unit.origins.of(run.start).is_some_and(|origin| origin.provenance == Provenance::MacroBody);
        writeln!(self.out, "{}:{}{}", span.start.line, span.start.column, if is_in_macro { " macro" } else { "" })?;
        self.depth += 1;
        children(self)?;
        self.depth -= 1;
        Ok(())
    }

    fn unmarked(&self, ty: TypeId) -> TypeId {
        match self.unit.types.spelling(ty) {
            TypeKind::Typedef { name, of, .. } if is_mark(name) => self.unmarked(*of),
            TypeKind::Typedef { .. } => ty,
            kind => self.unit.types.intern(kind.map_parts(|part| self.unmarked(part))),
        }
    }

    fn ty(&self, ty: TypeId) -> String {
        self.unit.types.display(self.unmarked(ty))
    }

    fn top_level(&mut self, declaration: &TopLevel) -> fmt::Result {
        let function = match declaration {
            TopLevel::Declaration { parts, .. } => return self.statements(parts),
            TopLevel::Function(function) => function,
        };
        let symbol = &self.unit.functions[function.id].symbol;
        self.node(format!("function {}: {}", symbol.name, self.ty(symbol.ty)), function.run, |this| {
            for &(parameter, _) in &function.parameters {
                let local = &this.tree.locals[parameter];
                this.node(
                    format!("parameter {}: {}", local.name.as_deref().unwrap_or_default(), this.ty(local.ty)),
                    local.run,
                    |_| Ok(()),
                )?;
            }
            this.statement(&function.body)
        })
    }

    fn statements<'s>(&mut self, statements: impl IntoIterator<Item = &'s Statement>) -> fmt::Result {
        statements.into_iter().try_for_each(|statement| self.statement(statement))
    }

    fn expressions(&mut self, expressions: impl IntoIterator<Item = ExprId>) -> fmt::Result {
        expressions.into_iter().try_for_each(|expr| self.expression(expr))
    }

    fn statement(&mut self, statement: &Statement) -> fmt::Result {
        use StatementKind::*;
        let (run, labels) = (statement.run, &self.tree.labels);
        let (label, operands, nested): (String, Vec<ExprId>, Vec<&Statement>) = match &statement.kind {
            Sequence(parts) => return self.statements(parts),
            Expression(expr) => return self.expression(*expr),
            Declare { local, initializer } => {
                let local = &self.tree.locals[*local];
                return self.declaration(
                    "variable",
                    local.name.as_deref().unwrap_or_default(),
                    local.ty,
                    initializer.as_ref(),
                    run,
                );
            }
            DeclareDynamic { local, .. } => {
                let local = &self.tree.locals[*local];
                return self.declaration("variable", local.name.as_deref().unwrap_or_default(), local.ty, None, run);
            }
            Introduce { name, ty, is_typedef, initializer } => {
                return self.declaration(
                    if *is_typedef { "typedef" } else { "declare" },
                    name,
                    *ty,
                    initializer.as_ref(),
                    run,
                );
            }
            DefineType(ty) => return self.definition(*ty, run),
            Empty => ("empty".into(), vec![], vec![]),
            Cleanup(call) => ("cleanup".into(), vec![*call], vec![]),
            Block(parts) => ("block".into(), vec![], parts.iter().collect()),
            If { condition, then, otherwise } => {
                ("if".into(), vec![*condition], [&**then].into_iter().chain(otherwise.as_deref()).collect())
            }
            Loop { condition, step, body, tests_first } => {
                let keyword = if step.is_some() || condition.is_none() {
                    "for"
                } else if *tests_first {
                    "while"
                } else {
                    "do-while"
                };
                (keyword.into(), condition.iter().chain(step).copied().collect(), vec![body])
            }
            Switch { value, body } => ("switch".into(), vec![*value], vec![body]),
            Case { low, high } => (
                "case".into(),
                if self.tree[*low].run == self.tree[*high].run { vec![*low] } else { vec![*low, *high] },
                vec![],
            ),
            Default => ("default".into(), vec![], vec![]),
            Label(label) => (format!("label {}", labels[*label].name), vec![], vec![]),
            Goto(label) => (format!("goto {}", labels[*label].name), vec![], vec![]),
            ComputedGoto(address) => ("goto *".into(), vec![*address], vec![]),
            Break => ("break".into(), vec![], vec![]),
            Continue => ("continue".into(), vec![], vec![]),
            Return(value) => ("return".into(), value.iter().copied().collect(), vec![]),
            Assembly { code, .. } => ("asm".into(), code.operands.clone(), vec![]),
        };
        self.node(label, run, |this| this.expressions(operands).and_then(|()| this.statements(nested)))
    }

    fn declaration(
        &mut self,
        keyword: &str,
        name: &str,
        ty: TypeId,
        initializer: Option<&Initializer>,
        run: Run,
    ) -> fmt::Result {
        self.node(format!("{keyword} {name}: {}", self.ty(ty)), run, |this| {
            initializer.map_or(Ok(()), |it| this.initializer(it, ty, run))
        })
    }

    fn definition(&mut self, ty: TypeId, run: Run) -> fmt::Result {
        self.node(format!("type {}", self.ty(ty)), run, |this| {
            this.unit.types.fields(ty).iter().try_for_each(|field| {
                let width = field.bit_width.map_or_else(String::new, |width| format!(" : {width}"));
                let name = field.name.as_deref().unwrap_or("<anonymous>");
                writeln!(
                    this.out,
                    "{:indent$}field {name}: {}{width}",
                    "",
                    this.ty(field.ty),
                    indent = 2 * this.depth.min(MAX_INDENT)
                )
            })
        })
    }

    fn initializer(&mut self, initializer: &Initializer, ty: TypeId, run: Run) -> fmt::Result {
        let parts = match initializer {
            Initializer::Value(expr) | Initializer::Text(expr) => return self.expression(*expr),
            Initializer::List(parts) => parts,
        };
        parts.iter().try_for_each(|(index, part)| {
            let (label, ty) = match *self.unit.types.kind(ty) {
                TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } | TypeKind::Complex(element) => {
                    (format!("[{index}]"), element)
                }
                _ => (self.field(ty, *index as u32), self.unit.types.fields(ty)[*index as usize].ty),
            };
            let run =
                if let Initializer::Value(expr) | Initializer::Text(expr) = part { self.tree[*expr].run } else { run };
            self.node(label, run, |this| this.initializer(part, ty, run))
        })
    }

    fn field(&self, record: TypeId, field: u32) -> String {
        format!(".{}", self.unit.types.fields(record)[field as usize].name.as_deref().unwrap_or("<anonymous>"))
    }

    fn constant(&self, expr: ExprId) -> String {
        match self.tree.constant(expr).zip(self.unit.types.scalar(self.tree[expr].ty)) {
            Some((bits, Scalar::Float(format))) => fold::format_float(format, bits).to_string(),
            Some((bits, scalar)) if scalar.is_signed() => scalar.extend(bits).to_string(),
            other => other.map_or_else(String::new, |(bits, _)| bits.to_string()),
        }
    }

    fn expression(&mut self, expr: ExprId) -> fmt::Result {
        let node = &self.tree[expr];
        let (label, operands) = self.describe(expr);
        let implicit = if node.is_implicit { "implicit " } else { "" };
        self.node(format!("{implicit}{label}: {}", self.ty(node.ty)), node.run, |this| {
            match &node.kind {
                ExprKind::Block { statements, .. } => this.statements(statements)?,
                ExprKind::Literal { initializer, .. } => this.initializer(initializer, node.ty, node.run)?,
                _ => {}
            }
            this.expressions(operands)
        })
    }

    /// An expression's label and its operands.
    fn describe(&self, expr: ExprId) -> (String, Vec<ExprId>) {
        use ExprKind::*;
        let (label, operands): (&str, Vec<ExprId>) = match self.tree[expr].kind {
            Constant => return (format!("constant {}", self.constant(expr)), vec![]),
            Local(local) => {
                return (format!("local {}", self.tree.locals[local].name.as_deref().unwrap_or("<temporary>")), vec![]);
            }
            Global(global) => {
                let global = &self.unit.globals[global];
                let text = global.data.as_ref().filter(|_| global.kind == GlobalKind::StringLiteral);
                let string = |data: &pefacts_ir::Data| {
                    format!("string \"{}\"", data.bytes[..data.bytes.len() - 1].escape_ascii())
                };
                return (text.map_or_else(|| format!("global {}", global.symbol.name), string), vec![]);
            }
            Function(function) => return (format!("function {}", self.unit.functions[function].symbol.name), vec![]),
            Member { record, field } => return (self.field(self.tree[record].ty, field), vec![record]),
            LabelAddress(label) => return (format!("&&{}", self.tree.labels[label].name), vec![]),
            Dereference(pointer) => ("dereference", vec![pointer]),
            Element { array: whole, index } | Lane { whole, index } => ("[]", vec![whole, index]),
            Literal { .. } => ("compound literal", vec![]),
            Load(object) => ("load", vec![object]),
            Address { of, decays } => (if decays { "decay" } else { "address" }, vec![of]),
            Convert(operand) => ("convert", vec![operand]),
            Unary(op, operand) => (op.symbol(), vec![operand]),
            Binary(op, left, right) => (op.symbol(), vec![left, right]),
            Compare(op, left, right) => (op.symbol(), vec![left, right]),
            Offset { pointer, index, .. } => ("offset", vec![pointer, index]),
            Difference { left, right, .. } => ("difference", vec![left, right]),
            Logical { is_and, left, right } => (if is_and { "&&" } else { "||" }, vec![left, right]),
            Conditional { condition, then, otherwise } => ("?:", vec![condition, then, otherwise]),
            Comma(first, second) => (",", vec![first, second]),
            Complex(real, imaginary) => ("complex", vec![real, imaginary]),
            Assign { target, value } => ("=", vec![target, value]),
            Update { target, value, yields_old } => {
                (if yields_old { "post-update" } else { "update" }, vec![target, value])
            }
            Save { saved, body } => ("save", vec![saved, body]),
            Saved(_) => ("saved value", vec![]),
            Call(ref call) => ("call", [call.callee].into_iter().chain(call.arguments.iter().copied()).collect()),
            Block { value, .. } => ("statement expression", value.into_iter().collect()),
            Expect { value, expected } => (if expected { "likely" } else { "unlikely" }, vec![value]),
            Unreachable => ("unreachable", vec![]),
            StackAllocate { size, .. } => ("alloca", vec![size]),
            VaStart(list) => ("va_start", vec![list]),
            VaArg(list) => ("va_arg", vec![list]),
            VaCopy(to, from) => ("va_copy", vec![to, from]),
            VaEnd(list) => ("va_end", vec![list]),
            Opaque(ref code) => ("built-in", code.operands.clone()),
        };
        (label.into(), operands)
    }
}
