//! The driver that calls the residual entry on generated inputs.

use std::fmt::Write;

use pefacts_ir::fold::Scalar;
use pefacts_ir::{Diagnostic, FloatFormat, IntKind, Linkage, TypeId, TypeKind, Types};
use pefacts_specializer::Residual;

const TEMPLATE: &str = include_str!("driver.c");
const PLACEHOLDER: &str = "/* prepare, call and observe_effects */";
/// An array of more structs than this is not worth describing member by member.
const MOST_RUNS: usize = 4096;

#[derive(Default)]
struct Parts {
    declarations: String,
    prepare: String,
    observe: String,
}

pub fn source(residual: &Residual) -> Result<String, Diagnostic> {
    let (types, entry) = (&*residual.program.types, &residual.program.functions[residual.entry]);
    let refuse = |what: String| {
        Diagnostic::error(format!("`--verify` cannot guess {what}")).at(entry.symbol.span).help(format!(
            "give it a program that calls `{}` and prints the results, with `--driver`",
            entry.symbol.name
        ))
    };
    let signature = types.signature(entry.symbol.ty).filter(|it| !it.is_variadic);
    let signature = signature.ok_or_else(|| refuse("the arguments in place of `...`".into()))?;

    let mut parts = Parts::default();
    let (mut spellings, mut arguments) = (Vec::new(), Vec::new());
    for (position, &ty) in signature.parameters.iter().enumerate() {
        let name = format!("argument_{position}");
        let spelling = parts.add_argument(types, &name, ty);
        spellings.push(spelling.ok_or_else(|| refuse(format!("an argument of type `{}`", types.display(ty))))?);
        arguments.push(name);
    }
    let result = parts.add_result(types, signature.result);
    let result = result.ok_or_else(|| refuse(format!("how to compare a `{}`", types.display(signature.result))))?;
    for (id, global) in residual.program.globals.iter().filter(|(_, it)| it.symbol.linkage == Linkage::External) {
        let name = format!("global_{}", id.as_u32());
        if !global.is_thread_local && parts.describe(types, &name, global.symbol.ty).is_some() {
            let symbol = global.symbol.assembly_name.as_ref().unwrap_or(&global.symbol.name);
            let _ = writeln!(parts.declarations, "extern char {name}[] __asm__(\"{symbol}\");");
            let _ = writeln!(parts.observe, "    observe({name}, {name}_runs);");
        }
    }

    let Parts { declarations, prepare, observe } = parts;
    let parameters = if spellings.is_empty() { "void".to_owned() } else { spellings.join(", ") };
    let assignment = if result == "void" { "" } else { "result = " };
    let functions = format!(
        "{declarations}{result} entry({parameters}) __asm__(\"{}\");\n\
         static void prepare(void) {{\n{prepare}}}\n\
         static void call(void) {{ {assignment}entry({}); }}\n\
         static void observe_effects(void) {{\n{observe}}}",
        entry.symbol.name,
        arguments.join(", "),
    );
    Ok(TEMPLATE.replace(PLACEHOLDER, &functions))
}

impl Parts {
    /// Declares the table of the scalars in an object of this type, which must hold nothing else.
    fn describe(&mut self, types: &Types, name: &str, ty: TypeId) -> Option<()> {
        let mut runs = Vec::new();
        add_runs(types, ty, 0, 1, &mut runs)?;
        let _ = writeln!(self.declarations, "static const struct run {name}_runs[] = {{ {}{{ 0 }} }};", runs.concat());
        Some(())
    }

    /// Declares a scalar variable, and returns the spelling of its type.
    fn add_scalar(&mut self, types: &Types, name: &str, ty: TypeId) -> Option<String> {
        types.scalar(ty).and_then(|_| self.describe(types, name, ty))?;
        let spelling = types.display(types.canonical(ty));
        let _ = writeln!(self.declarations, "static {spelling} {name};");
        Some(spelling)
    }

    fn add_argument(&mut self, types: &Types, name: &str, ty: TypeId) -> Option<String> {
        let Some(pointee) = types.pointee(ty) else {
            let _ = writeln!(self.prepare, "    fill(&{name}, {name}_runs);");
            return self.add_scalar(types, name, ty);
        };
        let element = if types.is_void(pointee) { TypeId::UNSIGNED_CHAR } else { pointee };
        let stride = types.size(element).filter(|&size| size > 0)?;
        self.describe(types, name, element)?;
        let _ = writeln!(self.declarations, "static char *{name};");
        let _ = writeln!(self.prepare, "    {name} = buffer({stride}, {name}_runs);");
        let _ = writeln!(self.observe, "    observe_buffer({name}, {stride}, {name}_runs);");
        let _ = writeln!(self.observe, "    OBSERVE_RESULT_IN({name});");
        Some("void *".to_owned())
    }

    fn add_result(&mut self, types: &Types, ty: TypeId) -> Option<String> {
        if types.is_pointer(ty) {
            self.declarations +=
                "static char *result;\n#define OBSERVE_RESULT_IN(start) observe_pointer(result, start)\n";
            self.observe += "    observe_bytes(&(char){ !result }, 1);\n";
            return Some("void *".to_owned());
        }
        self.declarations += "#define OBSERVE_RESULT_IN(start)\n";
        if types.is_void(ty) {
            return Some("void".to_owned());
        }
        self.observe += "    observe(&result, result_runs);\n";
        self.add_scalar(types, "result", ty)
    }
}

/// Describes `count` objects of type `ty` in a row. `None` if they hold anything but plain numbers.
fn add_runs(types: &Types, ty: TypeId, offset: u64, count: u64, runs: &mut Vec<String>) -> Option<()> {
    let size = types.size(ty).filter(|_| runs.len() < MOST_RUNS)?;
    let kind = match (types.kind(ty), types.scalar(ty)) {
        (&TypeKind::Array { element, length }, _) => return add_runs(types, element, offset, count * length?, runs),
        (&TypeKind::Record(record), _) if !types.record(record).is_union => {
            for start in (0..count).map(|index| offset + index * size) {
                for field in types.fields(ty) {
                    add_runs(types, field.bit_width.is_none().then_some(field.ty)?, start + field.offset(), 1, runs)?;
                }
            }
            return Some(());
        }
        (TypeKind::Int(IntKind::Bool), _) => "BOOLEAN",
        (TypeKind::Int(IntKind::Char), _) => "CHARACTER",
        (TypeKind::Int(_), _) => "INTEGER",
        (_, Some(Scalar::Float(FloatFormat::Single))) => "FLOAT",
        (_, Some(Scalar::Float(FloatFormat::Double))) => "DOUBLE",
        _ => return None,
    };
    runs.extend((count > 0).then(|| format!("{{ {kind}, {offset}, {size}, {count} }}, ")));
    Some(())
}
