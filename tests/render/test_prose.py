import inspect
import re

import pytest

import eftsym
from eftsym.api.derive import _TOPICS
from eftsym.core.naming import naming_flags

NEEDED = {"powers": "4,2", "network": "resnet", "activation": "relu"}
OPTIONS = "|".join(name.replace("_", "[-_]") for name in inspect.signature(eftsym.derive).parameters)
FLAG = re.compile(rf"--(?:{OPTIONS})\b|`(?:{OPTIONS})\b|\b(?:{OPTIONS})=|\bas[-_\\]+published|by default")


def cases():
    for name, topic in _TOPICS.items():
        needed = {topic.needs: NEEDED[topic.needs]} if topic.needs else {}
        yield name, needed
        if "activation" in topic.takes:
            yield name, {**needed, "activation": "tanh"}
    yield "fno-series", {"as_published": True}
    yield "depth", {"sparse": True}


@pytest.mark.parametrize(("topic", "options"), list(cases()), ids=str)
def test_latex_is_ascii_and_speaks_of_no_option(topic, options):
    with naming_flags():
        latex = eftsym.derive(topic, steps=True, **options).latex(standalone=True)
    assert latex.isascii() and not FLAG.findall(latex)
    assert not re.search(r"\w \$[ .,]|[^\\]  ", latex)
