import pytest

from pegboard import ConfigError, Model
from pegboard.testing import ProviderContract
from pegboard_ollama import _url


class TestOllama(ProviderContract):
    plugin, model = "ollama", "ollama/model"


def show(server, *capabilities):
    facts = {
        "general.architecture": "q",
        "q.context_length": 131_072,
        "general.parameter_count": 3e9,
    }
    server.pages["/api/show"] = {"capabilities": capabilities, "model_info": facts}


@pytest.mark.parametrize(("window", "sent"), [(None, 32_768), (100_000, 100_000)])
def test_every_request_sets_the_context_size(rig, wire_server, window, sent):
    show(wire_server, "tools", "thinking")
    config = {"context_window": window, "effort": "high", "max_output_tokens": 50}
    rig.start("ollama", model="ollama/model", base_url=wire_server.url, **config)
    wire_server.script.append("Hi.")
    rig.run("Go")
    (request,) = wire_server.requests
    assert (request.path, request.body["think"]) == ("/api/chat", True)
    assert request.body["options"] == {"num_ctx": sent, "num_predict": 50}


def test_a_running_server_is_found_and_its_model_is_asked_only_what_it_can_do(rig, wire_server):
    show(wire_server, "completion")
    rig.environ["OLLAMA_HOST"] = f"0.0.0.0:{wire_server.server_port}"
    session = rig.start("ollama", "files", model=None, find_servers=True, effort="high")
    assert session.model == Model("ollama/model", 32_768, small=True, images=False)
    rig.write("a", "hello")
    wire_server.script += [
        '<tool_call>{"name": "read", "arguments": {"path": "a"}}</tool_call>',
        "Hi.",
    ]
    assert rig.run("Go").answer == "Hi."
    assert rig.results[0].text == "1\thello"
    assert not {"tools", "think"} & wire_server.requests[1].body.keys()


def test_a_model_that_is_not_there_names_the_nearest_and_how_to_pull_it(rig, wire_server):
    del wire_server.pages["/api/show"]
    with pytest.raises(ConfigError, match=r"Did you mean model\? .* ollama pull modle$"):
        rig.start("ollama", model="ollama/modle", base_url=wire_server.url)


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        (":9", "http://127.0.0.1:9"),
        ("box", "http://box:11434"),
        ("[::1]", "http://[::1]:11434"),
        ("https://box", "https://box"),
    ],
)
def test_ollama_host_is_read_in_each_form(host, url):
    assert _url(host) == url


def test_embeddings_are_asked_for_under_v1(rig, wire_server):
    wire_server.pages["/v1/embeddings"] = {"data": [{"embedding": [1, 2]}]}
    session = rig.start("ollama", settings={"ollama": {"base_url": wire_server.url}})
    assert rig.wait(session.embed(["a"], model="ollama/embedder")) == [[1.0, 2.0]]
