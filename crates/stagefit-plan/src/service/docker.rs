//! The words of `docker run`, which Podman and nerdctl share.

use stagefit_units::Bytes;

/// The long options that take no value.
const SWITCHES: &str = "detach disable-content-trust env-host http-proxy init interactive \
    no-healthcheck no-hosts oom-kill-disable privileged publish-all quiet read-only replace rm rmi \
    sig-proxy tls-verify tty use-api-socket";
const SHORT_SWITCHES: &str = "diqtP";

pub(super) fn runs_container(words: &[String]) -> bool {
    words.iter().any(|word| matches!(word.as_str(), "docker" | "podman" | "nerdctl"))
}

/// Whether `word` ends Docker's own options. Those after it are the program's.
pub(super) fn is_image(word: &str, before: &[String]) -> bool {
    let Some(last) = before.last().filter(|_| runs_container(before)) else { return false };
    let names_engine = word.contains("vllm") || word.contains("llama.cpp");
    if names_engine && word.contains('/') && !word.contains('=') {
        return !matches!(last.as_str(), "-v" | "--volume" | "--name");
    }
    // A variable that the shell has not expanded may hold options.
    let is_operand = !word.starts_with(['-', '$']) && !takes_value(last);
    is_operand && before.iter().any(|word| word == "run")
}

fn takes_value(option: &str) -> bool {
    if let Some(name) = option.strip_prefix("--") {
        return !name.contains('=') && !SWITCHES.split(' ').any(|switch| switch == name);
    }
    // Switches may come first, as in `-itp 80:80`, and a value may be joined, as in `-p80:80`.
    let letters = option.strip_prefix('-').unwrap_or_default();
    letters.trim_start_matches(|letter| SHORT_SWITCHES.contains(letter)).len() == 1
}

/// `--gpus '"device=0,1"'`; any other form gives the container all that it asks for.
pub(super) fn cards(value: &str) -> Option<String> {
    value.trim_matches('"').strip_prefix("device=").map(str::to_owned)
}

/// Docker's `512m` and `2gb` are in powers of 1024.
pub(super) fn size(text: &str) -> Option<Bytes> {
    let text = text.to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = "bkmgt".find(unit.chars().next().unwrap_or('b'))?;
    Some(Bytes(1 << (10 * power)).scale(number.trim().parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::is_image;

    #[test]
    fn the_image_is_the_first_word_that_is_no_option_or_value() {
        for line in [
            "docker run IMAGE python -m piper",
            "sudo docker run --rm -it -m 2g --name tts IMAGE -m voice.onnx",
            "podman run -dp 80:80 --ipc=host IMAGE",
            "docker run $FLAGS -p80:80 IMAGE",
        ] {
            let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
            let image = (0..words.len()).find(|&index| is_image(&words[index], &words[..index]));
            assert_eq!(image.map(|index| words[index].as_str()), Some("IMAGE"), "{line}");
        }
    }
}
