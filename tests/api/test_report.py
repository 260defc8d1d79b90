import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

import eftsym

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
MASKED = "(x<b)*(x>-b)*2"

# The page goes into a frame of the width under test: headless windows cannot be as narrow as a phone.
PROBE = """<iframe src="page.html" width="%d" style="border:0" onload="
const page = this.contentDocument;
const broken = [...page.images].filter(image => !image.naturalWidth).length;
const overflow = page.documentElement.scrollWidth - page.documentElement.clientWidth;
document.title = `images ${page.images.length} broken ${broken} overflow ${overflow}`"></iframe>"""


@pytest.fixture(scope="module")
def comparison():
    return eftsym.report(["Squash(x) = tanh(x)", MASKED], set={"b": 1}, depth=3)


def test_the_verdict_comes_first_and_every_section_is_there(comparison):
    assert comparison.html.index("Squash is high-disorder. Sampled networks agree") < comparison.html.index("<nav")
    assert len(comparison.sections) == 10
    assert r"\kappa" in comparison.html


def test_the_verdict_says_how_deep_the_check_went_and_what_to_try(comparison):
    verdict = comparison.html[: comparison.html.index("<nav")]
    assert "<td>8 at width 512</td>" in verdict
    assert "<td>critical point: C_W = 1, C_b = 0</td><td>none found</td>" in verdict
    assert "Parameters: b = 1." in verdict


def test_a_section_that_does_not_apply_says_why(comparison):
    assert {each.activation for each in comparison.omitted} == {MASKED}
    assert "Initialization" in {each.section for each in comparison.omitted}
    assert comparison.html.count("Left out: ") == len(comparison.omitted)


def test_the_page_needs_no_network_and_users_text_stays_text(comparison):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(comparison.html)
    addresses = [attributes[name] for _, attributes in tags for name in ("src", "href") if name in attributes]
    assert all(address.startswith(("data:", "#")) for address in addresses)
    assert "(x&lt;b)*(x&gt;-b)*2" in comparison.html
    assert all(tag.isalnum() and tag != "script" for tag, _ in tags)


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
@pytest.mark.parametrize("width", [375, 1280])
def test_it_fits_a_phone_and_a_desktop(comparison, tmp_path, width):
    (tmp_path / "page.html").write_text(comparison.html, encoding="utf-8")
    (tmp_path / "probe.html").write_text(PROBE % width)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "probe.html").as_uri()]
    document = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    images, broken, overflow = map(int, re.search(r"images (\d+) broken (\d+) overflow (\d+)", document).groups())
    assert images > 15
    assert (broken, overflow) == (0, 0)


@pytest.mark.parametrize(("activation", "output"), [("log(x)", "page.html"), ("relu", "page.pdf"), ([], "page.html")])
def test_bad_input_writes_nothing(tmp_path, activation, output):
    with pytest.raises(eftsym.InputError):
        eftsym.report(activation, output=tmp_path / output)
    assert not list(tmp_path.iterdir())


def test_the_verdict_is_given_in_four_settings(comparison):
    verdict = comparison.html[: comparison.html.index("<nav")]
    for setting, law in (("plain", "1.178^L"), ("gated", "2.178^L"), ("pre-norm", "L^0.1778"), ("post-norm", "1.05^L")):
        assert re.search(rf"<td>{setting}</td><td[^>]*>high-disorder: μ grows like {re.escape(law)}<", verdict)


def test_a_page_about_a_network():
    found = eftsym.report("relu", network="pre_norm", depth=2)
    assert "relu in this network: sparse: μ stays bounded. Sampled networks agree" in found.html
    assert "In the network" in found.sections and found.to_dict()["network"].startswith("dense(), repeat(depth")
    assert {each.section for each in found.omitted} <= {"Initialization"}
