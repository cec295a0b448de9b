use serde_json::{Value as Json, json};

use crate::support::{json, parse};

#[track_caller]
fn assert_reads(context: &str, cases: &[(&str, Json)]) {
    for (written, value) in cases {
        let deploy = parse(&format!("{context}k: {written}\n"));
        assert_eq!(json(&deploy)["k"], *value, "{written}");
        assert_eq!(parse(&deploy.to_yaml()).document(), deploy.document(), "{written}");
    }
}

#[test]
fn scalars_follow_omegaconf() {
    assert_reads(
        "",
        &[
            ("yes", json!(true)),
            ("Off", json!(false)),
            ("oN", json!("oN")),
            ("n", json!("n")),
            ("'no'", json!("no")),
            ("~", json!(null)),
            ("1_000", json!(1000)),
            ("017", json!(15)),
            ("089", json!("089")),
            ("0o17", json!("0o17")),
            ("-0x1F", json!(-31)),
            ("0b101", json!(5)),
            ("1:30", json!(90)),
            ("1:30.5", json!(90.5)),
            ("1e-5", json!(1e-5)),
            ("1.5e3", json!(1500.0)),
            (".25", json!(0.25)),
            ("-.25", json!("-.25")),
            (".5e3", json!(".5e3")),
            ("0,1", json!("0,1")),
            ("2024-01-01", json!("2024-01-01")),
            ("!!str 5", json!("5")),
            ("!!float 5", json!(5.0)),
        ],
    );
}

#[test]
fn written_yaml_is_safe_for_pyyaml() {
    let deploy = parse("a: 1e-5\nb: 'off'\nc: 2024-01-01\n'on': '1e3'\n0: 1e22\n");
    let expected = "a: 1.0e-05\nb: \"off\"\nc: \"2024-01-01\"\n\"on\": \"1e3\"\n0: 1.0e+22\n";
    assert_eq!(deploy.to_yaml(), expected);
}

#[test]
fn interpolation_follows_omegaconf() {
    assert_reads(
        "n: 4\nname: c\nb: {c: 2.5, d: [x, {e: true}], f: '${..n}', g: '${.c}'}\nr: ${b}\n",
        &[
            ("${n}", json!(4)),
            ("${n}${n}", json!("44")),
            ("${b.f}", json!(4)),
            ("${r.g}", json!(2.5)),
            ("${b.${name}}", json!(2.5)),
            ("is ${b.d[1].e}", json!("is True")),
            ("${b.d}", json!(["x", {"e": true}])),
            (r"\${n}", json!("${n}")),
            (r"\\${n}", json!(r"\4")),
            ("${oc.env:TOKEN}", json!("s3cret")),
            ("${oc.env:STAGEFIT_UNSET,0.30}", json!("0.3")),
            ("${oc.env:STAGEFIT_UNSET,null}", json!(null)),
            ("${oc.env:STAGEFIT_UNSET,'0,1'}", json!("0,1")),
            ("${oc.env:STAGEFIT_UNSET, http://h:80/${name} }", json!("http://h:80/c")),
            ("${oc.decode:${oc.env:STAGEFIT_UNSET,8}}", json!(8)),
            ("${oc.select:absent,[1, a]}", json!([1, "a"])),
            ("${oc.dict.keys:b}", json!(["c", "d", "f", "g"])),
        ],
    );
}

#[test]
fn merge_keys_chain_and_the_first_source_wins() {
    let text = "a: &a {p: 1, q: 1}\nb: &b {<<: *a, q: 2, r: 2}\nc: {r: 3, <<: [*b, *a]}\n";
    assert_eq!(json(&parse(text))["c"].to_string(), r#"{"p":1,"q":2,"r":3}"#);
}

#[test]
fn what_libyaml_tolerates_is_read() {
    assert_eq!(json(&parse("a:\n  b: [1,\n  2]#c\n")), json!({"a": {"b": [1, 2]}}));
    assert_eq!(json(&parse("a: |\n  x")), json!({"a": "x"}));
    assert_eq!(json(&parse("a: [hey!, you] # so!, yes\n")), json!({"a": ["hey!", "you"]}));
    assert_eq!(json(&parse("# nothing\n")), json!({}));
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let text = "a: |\n  x\n  y\nb: [1, é]\n";
    let saved = parse(&format!("\u{feff}{}", text.replace('\n', "\r\n")));
    assert_eq!(saved.document(), parse(text).document());
    assert_eq!(saved.get("b").unwrap().origin().unwrap().line, 4);
}
