//! The files as the user wrote them, each read and scanned once for all units.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use pefacts_ir::{Position, SourceFile};
use rustc_hash::FxHashMap;

use crate::input::{Job, canonical};
use crate::lex::stream::Stream;
use crate::lex::{Lexeme, Scanner};

/// A token of an original file, and the line that it starts on.
#[derive(Clone, Copy)]
pub(crate) struct Written {
    pub lexeme: Lexeme,
    pub line: u32,
}

pub(crate) struct Original {
    /// The name that users see, which also identifies the file.
    pub path: String,
    pub text: Vec<u8>,
    line_starts: Vec<u32>,
    tokens: Vec<Written>,
}

impl Original {
    pub fn new(path: String, mut text: Vec<u8>) -> Original {
        if text.starts_with("\u{FEFF}".as_bytes()) {
            text.drain(.."\u{FEFF}".len());
        }
        // Compilers take a carriage return alone for the end of a line too.
        for at in memchr::memchr_iter(b'\r', &text).filter(|at| text.get(at + 1) != Some(&b'\n')).collect::<Vec<_>>() {
            text[at] = b'\n';
        }
        let line_ends = memchr::memchr_iter(b'\n', &text).map(|at| at as u32 + 1);
        let line_starts: Vec<u32> = std::iter::once(0).chain(line_ends).collect();
        let mut line = 1;
        let tokens = Scanner::new(&text).map(|lexeme| {
            line += line_starts[line..].iter().take_while(|&&start| start <= lexeme.start).count();
            Written { lexeme, line: line as u32 }
        });
        Original { path, tokens: tokens.collect(), line_starts, text }
    }

    /// Stands in for a file that line markers name but that is not there, with the lines that the unit has of it.
    pub fn reconstruct(stream: &Stream, file: u32) -> Original {
        const MAX_LINE: u32 = 1 << 24;
        let (mut text, mut current) = (Vec::new(), 1);
        for (index, line) in stream.lines.iter().enumerate().filter(|(_, line)| line.file == file) {
            if (current..MAX_LINE).contains(&line.number) {
                text.resize(text.len() + (line.number - current) as usize, b'\n');
                current = line.number;
                let last = stream.lines.get(index + 1).map_or(stream.end(), |next| next.first_token) - 1;
                text.extend_from_slice(&stream.text[stream.line_start(line.first_token)..stream[last].end as usize]);
            }
        }
        Original::new(String::from_utf8_lossy(&stream.files[file as usize].name).into_owned(), text)
    }

    pub fn source_file(&self, is_system_header: bool) -> SourceFile {
        SourceFile { path: self.path.clone(), is_system_header, text: self.text.clone() }
    }

    /// The tokens from the start of that line to the end of the file.
    pub fn tokens_from(&self, line: u32) -> &[Written] {
        &self.tokens[self.tokens.partition_point(|token| token.line < line)..]
    }

    pub fn extent(&self, token: Written) -> (Position, Position) {
        let position =
            |line: u32, offset: u32| Position { line, column: offset - self.line_starts[line as usize - 1] + 1 };
        let spliced =
            self.line_starts[token.line as usize..].iter().take_while(|&&start| start < token.lexeme.end).count();
        (position(token.line, token.lexeme.start), position(token.line + spliced as u32, token.lexeme.end))
    }

    /// The token that a compiler's message points at. GCC counts columns as a terminal shows them.
    pub fn token_at(&self, position: Position, counts_cells: bool) -> (Position, Position) {
        let Some(&line_start) = self.line_starts.get((position.line as usize).wrapping_sub(1)) else {
            return (position, position);
        };
        let line = self.text[line_start as usize..].split(|&byte| byte == b'\n').next().unwrap_or_default();
        let mut column = 0;
        let before = line.iter().take_while(|&&byte| {
            column += match byte {
                b'\t' if counts_cells => 8 - column % 8,
                0x80..0xC0 if counts_cells => 0,
                _ => 1,
            };
            column < position.column
        });
        let offset = before.count();
        let token = Scanner::within_line(line, offset..line.len()).next();
        let (start, end) = token.map_or((offset as u32, offset as u32), |token| (token.start, token.end));
        (Position { column: start + 1, ..position }, Position { column: end + 1, ..position })
    }
}

type Entry = Arc<OnceLock<Option<Arc<Original>>>>;

pub(crate) struct Sources {
    base: PathBuf,
    /// How the user spelled each file that they named, by its canonical path.
    spellings: FxHashMap<PathBuf, PathBuf>,
    /// By canonical path, and by each other path that led there.
    files: Mutex<FxHashMap<PathBuf, Entry>>,
}

impl Sources {
    pub fn new(base: &Path, named: &[PathBuf]) -> Sources {
        let spellings = named.iter().rev().map(|path| (canonical(path), path.clone())).collect();
        Sources { base: canonical(base), spellings, files: Mutex::default() }
    }

    fn entry(&self, path: &Path) -> Entry {
        Arc::clone(self.files.lock().unwrap_or_else(PoisonError::into_inner).entry(path.to_owned()).or_default())
    }

    /// The file that the compiler of `job` calls `name`.
    pub fn open(&self, job: &Job, name: &[u8]) -> Option<Arc<Original>> {
        let path = job.directory.join(OsStr::from_bytes(name));
        let entry = self.entry(&path);
        if let Some(known) = entry.get() {
            return known.clone();
        }
        let real = canonical(&path);
        let original = self.entry(&real).get_or_init(|| self.read(&real)).clone();
        entry.get_or_init(|| original).clone()
    }

    fn read(&self, path: &Path) -> Option<Arc<Original>> {
        fs::metadata(path).ok().filter(|metadata| metadata.is_file() && metadata.len() < u32::MAX.into())?;
        Some(Arc::new(Original::new(self.name(path), fs::read(path).ok()?)))
    }

    /// What users see for a canonical path: as they named it or its folder, or else relative to the base.
    pub fn name(&self, path: &Path) -> String {
        let spelled = path.ancestors().find_map(|ancestor| {
            let (spelling, rest) = (self.spellings.get(ancestor)?, path.strip_prefix(ancestor).ok()?);
            Some(if rest.as_os_str().is_empty() { spelling.clone() } else { spelling.join(rest) })
        });
        let shown = spelled.as_deref().unwrap_or_else(|| path.strip_prefix(&self.base).unwrap_or(path));
        shown.strip_prefix(".").unwrap_or(shown).to_string_lossy().into_owned()
    }
}
