//! Bad input is refused before the program runs.

use crate::support::Scratch;

#[track_caller]
fn refuses(scratch: &Scratch, flags: &str, words: &[&str]) {
    scratch.run(&format!("profile {flags} -- touch ran"), 2).complains_of(words);
    assert!(!scratch.path("ran").exists() && !scratch.path("logs").exists());
}

#[test]
fn bad_flags() {
    let scratch = Scratch::new();
    refuses(&scratch, "--hook work:step", &["module:Qual.name=stage"]);
    refuses(&scratch, "--hook work.step=step", &["colon"]);
    refuses(&scratch, "--hook work:step=step --root stap", &["`stap`", "did you mean `step`"]);
    refuses(&scratch, "--preset qwen", &["qwen2.5-omni"]);
    refuses(&scratch, "--gpu-id 3", &["no GPU 3", "NVML"]);
    refuses(&scratch, "--gpu-id -1", &["--gpu-id"]);
    for period in ["0", "-1", "nan"] {
        refuses(&scratch, &format!("--gpu-sample-seconds {period}"), &["positive"]);
    }
}

#[test]
fn bad_hooks_files() {
    let scratch = Scratch::new();
    for (text, words) in [
        ("", &["no hooks"][..]),
        ("- a:b=c", &["a mapping"]),
        ("schema: 2\nnew_key: 1", &["newer stagefit"]),
        ("hooks:\n  - a:b=c\n  - a.b=c", &["line 3", "colon"]),
        ("hooks:\n  - target: a:b\n    stge: c", &["line 3", "`stge`", "`stage`"]),
        ("hooks:\n  - target: a:b", &["line 2", "needs a `stage`"]),
        ("hooks: [{target: 'a:b', signpost: 'a: b'}]", &["Tracy would cut"]),
        ("hooks: ['a:b=c']\nthroughput: {stage: c, unit: x, count: len(x)}", &["`result`"]),
    ] {
        scratch.write("hooks.yaml", text);
        refuses(&scratch, "--hooks hooks.yaml", &[&["hooks.yaml"], words].concat());
    }
}
