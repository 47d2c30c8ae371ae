"""A page and a terminal that both speak at the moment when a session changes hands."""

import threading
import time

from support import eventually


def test_what_is_typed_while_the_page_takes_the_session_is_sent_once(serve, repl, server):
    served, may_end = serve(), threading.Event()
    server.script += [lambda request: [lambda: may_end.wait(60), "Done."]] * 100
    may_end.set()
    served.say(session := served.new_session(), "Begin.")
    terminal = repl("--continue")

    def said():
        messages = served.get(f"{session}/message")
        users = [each for each in messages if each["info"]["role"] == "user"]
        return [each["parts"][0]["text"] for each in users]

    def settle(text):
        eventually(lambda: text in said() and not served.get("/session/status"))
        terminal.wait_until_idle()

    expected = ["Begin."]
    for number in range(5):
        terminal.enter(f"Mine {number}.")
        settle(f"Mine {number}.")
        may_end.clear()
        terminal.send(f"Late {number}.")
        terminal.wait_for(f"Late {number}.")
        paging = threading.Thread(
            target=served.post, args=(f"/_page{session}/say",), kwargs={"text": f"Page {number}."}
        )
        paging.start()
        time.sleep(0.06 + number * 0.03)  # So that Enter falls in each stage of the move.
        terminal.send("\r")
        paging.join()
        may_end.set()
        settle(f"Page {number}.")
        settle(f"Late {number}.")
        expected += [f"{who} {number}." for who in ("Mine", "Page", "Late")]
    assert sorted(said()) == sorted(expected)
    assert "fork" not in terminal.text
