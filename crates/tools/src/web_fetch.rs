//! `WebFetch`: one page as Markdown.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use htmd::HtmlToMarkdown;
use htmd::options::{NestingDepthLimit, Options};
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::{Client, Response, Url};
use serde::Deserialize;
use serde_json::json;
use subagent_model::{Http, ToolCall, ToolSpec, root_cause};
use subagent_policy::Action;

use crate::{Output, Prepared, Tool, Workspace, parse_input, spec};

const MAX_BODY_BYTES: usize = 5 << 20;
const MAX_PAGE_CHARS: usize = 40_000;
const MAX_REDIRECTS: usize = 10;
const MAX_NESTING: usize = 256;

type Document = (Url, Arc<str>);

#[derive(Default)]
pub(crate) struct WebFetch {
    /// The last document, so that its later pages come from the same copy.
    last: Arc<Mutex<Option<Document>>>,
}

#[derive(Deserialize)]
struct Input {
    url: String,
    #[serde(default)]
    offset: usize,
}

impl Tool for WebFetch {
    fn spec(&self) -> ToolSpec {
        spec(
            "WebFetch",
            "Get a web page as Markdown.",
            json!({"url": {"type": "string"}, "offset": {"type": "integer"}}),
            &["url"],
        )
    }

    fn runs_in_parallel(&self) -> bool {
        true
    }

    fn prepare(&self, call: &ToolCall, workspace: &Arc<Workspace>) -> Result<Prepared, String> {
        let Input { url, offset } = parse_input(self, call)?;
        let url = Url::parse(&url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or("url must start with http:// or https://.")?;
        let host = url.host_str().unwrap_or_default().trim_end_matches('.').to_owned();
        let is_private = host == "localhost"
            || host.ends_with(".localhost")
            || host.trim_matches(['[', ']']).parse().is_ok_and(is_private_address);
        let may_be_private = is_private || workspace.policy.opens_private_host(&host);
        let (last, workspace) = (self.last.clone(), workspace.clone());
        Ok(Prepared::new(Action::Fetch { host, is_private }, url.to_string(), async move {
            let known = last.lock().clone().filter(|(of, _)| offset > 0 && *of == url);
            let text = match known {
                Some((_, text)) => text,
                None => fetch(&url, may_be_private, &workspace).await?.into(),
            };
            let page = page(&text, offset, MAX_PAGE_CHARS.min(workspace.max_result_bytes / 2));
            let details = workspace.details(
                || json!({"url": url.as_str(), "code": 200, "bytes": text.len(), "result": page}),
            );
            *last.lock() = Some((url, text));
            Ok(Output { details, ..Output::text(page) })
        }))
    }
}

fn page(text: &str, offset: usize, max_chars: usize) -> String {
    let mut chars = text.chars().skip(offset);
    let page: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() {
        format!("{page}\n[More follows: fetch again with offset {}]", offset + max_chars)
    } else {
        page
    }
}

fn is_private_address(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let is_carrier_range = matches!(v4.octets(), [100, 64..128, ..]);
            v4.is_private()
                || v4.is_loopback()
                || v4.is_link_local()
                || v4.octets()[0] == 0
                || v4.is_broadcast()
                || is_carrier_range
        }
        IpAddr::V6(v6) => {
            v6.is_loopback()
                || v6.is_unspecified()
                || v6.is_unique_local()
                || v6.is_unicast_link_local()
        }
    }
}

/// Connects only to the addresses that were checked, so that a second lookup cannot swap them.
async fn client_for(
    url: &Url,
    may_be_private: bool,
    workspace: &Workspace,
) -> Result<Client, String> {
    let mut builder = Http::builder_for(url);
    if let Some(domain) = url.domain().filter(|_| !may_be_private) {
        let has_proxy = workspace
            .setup
            .environment
            .0
            .keys()
            .any(|name| name.to_lowercase() == format!("{}_proxy", url.scheme()));
        let addresses: Vec<SocketAddr> = match tokio::net::lookup_host((domain, 0)).await {
            Ok(addresses) => addresses.collect(),
            Err(_) if has_proxy => Vec::new(),
            Err(error) => return Err(format!("{domain} was not found: {error}.")),
        };
        if addresses.iter().any(|address| is_private_address(address.ip())) {
            return Err(format!(
                "Denied: {domain} is a private address. The user can allow it with --allowedTools 'WebFetch(domain:{domain})'."
            ));
        }
        builder = builder.resolve_to_addrs(domain, &addresses);
    }
    builder.build().map_err(|error| root_cause(&error))
}

async fn fetch(start: &Url, may_be_private: bool, workspace: &Workspace) -> Result<String, String> {
    let mut url = start.clone();
    for _ in 0..=MAX_REDIRECTS {
        let request = client_for(&url, may_be_private, workspace)
            .await?
            .get(url.clone())
            .header(ACCEPT, "text/markdown, text/html, */*");
        let response = request
            .send()
            .await
            .map_err(|error| format!("{url} could not be fetched: {}.", root_cause(&error)))?;
        let location =
            response.headers().get(LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
        match location.filter(|_| response.status().is_redirection()) {
            Some(next) if next.host() == url.host() && next.port() == url.port() => url = next,
            Some(next) => {
                return Ok(format!("It redirects to another host. To follow, fetch {next}"));
            }
            None if response.status().is_success() => return text_of(response).await,
            None => return Err(format!("{url} answered {}.", response.status())),
        }
    }
    Err(format!("{start} redirects more than {MAX_REDIRECTS} times."))
}

async fn text_of(mut response: Response) -> Result<String, String> {
    let kind = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|kind| kind.to_str().ok())
        .unwrap_or("text/plain")
        .to_lowercase();
    if !["text/", "json", "xml", "javascript", "yaml"].iter().any(|textual| kind.contains(textual))
    {
        return Err(format!("It is {kind}, not text."));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(|error| format!("The download broke: {}.", root_cause(&error)))?
    {
        body.extend(chunk);
        if body.len() > MAX_BODY_BYTES {
            return Err("The page is larger than 5 MiB.".to_owned());
        }
    }
    let charset = kind
        .split_once("charset=")
        .and_then(|(_, label)| Encoding::for_label(label.trim_matches('"').as_bytes()));
    let text = charset.unwrap_or(UTF_8).decode(&body).0.into_owned();
    if !kind.contains("html") {
        return Ok(text);
    }
    // The converter recurses, so a page of endless nesting would overflow the stack.
    let options = Options {
        nesting_depth_limit: NestingDepthLimit::Error(MAX_NESTING),
        ..Options::default()
    };
    let convert = move || {
        HtmlToMarkdown::builder()
            .options(options)
            .skip_tags(vec!["script", "style", "svg", "noscript"])
            .build()
            .convert(&text)
    };
    tokio::task::spawn_blocking(convert)
        .await
        .map_err(|error| error.to_string())?
        .map_err(|error| error.to_string())
}
