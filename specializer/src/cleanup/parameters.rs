//! Block parameters that only ever get one value.

use cranelift_entity::SecondaryMap;
use pefacts_ir::{Body, Op, Types, Value};

pub fn remove_trivial(body: &mut Body, types: &Types) -> bool {
    let mut incoming = SecondaryMap::<Value, Vec<Value>>::new();
    for edge in body.blocks.values().flat_map(|block| block.terminator.edges()) {
        for (&parameter, &argument) in body.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
            incoming[parameter].push(argument);
        }
    }

    let mut replacements = SecondaryMap::<Value, Option<Value>>::new();
    let resolve = |replacements: &SecondaryMap<Value, Option<Value>>, value| {
        std::iter::successors(Some(value), |&it| replacements[it]).last().unwrap_or(value)
    };
    let mut conversions = Vec::new();
    for (block, data) in body.blocks.iter() {
        for &parameter in &data.parameters {
            let mut sources: Vec<Value> = incoming[parameter]
                .iter()
                .map(|&it| resolve(&replacements, it))
                .filter(|&it| it != parameter)
                .collect();
            // Any constant will do for an undefined value, but another value may not be defined on that path.
            if let Some(&constant) =
                sources.iter().find(|&&it| body.op(it).is_floating() && *body.op(it) != Op::Undefined)
            {
                sources.retain(|&it| *body.op(it) != Op::Undefined || it == constant);
            }
            let Some(&only) = sources.first().filter(|&&first| sources.iter().all(|&it| it == first)) else { continue };
            if types.canonical(body.ty(only)) == types.canonical(body.ty(parameter)) {
                replacements[parameter] = Some(only);
            } else {
                conversions.push((block, parameter, only));
            }
        }
    }

    for &(_, parameter, only) in &conversions {
        body.values[parameter].op = Op::Convert(only);
    }
    let is_kept: Vec<bool> =
        body.values.iter().map(|(value, data)| data.op == Op::Parameter && replacements[value].is_none()).collect();
    let has_changed = super::retain_parameters(body, |parameter| is_kept[parameter.as_u32() as usize]);
    for (block, parameter, _) in conversions {
        body.blocks[block].instructions.insert(0, parameter);
    }
    for value in body.values.keys() {
        body.values[value]
            .op
            .operands_mut()
            .into_iter()
            .for_each(|operand| *operand = resolve(&replacements, *operand));
        if let Some(replacement) =
            replacements[value].map(|_| resolve(&replacements, value)).filter(|&it| !body.op(it).is_floating())
        {
            body.values[replacement].variable = body.values[replacement].variable.or(body.values[value].variable);
        }
    }
    body.blocks.values_mut().for_each(|block| block.terminator.map_uses(|value| resolve(&replacements, value)));
    has_changed
}
