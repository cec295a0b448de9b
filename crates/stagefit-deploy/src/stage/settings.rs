//! From a stage's entry in the flattened document to a [`Stage`].

use std::borrow::Cow;

use stagefit_units::{Bytes, StageId};

use super::read::{self, Reading};
use super::{Parallel, Schema, Setting, Stage, keys, spelling};
use crate::{Deploy, Error, Node, Value};

/// Everything that a stage's keys are read from.
#[derive(Clone, Debug)]
pub(super) struct Settings {
    id: StageId,
    schema: Schema,
    entry: Node,
    pipeline_wide: Vec<(&'static str, Node)>,
}

pub(crate) fn from_entry(entry: &Node, deploy: &Deploy) -> Result<Stage, Error> {
    let settings = Settings::new(entry, deploy);
    let auto = || "auto".to_owned();
    let fraction = deploy.engine_version().default_memory_fraction();
    let length = settings.node("max_model_len");
    let max_model_len_is_auto = length.and_then(|node| read::number(&node)) == Some(-1.0);
    Ok(Stage {
        id: settings.id,
        origin: entry.origin.clone(),
        devices: settings.optional("devices", read::devices)?,
        num_replicas: settings.or("num_replicas", read::degree, 1)?,
        parallel: settings.parallel()?,
        gpu_memory_utilization: settings.or("gpu_memory_utilization", read::fraction, fraction)?,
        kv_cache_memory_bytes: settings
            .optional("kv_cache_memory_bytes", |node| read::whole(node).map(Bytes))?,
        max_model_len: if max_model_len_is_auto {
            None
        } else {
            settings.optional("max_model_len", read::count)?
        },
        max_model_len_is_auto,
        max_num_seqs: settings.optional("max_num_seqs", read::count)?,
        max_num_batched_tokens: settings.optional("max_num_batched_tokens", read::count)?,
        max_batch_size: settings.optional("max_batch_size", read::count)?,
        block_size: settings.optional("block_size", read::count)?,
        enforce_eager: settings.or("enforce_eager", read::flag, false)?,
        async_scheduling: settings.optional("async_scheduling", read::flag)?,
        async_chunk: match entry.get("async_chunk") {
            Some(Node { value: Value::Bool(false), origin, .. }) => {
                Setting { value: false, origin: origin.clone() }
            }
            _ => deploy.async_chunk(),
        },
        dtype: settings.or("dtype", read::text, auto())?,
        kv_cache_dtype: settings.or("kv_cache_dtype", read::text, auto())?,
        quantization: settings.optional("quantization", read::text)?,
        model: settings.optional("model", read::text)?,
        model_stage: settings.optional("model_stage", read::text)?,
        worker_type: settings.optional("worker_type", read::text)?,
        stage_type: settings.optional("stage_type", read::text)?,
        env: settings.or("env", read::variables, Vec::new())?.value,
        settings,
    })
}

impl Settings {
    fn new(entry: &Node, deploy: &Deploy) -> Self {
        let schema = deploy.schema();
        let shared = keys::PIPELINE_WIDE.into_iter().filter(|_| schema == Schema::Stages);
        Self {
            id: entry.stage_id().expect("each file's shape was checked"),
            schema,
            entry: entry.clone(),
            pipeline_wide: shared
                .filter_map(|key| Some((key, deploy.document().get(key)?.clone())))
                .collect(),
        }
    }

    pub(super) fn node(&self, key: &str) -> Option<Cow<'_, Node>> {
        let shared = || self.pipeline_wide.iter().find(|(name, _)| *name == key);
        spelling::effective(&self.entry, self.schema, key)
            .or_else(|| shared().map(|(_, node)| Cow::Borrowed(node)))
            .filter(|node| !node.is_null())
    }

    fn optional<T>(
        &self,
        key: &str,
        read: impl Fn(&Node) -> Reading<T>,
    ) -> Result<Option<Setting<T>>, Error> {
        let Some(node) = self.node(key) else { return Ok(None) };
        match read(&node) {
            Ok(value) => Ok(Some(Setting { value, origin: node.origin.clone() })),
            Err(expected) => {
                Err(node.wrong_type(format!("`{key}` of stage {}", self.id), expected))
            }
        }
    }

    fn or<T>(
        &self,
        key: &str,
        read: impl Fn(&Node) -> Reading<T>,
        default: T,
    ) -> Result<Setting<T>, Error> {
        Ok(self.optional(key, read)?.unwrap_or(Setting::defaulted(default)))
    }

    fn degree(&self, key: &str) -> Result<Setting<u32>, Error> {
        self.or(key, read::degree, 1)
    }

    fn parallel(&self) -> Result<Parallel, Error> {
        let tensor = self.degree("tensor_parallel_size")?;
        let pipeline = self.degree("pipeline_parallel_size")?;
        let local = self.optional("data_parallel_size_local", read::degree)?;
        let data = local.map_or_else(|| self.degree("data_parallel_size"), Ok)?;
        let (sequence, cfg) = (self.sequence()?, self.degree("cfg_parallel_size")?);
        let sizes = [&tensor, &pipeline, &data, &sequence, &cfg];
        let world_size = match sizes.iter().fold(1, |all: u32, size| all.saturating_mul(size.value))
        {
            1 => self.sharded_world()?,
            product => product,
        };
        Ok(Parallel { tensor, pipeline, data, sequence, cfg, world_size })
    }

    fn sequence(&self) -> Result<Setting<u32>, Error> {
        if let Some(given) = self.optional("sequence_parallel_size", read::degree)? {
            return Ok(given);
        }
        let gathered = self.degree("allgather_degree")?;
        let (ulysses, ring) = (self.degree("ulysses_degree")?, self.degree("ring_degree")?);
        Ok(match gathered.value {
            1 => Setting {
                value: ulysses.value * ring.value,
                origin: ulysses.origin.or(ring.origin),
            },
            _ => gathered,
        })
    }

    /// With no other parallelism, sharded data parallelism sets the number of devices.
    fn sharded_world(&self) -> Result<u32, Error> {
        if !self.or("use_hsdp", read::flag, false)?.value {
            return Ok(1);
        }
        Ok(self.degree("hsdp_shard_size")?.value * self.degree("hsdp_replicate_size")?.value)
    }
}
