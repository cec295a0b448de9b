//! Hardware profiles: probe a machine, or take a target from the catalogue.
