//! HTTP clients, each built at its first use: loading TLS roots costs more than a short run.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::{Client, ClientBuilder, Url, redirect};

#[derive(Default)]
pub struct Http {
    /// By whether it needs TLS roots, then by whether it may use a proxy.
    clients: [[OnceLock<Result<Client, String>>; 2]; 2],
}

impl Http {
    pub fn client_for(&self, url: &Url) -> Result<&Client, String> {
        let cell =
            &self.clients[usize::from(url.scheme() == "https")][usize::from(is_loopback(url))];
        let client =
            cell.get_or_init(|| Http::builder_for(url).build().map_err(|e| root_cause(&e)));
        client.as_ref().map_err(String::clone)
    }

    /// It never follows a redirect, which would carry a key or a request to another host.
    pub fn builder_for(url: &Url) -> ClientBuilder {
        let builder = Client::builder()
            .user_agent(concat!("subagent/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(15))
            .redirect(redirect::Policy::none());
        let builder = if url.scheme() == "https" { builder } else { builder.tls_certs_only([]) };
        if is_loopback(url) { builder.no_proxy() } else { builder }
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
}

/// The innermost error, which says what happened; the outer ones repeat the URL.
pub fn root_cause(error: &dyn Error) -> String {
    let mut cause = error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause.to_string()
}
