//! Reading and replacing files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use stagefit_files::{Error, parse_json, read_text, write};
use stagefit_units::Bytes;

#[test]
fn an_endless_file_is_refused_at_the_limit() {
    assert!(matches!(
        read_text(Path::new("/dev/zero"), Bytes::kib(1)),
        Err(Error::TooLarge { .. })
    ));
}

#[test]
fn a_legacy_encoding_is_refused_with_its_line() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, b"a\ncaf\xe9\n").unwrap();
    assert!(matches!(read_text(file.path(), Bytes::kib(1)), Err(Error::NotText { line: 2, .. })));
}

#[test]
fn python_non_finite_numbers_are_null_outside_strings() {
    let value: serde_json::Value = parse_json(r#"["a \" NaN", NaN, -Infinity]"#).unwrap();
    assert_eq!(value, serde_json::json!(["a \" NaN", null, null]));
}

#[test]
fn replacing_keeps_the_mode_and_the_link() {
    let folder = tempfile::tempdir().unwrap();
    let (real, link) = (folder.path().join("real"), folder.path().join("link"));
    fs::write(&real, "old").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();

    write(&link, "new").unwrap();

    assert!(link.is_symlink());
    assert_eq!(fs::read_to_string(&real).unwrap(), "new");
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
