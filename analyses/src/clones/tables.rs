//! The classes as rows.

use cranelift_entity::EntityRef;
use pefacts_facts::{
    CloneClassId, CloneClassRow, CloneMemberId, CloneMemberRow, ClonePairRow, CloneType, Clones, FileRow, FragmentKind,
    Name, StatementId,
};

use super::classes::Class;
use super::code::{Code, Fragment};
use super::generic;

pub fn fill(code: &Code, files: &[FileRow], classes: Vec<Class>) -> Clones {
    let mut tables = Clones::default();
    for (index, class) in classes.iter().enumerate() {
        let (id, first) = (CloneClassId::new(index), tables.clone_members.len());
        tables.clone_classes.push(CloneClassRow {
            id,
            ty: class.pairs.iter().map(|(pair, _)| pair.ty).max().unwrap_or(CloneType::Exact),
            similarity: class.pairs.iter().map(|(pair, _)| pair.similarity).min().unwrap_or(100),
            members: class.members.len() as u32,
            repeated_tokens: class.repeated_tokens(code),
            is_abridged: class.is_abridged(),
        });
        let rows =
            class.members.iter().zip(first..).map(|(&it, index)| member(code, it, CloneMemberId::new(index), id));
        tables.clone_members.extend(rows);
        for (pair, sides) in &class.pairs {
            let [a, b] = [pair.a, pair.b].map(|side| &code.rows.statements[side.start as usize]);
            let [member_a, member_b] =
                sides.map(|side| CloneMemberId::new(first + class.members.partition_point(|&it| it < side)));
            tables.clone_pairs.push(ClonePairRow {
                file_a: files[a.file.index()].path.clone(),
                start_a: a.line,
                end_a: code.last_own_line(pair.a),
                file_b: files[b.file.index()].path.clone(),
                start_b: b.line,
                end_b: code.last_own_line(pair.b),
                ty: pair.ty,
                similarity: pair.similarity,
                class: id,
                member_a,
                member_b,
            });
        }
    }
    generic::add(code, &mut tables);
    tables
}

fn member(code: &Code, fragment: Fragment, id: CloneMemberId, class: CloneClassId) -> CloneMemberRow {
    let first = &code.rows.statements[fragment.start as usize];
    let function = code[fragment.start].function;
    let name = code.name_index(function).and_then(|index| code.wording_row(function).tokens().nth(index));
    let (end_line, end_column) = code.end_of(fragment);
    let kind = match fragment == code.tree(fragment.start) {
        _ if function == fragment.start => FragmentKind::Function,
        true => FragmentKind::Block,
        false => FragmentKind::Run,
    };
    CloneMemberRow {
        id,
        class,
        kind,
        function: name.map_or(Name::new_static("(anonymous)"), |(_, name)| Name::new(String::from_utf8_lossy(name))),
        file: first.file,
        line: first.line,
        column: first.column,
        end_line,
        end_column,
        tokens: code.size(fragment),
        first_statement: first.id,
        last_statement: StatementId::from_u32(fragment.end - 1),
    }
}
