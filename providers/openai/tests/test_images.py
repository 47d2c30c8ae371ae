import base64
import io
import random

import PIL.Image
import pytest

from pegboard import Image, Message
from pegboard.testing import call

pytestmark = pytest.mark.preloaded


def saved(picture, format, **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def received(server):
    blocks = [block for message in server.requests[-1].messages for block in message.blocks]
    return [block for block in blocks if isinstance(block, Image)]


def opened(image):
    return PIL.Image.open(io.BytesIO(base64.b64decode(image.base64)))


@pytest.fixture
def session(rig, wire_server):
    return rig.start("openai", "files", model="openai-compatible/m", base_url=wire_server.url)


def test_an_image_over_the_limits_is_shrunk(rig, session, wire_server):
    noise = PIL.Image.frombytes("RGB", (2400, 900), random.Random(0).randbytes(2400 * 900 * 3))
    assert rig.write("big.png", saved(noise, "PNG", compress_level=0)).stat().st_size > 5 << 20
    wire_server.script += [call("read", path="big.png"), "Noise."]
    assert rig.run("Look").answer == "Noise."
    (image,) = received(wire_server)
    assert (opened(image).size, image.media_type) == ((2000, 750), "image/jpeg")
    assert len(image.base64) <= 4_000_000


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "JPEG"])
def test_each_format_arrives_as_one_that_every_server_takes(rig, session, wire_server, format):
    rig.write("my shot.png", saved(PIL.Image.new("RGB", (30, 20), "red"), format))
    wire_server.script.append("Red.")
    rig.run('What is in @"my shot.png"? Mail me@example.png.')
    (image,) = received(wire_server)
    assert image.media_type == ("image/jpeg" if format == "JPEG" else "image/png")
    assert (opened(image).size, rig.notices) == ((30, 20), [])


def test_a_damaged_image_becomes_a_note(rig, session, wire_server):
    whole = saved(PIL.Image.effect_noise((99, 99), 50), "PNG")
    wire_server.script.append("Blind.")
    rig.wait(
        session.run(Message.user("Look", Image.from_bytes(whole[:200]), Image("image/png", "?")))
    )
    assert wire_server.requests[0].messages[0].text.count("it is damaged") == 2


def test_a_mention_that_cannot_be_attached_is_reported(rig, session, wire_server):
    rig.write("text.png", "words")
    rig.write("huge.gif", b"GIF89a" + bytes(20 << 20))
    wire_server.script.append("Blind.")
    assert rig.run("See @gone.jpg, @text.png and (@huge.gif).").answer == "Blind."
    assert rig.notices == [
        "@gone.jpg is not attached. gone.jpg does not exist.",
        "@text.png is not attached. It is not an image.",
        "@huge.gif is not attached. The image is over 20 MiB.",
    ]


def test_exec_attaches_images_and_refuses_other_files(cli, server):
    (cli.workspace / "a.png").write_bytes(data := saved(PIL.Image.new("RGB", (3, 2)), "PNG"))
    server.script.append("Black.")
    assert cli("exec", "--image", "a.png", "Look").stdout == "Black.\n"
    assert base64.b64encode(data).decode() in str(server.requests[0])
    cli.write("b.txt", "words")
    done = cli("exec", "--image", "b.txt", "Look")
    assert done.returncode == 2
    assert done.stderr == "pegboard: b.txt is not a PNG, JPEG, GIF or WebP image.\n"
