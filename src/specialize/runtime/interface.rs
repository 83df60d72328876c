//! The functions that a program calls, in the program's own types.

use std::collections::BTreeSet;

use pefacts_image::{Class, Image, is_plain};
use pefacts_ir::{Diagnostic, Name, TypeId, Types};
use pefacts_specializer::Parameter;

/// A parameter or the result.
struct Typed {
    name: Name,
    /// Can be followed by a name.
    ty: String,
    is_passed_by_address: bool,
}

pub struct Interface {
    /// What follows `rts_` and `pefacts_` in names.
    pub stem: String,
    entry: Name,
    statics: Vec<Typed>,
    dynamics: Vec<Typed>,
    result: Typed,
    needs_adapter: bool,
}

fn spell(types: &Types, ty: TypeId) -> Option<String> {
    let spellings = [types.display(ty), types.display(types.canonical(ty))];
    let named = spellings.into_iter().find(|spelling| !spelling.contains("<anonymous>"));
    Some(match named.or_else(|| types.is_pointer(ty).then(|| "const void *".to_owned()))? {
        list if list == "__va_list_tag *" => "__builtin_va_list ".to_owned(),
        nested if nested.contains(['(', '[']) => format!("__typeof__({nested}) "),
        pointer if pointer.ends_with('*') => pointer,
        other => other + " ",
    })
}

/// Without `names`, each parameter is named so that no macro of the program can get in the way.
fn list(parameters: &[Typed], names: bool) -> String {
    let declare = |(index, it): (usize, &Typed)| {
        if names { format!("{}{}", it.ty, it.name) } else { format!("{}pefacts_{index}", it.ty) }
    };
    let declared: Vec<String> = parameters.iter().enumerate().map(declare).collect();
    if declared.is_empty() { "void".to_owned() } else { declared.join(", ") }
}

impl Interface {
    pub fn new(image: &Image, stem: &str) -> Result<Interface, Diagnostic> {
        let (types, entry, signature) =
            (&*image.program.types, &image.program.functions[image.request.entry], image.signature());
        let typed = |name: Name, ty| {
            let nameless = || {
                Diagnostic::error(format!("the type of `{name}` has no name"))
                    .at(entry.symbol.span)
                    .help("give it a tag or a typedef")
            };
            let spelled = spell(types, types.unqualified(ty)).ok_or_else(nameless)?;
            Ok(Typed { name, ty: spelled, is_passed_by_address: Class::of(types, ty).is_passed_by_address() })
        };
        let name = |position| {
            entry.body.as_ref().and_then(|body| body.variables.values().nth(position)).map(|it| it.name.clone())
        };
        let parameters = |kind| -> Result<Vec<Typed>, Diagnostic> {
            image.parameters(kind).map(|(position, ty)| typed(name(position).unwrap_or_default(), ty)).collect()
        };
        Ok(Interface {
            stem: stem.to_owned(),
            entry: entry.symbol.name.clone(),
            statics: parameters(Parameter::Static)?,
            dynamics: parameters(Parameter::Dynamic)?,
            result: typed(entry.symbol.name.clone(), signature.result)?,
            needs_adapter: !is_plain(types, &signature),
        })
    }

    /// Declares the structs and unions that the prototypes name, which would else be local to each.
    fn tags(&self) -> String {
        let mut tags = BTreeSet::new();
        for typed in self.statics.iter().chain(&self.dynamics) {
            let words: Vec<&str> = typed.ty.split(|it| " *,()[]".contains(it)).collect();
            let named = words.windows(2).filter(|pair| matches!(pair[0], "struct" | "union"));
            tags.extend(named.map(|pair| format!("{} {};\n", pair[0], pair[1])));
        }
        tags.into_iter().collect()
    }

    fn fill(&self, template: &str, names: bool) -> String {
        let addresses: String = (0..self.statics.len()).map(|index| format!("&pefacts_{index}, ")).collect();
        let filled = [
            ("@tags@", &*self.tags()),
            ("@entry@", self.entry.as_str()),
            ("@stem@", &self.stem),
            ("@result@", &self.result.ty),
            ("@statics@", &list(&self.statics, names)),
            ("@dynamics@", &list(&self.dynamics, names)),
            ("@addresses@", &addresses),
        ];
        filled.into_iter().fold(template.to_owned(), |text, (hole, filling)| text.replace(hole, filling))
    }

    pub fn header(&self) -> String {
        self.fill(include_str!("header.h.in"), true)
    }

    pub fn definitions(&self) -> String {
        let (adapter, fields) = match self.needs_adapter {
            true => (self.adapter(), "(void (*)(void))pefacts_@stem@_adapter, pefacts_@stem@_find_calls"),
            false => (String::new(), "0, 0"),
        };
        let own: String = include_str!("definitions.c.in").replace("@adapter fields@", fields);
        self.fill(&[include_str!("header.h.in"), "\n", &adapter, &own].concat(), false)
    }

    /// See `Adapter` in the run-time library.
    fn adapter(&self) -> String {
        let pass = |it: &Typed, name: String| match it.is_passed_by_address {
            true => ("void *".to_owned(), format!("&{name}")),
            false => (it.ty.trim_end().to_owned(), name),
        };
        let is_returned = !self.result.is_passed_by_address;
        let place = (!is_returned).then(|| pass(&self.result, "pefacts_result".to_owned()));
        let passed = self.dynamics.iter().enumerate().map(|(index, it)| pass(it, format!("pefacts_{index}")));
        let (types, arguments): (Vec<String>, Vec<String>) = place.into_iter().chain(passed).unzip();
        let result = if is_returned { &self.result.ty } else { "void " };
        let call = format!("(({result}(*)({}))pefacts_code)({});", types.join(", "), arguments.join(", "));
        let statements = match result {
            _ if !is_returned => format!("@result@pefacts_result;\n    {call}\n    return pefacts_result;"),
            "void " => call,
            _ => format!("return {call}"),
        };
        include_str!("adapter.c.in").replace("@statements@", &statements)
    }
}
