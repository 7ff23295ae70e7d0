//! WebFetch, WebSearch, NotebookEdit and TodoWrite.

use crate::support::*;

const HTML: (&str, &str) = ("content-type", "text/html; charset=utf-8");
const LOOPBACK: &[&str] = &["--allowedTools", "WebFetch(domain:127.0.0.1)"];

fn fetch(api: &FakeApi, path: &str) -> Step {
    call("WebFetch", json!({"url": format!("{}{path}", api.url), "prompt": "what is it"}))
}

#[test]
fn a_page_comes_as_markdown_in_pages() {
    let project = Project::new();
    let api = &project.api;
    api.page("/moved", 301, ("location", "/page"), "");
    api.page(
        "/page",
        200,
        HTML,
        &format!(
            "<script>code()</script><h1>Title</h1><p>{}</p><p>The <b>end</b></p>",
            "é".repeat(50_000)
        ),
    );
    api.page("/deep", 200, HTML, &format!("{}bottom", "<span>".repeat(200_000)));
    let results = project.results_of(
        "",
        LOOPBACK,
        [
            fetch(api, "/moved"),
            fetch(api, "/moved").with("offset", 40_000),
            fetch(api, "/absent"),
            fetch(api, "/deep"),
        ],
    );
    assert!(
        results[0].text.starts_with("# Title\n\néé") && results[0].text.ends_with("offset 40000]")
    );
    assert!(results[1].text.ends_with("The **end**") && api.visits("/page").len() == 1);
    assert_has!(results[2].text, "404");
    assert!(results[3].is_error);
}

#[test]
fn a_private_address_or_another_host_needs_its_own_permission() {
    let (project, other) = (Project::new(), FakeApi::start());
    project.api.page(
        "/away",
        302,
        ("location", &format!("{}/there", other.url.replace("127.0.0.1", "localhost"))),
        "",
    );
    for allowed in ["WebFetch", "WebFetch(domain:*)", "WebFetch(domain:localhost)"] {
        let results =
            project.results_of("", &["--allowedTools", allowed], [fetch(&project.api, "/away")]);
        assert_has!(results[0].text, "private address", "WebFetch(domain:127.0.0.1)");
    }
    assert!(project.api.visits("/away").is_empty());
    assert_has!(
        project.results_of("", LOOPBACK, [fetch(&project.api, "/away")])[0].text,
        "redirects to another host"
    );
    assert!(other.visits("/there").is_empty());
    assert!(
        project.results_of(
            "tools: WebFetch(domain:localhost)",
            BYPASS,
            [fetch(&project.api, "/away")]
        )[0]
        .is_error
    );
}

#[test]
fn web_search_uses_anthropics_server_tool_and_is_absent_elsewhere() {
    let project = Project::new();
    let found = json!({"type": "web_search_tool_result", "content": [{"title": "A title", "url": "https://example.com/a", "encrypted_content": "sealed"}]});
    let events = [
        json!({"type": "content_block_start", "index": 0, "content_block": found}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"server_tool_use": {"web_search_requests": 1}}}),
        json!({"type": "message_stop"}),
    ];
    project.api.script(
        "main",
        [say("").after([Fault::Raw(events.map(|event| format!("data: {event}\n\n")).concat())])],
    );
    let search = call("WebSearch", json!({"query": "rust", "allowed_domains": ["example.com"]}));
    assert_has!(
        project.results_of("tools: WebSearch", &["--allowedTools", "WebSearch"], [search])[0].text,
        "A title (https://example.com/a)"
    );
    assert_eq!(
        project.api.last("main").body["tools"][0]["allowed_domains"],
        json!(["example.com"])
    );

    let elsewhere = Project::speaking(Format::OpenAi);
    assert_has!(
        elsewhere.agent("worker", "tools: Read, WebSearch").run(&["run", "worker"]).exits(0).stderr,
        "`WebSearch` not available"
    );
}

#[test]
fn notebook_cells_are_replaced_inserted_and_deleted() {
    let project = Project::new();
    let cell = |id: &str| json!({"cell_type": "code", "id": id, "source": ["old"], "outputs": ["stale"], "execution_count": 3, "attachments": {}});
    project.file(
        "n.ipynb",
        format!(
            "{:#}\n",
            json!({"cells": [cell("a"), cell("b")], "nbformat": 4, "nbformat_minor": 5})
        ),
    );
    let edit = |id: &str, mode: &str| {
        call(
            "NotebookEdit",
            json!({"notebook_path": "n.ipynb", "cell_id": id, "edit_mode": mode, "new_source": "x\ny"}),
        )
    };
    let calls = [
        edit("a", "replace"),
        edit("a", "insert").with("cell_type", "markdown"),
        edit("cell-2", "delete"),
        edit("gone", "replace"),
    ];
    assert_eq!(errors(&project.results_of("", BYPASS, calls)), [false, false, false, true]);
    let cells = &serde_json::from_str::<Value>(&project.text("n.ipynb")).unwrap()["cells"];
    assert_eq!(
        cells[0],
        json!({"cell_type": "code", "id": "a", "source": ["x\n", "y"], "outputs": [], "execution_count": null})
    );
    assert_eq!((&cells[1]["cell_type"], &cells[2]), (&json!("markdown"), &Value::Null));
    assert!(project.text("n.ipynb").starts_with("{\n  \"cells\""));
    assert!(project.results_of("disallowedTools: Edit", BYPASS, [edit("a", "delete")])[0].is_error);
}

#[test]
fn a_notebook_edit_leaves_every_other_byte_as_it_is() {
    let notebook = |source: &str| {
        let edited = format!(
            "{{\n   \"cell_type\": \"markdown\",\n   \"source\": [\n    \"{source}\"\n   ]\n  }}"
        );
        let other = r#"{"outputs": [123456789012345678901234567890, 1e-05, "\u00e9"]}"#;
        format!(
            "{{\n \"cells\": [\n  {edited},\n  {other}\n ],\n \"metadata\": {{\"x\": 1.50}}\n}}\n"
        )
    };
    for ending in ["\n", "\r\n"] {
        let project = Project::new();
        let edit = json!({"notebook_path": "n.ipynb", "cell_id": "cell-0", "new_source": "new"});
        project.file("n.ipynb", notebook("old").replace('\n', ending)).results_of(
            "",
            BYPASS,
            [call("NotebookEdit", edit)],
        );
        assert_eq!(project.text("n.ipynb"), notebook("new").replace('\n', ending));
    }
}

#[test]
fn a_checklist_is_offered_where_it_is_listed() {
    let todos = json!({"todos": [{"content": "a", "status": "completed"}, {"content": "b", "status": "in_progress"}]});
    assert_eq!(
        Project::new().results_of("tools: TodoWrite", &[], [call("TodoWrite", todos)])[0].text,
        "1 of 2 done; now: b"
    );
}
