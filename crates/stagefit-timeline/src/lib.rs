//! Start-up timelines from vLLM and vLLM-Omni logs: spans, critical path and failure cause.

pub mod chrome;
