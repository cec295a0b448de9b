//! The command line of a recording.

use std::ffi::OsString;
use std::path::Path;

use crate::Error;

/// The user's script, and what runs it.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Launch {
    python: String,
    pub(super) is_module: bool,
    /// The script or module, then its arguments.
    pub(super) argv: Vec<String>,
}

impl Launch {
    /// Reads `[PYTHON] SCRIPT ARGS...` or `[PYTHON] -m MODULE ARGS...`.
    pub(super) fn parse(words: &[String]) -> Result<Self, Error> {
        let (python, words) = match words {
            [first, rest @ ..] if is_interpreter(first) => (first.clone(), rest),
            _ => ("python3".to_owned(), words),
        };
        let (is_module, argv) = match words {
            [flag, rest @ ..] if flag == "-m" => (true, rest),
            _ => (false, words),
        };
        match argv.first() {
            Some(script) if is_module || Path::new(script).is_file() => {
                Ok(Self { python, is_module, argv: argv.to_vec() })
            }
            Some(script) => Err(Error::Refused(format!(
                "there is no script `{script}`; after `--`, give a Python file or `-m MODULE`"
            ))),
            None => Err(Error::Refused("after `--`, give a Python file or `-m MODULE`".to_owned())),
        }
    }

    pub(super) fn without_tracy(&self, launcher: &Path) -> Vec<OsString> {
        vec![OsString::from(&self.python), launcher.into()]
    }

    pub(super) fn under_tracy(
        &self,
        launcher: &Path,
        output: &Path,
        op_support_count: u32,
    ) -> Result<Vec<OsString>, Error> {
        let python = stagefit_runner::find_program(self.python.as_ref(), None, None)?;
        survives_a_shell(&python, "the interpreter")?;
        survives_a_shell(launcher, "TMPDIR")?;
        survives_a_shell(output, "the output folder")?;
        let count = op_support_count.to_string();
        let options =
            ["-m", "tracy", "-r", "-p", "-v", "--no-web-server", "--op-support-count", &count];
        let mut command = vec![OsString::from(&self.python)];
        command.extend(options.map(OsString::from));
        command.extend(["-o".into(), output.into(), launcher.into()]);
        // The launcher has these from the plan. Here they tell `ps` and Tracy's log what is running.
        let quoted = self.argv.iter().filter_map(|word| shlex::try_quote(word).ok());
        command.extend(quoted.map(|word| OsString::from(&*word)));
        Ok(command)
    }
}

fn is_interpreter(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or(word);
    name.strip_prefix("python")
        .is_some_and(|rest| rest.chars().all(|c| c.is_ascii_digit() || c == '.'))
}

/// Tracy puts these paths into shell commands without quotes, `rm -rf` among them.
fn survives_a_shell(path: &Path, role: &str) -> Result<(), Error> {
    match path
        .to_string_lossy()
        .chars()
        .find(|&c| !c.is_alphanumeric() && !"/._-+@,=:%".contains(c))
    {
        None => Ok(()),
        Some(c) => Err(Error::invalid(
            path,
            format!("Tracy hands {role} to a shell unquoted; choose a path without {c:?}"),
        )),
    }
}
