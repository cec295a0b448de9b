//! Read, explain and edit vLLM-Omni deploy files as the engine reads them.
