use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::client::Response;
use crate::wav::{self, Layout};
use crate::{Chunk, Error, Playback, events};

const PCM_FRAME: usize = 2;
/// Reads this close together are one write of the server's, split by the network.
const SAME_CHUNK_MS: f64 = 2.0;
const COMPRESSED: [&str; 5] = ["mpeg", "flac", "ogg", "opus", "aac"];

/// A spoken answer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Speech {
    /// Samples a second.
    pub sample_rate: u32,
    /// When the audio arrived.
    pub chunks: Vec<Chunk>,
    /// From sending the request to the end of the answer.
    pub wall_s: f64,
    /// What a listener would have met.
    pub playback: Playback,
}

pub(crate) fn read(mut response: Response, pcm_rate: Option<u32>) -> Result<Speech, Error> {
    let kind = &response.content_type;
    if !response.is_events()
        && (kind.starts_with("text/")
            || kind.ends_with("json")
            || COMPRESSED.iter().any(|it| kind.ends_with(it)))
    {
        return Err(Error::Malformed(format!("it is {kind}, not PCM or WAV audio")));
    }
    let mut audio = Arrivals {
        sent: response.sent,
        pcm_rate,
        start: Vec::new(),
        layout: None,
        bytes: 0,
        samples: 0,
        chunks: Vec::new(),
    };
    if response.is_events() {
        while let Some(event) = events::next(&mut response.body)? {
            let bytes = BASE64_STANDARD.decode(event["audio"].as_str().unwrap_or_default());
            audio.add(&bytes.map_err(|error| {
                Error::Malformed(format!("an event's audio is not base64: {error}"))
            })?)?;
        }
    } else {
        while let bytes @ [_, ..] = response.body.fill_buf()? {
            let length = bytes.len();
            audio.add(bytes)?;
            response.body.consume(length);
        }
    }
    let wall_s = response.sent.elapsed().as_secs_f64();
    let sample_rate = audio.layout.ok_or(Error::Empty)?.sample_rate;
    let playback = Playback::of(&audio.chunks, sample_rate, wall_s).ok_or(Error::Empty)?;
    Ok(Speech { sample_rate, chunks: audio.chunks, wall_s, playback })
}

/// Turns bytes as they come into whole samples. A header alone is not audio.
struct Arrivals {
    sent: Instant,
    pcm_rate: Option<u32>,
    /// The first bytes, kept until the layout is known.
    start: Vec<u8>,
    layout: Option<Layout>,
    bytes: usize,
    samples: u64,
    chunks: Vec<Chunk>,
}

impl Arrivals {
    fn add(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let t_ms = self.sent.elapsed().as_secs_f64() * 1e3;
        self.bytes += bytes.len();
        if self.layout.is_none() {
            self.start.extend(bytes);
            self.layout = self.layout_so_far()?;
        }
        let Some(layout) = self.layout else { return Ok(()) };
        let samples = ((self.bytes - layout.header) / layout.frame) as u64 - self.samples;
        self.samples += samples;
        match self.chunks.last_mut() {
            Some(last) if t_ms - last.t_ms < SAME_CHUNK_MS => last.samples += samples,
            _ if samples > 0 => self.chunks.push(Chunk { t_ms, samples }),
            _ => {}
        }
        Ok(())
    }

    fn layout_so_far(&self) -> Result<Option<Layout>, Error> {
        if self.start.starts_with(b"RIFF") || b"RIFF".starts_with(&self.start) {
            return wav::layout(&self.start);
        }
        let sample_rate = self.pcm_rate.filter(|&rate| rate > 0).ok_or(Error::NoSampleRate)?;
        Ok(Some(Layout { header: 0, frame: PCM_FRAME, sample_rate }))
    }
}
