"""PDFs and notebooks."""

import base64
import io
import json
import random

import pytest
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


@pytest.fixture(autouse=True)
def started(rig):
    rig.start("files")


def pdf(*texts, password=None):
    def table(**entries):
        return DictionaryObject({NameObject(f"/{key}"): each for key, each in entries.items()})

    writer, file = PdfWriter(), io.BytesIO()
    font = table(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in texts:
        page, drawing = writer.add_blank_page(600, 800), DecodedStreamObject()
        drawing.set_data(f"BT /F 12 Tf 50 700 Td ({text}) Tj ET".encode())
        page.replace_contents(drawing.flate_encode())
        page[NameObject("/Resources")] = table(Font=table(F=font))
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(file)
    return file.getvalue()


def test_a_pdf_is_read_by_the_page_and_what_cannot_be_read_is_named(rig, capfd):
    def read(data, **more):
        return rig.call("read", path=rig.write("a.pdf", data).name, **more).text

    three = pdf("One", "Two", "")
    assert read(three).startswith("[Page 1]\nOne\n[Page 2]\nTwo\n[Page 3]\n[No text.")
    second = "[Page 2]\nTwo\n[Pages 2-2 of 3. For more, read with offset=3.]"
    assert read(three, offset=2, limit=1) == read(three, pages="2") == second
    assert "only 3 pages" in read(three, offset=4)
    assert read(pdf(*["word " * 3000] * 4)).endswith("read with offset=3.]")
    assert "over 8 MiB" in read(pdf("x" * (9 << 20)))
    assert read(pdf("Open", password="")) == "[Page 1]\nOpen"
    assert "needs a password" in read(pdf("Shut", password="secret"))
    assert "is a PDF that cannot be read" in read(three[:200])
    assert rig.call("write", path="a.pdf", content="").status == "error"
    assert capfd.readouterr().err == ""


PICTURE = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(20)).decode()


def notebook(has_ids=True):
    outputs = [
        {"name": "stdout", "output_type": "stream", "text": ["4242\n"]},
        {"data": {"image/png": PICTURE, "text/plain": "<Plot>"}, "output_type": "display_data"},
        {"output_type": "error", "traceback": ["\x1b[31mOops\x1b[0m"]},
    ]
    code = {"cell_type": "code", "execution_count": 1, "metadata": {"scale": 1e-7}}
    cells = [
        {"cell_type": "markdown", "id": "top", "metadata": {}, "source": ["# Café\n"]},
        {**code, "id": "sum", "outputs": outputs, "source": ['x = "a"\n', "print(x)"]},
        {**code, "id": "end", "outputs": [], "source": "done()"},
    ]
    for cell in [] if has_ids else cells:
        del cell["id"]
    minor = 5 if has_ids else 2
    return {"cells": cells, "metadata": {"kernel": "old"}, "nbformat": 4, "nbformat_minor": minor}


STYLES = {
    "jupyter": lambda book: json.dumps(book, indent=1, ensure_ascii=False) + "\n",
    "windows": lambda book: "\ufeff" + json.dumps(book, indent=2).replace("\n", "\r\n"),
    "one line": json.dumps,
}


def edit(rig, old, new, **more):
    return rig.call("edit", path="a.ipynb", old_string=old, new_string=new, **more)


def test_a_notebook_is_shown_as_cells_with_their_outputs(rig):
    rig.write("a.ipynb", STYLES["windows"](notebook()))
    result = rig.call("read", path="a.ipynb")
    assert [line.partition("\t")[2] for line in result.text.split("\n")[:-1]] == [
        *("[markdown cell top]", "# Café", "", "[code cell sum]", 'x = "a"', "print(x)"),
        *("[output]", "| 4242", "[output]", "| <Plot> [image/png]", "[output]", "| Oops"),
        *("[code cell end]", "done()"),
    ]
    assert [image.base64 for image in result.images] == [PICTURE]
    assert not rig.call("read", path="a.ipynb", offset=11).images
    assert "Edit its cells instead" in rig.call("write", path="a.ipynb", content="{}").text

    rig.write("a.ipynb", '{"cells": [\n<<<<<<< HEAD\n]}')
    assert rig.call("read", path="a.ipynb").text.endswith("because line 2 is not valid JSON.]")
    edit(rig, "<<<<<<< HEAD\n", "")
    edit(rig, '"cells": [', '"nbformat": 4, "cells": [')
    assert edit(rig, "", "[code cell]\nfirst()").status == "ok"
    assert json.loads((rig.workspace / "a.ipynb").read_text())["cells"][0]["source"] == ["first()"]


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
def test_edits_of_cells_leave_the_file_as_its_own_program_would_have(rig, style):
    def saved():  # With a number that Python would write otherwise.
        return style(book).replace("1e-07", "1.0E-7").encode()

    book = notebook(has_ids=False)
    path, cells = rig.write("a.ipynb", saved()), book["cells"]

    edit(rig, 'x = "a"\nprint', 'x = "é\\n"\ny = 2\nprint')
    cells[1]["source"] = ['x = "é\\n"\n', "y = 2\n", "print(x)"]
    assert path.read_bytes() == saved()

    patch = "*** Update File: a.ipynb\n@@\n-done()\n+end()\n+[markdown cell]\n+Bye"
    rig.call("apply_patch", patch=f"*** Begin Patch\n{patch}\n*** End Patch")
    cells[2]["source"] = "end()"
    cells.append({"cell_type": "markdown", "metadata": {}, "source": ["Bye"]})
    assert path.read_bytes() == saved()

    edit(rig, "[markdown cell 1]\n# Café\n", "")
    edit(rig, '"kernel": "old"', '"kernel": "new"')
    del cells[0]
    book["metadata"]["kernel"] = "new"
    assert path.read_bytes() == saved()

    for old, new in [
        ("4242", "1"),
        ("[code cell 1]\n", ""),
        ("Bye", "[code cell 1]"),
        ('"new"', ""),
    ]:
        assert edit(rig, old, new).status == "error"
    assert path.read_bytes() == saved()


def test_an_edit_that_fits_two_cells_does_not_go_to_the_metadata(rig):
    book = notebook()
    book["cells"][2]["source"] = 'f("old", "old")'
    before = rig.write("a.ipynb", json.dumps(book)).read_bytes()
    rig.call("read", path="a.ipynb")
    assert "2 places" in edit(rig, '"old"', '"new"').text
    assert (rig.workspace / "a.ipynb").read_bytes() == before


@pytest.mark.parametrize("word", ["code", "cell", "sum", "]"])
def test_replacing_all_of_a_word_leaves_headings_and_outputs_alone(rig, word):
    book = notebook()
    book["cells"][2]["source"] = f"{word} = {word}"
    path = rig.write("a.ipynb", json.dumps(book))
    rig.call("read", path="a.ipynb")
    assert edit(rig, word, "x", replace_all=True).text == "Edited a.ipynb in 2 places."
    book["cells"][2]["source"] = "x = x"
    assert json.loads(path.read_bytes()) == book


def test_any_series_of_edits_keeps_each_cell_with_its_id_and_outputs(rig):
    chance, book = random.Random(0), notebook()
    path = rig.write("a.ipynb", STYLES["jupyter"](book))
    for step in range(40):
        cells, word = book["cells"], "".join(chance.choices('a"\\]},:é🙂\t\u2028', k=5)) + str(step)
        cell = cells[index := chance.randrange(len(cells))]
        heading = f"[{cell['cell_type']} cell {cell['id']}]\n"
        if step % 4 == 3:
            edit(rig, heading + "".join(cell["source"]), "")
            del cells[index]
        elif step % 2:
            edit(rig, heading, f"{heading}{word}\n")
            source = cell["source"]
            cell["source"] = (
                f"{word}\n{source}" if isinstance(source, str) else [f"{word}\n", *source]
            )
        else:
            edit(rig, heading, f"[raw cell]\n{word}\n\n{heading}")
            made = json.loads(path.read_bytes())["cells"][index]["id"]
            cells.insert(index, {"cell_type": "raw", "id": made, "metadata": {}, "source": [word]})
        assert path.read_bytes().decode() == STYLES["jupyter"](book)


def test_the_outputs_of_an_edited_cell_are_stale_until_it_is_run_again(rig):
    def marks():
        lines = rig.call("read", path="a.ipynb").text.split("\n")
        return {line.partition("\t")[2] for line in lines if "output" in line and "\t" in line}

    path = rig.write("a.ipynb", json.dumps(notebook()))
    edit(rig, 'x = "a"', 'x = "b"')
    assert marks() == {"[stale output, from before the cell was changed]"}
    edit(rig, 'x = "b"', 'x = "a"')
    assert marks() == {"[output]"}
    edit(rig, 'x = "a"', 'x = "c"')
    book = json.loads(path.read_bytes())
    book["cells"][1]["execution_count"] = 99
    path.write_text(json.dumps(book))
    assert marks() == {"[output]"}
