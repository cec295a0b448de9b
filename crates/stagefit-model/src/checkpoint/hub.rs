//! The Hugging Face hub, read by range requests.

use std::io::Read;
use std::time::Duration;

use stagefit_units::Bytes;
use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::Locations;
use super::store::Store;
use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_mins(1);
const MOST_REDIRECTS: usize = 5;

#[derive(Debug)]
pub(super) struct Hub {
    agent: Agent,
    locations: Locations,
    repository: String,
    revision: String,
}

impl Hub {
    pub(super) fn new(repository: &str, revision: &str, locations: &Locations) -> Self {
        let config = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(REQUEST_TIMEOUT))
            .http_status_as_error(false)
            // Redirects are followed here, since ureq's rule for keeping the token ignores the port.
            .max_redirects(0)
            .user_agent(concat!("stagefit/", env!("CARGO_PKG_VERSION")));
        Self {
            agent: config.build().new_agent(),
            locations: locations.clone(),
            repository: repository.to_owned(),
            revision: revision.replace('/', "%2F"),
        }
    }

    fn get(&self, file: &str, length: Bytes) -> Result<Response<Body>, String> {
        let mut url = self.locate(file).replace(' ', "%20");
        let hub = origin(&url)?;
        for _ in 0..=MOST_REDIRECTS {
            let here = origin(&url)?;
            let mut request =
                self.agent.get(&url).header("Range", format!("bytes=0-{}", length.0 - 1));
            if let Some(token) = self.locations.token.as_ref().filter(|_| here == hub) {
                request = request.header("Authorization", format!("Bearer {token}"));
            }
            let response = request.call().map_err(|problem| problem.to_string())?;
            url = match header(&response, "location").filter(|_| response.status().is_redirection())
            {
                None => return Ok(response),
                Some(path) if path.starts_with('/') => format!("{here}{path}"),
                Some(elsewhere) => elsewhere.to_owned(),
            };
        }
        Err("too many redirects".to_owned())
    }

    fn refusal(&self, response: &Response<Body>) -> Error {
        let (name, endpoint) = (self.repository.clone(), self.locations.endpoint.clone());
        let remedy = match self.locations.token {
            Some(_) => "check that the token in use (HF_TOKEN) has access",
            None => "set HF_TOKEN",
        };
        match header(response, "x-error-code") {
            Some("GatedRepo") => Error::Gated { name, endpoint, remedy },
            Some("RepoNotFound") => Error::NotFound { name, endpoint },
            _ => Error::Refused { name, endpoint, status: response.status().as_u16(), remedy },
        }
    }
}

impl Store for Hub {
    fn start_of(&self, file: &str, length: Bytes) -> Result<Option<Vec<u8>>, Error> {
        let network = |problem: String| Error::Network { url: self.locate(file), problem };
        let response = self.get(file, length).map_err(network)?;
        match response.status().as_u16() {
            // A mirror that ignores the range sends the whole file; only its start is taken.
            200 | 206 => {
                let mut bytes = Vec::new();
                let mut body = response.into_body().into_reader().take(length.0);
                body.read_to_end(&mut bytes).map_err(|problem| network(problem.to_string()))?;
                Ok(Some(bytes))
            }
            404 => Ok(None),
            401 | 403 => Err(self.refusal(&response)),
            _ => Err(network(format!("the server answered {}", response.status()))),
        }
    }

    fn locate(&self, file: &str) -> String {
        format!("{}/{}/resolve/{}/{file}", self.locations.endpoint, self.repository, self.revision)
    }
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// The scheme, host and port.
fn origin(url: &str) -> Result<String, String> {
    let origin = |uri: Uri| Some(format!("{}://{}", uri.scheme()?, uri.authority()?));
    url.parse().ok().and_then(origin).ok_or_else(|| "the address is not a URL".to_owned())
}
