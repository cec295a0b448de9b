use std::fmt::Write;

use crate::support::{Folder, assert_says, parse, try_parse};

/// A first line, and `count` more, each made from its number and the one before.
fn chained(first: &str, count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (1..=count).fold(format!("{first}\n"), |mut text, n| {
        writeln!(text, "{}", line(n, n - 1)).unwrap();
        text
    })
}

#[test]
fn mistakes_name_the_file_the_line_and_the_cause() {
    for (text, words) in [
        ("a: 1\nb: 2\n'a': 3", ["a.yaml:3", "`a` is repeated (first on line 1)"]),
        ("stages:\n- stage_id: 0\n- stage_id: 0", ["a.yaml:3", "stage_id 0 is repeated"]),
        ("stages:\n- devices: '0'", ["a.yaml:2", "no `stage_id`"]),
        ("stages:\n- stage_id: one", ["a.yaml:2", "whole number"]),
        ("a: 1\nstages: {stage_id: 0}", ["a.yaml:2", "must be a list"]),
        ("base_config: [a, b]", ["a.yaml:1", "path of one file"]),
        ("- a", ["a.yaml:1", "must be a mapping"]),
        ("a:\n\tb: 1", ["a.yaml:2", "tab"]),
        ("a: 1\nb: \u{1}", ["a.yaml:2", "control characters"]),
        ("a:\u{a0}1\nb: 2", ["a.yaml:2", "no-break spaces"]),
        ("```yaml\na: 1", ["a.yaml:1", "Markdown fence"]),
        ("a: 1\n---\nb: 1", ["a.yaml:2", "second document"]),
        ("a: {b: ${c}}", ["a.yaml:1", "put `${...}` in quotes"]),
        ("a: [!b, c]", ["a.yaml:1", "not valid YAML"]),
        ("a: \"b\\", ["a.yaml:2", "from line 1"]),
        ("a: !python x", ["a.yaml:1", "`!python`"]),
        ("a: &x [*x]", ["a.yaml:1", "*x needs an anchor"]),
        ("a: &x 1\nb: &x 2", ["a.yaml:2", "&x is on line 1 too"]),
        ("a: 1\nb: ${oc.env:STAGEFIT_UNSET}", ["a.yaml:2", "STAGEFIT_UNSET is not set"]),
        ("context: 1\nb: ${contxt}", ["a.yaml:2", "did you mean `context`"]),
        ("a: ${b}\nb: ${a}", ["a.yaml:1", "depends on itself"]),
        ("a: ${b", ["a.yaml:1", "`}` is missing"]),
        ("a: ${eval:1}", ["a.yaml:1", "no resolver `eval`"]),
    ] {
        assert_says(&try_parse(text).unwrap_err(), &words);
    }
}

#[test]
fn a_wrong_setting_fails_only_the_typed_view() {
    for (setting, expected) in [
        ("gpu_memory_utilization: 90", "a fraction"),
        ("max_num_seqs: many", "a whole number"),
        ("kv_cache_memory_bytes: 2GiB", "without a unit"),
        ("devices: [0, 1]", "\"0,1\""),
        ("enforce_eager: maybe", "true or false"),
    ] {
        let deploy = parse(&format!("stages:\n- stage_id: 0\n  {setting}"));
        assert_says(&deploy.stages().unwrap_err(), &["a.yaml:3", "of stage 0", expected]);
    }
}

#[test]
fn growth_and_depth_are_bounded() {
    for text in [
        chained("a0: &a0 [x]", 40, |n, last| format!("a{n}: &a{n} [*a{last}, *a{last}]")),
        chained("a0: &a0 {k: v}", 30, |n, last| {
            format!("a{n}: &a{n} {{<<: [*a{last}, *a{last}]}}")
        }),
        chained("a0: x", 40, |n, last| format!("a{n}: ${{a{last}}}${{a{last}}}")),
        chained("a0: [x]", 40, |n, last| format!("a{n}: ['${{a{last}}}', '${{a{last}}}']")),
    ] {
        assert_says(&try_parse(&text).unwrap_err(), &["a.yaml:", "expands to more than"]);
    }
    for text in [
        format!("a: {}", "[".repeat(100_000)),
        format!("a: {}", "${".repeat(100_000)),
        format!("a: ${{oc.create:{}", "[".repeat(100_000)),
        chained("a0: &a0 x", 100, |n, last| format!("a{n}: &a{n} [*a{last}]")),
        chained("a0: x", 100, |n, last| format!("a{n}: ['${{a{last}}}']")),
        chained("a1000: x", 1000, |n, last| format!("a{last}: ${{a{n}}}")),
    ] {
        assert_says(&try_parse(&text).unwrap_err(), &["a.yaml:", "levels deep"]);
    }
}

#[test]
fn a_broken_chain_is_named() {
    let folder = Folder::with(&[
        ("a.yaml", "base_config: sub/b.yaml"),
        ("sub/b.yaml", "dtype: half\nbase_config: ../a.yaml"),
        ("c.yaml", "base_config: gone.yaml"),
    ]);
    assert_says(&folder.try_load("a.yaml").unwrap_err(), &["b.yaml:2", "a.yaml -> ", "b.yaml -> "]);
    assert_says(&folder.try_load("c.yaml").unwrap_err(), &["c.yaml:1", "gone.yaml"]);
}
