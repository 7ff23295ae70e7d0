//! The HTTP side of the fake.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Response, Uri};
use axum::serve::ListenerExt;
use tokio::sync::oneshot;

use crate::response::{answer, refuse, respond};
use crate::{Format, Request, Step, say, strict};

/// The only key that the fake accepts.
pub const KEY: &str = "key-for-tests";

type Script = Arc<dyn Fn(&Request) -> Step + Send + Sync>;

#[derive(Default)]
struct Shared {
    scripts: HashMap<String, Script>,
    pages: HashMap<String, Page>,
    /// How many faults each step has given, by conversation and turn.
    faults_given: HashMap<(String, usize), usize>,
    requests: Vec<Request>,
    visits: Vec<(String, String)>,
    violations: Vec<String>,
    in_flight: usize,
    most_in_flight: usize,
}

#[derive(Clone)]
struct Page {
    status: u16,
    header: (&'static str, String),
    body: String,
}

pub struct FakeApi {
    pub url: String,
    shared: Arc<Mutex<Shared>>,
    _stop_on_drop: oneshot::Sender<()>,
}

impl FakeApi {
    pub fn start() -> FakeApi {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = Arc::<Mutex<Shared>>::default();
        let app = Router::new()
            .fallback(handle)
            .layer(DefaultBodyLimit::disable())
            .with_state(shared.clone());
        let (stop, stopped) = oneshot::channel();
        let serve = async move {
            let listener = tokio::net::TcpListener::from_std(listener)
                .unwrap()
                .tap_io(|socket| _ = socket.set_nodelay(true));
            tokio::select! {
                _ = axum::serve(listener, app) => {}
                _ = stopped => {}
            }
        };
        std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap()
                .block_on(serve)
        });
        FakeApi { url, shared, _stop_on_drop: stop }
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap()
    }

    /// The agent takes these steps in turn, and then repeats the last.
    pub fn script(&self, agent: &str, steps: impl IntoIterator<Item = Step>) -> &Self {
        let steps: Vec<_> = steps.into_iter().collect();
        self.respond(agent, move |request| steps[request.turn().min(steps.len() - 1)].clone())
    }

    pub fn respond(
        &self,
        agent: &str,
        script: impl Fn(&Request) -> Step + Send + Sync + 'static,
    ) -> &Self {
        self.shared().scripts.insert(agent.to_owned(), Arc::new(script));
        self
    }

    /// Serves a fixed response at a path that is not a model's.
    pub fn page(&self, path: &str, status: u16, header: (&'static str, &str), body: &str) {
        let page = Page { status, header: (header.0, header.1.to_owned()), body: body.to_owned() };
        self.shared().pages.insert(path.to_owned(), page);
    }

    /// The bodies of the requests that a page got.
    pub fn visits(&self, path: &str) -> Vec<String> {
        self.shared()
            .visits
            .iter()
            .filter(|(visited, _)| visited == path)
            .map(|(_, body)| body.clone())
            .collect()
    }

    pub fn all_requests(&self) -> Vec<Request> {
        self.shared().requests.clone()
    }

    pub fn requests(&self, agent: &str) -> Vec<Request> {
        self.shared().requests.iter().filter(|request| request.agent() == agent).cloned().collect()
    }

    #[track_caller]
    pub fn last(&self, agent: &str) -> Request {
        self.requests(agent).pop().unwrap_or_else(|| panic!("`{agent}` made no request"))
    }

    pub fn forget_requests(&self) {
        self.shared().requests.clear();
    }

    pub fn most_at_once(&self) -> usize {
        self.shared().most_in_flight
    }

    /// Requests that a real server would have refused as malformed.
    pub fn violations(&self) -> Vec<String> {
        self.shared().violations.clone()
    }
}

async fn handle(
    State(shared): State<Arc<Mutex<Shared>>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response<Body> {
    let format = match uri.path() {
        "/v1/messages" => Format::Anthropic,
        "/v1/chat/completions" => Format::OpenAi,
        path => {
            let mut shared = shared.lock().unwrap();
            shared.visits.push((path.to_owned(), String::from_utf8_lossy(&body).into_owned()));
            return match shared.pages.get(path).cloned() {
                Some(Page { status, header, body }) => respond(status, (header.0, &header.1), body),
                None => refuse(404, "not_found_error", path),
            };
        }
    };
    let headers =
        headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().to_owned()));
    let body = serde_json::from_slice(&body).unwrap_or_default();
    let request = Request { format, headers: headers.collect(), body, arrived: Instant::now() };
    let key = request.headers.get("x-api-key").or(request.headers.get("authorization"));
    if let Some(wrong) = key.filter(|key| key.trim_start_matches("Bearer ") != KEY) {
        return refuse(401, "authentication_error", &format!("invalid key {wrong}"));
    }
    let (script, serial) = {
        let mut shared = shared.lock().unwrap();
        shared.requests.push(request.clone());
        if let Err(violation) = strict::check(&request) {
            shared.violations.push(violation.clone());
            return refuse(400, "invalid_request_error", &violation);
        }
        shared.in_flight += 1;
        shared.most_in_flight = shared.most_in_flight.max(shared.in_flight);
        (shared.scripts.get(&request.agent()).cloned(), shared.requests.len())
    };
    let step = script
        .map_or_else(|| say(format!("{} is done", request.agent())), |script| script(&request));
    tokio::time::sleep(step.delay).await;
    let mut shared = shared.lock().unwrap();
    shared.in_flight -= 1;
    let opening = request
        .messages()
        .iter()
        .find(|message| message["role"] == "user")
        .map(|first| &first["content"]);
    let task = opening.and_then(|content| {
        content.as_str().or_else(|| content.as_array()?.last()?["text"].as_str())
    });
    let given = shared
        .faults_given
        .entry((request.agent() + task.unwrap_or_default(), request.turn()))
        .or_default();
    let fault = step.faults.get(*given).inspect(|_| *given += 1);
    answer(&request, &step, fault, serial)
}
