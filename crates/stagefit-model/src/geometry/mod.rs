//! The shape of a language model, as far as memory depends on it.

use serde_json::Value;

use crate::{Config, Dtype};

mod layers;
mod parameters;
mod split;
mod state;

pub use layers::Layer;
pub use split::SplitError;
pub(crate) use state::State;

/// Keys that mark a cache which [`Attention`] cannot describe.
const UNMODELLED: [(&str, &str); 4] = [
    ("global_head_dim", "layers with heads of different sizes"),
    ("swa_num_key_value_heads", "layers with different numbers of heads"),
    ("index_head_dim", "a sparse-attention indexer"),
    ("block_configs", "layers that each have their own shape"),
];

const LENGTH_KEYS: [&str; 8] = [
    "max_position_embeddings",
    "n_positions",
    "max_seq_len",
    "seq_length",
    "max_target_positions",
    "max_sequence_length",
    "max_seq_length",
    "seq_len",
];

/// The sizes of a decoder-only language model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Geometry {
    /// What each layer keeps of a request.
    pub layers: Vec<Layer>,
    /// The width of the residual stream.
    pub hidden_size: u64,
    /// The inner width of a dense MLP.
    pub mlp_width: u64,
    /// The tokens that the model can sample.
    pub vocab_size: u64,
    /// Query heads.
    pub heads: u64,
    /// What attention caches of each token.
    pub attention: Attention,
    /// The routed experts, if there are any.
    pub experts: Option<Experts>,
    /// The most tokens in one request, if the config says.
    pub max_length: Option<u64>,
    /// The dtype that the checkpoint was saved in.
    pub dtype: Option<Dtype>,
    /// The method that the checkpoint was quantised with.
    pub quantization: Option<String>,
    /// Whether encoders of images or audio feed the model.
    pub multimodal: bool,
    pub(crate) state: Option<State>,
    pub(crate) parameters: parameters::Parameters,
}

/// What attention caches of each token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Attention {
    /// A key and a value for each group of heads.
    Grouped {
        /// Key and value heads over all ranks.
        kv_heads: u64,
        /// The elements of one head.
        head_size: u64,
    },
    /// One compressed vector, which every rank holds whole.
    Latent {
        /// The elements of that vector.
        width: u64,
        /// The elements of one head's key and value once they are expanded.
        expanded_head_size: u64,
    },
}

/// A mixture of experts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Experts {
    /// Experts in each layer.
    pub count: u64,
    /// Experts that each token visits.
    pub per_token: u64,
    /// The inner width of one expert.
    pub width: u64,
}

/// Why a config gives no [`Geometry`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GeometryError {
    /// A size is absent, or not a positive whole number.
    #[error("its config has no usable `{0}`")]
    Missing(&'static str),
    /// The model has a cache of a kind that is not described here, or none.
    #[error("stagefit has no model of the cache of {0}")]
    Unmodelled(String),
}

impl Geometry {
    /// Reads the language model of `config`, which may be a composite one.
    pub fn from_config(config: &Config) -> Result<Self, GeometryError> {
        let text = config.language_model();
        refuse_unmodelled(config, &text)?;
        let need = |keys: &[&'static str]| text.count(keys).ok_or(GeometryError::Missing(keys[0]));
        let layers = layers::read(&text)?;
        let hidden_size = need(&["hidden_size", "n_embd", "d_model"])?;
        let heads = need(&["num_attention_heads", "n_head", "n_heads", "num_heads"]);
        let heads = if layers.iter().any(|layer| layer.attends()) { heads? } else { 1 };
        let mlp_keys =
            ["intermediate_size_mlp", "intermediate_size", "ffn_dim", "ffn_hidden_size", "n_inner"];
        let mut geometry = Self {
            state: layers.contains(&Layer::State).then(|| State::read(&text)).transpose()?,
            layers,
            hidden_size,
            mlp_width: text.count(&mlp_keys).unwrap_or(4 * hidden_size),
            vocab_size: need(&["vocab_size", "padded_vocab_size"])?,
            heads,
            attention: attention(&text, hidden_size, heads),
            experts: experts(&text),
            max_length: max_length(&text),
            dtype: text.dtype(),
            quantization: quantization(&text),
            multimodal: !config.encoders().is_empty(),
            parameters: parameters::Parameters::default(),
        };
        geometry.parameters = parameters::count(&geometry, &text, &config.encoders());
        Ok(geometry)
    }

    pub(crate) fn attends(&self) -> bool {
        self.layers.iter().any(|layer| layer.attends())
    }
}

fn refuse_unmodelled(config: &Config, text: &Config) -> Result<(), GeometryError> {
    let refuse = |what: &str| Err(GeometryError::Unmodelled(what.to_owned()));
    if config.flag("is_encoder_decoder") == Some(true) {
        return refuse("an encoder-decoder model");
    }
    if text.model_type().is_some_and(|name| name.contains("bert") || name == "mpnet") {
        return refuse("an encoder-only model");
    }
    UNMODELLED
        .iter()
        .find(|(key, _)| text.get(key).is_some())
        .map_or(Ok(()), |(_, what)| refuse(what))
}

fn attention(text: &Config, hidden_size: u64, heads: u64) -> Attention {
    if let Some(rank) = text.count(&["kv_lora_rank"]) {
        let size = |key| text.count(&[key]).unwrap_or(0);
        return Attention::Latent {
            width: rank + size("qk_rope_head_dim"),
            expanded_head_size: size("qk_nope_head_dim") + size("v_head_dim"),
        };
    }
    let one_head = text.flag("multi_query") == Some(true)
        && text.flag("new_decoder_architecture") != Some(true);
    let keys = ["num_key_value_heads", "num_kv_heads", "n_head_kv", "multi_query_group_num"];
    Attention::Grouped {
        kv_heads: if one_head { 1 } else { text.count(&keys).unwrap_or(heads) },
        head_size: text
            .count(&["head_dim", "attention_head_dim", "kv_channels"])
            .unwrap_or((hidden_size / heads).max(1)),
    }
}

fn experts(text: &Config) -> Option<Experts> {
    let count = text.count(&["n_routed_experts", "num_local_experts", "num_experts"]);
    Some(Experts {
        count: count.filter(|&count| count > 1)?,
        per_token: text.count(&["num_experts_per_tok", "experts_per_token", "moe_topk"])?,
        width: text.count(&["moe_intermediate_size", "intermediate_size"])?,
    })
}

fn max_length(text: &Config) -> Option<u64> {
    let least = LENGTH_KEYS.iter().filter_map(|key| text.count(&[key])).min();
    let positions = text.count(&["model_max_length"]).or(least)?;
    Some((positions as f64 * rope_stretch(text).clamp(1.0, 1024.0)) as u64)
}

/// Linear and dynamic scaling stretch the stated length. The other kinds, and Gemma 3, state the
/// stretched one.
fn rope_stretch(text: &Config) -> f64 {
    let stretch = || {
        let rope = text.get("rope_parameters").or_else(|| text.get("rope_scaling"))?;
        let kind = rope.get("rope_type").or_else(|| rope.get("type"))?.as_str()?;
        let stated = text.model_type().is_some_and(|name| name.contains("gemma3"));
        (matches!(kind, "linear" | "dynamic") && !stated).then(|| rope.get("factor")?.as_f64())?
    };
    stretch().unwrap_or(1.0)
}

fn quantization(text: &Config) -> Option<String> {
    let method = text.get("quantization_config")?.get("quant_method").and_then(Value::as_str);
    Some(method.unwrap_or("unnamed").to_owned())
}
