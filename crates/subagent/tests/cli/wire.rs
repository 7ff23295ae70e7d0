//! The two wire formats, with the habits of real servers.

use std::time::Duration;

use crate::support::*;

fn raw(events: &[Value]) -> Fault {
    Fault::Raw(
        events.iter().map(|event| format!(": keep-alive\r\ndata: {event}\r\n\r\n")).collect(),
    )
}

#[test]
fn thinking_is_replayed_and_the_cache_is_marked() {
    for format in BOTH_FORMATS {
        let project = Project::speaking(format);
        project.file("a", "a").results_of("", &[], [read("a"), read("a"), read("a")]);
        let body = project.api.last("worker").body.to_string();
        assert_eq!(body.matches("\"signature\":\"signed-").count(), 3);
        assert_eq!(
            body.matches("cache_control").count(),
            if format == Format::Anthropic { 3 } else { 0 }
        );
    }
}

#[test]
fn the_fake_refuses_what_real_servers_refuse() {
    let project = Project::new();
    project.file("a", "a").results_of("", &[], [read("a")]);
    let good = project.api.last("worker").body;
    let (mut changed, mut unanswered) = (good.clone(), good);
    changed["messages"][0]["content"][0]["text"] = json!("rewritten");
    unanswered["messages"][2]["content"] = json!([{"type": "text", "text": "hello"}]);
    for body in [changed, unanswered].map(|body| body.to_string()) {
        use std::io::{Read, Write};
        let mut socket =
            std::net::TcpStream::connect(project.api.url.trim_start_matches("http://")).unwrap();
        write!(socket, "POST /v1/messages HTTP/1.0\r\nanthropic-version: 1\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        socket.read_to_end(&mut Vec::new()).unwrap();
    }
    assert_has!(project.api.violations().join("\n"), "has changed", "are answered by []");
}

#[test]
fn overlapping_blocks_and_unknown_events_are_understood() {
    let project = Project::new();
    let start = |index: u8, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index: u8, json: &str| json!({"type": "content_block_delta", "index": index, "delta": {"type": "input_json_delta", "partial_json": json}});
    let stream = raw(&[
        json!({"type": "message_start", "message": {"id": "m"}}),
        start(0, json!({"type": "redacted_thinking", "data": "sealed"})),
        start(1, json!({"type": "tool_use", "id": "one", "name": "Read"})),
        delta(1, "{\"file_path\":"),
        start(2, json!({"type": "tool_use", "id": "two", "name": "Read"})),
        json!({"type": "something_new"}),
        delta(2, "{\"file_path\":\"b\"}"),
        delta(1, "\"a\"}"),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
        json!({"type": "message_stop"}),
    ]);
    let results =
        project.file("a", "A").file("b", "B").results_of("", &[], [say("unused").after([stream])]);
    assert_eq!([&results[0].text, &results[1].text], ["1\tA\n", "1\tB\n"]);
    assert_eq!(
        project.api.last("worker").messages()[1]["content"][0],
        json!({"type": "redacted_thinking", "data": "sealed"})
    );
}

#[test]
fn calls_without_ids_or_indexes_are_understood() {
    let project = Project::speaking(Format::OpenAi);
    let chunk = |call: Value| json!({"choices": [{"delta": {"tool_calls": [call]}}]});
    let stream = raw(&[
        chunk(json!({"index": 0, "function": {"name": "Read", "arguments": {"file_path": "a"}}})),
        chunk(
            json!({"index": 0, "function": {"name": "Read", "arguments": "{\"file_path\":\"b\"}"}}),
        ),
        json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}),
    ]);
    let results =
        project.file("a", "A").file("b", "B").results_of("", &[], [say("unused").after([stream])]);
    assert_eq!([&results[0].text, &results[1].text], ["1\tA\n", "1\tB\n"]);
}

#[test]
fn transient_faults_are_retried_and_retry_after_is_honoured() {
    for format in BOTH_FORMATS {
        let project = Project::speaking(format);
        project.config("idle_timeout = '500ms'");
        let faults = [
            Fault::RetryAfter(0.4),
            Fault::Status(529),
            Fault::Status(500),
            Fault::Cut(4),
            Fault::Stall(0),
            Fault::ErrorEvent,
        ];
        let results = project.results_of(
            "",
            &["--allowedTools", "Bash"],
            [bash("echo once >> log").after(faults)],
        );
        assert_eq!((results.len(), project.text("log").as_str()), (1, "once\n"));
        let requests = project.api.requests("worker");
        assert_eq!(requests.len(), 8);
        assert!(requests[1].arrived - requests[0].arrived >= Duration::from_millis(400));
    }
}

#[test]
fn a_broken_or_cut_off_call_never_runs_and_cut_off_text_is_continued() {
    for format in BOTH_FORMATS {
        let project = Project::speaking(format);
        let steps = [
            say("").and_raw("Write", "{\"file_path\": \"a\", \"content"),
            write("b", "half").cut_off(),
            say("one ").cut_off(),
            say("two"),
        ];
        project.api.script("main", steps);
        assert_eq!(
            project.run(&["-p", "go", "--allowedTools", "Write"]).exits(0).stdout,
            "one two\n"
        );
        let results = project.api.last("main").results();
        assert_has!(results[0].text, "not valid JSON");
        assert_has!(results[1].text, "cut off");
        assert!(!project.has("a") && !project.has("b"));
    }
}

#[test]
fn an_empty_reply_is_asked_for_once_more_and_is_never_a_success() {
    let project = Project::new();
    project.api.script("main", [say("")]);
    assert_has!(project.run(&["-p", "go"]).exits(1).stderr, "two empty replies");
    assert_eq!(project.api.all_requests().len(), 2);
}
