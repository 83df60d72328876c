//! Runs the user's compiler: to preprocess, and to ask whether it accepts a unit.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, thread};

use pefacts_ir::{Diagnostic, Failure, Position, SourceMap, Span};

use super::{Job, embed, unreadable};
use crate::origin::Sources;

/// Token offsets are 32 bits wide.
const MAX_OUTPUT: u64 = 1 << 31;

/// The first error that the compiler printed.
pub(crate) struct Complaint {
    pub message: String,
    /// The file as the compiler names it. A column of 0 is unknown.
    pub place: Option<(String, Position)>,
}

/// What the compiler is to read.
enum Source<'a> {
    Own,
    Text(&'a [u8]),
}

impl Job {
    /// The unit's preprocessed text, with line markers and the definitions of its macros.
    pub fn preprocess(&self, sources: &Sources) -> Result<Vec<u8>, Failure> {
        embed::spell_out(self.compiler_output(sources)?).map_err(|error| {
            Diagnostic::error(format!("cannot read an `#embed` in `{}`: {error}", self.file.display())).into()
        })
    }

    fn compiler_output(&self, sources: &Sources) -> Result<Vec<u8>, Failure> {
        let refuse = |complaint: Complaint| complaint.into_failure(self, sources);
        if !self.is_preprocessed() {
            return self.run(&["-E", "-dD", "-x", "c"], Source::Own)?.map_err(refuse);
        }
        let mut text = self.run(&["-E", "-dM", "-x", "c"], Source::Text(b""))?.map_err(refuse)?;
        let own = fs::read(self.path()).map_err(|error| unreadable(&self.file, &error))?;
        let own = own.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&own);
        if !matches!(own, [b'#', b' ', b'0'..=b'9', ..]) {
            text.extend_from_slice(line_marker(&self.file.to_string_lossy()).as_bytes());
        }
        text.extend_from_slice(own);
        text.push(b'\n');
        Ok(text)
    }

    /// Expands `text` under the macros that are defined at the end of `preprocessed`.
    pub fn preprocess_after(&self, preprocessed: &[u8], text: &str) -> Result<Result<Vec<u8>, Complaint>, Diagnostic> {
        let defines = |line: &&[u8]| line.starts_with(b"#define ") || line.starts_with(b"#undef ");
        let mut input =
            preprocessed.split_inclusive(|&byte| byte == b'\n').filter(defines).collect::<Vec<_>>().concat();
        input.extend_from_slice(text.as_bytes());
        let bare = Job {
            flags: self.flags.iter().filter(|flag| flag.starts_with("-std=")).cloned().collect(),
            ..self.clone()
        };
        bare.run(&["-E", "-undef", "-nostdinc", "-x", "c"], Source::Text(&input))
    }

    /// Why the compiler rejects the unit, if it does.
    pub fn complaint(&self) -> Result<Option<Complaint>, Diagnostic> {
        let language = if self.is_preprocessed() { "cpp-output" } else { "c" };
        Ok(self.run(&["-fsyntax-only", "-x", language], Source::Own)?.err())
    }

    fn run(&self, arguments: &[&str], source: Source) -> Result<Result<Vec<u8>, Complaint>, Diagnostic> {
        let mut command = Command::new(&self.compiler[0]);
        command.args(&self.compiler[1..]).args(&self.flags).arg("-w").args(arguments).current_dir(&self.directory);
        let looks_like_flag = matches!(self.file.as_os_str().as_encoded_bytes(), [b'-' | b'@', ..]);
        let (file, input) = match source {
            Source::Text(text) => ("-".into(), text),
            Source::Own if looks_like_flag => (Path::new(".").join(&self.file), &[][..]),
            Source::Own => (self.file.clone(), &[][..]),
        };
        command.arg(file);
        // The first keeps the messages in English; the others would make the preprocessor write a file.
        command.env("LC_ALL", "C").env_remove("DEPENDENCIES_OUTPUT").env_remove("SUNPRO_DEPENDENCIES");
        let (succeeded, output, errors) = communicate(command, input).map_err(|error| {
            Diagnostic::error(format!("cannot run the C compiler `{}`: {error}", self.compiler[0]))
                .help("install a C compiler, or name one with `--cc` or `$CC`")
        })?;
        if output.len() as u64 == MAX_OUTPUT {
            return Err(Diagnostic::error(format!("`{}` is over 2 GiB after preprocessing", self.file.display())));
        }
        Ok(if succeeded { Ok(output) } else { Err(Complaint::first_in(&String::from_utf8_lossy(&errors), self)) })
    }
}

/// Whether the command succeeded, its output and its errors.
fn communicate(mut command: Command, input: &[u8]) -> io::Result<(bool, Vec<u8>, Vec<u8>)> {
    let (mut output_pipe, output_end) = io::pipe()?;
    let (mut error_pipe, error_end) = io::pipe()?;
    let mut child = command.stdin(Stdio::piped()).stdout(output_end).stderr(error_end).spawn()?;
    drop(command);
    let input_pipe = child.stdin.take();
    let (mut output, mut errors) = (Vec::with_capacity(1 << 18), Vec::new());
    thread::scope(|scope| {
        // A compiler that stops early closes its input, and says why on the other pipe.
        if let Some(mut pipe) = input_pipe.filter(|_| !input.is_empty()) {
            scope.spawn(move || pipe.write_all(input));
        }
        scope.spawn(|| error_pipe.read_to_end(&mut errors));
        let result = output_pipe.by_ref().take(MAX_OUTPUT).read_to_end(&mut output);
        drop(output_pipe);
        result
    })?;
    Ok((child.wait()?.success(), output, errors))
}

/// The directive that makes what follows line 1 of `file`.
pub(crate) fn line_marker(file: &str) -> String {
    format!("# 1 \"{}\"\n", file.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

impl Complaint {
    fn first_in(errors: &str, job: &Job) -> Complaint {
        let found =
            errors.lines().find_map(|line| line.split_once(": fatal error: ").or_else(|| line.split_once(": error: ")));
        let (place, message) = found.unwrap_or(("", errors.lines().next().unwrap_or("it did not say why")));
        let last_number = |text: &'_ str| {
            let (rest, number) = text.rsplit_once(':')?;
            Some((rest.to_owned(), number.parse::<u32>().ok()?))
        };
        let place = last_number(place).map(|(rest, last)| match last_number(&rest) {
            Some((file, line)) => (file, Position { line, column: last }),
            None => (rest, Position { line: last, column: 0 }),
        });
        let message = match place {
            Some(_) => message.to_owned(),
            None => format!("`{}` failed on `{}`: {message}", job.compiler.join(" "), job.file.display()),
        };
        Complaint { message, place }
    }

    pub fn into_failure(self, job: &Job, sources: &Sources) -> Failure {
        let missing =
            self.message.strip_suffix(": No such file or directory").or(self.message.strip_suffix(" file not found"));
        let missing = missing.filter(|_| self.place.is_some()).map(|header| header.trim_matches('\''));
        let diagnostic = match missing {
            Some(header) => Diagnostic::error(format!("cannot find the header `{header}`"))
                .help("name its folder after `--`, as in `-- -Iinclude`"),
            None => Diagnostic::error(&self.message),
        };
        let Some((name, position)) = self.place else { return diagnostic.into() };
        let Some(original) = sources.open(job, name.as_bytes()) else {
            return Diagnostic { message: format!("{name}:{}: {}", position.line, diagnostic.message), ..diagnostic }
                .into();
        };
        let (start, end) = original.token_at(position, !job.compiler[0].contains("clang"));
        let mut files = SourceMap::new();
        let file = files.push(original.source_file(false));
        diagnostic.at(Span { file, start, end }).into_failure(files)
    }
}
