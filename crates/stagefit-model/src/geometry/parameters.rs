//! Parameter counts from a config, for when no header can be read.

use serde_json::Value;

use super::{Attention, Geometry, Layer};
use crate::Config;

/// Counts are floats, since they are estimates and a hostile config could overflow integers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Parameters {
    /// The matrices of all layers.
    pub(crate) layers: f64,
    /// The part of `layers` that a quantised checkpoint packs, and the bits that each then takes.
    pub(crate) packed: Option<(f64, f64)>,
    /// One table of the vocabulary.
    pub(crate) embedding: f64,
    pub(crate) tied: bool,
    pub(crate) encoders: f64,
    /// The key and value projections of all layers, which ranks copy when there are too few heads.
    pub(crate) key_value: f64,
}

pub(super) fn count(geometry: &Geometry, text: &Config, encoders: &[Config]) -> Parameters {
    let hidden = geometry.hidden_size as f64;
    let attending = geometry.layers.iter().filter(|layer| layer.attends()).count() as f64;
    let recurrent = geometry.layers.iter().filter(|&&layer| layer == Layer::State).count() as f64;
    let (attention, key_value) = attention(geometry, text);
    let (dense, routed) = mlps(geometry, text);
    // A recurrent mixer expands by two: projections in for input and gate, and one out.
    let layers = attending * attention + recurrent * 6.0 * hidden * hidden + dense + routed;
    let experts_only = geometry.quantization.as_deref() == Some("mxfp4");
    Parameters {
        layers,
        packed: packed_bits(text).map(|bits| (if experts_only { routed } else { layers }, bits)),
        embedding: geometry.vocab_size as f64 * hidden,
        tied: text.flag("tie_word_embeddings") == Some(true),
        encoders: encoders.iter().filter_map(encoder).sum(),
        key_value: attending * key_value,
    }
}

/// One layer's attention, and the part of it that makes keys and values.
fn attention(geometry: &Geometry, text: &Config) -> (f64, f64) {
    let size = |key| text.count(&[key]).unwrap_or(0) as f64;
    let (hidden, heads) = (geometry.hidden_size as f64, geometry.heads as f64);
    match geometry.attention {
        Attention::Grouped { kv_heads, head_size } => {
            let key_value = 2.0 * hidden * kv_heads as f64 * head_size as f64;
            (2.0 * hidden * heads * head_size as f64 + key_value, key_value)
        }
        Attention::Latent { width, expanded_head_size } => {
            let queries = heads * (size("qk_nope_head_dim") + size("qk_rope_head_dim"));
            let query = match size("q_lora_rank") {
                0.0 => hidden * queries,
                rank => rank * (hidden + queries),
            };
            let expansion = size("kv_lora_rank") * heads * expanded_head_size as f64;
            (query + hidden * width as f64 + expansion + heads * size("v_head_dim") * hidden, 0.0)
        }
    }
}

/// The dense MLPs and shared experts of all layers, and their routed experts.
fn mlps(geometry: &Geometry, text: &Config) -> (f64, f64) {
    let size = |keys: &[&str]| text.count(keys).unwrap_or(0) as f64;
    let matrices = if text.flag("gated_mlp") == Some(false) { 2.0 } else { 3.0 };
    let mlp = |width: f64| matrices * geometry.hidden_size as f64 * width;
    // In a lettered pattern an MLP is a layer of its own.
    let layers = text.text("hybrid_override_pattern").map_or(geometry.layers.len(), |pattern| {
        pattern.chars().filter(|letter| !"M*".contains(*letter)).count()
    }) as f64;
    let Some(experts) = geometry.experts else {
        return (layers * mlp(geometry.mlp_width as f64), 0.0);
    };
    let every = size(&["interleave_moe_layer_step", "decoder_sparse_step", "expert_layer_period"]);
    let sparse = (layers - size(&["first_k_dense_replace"])).max(0.0) / every.max(1.0);
    let shared = size(&["shared_expert_intermediate_size"])
        + size(&["n_shared_experts"]) * experts.width as f64;
    let dense = (layers - sparse) * mlp(geometry.mlp_width as f64) + sparse * mlp(shared);
    (dense, sparse * experts.count as f64 * mlp(experts.width as f64))
}

fn encoder(config: &Config) -> Option<f64> {
    let hidden = config.count(&["embed_dim", "hidden_size", "d_model"])?;
    let width = config.count(&["intermediate_size", "encoder_ffn_dim"]).unwrap_or(4 * hidden);
    let layers = config.count(&["num_hidden_layers", "depth", "encoder_layers"])?;
    Some(layers as f64 * hidden as f64 * (4 * hidden + 2 * width) as f64)
}

fn packed_bits(text: &Config) -> Option<f64> {
    let scheme = text.get("quantization_config")?;
    let grouped =
        || scheme["config_groups"].as_object()?.values().next()?["weights"].get("num_bits");
    let stated = scheme.get("bits").or_else(grouped).and_then(Value::as_f64);
    let four = scheme["load_in_4bit"] == true
        || [&scheme["quant_method"], &scheme["quant_algo"]]
            .iter()
            .any(|name| name.as_str().is_some_and(|name| name.to_lowercase().contains("fp4")));
    let bits = stated.unwrap_or(if four { 4.0 } else { 8.0 });
    // Below eight bits, small groups of weights each carry a scale.
    Some(if bits < 8.0 { bits + 0.25 } else { bits })
}
