pub(crate) mod deploy;
pub(crate) mod fit;
pub(crate) mod ops;
pub(crate) mod profile;
pub(crate) mod size;
pub(crate) mod timeline;
