//! A strategy and a back end of one's own: `cargo run --example own_strategy`.

use pefacts_analyses::points_to::{self, Root};
use pefacts_analyses::side_effects;
use pefacts_facts::Lookup;
use pefacts_frontend::{Appendix, Options};
use pefacts_ir::libc::Library;
use pefacts_ir::{Body, FunctionId, Op};
use pefacts_specializer::{
    Backend, Context, Effects, Job, Keying, Parameter, Plan, Request, Residual, Strategy, specialize,
};

/// Unrolls loops for the variables of one name, and for nothing else.
struct KeyOn(&'static str);

impl Strategy for KeyOn {
    fn name(&self) -> &str {
        "key-on"
    }

    fn plan(&self, _: Context, _: FunctionId, body: &Body) -> Plan {
        let mut plan = Plan::default();
        for value in body.values.keys().filter(|&value| body.name_of(value).is_some_and(|name| name == self.0)) {
            plan.keys[value] = Keying::Always;
        }
        plan
    }
}

/// Lists the functions that the residual entry calls, in the order of its code.
struct Calls;

impl Backend for Calls {
    type Output = Vec<String>;

    fn generate(&self, residual: &Residual) -> Vec<String> {
        let functions = &residual.program.functions;
        let body = functions[residual.entry].body.as_ref().expect("the entry has a body");
        let callees = body.instructions().filter_map(|instruction| match body.op(instruction) {
            Op::Call(call) if let Op::FunctionAddress(callee) = *body.op(call.callee) => Some(callee),
            _ => None,
        });
        callees.map(|callee| functions[callee].symbol.name.to_string()).collect()
    }
}

fn calls_of_miniprintf(strategy: &dyn Strategy) -> Vec<String> {
    let statics = vec![("fmt".into(), r#""<%d>""#.into())];
    let options = Options {
        inputs: vec![concat!(env!("CARGO_MANIFEST_DIR"), "/examples/miniprintf.c").into()],
        appendix: Some(Appendix { unit_defining: "miniprintf".into(), statics }),
        ..Options::default()
    };
    let Ok(program) = pefacts_frontend::load(&options) else { panic!("the example is not valid C") };
    let entry = program.definitions("miniprintf").next().expect("the example defines it");

    let library = Library::standard();
    let facts = pefacts_facts::extract(&program, library);
    let lookup = Lookup::new(&facts);
    let solution = points_to::solve(&lookup, Some(&Root { entry, static_parameters: vec![0], static_globals: vec![] }));
    let side_effects = side_effects::analyze(&solution);
    let effects = Effects::new(&facts, &solution.tables(), &side_effects);

    let mut request = Request::new(entry, "tag".into(), 2);
    request.parameters[0] = Parameter::Static;
    let job = Job { program: &program, library, effects: &effects, request: &request, strategy, process: None };
    Calls.generate(&specialize(&job).expect("the residual can link beside the example"))
}

fn main() {
    println!("{}", calls_of_miniprintf(&KeyOn("fmt")).join(", "));
}

#[test]
fn the_key_decides_what_is_left() {
    assert_eq!(calls_of_miniprintf(&KeyOn("fmt")), ["putchar", "putint", "putchar"]);
    assert!(calls_of_miniprintf(&KeyOn("nothing")).contains(&"abort".to_owned()));
}
