import json
import subprocess
import sys

import eftsym
from eftsym.api.network_inputs import read_network

LAZY = """
import sys, eftsym
assert "sympy" not in sys.modules and "layers" in dir(eftsym)
print(eftsym.layers.conv(3))
"""


def test_every_name_is_listed_with_the_text_that_it_stands_for():
    listed = eftsym.networks()
    assert {"mlp", "glu", "resnet", "cnn", "myrtle5", "myrtle10", "transformer"} <= {
        each.name for each in listed.networks
    }
    for each in listed.networks:
        assert str(read_network(each.name, may_sample=True)) == each.text
        assert f"{each.name} {each.summary} {each.text}" in " ".join(str(listed).split())


def test_the_command_prints_the_same_json():
    printed = subprocess.check_output([sys.executable, "-m", "eftsym", "networks", "--json"])
    assert json.loads(printed) == eftsym.networks().to_dict()


def test_the_layers_load_on_first_use():
    assert subprocess.check_output([sys.executable, "-c", LAZY], text=True) == "conv(3)\n"
