"""Reads the HTML report."""

import base64
import html.parser
from xml.etree import ElementTree


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def plots(self):
        files = (base64.b64decode(link.partition(",")[2]) for link in self.links if link.startswith("data:image/svg"))
        return [[text.strip() for text in ElementTree.fromstring(file).itertext()] for file in files]
