//! Sends a conversation and reads the streamed reply, retrying what is transient.

use std::collections::HashMap;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use reqwest::header::{CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use reqwest::{Body, Response};
use sse_stream::SseByteStream;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::local::{self, LocalServer};
use crate::{
    Conversation, ErrorKind, Http, Model, ModelError, Reply, ReplyCache, root_cause, wire,
};

const MAX_STREAM_BYTES: usize = 64 << 20;
const MAX_STREAM_TIME: Duration = Duration::from_secs(2 * 3600);
const MAX_ERROR_BYTES: usize = 16 << 10;
const MAX_BACKOFF: Duration = Duration::from_secs(32);
/// A server that asks for a longer wait than this is reported instead.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(600);
/// An address that has never answered is more likely wrong than busy.
const RETRIES_BEFORE_CONTACT: u32 = 1;
const RETRIES_BEFORE_FALLBACK: u32 = 2;
const LOCAL_CONCURRENT_REQUESTS: usize = 2;

#[derive(Debug, Clone, Copy)]
pub struct Patience {
    pub max_retries: u32,
    /// The first wait between attempts; it doubles each time.
    pub first_backoff: Duration,
    /// How long a server may send nothing.
    pub idle: Duration,
}

pub enum Progress<'a> {
    Text(&'a str),
    /// Text streamed so far is void.
    Retry(Retry),
}

#[derive(Debug, Clone)]
pub struct Retry {
    pub attempt: u32,
    pub max_retries: u32,
    pub delay: Duration,
    pub error: ModelError,
}

pub struct Client {
    http: Arc<Http>,
    patience: Patience,
    cache: Option<ReplyCache>,
    lanes: Mutex<HashMap<String, Arc<OnceCell<Arc<Lane>>>>>,
}

/// What all requests to one model share.
struct Lane {
    local: Option<LocalServer>,
    slots: Semaphore,
    state: Mutex<LaneState>,
}

#[derive(Default, Clone, Copy)]
struct LaneState {
    paused_until: Option<Instant>,
    has_answered: bool,
}

impl Lane {
    async fn wait_out_pause(&self) {
        loop {
            let paused_until = self.state.lock().paused_until;
            let Some(until) = paused_until.filter(|until| *until > Instant::now()) else { return };
            sleep_until(until).await;
        }
    }
}

impl Client {
    pub fn new(http: Arc<Http>, patience: Patience, cache: Option<ReplyCache>) -> Client {
        Client { http, patience, cache, lanes: Mutex::default() }
    }

    pub fn has_cache(&self) -> bool {
        self.cache.is_some()
    }

    pub fn http(&self) -> &Http {
        &self.http
    }

    /// The model with the window that its server really has, where the server says.
    pub async fn measured(&self, model: &Model) -> Model {
        let mut model = model.clone();
        let local = self.lane(&model).await.local;
        model.facts.window = local.map(|local| local.window).or(model.facts.window);
        model.facts.temperature =
            model.facts.temperature.or(local.and_then(|local| local.temperature));
        model
    }

    /// With `has_fallback` it gives up early, since another model is waiting.
    pub async fn reply(
        &self,
        conversation: &Conversation,
        has_fallback: bool,
        on_progress: &mut (dyn FnMut(Progress) + Send),
    ) -> Result<Reply, ModelError> {
        if let Some(reply) = self.cache.as_ref().and_then(|cache| cache.get(conversation)) {
            return Ok(reply);
        }
        let model = conversation.model();
        let lane = self.lane(model).await;
        if let Some(LocalServer { window, truncates: true, .. }) = lane.local
            && conversation.tokens() > window - window / 10
        {
            let message = format!(
                "it is about {} tokens, and Ollama gives this model {window}; raise OLLAMA_CONTEXT_LENGTH on the server",
                conversation.tokens()
            );
            return Err(ModelError::new(ErrorKind::ContextFull, message).explained(model));
        }
        let mut attempt = 0;
        loop {
            let slot = lane.slots.acquire().await;
            lane.wait_out_pause().await;
            let outcome =
                timeout(MAX_STREAM_TIME, self.attempt(conversation, &lane, on_progress)).await;
            let error = match outcome.unwrap_or_else(|_| Err(endless("two hours"))) {
                Ok(reply) => {
                    self.cache.iter().for_each(|cache| cache.put(conversation, &reply));
                    return Ok(reply);
                }
                Err(error) => error.explained(model),
            };
            drop(slot);
            attempt += 1;
            let max_retries = match error.kind {
                ErrorKind::Unreachable if !lane.state.lock().has_answered => {
                    RETRIES_BEFORE_CONTACT.min(self.patience.max_retries)
                }
                _ if has_fallback => RETRIES_BEFORE_FALLBACK.min(self.patience.max_retries),
                _ => self.patience.max_retries,
            };
            let delay = error.retry_after.unwrap_or_else(|| self.backoff(attempt));
            if !error.is_transient || attempt > max_retries || delay > MAX_RETRY_AFTER {
                return Err(error);
            }
            if matches!(error.kind, ErrorKind::RateLimit | ErrorKind::Overloaded) {
                let mut state = lane.state.lock();
                state.paused_until = state.paused_until.max(Some(Instant::now() + delay));
            }
            on_progress(Progress::Retry(Retry { attempt, max_retries, delay, error }));
            sleep(delay).await;
        }
    }

    fn backoff(&self, attempt: u32) -> Duration {
        let doubled = self.patience.first_backoff.saturating_mul(1 << (attempt - 1).min(16));
        doubled.min(MAX_BACKOFF).mul_f64(0.75 + fastrand::f64() / 4.0)
    }

    async fn lane(&self, model: &Model) -> Arc<Lane> {
        let cell = self.lanes.lock().entry(model.to_string()).or_default().clone();
        let open = async || {
            let local = if local::may_be_local(model) {
                local::probe(&self.http, model).await
            } else {
                None
            };
            let slots =
                model.provider.max_concurrent_requests.or(local.map(|_| LOCAL_CONCURRENT_REQUESTS));
            let slots = Semaphore::new(slots.unwrap_or(Semaphore::MAX_PERMITS));
            Arc::new(Lane { local, slots, state: Mutex::default() })
        };
        cell.get_or_init(open).await.clone()
    }

    async fn attempt(
        &self,
        conversation: &Conversation,
        lane: &Lane,
        on_progress: &mut (dyn FnMut(Progress) + Send),
    ) -> Result<Reply, ModelError> {
        let model = conversation.model();
        let provider = &model.provider;
        // A local server is silent while it reads the prompt, which takes minutes without a GPU.
        let idle = self.patience.idle * if lane.local.is_some() { 4 } else { 1 };
        let stalled = |_| broken(format!("the server sent nothing for {:.0?}", idle));
        let pieces = conversation.body();
        let client = self
            .http
            .client_for(&provider.endpoint)
            .map_err(|why| ModelError::new(ErrorKind::InvalidRequest, why))?;
        let mut headers = provider.headers.clone();
        // llama.cpp promises to keep the connection, and then closes it as the next request sets out.
        headers.extend(lane.local.map(|_| (CONNECTION, HeaderValue::from_static("close"))));
        let request = client
            .post(provider.endpoint.clone())
            .headers(headers)
            .header(CONTENT_LENGTH, pieces.iter().map(|piece| piece.len()).sum::<usize>())
            .body(Body::wrap_stream(stream::iter(pieces).map(Ok::<_, Infallible>)));
        let response = timeout(idle, request.send()).await.map_err(stalled)?.map_err(|error| {
            let kind = if error.is_connect() { ErrorKind::Unreachable } else { ErrorKind::Server };
            ModelError::new(kind, root_cause(&error))
        })?;
        lane.state.lock().has_answered = true;
        let response = timeout(idle, expect_stream(response)).await.map_err(stalled)??;

        let received = std::sync::atomic::AtomicUsize::new(0);
        let is_over = |more| {
            received.fetch_add(more, std::sync::atomic::Ordering::Relaxed) > MAX_STREAM_BYTES
        };
        let chunks = response.bytes_stream().take_while(|chunk| {
            std::future::ready(!is_over(chunk.as_ref().map_or(0, |c| c.len())))
        });
        let mut events = pin!(SseByteStream::new(chunks));
        let mut decoder = wire::of(model).decoder();
        while let Some(event) = timeout(idle, events.next()).await.map_err(stalled)? {
            let event = event
                .map_err(|error| broken(format!("the stream broke: {}", root_cause(&error))))?;
            let Some(data) = event.data else { continue };
            if decoder.feed(&data, &mut |text| on_progress(Progress::Text(text)))? {
                // Reading to the end lets the connection serve the next request.
                _ = timeout(Duration::from_millis(50), events.next()).await;
                break;
            }
        }
        if is_over(0) {
            return Err(endless("64 MiB"));
        }
        let mut reply = decoder.finish()?;
        let priced = model.facts.cost(&reply.usage, conversation.preamble().cache_ttl);
        reply.usage.cost_usd = reply.usage.cost_usd.or(priced);
        Ok(reply)
    }
}

async fn expect_stream(mut response: Response) -> Result<Response, ModelError> {
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let is_stream =
        content_type.is_none_or(|kind| !kind.contains("json") && !kind.contains("html"));
    if response.status().is_success() && is_stream {
        return Ok(response);
    }
    let mut body = Vec::new();
    while let (true, Ok(Some(chunk))) = (body.len() < MAX_ERROR_BYTES, response.chunk().await) {
        body.extend(chunk);
    }
    let mut error =
        ModelError::from_response(response.status().as_u16(), response.headers(), &body);
    if response.status().is_success() {
        error.message = format!("the answer is not an event stream: {:.200}", error.message);
    }
    Err(error)
}

fn broken(message: String) -> ModelError {
    ModelError::new(ErrorKind::Server, message)
}

fn endless(limit: &str) -> ModelError {
    let mut error = broken(format!("one reply went on for more than {limit}"));
    error.is_transient = false;
    error
}
