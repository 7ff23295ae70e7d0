//! A step, or the fault that comes in its place, as an HTTP response.

use std::io;
use std::time::Duration;

use axum::body::Body;
use axum::http::Response;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::stream::{event, events};
use crate::{Fault, Request, Step, say, strict};

pub(crate) fn respond(status: u16, header: (&str, &str), body: impl Into<Body>) -> Response<Body> {
    Response::builder().status(status).header(header.0, header.1).body(body.into()).unwrap()
}

fn error_body(kind: &str, message: &str) -> Value {
    json!({"type": "error", "error": {"type": kind, "message": message}})
}

pub(crate) fn refuse(status: u16, kind: &str, message: &str) -> Response<Body> {
    respond(status, ("content-type", "application/json"), error_body(kind, message).to_string())
}

pub(crate) fn answer(
    request: &Request,
    step: &Step,
    fault: Option<&Fault>,
    serial: usize,
) -> Response<Body> {
    let format = request.format;
    let events_of = |step: &Step| {
        events(format, step, &strict::signature(request, request.messages().len()), serial)
    };
    let mut sent = events_of(step);
    // The last three events end the reply, so a fault must come before them.
    let before_end = sent.len() - 3;
    let mut rest = stream::empty().boxed();
    match fault {
        None => {}
        Some(Fault::Status(status)) => return refuse(*status, "api_error", "a scripted failure"),
        Some(Fault::RetryAfter(seconds)) => {
            return respond(
                429,
                ("retry-after", &seconds.to_string()),
                error_body("rate_limit_error", "slow down").to_string(),
            );
        }
        Some(Fault::ContextFull) => {
            return refuse(400, "invalid_request_error", "prompt is too long");
        }
        Some(Fault::Cut(count)) => {
            sent.truncate(before_end.min(*count));
            rest = stream::once(tokio::time::sleep(Duration::from_millis(5)))
                .map(|()| Err(io::Error::other("cut")))
                .boxed();
        }
        Some(Fault::Stall(count)) => {
            sent.truncate(before_end.min(*count));
            rest = stream::pending().boxed();
        }
        Some(Fault::ErrorEvent) => sent
            .splice(before_end.., [event(format, &error_body("overloaded_error", "busy"))])
            .for_each(drop),
        Some(Fault::Empty) => sent = events_of(&Step::default()),
        Some(Fault::Endless) => {
            sent = events_of(&say("x".repeat(1 << 20)));
            let first_text = sent.iter().position(|event| event.contains("xxx")).unwrap();
            rest = stream::repeat(sent[first_text].clone()).map(Ok).boxed();
            sent.truncate(first_text);
        }
        Some(Fault::Raw(text)) => sent = vec![text.clone()],
    }
    respond(
        200,
        ("content-type", "text/event-stream"),
        Body::from_stream(stream::iter(sent).map(Ok).chain(rest)),
    )
}
