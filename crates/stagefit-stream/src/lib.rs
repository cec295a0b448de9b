//! A streaming client for OpenAI-compatible servers, with playback and token metrics.
