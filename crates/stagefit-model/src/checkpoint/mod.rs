//! Finding a checkpoint, and reading its config and headers.

use std::path::Path;

use crate::{Config, Error, Tensor};

mod folder;
mod headers;
#[cfg(feature = "hub")]
mod hub;
mod locations;
mod store;

use folder::Folder;
pub use locations::Locations;
use store::Store;

/// A model's files, in a folder, in the Hugging Face cache or on the hub.
#[derive(Debug)]
pub struct Checkpoint {
    /// Asked in order: a snapshot in the cache may hold only some of the files.
    stores: Vec<Box<dyn Store>>,
    config: Config,
}

impl Checkpoint {
    /// Opens `name`: a folder, a file in one, or a repository such as `Qwen/Qwen3-8B`, which may
    /// end in `@revision`. The network is used only for what the cache lacks.
    pub fn open(name: &str, locations: &Locations) -> Result<Self, Error> {
        let path = Path::new(name);
        if path.exists() {
            let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
            let found = Self::of(vec![Box::new(Folder::new(folder))])?;
            return found.ok_or_else(|| Error::NoConfig { place: name.to_owned() });
        }
        let (repository, revision) = name.split_once('@').unwrap_or((name, "main"));
        if !is_repository(repository) || !store::is_inside(revision) {
            return Err(Error::NotAModel { name: name.to_owned() });
        }
        let mut stores: Vec<Box<dyn Store>> = Vec::new();
        if let Some(snapshot) = locations.snapshot(repository, revision) {
            stores.push(Box::new(Folder::new(&snapshot)));
        }
        #[cfg(feature = "hub")]
        if !locations.offline {
            stores.push(Box::new(hub::Hub::new(repository, revision, locations)));
            let missing =
                || Error::NotFound { name: name.to_owned(), endpoint: locations.endpoint.clone() };
            return Self::of(stores)?.ok_or_else(missing);
        }
        Self::of(stores)?.ok_or_else(|| Error::NotCached {
            name: name.to_owned(),
            cache: locations.cache.clone(),
            why: if locations.offline { "HF_HUB_OFFLINE is set" } else { "this build has no hub" },
        })
    }

    fn of(stores: Vec<Box<dyn Store>>) -> Result<Option<Self>, Error> {
        for store in &stores {
            for file in ["config.json", "model_index.json"] {
                if let Some(config) = store.json(file)? {
                    return Ok(Some(Self { stores, config }));
                }
            }
        }
        Ok(None)
    }

    /// The `config.json`, or a diffusers model's `model_index.json`.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The `config.json` of a sub-folder.
    pub fn config_in(&self, subfolder: &str) -> Result<Option<Config>, Error> {
        self.first(|store| store.json(&store::join(subfolder, "config.json")))
    }

    /// The tensors of the weights in `subfolder`, over all their shards; `None` if it has no
    /// safetensors. The top folder is `""`; for a diffusers model it stands for all components.
    pub fn tensors(&self, subfolder: &str) -> Result<Option<Vec<Tensor>>, Error> {
        if !subfolder.is_empty() || !self.config.is_diffusion() {
            return self.first(|store| headers::read(store, subfolder));
        }
        let mut tensors = Vec::new();
        for component in self.config.components().filter(|name| store::is_inside(name)) {
            tensors
                .extend(self.first(|store| headers::read(store, component))?.unwrap_or_default());
        }
        Ok(Some(tensors).filter(|tensors| !tensors.is_empty()))
    }

    fn first<T>(
        &self,
        read: impl Fn(&dyn Store) -> Result<Option<T>, Error>,
    ) -> Result<Option<T>, Error> {
        let mut answer = Ok(None);
        for store in &self.stores {
            answer = read(store.as_ref());
            if !matches!(answer, Ok(None) | Err(Error::MissingShard { .. })) {
                break;
            }
        }
        answer
    }
}

fn is_repository(name: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split('/').count() <= 2 && name.split('/').all(is_word)
}
