//! The IR as text, for people to read. Floating values are written where they are used.

use std::fmt::Write;

use cranelift_entity::EntityRef;
use rayon::prelude::*;

use crate::{
    Access, Address, BinaryOp, Block, Body, CompareOp, Edge, FunctionId, GlobalId, GlobalKind, Linkage, Op, Piece,
    Program, Symbol, Terminator, TypeId, UnaryOp, Value, fold,
};

/// Every global and every function.
pub fn program(program: &Program) -> String {
    let mut text: String = program.globals.keys().map(|id| global(program, id)).collect();
    let functions = (0..program.functions.len()).into_par_iter().map(|index| function(program, FunctionId::new(index)));
    text.extend(functions.collect::<Vec<_>>());
    text
}

pub fn function(program: &Program, id: FunctionId) -> String {
    let function = &program.functions[id];
    let heading = format!("{id} {}", symbol(program, &function.symbol));
    let Some(body) = &function.body else { return heading + "\n" };
    let mut text = format!("\n{heading} {{\n");
    for (slot, data) in body.slots.iter() {
        let name = data.variable.map_or(String::new(), |it| format!("  ; {}", body.variables[it].name));
        let role = if data.lists_cleanups { " (pending cleanups)" } else { "" };
        let _ = writeln!(text, "    {slot}: {}{name}{role}", program.types.display(data.ty));
    }
    text.extend(body.blocks.keys().map(|id| block(program, body, id)));
    text + "}\n"
}

/// Its heading, its instructions and its terminator, each on a line.
pub fn block(program: &Program, body: &Body, block: Block) -> String {
    let (writer, data) = (Writer { program, body }, &body.blocks[block]);
    let parameters = data.parameters.iter().map(|&it| writer.definition(it));
    let label = data.label.as_ref().map_or(String::new(), |label| format!("  ; {label}"));
    let mut text = format!("{block}{}:{label}\n", parenthesized(parameters));
    for &instruction in &data.instructions {
        let _ = writeln!(text, "    {}", value(program, body, instruction));
    }
    let _ = writeln!(text, "    {}", writer.terminator(&data.terminator));
    text
}

/// The line that defines a value.
pub fn value(program: &Program, body: &Body, value: Value) -> String {
    let writer = Writer { program, body };
    let op = writer.op(value);
    if program.types.is_void(body.ty(value)) { op } else { format!("{} = {op}", writer.definition(value)) }
}

fn symbol(program: &Program, symbol: &Symbol) -> String {
    let linkage = match symbol.linkage {
        Linkage::External => "",
        Linkage::Weak => "weak ",
        Linkage::Internal => "static ",
    };
    format!("{linkage}{}: {}", symbol.name, program.types.display(symbol.ty))
}

fn global(program: &Program, id: GlobalId) -> String {
    let global = &program.globals[id];
    let mut text = format!("{id} {}", symbol(program, &global.symbol));
    if let Some(data) = &global.data {
        let _ = write!(text, " = \"{}\"", data.bytes.escape_ascii());
        for relocation in &data.relocations {
            let target = match relocation.target {
                Address::Global(global) => global.to_string(),
                Address::Function(function) => function.to_string(),
                Address::Label(function, block) => format!("{function}.{block}"),
                Address::LabelDifference(function, first, second) => format!("{function}.({first} - {second})"),
            };
            let _ = write!(text, ", at {}: &{target}{:+}", relocation.offset, relocation.addend);
        }
    }
    text + "\n"
}

/// Nothing if there are no items.
fn parenthesized(items: impl Iterator<Item = String>) -> String {
    let items: Vec<String> = items.collect();
    if items.is_empty() { String::new() } else { format!("({})", items.join(", ")) }
}

struct Writer<'a> {
    program: &'a Program,
    body: &'a Body,
}

impl Writer<'_> {
    fn ty(&self, ty: TypeId) -> String {
        self.program.types.display(ty)
    }

    fn definition(&self, value: Value) -> String {
        let variable = self.body.values[value].variable.and_then(|it| self.body.variables.get(it));
        let name = variable.map_or(String::new(), |it| format!(" {}", it.name));
        format!("{value}{name}: {}", self.ty(self.body.ty(value)))
    }

    fn operand(&self, value: Value) -> String {
        if self.body.op(value).is_floating() { self.op(value) } else { value.to_string() }
    }

    fn constant(&self, ty: TypeId, bits: u128) -> String {
        match self.program.types.scalar(ty) {
            Some(fold::Scalar::Float(format)) => fold::format_float(format, bits),
            Some(scalar) if scalar.is_signed() => scalar.extend(bits).to_string(),
            _ => bits.to_string(),
        }
    }

    fn field(&self, record: TypeId, field: u32) -> String {
        let name = self.program.types.fields(record).get(field as usize).and_then(|it| it.name.as_ref());
        format!("{}.{}", self.ty(record), name.map_or(field.to_string(), |name| name.to_string()))
    }

    fn access(&self, access: Access) -> String {
        let flags = [
            (access.is_volatile, " volatile"),
            (access.is_atomic, " atomic"),
            (access.is_unaligned, " unaligned"),
            (access.may_alias, " may_alias"),
        ];
        let mut text: String = flags.iter().filter(|(is_set, _)| *is_set).map(|(_, word)| *word).collect();
        text.extend(access.bit_field.map(|it| format!(" <{}>", self.field(it.record, it.field))));
        text
    }

    fn op(&self, value: Value) -> String {
        let op = self.body.op(value);
        let operands: Vec<String> = op.operands().map(|it| self.operand(it)).collect();
        let name = match *op {
            Op::Constant(bits) if self.body.ty(value) == TypeId::INT => return self.constant(TypeId::INT, bits),
            Op::Constant(bits) => {
                return format!("({}){}", self.ty(self.body.ty(value)), self.constant(self.body.ty(value), bits));
            }
            Op::Undefined => return "undefined".to_owned(),
            Op::Parameter => return "parameter".to_owned(),
            Op::SlotAddress(slot) => return format!("&{slot}"),
            Op::LabelAddress(block) => return format!("&&{block}"),
            Op::GlobalAddress(id) => {
                let named = self.program.globals.get(id).filter(|it| it.kind != GlobalKind::StringLiteral);
                return format!("&{id}{}", named.map_or(String::new(), |it| format!(":{}", it.symbol.name)));
            }
            Op::FunctionAddress(id) => {
                return format!("&{id}:{}", self.program.functions.get(id).map_or("", |it| &it.symbol.name));
            }
            Op::Move(_) => return operands.concat(),
            Op::Unary(op, _) => return format!("{}{}", op.symbol(), operands[0]),
            Op::Binary(op, ..) => return format!("{} {} {}", operands[0], op.symbol(), operands[1]),
            Op::Compare(op, ..) => return format!("{} {} {}", operands[0], op.symbol(), operands[1]),
            Op::Call(_) => return format!("call {}({})", operands[0], operands[1..].join(", ")),
            Op::Convert(_) => "convert".to_owned(),
            Op::Member { record, field, .. } => format!("member <{}>", self.field(record, field)),
            Op::Element { array, .. } => format!("element <{}>", self.ty(array)),
            Op::Offset { element, .. } => format!("offset <{}>", self.ty(element)),
            Op::Difference { element, .. } => format!("difference <{}>", self.ty(element)),
            Op::Load { access, .. } => format!("load{}", self.access(access)),
            Op::Store { access, .. } => format!("store{}", self.access(access)),
            Op::Copy { ty, is_volatile, .. } => {
                format!("copy{} <{}>", self.access(Access { is_volatile, ..Access::default() }), self.ty(ty))
            }
            Op::Clear { ty, .. } => format!("clear <{}>", self.ty(ty)),
            Op::StackAllocate { align, is_scoped, .. } => {
                format!("stack_allocate{} <align {align}>", if is_scoped { " scoped" } else { "" })
            }
            Op::VaStart { .. } => "va_start".to_owned(),
            Op::VaArg { .. } => "va_arg".to_owned(),
            Op::VaCopy { .. } => "va_copy".to_owned(),
            Op::VaEnd { .. } => "va_end".to_owned(),
            Op::Opaque(ref opaque) => {
                let pieces: String = opaque.pieces.iter().map(|piece| self.piece(piece)).collect();
                format!("opaque <effect {:?}> {pieces:?}", opaque.effect)
            }
        };
        format!("{name} {}", operands.join(", "))
    }

    fn piece(&self, piece: &Piece) -> String {
        match *piece {
            Piece::Text(ref text) => text.clone(),
            Piece::Type(ty) => self.ty(ty),
            Piece::Operand(index, _) => format!("${index}"),
            Piece::Place(index, _) => format!("*${index}"),
            Piece::Label(index) => format!("$label{index}"),
        }
    }

    fn edge(&self, edge: &Edge) -> String {
        format!("{}{}", edge.target, parenthesized(edge.arguments.iter().map(|&it| self.operand(it))))
    }

    fn terminator(&self, terminator: &Terminator) -> String {
        let mut parts: Vec<String> = terminator.operand().map(|it| self.operand(it)).into_iter().collect();
        let name = match terminator {
            Terminator::Jump(_) => "jump",
            Terminator::Branch { expected: None, .. } => "branch",
            Terminator::Branch { expected: Some(true), .. } => "branch likely",
            Terminator::Branch { expected: Some(false), .. } => "branch unlikely",
            Terminator::IndirectJump { .. } => "indirect_jump",
            Terminator::AssemblyJump { .. } => "assembly_jump",
            Terminator::Return(_) => "return",
            Terminator::Unreachable => "unreachable",
            Terminator::Switch { value, cases, edges } => {
                for case in cases {
                    let [low, high] = [case.low, case.high].map(|bits| self.constant(self.body.ty(*value), bits));
                    let range = if low == high { low } else { format!("{low} ... {high}") };
                    parts.push(format!("{range}: {}", self.edge(&edges[case.edge as usize])));
                }
                return format!("switch {}, default: {}", parts.join(", "), self.edge(&edges[0]));
            }
        };
        parts.extend(terminator.edges().iter().map(|edge| self.edge(edge)));
        format!("{name} {}", parts.join(", ")).trim_end().to_owned()
    }
}

impl UnaryOp {
    /// The operator in C.
    pub fn symbol(self) -> &'static str {
        match self {
            UnaryOp::Negate => "-",
            UnaryOp::Complement => "~",
            UnaryOp::Not => "!",
        }
    }
}

impl BinaryOp {
    /// The operator in C.
    pub fn symbol(self) -> &'static str {
        match self {
            BinaryOp::Add => "+",
            BinaryOp::Subtract => "-",
            BinaryOp::Multiply => "*",
            BinaryOp::Divide => "/",
            BinaryOp::Remainder => "%",
            BinaryOp::And => "&",
            BinaryOp::Or => "|",
            BinaryOp::Xor => "^",
            BinaryOp::ShiftLeft => "<<",
            BinaryOp::ShiftRight => ">>",
        }
    }
}

impl CompareOp {
    /// The operator in C.
    pub fn symbol(self) -> &'static str {
        match self {
            CompareOp::Equal => "==",
            CompareOp::NotEqual => "!=",
            CompareOp::Less => "<",
            CompareOp::LessOrEqual => "<=",
            CompareOp::Greater => ">",
            CompareOp::GreaterOrEqual => ">=",
        }
    }
}
