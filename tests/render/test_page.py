import base64
from html.parser import HTMLParser

from eftsym.render.figures import new_figure
from eftsym.render.page import Picture, Section, page
from eftsym.render.report import Code, Heading, Table


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


def test_text_stays_text_in_every_place():
    text = 'x<b and "a">1 & {{ 2 }}'
    parts = [text, Heading(text), Code(text), Table([[text]], [text]), Picture("a.png", text, text)]
    parsed = Parsed(page(text, [Section(text, parts)], lead=[text]))
    assert parsed.texts.count(text) == 10
    assert ("img", {"src": "a.png", "alt": text}) in parsed.tags


def test_the_page_needs_no_other_file_and_its_contents_lead_to_its_sections():
    picture = Picture.embedded(new_figure("empty")[0], "caption", "alt")
    parsed = Parsed(page("title", [Section("one", [picture]), Section("two", [Table([[1, 2.5]])])]))
    addresses = [attributes[key] for _, attributes in parsed.tags for key in ("src", "href") if key in attributes]
    anchors = [f"#{attributes['id']}" for tag, attributes in parsed.tags if tag == "section"]
    assert addresses == ["data:,", *anchors, picture.source]
    assert base64.b64decode(picture.source.split(",")[1]).startswith(b"\x89PNG")
