import base64
import importlib.util
import io

import pytest
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from forethought import Agent, ScriptedModel
from forethought.runtime.attachments import images_named_in
from tests.execution.kit import agent_for, answer, call, pending, plan, plan_file, step
from tests.models.stub import Stub

NO_PNG = {"action": "deny", "args": {"path": "*.png"}}


def picture(format="PNG"):
    Image.new("RGB", (4, 4), "red").save(file := io.BytesIO(), format)
    return file.getvalue()


def pdf(*pages, password=None):
    writer = PdfWriter()
    for text in pages:
        page, stream = writer.add_blank_page(200, 200), DecodedStreamObject()
        stream.set_data(f"BT /F1 12 Tf ({text}) Tj ET".encode())
        font = DictionaryObject(
            {NameObject("/Subtype"): NameObject("/Type1"), NameObject("/BaseFont"): NameObject("/Helvetica")}
        )
        page[NameObject("/Resources")] = DictionaryObject(
            {NameObject("/Font"): DictionaryObject({NameObject("/F1"): font})}
        )
        page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def images_in(request):
    parts = [
        part for message in request["messages"] if isinstance(message["content"], list) for part in message["content"]
    ]
    return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]


def data_url(content, kind="png"):
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def test_images_are_named_by_path_url_or_upload():
    text = """It's in "my scans/a b.PNG" (see https://x.test/c.jpg?w=1). Not d.txt.\nFiles: uploads/e.webp, f.gif."""
    assert images_named_in(text) == ["my scans/a b.PNG", "https://x.test/c.jpg?w=1", "uploads/e.webp", "f.gif"]


async def test_a_vision_model_gets_the_image_as_it_is_and_the_records_do_not(workspace, home, service, monkeypatch):
    (workspace / "misnamed.png").write_bytes(picture("JPEG"))
    site = service(lambda request: (200, picture()))
    with Stub([answer("Red."), answer("Four."), answer("Red."), answer("I cannot.")]) as stub:
        monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
        async with Agent("openai:stub", workspace=workspace, model_settings={"vision": True}, memory=False) as agent:
            assert (await agent.run("What colour is misnamed.png?", "t")).answer == "Red."
            await agent.run("How wide is it?", "t")
            await agent.run(f"What colour is {site.url}/a.png?", yes=True)
            assert "private network" in (await agent.run(f"What colour is {site.url}/a.png?")).confidence_reasons[-1]
    jpeg = [data_url(picture("JPEG"), "jpeg")]
    assert list(map(images_in, stub.requests)) == [jpeg, jpeg, [data_url(picture())], []]
    assert len(site.requests) == 1
    assert not any(base64.b64encode(picture()) in file.read_bytes() for file in home.glob("*.db*"))


async def test_a_captioner_describes_it_for_a_text_model_and_the_plan_is_marked(workspace, configure, monkeypatch):
    (workspace / "a.png").write_bytes(picture())
    monkeypatch.setenv("OPENAI_API_KEY", "for-the-main-model")
    model = ScriptedModel([plan(("w", "write_file", {"path": "a.txt", "content": "red"}))])
    with Stub(["A red square.", "Still red."]) as stub:
        configure(attachments={"caption_model": "openai:eyes", "caption_url": stub.url})
        async with agent_for(
            workspace, replies=model, policy={"rules": [{"action": "allow", "tool": "write_file"}]}
        ) as agent:
            result = await agent.run("Write the colour of a.png to a.txt")
            assert (await call(agent, "read_file", path="a.png")).result["text"] == "Still red."
    assert "The image a.png shows: A red square." in model.prompts[0]
    assert pending(result) == {"w": "approval"} and result.usage.model_calls == 2
    assert images_in(stub.requests[0]) == [data_url(picture())]
    assert "for-the-main-model" not in str(stub.headers[0])


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (picture(), {}, "the model takes no images"),
        (b"<html>", {"model_settings": {"vision": True}}, "is not a PNG"),
        (b"x" * 5_000_001, {"model_settings": {"vision": True}}, "larger than the limit"),
        (picture(), {"model_settings": {"vision": True}, "policy": {"rules": [NO_PNG]}}, "forbids"),
    ],
    ids=range(4),
)
async def test_an_image_that_was_not_read_is_said_to_be_so_whatever_the_model_claims(
    workspace, content, options, cause
):
    (workspace / "a.png").write_bytes(content)
    async with agent_for(workspace, replies=[answer("It is a cat.")], **options) as agent:
        result = await agent.run("What is in a.png?")
        assert cause in result.confidence_reasons[-1] and result.confidence < 0.5


async def test_an_image_that_no_model_could_read_is_not_fetched(workspace, service):
    site = service(lambda request: (200, picture()))
    async with agent_for(workspace, replies=[answer("It is a cat.")]) as agent:
        assert "takes no images" in (await agent.run(f"What is in {site.url}/a.png?", yes=True)).confidence_reasons[-1]
    assert site.requests == []


async def test_the_text_of_a_pdf_by_path_and_by_url(workspace, service):
    (workspace / "Bill.PDF").write_bytes(pdf("Total 42", "", "Due in May"))
    site = service(lambda request: (200, pdf("Total 42"), {"Content-Type": "application/pdf"}))
    async with Agent(workspace=workspace) as agent:
        read = await agent.run(plan=plan_file(workspace, step("r", "read_file", {"path": "Bill.PDF"})))
        assert (await call(agent, "fetch_url", url=site.url)).result["text"] == "Total 42"
    assert (
        read.plan.steps[0].result["text"]
        == "[Page 1]\nTotal 42\n\n[Page 2]\n(It holds no text.)\n\n[Page 3]\nDue in May"
    )


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", pdf(""), "holds no text"),
        ("a.pdf", pdf("x", password="p"), "needs a password"),
        ("a.pdf", pdf("x")[:200], "cannot be read as a PDF"),
        ("a.mp3", b"x", "holds no sound" if importlib.util.find_spec("av") else "forethought[speech]"),
    ],
    ids=range(4),
)
async def test_a_file_that_cannot_be_read_says_why(workspace, name, content, cause):
    (workspace / name).write_bytes(content)
    async with Agent(workspace=workspace) as agent:
        assert cause in (await call(agent, "read_file", path=name)).error
