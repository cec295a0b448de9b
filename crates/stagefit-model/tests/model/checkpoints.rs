use serde_json::json;
use stagefit_model::{Checkpoint, Locations};

use crate::support::{Folder, assert_says, framed, header, names};

fn one(name: &str) -> Vec<u8> {
    header(&[(name, "BF16", &[4, 4])])
}

fn index(shards: &[&str]) -> String {
    let map: serde_json::Value = shards.iter().map(|&shard| (shard, shard)).collect();
    json!({"weight_map": map}).to_string()
}

#[test]
fn an_index_chooses_the_shards_and_a_second_copy_is_not_counted() {
    let folder = Folder::new();
    folder.write("model.safetensors.index.json", index(&["a.safetensors", "b.safetensors"]));
    folder.write("a.safetensors", one("a")).write("b.safetensors", one("b"));
    folder.write("consolidated.safetensors", one("copy"));
    assert_eq!(names(&folder.open().unwrap(), ""), ["a", "b"]);
}

#[test]
fn a_sub_folder_has_its_own_weights() {
    let folder = Folder::new();
    let checkpoint = folder.write("codec/model.safetensors", one("decoder")).open().unwrap();
    assert_eq!(names(&checkpoint, "codec"), ["decoder"]);
    assert_eq!(checkpoint.tensors("").unwrap(), None);
}

#[test]
fn a_diffusers_model_is_all_of_its_components() {
    let folder = Folder::new();
    let components = json!({"_diffusers_version": "1", "vae": ["d", "V"], "text": ["t", "T"]});
    folder.write("config.json", components.to_string()).write("text/model.safetensors", one("t"));
    folder.write("vae/diffusion_pytorch_model.safetensors", one("v"));
    assert_eq!(names(&folder.open().unwrap(), ""), ["t", "v"]);
}

#[test]
fn a_header_longer_than_the_first_read_is_read_whole() {
    let (folder, name) = (Folder::new(), "n".repeat(100_000));
    assert_eq!(names(&folder.write("model.safetensors", one(&name)).open().unwrap(), ""), [name]);
}

#[test]
fn a_damaged_checkpoint_names_the_file_and_the_cause() {
    let backwards = r#"{"a": {"dtype": "BF16", "shape": [2], "data_offsets": [4, 0]}}"#;
    let (whole, listing) = ("model.safetensors", "model.safetensors.index.json");
    for (file, contents, words) in [
        (whole, Vec::new(), "model.safetensors is corrupt: it ends inside its header"),
        (whole, one("a")[..20].to_vec(), "it ends inside its header"),
        (whole, framed("not json"), "its header does not parse"),
        (whole, framed(backwards), "its header does not parse"),
        (whole, u64::MAX.to_le_bytes().to_vec(), "over the limit"),
        (whole, b"version https://git-lfs.github.com/spec/v1".to_vec(), "git lfs pull"),
        (listing, index(&["gone.safetensors"]).into(), "gone.safetensors is missing"),
        (listing, index(&["../x.safetensors"]).into(), "is not in its folder"),
        ("m-00001-of-00002.safetensors", one("a"), "m-00002-of-00002.safetensors is missing"),
    ] {
        let folder = Folder::new();
        assert_says(&folder.write(file, contents).open().unwrap().tensors("").unwrap_err(), words);
    }
}

#[test]
fn a_config_is_read_as_editors_and_python_save_it() {
    let folder = Folder::new();
    folder.write("config.json", "\u{feff}{\"tied\": true,\r\n\"limit\": Infinity}");
    assert_eq!(folder.open().unwrap().config().flag("tied"), Some(true));
    assert_says(&folder.write("config.json", "{\n,").open().unwrap_err(), "line 2");
}

#[test]
fn the_cache_is_searched_by_revision() {
    let cache = Folder::new();
    cache.write("models--org--tiny/refs/main", "abc\n");
    for commit in ["abc", "old"] {
        let snapshot = format!("models--org--tiny/snapshots/{commit}");
        cache.write(&format!("{snapshot}/config.json"), "{}");
        cache.write(&format!("{snapshot}/model.safetensors"), one(commit));
    }
    let open = |name| Checkpoint::open(name, &Locations::offline(cache.path()));
    assert_eq!(names(&open("org/tiny").unwrap(), ""), ["abc"]);
    assert_eq!(names(&open("org/tiny@old").unwrap(), ""), ["old"]);
    assert_says(&open("org/other").unwrap_err(), "HF_HUB_OFFLINE is set");
    assert_says(&open("./no/such/folder").unwrap_err(), "neither a folder nor a model name");
}
