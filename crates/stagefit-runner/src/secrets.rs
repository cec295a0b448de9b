use std::ffi::{OsStr, OsString};

const HIDDEN: &str = "***";
const SECRET_WORDS: [&str; 8] =
    ["token", "key", "apikey", "secret", "password", "passwd", "pass", "credentials"];
/// Shorter values, such as `1` or `true`, would match ordinary text.
const SHORTEST_SECRET: usize = 8;

/// Keeps tokens and passwords out of results.
///
/// A variable or flag is secret when its name ends in a word such as `token`, `key` or `password`.
#[derive(Clone)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// The secrets in this process's environment and in `extra`.
    pub fn from_env(extra: &[(OsString, OsString)]) -> Self {
        let variables = std::env::vars_os().chain(extra.iter().cloned());
        let values = variables
            .filter(|(name, _)| is_secret(&name.to_string_lossy()))
            .filter_map(|(_, value)| value.into_string().ok());
        Self(values.filter(|value| value.len() >= SHORTEST_SECRET).collect())
    }

    /// `text` without the known secrets, and without the passwords of URLs.
    pub fn hide(&self, text: &str) -> String {
        let text = self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN));
        let mut pieces = text.split("://");
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |text, piece| match piece.split_once('@') {
            Some((user, host)) if !user.contains(['/', ' ']) => format!("{text}://{HIDDEN}@{host}"),
            _ => format!("{text}://{piece}"),
        })
    }

    /// A command line, also without the values of secret flags and `NAME=VALUE` words.
    pub fn hide_in_command(&self, command: &[impl AsRef<OsStr>]) -> Vec<String> {
        let mut follows_secret_flag = false;
        let mut hide_word = |word: &str| {
            let is_value = follows_secret_flag && !word.starts_with("--");
            follows_secret_flag = word.starts_with("--") && !word.contains('=') && is_secret(word);
            match word.split_once('=') {
                _ if is_value => HIDDEN.to_owned(),
                Some((name, _)) if is_secret(name) && !name.contains(' ') => {
                    format!("{name}={HIDDEN}")
                }
                _ => self.hide(word),
            }
        };
        command.iter().map(|word| hide_word(&word.as_ref().to_string_lossy())).collect()
    }
}

fn is_secret(name: &str) -> bool {
    let last_word = name.rsplit(['_', '-', '.']).next().unwrap_or(name);
    SECRET_WORDS.iter().any(|word| word.eq_ignore_ascii_case(last_word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_look_alikes_stay() {
        let secrets = Secrets::from_env(&[("HF_TOKEN".into(), "hf_abcdefgh".into())]);
        let command = "--api-key k1 --hf-token=k2 MY_SECRET=k3 x:hf_abcdefgh https://me:pw@host/a@b --max-tokens 9 --tokenizer t";
        let hidden = secrets.hide_in_command(&command.split(' ').collect::<Vec<_>>()).join(" ");
        assert_eq!(
            hidden,
            "--api-key *** --hf-token=*** MY_SECRET=*** x:*** https://***@host/a@b --max-tokens 9 --tokenizer t"
        );
    }
}
