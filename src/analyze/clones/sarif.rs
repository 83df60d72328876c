//! The clones in SARIF 2.1.0: a result for each member, which points at others of its class.

use pefacts_facts::{CloneMemberRow, CloneType};
use serde_json::{Value, json};

use super::{Report, adjective, describe_class, describe_member};

const MOST_RELATED: usize = 10;

pub fn render(report: Report) -> String {
    let rule = |ty: CloneType| {
        let text = format!("Code that has {} copies (type {} clones)", adjective(ty), ty.word());
        json!({"id": rule_id(ty), "shortDescription": {"text": text}})
    };
    let rules = [CloneType::Exact, CloneType::Renamed, CloneType::Edited].map(rule);
    let driver = json!({"name": "pefacts", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    // One result to a line, each made and dropped in turn.
    let results: Vec<String> = report.clones.clone_members.iter().map(|it| result(report, it).to_string()).collect();
    format!(
        "{{\"$schema\":\"https://json.schemastore.org/sarif-2.1.0.json\",\"version\":\"2.1.0\",\
         \"runs\":[{{\"tool\":{{\"driver\":{driver}}},\"results\":[\n{}\n]}}]}}\n",
        results.join(",\n")
    )
}

fn rule_id(ty: CloneType) -> String {
    format!("{}-clone", adjective(ty))
}

fn result(report: Report, member: &CloneMemberRow) -> Value {
    let class = &report.clones[member.class];
    let others = report.members(class.id).iter().filter(|other| other.id != member.id).take(MOST_RELATED);
    let related = others.zip(1..).map(|(other, id)| json!({"id": id, "physicalLocation": location(report, other)}));
    let text = format!("This {} is one of {}. See [another](1).", describe_member(member), describe_class(class));
    json!({
        "ruleId": rule_id(class.ty),
        "level": "note",
        "message": {"text": text},
        "locations": [{"physicalLocation": location(report, member)}],
        "relatedLocations": Value::from_iter(related),
        "properties": {"class": class.id.as_u32(), "similarity": class.similarity},
    })
}

/// Without columns, since SARIF does not count them in bytes.
fn location(report: Report, member: &CloneMemberRow) -> Value {
    let path = report.path(member);
    let encoded = path.bytes().map(|byte| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    });
    let uri = format!("{}{}", if path.starts_with('/') { "file://" } else { "" }, encoded.collect::<String>());
    json!({"artifactLocation": {"uri": uri}, "region": {"startLine": member.line, "endLine": member.end_line}})
}
