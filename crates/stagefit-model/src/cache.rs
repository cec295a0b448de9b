//! vLLM's paged cache. Layers of one kind are gathered into groups of equal size, padded if need
//! be. A block holds one page for each layer of a group, and all groups draw on one pool of blocks.

use std::ops::Range;

use stagefit_units::Bytes;

use crate::{Attention, Dtype, Geometry, Layer};

/// The settings that shape one rank's cache.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheOptions {
    /// The dtype that the model computes in.
    pub dtype: Dtype,
    /// The size of a cached element, if it is not that of `dtype`: one byte for an 8-bit cache.
    pub element_size: Option<Bytes>,
    /// The ranks that share the heads.
    pub tensor_ranks: u64,
    /// The layers on this rank, if not all of them.
    pub layers: Option<Range<usize>>,
    /// Tokens in a block. It grows if a recurrent state would not fit a page.
    pub block_size: u64,
    /// Whether tokens that leave a window are freed, as they are unless the engine's hybrid cache
    /// manager is off.
    pub frees_windows: bool,
    /// Whether prefixes are cached, for which a recurrent layer beside attention keeps a second state.
    pub caches_prefixes: bool,
}

impl CacheOptions {
    /// One rank with the engine's defaults for a GPU.
    pub fn new(dtype: Dtype) -> Self {
        Self {
            dtype,
            element_size: None,
            tensor_ranks: 1,
            layers: None,
            block_size: 16,
            frees_windows: true,
            caches_prefixes: false,
        }
    }
}

/// The cache of one rank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CacheLayout {
    groups: Vec<Layer>,
    block_size: u64,
    block_bytes: Bytes,
    states_per_request: u64,
}

impl CacheLayout {
    /// Lays out the cache of `geometry`.
    pub fn new(geometry: &Geometry, options: &CacheOptions) -> Self {
        let ranks = options.tensor_ranks.max(1);
        let element = options.element_size.unwrap_or(options.dtype.size());
        let token = match geometry.attention {
            Attention::Grouped { kv_heads, head_size } => {
                element * 2 * (kv_heads / ranks).max(1) * head_size
            }
            Attention::Latent { width, .. } => element * width,
        };
        let state = geometry.state.map_or(Bytes::ZERO, |state| state.bytes(options.dtype, ranks));
        let step = options.block_size.max(1);
        let (block_size, page) = if geometry.attends() {
            let block_size = step.saturating_mul(state.0.div_ceil((token * step).0.max(1)).max(1));
            (block_size, token * block_size)
        } else {
            (step, state)
        };

        let groups = groups(&geometry.layers, options.frees_windows);
        let here = options.layers.clone().unwrap_or(0..geometry.layers.len());
        let on_rank = |members: &[usize]| members.iter().filter(|i| here.contains(i)).count();
        let group_size = groups.iter().map(|(_, members)| on_rank(members)).max().unwrap_or(0);
        Self {
            groups: groups.into_iter().map(|(kind, _)| kind).collect(),
            block_size,
            block_bytes: (page * group_size as u64).max(Bytes(1)),
            states_per_request: if options.caches_prefixes && geometry.attends() { 2 } else { 1 },
        }
    }

    /// The unit in which the pool is handed out.
    pub fn block_bytes(&self) -> Bytes {
        self.block_bytes
    }

    /// What one more token takes while every window still holds it, padding layers included.
    pub fn bytes_per_token(&self) -> Bytes {
        let attending = self.groups.iter().filter(|kind| kind.attends()).count();
        self.block_bytes / self.block_size * attending as u64
    }

    /// What one request of `length` tokens takes at most, when the scheduler keeps up to
    /// `in_flight` tokens ahead of the windows.
    pub fn request_bytes(&self, length: u64, in_flight: u64) -> Bytes {
        let blocks = |tokens: u64| tokens.min(length).div_ceil(self.block_size);
        let of_group = |kind: &Layer| match *kind {
            Layer::Full => blocks(length),
            // A window seldom starts where a block does.
            Layer::Sliding(window) => {
                blocks(in_flight.saturating_add(window - 1)).saturating_add(1)
            }
            Layer::Chunked(chunk) => blocks(in_flight.saturating_add(chunk)),
            Layer::State => self.states_per_request,
            Layer::Uncached => 0,
        };
        self.groups.iter().map(|kind| self.block_bytes * of_group(kind)).sum()
    }

    /// The part of `pool` that whole blocks fill.
    pub fn usable(&self, pool: Bytes) -> Bytes {
        self.block_bytes * (pool.0 / self.block_bytes.0)
    }

    /// The tokens that `pool` holds. Recurrent layers have no such figure: their cost is per request.
    pub fn tokens(&self, pool: Bytes) -> Option<u64> {
        let blocks = pool.0 / self.block_bytes.0;
        let per_group = blocks.checked_div(self.groups.len() as u64)?;
        (!self.groups.contains(&Layer::State)).then(|| per_group.saturating_mul(self.block_size))
    }
}

/// Each group's kind, and the indices of its layers.
fn groups(layers: &[Layer], frees_windows: bool) -> Vec<(Layer, Vec<usize>)> {
    let mut kinds: Vec<(Layer, Vec<usize>)> = Vec::new();
    for (index, &layer) in layers.iter().enumerate().filter(|(_, l)| **l != Layer::Uncached) {
        let kind = if layer.attends() && !frees_windows { Layer::Full } else { layer };
        match kinds.iter_mut().find(|(known, _)| *known == kind) {
            Some((_, members)) => members.push(index),
            None => kinds.push((kind, vec![index])),
        }
    }
    let counts = kinds.iter().map(|(_, members)| members.len());
    let (fewest, most) = (counts.clone().min().unwrap_or(1), counts.max().unwrap_or(1));
    // Padding the rarer kind a little is cheaper than splitting the commoner one.
    let size = if 2 * most < 3 * fewest { most } else { fewest };
    let deal = |(kind, members): (Layer, Vec<usize>)| {
        let count = members.len().div_ceil(size);
        (0..count).map(move |i| (kind, members.iter().copied().skip(i).step_by(count).collect()))
    };
    kinds.into_iter().flat_map(deal).collect()
}
