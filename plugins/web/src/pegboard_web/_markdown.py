"""A page's HTML as Markdown, without what a reader would not see."""

from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

from pegboard import ToolError

UNREAD = "script, style, template, svg, iframe, nav, [hidden]"


def to_markdown(html: bytes, charset: str | None, url: str) -> str:
    page = BeautifulSoup(html, "lxml", from_encoding=charset)
    for element in page.select(UNREAD):
        element.extract()
    for element in page.select("img"):  # Its address may be megabytes of data.
        element.replace_with(str(element.get("alt", "")))
    for link in page.select("a[href]"):
        with suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))
    converter = MarkdownConverter(
        heading_style="atx", escape_underscores=False, escape_asterisks=False
    )
    try:
        return converter.convert_soup(page).strip()
    except RecursionError as error:
        raise ToolError("The page's elements are nested too deeply to be read.") from error
