//! A change as a unified diff, which `patch -p0` applies.

use std::path::Path;

use imara_diff::{Algorithm, Diff, Hunk, InternedInput, Token};

use crate::Change;

const CONTEXT: u32 = 3;

impl Change {
    pub fn diff(&self) -> Vec<u8> {
        let mut input = InternedInput::default();
        input.update_before(self.before.split_inclusive(|&byte| byte == b'\n'));
        input.update_after(self.after.split_inclusive(|&byte| byte == b'\n'));
        let hunks: Vec<Hunk> = Diff::compute(Algorithm::Myers, &input).hunks().collect();

        let name = quoted(&self.name_for_patch());
        let mut out = format!("--- {name}\n+++ {name}\n").into_bytes();
        let lines = |out: &mut Vec<u8>, sign: u8, side: &[Token], start: u32, end: u32| {
            for &line in &side[start as usize..end as usize] {
                let line: &[u8] = input.interner[line];
                out.push(sign);
                out.extend_from_slice(line);
                if !line.ends_with(b"\n") {
                    out.extend_from_slice(b"\n\\ No newline at end of file\n");
                }
            }
        };
        for group in hunks.chunk_by(|one, next| next.before.start - one.before.end <= 2 * CONTEXT) {
            let (first, last) = (&group[0], &group[group.len() - 1]);
            let (lead, trail) =
                (first.before.start.min(CONTEXT), (input.before.len() as u32 - last.before.end).min(CONTEXT));
            let extent = |start: u32, end: u32| {
                let count = end - start + lead + trail;
                format!("{},{count}", start - lead + u32::from(count > 0))
            };
            let (old, new) = (extent(first.before.start, last.before.end), extent(first.after.start, last.after.end));
            out.extend_from_slice(format!("@@ -{old} +{new} @@\n").as_bytes());
            let mut position = first.before.start - lead;
            for hunk in group {
                lines(&mut out, b' ', &input.before, position, hunk.before.start);
                lines(&mut out, b'-', &input.before, hunk.before.start, hunk.before.end);
                lines(&mut out, b'+', &input.after, hunk.after.start, hunk.after.end);
                position = hunk.before.end;
            }
            lines(&mut out, b' ', &input.before, position, position + trail);
        }
        out
    }

    /// `patch` refuses a symbolic link, so that is named by its target.
    fn name_for_patch(&self) -> String {
        if !Path::new(&self.name).is_symlink() {
            return self.name.clone();
        }
        let here = std::env::current_dir().unwrap_or_default();
        self.path.strip_prefix(here).unwrap_or(&self.path).display().to_string()
    }
}

/// In the notation of C, if `patch` would otherwise read the name as shorter than it is.
fn quoted(name: &str) -> String {
    if !name.contains(|it: char| it.is_whitespace() || it.is_control() || it == '"') {
        return name.to_owned();
    }
    let escaped = |it: char| match it {
        '"' | '\\' => format!("\\{it}"),
        _ if it.is_ascii_control() => format!("\\{:03o}", it as u32),
        _ => it.to_string(),
    };
    format!("\"{}\"", name.chars().map(escaped).collect::<String>())
}
