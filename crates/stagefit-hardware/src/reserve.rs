use stagefit_units::Bytes;

/// The part of `ram` that is left to the kernel and the system's services: an eighth, up to 2 GiB.
pub fn system_reserve(ram: Bytes) -> Bytes {
    (ram / 8).min(Bytes::gib(2))
}

/// The part of a discrete card that a measured verdict leaves to the driver and a display: a
/// thirty-second, up to 512 MiB.
pub fn card_reserve(memory: Bytes) -> Bytes {
    (memory / 32).min(Bytes::mib(512))
}
