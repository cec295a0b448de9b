use std::io::{BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::Agent;

use crate::{Error, Speech, Text, TextEndpoint, speech, text};

const READINESS_TIMEOUT: Duration = Duration::from_secs(2);
const LONGEST_ERROR_BODY: u64 = 400;

/// A client of one server.
pub struct Client {
    agent: Agent,
    address: SocketAddr,
    api_key: Option<String>,
}

/// An answer that is still arriving.
pub(crate) struct Response {
    pub(crate) sent: Instant,
    pub(crate) content_type: String,
    pub(crate) body: Box<dyn BufRead>,
}

impl Response {
    pub(crate) fn is_events(&self) -> bool {
        self.content_type.starts_with("text/event-stream")
    }
}

impl Client {
    /// A client whose requests each take at most `timeout`.
    pub fn new(address: SocketAddr, timeout: Duration, api_key: Option<String>) -> Self {
        let config =
            Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        // A kept connection that the server has closed meanwhile would fail a request.
        let agent = config.max_idle_connections(0).timeout_global(Some(timeout)).build().into();
        Self { agent, address, api_key }
    }

    /// The status of a GET of `path`, or `None` if nothing answers.
    pub fn status(&self, path: &str) -> Option<u16> {
        let request = self.authorised(self.agent.get(self.url(path)));
        let response = request.config().timeout_global(Some(READINESS_TIMEOUT)).build().call();
        response.ok().map(|response| response.status().as_u16())
    }

    /// Posts to `/v1/audio/speech`, and reads raw PCM, WAV or server-sent events. `pcm_rate` is the
    /// rate of audio without a WAV header, which is taken as 16-bit mono.
    pub fn speech(&self, body: &Value, pcm_rate: Option<u32>) -> Result<Speech, Error> {
        speech::read(self.post("/v1/audio/speech", body)?, pcm_rate)
    }

    /// Posts to a text endpoint. The body must ask for a stream.
    pub fn text(&self, endpoint: TextEndpoint, body: &Value) -> Result<Text, Error> {
        text::read(self.post(endpoint.path(), body)?)
    }

    fn post(&self, path: &str, body: &Value) -> Result<Response, Error> {
        let request =
            self.authorised(self.agent.post(self.url(path))).content_type("application/json");
        let sent = Instant::now();
        let response = request.send(body.to_string()).map_err(ureq::Error::into_io)?;
        let (status, content_type) =
            (response.status(), response.body().mime_type().unwrap_or_default().to_owned());
        let body = response.into_body().into_reader();
        if status.is_success() {
            return Ok(Response {
                sent,
                content_type,
                body: Box::new(BufReader::with_capacity(1 << 16, body)),
            });
        }
        let mut start = Vec::new();
        body.take(LONGEST_ERROR_BODY).read_to_end(&mut start)?;
        Err(Error::Status {
            status: status.as_u16(),
            body: String::from_utf8_lossy(&start).trim().to_owned(),
        })
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    fn authorised<B>(&self, request: ureq::RequestBuilder<B>) -> ureq::RequestBuilder<B> {
        match &self.api_key {
            Some(key) => request.header("Authorization", format!("Bearer {key}")),
            None => request,
        }
    }
}
